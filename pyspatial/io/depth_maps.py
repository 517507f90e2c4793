"""Depth files. The Rust core decodes EXR, PNG, PGM and TIFF, and npy, npz, PFM and COLMAP's are read here."""

import io
import math
import os
import re
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from pyspatial import _native
from pyspatial.errors import reading
from pyspatial.io import npy
from pyspatial.schema import Float32s, StrPath

NATIVE_SUFFIXES = (".exr", ".png", ".pgm", ".tif", ".tiff")
PYTHON_SUFFIXES = (".npy", ".npz", ".pfm", ".bin")
HALF_BITS = "float16"
"""As the channel of a 16-bit PNG: its numbers are the bits of half floats, as CO3D's are."""
_DEPTH_NAMES = ("depth", "depths", "depth_map", "depth_maps")


def read_depth(path: StrPath, *, channel: str | None = None) -> Float32s:
    """The numbers stored in an EXR, PNG, PGM, TIFF, PFM, npy, npz or COLMAP .bin depth map, as float32 (H, W).

    Nothing is scaled or masked, as a file does not say what its numbers mean: `open_dataset` gives Z.
    An EXR's channel is `Z`, and an npz's array is `depth`, or the only one, unless `channel` names another.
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
    """Each map's place in the archive, or in the one .npy or .npz stack that all the names point to."""
    channel: str | None = None
    """An EXR's channel, or an npz's array."""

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
        if self.members and not self.archive:
            return _native.DepthStore.of_loader(_stack_loader(Path(self.names[0]), self.channel, self.members))
        archive = open_archive(self.archive) if self.archive else None
        if self.channel == HALF_BITS:
            bits = replace(self, channel=None).store()
            return _native.DepthStore.of_loader(lambda row: _as_map(bits.read(row).astype(np.uint16).view(np.float16)))
        if any(name.lower().endswith(PYTHON_SUFFIXES) for name in self.names):
            return _native.DepthStore.of_loader(partial(self._load, archive))
        if archive:
            return _native.DepthStore.of_zip(archive, self.members or [], self.channel)
        return _native.DepthStore.of_files(self.names, self.channel)

    def _load(self, archive: _native.Archive | None, index: int) -> Float32s:
        path = Path(self.names[index])
        with io.BytesIO(archive.read(self.members[index])) if archive and self.members else path.open("rb") as file:
            if path.suffix.lower() == ".bin":
                return _read_colmap(file)
            if path.suffix.lower() == ".pfm":
                return _read_pfm(file)
            if path.suffix.lower() != ".npz":
                return _as_map(npy.read_array(file))
            with zipfile.ZipFile(file) as npz, npz.open(_depth_member(npz, self.channel)) as member:
                return _as_map(npy.read_array(member))


def open_archive(path: Path) -> _native.Archive:
    with reading(path, "a zip"):
        return _native.Archive(path)


def stack_files(path: Path, channel: str | None = None) -> DepthFiles:
    """The maps of a .npy array, or of the array `channel` in a .npz. Its leading axes count them."""
    with reading(path, "a stack of depth maps", *npy.FAILURES, *npy.ZIP_FAILURES):
        if path.suffix.lower() == ".npz":
            with zipfile.ZipFile(path) as npz, npz.open(member := _depth_member(npz, channel)) as file:
                header = npy.Header.read(file)
            if math.prod(header.shape) * header.dtype.itemsize > member.file_size:
                raise ValueError(f"it is too short for its shape {header.shape}")
            if member.compress_type != zipfile.ZIP_STORED and member.file_size > npy.MAX_ARRAY_BYTES:
                raise ValueError("it is past the 1 GiB limit for a compressed array, which numpy.savez does not have")
            count = _stack_shape(header.shape, header.dtype)[0]
        else:
            count = len(_as_stack(npy.map_array(path)))
    return DepthFiles([str(path)] * count, members=list(range(count)), channel=channel)


def _stack_loader(path: Path, channel: str | None, members: list[int]) -> Callable[[int], Float32s]:
    is_npz = path.suffix.lower() == ".npz"
    stack = npy.member_loader(path, partial(_depth_member, name=channel)) if is_npz else partial(npy.map_array, path)
    return lambda index: _as_map(_as_stack(stack())[members[index]])


def _depth_member(npz: zipfile.ZipFile, name: str | None) -> zipfile.ZipInfo:
    members = npy.npz_members(npz)
    candidates = [name] if name else [*_DEPTH_NAMES, *(members if len(members) == 1 else ())]
    if (found := next((members[name] for name in candidates if name in members), None)) is None:
        raise ValueError(
            f"it has no array {name or 'depth'}, only {', '.join(members)}; "
            "if one of those holds depth, name it as `channel`"
        )
    return found


def _stack_shape(shape: tuple[int, ...], dtype: np.dtype[Any]) -> tuple[int, int, int]:
    planes = shape[:-1] if len(shape) > 2 and shape[-1] == 1 else shape
    if len(planes) < 2 or dtype.kind not in "fiu" or (len(planes) > 2 and planes[-1] <= 4):
        raise ValueError(f"it holds {dtype} of shape {shape}, where depth is (H, W) numbers")
    _require_pixels(planes[-1], planes[-2])
    return math.prod(planes[:-2]), planes[-2], planes[-1]


def _require_pixels(width: int, height: int) -> None:
    if not 0 < width * height <= _native.MAX_PIXELS:
        raise ValueError(f"it is {width}×{height}, and the limit is 1 to 2^27 pixels")


def _as_stack(array: NDArray[Any]) -> NDArray[Any]:
    return array.reshape(_stack_shape(array.shape, array.dtype))


def _as_map(array: NDArray[Any]) -> Float32s:
    if len(stack := _as_stack(array)) != 1:
        raise ValueError(f"it has shape {array.shape}, where one map is (H, W)")
    with np.errstate(over="ignore"):
        return np.require(stack[0], np.float32, ["C", "A", "E"])


def _read_colmap(file: IO[bytes]) -> Float32s:
    """A dense reconstruction's map: `width&height&channels&`, then rows of float32."""
    if not (header := re.match(rb"(\d+)&(\d+)&(\d+)&", file.read(64))):
        raise ValueError("it does not begin as a depth map of COLMAP's does")
    width, height, channels = map(int, header.groups())
    if channels != 1:
        raise ValueError(f"it has {channels} channels, as a normal map does, where depth has one")
    return _read_floats(file, header.end(), width, height, "<f4")


def _read_pfm(file: IO[bytes]) -> Float32s:
    """`Pf`, the size, a scale that is negative for little-endian, and then rows of float32 from the bottom up."""
    if not (header := re.match(rb"Pf\s+(\d+)\s+(\d+)\s+(-?)[\d.eE+-]+ *\r?\n", file.read(128))):
        raise ValueError("it does not begin as a PFM of one channel does")
    upside_down = _read_floats(file, header.end(), int(header[1]), int(header[2]), "<f4" if header[3] else ">f4")
    return _as_map(upside_down[::-1])


def _read_floats(file: IO[bytes], start: int, width: int, height: int, dtype: str) -> Float32s:
    _require_pixels(width, height)
    file.seek(start)
    if len(content := file.read(4 * width * height)) < 4 * width * height:
        raise ValueError("it ends too soon")
    return np.frombuffer(content, dtype).reshape(height, width)
