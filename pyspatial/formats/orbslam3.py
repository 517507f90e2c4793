"""ORB-SLAM3's settings file, version 1.0."""

from pyspatial.cameras import COEFFICIENTS
from pyspatial.errors import InputError
from pyspatial.formats.calibration import NOISE
from pyspatial.geometry.poses import invert, pose_to_matrix
from pyspatial.model.rig import IMU, LEFT, RIGHT, Rig
from pyspatial.schema import Poses

Setting = str | int | float

_CAMERA_TYPES = {"radtan": '"PinHole"', "kannala_brandt": '"KannalaBrandt8"'}
_NOISE_KEYS = dict(zip(NOISE, ("NoiseGyro", "GyroWalk", "NoiseAcc", "AccWalk"), strict=True))
_TUNING: dict[str, Setting] = {
    "Stereo.ThDepth": 40.0,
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


def settings_text(rig: Rig, camera_hz: float, imu_hz: float) -> str:
    """Its reader is strict about types: a whole number is written for an integer key, and for no other."""
    if (rig.cameras[LEFT].model, rig.cameras[LEFT].size) != (rig.cameras[RIGHT].model, rig.cameras[RIGHT].size):
        raise InputError("ORB-SLAM3 takes one model and size for both cameras. Calibrate them alike.", "unsupported")
    width, height = rig.cameras[LEFT].size
    settings: dict[str, Setting] = {"File.version": '"1.0"', "Camera.type": _CAMERA_TYPES[rig.cameras[LEFT].model]}
    for prefix, camera in (("Camera1", rig.cameras[LEFT]), ("Camera2", rig.cameras[RIGHT])):
        names = ("fx", "fy", "cx", "cy", *COEFFICIENTS[camera.model])
        values = zip(names, camera.intrinsics + camera.distortion, strict=True)
        settings |= {f"{prefix}.{name}": float(value) for name, value in values}
        if camera.model == "kannala_brandt":
            settings |= {f"{prefix}.overlappingBegin": 0, f"{prefix}.overlappingEnd": width - 1}
    settings |= {
        "Camera.width": width,
        "Camera.height": height,
        "Camera.fps": max(round(camera_hz), 1),
        "Camera.RGB": 0,  # Its examples load frames with OpenCV, which gives BGR.
        "Stereo.T_c1_c2": _matrix(invert(rig.require(RIGHT, LEFT))),
        "IMU.Frequency": float(imu_hz),
    }
    if rig.a_from_b(LEFT, IMU) is not None:
        settings["IMU.T_b_c1"] = _matrix(invert(rig.require(LEFT, IMU)))
    settings |= {f"IMU.{_NOISE_KEYS[name]}": value for name, value in rig[IMU].noise.items()}
    return "%YAML:1.0\n" + "".join(f"{key}: {value}\n" for key, value in (settings | _TUNING).items())


def _matrix(pose: Poses) -> str:
    rows = ",\n         ".join(", ".join(map(repr, row)) for row in pose_to_matrix(pose).tolist())
    return f"!!opencv-matrix\n  rows: 4\n  cols: 4\n  dt: f\n  data: [{rows}]"
