"""An inquiry as a report and as a profile."""

import math
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pyspatial.diagnosis.describe import contrast, describe, error_phrase, numpy_lines
from pyspatial.diagnosis.evidence import Fit
from pyspatial.diagnosis.gather import Examination
from pyspatial.diagnosis.hypothesis import Hypothesis
from pyspatial.diagnosis.verdict import Judgement, is_same_reading
from pyspatial.findings import Finding, Report
from pyspatial.formats.profiles.toml_file import profile_text
from pyspatial.model.profile import Profile
from pyspatial.output import Origin, whole_file

HEADING = "Written by pyspatial diagnose."
_PROFILE_KEYS = {
    "direction": "poses.direction",
    "quaternion": "poses.quaternion_order",
    "axes": "poses.camera_axes",
    "position": "poses.negated_position",
    "depth": "depth.kind",
    "scale": "depth.scale",
}
_SIDESTEP = "frames in which the camera travels a tenth of the scene's distance while it turns about two axes"
_TRAVEL = "frames in which the camera travels, as turning alone cannot show scale"


def report_inquiry(inquiry: Examination, path: Path) -> Report:
    judgement = inquiry.judgement
    report = Report(path, "diagnosis", {"error": None, "error_unit": None, "pairs": inquiry.pairs})
    report.details = {
        "verdict": judgement.verdict if judgement else "ambiguous",
        "non_trainable": inquiry.dataset.non_trainable,
        "reading": None,
        "ties": [],
        "rivals": [],
        "open": open_points(inquiry),
        "numpy": None,
    }
    report.findings += _findings(inquiry)
    if judgement is None:
        return report
    best = judgement.best
    report.metrics |= {"error": best.error, "error_unit": "fraction of depth" if best.reading.kind else "px"}
    report.details |= {
        "reading": _as_dict(inquiry, best) | _special_values(inquiry),
        "ties": [_as_dict(inquiry, fit, best.reading) for fit in judgement.ties],
        "rivals": [_as_dict(inquiry, fit, best.reading) for fit in judgement.rivals],
    }
    if judgement.verdict != "inconsistent":
        report.details["numpy"] = "\n".join(
            numpy_lines(inquiry.profile, best.reading.convention, inquiry.dataset.stored_poses)
        )
    return report


def profile_findings(inquiry: Examination) -> Iterator[Finding]:
    """Where the data contradicts the profile that it was opened with."""
    if (judgement := inquiry.judgement) is None or judgement.verdict == "inconsistent":
        return
    best, stored, depth = judgement.best.reading, inquiry.dataset.stored_poses, inquiry.profile.depth
    declared = Hypothesis(inquiry.dataset.convention, best.kind and depth.kind, depth.scale if best.kind else 1.0)
    settled = set(open_points(inquiry)) | (
        {"direction", "quaternion", "axes"} if is_same_reading(stored, best, declared) else set()
    )
    differences = [
        phrase for point, phrase in contrast(best, declared, stored, inquiry.lag_unit).items() if point not in settled
    ]
    if differences:
        message = f"The data fits better than by its profile with: {'; '.join(differences)}. --write saves that."
        yield Finding("profile-differs", "warning", message)


def open_points(inquiry: Examination) -> list[str]:
    """The points of the best reading that the data does not settle."""
    judgement = inquiry.judgement
    if judgement is None:
        return [point for point in _PROFILE_KEYS if point != "position"]
    best, stored = judgement.best.reading, inquiry.dataset.stored_poses
    points = describe(best, stored, inquiry.lag_unit)
    if judgement.verdict == "inconsistent" or (judgement.verdict == "ambiguous" and not judgement.is_explained):
        return list(points)
    disputed = {point for tie in judgement.ties for point in contrast(tie.reading, best, stored, inquiry.lag_unit)}
    return [point for point in points if point in disputed or (point == "scale" and not judgement.scale_shows)]


def found_profile(inquiry: Examination) -> Profile:
    """The inquiry's profile, changed to the best reading."""
    profile = inquiry.profile
    if inquiry.judgement is None:
        return profile
    reading = inquiry.judgement.best.reading
    # Readers fold a negative focal length into the axes, so the profile holds them as they are before that.
    signs = np.diag(profile.poses.convention.stored_from_opencv.T @ inquiry.dataset.convention.stored_from_opencv)
    convention = reading.convention.with_flipped_axes(signs)
    poses = replace(
        profile.poses,
        direction=convention.rotation,
        translation_direction=None if convention.translation == convention.rotation else convention.translation,
        quaternion_order=convention.quaternion_order,
        camera_axes=convention.camera_axes,
        negated_position=convention.negated_position,
    )
    scale_x, scale_y = reading.raster_scale
    intrinsics = replace(
        profile.intrinsics,
        scale=profile.intrinsics.scale * scale_x,
        aspect_scale=profile.intrinsics.aspect_scale * scale_y / scale_x,
        focal_scale=profile.intrinsics.focal_scale * reading.focal_scale,
    )
    depth = profile.depth
    if reading.kind and inquiry.special_values:
        lag_key = "time_offset_s" if inquiry.lag_unit == "s" else "lag_frames"
        lag: dict[str, Any] = {lag_key: round(getattr(depth, lag_key) + reading.lag, 6)}
        depth = inquiry.special_values.applied_to(replace(depth, kind=reading.kind, scale=reading.scale, **lag))
    return replace(
        profile, poses=poses, depth=depth, intrinsics=intrinsics, non_trainable=inquiry.dataset.non_trainable
    )


