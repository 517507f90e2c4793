"""Runs of frames in which something holds, as against a frame here and there."""

import numpy as np

from pyspatial.findings import name_some
from pyspatial.schema import Bools, Ints


def in_spells(holds: Bools, length: int) -> Bools:
    """Keep what lies among `length` consecutive entries of which at least four in five hold."""
    if not len(holds):
        return holds
    window = np.ones(min(max(length, 1), len(holds)))
    is_spell = np.convolve(holds, window, "valid") >= 0.8 * len(window)
    return holds & (np.convolve(is_spell, window) > 0)


def name_spans(frames: Ints, holds: Bools) -> str:
    """For a message: "3 to 17, 40 to 52". One or two frames that do not hold do not end a span."""
    rows = np.flatnonzero(holds)
    spans = (frames[span] for span in np.split(rows, np.flatnonzero(np.diff(rows) > 3) + 1))
    return name_some([f"{span[0]} to {span[-1]}" if len(span) > 1 else span[0] for span in spans])


def spread(rows: Ints, count: int) -> Ints:
    """At most `count` of them, evenly from the first to the last."""
    return rows[np.linspace(0, len(rows) - 1, min(count, len(rows))).astype(np.int64)]
