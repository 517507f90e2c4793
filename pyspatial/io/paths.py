"""Paths as people give them (one, a list or a glob), and the order and numbers in files' names."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from pyspatial.errors import InputError, reading
from pyspatial.forks import require_polars
from pyspatial.output import is_litter
from pyspatial.schema import Ints, StrPath

if TYPE_CHECKING:
    import polars as pl

Sources: TypeAlias = StrPath | Iterable[StrPath]

_ESCAPED_BYTE = r"\\u(dc[89a-f][0-9a-f])"
_PICTURE_SIGNATURE = re.compile(rb"\x89PNG|\xff\xd8\xff|v/1\x01|II[*+]\0|MM\0[*+]|RIFF....WEBP|P[56]\s", re.DOTALL)
_DIGITS = re.compile(r"([0-9]+)")
_SUFFIX = re.compile(r"\.[A-Za-z]\w*$")


def path_text(path: StrPath) -> str:
    """A name, or a message that holds one, as valid Unicode: JSON and polars need that, and a name need not be."""
    text = os.fspath(path)
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def text_paths(column: pl.Series) -> list[str]:
    """The names that a column of `path_text` stands for."""
    if not column.str.contains(_ESCAPED_BYTE).any():
        return column.to_list()
    return [re.sub(_ESCAPED_BYTE, lambda escape: chr(int(escape[1], 16)), text) for text in column]


def polars_source(path: Path) -> Path | bytes:
    """polars opens no path that is not UTF-8."""
    return path if path_text(path) == str(path) else path.read_bytes()


def refuse_false_pictures(paths: Iterable[StrPath]) -> None:
    """Before files are copied unread. A link may lead anywhere, so it is followed only to a picture or a map."""
    for path in map(Path, filter(os.path.islink, paths)):
        with reading(path, "a picture"), path.open("rb") as file:
            if not _PICTURE_SIGNATURE.match(file.read(12)):
                raise InputError(
                    f"{path}: is a link to {path.resolve()}, which is no picture. Put the picture in its place.",
                    "unsafe-path",
                )


def natural_key(name: StrPath) -> tuple[list[str | int], str]:
    """Sorts `frame2` before `frame10`."""
    text = os.fspath(name)
    parts: list[str | int] = list(_DIGITS.split(text))
    parts[1::2] = map(int, parts[1::2])
    return parts, text


def name_numbers(names: Sequence[str]) -> Ints | None:
    """The frame number in each name: the last number that is not the same in all of them."""
    runs = [_DIGITS.findall(_SUFFIX.sub("", name)) for name in names]
    if not all(runs):
        return None
    shared = min(map(len, runs), default=0)
    place = next((-i for i in range(1, shared + 1) if any(run[-i] != runs[0][-i] for run in runs)), -1)
    numbers = [int(run[place]) for run in runs]
    return np.array(numbers, np.int64) if max(numbers, default=0) < 1 << 40 else None


def expand_sources(sources: Sources) -> list[Path]:
    """The paths, each once. A list keeps its order, and a glob's matches come in natural order."""
    patterns = [sources] if isinstance(sources, str | os.PathLike) else list(sources)
    if not patterns:
        raise InputError("The list of sources is empty. Give a path, a list of paths or a glob.")
    return list(map(Path, dict.fromkeys(chain.from_iterable(map(_matches, patterns)))))


def names_many(sources: Sources) -> bool:
    """Whether `sources` is a list or a glob. Its table then has a `source` column, even for one match."""
    return not isinstance(sources, str | os.PathLike) or not Path(sources).expanduser().exists()


def scan_sources(sources: Sources, scan_one: Callable[[Path], pl.LazyFrame]) -> pl.LazyFrame:
    """`scan_one(path)` for each source, one below the other, after a `source` column if there may be many."""
    import polars as pl

    require_polars()
    paths = expand_sources(sources)
    if not names_many(sources):
        return scan_one(paths[0])
    return pl.concat([with_source(scan_one(path), path) for path in paths], how="diagonal_relaxed")


def with_source(table: pl.LazyFrame, path: Path) -> pl.LazyFrame:
    """`table` after a `source` column, unless it names its sources itself."""
    import polars as pl

    if "source" in table.collect_schema():
        return table
    return table.with_columns(source=pl.lit(path_text(path))).select("source", pl.exclude("source"))


def _matches(pattern: StrPath) -> list[str]:
    # pathlib has no glob of a whole pattern, and is several times slower over thousands of paths.
    text = os.path.expanduser(pattern)  # noqa: PTH111
    if os.path.exists(text):  # noqa: PTH110
        return [text]
    # Brackets in the name of a folder that exists are part of that name.
    folder = next((parent for parent in Path(text).parents if parent.is_dir()), Path())
    escaped = str(Path(glob.escape(str(folder)), Path(text).relative_to(folder)))
    if found := [name for name in glob.glob(escaped, recursive=True) if not is_litter(name)]:  # noqa: PTH207
        return sorted(found, key=natural_key)
    cause = "nothing matches this pattern" if glob.has_magic(text) else "no such file or folder"
    raise InputError(f"{text}: {cause}. Check the path.", "missing-file")
