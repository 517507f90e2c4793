"""Many sources on all cores, with memory that does not grow with their number."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from pyspatial import _native
from pyspatial.findings import Finding

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_FINDINGS = 10_000
_ITEMS_AHEAD = 128


class NothingMadeError(Exception):
    """Raised inside `whole_folder` when every source has failed, so that an earlier output stays."""


@contextmanager
def in_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Iterator[Result]]:
    """Give `map(work, items)`, in order and a bounded way ahead. No work goes on after the block."""
    pool = ThreadPoolExecutor(_native.thread_count())

    def results() -> Iterator[Result]:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > _ITEMS_AHEAD:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)

    try:
        yield results()
    finally:
        pool.shutdown(cancel_futures=True)


def first_findings(findings: Iterable[Finding]) -> list[Finding]:
    """The first `MAX_FINDINGS`, and one that counts the rest."""
    kept: list[Finding] = []
    dropped = errors = 0
    for finding in findings:
        if len(kept) < MAX_FINDINGS:
            kept.append(finding)
        else:
            dropped, errors = dropped + 1, errors + (finding.severity == "error")
    if dropped:
        message = f"{dropped:,} more findings are not shown, {errors:,} of them errors."
        kept.append(Finding("more-findings", "error" if errors else "warning", message))
    return kept
