"""`check` with colour: a capture's every stream, and real clips if PYSPATIAL_TEST_DATA names them."""

import json
import os
import shutil
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks.harness import PYSPATIAL, Case, Size
from benchmarks.inputs import capture
from benchmarks.peers import color as peers
from pyspatial.diagnosis.tracking import match_points, track_points

PEER = [sys.executable, peers.__file__]
CLIPS = {"small": 3, "large": 16, "tenfold": 160}
PICTURES = {"small": (320, 240), "large": (640, 480), "tenfold": (1920, 1440)}


def copied_clips(source: Path, root: Path, count: int) -> Path:
    """The clips that have a video, again and again under new names."""
    if (table := root / "data/train/SpatialVID_HQ_metadata.csv").exists():
        return root
    header, *rows = next(source.rglob("*.csv")).read_text().splitlines()
    videos, lines = sorted(source.rglob("*.mp4")), [header]
    for folder in (table.parent, root / "videos/group_0001"):
        folder.mkdir(parents=True, exist_ok=True)
    for number in range(count):
        video = videos[number % len(videos)]
        name = f"{number:08x}{video.stem[8:]}"
        shutil.copyfile(video, root / f"videos/group_0001/{name}.mp4")
        shutil.copytree(next(source.rglob(video.stem)), root / "annotations/group_0001" / name, dirs_exist_ok=True)
        lines += [row.replace(video.stem, name) for row in rows if video.stem in row]
    table.write_text("\n".join(lines) + "\n")
    return root


def all_are_sound(ours: str, theirs: str) -> bool:
    errors_px = json.loads(theirs)
    return json.loads(ours)["metrics"]["verified"] == len(errors_px) and max(errors_px) < 1


def same_shift(*results: tuple[np.ndarray, np.ndarray]) -> bool:
    return np.allclose(*(np.median(end - start, axis=0) for start, end in results), atol=0.1)


def cases(size: Size, scratch: Path) -> Iterator[Case]:
    package = capture(size, scratch)
    floor = "PyAV decoding its video", [*PEER, "decode", package / "video.mp4"]
    yield Case("check, every stream", f"{size} capture", [PYSPATIAL, "check", package, "--json"], floor=floor)
    if data := os.environ.get("PYSPATIAL_TEST_DATA"):
        root = copied_clips(Path(data) / "spatialvid", scratch / f"real-clips-{size}", CLIPS[size])
        label = f"{CLIPS[size]} copies of real SpatialVID clips"
        for options in ([], ["--quick"]):
            ours, peer = [PYSPATIAL, "check", root, "--json", *options], {"PyAV + OpenCV": [*PEER, "clips", root]}
            yield Case(" ".join(["check", *options]), label, ours, peer, all_are_sound)
    width, height = PICTURES[size]
    noise = np.random.default_rng(0).integers(0, 256, (height // 6, width // 6), np.uint8)
    scene = cv2.resize(noise, (width + 9, height + 5), interpolation=cv2.INTER_CUBIC)
    pair = scene[5:, 9:].copy(), scene[:-5, :-9].copy()
    for ours, peer in ((track_points, peers.track), (match_points, peers.match)):
        peer_run = {"OpenCV": partial(peer, *pair)}
        yield Case(ours.__name__, f"{width}×{height}", partial(ours, *pair), peer_run, same_shift)
