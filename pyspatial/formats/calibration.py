"""A rig's calibration. Every format is first put into the shape of Kalibr's camchain, which is parsed once."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from pyspatial.cameras import Camera, Cameras
from pyspatial.errors import InputError, PyspatialError, reading
from pyspatial.geometry.poses import IDENTITY, compose, invert, matrix_to_pose, pose_to_matrix, relative
from pyspatial.model.rig import IMU, LEFT, RIGHT, Rig, Sensor
from pyspatial.output import inside, is_litter
from pyspatial.schema import Floats, Poses, StrPath

CalibrationFiles = StrPath | Iterable[StrPath] | None
Camchain = dict[str, Any]

MAX_YAML_BYTES = 1 << 20
NOISE = ("gyroscope_noise_density", "gyroscope_random_walk", "accelerometer_noise_density", "accelerometer_random_walk")
_SENSORS = ("cam0", "cam1", "imu0")
_OPENVINS_LINKS = ("relative_config_imu", "relative_config_imucam")
_MODELS = {
    **dict.fromkeys(("radtan", "radial-tangential", "plumb-bob", "none"), "radtan"),
    **dict.fromkeys(("equidistant", "equi", "kannala-brandt"), "kannala_brandt"),
}


def as_camchain(rig: Rig) -> Camchain:
    camchain: Camchain = {}
    for name, camera in rig.cameras.items():
        camchain[name] = {
            "camera_model": "pinhole",
            "intrinsics": list(camera.intrinsics),
            "distortion_model": "radtan" if camera.model == "radtan" else "equidistant",
            "distortion_coeffs": list(camera.distortion if any(camera.distortion[4:]) else camera.distortion[:4]),
            "resolution": list(camera.size),
            "timeshift_cam_imu": rig[name].time_offset_s,
        }
        for key, other in (("T_cn_cnm1", LEFT), ("T_cam_imu", IMU)):
            if other != name and (pose := rig.a_from_b(name, other)) is not None:
                camchain[name][key] = pose_to_matrix(pose).tolist()
    return camchain | ({IMU: dict(rig[IMU].noise)} if rig[IMU].noise else {})


def read_rig(files: CalibrationFiles, own: Callable[[], Camchain] = dict, owner: Path | None = None) -> Rig | None:
    """The rig that `files` describe, or else the `own` camchain of the recording at `owner`.

    The cameras come from one of the two, and the IMU's noise may come from the other.
    """
    paths = [Path(files)] if isinstance(files, str | os.PathLike) else [Path(file) for file in files or ()]
    if "cam0" in (camchain := read_camchain(paths)):
        with suppress(PyspatialError):
            camchain.setdefault("imu0", own().get("imu0", {}))
    else:
        camchain = own() | camchain
    if not (paths or "cam0" in camchain):
        return None
    with understanding(", ".join(map(str, paths)) or owner):
        return _parse(camchain)


def read_camchain(paths: list[Path]) -> Camchain:
    """Kalibr and OpenVINS keep the IMU's noise in a file of its own, which is found if it lies alongside."""
    sensors = [path for path in paths if {"T_BS", "sensor_type"} <= read_yaml(path).keys()]
    camchain = read_sensor_files(_assign_sensors(sensors))
    for path in paths:
        camchain |= {} if path in sensors else _read_file(path)
    if paths and "imu0" not in camchain:
        found = []
        for sibling in paths[0].parent.glob("*imu*.y*ml"):
            if not is_litter(sibling.name):
                read_yaml(sibling)  # One that is damaged must not pass for one of another kind.
                with suppress(PyspatialError):
                    found.append(_read_file(sibling).get("imu0"))
        if len(noises := [noise for noise in found if noise]) == 1:
            camchain["imu0"] = noises[0]
    return camchain


def find_sensor_files(mav0: Path) -> dict[str, Path]:
    return {name: path for name in _SENSORS if (path := mav0 / name / "sensor.yaml").is_file()}


def read_sensor_files(paths: dict[str, Path]) -> Camchain:
    """EuRoC's files, one a sensor. `T_BS` takes a sensor's points to the body's frame."""
    sensors = {name: read_yaml(path) for name, path in paths.items()}
    body_from_imu = sensors.get("imu0", {}).get("T_BS", np.eye(4))
    for name in sensors.keys() - {"imu0"}:
        with understanding(paths[name]):
            sensor = sensors[name]
            sensor["T_cam_imu"] = pose_to_matrix(relative(as_pose(sensor["T_BS"]), as_pose(body_from_imu)))
            sensor["distortion_coeffs"] = sensor["distortion_coefficients"]
    return sensors


def read_yaml(path: Path) -> dict[str, Any]:
    """A YAML mapping, in OpenCV's dialect too. Every value is text: YAML 1.1 would take `1e-5` for that anyway."""
    import yaml

    if path.is_dir():
        raise InputError(f"{path}: is a folder. Give the calibration's YAML file.", "bad-calibration")
    with reading(path, "YAML", yaml.YAMLError, RecursionError):
        if path.stat().st_size > MAX_YAML_BYTES:
            raise ValueError("it is past the 1 MiB limit for a calibration")
        text = re.sub(r"(?m)^%YAML[: ].*", "", path.read_text("utf-8-sig"))
        if sum(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)) > 16:
            raise ValueError("it is past the limit of 16 aliases")
        if not isinstance(document := yaml.load(text, yaml.BaseLoader), dict):
            raise ValueError("it holds no keys")
    return document


