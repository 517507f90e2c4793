"""`check` on posed depth: a capture package, or any other profile."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any

import numpy as np

from pyspatial.checks.capture_figures import capture_figures
from pyspatial.checks.clocks import clock_findings, video_rate_findings
from pyspatial.checks.depth_pose import judge_reading, unmeasured_pairs
from pyspatial.checks.depth_quality import (
    expected_maps,
    pairing_findings,
    quality_findings,
    quality_metrics,
    video_shape_findings,
)
from pyspatial.checks.digests import digest_findings
from pyspatial.checks.motion import motion_findings
from pyspatial.checks.stretches import bad_stretches
from pyspatial.checks.sweep import Sweep, median, sweep_depth
from pyspatial.errors import InputError, PyspatialError
from pyspatial.findings import Finding, Report, name_some
from pyspatial.formats.flags import find_flags
from pyspatial.formats.profile_poses import read_stored_camera
from pyspatial.formats.stored_poses import read_pose_records
from pyspatial.geometry.poses import path_length
from pyspatial.io.json_file import read_json
from pyspatial.io.pose_arrays import Record
from pyspatial.model.dataset import Dataset
from pyspatial.model.profile import DepthSpec, PackageSpec, Profile, as_patterns
from pyspatial.output import inside, list_files
from pyspatial.schema import NS_PER_S, Ints, Trajectory

if TYPE_CHECKING:
    from pyspatial.io.video import VideoInfo

METRICS = (
    *("duration_s", "video_frames", "depth_frames", "pairing_coverage", "watermark_mismatches"),
    *("path_length", "elevation_range", "consistency", "consistency_all_pairs", "pairs", "worst_pair"),
    *("valid_share", "viewmodel_share", "viewmodel_range", "viewmodel_gap_clean", "depth_step"),
)
_FAULTS_OF_THE_CALL = ("no-intrinsics", "bad-option", "unknown-frame-rate")


def check_capture(
    path: Path, profile: Profile, *, quick: bool = False, watermark: Sequence[float] | None = None
) -> Report:
    """A fault in one part is a finding, and the other parts are still checked."""
    report = Report(path, "capture", dict.fromkeys(METRICS), details={"profile": profile.name, "non_trainable": None})
    with _as_finding(report.findings):
        for name in list_files(profile.root) if profile.package else ():
            inside(profile.root, name)
    if report.findings:  # A link leads out of the package, and nothing is read through it.
        return report
    _report_flags(report, profile)

    video = _read_watermark(report, profile, watermark) if watermark else None
    # The pass over the depth and the hashing hold no lock on the interpreter, so the rest runs beside them.
    cancelled = Event()
    with ThreadPoolExecutor(2) as beside:
        try:
            files = beside.submit(_gather, _file_findings(profile, quick, cancelled))
            records, dataset = _open(report, profile)
            misread = list(judge_reading(dataset)) if dataset is not None else []
            probed = beside.submit(_check_video_and_rows, report, profile, records, video)
            sweep = sweep_depth(dataset, quick) if dataset is not None else None
            video = probed.result()
            report.findings[:0] = [*files.result(), *misread]
        finally:
            cancelled.set()
    if dataset is not None and sweep is not None:
        _report_on_sweep(report, dataset, sweep, video, quick)
    distinct = {(finding.code, finding.message): finding for finding in report.findings}
    report.findings = sorted(distinct.values(), key=lambda finding: finding.severity != "error")
    return report


def _report_flags(report: Report, profile: Profile) -> None:
    flags = find_flags(profile)
    report.details |= {"non_trainable": flags.non_trainable, "production_certified": flags.production_certified}
    if flags.non_trainable:
        message = "This data is flagged non_trainable: it may be inspected, but not used to train or evaluate a model."
        report.findings.append(Finding("non-trainable", "warning", message))


def _file_findings(profile: Profile, quick: bool, cancelled: Event) -> Iterator[Finding]:
    if (package := profile.package) is None:
        return
    if missing := [name for name in package.required if not profile.locate(name).is_file()]:
        yield Finding("missing-file", "error", f"{profile.root}: lacks {name_some(missing)}. Fetch the whole package.")
    if not quick and package.digests not in missing:
        delivered = [*package.required, *as_patterns(package.depth_rows), *as_patterns(profile.poses.path)]
        yield from digest_findings(profile.locate(package.digests), delivered, cancelled)
    for name in set(package.required) - {package.digests, *missing}:
        if name.endswith(".json"):
            read_json(profile.locate(name))


def _probe_video(report: Report, profile: Profile) -> VideoInfo | None:
    if path := profile.video_path():
        from pyspatial.io.video import probe_video

        with _as_finding(report.findings):
            video = probe_video(path)
            frames = len(video.frame_times_s)
            report.metrics |= {"video_frames": frames, "duration_s": frames / video.fps}
            report.findings += video_rate_findings(path, video, "error" if profile.package else "warning")
            return video
    return None


def _read_watermark(report: Report, profile: Profile, watermark: Sequence[float]) -> VideoInfo | None:
    from pyspatial.checks.watermark import mismatched_frames, read_watermarks, watermark_findings

    if not ((path := profile.video_path()) or profile.package):
        raise InputError(f"{profile.root}: has no video to read a watermark from. Leave --watermark out.")
    if (video := _probe_video(report, profile)) and path:
        with _as_finding(report.findings):
            marks, bits = read_watermarks(path, watermark, video), int(watermark[3])
            report.metrics["watermark_mismatches"] = len(mismatched_frames(marks, bits))
            report.findings += watermark_findings(path, marks, bits)
    return video


def _check_video_and_rows(
    report: Report, profile: Profile, records: list[Record] | None, video: VideoInfo | None
) -> VideoInfo | None:
    video = video or _probe_video(report, profile)
    if profile.package and records:
        from pyspatial.checks.package_rows import row_findings

        report.findings += _gather(row_findings(profile, profile.package, records, video.fps if video else None))
    return video


def _open(report: Report, profile: Profile) -> tuple[list[Record] | None, Dataset | None]:
    """As much as can be read. If the depth cannot even be listed, the poses are opened alone."""
    records = None
    with _as_finding(report.findings):
        camera = read_stored_camera(profile, records := read_pose_records(profile))
        with _as_finding(report.findings):
            return records, Dataset(profile, camera)
        return records, Dataset(replace(profile, depth=DepthSpec()), camera)
    return records, None


def _report_on_sweep(report: Report, dataset: Dataset, sweep: Sweep, video: VideoInfo | None, quick: bool) -> None:
    trajectory, promised = dataset.trajectory, _promised_frames(dataset.profile.package, dataset.trajectory, video)
    report.findings += clock_findings(dataset.profile, trajectory, video)
    report.findings += video_shape_findings(dataset, video)
    report.findings += pairing_findings(dataset, promised)
    report.findings += quality_findings(dataset, sweep)
    report.findings += unmeasured_pairs(dataset, sweep)
    if not any(
        finding.code in ("wrong-convention", "depth-lag") and finding.severity == "error" for finding in report.findings
    ):
        report.findings += bad_stretches(dataset, sweep)
    report.findings += motion_findings(trajectory)

    usable = np.delete(dataset.frame, list(sweep.unreadable))
    covered, due = (
        (len(usable), expected_maps(dataset)) if promised is None else (np.isin(promised, usable).sum(), len(promised))
    )
    report.metrics |= {
        "duration_s": report.metrics["duration_s"] or _duration_s(trajectory),
        "depth_frames": len(dataset.placed.files),
        "pairing_coverage": float(covered / due) if due else None,
        **_path_metrics(dataset),
        **_consistency_metrics(dataset, sweep, quick),
        **quality_metrics(dataset, sweep),
    }
    report.figures = partial(capture_figures, report, dataset, sweep)


def _promised_frames(package: PackageSpec | None, trajectory: Trajectory, video: VideoInfo | None) -> Ints | None:
    if package is None:
        return None
    return np.arange(0, len(video.frame_times_s) if video else len(trajectory), package.depth_every)


def _duration_s(trajectory: Trajectory) -> float | None:
    return None if trajectory.timestamp_ns is None else float(np.ptp(trajectory.timestamp_ns) / NS_PER_S)


def _path_metrics(dataset: Dataset) -> dict[str, float | None]:
    poses = dataset.trajectory.world_from_cam
    if not len(poses := poses[~np.isnan(poses[:, 6])]):
        return {}
    elevation_range = float(np.ptp(poses[:, :3] @ dataset.up)) if dataset.up else None
    return {"path_length": path_length(poses), "elevation_range": elevation_range}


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


@contextmanager
def _as_finding(findings: list[Finding]) -> Iterator[None]:
    try:
        yield
    except PyspatialError as error:
        if error.code in _FAULTS_OF_THE_CALL:
            raise
        findings.append(Finding.from_error(error))


def _gather(findings: Iterable[Finding]) -> list[Finding]:
    """The findings up to an error, and then that error."""
    gathered: list[Finding] = []
    with _as_finding(gathered):
        gathered += findings
    return gathered
