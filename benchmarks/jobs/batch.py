"""Whole datasets: the cost of a clip as their number grows, two cores against one, and resuming.

`python -m benchmarks.jobs.batch [--clips 1000 100000]` prints those figures, and removes what it wrote.
"""

import argparse
import json
import os
import re
import resource
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from benchmarks.harness import PYSPATIAL, Case, Size
from benchmarks.jobs.color import copied_clips

FIXTURE = Path(__file__).parents[2] / "fixtures/spatialvid"
SPATIALVID_CLIPS, WORKERS = 2_700_000, 100
JOBS = {
    "check": ["check"],
    "quick": ["check", "--quick"],
    "parquet": ["controls", "build", "--out", "controls", "--format", "parquet"],
    "json": ["controls", "build", "--out", "controls"],  # 380 kB a clip.
    "json-2-moves": ["controls", "build", "--out", "controls", "--moves", "pan_left,push_in"],
}


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float
    """Of the command and its workers together."""
    own_cpu_s: float
    """Of the command's own process: listing, the journal, the tables and the manifest."""


def cases(size: Size, scratch: Path) -> Iterator[Case]:
    """What users do without this is a loop over the items in the shell, so that is the peer."""
    if size == "tenfold":
        return
    count = {"small": 8, "large": 64}[size]
    source = make_clips(scratch / f"copied-clips-{count}", count)
    loop = f'printf "%s\\0" "$1"/annotations/*/* | xargs -0 -n1 -P{os.cpu_count()} "$0" check --json'
    yield Case(
        "check, many items",
        f"{count} clips",
        [PYSPATIAL, "check", source, "--json"],
        {"xargs on all cores": ["sh", "-c", loop, PYSPATIAL, source]},
        lambda ours, theirs: json.loads(ours)["metrics"]["passed"] == len(re.findall(r'"ok": ?true', theirs)),
    )


def make_clips(root: Path, count: int) -> Path:
    """Copies of a clip of 9 poses and depth maps, in SpatialVID's groups of 5,000."""
    if not (table := root / "SpatialVID_metadata.csv").exists():
        for index in range(count):
            group, name = f"group_{index // 5000:04d}", f"clip{index:07d}"
            shutil.copytree(
                FIXTURE / "annotations/group_0001/hall-walk", root / "annotations" / group / name, dirs_exist_ok=True
            )
            (depths := root / "depths" / group).mkdir(parents=True, exist_ok=True)
            shutil.copyfile(FIXTURE / "depths/group_0001/hall-walk.zip", depths / f"{name}.zip")
        rows = "".join(f"clip{index:07d},49,30.0,96x54\n" for index in range(count))
        table.write_text(f"id,num frames,fps,resolution\n{rows}")
    return root


def measure(arguments: list[Any], out: Path, cores: int) -> Cost:
    def cpu_s() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    out.mkdir(exist_ok=True)
    pin = partial(os.sched_setaffinity, 0, sorted(os.sched_getaffinity(0))[:cores])
    before_s, start, peak = cpu_s(), time.perf_counter(), 0
    process = psutil.Popen([PYSPATIAL, *arguments], cwd=out, stdout=subprocess.DEVNULL, preexec_fn=pin)
    family, looks, own_s = [process], 0, 0.0
    while process.poll() is None:
        looks += 1
        try:
            family = [process, *process.children()] if looks % 20 == 0 else family
            peak = max(peak, sum(member.memory_info().rss for member in family))
            own_s = sum(process.cpu_times()[:2])
        except psutil.NoSuchProcess:
            family = [process]
        time.sleep(0.02)
    if process.returncode:
        raise SystemExit(f"pyspatial {arguments} ended with status {process.returncode}")
    return Cost(time.perf_counter() - start, cpu_s() - before_s, peak / 2**20, own_s)


def estimate(job: str, clips: int, cost: Cost) -> str:
    """The workers share their part. What the command's own process does is not shared, and is added in full."""
    own_s, shared_s = cost.own_cpu_s / clips, (cost.cpu_s - cost.own_cpu_s) / clips
    minutes = SPATIALVID_CLIPS * (own_s + shared_s / WORKERS) / 60
    return (
        f"Estimate, {job} on SpatialVID with {WORKERS} one-core workers and a file system that keeps up: "
        f"{SPATIALVID_CLIPS:,} clips × ({shared_s * 1e3:.2f} ms / {WORKERS} + {own_s * 1e3:.2f} ms) = {minutes:.0f} min"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", nargs="+", type=int, default=[1_000, 100_000])
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=["parquet"])
    parser.add_argument("--one-core-up-to", type=int, default=10_000, metavar="CLIPS")
    parser.add_argument("--real", type=Path, metavar="SPATIALVID", help="copy this sample's clips, with their videos")
    parser.add_argument("--scratch", type=Path, help="where the clips and the outputs go")
    options = parser.parse_args()
    print(
        "| job | clips | ms a clip | CPU ms a clip | peak MB | two cores against one | resuming |\n" + "|---" * 7 + "|"
    )
    estimates = {}
    for count in options.clips:
        with tempfile.TemporaryDirectory(dir=options.scratch) as name:
            root, out = Path(name, "clips").absolute(), Path(name, "out")
            source = copied_clips(options.real, root, count) if options.real else make_clips(root, count)
            for job in options.jobs:
                arguments = [*JOBS[job], source, "--results", "results"]
                one = measure(arguments, out, 1) if count <= options.one_core_up_to else None
                shutil.rmtree(out, ignore_errors=True)
                two, again = measure(arguments, out, 2), measure(arguments, out, 2)
                shutil.rmtree(out)
                cells = [
                    f"{two.wall_s / count * 1e3:.2f}",
                    f"{two.cpu_s / count * 1e3:.2f}",
                    f"{max(two.peak_mb, again.peak_mb):.0f}",
                    f"{one.wall_s / two.wall_s:.2f}x" if one else "",
                    f"{again.wall_s / two.wall_s:.1%} of the time, {again.cpu_s / two.cpu_s:.1%} of the CPU",
                ]
                print(f"| {job} | {count:,} |", " | ".join(cells), "|", flush=True)
                estimates[job] = estimate(job, count, two)
    print("", *estimates.values(), sep="\n")


if __name__ == "__main__":
    main()
