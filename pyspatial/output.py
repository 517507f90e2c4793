"""Safe writing: an output appears whole or not at all, and never in place of an input or of somebody's work.

    origin = Origin("convert", source, overwrite=overwrite)
    with whole_folder(out, ["scene_meta.json", "images/*.jpg"], origin) as draft:
        ...

A file is replaced only by its own bytes, or if it bears the seal of the same origin. The seal is in the digits of its
modification time below the millisecond: a checksum of the origin, the size and the rest of that time. So it suits any
format, fixed ones too, leaves the bytes the same wherever they were made, costs no reading, and is broken by any edit.
Where a copy or a file system drops those digits, the file merely counts as somebody's.
"""

import errno
import fnmatch
import os
import re
import shutil
import stat
import sys
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from pathlib import Path

from pyspatial import _native
from pyspatial.errors import InputError, PyspatialError
from pyspatial.findings import name_some
from pyspatial.reads import note_files

_TICK_NS = 100 if sys.platform == "win32" else 1
_SEAL_TICKS = 1_000_000
_FLUSHED_TOGETHER = 32
"""Flushes that wait together share one commit of the file system's journal."""
_BLOCK_BYTES = 1 << 20
_LOCK = "lock"

IsSame = Callable[[Path, Path], bool]


class DropDraft(Exception):  # noqa: N818 (it is no error)
    """Ends the block of a `whole_folder` with nothing written, so that an earlier output stays."""


class Origin:
    """The command that makes an output, and what it makes it from. Options that only vary the output are no part.

    With `overwrite` the output also replaces files that were edited or came from elsewhere, but never a source.
    """

    def __init__(self, command: str, *sources: str | os.PathLike[str], overwrite: bool = False) -> None:
        self.command, self.overwrite = command, overwrite
        self.sources = sorted({resolved(source) for source in sources})
        self._key = zlib.crc32(os.fsencode("\0".join([command, *map(str, self.sources)])))

    def seal(self, output: Path) -> None:
        """Mark a file, or each file in a folder, as made here."""
        self.seal_files(path for _, path in _files(output))

    def seal_files(self, paths: Iterable[str]) -> None:
        for path in paths:
            status = os.lstat(path)
            if stat.S_ISREG(status.st_mode) and status.st_nlink == 1:  # A hard link's time is the input's too.
                with suppress(PermissionError):  # Some mounts let nobody set times.
                    os.utime(path, ns=(status.st_atime_ns, self._sealed_time_ns(status)))

    def has_sealed(self, status: os.stat_result) -> bool:
        return status.st_mtime_ns == self._sealed_time_ns(status)

    def _sealed_time_ns(self, status: os.stat_result) -> int:
        coarse = status.st_mtime_ns // (_SEAL_TICKS * _TICK_NS)
        # To make a file read-only is to ask that it stays, so that breaks the seal too.
        facts = b"%d %d %d" % (coarse, status.st_size, status.st_mode & stat.S_IWUSR)
        checksum = zlib.crc32(facts, self._key)
        return (coarse * _SEAL_TICKS + 1 + checksum % (_SEAL_TICKS - 1)) * _TICK_NS  # Never a round time.


@contextmanager
def whole_file(destination: Path, origin: Origin) -> Iterator[Path]:
    """Give a path to write, which takes the place of `destination` if the block ends well."""
    with whole_files([destination], origin) as [draft]:
        yield draft


@contextmanager
def whole_files(destinations: Sequence[Path], origin: Origin) -> Iterator[list[Path]]:
    """As `whole_file`, for files that belong together: if one may not be replaced, none is."""
    for destination in destinations:
        if destination.exists() and not destination.is_file():
            raise InputError(f"{destination}: is a folder or a device. Give a file's name.", "output-in-the-way")
        for source in filter(Path.is_file, origin.sources):
            refuse_overlap(source, destination)
    with ExitStack() as stack:
        drafts = {
            place: stack.enter_context(hidden_workspace(place)) / f"new{place.suffix}"
            for place in map(resolved, destinations)
        }
        yield list(drafts.values())
        for destination, draft in zip(destinations, drafts.values(), strict=True):
            _refuse_loss(destination, draft, origin)
        for place, draft in drafts.items():
            origin.seal(draft)
            _swap(draft, place, draft.parent)


