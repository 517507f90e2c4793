"""`pyspatial score`."""

from collections.abc import Iterator
from pathlib import Path
from typing import cast, get_args

import numpy as np

from pyspatial.errors import DataError, InputError
from pyspatial.figures import Figure, Lines, Paths, Table
from pyspatial.findings import Finding, Report
from pyspatial.formats.controls import require_trainable
from pyspatial.formats.controls_folder import is_controls
from pyspatial.formats.trajectories import read_trajectory
from pyspatial.output import refuse_overlap
from pyspatial.schema import StrPath
from pyspatial.scoring import metrics, misreading
from pyspatial.scoring.metrics import Align, Scores
from pyspatial.scoring.pairing import Pairs, pair_poses


def score(
    target: StrPath,
    estimate: StrPath,
    *,
    align: str = "sim3",
    out: StrPath | None = None,
    by_frame: bool = False,
    target_format: str | None = None,
    estimate_format: str | None = None,
) -> Report:
    """Score one trajectory against another, or a folder of estimates against a controls folder.

    `align` is `none`, `se3` or `sim3`. `out` is a Parquet file to write, with a row for each case. A figure
    that is undefined is None, and `details["undefined"]` says why.
    """
    target, estimate, table = Path(target), Path(estimate), None if out is None else Path(out)
    if align not in get_args(Align):
        raise InputError(f"--align is {align!r}. Choose from {', '.join(get_args(Align))}.")
    if table is not None:
        if table.suffix.lower() != ".parquet":
            raise InputError(f"{table}: --out is a table of the cases. Give a name that ends in .parquet.")
        refuse_overlap(target, table)
        refuse_overlap(estimate, table)
    if is_controls(target):
        from pyspatial.scoring.score_controls import score_controls

        return score_controls(target, estimate, cast(Align, align), table, estimate_format, by_frame)

    paths = read_trajectory(target, target_format), read_trajectory(estimate, estimate_format)
    require_trainable(paths[0], target)
    require_trainable(paths[1], estimate)
    pairs = pair_poses(*paths, estimate, by_frame=by_frame)
    if len(pairs.target) < 2:
        raise DataError(
            f"{estimate}: {len(pairs.target)} of its {len(paths[1]):,} poses pair with {target} by "
            f"{pairs.by}, and a score needs two. Check that both are on one clock, or give --by-frame.",
            "no-pairs",
        )
    report = _score_pairs(estimate, pairs, cast(Align, align))
    if table is not None:
        import polars as pl

        from pyspatial.scoring.case_table import write_table

        row = {"target": str(target), "estimate": str(estimate), **report.metrics}
        write_table(pl.DataFrame([row]).with_columns(pl.col(pl.Null).cast(pl.Float64)), report, table)
    return report


def _score_pairs(path: Path, pairs: Pairs, align: Align) -> Report:
    target, estimate, scores = metrics.settled(pairs.target[None]), metrics.settled(pairs.estimate[None]), Scores()
    started = metrics.from_start(target), metrics.from_start(estimate)
    metrics.add_cami2v(scores, *started)
    aligned = metrics.add_ate_and_rpe(scores, target, estimate, align)[0]
    values = {name: None if np.isnan(value[0]) else float(value[0]) for name, value in scores.values.items()}
    definitions = {name: metrics.DEFINITIONS[name] for name in values}
    findings = []
    if reading := misreading.better_readings(misreading.misfits(*started, estimate))[0]:
        message = f"{path}: fits far better {misreading.describe(reading)}. Convert it, and score it again."
        findings.append(Finding("estimate-misread", "warning", message))
    if pairs.by == "frame" and pairs.counts["unpaired_target"] + pairs.counts["unpaired_estimate"]:
        message = f"{path}: does not have the target's frames. Check that equal numbers mean equal moments."
        findings.append(Finding("unpaired-frames", "warning", message))

    def figures() -> Iterator[Figure]:
        yield Paths(f"Paths, alignment {align}", {"target": pairs.target, "estimate": aligned})
        misses = np.linalg.norm(pairs.target[:, :3] - aligned[:, :3], axis=1)
        yield Lines("Position error", "target pose", "distance", {"estimate": (pairs.target_rows, misses)})
        yield Table("Definitions", ["figure", "definition"], [[*row] for row in definitions.items()])

    details = {"align": align, "paired_by": pairs.by, "undefined": scores.reasons.get(0, {})}
    return Report(path, "score", values | pairs.counts, findings, details | {"definitions": definitions}, figures)
