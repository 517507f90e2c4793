"""Files that hold one frame each: which there are, and the number or time that each stands for."""

import fnmatch
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path, PurePosixPath
from posixpath import normpath, splitext
from typing import NamedTuple

import numpy as np

from pyspatial.errors import InputError
from pyspatial.geometry.time import TimeUnit
from pyspatial.io.depth_maps import DepthFiles, open_archive, stack_files
from pyspatial.io.paths import natural_key
from pyspatial.io.picture import Size
from pyspatial.io.rows import parse_timestamps_ns
from pyspatial.io.text_lines import read_frame_list
from pyspatial.model.profile import DepthSpec, MaskSpec, Profile, as_patterns
from pyspatial.model.trajectory import Trajectory
from pyspatial.output import inside, is_litter
from pyspatial.reads import note_files
from pyspatial.schema import Ints
from pyspatial.spans import spread

_DECIMAL = re.compile(r"[0-9]+(?:\.[0-9]+)?")


class IndexedDepth(NamedTuple):
    files: DepthFiles
    rows: Ints
    timestamp_ns: Ints
    absent: list[str]


class NamedFiles(NamedTuple):
    paths: list[str]
    rows: Ints
    """Of the poses whose files these are."""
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
    files = replace(list_files(profile, spec), channel=spec.channel)
    if len(files) == 1 and not files.archive and (path := Path(files.names[0])).suffix.lower() in (".npy", ".npz"):
        return stack if len(stack := stack_files(path, spec.channel)) > 1 or spec.channel else files
    return files


def list_files(profile: Profile, spec: DepthSpec | MaskSpec) -> DepthFiles:
    """What the pattern matches, on the disk or in the archive."""
    if not spec.archive:
        return DepthFiles(list(map(str, profile.find(spec.path))))
    if not (archive := profile.locate(spec.archive)).exists():
        return DepthFiles([])
    names = open_archive(archive).names()
    # People zip the folder as often as its files.
    patterns = [fnmatch.translate(prefix + each.lower()) for each in as_patterns(spec.path) for prefix in ("", "*/")]
    matches = re.compile("|".join(patterns) or "$^").match
    members = [member for member, name in enumerate(names) if matches(name.lower()) and not is_litter(name)]
    members.sort(key=lambda member: natural_key(names[member]))
    return DepthFiles([names[member] for member in members], archive, members)


def common_size(files: DepthFiles) -> Size | None:
    """The width and height that most of a few maps have, so that one odd map does not put the rest in the wrong."""
    store = files.store()
    for count in (3, 32):
        sample = spread(range(len(files)), count)
        if shapes := [depth.shape for depth in store.read_many(sample) if depth is not None]:
            height, width = max(shapes, key=shapes.count)
            return width, height
    return None


def named_files(profile: Profile, spec: DepthSpec | MaskSpec, poses: Trajectory, stream: str) -> NamedFiles:
    """Each pose's file: the one that its format lists, or the one that `spec.name` makes of its picture's name."""
    names = poses.files.get(stream, [])
    if spec.name:
        template, images = spec.name, poses.image or []
        names = [template.replace("{stem}", PurePosixPath(image).stem).replace("{image}", image) for image in images]
    return find_named(map(profile.locate, as_patterns(spec.folder)), names)


def find_named(folders: Iterable[Path], names: Sequence[str | None], *, pictures: bool = False) -> NamedFiles:
    """The files of these names, in the first of the folders that holds any.

    `images/a.png` is also `a.png` in a folder such as `images_4`. NeRF's names leave out a picture's suffix, and
    smaller copies may have another one.
    """
    listed = {row: name for row, name in enumerate(names) if name}
    for folder in filter(Path.is_dir, folders):
        for spelled in _spellings(folder, list(listed.values()), pictures):
            note_files(folder / name for name in spelled)
            if any(exists := [os.path.isfile(folder / name) for name in spelled]):  # noqa: PTH113 (a name may be no path)
                paths = [str(inside(folder, name)) for name in spelled]
                absent = [path for path, is_there in zip(paths, exists, strict=True) if not is_there]
                return NamedFiles(list(compress(paths, exists)), np.array(list(compress(listed, exists))), absent)
    return NamedFiles([], np.empty(0, np.int64), [])


def _spellings(folder: Path, names: list[str], pictures: bool) -> Iterator[list[str]]:
    heads, _, tails = zip(*(normpath(name).partition("/") for name in names), strict=True) if names else ((), (), ())
    is_smaller = folder.name.endswith(("_2", "_4", "_8"))
    is_copy = len(set(heads)) == 1 and all(tails) and (folder.name.startswith(heads[0]) or is_smaller)
    for base in [names, list(tails)][: 1 + is_copy]:
        yield base
        if pictures:
            yield [f"{name}.png" for name in base]
            yield from ([splitext(name)[0] + suffix for name in base] for suffix in (".png", ".jpg"))


def read_index(path: Path, unit: TimeUnit) -> tuple[list[Path], Ints]:
    """The files and times of an index whose lines are `timestamp name`."""
    for line, time, name in (rows := read_frame_list(path)):
        if not name or name.startswith("/") or ".." in name.split("/"):
            raise InputError(
                f"{path}: line {line}: expected a timestamp and a file inside the dataset, got "
                f"{f'{time} {name}'.strip()!r:.100}. Correct the line, or remove it.",
                "bad-index",
            )
    stamps = parse_timestamps_ns([row[1] for row in rows], unit, place=lambda i: f"{path}: line {rows[i][0]}")
    note_files(files := [path.parent / row[2] for row in rows])
    return files, stamps


def name_timestamps_ns(names: Sequence[str], unit: TimeUnit) -> Ints:
    """The longest number in each file's name, as a time. One that all names share, such as a video's, is none."""
    numbers = [_DECIMAL.findall(Path(name).stem) for name in names]
    shared = set(numbers[0]).intersection(*numbers) if len(names) > 1 else set()
    texts = [max(each, key=lambda text: (text not in shared, "." in text, len(text)), default="") for each in numbers]
    return parse_timestamps_ns(texts, unit, place=lambda index: f"{names[index]}: its name")
