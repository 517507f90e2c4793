"""KITTI odometry poses: a row-major 3×4 camera-to-world matrix a line. A whole 4×4 is read too."""

from pathlib import Path

import numpy as np

from pyspatial.formats.format import Format
from pyspatial.formats.pose_text import marked_non_trainable, matrix_poses, require_width, training_remark, write_text
from pyspatial.geometry.poses import pose_to_matrix
from pyspatial.io.rows import Rows, format_rows
from pyspatial.model.trajectory import Trajectory

WIDTHS = (12, 16)


def kitti_poses(rows: Rows) -> Trajectory:
    require_width(rows, WIDTHS.__contains__, "the 12 numbers of a 3×4 matrix")
    rows.require_numbers(range(max(WIDTHS)))
    poses = matrix_poses(rows.values.reshape(len(rows), -1, 4), lambda row: f"{rows.place(row)}, frame {row}")
    return Trajectory(poses, np.arange(len(rows)), non_trainable=marked_non_trainable(rows.preamble))


def write_kitti(trajectory: Trajectory, path: Path) -> None:
    """KITTI's own evaluation takes no comments, so only data that must not be evaluated on gets one."""
    matrices = pose_to_matrix(trajectory.world_from_cam).reshape(-1, 16)[:, :12]
    write_text(path, training_remark(trajectory), format_rows(matrices))


FORMAT = Format("kitti", rows=lambda rows, _: kitti_poses(rows))
