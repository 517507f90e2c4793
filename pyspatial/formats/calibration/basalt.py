"""Basalt's calibration: JSON as the cereal library writes it, which needs every key when it reads."""

from pathlib import Path

from pyspatial.cameras import COEFFICIENTS, Camera
from pyspatial.errors import InputError
from pyspatial.formats.calibration.documents import Camchain, Document, as_number, as_size, numbers_at
from pyspatial.formats.calibration.kalibr import NOISE, camera_entry, noise_entry, pinhole_entry
from pyspatial.geometry.poses import pose_to_matrix
from pyspatial.io.json_file import json_bytes
from pyspatial.model.rig import IMU, LEFT, Rig
from pyspatial.schema import NS_PER_S

FILE = "calibration.json"
MODELS = {"radtan": 0, "kannala_brandt": 4, "double_sphere": 2, "eucm": 2}

_TYPES = {"pinhole": "radtan", "kb4": "kannala_brandt", "ds": "double_sphere", "eucm": "eucm"}
_POSE, _INTRINSICS = "px py pz qx qy qz qw", "fx fy cx cy"
_NOISE_KEYS = ("gyro_noise_std", "gyro_bias_std", "accel_noise_std", "accel_bias_std")


def recognises(document: Document) -> bool:
    return "value0" in document


def read(document: Document, _: Path) -> Camchain:
    stored = document["value0"]
    camchain = {IMU: noise_entry(stored, (*_NOISE_KEYS, "imu_update_rate"))}
    lists = [stored[key] for key in ("intrinsics", "resolution", "T_imu_cam")]
    if len({len(entries) for entries in lists}) > 1:
        raise InputError("intrinsics, resolution and T_imu_cam differ in length. Give each one entry for each camera.")
    for number, (lens, size, imu_from_cam) in enumerate(zip(*lists, strict=True)):
        camchain[f"cam{number}"] = _entry(lens["camera_type"], lens["intrinsics"], as_size(size)) | {
            "T_imu_cam": pose_to_matrix(numbers_at(imu_from_cam, _POSE)),
            "timeshift_cam_imu": as_number(stored.get("cam_time_offset_ns", 0)) / NS_PER_S,
        }
    return camchain


def write(rig: Rig, camera_hz: float, imu_hz: float) -> dict[str, str]:
    types, lenses = {model: name for name, model in _TYPES.items()}, []
    for camera in rig.cameras.values():
        names = [*_INTRINSICS.split(), *COEFFICIENTS[camera.model][: MODELS[camera.model]]]
        numbers = dict(zip(names, map(float, camera.intrinsics + camera.distortion), strict=False))
        lenses.append({"camera_type": types[camera.model], "intrinsics": numbers})
    stored = {
        "T_imu_cam": [dict(zip(_POSE.split(), rig.require(IMU, name), strict=True)) for name in rig.cameras],
        "intrinsics": lenses,
        "resolution": [camera.size for camera in rig.cameras.values()],
        "calib_accel_bias": [0.0] * 9,
        "calib_gyro_bias": [0.0] * 12,
        "imu_update_rate": imu_hz,
        **{key: [rig[IMU].noise[name]] * 3 for name, key in zip(NOISE, _NOISE_KEYS, strict=True)},
        "cam_time_offset_ns": round(rig[LEFT].time_offset_s * NS_PER_S),
        "vignette": [],
    }
    return {FILE: json_bytes({"value0": stored}).decode()}


def _entry(kind: str, numbers: Document, size: tuple[int, int]) -> Document:
    intrinsics = numbers_at(numbers, _INTRINSICS)
    if kind in ("pinhole", "pinhole-radtan8"):
        coefficients = numbers_at(numbers, "k1 k2 p1 p2 k3 k4 k5 k6") if kind != "pinhole" else [0.0] * 4
        return pinhole_entry(intrinsics, "radtan", coefficients, size)
    if kind == "ucm":
        return camera_entry(Camera("eucm", intrinsics, (as_number(numbers["alpha"]), 1.0), size))
    if kind not in _TYPES:
        raise InputError(f"The camera_type {kind!r} is not supported. Calibrate as one of {', '.join(_TYPES)}.")
    return camera_entry(
        Camera(_TYPES[kind], intrinsics, numbers_at(numbers, " ".join(COEFFICIENTS[_TYPES[kind]])), size)
    )
