"""Kalibr's camchain, to and from a `Rig`. The body is the first camera, which is placed even where the IMU is not."""

from collections.abc import Iterator, Sequence
from itertools import count, pairwise, takewhile
from typing import Any

import numpy as np

from pyspatial.cameras import Camera, Cameras
from pyspatial.errors import InputError
from pyspatial.formats.calibration.documents import Camchain, Document, as_number, as_numbers, as_pose, as_size
from pyspatial.geometry.poses import IDENTITY, compose, invert, pose_to_matrix, relative, rotation_angle
from pyspatial.model.rig import IMU, Rig, Sensor
from pyspatial.schema import Poses

NOISE = ("gyroscope_noise_density", "gyroscope_random_walk", "accelerometer_noise_density", "accelerometer_random_walk")
MAX_CONTRADICTION_DEG, MAX_CONTRADICTION_M = 0.1, 0.001
"""Kalibr's own two ways to one transform agree to the last digit, and rounding to four places stays within these."""

_RADTAN = ("radtan", "radial-tangential", "radialtangential", "plumb-bob", "rational-polynomial", "radialtangential8")
_EQUIDISTANT = ("equidistant", "equi", "kannala-brandt", "fisheye")
_SPHERES = {"ds": "double_sphere", "eucm": "eucm"}


def recognises(document: Document) -> bool:
    return bool(document.keys() & {"cam0", IMU, NOISE[0]})


def as_chain(document: Document) -> Camchain:
    """Kalibr takes an IMU's file with its keys at the top, and writes one with them under `imu0`."""
    return {IMU: document} if NOISE[0] in document else document


def camera_names(camchain: Camchain) -> list[str]:
    return list(takewhile(camchain.__contains__, map("cam{}".format, count())))


def parse_rig(camchain: Camchain) -> Rig:
    sensors: dict[str, Sensor] = {}
    previous = imu_from_body = None
    for name in camera_names(camchain):
        entry = camchain[name]
        cam_from_imu, cam_from_body = _cam_from_imu(entry), None
        if previous is None:
            cam_from_body = IDENTITY
        elif "T_cn_cnm1" in entry and previous.sensor_from_body is not None:
            cam_from_body = compose(as_pose(entry["T_cn_cnm1"]), previous.sensor_from_body)
        elif cam_from_imu is not None and imu_from_body is not None:
            cam_from_body = compose(cam_from_imu, imu_from_body)
        if imu_from_body is None and cam_from_imu is not None and cam_from_body is not None:
            imu_from_body = relative(cam_from_imu, cam_from_body)
        offset_s = as_number(entry.get("timeshift_cam_imu", previous.time_offset_s if previous else 0))
        sensors[name] = previous = Sensor(Cameras.of(parse_camera(name, entry)), cam_from_body, offset_s)
    imu = camchain.get(IMU, {})
    noise = {key: as_number(imu[key]) for key in NOISE if key in imu}
    return Rig(sensors | {IMU: Sensor(sensor_from_body=imu_from_body, noise=noise)})


def contradictions(camchain: Camchain) -> Iterator[str]:
    """Systems differ in which of the keys they read, so they would run on different rigs."""
    names, claims = camera_names(camchain), []
    for name in names:
        if {"T_cam_imu", "T_imu_cam"} <= (entry := camchain[name]).keys():
            inverse = invert(as_pose(entry["T_imu_cam"]))
            claims.append((f"{name}'s T_cam_imu", "the inverse of its T_imu_cam", as_pose(entry["T_cam_imu"]), inverse))
    for previous, name in pairwise(names):
        ends = _cam_from_imu(camchain[name]), _cam_from_imu(camchain[previous])
        if "T_cn_cnm1" in camchain[name] and ends[0] is not None and ends[1] is not None:
            stated, implied = as_pose(camchain[name]["T_cn_cnm1"]), compose(ends[0], invert(ends[1]))
            claims.append((f"{name}'s T_cn_cnm1", f"what T_cam_imu of {previous} and {name} give", stated, implied))
    for first, second, stated, implied in claims:
        apart = relative(stated, implied)
        degrees, metres = np.degrees(rotation_angle(apart)), np.linalg.norm(apart[:3])
        if degrees > MAX_CONTRADICTION_DEG or metres > MAX_CONTRADICTION_M:
            yield f"{first} is {degrees:.2f}° and {metres * 1e3:.1f} mm from {second}. Delete the one that is wrong."


