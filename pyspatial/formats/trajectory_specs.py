"""NeoVerse's trajectory specs: a camera move as keyframes of named operations, or as matrices."""

import difflib
import math
import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from pyspatial.errors import InputError
from pyspatial.formats.neoverse import KEYS, from_matrices
from pyspatial.geometry.poses import IDENTITY, compose, interpolate_poses
from pyspatial.io.json_file import read_json
from pyspatial.io.npy import read_npz
from pyspatial.schema import Floats, Poses

MAX_FRAMES = 100_000

# Each operation's axis in the camera, and its direction along or about it.
_ORBITS = {"orbit_left": (1, +1), "orbit_right": (1, -1)}
_TURNS = {"tilt_up": (0, +1), "tilt_down": (0, -1), "pan_left": (1, -1), "pan_right": (1, +1)}
_SHIFTS = {
    "move_left": (0, -1),
    "move_right": (0, +1),
    "push_in": (2, +1),
    "pull_out": (2, -1),
    "boom_up": (1, -1),
    "boom_down": (1, +1),
}
PARAMETERS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(_ORBITS, ("angle", "orbit_radius")),
    **dict.fromkeys(_TURNS, ("angle",)),
    **dict.fromkeys(_SHIFTS, ("distance",)),
    "static": (),
}
_OMITTED_PARAMETERS = {"angle": 30, "orbit_radius": 0.5, "distance": 0.1}
"""What NeoVerse's code assumes, which is not what its predefined moves use."""
_OMITTED_KEYS = {
    "name": "",
    "description": "",
    "mode": "relative",
    "num_frames": 81,
    "zoom_ratio": 1.0,
    "use_first_frame": False,
}
_FORMS = ("keyframes", "trajectory")


@dataclass(frozen=True, eq=False)
class Spec:
    name: str
    poses: Poses
    """For each frame, `source_from_target` if the spec is relative, else the same from the source's first frame."""
    is_relative: bool
    zoom_ratio: float
    document: dict[str, Any]
    """The spec with every default written out and its matrices inline, so that it stands alone."""

    def zooms(self) -> Floats:
        """What `fx fy cx cy` are multiplied by in each frame."""
        return np.linspace([1.0] * 4, [self.zoom_ratio, self.zoom_ratio, 1.0, 1.0], len(self.poses))


def scale_moves(moves: Poses, scale: float) -> Poses:
    return moves if scale == 1 else moves * [scale, scale, scale, 1, 1, 1, 1]


def read_spec(path: Path) -> Spec:
    document = read_json(path)
    if isinstance(document, dict):
        document.setdefault("name", path.stem)
        if isinstance(matrices := document.get("trajectory"), dict) and "file" in matrices:
            arrays = read_npz(_find_npz(path, str(matrices["file"])), KEYS)
            document["trajectory"] = {key: array.tolist() for key, array in arrays.items()}
    return parse_spec(document, str(path))


def parse_spec(given: object, place: str) -> Spec:
    if not isinstance(given, dict):
        _refuse(place, "expected a JSON object with keyframes or trajectory")
    known = {*_OMITTED_KEYS, *_FORMS}
    for key in sorted({*given} - known):  # NeoVerse passes over other keys, and so do we, unless one is a slip.
        absent = sorted(known - {*given})
        shortened = [name for name in absent if name.startswith(f"{key.lower()}_")]
        if meant := difflib.get_close_matches(key.lower(), absent, 1, 0.75) or shortened:
            require_known(key, meant, "key", place)
    document: dict[str, Any] = {key: given.get(key, omitted) for key, omitted in _OMITTED_KEYS.items()}
    name, frames = document["name"], document["num_frames"]
    if not (isinstance(name, str) and is_plain_name(name)) or "__" in f"_{name}":
        _refuse(place, f"the name {name!r} is to name a folder and end a case ID. Use letters, digits and single _")
    require_known(document["mode"], ("relative", "global"), "mode", place)
    if type(frames) is not int or not 2 <= frames <= MAX_FRAMES:
        _refuse(place, f"num_frames is {frames!r}. Give a whole number from 2 to {MAX_FRAMES:,}")
    if _number(document["zoom_ratio"], "zoom_ratio", place) <= 0:
        _refuse(place, f"zoom_ratio is {document['zoom_ratio']}. Give a positive number")
    if document["use_first_frame"] not in (True, False):
        _refuse(place, f"use_first_frame is {document['use_first_frame']!r}. Give true or false")
    if ("keyframes" in given) == ("trajectory" in given):
        _refuse(place, "expected exactly one of keyframes and trajectory")
    if "keyframes" in given:
        document["keyframes"], poses = _follow_keyframes(given["keyframes"], frames, place)
    else:
        document["trajectory"], poses = (given["trajectory"], _follow_matrices(given["trajectory"], frames, place))
    return Spec(name, poses, document["mode"] == "relative", float(document["zoom_ratio"]), document)


def is_plain_name(name: str) -> bool:
    """Whether `name` can be one visible folder on any system."""
    return name.isprintable() and re.fullmatch(r'(?![. ])[^/\\:*?"<>|]{1,120}(?<![. ])', name) is not None


