"""Which way is up, for views of a world that does not say."""

import numpy as np
from numpy.typing import ArrayLike

from pyspatial.geometry.poses import pose_to_matrix
from pyspatial.schema import Floats, Poses

_SAMPLED_POSES = 1000
_TRUST_IN_PITCH = 0.05
_LEVEL = 0.1
"""Slopes and tilts below this, in radians, are those of any level motion."""
_TRUST_IN_CAMERA, _ODDS_OF_XYZ = 8, (0.15, 1, 2)
"""The odds on the axis that an upright camera would have, and on each axis: robots have z up, and few worlds x."""


def upright_from_world(world_from_cam: Poses, up: ArrayLike | None = None) -> Floats:
    """The quarter turn, (3, 3), that takes the axis nearest to `up` to +Y. Without `up`, the cameras tell."""
    direction = _estimate_up(world_from_cam) if up is None else np.asarray(up, np.float64)
    axis = int(np.abs(direction).argmax())
    y = np.eye(3)[axis] * (-1 if direction[axis] < 0 else 1)
    x = np.eye(3)[2 if axis == 0 else 0]
    return np.array([x, y, np.cross(x, y)]) + 0.0  # Adding zero turns −0 into 0.


def up_of_path(world_from_body: Poses) -> Floats:
    """The world's axis that is likeliest to be up, for poses that may be an IMU's or a vehicle's and no camera's.

    A path is flat across up, and turns about it. Where neither shows, the poses are taken for a camera's.
    """
    matrices = _sample(world_from_body)
    as_camera = upright_from_world(world_from_body)[1]
    right, down = abs(as_camera @ matrices[:, :3, :2]).mean(axis=0)
    is_upright = down > max(2 * right, 0.5)
    odds = np.where(as_camera * is_upright, _TRUST_IN_CAMERA, 1) * _ODDS_OF_XYZ
    axis = int((thickness(world_from_body) * (sway(world_from_body) + _LEVEL**2) / odds).argmin())
    return as_camera if as_camera[axis] and is_upright else np.eye(3)[axis]


def sway(world_from_body: Poses) -> Floats:
    """How much each of the world's axes moves as the body sees it. The one that the body turns about stands still."""
    return _sample(world_from_body)[:, :3, :3].var(axis=0).sum(axis=1)


def thickness(world_from_body: Poses) -> Floats:
    """Along each axis, the path's variance as a share of that across its length, since a line is flat any way."""
    positions = _sample(world_from_body)[:, :3, 3]
    positions = positions / (abs(positions).max() or 1)
    travelled = np.linalg.norm(np.diff(positions, axis=0, prepend=positions[:1]), axis=1).cumsum()
    stops = np.linspace(0, travelled[-1], 2 * (half := 100))
    points = np.array([np.interp(stops, travelled, axis) for axis in positions.T])
    _, across, along = np.linalg.eigvalsh(np.cov(points))
    # The narrowest band that holds half of the path leaves out take-off and landing. It is 1.35 sigmas wide.
    points.sort(axis=1)
    variances = ((points[:, half:] - points[:, :half]).min(axis=1) / 1.35) ** 2
    floor = _LEVEL**2 * along + 1e-18
    return np.asarray(np.minimum((variances + floor) / (across + floor), 1))


def _estimate_up(world_from_cam: Poses) -> Floats:
    """People pitch a camera freely but rarely roll it, so up is above all square to its x axes."""
    axes = _sample(world_from_cam)[:, :3, :3]
    right, down = axes[:, :, 0], axes[:, :, 1]
    return np.linalg.solve(right.T @ right / len(right) + _TRUST_IN_PITCH * np.eye(3), -down.mean(axis=0))


def _sample(poses: Poses) -> Floats:
    """Some of the known poses as matrices, or else the identity."""
    known = poses[np.isfinite(poses).all(axis=1)]
    return pose_to_matrix(known[:: -(-len(known) // _SAMPLED_POSES)]) if len(known) else np.eye(4)[None]
