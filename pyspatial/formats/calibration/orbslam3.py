"""ORB-SLAM3's settings. Version 1.0 is written; the keys of the versions before it are read too."""

from pathlib import Path

import numpy as np

from pyspatial.cameras import COEFFICIENTS
from pyspatial.errors import InputError
from pyspatial.formats.calibration.documents import (
    Camchain,
    Document,
    as_number,
    as_pose,
    numbers_at,
    opencv_matrix,
    opencv_yaml,
)
from pyspatial.formats.calibration.kalibr import NOISE, noise_entry, pinhole_entry
from pyspatial.geometry.poses import invert, pose_to_matrix
from pyspatial.model.rig import IMU, LEFT, RIGHT, Rig

FILE = "settings.yaml"
MODELS = {"radtan": 5, "kannala_brandt": 4}

_TYPES = {"radtan": "PinHole", "kannala_brandt": "KannalaBrandt8"}
_NOISE_KEYS = ("IMU.NoiseGyro", "IMU.GyroWalk", "IMU.NoiseAcc", "IMU.AccWalk")
_TUNING = {
    "ORBextractor.nFeatures": 1000,
    "ORBextractor.scaleFactor": 1.2,
    "ORBextractor.nLevels": 8,
    "ORBextractor.iniThFAST": 20,
    "ORBextractor.minThFAST": 7,
    "Viewer.KeyFrameSize": 0.05,
    "Viewer.KeyFrameLineWidth": 1.0,
    "Viewer.GraphLineWidth": 0.9,
    "Viewer.PointSize": 2.0,
    "Viewer.CameraSize": 0.08,
    "Viewer.CameraLineWidth": 3.0,
    "Viewer.ViewpointX": 0.0,
    "Viewer.ViewpointY": -0.7,
    "Viewer.ViewpointZ": -3.5,
    "Viewer.ViewpointF": 500.0,
}
"""Required keys that no calibration decides, at ORB-SLAM3's customary values."""


def recognises(document: Document) -> bool:
    return bool(document.keys() & {"Camera.type", "Camera1.fx", "Camera.fx"})


def read(settings: Document, _: Path) -> Camchain:
    if "LEFT.K" in settings:
        raise InputError("its Camera keys are for frames after rectification. Give settings of File.version 1.0.")
    left = _entry(settings, "Camera." if "Camera.fx" in settings else "Camera1.")
    left["rate_hz"] = settings.get("Camera.fps", 0)
    camchain = {LEFT: left, IMU: noise_entry(settings, (*_NOISE_KEYS, "IMU.Frequency"))}
    if "Camera2.fx" in settings and settings.get("Camera.type") != "Rectified":
        left_from_right = as_pose(settings.get("Tlr") or settings["Stereo.T_c1_c2"])
        camchain[RIGHT] = _entry(settings, "Camera2.") | {"T_cn_cnm1": pose_to_matrix(invert(left_from_right))}
    elif baseline := _rectified_baseline(settings):
        camchain[RIGHT] = left | {"T_cn_cnm1": np.column_stack([np.eye(3), [-baseline, 0, 0]])}
    if imu_from_left := settings.get("IMU.T_b_c1") or settings.get("Tbc"):
        left["T_imu_cam"] = imu_from_left
    return camchain


def write(rig: Rig, camera_hz: float, imu_hz: float) -> dict[str, str]:
    """For one camera or two. Its reader is strict: a whole number is written for an integer key, and for no other."""
    left = rig.cameras[LEFT]
    if any((camera.model, camera.size) != (left.model, left.size) for camera in rig.cameras.values()):
        raise InputError("ORB-SLAM3 takes one model and size for both cameras. Calibrate them alike.", "unsupported")
    is_stereo, (width, height) = RIGHT in rig.cameras, left.size
    settings: Document = {"File.version": "1.0", "Camera.type": _TYPES[left.model]}
    for number, camera in enumerate(rig.cameras.values(), 1):
        names = ("fx", "fy", "cx", "cy", *COEFFICIENTS[camera.model])
        keys: Document = dict(zip(names, map(float, camera.intrinsics + camera.distortion), strict=True))
        if is_stereo and camera.model == "kannala_brandt":
            keys |= {"overlappingBegin": 0, "overlappingEnd": width - 1}
        settings |= {f"Camera{number}.{name}": value for name, value in keys.items()}
    settings |= {
        "Camera.width": width,
        "Camera.height": height,
        "Camera.fps": max(round(camera_hz), 1),
        "Camera.RGB": 0,  # Its examples load frames with OpenCV, which gives BGR.
    }
    if is_stereo:
        settings |= {"Stereo.T_c1_c2": opencv_matrix(rig.require(LEFT, RIGHT), dt="f"), "Stereo.ThDepth": 40.0}
    if (imu_from_left := rig.a_from_b(IMU, LEFT)) is not None:
        settings["IMU.T_b_c1"] = opencv_matrix(imu_from_left, dt="f")
    noise = {key: rig[IMU].noise[name] for name, key in zip(NOISE, _NOISE_KEYS, strict=True) if name in rig[IMU].noise}
    return {FILE: opencv_yaml(settings | {"IMU.Frequency": float(imu_hz)} | noise | _TUNING)}


def _entry(settings: Document, prefix: str) -> Document:
    kind, size = settings.get("Camera.type", "PinHole"), numbers_at(settings, "width height", "Camera.")
    intrinsics = numbers_at(settings, "fx fy cx cy", prefix)
    if kind == "KannalaBrandt8":
        return pinhole_entry(intrinsics, "equidistant", numbers_at(settings, "k1 k2 k3 k4", prefix), size)
    if kind not in ("PinHole", "Rectified"):
        raise InputError(f"Camera.type is {kind!r}. Set it to PinHole, Rectified or KannalaBrandt8.")
    if kind == "Rectified" or f"{prefix}k1" not in settings:
        return pinhole_entry(intrinsics, "none", [], size)
    coefficients = *numbers_at(settings, "k1 k2 p1 p2", prefix), settings.get(f"{prefix}k3", 0)
    return pinhole_entry(intrinsics, "radtan", coefficients, size)


def _rectified_baseline(settings: Document) -> float:
    """An RGB-D camera's settings have one too, of a right camera that does not exist."""
    if settings.keys() & {"RGBD.DepthMapFactor", "DepthMapFactor"}:
        return 0.0
    if "Camera.bf" in settings and "Camera.fx" in settings:
        return as_number(settings["Camera.bf"]) / (as_number(settings["Camera.fx"]) or np.inf)
    return as_number(settings.get("Stereo.b", 0))
