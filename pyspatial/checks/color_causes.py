"""Why colour disagrees with depth and poses: it is flipped, late, or from a camera of its own."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import NamedTuple, TypeVar

import numpy as np

from pyspatial.checks.color_depth import NEGLIGIBLE, ColorAgainstDepth, Span
from pyspatial.checks.reprojection import Scene, match
from pyspatial.diagnosis.calibration import Sample, changes_of
from pyspatial.diagnosis.calibration_findings import correction_phrases
from pyspatial.diagnosis.corrections import OWN_CAMERA, Estimate, Explanation, explain
from pyspatial.diagnosis.solver import measure
from pyspatial.findings import Finding, Severity
from pyspatial.io.picture import Gray
from pyspatial.schema import Floats
from pyspatial.spans import amid, name_frames, spread
from pyspatial.thresholds import (
    BETTER_FIT,
    CORRECTED_DISSIMILARITY,
    GROSS_CHANGE,
    GROSS_COLOR_CHANGE,
    GROSS_LAG,
    SOUND_TRACK_PX,
)

Key = TypeVar("Key")
Trials = Sequence[tuple[Scene, tuple[int, int]]]
"""Scenes, each with the two views whose pictures are compared on it."""

_MAX_LAG = 32
_TRIED_SPANS, _LEAST_RUN = 8, 4
_LEAST_ZOOM, _MOST_ZOOM = 0.01, 0.7
"""The logarithms of factors on the focal length."""
_REVERSED = "in reverse order"
_FLIPS = {"mirrored left to right": (1,), "stored bottom row first": (0,), "turned by 180°": (0, 1)}


class _Alternative(NamedTuple):
    pictures: Mapping[int, Gray]
    lag: int = 0
    zoom: float = 1

    def errors(self, trials: Trials) -> Floats:
        """(N, 2): each trial's `Match`."""
        return np.array([scene.match(ends, *self) for scene, ends in trials]).reshape(-1, 2)

    def beats_no_motion(self, trials: Trials) -> bool:
        """A short focal length shrinks any motion, and so helps pictures that do not move at all."""
        unmoved = [
            match(*(scene.drape(self.pictures[end], ends[0], self.zoom) for end in ends)) for scene, ends in trials
        ]
        return bool((self.errors(trials) < unmoved)[:, 1].mean() > 0.5)


class _Zoom(NamedTuple):
    """The focal length that the pictures themselves show. Under forward motion, tracks fit any."""

    focal: Estimate
    facts: str

    def explanation(self, sample: Sample) -> Explanation:
        stored, zoomed = (measure(sample, changes) for changes in (changes_of(), changes_of(focal=self.focal.value)))
        return Explanation(stored, zoomed, zoomed, corrections={"focal": self.focal})


def find_cause(method: ColorAgainstDepth, fit_camera: bool) -> Finding | None:
    trials = _moving_trials(method)
    if flip := _flip_finding(method, trials):
        return flip
    zoom = _zoom(method, trials)
    return _lag_finding(method, zoom) or (_camera_finding(method, zoom) if fit_camera else None)


def zoomed_camera(method: ColorAgainstDepth, sample: Sample) -> Explanation | None:
    zoom = _zoom(method, _moving_trials(method))
    return zoom.explanation(sample) if zoom else None


def _trials(method: ColorAgainstDepth, spans: list[Span]) -> Trials:
    return [(scene, span.ends) for span in spread(spans, _TRIED_SPANS) if (scene := method.scene(span.ends))]


def _moving_trials(method: ColorAgainstDepth) -> Trials:
    return _trials(method, [span for span in method.kept if method.moves(*span.ends)])


