"""From a profile to its trajectory, and to its dataset."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pyspatial.cameras import Cameras
from pyspatial.errors import InputError, PyspatialError
from pyspatial.formats.flags import find_flags
from pyspatial.formats.posed.pose_source import read_stored_poses
from pyspatial.formats.posed.streams import color_stream, depth_stream, make_timeline, mask_stream
from pyspatial.formats.profiles.frame_files import common_size, list_depth
from pyspatial.formats.profiles.intrinsics import calibrated_size, depth_cameras, read_cameras
from pyspatial.formats.profiles.poses import read_pose_records
from pyspatial.geometry.conventions import PoseConvention, StoredPoses
from pyspatial.geometry.pinhole import require_pixels
from pyspatial.geometry.poses import IDENTITY
from pyspatial.io.pictures import Size
from pyspatial.io.pose_arrays import Record
from pyspatial.model.dataset import Dataset
from pyspatial.model.frame_sequence import LazyStream
from pyspatial.model.profile import DepthSpec, Flags, Profile
from pyspatial.model.rig import COLOR, DEPTH, MASK, Rig, Sensor
from pyspatial.model.stream import Stream
from pyspatial.model.trajectory import Trajectory


class _Poses(NamedTuple):
    trajectory: Trajectory
    stored: StoredPoses
    convention: PoseConvention
    """The profile's, with any negative focal length folded into the axes."""
    picture_size: Size | None
    """As the poses' format states it."""
    flags: Flags


def read_dataset(profile: Profile, records: list[Record] | None = None) -> Dataset:
    """`records` spares a second parse to a caller that has them from `read_pose_records`."""
    records = records or read_pose_records(profile)
    poses = _read_poses(profile, records)
    trajectory, timeline = poses.trajectory, make_timeline(profile, poses.trajectory)
    depth = depth_stream(profile, trajectory, timeline)
    cameras = on_depth = trajectory.cameras
    if len(depth):
        posed = np.flatnonzero(~np.isnan(timeline.poses_at(trajectory.world_from_cam, depth.ticks)[:, 6]))
        if cameras.intrinsics is None and len(posed):
            raise InputError(
                f"{profile.root}: this layout holds no intrinsics, and they are never guessed. "
                "Give --intrinsics fx,fy,cx,cy, in the depth maps' pixels.",
                "no-intrinsics",
            )
        size = common_size(depth.store.select(posed.tolist())) or (0, 0)
        on_depth = depth_cameras(cameras, profile, size, poses.picture_size)
        cameras = _sized(cameras, calibrated_size(profile, size, poses.picture_size)) if all(size) else cameras
    if not on_depth.fractions:
        require_pixels(
            on_depth.intrinsics, None if on_depth.size is None else on_depth.size[0], profile.root, stored=True
        )
    on_color = _color_cameras(profile, cameras, len(trajectory), records)
    sensors = {
        DEPTH: Sensor(on_depth, IDENTITY),
        COLOR: Sensor(on_color, np.array(profile.colour.color_from_depth or IDENTITY)),
        MASK: Sensor(cameras, IDENTITY),
    }
    streams: dict[str, Stream[Any] | LazyStream] = {
        DEPTH: depth,
        COLOR: partial(color_stream, profile, trajectory, timeline, depth),
        MASK: partial(mask_stream, profile, trajectory, timeline),
    }
    return Dataset(
        profile,
        streams,
        timeline,
        replace(trajectory, cameras=cameras),
        Rig(sensors),
        poses.flags,
        pose_numbers=poses.stored,
        convention=poses.convention,
    )


def read_profile_poses(profile: Profile, records: list[Record] | None = None) -> Trajectory:
    """Every pose, with the intrinsics as they were calibrated. Streams that cannot be read do not stop it.

    They are those of the depth's camera or, without depth, of the colour's.
    """
    poses = _read_poses(profile, records := records or read_pose_records(profile))
    trajectory, cameras, size = poses.trajectory, poses.trajectory.cameras, None
    if cameras.intrinsics is None or cameras.size is not None or cameras.fractions:
        return trajectory
    if depth_size := common_size(list_depth(profile)):
        size = calibrated_size(profile, depth_size, poses.picture_size)
    else:
        with suppress(PyspatialError):
            bare, timeline = replace(profile, depth=DepthSpec()), make_timeline(profile, trajectory)
            color = color_stream(profile, trajectory, timeline, depth_stream(bare, trajectory, timeline))
            if color:
                size = color.store.size
                cameras = _color_cameras(profile, cameras, len(trajectory), records)
    return replace(trajectory, cameras=_sized(cameras, size)) if size else trajectory


def _read_poses(profile: Profile, records: list[Record] | None) -> _Poses:
    stored, named = read_stored_poses(profile, records)
    cameras, axis_signs = read_cameras(profile, profile.intrinsics, len(stored), records, named.cameras)
    convention, flags = profile.poses.convention.with_flipped_axes(axis_signs), find_flags(profile)
    flags = flags._replace(non_trainable=named.non_trainable or flags.non_trainable)
    trajectory = replace(
        named,
        world_from_cam=convention.to_world_from_cam(stored, profile.up),
        frame=stored.frame,
        timestamp_ns=stored.timestamp_ns,
        cameras=cameras,
        non_trainable=flags.non_trainable,
    )
    size = named.cameras.size
    return _Poses(trajectory, stored, convention, None if size is None else tuple(size[0].tolist()), flags)


def _color_cameras(profile: Profile, shared: Cameras, poses: int, records: list[Record] | None) -> Cameras:
    if profile.colour.intrinsics is None:
        return shared
    own = read_cameras(profile, profile.colour.intrinsics, poses, records, Cameras())[0]
    return shared if own.intrinsics is None else own


def _sized(cameras: Cameras, size: Size) -> Cameras:
    return cameras if cameras.size is not None or cameras.fractions else cameras.resized(size)
