"""What takes a second look once the conventions are known: a lag that changes, and all that only colour can show."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from pyspatial.checks.depth_sweep import sweep_depth
from pyspatial.diagnosis.calibration import SLOTS, Sample
from pyspatial.diagnosis.corrections import CAUSES, OWN_CAMERA, explain
from pyspatial.diagnosis.lag_changes import find_lag_changes
from pyspatial.diagnosis.saving import found_profile
from pyspatial.diagnosis.study import Study, study_profile
from pyspatial.errors import PyspatialError
from pyspatial.findings import Finding
from pyspatial.formats.profiles.dataset import read_dataset
from pyspatial.model.profile import DepthSpec
from pyspatial.schema import Floats
from pyspatial.thresholds import HARMED_RATIO, REFUTING_SHARE

_SAMPLED_BEYOND = 300
"""Of more pictures than this, only a few runs are decoded."""


def put_to_test(study: Study) -> Study:
    """A few wide pairs can be fitted by a calibration that is false, so it is tried on the pairs that `check` takes."""
    if not ((best := study.best) and best.hypothesis.kind and best.explanation.corrections) or best.explanation.varying:
        return study
    with suppress(PyspatialError):
        before, after = (sweep_depth(each, quick=True) for each in (study.dataset, read_dataset(found_profile(study))))
        if np.array_equal(before.partners, after.partners) and _is_harmed(before.errors, after.errors):
            return replace(study, best=replace(best, is_refuted=True))
    return study


def _is_harmed(before: Floats, after: Floats) -> bool:
    measured = ~np.isnan(before + after)
    return bool((after > HARMED_RATIO * before).sum() > REFUTING_SHARE * measured.sum())


def follow_up(study: Study, is_declared: bool) -> Study:
    def again(depth: DepthSpec) -> Study:
        return replace(study_profile(replace(study.declared, depth=depth), is_declared), declared=study.declared)

    if study.best is None or study.best.hypothesis.kind is None:
        return study
    depth, varying = study.declared.depth, study.best.explanation.varying
    if varying and varying.changes[:, SLOTS["lag"]].any() and not depth.lag_changes:
        knots = find_lag_changes(read_dataset(found_profile(study)), varying)
        if knots and _holds(other := again(depth := replace(depth, lag_changes=knots))):
            study = other
    if not _holds(study) or _drifts(study):
        return study
    findings, sample = _against_color(study)
    # Rows that are stored bottom first fit the poses as well as a left-handed world does, but not the pictures.
    if any(finding.code == "color-flipped" for finding in findings):
        other = again(replace(study.dataset.profile.depth, bottom_first=not depth.bottom_first))
        if (
            _holds(other)
            and _is_no_odder(other, study)
            and _gravity(theirs := _against_color(other)[0]) < _gravity(findings)
        ):
            return replace(other, color_findings=theirs)
    if sample is None:
        return replace(study, color_findings=findings)
    # A shifted centre and a small turn register colour equally well, so a tie between them must not stop both.
    for candidates in (OWN_CAMERA, ("focal", "cx", "cy")):
        registered = _with_color_camera(study, sample, candidates)
        if registered and _gravity(theirs := _against_color(registered)[0]) < _gravity(findings):
            return replace(registered, color_findings=theirs)
    return replace(study, color_findings=findings)


def _with_color_camera(study: Study, sample: Sample, candidates: Sequence[str]) -> Study | None:
    if not (first := explain(sample, candidates)).corrections:
        return None
    # Through the wrong camera, corners were given the depth of other points. So they are taken again.
    study = replace(study, color_camera=first)
    if "lag" in first.corrections or not (again := _against_color(study)[1]):
        return study
    stored = np.broadcast_to(sample.intrinsics[0, 0], again.intrinsics.shape)
    again = replace(again, intrinsics=stored, world_from_body=sample.world_from_body, distortion=sample.distortion)
    return replace(study, color_camera=explain(again, (), unknown=list(first.corrections)))


def _gravity(findings: list[Finding]) -> tuple[int, int]:
    """The frames in error, and then the findings that name a cause."""
    frames = {frame for finding in findings if finding.severity == "error" for frame in finding.frames}
    return len(frames), sum(finding.cause is not None for finding in findings)


def _holds(study: Study) -> bool:
    best = study.best
    return best is not None and best.is_explained and best.is_settled and not best.explanation.varying


def _drifts(study: Study) -> bool:
    """No profile corrects that, and a camera for the colour would absorb it."""
    assert study.best
    return any(CAUSES[name] is None for name in study.best.explanation.corrections)


def _is_no_odder(study: Study, other: Study) -> bool:
    """Else it is the pictures that are upside down."""

    def oddities(each: Study) -> int:
        assert each.best
        is_left_handed = each.best.hypothesis.convention.is_left_handed(each.dataset.stored_poses)
        return is_left_handed + len(each.best.explanation.corrections) + each.best.hypothesis.strangeness[0]

    return oddities(study) <= oddities(other)


def _against_color(study: Study) -> tuple[list[Finding], Sample | None]:
    """What `check` says of the colour under the found profile; and if that is grave, tracks to fit its camera to."""
    from pyspatial.checks.color import ColorCheck

    try:
        if (stream := (dataset := read_dataset(found_profile(study))).color_stream) is None:
            return [], None
        check = ColorCheck(dataset, quick=len(stream) > _SAMPLED_BEYOND)
        check.decode()
        findings = check.judge()[1]
    except PyspatialError as error:
        return [Finding.from_error(error)], None
    # Its sample is of undistorted pictures, so the changes would not be those of a stated lens.
    is_worth_a_fit = (study.color_camera or any(_gravity(findings))) and not dataset.cameras_of(stream).is_distorted
    return findings, check.method.sample() if check.method and is_worth_a_fit else None
