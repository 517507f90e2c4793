"""Whether depth and poses agree: no rival reading fits better, the declared one fits, and no stretch stands out."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pyspatial.capture.sweep import Sweep
from pyspatial.datasets.dataset import Dataset
from pyspatial.findings import Finding, name_some
from pyspatial.readings.depth_evidence import choose_pairs, depth_evidence, scene_test
from pyspatial.readings.evidence import Evidence, Fit
from pyspatial.readings.reading import Reading
from pyspatial.readings.search import search, short_list
from pyspatial.readings.verdict import explains, is_nearly_still
from pyspatial.readings.words import contrast, error_phrase, lag_phrase
from pyspatial.schema import Bools, Ints

RIVAL_MARGIN = 0.25
"""A profile is wrong if a rival's errors are smaller by this log ratio. Real calibrations are a little off."""
LAG_MARGIN = 0.05
STANDS_OUT = 5.0
"""A pair is bad if its error is this many times that of the capture's better half, ..."""
LEAST_BAD_ERROR = 0.005
"""... and above what nearest-pixel rounding explains."""


def judge_reading(dataset: Dataset) -> Iterator[Finding]:
    """Hold the profile's reading against its rivals, on a sample."""
    spec = dataset.profile.depth
    if (evidence := depth_evidence(dataset, choose_pairs(dataset), scene_test(spec))) is None:
        return
    declared = evidence.fit(Reading(dataset.camera.convention, spec.kind, spec.scale))
    rivals = short_list(evidence, declared.reading)
    lagged = [fit for fit in rivals if replace(fit.reading, lag=0.0) == declared.reading]
    if (
        lagged
        and evidence.beats(lagged[0], declared, LAG_MARGIN)
        and not evidence.beats(rivals[0], lagged[0], RIVAL_MARGIN)
    ):
        if explains(evidence, lagged[0]):
            yield _lag_finding(dataset, declared, lagged[0])
            return
    is_still = is_nearly_still(evidence, declared)
    if not evidence.beats(rivals[0], declared, RIVAL_MARGIN) and (is_still or explains(evidence, declared)):
        if not explains(evidence, declared):
            message = "The camera barely moves, so depth and poses agree under almost any convention."
            yield Finding("barely-moves", "warning", message)
        return
    winner = _winner(evidence, declared, rivals)
    if evidence.beats(winner, declared, RIVAL_MARGIN) and explains(evidence, winner):
        words = contrast(winner.reading, declared.reading, dataset.camera.poses, evidence.unit)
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


def bad_stretches(dataset: Dataset, sweep: Sweep) -> Iterator[Finding]:
    errors, poses = sweep.errors, dataset.world_from_cam
    if not (measured := ~np.isnan(errors)).any():
        return
    # A camera at rest agrees with itself perfectly, which is no standard for one that moves.
    moves = (poses[sweep.maps] != poses[sweep.partners]).any(axis=1)
    standard = np.sort(errors[measured & moves] if (measured & moves).any() else errors[measured])
    usual = standard[len(standard) * 2 // 5]
    is_bad = errors > max(STANDS_OUT * usual, LEAST_BAD_ERROR)
    if not is_bad.any():
        return
    stretches = list(_stretches(sweep, is_bad, measured & ~is_bad))
    frames = [dataset.frame[maps].tolist() for maps in stretches]
    spans = [f"{span[0]} to {span[-1]}" if len(span) > 1 else str(span[0]) for span in frames]
    yield Finding(
        "bad-stretch",
        "error",
        f"Depth and poses disagree at frames {name_some(spans)}: up to {errors[is_bad].max():.2%}, against "
        f"{usual:.2%} elsewhere. Leave those frames out, or have them delivered again.",
        [frame for span in frames for frame in span],
    )


def unmeasured_pairs(dataset: Dataset, sweep: Sweep) -> Iterator[Finding]:
    if np.isnan(sweep.errors).all():
        cause = (
            "fewer than two depth maps have a pose" if len(dataset) < 2 else "no two maps at the checked gap overlap"
        )
        yield Finding(
            "not-measured",
            "error",
            f"No pair could be measured, as {cause}. So nothing shows that depth and poses agree. "
            "Add depth maps, or try `pyspatial diagnose`, which can use the video.",
        )
        return
    has_scene = sweep.maps[sweep.scene_pixels > 0]
    is_apart = np.isnan(sweep.errors) & np.isin(sweep.maps, has_scene) & np.isin(sweep.partners, has_scene)
    if len(frames := dataset.frame[sweep.maps[is_apart]]):
        yield Finding(
            "no-overlap",
            "warning",
            f"By their poses, frames {name_some(frames.tolist())} share no view with their partners, so they were "
            "not measured. Look for a cut, a very fast turn or wrong poses there.",
            frames.tolist(),
        )


def _winner(evidence: Evidence, declared: Fit, rivals: list[Fit]) -> Fit:
    """Of the readings that fit best, the one that changes least."""
    fits = [*rivals, *search(evidence, has_depth=True)]
    best = max(fits, key=lambda fit: fit.gain)
    return next(fit for fit in fits if not evidence.beats(best, fit))


def _lag_finding(dataset: Dataset, declared: Fit, lagged: Fit) -> Finding:
    lag, unit = lagged.reading.lag, dataset.timeline.unit
    return Finding(
        "depth-lag",
        "error" if dataset.profile.one_clock else "warning",
        f"This is {lag_phrase(lag, unit)}: the error falls from {error_phrase(declared)} to {error_phrase(lagged)} "
        f"with that. Pair them anew, or add {lag:g} to {'time_offset_s' if unit == 's' else 'lag_frames'} in a profile.",
    )


def _stretches(sweep: Sweep, is_bad: Bools, is_good: Bools) -> Iterator[Ints]:
    """The maps of each run of overlapping bad pairs, less those that a good pair clears."""
    starts, ends = sweep.maps[is_bad], sweep.partners[is_bad]
    cleared = np.union1d(sweep.maps[is_good], sweep.partners[is_good])
    cuts = np.flatnonzero(starts[1:] > np.maximum.accumulate(ends)[:-1]) + 1
    for run_starts, run_ends in zip(np.split(starts, cuts), np.split(ends, cuts), strict=True):
        accused = np.union1d(run_starts, run_ends)
        suspects = np.setdiff1d(accused, cleared)
        yield suspects if len(suspects) else accused
