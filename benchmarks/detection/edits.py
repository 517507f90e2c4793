"""Where the cases lie, and edits that several groups share."""

import os
import tempfile
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

DATA = Path(os.environ.get("PYSPATIAL_TEST_DATA", "data")).resolve()
SEED = int(os.environ.get("FAULTS_SEED", 0))
WORK = Path(tempfile.gettempdir()) / f"pyspatial-faults-{SEED}"


def shifted(items, by, start=0, stop=None):
    stop = len(items) if stop is None else stop
    return [items[min(max(i - by, 0), len(items) - 1)] if start <= i < stop else x for i, x in enumerate(items)]


def about(axis, degrees):
    return Rotation.from_rotvec(np.outer(degrees, np.eye(3)["xyz".index(axis)]), degrees=True)


def edit_pictures(pattern, change, root):
    paths = sorted(root.glob(pattern))
    for path, picture in zip(
        paths, change([cv2.imread(str(path), cv2.IMREAD_UNCHANGED) for path in paths]), strict=False
    ):
        cv2.imwrite(str(path), np.ascontiguousarray(picture))


def late(pictures, by, start=0, stop=None):
    """Shifted, with the last bit changed in one row of each, so that repeats at the ends do not give it away."""
    moved = [picture.copy() for picture in shifted(pictures, by, start, stop)]
    for number, picture in enumerate(moved):
        row = picture[len(picture) // 2 + number - len(moved) // 2]
        if picture.ndim == 3:  # Packed floats: the lowest byte only.
            row = row[:, 0]
        row ^= row > 1
    return moved
