"""Which pose belongs to which depth map: both are put on one axis of integer ticks."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from pyspatial.errors import DataError, InputError
from pyspatial.formats.frame_files import list_depth, name_numbers, name_timestamps_ns, read_depth_index
from pyspatial.geometry.conventions import StoredPoses
from pyspatial.geometry.poses import BRIDGED_NS, BRIDGED_STEPS, interpolate_poses
from pyspatial.io.depth_maps import DepthFiles
from pyspatial.model.profile import DepthSpec, Profile
from pyspatial.schema import NS_PER_S, Ints, Poses

TICKS_PER_FRAME = 1 << 20


@dataclass(frozen=True)
class Timeline:
    unit: Literal["s", "frames"]
    """Ticks are nanoseconds where depth has a clock of its own, and else parts of a frame."""
    pose_rows: Ints
    """The rows of the stored poses in the order of their ticks, each tick once."""
    pose_ticks: Ints
    max_gap: int
    """Poses further apart are not interpolated between."""

    @property
    def ticks_per_unit(self) -> int:
        return NS_PER_S if self.unit == "s" else TICKS_PER_FRAME

    def poses_at(self, world_from_cam: Poses, ticks: Ints) -> Poses:
        return interpolate_poses(self.pose_ticks, world_from_cam[self.pose_rows], ticks, max_gap_ns=self.max_gap)

    def rows_at(self, ticks: Ints) -> Ints:
        """The stored row at or before each tick."""
        return self.pose_rows[(np.searchsorted(self.pose_ticks, ticks, "right") - 1).clip(0)]


@dataclass(frozen=True)
class PlacedDepth:
    files: DepthFiles
    frame: Ints
    ticks: Ints
    """When each map's pose holds, the profile's offset or lag included."""
    absent: list[str]
    """Files that an index lists and that are not there."""


def make_timeline(profile: Profile, poses: StoredPoses) -> Timeline:
    spec = profile.depth
    if spec.match != "time":
        ticks, rows = np.unique(poses.frame * TICKS_PER_FRAME, return_index=True)
        # A frame that has no pose of its own gets none, unless its neighbours are as close as poses come.
        return Timeline("frames", rows, ticks, int(np.median(np.diff(ticks))) if len(ticks) > 1 else 0)
    if poses.timestamp_ns is None:
        raise InputError(f"{profile.root}: depth is matched by time, but the poses have none. Add it to the layout.")
    ticks, rows = np.unique(poses.timestamp_ns, return_index=True)
    usual_gap = int(np.median(np.diff(ticks))) if len(ticks) > 1 else 0
    stated = None if spec.max_gap_s is None else round(spec.max_gap_s * NS_PER_S)
    return Timeline("s", rows, ticks, max(BRIDGED_STEPS * usual_gap, BRIDGED_NS) if stated is None else stated)


def place_depth(profile: Profile, poses: StoredPoses) -> PlacedDepth:
    """The maps that exist, in the order of their ticks."""
    spec, absent, stamps = profile.depth, list[str](), None
    if spec.index:
        files, frame, stamps, absent = read_depth_index(profile, spec.index)
    else:
        files = list_depth(profile)
        frame = np.arange(len(files))
    if spec.match == "time":
        stamps = name_timestamps_ns(files.names, spec.time_unit) if stamps is None else stamps
        ticks = stamps + round(spec.time_offset_s * NS_PER_S)
    else:
        frame = _frames_by_name(spec, files, poses)
        ticks = frame * TICKS_PER_FRAME + round(spec.lag_frames * TICKS_PER_FRAME)
    order = np.argsort(ticks, kind="stable")
    return PlacedDepth(files.select(order.tolist()), frame[order], ticks[order], absent)


def _frames_by_name(spec: DepthSpec, files: DepthFiles, poses: StoredPoses) -> Ints:
    if spec.match == "order" and len(files) == len(poses):
        return np.sort(poses.frame)
    is_stack = files.members is not None and not files.archive
    numbers = np.array(files.members, np.int64) if is_stack else name_numbers(files.names)
    if numbers is not None and spec.match == "number":
        return numbers
    # Of a subset, only the names can say which rows were kept.
    if numbers is not None and numbers.max(initial=0) < len(poses):
        return np.sort(poses.frame)[numbers]
    raise DataError(
        f"{files.place(0)}: cannot tell which of the {len(poses):,} poses each of the {len(files):,} depth maps "
        "belongs to. Put the frame's number in each name, or give one map for each pose.",
        "unpaired-depth",
    )
