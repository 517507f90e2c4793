"""What is done for one item. It is the same here, in a worker process and on a cluster."""

import json
import math
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from pyspatial.batch.discovery import Item
from pyspatial.errors import PyspatialError, system_error
from pyspatial.findings import Finding, Report
from pyspatial.formats.profiles.applied import applied_file, applying
from pyspatial.io.fingerprints import fingerprint
from pyspatial.io.paths import path_text
from pyspatial.reads import ask_again, digest, recording

_MAY_PASS = {"unreadable", "system-error", "output-busy", "output-in-the-way", "missing-extra", "bad-write"}
"""Faults that may lie in the machine or the moment. An item that has one is tried again by the next run."""
_PATIENCE_S = 600


class Outcome(NamedTuple):
    stamp: bytes | None
    """Of the options, of what was read and of the output. None if the outcome is not to be used again."""
    summary: bytes | None
    """JSON: the kind, details, metrics and findings. None if the earlier outcome still holds."""


@dataclass(frozen=True)
class Job:
    """Its functions are sent to other processes, so they are a module's own, or partials of such."""

    key: str
    """Stands for the command and its options."""
    work: Callable[[Item], Report]
    stamp_output: Callable[[Item], str] | None = None
    written: Path | None = None
    """What the work reads back from this folder is no input."""
    links_input: bool = False
    profile: Path | None = field(default_factory=applied_file.get)
    """The one in force where the job was made, as it then is where it is done."""

    def is_done(self, item: Item, stamp: bytes) -> bool:
        earlier, questions = json.loads(zlib.decompress(stamp))
        answers = (ask_again(question) for question in questions)
        return earlier == self._digest(item, self._of_own_files(item), answers)

    def do(self, item: Item) -> Outcome:
        """Nothing that an item raises gets past this."""
        try:
            if item.stamp and self.is_done(item, item.stamp):
                return Outcome(item.stamp, None)
            of_own_files = self._of_own_files(item)  # First, so that a change during the work shows next time.
            with (
                recording(passed_over=map(str, filter(None, [item.path, self.written]))) as answers,
                applying(self.profile),
            ):
                report = self._work_when_free(item)
            if not _MAY_PASS.isdisjoint(finding.code for finding in report.findings):
                return Outcome(None, summarise(report))
            # orjson refuses a name that is not UTF-8.
            stamp = json.dumps([self._digest(item, of_own_files, answers.values()), list(answers)])
            return Outcome(zlib.compress(stamp.encode()), summarise(report))
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # A panic in Rust is no Exception.
            return failure(_as_finding(error, item.path))

    def _of_own_files(self, item: Item) -> str:
        return fingerprint([item.path], status_time=not self.links_input)

    def _digest(self, item: Item, of_own_files: str, answers: Iterable[str]) -> str:
        return digest(
            self.key, self.profile, of_own_files, list(answers), self.stamp_output and self.stamp_output(item)
        )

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


def _as_finding(error: BaseException, path: str) -> Finding:
    if isinstance(error, PyspatialError):
        return Finding.from_error(error)
    if isinstance(error, OSError):
        return Finding.from_error(system_error(error, path))
    message = f"{path}: pyspatial failed with {type(error).__name__}: {error}. Run this item alone to see where."
    return Finding("crashed", "error", message)


def failure(finding: Finding) -> Outcome:
    return Outcome(None, summarise(Report(Path(), "", findings=[finding])))


def summarise(report: Report) -> bytes:
    compared = {"_".join(each.streams): each for each in report.comparisons or ()}
    verdicts: dict[str, str] = {name: each.verdict for name, each in compared.items()}
    verdicts |= {f"{name}_unseen": " ".join(each.unseen) for name, each in compared.items() if each.unseen}
    errors = {f"{name}_error": each.error for name, each in compared.items()}
    return orjson.dumps(
        {
            "kind": report.kind or None,
            "details": dict(_columns(report.details | verdicts)),
            "metrics": dict(_columns(report.metrics | errors)),
            "findings": [finding.to_dict() | {"message": path_text(finding.message)} for finding in report.findings],
            "verified": None if report.comparisons is None and report.ok else report.verified,
            "frames": list(_frame_errors(report)),
        }
    )


def _frame_errors(report: Report) -> Iterator[dict[str, object]]:
    """For each comparison, a list for each column. An error that names no frames spoils them all."""
    errors = [finding for finding in report.findings if finding.severity == "error"]
    named, spoils_all = {int(frame) for each in errors for frame in each.frames}, not all(len(e.frames) for e in errors)
    for comparison in report.comparisons or ():
        if frames := list(map(int, comparison.frame_errors)):
            yield {
                "streams": "_".join(comparison.streams),
                "frame": frames,
                "error": list(map(float, comparison.frame_errors.values())),
                "unit": comparison.error_unit,
                "ok": [not spoils_all and frame not in named for frame in frames],
            }


def _columns(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    """Single values, with those of a nested mapping as `outer_inner`. Lists are left out."""
    for name, value in values.items():
        value = value.tolist() if hasattr(value, "tolist") else value
        if isinstance(value, Mapping):
            yield from _columns(value, f"{prefix}{name}_")
        elif isinstance(value, str | Path):
            yield prefix + name, path_text(value)
        elif not isinstance(value, list | tuple):
            yield prefix + name, None if value is None or not math.isfinite(value) else value
