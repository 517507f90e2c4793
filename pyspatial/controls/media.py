"""What a source has besides its cameras: pictures and depth."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from pyspatial.controls.recipe import Settings
from pyspatial.controls.sources import Source
from pyspatial.errors import DataError, InputError
from pyspatial.findings import name_some
from pyspatial.formats import spatialvid
from pyspatial.formats.opening import find_profile, find_recording, open_dataset, require_profile
from pyspatial.formats.posed.dataset import read_dataset
from pyspatial.formats.trajectories import completed
from pyspatial.geometry.time import nearest
from pyspatial.io.pictures import Pictures, Size
from pyspatial.io.video_writer import video_writer
from pyspatial.model.color_on_depth import ColorOnDepth
from pyspatial.model.dataset import Dataset
from pyspatial.model.profile import DepthSpec
from pyspatial.model.stream import Stream
from pyspatial.model.timeline import Timeline
from pyspatial.model.trajectory import Trajectory
from pyspatial.schema import NS_PER_S, Floats, Ints, Rgb
from pyspatial.spans import spread

_MAPS_MEASURED = 128
_PIXELS_MEASURED = 1 << 14
_USUAL_FPS = 16.0


def open_depth(source: Source, settings: Settings, purpose: str) -> Dataset:
    if source.is_clip and not (archive := spatialvid.depth_path(source.path)).exists():
        raise InputError(f"{archive}: no such file, and {purpose} needs depth. Add it.", "no-depth")
    dataset = find_profile(source.path) and open_dataset(source.path, intrinsics=settings.intrinsics)
    if not (dataset and dataset.depth_stream):
        raise InputError(
            f"{source.path}: has no depth, which {purpose} needs. Give a dataset with depth maps.", "no-depth"
        )
    return dataset


def median_depth(source: Source, settings: Settings) -> float:
    """The median of valid depth, over an even grid of pixels in evenly spread maps."""
    dataset = open_depth(source, settings, "--scale scene")
    step = max(1, int(np.sqrt(np.prod(dataset.size) / _PIXELS_MEASURED)))
    maps = spread(range(len(dataset)), _MAPS_MEASURED)
    depths = np.concatenate([dataset.depth(index)[step // 2 :: step, step // 2 :: step].flatten() for index in maps])
    if not len(valid := depths[np.isfinite(depths)]):
        raise DataError(f"{source.path}: its depth maps have no valid pixel. Restore them.", "no-depth")
    return float(np.median(valid))


def at_its_pictures(source: Source, settings: Settings) -> Trajectory | None:
    """A pose for each picture, where colour has a clock or a camera of its own: no stored pose is then a picture's."""
    if profile := find_profile(source.path):
        color = profile.colour
        has_clock = profile.depth.match == "time" and not color.video
        has_camera = bool(color.intrinsics or color.color_from_depth)
        is_late = bool(color.lag_frames)
    else:
        has_clock, has_camera, is_late = bool(find_recording(source.path)), False, False
    if not (has_camera or has_clock or is_late):
        return None
    dataset = open_dataset(source.path, intrinsics=settings.intrinsics)
    if (stream := dataset.color_stream) is None or not len(dataset.trajectory):
        return None
    if has_camera and not (dataset.depth_stream and ColorOnDepth(dataset).is_registered):
        path = _color_path(dataset, stream)
        return completed(path, source.path, fps=settings.fps, size=None, intrinsics=None) if len(path) else None
    if is_late and (timeline := dataset.timeline).unit == "frames":  # The poses at one end have no picture.
        rows = timeline.pose_rows[nearest(stream.ticks, timeline.pose_ticks, timeline.max_skew) >= 0]
        path = dataset.trajectory.take(rows)
        return completed(path, source.path, fps=settings.fps, size=None, intrinsics=None) if len(path) else None
    if not (has_clock and len(rows := np.flatnonzero(dataset.color_rows >= 0))):
        return None
    poses, cameras = dataset.world_from_cam[rows], dataset.cameras.take(rows)
    return Trajectory(poses, np.arange(len(rows)), dataset.ticks[rows], None, cameras, dataset.non_trainable)


