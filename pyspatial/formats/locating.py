"""Which trajectory format a file is in. Where it could be in two, the caller is asked."""

from pathlib import Path
from typing import get_args

import numpy as np

from pyspatial.errors import InputError, reading
from pyspatial.formats.flags import flagged
from pyspatial.formats.format import Located
from pyspatial.formats.layouts import realestate10k_clips
from pyspatial.formats.pose_text import checked_poses, marked_non_trainable
from pyspatial.formats.row_formats import locate_rows, unnamed_time_unit
from pyspatial.formats.stamped_poses import position_layout
from pyspatial.formats.table import BY_NAME, POSE_FORMATS, detect
from pyspatial.geometry.poses import IDENTITY
from pyspatial.geometry.time import TimeUnit
from pyspatial.io.rows import peek_rows, read_rows
from pyspatial.model.trajectory import Trajectory

DATASET = "dataset"
"""Stands for a format where the poses are read through a profile."""
BY_CONVERT = {"--from": "--from in `convert`, and use its output", "--time-unit": "--time-unit to `convert` first"}
"""For `advising`, in a command that lacks these options."""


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


def read_positions(path: Path, time_unit: TimeUnit | None = None) -> Trajectory | None:
    """A file of times and positions alone, with the identity for each rotation. None for any other file."""
    try:
        layout = position_layout(first := peek_rows(path))
    except InputError:
        return None
    if layout is None:
        return None
    unit = time_unit or layout.time_unit or unnamed_time_unit(first, layout, None)
    rows = read_rows(path, time_unit=unit, time_column=layout.time_column)
    poses = np.tile(IDENTITY, (len(rows), 1))
    poses[:, :3] = rows.values.take(layout.pose_columns or (), axis=1)
    is_flagged = marked_non_trainable(rows.preamble) or next(flagged([path]))
    return Trajectory(
        checked_poses(poses, rows.place), np.arange(len(rows)), rows.timestamp_ns, non_trainable=is_flagged
    )
