"""Thousands of small text trajectories at once, where numpy calls for each would outweigh the reading.

This takes only sound files of one layout. Any other batch is left to `read_trajectory`, which names the fault.
"""

import os
from collections.abc import Callable
from dataclasses import replace
from operator import methodcaller
from pathlib import Path

import numpy as np

from pyspatial import _native
from pyspatial.formats.flags import flagged
from pyspatial.formats.format import Located
from pyspatial.formats.pose_text import marked_non_trainable
from pyspatial.formats.table import BY_NAME
from pyspatial.io.rows import Rows, parse_rows
from pyspatial.model.trajectory import Trajectory
from pyspatial.schema import Ints

_SMALL_BYTES = 1 << 17


def read_text_batch(
    paths: list[Path], first: Located, locate: Callable[[Rows], Located]
) -> tuple[Trajectory, Ints] | None:
    """The files' rows one after the other, and how many each has. None unless they are all like the `first`."""
    names, (time_column, time_unit, *_) = list(map(str, paths)), first.layout
    reader = BY_NAME[first.format].rows if first.format in BY_NAME else None
    if reader is None or first.path.stat().st_size > _SMALL_BYTES:
        return None
    one_of_each_folder = {name.rpartition(os.sep)[0]: path for name, path in zip(names, paths, strict=True)}.values()
    if not all(map(methodcaller("endswith", first.path.suffix), names)) or any(flagged(one_of_each_folder)):
        return None
    try:
        files = [
            parse_rows(text or b"", path, time_unit=time_unit, time_column=time_column)
            for path, text in zip(paths, _native.read_files(names), strict=True)
        ]
        is_alike = all((found.format, found.layout) == (first.format, first.layout) for found in map(locate, files))
        if not is_alike or len(set(map(marked_non_trainable, {tuple(rows.preamble) for rows in files}))) > 1:
            return None
        trajectory = reader(_stacked(files), first.layout)
    except (OSError, ValueError):
        return None
    lengths = np.array([len(rows) for rows in files])
    ends, clock = np.cumsum(lengths), trajectory.timestamp_ns
    if clock is not None and (clock[ends - 1] == clock[ends - lengths]).any():  # One may have no clock.
        return None
    if first.layout.frame_column is None:
        trajectory = replace(trajectory, frame=trajectory.frame - np.repeat(ends - lengths, lengths))
    return trajectory, lengths


def _stacked(files: list[Rows]) -> Rows:
    """Raises ValueError if their widths differ."""
    stamps = [rows.timestamp_ns for rows in files if rows.timestamp_ns is not None]
    return replace(
        files[0],
        values=np.concatenate([rows.values for rows in files]),
        timestamp_ns=np.concatenate(stamps) if stamps else None,
        lines=np.concatenate([rows.lines for rows in files]),
    )
