"""Robust Gauss-Newton on a sample of pairs, for depth maps and for tracks alike."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count

import numpy as np

from pyspatial import _native
from pyspatial.diagnosis.calibration import (
    SIZE,
    SLOTS,
    Sample,
    as_vectors,
    changed_distortion,
    changed_intrinsics,
    slots_of,
)
from pyspatial.geometry.poses import compose, invert, pose_to_matrix
from pyspatial.schema import Bools, Float32s, Floats, Ints
from pyspatial.thresholds import LEAST_OVERLAP

DEPTH_RESOLUTION, TRACK_RESOLUTION_PX = 5e-4, 0.1
"""Rounding and interpolation leave errors of this size, so smaller ones say no more."""
_LOST = 200
"""A pair that leaves the view counts as wrong by this many times the resolution."""
_DAMPING = 1e-5
_OVERSTEP = 1.4
"""Reweighting overstates the Cauchy loss's curvature by about this much."""
_CONVERGED = 1e-3
_MOST_STEPS = 24
_DIRECT = (("focal", 6), ("focal", 7), *zip(["fx", "fy", "cx", "cy", "k1", "relative_scale", "depth_offset"], count(6)))
"""Which of the kernel's parameters each quantity is, unless it moves the poses."""
_MOVING = np.setdiff1d(range(SIZE), slots_of([name for name, _ in _DIRECT]))


