"""Options that several commands share."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from pyspatial.cli.reporting import parse_numbers
from pyspatial.errors import InputError
from pyspatial.findings import Report

IntrinsicsOption = Annotated[
    str | None, typer.Option(metavar="FX,FY,CX,CY", help="Intrinsics in pixels, in place of the dataset's own.")
]
CalibrationOption = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE", help="A Kalibr camchain or imu.yaml, or a ROS or SLAM calibration file. Repeatable."),
]
TopicsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--topic", metavar="TOPIC", help="A bag's topic, /tf:PARENT.CHILD, or a COLMAP rig's camera. Repeatable."
    ),
]

# What a trajectory may not say of itself.
SourceFormatOption = Annotated[
    str | None, typer.Option("--from", metavar="FORMAT", help="The source's format. [default: detected]")
]
FpsOption = Annotated[float | None, typer.Option(help="The frame rate, where a source has none.")]
SizeOption = Annotated[str | None, typer.Option(metavar="WxH", help="The image size, where a source has none.")]
SpareIntrinsicsOption = Annotated[
    str | None, typer.Option(metavar="FX,FY,CX,CY", help="Intrinsics in pixels, where a source has none.")
]

# For many items.
ProfileOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Read the datasets with this profile, as from `diagnose --write`.")
]
ResultsOption = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Write items.parquet and findings.parquet there. A rerun skips finished items."),
]
SchedulerOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run the items on this Dask scheduler's workers.")
]
CoresOption = Annotated[int | None, typer.Option(min=1, metavar="N", help="Run the items on N cores. [default: all]")]


def under_profile(profile: Path | None, job: Callable[[], Report]) -> Callable[[], Report]:
    def applied_job() -> Report:
        from pyspatial.formats.profiles.applied import applying

        with applying(profile):
            return job()

    return applied_job


def parse_intrinsics(text: str | None) -> list[float] | None:
    return None if text is None else parse_numbers(text, "--intrinsics", "fx,fy,cx,cy")


def parse_size(text: str | None, flag: str = "--size") -> tuple[int, int] | None:
    if text is None:
        return None
    if not (sides := re.fullmatch(r"\s*([0-9]{1,9})\s*[xX×,]\s*([0-9]{1,9})\s*", text)):
        raise InputError(f"{flag} takes a width and a height, such as 1280x720, got {text!r}.")
    return int(sides[1]), int(sides[2])
