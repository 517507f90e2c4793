"""What pyspatial raises. A message gives the place, the facts and the way out."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class PyspatialError(Exception):
    """The root of every error that bad input causes. `code` names it in a JSON report."""

    exit_status = 2

    def __init__(self, message: str, code: str = "bad-input") -> None:
        super().__init__(message)
        self.code = code


class InputError(PyspatialError, ValueError):
    """The call is wrong, or the input cannot be read."""


class DataError(PyspatialError, ValueError):
    """The data was read, and is faulty."""

    exit_status = 1


@contextmanager
def reading(path: Path | str, what: str, *failures: type[Exception]) -> Iterator[None]:
    """Turn a library's failure to read `path` as `what` ("JSON", "a video") into an `InputError`."""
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
            f"{path}: cannot be read as {what}: {cause}. Mend it, or restore it from its source.", "unreadable"
        ) from error
