"""`pyspatial diagnose`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import pyspatial
from pyspatial.cli.options import INTRINSICS, OF_RECORDINGS, PAGE
from pyspatial.cli.printing import print_findings, print_report
from pyspatial.cli.root import Call, command
from pyspatial.findings import Report

_SHOWN_TIES = 5


@command(INTRINSICS, *OF_RECORDINGS, PAGE)
def diagnose(
    path: Annotated[Path | None, typer.Argument(help="A dataset, a profile or a stereo sequence.")] = None,
    poses: Annotated[str | None, typer.Option(metavar="FILE|GLOB", help="Poses in any format or bare layout.")] = None,
    depth: Annotated[
        str | None, typer.Option(metavar="GLOB", help="Depth maps; or their folder, zip or npy stack.")
    ] = None,
    video: Annotated[str | None, typer.Option(metavar="VIDEO|GLOB", help="Pictures, where there is no depth.")] = None,
    imu: Annotated[Path | None, typer.Option(metavar="FILE", help="IMU samples, to hold against the poses.")] = None,
    stride: Annotated[int, typer.Option(min=1, max=100_000, help="Pose i belongs to video frame i times this.")] = 1,
    channel: Annotated[str | None, typer.Option(metavar="NAME", help="The channel of an EXR that holds depth.")] = None,
    write: Annotated[Path | None, typer.Option(metavar="FILE.toml", help="Save what was found as a profile.")] = None,
) -> Call:
    """Work out a dataset's conventions and calibration from its data."""
    return Call(pyspatial.diagnose, "diagnosis", path or Path(poses or ""), show=_print_diagnosis)


def _print_diagnosis(report: Report) -> None:
    details = report.details
    if "numpy" not in details or not (best := details["reading"]):
        return print_report(report)
    typer.secho(f"{details['verdict']}: error {best['error_text']} over {report.metrics['pairs']} pairs", bold=True)
    if details["verdict"] != "inconsistent":
        for point, phrase in (best["words"] | _further_words(best, details["unseen"])).items():
            typer.echo(f"  {point:<10}  {phrase}{'  (open)' * (point in details['open'])}")
        _print_others("Fit as well", details["ties"][:_SHOWN_TIES])
        _print_others("Next best", details["rivals"])
    if details["numpy"]:
        typer.secho("\nTo OpenCV camera-to-world", bold=True)
        typer.echo("".join(f"  {line}\n" for line in details["numpy"].splitlines()))
    if details["non_trainable"]:
        typer.echo("The data is flagged non_trainable.")
    if details["profile"]:
        typer.echo(f"Wrote {details['profile']}.")
    return print_findings(report)


def _further_words(best: dict[str, Any], unseen: list[str]) -> dict[str, str]:
    phrases = {
        "layout": best["transposed"] and "matrices stored transposed",
        "invalid": best["invalid"] and f"{', '.join(f'{value:g}' for value in best['invalid'])} marks no depth",
        "viewmodel": best["near"] and f"moves with the camera, nearer than {best['near']:g}",
        "sky": best["far"] and f"set aside beyond {best['far']:g}",
        "unseen": unseen and f"left as stored, as the motion cannot show them: {', '.join(unseen)}",
    }
    return {point: phrase for point, phrase in phrases.items() if phrase}


def _print_others(title: str, hypotheses: list[dict[str, Any]]) -> None:
    if hypotheses:
        typer.secho(f"\n{title}", bold=True)
    for other in hypotheses:
        # Its scale is whatever suits its error best, and says little.
        words = [phrase for point, phrase in other["words"].items() if point != "scale"] or other["words"].values()
        typer.echo(f"  {other['error_text']:>10}  {'; '.join(words)}")
