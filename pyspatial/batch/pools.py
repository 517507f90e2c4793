"""Where chunks of items run: on this machine's cores, or on a Dask cluster."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from pyspatial import __version__, _native
from pyspatial.batch.discovery import Item
from pyspatial.batch.job import Job, Outcome
from pyspatial.batch.workers import Worker
from pyspatial.errors import InputError
from pyspatial.extras import needs_extra

_ITEMS_A_PROCESS = 4
"""With fewer, cores would stand idle while the last items finish, so the processes share them as threads."""
_CONNECT_S, _RECOUNT_S = 10, 5
_FIRST_WORKER_S, _NEXT_WORKER_S = 600, 30
"""A queue may take long to start the first. Dask restarts one that died within seconds."""

_idle_on_cluster = SimpleQueue[Worker]()


class Pool(NamedTuple):
    submit: Callable[[Job, list[Item]], "Future[list[Outcome]]"]
    width: Callable[[], int]
    """How many chunks can run at once. It raises if none can any more."""


def share_cores(cores: int, items: int) -> list[int]:
    """The threads of each process. They add up to `cores`."""
    processes = max(1, min(cores, items // _ITEMS_A_PROCESS))
    return [(cores + index) // processes for index in range(processes)]


@contextmanager
def local_pool(items: int, cores: int | None) -> Iterator[Pool]:
    shares, idle = share_cores(cores or _native.thread_count(), items), SimpleQueue[Worker]()
    with ThreadPoolExecutor(len(shares)) as waiters, ExitStack() as stack:
        for worker in map(Worker, shares):
            stack.callback(worker.close)
            idle.put(worker)
        yield Pool(lambda job, chunk: waiters.submit(_do_on_idle, idle, job, chunk), lambda: len(shares))


@contextmanager
def dask_pool(address: str, shared: Sequence[Path]) -> Iterator[Pool]:
    """`shared` are paths that every worker must see."""
    with needs_extra("dask", "--scheduler"):
        from distributed import Client

    try:
        client = Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"{address}: no Dask scheduler answers ({error}). Start one with `dask scheduler`, and give the "
            "address that it prints.",
            "no-scheduler",
        ) from error
    with _without_tracebacks("distributed.client"), client:

        def count_threads(patience_s: float) -> int:
            try:
                if not client.nthreads():
                    logging.getLogger("pyspatial").warning("%s: has no workers. Waiting %g s.", address, patience_s)
                    client.wait_for_workers(1, timeout=patience_s)
                return max(1, sum(client.nthreads().values()))
            except OSError as error:
                raise InputError(
                    f"{address}: has no workers, or has gone. Start some with `dask worker {address}`, and run the "
                    "command again: what is finished is kept.",
                    "no-scheduler",
                ) from error

        count_threads(_FIRST_WORKER_S)
        executor, counted = client.get_executor(pure=False), dict[str, Any](at=-_RECOUNT_S)

        def width() -> int:
            if time.monotonic() - counted["at"] >= _RECOUNT_S:  # Workers come and go.
                counted.update(at=time.monotonic(), threads=count_threads(_NEXT_WORKER_S))
            return counted["threads"]

        yield Pool(lambda job, chunk: executor.submit(do_on_cluster, job, chunk, __version__, shared), width)
        with suppress(OSError):
            client.run(_close_idle, on_error="ignore")


def do_on_cluster(job: Job, chunk: list[Item], version: str, shared: Sequence[Path]) -> list[Outcome]:
    """Each thread of a Dask worker feeds one single-threaded process, as a local run does."""
    if version != __version__:
        raise InputError(
            f"A Dask worker has pyspatial {__version__}, and this machine has {version}. Install one version on all.",
            "worker-differs",
        )
    if unseen := [path for path in shared if not path.exists()]:
        raise InputError(
            f"{unseen[0]}: a Dask worker does not see it. Mount it at the same path on every machine.", "worker-differs"
        )
    return _do_on_idle(_idle_on_cluster, job, chunk)


def _do_on_idle(idle: "SimpleQueue[Worker]", job: Job, chunk: list[Item]) -> list[Outcome]:
    try:
        worker = idle.get_nowait()
    except Empty:  # Only on a cluster, whose workers start as its threads need them.
        worker = Worker(threads=1)
    try:
        return worker.do_chunk(job, chunk)
    finally:
        idle.put(worker)


@contextmanager
def _without_tracebacks(logger: str) -> Iterator[None]:
    """Dask logs one when it loses its scheduler, which the run reports in plain words."""

    def is_plain(record: logging.LogRecord) -> bool:
        return not record.exc_info

    logging.getLogger(logger).addFilter(is_plain)
    try:
        yield
    finally:
        logging.getLogger(logger).removeFilter(is_plain)


def _close_idle() -> None:
    with suppress(Empty):
        while True:
            _idle_on_cluster.get_nowait().close()
