"""Map-style datasets whose items a data loader collates as they are. Indexing one runs no polars query."""

import operator
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyspatial.errors import DataError, InputError
from pyspatial.findings import Report
from pyspatial.io.picture import Size
from pyspatial.model.cleared import cleared_frames, errors_of
from pyspatial.model.covisibility import covisibility
from pyspatial.model.frame_sequence import FrameSequence
from pyspatial.model.registered import Registered
from pyspatial.schema import Bools, Ints

Item = dict[str, NDArray[Any]]


class Loader:
    """Each item stacks some frames. What the dataset does not have has no key."""

    _firsts: Ints
    """The frame that each item starts from, by its index in the dataset."""

    def __init__(self, dataset: FrameSequence, size: Size | None, cleared_by: Report | None) -> None:
        self._frames = frames = Registered(dataset, size)
        frames.size = frames.camera(int(frames.is_whole.argmax())).size  # Pictures of several sizes must stack.
        self._is_usable: Bools = frames.is_whole & _is_cleared(dataset, cleared_by)

    def indices(self, item: int) -> Ints:
        """The dataset's frames that an item holds."""
        raise NotImplementedError

    def __len__(self) -> int:
        return len(self._firsts)

    def __iter__(self) -> Iterator[Item]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, item: int) -> Item:
        indices = self.indices(range(len(self))[operator.index(item)])
        frames, dataset = self._frames, self._frames.dataset
        assert frames.size
        shape, listed = (len(indices), *frames.size[::-1]), indices.tolist()
        arrays: Item = {
            "frame": dataset.frame[indices],
            "intrinsics": frames.intrinsics(listed),
            "world_from_cam": frames.world_from_cam[indices],
        }
        if dataset.timestamp_ns is not None:
            arrays["timestamp_ns"] = dataset.timestamp_ns[indices]
        if frames.pictures:
            arrays["color"] = np.empty((*shape, 3), np.uint8)
            order = np.argsort(indices)  # A video is decoded forward.
            for slot, rgb in zip(order, frames.colors(indices[order].tolist()), strict=True):
                arrays["color"][slot] = rgb
        if frames.has_depth:
            arrays["depth"] = frames.depths(listed)
        if frames.has_masks:
            masks = map(frames.mask, listed)
            arrays["dynamic_mask"] = np.stack([np.zeros(shape[1:], bool) if mask is None else mask for mask in masks])
        return arrays


class Clips(Loader):
    def __init__(
        self, dataset: FrameSequence, length: int, stride: int, size: Size | None, cleared_by: Report | None
    ) -> None:
        _require_counts(length=length, stride=stride)
        super().__init__(dataset, size, cleared_by)
        self._length, self._stride = length, stride
        # Two frames are of one run if as many breaks come before each.
        run = np.cumsum(~self._is_usable) + np.searchsorted(_breaks(dataset), dataset.ticks)
        firsts = np.arange(max(len(dataset) - (reach := min((length - 1) * stride, len(dataset))), 0))
        self._firsts = firsts[self._is_usable[firsts] & (run[firsts] == run[firsts + reach])]

    def indices(self, item: int) -> Ints:
        return self._firsts[item] + self._stride * np.arange(self._length)


class Views(Loader):
    """Set `seed` anew in each epoch for other walks."""

    def __init__(
        self,
        dataset: FrameSequence,
        count: int,
        min_covisibility: float,
        size: Size | None,
        seed: int,
        cleared_by: Report | None,
        matrix: ArrayLike | None,
    ) -> None:
        _require_counts(count=count)
        if not (0 <= min_covisibility <= 1 and isinstance(seed, int | np.integer) and seed >= 0):
            raise InputError(
                f"Expected min_covisibility from 0 to 1 and a whole seed from 0, got {min_covisibility}, {seed}."
            )
        super().__init__(dataset, size, cleared_by)
        self._count, self.seed = count, seed
        shares = covisibility(dataset) if matrix is None else np.asarray(matrix)
        if shares.shape != (len(dataset),) * 2:
            raise InputError(f"Expected covisibility of shape {(len(dataset),) * 2}, got {shares.shape}.")
        sees = (shares >= min_covisibility) & self._is_usable
        self._links = np.packbits(sees & sees.T, axis=1)
        """A bit for each two usable frames of which each sees enough of the other."""
        self._firsts = np.flatnonzero(self._is_usable & (self._component_sizes() >= count))

    def indices(self, item: int) -> Ints:
        """Each view is linked to the one before it or, from a dead end, to an earlier one."""
        random, is_free = np.random.default_rng([self.seed, item]), self._is_usable.copy()
        walk = [int(self._firsts[item])]
        trail = walk.copy()
        while len(walk) < self._count:
            is_free[walk[-1]] = False
            while not len(steps := np.flatnonzero(self._linked(trail[-1]) & is_free)):
                trail.pop()
            walk.append(int(random.choice(steps)))
            trail.append(walk[-1])
        return np.array(walk)

    def _linked(self, index: int) -> Bools:
        return np.unpackbits(self._links[index], count=len(self._links)).view(bool)

    def _component_sizes(self) -> Ints:
        """How many frames each one can reach, itself included."""
        sizes = np.zeros(len(self._links), np.int64)
        for first in range(len(sizes)):
            members = [] if sizes[first] else [first]
            sizes[members] = 1
            for member in members:
                sizes[found := np.flatnonzero(self._linked(member) & (sizes == 0))] = 1
                members += found.tolist()
            sizes[members] = len(members)
        return sizes


def _breaks(dataset: FrameSequence) -> Ints:
    """Sorted ticks that no clip may span: a pose is lost or missing there, or the path is another camera's."""
    timeline, trajectory = dataset.timeline, dataset.trajectory
    ticks, is_lost = timeline.pose_ticks, np.isnan(trajectory.world_from_cam[timeline.pose_rows, 6])
    is_cut = np.diff(ticks) > timeline.max_gap
    if trajectory.rig_camera:
        names = np.array(trajectory.rig_camera)[timeline.pose_rows]
        is_cut |= names[1:] != names[:-1]
    return np.union1d(ticks[is_lost], ticks[:-1][is_cut])


def _is_cleared(dataset: FrameSequence, report: Report | None) -> Bools:
    if report is None:
        return np.ones(len(dataset), bool)
    if not (isinstance(report, Report) and _may_be_of(dataset, report.path)):
        raise InputError(f"Expected cleared_by as the report of `pyspatial.check` on {dataset.root}.", "bad-option")
    if all(comparison.verdict == "not-measured" for comparison in report.comparisons or ()):
        raise DataError(f"{dataset.root}: the check compared nothing, so it cleared no frame.", "not-cleared")
    if not (is_cleared := cleared_frames(dataset, report)).any():
        raise DataError(f"{dataset.root}: the check cleared no frame. {errors_of(report)[0].message}", "not-cleared")
    return is_cleared


def _may_be_of(dataset: FrameSequence, checked: Path) -> bool:
    """A profile may lie anywhere. Any other path lies in its dataset, or above it."""
    root, checked = dataset.root.resolve(), checked.resolve()
    return checked.suffix == ".toml" or checked.is_relative_to(root) or root.is_relative_to(checked)


def _require_counts(**counts: int) -> None:
    for name, count in counts.items():
        if not (isinstance(count, int | np.integer) and count >= 1):
            raise InputError(f"Expected {name} as a whole number from 1, got {count!r}.")
