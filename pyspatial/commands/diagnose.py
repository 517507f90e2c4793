"""`diagnose`: work out a dataset's conventions and calibration from its data."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from numpy.typing import ArrayLike

from pyspatial.checks.second_look import follow_up, put_to_test
from pyspatial.diagnosis.first_profile import guess_depth, guess_profile
from pyspatial.diagnosis.given_pictures import with_pictures
from pyspatial.diagnosis.reporting import profile_findings, report_study, write_profile
from pyspatial.diagnosis.saving import save_profile
from pyspatial.diagnosis.study import study_profile
from pyspatial.errors import InputError, PyspatialError
from pyspatial.findings import Report
from pyspatial.formats.opening import is_recording, refuse_options, require_profile
from pyspatial.formats.posed.pose_source import read_stored_poses
from pyspatial.geometry.pinhole import as_intrinsics, require_pixels
from pyspatial.model.profile import IntrinsicsSpec, Profile
from pyspatial.output import Origin
from pyspatial.schema import StrPath


def diagnose(
    path: StrPath | None = None,
    *,
    poses: StrPath | None = None,
    depth: StrPath | None = None,
    video: StrPath | None = None,
    imu: StrPath | None = None,
    intrinsics: ArrayLike | None = None,
    stride: int = 1,
    channel: str | None = None,
    topics: Sequence[str] | None = None,
    calibration: StrPath | Iterable[StrPath] | None = None,
    write: StrPath | None = None,
    overwrite: bool = False,
) -> Report:
    """Find what the stored numbers mean. `details["verdict"]` is resolved, ambiguous or inconsistent.

    Give the `path` of a dataset, a profile or a stereo sequence; or `poses` with `depth` or `video`; or `poses`
    with `imu`. `intrinsics`, in pixels, are measured if none are known. `write` saves what was found as a profile.
    """
    source = Path(path or poses or "")
    if bool(path) == bool(poses) or bool(poses) != bool(depth or video or imu) or (imu and (depth or video)):
        raise InputError("Give a dataset alone, or --poses with --depth, --video or --imu.")
    if stride != 1 and not (depth or video):
        raise InputError("--stride is for --poses with --depth or --video. Leave it out.", "bad-option")
    if channel and not (depth or path):
        raise InputError("--channel is for depth maps. Give --depth, or leave it out.", "bad-option")
    if write and Path(write).suffix.lower() != ".toml":
        raise InputError(f"{write}: a profile is TOML. Give a name that ends in .toml.")
    origin = Origin("diagnose", source, *filter(None, (depth, video, imu)), overwrite=overwrite)
    if imu or (path and is_recording(source, topics, calibration)):
        from pyspatial.commands.diagnose_imu import diagnose_imu, diagnose_sequence

        refuse_options(Path(imu or source), "of an IMU", intrinsics=intrinsics, channel=channel)
        if imu:
            report = diagnose_imu(imu, source, calibration=calibration, topics=topics)
            return _write_convention(report, source, Path(write), origin) if write else report
        if write:
            raise InputError("--write saves what poses mean, and a sequence has none. Leave it out.", "bad-option")
        return diagnose_sequence(source, calibration=calibration, topics=topics)
    if calibration:
        raise InputError("--calibration is for an IMU or a stereo sequence. Give --intrinsics instead.", "bad-option")
    if path:
        profile = require_profile(source, intrinsics, topics)
    else:
        refuse_options(source, "no bag", topic=topics or None)
        profile = _describe_files(os.fspath(poses or ""), depth, video, intrinsics, stride)
    if channel:
        profile = replace(profile, depth=replace(profile.depth, channel=channel))
    study = follow_up(put_to_test(study_profile(profile, bool(path))), bool(path))
    report = report_study(study, source)
    report.findings += profile_findings(study, bool(write)) if path else []
    if write and report.ok:
        write_profile(study, Path(write), origin)
    report.details["profile"] = os.fspath(write) if write and report.ok else None
    return report


def _write_convention(report: Report, poses: Path, destination: Path, origin: Origin) -> Report:
    """Save what an IMU has shown of a trajectory, as a profile of the poses alone."""
    if found := report.details.get("convention"):
        profile = guess_profile(os.fspath(poses), stride=1)
        spec = replace(
            profile.poses,
            direction=found["rotation"],
            translation_direction=found["translation"],
            quaternion_order=found["quaternion_order"],
        )
        save_profile(
            replace(profile, poses=spec), f"{report.details['verdict']}, against an IMU", {}, destination, origin
        )
    report.details["profile"] = os.fspath(destination) if found else None
    return report


def _describe_poses(poses: str, stride: int) -> Profile:
    """Bare numbers are taken as they are stored, so that the result speaks of those. The rest needs its format."""
    named = None
    with suppress(PyspatialError):
        own = require_profile(Path(poses))
        named = Profile(own.root, replace(own.poses, stride=stride), intrinsics=own.intrinsics)
    if named and named.poses.format == "colmap":  # Its rows of points can pass for poses.
        return named
    try:
        return guess_profile(poses, stride)
    except InputError:
        if named is None:
            raise
        return named


def _describe_files(
    poses: str, depth: StrPath | None, video: StrPath | None, intrinsics: ArrayLike | None, stride: int
) -> Profile:
    profile = _describe_poses(poses, stride)
    if intrinsics is not None:
        require_pixels(values := as_intrinsics(intrinsics), None, "--intrinsics")
        profile = replace(profile, intrinsics=IntrinsicsSpec(values))
    if depth:
        profile = replace(profile, depth=guess_depth(profile, os.fspath(depth), read_stored_poses(profile)[0]))
    return with_pictures(profile, video) if video else profile
