"""One picture with depth, seen from other cameras."""

import numpy as np
from numpy.typing import ArrayLike

from pyspatial import _native
from pyspatial.errors import InputError
from pyspatial.geometry.pinhole import as_intrinsics, require_pixels
from pyspatial.geometry.poses import as_poses
from pyspatial.schema import Float32s, Rgb


def warp_frame(
    rgb: ArrayLike,
    depth: ArrayLike,
    intrinsics: ArrayLike,
    target_from_source: ArrayLike,
    target_intrinsics: ArrayLike | None = None,
) -> tuple[Rgb, Float32s]:
    """The colours (..., H, W, 3) and depth (..., H, W) that the (..., 7) target cameras see of one picture.

    What the source never saw is black, with NaN depth. `intrinsics` are those of `rgb`, and of the targets unless
    they have their own. `depth` covers the same view, on any raster.
    """
    colours, z, poses = (
        np.ascontiguousarray(rgb),
        np.ascontiguousarray(depth, np.float32),
        as_poses(target_from_source),
    )
    if colours.dtype != np.uint8 or colours.shape[2:] != (3,) or z.ndim != 2 or not (colours.size and z.size):
        raise InputError(
            f"Expected uint8 colours (H, W, 3) and depth (h, w), got {colours.dtype} {colours.shape} and {z.shape}."
        )
    raster, views = colours.shape[:2], poses.shape[:-1]
    lens = as_intrinsics(intrinsics)
    lenses = np.asarray(lens if target_intrinsics is None else target_intrinsics, np.float64)
    if lenses.shape not in ((4,), (*views, 4)):
        raise InputError(f"Expected target intrinsics of shape (4,) or {(*views, 4)}, got {lenses.shape}.")
    require_pixels(lens, raster, "intrinsics")
    require_pixels(lenses, raster, "target_intrinsics")
    poses, lenses = poses.reshape(-1, 7), np.broadcast_to(lenses, (*views, 4)).reshape(-1, 4).copy()
    out_rgb, out_depth = (np.empty((len(poses), *raster, 3), np.uint8), np.empty((len(poses), *raster), np.float32))
    _native.warp_views(colours, depth_on_raster(z, raster), lens, poses, lenses, out_rgb, out_depth)
    return out_rgb.reshape(*views, *raster, 3), out_depth.reshape(*views, *raster)


def depth_on_raster(z: Float32s, shape: tuple[int, ...]) -> Float32s:
    if z.shape != shape:
        _native.resample_depth(z, z := np.empty(shape, np.float32))
    return z
