"""OpenLORIS-Scene's T265 streams. Times are decimal seconds, and gyro and accelerometer each have a clock."""

from pathlib import Path

import numpy as np
import polars as pl

from pyspatial.errors import DataError, reading
from pyspatial.geometry import invert, pose_to_matrix
from pyspatial.io.calibration import Camchain, as_numbers, as_pose, read_yaml, understanding
from pyspatial.io.imu import imu_table, read_finite_rows
from pyspatial.io.recording import Recording, locate_frames
from pyspatial.io.rows import parse_timestamps_ns
from pyspatial.io.stamped_csv import TIME, Stamped
from pyspatial.schema import Floats

_CAMERAS = {"cam0": "t265_fisheye1_optical_frame", "cam1": "t265_fisheye2_optical_frame"}
_MAX_GAP_PERIODS = 5


def is_openloris(root: Path) -> bool:
    return (root / "fisheye1.txt").is_file()


def read_openloris(root: Path) -> Recording:
    left, right = (_read_index(root / f"fisheye{number}.txt") for number in (1, 2))
    return Recording(root, "openloris", left, right, _read_imu(root), calibration=_read_camchain(root))


def _read_index(path: Path) -> Stamped:
    with reading(path, "text"):
        lines = path.read_text("utf-8-sig").splitlines()
    fields = pl.col("text").str.extract_groups(r'^[\s"]*(?<seconds>[^\s"#][^\s"]*)[\s"]*(?<name>.*?)[\s"]*$')
    rows = pl.DataFrame({"text": lines}, {"text": pl.String}).with_row_index("line", 1)
    rows = rows.select("line", fields.struct.unnest()).drop_nulls()
    if rows.is_empty():
        raise DataError(f"{path}: is empty. List each frame's time in seconds, and its file.", "no-rows")
    stamps = parse_timestamps_ns(rows["seconds"].to_list(), "s", place=Stamped(path, rows).place)
    table = rows.with_columns(pl.Series(TIME, stamps))
    return locate_frames(Stamped(path, table), "name", path.parent, within=path.parent)


def _read_imu(root: Path) -> Stamped:
    """The gyro's samples, each with the acceleration interpolated at its time: never past an end or a gap."""
    (gyro, rates), (accel, forces) = (_read_axes(root / f"t265_{name}.txt") for name in ("gyroscope", "accelerometer"))
    # Of samples that share a stamp, the first stands for that instant.
    distinct = accel.rows[TIME].is_first_distinct()
    accel_ns = Stamped(accel.path, accel.rows.filter(distinct)).require_increasing().timestamp_ns
    gyro_ns, forces = gyro.timestamp_ns, forces[distinct.to_numpy()]
    before, after = np.searchsorted(accel_ns, gyro_ns, "right") - 1, np.searchsorted(accel_ns, gyro_ns)
    gap_ns = accel_ns.take(after, mode="clip") - accel_ns.take(before, mode="clip")
    kept = (before >= 0) & (after < len(accel_ns))
    if not kept.any():
        raise DataError(f"{accel.path}: shares no time with {gyro.path}. Put both on one clock.", "imu-coverage")
    kept &= gap_ns <= _MAX_GAP_PERIODS * np.median(gap_ns[kept])
    at_gyro = [np.interp(gyro_ns[kept] - accel_ns[0], accel_ns - accel_ns[0], axis) for axis in forces.T]
    lines = gyro.rows["line"].to_numpy()
    return Stamped(gyro.path, imu_table(lines[kept], gyro_ns[kept], np.column_stack([rates[kept], *at_gyro])))


def _read_axes(path: Path) -> tuple[Stamped, Floats]:
    rows = read_finite_rows(path, "s")
    if rows.values.shape[1] != 4:
        raise DataError(f"{path}: expected rows of seconds, x, y and z. Restore it from its source.", "ragged-row")
    return Stamped(path, pl.DataFrame({"line": rows.lines, TIME: rows.timestamp_ns})), rows.values[:, 1:]


def _read_camchain(root: Path) -> Camchain:
    if not ((root / "sensors.yaml").is_file() and (root / "trans_matrix.yaml").is_file()):
        return {}
    sensors, transforms = read_yaml(root / "sensors.yaml"), read_yaml(root / "trans_matrix.yaml")
    with understanding(root / "sensors.yaml"):
        camchain = {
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
        camchain["cam0"]["T_cam_imu"] = pose_to_matrix(left_from["t265_gyroscope"])
        camchain["cam1"]["T_cn_cnm1"] = pose_to_matrix(invert(left_from[_CAMERAS["cam1"]]))
    return camchain
