"""A model's estimates for a whole controls folder."""

from collections import defaultdict
from collections.abc import Container, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from pyspatial.errors import DataError
from pyspatial.figures import Figure, Paths, Table
from pyspatial.findings import Finding, Report, name_some
from pyspatial.formats.controls_folder import ControlsFolder, case_id
from pyspatial.formats.trajectory_specs import scale_moves
from pyspatial.geometry.poses import compose
from pyspatial.io.paths import path_text
from pyspatial.output import Origin
from pyspatial.progress import track
from pyspatial.schema import Floats
from pyspatial.scoring import case_table, conventions, instruction, metrics
from pyspatial.scoring.estimates import Attempt, Estimates
from pyspatial.scoring.metrics import Align, Scores
from pyspatial.scoring.pairing import COUNTS

_CASES_A_BATCH = 256
_CASES_DRAWN = 6
_FIGURES = (*metrics.DEFINITIONS, *instruction.DEFINITIONS)


def score_controls(target: Path, estimates: Estimates, align: Align, out: Path | None, origin: Origin) -> Report:
    controls = ControlsFolder(target)
    sources, at_once = controls.entries("sources"), max(1, _CASES_A_BATCH // len(controls.layout.specs))
    scored, misfits = [], list[Floats]()
    # One batch is scored, mostly without the GIL, while the next is read.
    with track("Scoring", controls.counts["cases"]) as advance, ThreadPoolExecutor(1) as beside:
        while batch := estimates.attempts(controls, islice(sources, at_once)):
            scored.append(beside.submit(_score_batch, batch, align, misfits))
            wait(scored[-2:-1])
            advance(len(batch))
    tables = [table.result() for table in scored]
    if not tables:
        raise DataError(f"{target}: its manifest lists no source. Build it again.", "no-sources")
    cases = pl.concat(tables).with_columns(pl.col("followed").cast(pl.Boolean))
    overall, by_move = case_table.summarise(cases)
    definitions = metrics.DEFINITIONS | instruction.DEFINITIONS | case_table.DEFINITIONS

    def figures() -> Iterator[Figure]:
        yield Table("By move", [*by_move[0]], [[*row.values()] for row in by_move])
        yield from _draw_worst(cases, controls, estimates, align)

    details = {
        "align": align,
        "by_move": by_move,
        "undefined": _count_reasons(cases, {*overall, "scale", "followed"}),
        "definitions": definitions,
    }
    report = Report(estimates.path, "score", overall, list(_findings(cases, estimates, misfits)), details, figures)
    if out is not None:
        case_table.write_table(cases, report, out, origin)
    return report


def _score_batch(batch: list[Attempt], align: Align, misfits: list[Floats]) -> pl.DataFrame:
    """One row an attempt. Those with equally many pairs are scored together, and add a row to `misfits`."""
    values = {name: np.full(len(batch), np.nan) for name in _FIGURES}
    corrections: list[str | None] = [None] * len(batch)
    notes: list[dict[str, str]] = [{} for _ in batch]
    by_length = defaultdict(list)
    for row, attempt in enumerate(batch):
        if (pairs := attempt.pairs) and attempt.source is not None:
            by_length[len(pairs.target)].append((row, attempt.source, pairs.target, pairs.estimate))
    for group in by_length.values():
        rows, *paths = map(np.array, zip(*group, strict=True))
        source, target, estimate = map(metrics.settled, paths)
        scores, started = Scores(), [metrics.from_start(path) for path in (source, target, estimate)]
        metrics.add_cami2v(scores, *started[1:])
        metrics.add_ate_and_rpe(scores, target, estimate, align)
        obeyed = instruction.add_instruction(scores, started[0], started[1], started[2], free_scale=align == "sim3")
        misfit = conventions.misfits(target, estimate)
        misfits.append(misfit.sum(axis=0))
        for name, column in scores.values.items():
            values[name][rows] = column
        for case, (row, index) in enumerate(zip(rows, conventions.better_corrections(misfit, obeyed), strict=True)):
            corrections[row] = conventions.CORRECTIONS[index].describe() if index else None
            notes[row] = scores.reasons.get(case, {})
    texts = {
        "case_id": [case_id(attempt.scene_id, attempt.move) for attempt in batch],
        "scene_id": [attempt.scene_id for attempt in batch],
        "move": [attempt.move for attempt in batch],
        "status": ["scored" if attempt.pairs else "unusable" if attempt.error else "missing" for attempt in batch],
    }
    return pl.DataFrame(
        [
            *(pl.Series(name, column) for name, column in texts.items()),
            *(pl.Series(name, column, nan_to_null=True) for name, column in values.items()),
            *(pl.Series(name, [a.pairs and a.pairs.counts[name] for a in batch], pl.Int64) for name in COUNTS),
            pl.Series("coverage", [a.pairs and a.pairs.coverage for a in batch], pl.Float64),
            pl.Series("undefined", [_as_text(note) for note in notes], pl.String),
            pl.Series("better_reading", corrections, pl.String),
            pl.Series("error", [attempt.error and path_text(str(attempt.error)) for attempt in batch], pl.String),
        ]
    )


def _as_text(reasons: dict[str, str]) -> str | None:
    return "; ".join(f"{figure}: {reason}" for figure, reason in reasons.items()) or None


def _count_reasons(cases: pl.DataFrame, shown: Container[str]) -> dict[str, str]:
    notes = cases["undefined"].drop_nulls().str.split("; ").explode().value_counts(name="cases").sort("undefined")
    reasons = defaultdict(list)
    for note, count in notes.drop_nulls().iter_rows():
        figure, reason = note.split(": ", 1)
        reasons[figure].append(f"{reason} ({count:,} cases)")
    return {figure: "; ".join(reasons[figure]) for figure in _FIGURES if figure in reasons and figure in shown}


def _findings(cases: pl.DataFrame, estimates: Estimates, misfits: list[Floats]) -> Iterator[Finding]:
    def named(which: pl.Expr) -> str | None:
        ids = cases.filter(which)["case_id"]
        return f"{len(ids):,} of {len(cases):,} cases ({name_some(ids, 3)})" if len(ids) else None  # type: ignore[arg-type]

    if missing := named(pl.col("status") == "missing"):
        message = f"{estimates.root}: has no estimate for {missing}. Name each one <case_id>.<suffix>."
        yield Finding("missing-estimates", "warning" if misfits else "error", message)
    errors = cases["error"].drop_nulls()
    yield from (Finding("unusable-estimate", "error", message) for message in errors.head(20))
    if len(errors) > 20:
        yield Finding("unusable-estimate", "error", f"{len(errors) - 20:,} more are unusable. --out lists them all.")
    if estimates.unclaimed:
        message = f"{estimates.root}: no case is called {name_some(sorted(estimates.unclaimed), 3)}."
        yield Finding("extra-estimates", "warning", message)
    if partial := named(pl.col("unpaired_target") + pl.col("unpaired_estimate") > 0):
        message = f"In {partial} the estimate has other frames. Check that equal numbers mean equal moments."
        yield Finding("unpaired-frames", "warning", message)
    some = named(pl.col("better_reading").is_not_null())
    if some and (index := conventions.better_corrections(np.sum(misfits, axis=0, keepdims=True))[0]):
        message = (
            f"The estimates fit far better {conventions.CORRECTIONS[index].describe()}. "
            "Save them as camera-to-world poses in OpenCV's axes, with w last, and score again."
        )
        yield Finding("estimate-misread", "warning", message, cause="convention")
    elif some:
        first = cases["better_reading"].drop_nulls()[0]
        message = (
            f"The estimates of {some} fit far better another way, the first {first}. "
            "Either they were saved so, or the model moved the wrong way."
        )
        yield Finding("estimate-misread", "warning", message)


def _draw_worst(cases: pl.DataFrame, controls: ControlsFolder, estimates: Estimates, align: Align) -> Iterator[Paths]:
    """The paths share their first camera, which shows the instruction better than an alignment would."""
    scored = cases.filter(pl.col("status") == "scored")
    worst = scored.sort(pl.coalesce("cam_mc", "rot_err"), descending=True, maintain_order=True).head(_CASES_DRAWN)
    scene_ids = set(worst["scene_id"])
    sources = {source["scene_id"]: source for source in controls.entries("sources") if source["scene_id"] in scene_ids}
    for scene_id, move in worst.select("scene_id", "move").iter_rows():
        for attempt in estimates.attempts(controls, [sources[scene_id]]):
            if attempt.move == move and attempt.pairs and attempt.source is not None:
                target, estimate = metrics.from_start(np.array([attempt.pairs.target, attempt.pairs.estimate]))
                reach = np.linalg.norm([target[:, :3], estimate[:, :3]], axis=2).max(axis=1)
                scale = reach[0] / reach[1] if align == "sim3" and reach.min() > metrics.STILL else 1.0
                anchored = compose(attempt.pairs.target[0], scale_moves(estimate, scale))
                paths = {"source": attempt.source, "target": attempt.pairs.target, "estimate": anchored}
                yield Paths(f"Among the worst: {case_id(scene_id, move)}", paths)
