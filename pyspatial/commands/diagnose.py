"""`diagnose`: work out a dataset's conventions from its data."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from numpy.typing import ArrayLike

from pyspatial.diagnosis.gather import inquire
from pyspatial.diagnosis.layouts import guess_depth, guess_profile, relative_pattern
from pyspatial.diagnosis.reporting import (
    profile_findings,
    report_inquiry,
    save_profile,
    write_profile,
)
from pyspatial.errors import InputError
from pyspatial.findings import Report
from pyspatial.formats.opening import find_profile, find_recording, require_profile
from pyspatial.formats.profiles.poses import read_stored_poses
from pyspatial.geometry.pinhole import as_intrinsics, require_pixels
from pyspatial.io.paths import expand_sources, name_numbers
from pyspatial.model.profile import ColourSpec, IntrinsicsSpec, Profile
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
    calibration: StrPath | Iterable[StrPath] | None = None,
    write: StrPath | None = None,
    overwrite: bool = False,
) -> Report:
    """Find what the stored numbers mean. `details["verdict"]` is resolved, ambiguous or inconsistent.

    Give the `path` of a dataset, a profile or a stereo sequence; or `poses` with `depth` or `video` and the
    `intrinsics` in pixels; or `poses` with `imu`. `write` saves what was found as a profile.
    """
    source = Path(path or poses or "")
    if bool(path) == bool(poses) or bool(poses) != bool(depth or video or imu) or (imu and (depth or video)):
        raise InputError("Give a dataset alone, or --poses with --depth, --video or --imu.")
    if stride != 1 and not (depth or video):
        raise InputError("--stride is for --poses with --depth or --video. Leave it out.", "bad-option")
    if write and Path(write).suffix.lower() != ".toml":
        raise InputError(f"{write}: a profile is TOML. Give a name that ends in .toml.")
    origin = Origin("diagnose", source, overwrite=overwrite)
    if imu or (source.is_dir() and not find_profile(source)):
        from pyspatial.diagnosis.imu import diagnose_imu, diagnose_sequence

        if (imu or find_recording(source)) and intrinsics is not None:
            raise InputError("--intrinsics is for posed depth or video, not for an IMU. Leave it out.", "bad-option")
        if imu:
            report = diagnose_imu(imu, source, calibration=calibration)
            return _write_convention(report, source, Path(write), origin) if write else report
        if find_recording(source):
            if write:
                raise InputError("--write saves what poses mean, and a sequence has none. Leave it out.", "bad-option")
            return diagnose_sequence(source, calibration=calibration)
    if calibration:
        raise InputError("--calibration is for an IMU or a stereo sequence. Give --intrinsics instead.", "bad-option")
    if path:
        inquiry = inquire(require_profile(source, intrinsics))
    else:
        inquiry = inquire(_open_bare_files(os.fspath(poses or ""), depth, video, intrinsics, stride))
    report = report_inquiry(inquiry, source)
    report.findings += profile_findings(inquiry) if path else []
    if write and report.ok:
        write_profile(inquiry, Path(write), origin)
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


def _open_bare_files(
    poses: str, depth: StrPath | None, video: StrPath | None, intrinsics: ArrayLike | None, stride: int
) -> Profile:
    if intrinsics is None:
        raise InputError("Intrinsics are never guessed. Give --intrinsics fx,fy,cx,cy, in pixels.", "no-intrinsics")
    require_pixels(values := as_intrinsics(intrinsics), None, "--intrinsics")
    profile = replace(guess_profile(poses, stride), intrinsics=IntrinsicsSpec(values))
    stored, _ = read_stored_poses(profile)
    if depth:
        profile = replace(profile, depth=guess_depth(profile, os.fspath(depth), stored))
    if video:
        matches, pattern = expand_sources(video), relative_pattern(os.fspath(video), profile.root)
        if Path(video).is_dir():
            colour = ColourSpec(path=[f"{pattern}/*.{suffix}" for suffix in ("png", "jpg", "jpeg", "PNG", "JPG")])
        else:
            colour = (
                ColourSpec(path=pattern)
                if len(matches) > 1
                else ColourSpec(video=relative_pattern(str(matches[0]), profile.root))
            )
        numbers = name_numbers(names := list(map(str, profile.find(colour.path))))
        is_subset = len(stored) != len(names) <= stored.frame.max()
        if names and not (is_subset and numbers is not None and (numbers[1:] > numbers[:-1]).all()):
            colour = replace(colour, match="order")
        profile = replace(profile, colour=colour)
    return profile
