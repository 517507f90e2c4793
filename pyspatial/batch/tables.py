"""`items.parquet`, `findings.parquet` and a check's `frames.parquet`, written as streams."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

import orjson
import polars as pl

from pyspatial.batch.discovery import Item
from pyspatial.batch.journal import Summary
from pyspatial.io.paths import path_text, polars_source
from pyspatial.output import Origin, whole_files

ITEMS, FINDINGS, FRAMES = "items.parquet", "findings.parquet", "frames.parquet"
_VERSION = {"pyspatial_results_version": "1"}
_TYPES = {bool: pl.Boolean, int: pl.Int64, float: pl.Float64, str: pl.String}
"""A column takes the last of these that it holds."""
_ITEM_SCHEMA = {
    **dict.fromkeys(("item", "path", "kind"), pl.String),
    "ok": pl.Boolean,
    "errors": pl.Int64,
    "warnings": pl.Int64,
    "non_trainable": pl.Boolean,
}
_FINDING_SCHEMA = {
    **dict.fromkeys(("item", "code", "severity", "message"), pl.String),
    "frames": pl.List(pl.Int64),
    "cause": pl.String,
}
_FRAME_SCHEMA = {
    **dict.fromkeys(("item", "streams"), pl.String),
    "frame": pl.List(pl.Int64),
    "error": pl.List(pl.Float32),
    "unit": pl.String,
    "ok": pl.List(pl.Boolean),
}


class Tables(NamedTuple):
    items: pl.LazyFrame
    findings: pl.LazyFrame
    metrics: list[str]
    """The columns of `items` that are measured numbers."""


@contextmanager
def written_tables(summaries: Iterable[tuple[Item, Summary]], results: Path | None, origin: Origin) -> Iterator[Tables]:
    """Write the tables into `results`, or else into a folder that lasts as long as the block."""
    with ExitStack() as stack:
        folder = results or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="pyspatial-")))
        items, findings, frames = (stack.enter_context(tempfile.TemporaryFile(dir=folder)) for _ in range(3))
        columns, metrics = _spool(summaries, items, findings, frames)
        is_check = origin.command == "check"
        tables = {
            ITEMS: _scan(items, _ITEM_SCHEMA | ({"verified": pl.Boolean} if is_check else {}) | columns),
            FINDINGS: _scan(findings, _FINDING_SCHEMA),
        }
        if is_check and results:
            tables[FRAMES] = _scan(frames, _FRAME_SCHEMA).explode("frame", "error", "ok")
        with whole_files([folder / name for name in tables], origin) as drafts:
            for rows, draft in zip(tables.values(), drafts, strict=True):
                with draft.open("wb") as file:
                    rows.sink_parquet(file, metadata=_VERSION, row_group_size=1 << 14)
        yield Tables(
            pl.scan_parquet(polars_source(folder / ITEMS), glob=False),
            pl.scan_parquet(polars_source(folder / FINDINGS), glob=False),
            metrics,
        )


def _scan(lines: IO[bytes], schema: dict[str, Any]) -> pl.LazyFrame:
    is_empty = not lines.tell()
    lines.seek(0)
    return pl.LazyFrame(schema=schema) if is_empty else pl.scan_ndjson(lines, schema=schema)


def _spool(
    summaries: Iterable[tuple[Item, Summary]], items: IO[bytes], findings: IO[bytes], frames: IO[bytes]
) -> tuple[dict[str, Any], list[str]]:
    """The rows wait on disk as JSON, as the columns are known only after the last of them."""
    details, metrics = dict[tuple[str, type], None](), dict[tuple[str, type], None]()
    for item, summary in summaries:
        name, counts = path_text(item.name), {"error": 0, "warning": 0, "info": 0}
        flagged = summary["details"].get("non_trainable")
        for finding in summary["findings"]:
            findings.write(orjson.dumps({"item": name, **finding}, option=orjson.OPT_APPEND_NEWLINE))
            counts[finding["severity"]] += 1
            flagged = True if finding["code"] == "non-trainable" else flagged
        if item.is_passed_over:
            continue
        for errors in summary.get("frames", ()):
            frames.write(orjson.dumps({"item": name, **errors}, option=orjson.OPT_APPEND_NEWLINE))
        row = {
            **summary["details"],
            **summary["metrics"],
            "item": name,
            "path": path_text(item.path),
            "kind": summary["kind"],
            "ok": not counts["error"],
            "errors": counts["error"],
            "warnings": counts["warning"],
            "non_trainable": flagged,
            "verified": summary.get("verified"),
        }
        items.write(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE))
        for seen, values in ((details, summary["details"]), (metrics, summary["metrics"])):
            seen.update(dict.fromkeys(zip(values, map(type, values.values()), strict=True)))
    columns = _column_types(details, pl.String) | (measured := _column_types(metrics, pl.Float64))
    return columns, [name for name, dtype in measured.items() if dtype.is_numeric()]


def _column_types(seen: dict[tuple[str, type], None], if_all_null: Any) -> dict[str, Any]:
    return {
        name: next((dtype for kind, dtype in reversed(_TYPES.items()) if (name, kind) in seen), if_all_null)
        for name, _ in seen
        if name not in _ITEM_SCHEMA
    }
