"""`fuse`, `preview` and `convert --to tiff` on a generated capture."""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tifffile

from benchmarks.harness import PYSPATIAL, Case, Size
from benchmarks.inputs import capture

PEER = [sys.executable, Path(__file__).parents[1] / "peers" / "fusion.py"]


def cases(size: Size, scratch: Path) -> Iterator[Case]:
    package, out = capture(size, scratch), scratch / "fusion-out"
    label = f"a {size} capture"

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
    if size == "tenfold":  # Its TIFFs would take 66 GB.
        return
    yield Case(
        "convert --to tiff",
        label,
        [PYSPATIAL, "convert", package, out / "ours", "--to", "tiff"],
        {"OpenEXR + tifffile": [*PEER, "tiff", package, out / "theirs"]},
        lambda *_: np.array_equal(
            *(tifffile.imread(out / name / "depth/000010.tiff") for name in ("ours", "theirs")), equal_nan=True
        ),
        reset=reset,
    )
    yield Case("preview", label, [PYSPATIAL, "preview", package, "--out", out / "a.mp4"], {}, np.equal, reset=reset)


def same_surfaces(ours: Path, theirs: Path) -> bool:
    """A TSDF leaves out what few frames saw and thickens edges, so most points are asked to be near, not all."""
    import open3d as o3d

    first, second = (o3d.io.read_point_cloud(str(path)) for path in (ours, theirs))
    return all(
        np.mean(np.asarray(a.compute_point_cloud_distance(b)) < 0.2) > 0.8
        for a, b in [(first, second), (second, first)]
    )
