"""Which frames to look at. Only what no convention changes is used: angles, and the lengths of steps."""

import numpy as np

from pyspatial.geometry.poses import relative, rotation_angle
from pyspatial.schema import Floats, Ints, Poses

ANCHORS = 10
MAX_TURN_RAD = np.radians(35)
"""Views further apart share too little."""
_SURVEYED_FRAMES = 4096
_LEAST_TO_ORDER = 6
_LEAST_JUMP = np.radians(7)
"""More than the jitter of a still camera's poses can come to."""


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


def is_unordered(world_from_cam: Poses) -> bool:
    """Whether frames that follow each other share too little, or are far apart and hardly closer than any two."""
    count = len(world_from_cam)
    if count < _LEAST_TO_ORDER:
        return False
    rows = np.arange(0, count - 1, -(-count // _SURVEYED_FRAMES))
    if np.median(turn_rad(world_from_cam[rows], world_from_cam[rows + 1])) > MAX_TURN_RAD:
        return True
    others = np.random.default_rng(0).permutation(rows)
    step, usual = (np.median(_distances(world_from_cam, rows, to)) for to in (rows + 1, others))
    return bool(step > max(0.7 * usual, _LEAST_JUMP))


def nearest_views(world_from_cam: Poses, frame: int, count: int) -> list[int]:
    distances = _distances(world_from_cam, np.array([frame]), np.arange(len(world_from_cam)))
    return [other for other in np.argsort(distances, kind="stable")[: count + 1].tolist() if other != frame][:count]


def _distances(world_from_cam: Poses, a: Ints, b: Ints) -> Floats:
    """The turn in radians, with the whole set's extent counted as a quarter of one."""
    positions = world_from_cam[:, :3]
    extent = np.linalg.norm(np.ptp(positions, axis=0)) or 1.0
    return (
        turn_rad(world_from_cam[a], world_from_cam[b])
        + np.linalg.norm(positions[a] - positions[b], axis=1) / extent / 4
    )


def turn_rad(world_from_a: Poses, world_from_b: Poses) -> Floats:
    return rotation_angle(relative(world_from_a, world_from_b))


def _shares(steps: Floats) -> Floats:
    """Each step's part of the whole. Jumps are cut down to size."""
    moving = np.sort(steps[steps > 0])
    if not len(moving):
        return steps
    steps = np.minimum(steps, moving[len(moving) * 9 // 10])
    return steps / steps.sum()
