"""Record3D's "EXR + JPG" export, as nerfstudio's `record3d_utils.py` reads it.

An unzipped `.r3d` has the same metadata, and opens without its LZFSE depth.
"""

from pathlib import Path

import numpy as np

from pyspatial.cameras import Cameras
from pyspatial.errors import reading
from pyspatial.formats.format import Format
from pyspatial.formats.layouts.beside import as_sizes, head
from pyspatial.formats.profiles.poses import cut_poses
from pyspatial.geometry.pinhole import matrix_intrinsics
from pyspatial.io.json_file import read_json
from pyspatial.io.pose_arrays import Numbers
from pyspatial.io.rows import parse_timestamps_ns
from pyspatial.model.profile import ColourSpec, DepthSpec, PoseSpec, Profile
from pyspatial.model.trajectory import Trajectory

_POSES = PoseSpec("metadata.json", "quaternion position", camera_axes="right up back")
_SEARCHED_BYTES = 1 << 25
"""Its keys come in any order, between lists that have an entry for each frame."""


def find_metadata(path: Path) -> Path | None:
    if path.is_dir():
        path /= "metadata" if (path / "rgbd").is_dir() else "metadata.json"
    text = head(path, _SEARCHED_BYTES) if path.stem == "metadata" else b""
    return path if all(key in text for key in (b'"poses"', b'"K"', b'"w"')) else None


def read_record3d(path: Path) -> Trajectory:
    document = read_json(path)
    with reading(path, "Record3D's metadata", KeyError, TypeError, AttributeError, OverflowError):
        stored = cut_poses(
            _POSES, path, Numbers(np.array(document["poses"], np.float64), lambda row: f"{path}: pose {row}")
        )
        rows = len(stored)
        shared = matrix_intrinsics(np.reshape(document["K"], (3, 3)).T.astype(np.float64))
        intrinsics = np.broadcast_to(np.array(document.get("perFrameIntrinsicCoeffs") or shared, np.float64), (rows, 4))
        cameras = Cameras(intrinsics).resized(as_sizes([document["w"], document["h"]], path))
        times = [f"{time:.9f}" for time in document.get("frameTimestamps") or ()]
    stamps = parse_timestamps_ns(times, "s", place=lambda row: f"{path}: time {row}") if len(times) == rows else None
    return Trajectory(_POSES.convention.to_world_from_cam(stored), stored.frame, stamps, cameras=cameras)


def describe(path: Path) -> Profile:
    depth, colour = DepthSpec("depth/*.exr", channel="R"), ColourSpec(path=["rgb/*.jpg", "rgbd/*.jpg"])
    return Profile(
        path.parent, PoseSpec(path.name, format="record3d"), "record3d", up="+y", unit_m=1, depth=depth, colour=colour
    )


FORMAT = Format(
    "record3d",
    [["metadata.json", "rgb"], ["metadata", "rgbd"]],
    (".json",),
    find_metadata,
    read=lambda source: read_record3d(source.path),
    describe=describe,
)
