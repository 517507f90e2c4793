"""Pictures that lie in one array of an npz, as networks export them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyspatial.errors import reading
from pyspatial.io import npy
from pyspatial.io.picture import Size, Value
from pyspatial.io.stills import ArrayPicture, Stills
from pyspatial.reads import file_status
from pyspatial.schema import Rgb
from pyspatial.threads import in_threads


@dataclass(frozen=True)
class PictureStack(Stills):
    path: Path
    key: str
    shape: tuple[int, ...]

    @classmethod
    def open(cls, path: Path, key: str) -> "PictureStack":
        with reading(path, "a stack of pictures"):
            if len(shape := npy.array_shape(path, key)) != 4 or shape[3] != 3:
                raise ValueError(f"it has no array {key!r} of shape (N, H, W, 3)")
        return cls(path, key, shape)

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def size(self) -> Size:
        return self.shape[2], self.shape[1]

    def place(self, row: int) -> str:
        return f"{self.path}: {self.key}[{row}]"

    def reader(self, row: int) -> Callable[[], Rgb]:
        return partial(self._read_one, row)

    def each(self, rows: Sequence[int], work: Callable[[int, ArrayPicture], Value]) -> Iterator[Value]:
        stack = self._stack()
        with in_threads(lambda row: work(row, _Stacked(stack, row)), map(int, rows)) as results:
            yield from results

    def _read_one(self, row: int) -> Rgb:
        return _Stacked(self._stack(), row).rgb()

    def _stack(self) -> NDArray[np.uint8]:
        with reading(self.path, "a stack of pictures", *npy.FAILURES, *npy.ZIP_FAILURES):
            if (stack := _loader(self.path, self.key, file_status(self.path))()).dtype != np.uint8:
                raise ValueError(f"{self.key!r} holds {stack.dtype}, where pictures are uint8")
        return stack


@dataclass(frozen=True)
class _Stacked(ArrayPicture):
    stack: NDArray[np.uint8]
    row: int

    @property
    def samples(self) -> Rgb:
        return np.asarray(self.stack[self.row])


@lru_cache(1)
def _loader(path: Path, key: str, status: object) -> Callable[[], NDArray[Any]]:
    """It is kept here, and not in the stack, which is copied with each frame that is sent to another process."""
    return npy.member_loader(path, lambda archive: npy.npz_members(archive)[key])
