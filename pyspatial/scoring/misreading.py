"""Whether an estimate would fit its target far better if it were inverted, or read in other camera axes."""

from itertools import permutations, product

import numpy as np

from pyspatial.geometry import invert
from pyspatial.schema import Floats, Ints, Poses
from pyspatial.scoring.metrics import dots, from_start, unit_reach

_FAR_BETTER = 9
"""In mean squared error, so a third of the error."""
_NEGLIGIBLE = 0.03**2

_DIRECTIONS = [("right", "left"), ("down", "up"), ("forward", "back")]
_OPENGL, _ROS = np.diag([1.0, -1.0, -1.0]), np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]])
_TURNS = [np.eye(3)[list(order)] * signs for order in permutations(range(3)) for signs in product((1, -1), repeat=3)]
_AXES = np.array([np.eye(3), _OPENGL, _ROS, *(turn for turn in _TURNS if np.linalg.det(turn) > 0)])
"""Each row of a matrix is one of the estimate's camera axes, in OpenCV's. The common ones come first."""


def misfits(target: Poses, estimate: Poses, stored_estimate: Poses) -> Floats:
    """(cases, readings): the mean squared error of each reading. Reading 0 is the estimate as it stands.

    `target` and `estimate` start at the identity.
    """
    inverted = from_start(invert(stored_estimate))
    errors = [_misfit_by_axes(target, path) for path in (estimate, inverted)]
    return np.stack(errors, axis=2).reshape(len(target), -1) / target.shape[1]


def better_readings(misfit: Floats) -> Ints:
    """For each row of `misfits`, the plainest reading that fits far better than reading 0, or else 0."""
    best = misfit.min(axis=1, keepdims=True)
    plainest = (misfit <= 1.2 * best + 1e-9).argmax(axis=1)
    return np.where((misfit[:, 0] > _FAR_BETTER * best[:, 0]) & (misfit[:, 0] > _NEGLIGIBLE), plainest, 0)


def describe(reading: int) -> str:
    axes, inverted = divmod(reading, 2)
    pointing = (
        f"{name} {_DIRECTIONS[abs(row).argmax()][int(row.sum() < 0)]}"
        for name, row in zip("xyz", _AXES[axes], strict=True)
    )
    words = ["inverted (world-to-camera)"] * inverted
    if axes:
        words.append(f"in {({1: 'OpenGL', 2: 'ROS'}).get(axes, 'other')} camera axes ({', '.join(pointing)})")
    return " and ".join(words)


def _misfit_by_axes(target: Poses, estimate: Poses) -> Floats:
    # Other axes turn every translation and rotation axis alike, so one 3×3 sum a case scores them all.
    (wanted, target_still), (found, estimate_still) = unit_reach(target), unit_reach(estimate)
    both_move = ~(target_still | estimate_still)[:, None, None]
    wanted, found = (
        np.concatenate([shift * both_move, 2 * path[..., 6:] * path[..., 3:6]], axis=1)  # sin θ · axis
        for shift, path in ((wanted, target), (found, estimate))
    )
    overlap = np.einsum("cij,aij->ca", found.swapaxes(1, 2) @ wanted, _AXES)
    return np.asarray(np.maximum((dots(wanted, wanted) + dots(found, found))[:, None] - 2 * overlap, 0))
