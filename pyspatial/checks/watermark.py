"""The frame number that a recorder stamps on each picture, against the picture's place in the video."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from pyspatial.errors import InputError
from pyspatial.findings import Finding, name_some
from pyspatial.io.video import VideoFile
from pyspatial.io.video_frame import Frame
from pyspatial.progress import track
from pyspatial.schema import Ints

MAX_BITS = 48


def read_watermarks(video: VideoFile, watermark: Sequence[float]) -> Ints:
    """Each frame's number, from `bits` square cells in a row at `x, y`: high bit first, and white for 1."""
    (x, y, cell, bits), size = watermark, video.size
    if not (
        min(x, y) >= 0
        and cell >= 1
        and bits in range(1, MAX_BITS + 1)
        and x + cell * bits <= size[0]
        and y + cell <= size[1]
    ):
        raise InputError(
            f"--watermark {x:g},{y:g},{cell:g},{bits:g} is not a row of 1 to {MAX_BITS} cells inside the "
            f"{size[0]}×{size[1]} video. Give x,y,cell,bits in its pixels.",
            "bad-option",
        )
    # The middle of a cell is the part that compression and scaling spare.
    middle = cell * np.array([0.35, 0.5, 0.65])
    rows = (y + middle).astype(int)[:, None, None]
    columns = (x + cell * np.arange(int(bits))[:, None] + middle).astype(int)
    weights, marks = 1 << np.arange(int(bits), dtype=np.int64)[::-1], []

    def read_mark(frame: Frame) -> int:
        return int(weights[frame.luma()[rows, columns].mean(axis=(0, 2)) > 127].sum())

    with track("Reading watermarks", len(video)) as advance:
        # Without the loop filter, errors add up from frame to frame and could flip a small cell.
        for mark in video.measure(range(len(video)), read_mark, value_bytes=8, exact=True):
            marks.append(-1 if mark.value is None else mark.value)
            advance(1)
    return np.array(marks, np.int64)


def mismatched_frames(marks: Ints, bits: int) -> list[int]:
    return np.flatnonzero(marks != np.arange(len(marks)) % (1 << bits)).tolist()


def watermark_findings(video: Path, marks: Ints, bits: int) -> Iterator[Finding]:
    if not (mismatched := mismatched_frames(marks, bits)):
        return
    steps = np.diff(marks) % (1 << bits)
    is_readable = (steps == 1).mean() > 0.5 if len(steps) else False
    remedy = "Pair poses by the watermark, not by position." if is_readable else "Check x,y,cell,bits."
    message = f"{video}: frames {name_some(mismatched)} carry another frame's number. {remedy}"
    yield Finding("watermark-mismatch", "error", message, mismatched)
    if not is_readable:
        return
    if repeated := (np.flatnonzero(steps == 0) + 1).tolist():
        message = f"{video}: frames {name_some(repeated)} repeat the picture before them. Leave them out."
        yield Finding("repeated-video-frame", "error", message, repeated)
    # A skip of more than a few seconds is a misread cell, not a drop.
    skipped = [
        mark + i
        for mark, step in zip(marks.tolist(), steps.tolist(), strict=False)
        if step <= 128
        for i in range(1, step)
    ]
    if dropped := np.setdiff1d([*range(min(marks[0], 128)), *skipped], marks).astype(int).tolist():
        message = f"{video}: frames {name_some(dropped)} were dropped. Leave their poses out."
        yield Finding("dropped-video-frame", "error", message, dropped)
