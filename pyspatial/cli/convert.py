"""`pyspatial convert`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from pyspatial.cli.options import OF_MANY_ITEMS, OF_RECORDINGS, OF_TRAJECTORIES, PAGE, PROFILE
from pyspatial.cli.root import Call, command

_TARGETS = (
    "A trajectory: tum, kitti, euroc, colmap, nerfstudio, realestate10k, spatialvid, parquet, controls, neoverse. "
    "Cameras + IMU: stereo-raw, asl, orbslam3, basalt, openvins, vins-fusion. Posed depth: tiff. A training set: wai."
)
_TopicOption = Annotated[str | None, typer.Option(metavar="TOPIC", help="The bag's image topic for that camera.")]


@command(*OF_TRAJECTORIES, *OF_RECORDINGS, PROFILE, *OF_MANY_ITEMS, PAGE)
def convert(
    sources: Annotated[
        list[Path],
        typer.Argument(metavar="SOURCE...", help="A trajectory, dataset, sequence or bag, or a folder of them."),
    ],
    destination: Annotated[
        Path, typer.Argument(help="The file or folder to write. For many items, the folder that will hold them.")
    ],
    to: Annotated[str, typer.Option("--to", metavar="FORMAT", help=_TARGETS)],
    time_unit: Annotated[
        Literal["s", "ms", "us", "ns"] | None,
        typer.Option(help="The unit of the source's timestamps, or of --times. [default: detected]"),
    ] = None,
    times: Annotated[Path | None, typer.Option(help="A file with each pose's time, such as KITTI's times.txt.")] = None,
    body: Annotated[
        bool, typer.Option("--body", help="Keep a sequence's ground truth in the body frame, not cam0's.")
    ] = False,
    trim: Annotated[
        bool, typer.Option("--trim", help="Drop frames that lack a stereo partner or IMU coverage.")
    ] = False,
    pair_within_ms: Annotated[
        float | None,
        typer.Option("--pair-within", metavar="MS", help="Pair left and right frames up to this many ms apart."),
    ] = None,
    left_topic: _TopicOption = None,
    right_topic: _TopicOption = None,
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
    check: Annotated[bool, typer.Option(help="wai, --media: run `check` first.")] = True,
    covisibility: Annotated[bool, typer.Option(help="wai: write the covisibility matrix.")] = True,
) -> Call:
    """Write a trajectory, a sequence, depth or a training set in another format, and say what it cannot hold."""
    from pyspatial.batch.dispatch import convert_paths

    return Call(convert_paths, "conversion", sources[0], apart=[*sources, destination])
