"""How well the depth would agree with itself if each pair's motion were free: the best that any poses could do."""

import numpy as np

from pyspatial.diagnosis.evidence import Evidence, Fit
from pyspatial.geometry.poses import pose_to_matrix
from pyspatial.schema import Floats

_STEPS_RAD = np.geomspace(0.08, 0.0015, 14)


def fit_freely(evidence: Evidence, start: Fit) -> Fit:
    """A pattern search from a reading's own motions, for all pairs at once."""
    reading, motion = start.reading, evidence.motion(start.reading)
    distance = evidence.usual_z(reading) / reading.translation_factor
    best = np.bincount(evidence.pair_of_point, start.gains)
    for step_rad in _STEPS_RAD:
        for nudge in _nudges(step_rad, distance):
            nudged = nudge[:3, :3] @ motion
            nudged[..., 3] += nudge[:3, 3]
            gains = np.bincount(evidence.pair_of_point, evidence.fit(reading, nudged).gains)
            motion[gains > best], best = nudged[gains > best], np.maximum(gains, best)
    return evidence.fit(reading, motion)


def _nudges(step_rad: float, distance: float) -> Floats:
    """Shifts, turns, and orbits around the scene, in which a shift and a turn nearly hide each other."""
    shifts, turns = np.eye(3, 6) * distance, np.eye(3, 6, 3) / 2
    orbits = turns[0] + shifts[1], turns[1] - shifts[0]
    steps = np.array([sign * step_rad * move for move in (*shifts, *turns, *orbits) for sign in (1, -1)])
    return pose_to_matrix(np.column_stack([steps, np.ones(len(steps))]))
