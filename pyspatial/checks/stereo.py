"""Left against right: whether points matched between two cameras lie where the calibration allows, in every stretch."""

from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageDraw

from pyspatial.diagnosis.stereo_causes import Explanation, both_are_sharp, refit, undo_mistake
from pyspatial.diagnosis.stereo_fit import Matches
from pyspatial.diagnosis.stereo_pairs import StereoPairs
from pyspatial.figures import Figure, Lines, Picture
from pyspatial.findings import Comparison, Finding, Severity
from pyspatial.schema import Bools, Floats, Poses
from pyspatial.spans import in_runs, name_frames, spread
from pyspatial.thresholds import BASELINES_M, BROKEN_EPIPOLAR_PX, MIN_MATCHES, SOUND_EPIPOLAR_PX, STEREO_FAULT_FRAMES

_PROBES = 8
_NO_BASELINE_M = 1e-6


def compare_stereo(
    pairs: StereoPairs, measured: Floats, is_blank: Bools, left_from_imu: Poses | None
) -> tuple[Comparison, list[Finding]]:
    """`measured` has each pair's `Measurement`, and `is_blank` is (N, 2). A broken frame's are NaN and false."""
    names, frames = (pairs.left.sensor, pairs.right.sensor), pairs.rows[:, 0]
    findings = _baseline_findings(pairs) + _capped_findings(pairs, is_blank)
    if np.linalg.norm(pairs.calibration.right_from_left[:3]) > _NO_BASELINE_M:
        findings += _match_findings(pairs, measured, left_from_imu)
    errors, is_off = measured[:, 1], np.isin(frames, [frame for finding in findings for frame in finding.frames])
    seen = ~np.isnan(errors)
    frame_errors = dict(zip(frames[seen].tolist(), errors[seen].tolist(), strict=True))
    coverage = float(seen.sum() / len(pairs.left))
    if not (findings or seen.any()):
        reason = "too few points could be matched between the cameras"
        message = f"The calibration was not tested: {reason}. The frames need texture, light and a common view."
        return Comparison.unmeasured(names, reason), [Finding("epipolar-unmeasured", "warning", message)]
    error = float(np.median(errors[seen & is_off if (seen & is_off).any() else seen])) if seen.any() else None
    return Comparison(names, "disagree" if findings else "agree", error, "px", coverage, None, frame_errors), findings