def as_camchain(rig: Rig) -> Camchain:
    camchain: Camchain = {}
    previous = None
    for name, camera in rig.cameras.items():
        camchain[name] = camera_entry(camera) | {"timeshift_cam_imu": rig[name].time_offset_s}
        for key, other in (("T_cn_cnm1", previous), ("T_cam_imu", IMU)):
            if other and (pose := rig.a_from_b(name, other)) is not None:
                camchain[name][key] = pose_to_matrix(pose).tolist()
        previous = name
    return camchain | ({IMU: dict(rig[IMU].noise)} if rig[IMU].noise else {})


def camera_entry(camera: Camera) -> Document:
    """Kalibr lists the parameters of a sphere model among the intrinsics, before the focal lengths."""
    projection, distortion, leading = {
        "radtan": ("pinhole", "radtan", 0),
        "rational": ("pinhole", "rational_polynomial", 0),
        "kannala_brandt": ("pinhole", "equidistant", 0),
        "double_sphere": ("ds", "none", 2),
        "eucm": ("eucm", "none", 2),
        "mei": ("omni", "radtan", 1),
    }[camera.model]
    coefficients = camera.distortion[leading:]
    return {
        "camera_model": projection,
        "intrinsics": [*camera.distortion[:leading], *camera.intrinsics],
        "distortion_model": distortion,
        "distortion_coeffs": list(coefficients if any(coefficients[4:]) else coefficients[:4]),
        "resolution": list(camera.size),
    }


def pinhole_entry(intrinsics: Any, distortion_model: str, coefficients: Any, size: Any) -> Document:
    """For the readers of other systems, which need not translate the name of a distortion."""
    return {
        "camera_model": "pinhole",
        "intrinsics": intrinsics,
        "distortion_model": distortion_model,
        "distortion_coeffs": coefficients,
        "resolution": size,
    }


def noise_entry(document: Document, keys: Sequence[str]) -> Document:
    """`keys` are another system's names for `NOISE` and the rate. Of a value for each axis, the largest is kept."""
    named = zip((*NOISE, "update_rate"), keys, strict=True)
    return {name: as_numbers(document[key]).max() for name, key in named if key in document}


def parse_camera(name: str, entry: Document) -> Camera:
    projection, distortion = entry["camera_model"].lower(), entry.get("distortion_model", "none").lower()
    kind = distortion.replace("_", "-")
    numbers, size = tuple(as_numbers(entry["intrinsics"]).tolist()), as_size(entry["resolution"])
    given = as_numbers(entry.get("distortion_coeffs", []) if kind == "none" else entry["distortion_coeffs"]).tolist()
    if kind == "none" and any(given):
        raise InputError(f"{name} has distortion_coeffs, but no distortion_model. Add it: radtan or equidistant.")
    if projection in _SPHERES and kind == "none":
        return Camera(_SPHERES[projection], numbers[2:], numbers[:2], size)
    if projection == "pinhole" and kind in _EQUIDISTANT:
        return Camera("kannala_brandt", numbers, _sized(given, 4), size)
    is_rational = len(given) >= 8 and any(given[5:])
    if projection == "pinhole" and kind in _RADTAN and is_rational and not any(given[8:]):
        return Camera("rational", numbers, _sized(given, 8), size)
    if projection in ("pinhole", "omni") and kind in (*_RADTAN, "none") and not is_rational:
        given = [0.0] * 4 if kind == "none" else given
        if any(abs(tangential) >= 1 for tangential in given[2:4]):
            raise InputError(f"{name} has p1, p2 = {given[2:4]}, which no lens has. Look for a decimal comma.")
        if projection == "omni":
            return Camera("mei", numbers[1:], (numbers[0], *_sized(given, 4)), size)
        return Camera("radtan", numbers, _sized([*given, 0.0] if len(given) == 4 else given, 5), size)
    raise InputError(
        f"{name} has the model {projection!r} with {distortion!r} distortion of {len(given)} coefficients, which is "
        "not supported. Use its rectified images, or calibrate it as pinhole-radtan, pinhole-equi, omni-radtan, "
        "ds-none or eucm-none.",
        "unsupported",
    )


def _sized(coefficients: list[float], length: int) -> tuple[float, ...]:
    """Drivers pad their lists with zeros. Anything else that is too long is left for `Camera` to refuse."""
    return tuple(coefficients if np.any(coefficients[length:]) else coefficients[:length])


def _cam_from_imu(entry: Document) -> Poses | None:
    if "T_cam_imu" in entry:
        return as_pose(entry["T_cam_imu"])
    return invert(as_pose(entry["T_imu_cam"])) if "T_imu_cam" in entry else None
