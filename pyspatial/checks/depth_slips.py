"""Short stretches of a package whose poses slip by a frame or two, which raises the error too little to stand out."""

from collections.abc import Iterator

import numpy as np

from pyspatial.checks.depth_sweep import Sweep, measure_pairs
from pyspatial.findings import Finding, name_some
from pyspatial.model.dataset import Dataset
from pyspatial.schema import Bools, Floats, Ints
from pyspatial.spans import spread
from pyspatial.thresholds import SLIP_LEFT, SLIP_PAIRS, SLIP_RAISES

_LAGS = (1, -1, 2, -2)
_EXAMINED_RUNS, _EXAMINED_PAIRS = 4, 6


def slip_findings(dataset: Dataset, sweep: Sweep, usual: float, is_named: Bools) -> Iterator[Finding]:
    """`is_named` marks the pairs that another finding accounts for."""
    errors = sweep.errors
    runs = [run for run in sweep.runs(is_raised(errors, usual)) if not is_named[run].any()]
    for run in sorted(runs, key=lambda run: -errors[run].sum())[:_EXAMINED_RUNS]:
        rows = np.array(sorted(spread(run.tolist(), _EXAMINED_PAIRS), key=lambda row: -errors[row]))
        for lag in _LAGS if is_long_enough(run) else ():
            if _is_removed_by(dataset, sweep, rows, lag, usual):
                first, last = sweep.partners[run[0]], sweep.maps[run[-1]]
                frames = dataset.frame[min(first, last) : max(first, last) + 1].tolist()
                message = (
                    f"At frames {name_some(frames)}, depth fits the poses of {abs(lag)} frame{'s' * (abs(lag) > 1)} "
                    f"{'later' if lag > 0 else 'earlier'}: as stored the error is up to {errors[run].max():.2%}, "
                    f"against {usual:.2%} elsewhere. Leave those frames out, or have them delivered again."
                )
                yield Finding("bad-stretch", "error", message, frames, "lag")
                break


def is_raised(errors: Floats, usual: float) -> Bools:
    return errors > SLIP_RAISES * usual


def is_long_enough(run: Ints) -> bool:
    return len(run) >= SLIP_PAIRS


def is_removed(stored: Floats, corrected: Floats, usual: float) -> bool:
    return bool((corrected - usual).mean() < SLIP_LEFT * (stored - usual).mean())


def _is_removed_by(dataset: Dataset, sweep: Sweep, rows: Ints, lag: int, usual: float) -> bool:
    """Pairs count as mended until they are measured, so a wrong lag is given up after the first one or two."""
    timeline, corrected = dataset.timeline, np.full(len(rows), usual)
    lagged = timeline.poses_at(dataset.trajectory.world_from_cam, dataset.ticks + lag * timeline.ticks_per_unit)
    for slot, row in enumerate(rows):
        a, b = sweep.maps[[row]], sweep.partners[[row]]
        # A pair lies inside the stretch or across one of its ends, so the lag is tried on both maps and on each.
        errors = []
        for moved in (a, b, [*a, *b]):
            poses = dataset.world_from_cam.copy()
            poses[moved] = lagged[moved]
            errors.append(measure_pairs(dataset, a, b, poses=poses).errors[0])
        corrected[slot] = np.fmin.reduce(errors)
        if not is_removed(sweep.errors[rows], corrected, usual):
            return False
    return True
