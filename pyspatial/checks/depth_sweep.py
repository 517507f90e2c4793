"""The pass over a dataset's depth: which pairs it takes, and what it found."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from pyspatial import _native
from pyspatial.diagnosis.sampling import is_unordered, nearest_views
from pyspatial.errors import PyspatialError
from pyspatial.model.covisibility import covisibility
from pyspatial.model.dataset import Dataset
from pyspatial.progress import track
from pyspatial.schema import Bools, Floats, Ints, Poses
from pyspatial.thresholds import LEAST_DEPTH_OVERLAP

HEADLINE_PAIRS = 12
_COVISIBILITY_SIDE, _LEAST_COVISIBLE = 48, 0.1
_MOST_VIEWS = 1000
"""Covisibility compares all pairs. Among more views than this, the nearest overlaps well."""
_NEIGHBOUR_GAPS = 5
"""Where a subset skips more than this many usual steps, the maps on both sides are not neighbours."""


@dataclass(frozen=True)
class Sweep:
    """A row for each map that was read. NaN stands for what could not be measured."""

    maps: Ints
    partners: Ints
    """The map that each was compared with, or −1."""
    is_headline: Bools
    unreadable: dict[int, str]
    # The core's columns, in its order.
    median_error: Floats
    compared_pixels: Floats
    scene_pixels: Floats
    scene_nearest: Floats
    viewmodel_pixels: Floats
    viewmodel_nearest: Floats
    viewmodel_farthest: Floats
    fingerprint: Floats

    @property
    def errors(self) -> Floats:
        """Each pair's median error, if enough of the two views overlaps for it to mean something."""
        return np.where(self.compared_pixels > LEAST_DEPTH_OVERLAP * self.scene_pixels, self.median_error, np.nan)

    @property
    def is_ordered(self) -> bool:
        """Whether each map's partner follows it."""
        return bool(((self.partners > self.maps) | (self.partners < 0)).all())

    @property
    def is_apart(self) -> Bools:
        """The pairs whose maps both show a scene, and by their poses not the same one."""
        is_empty = ~(self.scene_pixels > 0)
        return np.isnan(self.errors) & (self.partners >= 0) & ~is_empty & ~np.isin(self.partners, self.maps[is_empty])

    def runs(self, is_marked: Bools) -> list[Ints]:
        """The marked pairs, grouped where their spans overlap."""
        rows = np.flatnonzero(is_marked)
        is_new = (self.maps[rows[1:]] > np.maximum.accumulate(self.partners[rows])[:-1]) | (not self.is_ordered)
        return np.split(rows, np.flatnonzero(is_new) + 1) if len(rows) else []


def sweep_depth(dataset: Dataset, quick: bool) -> Sweep:
    """Every map and pair; or, if `quick`, only the twelve pairs of the headline figure."""
    partners = _partners(dataset)
    paired = np.flatnonzero(partners >= 0)
    headline = paired[np.linspace(0, len(paired) - 1, min(HEADLINE_PAIRS, len(paired))).round().astype(int)]
    maps = np.arange(len(dataset.files))
    if quick:
        maps = np.union1d(headline, partners[headline])
        partners = np.where(np.isin(maps, headline), partners[maps], -1)
    with track("Checking depth", len(maps)) as advance:
        sweep = measure_pairs(dataset, maps, partners, advance)
    return replace(sweep, is_headline=np.isin(maps, headline))


def measure_pairs(
    dataset: Dataset,
    maps: Ints,
    partners: Ints,
    advance: Callable[[int], None] = lambda _: None,
    poses: Poses | None = None,
) -> Sweep:
    """`maps` ascend. `poses` take the place of the dataset's."""
    steps = np.stack([maps, partners], axis=1).astype(np.int64)
    if not len(maps):
        return Sweep(maps, partners, np.zeros(0, bool), {}, *np.empty((8, 0)))
    figures, unreadable = _native.sweep(
        dataset.maps, dataset.world_from_cam if poses is None else poses, steps, advance
    )
    return Sweep(maps, partners, np.zeros(len(maps), bool), dict(unreadable), *figures.T)


def median(values: Floats) -> float | None:
    measured = values[~np.isnan(values)]
    return float(np.median(measured)) if len(measured) else None


def _partners(dataset: Dataset) -> Ints:
    count, gap = len(dataset.files), dataset.profile.pair_gap
    if count < 2:
        return np.full(count, -1)
    if gap is None and is_unordered(dataset.world_from_cam):
        return _partners_by_overlap(dataset)
    if gap is None:
        steps = np.diff(dataset.ticks)
        return np.append(np.where(steps <= _NEIGHBOUR_GAPS * np.median(steps), np.arange(1, count), -1), -1)
    later = np.searchsorted(dataset.frame, dataset.frame + gap).clip(max=count - 1)
    return np.where(dataset.frame[later] == dataset.frame + gap, later, -1)


def _partners_by_overlap(dataset: Dataset) -> Ints:
    """The view that sees most of each. One that hardly any sees, as with a wrong pose, gets the nearest by its pose."""
    poses = dataset.world_from_cam
    nearest = np.array([nearest_views(poses, view, 1)[0] for view in range(len(poses))])
    if len(poses) > _MOST_VIEWS:
        return nearest
    with suppress(PyspatialError):  # The pass itself names a broken map.
        shares = covisibility(dataset, size=_COVISIBILITY_SIDE)
        np.fill_diagonal(shares, 0)
        return np.where(shares.max(axis=1) > _LEAST_COVISIBLE, shares.argmax(axis=1), nearest)
    return nearest
