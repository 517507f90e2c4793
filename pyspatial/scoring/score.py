"""`pyspatial score`."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import cast, get_args

from pyspatial.errors import InputError
from pyspatial.findings import Report
from pyspatial.forks import require_polars
from pyspatial.formats.controls_folder import is_controls
from pyspatial.geometry.time import TimeUnit
from pyspatial.io.paths import path_text
from pyspatial.model.rig import LEFT
from pyspatial.output import Origin, refuse_overlap
from pyspatial.schema import StrPath
from pyspatial.scoring.drift import KITTI_DISTANCES
from pyspatial.scoring.inputs import read_run
from pyspatial.scoring.metrics import Align
from pyspatial.scoring.runs import BODY, Runs
from pyspatial.scoring.score_runs import score_runs

_LONGEST_S = 4e9
"""Added to an epoch time, this many seconds still fit in 64 bits of nanoseconds."""


def score(
    target: StrPath,
    estimate: StrPath,
    *,
    align: str = "sim3",
    out: StrPath | None = None,
    by_frame: bool = False,
    max_diff: float | None = None,
    time_offset: float | None = None,
    fps: float | None = None,
    calibration: StrPath | Sequence[StrPath] | None = None,
    target_frame: str | None = None,
    estimate_frame: str | None = None,
    distances: Sequence[float] | None = None,
    all_pairs: bool = False,
    correct: bool = False,
    target_format: str | None = None,
    estimate_format: str | None = None,
    target_time_unit: TimeUnit | None = None,
    estimate_time_unit: TimeUnit | None = None,
    target_topic: str | None = None,
    estimate_topic: str | None = None,
    overwrite: bool = False,
) -> Report:
    """Score one trajectory against another, or a folder of estimates against a controls folder.

    `align` is `none`, `yaw`, `se3` or `sim3`. `out` is a Parquet file to write, with a row for each case. Stamps
    pair within `max_diff` seconds, once `time_offset` is added to the estimate's, and `fps` gives a clock to a path
    that has none. Under a `calibration`, the target is the body's path and the estimate `cam0`'s, unless
    `target_frame` or `estimate_frame` name other sensors. `distances` are the lengths of the drift's segments.
    `correct` applies the correction that a warning would name. A figure that is undefined is None, and
    `details["undefined"]` says why.
    """
    target, estimate, table = Path(target), Path(estimate), None if out is None else Path(out)
    if align not in get_args(Align):
        raise InputError(f"--align is {align!r}. Choose from {', '.join(get_args(Align))}.")
    if table is not None:
        if table.suffix.lower() != ".parquet":
            raise InputError(f"{table}: --out is a table of the cases. Give a name that ends in .parquet.")
        refuse_overlap(target, table)
        refuse_overlap(estimate, table)
        require_polars()
    if (target_frame or estimate_frame) and not calibration:
        raise InputError("--target-frame and --estimate-frame name sensors of a rig. Give its --calibration.")
    origin = Origin("score", target, estimate, overwrite=overwrite)
    if is_controls(target):
        from pyspatial.scoring.estimates import Estimates
        from pyspatial.scoring.score_controls import score_controls

        for_runs = {"max-diff": max_diff, "time-offset": time_offset, "fps": fps, "calibration": calibration}
        for_runs |= {"target-topic": target_topic, "estimate-topic": estimate_topic}
        for name, value in (for_runs | {"distances": distances, "all-pairs": all_pairs, "correct": correct}).items():
            if value:
                raise InputError(f"--{name} is for two trajectories, and {target} is a controls folder. Leave it out.")
        require_polars()
        estimates = Estimates(estimate, estimate_format, estimate_time_unit, by_frame)
        return score_controls(target, estimates, cast(Align, align), table, origin)

    _require_sound_numbers(max_diff, time_offset, distances)
    rig = None
    if calibration:
        from pyspatial.formats.calibration import read_rig

        rig = read_rig(calibration)
    runs = Runs(
        read_run("target", target, target_frame or BODY, target_format, target_time_unit, fps, target_topic),
        read_run(
            "estimate", estimate, estimate_frame or LEFT, estimate_format, estimate_time_unit, fps, estimate_topic
        ),
        rig,
        by_frame,
        max_diff,
        time_offset,
    )
    if fps and runs.target.trajectory.image and runs.estimate.trajectory.image:
        # Each clock would start at its own first image, which the other path may lack.
        raise InputError(f"{target} and {estimate} pair by their images' names. Leave out --fps.")
    report = score_runs(runs, cast(Align, align), distances or KITTI_DISTANCES, all_pairs, correct)
    if table is not None:
        import polars as pl

        from pyspatial.scoring.case_table import write_table

        row = {"target": path_text(target), "estimate": path_text(estimate), **report.metrics}
        write_table(pl.DataFrame([row]).with_columns(pl.col(pl.Null).cast(pl.Float64)), report, table, origin)
    return report


def _require_sound_numbers(
    max_diff: float | None, time_offset: float | None, distances: Sequence[float] | None
) -> None:
    if not 0 <= (max_diff or 0) < _LONGEST_S:
        raise InputError(f"--max-diff is {max_diff}. Give a number of seconds, 0 or more.")
    if not abs(time_offset or 0) < _LONGEST_S:
        raise InputError(f"--time-offset is {time_offset}. Give it in seconds.")
    if not all(0 < distance < math.inf for distance in distances or ()):
        raise InputError(f"--distances is {distances}. Give lengths above 0, in the target's units.")
