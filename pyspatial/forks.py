"""polars hangs in a process that was forked after its threads had started, as the copy has none of them."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from pyspatial.errors import InputError

_POLARS_THREAD = re.compile(rb"polars-\d|async-executor")
_had_threads = _is_stranded = False


def require_polars() -> None:
    """Fail at once where a query would hang."""
    if _is_stranded:
        raise InputError(
            "This needs polars, which hangs in a process forked from one that has used it. Start the workers with "
            'multiprocessing.get_context("spawn"), or give DataLoader multiprocessing_context="spawn".',
            "forked-process",
        )


def _before_fork() -> None:
    global _had_threads
    for name in Path("/proc/self/task").glob("*/comm") if "polars" in sys.modules and not _had_threads else ():
        with suppress(OSError):  # The thread has ended.
            _had_threads |= bool(_POLARS_THREAD.match(name.read_bytes()))


def _in_child() -> None:
    global _is_stranded
    _is_stranded = _had_threads


if sys.platform == "linux":  # Elsewhere Python does not fork its workers.
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
