"""`pyspatial check`."""

from pathlib import Path
from typing import Annotated

import typer

from pyspatial.cli.app import app
from pyspatial.cli.options import CalibrationOption, IntrinsicsOption, parse_intrinsics
from pyspatial.cli.reporting import JsonOption, PageOption, parse_numbers, run
from pyspatial.findings import Report


@app.command()
def check(
    path: Annotated[
        Path, typer.Argument(help="A capture, a dataset or its profile, a sequence, or controls.")
    ],
    quick: Annotated[
        bool, typer.Option("--quick", help="Skip the digests, and take only twelve pairs.")
    ] = False,
    intrinsics: IntrinsicsOption = None,
    watermark: Annotated[
        str | None,
        typer.Option(metavar="X,Y,CELL,BITS", help="Read the frame number stamped on every video frame."),
    ] = None,
    calibration: CalibrationOption = None,
    as_json: JsonOption = False,
    page: PageOption = None,
) -> None:
    """Prove from the data that poses, depth, video and IMU agree."""

    def job() -> Report:
        from pyspatial.verbs.check import check

        return check(
            path,
            quick=quick,
            intrinsics=parse_intrinsics(intrinsics),
            watermark=None if watermark is None else parse_numbers(watermark, "--watermark", "x,y,cell,bits"),
            calibration=calibration or None,
        )

    run(job, path=path, kind="check", as_json=as_json, page=page)