@contextmanager
def whole_folder(destination: Path, layout: Collection[str], origin: Origin) -> Iterator[Path]:
    """Give an empty folder to fill, which takes the place of `destination` if the block ends well.

    `layout` has a pattern for every file that the command can write, under any options. `*` also matches `/`. A folder
    that holds anything else is refused before the work starts, with `overwrite` too.
    """
    for source in origin.sources:
        refuse_overlap(source, destination)
    destination = resolved(destination)
    refuse_strangers(destination, layout)
    with hidden_workspace(destination) as workspace, suppress(DropDraft):
        (draft := workspace / "new").mkdir()
        yield draft
        origin.seal(draft)
        replace_parts(destination, draft, {"": layout}, origin)


def replace_parts(
    destination: Path,
    draft: Path,
    layouts: Mapping[str, Collection[str]],
    origin: Origin,
    is_same: IsSame | None = None,
) -> None:
    """Put these parts of a sealed draft in place, or none if one is refused. A part that the draft lacks is removed.

    The part "" is the whole. The caller holds the destination's `hidden_workspace`. `is_same(old, new)` recognises a
    file that says what its replacement does, in other bytes.
    """
    destination = resolved(destination)
    for part, layout in layouts.items():
        if not (draft / part).is_file():
            refuse_strangers(destination / part, layout)  # Files may have arrived during a long run.
        _refuse_loss(destination / part, draft / part, origin, is_same)
    for part in layouts:
        if (draft / part).exists():
            _swap(draft / part, destination / part, _workspace_of(destination))
        else:
            shutil.rmtree(destination / part)


def resolved(path: str | os.PathLike[str]) -> Path:
    try:
        return Path(path).resolve()
    except RuntimeError as error:  # Before Python 3.13.
        raise InputError(f"{path}: its links run in a circle. Remove one of them.", "system-error") from error


def refuse_overlap(source: Path, destination: Path) -> None:
    """Refuse a destination that is the input, contains it or lies inside it."""
    read, written = resolved(source), resolved(destination)
    if read.is_relative_to(written) or written.is_relative_to(read):
        raise InputError(
            f"{destination}: overlaps the input {source}, which is never changed. Choose a place outside it.",
            "output-overlaps-input",
        )


def refuse_strangers(folder: Path, layout: Collection[str]) -> None:
    """Refuse to replace `folder` if it holds a file that matches no pattern of `layout`."""
    if not folder.exists():
        return
    if not folder.is_dir():
        raise InputError(f"{folder}: is a file. Give a folder's name.", "output-in-the-way")
    fits = re.compile("|".join(map(fnmatch.translate, layout)) or "$").match
    if strangers := _first(name for name, _ in _files(folder) if not fits(name)):
        raise InputError(
            f"{folder}: holds files that this command did not write ({strangers}), and that not even --overwrite "
            "deletes. Choose a new or empty folder, or move them away.",
            "output-in-the-way",
        )


def _refuse_loss(output: Path, draft: Path, origin: Origin, is_same: IsSame | None = None) -> None:
    """Refuse to let `draft` replace a file or folder that holds something which could not be made again."""
    is_input = any(place.is_relative_to(source) for source in origin.sources for place in _places(output))
    if not output.exists() or (origin.overwrite and not is_input):
        return

    def is_lost(name: str, path: str) -> bool:
        status = os.lstat(path)
        is_placeholder = not name and not status.st_size and status.st_mode & stat.S_IWUSR  # As `mktemp` leaves.
        if is_placeholder or origin.has_sealed(status) or _same_bytes(old := Path(path), new := draft / name):
            return False
        return not (is_same and is_same(old, new))

    if not (lost := _first(name or output.name for name, path in _files(output.resolve()) if is_lost(name, path))):
        return
    if is_input:
        raise InputError(
            f"{output}: is among the files of the input, which are never changed. Choose a new name.",
            "output-overlaps-input",
        )
    raise InputError(
        f"{output}: {f'holds files ({lost}) that' if output.is_dir() else 'is a file that'} this command did not write "
        "from this source, or that changed since. Choose another place, or give --overwrite.",
        "output-in-the-way",
    )


