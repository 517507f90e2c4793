"""A Stray Scanner recording, as `docs/format.md` and `OdometryEncoder.swift` of strayrobots/scanner have it.

The app turns ARKit's camera into OpenCV's before it writes a pose.
"""

import re
from contextlib import suppress
from pathlib import Path

import numpy as np

from pyspatial.cameras import Cameras
from pyspatial.errors import PyspatialError
from pyspatial.formats.format import Format
from pyspatial.formats.layouts.beside import head
from pyspatial.formats.profiles.intrinsics import read_intrinsics
from pyspatial.formats.profiles.poses import cut_poses
from pyspatial.io.pose_arrays import read_numbers
from pyspatial.io.video import VideoFile
from pyspatial.model.profile import ColourSpec, DepthSpec, PoseSpec, Profile
from pyspatial.model.trajectory import Trajectory

_POSES = PoseSpec("odometry.csv", "time frame position quaternion ...")
_VIDEO, _VIDEO_SIZE = "rgb.mp4", (1920, 1440)


def find_recording(folder: Path) -> Path | None:
    return folder if re.search(rb"timestamp\W+frame\W+x\W+y\W+z\W+qx", head(folder / "odometry.csv")) else None


def read_stray(folder: Path) -> Trajectory:
    """Later versions give each frame's intrinsics after its pose, as the focus moves them."""
    numbers = read_numbers(path := folder / "odometry.csv", time_unit="s")
    stored = cut_poses(_POSES, path, numbers)
    per_frame = numbers.values[:, 9:13]
    intrinsics = per_frame if per_frame.shape[1] == 4 else read_intrinsics(folder / "camera_matrix.csv")[0][:1]
    cameras = Cameras(np.broadcast_to(intrinsics, (len(stored), 4))).resized(_VIDEO_SIZE)
    return Trajectory(_POSES.convention.to_world_from_cam(stored), stored.frame, stored.timestamp_ns, cameras=cameras)


def describe(folder: Path) -> Profile:
    depth = DepthSpec(["depth/*.png", "depth/*.npy"], scale=1000)
    colour = ColourSpec(video=_VIDEO, lag_frames=_hidden_frames(folder / _VIDEO) or None)
    return Profile(folder, PoseSpec(".", format="stray"), "stray", up="+y", unit_m=1, depth=depth, colour=colour)


def _hidden_frames(path: Path) -> int:
    """The app stamps its first picture −1/60 s, so the file's edit list hides it, and the video starts at frame 1."""
    with suppress(PyspatialError):  # Whoever uses the video says what is wrong with it.
        packets = VideoFile.open(path, allow_damage=True).packets
        return int((packets.pts < packets.pts[packets.is_shown].min()).sum())
    return 0


FORMAT = Format(
    "stray",
    [["odometry.csv", "camera_matrix.csv"]],
    find=find_recording,
    read=lambda source: read_stray(source.path),
    describe=describe,
)
