"""A camera's motion in words and in numbers, to choose clips by.

Travel is divided by the scene's depth, which makes it an angle, like a turn: about how far the picture moves.
"""

import numpy as np

from pyspatial.geometry.poses import relative, rotation_vector
from pyspatial.schema import Floats, Ints, Poses

MOVES = (
    *("move_left", "move_right", "boom_up", "boom_down", "pull_out", "push_in"),
    *("tilt_down", "tilt_up", "pan_left", "pan_right", "orbit_left", "orbit_right", "static"),
)
"""Against and along x, y and z, against and about x and y, then the rest."""
UNNAMED = -1
"""A roll has no name among them, nor has a step from or to a lost pose."""

_ORBIT_LEFT, _STATIC = MOVES.index("orbit_left"), MOVES.index("static")
_ROUNDING = 1e-6
"""Poses are often stored as float32."""
_ORBIT_SPREAD = 3
"""A camera orbits if the point that it circles is within this factor of the scene's depth."""
_MAIN_SHARE = 0.2
_STILL_RAD = 0.01
"""A whole path that moves the picture by less stands still: that is a few pixels."""


def step_motions(world_from_cam: Poses, scene_depth: float | Floats = 1.0) -> Floats:
    """(N − 1, 6): each step's travel over the depth and its rotation vector, in the camera that it starts from."""
    steps = relative(world_from_cam[:-1], world_from_cam[1:])
    return np.hstack([steps[:, :3] / np.reshape(scene_depth, (-1, 1)), rotation_vector(steps)])


def name_steps(motions: Floats) -> Ints:
    """For each of `step_motions`, the index in `MOVES` of what moves the picture most."""
    sizes = abs(motions)
    axis, largest = sizes.argmax(axis=1), sizes.max(axis=1)
    names = 2 * axis + (motions[np.arange(len(axis)), axis] > 0)
    sideways, pan = motions[:, 0], motions[:, 4]
    orbits = np.isin(axis, (0, 4)) & (sideways * pan < 0) & (_ORBIT_SPREAD * sizes[:, [0, 4]].min(axis=1) > largest)
    cases = [np.isnan(largest), largest < _ROUNDING, axis == 5, orbits]
    return np.select(cases, [UNNAMED, _STATIC, UNNAMED, _ORBIT_LEFT + (sideways > 0)], names)


def main_moves(motions: Floats) -> list[str]:
    """The moves that each make a fifth of the motion or more, largest first; else the largest one."""
    names, sizes = name_steps(motions), np.linalg.norm(motions, axis=1)
    if not np.isfinite(sizes).any():
        return []
    if (total := np.nansum(sizes)) < _STILL_RAD:
        return ["static"]
    shares = np.bincount(names[names != UNNAMED], sizes[names != UNNAMED], len(MOVES)) / total
    return [MOVES[i] for i in np.argsort(-shares, kind="stable") if shares[i] >= min(_MAIN_SHARE, shares.max()) > 0]


def smoothness(motions: Floats) -> float | None:
    """1 where each step repeats the one before, about 0.3 where steps are unrelated, and 0 where each undoes it."""
    sizes, changes = np.linalg.norm(motions, axis=1), np.linalg.norm(np.diff(motions, axis=0), axis=1)
    total = np.nansum(sizes[1:] + sizes[:-1])
    return float(1 - np.nansum(changes) / total) if total > _ROUNDING * len(sizes) else None
