"""The canonical pose table as a Parquet file."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from pyspatial.cameras import COEFFICIENTS, Cameras
from pyspatial.columns import as_array
from pyspatial.errors import InputError, reading
from pyspatial.forks import require_polars
from pyspatial.formats.format import Located
from pyspatial.formats.pose_text import checked_poses
from pyspatial.geometry.pinhole import are_fractions
from pyspatial.io.paths import polars_source
from pyspatial.model.trajectory import Trajectory
from pyspatial.schema import INTRINSICS, pose_dtype

FORMAT_VERSION = 1
_VERSION_KEY = "pyspatial_format_version"
_FAILURES = (pl.exceptions.PolarsError, pl.exceptions.PanicException)


def scan_pose_parquet(path: Path) -> pl.LazyFrame:
    """The table, with a `frame` and a `timestamp_ns` column even if the file has only poses."""
    require_polars()
    with reading(path, "Parquet", *_FAILURES):
        path.stat()
        table = pl.scan_parquet(polars_source(path), glob=False)
        schema = table.collect_schema()
        with path.open("rb") as file:
            version = int(pl.read_parquet_metadata(file).get(_VERSION_KEY, FORMAT_VERSION))
    if version > FORMAT_VERSION:
        raise InputError(f"{path}: has format version {version}. Upgrade pyspatial to read it.", "too-new")
    stored = schema.get("world_from_cam")
    if not (isinstance(stored, pl.List) or (isinstance(stored, pl.Array) and stored.shape == (7,))):
        raise InputError(f"{path}: has no column `world_from_cam` of seven numbers a row. Add it.", "no-poses")
    for name in ("frame", "timestamp_ns"):
        if name in schema and not (schema[name].is_integer() or schema[name] == pl.Null):
            raise InputError(f"{path}: `{name}` is {schema[name]}. Store it as Int64.", "wrong-format")
    pose = pl.col("world_from_cam").cast(pose_dtype())
    return table.with_columns(
        frame=(pl.col("frame") if "frame" in schema else pl.int_range(pl.len())).cast(pl.Int64),
        timestamp_ns=(pl.col("timestamp_ns") if "timestamp_ns" in schema else pl.lit(None)).cast(pl.Int64),
        world_from_cam=pl.when(pose.arr.sum().is_finite()).then(pose),
    )


def read_pose_parquet(source: Located) -> Trajectory:
    path = source.path
    with reading(path, "a pose table", *_FAILURES):
        return _as_trajectory(scan_pose_parquet(path).collect(), path)


def write_pose_parquet(table: pl.DataFrame, path: Path) -> None:
    with path.open("wb") as file:
        table.write_parquet(file, metadata={_VERSION_KEY: str(FORMAT_VERSION)})


def _as_trajectory(table: pl.DataFrame, path: Path) -> Trajectory:
    def known(*names: str) -> bool:
        nulls = [table[name].null_count() if name in table.columns else len(table) for name in names]
        if any(nulls) and min(nulls) < len(table):
            raise ValueError(f"only some rows have {', '.join(names)}")
        return not any(nulls)

    def numbers(names: tuple[str, ...], dtype: type[pl.DataType]) -> Any:
        return table.select(names).cast(dtype).to_numpy(order="c") if known(*names) else None

    if table.is_empty():
        raise InputError(f"{path}: has no rows. Check how it was made.", "no-poses")
    for name, remedy in (("source", ""), ("case_id", ", or build the controls with --format json")):
        if name in table.columns and (count := table[name].n_unique()) > 1:
            raise InputError(
                f"{path}: holds {count:,} trajectories. Filter it to one `{name}`{remedy}.", "many-sources"
            )
    model = str(table["distortion_model"][0]) if known("distortion_model") else None
    distortion = None
    if model in COEFFICIENTS and known("distortion"):
        distortion = table["distortion"].cast(pl.Array(pl.Float64, 5)).to_numpy()[:, : len(COEFFICIENTS[model])]
        if model == "rational":
            distortion = np.hstack([distortion, table["distortion_divisor"].cast(pl.Array(pl.Float64, 3)).to_numpy()])
    intrinsics, size = numbers(INTRINSICS, pl.Float64), numbers(("width", "height"), pl.Int64)
    # A table says fractions by having no size. Pixels of an unknown raster lack one too, and are never below 2.
    is_fractional = intrinsics is not None and are_fractions(intrinsics[np.isfinite(intrinsics).all(axis=1)])
    is_rig = known("rig_camera") and table["rig_camera"].n_unique() > 1
    return Trajectory(
        checked_poses(as_array(table["world_from_cam"]), lambda row: f"{path}: row {row}"),
        table["frame"].to_numpy() if known("frame") else np.arange(len(table)),
        table["timestamp_ns"].to_numpy() if known("timestamp_ns") else None,
        table["image"].cast(pl.String).to_list() if known("image") else None,
        Cameras(intrinsics, size, model, distortion, fractions=size is None and is_fractional),
        ("non_trainable" in table.columns and table["non_trainable"].any()) or None,
        rig_camera=table["rig_camera"].to_list() if is_rig else None,
        image_folder=str(table["image_folder"][0]) if known("image_folder") else None,
    )