@dataclass(frozen=True, eq=False)
class State:
    """A sample under some changes to its calibration."""

    sample: Sample
    changes: Floats
    """(P, SIZE). The rows differ only in what was fitted for each pair."""
    point_errors: list[Float32s]
    """Fractions of the stored depth, or pixels. NaN out of view."""
    sums: Floats
    """Each pair's `Σ w [J r]ᵀ [J r]`, by the kernel's parameters."""

    @cached_property
    def _sorted(self) -> tuple[Float32s, Ints]:
        """The errors as rows that ascend and end in NaN, and how many each row has."""
        table = np.full((len(self.point_errors), max(map(len, self.point_errors))), np.nan, np.float32)
        for row, errors in zip(table, self.point_errors, strict=True):
            row[: len(errors)] = errors
        table.sort(axis=1)
        return table, (~np.isnan(table)).sum(axis=1)

    @cached_property
    def overlaps(self) -> Bools:
        return self._sorted[1] > LEAST_OVERLAP * np.array(list(map(len, self.point_errors)))

    @cached_property
    def costs(self) -> Floats:
        """Each pair's mean log error. Unlike a median, it feels a fault that shows in only part of the view."""
        (table, counts), least = self._sorted, resolution(self.sample)
        means = np.nansum(np.log(np.minimum(table, _LOST * least) + least), axis=1) / counts.clip(1)
        return np.where(self.overlaps, means, np.log((_LOST + 1) * least))

    @cached_property
    def cost(self) -> float:
        return float(self.costs.mean())

    @property
    def errors(self) -> Floats:
        """Each pair's median error, or NaN."""
        table, counts = self._sorted
        return np.where(self.overlaps, table[np.arange(len(table)), counts // 2], np.nan)

    @property
    def error(self) -> float | None:
        return float(np.nanmedian(self.errors)) if self.overlaps.any() else None

    def equations(self, slots: Ints) -> tuple[Floats, Floats]:
        """Each pair's Hessian and gradient by the slots, in their units, as shares of its own squared error.

        Noise is shared within a pair, so each counts once, however many points it has.
        """
        chain, squares = self._chain(slots), self.sums[:, -1, -1]
        # The kernel's weights keep a pair's sum near a quarter of its points, unless its errors are only rounding.
        weights = self.overlaps / np.maximum(squares, 0.1 * self._sorted[1].clip(1))
        sums = np.nan_to_num(self.sums * weights[:, None, None])
        hessians = chain @ sums[:, :-1, :-1] @ chain.transpose(0, 2, 1) / _OVERSTEP
        # The share of the diagonal outweighs the rounding of sums in single precision.
        return hessians + (_DAMPING + 1e-6 * abs(hessians)) * np.eye(len(slots)), (chain @ sums[:, :-1, -1:])[..., 0]

    def _chain(self, slots: Ints) -> Floats:
        """(P, slots, 13): how far a unit of each slot moves the kernel's parameters."""
        sample, chain = self.sample, np.zeros((len(self.changes), SIZE, self.sums.shape[1] - 1))
        for name, column in _DIRECT:
            chain[:, SLOTS[name], column] = sample.units[SLOTS[name]]
        if len(moving := np.intersect1d(slots, _MOVING)):
            nudges = np.eye(SIZE)[moving, None] * sample.units / 2
            more, less = sample.b_from_a(self.changes + np.stack([nudges, -nudges]))
            chain[:, moving, :6] = np.nan_to_num(as_vectors(compose(more, invert(less)))).transpose(1, 0, 2)
        return chain[:, slots]


def resolution(sample: Sample) -> float:
    return DEPTH_RESOLUTION if sample.kind else TRACK_RESOLUTION_PX * max(max(sample.size) / 640, 1)


def measure(sample: Sample, changes: Floats) -> State:
    changes = np.broadcast_to(changes, (len(sample.points), SIZE))
    pairs = [(points, seen, 0.0) for points, seen in zip(sample.points, sample.seen, strict=True)]
    motions = np.ascontiguousarray(pose_to_matrix(sample.b_from_a(changes))[:, :3])
    cameras = np.ascontiguousarray(changed_intrinsics(sample.intrinsics, changes[:, None]))
    terms = np.hstack([np.exp(changes[:, SLOTS["relative_scale"]]), changes[:, SLOTS["depth_offset"]]])
    k1s = changes[:, SLOTS["k1"].start]
    is_pinhole = sample.is_pinhole and not k1s.any()
    lenses = [] if is_pinhole else [[_lens(sample, k1), _lens(sample, k1 + _native.K1_STEP)] for k1 in k1s]
    found = _native.normal_equations(pairs, sample.kind, motions, cameras, terms, lenses, resolution(sample))
    return State(sample, changes, *found)


def solve(start: State, names: Sequence[str], *, each_pair: bool = False) -> State:
    """Fit the named quantities: once for the sample, or for each pair on its own."""
    state, slots = start, slots_of(names)
    reach = np.ones(len(start.changes))
    for _ in range(_MOST_STEPS if len(slots) else 0):
        hessians, gradients = state.equations(slots)
        if not each_pair:
            hessians, gradients = hessians.mean(axis=0, keepdims=True), gradients.mean(axis=0, keepdims=True)
        steps = -np.linalg.solve(hessians, gradients[..., None])[..., 0]
        if np.mean(-(steps * gradients).sum(axis=1) * reach**2) < _CONVERGED:
            break
        changes = state.changes.copy()
        changes[:, slots] += steps * reach[:, None] * state.sample.units[slots]
        tried = measure(state.sample, changes.clip(-state.sample.limits, state.sample.limits))
        is_better = tried.costs < state.costs if each_pair else np.full(len(reach), tried.cost < state.cost)
        state, reach = merged(is_better, tried, state), np.where(is_better, np.minimum(2 * reach, 1), reach / 3)
    return state


def merged(is_first: Bools, first: State, second: State) -> State:
    if is_first.all() or not is_first.any():
        return first if is_first[0] else second
    errors = zip(is_first, first.point_errors, second.point_errors, strict=True)
    return replace(
        first,
        changes=np.where(is_first[:, None], first.changes, second.changes),
        point_errors=[ours if is_ours else theirs for is_ours, ours, theirs in errors],
        sums=np.where(is_first[:, None, None], first.sums, second.sums),
    )


def _lens(sample: Sample, added_k1: float) -> tuple[str, list[float], list[float]]:
    return sample.model, [1.0, 1.0, 0.0, 0.0], changed_distortion(sample.model, sample.distortion, added_k1)
