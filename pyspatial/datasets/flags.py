"""What a dataset says about its own use. No format fixes where, so the likely places are all searched."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pyspatial.datasets.profile import Profile

_FLAG = re.compile(rb"""(non[_-]trainable|production[_-]certified)["']?\s*:\s*["']?(true|false)""", re.IGNORECASE)
_TAG = re.compile(
    rb"""(?:^\s*-\s*["']?|^tags\s*:.*?[\[,\s]["']?|")non[_-]trainable["']?\s*(?:[],#}]|$)""",
    re.IGNORECASE | re.MULTILINE,
)
"""The word as a value, in YAML or JSON."""
_FRONT_MATTER = re.compile(rb"\A\W*?---[ \t\r]*\n(.*?)^---", re.DOTALL | re.MULTILINE)
_SEARCHED_BYTES = 1 << 20
_SEARCHED_FILES = 64


@dataclass(frozen=True)
class Flags:
    """None where nothing is said. Where places disagree, the more cautious one holds."""

    non_trainable: bool | None
    production_certified: bool | None


def find_flags(profile: Profile) -> Flags:
    non_trainable = [] if profile.non_trainable is None else [profile.non_trainable]
    certified: list[bool] = []
    for text in _texts(profile.root.absolute()):
        # Searching for a plain word first is many times faster than the patterns are.
        if b"trainable" not in (lower := text.lower()) and b"certified" not in lower:
            continue
        non_trainable += [True] if _TAG.search(text) else []
        for name, value in _FLAG.findall(lower):
            (non_trainable if name.startswith(b"non") else certified).append(value == b"true")
    return Flags(max(non_trainable, default=None), min(certified, default=None))


def _texts(root: Path) -> Iterator[bytes]:
    """The JSON files of the package and its QC folder, and the front matter of the README of its dataset."""
    for folder_files in (root.glob("*.json"), root.glob("[Qq][Cc]/**/*.json")):
        yield from map(_start_of, itertools.islice(folder_files, _SEARCHED_FILES))
    for folder in (root, *root.resolve().parents[:2]):
        if matter := _FRONT_MATTER.match(_start_of(folder / "README.md")):
            yield matter[1]


def _start_of(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(_SEARCHED_BYTES)
