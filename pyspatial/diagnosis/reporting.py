"""A study as a report, and as the remarks in a profile."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from pyspatial.diagnosis.best_hypothesis import Attempt
from pyspatial.diagnosis.calibration import changed_intrinsics
from pyspatial.diagnosis.calibration_findings import (
    POINTS,
    calibration_findings,
    correction_phrases,
    error_phrase,
    measured_values,
    nothing_fits,
    nouns,
)
from pyspatial.diagnosis.corrections import CAUSES, FROM_DEPTH, FROM_TRACKS
from pyspatial.diagnosis.describe import contrast, describe, describe_calibration, numpy_lines
from pyspatial.diagnosis.diagnosis import Diagnosis
from pyspatial.diagnosis.evidence import Fit
from pyspatial.diagnosis.saving import found_lag, found_profile, save_profile
from pyspatial.diagnosis.study import Study, declared_hypothesis
from pyspatial.diagnosis.verdict import Judgement, gives_same_cameras
from pyspatial.findings import Finding, Report
from pyspatial.model.profile import DepthSpec
from pyspatial.output import Origin

_CONVENTION_KEYS = {
    "direction": "poses.direction",
    "quaternion": "poses.quaternion_order",
    "axes": "poses.camera_axes",
    "depth": "depth.kind",
    "scale": "depth.scale",
}
_PROFILE_KEYS = _CONVENTION_KEYS | {
    "position": "poses.negated_position",
    "mount": "poses.cam_from_body",
    "offset": "depth.offset",
    "distortion": "intrinsics.distortion",
    "rows": "depth.bottom_first",
    "focal": "intrinsics.focal_scale",
    "centre": "intrinsics.centre_shift",
}
_SIDESTEP = "frames in which the camera travels a tenth of the scene's distance while it turns about two axes"
_TRAVEL = "frames in which the camera travels, as turning alone cannot show scale"


def report_study(study: Study, path: Path) -> Report:
    judgement, diagnosis = study.judgement, _diagnosis(study)
    report = Report(path, "diagnosis", {"error": None, "error_unit": None, "pairs": 0, "floor": None})
    report.details = {
        "verdict": diagnosis.verdict,
        "non_trainable": study.dataset.non_trainable,
        "reading": None,
        "ties": [],
        "rivals": [],
        "open": open_points(study),
        "unseen": [],
        "numpy": None,
    }
    report.findings += [*diagnosis.doubts, *diagnosis.findings]
    if judgement is None:
        return report
    best, profile = judgement.best, found_profile(study)
    report.metrics |= {
        "error": best.fit.error,
        "error_unit": "fraction of depth" if best.hypothesis.kind else "px",
        "pairs": len(best.evidence),
        "floor": best.explanation.floor.error,
    }
    depth, measured = profile.depth, measured_values(best.explanation)
    report.details |= {
        "reading": _as_dict(study, best, best.fit)
        | {"invalid": depth.invalid, "near": depth.near or None, "far": None if depth.far == math.inf else depth.far}
        | {"depth_offset": depth.offset, "intrinsics": _intrinsics(best).tolist() if study.has_camera else None}
        | {"calibration": {name: {"value": value, "sigma": sigma} for name, (value, sigma) in measured.items()}},
        "ties": [_as_dict(study, best, fit) for fit in judgement.ties],
        "rivals": [_as_dict(study, best, fit) for fit in judgement.runners_up],
    }
    if judgement.verdict != "inconsistent":
        names = [name for name in (FROM_DEPTH if best.hypothesis.kind else FROM_TRACKS) if CAUSES[name]]
        unseen = best.explanation.unseen(name for name in names if name != "lag_drift")
        convention = replace(best.hypothesis.convention, cam_from_body=profile.poses.convention.cam_from_body)
        report.details["unseen"] = list(dict.fromkeys(POINTS[name] for name in unseen))
        report.details["numpy"] = "\n".join(numpy_lines(profile, convention, study.dataset.stored_poses))
    return report


def departures(study: Study) -> dict[str, str]:
    """The points of the best hypothesis that contradict a dataset's profile. Its calibration is not among them."""
    assert study.best
    dataset, depth = study.dataset, study.declared.depth
    found, own, stored = study.best.hypothesis, declared_hypothesis(dataset, depth), dataset.stored_poses
    same = ("direction", "quaternion", "axes", "position") if gives_same_cameras(stored, found, own) else ()
    phrases = {point: phrase for point, phrase in contrast(found, own, dataset).items() if point not in same}
    stated = _storage_phrases(depth)
    return phrases | {
        point: each for point, each in _storage_phrases(dataset.profile.depth).items() if point not in stated
    }


