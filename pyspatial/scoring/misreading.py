"""Whether an estimate would fit its target far better if it were inverted, or read in another order or other axes."""

from itertools import permutations, product

import numpy as np

from pyspatial.geometry.poses import invert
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
_READINGS = [
    *product(range(len(_AXES)), ("", "inverted (world-to-camera)")),
    (0, "with the rotations inverted and the positions kept"),
    *((0, f"with the quaternions read as {order}") for order in ("wxyz, not xyzw", "xyzw, not wxyz")),
]


def misfits(target: Poses, estimate: Poses, stored_estimate: Poses) -> Floats:
    """(cases, readings): the mean squared error of each reading. Hypothesis 0 is the estimate as it stands.

    `target` and `estimate` start at the identity.
    """
    others = (
        invert(stored_estimate),
        stored_estimate * [1, 1, 1, -1, -1, -1, 1],
        stored_estimate.take([0, 1, 2, 4, 5, 6, 3], axis=-1),
        stored_estimate.take([0, 1, 2, 6, 3, 4, 5], axis=-1),
    )
    errors = _misfits_by_axes(target, [estimate, *map(from_start, others)])
    in_any_axes = np.stack(errors[:2], axis=2).reshape(len(target), -1)
    return np.hstack([in_any_axes, *(error[:, :1] for error in errors[2:])]) / target.shape[1]


def better_readings(misfit: Floats) -> Ints:
    """For each row of `misfits`, the plainest reading that fits far better than reading 0, or else 0."""
    best = misfit.min(axis=1, keepdims=True)
    plainest = (misfit <= 1.2 * best + 1e-9).argmax(axis=1)
    return np.where((misfit[:, 0] > _FAR_BETTER * best[:, 0]) & (misfit[:, 0] > _NEGLIGIBLE), plainest, 0)


def describe(reading: int) -> str:
    axes, change = _READINGS[reading]
    pointing = (
        f"{name} {_DIRECTIONS[abs(row).argmax()][int(row.sum() < 0)]}"
        for name, row in zip("xyz", _AXES[axes], strict=True)
    )
    words = [change] if change else []
    if axes:
        words.append(f"in {({1: 'OpenGL', 2: 'ROS'}).get(axes, 'other')} camera axes ({', '.join(pointing)})")
    return " and ".join(words)


def _misfits_by_axes(target: Poses, estimates: list[Poses]) -> list[Floats]:
    # Other axes turn every translation and rotation axis alike, so one 3×3 sum a case scores them all.
    (wanted_shift, target_still), wanted_turn, errors = unit_reach(target), _turns(target), []
    for estimate in estimates:
        (shift, estimate_still), turn = unit_reach(estimate), _turns(estimate)
        both_move = ~(target_still | estimate_still)
        squares = (dots(wanted_shift, wanted_shift) + dots(shift, shift)) * both_move
        squares += dots(wanted_turn, wanted_turn) + dots(turn, turn)
        products = shift.swapaxes(1, 2) @ wanted_shift * both_move[:, None, None] + turn.swapaxes(1, 2) @ wanted_turn
        errors.append(np.maximum(squares[:, None] - 2 * np.einsum("cij,aij->ca", products, _AXES), 0))
    return errors


def _turns(path: Poses) -> Floats:
    """sin θ · axis"""
    return 2 * path[..., 6:] * path[..., 3:6]