def require_known(word: object, known: Collection[str], what: str, place: str) -> None:
    if isinstance(word, str) and word in known:
        return
    meant = difflib.get_close_matches(str(word).lower(), known, 1, 0.5)
    hint = f"Did you mean {meant[0]!r}?" if meant else f"Expected {', '.join(known) or 'none'}."
    raise InputError(f"{place}: unknown {what} {word!r}. {hint}", "bad-spec")


def _follow_keyframes(keyframes: object, frames: int, place: str) -> tuple[list[object], Poses]:
    if not isinstance(keyframes, list):
        _refuse(place, 'expected keyframes as a list, such as [{"0": [{"static": {}}]}, ...]')
    spelt_out: list[object] = []
    indices, poses, pose = [], [], IDENTITY
    for keyframe in keyframes:
        index, operations = _only_entry(keyframe, place, 'a keyframe such as {"0": [{"static": {}}]}')
        at = f"{place}, keyframe {index}"
        if not (re.fullmatch(r"\s*[0-9]{1,9}\s*", index) and isinstance(operations, list) and operations):
            _refuse(at, "expected a frame number with a list of one or more operations")
        steps = [_spell_out(operation, at) for operation in operations]
        for name, parameters in steps:
            pose = compose(pose, _end_pose(name, **parameters))
        spelt_out.append({str(int(index)): [dict([step]) for step in steps]})
        indices.append(int(index))
        poses.append(pose)
    if indices[-1:] != [frames - 1]:
        _refuse(place, f"the last keyframe must be {frames - 1}, as num_frames is {frames}; got {indices[-1:]}")
    return spelt_out, _stretch(indices, np.array(poses), frames, place)


def _follow_matrices(given: object, frames: int, place: str) -> Poses:
    if isinstance(given, dict) and not {*given} >= {*KEYS}:
        for key in given:
            require_known(key, (*KEYS, "file"), "key in trajectory", place)
    if not (isinstance(given, dict) and {*given} >= {*KEYS}):
        _refuse(place, "expected trajectory to have a file, or frame_indices and frame_matrices")
    keys = from_matrices(given["frame_indices"], given["frame_matrices"], place=place)
    if len(lost := np.flatnonzero(np.isnan(keys.world_from_cam[:, 0]))):
        _refuse(place, f"frame_matrices[{lost[0]}] is not finite. Remove it and its index")
    if len(keys) == frames:
        return keys.world_from_cam
    return _stretch(keys.frame.tolist(), keys.world_from_cam, frames, place)


def _stretch(indices: list[int], poses: Poses, frames: int, place: str) -> Poses:
    """The pose at each frame, with the last index on the last frame."""
    if len(indices) < 2 or indices[0] != 0 or indices[-1] >= 1 << 40:
        _refuse(place, f"expected two or more frame numbers that start at 0, got {indices[:5]}")
    for earlier, later in pairwise(indices):
        if later <= earlier:
            _refuse(place, f"frame {later} comes after frame {earlier}. List each once, in ascending order")
    return interpolate_poses(np.array(indices) * (frames - 1), poses, np.arange(frames) * indices[-1])


def _spell_out(operation: object, place: str) -> tuple[str, dict[str, float]]:
    name, given = _only_entry(operation, place, 'an operation such as {"pan_left": {"angle": 15}}')
    require_known(name, PARAMETERS, "operation", place)
    if not isinstance(given, dict):
        _refuse(place, f"expected the parameters of {name} as an object, got {given!r}")
    own = PARAMETERS[name]
    for key in given:
        # Another operation's parameter does no harm, unless it stands in for one that is missing.
        if key not in _OMITTED_PARAMETERS or not {*own} <= {*given}:
            require_known(key, own, f"parameter of {name},", place)
    return name, {key: _number(given.get(key, _OMITTED_PARAMETERS[key]), key, place) for key in own}


def _end_pose(name: str, angle: float = 0.0, orbit_radius: float = 0.0, distance: float = 0.0) -> Poses:
    pose = IDENTITY.copy()
    if name in _SHIFTS:
        axis, sign = _SHIFTS[name]
        pose[axis] = sign * distance
    elif name != "static":
        axis, sign = (_ORBITS | _TURNS)[name]
        turn = sign * math.radians(angle)
        pose[0], pose[2] = -orbit_radius * math.sin(turn), orbit_radius * (1 - math.cos(turn))
        pose[3 + axis], pose[6] = math.sin(turn / 2), math.cos(turn / 2)
    return pose


def _find_npz(spec: Path, name: str) -> Path:
    named = Path(name.replace("\\", "/"))
    for candidate in (named, spec.parent / named, spec.parent / named.name):
        if candidate.is_file():
            return candidate
    raise InputError(
        f"{spec}: {name!r} is neither in the working directory nor beside the spec. Put it in one of them.",
        "missing-file",
    )


def _only_entry(value: object, place: str, expected: str) -> tuple[str, Any]:
    if not (isinstance(value, dict) and len(value) == 1):
        _refuse(place, f"expected {expected}, with one key, got {value!r:.80}")
    return next(iter(value.items()))


def _number(value: object, name: str, place: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) < 1e12:
        _refuse(place, f"{name} is {value!r}. Give a number under 1e12")
    return value


def _refuse(place: str, cause: str) -> NoReturn:
    raise InputError(f"{place}: {cause}.", "bad-spec")
