"""`pyspatial score`."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from pyspatial.cli.app import app
from pyspatial.cli.reporting import JsonOption, OverwriteOption, PageOption, print_report, run
from pyspatial.errors import InputError
from pyspatial.findings import Report, name_some

_UnitOption = Annotated[
    Literal["s", "ms", "us", "ns"] | None, typer.Option(help="The unit of its timestamps. [default: detected]")
]
_FormatOption = Annotated[
    str | None, typer.Option(metavar="FORMAT", help="Such as tum, euroc, kitti or colmap. [default: detected]")
]
_TopicOption = Annotated[str | None, typer.Option(metavar="TOPIC", help="The bag's pose topic, or /tf:PARENT.CHILD.")]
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
    target: Annotated[Path, typer.Argument(help="The reference: a trajectory, or a controls folder.")],
    estimate: Annotated[Path, typer.Argument(help="A trajectory, or a folder of them by case ID.")],
    align: Annotated[
        Literal["none", "yaw", "se3", "sim3"],
        typer.Option(help="The alignment before ATE and RPE. yaw (4 DoF) suits VIO; sim3 also fits a scale."),
    ] = "sim3",
    out: Annotated[Path | None, typer.Option(metavar="FILE.parquet", help="Also write a row for each case.")] = None,
    by_frame: Annotated[
        bool, typer.Option("--by-frame", help="Pair poses by frame number, not by timestamp or image name.")
    ] = False,
    max_diff: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS",
            help="The largest time difference within a pair, as evo's --t_max_diff.",
            show_default="0.01",
        ),
    ] = None,
    time_offset: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Added to the estimate's timestamps.")
    ] = None,
    fps: Annotated[float | None, typer.Option(help="The frame rate of a trajectory without timestamps.")] = None,
    calibration: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="The extrinsics, where the two trajectories are of different sensors."),
    ] = None,
    target_frame: Annotated[
        str | None, typer.Option(metavar="SENSOR", help="The sensor whose poses the target holds. [default: body]")
    ] = None,
    estimate_frame: Annotated[
        str | None,
        typer.Option(metavar="SENSOR", help="The sensor whose poses the estimate holds. [default: cam0]"),
    ] = None,
    distances: Annotated[
        str | None,
        typer.Option(metavar="M,M,...", help="Segment lengths for the KITTI drift. [default: 100,200,...,800]"),
    ] = None,
    all_pairs: Annotated[
        bool, typer.Option("--all-pairs", help="Compute RRA, RTA and AUC even for over 1,000 cameras.")
    ] = False,
    correct: Annotated[
        bool,
        typer.Option(
            "--correct", help="Undo inverted poses, other camera axes or a constant rotation, if found, before scoring."
        ),
    ] = False,
    target_format: _FormatOption = None,
    estimate_format: _FormatOption = None,
    target_time_unit: _UnitOption = None,
    estimate_time_unit: _UnitOption = None,
    target_topic: _TopicOption = None,
    estimate_topic: _TopicOption = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    page: PageOption = None,
) -> None:
    """Measure how closely estimated cameras follow their targets: ATE, RPE, drift, AUC and CamI2V's errors."""

    def job() -> Report:
        from pyspatial.scoring.score import score

        return score(
            target,
            estimate,
            align=align,
            out=out,
            by_frame=by_frame,
            max_diff=max_diff,
            time_offset=time_offset,
            fps=fps,
            calibration=calibration,
            target_frame=target_frame,
            estimate_frame=estimate_frame,
            distances=_lengths(distances) if distances else None,
            all_pairs=all_pairs,
            correct=correct,
            target_format=target_format,
            estimate_format=estimate_format,
            target_time_unit=target_time_unit,
            estimate_time_unit=estimate_time_unit,
            target_topic=target_topic,
            estimate_topic=estimate_topic,
            overwrite=overwrite,
        )

    run(job, path=estimate, kind="score", as_json=as_json, page=page, overwrite=overwrite, apart=[target], show=_show)


def _lengths(text: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise InputError(f"--distances takes lengths such as 5,10,20, got {text!r}.") from None


def _show(report: Report) -> None:
    """The figures that are defined, then the findings, then why the others are not, and the definitions."""
    details = dict(report.details)
    definitions, undefined, by_move = (details.pop(key, {}) for key in ("definitions", "undefined", "by_move"))
    defined = {name: value for name, value in report.metrics.items() if value is not None}
    print_report(replace(report, details={}, metrics=defined | details))
    if by_move:
        _print_table(by_move)
    _print_notes("undefined", undefined)
    _print_notes("definitions", {name: text for name, text in definitions.items() if by_move or name in defined})


def _print_notes(title: str, notes: dict[str, str]) -> None:
    figures = defaultdict(list)
    for figure, note in notes.items():
        figures[note].append(figure)
    if notes:
        typer.echo(f"{title}:")
    for note, names in figures.items():
        typer.echo(f"  {name_some(names, 4)}: {note}")


def _print_table(by_move: list[dict[str, Any]]) -> None:
    width = max(len(row["move"]) for row in by_move) + 2
    typer.echo(f"{'by move:':<{width}}" + "".join(f"  {name:>9}" for name in _BY_MOVE))
    for row in by_move:
        cells = {
            name: "-" if row[name] is None else format(row[name], "d" if type(row[name]) is int else ".3g")
            for name in _BY_MOVE
        }
        typer.echo(f"  {row['move']}".ljust(width) + "".join(f"  {cells[name]:>{max(9, len(name))}}" for name in cells))
