"""`check` and `diagnose` on posed depth, and the command's start-up."""

import json
import math
import sys
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

import pyspatial as ps
from benchmarks.harness import PYSPATIAL, Case, Size
from benchmarks.inputs import capture

PEER = [sys.executable, Path(__file__).parents[1] / "peers/check.py"]
PNG_FRAMES = {"small": 50, "large": 1_000, "tenfold": 10_000}


def noisy_pngs(size: Size, scratch: Path) -> Path:
    """A capture's depth as a 640×360 sensor would give it, in the 7-Scenes layout. It walks to and fro."""
    folder = scratch / f"png-depth-{size}"
    if (folder / "camera-intrinsics.txt").exists():
        return folder
    folder.mkdir(exist_ok=True)
    dataset, rng = ps.open_dataset(capture("large", scratch)), np.random.default_rng(0)
    last = len(dataset) - 1
    for number in range(PNG_FRAMES[size]):
        frame = dataset[last - abs(number % (2 * last) - last)]
        z = frame.depth[::2, ::2] * rng.normal(1000, 2, (360, 640))
        path = folder / f"frame-{number:06}.depth.png"
        cv2.imwrite(str(path), np.where(z < 60_000, z, 0).astype(np.uint16), [cv2.IMWRITE_PNG_COMPRESSION, 6])
        np.savetxt(folder / f"frame-{number:06}.pose.txt", ps.pose_to_matrix(frame.world_from_cam))
    fx, fy, cx, cy = dataset.intrinsics[0] / 2
    np.savetxt(folder / "camera-intrinsics.txt", [[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
    return folder


def same_consistency(ours: str, theirs: str) -> bool:
    metrics, expected = json.loads(ours)["metrics"], json.loads(theirs)
    return metrics["pairs"] == expected["pairs"] and math.isclose(
        metrics["consistency_all_pairs"], expected["consistency"], rel_tol=1e-3
    )


def importing(modules: str) -> tuple[str, list[str]]:
    return f"importing {modules}", [sys.executable, "-c", f"import {modules}"]


def cases(size: Size, scratch: Path) -> Iterator[Case]:
    package, pngs = capture(size, scratch), noisy_pngs(size, scratch)
    label = f"{len(ps.open_dataset(package)):,} EXR maps"
    floor = importing("av, numpy, polars, typer") if size == "small" else None
    peers = {"OpenEXR + numba": [*PEER, "capture", package]}
    yield Case("check", f"capture, {label}", [PYSPATIAL, "check", package, "--json"], peers, same_consistency, floor)
    peers = {"OpenCV + numba": [*PEER, "png", pngs]}
    yield Case(
        "check", f"{PNG_FRAMES[size]:,} noisy PNG maps", [PYSPATIAL, "check", pngs, "--json"], peers, same_consistency
    )
    yield Case("check --quick", f"capture, {label}", [PYSPATIAL, "check", package, "--quick"], {}, same_consistency)
    yield Case("diagnose", f"capture, {label}", [PYSPATIAL, "diagnose", package], {}, same_consistency)
    if size == "small":
        yield Case("--help", "", [PYSPATIAL, "--help"], {}, same_consistency, importing("typer"))
