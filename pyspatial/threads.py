"""Python work on all cores, for steps that release the GIL."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from typing import TypeVar

from pyspatial import _native

Item = TypeVar("Item")
Result = TypeVar("Result")


@contextmanager
def in_threads(work: Callable[[Item], Result], items: Iterable[Item], ahead: int = 2) -> Iterator[Iterator[Result]]:
    """Give `map(work, items)` in order, with at most `ahead` results a thread waiting. No work outlasts the block.

    It sees the caller's context, and so the profile in force.
    """
    pool = ThreadPoolExecutor(threads := _native.thread_count())

    def results() -> Iterator[Result]:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(pool.submit(copy_context().run, work, item))
            if len(pending) > ahead * threads:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)

    try:
        yield results()
    finally:
        pool.shutdown(cancel_futures=True)
