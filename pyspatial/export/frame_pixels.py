"""A camera's frames, from files or from a bag, with the channels and bit depth that a system loads."""

import io
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyspatial import _native
from pyspatial.errors import reading
from pyspatial.export.frame_copies import copy_files
from pyspatial.formats.bags import images
from pyspatial.formats.bags.stores import BagPicture, BagPictures
from pyspatial.io.stills import ArrayPicture, Stills
from pyspatial.progress import track
from pyspatial.spans import spread

GREY8, GREY16, RGB8 = "8-bit grey", "16-bit grey", "8-bit RGB"
_PNG_CHANNELS = {0: "grey", 2: "RGB", 3: "palette", 4: "grey with alpha", 6: "RGBA"}
_SAMPLED_FRAMES = 12


@dataclass(eq=False)
class Frames:
    store: Stills
    rows: Sequence[int]
    loads: Collection[str] | None = None
    """The kinds of pixel that may stay as they are. None is any."""
    changes: set[str] = field(default_factory=set)
    """What was done to the pixels, for the report."""

    def write(self, folder: Path, timestamp_ns: Iterable[int]) -> None:
        """As `<timestamp_ns>.png`. A file that will do is copied."""
        folder.mkdir(parents=True)
        todo = [(row, f"{folder}/{stamp}.png") for row, stamp in zip(self.rows, timestamp_ns, strict=True)]
        if not isinstance(store := self.store, BagPictures):
            stays = [self.loads is None or self._loads(_start_of(store.place(row))) for row in self.rows]
            copies = [(store.place(row), path) for (row, path), stay in zip(todo, stays, strict=True) if stay]
            copy_files([source for source, _ in copies], [target for _, target in copies], link=False)
            todo = [each for each, stay in zip(todo, stays, strict=True) if not stay]
        targets = dict(todo)

        def save(row: int, picture: ArrayPicture) -> None:
            if isinstance(picture, BagPicture) and (png := images.as_png(picture.message)) and self._loads(png):
                Path(targets[row]).write_bytes(png)
                return
            samples = self._fitted(picture.samples)
            big_endian = np.ascontiguousarray(samples, samples.dtype.newbyteorder(">"))
            _native.write_frame(big_endian[..., None].view(np.uint8), targets[row])

        with track("Writing frames", len(targets)) as advance:
            for _ in self.store.each(list(targets), save):
                advance(1)

    def read(self) -> Iterator[NDArray[Any]]:
        """(H, W, channels) each."""
        return self.store.each(self.rows, lambda _, picture: self._fitted(picture.samples))

    def _loads(self, file: bytes) -> bool:
        """A file that is no PNG is left for `check` to report."""
        is_png = file[:4] == b"\x89PNG" and len(file) > 25
        return self.loads is None or not is_png or f"{file[24]}-bit {_PNG_CHANNELS.get(file[25])}" in self.loads

    def _fitted(self, samples: NDArray[Any]) -> NDArray[Any]:
        from PIL import Image

        if self.loads is None or (kind := _kind(samples)) in self.loads:
            return samples
        samples = samples[..., :3]
        if samples.itemsize == 2:
            samples = np.minimum(samples >> (self._used_bits - 8), 255).astype(np.uint8)
            kind += f" (of which {self._used_bits} are used)" * (self._used_bits < 16)
        if _kind(samples) not in self.loads:
            samples = np.asarray(Image.fromarray(samples).convert("L"))[..., None]
        self.changes.add(f"{kind} to {_kind(samples)}")
        return samples

    @cached_property
    def _used_bits(self) -> int:
        """A 10 or 12-bit sensor may fill only the low bits, and would come out black."""
        rows = spread(self.rows, _SAMPLED_FRAMES)
        brightest = max(self.store.each(rows, lambda _, picture: int(picture.samples.max())))
        return next(bits for bits in (8, 10, 12, 14, 16) if brightest < 1 << bits)


def _start_of(path: str) -> bytes:
    with reading(path, "a picture"), io.FileIO(path) as file:
        return file.read(32)


def _kind(samples: NDArray[Any]) -> str:
    return f"{8 * samples.itemsize}-bit {({1: 'grey', 3: 'RGB', 4: 'RGBA'})[samples.shape[2]]}"
