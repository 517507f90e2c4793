"""`pyspatial diagnose`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from pyspatial.cli.app import app
from pyspatial.cli.options import CalibrationOption, IntrinsicsOption, parse_intrinsics
from pyspatial.cli.reporting import JsonOption, OverwriteOption, PageOption, print_findings, print_report, run
from pyspatial.findings import Report

_SHOWN_TIES = 5


@app.command()
def diagnose(
    path: Annotated[Path | None, typer.Argument(help="A dataset, a profile or a stereo sequence.")] = None,
    poses: Annotated[
        str | None, typer.Option(metavar="FILE|GLOB", help="Poses as text, CSV, JSON, npy or npz.")
    ] = None,
    depth: Annotated[
        str | None, typer.Option(metavar="GLOB", help="Depth maps; or their folder, zip or npy stack.")
    ] = None,
    video: Annotated[str | None, typer.Option(metavar="VIDEO|GLOB", help="Pictures, where there is no depth.")] = None,
    imu: Annotated[Path | None, typer.Option(metavar="FILE", help="IMU samples, to hold against the poses.")] = None,
    intrinsics: IntrinsicsOption = None,
    stride: Annotated[int, typer.Option(min=1, max=100_000, help="Pose i belongs to video frame i times this.")] = 1,
    calibration: CalibrationOption = None,
    write: Annotated[Path | None, typer.Option(metavar="FILE.toml", help="Save what was found as a profile.")] = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    page: PageOption = None,
) -> None:
    """Work out a dataset's conventions from its data."""

    def job() -> Report:
        from pyspatial.commands.diagnose import diagnose

        return diagnose(
            path,
            poses=poses,
            depth=depth,
            video=video,
            imu=imu,
            intrinsics=parse_intrinsics(intrinsics),
            stride=stride,
            calibration=calibration or None,
            write=write,
            overwrite=overwrite,
        )

    run(
        job,
        path=path or Path(poses or ""),
        kind="diagnosis",
        as_json=as_json,
        page=page,
        overwrite=overwrite,
        show=_print_diagnosis,
    )


def _print_diagnosis(report: Report) -> None:
    details = report.details
    if "numpy" not in details or not (reading := details["reading"]):
        return print_report(report)
    typer.secho(f"{details['verdict']}: error {reading['error_text']} over {report.metrics['pairs']} pairs", bold=True)
    if details["verdict"] != "inconsistent":
        for point, phrase in (reading["words"] | _further_words(reading)).items():
            typer.echo(f"  {point:<10}  {phrase}{'  (open)' * (point in details['open'])}")
        _print_others("Fit as well", details["ties"][:_SHOWN_TIES])
        _print_others("Nearest rivals", details["rivals"])
        typer.secho("\nTo OpenCV camera-to-world", bold=True)
        typer.echo("".join(f"  {line}\n" for line in details["numpy"].splitlines()))
    if details["non_trainable"]:
        typer.echo("The data is flagged non_trainable.")
    if details["profile"]:
        typer.echo(f"Wrote {details['profile']}.")
    return print_findings(report)


def _further_words(reading: dict[str, Any]) -> dict[str, str]:
    phrases = {
        "layout": reading["transposed"] and "matrices stored transposed",
        "invalid": reading["invalid"] and f"{', '.join(f'{value:g}' for value in reading['invalid'])} marks no depth",
        "viewmodel": reading["near"] and f"moves with the camera, nearer than {reading['near']:g}",
        "sky": reading["far"] and f"beyond {reading['far']:g}",
    }
    return {point: phrase for point, phrase in phrases.items() if phrase}


def _print_others(title: str, readings: list[dict[str, Any]]) -> None:
    if readings:
        typer.secho(f"\n{title}", bold=True)
    for reading in readings:
        # A rival's scale is whatever suits its error best, and says little.
        words = [phrase for point, phrase in reading["words"].items() if point != "scale"] or reading["words"].values()
        typer.echo(f"  {reading['error_text']:>10}  {'; '.join(words)}")
