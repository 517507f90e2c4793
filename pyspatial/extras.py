"""What is imported late: optional dependencies, and modules that are slow to load."""

import importlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from pyspatial.errors import InputError


def late(module: str, function: str) -> Callable[..., Any]:
    """For a table's entry whose module needs polars or PyAV, which take longer to load than a small job to run."""

    def call(*arguments: object, **options: object) -> Any:
        return getattr(importlib.import_module(f"pyspatial.{module}"), function)(*arguments, **options)

    return call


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
