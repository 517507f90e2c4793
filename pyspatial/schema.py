"""The canonical arrays and tables. docs/conventions.md says what their numbers mean."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import polars as pl

StrPath: TypeAlias = str | os.PathLike[str]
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


@dataclass(frozen=True)
class Trajectory:
    """A pose table as arrays, which is what readers give and writers take. What is not known is None."""

    world_from_cam: Poses
    frame: Ints
    timestamp_ns: Ints | None = None
    image: list[str] | None = None
    intrinsics: Floats | None = None
    """(N, 4): fx fy cx cy in pixels, or as fractions of the image, from its corner, where `size` is None."""
    size: Ints | None = None
    """(N, 2): width, height."""
    distortion_model: str | None = None
    """`radtan` (k1 k2 p1 p2 k3) or `kannala_brandt` (k1 k2 k3 k4)."""
    distortion: Floats | None = None
    non_trainable: bool | None = None

    def __len__(self) -> int:
        return len(self.frame)


def pose_dtype() -> pl.Array:
    """The polars type of a pose. A function, so that commands without tables never import polars."""
    import polars as pl

    return pl.Array(pl.Float64, 7)
