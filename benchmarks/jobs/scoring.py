"""Scoring one SLAM run against its ground truth."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import pyspatial
from benchmarks.harness import Case, Size
from benchmarks.jobs.controls import walk
from benchmarks.peers import scoring


def cases(size: Size, scratch: Path) -> Iterator[Case]:
    seconds = {"small": 30, "large": 180, "tenfold": 1800}[size]
    target, estimate = (scratch / f"run-{seconds}-{name}.txt" for name in ("target", "estimate"))
    if not estimate.exists():
        rng = np.random.default_rng(0)
        rows = np.column_stack([1.4e9 + np.arange(200 * seconds) / 200, walk(rng, 200 * seconds)])
        np.savetxt(target, rows, "%.9f")
        rows[:, 1:4] += rng.normal(0, 0.002, (len(rows), 3)).cumsum(axis=0)
        np.savetxt(estimate, rows[::10], "%.9f")
    yield Case(
        "score a SLAM run",
        f"{seconds:,} s at 200 and 20 Hz",
        lambda: pyspatial.score(target, estimate, align="se3").metrics["ate_rmse"],
        {"evo": partial(scoring.ate_and_rpe_evo, target, estimate)},
        lambda ours, theirs: abs(ours - theirs) < 1e-6,
    )
