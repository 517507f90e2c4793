"""A bare stack of matrices in an npy, with any `intrinsics` beside it.

Estimators write camera-to-world in OpenCV axes, and so it is taken, unless the file's name says `w2c`.
"""

import re
from pathlib import Path

from pyspatial.formats.format import Format
from pyspatial.geometry.conventions import Direction
from pyspatial.io.npy import array_shape
from pyspatial.model.profile import IntrinsicsSpec, PoseSpec, Profile

_POSES = "poses.npy"
_NOT_POSES = re.compile("[ie][nx]trinsic")
"""Extrinsics are world-to-camera for some tools, and the reverse for others."""
_INVERTED = re.compile("w2c|(?<![a-z])t_?cw(?![a-z])|world_?(2|to)_?cam|cam(era)?_from_world")
_MEDIA = re.compile(r"depth|disp|\.(mp4|mov|mkv|avi)$")


def find_stack(path: Path) -> Path | None:
    """A folder that also holds frames is left to `diagnose`, which can tell from them what the numbers mean."""
    if path.is_dir():
        is_bare = not any(entry.is_dir() or _MEDIA.search(entry.name.lower()) for entry in path.glob("[!.]*"))
        return find_stack(path / _POSES) if is_bare else None
    shape = array_shape(path)
    is_stack = len(shape) > 2 and set(shape[:-3]) <= {1} and shape[-2:] in ((3, 4), (4, 4))
    return path if is_stack and not _NOT_POSES.search(path.name.lower()) else None


def stack_spec(path: Path, key: str | None, direction: Direction) -> PoseSpec:
    return PoseSpec(path.name, f"matrix{array_shape(path, key)[-2]}x4", key=key, direction=direction)


def describe(path: Path) -> Profile:
    direction: Direction = "cam_from_world" if _INVERTED.search(path.name.lower()) else "world_from_cam"
    beside = path.with_name(re.sub("poses?|c2ws?|w2cs?", "intrinsics", path.name))
    intrinsics = IntrinsicsSpec(path=beside.name if beside != path and beside.exists() else None)
    return Profile(path.parent, stack_spec(path, None, direction), "matrices", intrinsics=intrinsics)


FORMAT = Format("matrices", [[_POSES]], (".npy",), find_stack, describe=describe)
