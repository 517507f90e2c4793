"""A package's pose rows: against each other, their own speeds, the subset for the depth frames, and the clock."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from pyspatial.checks.stray_poses import stray_findings
from pyspatial.errors import InputError
from pyspatial.findings import Finding, name_some
from pyspatial.formats.package_rows import ROW_WIDTHS, row_table
from pyspatial.formats.profiles.poses import pose_files
from pyspatial.io.pose_arrays import Record, read_json_list
from pyspatial.model.profile import PackageSpec, Profile, as_patterns
from pyspatial.thresholds import MAX_RATE_ERROR, SPEED_FLOOR_M_S, SPEED_ROWS, SPEED_SHARE

_SAME = 1e-6


def row_findings(profile: Profile, package: PackageSpec, records: list[Record], fps: float | None) -> Iterator[Finding]:
    """`fps` is the video's, where it could be read. `records` is emptied: nothing else in a check is as large."""
    path = pose_files(profile)[0]
    rows = (table := row_table(path, records)).lazy()
    rate = fps or float(records[0]["fps"])
    records.clear()
    odd_rate, scales, camera, player = pl.collect_all(
        [
            other_rates(rows, rate),
            rows.filter(pl.col("metric_scale") != 1).select("frame", "metric_scale"),
            speed_mismatches(rows, "camera", rate),
            speed_mismatches(rows, "player", rate),
        ]
    )
    if len(odd_rate):
        message = (
            f"{path}: says {odd_rate['fps'][0]:g} fps, where the video has {rate:g}. Check that they belong together."
        )
        yield Finding("frame-rate", "error", message, odd_rate["frame"].to_list())
    if len(scales):
        values = name_some(scales["metric_scale"].unique(maintain_order=True).to_list(), 3)
        message = (
            f"{path}: metric_scale is {values}, not 1. Its meaning is not known, so it is not applied: ask the vendor."
        )
        yield Finding("metric-scale", "warning", message, scales["frame"].to_list())
    for body, frames in (("camera", camera["frame"].to_list()), ("player", player["frame"].to_list())):
        if frames:
            message = f"{path}: {body}_speed contradicts the positions at frames {name_some(frames)}. Derive it anew."
            yield Finding("speed-mismatch", "warning", message, frames)
    yield from stray_findings(path, table, package.depth_every)
    yield from _subset_findings(profile, package, path, rows)


def other_rates(rows: pl.LazyFrame, fps: float) -> pl.LazyFrame:
    return rows.filter((pl.col("fps") - fps).abs() > MAX_RATE_ERROR * fps).select("frame", "fps")


def speed_mismatches(rows: pl.LazyFrame, body: str, fps: float) -> pl.LazyFrame:
    """Frames whose stored speed is neither the step before them nor the step after, nor between the two."""
    stored = [pl.col(f"{body}_speed").arr.get(axis) for axis in range(3)]
    before = [pl.col(f"{body}_position").arr.get(axis).diff() * fps / pl.col("frame").diff() for axis in range(3)]
    after = [step.shift(-1) for step in before]

    def distance(a: list[pl.Expr], b: list[pl.Expr]) -> pl.Expr:
        return pl.sum_horizontal(((x - y) ** 2 for x, y in zip(a, b, strict=True)), ignore_nulls=False).sqrt()

    allowed = SPEED_FLOOR_M_S + SPEED_SHARE * distance(before, [pl.lit(0.0)] * 3) + distance(before, after)
    return (
        rows.with_columns(is_off=distance(stored, before) > allowed)
        .with_columns(run=pl.col("is_off").rle_id())
        .filter("is_off", pl.len().over("run") >= SPEED_ROWS)
        .select("frame")
    )


def differing_rows(rows: pl.LazyFrame, subset: pl.LazyFrame) -> pl.LazyFrame:
    """Frames whose pose, intrinsics or time are not the same in both files. Speeds and input may span two frames."""
    names = ["camera_position", "camera_rotation_quaternion", "camera_intrinsics", "player_position"]
    gaps = [
        (pl.col(name).arr.get(i) - pl.col(f"{name}_right").arr.get(i)).abs() > _SAME
        for name in names
        for i in range(ROW_WIDTHS[name])
    ]
    other_time = pl.col("time").cast(pl.String) != pl.col("time_right").cast(pl.String)
    return (
        subset.join(rows, on="frame", maintain_order="left")
        .filter(pl.any_horizontal(*gaps, other_time))
        .select("frame")
    )


def _subset_findings(profile: Profile, package: PackageSpec, path: Path, rows: pl.LazyFrame) -> Iterator[Finding]:
    if not (found := profile.find(package.depth_rows)):
        raise InputError(
            f"{profile.locate(as_patterns(package.depth_rows)[0])}: is missing. Fetch it again.", "missing-file"
        )
    subset = row_table(found[0], read_json_list(found[0])).lazy()
    due = rows.filter(pl.col("frame") % package.depth_every == 0)
    queries = {
        "differs from {} at": differing_rows(rows, subset),
        "lacks, though {} has them,": due.join(subset, on="frame", how="anti"),
        "has rows that are no depth frames of {}:": subset.join(due, on="frame", how="anti"),
        "repeats, unlike {},": subset.filter(~pl.col("frame").is_first_distinct()),
    }
    for fault, result in zip(queries, pl.collect_all(query.select("frame") for query in queries.values()), strict=True):
        if frames := np.unique(result["frame"].drop_nulls().to_numpy()).tolist():
            message = f"{found[0]}: {fault.format(path.name)} frames {name_some(frames)}. Have both delivered again."
            yield Finding("pose-files-differ", "error", message, frames)
