"""The video reader: every frame in grey, every other in colour, and short clips from anywhere."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import Case, Runner, Size
from benchmarks.inputs import capture
from benchmarks.peers import video as peers
from pyspatial.io.video import VideoFile

SMALL, CLIP_FRAMES = (256, 144), 16


def transcoding(source: Path, frames: int, out: Path, *outputs: str) -> tuple[str, Runner]:
    """The floor of a command that decodes `frames` frames, and encodes outputs of `count,width,height,crf,preset`."""
    return "decoding and encoding", [sys.executable, peers.__file__, source, str(frames), out, *outputs]


def alike(ours: list[np.ndarray], theirs: list[np.ndarray]) -> bool:
    return all(abs(a.astype(int) - b).mean() < 6 for a, b in zip(ours, theirs, strict=True))


def cases(size: Size, scratch: Path) -> Iterator[Case]:
    path = capture(size, scratch) / "video.mp4"
    video = VideoFile.open(path)
    label, count = "{:,} frames of {}×{}".format(len(video), *video.size), len(video)
    yield Case(
        "video, grey",
        label,
        lambda: [gray.value for gray in VideoFile.open(path).gray(range(count), SMALL)],
        {"PyAV": partial(peers.scaled, path, 1, SMALL, "gray")},
        alike,
    )
    yield Case(
        "video, every other frame as RGB",
        label,
        lambda: list(VideoFile.open(path).read(range(0, count, 2), SMALL)),
        {"PyAV": partial(peers.scaled, path, 2, SMALL, "rgb24")},
        alike,
    )
    starts = np.random.default_rng(0).integers(0, count - CLIP_FRAMES, 20).tolist()
    yield Case(
        "video, 20 random clips",
        label,
        lambda: [rgb for start in starts for rgb in video.read(range(start, start + CLIP_FRAMES), SMALL)],
        {"OpenCV": partial(peers.clips_by_opencv, path, starts, CLIP_FRAMES, SMALL)},
        alike,
    )
