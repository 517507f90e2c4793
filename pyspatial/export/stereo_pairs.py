"""A real recording cut down to what a sequence allows: paired frames, inside the IMU's span."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from pyspatial.errors import DataError, InputError
from pyspatial.findings import Finding
from pyspatial.formats.recording import SENSORS, SIDES, camera_names, frame_faults
from pyspatial.geometry.time import mutually_nearest
from pyspatial.io.stamped_csv import TIME, Stamped
from pyspatial.model.dataset import Dataset
from pyspatial.model.rig import LEFT, RIGHT

_MAX_WITHIN_MS = 1_000
_REASONS = {
    "repeated-stamp": ("repeats an earlier timestamp", "out-of-order"),
    "unpaired": ("has no partner in the other camera (a stereo gap)", "stereo-gap"),
    "outside-imu": ("lies outside the IMU's coverage", "imu-coverage"),
}


@dataclass(frozen=True)
class Pairing:
    pairs: pl.DataFrame
    """`timestamp_ns`, and under each camera's name the frame's row in its stream."""
    imu: Stamped | None
    dropped: list[dict[str, Any]]
    restamped: list[dict[str, Any]]
    other_cameras: list[str]

    @property
    def rows(self) -> dict[str, list[int]]:
        return {name: self.pairs[name].to_list() for name in (LEFT, RIGHT) if name in self.pairs}

    def findings(self, listed_in: str) -> list[Finding]:
        findings = []
        if counts := Counter((entry["stream"], entry["reason"]) for entry in self.dropped):
            listed = ", ".join(f"{count:,} {stream} ({reason})" for (stream, reason), count in counts.items())
            findings.append(Finding("trimmed", "info", f"Dropped {listed}. {listed_in} lists each one."))
        if shifts_ns := [abs(entry["to_ns"] - entry["from_ns"]) for entry in self.restamped]:
            message = (
                f"{len(shifts_ns):,} right frames took their left partner's stamp, up to {max(shifts_ns) / 1e6:.6g} ms "
                f"away. {listed_in} lists each one."
            )
            findings.append(Finding("restamped", "info", message))
        if self.other_cameras:
            message = f"Only the first two cameras are written, and not {', '.join(self.other_cameras)}."
            findings.append(Finding("cameras-left-out", "warning", message))
        return findings


def pair_frames(recording: Dataset, *, trim: bool, within_ms: float | None) -> Pairing:
    """A pair takes its left frame's stamp. Without `trim`, anything that would be dropped is an error.

    The right camera and the IMU may be absent.
    """
    if not 0 <= (within_ms or 0) <= _MAX_WITHIN_MS:
        raise InputError(f"--pair-within takes 0 to {_MAX_WITHIN_MS} milliseconds, got {within_ms}.")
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

    def keep_frames(pairs: pl.DataFrame, reason: str, hint: str = "") -> pl.DataFrame:
        for side, camera in streams.items():
            streams[side] = keep(side, camera, pl.col("row").is_in(pairs[SENSORS[side]].implode()), reason, hint)
        if pairs.is_empty():
            cause, code = _REASONS[reason]
            raise DataError(f"{recording.root}: every frame {cause}. Put the sensors on one clock{hint}.", code)
        return pairs

    streams = {}
    for name in (name for name, sensor in SENSORS.items() if recording.stream(sensor)):
        index = recording.index(SENSORS[name])
        index = replace(index, rows=index.rows.with_row_index("row")) if name in SIDES else index
        streams[name] = keep(name, index, pl.col(TIME).diff().ne_missing(0), "repeated-stamp").require_increasing()
    imu, apart_ns = streams.pop("imu", None), (pl.col(TIME) - pl.col("right_ns")).abs()
    pairs = streams["left"].rows.select(TIME, pl.col("row").alias(LEFT), right_ns=TIME)
    if right := streams.get("right"):
        left_rows, right_rows = mutually_nearest(streams["left"].timestamp_ns, right.timestamp_ns)
        pairs = pairs[left_rows].with_columns(right.rows[right_rows].select(pl.col("row").alias(RIGHT), right_ns=TIME))
        hint, is_near = ", or --pair-within MS to pair near stamps", apart_ns <= round((within_ms or 0) * 1e6)
        if len(missed := pairs.filter(~is_near)):
            hint += f" (they are up to {missed.select(apart_ns.max()).item() / 1e6:.6g} ms apart)"
        pairs = keep_frames(pairs.filter(is_near), "unpaired", hint)
    if imu:
        pairs = keep_frames(pairs.filter(pl.col(TIME).is_between(imu.rows[TIME][0], imu.rows[TIME][-1])), "outside-imu")
    if faults := frame_faults(streams.values()):
        raise faults[0]
    moved = pairs.filter(apart_ns > 0).select(stream=pl.lit("right"), from_ns="right_ns", to_ns=TIME)
    return Pairing(pairs.drop("right_ns"), imu, dropped, moved.to_dicts(), camera_names(recording)[2:])
