"""Whether two paths would agree far better if one were inverted, read in another order, or turned on its mount."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import permutations, product
from typing import Literal

import numpy as np

from pyspatial.geometry.conventions import AXIS_WORDS
from pyspatial.geometry.poses import compose, invert, matrix_to_pose, relative, rotation_angle
from pyspatial.schema import Bools, Floats, Ints, Poses
from pyspatial.scoring.metrics import dots, nearest_rotation, unit_reach
from pyspatial.thresholds import AS_GOOD, FAR_BETTER, NEGLIGIBLE_MISFIT

Side = Literal["target", "estimate"]
Mounting = Callable[[Poses, Poses], tuple[Poses, Poses]]
"""Takes a target and an estimate to the frame of one sensor."""

_FEWEST_POSES = 6
"""Three to choose a correction, and three others to confirm it. Some turn fits any two."""

OTHER_ORDER = {
    "tum": "with the quaternions read as wxyz, not xyzw",
    "euroc": "with the quaternions read as xyzw, not wxyz",
}
"""The change for a file that was read in this format, and is in the other."""
_CHANGES: dict[str, Callable[[Poses], Poses]] = {
    "": lambda poses: poses,
    "inverted (world-to-camera)": invert,
    "with the rotations inverted and the positions kept": lambda poses: poses * [1, 1, 1, -1, -1, -1, 1],
    OTHER_ORDER["tum"]: lambda poses: poses.take([0, 1, 2, 4, 5, 6, 3], axis=-1),
    OTHER_ORDER["euroc"]: lambda poses: poses.take([0, 1, 2, 6, 3, 4, 5], axis=-1),
}
_OPENGL, _ROS = np.diag([1.0, -1.0, -1.0]), np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]])
_TURNS = [np.eye(3)[list(order)] * signs for order in permutations(range(3)) for signs in product((1, -1), repeat=3)]
_AXES = np.array([np.eye(3), _OPENGL, _ROS, *(turn for turn in _TURNS if np.linalg.det(turn) > 0)])
"""Each row of a matrix is one of the estimate's camera axes, in the target's. The common ones come first."""
_COMMON_AXES, _SQUARE = 3, np.radians(1)


@dataclass(frozen=True, eq=False)
class Correction:
    """A `change` to the poses of one `side`, and then a constant turn of the estimate on its mount."""

    change: str = ""
    axes: int | None = 0
    """The turn's place in `_AXES`, or None if it was fitted."""
    estimate_from_target: Floats = field(default_factory=lambda: np.eye(3))
    side: Side = "estimate"

    @property
    def turn(self) -> Poses:
        return matrix_to_pose(np.column_stack([self.estimate_from_target, np.zeros(3)]))

    @property
    def turn_deg(self) -> float:
        return float(np.degrees(rotation_angle(self.turn)))

    def apply(self, target: Poses, estimate: Poses, mounting: Mounting) -> tuple[Poses, Poses]:
        change = _CHANGES[self.change]
        target, estimate = (
            mounting(change(target), estimate) if self.side == "target" else mounting(target, change(estimate))
        )
        return target, compose(estimate, self.turn)

    def of_side(self, poses: Poses) -> Poses:
        """The `change` alone."""
        return _CHANGES[self.change](poses)

    def describe(self) -> str:
        words, whose = [self.change] if self.change else [], "with the estimate " * (self.side == "target")
        if self.axes is None:
            axis = self.turn[3:6] * np.copysign(1 / np.linalg.norm(self.turn[3:6]), self.turn[6])
            about = ", ".join(f"{part + 0.0:.2f}" for part in axis.round(2))
            words.append(f"{whose}turned by a constant {self.turn_deg:.1f}° about ({about})")
        elif self.axes:
            pointing = ", ".join(
                f"{name} {AXIS_WORDS[abs(row).argmax()][int(row.sum() < 0)]}"
                for name, row in zip("xyz", self.estimate_from_target, strict=True)
            )
            words.append(f"{whose}in {({1: 'OpenGL', 2: 'ROS'}).get(self.axes, 'other')} camera axes ({pointing})")
        return " and ".join(words)


CORRECTIONS = [Correction(change, axes, turn) for axes, turn in enumerate(_AXES) for change in _CHANGES]
"""Those of an estimate that need no fit. The plainest come first, and the very first changes nothing."""


def misfits(target: Poses, estimate: Poses) -> Floats:
    """(cases, corrections): the mean squared error that each of `CORRECTIONS` leaves in (cases, frames, 7) paths."""
    if target.shape[1] < _FEWEST_POSES:
        return np.zeros((len(target), len(CORRECTIONS)))
    wanted = _motions(target)
    errors = [_misfit(*_moments(wanted, _motions(change(estimate))), _AXES) for change in _CHANGES.values()]
    return np.stack(errors, axis=2).reshape(len(target), -1)


