"""Whether a folder's files have changed, told from their names, sizes and times without reading them."""

import os
import stat
from collections.abc import Iterable, Iterator

from pyspatial.output import is_litter
from pyspatial.reads import digest, recorded
from pyspatial.schema import StrPath


@recorded
def folder_status(path: StrPath) -> str:
    return fingerprint([path])


def fingerprint(paths: Iterable[StrPath], *, status_time: bool = True) -> str:
    """Of files, and of all that lies in folders. Links are followed.

    A move or a new hard link changes the time of a file's status, so leave it out where the command makes those.
    """
    facts = [
        (name, status.st_size, status.st_mtime_ns, status_time and status.st_ctime_ns) if status else name
        for place, path in enumerate(paths)
        for name, status in _statuses(os.fspath(path), str(place), ())
    ]
    return digest(facts)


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
