"""`pyspatial fuse`."""

from pathlib import Path
from typing import Annotated

import typer

from pyspatial.cli.app import app
from pyspatial.cli.options import IntrinsicsOption, parse_intrinsics
from pyspatial.cli.reporting import JsonOption, OverwriteOption, PageOption, run
from pyspatial.findings import Report


@app.command()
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
    intrinsics: IntrinsicsOption = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    page: PageOption = None,
) -> None:
    """Fuse posed depth into one upright cloud, without the trails of moving objects."""

    def job() -> Report:
        from pyspatial.views.fuse import fuse

        return fuse(
            path,
            out,
            voxel=voxel,
            far=far,
            keep_moving=keep_moving,
            color=color,
            intrinsics=parse_intrinsics(intrinsics),
            overwrite=overwrite,
        )

    run(job, path=path, kind="fusion", as_json=as_json, page=page, overwrite=overwrite)
