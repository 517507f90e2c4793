"""`pyspatial controls build` and `pyspatial controls warp`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from pyspatial.cli.app import app
from pyspatial.cli.options import (
    CoresOption,
    FpsOption,
    ProfileOption,
    ResultsOption,
    SchedulerOption,
    SizeOption,
    SourceFormatOption,
    SpareIntrinsicsOption,
    parse_intrinsics,
    parse_size,
    under_profile,
)
from pyspatial.cli.reporting import JsonOption, OverwriteOption, PageOption, print_report, run
from pyspatial.cli.summary import print_summary
from pyspatial.errors import InputError
from pyspatial.findings import Report

controls = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
app.add_typer(controls, name="controls", help="Lay camera moves over observed paths, for video models.")


@controls.command()
def build(
    source: Annotated[Path, typer.Argument(help="A folder above SpatialVID annotations, or any trajectories.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The controls folder.")],
    more: Annotated[list[Path] | None, typer.Argument(help="Further sources.")] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing: verify the folder in --out against its sources.")
    ] = False,
    spec: Annotated[list[Path] | None, typer.Option(metavar="FILE", help="A NeoVerse spec. Repeatable.")] = None,
    moves: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Built-in moves. [default: the twelve, if no --spec]")
    ] = None,
    frames: Annotated[int | None, typer.Option(help="Frames of a built-in move. [default: 81]")] = None,
    angle: Annotated[float | None, typer.Option(help="Degrees of a pan, tilt or orbit. [default: 15]")] = None,
    distance: Annotated[float | None, typer.Option(help="Length of a straight move. [default: 0.1]")] = None,
    orbit_radius: Annotated[float | None, typer.Option(help="Radius of an orbit. [default: 1]")] = None,
    scale: Annotated[
        Literal["fixed", "scene"] | None,
        typer.Option(help="Distances in the source's units, or in its median depth. [default: fixed]"),
    ] = None,
    ids: Annotated[Path | None, typer.Option(metavar="FILE", help="Only these sources, one ID a line.")] = None,
    sample: Annotated[int | None, typer.Option(metavar="N", help="Only N sources, drawn by --seed.")] = None,
    seed: Annotated[int | None, typer.Option(help="The seed of --sample. [default: 0]")] = None,
    videos: Annotated[
        bool, typer.Option("--videos", help="Also write each source's video, with only the sampled frames.")
    ] = False,
    format: Annotated[
        Literal["json", "parquet"] | None,
        typer.Option(help="A transforms.json for each case, or a table for each source. [default: json]"),
    ] = None,
    source_format: SourceFormatOption = None,
    fps: FpsOption = None,
    size: SizeOption = None,
    intrinsics: SpareIntrinsicsOption = None,
    profile: ProfileOption = None,
    results: ResultsOption = None,
    scheduler: SchedulerOption = None,
    cores: CoresOption = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    page: PageOption = None,
) -> None:
    """Write every move over every source, with the specs and a manifest, and verify them."""

    def job() -> Report:
        from pyspatial import batch
        from pyspatial.batch.single import builds_at_once, run_alone
        from pyspatial.controls.build import build_controls
        from pyspatial.io.paths import expand_sources

        sources = [source, *more] if more else expand_sources(source)
        options: dict[str, Any] = {
            "specs": spec or (),
            "moves": _names(moves),
            "frames": frames,
            "angle": angle,
            "distance": distance,
            "orbit_radius": orbit_radius,
            "scale": scale,
            "ids": ids,
            "sample": sample,
            "seed": seed,
            "videos": videos or None,
            "format": format,
            "source_format": source_format,
            "fps": fps,
            "size": parse_size(size),
            "intrinsics": parse_intrinsics(intrinsics),
            "overwrite": overwrite,
        }
        if check and (scheduler or cores or results):
            message = "--check runs on this machine, and writes nothing. Leave out --scheduler, --cores and --results."
            raise InputError(message, "bad-option")
        if check or builds_at_once(sources, out, options, as_run=bool(results or scheduler or cores)):
            return run_alone(
                "controls build",
                lambda: build_controls(sources, out, check=check, **options),
                source,
                results,
                overwrite,
                out,
            )
        return batch.build_controls_many(sources, out, results=results, scheduler=scheduler, cores=cores, **options)

    run(
        under_profile(profile, job),
        path=out,
        kind="controls",
        as_json=as_json,
        page=page,
        overwrite=overwrite,
        apart=[source, *(more or ())],
        show=print_summary,
    )


@controls.command()
def warp(
    folder: Annotated[Path, typer.Argument(metavar="CONTROLS", help="A controls folder.")],
    source: Annotated[Path, typer.Argument(help="The dataset that it was built from, with depth and images.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder of warped cases.")],
    moves: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Only these moves.")] = None,
    scene: Annotated[list[str] | None, typer.Option(metavar="ID", help="Only this source. Repeatable.")] = None,
    size: Annotated[
        str | None,
        typer.Option(metavar="WxH", help="The size of the warped frames. [default: the size in the controls]"),
    ] = None,
    pictures: Annotated[bool, typer.Option("--pictures", help="Write PNG frames in place of videos.")] = False,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Move each source frame by its depth into the target cameras: colour, holes and depth for each case."""

    def job() -> Report:
        from pyspatial.controls.warp import warp_controls

        return warp_controls(
            folder,
            source,
            out,
            moves=_names(moves),
            scenes=scene,
            size=parse_size(size),
            pictures=pictures,
            overwrite=overwrite,
        )

    def show(report: Report) -> None:
        shares = {case["case_id"]: f"{case['hole_share']:.1%} holes" for case in report.details["by_case"]}
        print_report(replace(report, details=shares))

    run(job, path=out, kind="warp", as_json=as_json, show=show)


def _names(lists: list[str] | None) -> list[str] | None:
    return [name.strip() for names in lists for name in names.split(",") if name.strip()] if lists else None
