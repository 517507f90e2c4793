"""Where most of a view disagrees: whether things moved in front of the camera, or the data is wrong."""

import numpy as np

from pyspatial.diagnosis.depth_evidence import depth_evidence, read_pairs, scene_test
from pyspatial.diagnosis.study import declared_hypothesis
from pyspatial.geometry.poses import from_rotation_vector, pose_to_matrix
from pyspatial.model.dataset import Dataset
from pyspatial.schema import Floats, Ints
from pyspatial.spans import spread
from pyspatial.thresholds import LEAST_STATIC_SHARE

_EXAMINED_PAIRS = 16
_LEAST_ERROR = 0.001
_NUDGE = 5
"""In tolerated errors: far enough to lose a surface that fixes the motion."""


def static_part_agrees(dataset: Dataset, maps: Ints, partners: Ints, usual_error: float) -> bool:
    """Whether a part of these pairs agrees under their poses, and less of it does under any motion near those.

    Level ground agrees under many wrong poses too, but then some small shift or turn does at least as well.
    """
    pairs = read_pairs(dataset, spread(list(zip(maps.tolist(), partners.tolist(), strict=True)), _EXAMINED_PAIRS))
    if (evidence := depth_evidence(dataset, pairs, scene_test(dataset.profile.depth))) is None:
        return False
    hypothesis, tolerated = declared_hypothesis(dataset), 2 * max(usual_error, _LEAST_ERROR)

    def shares(motion: Floats) -> Floats:
        agrees = evidence.fit(hypothesis, np.ascontiguousarray(motion)).errors < tolerated
        return np.bincount(evidence.pair_of_point, agrees) / np.bincount(evidence.pair_of_point)

    values = np.array([np.median(points[:, 2]) for points in evidence.sample.points])
    distances = values ** (-1 if hypothesis.kind == "inverse" else 1) / hypothesis.translation_factor
    motion, nudged = evidence.motion(hypothesis.convention), []
    for step in np.vstack([np.eye(6), -np.eye(6)]) * _NUDGE * tolerated:
        nudge = pose_to_matrix(from_rotation_vector(np.outer(distances, step[:3]), np.tile(step[3:], (len(values), 1))))
        nudged.append(shares(nudge[:, :3, :3] @ motion + nudge[:, :3] * [0, 0, 0, 1]))
    return _fixes_the_motion(shares(motion), np.array(nudged))


def _fixes_the_motion(shares: Floats, nudged_shares: Floats) -> bool:
    return bool(shares.mean() > max(nudged_shares.max(axis=0).mean(), LEAST_STATIC_SHARE))
