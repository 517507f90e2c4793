"""Times pyspatial beside its peers. A module in `jobs/` yields `Case`s from `cases(size, scratch)`."""

import operator
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

Size = Literal["small", "large", "tenfold"]
Runner = Callable[[], Any] | list[Any]
"""A function, timed in this process, or a command line, timed as a whole process. Its result is its output."""

PYSPATIAL = Path(sys.executable).with_name("pyspatial")
SECONDS_A_CASE = 3
RUN_ONCE_S = 12
"""What takes longer than this gains little from a warm-up, and its first run is its only one."""


@dataclass
class Case:
    job: str
    input: str
    ours: Runner
    peers: dict[str, Runner] = field(default_factory=dict)
    agree: Callable[[Any, Any], bool] = operator.eq
    """Whether our result equals a peer's. It is asked while the outputs of both are on disk."""
    floor: tuple[str, Runner] | None = None
    reset: Callable[[], None] = lambda: None
    """Removes all outputs, outside the timing."""


@dataclass
class Timing:
    seconds: list[float] = field(default_factory=list)
    peak_mb: float = 0.0

    @property
    def median_s(self) -> float:
        return statistics.median(self.seconds)


def run_command(command: list[Any]) -> tuple[str, float, float]:
    # GNU time reports the child's own peak; `wait4` would include this process's size at the fork.
    with tempfile.NamedTemporaryFile("r") as usage:
        start = time.perf_counter()
        done = subprocess.run(
            ["/usr/bin/time", "-f%M", "-o", usage.name, *map(str, command)],
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        )
        return done.stdout, time.perf_counter() - start, int(usage.read()) / 1024


def run_function(function: Callable[[], Any]) -> tuple[Any, float, float]:
    """Quick functions are called in a loop. The memory is what the calls add to the process."""

    def status_mb(key: str) -> float:
        return int(re.findall(rf"{key}:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1024

    Path("/proc/self/clear_refs").write_text("5")
    before_mb, calls, start = status_mb("VmRSS"), 0, time.perf_counter()
    while True:
        result, calls = function(), calls + 1
        if (elapsed := time.perf_counter() - start) > 0.02:
            return result, elapsed / calls, status_mb("VmHWM") - before_mb
        del result


def run(runner: Runner) -> tuple[Any, float, float]:
    return run_function(runner) if callable(runner) else run_command(runner)


def measure(case: Case) -> dict[str, Timing]:
    """Warm up and compare results, then time all runners in turn, so that the machine's drift hits each."""
    runners = {"pyspatial": case.ours, **case.peers, **dict([case.floor] if case.floor else [])}
    timings, results = {name: Timing() for name in runners}, {}
    if case.floor:  # A virtual machine's first touch of its page cache can take several times as long as the next.
        case.reset()
        run(case.floor[1])
    case.reset()
    os.sync()
    for name in list(runners):
        if name not in ("pyspatial", *case.peers):
            case.reset()
            os.sync()
        results[name], seconds, peak_mb = run(runners[name])
        if seconds > RUN_ONCE_S:
            timings[name] = Timing([seconds], peak_mb)
            del runners[name]
        if name in case.peers and not case.agree(results["pyspatial"], results.pop(name)):
            raise SystemExit(f"{case.job}, {case.input}: the result differs from that of {name}")
    results.clear()
    start = time.perf_counter()
    for round_number in range(9):
        if round_number >= 3 and time.perf_counter() - start > SECONDS_A_CASE:
            break
        for name, runner in runners.items():
            case.reset()
            os.sync()
            seconds, peak_mb = run(runner)[1:]  # A result that lived on would give the next runner other pages.
            timings[name].seconds.append(seconds)
            timings[name].peak_mb = max(timings[name].peak_mb, peak_mb)
    case.reset()
    return timings
