"""Whether the frames are whole PNG files of one size, each with a picture of its own."""

import os
from collections.abc import Iterator

import polars as pl

from pyspatial import _native
from pyspatial.findings import Finding, Severity
from pyspatial.formats.recording import SIDES
from pyspatial.model.rig import LEFT, RIGHT, Rig
from pyspatial.progress import track

MAX_REPEATED = 0.1
"""The share of repeated frames above which a sequence is faulty."""
_SUMMARY = {"width": pl.UInt32, "height": pl.UInt32, "digest": pl.UInt64, "fault": pl.String}


def inspect_frames(pairs: pl.DataFrame) -> pl.DataFrame:
    """Decode both frames of each pair: `frame`, `side`, `path`, `width`, `height`, `digest` and any `fault`."""
    frames = pl.concat(pairs.select("frame", side=pl.lit(side), path=f"{side}_path") for side in SIDES)
    with track("Decoding frames", len(frames)) as advance:
        summaries = _native.summarise_pngs(frames["path"].to_list(), advance)
    return frames.hstack(pl.DataFrame(summaries, _SUMMARY, orient="row"))


def picture_findings(frames: pl.DataFrame) -> Iterator[Finding]:
    def finding(code: str, severity: Severity, rows: pl.DataFrame, cause: str, remedy: str) -> Finding:
        message = f"{rows['path'][0]}: {cause} ({len(rows):,} of {len(frames):,} frames). {remedy}"
        return Finding(code, severity, message, rows["frame"].unique().sort().to_list())

    broken = frames.drop_nulls("fault")
    # A file that is absent is a fault of the index, which reports it.
    if len(broken := broken.filter(pl.Series(map(os.path.isfile, broken["path"]), dtype=pl.Boolean))):
        cause = f"cannot be read as PNG: {broken['fault'][0].rstrip('.')}"
        yield finding("broken-frame", "error", broken, cause, "Restore it from the recording.")
    whole = frames.filter(pl.col("fault").is_null()).with_columns(size=pl.format("{}×{}", "width", "height"))
    whole = whole.with_columns(usual=pl.col("size").mode().sort().first().over("side"))
    if len(odd := whole.filter(pl.col("size") != pl.col("usual"))):
        cause = f"is {odd['size'][0]}, where this camera's other frames are {odd['usual'][0]}"
        yield finding("frame-size", "error", odd, cause, "One calibration fits one size: remove it.")
    if len(repeats := whole.filter(~pl.col("digest").is_first_distinct().over("side"))):
        severity: Severity = "error" if len(repeats) > MAX_REPEATED * len(frames) else "warning"
        cause = "repeats an earlier frame, pixel for pixel"
        yield finding("repeated-frame", severity, repeats, cause, "The camera froze, or a file is listed twice.")
    if len(twins := whole.filter(pl.struct("frame", "digest").is_duplicated())):
        severity = "error" if len(twins) > MAX_REPEATED * len(frames) else "warning"
        cause = "is the same picture in both cameras"
        yield finding("identical-cameras", severity, twins, cause, "Check that two cameras were recorded.")


def size_mismatch(frames: pl.DataFrame, rig: Rig, severity: Severity) -> list[Finding]:
    """A finding if a camera has no frame of the size that it was calibrated for."""
    for side, camera in zip(SIDES, (rig.cameras[LEFT], rig.cameras[RIGHT]), strict=True):
        sizes = frames.filter(pl.col("fault").is_null(), side=side).select("width", "height").rows()
        if sizes and camera.size not in sizes:
            message = (
                f"The {side} camera is calibrated for {camera.size[0]}×{camera.size[1]}, but its frames are "
                f"{sizes[0][0]}×{sizes[0][1]}. Give --calibration the file for these frames."
            )
            return [Finding("calibration-size", severity, message)]
    return []
