"""Faults that show in the poses alone: micro-jumps, teleports and frozen stretches."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pyspatial.findings import Finding, name_some
from pyspatial.geometry.poses import compose, invert
from pyspatial.model.trajectory import Trajectory
from pyspatial.schema import Bools, Floats, Ints
from pyspatial.thresholds import CATCH_UP_RATIO, FROZEN_STEPS, PAUSED_STEP, STEADY_STEPS, TELEPORT_RATIO


def motion_findings(trajectory: Trajectory) -> Iterator[Finding]:
    tracked = ~np.isnan(trajectory.world_from_cam[:, 6])
    if len(lost := trajectory.frame[~tracked].tolist()):
        yield Finding("lost-pose", "warning", f"Frames {name_some(lost)} have no pose, and are left out.", lost)
    clock = trajectory.frame if trajectory.timestamp_ns is None else trajectory.timestamp_ns
    ticks, order = np.unique(clock[tracked], return_index=True)
    poses, frames = trajectory.world_from_cam[tracked][order], trajectory.frame[tracked][order]
    if len(poses) < 7:
        return
    intervals = np.diff(ticks) / np.median(np.diff(ticks))
    velocity = np.diff(poses[:, :3], axis=0) / intervals[:, None]
    turn = compose(poses[1:], invert(poses[:-1]))
    spin = turn[:, 3:6] * np.sign(turn[:, 6:]) / intervals[:, None]
    speed = np.linalg.norm(velocity, axis=1)
    repeats = (poses[1:] == poses[:-1]).all(axis=1)

    if jumps := frames[_micro_jumps(velocity, spin, intervals)].tolist():
        yield Finding(
            "micro-jump",
            "warning",
            f"{len(jumps):,} frame{'s carry' if len(jumps) > 1 else ' carries'} a neighbour's pose, as rebuilt dropped "
            f"frames do: {name_some(jumps)}. Leave them out where even motion matters.",
            jumps,
        )
    frozen, catch_ups = _frozen(repeats, speed)
    if len(frozen):
        yield Finding(
            "frozen-pose",
            "warning",
            f"The pose stands still in mid-motion and then catches up, at frames {name_some(frames[frozen].tolist())}. "
            "Leave those frames out.",
            frames[frozen].tolist(),
        )
    leaps = np.setdiff1d(_teleports(speed), catch_ups)
    if trajectory.image and trajectory.timestamp_ns is None:
        # A set of photographs may go on anywhere. One that lies far from both its neighbours is still misplaced.
        leaps = leaps[np.isin(leaps + 1, leaps)]
    if teleports := frames[leaps].tolist():
        yield Finding(
            "teleport",
            "warning",
            f"The camera jumps to another place at frames {name_some(teleports)}, which adds to the path's length. "
            "Cut the sequence there.",
            teleports,
        )


def _micro_jumps(velocity: Floats, spin: Floats, intervals: Floats) -> Ints:
    """The poses that lie where a neighbour does, amid steady motion: a double step beside none."""
    steps, turns = _Neighbourhood(velocity), _Neighbourhood(spin)
    # Travel is steadier than turning, so turns decide only for a camera that stays in its place.
    ahead, behind = np.where(steps.usual.any(axis=1), steps.doubles(), turns.doubles())
    ahead &= steps.pauses(steps.out_of) & turns.pauses(turns.out_of)
    behind &= steps.pauses(steps.into) & turns.pauses(turns.into)
    is_even = np.pad(sliding_window_view(abs(intervals - 1) < 0.2, 2).all(axis=1), 1, "edge")
    return np.flatnonzero((ahead | behind) & is_even)


class _Neighbourhood:
    """For each pose, the steps into and out of it and the four around those. Past either end they are NaN."""

    def __init__(self, steps: Floats) -> None:
        padded = np.pad(steps, [(3, 3), (0, 0)], constant_values=np.nan)
        windows = sliding_window_view(padded, 6, axis=0).transpose(2, 0, 1)
        self.into, self.out_of, self.around = windows[2], windows[3], windows[[0, 1, 4, 5]]
        self.usual = np.nansum(self.around, axis=0) / np.isfinite(self.around).sum(axis=0)

    def pauses(self, step: Floats) -> Bools:
        busiest = np.fmax.reduce(np.linalg.norm(self.around, axis=-1), axis=0)
        return ~(np.linalg.norm(step, axis=1) > PAUSED_STEP * busiest + 1e-7)

    def doubles(self) -> Bools:
        """Whether the step into each pose, and whether the step out of it, is twice a steady usual one."""
        length = np.linalg.norm(self.usual, axis=1)
        tolerance = np.full(len(length), STEADY_STEPS)
        # An end pose has no pause to confirm it, so the last must match closely and the first is passed over.
        tolerance[[0, -1]] = 0, STEADY_STEPS / 4
        is_steady = ~(np.linalg.norm(self.around - self.usual, axis=-1) >= tolerance * length).any(axis=0)
        excess = np.linalg.norm(np.stack([self.into, self.out_of]) - 2 * self.usual, axis=-1)
        return is_steady & (excess < 2 * tolerance * length)


def _frozen(repeats: Bools, speed: Floats) -> tuple[Ints, Ints]:
    """The poses that repeat while the camera went on, as the leap after them shows, and those leaps."""
    edges = np.flatnonzero(np.diff(repeats, prepend=False, append=False)).reshape(-1, 2)
    runs = [
        (start, end)
        for start, end in edges[edges[:, 1] - edges[:, 0] >= FROZEN_STEPS].tolist()
        if start > 0
        and end + 1 < len(speed)
        and speed[end] > CATCH_UP_RATIO * max(speed[start - 1], speed[end + 1]) > 0
    ]
    frozen = [pose for start, end in runs for pose in range(start + 1, end + 1)]
    return np.array(frozen, np.int64), np.array([end + 1 for _, end in runs], np.int64)


def _teleports(speed: Floats) -> Ints:
    """The poses reached far faster than the camera moves nearby, and than it usually moves at all."""
    moving = np.sort(speed[speed > 0])
    if len(moving) < 5:
        return np.empty(0, np.int64)
    candidates = np.flatnonzero(speed > TELEPORT_RATIO * moving[(len(moving) - 1) * 3 // 4])
    nearby = np.median(sliding_window_view(np.pad(speed, 4, "reflect"), 9)[candidates], axis=1)
    return candidates[speed[candidates] > TELEPORT_RATIO * nearby] + 1
