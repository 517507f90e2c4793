"""`check`: open as much of the data as can be read, and run every check whose streams are there."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from pyspatial.checks.capture import METRICS
from pyspatial.checks.inspection import POSES, Inspection, as_finding
from pyspatial.checks.table import run_checks
from pyspatial.errors import DataError, InputError
from pyspatial.findings import Comparison, Finding, Report
from pyspatial.formats.controls_folder import is_controls
from pyspatial.formats.flags import find_flags
from pyspatial.formats.opening import (
    find_profile,
    find_recording,
    is_recording,
    read_own_rig,
    read_recording,
    refuse_options,
    refuse_topics,
    require_profile,
    unknown_layout,
    with_ground_truth,
    with_other_topics,
)
from pyspatial.formats.posed.dataset import read_dataset
from pyspatial.formats.profiles.applied import applying
from pyspatial.formats.profiles.poses import read_pose_records
from pyspatial.model.dataset import Dataset
from pyspatial.model.profile import DepthSpec, Profile
from pyspatial.model.rig import COLOR, DEPTH, Rig
from pyspatial.model.timeline import Timeline
from pyspatial.output import inside, list_files
from pyspatial.schema import CalibrationFiles, StrPath


def check(
    path: StrPath,
    *,
    quick: bool = False,
    skip: str | Iterable[str] = (),
    video: StrPath | None = None,
    tolerance: float | None = None,
    intrinsics: ArrayLike | None = None,
    watermark: Sequence[float] | None = None,
    calibration: CalibrationFiles = None,
    topics: Sequence[str] | None = None,
    profile: StrPath | None = None,
) -> Report:
    """Check a capture package, a posed dataset or its profile, a trajectory, a recording, or a controls folder.

    Faults in the data are findings, and only a call that cannot be carried out raises. `quick` measures a sample
    and skips the digests. `skip` leaves out "color", "depth" or "imu". `video` gives the poses a video, or a folder
    or glob of pictures. `tolerance` is the relative error between depth maps that is accepted. `watermark` is
    `(x, y, cell, bits)` in the video's pixels. `topics` choose among a bag's.
    """
    skipped = checked_options(skip, tolerance)
    path = Path(path)
    with applying(profile):
        refuse_topics(path, topics)
        posed_options = {"intrinsics": intrinsics, "watermark": watermark, "video": video, "tolerance": tolerance}
        if is_recording(path, topics, calibration):
            refuse_options(path, "a recording", **posed_options)
            opened = _open_recording(path, calibration, topics)
        elif not path.is_dir() or find_profile(path) or find_recording(path):
            refuse_options(path, "a posed dataset", calibration=calibration)
            layout = require_profile(path, intrinsics, topics)
            if video:
                from pyspatial.diagnosis.given_pictures import with_pictures

                layout = with_pictures(layout, video)
            if watermark and not (layout.video_path() or layout.package):
                raise InputError(f"{layout.root}: has no video to read a watermark from. Leave --watermark out.")
            opened = _open_posed(path, layout)
            if (
                video
                and isinstance(opened, Inspection)
                and opened.has(POSES)
                and opened.dataset.rig[COLOR].cameras.intrinsics is None
            ):
                raise InputError(
                    f"{path}: holds no intrinsics, which --video needs. Give --intrinsics fx,fy,cx,cy, in its pixels.",
                    "no-intrinsics",
                )
        elif is_controls(path):
            from pyspatial.controls.verify import check_controls

            refuse_options(path, "a controls folder", **posed_options, calibration=calibration)
            return check_controls(path)
        else:
            raise unknown_layout(path, "a controls folder, ")
        if isinstance(opened, Report):
            return replace(opened, comparisons=[])
        with as_finding(opened.report.findings):
            opened.dataset = with_other_topics(opened.dataset, topics)
            if "topics" in opened.dataset.metadata and opened.dataset.depth_stream:
                reason = "the bag has no poses that /tf joins to the depth's frame"
                opened.comparisons.append(Comparison.unmeasured((DEPTH, POSES), reason))
        return run_checks(replace(opened, quick=quick, skip=skipped, tolerance=tolerance, watermark=watermark))


def checked_options(skip: str | Iterable[str], tolerance: float | None) -> list[str]:
    """The streams to leave out, once both options are known to be right."""
    if tolerance is not None and not 0 <= tolerance < 1:
        raise InputError(f"--tolerance is a share of the depth, such as 0.02, got {tolerance:g}.", "bad-option")
    given = ",".join([skip] if isinstance(skip, str) else skip).lower().replace("colour", COLOR)
    names = sorted(set(given.replace(",", " ").split()))
    if unknown := [name for name in names if name not in (COLOR, DEPTH, "imu")]:
        raise InputError(f"--skip takes color, depth or imu, got {unknown[0]!r}.", "bad-option")
    return names


def _open_posed(path: Path, profile: Profile) -> Inspection | Report:
    """If the depth cannot even be listed, the poses are opened alone. If they cannot be read, the files are left."""
    report = Report(path, "capture", dict.fromkeys(METRICS), details={"profile": profile.name, "non_trainable": None})
    with as_finding(report.findings):
        for name in list_files(profile.root) if profile.package else ():
            inside(profile.root, name)
    if report.findings:  # A link leads out of the package, and nothing is read through it.
        return report
    records = None
    for readable in (profile, replace(profile, depth=DepthSpec())):
        with as_finding(report.findings):
            records = records or read_pose_records(profile)
            return Inspection(report, read_dataset(readable, records), records=records)
    no_poses = Timeline.of_frames(np.empty(0, np.int64))
    return Inspection(report, Dataset(profile, {}, no_poses, flags=find_flags(profile)), records=records)


def _open_recording(root: Path, calibration: CalibrationFiles, topics: Sequence[str] | None) -> Inspection | Report:
    from pyspatial.formats.recording import require_increasing

    report = Report(root, "sequence")
    try:
        recording = require_increasing(read_recording(root, topics))
    except DataError as fault:
        return replace(report, findings=[Finding.from_error(fault)])
    report.details = {"layout": recording.profile.name, "sequence_id": recording.metadata.get("sequence_id")}
    rig = read_own_rig(recording, calibration) if calibration else None  # A fault in that file is the call's.
    with as_finding(report.findings):
        recording = replace(recording, rig=rig or read_own_rig(recording) or Rig())
        recording = with_ground_truth(recording)
    return Inspection(report, recording)
