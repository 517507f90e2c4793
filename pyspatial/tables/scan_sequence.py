"""A recording's frames and IMU samples as tables."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from pyspatial.formats.imu import read_imu
from pyspatial.formats.opening import find_recording, read_recording
from pyspatial.formats.recording import require_increasing, stereo_pairs
from pyspatial.io.paths import Sources, scan_sources
from pyspatial.model.rig import IMU


def scan_imu(sources: Sources, *, topics: Sequence[str] | None = None) -> pl.LazyFrame:
    """`timestamp_ns`, `angular_velocity_x`, `_y`, `_z` and `linear_acceleration_x`, `_y`, `_z`.

    A source is a sequence (raw, normalized, EuRoC, TUM-VI or OpenLORIS), a bag, or a file of IMU samples.
    `topics` choose among a bag's.
    """

    def scan_one(path: Path) -> pl.LazyFrame:
        is_table = path.is_file() and not topics and not find_recording(path)
        samples = read_imu(path) if is_table else read_recording(path, topics).index(IMU).require_increasing()
        return samples.rows.lazy().drop("line")

    return scan_sources(sources, scan_one)


def scan_stereo(sources: Sources, *, topics: Sequence[str] | None = None) -> pl.LazyFrame:
    """`frame`, `timestamp_ns`, `left_path` and `right_path`, for each time at which both cameras have a frame."""

    def scan_one(path: Path) -> pl.LazyFrame:
        pairs = stereo_pairs(require_increasing(read_recording(path, topics)))
        return pairs.with_row_index("frame").cast({"frame": pl.Int64})

    return scan_sources(sources, scan_one)
