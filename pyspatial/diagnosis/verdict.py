"""What the evidence proves. It rests on margins between readings, as no error threshold parts right from wrong."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from pyspatial.diagnosis.evidence import CLEAR_GAIN, MAX_LAG, Evidence, Fit
from pyspatial.diagnosis.hypothesis import USUAL_SCALES, Hypothesis
from pyspatial.diagnosis.search import at_usual_scale, best_negated, nearest_usual_scale, search
from pyspatial.geometry.conventions import StoredPoses
from pyspatial.geometry.poses import pose_to_matrix, relative

Verdict = Literal["resolved", "ambiguous", "inconsistent"]

SCALE_RESOLUTION = 1.3
"""A scale is shown by the data if this much more and this much less both clearly fit worse."""
_EXPLAINED_GAIN = np.log(3)
"""A pair is explained if the error of its points in view is this far below the unmoved error."""
_EXPLAINED_SHARE = 0.6
_ODD_MARGIN = 0.3
_NEW_UNIT_MARGIN = 0.5
_LOOSE_ERROR = 0.007
_LOOSE_TRACKS = 0.002
"""As a share of the picture's longer side."""
_SLIGHT_DEPTH_CHANGE = 0.015
_SLIGHT_FLOW_PX = 1.5
_LAGS_TO_RETRY = {"frames": (2, -2, 5, -5), "s": (0.15, -0.15)}


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    best: Fit
    ties: list[Fit]
    """Other readings that fit as well."""
    rivals: list[Fit]
    """The nearest that clearly fit worse."""
    scale_shows: bool
    is_explained: bool

    def settles(self, earlier: "Judgement") -> bool:
        """Whether this, from more evidence, narrows an earlier judgement without contradicting it."""
        reading = self.best.reading
        tied = [(fit.reading.convention, fit.reading.kind) for fit in (earlier.best, *earlier.ties)]
        is_narrower = len(self.ties) <= len(earlier.ties) and (reading.convention, reading.kind) in tied
        return self.is_explained and (is_narrower or not earlier.is_explained)


def judge(evidence: Evidence, stored: StoredPoses, has_depth: bool, known_lag: float | None = None) -> Judgement:
    """`known_lag` is that of an earlier judgement which explained the data. No fault is then looked for again."""
    fits = search(evidence, has_depth, known_lag or 0.0)
    barely_moves = is_nearly_still(evidence, fits[0])
    # A lag can hide the true reading from a search that assumes none, and leave a false one that half fits.
    lags = _LAGS_TO_RETRY[evidence.unit] if has_depth and not barely_moves and known_lag is None else ()
    is_loose = not explains(evidence, fits[0]) or (fits[0].error or 1) > _LOOSE_ERROR
    if lags and (is_loose or abs(fits[0].reading.lag) > lags[0] / 4):
        for lag in lags:
            fits = search(evidence, has_depth, lag, fits)
    # A change of handedness done by halves is a fault rather than a convention, so it is never a mere tie.
    negated = best_negated(evidence, fits[0].reading) if known_lag is None else None
    if negated and evidence.beats(negated, fits[0], _ODD_MARGIN) and explains(evidence, negated):
        reading = negated.reading
        fits = search(evidence, has_depth, reading.lag, [negated, *fits], reading.convention.negated_position)

    def likelihood_order(fit: Fit) -> tuple[object, ...]:
        """The most usual of the closest comes first, so that a profile written for a tie is likely to be right."""
        return not explains(evidence, fit), fit.gain < fits[0].gain - _ODD_MARGIN, fit.reading.strangeness

    tied = [fit for fit in fits if not evidence.beats(fits[0], fit, _margin(fits[0].reading, fit.reading))]
    tied.sort(key=likelihood_order)
    best, ties = tied[0], list[Fit]()
    for fit in tied[1:]:
        if not any(is_same_reading(stored, fit.reading, other.reading) for other in (best, *ties)):
            ties.append(fit)
    rivals = [fit for fit in fits if not any(fit is other for other in tied)]
    scale_shows = not has_depth or _scale_shows(evidence, best)
    if not scale_shows:
        best = _with_likeliest_scale(evidence, best)
    # Poses that are themselves estimates can be a fifth short over a few frames, which is no unit of depth.
    if _narrowly_misses_a_usual_scale(best.reading.scale):
        usual = at_usual_scale(evidence, best.reading)
        if not evidence.beats(best, usual, _NEW_UNIT_MARGIN):
            best, scale_shows = usual, scale_shows and not evidence.beats(best, usual)

    # A lag at the end of the searched range is not the true one, which lies beyond.
    is_explained = explains(evidence, tied[0]) and abs(best.reading.lag) < MAX_LAG[evidence.unit]
    if not (is_explained or barely_moves):
        verdict: Verdict = "inconsistent"
    else:
        verdict = "resolved" if is_explained and scale_shows and not ties else "ambiguous"
    return Judgement(verdict, best, ties, rivals[:3], scale_shows, is_explained)


