"""A target and an estimate, brought to one clock and to the frame of one sensor."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from pyspatial.errors import DataError, InputError
from pyspatial.geometry.poses import IDENTITY, compose, invert, relative, rotation_angle
from pyspatial.model.rig import IMU, Rig, Sensor
from pyspatial.model.trajectory import Trajectory
from pyspatial.schema import NS_PER_S, Ints, Poses
from pyspatial.scoring import metrics
from pyspatial.scoring.conventions import Side
from pyspatial.scoring.pairing import MAX_DIFF_NS, Pairs, pair_poses, tracked_in_order, whole_seconds
from pyspatial.thresholds import WIDE_TURN_DEG

BODY = "body"
_WIDER_DIFFS_S = (0.02, 0.05, 0.1, 0.2, 0.5)


@dataclass(frozen=True, eq=False)
class Run:
    """One side of a comparison."""

    path: Path
    trajectory: Trajectory
    frame: str = BODY
    """The sensor whose poses these are. It matters under a calibration."""
    positions_only: bool = False
    assumed_format: str | None = None
    """The one that its quaternions were ordered by, where neither a header nor an option gave the order."""


@dataclass(frozen=True, eq=False)
class Runs:
    target: Run
    estimate: Run
    rig: Rig | None = None
    by_frame: bool = False
    max_diff_s: float | None = None
    time_offset_s: float | None = None

    @property
    def offset_s(self) -> float:
        """What is added to the estimate's times: the option, or else the calibration's time shift."""
        if self.time_offset_s is not None:
            return self.time_offset_s
        target, estimate = (self.frames.get(run.frame, Sensor()) for run in (self.target, self.estimate))
        return estimate.time_offset_s - target.time_offset_s

    @cached_property
    def without_rotations(self) -> Side | None:
        """The side that has positions alone. One that moves, with `0 0 0 1` throughout while the other turns, has."""
        sides: dict[Side, Run] = {"target": self.target, "estimate": self.estimate}
        for (side, run), other in zip(sides.items(), (self.estimate, self.target), strict=True):
            if run.positions_only:
                return side
            if run.trajectory.timestamp_ns is not None and not (poses := _tracked(run))[:, 3:6].any():
                turning = _tracked(other)
                if (poses != poses[:1]).any() and (
                    rotation_angle(relative(turning[:1], turning)) > np.radians(WIDE_TURN_DEG)
                ).any():
                    return side
        return None

    @property
    def frames(self) -> dict[str, Sensor]:
        """The sensors that the calibration places. The body is the IMU, or else a frame that is no camera's."""
        sensors = self.rig.sensors if self.rig else {}
        placed = {name: sensor for name, sensor in sensors.items() if sensor.sensor_from_body is not None}
        if IMU in placed:
            return {BODY: placed[IMU]} | placed
        if any(np.allclose(sensor.sensor_from_body, IDENTITY) for sensor in placed.values()):  # type: ignore[arg-type]
            return placed
        return {BODY: Sensor(sensor_from_body=IDENTITY)} | placed

    def pair(self) -> Pairs:
        """The pairs as they are stored, of which there are two or more."""
        pairs = self._pair(self.by_frame)
        if pairs.by != "stamp" and (self.max_diff_s, self.time_offset_s) != (None, None):
            raise InputError(
                f"{self.estimate.path}: pairs by {pairs.by}, so --max-diff and --time-offset have no clock to act "
                "on. Leave them out, or give --fps for the path that has no times."
            )
        is_counting = {whole_seconds(run.trajectory) is not None for run in (self.target, self.estimate)}
        if pairs.by == "stamp" and len(is_counting) == 2 and self.time_offset_s is None:
            # Whole seconds against a real clock are frame numbers, or a clock of 1 Hz. The paths tell which.
            with suppress(DataError):
                pairs = min(pairs, self._pair(by_frame=True), key=_shape_misfit)
        if len(pairs.target) < 2:
            raise DataError(
                f"{self.estimate.path}: {len(pairs.target)} of its {len(self.estimate.trajectory):,} poses pair with "
                f"{self.target.path} by {pairs.by}, and a score needs two. {self._why_no_pairs(pairs)}",
                "no-pairs",
            )
        return pairs

    def in_one_frame(self, target: Poses, estimate: Poses) -> tuple[Poses, Poses]:
        """The target moves to the estimate's sensor: the lever arm is in metres, which an estimate need not be."""
        if self.rig is None:
            return target, estimate
        target_from_estimate = compose(self._mount(self.target), invert(self._mount(self.estimate)))
        if self.without_rotations == "target":
            return target, compose(estimate, invert(target_from_estimate))
        return compose(target, target_from_estimate), estimate

    def wider_max_diff(self, least_coverage: float) -> str:
        """A sentence on the least `--max-diff` that gives this coverage, if there is one."""
        for max_diff_s in _WIDER_DIFFS_S:
            pairs = replace(self, max_diff_s=max_diff_s)._pair(self.by_frame)
            if pairs.coverage >= least_coverage and len(pairs.target) > 1:
                return f"With --max-diff {max_diff_s:g}, {len(pairs.target):,} poses pair."
        return ""

    def _pair(self, by_frame: bool) -> Pairs:
        estimate = self.estimate.trajectory
        if estimate.timestamp_ns is not None and self.target.trajectory.timestamp_ns is not None and not by_frame:
            estimate = replace(estimate, timestamp_ns=estimate.timestamp_ns + round(self.offset_s * NS_PER_S))
        max_diff_ns = MAX_DIFF_NS if self.max_diff_s is None else round(self.max_diff_s * NS_PER_S)
        return pair_poses(
            self.target.trajectory, estimate, self.estimate.path, by_frame=by_frame, max_diff_ns=max_diff_ns
        )

    def _why_no_pairs(self, pairs: Pairs) -> str:
        clocks = [run.trajectory.timestamp_ns for run in (self.target, self.estimate)]
        if pairs.by != "stamp" or clocks[0] is None or clocks[1] is None:
            return "Number the frames of both alike, and write nan only for poses that were lost."
        return self.wider_max_diff(0) or (
            f"The target runs {_span(clocks[0])}, and the estimate {_span(clocks[1])}. If they start together, give "
            f"--time-offset {(int(clocks[0].min()) - int(clocks[1].min())) / NS_PER_S:.6f}; "
            "if their rows are the same frames, give --by-frame."
        )

    def _mount(self, run: Run) -> Poses:
        if (sensor_from_body := self.frames.get(run.frame, Sensor()).sensor_from_body) is None:
            raise InputError(
                f"The calibration does not say where {run.frame!r} is. Choose --target-frame and "
                f"--estimate-frame from {', '.join(self.frames)}, or give a calibration that places it.",
                "bad-calibration",
            )
        return sensor_from_body


def _tracked(run: Run) -> Poses:
    return run.trajectory.world_from_cam[tracked_in_order(run.trajectory, run.trajectory.frame)]


def _span(timestamp_ns: Ints) -> str:
    return f"from {timestamp_ns.min() / NS_PER_S:.3f} to {timestamp_ns.max() / NS_PER_S:.3f} s"


def _shape_misfit(pairs: Pairs) -> float:
    """The ATE under a similarity, as a share of the target's extent. Three points fit too easily to count."""
    if len(pairs.target) <= 3:
        return np.inf
    metrics.add_ate_and_rpe(scores := metrics.Scores(), pairs.target[None], pairs.estimate[None], "sim3")
    return float(np.nan_to_num(scores.values["ate_rmse"][0] / (np.linalg.norm(pairs.target[:, :3].std(0)) or 1), nan=1))
