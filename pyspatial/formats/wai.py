"""WAI, the format that MapAnything trains on, as its `mapanything/utils/wai/` reads it.

`scene_meta.json` is a `transforms.json` with OpenCV axes, and with pixel centres at whole coordinates as ours are.
"""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pyspatial.errors import reading
from pyspatial.formats.format import Format
from pyspatial.formats.nerfstudio import listed_files, read_lenses, read_matrices, require_frames
from pyspatial.formats.pose_text import matrix_poses
from pyspatial.geometry.poses import pose_to_matrix
from pyspatial.io.json_file import json_bytes, read_json
from pyspatial.model.profile import ColourSpec, DepthSpec, MaskSpec, PoseSpec, Profile
from pyspatial.model.rig import DEPTH, MASK
from pyspatial.model.trajectory import Trajectory
from pyspatial.schema import Float32s

SCENE_META = "scene_meta.json"
COVISIBILITY = "covisibility/v0"
_FORMATS = {"image": "image", DEPTH: "depth", MASK: "binary"}
_FRAME_KEYS = {"image": "image", DEPTH: "depth", MASK: "mask_path"}
_READ_MODALITIES = {DEPTH: ("depth", "rendered_depth"), MASK: ("mask",)}
_NAMES = (SCENE_META, "scene_meta_distorted.json")


def find_scene(path: Path) -> Path | None:
    files = [path / name for name in _NAMES] if path.is_dir() else [path]
    return next((file for file in files if file.name in _NAMES and file.exists()), None)


def describe(path: Path) -> Profile:
    """A mask is white where a pixel may be used."""
    return Profile(
        path.parent,
        PoseSpec(path.name, format="wai"),
        "wai",
        depth=DepthSpec(folder="."),
        colour=ColourSpec(folder="."),
        masks=MaskSpec(folder=".", moving="zero"),
    )


def read_wai(path: Path) -> Trajectory:
    """In the file's order, which is that of its covisibility. Frames keep their names as numbers, where those rise."""
    document = read_json(path)
    frames = require_frames(document, path)
    with reading(path, "a WAI scene", TypeError, AttributeError, OverflowError):
        if (convention := document.get("camera_convention", "opencv")) != "opencv":
            raise ValueError(f"its camera_convention is {convention!r}, and WAI's is 'opencv'")
        matrices = read_matrices(frames)
        cameras = read_lenses(document, frames)
        modalities, files = document.get("frame_modalities") or {}, {}
        for stream, names in _READ_MODALITIES.items():
            keys = tuple(modalities[name].get("frame_key") for name in names if name in modalities)
            files[stream] = listed_files(frames, keys)
        images, stamps = listed_files(frames, ("image", "file_path")), [frame.get("timestamp_ns") for frame in frames]
        if odd := [stamp for stamp in stamps if stamp is not None and not isinstance(stamp, int)]:
            raise ValueError(f"its timestamp_ns {odd[0]!r} is not a whole number")
        timestamp_ns = None if None in stamps else np.array(stamps, np.int64)
    labels = [str(frame.get("frame_name")) for frame in frames]
    numbers = np.array([int(label) if re.fullmatch("0{,20}[0-9]{1,9}", label) else -1 for label in labels])
    return Trajectory(
        matrix_poses(matrices, lambda row: f"{path}: frame {row} ({labels[row]})"),
        numbers if (np.diff(numbers, prepend=-1) > 0).all() else np.arange(len(frames)),
        timestamp_ns,
        None if None in images else list(map(str, images)),
        # nerfstudio's reader has taken the principal point as counted from the corner.
        replace(cameras, intrinsics=cameras.from_corner()),
        non_trainable=document.get("non_trainable") is True or None,
        files={stream: names for stream, names in files.items() if any(names)},
    )


def write_wai(trajectory: Trajectory, folder: Path, about: dict[str, Any], covisibility: Float32s | None) -> None:
    """The index of pictures, depth and masks that are in `folder` already. The cameras are pinholes."""
    cameras, files = trajectory.cameras, {"image": trajectory.image or [], **trajectory.files}
    assert cameras.intrinsics is not None and cameras.size is not None
    lens = dict(zip(("fl_x", "fl_y", "cx", "cy", "w", "h"), [*cameras.intrinsics.T, *cameras.size.T], strict=True))
    is_shared = all((values == values[0]).all() for values in lens.values())
    columns: dict[str, Any] = {
        "frame_name": [Path(name).stem for name in trajectory.image or ()],
        "file_path": trajectory.image,
        **{_FRAME_KEYS[kind]: names for kind, names in files.items()},
        **({} if trajectory.timestamp_ns is None else {"timestamp_ns": trajectory.timestamp_ns.tolist()}),
        **({} if is_shared else lens),
        "transform_matrix": pose_to_matrix(trajectory.world_from_cam),
    }
    scene_modalities = {}
    if covisibility is not None:
        # MapAnything takes the shape from the name, and maps the numbers from byte 128, where `np.save` puts them.
        name = f"{COVISIBILITY}/pairwise_covisibility--{len(covisibility)}x{len(covisibility)}.npy"
        (folder / COVISIBILITY).mkdir(parents=True)
        np.save(folder / name, covisibility)
        scene_modalities["pairwise_covisibility"] = {"scene_key": name, "format": "mmap"}
    document = {
        **about,
        "version": "0.1",
        "shared_intrinsics": is_shared,
        "camera_model": "PINHOLE",
        "camera_convention": "opencv",
        "scale_type": "none",
        **({key: values[0] for key, values in lens.items()} if is_shared else {}),
        "scene_modalities": scene_modalities,
        "frame_modalities": {kind: {"frame_key": _FRAME_KEYS[kind], "format": _FORMATS[kind]} for kind in files},
        "frames": [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)],
    }
    (folder / SCENE_META).write_bytes(json_bytes(document))


FORMAT = Format(
    "wai",
    [[name] for name in _NAMES],
    (".json",),
    find_scene,
    read=lambda source: read_wai(source.path),
    describe=describe,
)
