"""Free-form rows of numbers, as programs write them and as people save them again.

Spaces, tabs, commas or semicolons separate the numbers. Comments (`#`, `%`, `//`), empty rows and quotes are
passed over, and so are a title and a header above the first row. Any other line must be a whole row.
Under a header that names every column, some columns may be text.
"""

import codecs
import mmap
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pyspatial import _native
from pyspatial.errors import DataError, InputError, PyspatialError, reading
from pyspatial.geometry.time import TimeUnit as TimeUnit
from pyspatial.io.text_lines import require_size
from pyspatial.schema import Floats, Ints

MAX_TEXT_BYTES = 1 << 32
_PEEKED_BYTES = 1 << 16
_HEADER_LINES = 8
_MAPPED_BYTES = 1 << 24
_MOVED_ROWS = 1 << 11
_FORMATTED_ROWS = 1 << 15
_UNIT_DIGITS = {"s": 9, "ms": 6, "us": 3, "ns": 0}
_UNIT = re.compile(r"[-1]?|[nuµmck]?[smgt]|[nuµm]?sec(onds)?|met(er|re)s?|rad|deg|dps|°.*|.+[/^²].*|none|unitless")
_REMEDIES = {
    "not-a-number": "Write a number there, or put # before the row if it is a remark.",
    "comma-in-number": "Save the file with decimal points, and without separators between thousands.",
    "ragged-row": "Give the row as many as the others have, or remove it.",
    "bad-timestamp": "Write it as a decimal number.",
    "rounded-timestamp": "Export it again from its source, with that column kept as text.",
    "huge-timestamp": "Check the unit of time.",
}


@dataclass(frozen=True)
class Rows:
    path: Path
    values: Floats
    """(N, K): every column, the time included. (0, 0) for a file without rows."""
    timestamp_ns: Ints | None
    """The time column, exactly, if a unit was given."""
    lines: Ints
    """The line of each row, counted from 1."""
    preamble: list[str]
    """The title, comments and header above the first row."""
    text_columns: Sequence[int] = ()
    """They read as NaN."""

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def header(self) -> list[str] | None:
        """Lower-cased names, from the last line of the preamble that has one for each column.

        A line of units below the names is joined to them, as in `time [ms]`.
        """
        names = _header(tuple(self.preamble), self.values.shape[1])
        return list(names) if names else None

    def require_numbers(self, columns: Sequence[int]) -> None:
        if wordy := [column for column in self.text_columns if column in columns]:
            cause = f"column {wordy[0] + 1} holds text where numbers are expected"
            raise _refusal(self.place(int(np.isnan(self.values[:, wordy[0]]).argmax())), "not-a-number", cause)

    def move_columns(self, columns: Sequence[int]) -> Floats:
        """These columns, contiguous. Those of a large file take the place of `values`, which is then spent."""
        self.require_numbers(columns)
        if self.values.nbytes < _MAPPED_BYTES or 2 * len(columns) < self.values.shape[1]:
            return self.values.take(columns, axis=1)
        moved = self.values.reshape(-1)[: len(self) * len(columns)].reshape(len(self), -1)
        for start in range(0, len(self), _MOVED_ROWS):
            moved[start : start + _MOVED_ROWS] = self.values[start : start + _MOVED_ROWS].take(columns, axis=1)
        return moved

    def place(self, row: int) -> str:
        return f"{self.path}: line {self.lines[row]}"


def read_rows(path: Path, *, time_unit: TimeUnit | None = None, time_column: int = 0) -> Rows:
    """Rows that are all as wide as the first."""
    return _parse(path, _read_text(path), [], time_unit, time_column)


def peek_rows(path: Path) -> Rows:
    """The first rows alone, to tell a format by."""
    text = _read_text(path, _PEEKED_BYTES).tobytes()
    whole_lines = text if len(text) < _PEEKED_BYTES - len(codecs.BOM_UTF8) else text.rpartition(b"\n")[0]
    return parse_rows(whole_lines, path)


def read_records(path: Path, widths: Sequence[int]) -> Rows:
    """Records of several lines, each as one row. `widths=(3, 4, 4, 4, 4)` gives (N, 19) values."""
    return _parse(path, _read_text(path), list(widths))


def parse_rows(text: bytes, path: Path, *, time_unit: TimeUnit | None = None, time_column: int = 0) -> Rows:
    """The rows of a `text` that came from `path`."""
    return _parse(path, np.frombuffer(text, np.uint8), [], time_unit, time_column)


