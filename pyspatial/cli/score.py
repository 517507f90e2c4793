"""`pyspatial score`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from pyspatial.cli.app import app
from pyspatial.cli.reporting import JsonOption, PageOption, print_report, run
from pyspatial.findings import Report

_BY_MOVE = (
    "scored",
    "missing",
    "rot_err",
    "trans_err",
    "cam_mc",
    "ate_rmse",
    "rot_gain",
    "trans_gain",
    "followed_share",
)


@app.command()
def score(
    target: Annotated[Path, typer.Argument(help="A trajectory, or a controls folder.")],
    estimate: Annotated[Path, typer.Argument(help="A trajectory, or a folder of them by case ID.")],
    align: Annotated[
        Literal["none", "se3", "sim3"], typer.Option(help="What is fitted before ATE and RPE. sim3 fits a scale.")
    ] = "sim3",
    out: Annotated[Path | None, typer.Option(metavar="FILE.parquet", help="Also write a row for each case.")] = None,
    by_frame: Annotated[
        bool, typer.Option("--by-frame", help="Pair by frame, whatever clocks and image names say.")
    ] = False,
    target_format: Annotated[str | None, typer.Option(metavar="FORMAT", help="If it cannot be told.")] = None,
    estimate_format: Annotated[str | None, typer.Option(metavar="FORMAT", help="If it cannot be told.")] = None,
    as_json: JsonOption = False,
    page: PageOption = None,
) -> None:
    """Measure how closely estimated cameras follow their targets: CamI2V's errors, ATE and RPE."""

    def job() -> Report:
        from pyspatial.scoring.score import score

        return score(
            target,
            estimate,
            align=align,
            out=out,
            by_frame=by_frame,
            target_format=target_format,
            estimate_format=estimate_format,
        )

    run(job, path=estimate, kind="score", as_json=as_json, page=page, apart=[target], show=_show)


def _show(report: Report) -> None:
    details = dict(report.details)
    for section in ("definitions", "undefined"):
        if notes := details.pop(section):
            typer.echo(f"{section}:")
            for figure, note in notes.items():
                typer.echo(f"  {figure:<16}  {note}")
    if by_move := details.pop("by_move", None):
        _print_table(by_move)
    print_report(replace(report, details=details))


def _print_table(by_move: list[dict[str, Any]]) -> None:
    width = max(len(row["move"]) for row in by_move) + 2
    typer.echo(f"{'by move:':<{width}}" + "".join(f"  {name:>9}" for name in _BY_MOVE))
    for row in by_move:
        cells = {
            name: "-" if row[name] is None else format(row[name], "d" if type(row[name]) is int else ".3g")
            for name in _BY_MOVE
        }
        typer.echo(f"  {row['move']}".ljust(width) + "".join(f"  {cells[name]:>{max(9, len(name))}}" for name in cells))
