"""A sample of points in pairs of frames, and how well a reading explains it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from pyspatial import _native
from pyspatial.diagnosis.hypothesis import Hypothesis
from pyspatial.geometry.conventions import OPENCV_AXES, PoseConvention, StoredPoses, axes_matrix
from pyspatial.geometry.poses import pose_to_matrix, relative
from pyspatial.model.timeline import Timeline
from pyspatial.schema import Float32s, Floats, Ints

MAX_LAG = {"frames": 12.0, "s": 0.5}
CLEAR_GAIN = 0.1
"""One reading clearly beats another if its errors are smaller by this, as a log ratio, ..."""
CLEAR_T = 4.0
"""... and by this many standard errors, taken over quarters of frames, as neighbouring points err together."""
_BROAD_PATCHES = 8

_axes_matrix = cache(axes_matrix)


@dataclass(frozen=True)
class SampledPair:
    frames: tuple[int, int]
    """Indexes into the arrays that `Evidence` is made from."""
    points: Float32s
    """(N, 3) of the first frame, in random order: u, v and the stored depth."""
    seen: Float32s
    """The second frame's stored depth map, or the (N, 2) pixels that the points were tracked to."""
    unmoved_error: float


@dataclass(frozen=True)
class Fit:
    reading: Hypothesis
    errors: Float32s
    """Each point's: a fraction of depth, or pixels. NaN out of view."""
    gains: Float32s

    @cached_property
    def gain(self) -> float:
        """Less a price for each correction, as it takes some freedom to fit noise with."""
        return float(self.gains.mean()) - CLEAR_GAIN / 2 * self.reading.corrections

    @property
    def error(self) -> float | None:
        seen = np.sort(self.errors[~np.isnan(self.errors)])
        return float(seen[len(seen) // 2]) if len(seen) > len(self.errors) // 100 else None


class Evidence:
    def __init__(
        self,
        pairs: Sequence[SampledPair],
        stored: StoredPoses,
        timeline: Timeline,
        ticks: Ints,
        intrinsics: Floats,
        size: tuple[int, int],
    ) -> None:
        self.pairs, self.size, self.unit = pairs, size, timeline.unit
        self.has_quaternions = stored.has_quaternions
        frames = np.array([pair.frames for pair in pairs])
        self._ticks, self.intrinsics = ticks[frames], intrinsics[frames]

        # Only the poses within a lag of the sample are kept, so that a reading costs the same at any length.
        reach = round(MAX_LAG[self.unit] * timeline.ticks_per_unit)
        spans = np.searchsorted(timeline.pose_ticks, self._ticks.reshape(-1, 1) + np.array([-reach, reach]))
        count = len(timeline.pose_ticks)
        kept = np.unique(np.concatenate([np.arange(max(start - 1, 0), min(end + 1, count)) for start, end in spans]))
        self._stored = stored.select(timeline.pose_rows[kept])
        self._timeline = replace(timeline, pose_rows=np.arange(len(kept)), pose_ticks=timeline.pose_ticks[kept])
        self._poses: dict[PoseConvention, Floats] = {}
        self._motions: dict[tuple[PoseConvention, float], Floats] = {}

        self.pair_of_point = np.repeat(np.arange(len(pairs)), [len(pair.points) for pair in pairs])
        u, v, values = np.concatenate([pair.points for pair in pairs]).T
        self.usual_value = float(np.median(values))
        self._patch_of_point = 4 * self.pair_of_point + 2 * (u > size[0] / 2) + (v > size[1] / 2)

    def usual_z(self, reading: Hypothesis) -> float:
        """The scene's distance, in the unit of the Z that the stored values give."""
        return 1 / self.usual_value if reading.kind == "inverse" else self.usual_value

    def motion(self, reading: Hypothesis) -> Floats:
        """Each pair's `b_from_a`, (pairs, 3, 4), in the poses' unit."""
        base = replace(reading.convention, camera_axes=OPENCV_AXES)
        if base not in self._poses:
            self._poses[base] = base.to_world_from_cam(self._stored)
        if (base, reading.lag) not in self._motions:
            # A pair that a lag would push past the end of the poses stops there. Lost, it would count against the lag.
            first, last = self._timeline.pose_ticks[[0, -1]]
            room = first - self._ticks.min(axis=1), last - self._ticks.max(axis=1)
            ticks = (self._ticks + np.clip(round(reading.lag * self._timeline.ticks_per_unit), *room)[:, None]).ravel()
            poses = self._timeline.poses_at(self._poses[base], ticks).reshape(-1, 2, 7)
            self._motions[base, reading.lag] = pose_to_matrix(relative(poses[:, 1], poses[:, 0]))[:, :3]
        axes = _axes_matrix(reading.convention.camera_axes)
        motion = axes.T @ self._motions[base, reading.lag]
        motion[..., :3] = motion[..., :3] @ axes
        return motion

    def mean_gains(
        self, like: Hypothesis, motions: Floats, factors: Floats, points_a_pair: int | None = None, every: int = 1
    ) -> Floats:
        """(R, S): the gain of R motions, each with S translation factors, under the kind and intrinsics of `like`."""
        pairs, motions = self._native_pairs(points_a_pair)[::every], np.ascontiguousarray(motions[:, ::every])
        cameras = self.intrinsics[::every] * like.intrinsics_factors
        totals = _native.total_gains(pairs, like.kind, motions, cameras, np.ascontiguousarray(factors, np.float64))
        return totals / sum(len(pair[0]) for pair in pairs)

    def fit(self, reading: Hypothesis, motion: Floats | None = None) -> Fit:
        motion = self.motion(reading) if motion is None else motion
        cameras = self.intrinsics * reading.intrinsics_factors
        return Fit(
            reading,
            *_native.point_gains(self._native_pairs(), reading.kind, motion, cameras, reading.translation_factor),
        )

    def fit_still(self, reading: Hypothesis) -> Fit:
        """The fit of a camera that does not move at all."""
        return self.fit(Hypothesis(reading.convention, reading.kind), np.tile(np.eye(3, 4), (len(self.pairs), 1, 1)))

    def beats(self, fit: Fit, rival: Fit, by: float = CLEAR_GAIN) -> bool:
        if (lead := fit.gain - rival.gain) < by:
            return False
        differences = (fit.gains - rival.gains).astype(np.float64)
        patch_sums = np.bincount(self._patch_of_point, differences - differences.mean())
        if lead > CLEAR_T * np.linalg.norm(patch_sums) / len(differences):
            return True
        # Where only some pairs overlap the lead is uneven, and clear if hardly any patch speaks for the rival.
        leads = np.bincount(self._patch_of_point, differences)
        is_broad = (leads > by * np.bincount(self._patch_of_point)).sum() >= _BROAD_PATCHES
        return bool(is_broad and -leads[leads < 0].sum() < 0.1 * leads[leads > 0].sum())

    def _native_pairs(self, points_a_pair: int | None = None) -> list[tuple[Float32s, Float32s, float]]:
        return [(pair.points[:points_a_pair], pair.seen, pair.unmoved_error) for pair in self.pairs]
