"""Rows of a time, a position and a quaternion, of which TUM and EuRoC are two spellings.

A header that names the columns or the unit of time is believed over the format's own order and unit.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from pyspatial.errors import InputError
from pyspatial.io.pose_text import checked_poses, marked_non_trainable, require_width
from pyspatial.io.rows import Rows, TimeUnit, read_rows
from pyspatial.schema import Trajectory

_UNIT_NAMES: dict[TimeUnit, str] = {
    "ns": "ns|nsecs?|nanos(econds?)?",
    "us": "[uµ]s|usecs?|micros(econds?)?",
    "ms": "ms|msecs?|millis(econds?)?",
    "s": "s|secs?|seconds?",
}


def read_stamped_poses(path: Path, columns: Sequence[int], time_unit: TimeUnit) -> Trajectory:
    """`columns` says where `tx ty tz qx qy qz qw` stand unless the header does."""
    rows = read_rows(path, time_unit=time_unit)
    named = named_columns(rows)
    # Only EuRoC is known to add further columns, so any other wide file has to name its own.
    may_be_wider = named is not None or time_unit == "ns"
    require_width(
        rows, lambda width: width == 8 or (width > 8 and may_be_wider), "a time, a position and a quaternion"
    )
    if time_unit == "ns" and (fractions := rows.values[:, 0] % 1 != 0).any():
        raise InputError(
            f"{rows.place(int(fractions.argmax()))}: the time is not a whole number of nanoseconds. "
            "Give its unit with --time-unit.",
            "bad-timestamp",
        )
    return Trajectory(
        checked_poses(rows.values.take(named or columns, axis=1), rows.place),
        np.arange(len(rows)),
        rows.timestamp_ns,
        non_trainable=marked_non_trainable(rows.preamble),
    )


def named_columns(rows: Rows) -> list[int] | None:
    """Where the header puts `tx ty tz qx qy qz qw`, if it names them all."""
    return _columns_called(tuple(rows.header or ()))


def named_time_unit(rows: Rows) -> TimeUnit | None:
    """The unit in a name such as `timestamp [ns]`, `time(s)` or `stamp_us`."""
    words = re.findall("[a-zµ]+", header[0]) if (header := rows.header) else []
    units = (unit for unit, names in _UNIT_NAMES.items() if words and re.fullmatch(names, words[-1]))
    return next(units, None)


@lru_cache(maxsize=64)
def _columns_called(header: tuple[str, ...]) -> list[int] | None:
    found: dict[str, int] = {}
    for column, name in enumerate(header[1:], 1):
        bare = re.sub(r"\s*[\[(].*", "", name)
        turns = re.search("^q|quat|orient|rot", bare) is not None
        found.setdefault("tq"[turns] + bare[-1:], column)
    wanted = ["tx", "ty", "tz", "qx", "qy", "qz", "qw"]
    return [found[name] for name in wanted] if found.keys() >= set(wanted) else None
