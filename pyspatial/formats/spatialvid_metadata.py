"""SpatialVID's metadata CSV, which has millions of rows. It is indexed once, at 16 bytes a row."""

import codecs
import csv
import os
import re
import threading
from array import array
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from pyspatial.errors import DataError, reading
from pyspatial.io.rows import MAX_TEXT_BYTES
from pyspatial.io.text_lines import bounded_lines, require_size
from pyspatial.reads import recorded

_PLACES = [f"{folder}{name}_metadata.csv" for folder in ("data/train/", "") for name in ("SpatialVID_HQ", "SpatialVID")]
_COLUMNS = ("id", "fps", "resolution", "num frames")
_MAX_ROWS = 30_000_000
_TIMES_SIGN = re.compile("[xX×]")
_indexing = threading.Lock()
_table_of_group: dict[str, str] = {}


class ClipFacts(NamedTuple):
    origin: str
    fps: float | None
    size: tuple[int, int] | None
    frames: int | None


@recorded  # So that rows for new clips do not outdate the others.
def look_up_clip(clip: Path) -> ClipFacts | None:
    """The clip's row in the nearest CSV above it that has one."""
    return look_up_clips([clip])[0]


def look_up_clips(clips: Iterable[Path]) -> list[ClipFacts | None]:
    """Neighbours share one opening of the CSV, which costs more than finding a row does."""
    places = (os.path.abspath(clip).rpartition(os.sep) for clip in clips)  # noqa: PTH100 (links stay as they are)
    return [
        facts for group, run in groupby(places, itemgetter(0)) for facts in _of_group(group, [id for *_, id in run])
    ]


def _of_group(group: str, clip_ids: list[str]) -> list[ClipFacts | None]:
    found: dict[str, ClipFacts] = {}
    for path in _candidates(group):
        try:
            status = os.stat(path)  # noqa: PTH116 (pathlib would double the cost of reading a clip)
        except OSError:
            continue
        with _indexing:
            table = _index(path, status.st_mtime_ns, status.st_size)
        found |= table.find([clip_id for clip_id in clip_ids if clip_id not in found])
        if found.keys() >= set(clip_ids):
            _table_of_group[group] = path
            break
    return list(map(found.get, clip_ids))


def _candidates(group: str) -> Iterator[str]:
    if group in _table_of_group:
        yield _table_of_group[group]
    for folder in (group, *Path(group).parents):
        yield from (f"{folder}/{place}" for place in _PLACES)


class _Table:
    """Where each row starts, by the hash of its ID. A row is parsed only when it is asked for."""

    def __init__(self, path: str) -> None:
        self.path = path
        hashes, starts = array("q"), array("q")
        with reading(path, "SpatialVID metadata", csv.Error), Path(path).open("rb") as file:
            require_size(Path(path), MAX_TEXT_BYTES, "SpatialVID metadata")
            self._read_header(file)
            start = file.tell()
            for line in bounded_lines(file):
                hashes.append(hash(self._id_in(line)))
                starts.append(start)
                start += len(line)
                if len(starts) > _MAX_ROWS:
                    raise ValueError(f"it is past the limit of {_MAX_ROWS:,} rows")
        order = np.argsort(hashes, kind="stable")
        self.hashes, self.starts = np.asarray(hashes)[order], np.asarray(starts)[order]

    def find(self, clip_ids: list[str]) -> dict[str, ClipFacts]:
        """Of those that it lists."""
        found, keys = {}, list(map(os.fsencode, clip_ids))
        firsts, ends = (self.hashes.searchsorted(list(map(hash, keys)), side).tolist() for side in ("left", "right"))
        with reading(self.path, "SpatialVID metadata", csv.Error), open(self.path, "rb", 1 << 10) as file:  # noqa: PTH123
            for clip_id, key, first, end in zip(clip_ids, keys, firsts, ends, strict=True):
                for start in self.starts[first:end].tolist():
                    file.seek(start)
                    if self._id_in(line := file.readline()) == key:
                        found[clip_id] = self._facts(clip_id, self._cells(line))
                        break
        return found

    def _read_header(self, file: BinaryIO) -> None:
        for line in islice(bounded_lines(file), 20):
            for separator in ",;\t|":
                self.separator = separator
                names = [cell.lower().replace("_", " ") for cell in self._cells(line)]
                if set(_COLUMNS) <= set(names):
                    self.columns = [names.index(name) for name in _COLUMNS]
                    return
        raise ValueError(f"no UTF-8 header names the columns {', '.join(_COLUMNS)}")

    def _cells(self, line: bytes) -> list[str]:
        rows = csv.reader(
            [line.removeprefix(codecs.BOM_UTF8).decode(errors="replace")],
            delimiter=self.separator,
            skipinitialspace=True,
        )
        return [cell.strip() for cell in next(rows)]

    def _id_in(self, line: bytes) -> bytes:
        column = self.columns[0]
        if column > 1:  # Past the row number, a quoted cell may hide separators.
            return "".join(self._cells(line)[column : column + 1]).encode()
        cells = line.split(self.separator.encode(), column + 1)
        return cells[column].strip(b'" \r\n') if len(cells) > column else b""

    def _facts(self, clip_id: str, cells: list[str]) -> ClipFacts:
        _, fps, resolution, frames = [cells[column] if column < len(cells) else "" for column in self.columns]
        try:
            width, height = map(int, _TIMES_SIGN.split(resolution))
            rate, count = float(fps.replace(",", ".")), int(float(frames))
            if min(width, height, count) > 0 and max(width, height) < 1 << 31 and 0 < rate < 1e6:
                return ClipFacts(self.path, rate, (width, height), count)
        except (ValueError, OverflowError):
            pass
        raise DataError(
            f"{self.path}: the row of {clip_id} has fps {fps!r}, resolution {resolution!r} and num frames "
            f"{frames!r}. Write values such as 29.97, 1280x720 and 450 in that row.",
            "bad-metadata",
        )


@lru_cache(maxsize=4)
def _index(path: str, modified_ns: int, size: int) -> _Table:
    """The time and size are arguments so that a changed file is indexed again."""
    return _Table(path)
