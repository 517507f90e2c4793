"""IMU samples: a timestamp, three angular velocities and three linear accelerations."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from pyspatial.errors import DataError, PyspatialError
from pyspatial.forks import require_polars
from pyspatial.formats.imu_header import ImuColumns, imu_columns
from pyspatial.geometry.time import TimeUnit
from pyspatial.io.rows import Rows, peek_rows, read_rows
from pyspatial.io.stamped_csv import TIME, Schema, Stamped, read_stamped
from pyspatial.schema import Floats, Ints

GYRO = [f"angular_velocity_{axis}" for axis in "xyz"]
ACCEL = [f"linear_acceleration_{axis}" for axis in "xyz"]
SCHEMA: Schema = {TIME: pl.Int64, **dict.fromkeys(GYRO + ACCEL, pl.Float64)}
HEADER = ",".join(SCHEMA)
_MAX_GAP_PERIODS = 5


def read_imu(path: Path) -> Stamped:
    """A file outside any sequence: time, gyro and accelerometer, unless its header gives another order or unit."""
    return read_samples(path, imu_columns(peek_rows(path))).require_increasing()


def read_samples(path: Path, columns: ImuColumns) -> Stamped:
    require_polars()
    if columns == ImuColumns():
        # Plain CSV, the usual case, need never be in memory whole. Any other text shows as a fault here.
        with suppress(PyspatialError):
            return read_stamped(path, SCHEMA, exact_header=False)
    rows = read_finite_rows(path, columns.time_unit, columns.places)
    assert rows.timestamp_ns is not None
    return Stamped(path, imu_table(rows.lines, rows.timestamp_ns, rows.values[:, columns.places] * columns.to_si))


def merge_clocks(gyro: Stamped, accel: Stamped) -> Stamped:
    """The gyro's samples, each with the acceleration interpolated at its time: never past an end or a gap."""
    # Of samples that share a stamp, the first stands for that instant.
    accel = replace(accel, rows=accel.rows.filter(pl.col(TIME).is_first_distinct())).require_increasing()
    gyro_ns, accel_ns = gyro.timestamp_ns, accel.timestamp_ns
    before, after = np.searchsorted(accel_ns, gyro_ns, "right") - 1, np.searchsorted(accel_ns, gyro_ns)
    kept = (before >= 0) & (after < len(accel_ns))
    if len(accel) < 2 or not kept.any():
        raise DataError(
            f"{accel.place(0)}: the accelerometer shares no time with the gyro. Put both on one clock.", "imu-coverage"
        )
    gap_ns = accel_ns.take(after, mode="clip") - accel_ns.take(before, mode="clip")
    kept &= gap_ns <= _MAX_GAP_PERIODS * np.median(np.diff(accel_ns))
    forces = {name: np.interp(gyro_ns[kept] - accel_ns[0], accel_ns - accel_ns[0], accel.rows[name]) for name in ACCEL}
    return replace(gyro, rows=gyro.rows.filter(kept).with_columns(**forces))


def read_finite_rows(path: Path, time_unit: TimeUnit, used: Sequence[int] | None = None) -> Rows:
    """A column that is not `used`, such as a remark or a temperature, may hold anything."""
    rows = read_rows(path, time_unit=time_unit)
    values = rows.values if used is None else rows.values[:, used]
    if len(faulty := np.flatnonzero(~np.isfinite(values).all(axis=1))):
        raise DataError(
            f"{rows.place(faulty[0])}: a value is not finite. Write a number there, or remove the row.", "not-finite"
        )
    return rows


def imu_table(lines: Ints, timestamp_ns: Ints, gyro_and_accel: Floats) -> pl.DataFrame:
    return pl.DataFrame({"line": lines, TIME: timestamp_ns, **dict(zip(GYRO + ACCEL, gyro_and_accel.T, strict=True))})
