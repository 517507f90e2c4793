"""Depth maps and the pinhole cameras that saw them."""

import math

import numpy as np
from numpy.typing import ArrayLike

from pyspatial import _native
from pyspatial.errors import DataError, InputError
from pyspatial.geometry.poses import IDENTITY, matrix_to_pose
from pyspatial.schema import Float32s, Floats

MAX_PIXELS = _native.MAX_PIXELS
"""The largest frame that is read: four times an 8K one."""
_OFF_CENTRE = 0.05
"""A principal point lies within this share of a whole picture's sides from its middle."""
CENTRE_TO_CORNER = np.array([0.0, 0.0, 0.5, 0.5])
"""Added to intrinsics that count from a pixel's centre, it gives ones that count from the raster's corner."""
_TINY_RASTER_PX, _LONGEST_FOCAL_FRACTION = 3, 30
"""In a larger raster, no camera has its principal point in the first pixel together with so short a focal length."""


def backproject(depth: ArrayLike, intrinsics: ArrayLike, world_from_cam: ArrayLike | None = None) -> Float32s:
    """Each pixel's point, (H, W, 3) float32, from (H, W) view-space Z and `(fx, fy, cx, cy)`.

    The points are in the camera's frame, or in the world's if a pose (7 numbers, or a matrix) is given.
    They are NaN where the depth is not a positive finite number.
    """
    z = np.ascontiguousarray(depth, np.float32)
    if z.ndim != 2:
        raise InputError(f"Expected depth of shape (H, W), got {z.shape}.")
    pose = IDENTITY if world_from_cam is None else np.asarray(world_from_cam, np.float64)
    if pose.shape in ((4, 4), (3, 4)):
        pose = matrix_to_pose(pose)
    if pose.shape != (7,):
        raise InputError(f"Expected world_from_cam as 7 numbers or a 4×4 matrix, got shape {pose.shape}.")
    require_pixels(lens := as_intrinsics(intrinsics), z.shape, "intrinsics")
    points = np.empty((*z.shape, 3), np.float32)
    _native.backproject(z, lens, pose.tolist(), points)
    return points


def as_intrinsics(intrinsics: ArrayLike) -> list[float]:
    array = np.asarray(intrinsics, np.float64)
    values: list[float] = array.ravel().tolist()
    if array.shape != (4,) or not all(map(math.isfinite, values)) or 0 in values[:2]:
        raise InputError(f"Expected intrinsics as finite fx, fy, cx, cy with fx and fy not 0, got {values}.")
    return values


def matrix_intrinsics(matrices: Floats) -> Floats:
    """`fx fy cx cy` of camera matrices, (..., 3, 3) or padded to 4×4."""
    return matrices[..., [0, 1, 0, 1], [0, 1, 2, 2]]


def split_projections(projections: Floats) -> tuple[Floats, Floats]:
    """(N, 3, 4) matrices `K @ cam_from_world` of any scale, as intrinsics, without skew, and `cam_from_world`."""
    with np.errstate(all="ignore"):
        scale = np.sign(np.linalg.det(projections[:, :, :3])) / np.linalg.norm(projections[:, 2, :3], axis=1)
        rows = projections * scale[:, None, None]
        # K is upper triangular, so Gram-Schmidt from the last row up undoes it.
        camera_matrix = np.zeros((len(rows), 3, 3))
        for row in (1, 0):
            for below in range(2, row, -1):
                camera_matrix[:, row, below] = (rows[:, row, :3] * rows[:, below, :3]).sum(axis=1)
                rows[:, row] -= camera_matrix[:, row, below, None] * rows[:, below]
            camera_matrix[:, row, row] = np.linalg.norm(rows[:, row, :3], axis=1)
            rows[:, row] /= camera_matrix[:, row, row, None]
    return matrix_intrinsics(camera_matrix), rows


def require_pixels(intrinsics: ArrayLike | None, size: ArrayLike | None, place: object, stored: bool = False) -> None:
    """Refuse (..., 4) intrinsics that are fractions of a raster, which is of this `size` if that is known.

    From `stored` ones, a reader may have taken half a pixel. A caller's own may be the identity, for normalized rays.
    """
    if intrinsics is None or (size is not None and np.min(size) <= _TINY_RASTER_PX):
        return
    lowest, shift = (-0.5, "") if stored else (0, ", and take 0.5 from cx and cy")
    for fx, fy, cx, cy in np.reshape(intrinsics, (-1, 4))[:1].tolist():
        if lowest < min(cx, cy) <= max(cx, cy) < 1 and max(abs(fx), abs(fy)) < _LONGEST_FOCAL_FRACTION:
            raise InputError(
                f"{place}: fx, fy, cx, cy = {fx:g}, {fy:g}, {cx:g}, {cy:g} are fractions of the picture, where pixels "
                f"are expected. Multiply them by its width and height{shift}.",
                "bad-option",
            )


def are_fractions(intrinsics: Floats) -> bool:
    return bool(np.isfinite(intrinsics).all() and np.abs(intrinsics[:, 2:]).max(initial=0) < 2)


def require_fractions(intrinsics: Floats, place: object) -> None:
    if not are_fractions(intrinsics):
        raise DataError(
            f"{place}: expected fx fy cx cy divided by the width or height, but they run from {intrinsics.min():g} to "
            f"{intrinsics.max():g}. Divide them, or restore the file.",
            "bad-intrinsics",
        )


def is_centred(intrinsics: Floats, size: ArrayLike) -> bool:
    """Whether these rows' principal point lies where a whole picture of this width and height has it."""
    return bool((abs(np.median(intrinsics[:, 2:], axis=0) / np.asarray(size) - 0.5) < _OFF_CENTRE).all())


def resize_intrinsics(intrinsics: ArrayLike, scale_xy: ArrayLike) -> Floats:
    """(..., 4) intrinsics for an image whose width and height were multiplied by `scale_xy`."""
    from_corner = np.asarray(intrinsics, np.float64) + CENTRE_TO_CORNER
    return from_corner * np.tile(np.asarray(scale_xy, np.float64), 2) - CENTRE_TO_CORNER


def intrinsics_from_fractions(fractions: ArrayLike, size: ArrayLike) -> Floats:
    """(..., 4) intrinsics in pixels from ones divided by the (width, height), counted from the corner."""
    return resize_intrinsics(np.asarray(fractions, np.float64) - CENTRE_TO_CORNER, size)
