"""Covisibility, `convert --to wai`, and `clips` and `views` in PyTorch's DataLoader."""

import shutil
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from benchmarks.harness import PYSPATIAL, Case, Size
from benchmarks.inputs import capture
from benchmarks.jobs.fusion import first_part
from benchmarks.peers import training as peers
from pyspatial import convert, open_dataset, read_depth

PEER = [sys.executable, "-m", peers.__name__]
COVISIBILITY = (
    "import sys, numpy, pyspatial as ps; numpy.save(sys.argv[2], ps.covisibility(ps.open_dataset(sys.argv[1])))"
)
TENFOLD_PAIRS_SECONDS = 380
"""Of the longest capture, as much as has ten times the pairs of the usual one."""
ITEMS = {"small": 16, "large": 64, "tenfold": 640}
LOADED_SIZE, WORKERS = (448, 252), 2


def cases(size: Size, scratch: Path) -> Iterator[Case]:
    package, out = capture(size, scratch), scratch / "training-out"
    dataset = open_dataset(package)
    label = f"capture, {len(dataset):,} frames"

    def reset() -> None:
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir()

    part = first_part(package, TENFOLD_PAIRS_SECONDS) if size == "tenfold" else package
    yield Case(
        "covisibility",
        f"capture, {len(open_dataset(part)):,} maps",
        [sys.executable, "-c", COVISIBILITY, part, out / "ours.npy"],
        {"OpenEXR + numba": [*PEER, "covisibility", part, out / "theirs.npy"]},
        lambda *_: abs(np.load(out / "ours.npy") - np.load(out / "theirs.npy")).max() < 0.002,
        reset=reset,
    )
    export = [PYSPATIAL, "convert", package, out / "ours", "--to", "wai", "--resize", "{}x{}".format(*peers.EXPORTED)]
    yield Case(
        "convert --to wai --no-check --no-covisibility",
        label,
        [*export, "--no-check", "--no-covisibility"],
        {"PyAV + OpenCV + OpenEXR": [*PEER, "export", package, out / "theirs"]},
        lambda *_: alike(*map(tenth_frame, (out / "ours", out / "theirs"))),
        reset=reset,
    )
    if size != "tenfold":  # Its covisibility has a hundred times the pairs.
        yield Case("convert --to wai", label, export, reset=reset)

    if not (scene := scratch / f"scene-{size}").exists():
        convert(package, scene, "wai", every=max(len(dataset) // 300, 1), check=False, covisibility=False)
    loaders = [
        ("clips of 16", label, dataset.clips(16, size=LOADED_SIZE), "PyAV", partial(peers.CaptureClips, package)),
        (
            "views of 8",
            "its WAI scene",
            open_dataset(scene).views(8, size=LOADED_SIZE),
            "OpenCV",
            partial(peers.SceneViews, scene),
        ),
    ]
    for name, source, ours, library, theirs in loaders:
        items = np.random.default_rng(0).integers(0, len(ours), ITEMS[size]).tolist()
        theirs = theirs([ours.indices(item) for item in items], LOADED_SIZE)
        yield Case(
            f"{name} in a DataLoader, {len(items)} items",
            source,
            partial(load, ours, items),
            {f"{library} + OpenEXR": partial(load, theirs, range(len(items)))},
            alike,
        )


def load(dataset, items):
    """The colours and depth of the last batch."""
    from torch.utils.data import DataLoader

    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)  # OpenCV hangs in a worker that was forked while its pool had threads.
    for batch in DataLoader(dataset, batch_size=2, sampler=items, num_workers=WORKERS):
        last = batch["color"].numpy(), batch["depth"].numpy()
    cv2.setNumThreads(threads)
    return last


def tenth_frame(scene: Path):
    return np.asarray(Image.open(scene / "images/000010.jpg")), read_depth(scene / "depth/000010.exr")


def alike(ours, theirs) -> bool:
    """Filters differ, and so does the choice between two nearest pixels."""
    (rgb, z), (other_rgb, other_z) = ours, theirs
    same_depth = np.isclose(np.nan_to_num(z), np.nan_to_num(other_z), rtol=0.05)
    return abs(rgb.astype(int) - other_rgb).mean() < 6 and same_depth.mean() > 0.9
