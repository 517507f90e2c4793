"""`fuse`, `preview` and `convert --to tiff` on a generated capture."""

import json
import shutil
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tifffile

from benchmarks.harness import PYSPATIAL, Case, Size
from benchmarks.inputs import capture
from benchmarks.jobs.video import transcoding
from pyspatial import open_dataset

PEER = [sys.executable, Path(__file__).parents[1] / "peers" / "fusion.py"]
PART_SECONDS = {"small": (8, 8), "large": (40, 10), "tenfold": (80, 120)}
"""For TIFF and for the preview. A second of full-size TIFFs takes 55 MB, and both sides' lie on disk together."""


def cases(size: Size, scratch: Path) -> Iterator[Case]:
    package, out = capture(size, scratch), scratch / "fusion-out"
    label = f"capture, {len(open_dataset(package)):,} EXR maps"

    def reset() -> None:
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir()

    yield Case(
        "fuse --no-color",
        label,
        [PYSPATIAL, "fuse", package, "--out", out / "ours.ply", "--no-color"],
        {"Open3D TSDF": [*PEER, "fuse", package, out / "theirs.ply"]},
        lambda *_: same_surfaces(out / "ours.ply", out / "theirs.ply"),
        reset=reset,
    )
    for_tiff, for_preview = (first_part(package, seconds) for seconds in PART_SECONDS[size])
    yield Case(
        "convert --to tiff",
        f"capture, {PART_SECONDS[size][0]} s",
        [PYSPATIAL, "convert", for_tiff, out / "ours", "--to", "tiff"],
        {"OpenEXR + tifffile": [*PEER, "tiff", for_tiff, out / "theirs"]},
        lambda *_: np.array_equal(
            *(tifffile.imread(out / name / "depth/000010.tiff") for name in ("ours", "theirs")), equal_nan=True
        ),
        reset=reset,
    )
    frames = 30 * PART_SECONDS[size][1]
    yield Case(
        "preview",
        f"capture, {PART_SECONDS[size][1]} s",
        [PYSPATIAL, "preview", for_preview, "--out", out / "preview.mp4"],
        floor=transcoding(for_preview / "video.mp4", frames, out, f"{frames},1280,720,24,superfast"),
        reset=reset,
    )


def first_part(package: Path, seconds: int) -> Path:
    """A package with the poses and depth of the first seconds. A preview ends where the poses do."""
    part, frames = package.with_name(f"{package.name}-{seconds}s"), 30 * seconds
    if (part / "video.mp4").exists():
        return part
    part.mkdir(exist_ok=True)
    for name in ("action_camera.json", "action_camera_30fps.json"):
        rows = json.loads((package / name).read_text())
        (part / name).write_text(json.dumps([row for row in rows if row["frame"] < frames]))
    with zipfile.ZipFile(package / "depth.zip") as whole, zipfile.ZipFile(part / "depth.zip", "w") as kept:
        for member in (whole.getinfo(f"depth_{frame}.exr") for frame in range(0, frames, 2)):
            kept.writestr(member.filename, whole.read(member), member.compress_type)
    for name in ("systeminfo.json", "video.mp4"):
        shutil.copy(package / name, part)
    return part


def same_surfaces(ours: Path, theirs: Path) -> bool:
    """A TSDF leaves out what few frames saw and thickens edges, so most points are asked to be near, not all."""
    import open3d as o3d

    first, second = (o3d.io.read_point_cloud(str(path)) for path in (ours, theirs))
    return all(
        np.mean(np.asarray(a.compute_point_cloud_distance(b)) < 0.2) > 0.8
        for a, b in [(first, second), (second, first)]
    )
