"""`pyspatial normalize`."""

from pathlib import Path
from typing import Annotated

import typer

from pyspatial.cli.app import app
from pyspatial.cli.reporting import JsonOption, run
from pyspatial.errors import InputError
from pyspatial.findings import Report


@app.command()
def normalize(
    raw: Annotated[Path | None, typer.Argument(metavar="RAW", help="A raw stereo + IMU sequence.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where the normalized sequence goes.")
    ] = None,
    manifest: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Take the paths from this file, and write its report.")
    ] = None,
    link: Annotated[
        bool, typer.Option("--link", help="Hard-link the frames, in place of copying them.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Validate a raw stereo + IMU sequence, and write it in the normalized layout."""

    def job() -> Report:
        if manifest and not (raw or out):
            from pyspatial.stereo.manifest import normalize_manifest

            return normalize_manifest(manifest, link=link)
        if raw and out and not manifest:
            from pyspatial.stereo.normalize import normalize

            return normalize(raw, out, link=link)
        raise InputError("Give either RAW and --out DIR, or --manifest FILE.", "usage")

    run(job, path=raw or manifest or Path(), kind="normalized-sequence", as_json=as_json)
