"""What pyspatial raises. A message gives the place, the facts and the way out."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from pyspatial.reads import note_files

_COMMAND_OR_FLAG = re.compile(r"`[^`]*`|(?<![^\s(])--([a-z][a-z-]*(?: fx,fy,cx,cy| WxH| FILE| MS)?)")
_SWITCHES = ("overwrite", "trim", "link", "quick", "videos", "media", "body", "png", "by-frame", "all-pairs", "correct")
_KEYWORDS = {
    "intrinsics fx,fy,cx,cy": "intrinsics=(fx, fy, cx, cy)",
    "size WxH": "size=(width, height)",
    "from": "format=",
    "topic": "topics=",
    "spec": "specs=",
    "pair-within": "pair_within_ms=",
    **{switch: f"{switch.replace('-', '_')}=True" for switch in _SWITCHES},
}
_on_command_line = False


class PyspatialError(Exception):
    """The root of every error that bad input causes. `code` names it in a JSON report.

    Its message is written with the command line's flags, and a Python caller reads keywords in their place.
    """

    exit_status = 2

    def __init__(self, message: str, code: str = "bad-input") -> None:
        super().__init__(message)
        self.code = code

    def __str__(self) -> str:
        return self.args[0] if _on_command_line else _COMMAND_OR_FLAG.sub(_as_keyword, self.args[0])


class InputError(PyspatialError, ValueError):
    """The call is wrong, or the input cannot be read."""


class DataError(PyspatialError, ValueError):
    """The data was read, and is faulty."""

    exit_status = 1


def system_error(error: OSError | MemoryError, path: Path | str) -> InputError:
    if isinstance(error, MemoryError):
        return InputError(f"{path}: needs more memory than this process may use. Raise its limit.", "too-large")
    cause = f"{error.filename or path}: {error.strerror or error}"
    return InputError(f"{cause}. Check the path, its permissions and free space.", "system-error")


def _as_keyword(match: re.Match[str]) -> str:
    if not match[1]:
        return match[0]
    flag = match[1].partition(" ")[0]
    name = flag.removeprefix("no-").replace("-", "_")
    return _KEYWORDS.get(match[1]) or _KEYWORDS.get(flag) or f"{name}={'False' * flag.startswith('no-')}"


@contextmanager
def naming_flags() -> Iterator[None]:
    """While a command runs, in all of its threads."""
    global _on_command_line
    before, _on_command_line = _on_command_line, True
    try:
        yield
    finally:
        _on_command_line = before


def option_name(flag: str, keyword: str) -> str:
    """For an option whose keyword is not that of the same flag elsewhere."""
    return flag if _on_command_line else keyword


@contextmanager
def advising(remedies: Mapping[str, str]) -> Iterator[None]:
    """The readers advise the options of `convert`. Another caller says what stands for each."""
    try:
        yield
    except PyspatialError as error:
        for flag, remedy in remedies.items():
            error.args = (error.args[0].replace(f" {flag}", f" {remedy}"),)
        raise


@contextmanager
def reading(path: Path | str, what: str, *failures: type[Exception]) -> Iterator[None]:
    """Turn a library's failure to read `path` as `what` ("JSON", "a video") into an `InputError`."""
    note_files([path])
    expected: tuple[type[Exception], ...] = (OSError, ValueError, EOFError, *failures)
    try:
        yield
    except PyspatialError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"{path}: no such file. Check the path, or restore it.", "missing-file") from error
    except expected as error:
        cause = str(getattr(error, "strerror", None) or error).rstrip(".")
        raise InputError(
            f"{path}: cannot be read as {what}: {cause}. Restore it from its source, or correct that.", "unreadable"
        ) from error
