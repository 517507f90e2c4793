"""One picture, and what was measured on it: the same for a file and for a video's frame."""

import stat
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from pyspatial.schema import Rgb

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
