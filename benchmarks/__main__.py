"""Print one Markdown table: `python -m benchmarks [JOB_MODULE ...] [--size small large tenfold]`."""

import argparse
import importlib
import pkgutil
from pathlib import Path

from benchmarks import jobs
from benchmarks.harness import Case, Timing, measure

HEADER = ["job", "input", "time", "peak MB", "fastest peer", "ratio", "other peers", "floor", "over floor"]


def duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit}"


def row(case: Case, timings: dict[str, Timing]) -> list[str]:
    ours = timings["pyspatial"]
    against_peer, against_floor = ["", "", ""], ["", ""]
    if case.peers:
        (peer_s, peer), *slower = sorted((timings[name].median_s, name) for name in case.peers)
        others = ", ".join(f"{name} {seconds / ours.median_s:.1f}x" for seconds, name in slower)
        against_peer = [f"{peer}, {duration(peer_s)}", f"**{peer_s / ours.median_s:.1f}x**", others]
    if case.floor:
        floor_s = timings[case.floor[0]].median_s
        against_floor = [f"{case.floor[0]}, {duration(floor_s)}", f"{ours.median_s / floor_s:.2f}x"]
    return [case.job, case.input, duration(ours.median_s), f"{ours.peak_mb:.0f}", *against_peer, *against_floor]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modules", nargs="*", default=[job.name for job in pkgutil.iter_modules(jobs.__path__)])
    parser.add_argument("--size", nargs="+", choices=["small", "large", "tenfold"], default=["small", "large"])
    parser.add_argument("--match", default="", help="only the jobs whose name holds this")
    parser.add_argument("--scratch", type=Path, default=Path("benchmarks/out"), help="keeps generated inputs")
    options = parser.parse_args()
    options.scratch.mkdir(parents=True, exist_ok=True)
    print("|", " | ".join(HEADER), "|\n" + "|---" * len(HEADER) + "|")
    for name in options.modules:
        for size in options.size:
            for case in importlib.import_module(f"benchmarks.jobs.{name}").cases(size, options.scratch.resolve()):
                if options.match in case.job:
                    print("|", " | ".join(row(case, measure(case))), "|", flush=True)


if __name__ == "__main__":
    main()
