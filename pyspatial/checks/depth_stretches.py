"""The stretches of a capture in which depth and poses agree much worse than in the rest of it."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pyspatial.checks.depth_slips import slip_findings
from pyspatial.checks.depth_sweep import Sweep, measure_pairs
from pyspatial.checks.static_part import static_part_agrees
from pyspatial.diagnosis.depth_evidence import relative_changes
from pyspatial.findings import Finding, name_some
from pyspatial.model.dataset import Dataset
from pyspatial.schema import Bools, Ints
from pyspatial.spans import spread
from pyspatial.thresholds import LEAST_BAD_DEPTH_ERROR, SAME_VIEW_CHANGE, STANDS_OUT

_EXAMINED_CUTS, _ROUTE_STOPS = 64, (3, 8)


@dataclass(frozen=True)
class _Stretch:
    maps: Ints
    is_seam: bool
    """Each side agrees within itself, so the poses jump between the first map and the last."""


def bad_stretches(dataset: Dataset, sweep: Sweep, tolerance: float | None, with_slips: bool) -> Iterator[Finding]:
    errors, poses = sweep.errors, dataset.world_from_cam
    if not (measured := ~np.isnan(errors)).any():
        return
    # A camera at rest agrees with itself perfectly, which is no standard for one that moves.
    moves = (poses[sweep.maps] != poses[sweep.partners]).any(axis=1)
    standard = np.sort(errors[measured & moves] if (measured & moves).any() else errors[measured])
    usual = standard[len(standard) * 2 // 5]
    limit = _limit(usual, tolerance)
    is_lost = _spans_a_false_cut(dataset, sweep) if sweep.is_ordered else np.zeros(len(errors), bool)
    is_bad, is_crowded = (errors > limit) | is_lost, np.zeros(len(errors), bool)
    if with_slips:
        yield from slip_findings(dataset, sweep, usual, is_bad)
    for run in sweep.runs(is_bad):
        maps, partners = sweep.maps[run], sweep.partners[run]
        is_crowded[run] = not is_lost[run].any() and (
            static_part_agrees(dataset, maps, partners, usual)
            or (sweep.is_ordered and len(run) == 1 and _error_by_way_of_others(dataset, maps[0], partners[0]) < limit)
        )
    if crowded := dataset.frame[sweep.maps[is_crowded]].tolist():
        yield Finding(
            "changing-view",
            "warning" if sweep.is_ordered else "info",
            f"Most of the view moves or is hidden at frames {name_some(crowded)}, and the rest agrees with the poses. "
            "Mask what moves before you fuse or train on them.",
            crowded,
        )
    if not (is_bad := is_bad & ~is_crowded).any():
        return
    if sweep.is_ordered:
        stretches = _join_seams(dataset, list(_stretches(sweep, is_bad, errors <= limit)), limit)
    else:
        stretches = [_Stretch(np.array([view]), is_seam=False) for view in sweep.maps[is_bad]]
    frames = [dataset.frame[stretch.maps].tolist() for stretch in stretches]
    spans = [
        f"{span[0]} to {span[-1]}{' (a jump in the poses or the depth)' * stretch.is_seam}"
        if len(span) > 1
        else str(span[0])
        for span, stretch in zip(frames, stretches, strict=True)
    ]
    worst = "no shared view by their poses" if is_lost.any() else f"up to {errors[is_bad].max():.2%}"
    yield Finding(
        "bad-stretch",
        "error",
        f"Depth and poses disagree at frames {name_some(spans)}: {worst}, against {usual:.2%} elsewhere. "
        "Leave those frames out and cut the sequence there, or have them delivered again.",
        [frame for span in frames for frame in span],
    )


def _limit(usual_error: float, tolerance: float | None) -> float:
    return max(STANDS_OUT * usual_error, LEAST_BAD_DEPTH_ERROR, tolerance or 0)


def _error_by_way_of_others(dataset: Dataset, first: int, last: int) -> float:
    """A wrong pose or map shows on every route between two maps. What moves may fill most of one pair's view alone."""
    routes = (np.array(spread(range(first, last + 1), stops)) for stops in _ROUTE_STOPS)
    return float(np.fmin.reduce([measure_pairs(dataset, route[:-1], route[1:]).errors.sum() for route in routes]))


def _spans_a_false_cut(dataset: Dataset, sweep: Sweep) -> Bools:
    """Poses that are grossly wrong leave nothing to compare. Unlike a fast turn or a cut, the depth goes on."""
    starts, ends = sweep.maps[sweep.is_apart], sweep.partners[sweep.is_apart]
    if not len(starts):
        return sweep.is_apart
    links = np.unique(np.concatenate(list(map(np.arange, starts, ends))))
    cuts = links[measure_pairs(dataset, links, links + 1).is_apart][:_EXAMINED_CUTS]
    false_cuts = [cut for cut in cuts.tolist() if _depth_goes_on(dataset, cut)]
    return sweep.is_apart & (np.searchsorted(false_cuts, sweep.maps) < np.searchsorted(false_cuts, sweep.partners))


def _depth_goes_on(dataset: Dataset, index: int) -> bool:
    """Whether the view changes about as little from this map to the next as it does just before and after."""
    first = max(index - 1, 0)
    maps = dataset.store.read_many(list(range(first, min(index + 3, len(dataset)))))
    coarse = [z[::4, ::4] for z in maps if z is not None and z.shape[::-1] == dataset.size]
    steps = list(itertools.starmap(relative_changes, itertools.pairwise(coarse)))
    if len(coarse) < len(maps) or not all(map(len, steps)):
        return False
    # The mean, as level ground looks the same from everywhere and may be most of the view.
    changes = [float(step.mean()) for step in steps]
    return changes.pop(index - first) < min(1.5 * max(changes, default=0), SAME_VIEW_CHANGE)


def _stretches(sweep: Sweep, is_bad: Bools, is_good: Bools) -> Iterator[_Stretch]:
    """The maps of each run of overlapping bad pairs, less those that a good pair clears."""
    cleared = np.union1d(sweep.maps[is_good], sweep.partners[is_good])
    for run in sweep.runs(is_bad):
        run_starts, run_ends = sweep.maps[run], sweep.partners[run]
        accused = np.union1d(run_starts, run_ends)
        if len(suspects := np.setdiff1d(accused, cleared)):
            yield _Stretch(np.arange(suspects[0], suspects[-1] + 1), is_seam=False)
        elif run_starts[-1] < run_ends[0]:
            yield _Stretch(np.arange(run_starts[-1], run_ends[0] + 1), is_seam=True)
        else:
            yield _Stretch(accused, is_seam=False)


def _join_seams(dataset: Dataset, stretches: list[_Stretch], limit: float) -> list[_Stretch]:
    """Where the maps outside two seams agree with each other, all between them was moved as one piece."""
    joined = stretches[:1]
    for stretch in stretches[1:]:
        last = joined[-1]
        if last.is_seam and stretch.is_seam and measure_pairs(dataset, last.maps[:1], stretch.maps[-1:]).errors < limit:
            joined[-1] = _Stretch(np.arange(last.maps[0] + 1, stretch.maps[-1]), is_seam=False)
        else:
            joined.append(stretch)
    return joined
