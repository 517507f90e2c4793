"""Which way is up, for views of a world that does not say."""

import numpy as np
from numpy.typing import ArrayLike

from pyspatial.geometry.poses import pose_to_matrix
from pyspatial.schema import Floats, Poses

_SAMPLED_POSES = 1000
_TRUST_IN_PITCH = 0.05


def upright_from_world(world_from_cam: Poses, up: ArrayLike | None = None) -> Floats:
    """The quarter turn, (3, 3), that takes the axis nearest to `up` to +Y. Without `up`, the cameras tell."""
    direction = _estimate_up(world_from_cam) if up is None else np.asarray(up, np.float64)
    axis = int(np.abs(direction).argmax())
    y = np.eye(3)[axis] * (-1 if direction[axis] < 0 else 1)
    x = np.eye(3)[2 if axis == 0 else 0]
    return np.array([x, y, np.cross(x, y)]) + 0.0  # Adding zero turns −0 into 0.


def _estimate_up(world_from_cam: Poses) -> Floats:
    """People pitch a camera freely but rarely roll it, so up is above all square to its x axes."""
    known = world_from_cam[np.isfinite(world_from_cam).all(axis=1)]
    if not len(known):
        return np.array([0.0, -1.0, 0.0])
    axes = pose_to_matrix(known[:: -(-len(known) // _SAMPLED_POSES)])[:, :3, :3]
    right, down = axes[:, :, 0], axes[:, :, 1]
    return np.linalg.solve(right.T @ right / len(right) + _TRUST_IN_PITCH * np.eye(3), -down.mean(axis=0))
