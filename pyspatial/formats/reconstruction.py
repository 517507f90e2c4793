"""What COLMAP's and nerfstudio's models share: poses that are known by their images' names."""

import posixpath
from collections import Counter
from dataclasses import replace

import numpy as np

from pyspatial.io.paths import natural_key
from pyspatial.model.trajectory import Trajectory

IMAGES = "images"
"""The folder in which COLMAP's users keep a project's pictures."""
SMALLER_IMAGES = [f"{IMAGES}_{factor}" for factor in (2, 4, 8)]
"""Copies at a half, a quarter and an eighth, of which many sets are shipped with one alone."""


def paths_from_root(trajectory: Trajectory) -> list[str]:
    """Each picture's path from the dataset's root. Frames that have no image are named by their number."""
    if trajectory.image is None:
        rows = zip(trajectory.rig_camera or [""] * len(trajectory), trajectory.frame.tolist(), strict=True)
        return [posixpath.join(IMAGES, camera, f"{frame:06d}.png") for camera, frame in rows]
    paths = (posixpath.join(trajectory.image_folder or "", name) for name in trajectory.image)
    return [path if posixpath.splitext(path)[1] else f"{path}.png" for path in paths]  # NeRF leaves that out.


def in_name_order(trajectory: Trajectory) -> Trajectory:
    """Reconstructions list their images in any order, and the names are all that tells a video's.

    Folders that repeat one another's file names are the cameras of a rig, as COLMAP has it.
    """
    if (names := trajectory.image) is None:
        return trajectory
    ordered = trajectory.take(np.array(sorted(range(len(names)), key=lambda row: natural_key(names[row]))))
    folders, files = zip(*map(posixpath.split, ordered.image or []), strict=True)
    is_rig = len(set(folders)) > 1 and 2 * sum(count for count in Counter(files).values() if count > 1) >= len(files)
    return replace(ordered, frame=trajectory.frame, rig_camera=list(folders) if is_rig else None)
