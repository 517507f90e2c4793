"""`pyspatial preview`."""

from pathlib import Path
from typing import Annotated

import typer

import pyspatial
from pyspatial.cli.options import INTRINSICS
from pyspatial.cli.root import Call, command


@command(INTRINSICS)
def preview(
    path: Annotated[Path, typer.Argument(help="A dataset's folder, or a profile.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="A video, .mp4, or a Rerun recording, .rrd.")],
) -> Call:
    """Show colour, keys and mouse, depth and the growing cloud on one clock."""
    return Call(pyspatial.preview, "preview", path)