def _swap(draft: Path, destination: Path, workspace: Path) -> None:
    """Put a file or folder in its place in one step, with the modes of what it replaces.

    `workspace` is from `hidden_workspace`. A first output is not flushed, as a power cut can take nothing from it.
    """
    if not destination.exists():
        draft.rename(destination)
        return
    with ThreadPoolExecutor(_FLUSHED_TOGETHER) as pool:
        pairs = ((Path(path), destination / name) for name, path in _entries(draft))
        while some := list(islice(pairs, 32 * _FLUSHED_TOGETHER)):
            list(pool.map(_prepare_to_replace, *zip(*some, strict=True)))
    if draft.is_file():
        draft.replace(destination)
        return
    draft = draft.rename(workspace / "new")  # There, what is left of the old output is never taken for a draft.
    if not _native.exchange_paths(draft, destination):
        destination.rename(workspace / "old")
        draft.rename(destination)
    _clear(workspace, destination)


@contextmanager
def exclusive(lock_path: Path, output: Path) -> Iterator[None]:
    """Hold `lock_path` against other runs aimed at `output`. The system frees it if this one is killed."""
    from filelock import FileLock, Timeout

    try:
        held = FileLock(lock_path).acquire(blocking=False)
    except (Timeout, FileNotFoundError) as error:  # The second: a run that is just ending took the folder away.
        raise InputError(f"{output}: another run is writing it. Wait for that one to end.", "output-busy") from error
    with held:
        try:
            yield
        finally:
            if sys.platform != "win32":  # There an open file cannot go, and filelock removes it once it is closed.
                lock_path.unlink(missing_ok=True)


@contextmanager
def hidden_workspace(destination: Path) -> Iterator[Path]:
    """A hidden folder beside `destination`, for this run alone and cleared of what a killed one left."""
    workspace = _workspace_of(destination)
    if workspace.is_symlink():
        raise InputError(f"{workspace}: is a link, where a draft must go. Remove it.", "output-in-the-way")
    workspace.mkdir(parents=True, exist_ok=True)
    try:
        with exclusive(workspace / _LOCK, destination):
            _clear(workspace, destination)
            try:
                yield workspace
            finally:
                _clear(workspace, destination)
    except PyspatialError:
        raise
    except Exception as error:
        # A failed write names no file, or a draft that has gone.
        number = _error_number(error)
        if number and Path(getattr(error, "filename", None) or workspace).is_relative_to(workspace):
            raise OSError(number, os.strerror(number), str(destination)) from error
        raise
    finally:
        with suppress(OSError):  # It stays if another run's lock is in it.
            workspace.rmdir()


def _workspace_of(destination: Path) -> Path:
    return destination.with_name(f".{destination.name}.partial")


def state_folder(out: Path) -> Path:
    """Where a run keeps its journal: beside its output, so that the output is the same however it came about."""
    return out.with_name(f".{out.name}.run")


def is_litter(name: str) -> bool:
    """Whether a relative path is one that a file manager leaves behind, and that means nothing."""
    parts = name.split("/")
    return "__MACOSX" in parts or parts[-1].startswith("._") or parts[-1] in (".DS_Store", "Thumbs.db")


def list_files(folder: Path) -> list[str]:
    """Every file and link below `folder`, as sorted relative POSIX paths. Links are not followed."""
    return sorted(name for name, _ in _files(folder))