def _flip_finding(method: ColorAgainstDepth, trials: Trials) -> Finding | None:
    stored, last = method.pictures, len(method.views) - 1
    alternatives = {
        name: _Alternative({index: np.flip(gray, axes) for index, gray in stored.items()})
        for name, axes in _FLIPS.items()
    }
    if not (_best_alternative(trials, stored, alternatives) or method.links.mostly_bad):
        return None
    # Under steady motion, a picture that is turned round moves as one of a reversed video does.
    backwards = method.read(sorted(last - index for index in stored))
    alternatives[_REVERSED] = _Alternative({last - index: gray for index, gray in backwards.items()})
    if not (found := _best_alternative(trials, stored, alternatives)):
        return None
    name, facts = found
    message = f"The pictures are {name}, against depth and poses: {facts}. Write them again the right way round."
    return Finding(
        "color-flipped", "error", message, method.views.frame.tolist(), None if name == _REVERSED else "convention"
    )


def _zoom(method: ColorAgainstDepth, trials: Trials) -> _Zoom | None:
    """None unless it is gross, the trials agree on it, and it makes the pictures sound."""

    def costs(logs: Floats, among: Trials) -> Floats:
        errors = [_Alternative(method.pictures, zoom=zoom).errors(among)[:, 1] for zoom in np.exp(logs)]
        return np.log(np.nan_to_num(errors, nan=1) + NEGLIGIBLE)

    def best(logs: Floats) -> float:
        return float(logs[costs(logs, trials[::2]).sum(axis=1).argmin()])

    if not (step := best(GROSS_CHANGE * _LEAST_ZOOM * np.array([0, -1, 1]))):
        return None
    rough = best(np.arange(step, np.sign(step) * _MOST_ZOOM, step))
    logs = rough + abs(step) * np.linspace(-2, 2, 17)
    table = costs(logs, trials)
    sigma = max(logs[table.argmin(axis=0)].std() / np.sqrt(len(trials)), _LEAST_ZOOM / 2)
    focal = Estimate(logs[[table.sum(axis=1).argmin()]], np.array([sigma]), np.array([_LEAST_ZOOM]))
    if not (focal.size >= GROSS_COLOR_CHANGE and focal.is_shown):
        return None
    zoomed = _Alternative(method.pictures, zoom=np.exp(focal.value[0]))
    found = _best_alternative(trials, method.pictures, {0: zoomed})
    return _Zoom(focal, found[1]) if found and zoomed.beats_no_motion(trials) else None


def _lag_finding(method: ColorAgainstDepth, zoom: _Zoom | None) -> Finding | None:
    """Searched for where the pictures as stored fit no better than their neighbours."""
    if not (method.views.is_ordered and method.tested):
        return None
    is_suspect = np.zeros(len(method.tested), bool)
    is_suspect[amid(np.array([each.may_lag for each in method.tested]), _LEAST_RUN)] = True
    suspects, is_whole = [each.span for each in compress(method.tested, is_suspect)], is_suspect.mean() > 0.75
    if not (trials := _trials(method, suspects)):
        return None

    def read(lags: Sequence[int]) -> Mapping[int, Gray]:
        wanted = {end + lag for _, ends in trials for end in ends for lag in lags}
        return method.read(sorted(index for index in wanted if 0 <= index < len(method.views)))

    pictures = read(lags := range(-_MAX_LAG, _MAX_LAG + 1))
    alternatives = {lag: _Alternative(pictures, lag) for lag in lags if lag}
    # Under forward motion, a later picture is much like a zoomed one.
    alternatives |= {0: _Alternative(pictures, zoom=np.exp(zoom.focal.value[0]))} if zoom else {}
    lag, facts = _best_alternative(trials, pictures, alternatives) or (0, "")
    if not lag:
        return None
    frame, late = method.views.frame, np.unique([index for span in suspects for index in (span.anchor, *span.others)])
    if 2 * lag not in lags:
        pictures = {**pictures, **read([2 * lag])}
    errors = np.column_stack([_Alternative(pictures, times * lag).errors(trials)[:, 1] for times in range(3)])
    stored, corrected, overshot = errors[~np.isnan(errors).any(axis=1)].mean(axis=0)
    # Pictures of a like place fit about as well at any lag. Twice a true one fits worse again.
    if overshot - corrected < (stored - corrected) / 4:
        message = (
            f"Colour disagrees with depth and poses at {name_frames(frame, late)}: pictures from other times fit them "
            "better, but no one lag does. Check that they are of one recording."
        )
        return Finding("color-mismatch", "error", message, frame[late].tolist())
    # Where a thing crosses the view, a lag may help a little. But a stretch that lags agrees worse than the rest.
    tested = np.array([each.error for each in method.tested])
    if not is_whole and np.median(tested[~is_suspect]) > BETTER_FIT * np.median(tested[is_suspect]):
        return None
    length, unit = abs(lag) * method.views.step[0], method.views.step[1]
    place = "" if is_whole else f" at {name_frames(frame, late)}"
    key = "lag_frames" if unit == "frames" else "time_offset_s"
    remedy = f"Add {-np.sign(lag) * length:.3g} to {key} under [colour] in a profile."
    amount = "1 frame" if (length, unit) == (1, "frames") else f"{length:.3g} {unit}"
    message = (
        f"Colour is {amount} {'late' if lag > 0 else 'early'} "
        f"against depth and poses{place}: {facts}. {remedy if is_whole else 'Leave those frames out.'}"
    )
    severity: Severity = "error" if length >= GROSS_LAG[unit] else "warning"
    return Finding("color-lag", severity, message, (frame if is_whole else frame[late]).tolist(), "lag")


