"""A robot's recording as a dataset, and the rules that make it a sequence."""

import os
from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from pyspatial.errors import DataError
from pyspatial.formats.flags import find_flags
from pyspatial.formats.imu import read_imu
from pyspatial.io.paths import path_text, text_paths
from pyspatial.io.pictures import PictureFiles
from pyspatial.io.stamped_csv import TIME, Stamped
from pyspatial.io.stills import Stills
from pyspatial.model.dataset import Dataset
from pyspatial.model.profile import PoseSpec, Profile
from pyspatial.model.rig import IMU, LEFT, RIGHT
from pyspatial.model.stream import Stream
from pyspatial.output import inside
from pyspatial.reads import note_files

SIDES = ("left", "right")
SENSORS = {"left": LEFT, "right": RIGHT, "imu": IMU}


def as_dataset(
    root: Path, layout: str, indexes: Mapping[str, Stamped], metadata: Mapping[str, Any] | None = None
) -> Dataset:
    """From each sensor's table. A camera's has the `path` of each frame."""
    profile = Profile(root, PoseSpec([]), layout)
    streams = {sensor: as_stream(sensor, index) for sensor, index in indexes.items()}
    return Dataset(profile, streams, flags=find_flags(profile), metadata=metadata or {})


def read_imu_file(path: Path) -> Dataset:
    return as_dataset(path, "imu", {IMU: read_imu(path)})


def camera_names(recording: Dataset) -> list[str]:
    """`cam0`, `cam1` and so on, as many as it has."""
    return [name for name in recording.sources if name.startswith("cam") and recording.stream(name)]


def pictures_of(recording: Dataset, camera: str) -> Stills:
    stream = recording.stream(camera)
    assert stream
    return stream.store


def stereo_pairs(recording: Dataset) -> pl.LazyFrame:
    """`timestamp_ns`, `left_path` and `right_path` wherever both cameras have a frame. In a bag, a path is null."""
    left, right = (
        rows.lazy().select(TIME, (pl.col("path") if "path" in rows else pl.lit(None, pl.String)).alias(f"{side}_path"))
        for side, rows in ((side, recording.index(SENSORS[side]).rows) for side in SIDES)
    )
    return left.join(right, on=TIME, maintain_order="left")


def require_increasing(recording: Dataset) -> Dataset:
    for sensor in recording.streams:
        recording.index(sensor).require_increasing()
    return recording


def sequence_faults(recording: Dataset) -> list[DataError]:
    """Every way in which the streams do not fit together, or name files that will not do."""
    cameras = [recording.index(name) for name in camera_names(recording)]
    found = [
        *(_stereo_gap(having, lacking) for having, lacking in permutations(cameras[:2], 2)),
        *(_uncovered(first, recording.index(IMU)) for first in cameras[:1] if recording.stream(IMU)),
    ]
    return [fault for fault in found if fault] + frame_faults(cameras)


def frame_faults(cameras: Collection[Stamped]) -> list[DataError]:
    """Of the cameras whose frames are files."""
    found = (check(camera) for check in (not_png, missing_frame) for camera in cameras if "path" in camera.rows)
    return [fault for fault in found if fault]


def as_stream(sensor: str, index: Stamped) -> Stream[Any]:
    stamps, rows = index.timestamp_ns, np.arange(len(index))
    if "path" not in index.rows.columns:
        return Stream(sensor, "imu", index, rows, stamps, stamps, index)
    return Stream(sensor, "color", PictureFiles(text_paths(index.rows["path"])), rows, stamps, stamps, index)


def locate_frames(index: Stamped, column: str, folder: Path, *, within: Path | None) -> Stamped:
    """Turn `column` into a `path` from `folder`. With `within`, no name or link may lead out of that root."""
    name = pl.col(column).str.replace_all("\\", "/", literal=True)
    is_absolute = name.str.contains("^/|^[A-Za-z]:/")
    path = pl.when(is_absolute).then(name).otherwise(pl.lit(f"{path_text(folder.absolute())}/") + name)
    rows = index.rows.select("line", TIME, path=path)
    if within:
        for place in places_of(rows["path"]):
            inside(within, place)
    return replace(index, rows=rows, text_start=None)


def places_of(paths: pl.Series) -> list[str]:
    """The few folders and links that decide where thousands of files really lie."""
    folders = paths.str.replace("/[^/]*$", "/").unique(maintain_order=True)
    return [*text_paths(folders), *filter(os.path.islink, text_paths(paths))]


def not_png(camera: Stamped) -> DataError | None:
    if not len(rows := (~camera.rows["path"].str.to_lowercase().str.ends_with(".png")).arg_true()):
        return None
    return DataError(
        f"{camera.place(rows[0])}: the frame {camera.rows['path'][rows[0]]} is not a .png file "
        f"({len(rows):,} of {len(camera):,} frames). Convert it to PNG, and name that file in the index.",
        "not-png",
    )


def missing_frame(camera: Stamped) -> DataError | None:
    note_files(paths := text_paths(camera.rows["path"]))
    # `Path` would take three times as long over thousands of frames.
    rows = [row for row, path in enumerate(paths) if not os.path.isfile(path)]  # noqa: PTH113
    if not rows:
        return None
    return DataError(
        f"{camera.place(rows[0])}: the frame file {camera.rows['path'][rows[0]]} is missing "
        f"({len(rows):,} of {len(camera):,} frames). Restore it, or remove its row from both indexes.",
        "missing-frame",
    )


def _stereo_gap(having: Stamped, lacking: Stamped) -> DataError | None:
    alone = having.rows.lazy().join(lacking.rows.lazy(), on=TIME, how="anti", maintain_order="left").collect()
    if alone.is_empty():
        return None
    return DataError(
        f"{lacking.path}: stereo gap: no frame at {alone[TIME][0]} ns, which {having.path} has on {having.line_word} "
        f"{alone['line'][0]} ({len(alone):,} of its {len(having):,} frames). Add that frame, or remove the row. "
        "`pyspatial convert --to stereo-raw --trim` drops all such frames.",
        "stereo-gap",
    )


def _uncovered(camera: Stamped, imu: Stamped) -> DataError | None:
    first_ns, last_ns = imu.rows[TIME][0], imu.rows[TIME][-1]
    if not len(rows := (~camera.rows[TIME].is_between(first_ns, last_ns)).arg_true()):
        return None
    frame_ns = camera.rows[TIME][rows[0]]
    return DataError(
        f"{imu.place(0 if frame_ns < first_ns else -1)}: IMU coverage, from {first_ns} to {last_ns} ns, does not "
        f"span the stereo interval: {camera.path} has a frame at {frame_ns} ns on {camera.line_word} "
        f"{camera.rows['line'][rows[0]]} ({len(rows):,} of {len(camera):,} frames lie outside). "
        "Add IMU samples, or drop those frames with `pyspatial convert --to stereo-raw --trim`.",
        "imu-coverage",
    )
