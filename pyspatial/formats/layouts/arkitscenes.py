"""The wide camera of an ARKitScenes video, raw or 3dod, as `DATA.md` of apple/ARKitScenes has it.

Poses come at 10 Hz, and the frames, which are named by their time, at up to 60.
"""

from pathlib import Path

import numpy as np

from pyspatial.cameras import Cameras
from pyspatial.errors import DataError
from pyspatial.formats.format import Format
from pyspatial.formats.layouts.beside import as_sizes, first_pictures
from pyspatial.formats.profiles.frame_files import name_timestamps_ns
from pyspatial.formats.profiles.poses import cut_poses
from pyspatial.geometry.time import nearest
from pyspatial.io.pose_arrays import read_numbers
from pyspatial.model.profile import ColourSpec, DepthSpec, PoseSpec, Profile
from pyspatial.model.trajectory import Trajectory
from pyspatial.schema import Floats

_NAME = "lowres_wide.traj"
_COPIES = ("lowres_wide", "vga_wide", "wide")
"""The one camera's pictures come in three sizes, each with its intrinsics."""
_POSES = PoseSpec(_NAME, "time rotation_vector position", direction="cam_from_world")


def read_arkitscenes(path: Path) -> Trajectory:
    stored, cameras = cut_poses(_POSES, path, read_numbers(path, time_unit="s")), Cameras()
    assert stored.timestamp_ns is not None
    if files := first_pictures(path.parent, [f"{copy}_intrinsics/*.pincam" for copy in _COPIES])[1]:
        rows = nearest(name_timestamps_ns(list(map(str, files)), "s"), stored.timestamp_ns)
        numbers = np.array([_read_pincam(files[row]) for row in rows.tolist()])
        cameras = Cameras(numbers[:, 2:], as_sizes(numbers[:, :2], files[0].parent))
    return Trajectory(_POSES.convention.to_world_from_cam(stored), stored.frame, stored.timestamp_ns, cameras=cameras)


def describe(path: Path) -> Profile:
    depth = DepthSpec(["lowres_depth/*.png", "highres_depth/*.png"], match="time", scale=1000)
    poses, colour = PoseSpec(path.name, format="arkitscenes"), ColourSpec(path=[f"{copy}/*.png" for copy in _COPIES])
    return Profile(path.parent, poses, "arkitscenes", up="+z", unit_m=1, depth=depth, colour=colour)


def _read_pincam(path: Path) -> Floats:
    if (numbers := read_numbers(path).values).size != 6 or not np.isfinite(numbers).all():
        raise DataError(f"{path}: expected `width height fx fy cx cy`. Restore it.", "bad-intrinsics")
    return numbers.ravel()


FORMAT = Format(
    "arkitscenes",
    [[_NAME]],
    (".traj",),
    lambda path: path / _NAME if path.is_dir() else path if path.name == _NAME else None,
    read=lambda source: read_arkitscenes(source.path),
    describe=describe,
)
