"""How much of each depth map every other one sees."""

import math

import numpy as np

from pyspatial import _native
from pyspatial.errors import InputError
from pyspatial.progress import track
from pyspatial.schema import Float32s, Floats, Poses

MAX_VIEWS = 30_000
"""Their matrix takes 3.6 GB."""


def require_few_views(count: int) -> None:
    if count > MAX_VIEWS:
        raise InputError(
            f"Covisibility compares all pairs, and {count:,} frames are past its limit of {MAX_VIEWS:,}. "
            f"Thin them with `convert --to wai --every {math.ceil(count / MAX_VIEWS)}`.",
            "too-many-views",
        )


def covisible_shares(
    maps: Float32s, intrinsics: Floats, world_from_cam: Poses, rtol: float = 0.05, atol: float = 0.0
) -> Float32s:
    """`[i, j]`: the share of map i's valid pixels that land in map j within `atol + rtol·z` of its depth.

    `maps` are (N, H, W) Z, NaN or 0 where invalid, and `intrinsics` (N, 4) are for that raster. The time goes
    with their pixels, so shrink them first.
    """
    require_few_views(len(maps))
    if not (0 <= rtol < math.inf and 0 <= atol < math.inf):
        raise InputError(f"rtol and atol must be finite and not negative, got {rtol:g} and {atol:g}.")
    shares = np.empty((len(maps), len(maps)), np.float32)
    cameras, poses = (np.ascontiguousarray(rows, np.float64) for rows in (intrinsics, world_from_cam))
    with track("Covisibility", len(maps)) as advance:
        _native.covisible_shares(np.ascontiguousarray(maps, np.float32), cameras, poses, (rtol, atol), shares, advance)
    return shares
