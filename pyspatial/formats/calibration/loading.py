"""A rig from the files that a user names. Each file's system is told from its keys."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pyspatial.errors import InputError, PyspatialError
from pyspatial.formats.calibration import basalt, euroc, kalibr, okvis, openvins, orbslam3, ros, vins
from pyspatial.formats.calibration.documents import Camchain, Document, as_number, read_yaml, understanding
from pyspatial.model.rig import IMU, LEFT, Rig
from pyspatial.output import is_litter
from pyspatial.reads import recorded
from pyspatial.schema import CalibrationFiles

_Recognises = Callable[[Document], bool]

_SENSOR_FILES: list[tuple[_Recognises, Callable[[list[Path]], Camchain]]] = [
    (euroc.recognises, euroc.read),
    (ros.recognises, ros.read),
    (vins.recognises_camera, vins.read_cameras),
]
"""Systems with a file for each sensor, which are read together."""
_RIG_FILES: dict[str, tuple[_Recognises, Callable[[Document, Path], Camchain]]] = {
    "OpenVINS": (openvins.recognises, openvins.read),
    "Kalibr": (kalibr.recognises, lambda document, _: kalibr.as_chain(document)),
    "Basalt": (basalt.recognises, basalt.read),
    "ORB-SLAM3": (orbslam3.recognises, orbslam3.read),
    "VINS-Fusion": (vins.recognises, vins.read),
    "OKVIS": (okvis.recognises, okvis.read),
}


def read_rig(files: CalibrationFiles, own: Callable[[], Camchain] = dict, owner: Path | None = None) -> Rig | None:
    """The rig that `files` describe, or else the `own` camchain of the recording at `owner`.

    The cameras come from one of the two, and the IMU's noise may come from the other.
    """
    if LEFT in (camchain := read_camchain(paths := as_paths(files))):
        with suppress(PyspatialError):
            camchain.setdefault(IMU, own().get(IMU, {}))
    else:
        camchain = own() | camchain
    if not (paths or LEFT in camchain):
        return None
    with understanding(place := ", ".join(map(str, paths)) or owner):
        contradictions = tuple(f"{place}: {message}" for message in kalibr.contradictions(camchain))
        return replace(kalibr.parse_rig(camchain), contradictions=contradictions)


def as_paths(files: CalibrationFiles) -> list[Path]:
    return [Path(files)] if isinstance(files, str | os.PathLike) else [Path(file) for file in files or ()]


def stated_rates(paths: list[Path]) -> tuple[float, float]:
    """Of the first camera and of the IMU, or 0 where the files give none."""
    camchain = read_camchain(paths)
    with understanding(paths[0]):
        camera, imu = camchain.get(LEFT, {}), camchain.get(IMU, {})
        return as_number(camera.get("rate_hz", 0)), as_number(imu.get("update_rate", imu.get("rate_hz", 0)))


def read_camchain(paths: list[Path]) -> Camchain:
    """Kalibr and OpenVINS keep the IMU's noise in a file of its own, which is found if it lies alongside."""
    documents, parts = {path: read_yaml(path) for path in paths}, []
    for recognises, read in _SENSOR_FILES:
        if theirs := [path for path, document in documents.items() if recognises(document)]:
            parts.append(read(theirs))
            documents = {path: document for path, document in documents.items() if path not in theirs}
    camchain: Camchain = {}
    for part in parts + [_read_rig_file(document, path) for path, document in documents.items()]:
        if LEFT in part and LEFT in camchain:
            raise InputError(
                f"{', '.join(map(str, paths))}: more than one of them describes the cameras. Give one calibration.",
                "bad-calibration",
            )
        camchain |= {name: entry for name, entry in part.items() if entry}
    if paths and IMU not in camchain and len(noises := _noises_beside(paths[0])) == 1:
        camchain[IMU] = noises[0]
    return camchain


def _read_rig_file(document: Document, path: Path) -> Camchain:
    for system, (recognises, read) in _RIG_FILES.items():
        if recognises(document):
            with understanding(path, f"a calibration of {system}'s"):
                return read(document, path)
    raise InputError(
        f"{path}: has none of the keys of a calibration. Give --calibration one of {', '.join(_RIG_FILES)}, Kimera, "
        "EuRoC or ROS.",
        "bad-calibration",
    )


def _noises_beside(path: Path) -> list[Document]:
    return [noise for file in _imu_files(path.parent) if (noise := kalibr.as_chain(read_yaml(file)).get(IMU))]


@recorded
def _imu_files(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.glob("*imu*.y*ml")) if not is_litter(path.name)]
