"""A real recording cut down to what a sequence allows: paired frames, inside the IMU's span."""

from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from pyspatial.errors import DataError
from pyspatial.formats.recording import (
    SENSORS,
    SIDES,
    missing_frame,
    not_png,
)
from pyspatial.geometry.time import mutually_nearest
from pyspatial.io.stamped_csv import TIME, Stamped
from pyspatial.model.dataset import Dataset

_REASONS = {
    "repeated-stamp": ("repeats an earlier timestamp", "out-of-order"),
    "unpaired": ("has no partner in the other camera (a stereo gap)", "stereo-gap"),
    "outside-imu": ("lies outside the IMU's coverage", "imu-coverage"),
}


@dataclass(frozen=True)
class Pairing:
    pairs: pl.DataFrame
    """`timestamp_ns`, `left_path`, `right_path`, and `right_ns`: the right frame's own stamp."""
    imu: Stamped
    dropped: list[dict[str, Any]]
    restamped: list[dict[str, Any]]


def pair_frames(recording: Dataset, *, trim: bool, within_ns: int) -> Pairing:
    """A pair takes its left frame's stamp. Without `trim`, anything that would be dropped is an error."""
    dropped: list[dict[str, Any]] = []

    def keep(name: str, stream: Stamped, wanted: pl.Expr, reason: str, hint: str = "") -> Stamped:
        if not len(rows := stream.rows.select(pl.arg_where(~wanted)).to_series()):
            return stream
        stamps = stream.rows[TIME].gather(rows)
        if not trim:
            cause, code = _REASONS[reason]
            noun = "IMU sample" if name == "imu" else f"{name} frame"
            raise DataError(
                f"{stream.place(rows[0])}: the {noun} at {stamps[0]} ns {cause} ({len(rows):,} of {len(stream):,}). "
                f"Give --trim to drop them{hint}.",
                code,
            )
        dropped.extend({"stream": name, TIME: stamp, "reason": reason} for stamp in stamps)
        return replace(stream, rows=stream.rows.filter(wanted), text_start=None)

    is_new = pl.col(TIME).diff().ne_missing(0)
    left, right, imu = (
        keep(name, recording.index(SENSORS[name]), is_new, "repeated-stamp").require_increasing()
        for name in (*SIDES, "imu")
    )
    nearest = _mutually_nearest(left, right)
    apart_ns = (pl.col(TIME) - pl.col("right_ns")).abs()
    pairs = nearest.filter(apart_ns <= within_ns)
    hint = ", or --pair-within MS to pair near stamps"
    if len(missed := nearest.filter(apart_ns > within_ns)):
        hint += f" (they are up to {missed.select(apart_ns.max()).item() / 1e6:.6g} ms apart)"
    covered = pairs.filter(pl.col(TIME).is_between(imu.rows[TIME][0], imu.rows[TIME][-1]))
    for kept, reason, advice in ((pairs, "unpaired", hint), (covered, "outside-imu", "")):
        left = keep("left", left, pl.col(TIME).is_in(kept[TIME].implode()), reason, advice)
        right = keep("right", right, pl.col(TIME).is_in(kept["right_ns"].implode()), reason, advice)
        if kept.is_empty():
            cause, code = _REASONS[reason]
            raise DataError(f"{recording.root}: every frame {cause}. Put the sensors on one clock{advice}.", code)
    for camera in (left, right):
        if fault := not_png(camera) or missing_frame(camera):
            raise fault
    moved = covered.filter(apart_ns > 0).select(stream=pl.lit("right"), from_ns="right_ns", to_ns=TIME)
    return Pairing(covered, imu, dropped, moved.to_dicts())


def _mutually_nearest(left: Stamped, right: Stamped) -> pl.DataFrame:
    """Frames that are each other's nearest, so that none is used twice."""
    left_rows, right_rows = mutually_nearest(left.timestamp_ns, right.timestamp_ns)
    lefts = left.rows[left_rows].select(TIME, left_path="path")
    return lefts.hstack(right.rows[right_rows].select(right_ns=TIME, right_path="path"))
