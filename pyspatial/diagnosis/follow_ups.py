"""What takes a second look once the conventions are known: a lag that changes, and all that only colour can show."""

from dataclasses import replace

from pyspatial.diagnosis.calibration import SLOTS
from pyspatial.diagnosis.corrections import OWN_CAMERA, Explanation, explain
from pyspatial.diagnosis.gather import Study, study_profile
from pyspatial.diagnosis.lag_changes import find_lag_changes
from pyspatial.diagnosis.saving import found_profile
from pyspatial.errors import PyspatialError
from pyspatial.findings import Finding
from pyspatial.formats.profiles.dataset import read_dataset
from pyspatial.model.profile import DepthSpec

_SAMPLED_BEYOND = 300
"""Of more pictures than this, only a few runs are decoded."""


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
    if not _holds(study):
        return study
    findings, camera = _against_color(study)
    # Rows that are stored bottom first fit the poses as well as a left-handed world does, but not the pictures.
    if any(finding.code == "color-flipped" for finding in findings):
        other = again(
            replace(depth, lag_changes=study.dataset.profile.depth.lag_changes, bottom_first=not depth.bottom_first)
        )
        if _holds(other) and _is_no_odder(other, study) and not (theirs := _against_color(other))[0]:
            study, (findings, camera) = other, theirs
    return replace(study, color_findings=findings, color_camera=camera)


def _holds(study: Study) -> bool:
    best = study.best
    return best is not None and best.is_explained and best.is_settled and not best.explanation.varying


def _is_no_odder(study: Study, other: Study) -> bool:
    """Else it is the pictures that are upside down."""

    def oddities(each: Study) -> int:
        assert each.best
        is_left_handed = each.best.hypothesis.convention.is_left_handed(each.dataset.stored_poses)
        return is_left_handed + len(each.best.explanation.corrections) + each.best.hypothesis.strangeness[0]

    return oddities(study) <= oddities(other)


def _against_color(study: Study) -> tuple[list[Finding], Explanation | None]:
    """What `check` would say of the colour under the found profile, less what a camera and clock of its own correct."""
    from pyspatial.checks.color import ColorCheck

    try:
        if (stream := (dataset := read_dataset(found_profile(study))).color_stream) is None:
            return [], None
        check = ColorCheck(dataset, quick=len(stream) > _SAMPLED_BEYOND)
        check.decode()
        findings = check.judge()[1]
    except PyspatialError as error:
        return [Finding.from_error(error)], None
    others = [finding for finding in findings if finding.cause not in ("color-camera", "lag")]
    sample = check.method.sample() if check.method and others != findings else None
    # Its sample is of undistorted pictures, so the changes would not be those of the stated lens.
    if sample is None or dataset.cameras_of(stream).is_distorted:
        return findings, None
    camera = explain(sample, OWN_CAMERA)
    return (others, camera) if camera.corrections else (findings, None)
