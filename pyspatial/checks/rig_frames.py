"""Whether a rig's frames decode, are of one size, and each show a picture of their own."""

import os
from collections.abc import Iterator, Mapping

import polars as pl

from pyspatial.cameras import Camera
from pyspatial.findings import Finding, Severity
from pyspatial.io.picture import Size
from pyspatial.io.pictures import PictureFiles, Pictures
from pyspatial.model.stream import Stream
from pyspatial.thresholds import MAX_FAULTY_FRAMES


def picture_findings(cameras: Mapping[str, Stream[Pictures]], frames: pl.DataFrame) -> Iterator[Finding]:
    """`frames` is the table of `pass_over`."""
    frames = frames.with_columns(decoded=pl.len().over("sensor"))

    def finding(code: str, rows: pl.DataFrame, fault: str, remedy: str, *, tolerated: float = 0) -> Finding:
        is_error = rows.select((pl.len().over("sensor") > tolerated * pl.col("decoded")).any()).item()
        severity: Severity = "error" if is_error else "warning"
        place = cameras[rows["sensor"][0]].store.place(rows["frame"][0])
        message = f"{place}: {fault} ({len(rows):,} of {len(frames):,} frames). {remedy}"
        return Finding(code, severity, message, rows["frame"].unique().sort().to_list())

    broken = frames.filter(pl.col("digest").is_null())
    is_there = [_is_there(cameras[sensor].store, row) for sensor, row in broken.select("sensor", "frame").rows()]
    if len(broken := broken.filter(pl.Series(is_there, dtype=pl.Boolean))):
        yield finding("broken-frame", broken, "cannot be decoded", "Restore it from the recording.")
    whole = frames.drop_nulls("digest").with_columns(size=pl.format("{}×{}", "width", "height"))
    whole = whole.with_columns(usual=pl.col("size").mode().sort().first().over("sensor"))
    if len(odd := whole.filter(pl.col("size") != pl.col("usual"))):
        fault = f"is {odd['size'][0]}, where this camera's other frames are {odd['usual'][0]}"
        yield finding("frame-size", odd, fault, "One calibration fits one size: remove it.")
    whole = whole.filter(pl.col("size") == pl.col("usual"))
    if len(blank := whole.filter("blank")):
        remedy = "Check the lens cap, the light and the exposure."
        yield finding("blank-frame", blank, "shows one shade and no scene", remedy, tolerated=MAX_FAULTY_FRAMES)
    if len(repeats := whole.filter(~pl.col("digest").is_first_distinct().over("sensor"))):
        fault, remedy = "repeats an earlier frame, pixel for pixel", "The camera froze, or a file is listed twice."
        yield finding("repeated-frame", repeats, fault, remedy, tolerated=MAX_FAULTY_FRAMES)
    if len(twins := whole.filter(pl.struct("frame", "digest").is_duplicated(), ~pl.col("blank"))):
        fault, remedy = "is the same picture in two cameras", "Check that each camera was recorded."
        yield finding("identical-cameras", twins, fault, remedy, tolerated=MAX_FAULTY_FRAMES)


def size_findings(sensor: str, camera: Camera, sizes: list[Size], severity: Severity) -> list[Finding]:
    """A finding if a camera has frames, and none of the size that it was calibrated for."""
    if not sizes or camera.size in sizes:
        return []
    message = (
        f"{sensor} is calibrated for {camera.size[0]}×{camera.size[1]}, but its frames are "
        f"{sizes[0][0]}×{sizes[0][1]}. Give --calibration the file for these frames."
    )
    return [Finding("calibration-size", severity, message)]


def _is_there(pictures: Pictures, row: int) -> bool:
    """A file that is absent is a fault of the index, which reports it."""
    return not isinstance(pictures, PictureFiles) or os.path.isfile(pictures.paths[row])  # noqa: PTH113
