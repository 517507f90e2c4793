"""A recording's frames and IMU samples as tables."""

from pathlib import Path

import polars as pl

from pyspatial.formats.imu import read_imu
from pyspatial.formats.opening import read_recording
from pyspatial.formats.recording import require_increasing, stereo_pairs
from pyspatial.io.paths import Sources, scan_sources
from pyspatial.model.rig import IMU


def scan_imu(sources: Sources) -> pl.LazyFrame:
    """`timestamp_ns`, `angular_velocity_x`, `_y`, `_z` and `linear_acceleration_x`, `_y`, `_z`.

    A source is a sequence (raw, normalized, EuRoC, TUM-VI or OpenLORIS), or a file of IMU samples.
    """

    def scan_one(path: Path) -> pl.LazyFrame:
        samples = read_imu(path) if path.is_file() else read_recording(path).index(IMU).require_increasing()
        return samples.rows.lazy().drop("line")

    return scan_sources(sources, scan_one)


def scan_stereo(sources: Sources) -> pl.LazyFrame:
    """`frame`, `timestamp_ns`, `left_path` and `right_path`, for each time at which both cameras have a frame."""

    def scan_one(path: Path) -> pl.LazyFrame:
        pairs = stereo_pairs(require_increasing(read_recording(path)))
        return pairs.with_row_index("frame").cast({"frame": pl.Int64})

    return scan_sources(sources, scan_one)
