"""The relative error over distance, as KITTI's odometry devkit has it."""

from collections.abc import Sequence

import numpy as np

from pyspatial.geometry.poses import relative, rotation_angle
from pyspatial.schema import Poses
from pyspatial.scoring.metrics import Scores

KITTI_DISTANCES = tuple(range(100, 900, 100))
_STRIDE = 10
_OVERSHOOT = 1.1
"""A segment that is longer than asked by more than this ends beyond a gap, and would overstate the drift."""

DEFINITIONS = {
    "drift_trans_percent": "KITTI: mean translation error per distance, over segments from every tenth pair",
    "drift_rot_deg_per_m": "KITTI: mean rotation error per distance, over those segments",
}


def add_drift(scores: Scores, target: Poses, estimate: Poses, distances: Sequence[float]) -> None:
    """For one case of (frames, 7) paths, at one scale."""
    travelled = np.concatenate([[0], np.linalg.norm(np.diff(target[:, :3], axis=0), axis=1).cumsum()])
    first, lengths = (grid.ravel() for grid in np.meshgrid(np.arange(0, len(target), _STRIDE), distances))
    last = np.searchsorted(travelled, travelled[first] + lengths, side="right")
    whole = np.append(travelled, np.inf)[last] - travelled[first] <= _OVERSHOOT * lengths
    if not whole.any():
        reason = f"the pairs span {travelled[-1]:.3g} m, and no segment of {min(distances):g} m (see --distances)"
        scores.leave_out(DEFINITIONS, reason)
        return
    slips = relative(*(relative(path[first[whole]], path[last[whole]]) for path in (estimate, target)))
    errors = 100 * np.linalg.norm(slips[:, :3], axis=1), np.degrees(rotation_angle(slips))
    for name, error in zip(DEFINITIONS, errors, strict=True):
        scores.add(name, (error / lengths[whole]).mean(keepdims=True))
