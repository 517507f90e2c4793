"""The canonical arrays and tables. docs/conventions.md says what their numbers mean."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import polars as pl

StrPath: TypeAlias = str | os.PathLike[str]
CalibrationFiles: TypeAlias = StrPath | Iterable[StrPath] | None
Floats: TypeAlias = NDArray[np.float64]
Float32s: TypeAlias = NDArray[np.float32]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
Poses: TypeAlias = NDArray[np.float64]
"""(..., 7): tx ty tz qx qy qz qw."""
Rgb: TypeAlias = NDArray[np.uint8]
"""(H, W, 3)."""

NS_PER_S = 1_000_000_000
INTRINSICS = ("fx", "fy", "cx", "cy")


def pose_dtype() -> pl.Array:
    """The polars type of a pose. A function, so that commands without tables never import polars."""
    import polars as pl

    return pl.Array(pl.Float64, 7)
