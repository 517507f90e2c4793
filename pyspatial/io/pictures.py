"""A camera's pictures, whether they are files or the frames of a video."""

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from pyspatial import _native
from pyspatial.errors import InputError, reading
from pyspatial.io.picture import Gray, Measured, Picture, Value, plain_file, scale_picture
from pyspatial.io.picture import Size as Size
from pyspatial.io.stills import ArrayPicture, Stills, eight_bits, measure_one
from pyspatial.io.video import VideoFile as VideoFile
from pyspatial.schema import Ints, Rgb
from pyspatial.threads import Item, in_threads

if TYPE_CHECKING:
    from PIL.ImageFile import ImageFile

_BATCH_PICTURES, _BATCH_BYTES = 8, 32 << 20


class Pictures(Protocol):
    """It holds no handle that a pickle or a fork would break."""

    def __len__(self) -> int: ...

    @property
    def size(self) -> Size: ...

    @property
    def keyframes(self) -> Ints:
        """The rows at which decoding can start. Those soon after one are the cheapest to reach."""

    def place(self, row: int) -> str:
        """Names a picture in a message."""

    def read(self, rows: Sequence[int], size: Size | None = None) -> Iterator[Rgb]:
        """The pictures at these ascending rows, which may repeat, scaled to `size` if it is given."""

    def reader(self, row: int) -> Callable[[], Rgb]:
        """Reads one picture when it is called, and is small enough to send to another process."""

    def gray(self, rows: Sequence[int], size: Size | None = None) -> Iterator[Measured[Gray]]:
        """`measure` of each picture's brightness."""

    def measure(
        self, rows: Sequence[int], measure: Callable[[Picture], Value], *, value_bytes: int, exact: bool = False
    ) -> Iterator[Measured[Value]]:
        """`measure(picture)` at these rows, in their order, called on all cores. Damage is told, and not raised.

        `value_bytes` is about what one result takes. Pixels that will be written need `exact`.
        """


@dataclass(frozen=True)
class PictureFiles(Stills):
    paths: Sequence[str]

    def __len__(self) -> int:
        return len(self.paths)

    @cached_property
    def size(self) -> Size:
        """That of the first picture that can be read."""
        for path in self.paths[:-1]:
            try:
                return picture_size(path)
            except InputError:
                continue
        return picture_size(self.paths[-1])

    def place(self, row: int) -> str:
        return self.paths[row]

    def each(self, rows: Sequence[int], work: Callable[[int, ArrayPicture], Value]) -> Iterator[Value]:
        return _each(lambda row: work(row, PictureFile(self.paths[row], row)), rows)

    def reader(self, row: int) -> Callable[[], Rgb]:
        return partial(read_picture, self.paths[row])

    def measure(
        self, rows: Sequence[int], measure: Callable[[Picture], Value], *, value_bytes: int, exact: bool = False
    ) -> Iterator[Measured[Value]]:
        def measure_all(batch: list[int]) -> list[Measured[Value]]:
            return [measure_one(measure, row, PictureFile(self.paths[row], row)) for row in batch]

        # Handing a small picture from thread to thread takes a fifth as long as decoding it.
        together = min(max(len(rows) // 256, 1), max(_BATCH_BYTES // (value_bytes + 1), 1), _BATCH_PICTURES)
        batches = [list(map(int, rows[start : start + together])) for start in range(0, len(rows), together)]
        for measured in _each(measure_all, batches):
            yield from measured


@dataclass(frozen=True)
class PictureFile(ArrayPicture):
    path: Path | str
    row: int = 0

    @property
    def samples(self) -> NDArray[Any]:
        with opened_picture(self.path) as image:
            return stored_pixels(image)

    def rgb(self, size: Size | None = None) -> Rgb:
        return self._decode("RGB", size)

    def gray(self, size: Size | None = None) -> Gray:
        return self._decode("L", size)

    def _decode(self, mode: str, size: Size | None) -> NDArray[np.uint8]:
        from PIL import Image

        with opened_picture(self.path) as image:
            # A JPEG decodes quickest to its luma alone, and at a half, a quarter or an eighth of its size.
            _, box = image.draft(mode, size) or (None, None)
            pixels = stored_pixels(image)
        pixels = pixels[..., 0] if pixels.shape[2] == 1 else pixels
        pixels = eight_bits(pixels, stretch=mode == "L")
        if pixels.shape[2:] != ((3,) if mode == "RGB" else ()):
            pixels = np.asarray(Image.fromarray(pixels).convert(mode))
        if size and mode == "RGB":
            return scale_picture(pixels, size, np.reshape(box, (2, 2)) / image.size if box else None)
        return np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.BOX, box)) if size else pixels


def picture_size(path: Path | str) -> Size:
    with opened_picture(path) as image:
        return image.size


def read_picture(path: Path | str, size: Size | None = None) -> Rgb:
    return PictureFile(path).rgb(size)


@contextmanager
def opened_picture(path: Path | str) -> Iterator["ImageFile"]:
    from PIL import Image

    with reading(path, "a picture", Image.DecompressionBombError, SyntaxError), Image.open(plain_file(path)) as image:
        yield image


def stored_pixels(image: "ImageFile") -> NDArray[Any]:
    """(H, W, channels): grey of 8 or 16 bits, RGB or RGBA. The core reads a usual PNG, in a third of Pillow's time."""
    from PIL import Image

    if image.format == "PNG" and image.fp:
        image.fp.seek(0)
        if (stored := _native.decode_png(content := image.fp.read())) is not None:
            return stored.view(">u2").astype(np.uint16) if stored.shape[2] == 2 else stored
        Image.open(io.BytesIO(content)).verify()  # Its decoder heeds no checksum, and would give wrong pixels.
    if image.mode.startswith("I"):
        samples = np.atleast_3d(np.asarray(image))
        if samples.itemsize > 2 and (samples >> 16).any():
            raise ValueError("it holds numbers outside 0 to 65,535, where a picture has 8 or 16 bits")
        return samples.astype(np.uint16, copy=False)
    image.info.pop("transparency", None)  # Or Pillow warns that RGB loses a palette's.
    return np.atleast_3d(np.asarray(image if image.mode in ("L", "RGB", "RGBA") else image.convert("RGB")))


def _each(work: Callable[[Item], Value], items: Sequence[Item]) -> Iterator[Value]:
    if len(items) == 1:
        yield work(items[0])
        return
    with in_threads(work, items) as results:
        yield from results
