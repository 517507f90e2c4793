"""The error figures. Each function takes (cases, frames, 7) paths, and scores all the cases at once."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from pyspatial.geometry.poses import compose, matrix_to_pose, relative, rotation_angle
from pyspatial.schema import Bools, Floats, Poses

Align = Literal["none", "yaw", "se3", "sim3"]

STILL = 1e-6
"""A path that stays this close to its start does not translate: the rest is the rounding of its file."""
_MOST_ROUNDING = 1e-3
_STRAIGHT = 1e-4
"""A path is straight if its spread across is below this share of its spread along."""

CAMI2V = {
    "rot_err": "CamI2V: with both paths relative to their first pair, the sum of geodesic angles in radians",
    "trans_err": "CamI2V: the sum of distances, each path's translations divided by its largest norm + 1e-9",
    "cam_mc": "CamI2V: the sum of the Frobenius norms of the differences in [R|t], with those translations",
}
_STATISTICS = ("rmse", "median", "max")
ATE = {f"ate_{of}": "distance between positions after alignment, in the target's units" for of in _STATISTICS} | {
    "scale": "what sim3 multiplied the estimate's positions by"
}
RPE = {
    name.format(of): f"{part} error of the step between consecutive pairs, after alignment"
    for name, part in (("rpe_trans_{}", "translation"), ("rpe_rot_{}_deg", "rotation"))
    for of in _STATISTICS
}
DEFINITIONS = CAMI2V | ATE | RPE


@dataclass
class Scores:
    """Figures by name, one value a case. Where one is NaN, `reasons` says why."""

    values: dict[str, Floats] = field(default_factory=dict)
    reasons: dict[int, dict[str, str]] = field(default_factory=dict)

    def add(self, name: str, values: Floats, undefined: dict[str, Bools] | None = None) -> None:
        """`undefined` gives the cases for each reason. A case keeps the first reason that applies."""
        self.values[name] = values = np.array(values, np.float64)
        for reason, cases in (undefined or {}).items():
            values[cases] = np.nan
            for case in np.flatnonzero(cases).tolist():
                self.reasons.setdefault(case, {}).setdefault(name, reason)

    def add_statistics(self, name: str, errors: Floats, undefined: dict[str, Bools] | None = None) -> None:
        """The RMS, median and maximum of (cases, frames) errors, whose names fill the `{}` in `name`."""
        self.add(name.format("rmse"), np.sqrt((errors**2).mean(axis=1)), undefined)
        self.add(name.format("median"), np.median(errors, axis=1), undefined)
        self.add(name.format("max"), errors.max(axis=1), undefined)

    def leave_out(self, names: Iterable[str], reason: str) -> None:
        """For one case: these figures are undefined, whatever was added before."""
        for name in names:
            self.values[name] = np.full(1, np.nan)
            self.reasons.setdefault(0, {})[name] = reason


def settled(world_from_cam: Poses) -> Poses:
    """A camera that turns on the spot, stored as float32 world-to-camera, trembles by its rounding. Hold it still."""
    start = world_from_cam[:, :1, :3]
    rounding = np.minimum(STILL**2 * squared_lengths(start), _MOST_ROUNDING**2)
    # The last pose rules out nearly every case.
    if not (squared_lengths(world_from_cam[:, -1:, :3] - start) <= rounding).any():
        return world_from_cam
    is_still = (squared_lengths(world_from_cam[..., :3] - start) <= rounding).all(axis=1)
    held = world_from_cam.copy()
    held[is_still, :, :3] = start[is_still]
    return held


def from_start(world_from_cam: Poses) -> Poses:
    return relative(world_from_cam[:, :1], world_from_cam)


def dots(first: Floats, second: Floats) -> Floats:
    """For each case, the sum over all frames of the two vectors' dot product."""
    return np.asarray(np.einsum("cfi,cfi->c", first, second))


def squared_lengths(vectors: Floats) -> Floats:
    return np.asarray(np.einsum("cfi,cfi->cf", vectors, vectors))


