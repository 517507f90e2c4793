"""Paths to score, and evo's figures for them."""

import numpy as np
from evo.core import metrics, sync
from scipy.spatial.transform import Rotation

RELATION = metrics.PoseRelation


def wander(seed, frames=40):
    rng = np.random.default_rng(seed)
    turns = Rotation.from_rotvec(rng.normal(0.01, 0.03, (frames, 3)).cumsum(axis=0))
    return np.hstack([rng.normal(0.02, 0.05, (frames, 3)).cumsum(axis=0), turns.as_quat()])


def by_evo(target, estimate, align, **pairing):
    if hasattr(target, "timestamps"):
        target, estimate = sync.associate_trajectories(target, estimate, **pairing)
    figures = {"pairs": target.num_poses}
    if align != "none":
        scale = estimate.align(target, correct_scale=align == "sim3")[2]
        figures |= {"scale": scale} if align == "sim3" else {}
    errors = {
        "ate_{}": metrics.APE(RELATION.translation_part),
        "rpe_trans_{}": metrics.RPE(RELATION.translation_part),
        "rpe_rot_{}_deg": metrics.RPE(RELATION.rotation_angle_deg),
    }
    for name, error in errors.items():
        error.process_data((target, estimate))
        figures |= {name.format(of): error.get_all_statistics()[of] for of in ("rmse", "median", "max")}
    return figures
