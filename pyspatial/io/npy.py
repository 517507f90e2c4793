"""numpy's .npy and .npz files. No pickle is ever loaded."""

import re
import tokenize
import zipfile
import zlib
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyspatial.errors import InputError, reading
from pyspatial.schema import Floats, Ints

MAX_MEMBER_BYTES = 1 << 30
# The header is a Python literal, and a damaged one can promise more than memory holds.
FAILURES = (MemoryError, OverflowError, SyntaxError, TypeError, tokenize.TokenError)
ZIP_FAILURES = (zipfile.BadZipFile, zlib.error, RuntimeError)
_HEADER_BYTES = 128
_FLOAT32_HEADER = re.compile(
    rb"\x93NUMPY\x01\x00v\x00\{'descr': '<f4', 'fortran_order': False, 'shape': \((\d+), (\d+)\), \} *\n"
)


def read_npy(path: Path) -> NDArray[Any]:
    with reading(path, "a .npy array", *FAILURES), path.open("rb") as file:
        return _numbers(np.lib.format.read_array(file, allow_pickle=False))


def read_npz(path: Path, names: Iterable[str] | None = None) -> dict[str, NDArray[Any]]:
    """The arrays called `names`, or all of them."""
    arrays = {}
    with reading(path, "a .npz archive", *FAILURES, *ZIP_FAILURES), zipfile.ZipFile(path) as archive:
        members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
        for name in members if names is None else names:
            if name not in members:
                raise InputError(f"{path}: has no array {name!r}. Save it under that name.", "unreadable")
            if members[name].file_size > MAX_MEMBER_BYTES:
                raise InputError(f"{path}: {name!r} is past the 1 GiB limit for a member.", "too-large")
            with archive.open(members[name]) as file:
                arrays[name] = np.lib.format.read_array(file, allow_pickle=False)
    return arrays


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
