"""Options that several commands share, and how those that are text become the library's values."""

import re
from collections.abc import Callable
from functools import partial
from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any

import typer

from pyspatial.errors import InputError


def _option(name: str, flag: str, kind: Any, metavar: str | None, help: str, **more: Any) -> Parameter:
    kind, default = (bool, False) if kind is bool else (kind | None, None)
    annotation = Annotated[kind, typer.Option(flag, metavar=metavar, help=help, **more)]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


JSON = _option("as_json", "--json", bool, None, "Print one JSON document and nothing else.")
OVERWRITE = _option(
    "overwrite", "--overwrite", bool, None, "Also replace an output that was edited, or made from something else."
)
PAGE = _option("page", "--report", Path, "FILE.html", "Also write an offline page with plots.")
PROFILE = _option("profile", "--profile", Path, "FILE", "Read the datasets with this profile, from `diagnose --write`.")
INTRINSICS = _option(
    "intrinsics", "--intrinsics", str, "FX,FY,CX,CY", "Intrinsics in pixels, in place of the dataset's own."
)
OF_RECORDINGS = (
    _option(
        "calibration",
        "--calibration",
        list[Path],
        "FILE",
        "A Kalibr camchain or imu.yaml, or a ROS or SLAM calibration file. Repeatable.",
    ),
    _option(
        "topics",
        "--topic",
        list[str],
        "TOPIC",
        "A bag's topic, /tf:PARENT.CHILD, or a COLMAP rig's camera. Repeatable.",
    ),
)
OF_TRAJECTORIES = (
    _option("source_format", "--from", str, "FORMAT", "The source's format. [default: detected]"),
    _option("fps", "--fps", float, None, "The frame rate, where a source has none."),
    _option("size", "--size", str, "WxH", "The image size, where a source has none."),
    _option("intrinsics", "--intrinsics", str, "FX,FY,CX,CY", "Intrinsics in pixels, where a source has none."),
)
OF_MANY_ITEMS = (
    _option(
        "results",
        "--results",
        Path,
        "DIR",
        "Write items.parquet and findings.parquet there. A rerun skips finished items.",
    ),
    _option("scheduler", "--scheduler", str, "ADDRESS", "Run the items on this Dask scheduler's workers."),
    _option("cores", "--cores", int, "N", "Run the items on N cores. [default: all]", min=1),
)


def _numbers(flag: str, expected: str, count: int | None, text: str) -> list[float]:
    try:
        numbers = [float(part) for part in text.replace(",", " ").split()]
    except ValueError:
        numbers = []
    if not numbers or count not in (None, len(numbers)):
        raise InputError(f"{flag} takes {expected}, got {text!r}.")
    return numbers


def _size(flag: str, text: str) -> tuple[int, int]:
    if not (sides := re.fullmatch(r"\s*([0-9]{1,9})\s*[xX×,]\s*([0-9]{1,9})\s*", text)):
        raise InputError(f"{flag} takes a width and a height, such as 1280x720, got {text!r}.")
    return int(sides[1]), int(sides[2])


PARSERS: dict[str, Callable[[Any], object]] = {
    "intrinsics": partial(_numbers, "--intrinsics", "the numbers fx,fy,cx,cy", 4),
    "watermark": partial(_numbers, "--watermark", "the numbers x,y,cell,bits", 4),
    "distances": partial(_numbers, "--distances", "lengths such as 5,10,20", None),
    "size": partial(_size, "--size"),
    "resize": partial(_size, "--resize"),
    "moves": lambda lists: [name.strip() for names in lists for name in names.split(",") if name.strip()],
}
"""They are not typer's to call, so that a fault in one is a finding in `--json`."""