def stereo_figures(comparison: Comparison, pairs: StereoPairs) -> Iterator[Figure]:
    """Each frame's error, and the worst pair with its matches: green where the calibration allows them, else red."""
    errors, names = comparison.frame_errors, " and ".join(comparison.streams)
    if errors:
        yield Lines("Epipolar error", "frame", "px", {names: (list(errors), list(errors.values()))})
    frame = max(errors, key=errors.__getitem__, default=pairs.rows[len(pairs.rows) // 2, 0])
    left, right = pairs.grays(pair := int(pairs.rows[:, 0].searchsorted(frame)))
    if left is None or right is None:
        return
    both = Image.new("RGB", (left.shape[1] + right.shape[1], max(len(left), len(right))))
    matches, pen, radius = pairs.matches(pair), ImageDraw.Draw(both), max(both.height / 160, 1)
    is_off = pairs.calibration.errors_px(matches) > SOUND_EPIPOLAR_PX * pairs.pixel
    for gray, start, points in zip((left, right), (0, left.shape[1]), matches, strict=True):
        both.paste(Image.fromarray(gray), (start, 0))
        for (x, y), off in zip(points + np.array([start, 0]), is_off, strict=True):
            pen.ellipse((x - radius, y - radius, x + radius, y + radius), "#e03131" if off else "#2f9e44")
    caption = f"Frame {frame}. Of {len(is_off)} matched points, the {is_off.sum()} red ones do not fit the calibration."
    yield Picture(f"The worst pair of {names}", np.asarray(both), caption)


def _in_runs_among(among: Bools, holds: Bools) -> Bools:
    runs = np.zeros(len(holds), bool)
    runs[among] = in_runs(holds[among], STEREO_FAULT_FRAMES)
    return runs


def _baseline_findings(pairs: StereoPairs) -> list[Finding]:
    """Pictures show the baseline's direction and never its length, so that can only be judged by its value."""
    baseline, (least, most) = float(np.linalg.norm(pairs.calibration.right_from_left[:3])), BASELINES_M
    if least <= baseline <= most:
        return []
    facts = f"The calibration puts {pairs.left.sensor} and {pairs.right.sensor}"
    if baseline <= _NO_BASELINE_M:
        return [Finding("epipolar-error", "error", f"{facts} in one place. Give it the stereo extrinsic.")]
    message = (
        f"{facts} {baseline:.4g} apart, which cannot be metres: rigs have baselines of {least:g} to {most:g} m. "
        "Give the calibration's translations in metres."
    )
    return [Finding("baseline-unit", "error", message, cause="rig")]


def _capped_findings(pairs: StereoPairs, is_blank: Bools) -> list[Finding]:
    findings = []
    for side, (stream, other) in enumerate([(pairs.left, pairs.right), (pairs.right, pairs.left)]):
        if (is_capped := in_runs(is_blank[:, side] & ~is_blank[:, 1 - side], STEREO_FAULT_FRAMES)).any():
            frames = name_frames(pairs.rows[:, side], np.flatnonzero(is_capped), bridged=2)
            message = (
                f"{stream.sensor} shows nothing at {frames}, where {other.sensor} sees the scene. "
                "Check its cap, its cable and its exposure."
            )
            findings.append(Finding("camera-capped", "error", message, pairs.rows[is_capped, side].tolist()))
    return findings


def _match_findings(pairs: StereoPairs, measured: Floats, left_from_imu: Poses | None) -> list[Finding]:
    """The worst frames are looked into first, so that a short gross fault is not lost among many slight ones.

    `measured` is brought up to date with what that shows.
    """
    counts, errors, _ = measured.T
    is_broken = _in_runs_among(~np.isnan(errors), errors > BROKEN_EPIPOLAR_PX * pairs.pixel)
    is_lost = _in_runs_among(~np.isnan(counts), np.isnan(errors))
    is_slight = _in_runs_among(~np.isnan(errors), ~pairs.is_sound(measured)) & ~is_broken
    for suspects in (is_broken, is_lost, is_slight):
        if not (matches := {pair: pairs.matches(pair) for pair in spread(np.flatnonzero(suspects).tolist(), _PROBES)}):
            continue
        # Tracking can fail on a sound rig, and then features show that it is sound.
        retried = np.array([pairs.measure(each) for each in matches.values()])
        is_cleared = pairs.is_sound(retried).mean() > 0.5
        found = None if is_cleared else _explain(pairs, matches, retried, suspects.mean(), left_from_imu)
        if not found:
            errors[suspects] = np.nan
        if found or is_cleared:
            measured[list(matches)] = retried
        if not found:
            continue
        is_off = suspects | is_slight | (is_lost & (found.code != "epipolar-error"))
        names = f"{pairs.left.sensor} and {pairs.right.sensor}"
        where = f"at {name_frames(pairs.rows[:, 0], np.flatnonzero(is_off), bridged=2)}"
        facts = f"No points match between {names} {where}, though the calibration gives them a common view."
        if np.isnan(retried[:, 1]).mean() <= 0.5 and found.code != "no-common-view":
            error_px = np.nanmedian(retried[:, 1])
            facts = f"Points matched between {names} lie {error_px:.2f} px from where the calibration allows, {where}."
        severity: Severity = "warning" if suspects is is_slight and found.code == "epipolar-error" else "error"
        return [Finding(found.code, severity, f"{facts} {found.words}", pairs.rows[is_off, 0].tolist(), found.cause)]
    return []


def _explain(
    pairs: StereoPairs, matches: dict[int, Matches], measured: Floats, share: float, left_from_imu: Poses | None
) -> Explanation | None:
    """None where blur or darkness may be all that is wrong. `share` of the pairs are like those in `matches`."""
    if mistake := undo_mistake(pairs, matches, left_from_imu):
        return mistake
    # Unrelated pictures give a few matches by chance.
    is_lost = np.mean(np.isnan(measured[:, 1]) | (measured[:, 0] < 2 * MIN_MATCHES)) > 0.5
    if (is_lost or share < 0.5) and np.mean([both_are_sharp(pairs, pair) for pair in matches]) < 0.75:
        return refit(pairs, list(matches.values())) if share >= 0.5 else None
    if is_lost:
        return Explanation("no-common-view", "Check that both are of one recording, and of this rig.", None)
    words = "No extrinsic or intrinsics fit them. Check the distortion, and that both cameras fire at once."
    return refit(pairs, list(matches.values())) or Explanation("epipolar-error", words, None)
