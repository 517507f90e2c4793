"""COLMAP's camera models, to and from intrinsics and a distortion."""

from typing import NamedTuple

import numpy as np

from pyspatial.cameras import COEFFICIENTS, Cameras
from pyspatial.errors import InputError
from pyspatial.geometry.pinhole import CENTRE_TO_CORNER
from pyspatial.model.trajectory import Trajectory
from pyspatial.schema import INTRINSICS

MODELS = {
    "SIMPLE_PINHOLE": "f cx cy",
    "PINHOLE": "fx fy cx cy",
    "SIMPLE_RADIAL": "f cx cy k1",
    "RADIAL": "f cx cy k1 k2",
    "OPENCV": "fx fy cx cy k1 k2 p1 p2",
    "OPENCV_FISHEYE": "fx fy cx cy k1 k2 k3 k4",
    "FULL_OPENCV": "fx fy cx cy k1 k2 p1 p2 k3 k4 k5 k6",
    "FOV": "fx fy cx cy omega",
    "SIMPLE_RADIAL_FISHEYE": "f cx cy k1",
    "RADIAL_FISHEYE": "f cx cy k1 k2",
    "THIN_PRISM_FISHEYE": "fx fy cx cy k1 k2 p1 p2 k3 k4 sx1 sy1",
    "RAD_TAN_THIN_PRISM_FISHEYE": "fx fy cx cy k1 k2 k3 k4 k5 k6 p1 p2 s1 s2 s3 s4",
    "SIMPLE_DIVISION": "f cx cy division",
    "DIVISION": "fx fy cx cy division",
    "SIMPLE_FISHEYE": "f cx cy",
    "FISHEYE": "fx fy cx cy",
    "EUCM": "fx fy cx cy alpha beta",
    "EQUIRECTANGULAR": "w h",
}
"""Each model's parameters, in the order of the models' numbers in a binary file."""


class ColmapCamera(NamedTuple):
    model: str
    width: int
    height: int
    params: list[float]


UNKNOWN = ColmapCamera("PINHOLE", 0, 0, [0.0] * 4)
"""An image must have a camera. This one cannot be mistaken for a real one."""


def per_frame(cameras: dict[int, ColmapCamera], camera_ids: list[int]) -> Cameras:
    """A distortion that none of our models holds keeps COLMAP's name for it, and has no coefficients."""
    ids, of_frame = np.unique(camera_ids, return_inverse=True)
    used = [cameras[camera_id] for camera_id in ids.tolist()]
    return Cameras() if UNKNOWN in used else _as_cameras(used).take(of_frame)


def _as_cameras(used: list[ColmapCamera]) -> Cameras:
    params, size = list(map(_named_params, used)), np.array([(camera.width, camera.height) for camera in used])
    models = sorted({camera.model for camera in used})
    if not all("cx" in named for named in params):
        return Cameras(None, size, ", ".join(models))
    intrinsics = np.array([[named.get(name, named.get("f")) for name in INTRINSICS] for named in params])
    intrinsics = intrinsics - CENTRE_TO_CORNER
    fisheye = ["FISHEYE" in model for model in models]
    bending = {name for named in params for name, value in named.items() if value} - {"f", *INTRINSICS}
    is_rational = bending & {"k4", "k5", "k6"}
    ours = "kannala_brandt" if any(fisheye) else "rational" if is_rational else "radtan"
    if any(fisheye) != all(fisheye) or not bending <= set(COEFFICIENTS[ours]):
        return Cameras(intrinsics, size, ", ".join(models))
    distortion = np.array([[named.get(name, 0.0) for name in COEFFICIENTS[ours]] for named in params])
    return Cameras(intrinsics, size, ours, distortion) if bending or any(fisheye) else Cameras(intrinsics, size)


def distinct(trajectory: Trajectory) -> tuple[list[ColmapCamera], list[int]]:
    """The cameras, and which of them, counted from 1, took each frame."""
    intrinsics, distortion = trajectory.cameras.from_corner(), trajectory.cameras.distortion
    if intrinsics is None:
        return [UNKNOWN], [1] * len(trajectory)
    if trajectory.cameras.size is None:
        raise InputError(
            "COLMAP's cameras have a size, and the source's is not known. Give --size WxH.", "missing-size"
        )
    if distortion is None:
        model, distortion = "PINHOLE", np.empty((len(trajectory), 0))
    elif trajectory.cameras.model == "kannala_brandt":
        model = "OPENCV_FISHEYE"
    elif distortion[:, 4:].any():
        model, distortion = "FULL_OPENCV", np.pad(distortion, [(0, 0), (0, 8 - distortion.shape[1])])
    else:
        model, distortion = "OPENCV", distortion[:, :4]
    numbers: dict[tuple[float, ...], int] = {}
    rows = map(tuple, np.hstack([trajectory.cameras.size, intrinsics, distortion]).tolist())
    camera_ids = [numbers.setdefault(row, len(numbers) + 1) for row in rows]
    return [ColmapCamera(model, int(width), int(height), params) for width, height, *params in numbers], camera_ids


def _named_params(camera: ColmapCamera) -> dict[str, float]:
    if camera.model not in MODELS:
        return {}
    if len(names := MODELS[camera.model].split()) != len(camera.params):
        raise ValueError(f"a {camera.model} camera has {len(names)} parameters, not {len(camera.params)}")
    return dict(zip(names, camera.params, strict=True))
