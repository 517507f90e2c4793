"""IMU samples: a timestamp, three angular velocities and three linear accelerations."""

from pathlib import Path

import numpy as np
import polars as pl

from pyspatial.errors import DataError, InputError
from pyspatial.io.rows import Rows, peek_rows, read_rows
from pyspatial.io.stamped_csv import TIME, Schema, Stamped, read_stamped
from pyspatial.schema import Floats, Ints

GYRO = [f"angular_velocity_{axis}" for axis in "xyz"]
ACCEL = [f"linear_acceleration_{axis}" for axis in "xyz"]
SCHEMA: Schema = {TIME: pl.Int64, **dict.fromkeys(GYRO + ACCEL, pl.Float64)}
HEADER = ",".join(SCHEMA)


def read_imu(path: Path) -> Stamped:
    """A file outside any sequence: seven columns, gyro first, timed in nanoseconds or in seconds."""
    first = peek_rows(path)
    if first.values.shape[1] != len(SCHEMA):
        raise InputError(
            f"{path}: expected 7 columns (time, gyro x y z, accelerometer x y z), found {first.values.shape[1]}. "
            "Give the IMU's samples in that order."
        )
    # No IMU takes more than a second, or less than a nanosecond, from one sample to the next.
    in_seconds = (
        len(first) > 1 and np.median(np.diff(first.values[:, 0])) < 1 and (first.values[:, 0] % 1).any()
    )
    if not in_seconds:
        try:
            return read_stamped(path, SCHEMA, exact_header=False).require_increasing()
        except DataError as fault:
            if fault.code != "bad-timestamp":  # Which is how other separators and decimal stamps show.
                raise
    rows = read_finite_rows(path, in_seconds=bool(in_seconds))
    assert rows.timestamp_ns is not None
    return Stamped(path, imu_table(rows.lines, rows.timestamp_ns, rows.values[:, 1:])).require_increasing()


def read_finite_rows(path: Path, *, in_seconds: bool) -> Rows:
    rows = read_rows(path, time_unit="s" if in_seconds else "ns")
    if len(faulty := np.flatnonzero(~np.isfinite(rows.values).all(axis=1))):
        raise DataError(
            f"{rows.place(faulty[0])}: a value is not finite. Mend it, or remove the row.", "not-finite"
        )
    return rows


def imu_table(lines: Ints, timestamp_ns: Ints, gyro_and_accel: Floats) -> pl.DataFrame:
    return pl.DataFrame(
        {"line": lines, TIME: timestamp_ns, **dict(zip(GYRO + ACCEL, gyro_and_accel.T, strict=True))}
    )
