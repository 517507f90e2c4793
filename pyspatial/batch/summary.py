"""A run's report: counts by finding, the worst items, and those that stand out from the rest."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from pyspatial.batch.tables import FINDINGS, Tables
from pyspatial.figures import Figure, Lines, Table
from pyspatial.findings import Finding, Report

SHOWN = 10
_FEWEST_TO_COMPARE = 8
_STANDS_OUT = 5
"""In robust standard deviations from the median."""
_LEAST_LOG_SPREAD = 0.05
"""Where nearly all items agree, a few per cent would otherwise be many deviations."""
_MISFITS = ("consistency", "epipolar_error_px", "color_poses_error")
_SHARES = np.linspace(0, 1, 101)
_GRAVITY = pl.col("severity").replace_strict({"error": 0, "warning": 1, "info": 2}, return_dtype=pl.Int8)

Row = dict[str, Any]


def sum_up(tables: Tables, root: Path) -> Report:
    """The report holds some findings of each code, and the table all of them."""
    verified = {"verified": pl.col("verified").sum(), "unverified": pl.col("verified").not_().sum()}
    counts = tables.items.select(
        items=pl.len(),
        passed=pl.col("ok").sum(),
        failed=pl.col("ok").not_().sum(),
        non_trainable=pl.col("non_trainable").sum(),
        **(verified if "verified" in tables.items.collect_schema() else {}),
    ).collect()
    outliers, spreads = _compare(tables)
    lists = {"by_finding": _by_finding(tables), "worst": _worst(tables), "outliers": outliers}

    def figures() -> Iterator[Figure]:
        titles = ("Findings", "The worst items", "Items that stand out")
        for title, rows in zip(titles, lists.values(), strict=True):
            if rows:
                yield Table(title, list(rows[0]), [list(row.values()) for row in rows])
        for metric, curves in spreads.items():
            yield Lines(metric, "share of items (%)", metric, curves)

    return Report(root, "batch", counts.row(0, named=True), _examples(tables), dict(lists), figures)


def _by_finding(tables: Tables) -> list[Row]:
    groups = tables.findings.group_by("severity", "code").agg(
        items=pl.col("item").n_unique(), example=pl.col("item").first()
    )
    return groups.sort(_GRAVITY, -pl.col("items").cast(pl.Int64), "code").collect().to_dicts()


def _worst(tables: Tables) -> list[Row]:
    """By errors, then by warnings, then by how ill the geometry fits."""
    measures = ["errors", "warnings", *(name for name in _MISFITS if name in tables.metrics)]
    worst = (
        tables.items.select("item", *measures)
        .filter(pl.any_horizontal(pl.col(measures) > 0))
        .sort(*measures, "item", descending=[True] * len(measures) + [False], nulls_last=True)
        .head(SHOWN)
        .collect()
    )
    return worst.to_dicts()


def _examples(tables: Tables) -> list[Finding]:
    """The first few of every code, so that a common one does not crowd out a rare one."""
    numbered = tables.findings.with_row_index()
    chosen = numbered.select("index", "severity", "code").filter(
        pl.int_range(pl.len()).over("severity", "code") < SHOWN
    )
    kept = numbered.filter(pl.col("index").is_in(chosen.collect()["index"].to_list()))
    rows = kept.sort(_GRAVITY, "index").drop("index").collect(engine="streaming").rows()
    findings = [
        Finding(code, severity, message if item in message else f"{item}: {message}", frames, cause)
        for item, code, severity, message, frames, cause in rows
    ]
    if more := tables.findings.select(pl.len()).collect().item() - len(findings):
        findings.append(
            Finding(
                "more-findings",
                "info",
                f"{more:,} more findings are not listed. With --results, {FINDINGS} has them all.",
            )
        )
    return findings


def _compare(tables: Tables) -> tuple[list[Row], dict[str, dict[str, Any]]]:
    """Each metric among the items of one kind: those that stand out, and its quantiles."""
    outliers: list[Row] = []
    spreads: dict[str, dict[str, Any]] = {}
    items = tables.items.select("item", "kind").collect()
    kinds = {
        kind: (items["kind"] == kind).fill_null(False).to_numpy() for kind in items["kind"].drop_nulls().unique().sort()
    }
    for metric in tables.metrics:
        column = tables.items.select(pl.col(metric).cast(pl.Float64)).collect().to_series().to_numpy()
        for kind, is_of_kind in kinds.items():
            values = column[rows := np.flatnonzero(is_of_kind & ~np.isnan(column))]
            if len(values) < 2 or values.min() == values.max():
                continue
            spreads.setdefault(metric, {})[kind] = (100 * _SHARES, np.quantile(values, _SHARES))
            scores = _deviations(values) if len(values) >= _FEWEST_TO_COMPARE else np.zeros(0)
            outliers += [
                {
                    "item": items["item"][int(rows[index])],
                    "metric": metric,
                    "value": float(values[index]),
                    "median": float(np.median(values)),
                    "deviations": round(float(scores[index]), 1),
                }
                for index in np.argsort(-scores, kind="stable")[:SHOWN]
                if scores[index] > _STANDS_OUT
            ]
    by_item: dict[str, Row] = {}
    for row in sorted(outliers, key=lambda row: -row["deviations"]):
        by_item.setdefault(row["item"], row)
    return list(by_item.values())[:SHOWN], spreads


def _deviations(values: np.ndarray) -> np.ndarray:
    """Lengths, counts and errors vary by factors, so positive values are compared as logarithms."""
    is_positive = values.min() > 0
    scaled = np.log(values) if is_positive else values
    distances = abs(scaled - np.median(scaled))
    spread = 1.4826 * np.median(distances)
    # If most values are equal, the median distance is 0 and the mean one stands in.
    return distances / (max(spread, _LEAST_LOG_SPREAD) if is_positive else spread or 1.2533 * distances.mean())