def write_profile(inquiry: Examination, destination: Path, origin: Origin) -> None:
    profile, judgement = found_profile(inquiry), inquiry.judgement
    summary = f"{judgement.verdict}, with an error of {error_phrase(judgement.best)}" if judgement else "ambiguous"
    phrases = describe(judgement.best.reading, inquiry.dataset.stored_poses, inquiry.lag_unit) if judgement else {}
    remarks = {key: phrases[point] for point, key in _PROFILE_KEYS.items() if point in phrases}
    for point in set(open_points(inquiry)) & set(_PROFILE_KEYS):
        remarks[_PROFILE_KEYS[point]] = (
            f"OPEN: the data does not settle this. Likeliest: {phrases.get(point, 'as set')}"
        )
    save_profile(profile, summary, remarks, destination, origin)


def save_profile(profile: Profile, summary: str, remarks: dict[str, str], destination: Path, origin: Origin) -> None:
    # The root's own links stay, as `{name}` and `{parent}` are the names that it was given by.
    root = Path(os.path.relpath(profile.root.absolute(), destination.resolve().parent)).as_posix()
    with whole_file(destination, origin) as draft:
        draft.write_bytes(
            profile_text(profile, f"{HEADING} The verdict is {summary}.", remarks, root).encode(errors="replace")
        )


def _findings(inquiry: Examination) -> Iterator[Finding]:
    judgement = inquiry.judgement
    if judgement is None:
        message = "No two posed frames could be compared, so nothing shows. Give frames that overlap and hold detail."
        yield Finding("ambiguous", "warning", message)
    elif judgement.verdict == "inconsistent":
        yield Finding(
            "inconsistent",
            "error",
            f"No reading fits: the best leaves {error_phrase(judgement.best)}. Check that the poses and frames are of "
            "one recording, in one order and in step, that --stride and the intrinsics are right, and that the "
            "poses are the camera's own.",
        )
    elif judgement.verdict == "ambiguous":
        yield Finding("ambiguous", "warning", _why_ambiguous(inquiry, judgement))


def _why_ambiguous(inquiry: Examination, judgement: Judgement) -> str:
    if not judgement.is_explained:
        return f"The camera is still or barely moves, which shows nothing. It takes {_SIDESTEP}."
    points = ", ".join(open_points(inquiry))
    if not judgement.ties:
        return f"The data does not settle: {points}. It takes {_TRAVEL}."
    count = len(judgement.ties)
    scale = "" if judgement.scale_shows else " Turning alone, or too little travel, cannot show scale."
    others = f"{count} other readings fit" if count > 1 else "1 other reading fits"
    return f"{others} as well, which leaves open: {points}.{scale} It takes {_SIDESTEP} to part them."


def _as_dict(inquiry: Examination, fit: Fit, best: Hypothesis | None = None) -> dict[str, Any]:
    """A rival's words say only how it differs from the best reading."""
    reading, stored, unit = fit.reading, inquiry.dataset.stored_poses, inquiry.lag_unit
    convention = reading.convention
    return {
        "words": contrast(reading, best, stored, unit) if best else describe(reading, stored, unit),
        "error": fit.error,
        "error_text": error_phrase(fit),
        "rotation": convention.rotation,
        "translation": convention.translation,
        "quaternion_order": convention.quaternion_order if stored.has_quaternions else None,
        "transposed": inquiry.profile.poses.column_major,
        "camera_axes": convention.camera_axes,
        "negated_position": convention.negated_position,
        "left_handed_world": convention.is_left_handed(stored),
        "depth_kind": reading.kind,
        "depth_scale": reading.scale if reading.kind else None,
        "raster_scale": list(reading.raster_scale),
        "focal_scale": reading.focal_scale,
        "lag_s" if unit == "s" else "lag_frames": reading.lag if reading.kind else None,
    }


def _special_values(inquiry: Examination) -> dict[str, Any]:
    depth = found_profile(inquiry).depth
    return {"invalid": depth.invalid, "near": depth.near or None, "far": None if depth.far == math.inf else depth.far}
