"""What ViPE writes of one video, as `vipe/utils/io.py` of nv-tlabs/vipe has it. The item is its `pose/<name>.npz`."""

from pathlib import Path

import numpy as np

from pyspatial.cameras import Cameras
from pyspatial.errors import DataError
from pyspatial.formats.format import Format
from pyspatial.formats.layouts.beside import head, only
from pyspatial.formats.pose_text import matrix_poses
from pyspatial.geometry.time import frame_times_ns, nearest
from pyspatial.io.npy import array_names, array_shape, read_npz
from pyspatial.io.text_lines import read_index_lines
from pyspatial.io.video import VideoFile
from pyspatial.model.profile import ColourSpec, DepthSpec, MaskSpec, PoseSpec, Profile, matching
from pyspatial.model.trajectory import Trajectory
from pyspatial.schema import Floats, Ints


def find_poses(path: Path) -> Path | None:
    if path.is_dir():
        return (poses := only(path.glob("pose/*.npz"))) and find_poses(poses)
    return path if {"data", "inds"} <= array_names(path) and array_shape(path, "data")[1:] == (4, 4) else None


def read_vipe(path: Path) -> Trajectory:
    matrices, frame = _read_rows(path, [(4, 4)])
    cameras, stamps = _read_cameras(path, frame), None
    for video in map(VideoFile.open, matching(_beside(path, "rgb", ".mp4"))):
        cameras, stamps = cameras.resized(video.size), frame_times_ns(frame, video.fps)
    return Trajectory(matrix_poses(matrices, lambda row: f"{path}: data[{row}]"), frame, stamps, cameras=cameras)


def describe(path: Path) -> Profile:
    """Its masks number the things that may move, and the sky, which its own tracker keeps."""
    name, folder = path.stem, path.absolute().parent
    phrases = [line for file in matching(_beside(path, "mask", ".txt")) for line in read_index_lines(file, "phrases")]
    ids = (line.replace(" ", "").removesuffix(":sky") for line in phrases)
    return Profile(
        path.parent.parent if path.parent.name else folder.parent,
        PoseSpec(f"{folder.name}/{path.name}", format="vipe"),
        "vipe",
        unit_m=1,
        depth=DepthSpec("*.exr", archive=f"depth/{name}.zip"),
        colour=ColourSpec(video=f"rgb/{name}.mp4"),
        masks=MaskSpec("*.png", archive=f"mask/{name}.zip", still=[int(id) for id in ids if id.isdecimal()]),
    )


def _beside(path: Path, folder: str, ending: str) -> Path:
    return path.absolute().parent.parent / folder / f"{path.stem}{ending}"


def _read_rows(path: Path, shapes: list[tuple[int, ...]]) -> tuple[Floats, Ints]:
    data, frame = read_npz(path, ["data", "inds"]).values()
    fits = data.shape[1:] in shapes and frame.shape == data.shape[:1] and len(frame)
    if not fits or frame.dtype.kind not in "iu" or data.dtype.kind != "f":
        raise DataError(
            f"{path}: expected `data` with a row of shape {shapes[0]} for each whole number in `inds`, got "
            f"{data.shape} and {frame.shape}. Restore it.",
            "bad-shape",
        )
    return data.astype(np.float64), frame.astype(np.int64)


def _read_cameras(poses: Path, frame: Ints) -> Cameras:
    if not matching(path := _beside(poses, "intrinsics", ".npz")):
        return Cameras()
    model = head(_beside(poses, "intrinsics", "_camera.txt")).decode("latin-1").split()[1:2] or ["PINHOLE"]
    if model[0] not in ("PINHOLE", "MEI"):
        return Cameras(model=model[0])
    values, of_frame = _read_rows(path, [(5,) if model == ["MEI"] else (4,)])
    values = values[nearest(of_frame, frame)]
    if model == ["PINHOLE"]:
        return Cameras(values)
    return Cameras(values[:, :4], model="mei", distortion=np.pad(values[:, 4:], [(0, 0), (0, 4)]))


FORMAT = Format(
    "vipe",
    [["pose/*.npz"]],
    (".npz",),
    find_poses,
    read=lambda source: read_vipe(source.path),
    describe=describe,
    is_loose=True,
)
