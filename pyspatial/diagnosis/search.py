"""Finding the readings that fit best: all of them on a few points, then the best few on all points."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import get_args

import numpy as np

from pyspatial.diagnosis.evidence import CLEAR_GAIN, MAX_LAG, Evidence, Fit
from pyspatial.diagnosis.hypothesis import ALL_AXES, DIRECTIONS, KINDS, USUAL_SCALES, Hypothesis, all_conventions
from pyspatial.geometry.conventions import Axis, PoseConvention
from pyspatial.model.profile import DepthKind
from pyspatial.schema import Bools, Floats

_COARSE_POINTS = 64
_SCREENED_EVERY = 3
_SURVIVORS = 48
_FINALISTS = 12
_USUAL_FINALISTS = 6
_HOPELESS = 0.7
"""A finalist whose gain is this far behind the leader's is not worth a lag and a focal length of its own."""
_BASELINES = np.geomspace(1e-3, 1.5, 24)
"""The translations tried, as shares of the scene's distance."""
_FINE_STEPS = np.linspace(-1, 1, 9)
_LAG_STEP = {"frames": 1.0, "s": 0.025}
_LEAST_LAG = {"frames": 0.25, "s": 0.002}
_LEAST_FOCAL_CHANGE = 0.03
_SNAP_RATIO = 1.1
_MOST_ROUNDS = 4
_LEAST_CLIMB = 0.02


def search(
    evidence: Evidence, has_depth: bool, lag: float = 0.0, earlier: Sequence[Fit] = (), negated: Axis | None = None
) -> list[Fit]:
    """The finalists among all readings, each with its best scale and corrections, best first.

    `earlier` holds what searches that began elsewhere have found, and is taken over.
    """
    fits = list(earlier)

    def admit(reading: Hypothesis, hopeless: float) -> None:
        fit = evidence.fit(_best_scale(evidence, reading) if has_depth else reading)
        # Refining tries every lag and lens, so only a start that is already better can end anywhere new.
        if all(_identity(other) != _identity(fit) or other.gain < fit.gain for other in fits):
            is_refined = has_depth and fit.gain > hopeless
            fits.append(_refine(evidence, fit.reading) if is_refined else evidence.fit(_snapped(evidence, fit.reading)))

    conventions = [replace(each, negated_position=negated) for each in all_conventions(evidence.has_quaternions)]
    finalists = _finalists(evidence, conventions, KINDS if has_depth else (None,), lag)
    for reading in finalists[:3]:
        admit(reading, -np.inf)
    leader = max(fits, key=lambda fit: fit.gain)
    # What corrects the leader may lift its neighbours too, and a tie with any of them must not be missed.
    if not any(leader is fit for fit in earlier):
        finalists += [fit.reading for fit in best_neighbours(evidence, leader.reading)]
    for reading in dict.fromkeys(finalists[3:]):
        admit(reading, leader.gain - _HOPELESS)
    distinct = {_identity(fit)[:2]: fit for fit in sorted(fits, key=lambda fit: fit.gain)}
    return sorted(distinct.values(), key=lambda fit: -fit.gain)


def best_negated(evidence: Evidence, leader: Hypothesis) -> Fit:
    """The best reading with one coordinate of the positions negated, and the leader's kind of depth and lag."""
    conventions = all_conventions(evidence.has_quaternions)
    negated = [replace(each, negated_position=axis) for each in conventions for axis in get_args(Axis)]
    starts = _finalists(evidence, negated, (leader.kind,), leader.lag)[:3]
    fits = (_refine(evidence, _best_scale(evidence, start)) if leader.kind else evidence.fit(start) for start in starts)
    return max(fits, key=lambda fit: fit.gain)


def _identity(fit: Fit) -> tuple[object, ...]:
    """What refining leaves as it is."""
    return fit.reading.convention, fit.reading.kind, fit.reading.raster_scale


def _finalists(
    evidence: Evidence, conventions: list[PoseConvention], kinds: Sequence[DepthKind | None], lag: float
) -> list[Hypothesis]:
    motions = np.stack([evidence.motion(Hypothesis(convention, lag=lag)) for convention in conventions])
    is_usual = np.array([Hypothesis(convention).is_usual for convention in conventions])
    ranked: list[tuple[float, Hypothesis]] = []
    for raster_scale in raster_scales(evidence):
        for kind in kinds:
            like = Hypothesis(conventions[0], kind, raster_scale=raster_scale, lag=lag)
            factors = _factors_to_try(evidence, like, motions)
            kept = _survivors(evidence, like, motions, factors) | is_usual
            gains = np.full(factors.shape, -np.inf)
            gains[kept] = evidence.mean_gains(like, motions[kept], factors[kept], _COARSE_POINTS if kind else None)
            order = np.argsort(-gains.max(axis=1), kind="stable")
            for index in [*order[:_FINALISTS], *order[is_usual[order]][:_USUAL_FINALISTS]]:
                best = gains[index].argmax()
                reading = _with_factor(replace(like, convention=conventions[index]), factors[index, best])
                ranked.append((gains[index, best], reading))
    ranked.sort(key=lambda entry: -entry[0])
    finalists = [reading for _, reading in ranked[:_FINALISTS]]
    # Where the data is weak hundreds tie, and the truth is most likely among those that people use.
    return finalists + [reading for _, reading in ranked if reading.is_usual][:_USUAL_FINALISTS]


