"""Work for a batch's worker processes, which find it by this module's name. An item's name says what it does."""

import os
import signal
import time
from pathlib import Path

from pyspatial import _native
from pyspatial.findings import Report


def work(item):
    print("a library's chatter")
    if item.name == "dies" or (item.name == "dies once" and not Path(item.path).exists()):
        Path(item.path).touch()
        os.kill(os.getpid(), signal.SIGKILL)
    if item.name == "raises":
        raise ZeroDivisionError("a bug")
    if item.name == "hangs":
        Path(item.path).write_text(str(os.getpid()))
        time.sleep(200)
    time.sleep(0.6 if item.name.startswith("slow") else 0)
    return Report(Path(item.path), "test", {"threads": _native.thread_count(), "process": os.getpid()})


if __name__ == "__main__":
    import sys

    import faulty_work

    from pyspatial.batch.discovery import Item
    from pyspatial.batch.job import Job
    from pyspatial.batch.workers import Worker

    Worker(1).do_chunk(Job("", faulty_work.work), [Item(sys.argv[1], "hangs")])
