"""What layouts share: a look into a file, and pictures that go with poses by their order alone."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from pyspatial.cameras import Cameras
from pyspatial.errors import DataError
from pyspatial.geometry.pinhole import is_centred
from pyspatial.io.paths import name_numbers
from pyspatial.io.pictures import PictureFiles, Size
from pyspatial.model.profile import ColourSpec, matching
from pyspatial.reads import note_files
from pyspatial.schema import Floats, Ints

PICTURES = "*.[jJpP][pPnN]*[gG]"
"""JPEG and PNG files, in either case."""
_FACTORS = (1, 2, 4, 8, 3, 1 / 2, 1 / 4)
"""By which sets are shipped shrunk, or have the cameras of a network's smaller output."""
_OTHER_SCALE = 0.1
"""A principal point that is further than this from the middle, in both sides alike, is of another raster."""
_OUTSIDE = 0.4
"""No picture is cut so that its principal point lies this far from the middle."""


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


def size_of(pictures: Iterable[Path]) -> Size:
    return PictureFiles(list(map(str, pictures))).size


def on_pictures(intrinsics: Floats, size: Size) -> Cameras:
    """For a file that names no raster, where only the principal point shows it. Those of an unknown one are dropped."""
    sizes = np.full((len(intrinsics), 2), size)
    if factor := next((each for each in _FACTORS if is_centred(intrinsics, np.multiply(size, each))), None):
        return Cameras(intrinsics, np.rint(sizes * factor).astype(np.int64)).resized(size)
    off = np.median(intrinsics[:, 2:], axis=0) / size - 0.5
    is_scaled = abs(off).min() > _OTHER_SCALE and np.ptp(off) < _OTHER_SCALE / 2
    return Cameras(None if is_scaled or abs(off).max() > _OUTSIDE else intrinsics, sizes)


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
    raise unpaired(paths, rows, "Give one picture for each pose, or put the pose's row, counted from 0, in each name.")


def unpaired(paths: Sequence[Path], rows: int, remedy: str) -> DataError:
    message = f"cannot tell which of the {rows:,} poses each of its {len(paths):,} pictures belongs to."
    return DataError(f"{paths[0].parent}: {message} {remedy}", "unpaired-pictures")
