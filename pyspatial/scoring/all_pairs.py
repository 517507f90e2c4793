"""RRA, RTA and AUC: the accuracy of the relative pose of every two cameras, as VGGT's evaluation has it."""

import numpy as np

from pyspatial.geometry.poses import compose, invert, pose_to_matrix
from pyspatial.schema import Floats, Poses
from pyspatial.scoring.metrics import Scores, from_start, stillness, unit_reach

_ACCURACIES_DEG, _AUCS_DEG = (5, 15, 30), (30, 15, 5, 3)
_WORST_DEG = 30
_CAMERAS_A_BLOCK = 32

DEFINITIONS = {
    f"{name}_{deg}": f"VGGT: the share of camera pairs {condition}"
    for name, limits_deg, condition in (
        ("auc", _AUCS_DEG, "with both errors under 1, 2 ... that many degrees, averaged"),
        ("rra", _ACCURACIES_DEG, "whose relative rotation is off by under that many degrees"),
        ("rta", _ACCURACIES_DEG, "whose baseline, of either sign, is off by under that many degrees"),
    )
    for deg in limits_deg
}


def add_all_pairs(scores: Scores, target: Poses, estimate: Poses) -> None:
    """For one case of (cameras, 7) poses. Time grows with the square of the cameras, and memory does not."""
    counts = np.zeros((3, _WORST_DEG + 1))
    # With each camera's own alignment of the two worlds, a pair's errors need no relative pose.
    turns = compose(target, invert(estimate))
    for start in range(0, len(target) - 1, _CAMERAS_A_BLOCK):
        errors_deg = _errors_deg(target[start:, :3], estimate[start:, :3], turns[start:])
        for count, error in zip(counts, (*errors_deg, np.maximum(*errors_deg)), strict=True):
            count += np.bincount(np.minimum(error, _WORST_DEG).astype(np.intp), minlength=len(count))
    rotation, translation, both = counts.cumsum(axis=1) / counts[0].sum()
    still = stillness(*(unit_reach(from_start(path[None]))[1] for path in (target, estimate)))
    for deg in _AUCS_DEG:
        scores.add(f"auc_{deg}", both[:deg].mean(keepdims=True), still)
    for deg in _ACCURACIES_DEG:
        scores.add(f"rra_{deg}", rotation[[deg - 1]])
        scores.add(f"rta_{deg}", translation[[deg - 1]], still)


def _errors_deg(target_xyz: Floats, estimate_xyz: Floats, turns: Poses) -> tuple[Floats, Floats]:
    """In rotation and in the baseline's direction, from each camera of the first block to all that follow it."""
    block = slice(_CAMERAS_A_BLOCK)
    wanted, found = (xyz.T - xyz[block, :, None] for xyz in (target_xyz, estimate_xyz))
    found = pose_to_matrix(turns[block])[:, :3, :3] @ found
    overlap, *squares = (np.einsum("aib,aib->ab", *two) for two in ((wanted, found), (wanted, wanted), (found, found)))
    lengths = np.sqrt(squares[0]) * np.sqrt(squares[1])
    follows = np.triu(np.ones(overlap.shape, np.bool_), 1)
    # Two cameras at one place in both paths agree. VGGT's formula would count 90° even for the target against itself.
    coincide = (squares[0] == 0) & (squares[1] == 0)
    cosines = turns[block, 3:] @ turns[:, 3:].T, overlap / np.where(lengths, lengths, 1) + coincide
    half_turn, direction = (np.degrees(np.arccos(np.minimum(abs(cosine[follows]), 1))) for cosine in cosines)
    return 2 * half_turn, direction
