"""Optional dependencies, imported late."""

from collections.abc import Iterator
from contextlib import contextmanager

from pyspatial.errors import InputError


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Wrap the import of an optional package, so that its absence names the extra that brings it."""
    try:
        yield
    except ImportError as error:
        raise InputError(
            f"{purpose} needs the '{extra}' extra ({error}). In pyspatial's checkout, run: pip install '.[{extra}]'",
            "missing-extra",
        ) from error
