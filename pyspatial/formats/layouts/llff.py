"""LLFF's `poses_bounds.npy`, as `llff/poses/pose_utils.py` of Fyusion/LLFF writes it.

A row is a 3×5 matrix and two depth bounds. The matrix is camera-to-world, and then the height, width and focal length.
The rows go with the pictures' names in alphabetical order, which has `10.png` before `2.png`.
"""

import re
from pathlib import Path

import numpy as np

from pyspatial.cameras import Cameras
from pyspatial.errors import DataError
from pyspatial.formats.format import Format
from pyspatial.formats.layouts.beside import PICTURES, as_sizes, first_pictures, pictures_by_row, unpaired
from pyspatial.formats.pose_text import matrix_poses
from pyspatial.formats.reconstruction import IMAGES, SMALLER_IMAGES
from pyspatial.geometry.conventions import axes_matrix
from pyspatial.geometry.pinhole import CENTRE_TO_CORNER
from pyspatial.io.npy import array_shape, read_npy
from pyspatial.model.profile import ColourSpec, PoseSpec, Profile
from pyspatial.model.trajectory import Trajectory
from pyspatial.schema import Floats

POSES = "poses_bounds.npy"
_WIDTH = 17
_PICTURES = [f"{folder}/{PICTURES}" for folder in (IMAGES, *SMALLER_IMAGES)]


def find_poses(path: Path) -> Path | None:
    if path.is_dir():
        return path / POSES
    return path if path.name == POSES or array_shape(path)[1:] == (_WIDTH,) else None


def read_llff(path: Path) -> Trajectory:
    matrices = _rows(path)[:, :15].reshape(-1, 3, 5)
    height, width, focal = matrices[:, :, 4].T
    size = as_sizes(np.column_stack([width, height]), path)
    matrices[:, :, :3] = matrices[:, :, :3] @ axes_matrix("down right back")
    pictures = sorted(first_pictures(path.parent, _PICTURES)[1], key=lambda picture: picture.name)
    return Trajectory(
        matrix_poses(matrices[:, :, :4], lambda row: f"{path}: row {row}"),
        np.arange(len(matrices)),
        image=[picture.name for picture in pictures] if len(pictures) == len(matrices) else None,
        cameras=Cameras(np.column_stack([focal, focal, size / 2]) - CENTRE_TO_CORNER, size),
        image_folder=IMAGES,
    )


def describe(path: Path) -> Profile:
    rows, pictures = len(_rows(path)), first_pictures(path.parent, _PICTURES)[1]
    if len(pictures) == rows:
        colour = ColourSpec(folder=pictures[0].parent.name)
    elif rows > 10 and any(re.fullmatch(r"\D*\d", picture.stem) for picture in pictures):
        raise unpaired(pictures, rows, "Restore the others, as LLFF's rows go by the alphabet, with 10 before 2.")
    else:
        colour = pictures_by_row(path.parent, _PICTURES, rows)
    return Profile(path.parent, PoseSpec(path.name, format="llff"), "llff", colour=colour)


def _rows(path: Path) -> Floats:
    if (rows := read_npy(path)).shape[1:] != (_WIDTH,) or not len(rows):
        raise DataError(f"{path}: has shape {rows.shape}, where LLFF's is (N, 17). Restore it.", "bad-shape")
    return rows.astype(np.float64)


FORMAT = Format(
    "llff",
    [[POSES]],
    (".npy",),
    find_poses,
    is_derived=True,
    read=lambda source: read_llff(source.path),
    describe=describe,
)
