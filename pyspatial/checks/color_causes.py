"""Why colour disagrees with depth and poses: it is flipped, late, or from a camera of its own."""

from collections.abc import Mapping
from typing import TypeVar

import numpy as np

from pyspatial.checks.color_depth import NEGLIGIBLE, ColorAgainstDepth, Span
from pyspatial.diagnosis.calibration_findings import correction_phrases
from pyspatial.diagnosis.corrections import OWN_CAMERA, explain
from pyspatial.findings import Finding, Severity
from pyspatial.io.picture import Gray
from pyspatial.schema import Floats
from pyspatial.spans import amid, name_frames, spread
from pyspatial.thresholds import BETTER_FIT, CORRECTED_DISSIMILARITY, GROSS_CHANGE, GROSS_LAG, SOUND_TRACK_PX

Key = TypeVar("Key")

_MAX_LAG = 32
_TRIED_SPANS, _LEAST_RUN = 8, 4
_REVERSED = "in reverse order"
_FLIPS = {"mirrored left to right": (1,), "stored bottom row first": (0,), "turned by 180°": (0, 1)}


def find_cause(method: ColorAgainstDepth, fit_camera: bool) -> Finding | None:
    return _flip_finding(method) or _lag_finding(method) or (_camera_finding(method) if fit_camera else None)


def _flip_finding(method: ColorAgainstDepth) -> Finding | None:
    kept = spread([span for span in method.kept if method.moves(*span.ends)], _TRIED_SPANS)
    last = len(method.views) - 1
    alternatives = {
        name: ({index: np.flip(gray, axes) for index, gray in method.pictures.items()}, 0)
        for name, axes in _FLIPS.items()
    }
    if not (_best_alternative(method, kept, method.pictures, alternatives) or method.links.mostly_bad):
        return None
    # Under steady motion, a picture that is turned round moves as one of a reversed video does.
    backwards = method.read(sorted(last - index for index in method.pictures))
    alternatives[_REVERSED] = {last - index: gray for index, gray in backwards.items()}, 0
    if not (found := _best_alternative(method, kept, method.pictures, alternatives)):
        return None
    name, facts = found
    message = f"The pictures are {name}, against depth and poses: {facts}. Write them again the right way round."
    return Finding(
        "color-flipped", "error", message, method.views.frame.tolist(), None if name == _REVERSED else "convention"
    )


def _lag_finding(method: ColorAgainstDepth) -> Finding | None:
    """Searched for where the pictures as stored fit no better than their neighbours."""
    if not (method.views.is_ordered and method.tested):
        return None
    is_suspect = np.array([is_unexplained or share < 1 for _, is_unexplained, share in method.tested])
    suspects = [method.tested[index][0] for index in amid(is_suspect, _LEAST_RUN)]
    lags, tried = range(-_MAX_LAG, _MAX_LAG + 1), spread(suspects, _TRIED_SPANS)
    wanted = {end + lag for span in tried for end in span.ends for lag in lags}
    pictures = method.read(sorted(index for index in wanted if 0 <= index < len(method.views))) if tried else {}
    if not (found := _best_alternative(method, tried, pictures, {lag: (pictures, lag) for lag in lags if lag})):
        return None
    (lag, facts), frame = found, method.views.frame
    late = np.unique([index for span in suspects for index in (span.anchor, *span.others)])
    if not _is_overshot(method, tried, lag):
        message = (
            f"Colour disagrees with depth and poses at {name_frames(frame, late)}: pictures from other times fit them "
            "better, but no one lag does. Check that they are of one recording."
        )
        return Finding("color-mismatch", "error", message, frame[late].tolist())
    is_whole = len(suspects) > 0.75 * len(method.tested)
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


def _is_overshot(method: ColorAgainstDepth, spans: list[Span], lag: int) -> bool:
    """Whether twice the lag fits worse again. Pictures of a like place fit about as well at any lag."""
    wanted = {end + times * lag for span in spans for end in span.ends for times in range(3)}
    pictures = method.read(sorted(index for index in wanted if 0 <= index < len(method.views)))
    scenes = [(scene, span.ends) for span in spans if (scene := method.scene(span.ends))]
    errors = np.array([[scene.match(ends, pictures, times * lag).mean for times in range(3)] for scene, ends in scenes])
    stored, corrected, overshot = errors[~np.isnan(errors).any(axis=1)].sum(axis=0)
    return bool(overshot - corrected >= (stored - corrected) / 4)


def _camera_finding(method: ColorAgainstDepth) -> Finding | None:
    if not (sample := method.sample()):
        return None
    fit = explain(sample, OWN_CAMERA)
    names = [name for name, change in fit.corrections.items() if name != "lag" and change.size >= GROSS_CHANGE]
    if not names or (fit.corrected.error or np.inf) > SOUND_TRACK_PX:
        return None
    phrases = correction_phrases(fit, "colour")
    is_gross = method.links.is_bad.any() or max(fit.corrections[name].size for name in names) >= 2 * GROSS_CHANGE
    message = (
        f"Colour is not registered to the depth. At {'×'.join(map(str, sample.size))} pixels it shows "
        f"{', and '.join(phrases[name] for name in names)}: the error of tracked points falls from "
        f"{fit.stored.error:.2f} to {fit.corrected.error:.2f} px. "
        "Save its camera with `pyspatial diagnose --write`."
    )
    frames = method.views.frame.tolist()
    return Finding("wrong-color-camera", "error" if is_gross else "warning", message, frames, "color-camera")


def _is_corrected(before: Floats, after: Floats, static_after: Floats) -> bool:
    share = np.median((after + NEGLIGIBLE) / (before + NEGLIGIBLE))
    return bool(share <= BETTER_FIT and np.median(static_after) <= CORRECTED_DISSIMILARITY)


def _best_alternative(
    method: ColorAgainstDepth,
    spans: list[Span],
    stored: Mapping[int, Gray],
    alternatives: Mapping[Key, tuple[Mapping[int, Gray], int]],
) -> tuple[Key, str] | None:
    """Of other pictures and their lag, those that fit half of the spans best, if they make the rest sound too."""
    scenes = [(scene, span.ends) for span in spans if (scene := method.scene(span.ends))]
    if len(scenes) < 2:
        return None

    def errors(part: slice, pictures: Mapping[int, Gray], lag: int = 0) -> Floats:
        return np.array([scene.match(ends, pictures, lag) for scene, ends in scenes[part]])

    found_on, held_out = slice(0, None, 2), slice(1, None, 2)
    usual = errors(found_on, stored)[:, 1] + NEGLIGIBLE
    best = min(
        alternatives, key=lambda key: np.nan_to_num(errors(found_on, *alternatives[key])[:, 1] / usual, nan=1).mean()
    )
    both = np.hstack([errors(held_out, stored), errors(held_out, *alternatives[best])])
    if not len(both := both[~np.isnan(both).any(axis=1)]):
        return None
    _, before, static, after = both.T
    if not _is_corrected(before, after, static):
        return None
    return best, f"their dissimilarity falls from {before.mean():.2f} to {after.mean():.2f} with that undone"
