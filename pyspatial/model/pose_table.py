"""Trajectories as the canonical pose table."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pyspatial.columns import as_column
from pyspatial.forks import require_polars
from pyspatial.model.trajectory import Trajectory
from pyspatial.schema import INTRINSICS


def pose_table(trajectories: Sequence[Trajectory], sources: Sequence[str] | None = None) -> pl.DataFrame:
    """One table of all `trajectories`, with a `source` column if they are named.

    `frame`, `timestamp_ns` and `world_from_cam` are always there. Any other column is there if some
    trajectory knows it, and null for the rest. A lost pose is null.
    `distortion` has five coefficients, padded with zeros, and `distortion_divisor` the other three of `rational`.
    """
    require_polars()
    owner = np.repeat(np.arange(len(trajectories)), [len(trajectory) for trajectory in trajectories])

    def each(name: str, values: Sequence[object], dtype: type[pl.DataType]) -> list[pl.Series]:
        known = any(value is not None for value in values)
        return [pl.Series(name, values, dtype).gather(owner)] if known else []

    def stacked(names: Sequence[str], part: Callable[[Trajectory], NDArray[Any] | None]) -> list[pl.Series]:
        parts = [part(trajectory) for trajectory in trajectories]
        if not (known := [array for array in parts if array is not None]):
            return []
        values = _joined(known)
        columns = map(pl.Series, names, values.T if len(names) > 1 else [values])
        if len(known) == len(parts):
            return list(columns)
        present = np.array([array is not None for array in parts])[owner]
        rows = pl.Series(np.cumsum(present) - 1).set(pl.Series(~present), None)
        return [column.gather(rows) for column in columns]

    def coefficients(trajectory: Trajectory) -> NDArray[Any] | None:
        known = trajectory.cameras.distortion
        return None if known is None else np.pad(known[:, :5], [(0, 0), (0, max(5 - known.shape[1], 0))])

    def divisor(trajectory: Trajectory) -> NDArray[Any] | None:
        known = trajectory.cameras.distortion
        return None if known is None or trajectory.cameras.model != "rational" else known[:, 5:]

    def texts(name: str) -> list[pl.Series]:
        return stacked([name], lambda each: None if (known := getattr(each, name)) is None else np.array(known, object))

    no_clock = pl.repeat(None, len(owner), dtype=pl.Int64, eager=True).alias("timestamp_ns")
    return pl.DataFrame(
        [
            *each("source", sources or [], pl.String),
            *stacked(["frame"], lambda trajectory: trajectory.frame),
            *(stacked(["timestamp_ns"], lambda trajectory: trajectory.timestamp_ns) or [no_clock]),
            as_column(_joined([trajectory.world_from_cam for trajectory in trajectories]), "world_from_cam"),
            *texts("image"),
            *each("image_folder", [trajectory.image_folder for trajectory in trajectories], pl.String),
            *texts("rig_camera"),
            *stacked(INTRINSICS, lambda trajectory: trajectory.cameras.intrinsics),
            *stacked(["width", "height"], lambda trajectory: trajectory.cameras.size),
            *each("distortion_model", [trajectory.cameras.model for trajectory in trajectories], pl.String),
            *stacked(["distortion"], coefficients),
            *stacked(["distortion_divisor"], divisor),
            *each("non_trainable", [trajectory.non_trainable for trajectory in trajectories], pl.Boolean),
        ]
    )


def _joined(arrays: list[NDArray[Any]]) -> NDArray[Any]:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
