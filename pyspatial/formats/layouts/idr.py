"""The `cameras.npz` of IDR, NeuS and MonoSDF, as `code/datasets/scene_dataset.py` of autonomousvision/monosdf reads it.

Picture i is taken by the projection `world_mat_i @ scale_mat_i`, whose world has the object in the unit sphere.
Their masks mark that object, and MonoSDF's depth is a network's guess without a scale, so neither is read.
"""

import re
from pathlib import Path

import numpy as np

from pyspatial.cameras import Cameras
from pyspatial.errors import InputError, reading
from pyspatial.formats.format import Format
from pyspatial.formats.layouts.beside import PICTURES, first_pictures, on_pictures, pictures_by_row, size_of
from pyspatial.formats.pose_text import matrix_poses
from pyspatial.geometry.pinhole import is_centred, split_projections
from pyspatial.geometry.poses import invert
from pyspatial.io.npy import array_names, read_npz
from pyspatial.io.pictures import Size
from pyspatial.model.profile import PoseSpec, Profile
from pyspatial.model.trajectory import Trajectory
from pyspatial.schema import Floats

_NAMES = ("cameras_sphere.npz", "cameras.npz")
_PICTURES = ["*_rgb.png", f"image/{PICTURES}", f"images/{PICTURES}"]
_DTU = (1600, 1200)
_UNCUT_SIZES = (_DTU, (1200, 680), (960, 540))
"""MonoSDF cuts DTU, Replica, and Tanks and Temples square and shrinks them, but keeps the whole pictures' cameras."""


def find_cameras(path: Path) -> Path | None:
    files = [path / name for name in _NAMES] if path.is_dir() else [path]
    return next((file for file in files if "world_mat_0" in array_names(file)), None)


def read_idr(path: Path) -> Trajectory:
    if not (rows := range(_count(path))):
        raise InputError(f"{path}: has no array `world_mat_0`. Check the format.", "no-poses")
    arrays = read_npz(path, [name for name in array_names(path) if re.fullmatch(r"(world|scale)_mat_\d+", name)])
    with reading(path, "projection matrices", KeyError, TypeError, IndexError):
        scales = [arrays.get(f"scale_mat_{row}", np.eye(4)).astype(np.float64) for row in rows]
        intrinsics, cam_from_world = split_projections(
            np.array([arrays[f"world_mat_{i}"][:3] @ scales[i] for i in rows])
        )
    pictures = first_pictures(path.parent, _PICTURES)[1]
    return Trajectory(
        invert(matrix_poses(cam_from_world, lambda row: f"{path}: world_mat_{row}")),
        np.array(rows),
        image=[each.relative_to(path.parent).as_posix() for each in pictures] if len(pictures) == len(rows) else None,
        cameras=_on_pictures(intrinsics, size_of(pictures)) if pictures else Cameras(intrinsics),
    )


def describe(path: Path) -> Profile:
    colour = pictures_by_row(path.parent, _PICTURES, _count(path), from_zero=True)
    return Profile(path.parent, PoseSpec(path.name, format="idr"), "idr", colour=colour)


def _count(path: Path) -> int:
    return sum(re.fullmatch(r"world_mat_\d+", name) is not None for name in array_names(path))


def _on_pictures(intrinsics: Floats, size: Size) -> Cameras:
    for width, height in _UNCUT_SIZES if size[0] == size[1] else ():
        if is_centred(intrinsics, (width, height)) and not is_centred(intrinsics, size):
            cut = intrinsics - [0, 0, (width - height) / 2, 0]
            return Cameras(cut, np.full((len(cut), 2), height)).resized(size)
    if is_centred(intrinsics, _DTU) and not is_centred(intrinsics, size) and 3 * size[0] == 4 * size[1]:
        return Cameras(intrinsics, np.full((len(intrinsics), 2), _DTU)).resized(size)
    return on_pictures(intrinsics, size)


FORMAT = Format(
    "idr",
    [[name] for name in _NAMES],
    (".npz",),
    find_cameras,
    is_derived=True,
    read=lambda source: read_idr(source.path),
    describe=describe,
)
