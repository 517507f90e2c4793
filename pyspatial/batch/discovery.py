"""The items of a run, and their names."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from pyspatial.errors import InputError, PyspatialError
from pyspatial.findings import Finding
from pyspatial.formats.controls_folder import CASES, SPECS
from pyspatial.formats.format import Format
from pyspatial.io.paths import Sources, expand_sources


class Item(NamedTuple):
    path: str
    name: str = ""
    """Its place in the dataset, which names it in the results."""
    problem: Finding | None = None
    """Why it is not worked on. With a mere warning it is no item, but something passed over."""
    output: str = ""
    """Its place under the output folder."""
    place: str = ""
    is_clip: bool = False
    """These two are of a source of controls."""
    stamp: bytes | None = None
    """Of an earlier run's outcome, if a worker is to see whether that still holds."""

    @property
    def is_passed_over(self) -> bool:
        return self.problem is not None and self.problem.severity != "error"


Finder = Callable[[Path], Iterator[Item]]


def _find(accepts: Callable[[Format], object], root: Path, **search: Any) -> Iterator[Item]:
    from pyspatial.formats.walk import Search  # It loads every format.

    for path, kind, error in Search(accepts, **search).below(root):
        problem = Finding.from_error(error) if error else None
        if kind == "stranger":
            message = f"Passed over {path}: it lies among items, but holds none in a known layout."
            problem = Finding("not-an-item", "warning", message)
        yield Item(str(path), problem=problem)


find_raw_sequences = partial(_find, lambda format: format.name == "raw")
find_recordings = partial(_find, lambda format: format.recording)
find_posed = partial(_find, lambda format: format.describe, profiles=True)
find_scenes = partial(_find, lambda format: format.describe or format.recording, profiles=True)
find_checkable = partial(find_scenes, signs=(CASES,), traces=(SPECS,))
FINDERS: dict[str, Finder] = {"recording": find_recordings, "posed": find_posed, "scene": find_scenes}
"""By what a target of `convert` takes."""


def list_roots(paths: Sources) -> list[Path]:
    """Absolute, as a worker has a working folder of its own. A missing path stays, to be reported as an item."""
    roots: list[Path] = []
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        try:
            roots += expand_sources(path)
        except InputError:
            roots.append(Path(path))
    if not roots:
        raise InputError("The list of paths is empty. Give a dataset's root, a list of paths or a glob.")
    return sorted({Path(os.path.abspath(root)) for root in roots})  # noqa: PTH100 (links stay as they are)


def find_items(roots: Sequence[Path], find: Finder) -> Iterator[Item]:
    """Lazily, in sorted order and each once, named by their places below the folder that holds them all."""
    base = os.fspath(roots[0]) if len(roots) == 1 else os.path.commonpath([root.parent for root in roots])
    seen = set()
    for root in roots:
        for item in _or_root(find(root), root):
            if item.path not in seen:
                place = item.path[len(base) :].replace(os.sep, "/").lstrip("/")
                yield item._replace(name=place or root.name)
            if len(roots) > 1:
                seen.add(item.path)


def _or_root(items: Iterator[Item], root: Path) -> Iterator[Item]:
    """A path that was named and holds nothing is handed to the command, which says what it expected."""
    holds_any = False
    try:
        for item in items:
            holds_any |= not item.is_passed_over
            yield item
        if not holds_any:
            yield Item(str(root))
    except PyspatialError as error:
        yield Item(str(root), problem=Finding.from_error(error))
