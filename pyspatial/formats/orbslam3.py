"""ORB-SLAM3's settings file, version 1.0."""

from pyspatial.errors import InputError
from pyspatial.formats.calibration import NOISE, Rig
from pyspatial.geometry.cameras import COEFFICIENTS
from pyspatial.geometry.poses import invert, pose_to_matrix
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
    if (rig.left.model, rig.left.size) != (rig.right.model, rig.right.size):
        raise InputError("ORB-SLAM3 takes one model and size for both cameras. Calibrate them alike.", "unsupported")
    width, height = rig.left.size
    settings: dict[str, Setting] = {"File.version": '"1.0"', "Camera.type": _CAMERA_TYPES[rig.left.model]}
    for prefix, camera in (("Camera1", rig.left), ("Camera2", rig.right)):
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
        "Stereo.T_c1_c2": _matrix(invert(rig.right_from_left)),
        "IMU.Frequency": float(imu_hz),
    }
    if rig.left_from_imu is not None:
        settings["IMU.T_b_c1"] = _matrix(invert(rig.left_from_imu))
    settings |= {f"IMU.{_NOISE_KEYS[name]}": value for name, value in rig.imu_noise.items()}
    return "%YAML:1.0\n" + "".join(f"{key}: {value}\n" for key, value in (settings | _TUNING).items())


def _matrix(pose: Poses) -> str:
    rows = ",\n         ".join(", ".join(map(repr, row)) for row in pose_to_matrix(pose).tolist())
    return f"!!opencv-matrix\n  rows: 4\n  cols: 4\n  dt: f\n  data: [{rows}]"
