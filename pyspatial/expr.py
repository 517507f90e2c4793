"""Pose algebra as polars expressions. They work in `select`, `group_by`, `over` and the streaming engine.

An argument is a column's name or an expression. Null in gives null out. A result has its function's name.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np
import polars as pl

from pyspatial import geometry
from pyspatial.columns import Tracks, as_array, as_ns, map_rows
from pyspatial.errors import InputError
from pyspatial.schema import NS_PER_S, Floats, Ints, Poses, pose_dtype

Column: TypeAlias = str | pl.Expr
ColumnOrPose: TypeAlias = Column | Sequence[float] | Poses

_POSE, _TIME = "world_from_cam", "timestamp_ns"


def compose(a_from_b: ColumnOrPose, b_from_c: ColumnOrPose) -> pl.Expr:
    """`a_from_c`. Either side may be one fixed pose, as seven numbers."""
    return _combine(geometry.compose, a_from_b, b_from_c).alias("compose")


def relative(world_from_a: ColumnOrPose, world_from_b: ColumnOrPose) -> pl.Expr:
    """`a_from_b`: where b stands, as a sees it. Either side may be one fixed pose."""
    return _combine(geometry.relative, world_from_a, world_from_b).alias("relative")


def invert(a_from_b: Column = _POSE) -> pl.Expr:
    """`b_from_a`."""
    return map_rows(geometry.invert, [_column(a_from_b)], pose_dtype()).alias("invert")


def position(pose: Column = _POSE) -> pl.Expr:
    """The translation, as an array of three."""

    def translation(poses: Floats) -> Floats:
        return geometry.as_poses(poses)[:, :3].copy()

    return map_rows(translation, [_column(pose)], pl.Array(pl.Float64, 3)).alias("position")


def rotation_angle(pose: Column = _POSE) -> pl.Expr:
    """The rotation's angle in radians, from 0 to π."""
    return map_rows(geometry.rotation_angle, [_column(pose)], pl.Float64()).alias("rotation_angle")


def pose_to_matrix(pose: Column = _POSE) -> pl.Expr:
    """4×4 matrices."""
    return map_rows(geometry.pose_to_matrix, [_column(pose)], pl.Array(pl.Float64, (4, 4))).alias(
        "pose_to_matrix"
    )


