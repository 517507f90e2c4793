"""`pyspatial normalize`."""

from pathlib import Path
from typing import Annotated

import typer

from pyspatial.cli.options import OF_MANY_ITEMS, PAGE
from pyspatial.cli.root import Call, command


@command(*OF_MANY_ITEMS, PAGE)
def normalize(
    raw: Annotated[
        list[Path] | None, typer.Argument(metavar="RAW...", help="A raw stereo + IMU sequence, or a folder of them.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where the normalized sequence goes, or all of them.")
    ] = None,
    manifest: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Take the paths from this file, and write its report.")
    ] = None,
    link: Annotated[bool, typer.Option("--link", help="Hard-link the frames, in place of copying them.")] = False,
) -> Call:
    """Validate a raw stereo + IMU sequence, and write it in the normalized layout."""
    from pyspatial.batch.dispatch import normalize_paths

    return Call(normalize_paths, "normalized-sequence", raw[0] if raw else manifest or Path(), [*(raw or ()), out])
