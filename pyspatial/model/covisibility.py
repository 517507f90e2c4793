"""How much of each of a dataset's frames every other one sees."""

import os

import numpy as np

from pyspatial import _native
from pyspatial.errors import DataError, InputError
from pyspatial.geometry.covisibility import covisible_shares, require_few_views
from pyspatial.geometry.pinhole import resize_intrinsics
from pyspatial.model.frame_sequence import FrameSequence
from pyspatial.model.resampling import fitted, on_raster, resampler
from pyspatial.progress import track
from pyspatial.schema import Float32s

LONG_SIDE = 224


def covisibility(
    dataset: FrameSequence, *, size: int = LONG_SIDE, rtol: float = 0.05, atol: float = 0.0, corners: bool = False
) -> Float32s:
    """(N, N): the share of frame i's valid pixels that land in frame j within `atol + rtol·z` of its depth.

    The maps are first shrunk to `size` pixels on their long side. Each new pixel takes the depth at its centre or,
    with `corners`, at its top left as in MapAnything.
    """
    if isinstance(dataset, str | os.PathLike):
        raise InputError(f"Expected a dataset, got a path. Pass open_dataset({str(dataset)!r}).")
    if not (isinstance(size, int | np.integer) and size >= 1):
        raise InputError(f"Expected size as the whole number of pixels on the long side, got {size!r}.")
    if not (len(dataset.files) and len(dataset.trajectory) and all(dataset.size)):
        raise DataError(f"{dataset.root}: has no depth map with a pose, and covisibility needs them.", "no-depth")
    require_few_views(len(dataset))
    width, height = small = fitted(dataset.size, size)
    maps, scale = np.empty((len(dataset), height, width), np.float32), np.divide(small, dataset.size)
    if corners:
        columns, rows = (np.arange(new) * stored // new for new, stored in zip(small, dataset.size, strict=True))
        pixels = (rows[:, None] * dataset.size[0] + columns).astype(np.uint32)
        intrinsics = dataset.intrinsics * np.tile(scale, 2)
    else:
        pixels = resampler(camera := dataset.camera(0), on_raster(camera, small)).pixels
        intrinsics = resize_intrinsics(dataset.intrinsics, scale)
    with track("Reading depth", len(maps)) as advance:
        unreadable = _native.pick_from_maps(dataset.maps, list(range(len(maps))), pixels, maps, advance)
    for index, _ in unreadable:
        dataset.depth(index)  # This raises the error that names the file.
    return covisible_shares(maps, intrinsics, dataset.world_from_cam, rtol, atol)