def better_corrections(misfit: Floats, obeyed: Bools | bool = False) -> Ints:
    """For each row of `misfits`, the plainest correction that fits far better than none, or else 0.

    Where the estimate `obeyed` its instruction's direction, rare axes are not named: of so many, one fits by chance.
    """
    plainest = _is_as_good(misfit).argmax(axis=1)
    left = np.take_along_axis(misfit, plainest[:, None], axis=1)[:, 0]
    is_chance = obeyed & (plainest >= _COMMON_AXES * len(_CHANGES))
    return np.where(_is_far_better(left, misfit[:, 0]) & ~is_chance, plainest, 0)


def find_corrections(target: Poses, estimate: Poses, mounting: Mounting) -> list[Correction]:
    """The plainest correction that makes two (frames, 7) paths agree as well as any, if they agree far better then.

    A second is that of the other side, where the poses cannot tell which side is at fault. Turns are fitted on
    every other pose, and judged on the rest.
    """
    if len(target) < _FEWEST_POSES:
        return []
    half = min(len(target) // 2, 1000)
    rows = np.linspace(0, len(target) - 1, 2 * half).round().astype(np.intp).reshape(half, 2).T
    sides: tuple[Side, ...] = ("estimate", "target")
    tried = []
    for side, change in product(sides, _CHANGES):
        if change or side == "estimate":
            changed = Correction(change, side=side).apply(target[rows], estimate[rows], mounting)
            squares, products = _moments(*map(_motions, changed))
            # A pull towards no turn settles what the motion leaves open, such as the roll along a straight road.
            fitted = nearest_rotation(products[:1] + 1e-4 * squares[0] * np.eye(3))
            errors = _misfit(squares, products, turns := np.concatenate([_AXES, fitted]))
            for axes, turn, error in zip([*range(len(_AXES)), None], turns, errors.T, strict=True):
                # Sensors are mounted nearly square to each other, so rare axes must be what the fit itself finds.
                if axes is None or axes < _COMMON_AXES or np.vdot(turn, fitted) > 1 + 2 * np.cos(_SQUARE):
                    tried.append((Correction(change, axes, turn, side), error))
    tried.sort(key=lambda each: (_count_steps(each[0]), each[0].axes is None))
    errors = np.array([error for _, error in tried]).T
    fitting = np.flatnonzero(_is_as_good(errors[1:])[0] & _is_far_better(errors, errors[:, :1]).all(axis=0))
    found = [tried[index][0] for index in fitting]
    twins = (each for each in found if each.side != found[0].side and each.axes == found[0].axes == 0)
    return found[:1] + [*twins][:1]


def _count_steps(correction: Correction) -> int:
    return bool(correction.change) + (correction.axes != 0)


def _is_as_good(misfit: Floats) -> Bools:
    return np.asarray(misfit <= AS_GOOD * misfit.min(axis=1, keepdims=True) + 1e-9)


def _is_far_better(corrected: Floats, stored: Floats) -> Bools:
    return (stored > FAR_BETTER * corrected) & (stored > NEGLIGIBLE_MISFIT)


def _motions(paths: Poses) -> tuple[Floats, Floats, Floats]:
    """From each pose to another: the shift as a share of the longest, whether there is one, and sin θ · axis."""
    steps = relative(paths, paths.take(_partners(paths.shape[1]), axis=1))
    shift, is_still = unit_reach(steps)
    return shift, np.where(is_still, 0.0, 1.0), 2 * steps[..., 6:] * steps[..., 3:6]


@lru_cache(16)
def _partners(count: int) -> Ints:
    """Near and far ones alike, so that no single pose and no period of the motion decides."""
    order = np.random.default_rng(0).permutation(count)
    return np.roll(order, 1)[order.argsort()]


def _moments(target: tuple[Floats, ...], estimate: tuple[Floats, ...]) -> tuple[Floats, Floats]:
    """A mount turns every shift and axis alike, so a sum of squares and a 3×3 sum a case score all mounts."""
    (wanted_shift, target_moves, wanted_turn), (shift, estimate_moves, turn) = target, estimate
    both_move, count = target_moves * estimate_moves, shift.shape[1]
    squares = (dots(wanted_shift, wanted_shift) + dots(shift, shift)) * both_move
    squares += dots(wanted_turn, wanted_turn) + dots(turn, turn)
    products = shift.swapaxes(1, 2) @ wanted_shift * both_move[:, None, None] + turn.swapaxes(1, 2) @ wanted_turn
    return squares / count, products / count


def _misfit(squares: Floats, products: Floats, turns: Floats) -> Floats:
    return np.asarray(np.maximum(squares[:, None] - 2 * np.einsum("cij,aij->ca", products, turns), 0))
