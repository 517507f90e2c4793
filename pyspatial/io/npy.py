"""numpy's .npy and .npz files. No pickle is ever loaded."""

import tokenize
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyspatial.errors import InputError, reading

MAX_MEMBER_BYTES = 1 << 30
# The header is a Python literal, and a damaged one can promise more than memory holds.
FAILURES = (MemoryError, OverflowError, SyntaxError, TypeError, tokenize.TokenError)
ZIP_FAILURES = (zipfile.BadZipFile, zlib.error, RuntimeError)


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


def _numbers(array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype.kind not in "fiub":
        raise ValueError(f"it holds {array.dtype}, not numbers")
    return array
