"""The checks of a posed dataset: its package, video, colour, poses and depth."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pyspatial.checks.capture_figures import capture_figures, path_figure
from pyspatial.checks.clocks import clock_findings, video_rate_findings
from pyspatial.checks.conventions import convention_finding
from pyspatial.checks.depth_pose import unmeasured_pairs
from pyspatial.checks.depth_quality import (
    NO_MAPS,
    expected_maps,
    pairing_findings,
)
from pyspatial.checks.depth_sweep import Sweep, median
from pyspatial.checks.digests import digest_findings
from pyspatial.checks.inspection import Inspection
from pyspatial.checks.motion import motion_findings
from pyspatial.diagnosis.saving import found_dataset
from pyspatial.diagnosis.study import study_pictures
from pyspatial.errors import PyspatialError
from pyspatial.findings import Finding, name_some
from pyspatial.io.json_file import read_json
from pyspatial.model.dataset import Dataset
from pyspatial.model.profile import as_patterns
from pyspatial.model.rig import COLOR, DEPTH
from pyspatial.model.trajectory import Trajectory
from pyspatial.schema import NS_PER_S

METRICS = (
    *("duration_s", "video_frames", "depth_frames", "pairing_coverage", "watermark_mismatches"),
    *("path_length", "elevation_range", "consistency", "consistency_all_pairs", "pairs", "worst_pair"),
    *("valid_share", "viewmodel_share", "viewmodel_range", "viewmodel_gap_clean", "depth_step"),
    *("travel_over_depth", "total_turn_deg", "smoothness", "moving_share", "main_moves"),
)
_OF_WRONG_POSES = ("color-mismatch", "color-lag", "wrong-mount", "wrong-intrinsics", "cut")


def check_flags(inspection: Inspection) -> Iterator[Finding]:
    flags = inspection.dataset.flags
    inspection.report.details |= flags._asdict()
    if flags.non_trainable:
        message = "This data is flagged non_trainable: it may be inspected, but not used to train or evaluate a model."
        yield Finding("non-trainable", "warning", message)


def check_package_files(inspection: Inspection) -> Iterator[Finding]:
    profile = inspection.dataset.profile
    package = profile.package
    assert package
    if missing := [name for name in package.required if not profile.locate(name).is_file()]:
        yield Finding("missing-file", "error", f"{profile.root}: lacks {name_some(missing)}. Fetch the whole package.")
    if not inspection.quick and package.digests not in missing:
        delivered = [*package.required, *as_patterns(package.depth_rows), *as_patterns(profile.poses.path)]
        yield from digest_findings(profile.locate(package.digests), delivered, inspection.cancelled)
    for name in set(package.required) - {package.digests, *missing}:
        if name.endswith(".json"):
            read_json(profile.locate(name))


def check_package_rows(inspection: Inspection) -> Iterator[Finding]:
    profile, video = inspection.dataset.profile, inspection.video
    if profile.package and inspection.records:
        from pyspatial.checks.package_rows import row_findings

        yield from row_findings(profile, profile.package, inspection.records, video.fps if video else None)


def check_video(inspection: Inspection) -> Iterator[Finding]:
    if (video := inspection.video) is None:
        return
    metrics = inspection.report.metrics
    metrics |= {"video_frames": len(video), "duration_s": len(video) / video.fps}
    yield from video_rate_findings(video.path, video, "error" if inspection.dataset.profile.package else "warning")
    if broken := video.broken_frames.tolist():
        message = f"{video.path}: the data of frames {name_some(broken)} is damaged. Restore it from its source."
        yield Finding("unreadable", "error", message, broken, of_pictures=True)
    elif watermark := inspection.watermark:
        from pyspatial.checks.watermark import mismatched_frames, read_watermarks, watermark_findings

        marks, bits = read_watermarks(video, watermark), int(watermark[3])
        metrics["watermark_mismatches"] = len(mismatched_frames(marks, bits))
        yield from watermark_findings(video.path, marks, bits)


def check_color(inspection: Inspection) -> list[Finding]:
    from pyspatial.checks.color import ColorCheck

    with_depth = DEPTH not in inspection.skip
    check = ColorCheck(inspection.dataset, quick=inspection.quick, with_depth=with_depth)
    (inspection.decode_color or ColorCheck.decode)(check)
    comparison, findings = check.judge(
        explain=all(each.verdict != "disagree" for each in inspection.comparisons),
        fit_camera=not any(each.cause or each.code in ("loose-poses", "pose-drift") for each in inspection.found),
    )
    # A half turn of the mount is what other camera axes look like to a fit.
    is_lost = any(each.code in ("color-mismatch", "wrong-mount") for each in findings)
    if is_lost and inspection.dataset.depth_stream is None and (convention := _pose_convention(inspection)):
        findings = [convention, *(each for each in findings if each.code not in _OF_WRONG_POSES)]
    inspection.comparisons.append(comparison)
    inspection.figures.append(partial(check.figures, comparison, findings))
    return [replace(finding, of_pictures=True) for finding in findings]


def _pose_convention(inspection: Inspection) -> Finding | None:
    """Other conventions fit a sample of reversed poses too, so they must hold for all the pictures."""
    from pyspatial.checks.color import ColorCheck

    with suppress(PyspatialError):
        study = study_pictures(inspection.dataset)
        if study.judgement and study.judgement.verdict == "resolved" and (finding := convention_finding(study)):
            check = ColorCheck(found_dataset(study), quick=inspection.quick)
            check.decode()
            if check.judge(explain=False)[0].verdict == "agree":
                return replace(finding, frames=inspection.dataset.frame.tolist())
    return None


def check_pairing(inspection: Inspection) -> Iterator[Finding]:
    """Whether the frames that should have depth do."""
    dataset, video = inspection.dataset, inspection.video
    if DEPTH not in dataset.sources or DEPTH in inspection.skip:
        return
    if not (dataset.depth_stream or dataset.profile.package) and (dataset.profile.is_bare or inspection.has(COLOR)):
        if dataset.profile.depth.path or dataset.profile.depth.index:
            yield Finding("missing-depth", "info", NO_MAPS)
        inspection.report.metrics |= {"depth_frames": 0, "pairs": 0} if not dataset.profile.is_bare else {}
        inspection.figures.append(lambda: [path_figure(dataset)])
        return
    package, sweep, required = dataset.profile.package, inspection.sweep, None
    if package:
        required = np.arange(0, len(video or dataset.trajectory), package.depth_every)
    yield from pairing_findings(dataset, required)
    yield from unmeasured_pairs(dataset, sweep)
    usable = np.delete(dataset.frame[: len(dataset.files)], list(sweep.unreadable))
    covered, due = (
        (len(usable), expected_maps(dataset)) if required is None else (np.isin(required, usable).sum(), len(required))
    )
    inspection.report.metrics |= {
        "depth_frames": len(dataset.depth_stream or ()),
        "pairing_coverage": float(covered / due) if due else None,
        **_consistency_metrics(dataset, sweep, inspection.quick),
    }
    inspection.figures.append(partial(capture_figures, inspection.report, dataset, sweep))


def check_poses(inspection: Inspection) -> Iterator[Finding]:
    dataset, metrics = inspection.dataset, inspection.report.metrics
    if DEPTH not in dataset.sources:  # A recording's ground truth is no camera's own clock.
        return
    yield from clock_findings(dataset.profile, dataset.trajectory, inspection.video)
    for path in dataset.trajectory.paths():
        yield from motion_findings(path)
    metrics |= _path_metrics(dataset) | ({} if inspection.video else {"duration_s": _duration_s(dataset.trajectory)})


def _duration_s(trajectory: Trajectory) -> float | None:
    return None if trajectory.timestamp_ns is None else float(np.ptp(trajectory.timestamp_ns) / NS_PER_S)


def _path_metrics(dataset: Dataset) -> dict[str, float | None]:
    poses = dataset.trajectory.world_from_cam
    if not len(poses := poses[~np.isnan(poses[:, 6])]):
        return {}
    elevation_range = float(np.ptp(poses[:, :3] @ dataset.up)) if dataset.up else None
    return {"path_length": dataset.trajectory.length, "elevation_range": elevation_range}


def _consistency_metrics(dataset: Dataset, sweep: Sweep, quick: bool) -> dict[str, Any]:
    errors = sweep.errors
    if np.isnan(errors).all():
        return {"pairs": 0}
    worst = np.nanargmax(errors)
    worst_frames = dataset.frame[[sweep.maps[worst], sweep.partners[worst]]].tolist()
    return {
        "consistency": median(errors[sweep.is_headline]),
        "consistency_all_pairs": None if quick else median(errors),
        "pairs": int((~np.isnan(errors)).sum()),
        "worst_pair": {"frames": worst_frames, "error": float(errors[worst])},
    }
