"""What is done for one item. It is the same here, in a worker process and on a cluster."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from pyspatial.batch.discovery import Item
from pyspatial.errors import PyspatialError
from pyspatial.findings import Finding, Report

_MAY_PASS = {"unreadable", "system-error", "output-busy", "output-in-the-way", "missing-extra", "bad-write"}
"""Faults that may lie in the machine or the moment. An item that has one is tried again by the next run."""
_PATIENCE_S = 600


class Outcome(NamedTuple):
    stamp: str | None
    """Of the options, the input and the output. None if the outcome is not to be used again."""
    summary: bytes | None
    """JSON: the kind, details, metrics and findings. None if the earlier outcome still holds."""


@dataclass(frozen=True)
class Job:
    """Its functions are sent to other processes, so they are a module's own, or partials of such."""

    key: str
    """Stands for the command and its options."""
    work: Callable[[Item], Report]
    stamp_input: Callable[[Item], str]
    stamp_output: Callable[[Item], str] | None = None

    def stamp(self, item: Item, of_input: str) -> str:
        return f"{self.key} {of_input} {self.stamp_output and self.stamp_output(item)}"

    def is_done(self, item: Item, stamp: str) -> bool:
        return stamp == self.stamp(item, self.stamp_input(item))

    def do(self, item: Item) -> Outcome:
        """Nothing that an item raises gets past this."""
        try:
            of_input = self.stamp_input(item)  # First, so that a change during the work shows next time.
            if item.stamp and item.stamp == self.stamp(item, of_input):
                return Outcome(item.stamp, None)
            report = self._work_when_free(item)
            lasts = _MAY_PASS.isdisjoint(finding.code for finding in report.findings)
            return Outcome(self.stamp(item, of_input) if lasts else None, summarise(report))
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # A panic in Rust is no Exception.
            return failure(as_finding(error, item.path))

    def _work_when_free(self, item: Item) -> Report:
        """A cluster's worker may still be writing this item for a run that was killed."""
        deadline = time.monotonic() + _PATIENCE_S
        while True:
            try:
                return self.work(item)
            except PyspatialError as error:
                if error.code != "output-busy" or time.monotonic() > deadline:
                    raise
            time.sleep(0.5)


def as_finding(error: BaseException, path: str) -> Finding:
    if isinstance(error, PyspatialError):
        return Finding.from_error(error)
    if isinstance(error, OSError):
        cause = f"{error.filename or path}: {error.strerror or error}"
        return Finding("system-error", "error", f"{cause}. Check the path, its permissions and free space.")
    message = f"{path}: pyspatial failed with {type(error).__name__}: {error}. Run this item alone to see where."
    return Finding("crashed", "error", message)


def failure(finding: Finding) -> Outcome:
    return Outcome(None, summarise(Report(Path(), "", findings=[finding])))


def summarise(report: Report) -> bytes:
    return orjson.dumps(
        {
            "kind": report.kind or None,
            "details": dict(_columns(report.details)),
            "metrics": dict(_columns(report.metrics)),
            "findings": [finding.to_dict() | {"message": as_text(finding.message)} for finding in report.findings],
        }
    )


def as_text(text: str) -> str:
    """A file's name need not be UTF-8, and a table's text must."""
    return text.encode(errors="backslashreplace").decode()


def _columns(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    """Single values, with those of a nested mapping as `outer_inner`. Lists are left out."""
    for name, value in values.items():
        value = value.tolist() if hasattr(value, "tolist") else value
        if isinstance(value, Mapping):
            yield from _columns(value, f"{prefix}{name}_")
        elif isinstance(value, str | Path):
            yield prefix + name, as_text(str(value))
        elif not isinstance(value, list | tuple):
            yield prefix + name, None if value is None or not math.isfinite(value) else value
