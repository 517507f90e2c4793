"""Finding the conventions that fit best: all of them on a few points, then the best few on all points."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from pyspatial.diagnosis.evidence import Evidence, Fit
from pyspatial.diagnosis.hypothesis import ALL_AXES, DIRECTIONS, KINDS, USUAL_SCALES, Hypothesis, all_conventions
from pyspatial.geometry.conventions import Axis, PoseConvention
from pyspatial.schema import Bools, Floats

_COARSE_POINTS = 48
_SCREENED_PAIRS = 5
_SURVIVORS = 48
_FINALISTS = 12
_USUAL_FINALISTS = 6
_BASELINES = np.geomspace(1e-3, 1.5, 24)
"""The translations tried, as shares of the scene's distance."""
_FINE_STEPS = np.linspace(-1, 1, 9)
_MOST_ROUNDS = 4
_LEAST_CLIMB = 0.02


def search(evidence: Evidence, negated: Sequence[Axis | None] = (None,), like: Hypothesis | None = None) -> list[Fit]:
    """The finalists among all conventions, each with its best scale, best first. `like` fixes the kind and raster."""
    conventions = [
        replace(each, negated_position=axis)
        for axis in negated
        for each in all_conventions(evidence.stored.has_quaternions)
    ]
    kinds = KINDS if evidence.sample.kind else (None,)
    forms = [
        Hypothesis(conventions[0], kind, raster_scale=scale) for scale in raster_scales(evidence) for kind in kinds
    ]
    fits = [
        evidence.fit(best_scale(evidence, each))
        for each in _finalists(evidence, conventions, [like] if like else forms)
    ]
    return sorted(fits, key=lambda fit: -fit.gain)


def neighbours(evidence: Evidence, hypothesis: Hypothesis) -> list[Fit]:
    """The best of those that differ from a hypothesis in one point, best first."""
    groups = [
        [hypothesis.with_pose(rotation=rotation, translation=translation) for rotation, translation in DIRECTIONS],
        [hypothesis.with_pose(quaternion_order=order) for order in ("xyzw", "wxyz") if evidence.stored.has_quaternions],
        [hypothesis.with_pose(camera_axes=axes) for axes in ALL_AXES],
    ]
    others = [other for group in groups for other in _ranked(evidence, [h for h in group if h != hypothesis])[:3]]
    for kind in KINDS if hypothesis.kind else ():
        if kind != hypothesis.kind:
            others.append(best_scale(evidence, replace(hypothesis, kind=kind), widely=True))
    return sorted(map(evidence.fit, others), key=lambda fit: -fit.gain)


def best_scale(evidence: Evidence, hypothesis: Hypothesis, widely: bool = False) -> Hypothesis:
    """To within half a percent. A usual scale that lies so close is taken."""
    if hypothesis.kind is None:
        return hypothesis
    motion, factor = evidence.motion(hypothesis.convention)[None], hypothesis.translation_factor
    if widely:
        factors = _factors_to_try(evidence, hypothesis, motion)
        factor = factors[0, evidence.mean_gains(hypothesis, motion, factors, 2 * _COARSE_POINTS).argmax()]
    for reach in (0.4, 0.08, 0.016):
        for _ in range(_MOST_ROUNDS):
            factors = factor * np.exp(reach * _FINE_STEPS)[None]
            (gains,) = evidence.mean_gains(hypothesis, motion, factors, 4 * _COARSE_POINTS)
            factor = factors[0, gains.argmax()]
            # A gain that still climbs at the end of the range has its peak beyond.
            if gains.max() < gains[1:-1].max() + _LEAST_CLIMB:
                break
    scale = with_factor(hypothesis, factor).scale
    usual = nearest_usual_scale(scale)
    return replace(hypothesis, scale=usual if abs(usual / scale - 1) < 0.01 else float(f"{scale:.4g}"))


def nearest_usual_scale(scale: float) -> float:
    return min(USUAL_SCALES, key=lambda usual: abs(np.log(usual / scale)))


def with_factor(hypothesis: Hypothesis, translation_factor: float) -> Hypothesis:
    return replace(hypothesis, scale=float(translation_factor ** (-1 if hypothesis.kind == "inverse" else 1)))


