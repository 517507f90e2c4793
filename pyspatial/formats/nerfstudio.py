"""The `transforms.json` of nerfstudio, Instant NGP and NeRF: camera-to-world matrices with OpenGL axes."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from pyspatial.cameras import COEFFICIENTS, Cameras
from pyspatial.errors import InputError, reading
from pyspatial.formats.controls import TRANSFORMS, find_case, is_case_document
from pyspatial.formats.format import Format
from pyspatial.formats.pose_text import matrix_poses
from pyspatial.formats.profiles.frame_files import find_named
from pyspatial.formats.reconstruction import IMAGES, SMALLER_IMAGES, in_name_order, paths_from_root
from pyspatial.geometry.pinhole import CENTRE_TO_CORNER
from pyspatial.geometry.poses import pose_to_matrix
from pyspatial.io.depth_maps import read_depth
from pyspatial.io.json_file import json_bytes, read_json
from pyspatial.io.pictures import PictureFiles
from pyspatial.model.profile import ColourSpec, DepthSpec, MaskSpec, PoseSpec, Profile
from pyspatial.model.rig import DEPTH, MASK
from pyspatial.model.trajectory import Trajectory
from pyspatial.schema import Floats

_FLIP_Y_AND_Z = np.array([1.0, -1.0, -1.0, 1.0])
"""Times a matrix's columns, this turns OpenGL camera axes into OpenCV's, and back."""
_PINHOLES = ("OPENCV", "PINHOLE", "SIMPLE_PINHOLE", "SIMPLE_RADIAL", "RADIAL")
_NAMES = (TRANSFORMS, *(f"transforms_{split}.json" for split in ("train", "val", "test")))
_BACKGROUND = 1e9
"""Blender gives a depth of 1e10 where a ray hits nothing."""
_FEW_THOUSANDTHS, _FAR_FOR_THE_PATH = 100, 30
"""No scene is nearer than 10 cm, and in one unit it is about as far as the path is long: 30 is halfway to 1,000."""
_FILE_KEYS = {DEPTH: ("depth_file_path", "depth_path"), MASK: ("mask_path",)}
_LISTED_COEFFICIENTS = ("k1", "k2", "k3", "k4", "p1", "p2")


def find_transforms(path: Path) -> Path | None:
    """NeRF's synthetic scenes have a file for each split, and a folder stands for the one that is trained on."""
    files = [path / name for name in _NAMES if os.path.lexists(path / name)] if path.is_dir() else [path]
    return files[0] if files and not find_case(files[0]) else None


def describe(path: Path) -> Profile:
    masks = MaskSpec(folder=_copies("masks"), moving="zero")
    poses, colour = PoseSpec(path.name, format="nerfstudio"), ColourSpec(folder=_copies(IMAGES))
    return Profile(path.parent, poses, "nerfstudio", depth=_depth_spec(path), colour=colour, masks=masks)


def _copies(folder: str) -> list[str]:
    """Where a frame's file may lie: at its path, or in a smaller copy of its folder."""
    return [".", folder, *(smaller.replace(IMAGES, folder) for smaller in SMALLER_IMAGES)]


def _depth_spec(path: Path) -> DepthSpec:
    with suppress(InputError, LookupError, TypeError, ValueError, ZeroDivisionError):  # Reading says what is wrong.
        document = read_json(path)
        if any(names := listed_files(document["frames"], _FILE_KEYS[DEPTH])):
            scale = 1 / (document.get("depth_unit_scale_factor") or _depth_step(path.parent, document, names))
            return DepthSpec(
                folder=_copies("depths"), channel=_channel(path.parent, names), scale=scale, far=_BACKGROUND
            )
    return DepthSpec()


def _depth_step(root: Path, document: dict[str, Any], names: list[str | None]) -> float:
    """nerfstudio takes all depth as thousandths, Blender's EXRs are in the poses' unit, and arrays come in both."""
    if (suffix := Path(next(filter(None, names))).suffix.lower()) in (".png", ".exr"):
        return float(document.get("integer_depth_scale", 0.001)) if suffix == ".png" else 1
    positions = read_matrices(document["frames"])[:, :3, 3]
    extent = np.linalg.norm(np.nanmax(positions, axis=0) - np.nanmin(positions, axis=0))
    for file in find_named((root / folder for folder in _copies("depths")), names).paths:
        with suppress(InputError):
            z = read_depth(file)
            if len(z := z[(z > 0) & (z < _BACKGROUND)]):
                return 0.001 if np.median(z) > max(_FEW_THOUSANDTHS, _FAR_FOR_THE_PATH * extent) else 1
    return 1


