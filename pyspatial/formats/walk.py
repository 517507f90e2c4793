"""The items at or below a folder. One that is broken is found too, so that its command can say why."""

import os
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from pyspatial.errors import InputError, PyspatialError, reading
from pyspatial.formats import spatialvid
from pyspatial.formats.format import Format
from pyspatial.formats.profiles.applied import applied
from pyspatial.formats.table import all_formats, applied_to
from pyspatial.model.profile import PROFILE_NAME
from pyspatial.output import is_litter


class Found(NamedTuple):
    path: Path
    kind: Literal["item", "dead link", "remains", "stranger"] = "item"
    """The last two lie among items: a folder that is empty or has a file that they have, and any other."""
    error: PyspatialError | None = None


@dataclass(frozen=True)
class Search:
    """What a command works on."""

    accepts: Callable[[Format], object]
    profiles: bool = False
    """Whether a folder that holds a profile is an item."""
    suffixes: tuple[str, ...] = ()
    """Of files that are items, beside recordings."""
    signs: Collection[str] = ()
    traces: Collection[str] = ()
    """As a format's, for items that are in none."""
    formats: Callable[[], Iterable[Format]] = all_formats

    def below(self, root: Path) -> Iterator[Found]:
        """Lazily and in sorted order. Links are followed, but not in circles."""
        if root.is_dir():
            search = _OF_APPLIED_PROFILE if self.profiles and applied.get() else self
            yield from search._walk(root, frozenset())
        else:
            yield Found(root)

    def among(self, folder: Path, names: Collection[str]) -> list[Path]:
        """The folder if it is an item, and else the files in it that are."""
        files = (folder / name for name in names if self._is_item_file(name, folder))
        return [folder] if self._is_item(folder, names) else list(files)

    @cached_property
    def _formats(self) -> list[Format]:
        return list(filter(self.accepts, self.formats()))

    @cached_property
    def _places(self) -> list[Callable[[Path], bool]]:
        return [format.is_placed for format in self._formats if format.is_placed]

    def _is_item(self, folder: Path, names: Collection[str]) -> bool:
        if any(sign in names for sign in self.signs) or (self.profiles and _has_profile(folder, names)):
            return True
        try:
            return any(format.find_in(folder, names) for format in self._formats)
        except PyspatialError:  # The file that would tell cannot be read.
            return True

    def _is_broken_item(self, folder: Path, names: Collection[str]) -> bool:
        """A folder that has all of a format's signs, and was turned down for their content, is another tool's."""
        broken = (format for format in self._formats if any(name in names for name in format.traces))
        return any(name in names for name in self.traces) or any(not each.has_signs(folder, names) for each in broken)

    def _is_item_file(self, name: str, folder: Path) -> bool:
        return name.lower().endswith(self.suffixes) or any(
            name.lower().endswith(format.suffixes) and format.find_in(folder / name, None)
            for format in self._formats
            if format.recording or format.is_loose
        )

    def _walk(self, folder: Path, above: frozenset[tuple[int, int]]) -> Generator[Found, None, tuple[str, set[str]]]:
        """Yield the items, and return what the folder turned out to be, with the names in it."""
        if any(is_placed(folder) for is_placed in self._places):
            yield Found(folder)
            return "holder", set()
        try:
            with reading(folder, "a folder"), os.scandir(folder) as listing:
                entries = {entry.name: entry for entry in listing if not _is_hidden(entry.name)}
        except InputError as error:
            yield Found(folder, error=error)
            return "holder", set()
        if self._is_item(folder, entries):
            yield Found(folder)
            return "item", set(entries)
        status = folder.stat()
        if (identity := (status.st_dev, status.st_ino)) in above:
            return "loop", set()
        verdict, barren, usual_names = "barren", list[tuple[Path, set[str]]](), None
        for name, entry in sorted(entries.items()):
            is_dead = entry.is_symlink() and not os.path.exists(entry)  # noqa: PTH110 (it also takes a loop)
            if not is_dead and entry.is_dir():
                child, names = yield from self._walk(folder / name, above | {identity})
                verdict = "holder" if child in ("item", "holder") else verdict
                usual_names = names if child == "item" else usual_names
                barren += [(folder / name, names)] if child == "barren" else []
            elif (is_dead and "." not in name) or self._is_item_file(name, folder):
                verdict = "holder"
                yield Found(folder / name, "dead link" if is_dead else "item")
            if usual_names is not None:
                yield from (_among_items(path, names, usual_names) for path, names in barren)
                barren.clear()
        if verdict == "barren" and self._is_broken_item(folder, entries):
            yield Found(folder)
            return "item", set(entries)
        return verdict, set(entries)


def find_clips(root: Path) -> Iterator[Path]:
    """The SpatialVID clips at or below a folder. Among the annotations, a link that leads nowhere is a lost one."""
    for found in _CLIPS.below(root):
        if found.error:
            raise found.error
        if found.kind == "item" or (found.kind == "dead link" and "annotations" in found.path.parts[-3:-1]):
            yield found.path


_CLIPS = Search(bool, formats=lambda: [spatialvid.FORMAT])  # Which spares reading the built-in profiles.
_OF_APPLIED_PROFILE = Search(lambda format: False, profiles=True)


def _has_profile(folder: Path, names: Collection[str]) -> bool:
    return bool(applied_to(folder)) if applied.get() else PROFILE_NAME in names


def _among_items(folder: Path, names: set[str], usual_names: set[str]) -> Found:
    shares_a_file = any(not name.lower().startswith(("readme", "licen")) for name in names & usual_names)
    return Found(folder, "remains" if shares_a_file or not names else "stranger")


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "lost+found" or is_litter(name)
