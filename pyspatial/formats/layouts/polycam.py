"""Polycam's raw export, as the README of PolyCam/polyform has it. A keyframe's files are named by its microseconds."""

from pathlib import Path

import numpy as np

from pyspatial.cameras import Cameras
from pyspatial.errors import InputError, reading
from pyspatial.formats.format import Format
from pyspatial.formats.layouts.beside import as_sizes
from pyspatial.formats.pose_text import matrix_poses
from pyspatial.formats.profiles.frame_files import name_timestamps_ns
from pyspatial.io.json_file import read_json
from pyspatial.model.profile import ColourSpec, DepthSpec, PoseSpec, Profile, matching
from pyspatial.model.trajectory import Trajectory

_KEYS = [*(f"t_{row}{column}" for row in range(3) for column in range(4)), "fx", "fy", "cx", "cy", "width", "height"]


def read_polycam(folder: Path) -> Trajectory:
    """The optimised cameras with their undistorted pictures, where the phone has made them, and else ARKit's."""
    is_optimised = all(matching(folder / "keyframes" / f"corrected_{kind}") for kind in ("cameras", "images"))
    prefix = "keyframes/corrected_" if is_optimised else "keyframes/"
    if not (paths := matching(folder / f"{prefix}cameras/*.json")):
        raise InputError(f"{folder}: has no {prefix}cameras/*.json. Export the capture as raw data.", "no-poses")
    numbers = np.array(list(map(_read_camera, paths)))
    return Trajectory(
        matrix_poses(numbers[:, :12].reshape(-1, 3, 4) * [1, -1, -1, 1], lambda row: str(paths[row])),
        np.arange(len(paths)),
        name_timestamps_ns(list(map(str, paths)), "us"),
        [f"{prefix}images/{path.stem}.jpg" for path in paths],
        Cameras(numbers[:, 12:16], as_sizes(numbers[:, 16:], paths[0].parent)),
    )


def describe(folder: Path) -> Profile:
    depth, colour = DepthSpec(folder="keyframes/depth", name="{stem}.png", scale=1000), ColourSpec(folder=".")
    return Profile(folder, PoseSpec(".", format="polycam"), "polycam", up="+y", unit_m=1, depth=depth, colour=colour)


def _read_camera(path: Path) -> list[float]:
    camera = read_json(path)
    with reading(path, "Polycam's camera", TypeError):
        if absent := [key for key in _KEYS if key not in camera]:
            raise ValueError(f"it has no `{absent[0]}`")
        return [float(camera[key]) for key in _KEYS]


FORMAT = Format(
    "polycam",
    [["keyframes/*cameras/*.json"]],
    read=lambda source: read_polycam(source.path),
    describe=describe,
)