def matrix_to_pose(matrix: Column) -> pl.Expr:
    """Poses from 4×4 or 3×4 matrices, which may be flat, row by row. Each must be rigid."""

    def convert(matrices: Floats) -> Poses:
        if matrices.shape[1:] in ((12,), (16,)):
            matrices = matrices.reshape(len(matrices), matrices.shape[1] // 4, 4)
        return geometry.matrix_to_pose(matrices, place=lambda row: f"The matrix {matrices[row].tolist()}")

    return map_rows(convert, [_column(matrix)], pose_dtype()).alias("matrix_to_pose")


def speed(world_from_cam: Column = _POSE, timestamp_ns: Column = _TIME) -> pl.Expr:
    """The distance from the row before, per second. Null in the first row, and where time does not advance."""
    return (_steps(_axes(world_from_cam)) / _step_s(timestamp_ns)).alias("speed")


def angular_rate(world_from_cam: Column = _POSE, timestamp_ns: Column = _TIME) -> pl.Expr:
    """The turn from the row before, in radians per second. Null where `speed` is."""

    def turn(before: Poses, after: Poses) -> Floats:
        return geometry.rotation_angle(geometry.relative(before, after))

    pose = _column(world_from_cam)
    return (map_rows(turn, [pose.shift(), pose], pl.Float64()) / _step_s(timestamp_ns)).alias("angular_rate")


def path_length(world_from_cam: Column = _POSE) -> pl.Expr:
    """The distance travelled: one number for the table, or for each group. Lost poses are stepped over."""
    x, y, z = _axes(world_from_cam)
    tracked = (x + y + z).is_not_nan()
    return _steps([x.filter(tracked), y.filter(tracked), z.filter(tracked)]).sum().alias("path_length")


def interpolate(
    timestamp_ns: Column, poses: Column, at_ns: Column, *, max_gap_ns: int | None = None
) -> pl.Expr:
    """The poses at `at_ns`, between keys whose `timestamp_ns` increases strictly where it is not null.

    A result is null outside the keys' span, next to a lost pose, and across a gap above `max_gap_ns`.
    """

    def on_groups(groups: Sequence[pl.Series]) -> pl.Series:
        times, keys, queries = (lists.explode() for lists in groups)
        key_counts, _, query_counts = (lists.list.len().cast(pl.Int64).to_numpy() for lists in groups)
        track = np.arange(len(key_counts))
        key_ns, key_poses = as_ns(times), as_array(keys)
        if times.has_nulls():
            timed = times.is_not_null().to_numpy()
            key_counts = np.bincount(np.repeat(track, key_counts)[timed], minlength=len(track))
            key_ns, key_poses = key_ns[timed], key_poses[timed]
        if len(track) == 1:
            return Tracks.of(key_counts, key_ns, key_poses).poses_at(track, queries, max_gap_ns).implode()
        track = np.repeat(track, query_counts)
        found = Tracks.of(key_counts, key_ns, key_poses).poses_at(track, queries, max_gap_ns)
        return _regroup(found, query_counts)

    # With each group folded into one row, polars hands over all of them in one call.
    folded = [_column(column).implode() for column in (timestamp_ns, poses, at_ns)]
    found = pl.map_batches(folded, on_groups, pl.List(pose_dtype()), is_elementwise=True)
    return found.explode().alias("interpolate")


def _regroup(values: pl.Series, counts: Ints) -> pl.Series:
    group = pl.Series("group", np.repeat(np.arange(len(counts)), counts)).set_sorted()
    lists = pl.DataFrame([group, values.alias("values")]).group_by("group", maintain_order=True).agg("values")
    empty = pl.Series([[]], dtype=lists["values"].dtype)
    # A group without rows is missing from `lists`, and takes the empty list at its end.
    return lists["values"].append(empty).gather(np.where(counts > 0, np.cumsum(counts > 0) - 1, len(lists)))


def _column(column: Column) -> pl.Expr:
    return pl.col(column) if isinstance(column, str) else column


def _combine(function: Callable[[Poses, Poses], Poses], left: ColumnOrPose, right: ColumnOrPose) -> pl.Expr:
    if isinstance(left, Column) and isinstance(right, Column):
        return map_rows(function, [_column(left), _column(right)], pose_dtype())
    if isinstance(left, Column):
        fixed = _one_pose(right)
        return map_rows(lambda poses: function(poses, fixed), [_column(left)], pose_dtype())
    if isinstance(right, Column):
        return map_rows(partial(function, _one_pose(left)), [_column(right)], pose_dtype())
    return pl.lit(function(_one_pose(left), _one_pose(right)).tolist(), pose_dtype())


def _one_pose(pose: ColumnOrPose) -> Poses:
    if (fixed := np.array(pose, np.float64)).shape != (7,):
        raise InputError(f"Expected a column, or one pose of 7 numbers, got shape {fixed.shape}.")
    return fixed


def _axes(pose: Column) -> list[pl.Expr]:
    return [_column(pose).cast(pose_dtype()).arr.get(axis) for axis in range(3)]


def _steps(axes: list[pl.Expr]) -> pl.Expr:
    x, y, z = (axis.diff().pow(2) for axis in axes)
    return (x + y + z).sqrt().fill_nan(None)


def _step_s(timestamp_ns: Column) -> pl.Expr:
    step_ns = _column(timestamp_ns).cast(pl.Int64).diff()
    return pl.when(step_ns > 0).then(step_ns / NS_PER_S)