def unit_reach(start_from_cam: Poses) -> tuple[Floats, Bools]:
    """The translations divided by their largest norm, and the cases in which they are only rounding."""
    reach = np.sqrt(squared_lengths(start_from_cam[..., :3]).max(axis=1))
    return start_from_cam[..., :3] / (reach + 1e-9)[:, None, None], reach <= STILL


def add_cami2v(scores: Scores, target: Poses, estimate: Poses) -> None:
    """Both paths start at the identity."""
    angles = rotation_angle(relative(target, estimate))
    (wanted, target_still), (found, estimate_still) = unit_reach(target), unit_reach(estimate)
    misses = squared_lengths(wanted - found)
    still = stillness(target_still, estimate_still)
    scores.add("rot_err", angles.sum(axis=1))
    scores.add("trans_err", np.sqrt(misses).sum(axis=1), still)
    # Two rotation matrices an angle θ apart differ by √8 · sin(θ / 2) in the Frobenius norm.
    scores.add("cam_mc", np.sqrt(8 * np.sin(angles / 2) ** 2 + misses).sum(axis=1), still)


def add_ate_and_rpe(scores: Scores, target: Poses, estimate: Poses, align: Align) -> Poses:
    """Also gives the aligned estimate."""
    undetermined: dict[str, Bools] = {}
    if align != "none":
        estimate, scale, undetermined = _umeyama(target, estimate, align)
    scores.add_statistics("ate_{}", np.sqrt(squared_lengths(target[..., :3] - estimate[..., :3])), undetermined)
    slips = relative(*(relative(path[:, :-1], path[:, 1:]) for path in (target, estimate)))
    # A step is the same under any rigid alignment, so only a scale can be lacking.
    unscaled = undetermined if align == "sim3" else None
    scores.add_statistics("rpe_trans_{}", np.sqrt(squared_lengths(slips[..., :3])), unscaled)
    scores.add_statistics("rpe_rot_{}_deg", np.degrees(rotation_angle(slips)))
    if align == "sim3":
        scores.add("scale", scale, undetermined)
    return estimate


def nearest_rotation(matrices: Floats) -> Floats:
    """For each of (cases, n, n) matrices M, the rotation R with the largest trace(RᵀM)."""
    left, _, right = np.linalg.svd(matrices)
    left[np.linalg.det(left @ right) < 0, :, -1] *= -1
    return np.asarray(left @ right)


def _umeyama(target: Poses, estimate: Poses, align: Align) -> tuple[Poses, Floats, dict[str, Bools]]:
    centres = [path[..., :3].mean(axis=1, keepdims=True) for path in (target, estimate)]
    wanted, found = target[..., :3] - centres[0], estimate[..., :3] - centres[1]
    products, axes = wanted.swapaxes(1, 2) @ found, 2 if align == "yaw" else 3
    turn = np.tile(np.eye(3), (len(target), 1, 1))
    turn[:, :axes, :axes] = nearest_rotation(products[:, :axes, :axes])

    spreads = [np.linalg.eigvalsh(points.swapaxes(1, 2) @ points) for points in (wanted, found)]
    undetermined = stillness(*(spread[:, 2] <= target.shape[1] * (STILL / 2) ** 2 for spread in spreads))
    if align != "yaw":
        for name, spread in zip(("target", "estimate"), spreads, strict=True):
            reason = f"the {name}'s path is straight, which leaves the alignment undetermined"
            undetermined[reason] = spread[:, 1] <= _STRAIGHT**2 * spread[:, 2]

    scale = np.ones(len(target))
    if align == "sim3":
        np.divide(dots(turn, products), spreads[1].sum(axis=1), scale, where=~np.any([*undetermined.values()], 0))
    centred = np.concatenate([found * scale[:, None, None], estimate[..., 3:]], axis=2)
    target_from_centred = matrix_to_pose(np.concatenate([turn, centres[0].swapaxes(1, 2)], axis=2))
    return compose(target_from_centred[:, None], centred), scale, undetermined


def stillness(target_still: Bools, estimate_still: Bools) -> dict[str, Bools]:
    return {"the target does not translate": target_still, "the estimate does not translate": estimate_still}
