"""Rows of a time, a position and a quaternion, of which TUM and EuRoC are two spellings.

A header that names the columns or the unit of time is believed over the format's own order and unit.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pyspatial.errors import InputError
from pyspatial.io.pose_text import checked_poses, marked_non_trainable, require_width
from pyspatial.io.rows import Rows, TimeUnit, read_rows
from pyspatial.schema import Trajectory

_UNIT_NAMES: dict[TimeUnit, str] = {
    "ns": "ns|nsecs?|nanos(ec|econds?)?",
    "us": "[uµ]s|usecs?|micros(econds?)?",
    "ms": "ms|msecs?|millis(econds?)?",
    "s": "s|secs?|seconds?",
}
_TIME_NAME = re.compile(r"time|stamp|^(ts?|t_[mun]?s|n?secs?|nanosec|seconds)$")
_POSE_NAMES = ("tx", "ty", "tz", "qx", "qy", "qz", "qw")


class Layout(NamedTuple):
    """What is known of a file beyond its format. None leaves the matter to the format."""

    time_column: int = 0
    time_unit: TimeUnit | None = None
    pose_columns: Sequence[int] | None = None
    """Where `tx ty tz qx qy qz qw` stand."""


def named_layout(rows: Rows) -> Layout:
    try:
        return _layout_of(tuple(rows.header or ()))
    except ValueError as error:
        raise InputError(f"{rows.path}: its header {error}.", "wrong-format") from None


def read_stamped_poses(path: Path, layout: Layout, usual_columns: Sequence[int], usual_unit: TimeUnit) -> Trajectory:
    unit = layout.time_unit or usual_unit
    rows = read_rows(path, time_unit=unit, time_column=layout.time_column)
    # Only EuRoC is known to add further columns, so any other wide file has to name its own.
    may_be_wider = layout.pose_columns is not None or usual_unit == "ns"
    require_width(rows, lambda width: width == 8 or (width > 8 and may_be_wider), "a time, a position and a quaternion")
    if unit == "ns" and (fractions := rows.values[:, layout.time_column] % 1 != 0).any():
        raise InputError(
            f"{rows.place(int(fractions.argmax()))}: the time is not a whole number of nanoseconds. "
            "Give its unit with --time-unit.",
            "bad-timestamp",
        )
    return Trajectory(
        checked_poses(rows.values.take(layout.pose_columns or usual_columns, axis=1), rows.place),
        np.arange(len(rows)),
        rows.timestamp_ns,
        non_trainable=marked_non_trainable(rows.preamble),
    )


@lru_cache(maxsize=64)
def _layout_of(header: tuple[str, ...]) -> Layout:
    names = [re.sub(r"\s*[\[(].*", "", name) for name in header]
    found: dict[str, int] = {}
    for column, name in enumerate(names):
        turns = re.search("^q|quat|orient|rot", name) is not None
        if name != "index":
            found.setdefault("tq"[turns] + name[-1:], column)
    if not found.keys() >= set(_POSE_NAMES):
        return Layout(0, _unit_in(header[0]) if header and _TIME_NAME.search(names[0]) else None)
    pose_columns = tuple(found[name] for name in _POSE_NAMES)
    clocks = [column for column, name in enumerate(names) if _TIME_NAME.search(name)] or [0]
    if len(clocks) > 1:
        raise ValueError(f"names the times {', '.join(names[column] for column in clocks)}. Make them one column")
    if clocks[0] in pose_columns:
        raise ValueError("names no time. Add that column, or describe the file in a profile")
    return Layout(clocks[0], _unit_in(header[clocks[0]]), pose_columns)


def _unit_in(name: str) -> TimeUnit | None:
    """The unit in a name such as `timestamp [ns]`, `time(s)` or `stamp_us`."""
    last_word = "".join(re.findall("[a-zµ]+", name)[-1:])
    return next((unit for unit, names in _UNIT_NAMES.items() if re.fullmatch(names, last_word)), None)
