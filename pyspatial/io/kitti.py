"""KITTI odometry poses: a row-major 3×4 camera-to-world matrix a line. A whole 4×4 is read too."""

from pathlib import Path

import numpy as np

from pyspatial.geometry import matrix_to_pose, pose_to_matrix
from pyspatial.io.pose_text import marked_non_trainable, require_width, write_text
from pyspatial.io.rows import format_rows, read_rows
from pyspatial.schema import Trajectory

WIDTHS = (12, 16)


def read_kitti(path: Path) -> Trajectory:
    rows = read_rows(path)
    require_width(rows, WIDTHS.__contains__, "the 12 numbers of a 3×4 matrix")
    poses = matrix_to_pose(rows.values.reshape(len(rows), -1, 4), place=lambda row: f"{rows.place(row)}, frame {row}")
    return Trajectory(poses, np.arange(len(rows)), non_trainable=marked_non_trainable(rows.preamble))


def write_kitti(trajectory: Trajectory, path: Path) -> None:
    """There are no comments, which KITTI's own tools would not pass over."""
    write_text(path, "", format_rows(pose_to_matrix(trajectory.world_from_cam).reshape(-1, 16)[:, :12]))