def parse_timestamps_ns(
    texts: list[str], unit: TimeUnit, *, place: Callable[[int], str] = "timestamp {}".format
) -> Ints:
    """Exact nanoseconds. `place(index)` names a bad timestamp in the error."""
    try:
        return _native.parse_timestamps(texts, _UNIT_DIGITS[unit])
    except ValueError as fault:
        index, code, cause = fault.args
        raise _refusal(place(index), code, cause) from None


def format_rows(
    values: Floats, timestamp_ns: Ints | None = None, *, time_unit: TimeUnit = "ns", separator: str = " "
) -> Iterator[bytes]:
    """Blocks of lines that read back to the same bits: a row's timestamp, if any, and then its values."""
    stamps = np.empty(0, np.int64) if timestamp_ns is None else timestamp_ns
    for start in range(0, len(values), _FORMATTED_ROWS):
        block = slice(start, start + _FORMATTED_ROWS)
        yield from _native.format_rows(
            np.ascontiguousarray(values[block], np.float64),
            np.ascontiguousarray(stamps[block], np.int64),
            _UNIT_DIGITS[time_unit],
            ord(separator),
        )


def _read_text(path: Path, most_bytes: int = MAX_TEXT_BYTES) -> NDArray[np.uint8]:
    with reading(path, "text"), path.open("rb") as file:
        require_size(path, MAX_TEXT_BYTES, "text")
        size = path.stat().st_size
        if min(size, most_bytes) < _MAPPED_BYTES:
            text = np.frombuffer(file.read(min(size, most_bytes)), np.uint8)
        else:
            text = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)
    start = text[:_PEEKED_BYTES].tobytes()
    if b"\0" in start:
        raise InputError(f"{path}: is binary, or text in UTF-16. Save it as UTF-8 text.", "unreadable")
    if b"\n" not in start:
        text = np.where(text == ord("\r"), np.uint8(ord("\n")), text)
    return text[len(codecs.BOM_UTF8) :] if start.startswith(codecs.BOM_UTF8) else text


def _parse(
    path: Path, text: NDArray[np.uint8], widths: list[int], time_unit: TimeUnit | None = None, time_column: int = 0
) -> Rows:
    unit_digits = None if time_unit is None else _UNIT_DIGITS[time_unit]
    preamble, named_widths = _preamble(text[: _native.preamble_bytes(text)].tobytes())
    try:
        numbers, timestamp_ns, lines, is_text = _native.parse_rows(text, widths, named_widths, unit_digits, time_column)
    except ValueError as fault:
        line, code, cause = fault.args
        raise _refusal(f"{path}: line {line}", code, cause) from None
    if widths and (spare := len(lines) % len(widths)):
        raise InputError(
            f"{path}: line {lines[-spare]}: the last record has {spare} of its {len(widths)} lines. "
            "Complete it, or remove it.",
            "ragged-row",
        )
    lines = lines[:: len(widths)] if widths else lines
    values = numbers.reshape(len(lines), -1 if len(lines) else sum(widths))
    text_columns = np.flatnonzero(is_text).tolist() if any(is_text) else ()
    return Rows(path, values, None if time_unit is None else timestamp_ns, lines, preamble, text_columns)


def _refusal(place: str, code: str, cause: str) -> PyspatialError:
    error = DataError if code.endswith("timestamp") else InputError
    return error(f"{place}: {cause}. {_REMEDIES[code]}", code)


@lru_cache(maxsize=1)
def _preamble(text: bytes) -> tuple[list[str], list[int]]:
    """Its lines, and how many names each of the last has. Thousands of files in a row may begin alike."""
    lines = text.decode(errors="replace").splitlines()
    return lines, [len(_names(line)) for line in lines[-_HEADER_LINES:]]


@lru_cache(maxsize=16)
def _header(preamble: tuple[str, ...], width: int) -> Sequence[str]:
    lines = [names for names in map(_names, preamble) if len(names) == width]
    if len(lines) > 1 and all(map(_UNIT.fullmatch, units := [unit.strip("[]() ") for unit in lines[-1]])):
        return [f"{name} [{unit}]" for name, unit in zip(lines[-2], units, strict=True)]
    return lines[-1] if lines else ()


@lru_cache(maxsize=256)
def _names(line: str) -> tuple[str, ...]:
    """A unit in brackets stays with its name. The first may be empty, as that of a data frame's index is."""
    line = re.sub("[\"']", "", line.lower()).lstrip("#%/ \t").rstrip(",; \t")
    mark = next((mark for mark in ";,\t" if mark in line), None)
    names = line.split(mark) if mark else re.findall(r"[^\s\[(]+(?: ?[\[(][^\[\]()]*[\])])?", line)
    return tuple(name.strip() for name in names)
