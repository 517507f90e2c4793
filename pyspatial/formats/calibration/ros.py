"""ROS's `camera_info`: a YAML file for each camera, or the message that it is published as."""

from pathlib import Path
from typing import Any

import numpy as np

from pyspatial.errors import InputError
from pyspatial.formats.calibration.documents import Camchain, Document, as_numbers, as_pose, read_yaml, understanding
from pyspatial.formats.calibration.kalibr import pinhole_entry
from pyspatial.geometry.pinhole import matrix_intrinsics
from pyspatial.geometry.poses import compose, invert, pose_to_matrix
from pyspatial.schema import Poses


def recognises(document: Document) -> bool:
    return "camera_matrix" in document


def read(paths: list[Path]) -> Camchain:
    """A stereo pair's left camera is the one whose projection matrix has no baseline."""
    cameras = []
    for path in paths:
        info = read_yaml(path)
        with understanding(path, "a ROS camera_info"):
            model, size = info.get("distortion_model", "plumb_bob"), [info["image_width"], info["image_height"]]
            entry = pinhole_entry(intrinsics_of(info["camera_matrix"]), model, info["distortion_coefficients"], size)
            projection = info.get("projection_matrix", np.eye(3, 4))
            cameras.append((entry, projection, cam_from_pair(info.get("rectification_matrix", np.eye(3)), projection)))
    cameras.sort(key=lambda camera: bool(camera[2][:3].any()))
    if len(cameras) == 2 and cameras[1][2][:3].any():
        (_, left_projection, left), (entry, right_projection, right) = cameras
        if not np.allclose(intrinsics_of(left_projection)[[0, 1, 3]], intrinsics_of(right_projection)[[0, 1, 3]]):
            raise InputError(
                f"{paths[0]}, {paths[1]}: the two projection matrices differ in fx, fy or cy, so the cameras were not "
                "rectified together. Give the left and the right file of one calibration.",
                "bad-calibration",
            )
        entry["T_cn_cnm1"] = pose_to_matrix(compose(right, invert(left)))
    return {f"cam{number}": entry for number, (entry, _, _) in enumerate(cameras)}


def intrinsics_of(matrix: Any) -> Any:
    """`fx fy cx cy` of a camera matrix or a projection matrix."""
    return matrix_intrinsics(as_numbers(matrix).reshape(3, -1))


def cam_from_pair(rectification: Any, projection: Any) -> Poses:
    """From the rectified left camera's frame, which both projection matrices of a stereo pair start from."""
    cam_from_rectified, rows = as_numbers(rectification).reshape(3, 3).T, as_numbers(projection).reshape(3, 4)
    baseline = np.linalg.solve(rows[:, :3], rows[:, 3])
    return as_pose(np.column_stack([cam_from_rectified, cam_from_rectified @ baseline]))
