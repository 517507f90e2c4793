"""What takes a second look once the conventions are known: a lag that changes, and all that only colour can show."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from pyspatial.checks.depth_sweep import sweep_depth
from pyspatial.diagnosis.calibration import SLOTS
from pyspatial.diagnosis.corrections import CAUSES
from pyspatial.diagnosis.lag_changes import find_lag_changes
from pyspatial.diagnosis.saving import found_dataset
from pyspatial.diagnosis.study import Study, study_profile
from pyspatial.errors import PyspatialError
from pyspatial.model.profile import DepthSpec
from pyspatial.schema import Floats
from pyspatial.thresholds import HARMED_RATIO, REFUTING_SHARE


def put_to_test(study: Study) -> Study:
    """A few wide pairs can be fitted by a calibration that is false, so it is tried on the pairs that `check` takes."""
    if not ((best := study.best) and best.hypothesis.kind and best.explanation.corrections) or best.explanation.varying:
        return study
    with suppress(PyspatialError):
        before, after = (sweep_depth(each, quick=True) for each in (study.dataset, found_dataset(study)))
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
        knots = find_lag_changes(found_dataset(study), varying)
        if knots and _holds(other := again(depth := replace(depth, lag_changes=knots))):
            study = other
    # No profile corrects a drift, and a camera for the colour would absorb it.
    if not (study.best and _holds(study) and all(map(CAUSES.get, study.best.explanation.corrections))):
        return study
    from pyspatial.checks.color_registration import against_color, gravity, registered

    findings, method = against_color(study)
    # Rows that are stored bottom first fit the poses as well as a left-handed world does, but not the pictures.
    if any(finding.code == "color-flipped" for finding in findings):
        other = again(replace(study.dataset.profile.depth, bottom_first=not depth.bottom_first))
        if (
            _holds(other)
            and _is_no_odder(other, study)
            and gravity(theirs := against_color(other)[0]) < gravity(findings)
        ):
            return replace(other, color_findings=theirs)
    return registered(study, findings, method)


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
