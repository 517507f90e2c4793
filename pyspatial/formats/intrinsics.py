"""Intrinsics as files hold them, counted from the image's corner. Ours count from a pixel's centre."""

import numpy as np

from pyspatial.errors import InputError
from pyspatial.schema import Floats, Trajectory

CENTRE_TO_CORNER = np.array([0.0, 0.0, 0.5, 0.5])
COEFFICIENTS = {"radtan": ("k1", "k2", "p1", "p2", "k3"), "kannala_brandt": ("k1", "k2", "k3", "k4")}


def fractional_intrinsics(trajectory: Trajectory) -> Floats:
    if trajectory.intrinsics is None:
        raise InputError(
            "This format needs intrinsics, and the source has none. Give --intrinsics and --size WxH.",
            "missing-intrinsics",
        )
    if trajectory.size is None:
        return trajectory.intrinsics
    fractions: Floats = (trajectory.intrinsics + CENTRE_TO_CORNER) / np.tile(trajectory.size, 2)
    return fractions


def require_pixels(trajectory: Trajectory) -> None:
    if trajectory.intrinsics is not None and trajectory.size is None:
        raise InputError(
            "This format holds intrinsics in pixels, and the source gives fractions of an image of unknown "
            "size. Give --size WxH.",
            "missing-size",
        )


def corner_intrinsics(trajectory: Trajectory) -> Floats | None:
    """`fx fy cx cy` in pixels from the corner, if there are any."""
    require_pixels(trajectory)
    return None if trajectory.intrinsics is None else trajectory.intrinsics + CENTRE_TO_CORNER
