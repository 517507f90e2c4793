"""EuRoC's `sensor.yaml` and Kimera's parameter files: one a sensor. `T_BS` takes its points to the body's frame."""

from pathlib import Path

import numpy as np

from pyspatial.errors import InputError
from pyspatial.formats.calibration.documents import (
    Camchain,
    Document,
    as_pose,
    opencv_matrix,
    opencv_yaml,
    read_yaml,
    understanding,
)
from pyspatial.formats.calibration.kalibr import camera_entry, camera_names
from pyspatial.geometry.poses import IDENTITY, pose_to_matrix, relative
from pyspatial.model.rig import IMU, LEFT, RIGHT, Rig
from pyspatial.reads import note_files, recorded

SENSOR = "sensor.yaml"
_KIMERA = {"LeftCameraParams.yaml": LEFT, "RightCameraParams.yaml": RIGHT, "ImuParams.yaml": IMU}


def recognises(document: Document) -> bool:
    return "T_BS" in document


def read(paths: list[Path]) -> Camchain:
    """A file in its usual place brings in the others. Loose cameras count in the order given."""
    brought: dict[str, Path] = {}
    named: dict[str, Path] = {}
    for path in paths:
        folder = path.absolute().parent
        if path.name in _KIMERA:
            name = _KIMERA[path.name]
            note_files(folder / file for file in _KIMERA)
            brought = {sensor: folder / file for file, sensor in _KIMERA.items() if (folder / file).is_file()} | brought
        elif folder.name == IMU or (folder.name.startswith("cam") and folder.name[3:].isdecimal()):
            brought, name = find_sensor_files(folder.parent) | brought, folder.name
        else:
            name = f"cam{len(camera_names(named))}" if "intrinsics" in read_yaml(path) else IMU
        if named.setdefault(name, path) != path:
            raise InputError(f"{path}: is a second file for {name}. Give one for each sensor.", "bad-calibration")
    return read_sensor_files(brought | named)


@recorded
def find_sensor_files(mav0: Path) -> dict[str, Path]:
    return {path.parent.name: path for name in ("cam[0-9]", IMU) for path in sorted(mav0.glob(f"{name}/{SENSOR}"))}


def read_sensor_files(paths: dict[str, Path]) -> Camchain:
    sensors = {name: read_yaml(path) for name, path in paths.items()}
    imu = sensors.get(IMU, {})
    for name in sorted(sensors.keys() - {IMU}):
        with understanding(paths[name], "a EuRoC or Kimera camera"):
            sensor = sensors[name]
            sensor["T_cam_imu"] = pose_to_matrix(relative(as_pose(sensor["T_BS"]), as_pose(imu.get("T_BS", np.eye(4)))))
            sensor["distortion_coeffs"] = sensor["distortion_coefficients"]
            if "imu_time_shift" in imu:
                sensor["timeshift_cam_imu"] = imu["imu_time_shift"]
    return sensors


def write(rig: Rig, camera_hz: float, imu_hz: float | None) -> dict[str, str]:
    """The files below `mav0`, or none unless every camera is placed. The body is the IMU, or else the first camera."""
    body, sensors = LEFT if imu_hz is None else IMU, {}
    if any(rig.a_from_b(body, name) is None for name in rig.cameras):
        return {}
    if body == IMU:
        sensors[IMU] = {"sensor_type": "imu", "T_BS": opencv_matrix(IDENTITY), "rate_hz": imu_hz, **rig[IMU].noise}
    for name, camera in rig.cameras.items():
        entry = camera_entry(camera)
        entry["distortion_model"] = entry["distortion_model"].replace("radtan", "radial-tangential")
        entry["distortion_coefficients"] = entry.pop("distortion_coeffs")
        sensors[name] = {
            "sensor_type": "camera",
            "T_BS": opencv_matrix(rig.require(body, name)),
            "rate_hz": camera_hz,
            **entry,
            "timeshift_cam_imu": rig[name].time_offset_s,
        }
    return {f"{name}/{SENSOR}": opencv_yaml(sensor) for name, sensor in sensors.items()}
