"""What data says about its own use. No format fixes where, so the likely places are all searched."""

import os
import re
import time
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Literal

from pyspatial.model.profile import PROFILE_NAME, Flags, Profile
from pyspatial.reads import recorded

_Among = Literal["item", "dataset", "loose", "above"]
"""A folder that is one trajectory, one that is a dataset's root, one of loose files, or those above a folder."""
_FLAG = re.compile(rb"""(non[_-]trainable|production[_-]certified)["']?\s*[:=]\s*["']?(true|yes|1|false|no|0)\b""")
_TAG = re.compile(
    rb"""(?:^\s*(?:-\s*)?["']?|[\[,]\s*["']?|^tags\s*:(?:.*?\s)?["']?|")non[_-]trainable["']?\s*(?:[],#}]|$)""",
    re.MULTILINE,
)
"""The word as a value, in YAML or JSON."""
_FRONT_MATTER = re.compile(rb"\A\W*?---[ \t\r]*\n(.*?)^---", re.DOTALL | re.MULTILINE)
_IS_APART = re.compile(rb'"(?:frames|findings)":\s*\[')
_DIGIT = re.compile(r"\d")
_SETTLED_NS = 2_000_000_000
"""A file system's times may be this coarse, so a folder that changed more lately may change again unseen."""
_SEARCHED_BYTES, _COMMENT_BYTES = 1 << 20, 1 << 12
_SEARCHED_FILES = 64
"""Of the JSON files beside the data, which may be one for each frame. Those without a number come first."""


def find_flags(profile: Profile) -> Flags:
    """Where places disagree, the more cautious one holds."""
    pose_files = [] if profile.poses.one_per_file else profile.find(profile.poses.path)[:1]
    own = (_start_of(path, _COMMENT_BYTES) for path in pose_files)
    beside = _mentions(profile.root, "loose" if profile.is_bare else "dataset")
    return _flags_in(chain(own, beside, _mentions(profile.root, "above")), profile.non_trainable)


def flagged(paths: Iterable[Path]) -> Iterator[bool | None]:
    """Whether the surroundings of each trajectory's file or folder mark it `non_trainable`."""
    around: dict[tuple[str, bool], bool | None] = {}
    for path in paths:
        is_folder = os.path.isdir(name := str(path))  # noqa: PTH112 (there may be millions)
        if (key := (name.rpartition(os.sep)[0], is_folder)) not in around:
            beside = () if is_folder else _mentions(path.parent, "loose")
            around[key] = _flags_in(chain(beside, _mentions(path.absolute().parent, "above"))).non_trainable
        own = _mentions(path, "item") if is_folder else []
        yield around[key] or (_flags_in(own).non_trainable if own else None)


def _flags_in(texts: Iterable[bytes], stated: bool | None = None) -> Flags:
    non_trainable, certified = [] if stated is None else [stated], list[bool]()
    for lower in map(bytes.lower, texts):
        non_trainable += [True] if _TAG.search(lower) else []
        for name, value in _FLAG.findall(lower):
            (non_trainable if name.startswith(b"non") else certified).append(value in (b"true", b"yes", b"1"))
    return Flags(max(non_trainable, default=None), min(certified, default=None))


@recorded
def _mentions(folder: Path, among: _Among) -> list[bytes]:
    """The texts that may hold a flag. Searching for a plain word first is many times faster than the patterns are."""
    texts = _front_matters(folder) if among == "above" else _beside(folder, among)
    return sorted([text for text in map(bytes.lower, texts) if b"trainable" in text or b"certified" in text])


def _beside(folder: Path, among: _Among) -> Iterator[bytes]:
    """A folder's JSON files, profile and README, and its QC folder's files."""
    try:
        names = _names(folder) if among == "item" else _shared_names(folder)
    except OSError:
        return
    for name in names:
        if name == "README.md":
            yield _front_matter(folder)
        elif name.lower() == "qc":
            yield from map(_start_of, (folder / name).glob("**/*.json"))
        elif among != "loose":
            yield _start_of(folder / name)
        # Among loose files, another trajectory or a report speaks for itself alone, and one may be somebody else's.
        elif os.access(path := f"{folder}/{name}", os.R_OK) and not _IS_APART.search(text := _start_of(path)):
            yield text


def _names(folder: Path) -> list[str]:
    names = os.listdir(folder)  # noqa: PTH208 (a Path for each of thousands of frames is slow)
    documents = sorted([(bool(_DIGIT.search(name)), name) for name in names if name.endswith(".json")])
    others = [name for name in names if name in (PROFILE_NAME, "README.md") or name.lower() == "qc"]
    return [name for _, name in documents[:_SEARCHED_FILES]] + others


def _shared_names(folder: Path) -> list[str]:
    """Each of a folder's many trajectories asks, and listing it for each would take the square of their number."""
    status = folder.stat()
    changed_ns = max(status.st_ctime_ns, status.st_mtime_ns)
    is_settled = time.time_ns() - changed_ns > _SETTLED_NS
    return _remembered_names(folder, status.st_ino, changed_ns) if is_settled else _names(folder)


@lru_cache(maxsize=16)
def _remembered_names(folder: Path, inode: int, changed_ns: int) -> list[str]:
    return _names(folder)


def _front_matters(folder: Path) -> Iterator[bytes]:
    """Of the README of each folder that this one lies in, by its own name or through a link."""
    folders = set[str]()  # As text, for each of thousands of small files asks.
    for place in (os.path.abspath(folder), os.path.realpath(folder)):  # noqa: PTH100
        while place not in folders:
            folders.add(place)
            place = os.path.dirname(place)  # noqa: PTH120
    return map(_front_matter, folders)


def _front_matter(folder: Path | str) -> bytes:
    text = _start_of(path) if os.access(path := f"{folder}/README.md", os.R_OK) else b""
    return matter[1] if (matter := _FRONT_MATTER.match(text)) else b""


def _start_of(path: Path | str, count: int = _SEARCHED_BYTES) -> bytes:
    if not os.path.isfile(path):  # noqa: PTH113
        return b""
    with open(path, "rb") as file:  # noqa: PTH123
        return file.read(count).replace(b"\0", b"")  # Which makes UTF-16 searchable too.
