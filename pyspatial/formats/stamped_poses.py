"""Rows of a time, a position and a quaternion, of which TUM and EuRoC are two spellings.

A header that names the columns or the unit of time is believed over the format's own order and unit.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from pyspatial.errors import InputError
from pyspatial.formats.pose_text import checked_poses, marked_non_trainable, require_width
from pyspatial.geometry.time import TimeUnit, are_whole
from pyspatial.io.rows import Rows
from pyspatial.model.trajectory import Trajectory
from pyspatial.schema import NS_PER_S

_UNIT_NAMES: dict[TimeUnit, str] = {
    "ns": "ns|nsecs?|nanos(ec|econds?)?",
    "us": "[uµ]s|usecs?|micros(econds?)?",
    "ms": "ms|msecs?|millis(econds?)?",
    "s": "s|secs?|seconds?",
}
TIME_NAME = re.compile(r"time|stamp|clock|^(ts?|t_[mun]?s|n?secs?|nanosec|seconds)$")
_FRAME_NAME = re.compile(r"frame[ _]?(id|idx|index|no|num(ber)?)?")
_RATE_NAME = re.compile(r"^[vwab]($|_)|vel|acc|gyr|bias|omega|twist|cov|std|sigma")
_POSITION_NAME = re.compile(r"^[tp]?$|^p_|pos|trans")
_OTHER_ORDER = re.compile(r"w[\W_]+\w*x[\W_]+\w*y[\W_]+\w*z\b|wxyz|\bq\w*1[\W_]+q\w*2", re.IGNORECASE)
_OPENVINS_STATE = re.compile(r"#\s*timestamp\(s\) q p v bg ba")
_NO_CLOCK = "# no clock: the times are frame numbers, as seconds"


class Layout(NamedTuple):
    """What is known of a file beyond its format. None leaves the matter to the format."""

    time_column: int = 0
    time_unit: TimeUnit | None = None
    pose_columns: Sequence[int] | None = None
    """Where `tx ty tz qx qy qz qw` stand."""
    frame_column: int | None = None
    """Where it is also the time column, the file has no clock."""


def named_layout(rows: Rows) -> Layout:
    if any(map(_OPENVINS_STATE.match, rows.preamble)):
        return Layout(0, "s", (5, 6, 7, 1, 2, 3, 4))
    try:
        layout = _layout_of(tuple(rows.header or ()))
    except ValueError as error:
        raise InputError(f"{rows.path}: its header {error}.", "wrong-format") from None
    return layout._replace(frame_column=layout.time_column) if _NO_CLOCK in rows.preamble else layout


def position_layout(rows: Rows) -> Layout | None:
    """That of rows of a time and a position alone, as a survey or a total station gives them."""
    header, width = rows.header or [], rows.values.shape[1]
    names = without_units(header)
    times = [column for column, name in enumerate(names) if TIME_NAME.search(name)]
    vectors = [columns for stem, columns in _vectors(names, "xyz").items() if not _RATE_NAME.search(stem)]
    if width < 8 and len(times) == 1 and len(vectors) == 1:
        return Layout(times[0], _unit_in(header[times[0]]), vectors[0])
    # The rows of stacked 4×4 matrices are as wide, and have no column that only rises.
    return Layout(pose_columns=(1, 2, 3)) if width == 4 and (np.diff(rows.values[:, 0]) > 0).all() else None


def clock_remark(trajectory: Trajectory) -> str:
    """A comment line that keeps frame numbers from being read back as times, or nothing."""
    return f"{_NO_CLOCK}\n" if trajectory.timestamp_ns is None else ""


def without_units(header: Sequence[str]) -> list[str]:
    return [re.sub(r"\s*[\[(].*", "", name) for name in header]


def hints_at_w_first(rows: Rows) -> bool:
    """Whether the text above the rows speaks of `qw qx qy qz`, or of `q0 q1 q2 q3`, which may be either order."""
    return any(map(_OTHER_ORDER.search, rows.preamble))


def stamped_poses(rows: Rows, layout: Layout, usual_columns: Sequence[int], *, may_be_wider: bool) -> Trajectory:
    """A header that names the pose's columns allows further ones in any format."""
    may_be_wider |= layout.pose_columns is not None
    require_width(rows, lambda width: width == 8 or (width > 8 and may_be_wider), "a time, a position and a quaternion")
    if layout.time_unit == "ns":
        _require_whole(rows, layout.time_column, "the time is not a whole number of nanoseconds. Give --time-unit")
    frame = np.arange(len(rows))
    if layout.frame_column is not None:
        _require_whole(rows, layout.frame_column, "the frame is not a whole number. Correct it, or rename its column")
        is_in_ns = layout.frame_column == layout.time_column and layout.time_unit == "ns"
        frame = np.rint(rows.values[:, layout.frame_column] / (NS_PER_S if is_in_ns else 1)).astype(np.int64)
    return Trajectory(
        checked_poses(rows.move_columns(layout.pose_columns or usual_columns), rows.place),
        frame,
        None if layout.frame_column == layout.time_column else rows.timestamp_ns,
        non_trainable=marked_non_trainable(rows.preamble),
    )


