"""Between polars columns and the numpy layer. What is null on one side is NaN on the other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pyspatial.errors import InputError
from pyspatial.geometry.poses import interpolate_poses
from pyspatial.schema import Floats, Ints, Poses


def as_array(column: pl.Series) -> Floats:
    """A column of arrays, or of equally long lists, with one row a value."""
    if column.dtype == pl.Null or isinstance(column.dtype, pl.List):
        sample = column.drop_nulls().head(1).to_list()
        column = column.cast(pl.Array(pl.Float64, np.shape(sample[0]) if sample else 7))
    if not isinstance(column.dtype, pl.Array):
        raise InputError(f"Expected a column of poses or matrices, as Array(Float64, ...), got {column.dtype}.")
    values = np.asarray(column.to_numpy(), np.float64)
    if column.has_nulls():  # polars 2.0 gives whatever numbers lie under a null.
        values = values.copy()
        values[column.is_null().to_numpy()] = np.nan
    return values


def as_ns(column: pl.Series) -> Ints:
    """Null becomes 0, so the caller looks for nulls itself."""
    return as_clock(column).fill_null(0).to_numpy()


def as_clock(column: pl.Series) -> pl.Series:
    """Int64 nanoseconds. A plain cast would take seconds, or a Datetime's microseconds, for them."""
    if not (column.dtype.is_integer() or column.dtype == pl.Null):
        raise InputError(
            f"Expected times as integer nanoseconds, got {column.dtype}. A float holds an epoch time to "
            'about 240 ns only; for a Datetime, use `.dt.epoch("ns")`.'
        )
    return column.cast(pl.Int64)


def as_column(values: NDArray[Any], name: str = "") -> pl.Series:
    """Numbers or poses, with null for NaN: polars would sort NaN above every number."""
    lost = np.isnan(values if values.ndim == 1 else values[:, -1])
    return without(pl.Series(name, values), pl.Series(lost)) if lost.any() else pl.Series(name, values)


def without(column: pl.Series, lost: pl.Series) -> pl.Series:
    return column.zip_with(~lost, column.clear(1))


def map_rows(
    function: Callable[..., Floats], inputs: list[pl.Expr], dtype: pl.DataType, *, may_lose: bool = False
) -> pl.Expr:
    """`function` of the inputs' arrays, whose result in each row depends on that row alone.

    polars calls it once for all groups, and batch by batch when it streams. `may_lose` says that it can give
    a lost pose for a row that is not null.
    """

    def on_batch(batch: pl.Series) -> pl.Series:
        columns = batch.struct.unnest().get_columns()
        values = function(*map(as_array, columns))
        if may_lose or values.ndim == 1:
            return as_column(values)
        result = pl.Series(values)
        for column in columns:
            result = without(result, column.is_null()) if column.has_nulls() else result
        return result

    # Given apart, an aggregate beside a column, as in `relative(pose.first(), pose)`, costs a call a group.
    together = pl.struct(column.alias(str(index)) for index, column in enumerate(inputs))
    return together.map_batches(on_batch, dtype, is_elementwise=True)


@dataclass(frozen=True)
class Groups:
    """A column's groups, one after the other. Outside `group_by` and `over` there is one."""

    values: pl.Series
    lengths: Ints

    def group_of_row(self) -> Ints:
        if len(self.lengths) == 1:
            return np.broadcast_to(np.int64(0), len(self.values))
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    def first_rows(self) -> Ints:
        return (self.lengths.cumsum() - self.lengths)[self.lengths > 0]

    def refold(self, results: pl.Series) -> pl.Series:
        """One result for each row, as one list for each group."""
        if len(self.lengths) == 1:
            return results.implode()
        rows = pl.DataFrame({"group": self.group_of_row(), "results": results})
        lists = rows.group_by("group", maintain_order=True).agg("results")["results"]
        # A group without rows has no list yet, and takes an empty one from the end.
        filled = self.lengths > 0
        which = np.where(filled, np.cumsum(filled) - 1, len(lists))
        return lists.append(results.clear().implode()).gather(which)


def map_groups(function: Callable[..., pl.Series], inputs: list[pl.Expr], dtype: pl.DataType) -> pl.Expr:
    """`function` of the inputs' `Groups`, which gives one value for each group.

    With each group folded into a row, polars hands over all of them in one call.
    """

    def on_batch(batch: Sequence[pl.Series]) -> pl.Series:
        # A literal comes once, for all the groups.
        count = next((len(lists) for lists in batch if len(lists) != 1), 1)
        spread = (lists if len(lists) == count else lists.new_from_index(0, count) for lists in batch)
        return function(*(Groups(lists.explode(), lists.list.len().cast(pl.Int64).to_numpy()) for lists in spread))

    return pl.map_batches([column.implode() for column in inputs], on_batch, dtype, is_elementwise=True)


@dataclass(frozen=True)
class Tracks:
    """The keys of many trajectories, laid end to end on one clock, so that one call interpolates them all."""

    clock_ns: Ints
    poses: Poses
    first_ns: Ints
    last_ns: Ints
    shift_ns: Ints
    """For each track, from its own clock to the shared one."""

    @classmethod
    def of(cls, lengths: Ints, timestamp_ns: Ints, poses: Poses) -> "Tracks":
        """From the keys of one track after the other, `lengths` of them in each, in order of time."""
        ends, filled = np.cumsum(lengths), lengths > 0
        first_ns, last_ns = np.ones(len(lengths), np.int64), np.zeros(len(lengths), np.int64)
        first_ns[filled], last_ns[filled] = (timestamp_ns[(ends - lengths)[filled]], timestamp_ns[ends[filled] - 1])
        if len(lengths) == 1:
            return cls(timestamp_ns, poses, first_ns, last_ns, np.zeros(1, np.int64))
        if (last_ns.astype(float) - first_ns).sum() > 2.0**62:
            raise InputError("The trajectories last more than 146 years together. Check their timestamps.")
        spans = last_ns - first_ns + 1
        shift_ns = np.cumsum(spans) - spans - first_ns
        return cls(timestamp_ns + np.repeat(shift_ns, lengths), poses, first_ns, last_ns, shift_ns)

    def cut_before(self, keys: Ints) -> "Tracks":
        """With a lost pose just before each of these keys, so that nothing is interpolated up to them."""
        if not len(keys):
            return self
        clock_ns = np.insert(self.clock_ns, keys, self.clock_ns[keys] - 1)
        return replace(self, clock_ns=clock_ns, poses=np.insert(self.poses, keys, np.nan, axis=0))

    def poses_at(self, track: Ints, at: pl.Series, max_gap_ns: int | None = None) -> pl.Series:
        """The pose of each `track` at each time: null outside its span, and for a null time."""
        at_ns, several = as_ns(at), len(self.shift_ns) > 1
        shared_ns = at_ns + self.shift_ns[track] if several else at_ns
        poses = interpolate_poses(self.clock_ns, self.poses, shared_ns, max_gap_ns=max_gap_ns)
        if several:
            poses[(at_ns < self.first_ns[track]) | (at_ns > self.last_ns[track])] = np.nan
        if at.has_nulls():
            poses[at.is_null().to_numpy()] = np.nan
        return as_column(poses)
