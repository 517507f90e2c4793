"""What a piece of work reads, noted as it goes, so that a later run can tell whether it would read the same.

`errors.reading` notes each file. A reader has more to do in two cases: `note_files` for a file that it looks for or
hands to native code, and `@recorded` for a search, or a look-up of one part of a file that many items share.
"""

import functools
import hashlib
import importlib
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")
Question = tuple[str, ...]
"""A recorded function's name, then its arguments as text. The first is an absolute path."""

_look_ups: dict[str, Callable[..., Any]] = {}
_answers: dict[Question, str] | None = None
"""One for the process, as the work has threads of its own."""
_passed_over: tuple[str, ...] = ()
_is_looking_up = ContextVar("is_looking_up", default=False)


@contextmanager
def recording(passed_over: Iterable[str]) -> Iterator[dict[Question, str]]:
    """Give the questions asked in the block, each with a digest of its first answer, but for files in `passed_over`."""
    global _answers, _passed_over
    _answers, _passed_over = {}, tuple(folder + os.sep for folder in passed_over)
    try:
        yield _answers
    finally:
        _answers = None


def recorded(look_up: Callable[Arguments, Answer]) -> Callable[Arguments, Answer]:
    """Note a function's answer in place of the files that it reads. It takes a path, and then any further text."""
    name = f"{look_up.__module__}:{look_up.__name__}"
    _look_ups[name] = look_up

    @functools.wraps(look_up)
    def ask(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Answer:
        if (answers := _answers) is None or _is_looking_up.get():
            return look_up(*arguments, **keywords)
        path, *more = map(str, arguments)
        question, token = (name, _absolute(path), *more), _is_looking_up.set(True)
        try:
            answer = look_up(*arguments, **keywords)
            answers.setdefault(question, digest(answer))
            return answer
        except ValueError:
            answers.setdefault(question, "failed")
            raise
        finally:
            _is_looking_up.reset(token)

    return ask


def note_files(paths: Iterable[str | os.PathLike[str]], status: Callable[[str], object] | None = None) -> None:
    """Note files before they are read, or that they are absent. Outside `recording` this costs nothing."""
    for path in map(_absolute, paths) if _answers is not None else ():
        if not os.path.normpath(f"{path}/_").startswith(_passed_over):
            (status or file_status)(path)


@recorded
def file_status(path: str | os.PathLike[str]) -> tuple[int, ...] | None:
    """The time of the last change of status shows a file that was replaced by one of its size and date.

    A hard link changes that time too, so a file that has one goes by its inode instead.
    """
    try:
        status = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return None
    if stat.S_ISDIR(status.st_mode):
        return ()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns if status.st_nlink == 1 else status.st_ino


def ask_again(question: Question) -> str:
    """The digest of today's answer."""
    name, path, *more = question
    try:
        if name not in _look_ups and name.startswith("pyspatial."):
            importlib.import_module(name.partition(":")[0])
        return digest(_look_ups[name](Path(path), *more))
    except (ValueError, OSError, ImportError, KeyError):
        return "failed"


def digest(*facts: object) -> str:
    return hashlib.blake2b(ascii(facts).encode(), digest_size=12).hexdigest()


def _absolute(path: str | os.PathLike[str]) -> str:
    return str(Path(path).absolute())
