"""The configuration of OKVIS and OKVIS2. `T_SC` takes a camera's points to the IMU's frame."""

from pathlib import Path

from pyspatial.formats.calibration.documents import Camchain, Document, as_number
from pyspatial.formats.calibration.kalibr import noise_entry, pinhole_entry
from pyspatial.model.rig import IMU


def recognises(document: Document) -> bool:
    return "cameras" in document


def read(document: Document, _: Path) -> Camchain:
    imu = document.get("imu_params") or document.get("imu_parameters", {})
    delay_s = document.get("imageDelay") or document.get("camera_parameters", {}).get("image_delay", 0)
    camchain = {IMU: noise_entry(imu, ("sigma_g_c", "sigma_gw_c", "sigma_a_c", "sigma_aw_c", "imu_rate"))}
    for number, camera in enumerate(document["cameras"]):
        intrinsics = [*camera["focal_length"], *camera["principal_point"]]
        lens = camera["distortion_type"], camera["distortion_coefficients"], camera["image_dimension"]
        placing = {"T_imu_cam": camera["T_SC"], "timeshift_cam_imu": 0.0 - as_number(delay_s)}
        camchain[f"cam{number}"] = pinhole_entry(intrinsics, *lens) | placing
    return camchain
