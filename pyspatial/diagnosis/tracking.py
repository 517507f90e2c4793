"""Corners followed from one picture into another, with OpenCV."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyspatial.errors import reading
from pyspatial.extras import needs_extra
from pyspatial.schema import Floats

Gray = NDArray[np.uint8]

MAX_CORNERS = 300
MAX_ROUND_TRIP_PX = 0.5
_WINDOW_PX = 15


def read_gray(path: Path | str) -> Gray:
    """A picture's brightness. 16-bit frames are stretched, as many fill only their low 10 or 12 bits."""
    cv2 = _opencv()
    with reading(path, "a picture", cv2.error):
        pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_ANYDEPTH)
        if pixels is None:
            raise ValueError("it is damaged, or in an unknown format")
    gray: Gray = pixels if pixels.dtype == np.uint8 else cv2.convertScaleAbs(pixels, alpha=255 / (pixels.max() or 1))
    return gray


def track_points(gray_a: Gray, gray_b: Gray) -> tuple[Floats, Floats]:
    """Corners of `gray_a` and their places in `gray_b`, as two (N, 2) arrays of pixels `x, y`.

    The pictures have one size. A corner is kept only if tracking it back returns it to where it began.
    """
    cv2 = _opencv()
    # Lucas-Kanade takes brightness to be constant, which auto-exposure and a second sensor both break.
    gray_a, gray_b = cv2.equalizeHist(gray_a), cv2.equalizeHist(gray_b)
    side_px = min(gray_a.shape)
    # Finding corners costs more than following them, and half the resolution finds the same ones.
    shrink = 2 if side_px >= 400 else 1
    corners = cv2.goodFeaturesToTrack(
        cv2.pyrDown(gray_a) if shrink == 2 else gray_a, MAX_CORNERS, 0.01, max(side_px / shrink / 32, 3)
    )
    if corners is None:
        return np.empty((0, 2)), np.empty((0, 2))
    start = corners.reshape(-1, 2) * shrink
    options = {"winSize": (_WINDOW_PX, _WINDOW_PX), "maxLevel": 5}
    end, found, _ = cv2.calcOpticalFlowPyrLK(gray_a, gray_b, start, None, **options)
    back, returned, _ = cv2.calcOpticalFlowPyrLK(gray_b, gray_a, end, None, **options)
    kept = (found & returned).ravel().astype(bool) & (np.hypot(*(back - start).T) < MAX_ROUND_TRIP_PX)
    return start[kept].astype(np.float64), end[kept].astype(np.float64)


def _opencv() -> Any:
    with needs_extra("opencv", "Tracking points between pictures"):
        import cv2
    return cv2