def _survivors(evidence: Evidence, like: Hypothesis, motions: Floats, factors: Floats) -> Bools:
    """Most conventions fit no pair, and a few of the pairs show that."""
    if like.kind is None or len(evidence.pairs) < 3 * _SCREENED_EVERY:
        return np.ones(len(motions), bool)
    gains = evidence.mean_gains(like, motions, factors, _COARSE_POINTS, _SCREENED_EVERY).max(axis=1)
    return gains >= np.sort(gains)[-_SURVIVORS]


def short_list(evidence: Evidence, declared: Hypothesis) -> list[Fit]:
    """The best rivals that differ from a reading in one point, best first."""
    rivals = [
        *(declared.with_pose(negated_position=axis) for axis in (None, "x", "y", "z")),
        *(replace(declared, raster_scale=scale) for scale in raster_scales(evidence)),
        _snapped(evidence, _best_focal(evidence, declared)),
        _best_lag(evidence, declared),
    ]
    fits = [*best_neighbours(evidence, declared), *map(evidence.fit, rivals)]
    fits.append(evidence.fit(_snapped(evidence, _best_scale(evidence, declared, widely=True))))
    return sorted((fit for fit in fits if fit.reading != declared), key=lambda fit: -fit.gain)


def best_neighbours(evidence: Evidence, reading: Hypothesis) -> list[Fit]:
    """For each of direction, quaternion order, axes and kind of depth, the best other choices."""
    groups = [
        [reading.with_pose(rotation=rotation, translation=translation) for rotation, translation in DIRECTIONS],
        [reading.with_pose(quaternion_order=order) for order in ("xyzw", "wxyz") if evidence.has_quaternions],
        [reading.with_pose(camera_axes=axes) for axes in ALL_AXES],
    ]
    neighbours = [rival for group in groups for rival in _ranked(evidence, [r for r in group if r != reading])[:3]]
    for kind in KINDS if reading.kind else ():
        if kind != reading.kind:
            neighbours.append(_snapped(evidence, _best_scale(evidence, replace(reading, kind=kind), widely=True)))
    return list(map(evidence.fit, neighbours))


def _refine(evidence: Evidence, reading: Hypothesis) -> Fit:
    """Fit the lag, focal length and scale in turn, then drop each correction that does not earn its place."""
    for _ in range(_MOST_ROUNDS):
        before, reading = reading, _best_focal(evidence, _best_lag(evidence, reading))
        if reading == before:
            break
        reading = _best_scale(evidence, reading)
        if evidence.fit(reading).gain < evidence.fit(before).gain + _LEAST_CLIMB:
            break
    fit = evidence.fit(reading)
    for plainer in _plainer_forms(evidence, reading):
        simple = evidence.fit(_best_scale(evidence, replace(fit.reading, **plainer)))  # type: ignore[arg-type]
        fit = fit if evidence.beats(fit, simple, CLEAR_GAIN / 2) else simple
    return evidence.fit(_snapped(evidence, fit.reading))


def raster_scales(evidence: Evidence) -> list[tuple[float, float]]:
    """No change, and the scale that would put the principal point in the middle, if it is far from there."""
    with np.errstate(divide="ignore"):
        x, y = np.divide(evidence.size, 2 * evidence.intrinsics[0, 0, 2:])
    if not (0.01 < min(x, y) <= max(x, y) < 100) or max(abs(np.log([x, y]))) < 0.1:
        return [(1.0, 1.0)]
    return [(1.0, 1.0), (_simple_ratio(x), _simple_ratio(x if abs(np.log(x / y)) < 0.1 else y))]


def _simple_ratio(scale: float) -> float:
    simple = float(Fraction(scale).limit_denominator(8))
    return simple if abs(simple / scale - 1) < 0.03 else round(float(scale), 4)


def _plainer_forms(evidence: Evidence, reading: Hypothesis) -> Iterator[dict[str, float]]:
    if reading.focal_scale != 1:
        yield {"focal_scale": 1.0}
    if evidence.unit == "frames" and reading.lag != round(reading.lag):
        yield {"lag": float(round(reading.lag))}
    if reading.lag != 0:
        yield {"lag": 0.0}


