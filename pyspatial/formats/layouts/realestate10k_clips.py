"""A RealEstate10K camera file with the video or the frames that bear its name, or its YouTube video's.

Its stamps are those of the whole video, and not of a clip that was cut from it.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np

from pyspatial.errors import DataError
from pyspatial.formats.format import Format
from pyspatial.formats.layouts.beside import PICTURES, head, only, pictures_by_row
from pyspatial.formats.realestate10k import WIDTH
from pyspatial.geometry.time import usual_step
from pyspatial.io.paths import name_numbers
from pyspatial.io.rows import read_rows
from pyspatial.io.video import VideoFile
from pyspatial.model.profile import ColourSpec, DepthSpec, PoseSpec, Profile, matching
from pyspatial.reads import note_files
from pyspatial.schema import NS_PER_S, Ints

_VIDEO_ID = re.compile(rb"(?:v=|be/)([\w-]+)")
_MEDIA_FOLDER = re.compile("video|clip|frame|image|rgb|dataset", re.IGNORECASE)
_MOST_MEDIA_FOLDERS = 8
_VIDEO_SUFFIXES = (".mp4", ".mkv", ".webm")


def find_cameras(path: Path) -> Path | None:
    if not path.is_dir():
        return path if _find_media(path) else None
    return (file := only(path.glob("*.txt"))) and find_cameras(file)


def describe(path: Path) -> Profile:
    media, stamps = _find_media(path), read_rows(path, time_unit="us").timestamp_ns
    assert media
    assert stamps is not None
    name = Path(os.path.relpath(media, path.parent)).as_posix()
    pair = _pair_frames if media.is_dir() else _pair_video
    poses, colour = PoseSpec(path.name, format="realestate10k"), pair(path.parent, name, stamps)
    # The pictures' names are read in the depth's unit of time.
    return Profile(path.parent, poses, "realestate10k", depth=DepthSpec(time_unit="us"), colour=colour)


def _find_media(path: Path) -> Path | None:
    url, row, *_ = *head(path).splitlines(), b"", b""
    if len(cells := row.split()) != WIDTH or not cells[0].isdigit():
        return None
    names = [path.stem, *map(bytes.decode, _VIDEO_ID.findall(url))]
    for folder in _media_folders(path.absolute().parent):
        note_files(places := [folder / f"{name}{ending}" for name in names for ending in (*_VIDEO_SUFFIXES, "")])
        if found := next(filter(os.path.isfile, places), None) or next(filter(os.path.isdir, places), None):
            return found
    return None


def _media_folders(folder: Path) -> Iterator[Path]:
    """The file's own, and those in or beside it that are named for media, with any split such as `test` in them."""
    yield folder
    for above in (folder, *folder.parents[:1]):
        with suppress(OSError):
            for name in _named_for_media(above, above.stat().st_mtime_ns):
                yield from (above / name, above / name / folder.name)


@lru_cache(4)
def _named_for_media(folder: Path, changed_ns: int) -> list[str]:
    """The shortest few, as a dataset may have a `clip_N` for each of its thousands of files."""
    with os.scandir(folder) as entries:
        names = [entry.name for entry in entries if _MEDIA_FOLDER.search(entry.name) and entry.is_dir()]
    return sorted(sorted(names), key=len)[:_MOST_MEDIA_FOLDERS]


def _pair_frames(root: Path, folder: str, stamps: Ints) -> ColourSpec:
    paths = matching(root / (pattern := f"{folder}/{PICTURES}"))
    numbers = name_numbers([path.name for path in paths])
    if len(paths) != len(stamps) and numbers is not None and np.isin(numbers * 1000, stamps[stamps > 0]).any():
        return ColourSpec(path=pattern, match="time")
    return pictures_by_row(root, [pattern], len(stamps))


def _pair_video(root: Path, name: str, stamps: Ints) -> ColourSpec:
    times_s = VideoFile.open(root / name).frame_times_s
    if len(times_s) == len(stamps):
        return ColourSpec(video=name)
    first_s, last_s, length_s = stamps[0] / NS_PER_S, stamps[-1] / NS_PER_S, float(times_s[-1])
    slack_s = 1.5 * max(usual_step(stamps) / NS_PER_S, length_s / len(times_s))
    is_cut = abs(length_s - (last_s - first_s)) <= slack_s
    if last_s > first_s and (is_cut or last_s <= length_s + slack_s):
        return ColourSpec(video=name, match="time", time_offset_s=float(first_s) if is_cut else None)
    raise DataError(
        f"{root / name}: has {len(times_s):,} frames over {length_s:.2f} s, and its {len(stamps):,} poses run from "
        f"{first_s:.2f} to {last_s:.2f} s, so it is neither the whole video nor that stretch of it. Give one of those, "
        "or a frame for each pose.",
        "unpaired-pictures",
    )


FORMAT = Format("realestate10k_clip", [["*.mp4", "*.txt"]], (".txt",), find_cameras, describe=describe, is_loose=True)
