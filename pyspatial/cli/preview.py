"""`pyspatial preview`."""

from pathlib import Path
from typing import Annotated

import typer

from pyspatial.cli.app import app
from pyspatial.cli.options import IntrinsicsOption, parse_intrinsics
from pyspatial.cli.reporting import JsonOption, OverwriteOption, run
from pyspatial.findings import Report


@app.command()
def preview(
    path: Annotated[Path, typer.Argument(help="A dataset's folder, or a profile.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="A video, .mp4, or a Rerun recording, .rrd.")],
    intrinsics: IntrinsicsOption = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Show colour, keys and mouse, depth and the growing cloud on one clock."""

    def job() -> Report:
        from pyspatial.views.preview import preview

        return preview(path, out, intrinsics=parse_intrinsics(intrinsics), overwrite=overwrite)

    run(job, path=path, kind="preview", as_json=as_json)
