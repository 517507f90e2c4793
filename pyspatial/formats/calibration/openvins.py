"""OpenVINS's `estimator_config.yaml`, and the two files in Kalibr's shape that it names."""

from pathlib import Path

import numpy as np

from pyspatial.errors import InputError
from pyspatial.formats.calibration.documents import Camchain, Document, as_number, opencv_yaml, read_yaml
from pyspatial.formats.calibration.kalibr import as_camchain, as_chain, camera_names
from pyspatial.model.rig import IMU, LEFT, RIGHT, Rig
from pyspatial.output import inside

FILE = "estimator_config.yaml"
MODELS = {"radtan": 4, "kannala_brandt": 4}

_LINKS = {"relative_config_imu": "kalibr_imu_chain.yaml", "relative_config_imucam": "kalibr_imucam_chain.yaml"}
_IDEAL_IMU = {
    "model": "kalibr",
    **dict.fromkeys(("Tw", "Ta", "R_IMUtoGYRO", "R_IMUtoACC"), np.eye(3).tolist()),
    "Tg": np.zeros((3, 3)).tolist(),
}
_SETTINGS = Path(__file__).with_name("openvins_settings.yaml")


def recognises(document: Document) -> bool:
    return bool(document.keys() & _LINKS.keys())


def read(config: Document, path: Path) -> Camchain:
    camchain: Camchain = {}
    for key in filter(config.__contains__, _LINKS):
        camchain |= as_chain(read_yaml(inside(path.parent, config[key])))
    if (wanted := as_number(config.get("max_cameras", 0))) > (found := len(camera_names(camchain))):
        raise InputError(f"max_cameras is {wanted:g}, and its camchain has {found}. Lower it, or add the cameras.")
    return camchain


def write(rig: Rig, camera_hz: float, imu_hz: float) -> dict[str, str]:
    camchain = as_camchain(rig)
    imu = camchain.pop(IMU) | {"rostopic": f"/{IMU}", "update_rate": imu_hz} | _IDEAL_IMU
    for name, entry in camchain.items():
        entry["rostopic"] = f"/{name}/image_raw"
    config = {
        "max_cameras": len(camchain),
        "use_stereo": rig.overlap(LEFT, RIGHT),
        "track_frequency": camera_hz + 1.0,  # It drops a frame that comes sooner than this allows.
        **_LINKS,
    }
    texts = opencv_yaml(config) + _SETTINGS.read_text("utf-8"), opencv_yaml({IMU: imu}), opencv_yaml(camchain)
    return dict(zip([FILE, *_LINKS.values()], texts, strict=True))