def profile_findings(study: Study, is_saved: bool) -> Iterator[Finding]:
    if study.judgement is None or study.judgement.verdict == "inconsistent":
        return
    phrases, doubts = departures(study) | _calibration_phrases(study, study.judgement.best), open_points(study)
    if differences := [phrase for point, phrase in phrases.items() if point not in doubts]:
        message = f"The data fits better than by its profile with: {'; '.join(differences)}."
        yield Finding("profile-differs", "warning", message + " --write saves that." * (not is_saved))


def open_points(study: Study) -> list[str]:
    """The points that the data does not settle."""
    if (judgement := study.judgement) is None:
        return list(_CONVENTION_KEYS)
    best, dataset = judgement.best.fit.hypothesis, study.dataset
    if not judgement.best.is_explained:
        return list(describe(best, dataset))
    disputed = {point for tie in judgement.ties for point in contrast(tie.hypothesis, best, dataset)}
    points = [point for point in describe(best, dataset) if point in disputed]
    return list(dict.fromkeys([*points, *(POINTS[name] for name in judgement.unshown)]))


def write_profile(study: Study, destination: Path, origin: Origin) -> None:
    judgement = study.judgement
    summary = f"{judgement.verdict}, with an error of {_error(judgement.best.fit)}" if judgement else "ambiguous"
    phrases = _words(study, judgement.best) if judgement else {}
    remarks = {key: phrases[point] for point, key in _PROFILE_KEYS.items() if point in phrases}
    for point in set(open_points(study)) & set(_PROFILE_KEYS):
        likeliest = phrases.get(point, "as set")
        remarks[_PROFILE_KEYS[point]] = f"OPEN: the data does not settle this. Likeliest: {likeliest}"
    profile = found_profile(study)
    # A guess is not saved: whoever opens the profile is asked for the intrinsics.
    save_profile(
        profile if study.has_camera else replace(profile, intrinsics=study.declared.intrinsics),
        summary,
        remarks,
        destination,
        origin,
    )


def _diagnosis(study: Study) -> Diagnosis:
    diagnosis = Diagnosis()
    if (judgement := study.judgement) is None:
        message = "No two posed frames could be compared, so nothing shows. Give frames that overlap and hold detail."
        diagnosis.leave_open("ambiguous", message)
    elif judgement.verdict == "inconsistent":
        diagnosis.contradict(
            "inconsistent",
            f"The best fit leaves {_error(judgement.best.fit)}, and {nothing_fits(judgement.best.explanation)}. Check "
            "that the poses and frames are of one recording and in one order, and that --stride is right.",
        )
    else:
        if judgement.verdict == "ambiguous":
            diagnosis.leave_open("ambiguous", _why_ambiguous(study, judgement))
        # What a profile cannot correct is told as `check` tells it. The conventions hold all the same.
        found = judgement.best.explanation
        told = calibration_findings(found)
        left = [*(each for each in told if not each.cause or found.varying), *study.color_findings]
        diagnosis.findings += [replace(each, severity="warning") if each.severity == "error" else each for each in left]
        diagnosis.findings += scale_findings(study)
    return diagnosis


def scale_findings(study: Study) -> Iterator[Finding]:
    if factor := study.doubted_scale:
        yield Finding(
            "doubtful-scale",
            "warning",
            f"Over the widest pairs, the depth shows {factor:.3g} times the travel that the poses give. The camera "
            "travels too little to say whether the depth's scale or the poses are at fault. Check the depth's unit.",
        )