@contextmanager
def understanding(place: object) -> Iterator[None]:
    """Name the calibration at `place` in whatever its content makes go wrong."""
    try:
        yield
    except PyspatialError as error:
        raise InputError(f"{place}: {error}", "bad-calibration") from error
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(
            f"{place}: not a stereo calibration: {cause}. Give --calibration a Kalibr or OpenVINS camchain, "
            "or a EuRoC sensor.yaml.",
            "bad-calibration",
        ) from error


def as_numbers(value: Any) -> Floats:
    """A list, a list of rows or an OpenCV matrix, flat."""
    numbers = np.asarray(value["data"] if isinstance(value, dict) else value, np.float64).ravel()
    if not np.isfinite(numbers).all():
        raise ValueError("a number is not finite")
    return numbers


def as_pose(matrix: Any) -> Poses:
    return matrix_to_pose(as_numbers(matrix).reshape(-1, 4), place=lambda _: "a transform")


def _assign_sensors(paths: list[Path]) -> dict[str, Path]:
    """A file in an ASL tree is its folder's sensor, and brings in the others. Loose cameras come left first."""
    brought: dict[str, Path] = {}
    named: dict[str, Path] = {}
    for path in paths:
        if (folder := path.absolute().parent).name in _SENSORS:
            brought, name = find_sensor_files(folder.parent) | brought, folder.name
        else:
            name = "imu0" if read_yaml(path)["sensor_type"] == "imu" else "cam1" if "cam0" in named else "cam0"
        if named.setdefault(name, path) != path:
            raise InputError(f"{path}: is a second file for {name}. Give one for each sensor.", "bad-calibration")
    return brought | named


def _read_file(path: Path) -> Camchain:
    document = read_yaml(path)
    linked = [inside(path.parent, str(document[key])) for key in _OPENVINS_LINKS if key in document]
    camchain: Camchain = {}
    for part in map(read_yaml, linked) if linked else [document]:
        camchain |= {"imu0": part} if NOISE[0] in part else part
    if not camchain.keys() & {"cam0", "imu0"}:
        with understanding(path):
            raise KeyError("cam0")
    return camchain


def _parse(camchain: Camchain) -> Rig:
    left, right = camchain["cam0"], camchain["cam1"]
    cameras = _camera("cam0", left), _camera("cam1", right)
    left_from_imu, right_from_imu = _cam_from_imu(left), _cam_from_imu(right)
    if "T_cn_cnm1" in right or left_from_imu is None or right_from_imu is None:
        right_from_left = as_pose(right["T_cn_cnm1"])
    else:
        right_from_left = compose(right_from_imu, invert(left_from_imu))
    imu = camchain.get("imu0", {})
    noise = {key: as_numbers(imu[key]).item() for key in NOISE if key in imu}
    time_offset_s = as_numbers(left.get("timeshift_cam_imu", 0)).item()
    # The body is the left camera, which is placed even where the IMU is not.
    return Rig(
        {
            LEFT: Sensor(Cameras.of(cameras[0]), IDENTITY, time_offset_s),
            RIGHT: Sensor(Cameras.of(cameras[1]), right_from_left, time_offset_s),
            IMU: Sensor(sensor_from_body=None if left_from_imu is None else invert(left_from_imu), noise=noise),
        }
    )


def _cam_from_imu(camera: dict[str, Any]) -> Poses | None:
    if "T_cam_imu" in camera:
        return as_pose(camera["T_cam_imu"])
    return invert(as_pose(camera["T_imu_cam"])) if "T_imu_cam" in camera else None


def _camera(name: str, camera: dict[str, Any]) -> Camera:
    projection, distortion = camera["camera_model"].lower(), camera.get("distortion_model", "none").lower()
    model = _MODELS.get(distortion.replace("_", "-"))
    if projection != "pinhole" or model is None:
        raise InputError(
            f"{name} has the model {projection!r} with {distortion!r} distortion, which is not supported. "
            "Calibrate it as pinhole-radtan or pinhole-equi."
        )
    if distortion == "none" and as_numbers(camera.get("distortion_coeffs", [])).any():
        raise InputError(f"{name} has distortion_coeffs, but no distortion_model. Add it: radtan or equidistant.")
    coefficients = [0.0] * 5 if distortion == "none" else as_numbers(camera["distortion_coeffs"]).tolist()
    if model == "radtan" and len(coefficients) == 4:
        coefficients.append(0.0)
    if model == "radtan" and any(abs(tangential) >= 1 for tangential in coefficients[2:4]):
        raise InputError(f"{name} has p1, p2 = {coefficients[2:4]}, which no lens has. Look for a decimal comma.")
    width, height = map(int, as_numbers(camera["resolution"]))
    return Camera(model, tuple(as_numbers(camera["intrinsics"]).tolist()), tuple(coefficients), (width, height))