def inside(root: Path, name: str) -> Path:
    """The path of a name that came from a file, refused if it leads out of `root`, also by a linked folder.

    The file itself may be a link, as all are in a Hugging Face cache.
    """
    path = root / name.replace("\\", "/")
    is_linked_file = "\0" not in name and path.is_symlink() and (path.is_file() or not path.exists())
    if "\0" in name or not Path(os.path.realpath(path.parent if is_linked_file else path)).is_relative_to(
        root.resolve()
    ):
        raise InputError(f"{name!r} leads outside {root}. Use a name inside that folder.", "unsafe-path")
    note_files([path])
    return path


def _entries(root: Path, folders: bool = True) -> Iterator[tuple[str, str]]:
    """The relative name and the path of `root` and all below it, as a stream: there may be millions."""
    is_folder = root.is_dir()
    if folders or not is_folder:
        yield "", str(root)
    pending = [("", str(root))] if is_folder else []
    while pending:
        prefix, folder = pending.pop()
        with os.scandir(folder) as entries:
            for entry in entries:
                if is_folder := entry.is_dir(follow_symlinks=False):
                    pending.append((f"{prefix}{entry.name}/", entry.path))
                if (folders or not is_folder) and not is_litter(prefix + entry.name):
                    yield prefix + entry.name, entry.path


def _files(root: Path) -> Iterator[tuple[str, str]]:
    return _entries(root, folders=False)


def _first(names: Iterable[str]) -> str:
    """Three of them at most, without the search for the rest."""
    first = list(islice(names, 4))
    return name_some(sorted(first[:3])) + " and more" * (len(first) > 3)


def _places(output: Path) -> tuple[Path, Path]:
    """Where a file is named and where it lies, which differ for a link."""
    return output.parent.resolve() / output.name, output.resolve()


def _same_bytes(first: Path, second: Path) -> bool:
    # `filecmp` remembers its answers by path, size and time, and every draft has the same path.
    if not (first.is_file() and second.is_file() and first.stat().st_size == second.stat().st_size):
        return False
    if first.samefile(second):
        return True
    with first.open("rb") as one, second.open("rb") as other:
        return all(block == other.read(_BLOCK_BYTES) for block in iter(lambda: one.read(_BLOCK_BYTES), b""))


def _prepare_to_replace(new: Path, old: Path) -> None:
    """Flush `new` to the disk, so that a power cut leaves one of the two, and give it the mode of `old`."""
    if (is_file := new.is_file()) and new.stat().st_nlink > 1:  # It is the input's own file.
        return
    if sys.platform != "win32" or (is_file and os.access(new, os.W_OK)):  # Windows flushes only what it can write.
        descriptor = os.open(new, os.O_RDWR if sys.platform == "win32" else os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    if old.is_file() if is_file else old.is_dir():
        shutil.copymode(old, new)


def _error_number(error: Exception) -> int | None:
    """polars wraps the system's errors in its own, and forgets the number of one in a Parquet footer."""
    if wrapped := re.search(r"\(os error (\d+)\)", str(error)):
        return int(wrapped[1])
    return errno.EIO if "thrift: transport error" in str(error) else getattr(error, "errno", None)


def _clear(workspace: Path, destination: Path) -> None:
    # Where paths cannot be exchanged in one step, a run may have stopped between its two renames.
    if (workspace / "old").exists() and not destination.exists():
        (workspace / "old").rename(destination)
    for entry in workspace.iterdir():
        if entry.is_dir():
            _remove_folder(entry)
        elif entry.name != _LOCK:
            entry.unlink()


def _remove_folder(folder: Path) -> None:
    try:
        shutil.rmtree(folder)
    except PermissionError:  # A part of the earlier output was read-only.
        for below, _, _ in os.walk(folder):
            Path(below).chmod(stat.S_IRWXU)
        shutil.rmtree(folder)
