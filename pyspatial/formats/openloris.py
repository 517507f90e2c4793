"""OpenLORIS-Scene's T265 streams. Times are decimal seconds, and gyro and accelerometer each have a clock."""

from pathlib import Path

import polars as pl

from pyspatial.errors import DataError
from pyspatial.formats.calibration import Camchain, as_numbers, as_pose, read_yaml, understanding
from pyspatial.formats.format import Located
from pyspatial.formats.imu import ACCEL, GYRO, merge_clocks, read_finite_rows
from pyspatial.formats.recording import as_dataset, locate_frames
from pyspatial.formats.row_formats import locate_rows
from pyspatial.geometry.poses import invert, pose_to_matrix
from pyspatial.io.rows import parse_timestamps_ns, peek_rows
from pyspatial.io.stamped_csv import TIME, Stamped
from pyspatial.io.text_lines import read_frame_list
from pyspatial.model.dataset import Dataset
from pyspatial.model.rig import IMU, LEFT, RIGHT, Rig
from pyspatial.reads import note_files
from pyspatial.schema import Poses

_CAMERAS = {"cam0": "t265_fisheye1_optical_frame", "cam1": "t265_fisheye2_optical_frame"}


def read_openloris(root: Path) -> Dataset:
    left, right = (_read_index(root / f"fisheye{number}.txt") for number in (1, 2))
    samples = merge_clocks(
        _read_axes(root / "t265_gyroscope.txt", GYRO), _read_axes(root / "t265_accelerometer.txt", ACCEL)
    )
    return as_dataset(root, "openloris", {LEFT: left, RIGHT: right, IMU: samples})


def ground_truth(root: Path) -> Located | None:
    return locate_rows(peek_rows(path), "tum") if (path := root / "groundtruth.txt").is_file() else None


def cam_from_body(root: Path, rig: Rig) -> Poses | None:
    """The ground truth is that of the robot's base."""
    if not (path := root / "trans_matrix.yaml").is_file():
        return None
    with understanding(path):
        links = {
            (link["parent_frame"], link["child_frame"]): link["matrix"] for link in read_yaml(path)["trans_matrix"]
        }
        return invert(as_pose(matrix)) if (matrix := links.get(("base_link", _CAMERAS[LEFT]))) else None


def _read_index(path: Path) -> Stamped:
    rows = pl.DataFrame(
        read_frame_list(path), {"line": pl.Int64, "seconds": pl.String, "name": pl.String}, orient="row"
    )
    if rows.is_empty():
        raise DataError(f"{path}: is empty. List each frame's time in seconds, and its file.", "no-rows")
    stamps = parse_timestamps_ns(rows["seconds"].to_list(), "s", place=Stamped(path, rows).place)
    table = rows.with_columns(pl.Series(TIME, stamps))
    return locate_frames(Stamped(path, table), "name", path.parent, within=path.parent)


def _read_axes(path: Path, names: list[str]) -> Stamped:
    rows = read_finite_rows(path, "s")
    if rows.values.shape[1] != 4:
        raise DataError(f"{path}: expected rows of seconds, x, y and z. Restore it from its source.", "ragged-row")
    axes = dict(zip(names, rows.values[:, 1:].T, strict=True))
    return Stamped(path, pl.DataFrame({"line": rows.lines, TIME: rows.timestamp_ns, **axes}))


def camchain(root: Path) -> Camchain:
    note_files([root / "sensors.yaml", root / "trans_matrix.yaml"])
    if not ((root / "sensors.yaml").is_file() and (root / "trans_matrix.yaml").is_file()):
        return {}
    sensors, transforms = read_yaml(root / "sensors.yaml"), read_yaml(root / "trans_matrix.yaml")
    with understanding(root / "sensors.yaml"):
        cameras = {
            name: {
                "camera_model": "pinhole",
                "intrinsics": as_numbers(sensors[frame]["intrinsics"])[[0, 2, 1, 3]],  # Stored as fx cx fy cy.
                "distortion_model": sensors[frame]["distortion_model"],
                "distortion_coeffs": as_numbers(sensors[frame]["distortion_coefficients"])[:4],
                "resolution": [sensors[frame]["width"], sensors[frame]["height"]],
            }
            for name, frame in _CAMERAS.items()
        }
    with understanding(root / "trans_matrix.yaml"):
        left_from = {
            link["child_frame"]: as_pose(link["matrix"])
            for link in transforms["trans_matrix"]
            if link["parent_frame"] == _CAMERAS["cam0"]
        }
        cameras["cam0"]["T_cam_imu"] = pose_to_matrix(left_from["t265_gyroscope"])
        cameras["cam1"]["T_cn_cnm1"] = pose_to_matrix(invert(left_from[_CAMERAS["cam1"]]))
    return cameras
