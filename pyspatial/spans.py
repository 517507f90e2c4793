"""Frames in a row: an even sample of them, the runs in which something holds, and their names in a message."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from pyspatial.findings import name_some
from pyspatial.schema import Bools, Ints

Item = TypeVar("Item")


def spread(items: Sequence[Item], count: int) -> list[Item]:
    """At most `count` of them, evenly from the first to the last."""
    return [items[index] for index in np.linspace(0, len(items) - 1, min(count, len(items))).astype(int).tolist()]


def runs_of(indices: Ints, bridged: int = 0) -> list[Ints]:
    """Ascending numbers, cut wherever more than `bridged` are left out."""
    return np.split(indices, np.flatnonzero(np.diff(indices) > bridged + 1) + 1) if len(indices) else []


def amid(flags: Bools, least: int) -> Ints:
    """The places in a stretch of `least` or more, or in all of a shorter list, around which most flags are set."""
    window = np.ones(min(least + 1 - least % 2, len(flags)))
    runs = runs_of(np.flatnonzero(np.convolve(flags - 0.5, window, "same") > 0)) if len(flags) else []
    return np.concatenate([np.empty(0, int), *(run for run in runs if len(run) >= min(least, len(flags) - 1))])


def in_runs(flags: Bools, length: int) -> Bools:
    """Keep the flags that lie among `length` consecutive ones of which at least four in five are set."""
    if not len(flags):
        return flags
    window = np.ones(min(max(length, 1), len(flags)))
    is_run = np.convolve(flags, window, "valid") >= 0.8 * len(window)
    return flags & (np.convolve(is_run, window) > 0)


def name_frames(frame: Ints, indices: Ints, bridged: int = 0) -> str:
    """The numbers of these samples with their runs joined, as in "frames 3 to 9, 14"."""
    runs = [
        f"{frame[run[0]]} to {frame[run[-1]]}" if len(run) > 1 else frame[run[0]] for run in runs_of(indices, bridged)
    ]
    return f"frame{'s' * (len(indices) > 1)} {name_some(runs)}"