def raster_scales(evidence: Evidence) -> list[tuple[float, float]]:
    """No change, and the scale that would put the principal point in the middle, if it is far from there."""
    with np.errstate(divide="ignore"):
        x, y = np.divide(evidence.sample.size, 2 * evidence.sample.intrinsics[0, 0, 2:])
    if not (0.01 < min(x, y) <= max(x, y) < 100) or max(abs(np.log([x, y]))) < 0.1 or not evidence.sample.kind:
        return [(1.0, 1.0)]
    return [(1.0, 1.0), (_simple_ratio(x), _simple_ratio(x if abs(np.log(x / y)) < 0.1 else y))]


def _simple_ratio(scale: float) -> float:
    simple = float(Fraction(scale).limit_denominator(8))
    return simple if abs(simple / scale - 1) < 0.03 else round(float(scale), 4)


def _finalists(evidence: Evidence, conventions: list[PoseConvention], forms: Sequence[Hypothesis]) -> list[Hypothesis]:
    motions = np.stack([evidence.motion(convention) for convention in conventions])
    is_usual = np.array([Hypothesis(convention).is_usual for convention in conventions])
    ranked: list[tuple[float, Hypothesis]] = []
    for like in forms:
        factors = _factors_to_try(evidence, like, motions)
        kept = _survivors(evidence, like, motions, factors) | is_usual
        gains = np.full(factors.shape, -np.inf)
        gains[kept] = evidence.mean_gains(like, motions[kept], factors[kept], _COARSE_POINTS if like.kind else None)
        order = np.argsort(-gains.max(axis=1), kind="stable")
        for index in dict.fromkeys([*order[:_FINALISTS], *order[is_usual[order]][:_USUAL_FINALISTS]]):
            best = gains[index].argmax()
            hypothesis = with_factor(replace(like, convention=conventions[index]), factors[index, best])
            ranked.append((gains[index, best], hypothesis))
    ordered = [hypothesis for _, hypothesis in sorted(ranked, key=lambda entry: -entry[0])]
    # Where the data is weak hundreds tie, and the truth is most likely among those that people use.
    return list(dict.fromkeys(ordered[:_FINALISTS] + [each for each in ordered if each.is_usual][:_USUAL_FINALISTS]))


def _survivors(evidence: Evidence, like: Hypothesis, motions: Floats, factors: Floats) -> Bools:
    """Most conventions fit no pair, and a few of the pairs show that."""
    if like.kind is None or (every := len(evidence) // _SCREENED_PAIRS) < 2:
        return np.ones(len(motions), bool)
    # An odd step takes near and far partners in turn.
    gains = evidence.mean_gains(like, motions, factors, _COARSE_POINTS, every | 1).max(axis=1)
    return gains >= np.sort(gains)[-_SURVIVORS]


def _factors_to_try(evidence: Evidence, like: Hypothesis, motions: Floats) -> Floats:
    """(R, S) translation factors, from a baseline that is lost in the scene to one larger than it."""
    if like.kind is None:
        return np.ones((len(motions), 1))
    lengths = np.nan_to_num(np.linalg.norm(motions[..., 3], axis=-1))
    typical = np.sort(lengths, axis=1)[:, lengths.shape[1] * 3 // 4]
    factors = _BASELINES * evidence.usual_z(like) / np.where(typical > 1e-12, typical, 1.0)[:, None]
    # Where many hypotheses fit loosely, the true one's narrow peak would lose to them between two steps.
    usual, (least, most) = np.power(USUAL_SCALES[:5], -1 if like.kind == "inverse" else 1), factors[0, [0, -1]]
    usual = usual[(least < usual) & (usual < most)]
    return np.hstack([factors, np.tile(usual, (len(factors), 1))])


def _ranked(evidence: Evidence, hypotheses: Sequence[Hypothesis]) -> list[Hypothesis]:
    """Hypotheses that share their kind and raster, best first."""
    if not hypotheses:
        return []
    motions = np.stack([evidence.motion(each.convention) for each in hypotheses])
    factors = np.array([[each.translation_factor] for each in hypotheses])
    gains = evidence.mean_gains(hypotheses[0], motions, factors, 256 if hypotheses[0].kind else None)[:, 0]
    return [hypotheses[index] for index in np.argsort(-gains, kind="stable")]
