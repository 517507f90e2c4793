"""`convert --to wai`, and `--media`: a dataset as a checked scene of pinhole pictures, depth and masks."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from pyspatial.errors import DataError, InputError
from pyspatial.export.derived import refuse_data_overlap
from pyspatial.export.scene_files import SceneFiles
from pyspatial.export.scene_layouts import LAYOUTS
from pyspatial.findings import Finding, Report, Severity, name_some
from pyspatial.formats.opening import open_dataset
from pyspatial.formats.profiles.poses import read_pose_records
from pyspatial.geometry.covisibility import require_few_views
from pyspatial.io.picture import Size
from pyspatial.model.cleared import MOST_FAULTY, cleared_frames
from pyspatial.model.registered import Registered
from pyspatial.model.rig import COLOR
from pyspatial.output import DropDraft, Origin, whole_folder
from pyspatial.schema import CalibrationFiles, Ints

if TYPE_CHECKING:
    from pyspatial.checks.color import ColorCheck
    from pyspatial.model.dataset import Dataset


def export_scene(
    source: Path,
    destination: Path,
    *,
    to: str,
    media: bool = True,
    resize: Size | None = None,
    every: int = 1,
    png: bool = False,
    check: bool = True,
    covisibility: bool = True,
    intrinsics: ArrayLike | None = None,
    calibration: CalibrationFiles = None,
    topics: Sequence[str] | None = None,
    overwrite: bool = False,
) -> Report:
    """`media` only chooses this function."""
    if not (isinstance(every, int | np.integer) and every >= 1):
        raise InputError(f"--every takes a whole number from 1, got {every!r}.", "bad-option")
    dataset = open_dataset(source, intrinsics=intrinsics, calibration=calibration, topics=topics, inspect_only=True)
    frames, layout = Registered(dataset, resize), LAYOUTS[to]
    if not frames.pictures:
        raise DataError(
            f"{source}: has no pictures, which a {to} scene is made of. Name them under [colour] in a profile, or "
            "write the depth alone with `--to tiff`.",
            "no-pictures",
        )
    indices = np.flatnonzero(frames.is_whole)[::every]
    if to == "wai" and covisibility and frames.has_depth:
        require_few_views(len(indices))
    refuse_data_overlap(dataset, destination)
    details = {"destination": str(destination), "to": to, "written": False, "non_trainable": dataset.non_trainable}
    report = Report(source, "conversion", {"frames": 0, "frames_left_out": len(indices)}, details=details)

    origin = Origin("convert", source, overwrite=overwrite)
    with whole_folder(destination, layout.patterns, origin) as draft:
        scene = SceneFiles(frames, indices.tolist(), draft, layout, png, destination.resolve().name)
        checked = _check(dataset, scene.write_pictures) if check else Report(source, "capture")
        report.findings, report.comparisons, report.figures = checked.findings, checked.comparisons, checked.figures
        if not (is_cleared := cleared_frames(dataset, checked))[indices].any():
            _refuse(report, "it fails its check")
        if not scene.has_pictures:
            scene.write_pictures()
        scene.leave_out(np.flatnonzero(~is_cleared).tolist())
        scene.write_maps(keep_small=covisibility)
        if not scene.pictures or len(scene.unreadable) > MOST_FAULTY * len(indices):
            report.findings += _unreadable(scene, "error")
            _refuse(report, "most of its frames are unusable", can_skip=False)
        layout.write_index(scene)
        if not checked.ok:
            # Only the rest itself can show that the fault went with its frames.
            rest = _check(open_dataset(draft)).comparisons or []
            if wrong := [comparison.name for comparison in rest if comparison.verdict == "disagree"]:
                _refuse(report, f"{wrong[0]} disagree even without the frames that its errors name")
            report.comparisons = rest
        _describe(report, scene, np.setdiff1d(indices, list(scene.pictures)), to == "wai" and covisibility)
    return report


def _check(dataset: Dataset, decode_color: Callable[[ColorCheck], None] | None = None) -> Report:
    """Of a robot's recording, a scene has only the first camera."""
    from pyspatial.checks.capture import METRICS
    from pyspatial.checks.inspection import Inspection
    from pyspatial.checks.table import run_checks

    if (stream := dataset.color_stream) and stream.sensor != COLOR:
        dataset = replace(dataset, sources={COLOR: stream})
    records = read_pose_records(dataset.profile) if dataset.profile.package else None
    report = Report(dataset.root, "capture", dict.fromkeys(METRICS))
    return run_checks(Inspection(report, dataset, records=records, decode_color=decode_color))


def _refuse(report: Report, reason: str, can_skip: bool = True) -> NoReturn:
    remedy = "Correct that" + ", or give --no-check to write it as it is" * can_skip
    message = f"{report.path}: was not written, as {reason}. {remedy}."
    report.findings.append(Finding("not-written", "error", message))
    raise DropDraft


def _describe(report: Report, scene: SceneFiles, left_out: Ints, wants_covisibility: bool) -> None:
    """The scene is without the frames that errors name, so those are now warnings."""
    frames, numbers = scene.frames, scene.frames.dataset.frame
    report.findings = [
        replace(each, severity="warning") if each.severity == "error" else each for each in report.findings
    ]
    report.findings += _unreadable(scene, "warning")
    if len(left_out):
        listed = numbers[left_out].tolist()
        message = f"{len(listed):,} faulty frames were left out: {name_some(listed)}."
        report.findings.append(Finding("frames-left-out", "warning", message, listed))
    if bare := numbers[~frames.is_whole].tolist():
        message = f"{len(bare):,} frames have no picture with a pose, and were left out: {name_some(bare)}."
        report.findings.append(Finding("no-picture", "warning", message, bare))
    if unmasked := sorted(numbers[scene.unmasked].tolist()):
        message = f"{len(unmasked):,} frames have no mask, so all their pixels count as still: {name_some(unmasked)}."
        report.findings.append(Finding("no-mask", "warning", message, unmasked))
    if wants_covisibility and not frames.has_depth:
        message = "The source has no depth, so the scene has no covisibility, which MapAnything samples views by."
        report.findings.append(Finding("no-covisibility", "warning", message))
    width, height = frames.camera(next(iter(scene.pictures))).size
    report.metrics = {"frames": len(scene.pictures), "frames_left_out": len(left_out), "width": width, "height": height}
    report.details["written"] = True


def _unreadable(scene: SceneFiles, severity: Severity) -> Iterator[Finding]:
    if indices := sorted(scene.unreadable):
        listed = scene.frames.dataset.frame[indices].tolist()
        message = f"Frames {name_some(listed)} cannot be used. {scene.unreadable[indices[0]]}"
        yield Finding("unreadable", severity, message, listed)
