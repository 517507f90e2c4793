"""Pictures that are each decoded on their own, as files, a stack or a bag's are, and a video's are not."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyspatial.errors import InputError
from pyspatial.io.picture import Gray, Measured, Picture, Size, Value, scale_picture
from pyspatial.schema import Ints, Rgb


class Stills(ABC):
    """The part of `Pictures` that follows from `each`."""

    @abstractmethod
    def __len__(self) -> int: ...

    @property
    @abstractmethod
    def size(self) -> Size: ...

    @abstractmethod
    def place(self, row: int) -> str: ...

    @abstractmethod
    def each(self, rows: Sequence[int], work: Callable[[int, "ArrayPicture"], Value]) -> Iterator[Value]:
        """`work(row, picture)` on all cores, in the order of the rows."""

    @property
    def keyframes(self) -> Ints:
        return np.arange(len(self))

    def read(self, rows: Sequence[int], size: Size | None = None) -> Iterator[Rgb]:
        return self.each(rows, lambda _, picture: picture.rgb(size))

    def gray(self, rows: Sequence[int], size: Size | None = None) -> Iterator[Measured[Gray]]:
        return self.measure(rows, lambda picture: picture.gray(size), value_bytes=0)

    def measure(
        self, rows: Sequence[int], measure: Callable[[Picture], Value], *, value_bytes: int, exact: bool = False
    ) -> Iterator[Measured[Value]]:
        return self.each(rows, partial(measure_one, measure))


class ArrayPicture(ABC):
    row: int

    @property
    @abstractmethod
    def samples(self) -> NDArray[Any]:
        """(H, W, channels): grey, RGB or RGBA, of 8 or 16 bits."""

    def rgb(self, size: Size | None = None) -> Rgb:
        samples = eight_bits(self.samples, stretch=False)
        rgb = samples.repeat(3, axis=2) if samples.shape[2] == 1 else samples[..., :3].copy()
        return scale_picture(rgb, size) if size else rgb

    def gray(self, size: Size | None = None) -> Gray:
        from PIL import Image

        samples = eight_bits(self.samples, stretch=True)
        image = Image.fromarray(samples[..., 0] if samples.shape[2] == 1 else samples).convert("L")
        return np.asarray(image.resize(size, Image.Resampling.BOX) if size else image)


def measure_one(measure: Callable[[Picture], Value], row: int, picture: Picture) -> Measured[Value]:
    try:
        return Measured(row, measure(picture))
    except InputError as error:
        if error.code == "unsupported":  # It is no damage, and holds for all of them.
            raise
        return Measured(row, None, row)


def eight_bits(samples: NDArray[Any], stretch: bool) -> NDArray[np.uint8]:
    """16 bits are stretched for measuring, as many cameras fill only the low 10 or 12."""
    if samples.itemsize != 2:
        return np.asarray(samples, np.uint8)
    return (np.rint(samples * np.float32(255 / (samples.max() or 1))) if stretch else samples >> 8).astype(np.uint8)
