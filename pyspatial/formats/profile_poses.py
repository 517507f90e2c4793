"""A profile's camera: its poses and intrinsics, as stored and in the canonical conventions."""

from dataclasses import dataclass, replace

import numpy as np

from pyspatial.formats.flags import find_flags
from pyspatial.formats.frame_files import list_depth
from pyspatial.formats.stored_intrinsics import StoredIntrinsics, read_stored_intrinsics
from pyspatial.formats.stored_poses import read_pose_records, read_stored_poses
from pyspatial.geometry.conventions import PoseConvention, StoredPoses
from pyspatial.io.depth_maps import DepthFiles
from pyspatial.io.pose_arrays import Record
from pyspatial.model.profile import Profile
from pyspatial.schema import Trajectory


@dataclass(frozen=True)
class StoredCamera:
    poses: StoredPoses
    intrinsics: StoredIntrinsics | None
    convention: PoseConvention
    """The profile's, with any negative focal length folded into the axes."""

    def trajectory(self, profile: Profile) -> Trajectory:
        world_from_cam = self.convention.to_world_from_cam(self.poses, profile.up)
        non_trainable = find_flags(profile).non_trainable
        return Trajectory(world_from_cam, self.poses.frame, self.poses.timestamp_ns, non_trainable=non_trainable)


def read_stored_camera(profile: Profile, records: list[Record] | None = None) -> StoredCamera:
    records = records or read_pose_records(profile)
    poses = read_stored_poses(profile, records)
    intrinsics = read_stored_intrinsics(profile, len(poses), records)
    convention = profile.poses.convention
    return StoredCamera(
        poses, intrinsics, convention.with_flipped_axes(intrinsics.axis_signs) if intrinsics else convention
    )


def read_profile_poses(profile: Profile) -> Trajectory:
    """Every pose, with the intrinsics as they were calibrated where their raster can be told."""
    camera = read_stored_camera(profile)
    trajectory, stored = camera.trajectory(profile), camera.intrinsics
    if stored is None:
        return trajectory
    if stored.spec.fractions:
        return replace(trajectory, intrinsics=stored.values)
    size = stored.raster
    if size is None and (depth_size := common_size(list_depth(profile))):
        size = (
            round(depth_size[0] / stored.spec.scale),
            round(depth_size[1] / stored.spec.scale / stored.spec.aspect_scale),
        )
    if size is None:
        return trajectory
    sizes = np.full((len(trajectory), 2), size, np.int64)
    return replace(trajectory, intrinsics=stored.values, size=sizes)


def common_size(files: DepthFiles) -> tuple[int, int] | None:
    """The width and height that most of a few maps have, so that one odd map does not put the rest in the wrong."""
    store = files.store()
    for count in (3, 32):
        sample = np.unique(np.linspace(0, len(files) - 1, min(count, len(files))).astype(int)).tolist()
        if shapes := [depth.shape for depth in store.read_many(sample) if depth is not None]:
            height, width = max(shapes, key=shapes.count)
            return width, height
    return None
