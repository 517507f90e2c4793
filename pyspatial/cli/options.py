"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from pyspatial.cli.reporting import parse_numbers

IntrinsicsOption = Annotated[
    str | None, typer.Option(metavar="FX,FY,CX,CY", help="In pixels. They replace the dataset's own.")
]
CalibrationOption = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE", help="The rig, as Kalibr, OpenVINS or EuRoC YAML. Repeatable."),
]


def parse_intrinsics(text: str | None) -> list[float] | None:
    return None if text is None else parse_numbers(text, "--intrinsics", "fx,fy,cx,cy")
