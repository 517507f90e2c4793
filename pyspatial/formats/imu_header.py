"""Where an IMU file has its samples and in which units, as far as its header says."""

import math
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pyspatial.errors import InputError, PyspatialError
from pyspatial.formats.stamped_poses import TIME_NAME, named_layout, without_units
from pyspatial.geometry.time import IMU_STEPS_S, TimeUnit, time_unit_of
from pyspatial.io.rows import Rows, peek_rows

GRAVITY = 9.80665
_ACCEL = re.compile(r"acc|^a(\W|[_xyz\d])")
_GYRO = re.compile(r"gyr|ang|omega|rate|^[gwr](\W|[_xyz\d])")
_NEITHER = re.compile(r"cov|bias|std|var|mag|temp|angle|orient|^m(\W|[_xyz])")
_AXIS = re.compile(r"(?:^|[\W_]|^[agwr]|acc(?:el)?|gyro?)([xyz])(?:$|[\W_]|acc|gyr)|([xyz])$")
_IN_DEGREES, _IN_G = re.compile(r"deg|dps|°"), re.compile(r"[\[(_ ]g[\])]?$")


class ImuColumns(NamedTuple):
    time_unit: TimeUnit = "ns"
    places: tuple[int, ...] = (1, 2, 3, 4, 5, 6)
    """Of the gyro's x, y and z, and then the accelerometer's."""
    to_si: tuple[float, ...] = (1.0,) * 6


def imu_columns(first: Rows) -> ImuColumns:
    header = first.header or []
    names = without_units(header)
    if (clocks := [place for place, name in enumerate(names) if TIME_NAME.search(name)]) and clocks[0]:
        raise InputError(f"{first.path}: the time is in column {clocks[0] + 1}. Move it to the first.")
    places = _places(first, names)
    units = [(_IN_DEGREES, math.pi / 180)] * 3 + [(_IN_G, GRAVITY)] * 3
    to_si = (
        factor if header and unit.search(header[place]) else 1.0
        for place, (unit, factor) in zip(places, units, strict=True)
    )
    unit = named_layout(first).time_unit or time_unit_of(first.values[:, 0], IMU_STEPS_S) or "ns"
    return ImuColumns(unit, places, tuple(to_si))


def is_imu_file(path: Path) -> bool:
    """Whether a text file's header names a gyro and an accelerometer, or its seven columns hold a clock and gravity."""
    if path.suffix.lower() not in (".csv", ".txt", ".tsv"):
        return False
    with suppress(PyspatialError):
        first = peek_rows(path)
        samples = first.values[:, imu_columns(first).places]
        force = np.median(np.linalg.norm(samples[:, 3:], axis=1)) / GRAVITY
        return _names_both_sensors(first) or bool((np.diff(first.values[:, 0]) > 0).all() and 0.5 < force < 2.5)
    return False


def _names_both_sensors(first: Rows) -> bool:
    names = without_units(first.header or [])
    return all(sum(bool(sensor.search(name)) for name in names) >= 3 for sensor in (_GYRO, _ACCEL))


def _places(first: Rows, names: list[str]) -> tuple[int, ...]:
    others = {place for place, name in enumerate(names) if place and _NEITHER.search(name)}
    accel = [place for place, name in enumerate(names) if place not in {0, *others} and _ACCEL.search(name)]
    gyro = [place for place, name in enumerate(names) if place not in {0, *others, *accel} and _GYRO.search(name)]
    if len(gyro) == len(accel) == 3:
        return (*_by_axis(gyro, names), *_by_axis(accel, names))
    if first.values.shape[1] != 7 or others or {*gyro} - {1, 2, 3} or {*accel} - {4, 5, 6}:
        raise InputError(
            f"{first.path}: expected 7 columns (time, gyro x y z, accelerometer x y z), found "
            f"{', '.join(names) or first.values.shape[1]}. Give the IMU's samples in that order, or name them "
            "gyro_x to accel_z in a header."
        )
    return ImuColumns().places


def _by_axis(places: list[int], names: list[str]) -> list[int]:
    """Columns whose names are numbered, or say no axis, stay in their order."""
    axes = {"".join(match.groups("")): place for place in places if (match := _AXIS.search(names[place]))}
    return [axes[axis] for axis in "xyz"] if len(axes) == 3 else places