def explains(evidence: Evidence, fit: Fit) -> bool:
    """Whether a reading accounts for most of the change in most of the pairs that it keeps in view."""
    # A track need only come near a line, which wrong poses of a steady motion also manage.
    if fit.reading.kind is None and (fit.error or 0) > _LOOSE_TRACKS * max(evidence.size):
        return False
    pair, in_view = evidence.pair_of_point, ~np.isnan(fit.errors)
    counts = np.bincount(pair, in_view)
    overlaps = counts > 0.05 * np.bincount(pair)
    explained = np.bincount(pair, fit.gains) > _EXPLAINED_GAIN * counts
    return bool(overlaps.mean() >= 1 / 3 and explained[overlaps].mean() >= _EXPLAINED_SHARE)


def is_nearly_still(evidence: Evidence, fit: Fit) -> bool:
    """Whether the frames hardly change, and the reading does not claim that they should."""
    change = np.median([pair.unmoved_error for pair in evidence.pairs])
    is_slight = change < (_SLIGHT_DEPTH_CHANGE if fit.reading.kind else _SLIGHT_FLOW_PX)
    return bool(is_slight) and not evidence.beats(evidence.fit_still(fit.reading), fit, by=0.5)


def is_same_reading(stored: StoredPoses, first: Hypothesis, second: Hypothesis) -> bool:
    """Whether two readings give the same cameras, but for the choice of a world frame."""
    if (first.kind, first.raster_scale) != (second.kind, second.raster_scale):
        return False
    tracked = np.flatnonzero(~np.isnan(stored.translation[:, 0]))
    sample = stored.select(tracked[:: -(-len(tracked) // 256)])
    poses = [reading.convention.to_world_from_cam(sample) for reading in (first, second)]
    a, b = (pose_to_matrix(relative(path[0], path)) for path in poses)
    extent = np.abs(a[:, :3, 3]).max() + np.abs(sample.translation).max() * 1e-6
    return np.allclose(a[:, :3, :3], b[:, :3, :3], 0, 1e-5) and np.allclose(a[:, :3, 3], b[:, :3, 3], 0, 1e-5 * extent)


def _margin(leader: Hypothesis, rival: Hypothesis) -> float:
    """Real poses have errors of their own, which one of hundreds of odd readings may happen to cancel."""

    def oddities(reading: Hypothesis) -> int:
        return reading.strangeness[0] + (reading.scale not in USUAL_SCALES)

    return _ODD_MARGIN if oddities(leader) > oddities(rival) else CLEAR_GAIN


def _narrowly_misses_a_usual_scale(scale: float) -> bool:
    return scale not in USUAL_SCALES and 1 / SCALE_RESOLUTION < nearest_usual_scale(scale) / scale < SCALE_RESOLUTION


def _scale_shows(evidence: Evidence, fit: Fit) -> bool:
    others = (replace(fit.reading, scale=fit.reading.scale * SCALE_RESOLUTION**power) for power in (-1, 1))
    return all(evidence.beats(fit, evidence.fit(other)) for other in others)


def _with_likeliest_scale(evidence: Evidence, fit: Fit) -> Fit:
    """Of the usual scales that fit as well, the one that puts the scene nearest to a few metres away."""
    value = evidence.usual_value
    wanted = value * 2.5 if fit.reading.kind == "inverse" else value / 2.5
    usual = (replace(fit.reading, scale=s) for s in sorted(USUAL_SCALES[:5], key=lambda s: abs(np.log(s / wanted))))
    return next((other for other in map(evidence.fit, usual) if not evidence.beats(fit, other)), fit)
