"""`--video`: a video, or a folder or glob of pictures, as a profile's colour."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from pyspatial.diagnosis.first_profile import relative_pattern
from pyspatial.errors import InputError
from pyspatial.formats.posed.dataset import read_profile_poses
from pyspatial.io.paths import expand_sources, name_numbers
from pyspatial.io.pictures import VideoFile
from pyspatial.model.profile import ColourSpec, Profile
from pyspatial.model.trajectory import Trajectory
from pyspatial.schema import NS_PER_S, StrPath

_SUFFIXES = ("png", "jpg", "jpeg", "PNG", "JPG", "JPEG")


def with_pictures(profile: Profile, source: StrPath) -> Profile:
    """They go with the poses by the names that those give, or else in order, by time or by number."""
    matches, poses = expand_sources(source), read_profile_poses(profile)
    pattern = relative_pattern(os.fspath(source), profile.root)
    if Path(source).is_dir():
        by_name = poses.image and any((Path(source) / name).is_file() for name in poses.image)
        colour = (
            ColourSpec(folder=pattern)
            if by_name
            else _of_files(profile, [f"{pattern}/*.{each}" for each in _SUFFIXES], poses)
        )
    elif len(matches) > 1 or matches[0].suffix[1:] in _SUFFIXES:
        colour = _of_files(profile, [pattern], poses)
    else:
        video, stamps = VideoFile.open(matches[0], allow_damage=True), poses.timestamp_ns
        has_its_clock = stamps is not None and stamps.min() >= 0 and stamps.max() / NS_PER_S <= len(video) / video.fps
        by_time = has_its_clock and len(video) != len(poses) and profile.poses.stride == 1
        colour = ColourSpec(relative_pattern(str(matches[0]), profile.root), match="time" if by_time else None)
    own = profile.colour
    return replace(profile, colour=replace(colour, intrinsics=own.intrinsics, color_from_depth=own.color_from_depth))


def _of_files(profile: Profile, patterns: list[str], poses: Trajectory) -> ColourSpec:
    if not (paths := profile.find(patterns)):
        raise InputError(f"{profile.locate(patterns[0]).parent}: holds no PNG or JPEG pictures. Check --video.")
    numbers = name_numbers(list(map(str, paths)))
    if len(paths) != len(poses) and numbers is not None and (np.diff(numbers) > 0).all():
        if len(paths) <= poses.frame.max() >= numbers.min():
            return ColourSpec(path=patterns, match="number")
        if poses.timestamp_ns is not None:
            return ColourSpec(path=patterns, match="time")
    return ColourSpec(path=patterns, match="order")
