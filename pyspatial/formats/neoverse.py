"""The npz that a NeoVerse spec can name: `frame_indices`, and OpenCV camera-to-world `frame_matrices`."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from pyspatial.errors import InputError, reading
from pyspatial.formats.format import Format
from pyspatial.formats.pose_text import matrix_poses
from pyspatial.geometry.poses import pose_to_matrix, relative
from pyspatial.io.npy import array_names, read_npz
from pyspatial.model.trajectory import Trajectory

KEYS = ("frame_indices", "frame_matrices")


def read_neoverse(path: Path) -> Trajectory:
    return from_matrices(*read_npz(path, KEYS).values(), place=path)


def write_neoverse(trajectory: Trajectory, path: Path) -> None:
    """NeoVerse's world is its first camera, and its frames count from that one. It takes no lost poses."""
    tracked = np.isfinite(trajectory.world_from_cam).all(axis=1)
    frames, poses = trajectory.frame[tracked], trajectory.world_from_cam[tracked]
    with path.open("wb") as file:
        np.savez(file, frame_indices=frames - frames[:1], frame_matrices=pose_to_matrix(relative(poses[0], poses)))


def from_matrices(frame_indices: ArrayLike, frame_matrices: ArrayLike, *, place: Path | str) -> Trajectory:
    with reading(place, "frame_indices and frame_matrices", TypeError):
        frames, matrices = np.asarray(frame_indices), np.asarray(frame_matrices, np.float64)
    if frames.ndim != 1 or frames.dtype.kind not in "iu" or matrices.shape != (len(frames), 4, 4):
        raise InputError(
            f"{place}: expected N whole frame_indices and N 4×4 frame_matrices, got {frames.dtype} of shape "
            f"{frames.shape} and {matrices.shape}. Give one matrix for each index.",
            "bad-shape",
        )
    poses = matrix_poses(matrices, lambda index: f"{place}, frame_matrices[{index}]")
    return Trajectory(poses, frames.astype(np.int64))


def find_matrices(path: Path) -> Path | None:
    """One that cannot be read, or has one array of the two, is taken so that its reader says what is wrong."""
    return path if not (names := array_names(path)) or names & set(KEYS) else None


FORMAT = Format("neoverse", suffixes=(".npz",), find=find_matrices, read=lambda source: read_neoverse(source.path))
