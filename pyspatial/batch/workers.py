"""Worker processes, so that an item which takes its process down costs that item alone.

`multiprocessing` does not serve: forking is unsafe beside polars, spawning runs the caller's script again, one
death breaks the whole pool, and its workers go on writing after their parent is killed.
"""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pickle import UnpicklingError, dump, load
from queue import SimpleQueue
from typing import IO, Any, cast

from pyspatial.batch.discovery import Item
from pyspatial.batch.job import Job, Outcome, failure
from pyspatial.errors import InputError
from pyspatial.findings import Finding

CHUNK_S = 1.0
"""A worker hands back the rest of a chunk after this long, which bounds what a killed run loses."""
_THREAD_COUNTS = (
    *("RAYON_NUM_THREADS", "POLARS_MAX_THREADS", "OPENCV_FOR_THREADS_NUM"),
    *("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"),
)
_START = "import sys; sys.path[:] = sys.argv[1:]; from pyspatial.batch.workers import serve; serve()"


class Worker:
    """One process with so many threads, started when it is first needed and again after it has died."""

    def __init__(self, threads: int) -> None:
        self._environment = os.environ | dict.fromkeys(_THREAD_COUNTS, str(threads))
        self._process: subprocess.Popen[bytes] | None = None
        self._is_closed = False

    def do_chunk(self, job: Job, chunk: list[Item]) -> list[Outcome]:
        """The outcomes of the first items of `chunk`, one at least."""
        if isinstance(reply := self._ask(job, chunk), list):
            return reply
        if len(chunk) > 1:  # Each goes on its own, which shows the one to blame.
            return _until_time_is_up(lambda item: self.do_chunk(job, [item])[0], chunk)
        # The death may have had nothing to do with the item, so it gets a second try.
        reply = self._ask(job, chunk)
        return reply if isinstance(reply, list) else [crash(chunk[0], _cause_of_death(reply))]

    def close(self) -> None:
        self._is_closed = True
        if process := self._process:
            process.kill()
            self._bury(process)

    def _ask(self, job: Job, chunk: list[Item]) -> list[Outcome] | int:
        """The outcomes, or the exit status of a process that died over them."""
        if self._is_closed:
            raise InputError("The run was stopped.")
        process = self._process = self._process or subprocess.Popen(
            [sys.executable, "-c", _START, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=self._environment,
            start_new_session=True,  # Ctrl-C is for the parent, which then ends its workers.
        )
        requests, replies = cast(tuple[IO[bytes], IO[bytes]], (process.stdin, process.stdout))
        try:
            dump((job, chunk), requests)
            requests.flush()
            return load(replies)
        except (EOFError, OSError, UnpicklingError):
            self._process = None
            return self._bury(process)

    @staticmethod
    def _bury(process: subprocess.Popen[bytes]) -> int:
        with suppress(OSError), process:
            pass
        return process.wait()


def crash(item: Item, cause: str) -> Outcome:
    message = f"{item.path}: {cause}. It may have run out of memory. Run this item alone to see."
    return failure(Finding("crashed", "error", message))


def serve() -> None:
    """The worker's side: answer each chunk, and end at once when the parent has gone."""
    replies, requests = os.fdopen(os.dup(1), "wb"), SimpleQueue[Any]()
    os.dup2(2, 1)  # Whatever a library prints must not get among the replies.

    def listen() -> None:
        try:
            while True:
                requests.put(load(sys.stdin.buffer))
        except (EOFError, UnpicklingError):
            os._exit(0)
        except BaseException as error:
            sys.excepthook(type(error), error, error.__traceback__)
            os._exit(1)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        job, chunk = requests.get()
        outcomes = _until_time_is_up(job.do, chunk)
        with suppress(BrokenPipeError):
            dump(outcomes, replies)
            replies.flush()


def _until_time_is_up(do: Callable[[Item], Outcome], chunk: list[Item]) -> list[Outcome]:
    outcomes, deadline = [], time.monotonic() + CHUNK_S
    for item in chunk:
        outcomes.append(do(item))
        if time.monotonic() > deadline:
            break
    return outcomes


def _cause_of_death(status: int) -> str:
    return f"its process ended with {f'signal {-status}' if status < 0 else f'status {status}'}"
