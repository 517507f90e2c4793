"""`pyspatial check`."""

from pathlib import Path
from typing import Annotated

import typer

from pyspatial.cli.options import INTRINSICS, OF_MANY_ITEMS, OF_RECORDINGS, PAGE, PROFILE
from pyspatial.cli.root import Call, command


@command(INTRINSICS, *OF_RECORDINGS, PROFILE, *OF_MANY_ITEMS, PAGE)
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
    watermark: Annotated[
        str | None,
        typer.Option(
            metavar="X,Y,CELL,BITS", help="Verify the binary frame counter that is drawn there on every video frame."
        ),
    ] = None,
) -> Call:
    """Prove from the data that poses, depth, video and IMU agree."""
    from pyspatial.batch.dispatch import check_paths

    return Call(check_paths, "check", paths[0], apart=paths)
