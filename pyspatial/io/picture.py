"""One picture, and what was measured on it: the same for a file and for a video's frame."""

import stat
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from pyspatial import _native
from pyspatial.schema import Floats, Rgb

Size: TypeAlias = tuple[int, int]
"""Width and height."""
Gray: TypeAlias = NDArray[np.uint8]
Value = TypeVar("Value")


def plain_file(path: Path | str) -> Path:
    """Opening a pipe or a device could wait for ever."""
    if not stat.S_ISREG(Path(path).stat().st_mode):
        raise ValueError("it is not a plain file")
    return Path(path)


class Picture(Protocol):
    @property
    def row(self) -> int: ...

    def rgb(self, size: Size | None = None) -> Rgb: ...

    def gray(self, size: Size | None = None) -> Gray:
        """Brightness from 0 to 255, shrunk by area."""


@dataclass(frozen=True, slots=True)
class Measured(Generic[Value]):
    row: int
    value: Value | None
    """None if the picture could not be decoded."""
    damaged_at: int | None = None
    """The last row that the decoder found corrupt or lost: this one, or a frame of its group that it may rest on."""


def scale_picture(rgb: Rgb, size: Size, window: Floats | None = None) -> Rgb:
    """The picture on another raster: all of it, or a window given by two corners as fractions."""
    stored = rgb.shape[1::-1]
    start, end = np.array([(0, 0), stored]) if window is None else window * stored
    if stored == size == tuple(end - start):
        return rgb
    out = np.empty((size[1], size[0], 3), np.uint8)
    # Rounding must not push the window's end past the picture's.
    _native.scale_picture(np.ascontiguousarray(rgb), [*start, *(end - start) * (1 - 1e-15)], out)
    return out
