"""The `transforms.json` of nerfstudio, Instant NGP and NeRF: camera-to-world matrices with OpenGL axes."""

from pathlib import Path
from typing import Any

import numpy as np

from pyspatial.cameras import COEFFICIENTS, Cameras
from pyspatial.errors import InputError, reading
from pyspatial.formats.controls import TRANSFORMS, find_case, is_case_document
from pyspatial.formats.format import Format
from pyspatial.formats.pose_text import matrix_poses
from pyspatial.formats.reconstruction import in_name_order, paths_from_root
from pyspatial.geometry.pinhole import CENTRE_TO_CORNER
from pyspatial.geometry.poses import pose_to_matrix
from pyspatial.io.json_file import json_bytes, read_json
from pyspatial.model.profile import ColourSpec, PoseSpec, Profile
from pyspatial.model.trajectory import Trajectory
from pyspatial.schema import Floats

_FLIP_Y_AND_Z = np.array([1.0, -1.0, -1.0, 1.0])
"""Times a matrix's columns, this turns OpenGL camera axes into OpenCV's, and back."""
_PINHOLES = ("OPENCV", "PINHOLE", "SIMPLE_PINHOLE", "SIMPLE_RADIAL", "RADIAL")
_LISTED_COEFFICIENTS = ("k1", "k2", "k3", "k4", "p1", "p2")


def find_transforms(path: Path) -> Path | None:
    return None if find_case(path) else path / TRANSFORMS if path.is_dir() else path


def describe(path: Path) -> Profile:
    return Profile(path.parent, PoseSpec(path.name, format="nerfstudio"), "nerfstudio", colour=ColourSpec(folder="."))


def read_nerfstudio(path: Path, size: tuple[int, int] | None = None) -> Trajectory:
    """In the file's order. `size` stands in for a missing `w` and `h`, as in NeRF's synthetic scenes."""
    document = read_json(path)
    if is_case_document(document):
        raise InputError(f"{path}: is controls, so it is not nerfstudio. Leave out --from.", "wrong-format")
    frames = document.get("frames") if isinstance(document, dict) else None
    if not (isinstance(frames, list) and frames):
        raise InputError(f"{path}: has no list of `frames`. Check the format.", "no-poses")
    with reading(path, "a transforms.json", TypeError, OverflowError):
        if not str(convention := document.get("camera_convention", "opengl")).lower().startswith("opengl"):
            raise ValueError(f"its camera_convention is {convention!r}, which is not known")
        matrices = np.array([_matrix(frame, index) for index, frame in enumerate(frames)])
        shared = ({"w": size[0], "h": size[1]} if size else {}) | document
        applied = np.array(document.get("applied_transform") or np.eye(4), np.float64)[:3].reshape(3, 4)
        lenses = _lenses(_spelled_out(shared), list(map(_spelled_out, frames)))
    names = [frame.get("file_path") for frame in frames]
    named = all(isinstance(name, str) for name in names)
    return Trajectory(
        matrix_poses(matrices * _FLIP_Y_AND_Z, lambda row: f"{path}: frame {row}" + f" ({names[row]})" * named),
        np.arange(len(frames)),
        image=[name.replace("\\", "/") for name in names] if named else None,
        non_trainable=document.get("non_trainable") is True or None,
        cameras=Cameras(**lenses),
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


def _matrix(frame: Any, index: int) -> Floats:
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


def _lenses(shared: dict[str, Any], frames: list[dict[str, Any]]) -> dict[str, Any]:
    """The fields of `Cameras`. A frame's own value comes before the one at the top."""

    def column(key: str, default: Floats | float = np.nan) -> Floats:
        values = np.array([frame.get(key, shared.get(key)) for frame in frames], np.float64).reshape(len(frames))
        return np.where(np.isnan(values), default, values)

    width, height = column("w"), column("h")
    if np.isnan(width).all() and not np.isnan(column("fl_x")).all():
        raise ValueError("it gives `fl_x`, but no `w` and `h`, which --size can supply")
    if np.isnan(width).all():
        return {}
    size = np.column_stack([width, height])
    if not (sized := ((size >= 1) & (size < 2**32)).all(axis=1)).all():
        raise ValueError(f"frame {sized.argmin()} has no size in `w` and `h`")
    fields: dict[str, Any] = {"size": size.round().astype(np.int64)}
    with np.errstate(divide="ignore"):
        fx = column("fl_x", width / 2 / np.tan(column("camera_angle_x") / 2))
        fy = column("fl_y", height / 2 / np.tan(column("camera_angle_y") / 2))
    if np.isnan(fx).all() and np.isnan(fy).all():
        return fields
    if not (focused := np.isfinite(fx) & (fx > 0)).all():
        raise ValueError(f"frame {focused.argmin()} has no positive `fl_x`")
    corner = [fx, np.where(np.isnan(fy), fx, fy), column("cx", width / 2), column("cy", height / 2)]
    fields["intrinsics"] = np.column_stack(corner) - CENTRE_TO_CORNER
    models = {_model(frame) or _model(shared) or "OPENCV" for frame in frames}
    ours = "kannala_brandt" if models == {"OPENCV_FISHEYE"} else "radtan"
    if ours == "radtan" and (not models <= set(_PINHOLES) or column("k4", 0).any()):
        return fields | {"model": ", ".join(sorted(models))}
    distortion = np.column_stack([column(name, 0) for name in COEFFICIENTS[ours]])
    if distortion.any() or ours == "kannala_brandt":
        fields |= {"model": ours, "distortion": distortion}
    return fields


FORMAT = Format(
    "nerfstudio",
    [[TRANSFORMS]],
    (".json",),
    find_transforms,
    read=lambda source: in_name_order(read_nerfstudio(source.path, source.size)),
    describe=describe,
)
