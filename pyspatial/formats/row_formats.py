"""Which format rows of poses are in, and in which unit of time. Where two would fit, the caller is asked."""

import re
from pathlib import Path
from typing import NoReturn

import numpy as np

from pyspatial.errors import InputError, reading
from pyspatial.formats import kitti, realestate10k
from pyspatial.formats.format import Located
from pyspatial.formats.stamped_poses import Layout, hints_at_w_first, named_layout
from pyspatial.geometry.poses import IDENTITY
from pyspatial.geometry.time import EPOCH_S, TimeUnit, is_date, may_count_frames, time_unit_of, usual_step
from pyspatial.geometry.upright import sway, thickness
from pyspatial.io.rows import Rows, read_rows

_UNITS: dict[str, TimeUnit | None] = {"kitti": None, "realestate10k": "us"}
"""Of the formats whose columns and unit no header changes."""
_KEYFRAME_STEP = 5
"""Whole times closer than this are frame numbers or seconds. Evenly further apart, they may be milliseconds."""
_ORBSLAM3_ROW, _VINS_ROW = re.compile(rb"\d+\.\d{6}( \S+){7}"), re.compile(rb"[\d.]+(,[^,]+){7}(,|(,[^,]+){3},?)")
"""They write no header, and opposite orders. Their punctuation tells: VINS ends a row in a comma or a velocity."""
_VINS_DECIMALS = 5
_FAR_LESS = 1 / 3
"""Read in the wrong order, EuRoC's flights sway 4 to 45 times as much, and those of a level IMU over 100 times."""
_TURNING = 0.2
"""The sway of a steady quarter turn. In less, a camera that nods passes for a vehicle that turns."""


def locate_rows(rows: Rows, asked: str | None, time_unit: TimeUnit | None = None) -> Located:
    """The format of a file that has these rows, and where its columns are."""
    layout = Layout() if asked in _UNITS else named_layout(rows)
    if (format := asked or _by_width(rows, layout)) in _UNITS:
        return Located(rows.path, format, Layout(time_unit=_UNITS[format]))
    if layout.frame_column == layout.time_column:  # Without a clock, `time_unit` is that of a file of times.
        unit = layout.time_unit or "s"
    else:
        unit = time_unit or layout.time_unit or unnamed_time_unit(rows, layout, format)
    return Located(rows.path, format or _by_columns(rows, layout, unit), layout._replace(time_unit=unit))


def ask_for_format(path: Path, cause: str) -> NoReturn:
    raise InputError(f"{path}: its format cannot be detected: {cause}. Name it with --from.", "unknown-format")


def _by_width(rows: Rows, layout: Layout) -> str | None:
    """None for rows of a time, a position and a quaternion."""
    if not len(rows):
        raise InputError(f"{rows.path}: holds no row of numbers. Check that it is a trajectory.", "no-poses")
    if (width := rows.values.shape[1]) < 8:
        raise InputError(
            f"{rows.place(0)}: a row of {width} numbers is in none of the formats. "
            "Restore its missing columns, or describe it in a profile.",
            "unknown-format",
        )
    if layout.pose_columns is not None:
        return None
    if width in kitti.WIDTHS and not abs(rows.values[0, 0]) > 1e6:
        return "kitti"
    return "realestate10k" if width == realestate10k.WIDTH else None


def unnamed_time_unit(rows: Rows, layout: Layout, asked: str | None) -> TimeUnit:
    """That of a file whose header names none. EuRoC's is nanoseconds, unless the times show otherwise."""
    clock = rows.values[:, layout.time_column] if len(rows) else rows.values.ravel()
    # Nearly every file shows in its last rows that it is in seconds, and there may be thousands of them.
    for time in clock[1:][-2:].tolist():
        if abs(time) < EPOCH_S[1] and 1e-5 < time % 1 < 1 - 1e-5:
            return "s"
    if asked == "euroc" or "p_rs_r_x" in "".join(rows.header or ()):  # EuRoC's own names.
        return "s" if len(clock) and is_date(clock[0]) else "ns"
    counts, step = may_count_frames(clock), usual_step(clock)
    unit = None if counts else time_unit_of(clock)
    is_keyframes = counts and (step < _KEYFRAME_STEP or np.median(abs(np.diff(clock) - step)) > 1)
    if unit is None and step and not is_keyframes:
        raise InputError(
            f"{rows.path}: its times are whole numbers {step:g} apart, which could be in more than one "
            "unit. Give --time-unit, or name the column `time [ms]` or `frame` in a header.",
            "unknown-format",
        )
    return unit or "s"


def _first_line(path: Path) -> bytes:
    with reading(path, "text"), path.open("rb") as file:
        return file.readline(1000).strip()


def _by_columns(rows: Rows, layout: Layout, unit: TimeUnit) -> str:
    path, width = rows.path, rows.values.shape[1]
    if layout.pose_columns is None:
        is_vins = _VINS_ROW.fullmatch(line := _first_line(path))
        if unit == "ns" and (is_vins or _ORBSLAM3_ROW.fullmatch(line)):
            return "euroc" if is_vins else "tum"
        # Who changed VINS's unit may have changed its order too.
        if is_vins or (width, unit == "ns") not in ((8, False), (17, True)):
            order = "its quaternions may end in w, as ORB-SLAM3's do (tum), or start with it, as VINS's do (euroc)"
            ask_for_format(path, f"no header names its {width} columns, so {order}")
        if width == 8 and hints_at_w_first(rows):
            ask_for_format(
                path, "by the text above its rows, its quaternions may start with w (euroc) or end in it (tum)"
            )
        if width == 8 and has_vins_digits(rows):
            return _by_motion(path)
        if width == 17 and (rows.values[:, -4:] == [0, 0, 0, 1]).all():
            ask_for_format(path, "its rows look like a time and a 4×4 matrix, which only a profile can describe")
    return "euroc" if unit == "ns" else "tum"


def has_vins_digits(rows: Rows) -> bool:
    """Whether the poses were rounded to as many decimals as VINS writes, and to no fewer."""
    last = rows.values[-1:, 1:].ravel().tolist()
    return all(value == round(value, _VINS_DECIMALS) for value in last) and any(v != round(v, 4) for v in last)


def _by_motion(path: Path) -> str:
    """People edit VINS to write TUM's seconds and spaces, and only some of them move w to the end as well.

    Its world has z up, so a vehicle turns about z and stays near a plane across it. The wrong order tilts that axis.
    """
    values = read_rows(path).values[:, 1:]
    w_last = values[np.isfinite(values).all(axis=1)]
    if not len(w_last) or abs(w_last[0, 6]) == 1:  # VINS starts at a yaw of 0, and never at 180°.
        return "tum"
    w_first = w_last[:, [0, 1, 2, 4, 5, 6, 3]]
    sways = sway(w_first)
    turns_about_z = sways[:2].min() > _TURNING and sways[2] < _FAR_LESS * min(*sways[:2], sway(w_last)[2])
    if turns_about_z and thickness(w_first)[2] < _FAR_LESS:
        return "euroc"
    if turns_about_z or w_first[0].tolist() == IDENTITY.tolist():
        ask_for_format(
            path,
            f"it has TUM's columns, but VINS's {_VINS_DECIMALS} decimals, and "
            f"{'turns about z' if turns_about_z else 'starts at the identity'} only if its quaternions start with w "
            "(euroc) and do not end in it (tum)",
        )
    return "tum"
