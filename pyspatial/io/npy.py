"""numpy's .npy and .npz files. No pickle is ever loaded."""

import math
import re
import struct
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from threading import Lock
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyspatial.errors import InputError, reading
from pyspatial.schema import Floats, Ints

MAX_ARRAY_BYTES = 1 << 30
# The header is a Python literal, and a damaged one can promise more than memory holds.
FAILURES = (MemoryError, OverflowError, SyntaxError, TypeError, tokenize.TokenError)
ZIP_FAILURES = (zipfile.BadZipFile, zlib.error, RuntimeError)
_HEADER_BYTES = 128
_FLOAT32_HEADER = re.compile(
    rb"\x93NUMPY\x01\x00v\x00\{'descr': '<f4', 'fortran_order': False, 'shape': \((\d+), (\d+)\), \} *\n"
)


class Header(NamedTuple):
    shape: tuple[int, ...]
    is_fortran: bool
    dtype: np.dtype[Any]

    @classmethod
    def read(cls, file: IO[bytes]) -> "Header":
        is_first_version = np.lib.format.read_magic(file) == (1, 0)
        read = np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
        if (header := cls(*read(file))).dtype.hasobject:
            raise ValueError("it holds pickled objects, and no pickle is loaded")
        return header


def read_array(file: IO[bytes]) -> NDArray[Any]:
    """The array that `file` begins with. One past the limit is refused from its header."""
    header = Header.read(file)
    if math.prod(header.shape) * header.dtype.itemsize > MAX_ARRAY_BYTES:
        raise ValueError(f"{header.dtype} of shape {header.shape} is past the 1 GiB limit for an array")
    file.seek(0)
    return np.lib.format.read_array(file, allow_pickle=False)


def read_npy(path: Path) -> NDArray[Any]:
    with reading(path, "a .npy array", *FAILURES), path.open("rb") as file:
        return _numbers(read_array(file))


def read_npz(path: Path, names: Iterable[str] | None = None) -> dict[str, NDArray[Any]]:
    """The arrays called `names`, or all of them."""
    arrays = {}
    with reading(path, "a .npz archive", *FAILURES, *ZIP_FAILURES), zipfile.ZipFile(path) as archive:
        members = npz_members(archive)
        for name in members if names is None else names:
            if name not in members:
                raise InputError(f"{path}: has no array {name!r}. Save it under that name.", "unreadable")
            if members[name].file_size > MAX_ARRAY_BYTES:
                raise InputError(f"{path}: {name!r} is past the 1 GiB limit for a member.", "too-large")
            with archive.open(members[name]) as file:
                arrays[name] = read_array(file)
    return arrays


def array_names(path: Path) -> set[str]:
    """Those of a .npz, to tell a format by. A file that cannot be read has none."""
    with suppress(OSError, ValueError, *ZIP_FAILURES), zipfile.ZipFile(path) as archive:
        return set(npz_members(archive))
    return set()


def array_shape(path: Path, name: str | None = None) -> tuple[int, ...]:
    """That of a .npy, or of the array `name` in a .npz, to tell a format by. Empty if it cannot be read."""
    with suppress(OSError, ValueError, EOFError, KeyError, *FAILURES, *ZIP_FAILURES), path.open("rb") as file:
        return Header.read(file if name is None else zipfile.ZipFile(file).open(f"{name}.npy")).shape
    return ()


def npz_members(archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    return {member.filename.removesuffix(".npy"): member for member in archive.infolist()}


def map_array(path: Path, member: zipfile.ZipInfo | None = None) -> NDArray[Any]:
    """A .npy file, or an uncompressed member of a .npz, of any size: only what is used of it is read."""
    with path.open("rb") as file:
        if member:
            file.seek(member.header_offset + 26)  # Here stand the lengths of the name and the extra field that follow.
            file.seek(sum(struct.unpack("<HH", file.read(4))), 1)
        shape, is_fortran, dtype = Header.read(file)
        return np.memmap(file, dtype, "r", file.tell(), shape, "F" if is_fortran else "C")


def member_loader(path: Path, choose: Callable[[zipfile.ZipFile], zipfile.ZipInfo]) -> Callable[[], NDArray[Any]]:
    """For an array in a .npz that is used a part at a time. A compressed one can only be read whole, so it is kept."""
    lock = Lock()

    @cache
    def inflated() -> NDArray[Any]:
        with zipfile.ZipFile(path) as archive, archive.open(choose(archive)) as file:
            return read_array(file)

    def load() -> NDArray[Any]:
        with zipfile.ZipFile(path) as archive:
            member = choose(archive)
        if member.compress_type == zipfile.ZIP_STORED:
            return map_array(path, member)  # Anew each time, so that the pages of the other parts are let go.
        with lock:
            return inflated()

    return load


def stack_float32_rows(files: Iterable[bytes | None], width: int) -> tuple[Floats, Ints]:
    """The rows of many small (N, width) files, and each one's N. numpy's reader would cost more than the reading.

    Raises `ValueError` unless each is float32, just as `np.save` writes it.
    """
    bodies = []
    for content in files:
        shape = _float32_shape(content[:_HEADER_BYTES]) if content else None
        if not (content and shape and shape[1] == width and len(content) - _HEADER_BYTES == 4 * shape[0] * width > 0):
            raise ValueError(f"not float32 rows of {width}")
        bodies.append(content[_HEADER_BYTES:])
    lengths = np.array([len(body) // (4 * width) for body in bodies])
    return np.frombuffer(b"".join(bodies), "<f4").reshape(-1, width).astype(np.float64), lengths


@lru_cache(maxsize=1024)
def _float32_shape(header: bytes) -> tuple[int, int] | None:
    shape = _FLOAT32_HEADER.fullmatch(header)
    return (int(shape[1]), int(shape[2])) if shape else None


def _numbers(array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype.kind not in "fiub":
        raise ValueError(f"it holds {array.dtype}, not numbers")
    return array
