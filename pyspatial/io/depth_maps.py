"""Depth files. The Rust core decodes EXR, PNG and PGM; numpy and tifffile decode their own formats for it."""

import io
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from pyspatial import _native
from pyspatial.errors import reading
from pyspatial.geometry.pinhole import MAX_PIXELS
from pyspatial.io import npy
from pyspatial.schema import Float32s, StrPath

NATIVE_SUFFIXES = (".exr", ".png", ".pgm")
PYTHON_SUFFIXES = (".npy", ".tif", ".tiff")


def read_depth(path: StrPath, *, channel: str | None = None) -> Float32s:
    """The numbers stored in an EXR, PNG, PGM, TIFF or npy depth map, as float32 (H, W).

    Nothing is scaled or masked, as a file does not say what its numbers mean: `open_dataset` gives Z.
    An EXR's channel is `Z`, or its only one, unless `channel` names another.
    """
    with reading(os.fspath(path), "a depth map"):
        return DepthFiles([os.fspath(path)], channel=channel).store().read(0)


@dataclass(frozen=True)
class DepthFiles:
    """Where maps lie. It holds no handle, so it can be sent to another process."""

    names: list[str]
    """Paths, or names in the archive."""
    archive: Path | None = None
    members: list[int] | None = None
    """Each map's place in the archive, or in the one .npy stack that all the names point to."""
    channel: str | None = None

    def __len__(self) -> int:
        return len(self.names)

    def select(self, indices: Sequence[int]) -> "DepthFiles":
        members = None if self.members is None else [self.members[index] for index in indices]
        return replace(self, names=[self.names[index] for index in indices], members=members)

    def place(self, index: int) -> str:
        if self.archive:
            return f"{self.archive}: {self.names[index]}"
        return self.names[index] + ("" if self.members is None else f"[{self.members[index]}]")

    def store(self) -> _native.DepthStore:
        archive = open_archive(self.archive) if self.archive else None
        if any(name.lower().endswith(PYTHON_SUFFIXES) for name in self.names):
            return _native.DepthStore.of_loader(partial(self._load, archive))
        if archive:
            return _native.DepthStore.of_zip(archive, self.members or [], self.channel)
        return _native.DepthStore.of_files(self.names, self.channel)

    def _load(self, archive: _native.Archive | None, index: int) -> Float32s:
        name = self.names[index]
        if self.members is not None and not archive:
            return _as_map(_as_stack(np.load(name, mmap_mode="r"))[self.members[index]])
        with (
            io.BytesIO(archive.read(self.members[index])) if archive and self.members else Path(name).open("rb")
        ) as file:
            is_npy = name.lower().endswith(".npy")
            return _as_map(np.lib.format.read_array(file, allow_pickle=False) if is_npy else _read_tiff(file))


def open_archive(path: Path) -> _native.Archive:
    with reading(path, "a zip"):
        return _native.Archive(path)


def stack_files(path: Path) -> DepthFiles:
    """The maps of one .npy array, whose leading axes count them."""
    with reading(path, "a stack of depth maps", *npy.FAILURES):
        count = len(_as_stack(np.load(path, mmap_mode="r", allow_pickle=False)))
    return DepthFiles([str(path)] * count, members=list(range(count)))


def _as_stack(array: NDArray[Any]) -> NDArray[Any]:
    array = array[..., 0] if array.ndim > 2 and array.shape[-1] == 1 else array
    if array.ndim < 2 or array.dtype.kind not in "fiu" or (array.ndim > 2 and array.shape[-1] <= 4):
        raise ValueError(f"it holds {array.dtype} of shape {array.shape}, where depth is (H, W) numbers")
    return array.reshape(-1, *array.shape[-2:])


def _as_map(array: NDArray[Any]) -> Float32s:
    if len(stack := _as_stack(array)) != 1:
        raise ValueError(f"it has shape {array.shape}, where one map is (H, W)")
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(stack[0], np.float32)


def _read_tiff(file: BinaryIO) -> NDArray[Any]:
    import tifffile

    with tifffile.TiffFile(file) as tiff:
        if math.prod(shape := tiff.series[0].shape) > MAX_PIXELS:
            raise ValueError(f"it has shape {shape}, and the limit is 2^27 pixels")
        return tiff.asarray()