def _factors_to_try(evidence: Evidence, like: Hypothesis, motions: Floats) -> Floats:
    """(R, S) translation factors, from a baseline that is lost in the scene to one larger than it."""
    if like.kind is None:
        return np.ones((len(motions), 1))
    lengths = np.nan_to_num(np.linalg.norm(motions[..., 3], axis=-1))
    typical = np.sort(lengths, axis=1)[:, lengths.shape[1] * 3 // 4]
    factors = _BASELINES * evidence.usual_z(like) / np.where(typical > 1e-12, typical, 1.0)[:, None]
    # Where many readings fit loosely, the true one's narrow peak would lose to them between two steps.
    usual, (least, most) = np.power(USUAL_SCALES[:5], -1 if like.kind == "inverse" else 1), factors[0, [0, -1]]
    usual = usual[(least < usual) & (usual < most)]
    return np.hstack([factors, np.tile(usual, (len(factors), 1))])


def _with_factor(reading: Hypothesis, factor: float) -> Hypothesis:
    return replace(reading, scale=float(1 / factor if reading.kind == "inverse" else factor))


def _best_scale(evidence: Evidence, reading: Hypothesis, widely: bool = False) -> Hypothesis:
    motion, factor = evidence.motion(reading)[None], reading.translation_factor
    if widely:
        factors = _factors_to_try(evidence, reading, motion)
        factor = factors[0, evidence.mean_gains(reading, motion, factors).argmax()]
    for reach in (0.4, 0.08, 0.016):
        for _ in range(_MOST_ROUNDS):
            factors = factor * np.exp(reach * _FINE_STEPS)[None]
            (gains,) = evidence.mean_gains(reading, motion, factors)
            factor = factors[0, gains.argmax()]
            # A gain that still climbs at the end of the range has its peak beyond.
            if gains.max() < gains[1:-1].max() + _LEAST_CLIMB:
                break
    return _with_factor(reading, factor)


def _snapped(evidence: Evidence, reading: Hypothesis) -> Hypothesis:
    """With a usual scale, if one is close and fits as well; else with four digits of its own."""
    if reading.kind is None:
        return reading
    usual = replace(reading, scale=nearest_usual_scale(reading.scale))
    is_close = abs(np.log(usual.scale / reading.scale)) < np.log(_SNAP_RATIO)
    is_exact = abs(usual.scale / reading.scale - 1) < 0.01
    if is_exact or (is_close and not evidence.beats(evidence.fit(reading), evidence.fit(usual))):
        return usual
    return replace(reading, scale=float(f"{reading.scale:.4g}"))


def at_usual_scale(evidence: Evidence, reading: Hypothesis) -> Fit:
    """With a lag if that helps, as a free scale can hide one."""
    usual = replace(reading, scale=nearest_usual_scale(reading.scale))
    plain, lagged = evidence.fit(usual), evidence.fit(_best_lag(evidence, usual))
    return lagged if evidence.beats(lagged, plain, CLEAR_GAIN / 2) else plain


def nearest_usual_scale(scale: float) -> float:
    return min(USUAL_SCALES, key=lambda usual: abs(np.log(usual / scale)))


def _best_lag(evidence: Evidence, reading: Hypothesis) -> Hypothesis:
    step, limit = _LAG_STEP[evidence.unit], MAX_LAG[evidence.unit]
    lag = _ranked(evidence, _lagged(reading, np.arange(-limit, limit + step / 2, step)))[0].lag
    for reach in (0.8, 0.16) if evidence.unit == "s" else (0.8,):
        lag = _ranked(evidence, _lagged(reading, (lag + step * reach * _FINE_STEPS).clip(-limit, limit)))[0].lag
    return replace(reading, lag=lag if abs(lag) >= _LEAST_LAG[evidence.unit] else 0.0)


def _lagged(reading: Hypothesis, lags: Iterable[float]) -> list[Hypothesis]:
    return [replace(reading, lag=round(float(lag), 4) + 0.0) for lag in sorted(lags, key=abs)]


def _best_focal(evidence: Evidence, reading: Hypothesis) -> Hypothesis:
    """A longer lens looks much like a longer step, so the scale is searched along with it."""
    motion, best = evidence.motion(reading)[None], replace(reading, focal_scale=1.0)
    for reach in (0.8, 0.2, 0.04):
        factors = best.translation_factor * np.exp(reach * _FINE_STEPS[::2])[None]
        lenses = [
            replace(best, focal_scale=round(best.focal_scale * step, 3))
            for step in np.exp(reach * _FINE_STEPS).tolist()
        ]
        gains = np.concatenate([evidence.mean_gains(lens, motion, factors, 192) for lens in lenses])
        lens, factor = np.unravel_index(gains.argmax(), gains.shape)
        best = _with_factor(lenses[lens], factors[0, factor])
    return best if abs(best.focal_scale - 1) > _LEAST_FOCAL_CHANGE else replace(reading, focal_scale=1.0)


def _ranked(evidence: Evidence, readings: Sequence[Hypothesis]) -> list[Hypothesis]:
    """Readings that share their kind and intrinsics, best first."""
    if not readings:
        return []
    motions = np.stack([evidence.motion(reading) for reading in readings])
    factors = np.array([[reading.translation_factor] for reading in readings])
    gains = evidence.mean_gains(readings[0], motions, factors, 256 if readings[0].kind else None)[:, 0]
    return [readings[index] for index in np.argsort(-gains, kind="stable")]
