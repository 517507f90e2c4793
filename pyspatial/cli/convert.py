"""`pyspatial convert`."""

import re
from pathlib import Path
from typing import Annotated, Literal

import typer

from pyspatial.cli.app import app
from pyspatial.cli.reporting import JsonOption, PageOption, parse_numbers, run
from pyspatial.errors import InputError
from pyspatial.findings import Report

_TRAJECTORIES = (
    "tum, kitti, euroc, colmap, nerfstudio, realestate10k, spatialvid, parquet, controls, neoverse"
)


@app.command()
def convert(
    source: Annotated[Path, typer.Argument(help="A trajectory, a dataset's folder or a profile.")],
    destination: Annotated[Path, typer.Argument(help="A file, or a folder for colmap and spatialvid.")],
    to: Annotated[str, typer.Option("--to", metavar="FORMAT", help=f"{_TRAJECTORIES}.")],
    source_format: Annotated[
        str | None,
        typer.Option("--from", metavar="FORMAT", help="The source's format, if it cannot be told."),
    ] = None,
    time_unit: Annotated[
        Literal["s", "ms", "us", "ns"] | None,
        typer.Option(help="The unit of a TUM or EuRoC file that departs from its format's, or of --times."),
    ] = None,
    times: Annotated[Path | None, typer.Option(help="A file with each pose's time, such as KITTI's.")] = None,
    fps: Annotated[float | None, typer.Option(help="The frame rate of a source without a clock.")] = None,
    size: Annotated[
        str | None, typer.Option(metavar="WxH", help="The image size, if the source has none.")
    ] = None,
    intrinsics: Annotated[
        str | None, typer.Option(metavar="fx,fy,cx,cy", help="In pixels, if the source has none.")
    ] = None,
    as_json: JsonOption = False,
    page: PageOption = None,
) -> None:
    """Write a trajectory in another format, and say what that format cannot hold."""

    def job() -> Report:
        from pyspatial.verbs.convert import convert

        return convert(
            source,
            destination,
            to,
            format=source_format,
            time_unit=time_unit,
            times=times,
            fps=fps,
            size=None if size is None else _parse_size(size),
            intrinsics=None
            if intrinsics is None
            else parse_numbers(intrinsics, "--intrinsics", "fx,fy,cx,cy"),
        )

    run(job, path=source, kind="conversion", as_json=as_json, page=page)


def _parse_size(text: str) -> tuple[int, int]:
    if not (sides := re.fullmatch(r"\s*([0-9]{1,9})\s*[xX×,]\s*([0-9]{1,9})\s*", text)):
        raise InputError(f"--size takes a width and a height, such as 1280x720, got {text!r}.")
    return int(sides[1]), int(sides[2])
