"""IMU samples: a timestamp, three angular velocities and three linear accelerations."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from pyspatial.errors import DataError, InputError, PyspatialError
from pyspatial.io.rows import Rows, TimeUnit, peek_rows, read_rows
from pyspatial.io.stamped_csv import TIME, Schema, Stamped, read_stamped
from pyspatial.io.stamped_poses import named_layout
from pyspatial.schema import Floats, Ints

GYRO = [f"angular_velocity_{axis}" for axis in "xyz"]
ACCEL = [f"linear_acceleration_{axis}" for axis in "xyz"]
SCHEMA: Schema = {TIME: pl.Int64, **dict.fromkeys(GYRO + ACCEL, pl.Float64)}
HEADER = ",".join(SCHEMA)
_MAX_GAP_PERIODS = 5
_USUAL_COLUMNS = [1, 2, 3, 4, 5, 6]


def read_imu(path: Path) -> Stamped:
    """A file outside any sequence: time, gyro and accelerometer, unless its header gives another order or unit."""
    first = peek_rows(path)
    names = [_canonical_name(name) for name in first.header or ()]
    if TIME in names[1:] and names[0] != TIME:
        raise InputError(f"{path}: the time is in column {names.index(TIME) + 1}. Move it to the first.")
    is_named, width = all(names.count(name) == 1 for name in GYRO + ACCEL), first.values.shape[1]
    if not is_named and width != len(SCHEMA):
        raise InputError(
            f"{path}: expected 7 columns (time, gyro x y z, accelerometer x y z), found {width}. "
            "Give the IMU's samples in that order, or name them in a header."
        )
    # No IMU takes a second from one sample to the next, and whole numbers never step by less.
    in_seconds = len(first) > 1 and 0 < np.median(np.diff(first.values[:, 0])) < 1
    time_unit = named_layout(first).time_unit or ("s" if in_seconds else "ns")
    columns = [names.index(name) for name in GYRO + ACCEL] if is_named else _USUAL_COLUMNS
    return _read_columns(path, time_unit, columns).require_increasing()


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


def _canonical_name(name: str) -> str:
    """`a_RS_S_x [m s^-2]`, `acc_x`, `x_acc` and `ax` are all `linear_acceleration_x`."""
    bare = re.sub(r"\s*[\[(].*", "", name)
    if "time" in bare:
        return TIME
    axis = bare[-1] if bare.endswith(("x", "y", "z")) else bare[:1]
    if re.search("acc|^a[_xyz]", bare):
        return f"linear_acceleration_{axis}"
    return f"angular_velocity_{axis}" if re.search("gyr|ang|omega|rate|^[gwr][_xyz]", bare) else bare


def _read_columns(path: Path, time_unit: TimeUnit, columns: list[int]) -> Stamped:
    if time_unit == "ns" and columns == _USUAL_COLUMNS:
        # Plain CSV, the usual case, need never be in memory whole. Any other text shows as a fault here.
        with suppress(PyspatialError):
            return read_stamped(path, SCHEMA, exact_header=False)
    rows = read_finite_rows(path, time_unit)
    assert rows.timestamp_ns is not None
    return Stamped(path, imu_table(rows.lines, rows.timestamp_ns, rows.values[:, columns]))


def read_finite_rows(path: Path, time_unit: TimeUnit) -> Rows:
    rows = read_rows(path, time_unit=time_unit)
    if len(faulty := np.flatnonzero(~np.isfinite(rows.values).all(axis=1))):
        raise DataError(f"{rows.place(faulty[0])}: a value is not finite. Mend it, or remove the row.", "not-finite")
    return rows


def imu_table(lines: Ints, timestamp_ns: Ints, gyro_and_accel: Floats) -> pl.DataFrame:
    return pl.DataFrame({"line": lines, TIME: timestamp_ns, **dict(zip(GYRO + ACCEL, gyro_and_accel.T, strict=True))})
