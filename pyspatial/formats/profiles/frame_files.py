"""Files that hold one frame each: which there are, and the number or time that each stands for."""

import fnmatch
import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from pyspatial.errors import InputError
from pyspatial.io.depth_maps import DepthFiles, open_archive, stack_files
from pyspatial.io.paths import natural_key
from pyspatial.io.rows import TimeUnit, parse_timestamps_ns
from pyspatial.io.text_lines import read_index_lines
from pyspatial.model.profile import Profile, as_patterns
from pyspatial.output import is_litter
from pyspatial.reads import note_files
from pyspatial.schema import Ints

_DECIMAL = re.compile(r"[0-9]+(?:\.[0-9]+)?")


class IndexedDepth(NamedTuple):
    files: DepthFiles
    rows: Ints
    timestamp_ns: Ints
    absent: list[str]


def read_depth_index(profile: Profile, index: str) -> IndexedDepth:
    listed, stamps = read_index(profile.locate(index), profile.depth.time_unit)
    exists = np.array([path.is_file() for path in listed], bool)
    files = DepthFiles([str(listed[row]) for row in np.flatnonzero(exists)], channel=profile.depth.channel)
    absent = [str(listed[row]) for row in np.flatnonzero(~exists)]
    return IndexedDepth(files, np.flatnonzero(exists), stamps[exists], absent)


def list_depth(profile: Profile) -> DepthFiles:
    """The maps that the index lists, or else that the pattern matches in natural order. None is no error here."""
    spec = profile.depth
    if spec.index:
        return read_depth_index(profile, spec.index).files
    if not spec.archive:
        paths = profile.find(spec.path)
        is_array = len(paths) == 1 and paths[0].suffix.lower() in (".npy", ".npz")
        if is_array and len(stack := stack_files(paths[0], spec.channel)) > 1:
            return stack
        return DepthFiles(list(map(str, paths)), channel=spec.channel)
    if not (archive := profile.locate(spec.archive)).exists():
        return DepthFiles([])
    names = open_archive(archive).names()
    # People zip the folder as often as its files.
    patterns = [prefix + pattern.lower() for pattern in as_patterns(spec.path) for prefix in ("", "*/")]
    members = [
        member
        for member, name in enumerate(names)
        if not is_litter(name) and any(fnmatch.fnmatchcase(name.lower(), pattern) for pattern in patterns)
    ]
    members.sort(key=lambda member: natural_key(names[member]))
    return DepthFiles([names[member] for member in members], archive, members, spec.channel)


def read_index(path: Path, unit: TimeUnit) -> tuple[list[Path], Ints]:
    """The files and times of an index whose lines are `timestamp name`."""
    rows: list[tuple[int, str, str]] = []
    for number, line in enumerate(read_index_lines(path, "an index of frames"), 1):
        cells = re.split(r"[\s,;]+", line.replace('"', "").strip(" \t,;"), maxsplit=1)
        # A title or a header has no file's name beside it, and a damaged row has.
        is_heading = not rows and not cells[0][:1].isdigit() and not re.search(r"\.\w{3,4}$", cells[-1])
        if cells[0][:1] in ("", "#") or is_heading:
            continue
        name = PurePosixPath(cells[-1].replace("\\", "/"))
        if len(cells) < 2 or name.is_absolute() or ".." in name.parts:
            raise InputError(
                f"{path}: line {number}: expected a timestamp and a file inside the dataset, got {line!r:.100}. "
                "Correct the line, or remove it.",
                "bad-index",
            )
        rows.append((number, cells[0], str(name)))
    stamps = parse_timestamps_ns([row[1] for row in rows], unit, place=lambda i: f"{path}: line {rows[i][0]}")
    note_files(files := [path.parent / row[2] for row in rows])
    return files, stamps


def name_timestamps_ns(names: Sequence[str], unit: TimeUnit) -> Ints:
    """The longest number in each file's name, as a time."""
    texts = [max(_DECIMAL.findall(Path(name).stem), key=len, default="") for name in names]
    return parse_timestamps_ns(texts, unit, place=lambda index: f"{names[index]}: its name")
