"""`pyspatial normalize`."""

from pathlib import Path
from typing import Annotated

import typer

from pyspatial.cli.app import app
from pyspatial.cli.options import CoresOption, ResultsOption, SchedulerOption
from pyspatial.cli.reporting import JsonOption, OverwriteOption, PageOption, run
from pyspatial.cli.summary import print_summary
from pyspatial.errors import InputError
from pyspatial.findings import Report


@app.command()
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
    results: ResultsOption = None,
    scheduler: SchedulerOption = None,
    cores: CoresOption = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    page: PageOption = None,
) -> None:
    """Validate a raw stereo + IMU sequence, and write it in the normalized layout."""

    def job() -> Report:
        from pyspatial import batch
        from pyspatial.batch.discovery import RAW_SEQUENCES
        from pyspatial.batch.single import is_alone, run_alone

        if manifest and not (raw or out):
            from pyspatial.commands.manifest import normalize_manifest

            return run_alone(
                "normalize",
                lambda: normalize_manifest(manifest, link=link, overwrite=overwrite),
                manifest,
                results,
                overwrite,
            )
        if raw and out and not manifest:
            from pyspatial.commands.normalize import normalize

            if is_alone(raw, RAW_SEQUENCES.find):
                return run_alone(
                    "normalize",
                    lambda: normalize(raw[0], out, link=link, overwrite=overwrite),
                    raw[0],
                    results,
                    overwrite,
                    out,
                )
            return batch.normalize_many(
                raw, out, link=link, results=results, scheduler=scheduler, cores=cores, overwrite=overwrite
            )
        raise InputError("Give either RAW and --out DIR, or --manifest FILE.", "usage")

    run(
        job,
        path=raw[0] if raw else manifest or Path(),
        kind="normalized-sequence",
        as_json=as_json,
        page=page,
        overwrite=overwrite,
        apart=[*(raw or ()), out],
        show=print_summary,
    )
