"""`pyspatial preview`."""

from pathlib import Path
from typing import Annotated

import typer

from pyspatial.cli.app import app
from pyspatial.cli.reporting import JsonOption, parse_numbers, run
from pyspatial.findings import Report


@app.command()
def preview(
    path: Annotated[Path, typer.Argument(help="A dataset's folder, or a profile.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="A video, .mp4, or a Rerun recording, .rrd.")],
    intrinsics: Annotated[
        str | None, typer.Option(metavar="fx,fy,cx,cy", help="In the depth maps' pixels.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Show colour, keys and mouse, depth and the growing cloud on one clock."""

    def job() -> Report:
        from pyspatial.capture.preview import preview

        camera = None if intrinsics is None else parse_numbers(intrinsics, "--intrinsics", "fx,fy,cx,cy")
        return preview(path, out, intrinsics=camera)

    run(job, path=path, kind="preview", as_json=as_json)
