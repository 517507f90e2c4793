"""What a folder in no known layout holds, and the `diagnose` command that would work it out."""

import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from pyspatial.errors import InputError, PyspatialError
from pyspatial.findings import name_some
from pyspatial.formats.layouts.beside import head
from pyspatial.formats.profiles.intrinsics import read_intrinsics
from pyspatial.formats.walk import Search
from pyspatial.io.depth_maps import NATIVE_SUFFIXES, PYTHON_SUFFIXES
from pyspatial.io.paths import natural_key
from pyspatial.model.profile import PROFILE_NAME

_LISTED_FOLDERS, _LISTED_NAMES = 200, 100_000
_ITEMS = Search(lambda format: format.describe or format.recording, profiles=True)
_FRAME_NUMBER = re.compile(r"[0-9]+(?:\.[0-9]+)?(?=.*\.)")
_NUMBERS = (".txt", ".csv", ".tsv", ".json", ".npy", ".npz", ".log", ".traj")
_POSES = re.compile(r"pose|traj|extrinsic|odom|groundtruth|c2w|w2c|transform|\bcam")
_INTRINSICS = re.compile(r"intrinsic|calib|camera.?matrix|\bk\.")
_OTHER_PICTURES = re.compile(r"mask|normal|conf|seg|label|flow|depth|disp")


class _Files(NamedTuple):
    """Those whose names differ in their numbers alone."""

    pattern: str
    first: Path
    number: int

    def __str__(self) -> str:
        return f"{self.pattern} ({self.number:,} files)" if self.number > 1 else self.pattern


def unknown_layout(folder: Path, other_kinds: str = "") -> InputError:
    listing = list(islice(_listing(folder), _LISTED_FOLDERS))
    items = [path.relative_to(folder).as_posix() for place, names in listing for path in _ITEMS.among(place, names)]
    if items:
        message = (
            f"holds {name_some(items, 3)}, and is no dataset itself. Name one of those, or check them all with "
            f"`pyspatial check {shlex.quote(str(folder))}`."
        )
    else:
        found = [files for place, names in listing for files in _by_pattern(folder, place, names)]
        held = name_some(sorted(found, key=lambda files: -files.number), 8) or "no file"
        message = (
            f"is not {other_kinds}a profile or a dataset in a known layout. It holds {held}. {_remedy(folder, found)}"
        )
    return InputError(f"{folder}: {message}", "unknown-layout")


def _listing(folder: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder's names, nearest first, but not those inside an item."""
    pending = [folder]
    for place in pending:
        with suppress(OSError), os.scandir(place) as listing:
            entries = [entry for entry in islice(listing, _LISTED_NAMES) if entry.name[0] != "."]
            yield place, (names := sorted((entry.name for entry in entries), key=natural_key))
            if place not in _ITEMS.among(place, names):
                pending += sorted(place / entry.name for entry in entries if entry.is_dir())


def _by_pattern(root: Path, folder: Path, names: list[str]) -> Iterator[_Files]:
    groups = defaultdict(list)
    for name in names:
        groups[_FRAME_NUMBER.sub("*", name)].append(name)
    for pattern, members in groups.items():
        if (first := folder / members[0]).is_file():
            shown = (folder / pattern if len(members) > 1 else first).relative_to(root).as_posix()
            yield _Files(shown, first, len(members))


def _remedy(folder: Path, found: list[_Files]) -> str:
    depth = max(filter(_is_depth, found), key=lambda files: files.number, default=None)
    pictures = max(filter(_is_color, found), key=lambda files: files.number, default=None)
    tables = [files for files in found if files.first.suffix.lower() in _NUMBERS and files != depth]
    cameras = [files for files in tables if _INTRINSICS.search(files.pattern.lower())]
    named = (files for files in tables if files not in cameras and _POSES.search(files.pattern.lower()))
    unnamed = (files for files in tables if files not in cameras and _begins_with_numbers(files.first))
    if (poses := next(named, None) or next(unnamed, None)) is None:
        return "None of it looks like poses. If they lie elsewhere, give `pyspatial diagnose --poses FILE` them."
    options = {"--poses": poses, "--depth": depth, "--video": pictures}
    words = [word for flag, files in options.items() if files for word in (flag, str(folder / files.pattern))]
    words += ["--intrinsics", intrinsics] if (intrinsics := next(_intrinsics(cameras), None)) else []
    if not (depth or pictures):
        return f"With no depth or pictures, give the file of poses itself: {folder / poses.pattern}."
    command = shlex.join(["pyspatial", "diagnose", *words, "--write", str(folder / PROFILE_NAME)])
    return f"This works out what they mean, so that the folder then opens: `{command}`"


def _is_depth(files: _Files) -> bool:
    suffix, start = files.first.suffix.lower(), head(files.first, 26)
    if suffix == ".png" and start[25:] != b"\x06":  # Its colour type: RGBA may be a packed float.
        return start[24:] == b"\x10\0"  # 16 bits of grey.
    is_named = re.search("depth|disp", files.pattern.lower()) and suffix in (*NATIVE_SUFFIXES, *PYTHON_SUFFIXES, ".zip")
    return bool(is_named) or suffix in (".exr", ".pfm")


def _is_color(files: _Files) -> bool:
    suffix = files.first.suffix.lower()
    are_frames = suffix in (".jpg", ".jpeg", ".png") and files.number > 1 and not _is_depth(files)
    return (are_frames or suffix in (".mp4", ".mov", ".mkv", ".avi")) and not _OTHER_PICTURES.search(
        files.pattern.lower()
    )


def _begins_with_numbers(path: Path) -> bool:
    return path.suffix.lower() in (".npy", ".npz") or len(re.findall(rb"\d\.\d", head(path))) >= 7


def _intrinsics(cameras: list[_Files]) -> Iterator[str]:
    """The depth's before the colour's."""
    for files in sorted(cameras, key=lambda files: "depth" not in files.pattern.lower()):
        with suppress(PyspatialError):
            yield ",".join(f"{value:.7g}" for value in read_intrinsics(files.first)[0][0])
