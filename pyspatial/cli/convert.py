"""`pyspatial convert`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from pyspatial.cli.app import app
from pyspatial.cli.options import (
    CalibrationOption,
    CoresOption,
    FpsOption,
    ProfileOption,
    ResultsOption,
    SchedulerOption,
    SizeOption,
    SourceFormatOption,
    SpareIntrinsicsOption,
    TopicsOption,
    parse_intrinsics,
    parse_size,
    under_profile,
)
from pyspatial.cli.reporting import JsonOption, OverwriteOption, PageOption, run
from pyspatial.cli.summary import print_summary
from pyspatial.findings import Report

_TARGETS = (
    "A trajectory: tum, kitti, euroc, colmap, nerfstudio, realestate10k, spatialvid, parquet, controls, neoverse. "
    "Cameras + IMU: stereo-raw, asl, orbslam3, basalt, openvins, vins-fusion. Posed depth: tiff. A training set: wai."
)
TopicOption = Annotated[str | None, typer.Option(metavar="TOPIC", help="The bag's image topic for that camera.")]


@app.command()
def convert(
    sources: Annotated[
        list[Path],
        typer.Argument(metavar="SOURCE...", help="A trajectory, dataset, sequence or bag, or a folder of them."),
    ],
    destination: Annotated[
        Path, typer.Argument(help="The file or folder to write. For many items, the folder that will hold them.")
    ],
    to: Annotated[str, typer.Option("--to", metavar="FORMAT", help=_TARGETS)],
    source_format: SourceFormatOption = None,
    time_unit: Annotated[
        Literal["s", "ms", "us", "ns"] | None,
        typer.Option(help="The unit of the source's timestamps, or of --times. [default: detected]"),
    ] = None,
    times: Annotated[Path | None, typer.Option(help="A file with each pose's time, such as KITTI's times.txt.")] = None,
    fps: FpsOption = None,
    size: SizeOption = None,
    intrinsics: SpareIntrinsicsOption = None,
    body: Annotated[
        bool, typer.Option("--body", help="Keep a sequence's ground truth in the body frame, not cam0's.")
    ] = False,
    trim: Annotated[
        bool, typer.Option("--trim", help="Drop frames that lack a stereo partner or IMU coverage.")
    ] = False,
    pair_within: Annotated[
        float | None, typer.Option(metavar="MS", help="Pair left and right frames up to this many ms apart.")
    ] = None,
    calibration: CalibrationOption = None,
    topics: TopicsOption = None,
    left_topic: TopicOption = None,
    right_topic: TopicOption = None,
    imu_topic: Annotated[
        str | None, typer.Option(metavar="TOPIC", help="The bag's IMU topic, or two as GYRO,ACCEL.")
    ] = None,
    media: Annotated[
        bool, typer.Option("--media", help="nerfstudio, colmap: also write pictures, depth and masks, as wai does.")
    ] = False,
    resize: Annotated[
        str | None, typer.Option(metavar="WxH", help="wai, --media: scale to cover this size, then centre-crop.")
    ] = None,
    every: Annotated[int, typer.Option(min=1, metavar="N", help="wai, --media: keep every Nth frame.")] = 1,
    png: Annotated[bool, typer.Option("--png", help="wai, --media: encode pictures as PNG, not JPEG.")] = False,
    no_check: Annotated[bool, typer.Option("--no-check", help="wai, --media: do not run `check` first.")] = False,
    no_covisibility: Annotated[
        bool, typer.Option("--no-covisibility", help="wai: skip the covisibility matrix.")
    ] = False,
    profile: ProfileOption = None,
    results: ResultsOption = None,
    scheduler: SchedulerOption = None,
    cores: CoresOption = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    page: PageOption = None,
) -> None:
    """Write a trajectory, a sequence, depth or a training set in another format, and say what it cannot hold."""

    def job() -> Report:
        from pyspatial import batch
        from pyspatial.batch.single import converts_alone, run_alone
        from pyspatial.commands.convert import convert

        options: dict[str, Any] = {
            "format": source_format,
            "time_unit": time_unit,
            "times": times,
            "fps": fps,
            "size": parse_size(size),
            "intrinsics": parse_intrinsics(intrinsics),
            "body": body,
            "trim": trim,
            "pair_within_ms": pair_within,
            "calibration": calibration or None,
            "topics": topics or None,
            "left_topic": left_topic,
            "right_topic": right_topic,
            "imu_topic": imu_topic,
            "media": media,
            "resize": parse_size(resize, "--resize"),
            "every": every,
            "png": png,
            "check": not no_check,
            "covisibility": not no_covisibility,
            "overwrite": overwrite,
        }
        if converts_alone(sources, to, source_format, media):
            return run_alone(
                "convert",
                lambda: convert(sources[0], destination, to, **options),
                sources[0],
                results,
                overwrite,
                destination,
            )
        return batch.convert_many(
            sources, destination, to, results=results, scheduler=scheduler, cores=cores, **options
        )

    run(
        under_profile(profile, job),
        path=sources[0],
        kind="conversion",
        as_json=as_json,
        page=page,
        overwrite=overwrite,
        apart=[*sources, destination],
        show=print_summary,
    )
