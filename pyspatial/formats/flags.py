"""What a dataset says about its own use. No format fixes where, so the likely places are all searched."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pyspatial.model.profile import Profile

_FLAG = re.compile(rb"""(non[_-]trainable|production[_-]certified)["']?\s*[:=]\s*["']?(true|yes|1|false|no|0)\b""")
_TAG = re.compile(
    rb"""(?:^\s*(?:-\s*)?["']?|[\[,]\s*["']?|^tags\s*:(?:.*?\s)?["']?|")non[_-]trainable["']?\s*(?:[],#}]|$)""",
    re.MULTILINE,
)
"""The word as a value, in YAML or JSON."""
_FRONT_MATTER = re.compile(rb"\A\W*?---[ \t\r]*\n(.*?)^---", re.DOTALL | re.MULTILINE)
_SEARCHED_BYTES, _COMMENT_BYTES = 1 << 20, 1 << 12
_SEARCHED_FILES = 64
"""Of the JSON files beside the data, which may be one for each frame. Those without a number come first."""


@dataclass(frozen=True)
class Flags:
    """None where nothing is said. Where places disagree, the more cautious one holds."""

    non_trainable: bool | None
    production_certified: bool | None


def find_flags(profile: Profile) -> Flags:
    non_trainable = [] if profile.non_trainable is None else [profile.non_trainable]
    certified: list[bool] = []
    for text in _texts(profile):
        # Searching for a plain word first is many times faster than the patterns are.
        if b"trainable" not in (lower := text.lower()) and b"certified" not in lower:
            continue
        non_trainable += [True] if _TAG.search(lower) else []
        for name, value in _FLAG.findall(lower):
            (non_trainable if name.startswith(b"non") else certified).append(value in (b"true", b"yes", b"1"))
    return Flags(max(non_trainable, default=None), min(certified, default=None))


def _texts(profile: Profile) -> Iterator[bytes]:
    """The package's own files and its QC folder's, and the front matter of the README of its dataset."""
    root = profile.root.absolute()
    beside = sorted(root.glob("*.json"), key=lambda path: (any(map(str.isdigit, path.name)), path.name))
    yield from map(_start_of, (*beside[:_SEARCHED_FILES], *root.glob("[Qq][Cc]/**/*.json"), root / "profile.toml"))
    if not profile.poses.one_per_file:
        yield from (_start_of(path, _COMMENT_BYTES) for path in profile.find(profile.poses.path)[:1])
    for folder in (root, *root.resolve().parents[:2]):
        if matter := _FRONT_MATTER.match(_start_of(folder / "README.md")):
            yield matter[1]


def _start_of(path: Path, count: int = _SEARCHED_BYTES) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(count).replace(b"\0", b"")  # Which makes UTF-16 searchable too.
