"""`pyspatial fuse`."""

from pathlib import Path
from typing import Annotated

import typer

import pyspatial
from pyspatial.cli.options import INTRINSICS, PAGE
from pyspatial.cli.root import Call, command


@command(INTRINSICS, PAGE)
def fuse(
    path: Annotated[Path, typer.Argument(help="A dataset's folder, or a profile.")],
    out: Annotated[
        Path, typer.Option(metavar="FILE.ply", help="The point cloud. The camera's path goes to FILE.path.ply.")
    ],
    voxel: Annotated[float | None, typer.Option(help="The voxel size, in the poses' unit. [default: 0.1 m]")] = None,
    far: Annotated[float | None, typer.Option(help="Depth beyond this is left out. [default: 30 m]")] = None,
    keep_moving: Annotated[
        bool, typer.Option("--keep-moving", help="Keep moving objects: the points that other frames see through.")
    ] = False,
    color: Annotated[bool, typer.Option(help="Colour the points from the video or the pictures.")] = True,
) -> Call:
    """Fuse posed depth into one upright cloud, without the trails of moving objects."""
    return Call(pyspatial.fuse, "fusion", path)