def _camera_finding(method: ColorAgainstDepth, zoom: _Zoom | None) -> Finding | None:
    if not (sample := method.sample()):
        return None
    fit = explain(sample, OWN_CAMERA)
    gross = {name: change for name, change in fit.corrections.items() if name != "lag" and change.is_gross}
    if gross and (fit.corrected.error or np.inf) <= SOUND_TRACK_PX:
        facts = f"the error of tracked points falls from {fit.stored.error:.2f} to {fit.corrected.error:.2f} px"
    elif zoom:
        fit, facts = zoom.explanation(sample), zoom.facts
        gross = fit.corrections
    else:
        return None
    phrases = correction_phrases(fit)
    is_gross = method.links.is_bad.any() or max(change.size for change in gross.values()) >= GROSS_COLOR_CHANGE
    message = (
        f"Colour is not registered to the depth. At {'×'.join(map(str, sample.size))} pixels it shows "
        f"{', and '.join(phrases[name] for name in gross)}: {facts}. Save its camera with `pyspatial diagnose --write`."
    )
    frames = method.views.frame.tolist()
    return Finding("wrong-color-camera", "error" if is_gross else "warning", message, frames, "color-camera")


def _is_corrected(before: Floats, after: Floats, static_after: Floats) -> bool:
    share = np.median((after + NEGLIGIBLE) / (before + NEGLIGIBLE))
    return bool(share <= BETTER_FIT and np.median(static_after) <= CORRECTED_DISSIMILARITY)


def _best_alternative(
    trials: Trials, stored: Mapping[int, Gray], alternatives: Mapping[Key, _Alternative]
) -> tuple[Key, str] | None:
    """The one that fits half of the trials best, and the facts, if it makes the rest sound too."""
    found_on, held_out = trials[::2], trials[1::2]
    if not held_out:
        return None
    usual = _Alternative(stored).errors(found_on)[:, 1] + NEGLIGIBLE
    best = min(
        alternatives, key=lambda key: np.nan_to_num(alternatives[key].errors(found_on)[:, 1] / usual, nan=1).mean()
    )
    both = np.hstack([_Alternative(stored).errors(held_out), alternatives[best].errors(held_out)])
    if not len(both := both[~np.isnan(both).any(axis=1)]):
        return None
    _, before, static, after = both.T
    if not _is_corrected(before, after, static):
        return None
    return best, f"the pictures' dissimilarity falls from {before.mean():.2f} to {after.mean():.2f} with that undone"
