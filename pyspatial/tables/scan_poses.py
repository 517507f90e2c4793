"""Poses from any format or dataset, as one table."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np
import polars as pl

from pyspatial.errors import DataError
from pyspatial.forks import require_polars
from pyspatial.formats.clip_batches import read_clip_batch
from pyspatial.formats.flags import flagged
from pyspatial.formats.format import Located
from pyspatial.formats.locating import DATASET
from pyspatial.formats.parquet import scan_pose_parquet
from pyspatial.formats.row_formats import locate_rows
from pyspatial.formats.spatialvid import POSES
from pyspatial.formats.text_batches import read_text_batch
from pyspatial.formats.trajectories import completed, find_clips_below, locate_trajectory, read_trajectory
from pyspatial.geometry.time import TimeUnit
from pyspatial.io.paths import Sources, expand_sources, names_many, path_text, with_source
from pyspatial.model.pose_table import pose_table
from pyspatial.model.trajectory import Trajectory
from pyspatial.schema import Ints, StrPath

_BATCH = 1024


def scan_poses(
    sources: Sources,
    format: str | None = None,
    *,
    time_unit: TimeUnit | None = None,
    times: StrPath | None = None,
    fps: float | None = None,
    size: tuple[int, int] | None = None,
    intrinsics: Sequence[float] | None = None,
    body: bool = False,
    topics: Sequence[str] | None = None,
) -> pl.LazyFrame:
    """The pose table of a trajectory file, a dataset's folder or a profile, or of a list or glob of them.

    It has `frame`, `timestamp_ns` and `world_from_cam`, and what else is known. A list, a glob or a root of
    SpatialVID clips adds `source`. Parquet is scanned lazily; the rest is read at once.
    The options are those of `pyspatial convert`.
    """
    require_polars()
    paths, many = expand_sources(sources), names_many(sources)
    if not many and format in (None, "spatialvid") and (clips := find_clips_below(paths[0])):
        paths, many = clips, True
    locate = partial(locate_trajectory, format=format, time_unit=time_unit)
    read = partial(
        read_trajectory,
        time_unit=time_unit,
        times=times,
        fps=fps,
        size=size,
        intrinsics=intrinsics,
        body=body,
        topics=topics,
    )
    as_stored = all(option is None for option in (times, fps, size, intrinsics, topics))
    if not many:
        source = locate(paths[0])
        lazily = as_stored and source.format == "parquet"
        return _scan_parquet(source.path) if lazily else pose_table([read(source)]).lazy()

    def read_batch(batch: list[Path]) -> tuple[Trajectory, Ints] | None:
        first = locate(batch[0])
        if first.format == "spatialvid":
            return read_clip_batch([path.parent if path.name == POSES else path for path in batch])
        found = read_text_batch(batch, first, lambda rows: locate_rows(rows, format and first.format, time_unit))
        if found and (fps is None or found[0].timestamp_ns is None):  # A rate may replace some files' times.
            with suppress(DataError):  # Read one by one, the faulty file gets named.
                return completed(found[0], first.path, fps=fps, size=size, intrinsics=intrinsics), found[1]
        return None

    tables: list[pl.LazyFrame] = []
    for start in range(0, len(paths), _BATCH):
        batch = paths[start : start + _BATCH]
        if times is None and not topics and (together := read_batch(batch)):
            tables.append(_batch_table(batch, *together).lazy())
        else:
            tables += _tables(batch, locate, read, as_stored)
    return pl.concat(tables, how="diagonal_relaxed")


def _scan_parquet(path: Path) -> pl.LazyFrame:
    table = scan_pose_parquet(path)
    return table.with_columns(non_trainable=True) if next(flagged([path])) else table


def _batch_table(paths: list[Path], rows: Trajectory, lengths: Ints) -> pl.DataFrame:
    source = pl.Series("source", list(map(path_text, paths))).gather(np.repeat(np.arange(len(paths)), lengths))
    return pose_table([rows]).insert_column(0, source)


def _tables(
    paths: list[Path], locate: Callable[[Path], Located], read: Callable[[Located], Trajectory], as_stored: bool
) -> Iterator[pl.LazyFrame]:
    """Neighbours share a table, since polars spends more on making one than a small file takes to read."""
    items = (item for path in paths for item in _items(path, locate))
    for lazily, run in groupby(items, lambda item: as_stored and item[1].format == "parquet"):
        named = list(run)
        if lazily:
            yield from (with_source(_scan_parquet(source.path), path) for path, source in named)
        else:
            yield pose_table([read(source) for _, source in named], [path_text(path) for path, _ in named]).lazy()


def _items(path: Path, locate: Callable[[Path], Located]) -> list[tuple[Path, Located]]:
    source = locate(path)
    clips = find_clips_below(path) if source.format == DATASET else []
    return [(clip, locate(clip)) for clip in clips] or [(path, source)]
