"""Every format that is read. A new one is a module and a line here, or a profile in `profiles/built_in/`."""

import os
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cache, lru_cache, partial
from pathlib import Path

from pyspatial.errors import reading
from pyspatial.extras import late
from pyspatial.formats import colmap, controls, euroc, kitti, neoverse, nerfstudio, realestate10k, spatialvid, tum, wai
from pyspatial.formats.format import BAG, Format, Located, RecordingReader
from pyspatial.formats.layouts import (
    arkitscenes,
    bop,
    co3d,
    idr,
    llff,
    matrices,
    mvsnet,
    polycam,
    predictions,
    realestate10k_clips,
    recammaster,
    record3d,
    sens,
    stray,
    vipe,
)
from pyspatial.formats.profiles.applied import applied
from pyspatial.formats.profiles.intrinsics import with_fitting_color_camera
from pyspatial.formats.profiles.toml_file import built_in_profiles
from pyspatial.io.rows import read_rows
from pyspatial.model.profile import Profile
from pyspatial.model.trajectory import Trajectory


def _recording(module: str, streams: str, *others: str) -> RecordingReader:
    return RecordingReader(*(late(f"formats.{module}", name) for name in (streams, "camchain", *others)))


_MODULES = (
    tum.FORMAT,
    kitti.FORMAT,
    euroc.FORMAT,
    realestate10k.FORMAT,
    spatialvid.FORMAT,
    colmap.DENSE,
    colmap.FORMAT,
    controls.FORMAT,
    bop.FORMAT,
    *recammaster.FORMATS,
    record3d.FORMAT,
    wai.FORMAT,
    nerfstudio.FORMAT,  # Any other JSON is taken for it.
    llff.FORMAT,
    mvsnet.FORMAT,
    idr.FORMAT,
    co3d.FORMAT,
    vipe.FORMAT,
    *predictions.FORMATS,
    matrices.FORMAT,
    realestate10k_clips.FORMAT,
    stray.FORMAT,
    polycam.FORMAT,
    arkitscenes.FORMAT,
    neoverse.FORMAT,
    Format("parquet", suffixes=(".parquet", ".pq"), read=late("formats.parquet", "read_pose_parquet")),
    # One index is enough, so that a sequence that lacks the others is told what it lacks.
    Format(
        "raw",
        [["left_frames.csv"], ["right_frames.csv"], ["imu_samples.csv"]],
        traces=("sequence.json",),
        recording=_recording("sequence", "read_raw"),
    ),
    Format(
        "normalized",
        [["stereo/timestamps.csv"], ["sequence.json", "stereo"], ["sequence.json", "imu"]],
        recording=_recording("sequence", "read_normalized"),
    ),
    Format(
        "asl",
        [[f"{above}{sensor}/data.csv"] for above in ("mav0/", "") for sensor in ("cam0", "imu0")],
        traces=("mav0",),
        recording=_recording("asl", "read_asl", "ground_truth", "cam_from_body"),
    ),
    Format(
        "openloris",
        [["fisheye1.txt"]],
        traces=("fisheye2.txt",),
        recording=_recording("openloris", "read_openloris", "ground_truth", "cam_from_body"),
    ),
    # No walk takes such a file for an item, as it is mostly a part of one.
    Format("imu", recording=RecordingReader(late("formats.recording", "read_imu_file"), lambda root: {})),
    Format(
        BAG,
        [["metadata.yaml", f"*{suffix}{packed}"] for suffix in (".mcap", ".db3") for packed in ("", ".zstd")],
        (".bag", ".mcap", ".db3"),
        read=late("formats.bags.recording", "read_poses"),
        recording=_recording("bags.recording", "read_bag", "ground_truth", "cam_from_body"),
    ),
)
BY_NAME = {format.name: format for format in _MODULES}
POSE_FORMATS = [format.name for format in _MODULES if format.read or format.rows]
"""Those that `--from` and a profile's `poses.format` can name."""


@cache
def all_formats() -> list[Format]:
    """In the order in which they are tried. A profile's signs are the more particular, so those come first."""
    described = [
        Format(profile.name, profile.recognise, traces=profile.traces, describe=partial(_rooted, profile))
        for profile in built_in_profiles().values()
        if profile.recognise
    ]
    return [sens.FORMAT, *described, *_MODULES]  # A .sens export has 7-Scenes' names too.


def detect(
    path: Path, names: Collection[str] | None = None, but: Format | None = None
) -> Iterator[tuple[Format, Path]]:
    """Each format that this very file or folder is in, with what its reader takes. `names` spares a listing."""
    if names is None and path.is_dir():
        with reading(path, "a folder"):
            names = set(os.listdir(path))  # noqa: PTH208 (a Path for each of thousands of frames is slow)
    for format in _with_suffix(path.suffix.lower()) if names is None else all_formats():
        if format is not but and (found := format.find_in(path, names)):
            yield format, found


def applied_to(folder: Path) -> Profile | None:
    """The profile in force, rooted at this folder, if that holds its poses."""
    if (profile := applied.get()) is None:
        return None
    profile = replace(profile, root=folder)
    if profile.poses.path == ".":
        return profile if any(format.name == profile.poses.format for format, _ in detect(folder)) else None
    return profile if profile.find(profile.poses.path) else None


def read_located(source: Located) -> Trajectory:
    format, layout = BY_NAME[source.format], source.layout
    if format.rows:
        rows = read_rows(source.path, time_unit=layout.time_unit, time_column=layout.time_column)
        return format.rows(rows, layout)
    assert format.read
    return format.read(source)


@lru_cache(64)
def _with_suffix(suffix: str) -> list[Format]:
    return [format for format in _MODULES if suffix in format.suffixes]


def _rooted(profile: Profile, root: Path) -> Profile:
    return with_fitting_color_camera(replace(profile, root=root))