def _color_path(dataset: Dataset, stream: Stream[Pictures]) -> Trajectory:
    poses, timeline = dataset.poses_of(stream), dataset.timeline
    rows = np.flatnonzero(~np.isnan(poses[:, 6]))
    ticks, cameras = stream.ticks[rows], dataset.cameras_of(stream).take(rows)
    if timeline.unit == "s":
        return Trajectory(poses[rows], np.arange(len(rows)), ticks, None, cameras, dataset.non_trainable)
    clock = dataset.trajectory.take(timeline.rows_at(ticks)).timestamp_ns
    return Trajectory(poses[rows], stream.frame[rows], clock, None, cameras, dataset.non_trainable)


def depth_moments(dataset: Dataset, trajectory: Trajectory) -> Floats:
    """Where each depth map lies among the trajectory's frames: between two, if depth has its own clock."""
    if dataset.timeline.unit == "frames" or trajectory.timestamp_ns is None:
        return dataset.frame.astype(np.float64)
    clock, rows = np.unique(trajectory.timestamp_ns, return_index=True)
    return np.asarray(np.interp(dataset.ticks - clock[0], clock - clock[0], trajectory.frame[rows]))


def sampled_fps(trajectory: Trajectory, frames: int) -> float:
    """The rate at which the sampled frames last as long as the source does."""
    clock = trajectory.timestamp_ns
    if clock is None or clock[-1] <= clock[0]:
        return _USUAL_FPS
    return float(np.clip((frames - 1) * NS_PER_S / (clock[-1] - clock[0]), 0.1, 240))


def cut_video(source: Source, settings: Settings, trajectory: Trajectory, frames: Ints, path: Path) -> None:
    """Write exactly these frames of the source, at the size that its intrinsics are for."""
    if trajectory.cameras.size is None:
        raise InputError(f"{source.path}: has no pictures of a known size, which --videos needs.", "no-pictures")
    width, height = trajectory.cameras.size[0].tolist()
    pictures = _read_pictures(source, settings, trajectory, frames, (width, height))
    with video_writer(path, (width, height), sampled_fps(trajectory, len(frames)), crf=14) as write:
        for rgb in pictures:
            write(rgb)


def _read_pictures(
    source: Source, settings: Settings, trajectory: Trajectory, frames: Ints, size: Size
) -> Iterator[Rgb]:
    stream, timeline = _open_color(source, settings)
    if stream is None or timeline is None:
        rows = np.full(len(frames), -1)
    elif timeline.unit == "frames" or trajectory.timestamp_ns is None:
        rows = nearest(stream.ticks, frames * timeline.ticks_per_unit, timeline.max_skew)
    else:
        rows = nearest(stream.ticks, trajectory.timestamp_ns[nearest(trajectory.frame, frames)], timeline.max_skew)
    if stream is None or (rows < 0).any():
        raise InputError(
            f"{source.path}: has no picture for frames {name_some(np.unique(frames[rows < 0]).tolist())}. "
            "Add its video or pictures, or leave out --videos.",
            "no-pictures",
        )
    # A smaller copy shows the same view. A cropped or turned one does not.
    width, height = stream.store.size
    if trajectory.image is not None and not math.isclose(width / height, size[0] / size[1], rel_tol=0.02):
        raise DataError(
            f"{stream.store.place(0)}: is {width}×{height}, and its camera is {size[0]}×{size[1]}. "
            "Give the pictures that the poses were made from.",
            "picture-shape",
        )
    return stream.store.read(rows.tolist(), size)


def _open_color(source: Source, settings: Settings) -> tuple[Stream[Pictures] | None, Timeline | None]:
    if find_profile(source.path):
        profile = require_profile(source.path, settings.intrinsics)
        dataset = read_dataset(profile if profile.depth.match == "time" else replace(profile, depth=DepthSpec()))
    elif find_recording(source.path):
        dataset = open_dataset(source.path, intrinsics=settings.intrinsics)
    else:
        return None, None
    return dataset.color_stream, dataset.timeline
