"""What every stereo + IMU layout is read into, and the rules that make it a sequence."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from pyspatial.errors import DataError
from pyspatial.io.stamped_csv import TIME, Stamped
from pyspatial.output import inside

SIDES = ("left", "right")


@dataclass(frozen=True)
class Recording:
    """Two cameras and an IMU. A camera's rows have the `path` of each frame."""

    root: Path
    layout: str
    left: Stamped
    right: Stamped
    imu: Stamped
    metadata: dict[str, Any] = field(default_factory=dict)
    """The content of `sequence.json`."""
    calibration: Callable[[], dict[str, Any]] = field(default=dict)
    """Reads what the recording says of its own rig, as a camchain. A faulty one stops only those who need it."""

    def pairs(self) -> pl.LazyFrame:
        """`timestamp_ns`, `left_path` and `right_path` wherever both cameras have a frame."""
        left = self.left.rows.lazy().select(TIME, left_path="path")
        right = self.right.rows.lazy().select(TIME, right_path="path")
        return left.join(right, on=TIME, maintain_order="left")

    def require_increasing(self) -> "Recording":
        for stream in (self.left, self.right, self.imu):
            stream.require_increasing()
        return self

    def faults(self) -> list[DataError]:
        """Every way in which the streams do not fit together, or name files that will not do."""
        found = [
            _stereo_gap(self.left, self.right),
            _stereo_gap(self.right, self.left),
            _uncovered(self.left, self.imu),
            *(check(camera) for check in (not_png, missing_frame) for camera in (self.left, self.right)),
        ]
        return [fault for fault in found if fault]


def locate_frames(index: Stamped, column: str, folder: Path, *, within: Path | None) -> Stamped:
    """Turn `column` into a `path` from `folder`. With `within`, no name or link may lead out of that root."""
    name = pl.col(column).str.replace_all("\\", "/", literal=True)
    is_absolute = name.str.contains("^/|^[A-Za-z]:/")
    path = pl.when(is_absolute).then(name).otherwise(pl.lit(f"{folder.absolute()}/") + name)
    rows = index.rows.select("line", TIME, path=path)
    if within:
        for place in places_of(rows["path"]):
            inside(within, place)
    return replace(index, rows=rows, text_start=None)


def places_of(paths: pl.Series) -> list[str]:
    """The few folders and links that decide where thousands of files really lie."""
    folders = paths.str.replace("/[^/]*$", "/").unique(maintain_order=True)
    return [*folders, *filter(os.path.islink, paths)]


def not_png(camera: Stamped) -> DataError | None:
    if not len(rows := (~camera.rows["path"].str.to_lowercase().str.ends_with(".png")).arg_true()):
        return None
    return DataError(
        f"{camera.place(rows[0])}: the frame {camera.rows['path'][rows[0]]} is not a .png file "
        f"({len(rows):,} of {len(camera):,} frames). Convert it to PNG, and name that file in the index.",
        "not-png",
    )


def missing_frame(camera: Stamped) -> DataError | None:
    # `Path` would take three times as long over thousands of frames.
    rows = [row for row, path in enumerate(camera.rows["path"]) if not os.path.isfile(path)]  # noqa: PTH113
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
        f"{lacking.path}: stereo gap: no frame at {alone[TIME][0]} ns, which {having.path} has on line "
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
        f"span the stereo interval: {camera.path} has a frame at {frame_ns} ns on line "
        f"{camera.rows['line'][rows[0]]} ({len(rows):,} of {len(camera):,} frames lie outside). "
        "Add IMU samples, or drop those frames with `pyspatial convert --to stereo-raw --trim`.",
        "imu-coverage",
    )
