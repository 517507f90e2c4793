"""From the search's finalists to one hypothesis with its calibration."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, get_args

import numpy as np

from pyspatial.diagnosis.calibration import SLOTS, as_vectors, body_from_cam, changes_of, slots_of
from pyspatial.diagnosis.corrections import (
    CAUSES,
    FROM_DEPTH,
    FROM_TRACKS,
    Explanation,
    best_lag,
    explain,
    explained_track_error,
    sound_excess,
)
from pyspatial.diagnosis.evidence import Evidence, Fit
from pyspatial.diagnosis.hypothesis import ALL_AXES, USUAL_SCALES, Hypothesis
from pyspatial.diagnosis.search import nearest_usual_scale, neighbours, search, with_factor
from pyspatial.diagnosis.solver import State, measure, solve
from pyspatial.geometry.conventions import Axis, axes_matrix
from pyspatial.geometry.poses import IDENTITY, matrix_to_pose, pose_to_matrix, rotation_angle
from pyspatial.schema import Floats
from pyspatial.thresholds import (
    CLEAR_GAIN,
    CORRECTION_GAIN,
    DECISIVE_GAIN,
    EXPLAINED_GAIN,
    EXPLAINED_PAIRS,
    LEAST_OVERLAP,
    LOOSE_EXCESS,
    ODD_MARGIN,
    OVERLAPPING_PAIRS,
    SCALE_RESOLUTION,
    STILL_DEPTH_CHANGE,
    STILL_FLOW_PX,
)

_SCREENED, _SCREENED_POINTS = 4, 128
_DISGUISE_SIZE = 20
"""In least changes: a fifth of a focal length, or 10°. From here on, other conventions are searched too."""
_CALIBRATION = [name for name in FROM_DEPTH if CAUSES[name]]
_LAGS_TO_RETRY = (2, -2)
_FOCALS_TO_RETRY = (0.6, 0.8, 1.25, 1.7)
_FOCALS_TO_TRY = np.geomspace(0.36, 2.4, 10)
"""Factors on the focal length: where it is given, and where it is a guess."""


@dataclass(frozen=True, eq=False)
class Attempt:
    hypothesis: Hypothesis
    explanation: Explanation
    evidence: Evidence
    """As it is stored."""
    is_refuted: bool = False
    """Its corrections harm pairs that they were not fitted to."""

    @cached_property
    def corrected(self) -> Evidence:
        return self.evidence.corrected(self.explanation.changes, self.hypothesis.raster_scale)

    @cached_property
    def fit(self) -> Fit:
        """On the corrected evidence, and with the corrected scale."""
        change = np.exp(self.explanation.changes[SLOTS["depth_scale"].start])
        scale = with_factor(self.hypothesis, self.hypothesis.translation_factor * change).scale
        return self.corrected.fit(replace(self.hypothesis, scale=float(f"{scale:.5g}")))

    @cached_property
    def is_explained(self) -> bool:
        """Whether it accounts for most of the change in most of the pairs that it keeps in view."""
        if self.is_refuted:
            return False
        fit, evidence = self.fit, self.corrected
        # A track need only come near a line, which wrong poses of a steady motion also manage.
        loose = explained_track_error(evidence.unmoved_errors, evidence.sample.size)
        if fit.hypothesis.kind is None and (fit.error or 0) > loose:
            return False
        pair, in_view = evidence.pair_of_point, ~np.isnan(fit.errors)
        counts = np.bincount(pair, in_view)
        overlaps = counts > LEAST_OVERLAP * np.bincount(pair)
        explained = np.bincount(pair, fit.gains) > EXPLAINED_GAIN * counts
        return bool(overlaps.mean() >= OVERLAPPING_PAIRS and explained[overlaps].mean() >= EXPLAINED_PAIRS)

    @cached_property
    def is_still(self) -> bool:
        """Whether the frames hardly change, and the hypothesis does not claim that they should."""
        evidence, slight = self.corrected, STILL_DEPTH_CHANGE if self.hypothesis.kind else STILL_FLOW_PX
        is_slight = np.median(evidence.unmoved_errors) < slight
        return bool(is_slight) and not evidence.beats(evidence.fit_still(self.hypothesis), self.fit, by=DECISIVE_GAIN)

    @property
    def is_settled(self) -> bool:
        """Whether no other hypothesis could do much better."""
        found = self.explanation
        # Real poses may stay well above the floor of tracks, which are sharp.
        is_plain = self.hypothesis.kind is None and self.hypothesis.is_usual and not found.corrections
        is_near_floor = is_plain or found.excess < LOOSE_EXCESS
        return bool(found.varying) or (is_near_floor and (self.is_explained or self.is_still))

    @cached_property
    def neighbours(self) -> list[Fit]:
        return neighbours(self.corrected, self.fit.hypothesis)

    @cached_property
    def rivals(self) -> list[Fit]:
        """The best other conventions and kinds of depth, under its calibration."""
        own = self.fit.hypothesis
        found = (*self.neighbours, *search(self.corrected, [own.convention.negated_position], own))
        others = {(each.hypothesis.convention, each.hypothesis.kind): each for each in found}
        return [fit for key, fit in others.items() if key != (own.convention, own.kind)]

    @property
    def is_outdone(self) -> bool:
        negated = (self.corrected.fit(self.fit.hypothesis.with_pose(negated_position=axis)) for axis in get_args(Axis))
        return any(self.corrected.beats(other, self.fit) for other in (self.neighbours[0], *negated))


class _Start(NamedTuple):
    hypothesis: Hypothesis
    changes: Floats
    """The best with everything free."""
    score: float


def best_attempt(evidence: Evidence, declared: Hypothesis | None, unknown: Sequence[str] = ()) -> Attempt:
    """The simplest hypothesis that a calibration brings down to the floor. Ever less likely ones are tried in turn."""
    own = _attempt(evidence, declared, unknown) if declared else None
    if own and own.is_settled and own.is_explained and not own.is_outdone and _is_slight(own.explanation):
        return own
    best, lead, floors = own, np.inf, [own.explanation.floor] if own else []
    for starts, is_enough in _rounds(evidence, declared, unknown, floors):
        while starts:
            first, *others = sorted((_screen(evidence, *each, declared) for each in starts), key=lambda s: s.score)
            close = [other for other in others if other.hypothesis.family != first.hypothesis.family][:1]
            tried = [first, *(other for other in close if other.score < first.score + ODD_MARGIN)]
            is_new, lead, starts = first.score < lead - CLEAR_GAIN / 2, min(lead, first.score), []
            for start in tried if is_new else ():
                attempt = _calibrate(evidence, start, declared, unknown)
                best = attempt if best is None or _improves(attempt, best, best is own) else best
                floors.append(attempt.explanation.floor)
                starts += _restarts(evidence, attempt, start.changes)
                if _is_tight(attempt):
                    break
        if best and is_enough(best) and not best.is_outdone:
            break
    assert best
    return best


def _restarts(evidence: Evidence, attempt: Attempt, changes: Floats) -> list[tuple[Hypothesis, Floats]]:
    """A mount or a drift may stand in for a wrong convention, which shows once the lag and the lens are right."""
    found, kept = attempt.explanation, np.zeros_like(changes)
    slots = slots_of(name for name in CAUSES if CAUSES[name] in ("lag", "intrinsics"))
    kept[slots] = changes[slots]
    has_stand_in = any(CAUSES[name] in ("mount", None) for name in (*found.corrections, *found.suspects))
    return _found(evidence, kept) if has_stand_in and (abs(kept) > 2 * found.stored.sample.units).any() else []


def _found(evidence: Evidence, changes: Floats) -> list[tuple[Hypothesis, Floats]]:
    return [(each, changes) for each in _distinct(search(evidence.corrected(changes)), 2)]


def _attempt(evidence: Evidence, hypothesis: Hypothesis, unknown: Sequence[str], *starts: Floats) -> Attempt:
    candidates = FROM_DEPTH if hypothesis.kind else FROM_TRACKS
    return Attempt(hypothesis, explain(evidence.under(hypothesis), candidates, unknown, starts), evidence)


def _is_slight(explanation: Explanation) -> bool:
    """A gross correction, or a drift, may be another convention in disguise."""
    sizes = (estimate.size for name, estimate in explanation.corrections.items() if CAUSES[name] != "lag")
    return max(sizes, default=0) < _DISGUISE_SIZE and not _has_drift(explanation)


def _is_tight(attempt: Attempt) -> bool:
    """Whether it leaves no more than sound data does, and needs no more than a calibration to get there."""
    found = attempt.explanation
    return (
        attempt.is_settled
        and found.excess < sound_excess(found.stored.sample) + CLEAR_GAIN / 2
        and not _has_drift(found)
    )


def _has_drift(explanation: Explanation) -> bool:
    return not all(map(CAUSES.get, (*explanation.corrections, *explanation.suspects)))


def _improves(attempt: Attempt, earlier: Attempt, is_declared: bool) -> bool:
    """What a dataset declares gives way only to a hypothesis that is shown to hold."""

    def cost(each: Attempt) -> float:
        return each.explanation.corrected.cost + CORRECTION_GAIN * len(each.explanation.corrections)

    if is_declared and not (attempt.is_settled and attempt.is_explained):
        return False
    # Among thousands that differ from it in every way, some come near by chance.
    if is_declared and attempt.hypothesis.differences(earlier.hypothesis) > 2 and not _is_tight(attempt):
        return False
    oddities = attempt.hypothesis.strangeness[0] - earlier.hypothesis.strangeness[0]
    is_simpler = len(attempt.explanation.corrections) + oddities < len(earlier.explanation.corrections)
    if is_simpler and not _is_slight(earlier.explanation):
        return cost(attempt) < cost(earlier) + CORRECTION_GAIN
    return cost(attempt) < cost(earlier) - ODD_MARGIN * ((is_declared or oddities > 0) and not is_simpler)


def _rounds(
    evidence: Evidence, declared: Hypothesis | None, unknown: Sequence[str], floors: list[State]
) -> Iterator[tuple[list[tuple[Hypothesis, Floats]], Callable[[Attempt], bool]]]:
    """Hypotheses with the changes to start from, and what spares the further rounds.

    A gross fault in the calibration hides the true convention from a search that assumes none. `floors` are those
    of the attempts so far.
    """

    def plain(hypotheses: Iterable[Hypothesis]) -> list[tuple[Hypothesis, Floats]]:
        return [(each, changes_of()) for each in dict.fromkeys(hypotheses)]

    def lenses(factors: Iterable[float]) -> list[tuple[Hypothesis, Floats]]:
        guesses = (changes_of(focal=np.log(factor)) for factor in factors)
        fits = {fit: guess for guess in guesses for fit in search(evidence.corrected(guess))[:_SCREENED]}
        return [(fit.hypothesis, fits[fit]) for fit in sorted(fits, key=lambda fit: -fit.gain)[:_SCREENED]]

    finalists = search(evidence)
    close = [fit for fit in finalists if not evidence.beats(finalists[0], fit, 1.0)]
    first = [*_distinct(close, _SCREENED), *_distinct([fit for fit in close if fit.hypothesis.is_usual], 2)]
    yield plain([*filter(None, [declared]), *first]) + (lenses(_FOCALS_TO_TRY) if "focal" in unknown else []), _is_tight
    negated = search(evidence, get_args(Axis), finalists[0].hypothesis)
    yield plain(_distinct(negated, 2)), lambda attempt: attempt.is_settled
    others = [each for each in _distinct(finalists, 2 * _SCREENED) if each not in first]
    yield plain(others) + lenses(_FOCALS_TO_RETRY), lambda attempt: attempt.is_explained
    for lag in dict.fromkeys([*_likely_lags(min(floors, key=lambda floor: floor.cost)), *_LAGS_TO_RETRY]):
        yield _found(evidence, changes_of(lag=lag)), lambda attempt: attempt.is_settled


def _likely_lags(floor: State) -> list[int]:
    """Those at which the poses turn as far as the frames do, which no convention changes."""
    sample, limit = floor.sample, int(floor.sample.limits[SLOTS["lag"].start])
    lags = [lag for lag in range(-limit, limit + 1) if lag]
    stored = (sample.b_from_a(np.tile(changes_of(lag=lag), (len(floor.changes), 1))) for lag in lags)
    misses = [
        np.nanmedian(abs(rotation_angle(each) - rotation_angle(sample.b_from_a(floor.changes)))) for each in stored
    ]
    return [lags[index] for index in np.argsort(misses)[:2]]


def _distinct(fits: list[Fit], count: int) -> list[Hypothesis]:
    """The best of each of the first families."""
    families: dict[tuple[object, ...], Hypothesis] = {}
    for fit in fits:
        families.setdefault(fit.hypothesis.family, fit.hypothesis)
    return list(families.values())[:count]


def _screen(evidence: Evidence, hypothesis: Hypothesis, changes: Floats, declared: Hypothesis | None) -> _Start:
    """Fit everything at once on a few points. That is charged as two corrections, and each oddity as one."""
    sample = evidence.under(hypothesis).thinned(_SCREENED_POINTS)
    plain = measure(sample, changes)
    full = solve(best_lag(plain), [name for name in _CALIBRATION if sample.kind or name in FROM_TRACKS])
    is_declared = declared is not None and hypothesis.family == declared.family
    oddities = 0 if is_declared else min(hypothesis.strangeness[0], 1 if declared else 9)
    best = plain if plain.cost < full.cost + CORRECTION_GAIN else full
    return _Start(
        hypothesis, best.changes[0], min(plain.cost, full.cost + 2 * CORRECTION_GAIN) + CORRECTION_GAIN * oddities
    )


def _calibrate(evidence: Evidence, start: _Start, declared: Hypothesis | None, unknown: Sequence[str]) -> Attempt:
    hypothesis, changes = _nearest_axes(evidence, start.hypothesis, start.changes)
    if hypothesis.kind is None:
        return _attempt(evidence, hypothesis, unknown, changes)
    slot, names = SLOTS["depth_scale"].start, [name for name in _CALIBRATION if name != "depth_scale"]
    fitted = with_factor(hypothesis, hypothesis.translation_factor * np.exp(changes[slot]))
    changes[slot] = 0

    def at(scale: float, *more: str) -> Attempt:
        base = replace(fitted, scale=scale)
        guess = changes + changes_of(depth_scale=np.log(fitted.translation_factor / base.translation_factor))
        return _attempt(evidence, base, [*unknown, *more], changes, guess)

    def state(scale: float) -> State:
        return measure(evidence.under(replace(fitted, scale=scale)).thinned(_SCREENED_POINTS), changes)

    # The declared scale is likeliest, and then the usual one that puts the scene a few metres away.
    wanted = evidence.sample.usual_value * 2.5 ** (1 if fitted.kind == "inverse" else -1)
    own = [declared.scale] if declared and (declared.kind == "inverse") == (fitted.kind == "inverse") else []
    scales = [*own, *sorted(USUAL_SCALES, key=lambda scale: abs(np.log(scale / wanted)))]
    good = state(fitted.scale).cost + CLEAR_GAIN
    holding = [scale for scale in scales if state(scale).cost < good]
    if holding[:1] != scales[:1] and solve(state(scales[0]), names).cost < good:
        holding = scales
    usual = nearest_usual_scale(fitted.scale)
    near = [usual] if abs(np.log(usual / fitted.scale)) < np.log(SCALE_RESOLUTION) else []
    if not (bases := [*holding, *own, *near]):
        return at(fitted.scale, "depth_scale")
    attempt = at(bases[0])
    if estimate := attempt.explanation.corrections.get("depth_scale"):
        usual = nearest_usual_scale(scale := attempt.fit.hypothesis.scale)
        return at(usual) if abs(np.log(usual / scale)) < max(3 * estimate.sigma[0], 0.01) else attempt
    return attempt


def _nearest_axes(evidence: Evidence, hypothesis: Hypothesis, changes: Floats) -> tuple[Hypothesis, Floats]:
    """The same cameras, with the axes that leave the mount the smallest turn."""
    own, mount = hypothesis.convention.stored_from_opencv, pose_to_matrix(body_from_cam(changes))
    swaps = {axes: axes_matrix(axes).T @ own for axes in ALL_AXES}
    swaps = {axes: swap for axes, swap in swaps.items() if np.linalg.det(swap) > 0}
    axes = max(swaps, key=lambda axes: float(np.trace(swaps[axes] @ mount[:3, :3])))
    if (evidence.body_from_cam != IDENTITY).any():
        return hypothesis, changes.copy()
    changes = changes.copy()
    changes[slots_of(["mount_position", "mount_rotation"])] = as_vectors(matrix_to_pose(swaps[axes] @ mount[:3]))
    return hypothesis.with_pose(camera_axes=axes), changes
