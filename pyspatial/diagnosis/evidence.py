"""A sample of points in pairs of frames, and how well each of many hypotheses explains it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from pyspatial import _native
from pyspatial.cameras import Camera, Cameras
from pyspatial.diagnosis.calibration import (
    MAX_LAG_FRAMES,
    SIZE,
    SLOTS,
    Sample,
    body_from_cam,
    changed_distortion,
    changed_intrinsics,
)
from pyspatial.diagnosis.hypothesis import Hypothesis
from pyspatial.geometry.conventions import OPENCV_AXES, PoseConvention, StoredPoses, axes_matrix
from pyspatial.geometry.poses import IDENTITY, compose, invert, pose_to_matrix
from pyspatial.geometry.time import usual_step
from pyspatial.model.dataset import Dataset
from pyspatial.schema import Float32s, Floats, Ints, Poses
from pyspatial.thresholds import CLEAR_GAIN, SIGMAS

_BROAD_PATCHES = 8
_FRAME_S = 1 / 30
"""The step in which lags are counted, where streams have clocks."""

_axes_matrix = cache(axes_matrix)


class SampledPair(NamedTuple):
    frames: tuple[int, int]
    points: Float32s
    """(N, 3) of the first frame, in random order: u, v and the stored depth."""
    seen: Float32s
    """The second frame's stored depth map, or the (N, 2) pixels that the points were tracked to."""
    unmoved_error: float


