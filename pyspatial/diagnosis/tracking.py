"""Points of one picture found again in another."""

import numpy as np
from numpy.typing import NDArray

from pyspatial._native import Features, Pyramid
from pyspatial.io.picture import Gray
from pyspatial.schema import Float32s, Floats

Mask = NDArray[np.bool_]

MAX_CORNERS = 300
MAX_FEATURES = 1200


def pyramid(gray: Gray | Pyramid) -> Pyramid:
    """A picture made ready for tracking, so that one which is in several pairs is prepared once."""
    return gray if isinstance(gray, Pyramid) else Pyramid(np.ascontiguousarray(gray))


def corners(picture: Pyramid, count: int, *, mask: Mask | None = None) -> Float32s:
    """At most `count`, spread over the part of the picture where `mask` is true."""
    return picture.corners(count, _as_bytes(mask))


def track_points(
    gray_a: Gray | Pyramid, gray_b: Gray | Pyramid, *, mask: Mask | None = None, count: int = MAX_CORNERS
) -> tuple[Floats, Floats]:
    """Corners of `gray_a` and their places in `gray_b`, as two (N, 2) arrays of pixels `x, y`.

    Corners are taken where `mask` is true. One is kept only if tracking it back returns it to where it began.
    The exposure may differ between the pictures, and from place to place.
    """
    a, b = pyramid(gray_a), pyramid(gray_b)
    start = corners(a, count, mask=mask)
    end = a.follow(b, start, start)
    kept = ~np.isnan(end[:, 0])
    return start[kept].astype(np.float64), end[kept].astype(np.float64)


def features(gray: Gray | Pyramid | Features, *, mask: Mask | None = None) -> Features:
    """A picture made ready for matching. Features are taken where `mask` is true."""
    return gray if isinstance(gray, Features) else pyramid(gray).features(MAX_FEATURES, _as_bytes(mask))


def match_points(gray_a: Gray | Pyramid | Features, gray_b: Gray | Pyramid | Features) -> tuple[Floats, Floats]:
    """As `track_points`, for pictures that are far apart, rolled or zoomed. It is slower, and some are wrong."""
    matches = features(gray_a).matches(features(gray_b)).astype(np.float64)
    return matches[:, :2], matches[:, 2:]


def _as_bytes(mask: Mask | None) -> Gray | None:
    return None if mask is None else np.ascontiguousarray(mask, np.uint8)
