"""A camera's pictures, whether they are files or the frames of a video."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Protocol

import numpy as np

from pyspatial.errors import InputError, reading
from pyspatial.schema import Floats, Rgb

Size = tuple[int, int]
"""Width and height."""


class Pictures(Protocol):
    """It holds no handle that a pickle or a fork would break."""

    def __len__(self) -> int: ...

    @property
    def size(self) -> Size: ...

    def place(self, row: int) -> str:
        """Names a picture in a message."""

    def read(self, rows: Sequence[int], size: Size | None = None) -> Iterator[Rgb]:
        """The pictures at these ascending rows, which may repeat, scaled to `size` if it is given."""

    def reader(self, row: int) -> Callable[[], Rgb]:
        """Reads one picture when it is called, and is small enough to send to another process."""


@dataclass(frozen=True)
class PictureFiles:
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

    def read(self, rows: Sequence[int], size: Size | None = None) -> Iterator[Rgb]:
        return (read_picture(self.paths[row], size) for row in rows)

    def reader(self, row: int) -> Callable[[], Rgb]:
        return partial(read_picture, self.paths[row])


@dataclass(frozen=True, eq=False)
class VideoFile:
    path: Path
    size: Size
    fps: float
    frame_times_s: Floats

    @classmethod
    def open(cls, path: Path) -> "VideoFile":
        from pyspatial.io.video import probe_video

        info = probe_video(path)
        return cls(path, (info.width, info.height), info.fps, info.frame_times_s)

    def __len__(self) -> int:
        return len(self.frame_times_s)

    def place(self, row: int) -> str:
        return f"{self.path}: frame {row}"

    def read(self, rows: Sequence[int], size: Size | None = None) -> Iterator[Rgb]:
        from pyspatial.io.video import read_frames

        return read_frames(self.path, rows, size)

    def reader(self, row: int) -> Callable[[], Rgb]:
        return partial(self._read_one, row)

    def _read_one(self, row: int) -> Rgb:
        return next(self.read([row]))


def picture_size(path: Path | str) -> Size:
    from PIL import Image

    with reading(path, "a picture", Image.DecompressionBombError, SyntaxError), Image.open(path) as image:
        return image.size


def read_picture(path: Path | str, size: Size | None = None) -> Rgb:
    from PIL import Image

    with reading(path, "a picture", Image.DecompressionBombError, SyntaxError), Image.open(path) as image:
        # Pillow clips 16-bit grey where it should scale it.
        is_deep = image.mode.startswith("I")
        rgb = (Image.fromarray((np.asarray(image) >> 8).astype(np.uint8)) if is_deep else image).convert("RGB")
        return np.asarray(rgb.resize(size, Image.Resampling.BILINEAR) if size else rgb)
