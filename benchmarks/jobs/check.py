"""`check` and `diagnose` on posed depth, and the command's start-up."""

import io
import json
import math
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import cv2
import numpy as np
import OpenEXR

import pyspatial as ps
from benchmarks.harness import PYSPATIAL, Case, Size
from benchmarks.inputs import capture
from scripts import make_capture

PEER = [sys.executable, Path(__file__).parents[1] / "peers/check.py"]
EMPTY_CHECK = "import av, numpy, polars, typer\ndef check(cores: int = 1): pass\ntyper.run(check)"
"""typer imports more once it parses an option."""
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


def mostly_sky(source: Path, package: Path) -> Path:
    """A copy whose depth is sky but for a band across the middle."""
    if (package / "sha256.json").exists():
        return package
    shutil.copytree(source, package, ignore=shutil.ignore_patterns("sha256.json", "depth.zip"), dirs_exist_ok=True)
    with ZipFile(source / "depth.zip") as maps, ZipFile(package / "depth.zip", "w", ZIP_DEFLATED) as out:
        for name in maps.namelist():
            z = OpenEXR.File(io.BytesIO(maps.read(name))).channels()["Z"].pixels.astype(np.float32)
            z[: len(z) // 2] = z[3 * len(z) // 4 :] = 0
            OpenEXR.File({"compression": OpenEXR.ZIP_COMPRESSION}, {"Z": z}).write(stream := io.BytesIO())
            out.writestr(name, stream.getvalue())
    make_capture.write_digests(package)
    return package


def same_consistency(ours: str, theirs: str) -> bool:
    metrics, expected = json.loads(ours)["metrics"], json.loads(theirs)
    return metrics["pairs"] == expected["pairs"] and math.isclose(
        metrics["consistency_all_pairs"], expected["consistency"], rel_tol=1e-3
    )


def cases(size: Size, scratch: Path) -> Iterator[Case]:
    package, pngs = capture(size, scratch), noisy_pngs(size, scratch)
    label = f"{len(ps.open_dataset(package)):,} EXR maps"
    is_small = size == "small"
    floor = (
        ("its imports", [sys.executable, "-c", EMPTY_CHECK])
        if is_small
        else ("hash and inflate", [*PEER, "floor", package])
    )
    peers = {"OpenEXR + numba": [*PEER, "capture", package]}
    depth_only = [PYSPATIAL, "check", "--skip", "color", "--json"]
    yield Case("check --skip color", f"capture, {label}", [*depth_only, package], peers, same_consistency, floor)
    if size == "large":
        odd = mostly_sky(package, scratch / "capture-mostly-sky")
        peers = {"OpenEXR + numba": [*PEER, "capture", odd]}
        odd_label = "capture, mostly sky, float32 EXR in a deflated zip"
        yield Case("check --skip color", odd_label, [*depth_only, odd], peers, same_consistency)
    peers = {"OpenCV + numba": [*PEER, "png", pngs]}
    yield Case(
        "check", f"{PNG_FRAMES[size]:,} noisy PNG maps", [PYSPATIAL, "check", pngs, "--json"], peers, same_consistency
    )
    yield Case("check --quick", f"capture, {label}", [PYSPATIAL, "check", package, "--quick"])
    yield Case("diagnose", f"capture, {label}", [PYSPATIAL, "diagnose", package])
    if is_small:
        yield Case(
            "--help", "", [PYSPATIAL, "--help"], floor=("importing typer", [sys.executable, "-c", "import typer"])
        )
