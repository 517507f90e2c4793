"""`pyspatial controls build` and `pyspatial controls warp`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer

import pyspatial
from pyspatial.cli.options import OF_MANY_ITEMS, OF_TRAJECTORIES, PAGE, PROFILE
from pyspatial.cli.printing import print_report
from pyspatial.cli.root import Call, app, command
from pyspatial.findings import Report

controls = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
app.add_typer(controls, name="controls", help="Lay camera moves over observed paths, for video models.")


@command(*OF_TRAJECTORIES, PROFILE, *OF_MANY_ITEMS, PAGE, under=controls)
def build(
    source: Annotated[Path, typer.Argument(help="A folder above SpatialVID annotations, or any trajectories.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The controls folder.")],
    more: Annotated[list[Path] | None, typer.Argument(help="Further sources.")] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing: verify the folder in --out against its sources.")
    ] = False,
    specs: Annotated[
        list[Path] | None, typer.Option("--spec", metavar="FILE", help="A NeoVerse spec. Repeatable.")
    ] = None,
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
        bool | None, typer.Option("--videos", help="Also write each source's video, with only the sampled frames.")
    ] = None,
    format: Annotated[
        Literal["json", "parquet"] | None,
        typer.Option(help="A transforms.json for each case, or a table for each source. [default: json]"),
    ] = None,
) -> Call:
    """Write every move over every source, with the specs and a manifest, and verify them."""
    from pyspatial.batch.dispatch import build_paths

    return Call(build_paths, "controls", out, apart=[source, *(more or ())])


@command(PROFILE, under=controls)
def warp(
    controls: Annotated[Path, typer.Argument(metavar="CONTROLS", help="A controls folder.")],
    source: Annotated[Path, typer.Argument(help="The dataset that it was built from, with depth and images.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder of warped cases.")],
    moves: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Only these moves.")] = None,
    scenes: Annotated[
        list[str] | None, typer.Option("--scene", metavar="ID", help="Only this source. Repeatable.")
    ] = None,
    size: Annotated[
        str | None,
        typer.Option(metavar="WxH", help="The size of the warped frames. [default: the size in the controls]"),
    ] = None,
    pictures: Annotated[bool, typer.Option("--pictures", help="Write PNG frames in place of videos.")] = False,
) -> Call:
    """Move each source frame by its depth into the target cameras: colour, holes and depth for each case."""
    return Call(pyspatial.warp_controls, "warp", out, show=_print_warps)


def _print_warps(report: Report) -> None:
    shares = {case["case_id"]: f"{case['hole_share']:.1%} holes" for case in report.details["by_case"]}
    print_report(replace(report, details=shares))