@dataclass(frozen=True, eq=False)
class Fit:
    hypothesis: Hypothesis
    errors: Float32s
    """Each point's: a fraction of depth, or pixels. NaN out of view."""
    gains: Float32s
    """The log of each point's error under a camera that does not move, over its error here."""

    @cached_property
    def gain(self) -> float:
        return float(self.gains.mean()) - CLEAR_GAIN / 2 * self.hypothesis.is_rescaled

    @property
    def error(self) -> float | None:
        seen = np.sort(self.errors[~np.isnan(self.errors)])
        return float(seen[len(seen) // 2]) if len(seen) > len(self.errors) // 100 else None


@dataclass(frozen=True, eq=False)
class Evidence:
    sample: Sample
    """With the poses of the dataset's own convention."""
    stored: StoredPoses
    """The numbers of those poses."""
    unmoved_errors: Floats
    body_from_cam: Poses
    _motions: dict[PoseConvention, Floats] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, pairs: Sequence[SampledPair], dataset: Dataset, ticks: Ints, cameras: Cameras) -> "Evidence":
        """The pairs' frames are rows of `ticks` and of `cameras`."""
        pairs = sorted(pairs, key=lambda pair: pair.frames[0])
        frames, timeline = np.array([pair.frames for pair in pairs]), dataset.timeline
        step = _FRAME_S * timeline.ticks_per_unit if timeline.unit == "s" else usual_step(timeline.pose_ticks)
        # Only the poses within a lag of the sample are kept, so that a hypothesis costs the same at any length.
        reach = round((MAX_LAG_FRAMES + 1) * step)
        starts, ends = (np.searchsorted(timeline.pose_ticks, ticks[frames].ravel() + way * reach) for way in (-1, 1))
        spans = (np.arange(start - 1, end + 1) for start, end in zip(starts, ends, strict=True))
        kept = np.unique(np.concatenate(list(spans)).clip(0, len(timeline.pose_ticks) - 1))
        camera, rows = cameras.at(frames[0, 0]), timeline.pose_rows[kept]
        assert camera and cameras.intrinsics is not None
        sample = Sample(
            [pair.points for pair in pairs],
            [pair.seen for pair in pairs],
            "z" if pairs[0].points[0, 2] else None,
            cameras.intrinsics[frames],
            camera.size,
            ticks[frames],
            timeline.pose_ticks[kept],
            dataset.trajectory.world_from_cam[rows],
            step,
            (step / timeline.ticks_per_unit, timeline.unit),
            model=camera.model,
            distortion=camera.distortion,
        )
        mount = invert(dataset.convention.cam_from_body or IDENTITY)
        return cls(sample, dataset.stored_poses.select(rows), np.array([pair.unmoved_error for pair in pairs]), mount)

    def __len__(self) -> int:
        return len(self.unmoved_errors)

    def under(self, hypothesis: Hypothesis) -> Sample:
        return replace(
            self.sample,
            kind=hypothesis.kind,
            intrinsics=self._intrinsics(hypothesis),
            world_from_body=compose(hypothesis.convention.to_world_from_cam(self.stored), self.body_from_cam),
            translation_factor=hypothesis.translation_factor,
        )

    def corrected(self, changes: Floats, raster_scale: tuple[float, float] = (1, 1)) -> "Evidence":
        """With changes to the camera, mount, clock and depth offset built in. They were fitted under `raster_scale`."""
        if not changes.any():
            return self
        sample, factors = self.sample, np.tile(raster_scale, 2)
        lag = (changes[SLOTS["lag"]] + changes[SLOTS["lag_drift"]] * sample.progress) * sample.ticks_per_frame
        sample = replace(
            sample,
            intrinsics=changed_intrinsics(sample.intrinsics * factors, changes) / factors,
            distortion=tuple(changed_distortion(sample.model, sample.distortion, changes[SLOTS["k1"].start])),
            ticks=sample.ticks + np.rint(lag).astype(np.int64),
        )
        if offset := np.float32(changes[SLOTS["depth_offset"].start]):
            points = [each - np.array([0, 0, offset], np.float32) for each in sample.points]
            sample = replace(sample, points=points, seen=[values - offset for values in sample.seen])
        return replace(self, sample=sample, body_from_cam=compose(self.body_from_cam, body_from_cam(changes)))

    def usual_z(self, hypothesis: Hypothesis) -> float:
        """The scene's distance, in the unit of the Z that the stored values give."""
        return self.sample.usual_value ** (-1 if hypothesis.kind == "inverse" else 1)

    def motion(self, convention: PoseConvention) -> Floats:
        """Each pair's `b_from_a`, (pairs, 3, 4), in the poses' unit."""
        if (base := replace(convention, camera_axes=OPENCV_AXES)) not in self._motions:
            sample = replace(self.sample, world_from_body=base.to_world_from_cam(self.stored))
            self._motions[base] = pose_to_matrix(sample.b_from_a(np.zeros((len(self), SIZE))))
        stored_from_cam = self._mount.copy()
        stored_from_cam[:3] = _axes_matrix(convention.camera_axes) @ self._mount[:3]
        return (np.linalg.inv(stored_from_cam) @ self._motions[base] @ stored_from_cam)[:, :3].copy()

    def mean_gains(
        self, like: Hypothesis, motions: Floats, factors: Floats, points_a_pair: int | None = None, every: int = 1
    ) -> Floats:
        """(R, S): the gain of R motions, each with S translation factors, under the kind and raster of `like`."""
        pairs = [(points[:points_a_pair], seen, error) for points, seen, error in self._pinhole_pairs[::every]]
        motions, cameras = np.ascontiguousarray(motions[:, ::every]), self._intrinsics(like)[::every].copy()
        totals = _native.total_gains(pairs, like.kind, motions, cameras, np.ascontiguousarray(factors, np.float64))
        return totals / sum(len(pair[0]) for pair in pairs)

    def fit(self, hypothesis: Hypothesis, motion: Floats | None = None) -> Fit:
        motion = self.motion(hypothesis.convention) if motion is None else motion
        cameras, factor = self._intrinsics(hypothesis), hypothesis.translation_factor
        return Fit(hypothesis, *_native.point_gains(self._pinhole_pairs, hypothesis.kind, motion, cameras, factor))

    def fit_still(self, hypothesis: Hypothesis) -> Fit:
        """The fit of a camera that does not move at all."""
        return self.fit(Hypothesis(hypothesis.convention, hypothesis.kind), np.tile(np.eye(3, 4), (len(self), 1, 1)))

    def beats(self, fit: Fit, other: Fit, by: float = CLEAR_GAIN) -> bool:
        if (lead := fit.gain - other.gain) < by:
            return False
        # Neighbouring points err together, so the standard error is taken over quarters of frames.
        differences = (fit.gains - other.gains).astype(np.float64)
        patch_sums = np.bincount(self._patch_of_point, differences - differences.mean())
        if lead > SIGMAS * np.linalg.norm(patch_sums) / len(differences):
            return True
        # Where only some pairs overlap the lead is uneven, and clear if hardly any patch speaks for the other.
        leads = np.bincount(self._patch_of_point, differences)
        is_broad = (leads > by * np.bincount(self._patch_of_point)).sum() >= _BROAD_PATCHES
        return bool(is_broad and -leads[leads < 0].sum() < 0.1 * leads[leads > 0].sum())

    @cached_property
    def pair_of_point(self) -> Ints:
        return np.repeat(np.arange(len(self)), [len(points) for points in self.sample.points])

    @cached_property
    def _patch_of_point(self) -> Ints:
        is_past_middle = np.concatenate(self.sample.points)[:, :2] > np.divide(self.sample.size, 2)
        return 4 * self.pair_of_point + is_past_middle @ [2, 1]

    @cached_property
    def _mount(self) -> Floats:
        return pose_to_matrix(self.body_from_cam)

    def _intrinsics(self, hypothesis: Hypothesis) -> Floats:
        return self.sample.intrinsics * np.tile(hypothesis.raster_scale, 2)

    @cached_property
    def _pinhole_pairs(self) -> list[tuple[Float32s, Float32s, float]]:
        """The search is for pinholes, so it gets the sample as one with the same intrinsics would have seen it."""
        sample = self.sample
        points, seen = sample.points, sample.seen
        if not sample.is_pinhole:
            camera = Camera(sample.model, tuple(sample.intrinsics[0, 0]), sample.distortion, sample.size)
            points = [np.hstack([_undistorted(camera, each[:, :2]), each[:, 2:]]) for each in points]
            seen = _undistorted_maps(camera, seen) if sample.kind else [_undistorted(camera, each) for each in seen]
        return list(zip(points, seen, self.unmoved_errors.tolist(), strict=True))


def _undistorted(camera: Camera, pixels: Float32s) -> Float32s:
    rays = camera.unproject(pixels)
    rays[~(rays[:, 2] > 0)] = np.nan
    return (rays[:, :2] / rays[:, 2:] * camera.intrinsics[:2] + camera.intrinsics[2:]).astype(np.float32)


def _undistorted_maps(camera: Camera, maps: Sequence[Float32s]) -> list[Float32s]:
    plane = (np.indices(camera.size).T - camera.intrinsics[2:]) / camera.intrinsics[:2]
    pixels = np.rint(camera.project(np.dstack([plane, np.ones(plane.shape[:2])])))
    is_inside = ((pixels >= 0) & (pixels < camera.size)).all(axis=-1)
    source = np.where(is_inside, pixels @ [1, camera.size[0]], 0).astype(np.int64)
    return [np.where(is_inside, values.take(source), np.float32(np.nan)) for values in maps]
