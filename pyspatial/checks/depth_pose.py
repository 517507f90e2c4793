"""Depth against poses: the conventions and calibration on a sample, then every pair in turn."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pyspatial.checks.conventions import convention_finding, shown_departures
from pyspatial.checks.depth_quality import quality_findings, quality_metrics, video_shape_findings
from pyspatial.checks.depth_stretches import bad_stretches
from pyspatial.checks.depth_sweep import Sweep, median
from pyspatial.checks.inspection import POSES, Inspection
from pyspatial.checks.second_look import follow_up, put_to_test
from pyspatial.diagnosis.calibration_findings import calibration_findings, error_phrase, nothing_fits
from pyspatial.diagnosis.corrections import LENS
from pyspatial.diagnosis.reporting import scale_findings
from pyspatial.diagnosis.study import Study, declared_hypothesis, study_depth
from pyspatial.findings import Comparison, Finding, name_some
from pyspatial.model.dataset import Dataset
from pyspatial.model.rig import COLOR, DEPTH
from pyspatial.thresholds import LEAST_COVERAGE


def check_depth_against_poses(inspection: Inspection) -> Iterator[Finding]:
    dataset, tolerance = inspection.dataset, inspection.tolerance
    sweep = inspection.sweep  # The pass comes first, as it leaves the interpreter to the checks that run beside it.
    study = put_to_test(study_depth(dataset))
    if "axes" in shown_departures(study) and COLOR not in inspection.skip:
        # Only the pictures tell a left-handed world from rows that are stored bottom first.
        study = follow_up(study, is_declared=True)
    findings = list(_sample_findings(dataset, study, tolerance))
    # A fault of the whole recording is worse in some stretches than in others, which says nothing about those.
    is_uniform = study.best is not None and not study.best.explanation.varying
    if not (is_uniform and any(_is_of_the_whole(finding) for finding in findings)):
        # Estimated poses err along their path, and other faults rise and fall with the motion, much as a lag does.
        is_exact = bool(dataset.profile.package) and tolerance is None and not findings
        findings += bad_stretches(dataset, sweep, tolerance, with_slips=is_exact)
    yield from findings
    yield from _background_findings(dataset, study)
    yield from video_shape_findings(dataset, inspection.video)
    yield from quality_findings(dataset, sweep)
    inspection.report.metrics |= quality_metrics(dataset, sweep)
    inspection.comparisons.append(_comparison(dataset, study, sweep, findings))


def _is_of_the_whole(finding: Finding) -> bool:
    return finding.severity == "error" and (finding.cause is not None or finding.code in ("pose-drift", "no-travel"))


def _sample_findings(dataset: Dataset, study: Study, tolerance: float | None) -> Iterator[Finding]:
    if (best := study.best) is None:
        return
    found, own = best.explanation, best.evidence.fit(declared_hypothesis(dataset))
    stored = error_phrase(own.error, of_depth=True)
    is_accepted = tolerance is not None and (own.error or np.inf) <= tolerance
    if finding := convention_finding(study):
        yield replace(finding, severity="info") if is_accepted else finding
        return
    if not (best.is_explained or best.is_still or found.varying):
        yield Finding(
            "no-reading-fits",
            "info" if is_accepted else "error",
            f"Depth and poses do not agree ({stored}), and {nothing_fits(found)}. "
            "Check that they are of one recording and in one order.",
        )
        return
    yield from calibration_findings(found, tolerance)
    yield from () if is_accepted else scale_findings(study)
    if best.is_still and not best.is_explained:
        message = "The camera barely moves, so depth and poses agree under almost any convention."
        yield Finding("barely-moves", "warning", message)


def _background_findings(dataset: Dataset, study: Study) -> Iterator[Finding]:
    """A value that the sample shows to be no surface, and that users of the dataset would get as one."""
    marks = {*study.special_values.invalid} - {*dataset.profile.depth.invalid} if study.special_values else set()
    for mark in sorted(marks) if study.dataset is dataset else ():
        frame = max((pair.frames[1] for pair in study.pairs), key=lambda b: _count(dataset, b, mark))
        if _count(dataset, frame, mark):
            yield Finding(
                "unmarked-background",
                "warning",
                f"The stored depth {mark:g} fills whole regions, as a sky or a clipped range does, and is read as a "
                "surface. List it under `invalid` in a profile, as `pyspatial diagnose --write` does.",
            )


def _count(dataset: Dataset, frame: int, mark: float) -> int:
    (stored,) = dataset.store.read_many([frame])
    return int(((stored == mark) & (dataset.depth(frame) > 0)).sum())


def _comparison(dataset: Dataset, study: Study, sweep: Sweep, findings: list[Finding]) -> Comparison:
    streams, is_measured = (DEPTH, POSES), ~np.isnan(sweep.errors)
    linked, percent = np.union1d(sweep.maps[is_measured], sweep.partners[is_measured]), 100 * sweep.errors[is_measured]
    by_frame = dict(zip(dataset.frame[sweep.maps[is_measured]].tolist(), percent.tolist(), strict=True))
    measured = median(percent), "%", len(linked) / max(len(dataset), 1), None, by_frame
    if any(finding.severity == "error" for finding in findings):
        return Comparison(streams, "disagree", *measured)
    if study.best is None or len(linked) < LEAST_COVERAGE * len(sweep.maps):
        return Comparison.unmeasured(streams, "too few depth maps with poses overlap")
    if study.best.is_still and not study.best.is_explained:
        return Comparison.unmeasured(streams, "the camera barely moves, so almost any poses would fit")
    return Comparison(streams, "agree", *measured, study.best.explanation.unseen(LENS))


def unmeasured_pairs(dataset: Dataset, sweep: Sweep) -> Iterator[Finding]:
    if np.isnan(sweep.errors).all():
        cause = (
            "fewer than two depth maps have a pose"
            if len(dataset.files) < 2
            else "no two maps at the checked gap overlap"
        )
        is_subset = len(dataset.depth_stream or ()) < 2 and dataset.profile.package is None
        yield Finding(
            "not-measured",
            "warning" if is_subset else "error",
            f"No pair could be measured, as {cause}. So nothing shows that depth and poses agree. "
            "Add depth maps, or try `pyspatial diagnose`, which can use the video.",
        )
        return
    if len(frames := dataset.frame[sweep.maps[sweep.is_apart]]):
        yield Finding(
            "no-overlap",
            "warning",
            f"By their poses, frames {name_some(frames.tolist())} share too little depth with their partners to be "
            "measured. Look for a cut, a very fast turn, nearly empty maps or wrong poses there.",
            frames.tolist(),
        )
