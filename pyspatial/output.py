"""Safe writing: an output appears whole or not at all, and never in place of an input or a stranger's files."""

import errno
import os
import re
import shutil
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from pyspatial import _native
from pyspatial.errors import InputError, PyspatialError
from pyspatial.findings import name_some


def is_litter(name: str) -> bool:
    """Whether a relative path is one that a file manager leaves behind, and that means nothing."""
    parts = name.split("/")
    return "__MACOSX" in parts or parts[-1].startswith("._") or parts[-1] in (".DS_Store", "Thumbs.db")


def list_files(folder: Path) -> list[str]:
    """Every file and link below `folder`, as sorted relative POSIX paths. Links are not followed."""
    names, pending = [], [""]
    while pending:
        prefix = pending.pop()
        with os.scandir(folder / prefix) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    pending.append(f"{prefix}{entry.name}/")
                else:
                    names.append(prefix + entry.name)
    return sorted(name for name in names if not is_litter(name))


def inside(root: Path, name: str) -> Path:
    """The path of a name that came from a file, refused if it or a link leads out of `root`."""
    path = root / name.replace("\\", "/")
    if "\0" in name or not Path(os.path.realpath(path)).is_relative_to(root.resolve()):
        raise InputError(
            f"{name!r} leads outside {root}. Use a name inside that folder, and a copy in place of a link.",
            "unsafe-path",
        )
    return path


def refuse_overlap(source: Path, destination: Path) -> None:
    """Refuse a destination that is the input, contains it or lies inside it."""
    read, written = source.resolve(), destination.resolve()
    if read.is_relative_to(written) or written.is_relative_to(read):
        raise InputError(
            f"{destination}: overlaps the input {source}, which is never changed. Choose a place outside it.",
            "output-overlaps-input",
        )


@contextmanager
def whole_file(destination: Path) -> Iterator[Path]:
    """Give a path to write, which takes the place of `destination` if the block ends well."""
    if destination.is_dir():
        raise InputError(f"{destination}: is a folder. Give a file's name.", "output-in-the-way")
    destination = destination.resolve()
    with hidden_workspace(destination) as workspace:
        draft = workspace / f"new{destination.suffix}"
        yield draft
        draft.replace(destination)


@contextmanager
def whole_folder(destination: Path, indexed_files: Callable[[Path], Collection[str]]) -> Iterator[Path]:
    """Give an empty folder to fill, which takes the place of `destination` if the block ends well.

    An existing folder is replaced only if `indexed_files(folder)`, the relative paths that its own index
    accounts for, covers every file in it.
    """
    destination = destination.resolve()
    refuse_strangers(destination, indexed_files)
    with hidden_workspace(destination) as workspace:
        draft = workspace / "new"
        draft.mkdir()
        yield draft
        if not destination.exists():
            draft.rename(destination)
            return
        refuse_strangers(destination, indexed_files)  # Files may have arrived during a long run.
        if not _native.exchange_paths(draft, destination):
            destination.rename(workspace / "old")
            draft.rename(destination)


def refuse_strangers(folder: Path, indexed_files: Callable[[Path], Collection[str]]) -> None:
    """Refuse to replace `folder` if it holds a file that its own index does not account for."""
    if not folder.exists():
        return
    if not folder.is_dir():
        raise InputError(f"{folder}: is a file. Give a folder's name.", "output-in-the-way")
    if not (present := list_files(folder)):
        return
    try:
        ours = set(indexed_files(folder))
    except PyspatialError:  # Without a readable index, no file is known to be ours.
        ours = set()
    if strangers := [name for name in present if name not in ours]:
        raise InputError(
            f"{folder}: holds files that this command did not write ({name_some(strangers, 3)}). "
            "Choose a new or empty folder, or move them away.",
            "output-in-the-way",
        )


@contextmanager
def exclusive(lock_path: Path, output: Path) -> Iterator[None]:
    """Hold `lock_path` against other runs aimed at `output`. The system frees it if this one is killed."""
    with lock_path.open("ab") as lock:
        # A run that has just finished may have removed the file between our opening and locking it.
        held = _try_lock(lock) and lock_path.exists()
        if not (held and os.path.samestat(os.fstat(lock.fileno()), lock_path.stat())):
            raise InputError(f"{output}: another run is writing it. Wait for that one to end.", "output-busy")
        yield


@contextmanager
def hidden_workspace(destination: Path) -> Iterator[Path]:
    """A hidden folder beside `destination`, for this run alone and cleared of what a killed one left."""
    workspace = destination.with_name(f".{destination.name}.partial")
    if workspace.is_symlink():
        raise InputError(f"{workspace}: is a link, where a draft must go. Remove it.", "output-in-the-way")
    workspace.mkdir(parents=True, exist_ok=True)
    with exclusive(workspace / "lock", destination):
        _clear(workspace, destination)
        try:
            yield workspace
        except PyspatialError:
            raise
        except Exception as error:
            # A failed write names no file, or a draft that is about to go.
            number = _error_number(error)
            if number and Path(getattr(error, "filename", None) or workspace).is_relative_to(workspace):
                raise OSError(number, os.strerror(number), str(destination)) from error
            raise
        finally:
            _clear(workspace, destination)
            shutil.rmtree(workspace, ignore_errors=True)


def state_folder(out: Path) -> Path:
    """Where a run keeps its journal: beside its output, so that the output is the same however it came about."""
    return out.with_name(f".{out.name}.run")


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
            shutil.rmtree(entry)
        elif entry.name != "lock":
            entry.unlink()


def _try_lock(file: BinaryIO) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True
