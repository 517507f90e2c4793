"""MVSNet's and BlendedMVS's `cams/N_cam.txt`, as the README of YoYo000/MVSNet has them."""

from pathlib import Path

import numpy as np

from pyspatial.cameras import Cameras
from pyspatial.errors import InputError, reading
from pyspatial.formats.format import Format
from pyspatial.formats.layouts.beside import first_pictures, head, on_pictures, size_of
from pyspatial.formats.pose_text import matrix_poses
from pyspatial.geometry.pinhole import CENTRE_TO_CORNER, matrix_intrinsics
from pyspatial.geometry.poses import invert
from pyspatial.io.paths import name_numbers
from pyspatial.io.text_lines import read_index_lines
from pyspatial.model.profile import ColourSpec, DepthSpec, PoseSpec, Profile, matching
from pyspatial.model.trajectory import Trajectory

_CAMERAS = "cams/*_cam.txt"
# BlendedMVS has an `N_masked.jpg` beside each picture, and its own loader reads only those.
_PICTURES = [f"{folder}/*[0-9].{suffix}" for folder in ("images", "blended_images") for suffix in ("jpg", "png")]
_PICTURES += ["blended_images/*_masked.jpg"]


def find_scene(folder: Path) -> Path | None:
    return folder if b"extrinsic" in head(next(folder.glob(_CAMERAS))) else None


def read_mvsnet(folder: Path) -> Trajectory:
    """Its principal point counts from the corner: `homography_warping.py` samples at half pixels."""
    paths = matching(folder / _CAMERAS)
    if (frame := name_numbers([path.name for path in paths])) is None or not paths:
        raise InputError(f"{folder}: has no numbered {_CAMERAS}. Name the folder that holds `cams`.", "no-poses")
    numbers = np.array(list(map(_read_camera, paths)))
    intrinsics = matrix_intrinsics(numbers[:, 16:].reshape(-1, 3, 3)) - CENTRE_TO_CORNER
    cameras, image = Cameras(intrinsics), None
    if pictures := first_pictures(folder, _PICTURES)[1]:
        cameras = on_pictures(intrinsics, size_of(pictures))
        ending = "_masked" * pictures[0].stem.endswith("_masked") + pictures[0].suffix
        image = [f"{pictures[0].parent.name}/{path.name.removesuffix('_cam.txt')}{ending}" for path in paths]
    cam_from_world = matrix_poses(numbers[:, :16].reshape(-1, 4, 4), lambda row: str(paths[row]))
    return Trajectory(invert(cam_from_world), frame, image=image, cameras=cameras)


def describe(folder: Path) -> Profile:
    depth = DepthSpec("rendered_depth_maps/*.pfm" if matching(folder / "rendered_depth_maps") else None)
    return Profile(folder, PoseSpec(".", format="mvsnet"), "mvsnet", depth=depth, colour=ColourSpec(folder="."))


def _read_camera(path: Path) -> list[float]:
    words = " ".join(read_index_lines(path, "MVSNet's camera")).split()
    with reading(path, "MVSNet's camera"):
        if len(words) < 27 or (words[0], words[17]) != ("extrinsic", "intrinsic"):
            raise ValueError("it is not `extrinsic` with 16 numbers, and then `intrinsic` with 9")
        return list(map(float, words[1:17] + words[18:27]))


FORMAT = Format(
    "mvsnet",
    [[_CAMERAS]],
    find=find_scene,
    is_derived=True,
    read=lambda source: read_mvsnet(source.path),
    describe=describe,
)
