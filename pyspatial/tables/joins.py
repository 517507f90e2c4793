"""Joins on time. Each gives back its first table's rows, in their order, lazy if that table is."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
import polars as pl

from pyspatial.columns import Tracks, as_array, as_ns, without
from pyspatial.errors import InputError
from pyspatial.forks import require_polars
from pyspatial.geometry.time import BRIDGED_NS, BRIDGED_STEPS
from pyspatial.schema import Ints, pose_dtype

Table = TypeVar("Table", pl.DataFrame, pl.LazyFrame)

_POSE, _TIME, _TRACK = "world_from_cam", "timestamp_ns", "__track"


def join_poses(
    table: Table,
    poses: pl.DataFrame | pl.LazyFrame,
    *,
    on: str = _TIME,
    by: str | Sequence[str] = (),
    max_gap_ns: float | None = None,
    name: str = _POSE,
) -> Table:
    """`table` with a column `name`: the pose at each of its times, interpolated in the pose table `poses`.

    It is null outside the poses' span, next to a lost pose, and between poses more than `max_gap_ns` apart: by
    default three of the trajectory's usual steps, or 0.1 s if that is longer. `math.inf` bridges every gap.
    `by` names columns of both tables that tell trajectories apart. Of poses at one time, the first counts.
    """
    require_polars()
    groups = _groups(by, poses=poses.lazy())
    _require_columns("table", table.lazy(), groups)
    _require_columns("poses", poses.lazy(), [_POSE])
    _require_clock("table", table.lazy(), on)
    _require_clock("poses", poses.lazy(), _TIME)
    if name in table.collect_schema():
        raise InputError(f"The table has a column {name!r} already. Give another `name`, or drop it.")
    keys = poses.lazy().select(*groups, _TIME, _POSE).collect()
    if len(keys) and keys[_TIME].null_count() == len(keys):
        raise InputError("The poses have no clock. Read them with `fps=` or `times=`.", "no-clock")
    keys = _in_order(keys, groups)
    counted = keys.group_by(groups, maintain_order=True).len() if groups and len(keys) else None
    lengths = np.array([len(keys)]) if counted is None else counted["len"].cast(pl.Int64).to_numpy()
    tracks = Tracks.of(lengths, as_ns(keys[_TIME]), as_array(keys[_POSE]))
    tracks = tracks.cut_before(_after_long_gaps(keys, groups, max_gap_ns))

    def look_up(batch: pl.Series) -> pl.Series:
        rows = batch.struct.unnest()
        if counted is None:
            return tracks.poses_at(np.zeros(1, np.int64), rows[on])
        track = rows.join(counted.with_row_index(_TRACK), on=groups, how="left", maintain_order="left")[_TRACK]
        return tracks.poses_at(as_ns(track), without(rows[on], track.is_null()))

    found = pl.struct(on, *groups).map_batches(look_up, pose_dtype(), is_elementwise=True)
    return table.with_columns(found.alias(name))


def join_imu(
    frames: Table, imu: pl.DataFrame | pl.LazyFrame, *, on: str = _TIME, by: str | Sequence[str] = ()
) -> Table:
    """`frames` with the IMU samples from each frame's time up to, but not at, the next frame's.

    Each column of `imu` arrives as a list, and its times as `imu_timestamp_ns`. The last frame's lists are
    empty. `by` names columns of both tables that tell sequences apart.
    """
    require_polars()
    groups: list[str] = _groups(by, frames=frames.lazy(), imu=imu.lazy())
    _require_clock("frames", frames.lazy(), on)
    _require_clock("imu", imu.lazy(), _TIME)
    starts = frames.lazy().select(*groups, pl.col(on).cast(pl.Int64)).drop_nulls(on).unique().sort(on)
    is_last = pl.col(on) == pl.col(on).max()
    starts = starts.with_columns(__last=is_last.over(groups) if groups else is_last)
    samples = imu.lazy().select(
        *groups, pl.col(_TIME).cast(pl.Int64).alias("imu_timestamp_ns"), pl.exclude(_TIME, "source", *groups)
    )
    listed = [column for column in samples.collect_schema() if column not in groups]
    if shared := [column for column in listed if column in frames.collect_schema()]:
        raise InputError(f"Both tables have a column {shared[0]!r}. Rename or drop one of them.")
    between = (
        samples.drop_nulls("imu_timestamp_ns")
        .sort("imu_timestamp_ns", maintain_order=True)
        .join_asof(starts, left_on="imu_timestamp_ns", right_on=on, by=groups or None, check_sortedness=False)
        .filter(~pl.col("__last"))
        .group_by(*groups, on)
        .agg(listed)
        .with_columns(pl.col(on).cast(frames.collect_schema()[on]))
    )
    joined = frames.lazy().join(between, on=[*groups, on], how="left", maintain_order="left")
    joined = joined.with_columns(pl.col(listed).fill_null([]))
    return joined if isinstance(frames, pl.LazyFrame) else joined.collect()


def _groups(by: str | Sequence[str], **tables: pl.LazyFrame) -> list[str]:
    """`by` as a list. Without it, the clocks of several sources would be mixed into one."""
    groups = [by] if isinstance(by, str) else list(by)
    for name, table in tables.items():
        _require_columns(name, table, groups)
        if by or "source" not in table.collect_schema():
            continue
        if (count := table.select(pl.col("source").n_unique()).collect().item()) > 1:
            raise InputError(
                f"`{name}` holds {count:,} sources. Give `by=`, a shared column that tells them apart, "
                "or drop `source` if they share one clock.",
                "many-sources",
            )
    return groups


def _require_columns(name: str, table: pl.LazyFrame, columns: list[str]) -> None:
    if missing := [column for column in columns if column not in table.collect_schema()]:
        raise InputError(f"Expected `{name}` to have a column {missing[0]!r}, got {table.collect_schema().names()}.")


def _require_clock(name: str, table: pl.LazyFrame, column: str) -> None:
    dtype = table.collect_schema().get(column)
    if dtype is None or not dtype.is_integer():
        raise InputError(f"Expected `{name}` to have a column {column!r} of integer nanoseconds, got {dtype}.")


def _in_order(keys: pl.DataFrame, groups: list[str]) -> pl.DataFrame:
    keys = keys.drop_nulls(_TIME)
    if not groups and (keys[_TIME].cast(pl.Int64).diff() > 0).all():
        return keys
    return keys.unique([*groups, _TIME], keep="first").sort(*groups, _TIME)


def _after_long_gaps(keys: pl.DataFrame, groups: list[str], max_gap_ns: float | None) -> Ints:
    """The rows that come too long after the one before them."""
    if max_gap_ns is not None and not max_gap_ns >= 0:
        raise InputError(f"Expected max_gap_ns to be 0 or more, got {max_gap_ns}.")
    step_ns = pl.col(_TIME).cast(pl.Int64).diff()
    usual_limit = (BRIDGED_STEPS * step_ns.median()).clip(lower_bound=BRIDGED_NS)
    is_long = step_ns > (usual_limit if max_gap_ns is None else max(float(max_gap_ns), 1.0))
    return as_ns(keys.select(pl.arg_where(is_long.over(groups) if groups else is_long)).to_series())
