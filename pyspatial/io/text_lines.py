"""Text files that are read line by line, in bounded memory."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO, AnyStr

from pyspatial.errors import InputError, reading

MAX_INDEX_BYTES = 1 << 26
"""Over a million frames. Each line takes some twenty times its size once it is read."""
MAX_LINE_BYTES = 1 << 26
"""One image's points in COLMAP's text can take megabytes."""
_LISTED_FRAME = re.compile(r'(?P<time>"[\d,.]+"|[^ \t;,]+(,\d+(?=[ \t;]))?) *(?P<mark>[\t;,])?[ \t;,]*(?P<name>.*)')
"""A comma is a decimal one if digits and another separator follow it."""
_REMARK = re.compile(r'"?#(?!N/A|[A-Z/0]+[!?])')
"""But not a spreadsheet's #VALUE!, which stands where a time was."""
_FILE_NAME = re.compile(r"\.\w{3,4}$")


def read_index_lines(path: Path, what: str) -> list[str]:
    """The lines of a list of frames or names."""
    with reading(path, what):
        require_size(path, MAX_INDEX_BYTES, what)
        return path.read_text("utf-8-sig").splitlines()


def read_frame_list(path: Path) -> list[tuple[int, str, str]]:
    """The line, the time and the name in each row of a list such as TUM's `rgb.txt`. A name may be missing."""
    rows: list[tuple[int, str, str]] = []
    for number, line in enumerate(read_index_lines(path, "an index of frames"), 1):
        if not (row := _LISTED_FRAME.fullmatch(line.replace('""', "").strip(" \t,;"))) or _REMARK.match(row["time"]):
            continue
        time, name = row["time"].strip('"'), row["name"].replace('"', "")
        name = name.partition(row["mark"])[0].rstrip() if row["mark"] else name  # Further columns are not read.
        # A title or a header has no file's name in it, and a damaged row has.
        if rows or time[:1].isdigit() or _FILE_NAME.search(name) or _FILE_NAME.search(time):
            rows.append((number, time.replace(",", "."), name.replace("\\", "/")))
    return rows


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
