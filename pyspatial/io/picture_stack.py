"""Pictures that lie in one array of an npz, as networks export them."""

import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyspatial.errors import reading
from pyspatial.io import npy
from pyspatial.io.picture import Gray, Measured, Picture, Size, Value
from pyspatial.reads import file_status
from pyspatial.schema import Ints, Rgb
from pyspatial.threads import in_threads

_inflating = Lock()


@dataclass(frozen=True)
class PictureStack:
    path: Path
    key: str
    count: int
    size: Size

    @classmethod
    def open(cls, path: Path, key: str) -> "PictureStack":
        with reading(path, "a stack of pictures"):
            if len(shape := npy.array_shape(path, key)) != 4 or shape[3] != 3:
                raise ValueError(f"it has no array {key!r} of shape (N, H, W, 3)")
        return cls(path, key, shape[0], (shape[2], shape[1]))

    def __len__(self) -> int:
        return self.count

    @property
    def keyframes(self) -> Ints:
        return np.arange(len(self))

    def place(self, row: int) -> str:
        return f"{self.path}: {self.key}[{row}]"

    def read(self, rows: Sequence[int], size: Size | None = None) -> Iterator[Rgb]:
        return (_Stacked(self, row).rgb(size) for row in rows)

    def reader(self, row: int) -> Callable[[], Rgb]:
        return partial(_Stacked(self, row).rgb, None)

    def gray(self, rows: Sequence[int], size: Size | None = None) -> Iterator[Measured[Gray]]:
        return self.measure(rows, lambda picture: picture.gray(size), value_bytes=0)

    def measure(
        self, rows: Sequence[int], measure: Callable[[Picture], Value], *, value_bytes: int, exact: bool = False
    ) -> Iterator[Measured[Value]]:
        with in_threads(lambda row: Measured(row, measure(_Stacked(self, row))), map(int, rows)) as results:
            yield from results


@dataclass(frozen=True)
class _Stacked:
    stack: PictureStack
    row: int

    def rgb(self, size: Size | None = None) -> Rgb:
        return self._pixels("RGB", size)

    def gray(self, size: Size | None = None) -> Gray:
        return self._pixels("L", size)

    def _pixels(self, mode: str, size: Size | None) -> NDArray[np.uint8]:
        from PIL import Image

        path = self.stack.path
        with reading(path, "a stack of pictures", *npy.FAILURES, *npy.ZIP_FAILURES), _inflating:
            if (stack := _array(path, self.stack.key, file_status(path))).dtype != np.uint8:
                raise ValueError(f"{self.stack.key!r} holds {stack.dtype}, where pictures are uint8")
        image = Image.fromarray(stack[self.row]).convert(mode)
        resample = Image.Resampling.BOX if mode == "L" else Image.Resampling.BILINEAR
        return np.asarray(image.resize(size, resample) if size else image)


@lru_cache(1)
def _array(path: Path, key: str, status: object) -> NDArray[Any]:
    """A compressed array can only be read whole, so the last one is kept."""
    with zipfile.ZipFile(path) as archive:
        member = npy.npz_members(archive)[key]
    is_stored = member.compress_type == zipfile.ZIP_STORED
    return npy.map_array(path, member) if is_stored else npy.read_npz(path, [key])[key]
