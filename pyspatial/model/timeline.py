"""The one axis of integer ticks on which a dataset's poses and the samples of all its streams lie."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from pyspatial.geometry.poses import interpolate_poses
from pyspatial.geometry.time import bridged_gap_ns, usual_step
from pyspatial.schema import NS_PER_S, Floats, Ints, Poses

TICKS_PER_FRAME = 1 << 20
MAX_SKEW_NS = 20_000_000
"""Samples of two streams that lie further apart are not of one frame."""
_ROUNDED_NS = 500_000
"""A time that was rounded to milliseconds may lie this far beyond the first or last pose, and is still that one's."""


@dataclass(frozen=True)
class Timeline:
    unit: Literal["s", "frames"]
    """Ticks are nanoseconds where the streams have clocks of their own, and else parts of a frame."""
    pose_rows: Ints
    """The rows of the stored poses in the order of their ticks, each tick once."""
    pose_ticks: Ints
    max_gap: int
    """Poses further apart are not interpolated between."""

    @classmethod
    def of_frames(cls, frame: Ints) -> "Timeline":
        """A frame that has no pose of its own gets none, unless its neighbours are as close as poses come."""
        ticks, rows = np.unique(frame * TICKS_PER_FRAME, return_index=True)
        return cls("frames", rows, ticks, int(usual_step(ticks)))

    @classmethod
    def of_times(cls, timestamp_ns: Ints, max_gap_s: float | None = None) -> "Timeline":
        ticks, rows = np.unique(timestamp_ns, return_index=True)
        return cls("s", rows, ticks, bridged_gap_ns(ticks) if max_gap_s is None else round(max_gap_s * NS_PER_S))

    @property
    def ticks_per_unit(self) -> int:
        return NS_PER_S if self.unit == "s" else TICKS_PER_FRAME

    @property
    def max_skew(self) -> int:
        return MAX_SKEW_NS if self.unit == "s" else TICKS_PER_FRAME // 2

    def moments(self, ticks: Ints) -> Floats:
        """As users count them: frame numbers, or seconds since the first pose."""
        return (ticks - (self.pose_ticks[0] if self.unit == "s" else 0)) / self.ticks_per_unit

    def poses_at(self, world_from_cam: Poses, ticks: Ints) -> Poses:
        if not len(self.pose_rows):
            return np.full((len(ticks), 7), np.nan)
        if self.unit == "s":
            within = ticks.clip(self.pose_ticks[0], self.pose_ticks[-1])
            ticks = np.where(abs(within - ticks) <= _ROUNDED_NS, within, ticks)
        return interpolate_poses(self.pose_ticks, world_from_cam[self.pose_rows], ticks, max_gap_ns=self.max_gap)

    def rows_at(self, ticks: Ints) -> Ints:
        """The stored row at or before each tick."""
        return self.pose_rows[(np.searchsorted(self.pose_ticks, ticks, "right") - 1).clip(0)]