def _channel(root: Path, names: list[str | None]) -> str | None:
    """Blender writes depth as a grey RGBA picture."""
    exrs = find_named([root], [name for name in names if name and name.endswith(".exr")]).paths
    for channel in (None, "R") if exrs else ():
        with suppress(InputError):
            read_depth(exrs[0], channel=channel)
            return channel
    return None


def require_frames(document: Any, path: Path) -> list[Any]:
    frames = document.get("frames") if isinstance(document, dict) else None
    if not (isinstance(frames, list) and frames):
        raise InputError(f"{path}: has no list of `frames`. Check the format.", "no-poses")
    return frames


def listed_files(frames: list[Any], keys: tuple[str, ...]) -> list[str | None]:
    names = (next(filter(None, map(frame.get, keys)), None) if isinstance(frame, dict) else None for frame in frames)
    return [name.replace("\\", "/") if isinstance(name, str) else None for name in names]


def read_nerfstudio(path: Path, size: tuple[int, int] | None = None) -> Trajectory:
    """In the file's order. A missing `w` and `h`, as in NeRF's synthetic scenes, are `size` or the pictures'."""
    document = read_json(path)
    if is_case_document(document):
        raise InputError(f"{path}: is controls, so it is not nerfstudio. Leave out --from.", "wrong-format")
    frames = require_frames(document, path)
    with reading(path, "a transforms.json", TypeError, OverflowError):
        frames = frames + document.get("test_frames", [])  # ScanNet++ lists them apart.
        names = listed_files(frames, ("file_path",))
        if not str(convention := document.get("camera_convention", "opengl")).lower().startswith("opengl"):
            raise ValueError(f"its camera_convention is {convention!r}, which is not known")
        matrices = read_matrices(frames)
        if not (size or "w" in document or "w" in frames[0]):
            pictures = find_named([path.parent], names, pictures=True).paths
            size = PictureFiles(pictures).size if pictures else None
        shared = ({"w": size[0], "h": size[1]} if size else {}) | document
        applied = np.array(document.get("applied_transform") or np.eye(4), np.float64)[:3].reshape(3, 4)
        cameras = read_lenses(_spelled_out(shared), list(map(_spelled_out, frames)))
    named, files = None not in names, {stream: listed_files(frames, keys) for stream, keys in _FILE_KEYS.items()}
    return Trajectory(
        matrix_poses(matrices * _FLIP_Y_AND_Z, lambda row: f"{path}: frame {row}" + f" ({names[row]})" * named),
        np.arange(len(frames)),
        image=list(map(str, names)) if named else None,
        non_trainable=document.get("non_trainable") is True or None,
        cameras=cameras,
        files={stream: listed for stream, listed in files.items() if any(listed)},
        applied_transform=None if (applied == np.eye(3, 4)).all() else tuple(applied.ravel().tolist()),
    )


def write_nerfstudio(trajectory: Trajectory, path: Path) -> None:
    """The pinhole's keys stand together, at the top if all frames share them, and so do the distortion's.

    nerfstudio takes every coefficient from the top if one is there, and instant-ngp divides a frame's `cx` by its `w`.
    """
    cameras, pinhole, lens = trajectory.cameras, dict[str, Any](), dict[str, Any]()
    document: dict[str, Any] = {"non_trainable": True} if trajectory.non_trainable else {}
    if (intrinsics := cameras.from_corner()) is not None:
        document["camera_model"] = "OPENCV_FISHEYE" if cameras.model == "kannala_brandt" else "OPENCV"
        pinhole |= zip(("fl_x", "fl_y", "cx", "cy"), intrinsics.T, strict=True)
    if cameras.size is not None:
        pinhole |= zip(("w", "h"), cameras.size.T, strict=True)
    if cameras.distortion is not None and cameras.model:
        lens |= zip(COEFFICIENTS[cameras.model], cameras.distortion.T, strict=True)
    if cameras.model == "kannala_brandt":
        lens["is_fisheye"] = np.ones(len(trajectory), bool)
    for group in (pinhole, lens):
        if all((values == values[0]).all() for values in group.values()):
            document |= {key: values[0] for key, values in group.items()}
    if trajectory.applied_transform:
        document["applied_transform"] = np.reshape(trajectory.applied_transform, (3, 4))
    per_frame = {
        "file_path": paths_from_root(trajectory),
        **{key: values.tolist() for key, values in (pinhole | lens).items() if key not in document},
        "transform_matrix": pose_to_matrix(trajectory.world_from_cam) * _FLIP_Y_AND_Z + 0.0,
    }
    document["frames"] = [dict(zip(per_frame, row, strict=True)) for row in zip(*per_frame.values(), strict=True)]
    path.write_bytes(json_bytes(document))


