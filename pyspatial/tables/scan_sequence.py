"""Stereo + IMU recordings in any known layout, and their tables."""

from collections.abc import Callable
from pathlib import Path

import polars as pl

from pyspatial.errors import InputError
from pyspatial.formats import asl, openloris, sequence
from pyspatial.formats.imu import read_imu
from pyspatial.formats.recording import Recording
from pyspatial.io.paths import Sources, scan_sources

_LAYOUTS = (
    (sequence.is_raw, sequence.read_raw),
    (sequence.is_normalized, sequence.read_normalized),
    (asl.is_asl, asl.read_asl),
    (openloris.is_openloris, openloris.read_openloris),
)


def scan_imu(sources: Sources) -> pl.LazyFrame:
    """`timestamp_ns`, `angular_velocity_x`, `_y`, `_z` and `linear_acceleration_x`, `_y`, `_z`.

    A source is a sequence (raw, normalized, EuRoC, TUM-VI or OpenLORIS), or a file of IMU samples.
    """

    def scan_one(path: Path) -> pl.LazyFrame:
        samples = read_imu(path) if path.is_file() else read_recording(path).imu.require_increasing()
        return samples.rows.lazy().drop("line")

    return scan_sources(sources, scan_one)


def scan_stereo(sources: Sources) -> pl.LazyFrame:
    """`frame`, `timestamp_ns`, `left_path` and `right_path`, for each time at which both cameras have a frame."""

    def scan_one(path: Path) -> pl.LazyFrame:
        pairs = read_recording(path).require_increasing().pairs()
        return pairs.with_row_index("frame").cast({"frame": pl.Int64})

    return scan_sources(sources, scan_one)


def find_reader(root: Path) -> Callable[[Path], Recording] | None:
    return next((read for recognises, read in _LAYOUTS if recognises(root)), None)


def read_recording(root: Path) -> Recording:
    if read := find_reader(root):
        return read(root)
    if not root.exists():
        raise InputError(f"{root}: no such folder. Check the path.", "missing-file")
    raise InputError(
        f"{root}: not a stereo + IMU sequence. Give a folder in the raw, normalized, EuRoC / TUM-VI or OpenLORIS "
        "layout. `pyspatial convert --to stereo-raw` makes one from a bag.",
        "unknown-layout",
    )
