"""Whether depth and poses agree: no rival reading fits better, the declared one fits, and pairs were measured."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pyspatial.checks.sweep import Sweep
from pyspatial.diagnosis.depth_evidence import choose_pairs, depth_evidence, scene_test
from pyspatial.diagnosis.describe import contrast, error_phrase, lag_phrase
from pyspatial.diagnosis.evidence import Evidence, Fit
from pyspatial.diagnosis.free_motion import fit_freely
from pyspatial.diagnosis.hypothesis import Hypothesis
from pyspatial.diagnosis.search import search, short_list
from pyspatial.diagnosis.verdict import explains, is_nearly_still
from pyspatial.findings import Finding, name_some
from pyspatial.model.dataset import Dataset

RIVAL_MARGIN = 0.25
"""A profile is wrong if a rival's errors are smaller by this log ratio. Real calibrations are a little off."""
LAG_MARGIN = 0.05
_LOOSE, _GROSSLY_LOOSE = (0.003, 1.6), (0.007, 2.5)
"""The least error, and how many times that of freely fitted motion it is."""


def judge_reading(dataset: Dataset) -> Iterator[Finding]:
    """Hold the profile's reading against its rivals, on a sample."""
    spec = dataset.profile.depth
    if (evidence := depth_evidence(dataset, choose_pairs(dataset), scene_test(spec))) is None:
        return
    declared = evidence.fit(Hypothesis(dataset.convention, spec.kind, spec.scale))
    rivals = short_list(evidence, declared.reading)
    lagged = [fit for fit in rivals if replace(fit.reading, lag=0.0) == declared.reading]
    if (
        lagged
        and evidence.beats(lagged[0], declared, LAG_MARGIN)
        and not evidence.beats(rivals[0], lagged[0], RIVAL_MARGIN)
        and explains(evidence, lagged[0])
    ):
        yield _lag_finding(dataset, declared, lagged[0])
        return
    is_still = is_nearly_still(evidence, declared)
    if not evidence.beats(rivals[0], declared, RIVAL_MARGIN) and (is_still or explains(evidence, declared)):
        if not explains(evidence, declared):
            message = "The camera barely moves, so depth and poses agree under almost any convention."
            yield Finding("barely-moves", "warning", message)
        yield from _loose_poses(dataset, evidence, declared)
        return
    winner = _winner(evidence, declared, rivals)
    if evidence.beats(winner, declared, RIVAL_MARGIN) and explains(evidence, winner):
        words = contrast(winner.reading, declared.reading, dataset.stored_poses, evidence.unit)
        yield Finding(
            "wrong-convention",
            "error",
            f"A rival reading fits better ({error_phrase(winner)} against {error_phrase(declared)}): "
            f"{'; '.join(words.values())}. Correct the data, or save that reading with `pyspatial diagnose --write`.",
        )
    elif not (is_still or explains(evidence, declared)):
        yield Finding(
            "no-reading-fits",
            "error",
            f"Depth and poses do not agree ({error_phrase(declared)}), and no other convention mends that. "
            "Check that they are of one recording and in one order.",
        )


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


def _loose_poses(dataset: Dataset, evidence: Evidence, declared: Fit) -> Iterator[Finding]:
    if (error := declared.error or 0) < _LOOSE[0]:
        return
    free = fit_freely(evidence, declared)
    is_loose, is_gross = (
        error > max(least, ratio * (free.error or error)) for least, ratio in (_LOOSE, _GROSSLY_LOOSE)
    )
    if is_loose:
        yield Finding(
            "loose-poses",
            "error" if is_gross and dataset.profile.package else "warning",
            f"The depth agrees with itself far better under other motion than the poses give ({error_phrase(free)} "
            f"against {error_phrase(declared)}). Check that they are the camera's own and in step with the depth, "
            "and that the intrinsics are right.",
        )


def _winner(evidence: Evidence, declared: Fit, rivals: list[Fit]) -> Fit:
    """Of the readings that fit best, the one that changes least."""
    fits = [*rivals, *search(evidence, has_depth=True)]
    best = max(fits, key=lambda fit: fit.gain)
    return next(fit for fit in fits if not evidence.beats(best, fit))


def _lag_finding(dataset: Dataset, declared: Fit, lagged: Fit) -> Finding:
    lag, unit = lagged.reading.lag, dataset.timeline.unit
    key = "time_offset_s" if unit == "s" else "lag_frames"
    return Finding(
        "depth-lag",
        "error" if dataset.profile.one_clock else "warning",
        f"This is {lag_phrase(lag, unit)}: the error falls from {error_phrase(declared)} to {error_phrase(lagged)} "
        f"with that. Pair them anew, or add {lag:g} to {key} in a profile.",
    )
