"""The cameras of ReCamMaster and its MultiCamVideo dataset, as KwaiVGI/ReCamMaster's inference script reads them.

`frameN` holds each camera's matrix as text: transposed, in Unreal's left-handed axes and centimetres.
A scene has `cameras/camera_extrinsics.json` and `videos/camNN.mp4`, and each video is an item.
"""

import re
from pathlib import Path

import numpy as np

from pyspatial.errors import InputError
from pyspatial.formats.format import Format
from pyspatial.formats.layouts.beside import head, only
from pyspatial.geometry.conventions import PoseConvention, StoredPoses
from pyspatial.io.pose_arrays import field_numbers, read_json_list
from pyspatial.model.profile import ColourSpec, IntrinsicsSpec, PoseSpec, Profile
from pyspatial.model.trajectory import Trajectory

_CAMERAS = "cameras/camera_extrinsics.json"
_START = re.compile(rb'\W*frame\d+\W+cam\d+"\s*:\s*"\[')
_UNREAL = PoseConvention(camera_axes="forward right up")
_CM_PER_M, _SENSOR_MM = 100, 23.76


def find_item(path: Path) -> Path | None:
    if path.is_dir():
        return (video := only(path.glob("videos/cam*.mp4"))) and find_item(video)
    if path.suffix.lower() == ".json":
        return path if _START.match(head(path)) else None
    return path if re.fullmatch(r"cam\d+", path.stem) and _START.match(head(_scene(path) / _CAMERAS)) else None


def read_recammaster(path: Path) -> Trajectory:
    """Each camera's path, one after the other, in metres."""
    records = read_json_list(path)
    if not (names := sorted(records[0]) if isinstance(records[0], dict) else []):
        raise InputError(f"{path}: has no frames of named cameras. Check the format.", "no-poses")
    flat = np.concatenate([field_numbers(path, records, name, 16) for name in names])
    matrices, frame = flat.reshape(-1, 4, 4).transpose(0, 2, 1), np.tile(np.arange(len(records)), len(names))
    of_camera = [name for name in names for _ in records]
    stored = StoredPoses(
        matrices[:, :3, :3],
        matrices[:, :3, 3] / _CM_PER_M,
        frame,
        place=lambda row: f"{path}: frame{frame[row]}, {of_camera[row]}",
    )
    return Trajectory(_UNREAL.to_world_from_cam(stored, "+z"), frame, rig_camera=of_camera)


def describe(path: Path) -> Profile:
    """The dataset names its folders for their focal length, as in `f18_aperture10`."""
    if path.suffix.lower() == ".json":
        return Profile(path.parent, PoseSpec(path.name, format="recammaster"), "recammaster", up="+z")
    intrinsics = IntrinsicsSpec()
    if lens := re.match(r"f([1-9]\d*)_aperture", _scene(path).parent.name):
        intrinsics = IntrinsicsSpec([int(lens[1]) / _SENSOR_MM] * 2 + [0.5, 0.5], fractions=True)
    poses = PoseSpec(_CAMERAS, format="recammaster", camera=path.stem)
    colour = ColourSpec(video=f"{path.absolute().parent.name}/{path.name}")
    return Profile(_scene(path), poses, "multicamvideo", up="+z", intrinsics=intrinsics, colour=colour)


def _scene(video: Path) -> Path:
    return video.absolute().parent.parent


FORMATS = (
    Format(
        "recammaster",
        suffixes=(".json",),
        find=find_item,
        read=lambda source: read_recammaster(source.path),
        describe=describe,
    ),
    Format("multicamvideo", [[_CAMERAS]], (".mp4",), find_item, describe=describe, is_loose=True),
)