def read_matrices(frames: list[Any]) -> Floats:
    return np.array([_read_matrix(frame, index) for index, frame in enumerate(frames)])


def _read_matrix(frame: Any, index: int) -> Floats:
    try:
        matrix = np.array(frame["transform_matrix"], np.float64)
    except (KeyError, TypeError, ValueError):
        matrix = np.empty(0)
    if matrix.shape not in ((4, 4), (3, 4)):
        raise ValueError(f"frame {index} has no 4×4 `transform_matrix`")
    return matrix if len(matrix) == 4 else np.vstack([matrix, [0, 0, 0, 1]])


def _spelled_out(entry: dict[str, Any]) -> dict[str, Any]:
    """nerfstudio also takes the coefficients as one list."""
    if (listed := entry.get("distortion_params")) is None:
        return entry
    if len(listed) != len(_LISTED_COEFFICIENTS):
        raise ValueError(f"its `distortion_params` are not the six numbers {' '.join(_LISTED_COEFFICIENTS)}")
    return entry | dict(zip(_LISTED_COEFFICIENTS, listed, strict=True))


def _model(entry: dict[str, Any]) -> str:
    """instant-ngp marks a fisheye with a flag, and nerfstudio by its model's name."""
    return "OPENCV_FISHEYE" if entry.get("is_fisheye") else str(entry.get("camera_model", ""))


def read_lenses(shared: dict[str, Any], frames: list[dict[str, Any]]) -> Cameras:
    """A frame's own value comes before the one at the top."""

    def column(key: str, default: Floats | float = np.nan) -> Floats:
        values = np.array([frame.get(key, shared.get(key)) for frame in frames], np.float64).reshape(len(frames))
        return np.where(np.isnan(values), default, values)

    width, height = column("w"), column("h")
    if np.isnan(width).all() and not np.isnan(column("fl_x")).all():
        raise ValueError("it gives `fl_x`, but no `w` and `h`, which --size can supply")
    if np.isnan(width).all():
        return Cameras()
    size = np.column_stack([width, height])
    if not (sized := ((size >= 1) & (size < 2**32)).all(axis=1)).all():
        raise ValueError(f"frame {sized.argmin()} has no size in `w` and `h`")
    pixels = size.round().astype(np.int64)
    with np.errstate(divide="ignore"):
        fx = column("fl_x", width / 2 / np.tan(column("camera_angle_x") / 2))
        fy = column("fl_y", height / 2 / np.tan(column("camera_angle_y") / 2))
    if np.isnan(fx).all() and np.isnan(fy).all():
        return Cameras(size=pixels)
    if not (focused := np.isfinite(fx) & (fx > 0)).all():
        raise ValueError(f"frame {focused.argmin()} has no positive `fl_x`")
    corner = [fx, np.where(np.isnan(fy), fx, fy), column("cx", width / 2), column("cy", height / 2)]
    intrinsics = np.column_stack(corner) - CENTRE_TO_CORNER
    models = {_model(frame) or _model(shared) or "OPENCV" for frame in frames}
    ours = "kannala_brandt" if models == {"OPENCV_FISHEYE"} else "radtan"
    if ours == "radtan" and (not models <= set(_PINHOLES) or column("k4", 0).any()):
        return Cameras(intrinsics, pixels, ", ".join(sorted(models)))
    distortion = np.column_stack([column(name, 0) for name in COEFFICIENTS[ours]])
    if distortion.any() or ours == "kannala_brandt":
        return Cameras(intrinsics, pixels, ours, distortion)
    return Cameras(intrinsics, pixels)


FORMAT = Format(
    "nerfstudio",
    [[name] for name in _NAMES],
    (".json",),
    find_transforms,
    read=lambda source: in_name_order(read_nerfstudio(source.path, source.size)),
    describe=describe,
)
