"""Where a lag changes part way through a recording, to the frame."""

from itertools import product

import numpy as np

from pyspatial import _native
from pyspatial.diagnosis.calibration import SLOTS
from pyspatial.diagnosis.solver import DEPTH_RESOLUTION, State
from pyspatial.model.dataset import Dataset
from pyspatial.progress import track
from pyspatial.schema import Floats, Ints

_MOST_LAGS = 3
_UNMEASURED = 0.1
_PRICE_OF_A_CHANGE = 1.0
"""As a log ratio of errors, summed over pairs."""


def find_lag_changes(dataset: Dataset, each_pair: State) -> list[list[float]] | None:
    """A profile's `lag_changes`, from the lags that sampled pairs have on their own. None unless those are a few."""
    sample = each_pair.sample
    lags, counts = np.unique(np.rint(each_pair.changes[:, SLOTS["lag"].start]), return_counts=True)
    lags = lags[counts > 1][np.argsort(-counts[counts > 1])[:_MOST_LAGS]]
    if len(lags) < 2:
        return None
    chosen = lags[_cheapest_path(_costs(dataset, np.rint(lags * sample.ticks_per_frame).astype(np.int64)))]
    ends = np.flatnonzero(np.diff(chosen))
    rows = np.union1d(ends, ends + 1)
    knots = np.column_stack([dataset.timeline.moments(dataset.ticks[rows]), chosen[rows] * sample.frame_length[0]])
    return (knots.round(6) + 0.0).tolist() or None


def _costs(dataset: Dataset, lag_ticks: Ints) -> Floats:
    """(maps − 1, lags, lags): the log error of each map under one lag against the next map under another."""
    count, world_from_cam = len(dataset), dataset.trajectory.world_from_cam
    poses = [dataset.timeline.poses_at(world_from_cam, dataset.ticks + lag) for lag in lag_ticks]
    steps, is_even = np.column_stack([np.arange(count - 1), np.arange(1, count)]), np.arange(count) % 2 == 0
    errors = np.empty((count - 1, len(poses), len(poses)))
    with track("Finding where the lag changes", errors.size) as advance:
        # One pass with two lags in turn measures the step from each to the other.
        for even, odd in product(range(len(poses)), repeat=2):
            mixed = np.where(is_even[:, None], poses[even], poses[odd])
            measured = _native.sweep(dataset.maps, mixed, steps, advance)[0][:, 0]
            errors[::2, even, odd], errors[1::2, odd, even] = measured[::2], measured[1::2]
    return np.log(np.fmin(errors, _UNMEASURED) + DEPTH_RESOLUTION) + _PRICE_OF_A_CHANGE * (1 - np.eye(len(poses)))


def _cheapest_path(costs: Floats) -> Ints:
    """Viterbi."""
    totals, sources = np.zeros(costs.shape[1]), []
    for step in costs:
        sources.append((through := totals[:, None] + step).argmin(axis=0))
        totals = through.min(axis=0)
    path = [int(totals.argmin())]
    for source in reversed(sources):
        path.append(int(source[path[-1]]))
    return np.array(path[::-1])