def _require_whole(rows: Rows, column: int, fault: str) -> None:
    if (broken := ~are_whole(rows.values[:, column])).any():
        raise InputError(f"{rows.place(int(broken.argmax()))}: {fault}.", "bad-timestamp")


@lru_cache(maxsize=64)
def _layout_of(header: tuple[str, ...]) -> Layout:
    names = without_units(header)
    quaternions = _vectors(names, "xyzw")
    if not quaternions:
        return Layout(0, _unit_in(header[0]) if header and TIME_NAME.search(names[0]) else None)
    quaternion = _only(quaternions, names, "quaternions")
    frame = next((column for column, name in enumerate(names) if _FRAME_NAME.fullmatch(name)), None)
    clocks = {name: [column] for column, name in enumerate(names) if TIME_NAME.search(name)}
    (time,) = _only(clocks, names, "times") if clocks else [frame or 0]

    others = [column for column in range(len(names)) if column not in (time, frame, *quaternion)]
    vectors = {stem: columns for stem, columns in _vectors(names, "xyz").items() if not _RATE_NAME.search(stem)}
    positions = {stem: columns for stem, columns in vectors.items() if _POSITION_NAME.search(stem)} or vectors
    if time in quaternion or any(time in columns for columns in positions.values()):
        raise ValueError("names no time. Add that column, or describe the file in a profile")
    if not positions and len(others) != 3:
        raise ValueError("names no position. Call its columns x, y and z")
    position = _only(positions, names, "positions") if positions else others
    return Layout(time, _unit_in(header[time]), (*position, *quaternion), frame)


def _vectors(names: list[str], axes: str) -> dict[str, list[int]]:
    """The columns of each set of names that differ in their last letter alone, and have each of `axes` once."""
    stems: dict[str, list[int]] = {}
    for column, name in enumerate(names):
        if name.endswith(tuple("xyzw")):
            stems.setdefault(name[:-1].rstrip("_. "), []).append(column)
    return {
        stem: sorted(columns, key=lambda column: axes.index(names[column][-1]))
        for stem, columns in stems.items()
        if sorted(names[column][-1] for column in columns) == sorted(axes)
    }


def _only(choices: dict[str, list[int]], names: list[str], what: str) -> list[int]:
    if len(choices) > 1:
        firsts = ", ".join(names[columns[0]] for columns in choices.values())
        raise ValueError(f"names the {what} {firsts}. Keep one of them")
    return next(iter(choices.values()))


def _unit_in(name: str) -> TimeUnit | None:
    """The unit in a name such as `timestamp [ns]`, `time(s)` or `stamp_us`."""
    last_word = "".join(re.findall("[a-zµ]+", name)[-1:])
    return next((unit for unit, names in _UNIT_NAMES.items() if re.fullmatch(names, last_word)), None)
