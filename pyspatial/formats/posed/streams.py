"""A profile's depth maps, pictures and masks, each placed on the timeline of its poses."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pyspatial.errors import DataError, InputError
from pyspatial.extras import late
from pyspatial.formats.profiles.frame_files import (
    find_named,
    list_depth,
    list_files,
    name_timestamps_ns,
    named_files,
    read_depth_index,
    read_index,
)
from pyspatial.io.depth_maps import DepthFiles
from pyspatial.io.masks import MaskPictures, SparseMasks
from pyspatial.io.paths import name_numbers
from pyspatial.io.picture_stack import PictureStack
from pyspatial.io.pictures import PictureFiles, Pictures, VideoFile
from pyspatial.model.profile import ColourSpec, DepthSpec, Profile, as_patterns
from pyspatial.model.rig import COLOR, DEPTH, MASK
from pyspatial.model.stream import Masks, Stream
from pyspatial.model.timeline import TICKS_PER_FRAME, Timeline
from pyspatial.model.trajectory import Trajectory
from pyspatial.schema import NS_PER_S, Ints


def make_timeline(profile: Profile, poses: Trajectory) -> Timeline:
    if "time" not in (profile.depth.match, profile.colour.match):
        return Timeline.of_frames(poses.frame)
    if poses.timestamp_ns is None:
        raise InputError(f"{profile.root}: frames are matched by time, but the poses have none. Add it to the layout.")
    return Timeline.of_times(poses.timestamp_ns, profile.depth.max_gap_s)


def depth_stream(profile: Profile, poses: Trajectory, timeline: Timeline) -> Stream[DepthFiles]:
    """The maps that exist, in the order of their ticks."""
    spec, absent, stamps = profile.depth, list[str](), None
    if spec.topic:
        return _from_bag("depth_stream", profile.root, spec.topic, spec, timeline)
    if spec.index:
        files, frame, stamps, absent = read_depth_index(profile, spec.index)
    elif spec.folder:
        paths, rows, absent = named_files(profile, spec, poses, DEPTH)
        files, frame = DepthFiles(paths, channel=spec.channel), poses.frame[rows]
    else:
        files = list_depth(profile)
        frame = np.arange(len(files))
    if spec.match == "time" and not spec.folder:
        ticks = stamps = name_timestamps_ns(files.names, spec.time_unit) if stamps is None else stamps
    else:
        frame, stamps = frame if spec.folder else _frames_of(files, poses, spec.match, "depth maps"), None
        ticks = _ticks_of_frames(frame, poses, timeline)
    order = np.argsort(ticks, kind="stable")
    stamps = None if stamps is None else stamps[order]
    ticks = _lagged(ticks[order], spec, timeline)
    return Stream(DEPTH, "depth", files.select(order.tolist()), frame[order], ticks, stamps, absent=absent)


def color_stream(
    profile: Profile, poses: Trajectory, timeline: Timeline, depth: Stream[DepthFiles]
) -> Stream[Pictures] | None:
    """Colour keeps the depth's clock unless the profile gives it one of its own."""
    spec = profile.colour
    clock = profile.depth if (spec.time_offset_s, spec.lag_frames, spec.lag_changes) == (None,) * 3 else spec
    if spec.topic:
        return _from_bag("color_stream", profile.root, spec.topic, clock, timeline)
    if path := profile.video_path():
        video = VideoFile.open(path, allow_damage=True)
        ticks = _video_ticks(profile, video, poses, timeline, depth)
        return Stream(COLOR, "color", video, np.arange(len(video)), _lagged(ticks, clock, timeline))
    if whole := _pictures_of_poses(profile, poses):
        pictures, frame, absent = whole
        ticks = _lagged(_ticks_of_frames(frame, poses, timeline), clock, timeline)
        return Stream(COLOR, "color", pictures, frame, ticks, absent=absent)
    by_time = (spec.match or profile.depth.match) == "time"
    paths, keys = _listed_pictures(profile, poses, by_time)
    exists = np.array([path.is_file() for path in paths], bool)
    rows = np.flatnonzero(exists)[np.argsort(keys[exists], kind="stable")]
    stamps = keys[rows] if by_time else None
    frame = keys[rows] if stamps is None else rows
    ticks = _ticks_of_frames(frame, poses, timeline) if stamps is None else stamps
    absent = [str(paths[row]) for row in np.flatnonzero(~exists).tolist()]
    store = PictureFiles([str(paths[row]) for row in rows.tolist()])
    return Stream(COLOR, "color", store, frame, _lagged(ticks, clock, timeline), stamps, absent=absent)


