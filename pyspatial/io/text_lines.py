"""Text files that are read line by line, in bounded memory."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO, AnyStr

from pyspatial.errors import InputError, reading

MAX_INDEX_BYTES = 1 << 26
"""Over a million frames. Each line takes some twenty times its size once it is read."""
MAX_LINE_BYTES = 1 << 26
"""One image's points in COLMAP's text can take megabytes."""


def read_index_lines(path: Path, what: str) -> list[str]:
    """The lines of a list of frames or names."""
    with reading(path, what):
        require_size(path, MAX_INDEX_BYTES, what)
        return path.read_text("utf-8-sig").splitlines()


def require_size(path: Path, most_bytes: int, what: str) -> None:
    if (size := path.stat().st_size) > most_bytes:
        limit = f"{most_bytes >> 30} GiB" if most_bytes >> 30 else f"{most_bytes >> 20} MiB"
        raise InputError(f"{path}: {size:,} bytes is past the {limit} limit for {what}. Split it.", "too-large")


def bounded_lines(file: IO[AnyStr]) -> Iterator[AnyStr]:
    """As iterating over `file`, but a line that never ends is a `ValueError`."""
    for line in iter(partial(file.readline, MAX_LINE_BYTES), file.read(0)):
        if len(line) == MAX_LINE_BYTES:
            raise ValueError("a line is past the 64 MiB limit")
        yield line
