"""Camera controls as a polars table."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import polars as pl
from polars.io.plugins import register_io_source

from pyspatial.formats.controls import PARQUET, TRANSFORMS, Case, case_table, read_case, read_parquet, table_schema
from pyspatial.formats.controls_folder import ControlsFolder, is_controls
from pyspatial.io.paths import Sources, path_text, scan_sources

_CASES_A_BATCH = 1024


def scan_controls(sources: Sources) -> pl.LazyFrame:
    """One row for each target frame of a controls folder, or of one `transforms.json` or `cases.parquet`.

    The columns are `case_id`, `scene_id`, `move`, `frame`, `source_frame`, `timestamp_ns` (null),
    `world_from_cam`, `fx fy cx cy`, `width` and `height`, after `source` for a list or a glob.
    A folder is read as the query runs, so the streaming engine never holds all of it.
    """
    return scan_sources(sources, _scan_one)


def _scan_one(path: Path) -> pl.LazyFrame:
    if path.suffix == ".parquet":
        return case_table(list(read_parquet(path).values())).lazy()
    if path.is_file() or (not is_controls(path) and (path / TRANSFORMS).exists()):
        return case_table([read_case(path if path.is_file() else path / TRANSFORMS)]).lazy()
    folder = ControlsFolder(path)
    if folder.layout.format == "parquet" and path_text(path) == str(path):  # polars opens no other.
        files = [folder.scene_folder(source["scene_id"]) / PARQUET for source in folder.entries("sources")]
        return pl.scan_parquet(files, schema=table_schema(), glob=False, hive_partitioning=False)

    def batches(
        columns: list[str] | None, predicate: pl.Expr | None, row_limit: int | None, batch_size: int | None
    ) -> Iterator[pl.DataFrame]:
        cases, rows = _read_all(folder), 0
        while (row_limit is None or rows < row_limit) and (batch := list(islice(cases, _CASES_A_BATCH))):
            table = case_table(batch)
            table = table if row_limit is None else table.head(row_limit - rows)
            rows += len(table)
            table = table if predicate is None else table.filter(predicate)
            yield table if columns is None else table.select(columns)

    return register_io_source(batches, schema=table_schema())


def _read_all(folder: ControlsFolder) -> Iterator[Case]:
    for source in folder.entries("sources"):
        cases, errors = folder.read_cases(source["scene_id"])
        for error in errors.values():
            raise error
        yield from cases.values()
