"""Which frames to look at. Only what no convention changes is used: angles, and the lengths of steps."""

import numpy as np

from pyspatial.geometry.poses import relative, rotation_angle
from pyspatial.schema import Floats, Ints, Poses
from pyspatial.thresholds import LEAST_JUMP_RAD, MAX_TURN_RAD, ORDERED_STEPS

ANCHORS = 10
_SURVEYED_FRAMES = 4096
_LEAST_TO_ORDER = 6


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
    poses, following = world_from_cam[rows], world_from_cam[rows + 1]
    if np.median(turn_rad(poses, following)) > MAX_TURN_RAD:
        return True
    shuffled, distance = np.random.default_rng(0).permutation(poses), _guessed_distance(world_from_cam)
    step, usual = (np.median(view_change_rad(poses, others, distance)) for others in (following, shuffled))
    return bool(step > max(ORDERED_STEPS * usual, LEAST_JUMP_RAD))


def nearest_views(world_from_cam: Poses, frame: int, count: int = 2, distance: float | None = None) -> list[int]:
    changes = view_change_rad(world_from_cam[frame], world_from_cam, distance or _guessed_distance(world_from_cam))
    return [other for other in np.argsort(changes, kind="stable")[: count + 1].tolist() if other != frame][:count]


def view_change_rad(world_from_a: Poses, world_from_b: Poses, distance: float) -> Floats:
    """About how far the view changes, of a scene at this distance."""
    a_from_b = relative(world_from_a, world_from_b)
    return rotation_angle(a_from_b) + np.linalg.norm(a_from_b[..., :3], axis=-1) / distance


def _guessed_distance(world_from_cam: Poses) -> float:
    """So far that turns count most, as the positions may be stored in any convention."""
    return 4 * float(np.linalg.norm(np.ptp(world_from_cam[:, :3], axis=0))) or 1.0


def turn_rad(world_from_a: Poses, world_from_b: Poses) -> Floats:
    return rotation_angle(relative(world_from_a, world_from_b))


def _shares(steps: Floats) -> Floats:
    """Each step's part of the whole. Jumps are cut down to size."""
    moving = np.sort(steps[steps > 0])
    if not len(moving):
        return steps
    steps = np.minimum(steps, moving[len(moving) * 9 // 10])
    return steps / steps.sum()
