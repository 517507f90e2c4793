"""A run: list the items, do those that are due, and note each outcome as it comes."""

import os
import shutil
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from pyspatial import __version__
from pyspatial.batch.discovery import Item
from pyspatial.batch.job import Job, Outcome
from pyspatial.batch.journal import Journal, open_journal
from pyspatial.batch.pools import Pool, dask_pool, local_pool
from pyspatial.batch.workers import crash
from pyspatial.errors import InputError, PyspatialError, reading
from pyspatial.findings import Report
from pyspatial.forks import require_polars
from pyspatial.output import Origin, exclusive, hidden_workspace, refuse_overlap, resolved, state_folder
from pyspatial.progress import track
from pyspatial.reads import digest
from pyspatial.schema import StrPath

JOURNAL = ".journal.sqlite"
_MAX_CHUNK = 128
_LOOKS_HERE = 2_000
"""Seeing whether so many items have changed takes as long as starting the workers, who look at the rest."""


class Run(NamedTuple):
    """Where a run's items are, and where and how it goes."""

    command: str
    roots: Sequence[Path]
    out: Path | None
    results: Path | None
    scheduler: str | None
    cores: int | None
    overwrite: bool

    @classmethod
    def of(
        cls,
        command: str,
        roots: Sequence[Path],
        out: StrPath | None,
        results: StrPath | None,
        scheduler: str | None,
        cores: int | None,
        overwrite: bool,
    ) -> "Run":
        require_polars()  # For the tables, at the very end.
        if cores is not None and (cores < 1 or scheduler):
            raise InputError("--cores takes 1 or more, and no --scheduler, whose workers bring their own.")
        written = [None if path is None else resolved(path) for path in (out, results)]
        for folder in filter(None, written):
            if folder.exists() and not folder.is_dir():
                raise InputError(f"{folder}: is a file. Give a folder's name.", "output-in-the-way")
            for root in roots:
                refuse_overlap(root, folder)
        return cls(command, roots, written[0], written[1], scheduler, cores, overwrite)

    @property
    def state(self) -> Path | None:
        """The folder of the journal."""
        return state_folder(self.out) if self.out else self.results

    def refuse_results_inside(self, out: Path) -> None:
        if self.results and self.results.is_relative_to(resolved(out)):
            raise InputError(
                f"{self.results}: lies in the output {out}, which is replaced as a whole. Keep the results beside it.",
                "output-in-the-way",
            )

    @contextmanager
    def opened(self) -> Iterator[Journal]:
        """Hold the output and the results against other runs, and give the journal."""
        with ExitStack() as stack:
            if self.out:
                stack.enter_context(hidden_workspace(self.out))
            if self.results:
                self.results.mkdir(parents=True, exist_ok=True)
                stack.enter_context(exclusive(self.results / ".lock", self.results))
            is_first = self.out is not None and not state_folder(self.out).exists()
            if self.state:
                self.state.mkdir(exist_ok=True)
            after_closing = stack.enter_context(ExitStack())
            journal = stack.enter_context(open_journal(self.state and self.state / JOURNAL))
            try:
                yield journal
            except PyspatialError:
                if is_first and self.state and not journal.has_work():  # A refused call leaves nothing behind.
                    after_closing.callback(shutil.rmtree, self.state, ignore_errors=True)
                raise
            journal.keep_roots(self.origin(journal).sources)

    def origin(self, journal: Journal) -> Origin:
        """Of what covers all items. A longer list of paths, as a shell's glob gives later, is still the same source."""
        earlier, roots = journal.roots(), set(map(resolved, self.roots))
        left = [path for path in earlier if path.exists()]
        has_grown = left and not any(roots.isdisjoint([path, *path.parents]) for path in left)
        return Origin(self.command, *(earlier if has_grown else roots), overwrite=self.overwrite)

    def work_through(self, job: Job, items: Iterable[Item], journal: Journal, doing: str) -> int:
        """Bring the journal up to date with `items`, and count those that needed no work."""
        with ExitStack() as stack:
            shared = [path for path in (*self.roots[:1], self.out and self.state) if path and path.exists()]
            # A wrong address shows now, and not after a long search.
            pool = stack.enter_context(dask_pool(self.scheduler, shared)) if self.scheduler else None
            with track("Finding items", None):
                due, reused = journal.list_items(items, job.is_done, _LOOKS_HERE)
            if due:
                pool = pool or stack.enter_context(local_pool(due, self.cores))
                with track(f"{doing} {due + reused:,} items", due + reused) as advance:
                    advance(reused)
                    reused += _feed(pool, job, journal, due, advance)
        return reused

    def report(self, journal: Journal, reused: int) -> Report:
        # Workers import this module too, and most have no use for polars.
        from pyspatial.batch.summary import sum_up
        from pyspatial.batch.tables import written_tables

        with written_tables(journal.summaries(), self.results, self.origin(journal)) as tables:
            report = sum_up(tables, Path(os.path.commonpath(self.roots)))
        places = {name: str(path) for name, path in (("out", self.out), ("results", self.results)) if path}
        report.details = {"command": self.command, **places, **report.details}
        report.metrics["reused"] = reused
        return report


def job_key(command: str, *options: object) -> str:
    return digest(__version__, command, options)


def option_files(files: StrPath | Iterable[StrPath] | None) -> list[Path]:
    """The files that an option names, as every worker finds them. A missing one fails the call, not each item."""
    paths = [Path(file).absolute() for file in ([files] if isinstance(files, str | os.PathLike) else files or ())]
    for path in paths:
        with reading(path, "a file"):
            path.stat()
    return paths


def _feed(pool: Pool, job: Job, journal: Journal, due: int, advance: Callable[[int], None]) -> int:
    """Keep every worker one chunk ahead, and count the items that they found unchanged."""
    unchanged = 0
    fresh, handed_back = journal.due_items(), deque[Item]()
    running: dict[Future[list[Outcome]], list[Item]] = {}
    while due or running:
        width = pool.width()
        while due and len(running) < 2 * width:
            # Chunks shrink toward the end, so that all finish together.
            size = max(1, min(_MAX_CHUNK, due // (4 * width)))
            chunk = [handed_back.popleft() for _ in range(min(size, len(handed_back)))]
            chunk += islice(fresh, size - len(chunk))
            running[pool.submit(job, chunk)] = chunk
            due -= len(chunk)
        for future in wait(running, timeout=5, return_when=FIRST_COMPLETED).done:
            chunk = running.pop(future)
            outcomes = _outcomes(future, chunk)
            journal.record(zip(chunk, outcomes, strict=False))
            handed_back += chunk[len(outcomes) :]
            due += len(chunk) - len(outcomes)
            unchanged += sum(outcome.summary is None for outcome in outcomes)
            advance(len(outcomes))
    return unchanged


def _outcomes(future: "Future[list[Outcome]]", chunk: list[Item]) -> list[Outcome]:
    try:
        return future.result()
    except (PyspatialError, OSError):
        raise
    except CancelledError as error:
        message = "The Dask scheduler has gone. What is finished is kept: start it, and run the command again."
        raise InputError(message, "no-scheduler") from error
    except Exception as error:
        if type(error).__name__ != "KilledWorker":  # Dask's, which is not imported for a local run.
            raise
        return [crash(chunk[0], "each Dask worker that took it died")]
