"""What the trajectory formats share: unit quaternions, lost poses, and the mark of non-trainable data."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from pyspatial.errors import DataError, InputError
from pyspatial.geometry.poses import matrix_to_pose
from pyspatial.io.rows import Rows
from pyspatial.model.trajectory import Trajectory
from pyspatial.schema import Floats, Poses

QUATERNION_TOLERANCE = 0.02
"""Rounding to two decimals stays within this; numbers that are no quaternion seldom do."""

_NON_TRAINABLE = re.compile(r"non[_-]trainable\W+true", re.IGNORECASE)


def checked_poses(poses: Poses, place: Callable[[int], str]) -> Poses:
    """`poses`, with NaN throughout each one that is not finite. A quaternion must have unit length."""
    squared = np.einsum("ij,ij->i", poses[:, 3:], poses[:, 3:])
    if not np.isfinite(np.einsum("ij->", poses)):
        poses = np.where(np.isfinite(poses).all(axis=1, keepdims=True), poses, np.nan)
        squared[np.isnan(poses[:, 0])] = 1
    if len(bent := np.flatnonzero(abs(squared - 1) > 2 * QUATERNION_TOLERANCE)):
        raise DataError(
            f"{place(int(bent[0]))}: the quaternion has length {squared[bent[0]] ** 0.5:.4g}, not 1 "
            f"({len(bent):,} of {len(poses):,} poses). Check the format and the order of its columns; "
            "write nan for a pose that was lost.",
            "not-rigid",
        )
    return poses


def matrix_poses(matrices: Floats, place: Callable[[int], str]) -> Poses:
    """(N, 3 or 4, 4) matrices as poses."""
    return matrix_to_pose(with_lost_matrices(matrices), place=place)


def with_lost_matrices(matrices: Floats) -> Floats:
    """Trackers write zeros, as they write NaN or infinity, for a pose that they have lost."""
    suspects = np.flatnonzero(matrices[:, 0, 0] == 0)
    if len(lost := suspects[~matrices[suspects].any(axis=(1, 2))]):
        matrices = matrices.copy()
        matrices[lost] = np.nan
    return matrices


def require_width(rows: Rows, fits: Callable[[int], bool], layout: str) -> None:
    if not len(rows):
        raise InputError(f"{rows.path}: holds no row of numbers. Expected {layout}.", "no-poses")
    if not fits(width := rows.values.shape[1]):
        raise InputError(f"{rows.place(0)}: has {width} numbers. Expected {layout}. Check the format.", "wrong-format")


def training_remark(trajectory: Trajectory) -> str:
    """A comment line for non-trainable data, or nothing."""
    return "# non_trainable: true\n" if trajectory.non_trainable else ""


def marked_non_trainable(comments: Iterable[str]) -> bool | None:
    return any(map(_NON_TRAINABLE.search, comments)) or None


def write_text(path: Path, head: str, blocks: Iterable[bytes]) -> None:
    with path.open("wb") as file:
        file.write(head.encode())
        file.writelines(blocks)