def mask_stream(profile: Profile, poses: Trajectory, timeline: Timeline) -> Stream[Masks] | None:
    """Masks go with the poses that name them, or by the numbers in their names. An npz has one for each pose."""
    spec, frame = profile.masks, poses.frame
    if spec.folder:
        paths, rows, _ = named_files(profile, spec, poses, MASK)
        files, frame = DepthFiles(paths), frame[rows]
    else:
        files = list_files(profile, spec)
    if not len(files):
        return None
    store: Masks = MaskPictures(files, spec.moving == "zero", spec.still)
    if files.names[0].endswith(".npz"):
        store = SparseMasks(Path(files.names[0]))
    elif not spec.folder:
        frame = _frames_of(files, poses, "order" if profile.depth.match == "order" else "number", "masks")
    return Stream(
        MASK, "mask", store, frame, _lagged(_ticks_of_frames(frame, poses, timeline), profile.depth, timeline)
    )


def _from_bag(reader: str, bag: Path, topic: str, clock: DepthSpec | ColourSpec, timeline: Timeline) -> Stream[Any]:
    stream = late("formats.bags.recording", reader)(bag, topic)
    return replace(stream, ticks=_lagged(stream.ticks, clock, timeline))


def _lagged(ticks: Ints, spec: DepthSpec | ColourSpec, timeline: Timeline) -> Ints:
    """Where a lag shrinks, the samples that would go back in time share the tick of the last that did not."""
    lag = (spec.time_offset_s if timeline.unit == "s" else spec.lag_frames) or 0
    if not spec.lag_changes:
        return ticks + round(lag * timeline.ticks_per_unit)
    lags = lag + np.interp(timeline.moments(ticks), *np.transpose(spec.lag_changes))
    return np.maximum.accumulate(ticks + np.rint(lags * timeline.ticks_per_unit).astype(np.int64))


def _ticks_of_frames(frame: Ints, poses: Trajectory, timeline: Timeline) -> Ints:
    if timeline.unit == "frames":
        return frame * TICKS_PER_FRAME
    return _interpolated_ns(frame, poses.frame[timeline.pose_rows], timeline.pose_ticks)


def _interpolated_ns(frame: Ints, known_frame: Ints, known_ns: Ints) -> Ints:
    """Each frame's time, from those of some frames. A frame beyond them lies a second away for each step."""
    beyond = frame - frame.clip(known_frame[0], known_frame[-1])
    since_first_ns = np.rint(np.interp(frame, known_frame, known_ns - known_ns[0])).astype(np.int64)
    return known_ns[0] + since_first_ns + beyond * NS_PER_S


def _video_ticks(
    profile: Profile, video: VideoFile, poses: Trajectory, timeline: Timeline, depth: Stream[DepthFiles]
) -> Ints:
    frame = np.arange(len(video))
    if profile.colour.match == "time":
        return np.rint(video.frame_times_s * NS_PER_S).astype(np.int64)
    if len(depth) and depth.timestamp_ns is not None:
        return _interpolated_ns(frame, depth.frame, depth.timestamp_ns)
    return _ticks_of_frames(frame, poses, timeline)


def _pictures_of_poses(profile: Profile, poses: Trajectory) -> tuple[Pictures, Ints, list[str]] | None:
    """Those that the poses name, or that lie in one array, with the frame of each and the absent ones."""
    spec = profile.colour
    if spec.key and (found := profile.find(spec.path)):
        return (stack := PictureStack.open(found[0], spec.key)), np.arange(len(stack)), []
    if not spec.folder:
        return None
    paths, rows, absent = find_named(map(profile.locate, as_patterns(spec.folder)), poses.image or [], pictures=True)
    order = np.argsort(poses.frame[rows], kind="stable")
    return PictureFiles([paths[row] for row in order.tolist()]), poses.frame[rows][order], absent


def _listed_pictures(profile: Profile, poses: Trajectory, by_time: bool) -> tuple[Sequence[Path], Ints]:
    """The files, with the time or else the frame of each."""
    spec, unit = profile.colour, profile.depth.time_unit
    if spec.index and (index := profile.locate(spec.index)).is_file():
        paths, stamps = read_index(index, unit)
    else:
        paths, stamps = profile.find(spec.path), None
    names = list(map(str, paths))
    if by_time:
        return paths, name_timestamps_ns(names, unit) if stamps is None else stamps
    if (spec.match or profile.depth.match) == "order" and len(paths) == len(poses):
        return paths, np.sort(poses.frame)
    if spec.match == "order":
        return paths, np.arange(len(paths))
    return ([], poses.frame[:0]) if (numbers := name_numbers(names)) is None else (paths, numbers)


def _frames_of(files: DepthFiles, poses: Trajectory, match: str, what: str) -> Ints:
    if match == "order" and len(files) == len(poses):
        return np.sort(poses.frame)
    is_stack = files.members is not None and not files.archive
    numbers = np.array(files.members, np.int64) if is_stack else name_numbers(files.names)
    if numbers is not None and match == "number":
        return numbers
    # Of a subset, only the names can say which rows were kept.
    if numbers is not None and numbers.max(initial=0) < len(poses):
        return np.sort(poses.frame)[numbers]
    raise DataError(
        f"{files.place(0)}: cannot tell which of the {len(poses):,} poses each of the {len(files):,} {what} "
        "belongs to. Put the frame's number in each name, or give one for each pose.",
        "unpaired-depth",
    )
