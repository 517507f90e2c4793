"""`pyspatial score`."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer

import pyspatial
from pyspatial.cli.options import PAGE
from pyspatial.cli.printing import print_report, print_rows
from pyspatial.cli.root import Call, command
from pyspatial.findings import Report, name_some

_UnitOption = Annotated[
    Literal["s", "ms", "us", "ns"] | None, typer.Option(help="The unit of its timestamps. [default: detected]")
]
_FormatOption = Annotated[
    str | None, typer.Option(metavar="FORMAT", help="Such as tum, euroc, kitti or colmap. [default: detected]")
]
_TopicOption = Annotated[str | None, typer.Option(metavar="TOPIC", help="The bag's pose topic, or /tf:PARENT.CHILD.")]
_BY_MOVE = (
    "move",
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


@command(PAGE)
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
) -> Call:
    """Measure how closely estimated cameras follow their targets: ATE, RPE, drift, AUC and CamI2V's errors."""
    return Call(pyspatial.score, "score", estimate, apart=[target], show=_show)


def _show(report: Report) -> None:
    """The figures that are defined, then the findings, then why the others are not, and the definitions."""
    details = dict(report.details)
    definitions, undefined, by_move = (details.pop(key, {}) for key in ("definitions", "undefined", "by_move"))
    defined = {name: value for name, value in report.metrics.items() if value is not None}
    print_report(replace(report, details={}, metrics=defined | details))
    if by_move:
        typer.echo("by move:")
        cells = [[row[name] for name in _BY_MOVE] for row in by_move]
        print_rows([_BY_MOVE, *([f"{cell:.3g}" if isinstance(cell, float) else cell for cell in row] for row in cells)])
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
