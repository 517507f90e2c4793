"""`pyspatial check`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from pyspatial.cli.app import app
from pyspatial.cli.options import (
    CalibrationOption,
    CoresOption,
    IntrinsicsOption,
    ProfileOption,
    ResultsOption,
    SchedulerOption,
    TopicsOption,
    parse_intrinsics,
    under_profile,
)
from pyspatial.cli.reporting import JsonOption, OverwriteOption, PageOption, parse_numbers, run
from pyspatial.cli.summary import print_summary
from pyspatial.errors import InputError
from pyspatial.findings import Report


@app.command()
def check(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="PATH...", help="A dataset or its profile, a trajectory, a sequence, controls, or a folder of them."
        ),
    ],
    quick: Annotated[
        bool, typer.Option("--quick", help="Check a sample of the frames, and skip the SHA-256 digests.")
    ] = False,
    skip: Annotated[list[str] | None, typer.Option(metavar="STREAM", help="Leave out color, depth or imu.")] = None,
    video: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="Check a trajectory against this video, or folder or glob of images."),
    ] = None,
    tolerance: Annotated[
        float | None, typer.Option(metavar="SHARE", help="Accept this relative depth error, such as 0.02 for 2 %.")
    ] = None,
    intrinsics: IntrinsicsOption = None,
    watermark: Annotated[
        str | None,
        typer.Option(
            metavar="X,Y,CELL,BITS", help="Verify the binary frame counter that is drawn there on every video frame."
        ),
    ] = None,
    calibration: CalibrationOption = None,
    topics: TopicsOption = None,
    profile: ProfileOption = None,
    results: ResultsOption = None,
    scheduler: SchedulerOption = None,
    cores: CoresOption = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    page: PageOption = None,
) -> None:
    """Prove from the data that poses, depth, video and IMU agree."""

    def job() -> Report:
        from pyspatial import batch
        from pyspatial.batch.discovery import CHECKABLE
        from pyspatial.batch.single import is_alone, run_alone
        from pyspatial.commands.check import check

        options: dict[str, Any] = {
            "quick": quick,
            "skip": skip or (),
            "tolerance": tolerance,
            "intrinsics": parse_intrinsics(intrinsics),
            "watermark": None if watermark is None else parse_numbers(watermark, "--watermark", "x,y,cell,bits"),
            "calibration": calibration or None,
            "topics": topics or None,
        }
        if is_alone(paths, CHECKABLE.find):
            return run_alone("check", lambda: check(paths[0], video=video, **options), paths[0], results, overwrite)
        if video:
            raise InputError("--video goes with one trajectory, and there are several items. Name one.", "bad-option")
        return batch.check_many(
            paths, results=results, scheduler=scheduler, cores=cores, overwrite=overwrite, **options
        )

    run(
        under_profile(profile, job),
        path=paths[0],
        kind="check",
        as_json=as_json,
        page=page,
        overwrite=overwrite,
        apart=paths,
        show=print_summary,
    )
