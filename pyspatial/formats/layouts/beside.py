"""What layouts share: a look into a file, and pictures that go with poses by their order alone."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from pyspatial.errors import DataError
from pyspatial.io.paths import name_numbers
from pyspatial.model.profile import ColourSpec, matching
from pyspatial.reads import note_files
from pyspatial.schema import Ints

PICTURES = "*.[jJpP][pPnN]*[gG]"
"""JPEG and PNG files, in either case."""


def head(path: Path, count: int = 1 << 12) -> bytes:
    """A file's first bytes, and none if it cannot be read."""
    note_files([path])
    try:
        with path.open("rb") as file:
            return file.read(count)
    except OSError:
        return b""


def as_sizes(sides: ArrayLike, place: Path) -> Ints:
    """Widths and heights as a file states them."""
    if not (((values := np.asarray(sides, np.float64)) >= 1) & (values < 2**32)).all():
        raise DataError(f"{place}: gives a picture no positive width and height. Restore it.", "bad-intrinsics")
    return values.round().astype(np.int64)


def only(paths: Iterable[Path]) -> Path | None:
    """A folder stands for the one item in it. Of several, each is named by its own file."""
    found = iter(paths)
    first = next(found, None)
    return None if next(found, None) else first


def first_pictures(root: Path, patterns: Sequence[str]) -> tuple[str | None, list[Path]]:
    """The first of these patterns that matches any file, and what it matches in natural order."""
    return next(((pattern, paths) for pattern in patterns if (paths := matching(root / pattern))), (None, []))


def pictures_by_row(root: Path, patterns: Sequence[str], rows: int, *, from_zero: bool = False) -> ColourSpec:
    """Row i has the i-th picture. Of a subset only the names can say which, if they are known to count from zero."""
    pattern, paths = first_pictures(root, patterns)
    if not paths or len(paths) == rows:
        return ColourSpec(path=pattern, match="order" if paths else None)
    numbers = name_numbers([path.name for path in paths])
    if numbers is not None and numbers.max() < rows and (from_zero or not numbers.min()):
        return ColourSpec(path=pattern, match="number")
    raise DataError(
        f"{paths[0].parent}: cannot tell which of the {rows:,} poses each of its {len(paths):,} pictures belongs to. "
        "Give one picture for each pose, or put the pose's row, counted from 0, in each name.",
        "unpaired-pictures",
    )
