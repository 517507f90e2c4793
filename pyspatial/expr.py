"""Pose algebra as polars expressions. They work in `select`, `group_by`, `over` and the streaming engine.

An argument is a column's name or an expression. Null in gives null out. A result has its function's name.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np
import polars as pl

from pyspatial.columns import Groups, Tracks, as_array, as_clock, as_column, as_ns, map_groups, map_rows
from pyspatial.errors import InputError
from pyspatial.geometry import moves
from pyspatial.geometry import poses as geometry
from pyspatial.schema import NS_PER_S, Floats, Poses, pose_dtype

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
    return map_rows(geometry.pose_to_matrix, [_column(pose)], pl.Array(pl.Float64, (4, 4))).alias("pose_to_matrix")


def matrix_to_pose(matrix: Column) -> pl.Expr:
    """Poses from 4×4 or 3×4 matrices, which may be flat, row by row. Each must be rigid."""

    def convert(matrices: Floats) -> Poses:
        if matrices.shape[1:] in ((12,), (16,)):
            matrices = matrices.reshape(len(matrices), matrices.shape[1] // 4, 4)
        return geometry.matrix_to_pose(matrices, place=lambda row: f"The matrix {matrices[row].tolist()}")

    return map_rows(convert, [_column(matrix)], pose_dtype(), may_lose=True).alias("matrix_to_pose")


def speed(world_from_cam: Column = _POSE, timestamp_ns: Column = _TIME) -> pl.Expr:
    """The distance from the row before, per second. Null in the first row, and unless time advances."""
    return _rate(_distance, world_from_cam, timestamp_ns).alias("speed")


def angular_rate(world_from_cam: Column = _POSE, timestamp_ns: Column = _TIME) -> pl.Expr:
    """The turn from the row before, in radians per second. Null where `speed` is."""

    def turn(before: Poses, after: Poses) -> Floats:
        return geometry.rotation_angle(geometry.relative(before, after))

    return _rate(turn, world_from_cam, timestamp_ns).alias("angular_rate")


def move(world_from_cam: Column = _POSE, scene_depth: Column | float = 1.0) -> pl.Expr:
    """The step from the row before as one of the twelve moves, or `static`. Null in the first row, and for a roll.

    Travel counts against `scene_depth`, so the name is that of what moves the picture most.
    """

    def names(groups: Groups, depths: Groups) -> pl.Series:
        poses, depth = geometry.as_poses(as_array(groups.values)), depths.values.to_numpy()
        depth = depth if len(depth) == len(poses) else np.repeat(depth, groups.lengths)
        index = np.empty(len(poses), np.int64)
        index[1:] = moves.name_steps(moves.step_motions(poses, np.where(depth > 0, depth, np.nan)[1:]))
        index[groups.first_rows()] = moves.UNNAMED
        return groups.refold(pl.Series([*moves.MOVES, None]).gather(index))

    depths = _column(scene_depth) if isinstance(scene_depth, Column) else pl.lit(scene_depth)
    inputs = [_column(world_from_cam), depths.cast(pl.Float64)]
    return map_groups(names, inputs, pl.List(pl.String)).explode().alias("move")


def path_length(world_from_cam: Column = _POSE) -> pl.Expr:
    """The distance travelled: one number for the table, or for each group. Lost poses are stepped over."""

    def lengths(groups: Groups) -> pl.Series:
        bounds = np.append(0, groups.lengths.cumsum())
        return pl.Series(geometry.path_lengths(geometry.as_poses(as_array(groups.values)), bounds))

    return map_groups(lengths, [_column(world_from_cam)], pl.Float64()).alias("path_length")


def interpolate(timestamp_ns: Column, poses: Column, at_ns: Column, *, max_gap_ns: int | None = None) -> pl.Expr:
    """The poses at `at_ns`, between keys whose `timestamp_ns` increases strictly where it is not null.

    A result is null outside the keys' span, next to a lost pose, and across a gap above `max_gap_ns`.
    """

    def look_up(times: Groups, keys: Groups, queries: Groups) -> pl.Series:
        if not np.array_equal(times.lengths, keys.lengths):
            raise InputError(f"Expected a pose for each of {len(times.values)} times, got {len(keys.values)}.")
        lengths, key_ns, key_poses = times.lengths, as_ns(times.values), as_array(keys.values)
        if times.values.has_nulls():
            timed = times.values.is_not_null().to_numpy()
            lengths = np.bincount(times.group_of_row()[timed], minlength=len(lengths))
            key_ns, key_poses = key_ns[timed], key_poses[timed]
        tracks = Tracks.of(lengths, key_ns, key_poses)
        return queries.refold(tracks.poses_at(queries.group_of_row(), queries.values, max_gap_ns))

    inputs = [_column(column) for column in (timestamp_ns, poses, at_ns)]
    return map_groups(look_up, inputs, pl.List(pose_dtype())).explode().alias("interpolate")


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


def _distance(before: Poses, after: Poses) -> Floats:
    # Axis by axis, since numpy is slow over rows as short as three.
    x, y, z = (after[:, axis] - before[:, axis] for axis in range(3))
    distance: Floats = np.sqrt(x * x + y * y + z * z)
    return distance


def _rate(change: Callable[[Poses, Poses], Floats], world_from_cam: Column, timestamp_ns: Column) -> pl.Expr:
    def changes(groups: Groups) -> pl.Series:
        poses = geometry.as_poses(as_array(groups.values))
        steps = np.empty(len(poses))
        steps[1:] = change(poses[:-1], poses[1:])
        steps[groups.first_rows()] = np.nan
        return groups.refold(as_column(steps))

    step_ns = _column(timestamp_ns).map_batches(as_clock, pl.Int64, is_elementwise=True).diff()
    step_s = pl.when(step_ns > 0).then(step_ns / NS_PER_S)
    return map_groups(changes, [_column(world_from_cam)], pl.List(pl.Float64)).explode() / step_s