def _why_ambiguous(study: Study, judgement: Judgement) -> str:
    if not judgement.best.is_explained:
        return f"The camera is still or barely moves, which shows nothing. It takes {_SIDESTEP}."
    if "position_drift" in judgement.best.explanation.corrections:
        return f"The poses drift, which leaves open: {', '.join(open_points(study))}. Estimate the poses anew."
    if not judgement.ties:
        wanted = _TRAVEL if judgement.unshown == ["depth_scale"] else _SIDESTEP
        return f"The data does not settle {' or '.join(nouns(judgement.unshown))}. It takes {wanted}."
    count, points = len(judgement.ties), ", ".join(open_points(study))
    scale = " Turning alone, or too little travel, cannot show scale." * ("depth_scale" in judgement.unshown)
    others = f"{count} other conventions fit" if count > 1 else "1 other convention fits"
    return f"{others} as well, which leaves open: {points}.{scale} It takes {_SIDESTEP} to part them."


def _words(study: Study, best: Attempt) -> dict[str, str]:
    words = describe(best.fit.hypothesis, study.dataset)
    return words | _storage_phrases(study.dataset.profile.depth) | _calibration_phrases(study, best)


def _calibration_phrases(study: Study, best: Attempt) -> dict[str, str]:
    phrases = describe_calibration(best, study.dataset)
    if found := study.color_camera:
        size = "×".join(map(str, found.stored.sample.size))
        phrases["colour"] = f"colour of its own, at {size} pixels: {'; '.join(correction_phrases(found).values())}"
    return phrases


def _storage_phrases(spec: DepthSpec) -> dict[str, str]:
    steps = [
        f"{lag:g} from {when:g} on" for (_, before), (when, lag) in pairwise(spec.lag_changes or ()) if lag != before
    ]
    phrases = {
        "encoding": spec.scale < 0
        and ("a z-buffer, which is inverse depth from the top down" if spec.offset else "negative depth"),
        "rows": spec.bottom_first and "depth rows stored bottom first",
        "lag steps": spec.lag_changes and f"a lag of {spec.lag_changes[0][1]:g}, then {', '.join(steps)}",
    }
    return {point: phrase for point, phrase in phrases.items() if isinstance(phrase, str)}


def _error(fit: Fit) -> str:
    return error_phrase(fit.error, of_depth=bool(fit.hypothesis.kind))


def _intrinsics(best: Attempt) -> Any:
    return changed_intrinsics(best.explanation.stored.sample.intrinsics[0, 0], best.explanation.changes)


def _as_dict(study: Study, best: Attempt, fit: Fit) -> dict[str, Any]:
    """The words of any but the best say only how it differs from that."""
    hypothesis, dataset = fit.hypothesis, study.dataset
    convention, stored = hypothesis.convention, dataset.stored_poses
    focal_scale = np.sqrt(np.prod(_intrinsics(best)[:2] / best.explanation.stored.sample.intrinsics[0, 0, :2]))
    return {
        "words": _words(study, best) if fit is best.fit else contrast(hypothesis, best.fit.hypothesis, dataset),
        "error": fit.error,
        "error_text": _error(fit),
        "rotation": convention.rotation,
        "translation": convention.translation,
        "quaternion_order": convention.quaternion_order if stored.has_quaternions else None,
        "transposed": dataset.profile.poses.column_major,
        "camera_axes": convention.camera_axes,
        "negated_position": convention.negated_position,
        "left_handed_world": convention.is_left_handed(stored),
        "depth_kind": hypothesis.kind,
        "depth_scale": math.copysign(hypothesis.scale, dataset.profile.depth.scale) if hypothesis.kind else None,
        "raster_scale": list(hypothesis.raster_scale),
        "focal_scale": round(float(focal_scale), 4),
        "lag_s" if dataset.timeline.unit == "s" else "lag_frames": found_lag(best.explanation),
    }
