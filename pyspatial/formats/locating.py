"""Which trajectory format a file is in. Where it could be in two, the caller is asked."""

import re
from pathlib import Path
from typing import NoReturn, get_args

import numpy as np

from pyspatial.errors import InputError, reading
from pyspatial.formats import kitti, realestate10k
from pyspatial.formats.flags import flagged
from pyspatial.formats.format import Located
from pyspatial.formats.layouts import realestate10k_clips
from pyspatial.formats.pose_text import checked_poses, marked_non_trainable
from pyspatial.formats.stamped_poses import Layout, hints_at_w_first, named_layout, position_layout
from pyspatial.formats.table import BY_NAME, POSE_FORMATS, detect
from pyspatial.geometry.poses import IDENTITY
from pyspatial.geometry.time import EPOCH_S, TimeUnit, is_date, may_count_frames, time_unit_of, usual_step
from pyspatial.io.rows import Rows, peek_rows, read_rows
from pyspatial.model.trajectory import Trajectory

DATASET = "dataset"
"""Stands for a format where the poses are read through a profile."""
BY_CONVERT = {"--from": "--from in `convert`, and use its output", "--time-unit": "--time-unit to `convert` first"}
"""For `advising`, in a command that lacks these options."""
_KEYFRAME_STEP = 5
"""Whole times closer than this are frame numbers or seconds. Evenly further apart, they may be milliseconds."""
_ORBSLAM3_ROW, _VINS_ROW = re.compile(rb"\d+\.\d{6}( \S+){7}"), re.compile(rb"[\d.]+(,[^,]+){7}(,|(,[^,]+){3},?)")
"""They write no header, and opposite orders. Their punctuation tells: VINS ends a row in a comma or a velocity."""


def require_format(format: str | None, time_unit: TimeUnit | None = None) -> str | None:
    if format is not None and format.lower() not in (*POSE_FORMATS, DATASET):
        raise InputError(f"{format!r} is not a format that is read. Choose from {', '.join(POSE_FORMATS)}, {DATASET}.")
    if time_unit not in (None, *get_args(TimeUnit)):
        raise InputError(f"{time_unit!r} is not a unit of time. Choose from s, ms, us, ns.")
    return format and format.lower()


def locate_file(path: Path, asked: str | None = None, time_unit: TimeUnit | None = None) -> Located:
    with reading(path, "a trajectory"):
        path.stat()
    suffix = path.suffix.lower()
    if asked == DATASET or (asked is None and suffix == ".toml"):
        return Located(path, DATASET)
    if asked and BY_NAME[asked].rows:
        return locate_rows(peek_rows(path), asked, time_unit)
    detected = list(detect(path, but=realestate10k_clips.FORMAT))  # Its poses do not need its video.
    if detected and not (asked or detected[0][0].read):
        return Located(path, DATASET)
    found = [Located(place, format.name) for format, place in detected if format.read]
    if located := next((each for each in found if asked in (None, each.format)), None):
        return located
    if found:  # Its content says what it is, and another format's axes would turn every camera round.
        raise InputError(f"{path}: is {found[0].format}, so it is not {asked}. Leave out --from.", "wrong-format")
    if asked:
        return Located(path, asked)
    if suffix in (".npy", ".npz"):
        raise InputError(
            f"{path}: an array does not say what its numbers mean. Describe it in a profile, which "
            "`pyspatial diagnose --write` can find, and give that; or save it in a named format such as TUM.",
            "unknown-format",
        )
    return locate_rows(peek_rows(path), None, time_unit)


def locate_rows(rows: Rows, asked: str | None, time_unit: TimeUnit | None) -> Located:
    """The format of a file that has these rows, and where its columns are."""
    layout = Layout() if asked in ("kitti", "realestate10k") else named_layout(rows)
    if (format := asked or _by_width(rows, layout)) in ("kitti", "realestate10k"):
        reader = BY_NAME[format].rows
        return Located(rows.path, format, Layout(time_unit=reader and reader.time_unit))
    if layout.frame_column == layout.time_column:  # Without a clock, `time_unit` is that of a file of times.
        unit = layout.time_unit or "s"
    else:
        unit = time_unit or layout.time_unit or _time_unit(rows, layout, format)
    return Located(rows.path, format or _by_columns(rows, layout, unit), layout._replace(time_unit=unit))


def read_positions(path: Path, time_unit: TimeUnit | None = None) -> Trajectory | None:
    """A file of times and positions alone, with the identity for each rotation. None for any other file."""
    try:
        layout = position_layout(first := peek_rows(path))
    except InputError:
        return None
    if layout is None:
        return None
    unit = time_unit or layout.time_unit or _time_unit(first, layout, None)
    rows = read_rows(path, time_unit=unit, time_column=layout.time_column)
    poses = np.tile(IDENTITY, (len(rows), 1))
    poses[:, :3] = rows.values.take(layout.pose_columns or (), axis=1)
    is_flagged = marked_non_trainable(rows.preamble) or next(flagged([path]))
    return Trajectory(
        checked_poses(poses, rows.place), np.arange(len(rows)), rows.timestamp_ns, non_trainable=is_flagged
    )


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


def _time_unit(rows: Rows, layout: Layout, asked: str | None) -> TimeUnit:
    """That of a file whose header names none. A format that was asked for has its own, unless the times are dates."""
    clock = rows.values[:, layout.time_column] if len(rows) else rows.values.ravel()
    if asked == "euroc" or "p_rs_r_x" in "".join(rows.header or ()):  # EuRoC's own names.
        return "s" if len(clock) and is_date(clock[0]) else "ns"
    # Nearly every file shows at its last row that it is in seconds, and there may be thousands of them.
    if len(clock) and abs(last := float(clock[-1])) < EPOCH_S[1] and abs(last - round(last)) > 1e-5:
        return "s"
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
        if width == 17 and (rows.values[:, -4:] == [0, 0, 0, 1]).all():
            ask_for_format(path, "its rows look like a time and a 4×4 matrix, which only a profile can describe")
    return "euroc" if unit == "ns" else "tum"
