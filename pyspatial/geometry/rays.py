"""Plücker rays, the form in which most video models take a camera."""

import numpy as np
from numpy.typing import ArrayLike

from pyspatial import _native
from pyspatial.errors import InputError
from pyspatial.geometry.pinhole import MAX_PIXELS, require_pixels
from pyspatial.geometry.poses import as_poses, matrix_to_pose
from pyspatial.schema import Float32s


def plucker_rays(
    world_from_cam: ArrayLike, intrinsics: ArrayLike, *, width: int, height: int, out: Float32s | None = None
) -> Float32s:
    """(F, 6, height, width) float32: `[o × d, d]` at each pixel's centre with unit `d`, as in CameraCtrl.

    `world_from_cam` is (F, 7) poses or (F, 4, 4) matrices. `intrinsics` is `fx fy cx cy` for this raster,
    once or for each frame, with (0, 0) at the centre of the top left pixel. `out` is filled if it is given.
    """
    cameras = np.asarray(world_from_cam, np.float64)
    poses = matrix_to_pose(cameras) if cameras.shape[-2:] in ((4, 4), (3, 4)) else as_poses(cameras)
    if poses.ndim != 2:
        raise InputError(f"Expected a list of poses, (F, 7) or (F, 4, 4), got shape {cameras.shape}.")
    lenses = np.asarray(intrinsics, np.float64)
    if lenses.shape not in ((4,), (1, 4), (len(poses), 4)):
        raise InputError(f"Expected intrinsics of shape (4,) or ({len(poses)}, 4), got {lenses.shape}.")
    if not (np.isfinite(lenses).all() and lenses[..., :2].all()):
        raise InputError("Expected intrinsics as finite fx, fy, cx, cy with fx and fy not 0.")
    if min(width, height) < 1 or width * height > MAX_PIXELS:
        raise InputError(f"Expected a raster of 1 to {MAX_PIXELS:,} pixels, got {width}×{height}.")
    require_pixels(lenses, (width, height), "intrinsics")
    shape = (len(poses), 6, height, width)
    if out is None:
        out = np.empty(shape, np.float32)
    elif not (isinstance(out, np.ndarray) and out.shape == shape and out.dtype == np.float32 and out.flags.carray):
        raise InputError(f"Expected out as a writable, C-contiguous float32 numpy array of shape {shape}.")
    _native.plucker_rays(poses, np.broadcast_to(lenses, (len(poses), 4)).copy(), out, lambda frames: None)
    return out
