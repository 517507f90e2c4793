"""Whether a control's instruction was followed, with the source's own motion taken out.

A source may travel fifty times as far as its instruction, so a model that ignores the instruction still
scores well against the target. Here the estimate is compared with the source instead.
"""

import numpy as np

from pyspatial.geometry.poses import relative, rotation_angle
from pyspatial.schema import Bools, Floats, Poses
from pyspatial.scoring.metrics import STILL, Scores, dots, squared_lengths
from pyspatial.thresholds import ALIKE_MOTION, ASTRAY_SHARE, FOLLOWED_COSINE, FOLLOWED_GAINS, SAME_MOTION

DEFINITIONS = {
    "rot_gain": "the share of the commanded turn that the estimate makes beyond the source's (least squares)",
    "trans_gain": "the same for the commanded translation; under sim3 the scale is fitted along with it",
    "followed": "each commanded part has a gain of 0.5 to 1.5, and is within 60° of its direction",
}


def add_instruction(scores: Scores, source: Poses, target: Poses, estimate: Poses, free_scale: bool) -> Bools:
    """All three paths start at the identity. `followed` is 1, 0 or NaN.

    Gives the cases that move the commanded way, however far.
    """
    turn, made_turn = (_rotation_vectors(relative(source, path)) for path in (target, estimate))
    turns = _moves(turn)
    rot_gain, turned_that_way = _project(made_turn, turn)
    scores.add("rot_gain", rot_gain, {"no turn is commanded": ~turns})

    travel, shift, path = source[..., :3], target[..., :3] - source[..., :3], estimate[..., :3]
    shifts, travels = _moves(shift), _moves(travel)
    unscaled = entangled = lost = np.zeros(len(source), np.bool_)
    if free_scale:
        # The part of the source's travel that no amount of the instruction explains is the yardstick.
        yardstick = _apart_from(travel, shift)
        unscaled, entangled = ~travels, travels & _are_entangled(travel, shift, yardstick, path)
        scale = _ratio(dots(yardstick, yardstick), dots(path, yardstick))
        lost = ~unscaled & ~entangled & (scale <= 0)
        path = path * np.where(unscaled, 1, scale)[:, None, None]
    trans_gain, shifted_that_way = _project(path - travel, shift)
    alike = "the source moves as the instruction does, and without a scale the two cannot be told apart"
    scores.add(
        "trans_gain",
        trans_gain,
        {
            "no translation is commanded": ~shifts,
            "the source does not translate, so without a scale only the direction is known": unscaled,
            alike: entangled,
            "the estimate does not follow the source's path, so it has no scale": lost,
        },
    )

    turned = ~turns | (turned_that_way & _is_fair(rot_gain))
    shifted = shifted_that_way & ~lost & np.where(unscaled, _moves(path), _is_fair(trans_gain))
    followed = turned & (~shifts | entangled | shifted)
    undecided = {"nothing is commanded": ~turns & ~shifts, alike: shifts & entangled & ~turns}
    scores.add("followed", followed.astype(np.float64), undecided)
    return np.asarray((turns | shifts) & (~turns | turned_that_way) & (~shifts | (shifted_that_way & ~lost)))


def _are_entangled(travel: Floats, shift: Floats, yardstick: Floats, path: Floats) -> Bools:
    """Whether the source moves so like the instruction that the estimate's noise could shift the gain by half."""
    sine = _size_ratio(yardstick, travel)
    noise = _size_ratio(_apart_from(_apart_from(path, shift), yardstick), path)
    # The fit has absorbed a part of the noise, so what is left of it counts double.
    is_swamped = 2 * noise > 0.5 * sine * _size_ratio(shift, travel)
    is_on_track = (noise < ASTRAY_SHARE) & (dots(path, travel) > 0)
    return (sine <= SAME_MOTION) | ((sine < ALIKE_MOTION) & is_swamped & is_on_track)


def _apart_from(vectors: Floats, other: Floats) -> Floats:
    return vectors - other * _ratio(dots(vectors, other), dots(other, other))[:, None, None]


def _size_ratio(first: Floats, second: Floats) -> Floats:
    return np.sqrt(_ratio(dots(first, first), dots(second, second)))


def _project(made: Floats, commanded: Floats) -> tuple[Floats, Bools]:
    """The multiple of `commanded` that best explains `made`, and whether the two point the same way."""
    overlap, size = dots(made, commanded), dots(commanded, commanded)
    return _ratio(overlap, size), overlap > FOLLOWED_COSINE * np.sqrt(size * dots(made, made))


def _rotation_vectors(poses: Poses) -> Floats:
    """Angles run on past π, so that a long orbit does not jump to the other side."""
    quaternion, angles = poses[..., 3:], rotation_angle(poses)
    flips = np.einsum("cfi,cfi->cf", quaternion[:, 1:], quaternion[:, :-1]) < 0
    signs = np.cumprod(np.where(np.column_stack([quaternion[:, 0, 3] < 0, flips]), -1, 1), axis=1)
    angles = np.where(signs * quaternion[..., 3] < 0, 2 * np.pi - angles, angles)
    sines = np.sqrt(squared_lengths(quaternion[..., :3]))
    return quaternion[..., :3] * _ratio(signs * angles, sines)[..., None]


def _moves(vectors: Floats) -> Bools:
    return np.asarray(squared_lengths(vectors).max(axis=1) > STILL**2)


def _is_fair(gain: Floats) -> Bools:
    return (gain >= FOLLOWED_GAINS[0]) & (gain <= FOLLOWED_GAINS[1])


def _ratio(above: Floats, below: Floats) -> Floats:
    return np.asarray(np.divide(above, below, out=np.zeros(above.shape), where=below != 0))
