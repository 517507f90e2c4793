"""VINS-Fusion's configuration, which names a file of camodocal's for each camera. VINS-Mono has both in one file.

Its four noise values are those of one sample, at a rate that it does not state. So they are written, but not read.
"""

from math import sqrt
from pathlib import Path

import numpy as np

from pyspatial.cameras import Camera
from pyspatial.errors import InputError
from pyspatial.formats.calibration.documents import (
    Camchain,
    Document,
    as_number,
    as_numbers,
    as_pose,
    as_size,
    numbers_at,
    opencv_matrix,
    opencv_yaml,
    read_yaml,
    understanding,
)
from pyspatial.formats.calibration.kalibr import NOISE, camera_entry
from pyspatial.geometry.poses import pose_to_matrix, relative
from pyspatial.model.rig import IMU, LEFT, RIGHT, Rig
from pyspatial.output import inside

FILE = "config.yaml"
MODELS = {"radtan": 4, "kannala_brandt": 4, "mei": 5}

_MIRROR, _DISTORTION, _PROJECTION = "mirror_parameters", "distortion_parameters", "projection_parameters"
_LENSES = {
    "radtan": ("PINHOLE", [(_PROJECTION, "fx fy cx cy"), (_DISTORTION, "k1 k2 p1 p2")]),
    "kannala_brandt": ("KANNALA_BRANDT", [(_PROJECTION, "mu mv u0 v0 k2 k3 k4 k5")]),
    "mei": ("MEI", [(_PROJECTION, "gamma1 gamma2 u0 v0"), (_MIRROR, "xi"), (_DISTORTION, "k1 k2 p1 p2")]),
}
"""camodocal's name for each model, and where it keeps our intrinsics and coefficients, in their order."""
_NO_EXTRINSIC = 2
_TUNING = {
    "g_norm": 9.81,
    "estimate_extrinsic": 0,
    "estimate_td": 0,
    "multiple_thread": 1,
    "max_cnt": 150,
    "min_dist": 30,
    "F_threshold": 1.0,
    "flow_back": 1,
    "show_track": 0,
    "max_solver_time": 0.04,
    "max_num_iterations": 8,
    "keyframe_parallax": 10.0,
    "output_path": ".",
}
"""Keys that no calibration decides, at VINS-Fusion's customary values. It takes an absent one for 0."""


def recognises(document: Document) -> bool:
    return "cam0_calib" in document


def recognises_camera(document: Document) -> bool:
    return "model_type" in document


def read(config: Document, path: Path) -> Camchain:
    camchain: Camchain = {}
    for name in (LEFT, RIGHT) if as_number(config["num_of_cam"]) > 1 else (LEFT,):
        camera = _read_camera(inside(path.parent, config[f"{name}_calib"]))
        if (size := as_size(numbers_at(config, "image_width image_height"))) != camera.size:
            raise InputError(
                f"its pictures are {size[0]}×{size[1]}, and those of {config[f'{name}_calib']} are "
                f"{camera.size[0]}×{camera.size[1]}. Set image_width and image_height alike in both."
            )
        camchain[name] = camera_entry(camera)
    if as_number(config.get("imu", 0)) and as_number(config.get("estimate_extrinsic", 0)) != _NO_EXTRINSIC:
        for name, entry in camchain.items():
            entry |= {"T_imu_cam": config[f"body_T_{name}"], "timeshift_cam_imu": config.get("td", 0)}
    elif RIGHT in camchain and "body_T_cam0" in config:
        right_from_left = relative(as_pose(config["body_T_cam1"]), as_pose(config["body_T_cam0"]))
        camchain[RIGHT]["T_cn_cnm1"] = pose_to_matrix(right_from_left)
    return camchain


def read_cameras(paths: list[Path]) -> Camchain:
    camchain = {f"cam{number}": camera_entry(_read_camera(path)) for number, path in enumerate(paths)}
    config = read_yaml(paths[0])
    with understanding(paths[0], "a VINS-Mono configuration"):
        if "extrinsicRotation" in config and as_number(config.get("estimate_extrinsic", 0)) != _NO_EXTRINSIC:
            rotation = as_numbers(config["extrinsicRotation"]).reshape(3, 3)
            imu_from_cam = np.column_stack([rotation, as_numbers(config["extrinsicTranslation"])])
            camchain[LEFT] |= {"T_imu_cam": imu_from_cam, "timeshift_cam_imu": config.get("td", 0)}
    return camchain


def write(rig: Rig, camera_hz: float, imu_hz: float) -> dict[str, str]:
    width, height = rig.cameras[LEFT].size
    config = {"imu": 1, "num_of_cam": len(rig.cameras), "imu_topic": f"/{IMU}", "td": rig[LEFT].time_offset_s}
    config |= {"image_width": width, "image_height": height}
    files = {}
    for number, (name, camera) in enumerate(rig.cameras.items()):
        files[f"{name}.yaml"] = opencv_yaml(_camera_document(name, camera))
        config |= {
            f"image{number}_topic": f"/{name}/image_raw",
            f"{name}_calib": f"{name}.yaml",
            f"body_T_{name}": opencv_matrix(rig.require(IMU, name), dt="d"),
        }
    for name, key in zip(NOISE, ("gyr_n", "gyr_w", "acc_n", "acc_w"), strict=True):
        config[key] = rig[IMU].noise[name] * sqrt(imu_hz)
    return files | {FILE: opencv_yaml(config | _TUNING)}


def _read_camera(path: Path) -> Camera:
    document = read_yaml(path)
    with understanding(path, "a VINS camera"):
        for model, (kind, groups) in _LENSES.items():
            if document["model_type"].upper() == kind:
                numbers = tuple(number for group, keys in groups for number in numbers_at(document[group], keys))
                size = as_size(numbers_at(document, "image_width image_height"))
                return Camera(model, numbers[:4], numbers[4:] + (0.0,) * (model == "radtan"), size)
        raise InputError(f"{document['model_type']!r} is not supported. Calibrate as PINHOLE, KANNALA_BRANDT or MEI.")


def _camera_document(name: str, camera: Camera) -> Document:
    (kind, groups), numbers = _LENSES[camera.model], map(float, camera.intrinsics + camera.distortion)
    document = {"model_type": kind, "camera_name": name, "image_width": camera.size[0], "image_height": camera.size[1]}
    return document | {group: {key: next(numbers) for key in keys.split()} for group, keys in groups}
