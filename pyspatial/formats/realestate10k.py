"""RealEstate10K cameras: a URL line, then `microseconds fx fy cx cy 0 0` and a 3×4 world-to-camera matrix."""

from pathlib import Path

import numpy as np

from pyspatial.cameras import Cameras
from pyspatial.formats.format import Format
from pyspatial.formats.pose_text import marked_non_trainable, matrix_poses, require_width, training_remark, write_text
from pyspatial.geometry.pinhole import require_fractions
from pyspatial.geometry.poses import invert, pose_to_matrix
from pyspatial.io.rows import Rows, format_rows
from pyspatial.model.trajectory import Trajectory

WIDTH = 19


def realestate10k_poses(rows: Rows) -> Trajectory:
    """The intrinsics stay fractions of the image, whose size the file does not give."""
    require_width(rows, WIDTH.__eq__, "19: a time, four intrinsics, two zeros and a 3×4 matrix")
    rows.require_numbers(range(WIDTH))
    matrices = rows.values[:, 7:].reshape(-1, 3, 4)
    cam_from_world = matrix_poses(matrices, lambda row: f"{rows.place(row)}, frame {row}")
    require_fractions(rows.values[~np.isnan(cam_from_world[:, 0]), 1:5], rows.path)
    return Trajectory(
        invert(cam_from_world),
        np.arange(len(rows)),
        rows.timestamp_ns if len(rows) == 1 or rows.values[:, 0].any() else None,  # Made-up paths have only zeros.
        cameras=Cameras(rows.values[:, 1:5].copy(), fractions=True),
        non_trainable=marked_non_trainable(rows.preamble),
    )


def write_realestate10k(trajectory: Trajectory, path: Path) -> None:
    """Without a clock, the frame number is the time. Readers skip exactly one line, so it is always there."""
    clock_us = trajectory.frame if trajectory.timestamp_ns is None else (trajectory.timestamp_ns + 500) // 1000
    matrices = pose_to_matrix(invert(trajectory.world_from_cam)).reshape(-1, 16)[:, :12]
    values = np.hstack([trajectory.cameras.as_fractions(), np.zeros((len(trajectory), 2)), matrices])
    write_text(path, training_remark(trajectory) or "# no video\n", format_rows(values, clock_us))


FORMAT = Format("realestate10k", rows=lambda rows, _: realestate10k_poses(rows))
