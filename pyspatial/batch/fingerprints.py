"""Whether an item's files have changed, told from their names, sizes and times without reading them."""

import hashlib
import os
import re
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from pyspatial.errors import PyspatialError
from pyspatial.formats.opening import find_profile
from pyspatial.formats.spatialvid import POSES, depth_path, video_path
from pyspatial.formats.spatialvid_metadata import look_up_clip
from pyspatial.model.profile import Profile, as_patterns
from pyspatial.model.rig import LEFT, RIGHT
from pyspatial.output import is_litter
from pyspatial.schema import StrPath

_LEADS_OUTSIDE = re.compile(rb"""\.\.|[,;"\s](?:[/\\]|[A-Za-z]:)""")


def digest(*facts: object) -> str:
    return hashlib.blake2b(ascii(facts).encode(), digest_size=12).hexdigest()


def stamp_files(paths: Iterable[StrPath], *more: object, status_time: bool = True) -> str:
    """Of files, and of all that lies in folders. Links are followed.

    The time of the last change of status shows a file that was replaced by one of its size and date. A move or
    a new hard link changes it too, so it is left out where the command itself makes those.
    """
    facts = [
        (name, status.st_size, status.st_mtime_ns, status_time and status.st_ctime_ns) if status else name
        for place, path in enumerate(paths)
        for name, status in _statuses(os.fspath(path), str(place), ())
    ]
    return digest(facts, more)


def stamp_item(path: str, *, status_time: bool = True) -> str:
    """Of an item of any kind, with all that it draws on from outside its own folder."""
    place, beside, row = Path(path), list[StrPath](), ""
    try:
        if (place / POSES).exists():
            beside += [video_path(place), depth_path(place)]
            row = stamp_clip_row(path)
        if profile := find_profile(place):
            beside += _outside_profile(profile, place)
        beside += _outside_raw_sequence(place)
    except (PyspatialError, OSError) as error:
        row = str(error)
    return stamp_files([path, *beside], row, status_time=status_time)


def stamp_clip_row(clip: str) -> str:
    """A clip's own row of the metadata, so that adding rows for new clips does not outdate the others."""
    try:
        return str(look_up_clip(Path(clip)) or "")
    except PyspatialError as error:
        return str(error)


def _outside_profile(profile: Profile, place: Path) -> Iterator[StrPath]:
    root, depth, colour = profile.root, profile.depth, profile.colour
    if root != place:
        yield root
    for patterns in (
        *(profile.poses.path, profile.intrinsics.path, depth.archive, depth.path, depth.index),
        *(colour.video, colour.path, colour.index),
    ):
        outside = [pattern for pattern in as_patterns(patterns) if ".." in pattern or Path(pattern).anchor]
        # A clip's are known without a search.
        yield from profile.find(outside) if outside and not (place / POSES).exists() else ()
    yield from (folder / "README.md" for folder in root.resolve().parents[:2])  # It may say non_trainable.


def _outside_raw_sequence(place: Path) -> Iterator[StrPath]:
    indexes = [place / f"{side}_frames.csv" for side in ("left", "right")]
    if any(index.is_file() and _LEADS_OUTSIDE.search(index.read_bytes()) for index in indexes):
        from pyspatial.formats.sequence import read_raw

        recording = read_raw(place)
        yield from (*recording.index(LEFT).rows["path"].drop_nulls(), *recording.index(RIGHT).rows["path"].drop_nulls())


def _statuses(path: str, name: str, above: tuple[tuple[int, int], ...]) -> Iterator[tuple[str, os.stat_result | None]]:
    # pathlib would triple the cost of resuming a run.
    try:
        status = os.stat(path)  # noqa: PTH116
        children = sorted(os.listdir(path)) if stat.S_ISDIR(status.st_mode) else None  # noqa: PTH208
    except OSError:
        yield name, None
        return
    if children is None:
        yield name, status
    elif (identity := (status.st_dev, status.st_ino)) not in above:
        for child in children:
            if not is_litter(child):
                yield from _statuses(f"{path}/{child}", f"{name}/{child}", (*above, identity))
