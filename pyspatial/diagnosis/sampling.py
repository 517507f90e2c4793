"""Which frames to look at. Only what no convention changes is used: angles, and the lengths of steps."""

import numpy as np

from pyspatial.geometry.poses import relative, rotation_angle
from pyspatial.schema import Floats, Ints, Poses

ANCHORS = 8
MAX_TURN_RAD = np.radians(35)
"""Views further apart share too little."""
_SURVEYED_FRAMES = 4096


def spread_by_motion(world_from_cam: Poses, count: int = ANCHORS) -> Ints:
    """Frames at equal steps of movement, so that a long rest does not use the sample up."""
    frames = np.arange(0, len(world_from_cam), -(-len(world_from_cam) // _SURVEYED_FRAMES))
    if len(frames) <= count:
        return frames
    poses = world_from_cam[frames]
    turns, moves = turn_rad(poses[:-1], poses[1:]), np.linalg.norm(np.diff(poses[:, :3], axis=0), axis=1)
    travelled = np.cumsum(_shares(turns) + _shares(moves) + 0.2 / len(turns))
    wanted = (np.arange(count) + 0.5) / count * travelled[-1]
    return frames[np.unique(np.searchsorted(travelled, wanted))]


def turn_rad(world_from_a: Poses, world_from_b: Poses) -> Floats:
    return rotation_angle(relative(world_from_a, world_from_b))


def _shares(steps: Floats) -> Floats:
    """Each step's part of the whole. Jumps are cut down to size."""
    moving = np.sort(steps[steps > 0])
    if not len(moving):
        return steps
    steps = np.minimum(steps, moving[len(moving) * 9 // 10])
    return steps / steps.sum()
