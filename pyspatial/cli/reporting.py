"""The contract that every command keeps: one report, as text or JSON, and an exit status."""

import io
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from pyspatial.errors import InputError, PyspatialError
from pyspatial.findings import Finding, Report
from pyspatial.progress import drawing_bars

JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]
PageOption = Annotated[
    Path | None, typer.Option("--report", metavar="FILE.html", help="Also write an offline page with plots.")
]
OverwriteOption = Annotated[
    bool, typer.Option("--overwrite", help="Also replace an output that was edited, or made from something else.")
]

_COLOURS = {"error": "red", "warning": "yellow", "info": "blue"}


def print_report(report: Report) -> None:
    typer.echo(f"{report.kind}: {printable(str(report.path))}")
    if report.comparisons:
        table = report.comparison_table
        print_rows([table.header, *table.rows])
        typer.echo()
    print_rows(report.shown(report.details | report.metrics).items())
    print_findings(report)


def print_rows(rows: Iterable[Iterable[object]]) -> None:
    cells = [[printable(as_text(value)) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        typer.echo("".join(f"  {cell:<{width}}" for cell, width in zip(row, widths, strict=True)).rstrip())


def print_findings(report: Report) -> None:
    for finding in report.findings:
        _print_finding(finding)
    if not report.ok:
        typer.secho("failed", fg="red", bold=True)
    elif report.caveat:
        typer.secho(f"no errors, but {report.caveat}", fg="yellow", bold=True)
    else:
        typer.secho("verified" if report.verified else "ok", fg="green", bold=True)


def run(
    job: Callable[[], Report],
    *,
    path: Path,
    kind: str,
    as_json: bool,
    page: Path | None = None,
    overwrite: bool = False,
    apart: Iterable[Path | None] = (),
    show: Callable[[Report], None] = print_report,
) -> NoReturn:
    """Run `job`, print its report and exit. `path` and `kind` head the report of a job that gave up.

    The `page` may lie neither in `path` nor in the other inputs and outputs that are to be kept `apart`.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):  # Windows redirects in cp1252, which has no Greek letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    places = [path, *filter(None, apart)]
    try:
        if page and page.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"{page}: the report is a web page. Give a name that ends in .html.")
        if page and (holder := _holder(page, places)):
            raise InputError(
                f"{page}: lies in {holder}, which holds nothing but its own files. Put the report beside it.",
                "output-overlaps-input",
            )
        with drawing_bars():
            report = job()
        if page:
            from pyspatial.output import Origin, whole_file
            from pyspatial.report.page import page_bytes

            with whole_file(page, Origin(f"{kind} --report", *places, overwrite=overwrite)) as draft:
                draft.write_bytes(page_bytes(report))
    except (PyspatialError, OSError, MemoryError) as error:
        failure = error if isinstance(error, PyspatialError) else _from_system(error, path)
        if as_json:
            _print_json(Report(path, kind, findings=[Finding.from_error(failure)]))
        _print_finding(Finding.from_error(failure), err=True)
        raise typer.Exit(failure.exit_status) from None
    (_print_json if as_json else show)(report)
    raise typer.Exit(0 if report.ok else 1)


def parse_numbers(text: str, option: str, names: str) -> list[float]:
    """The numbers of an option such as `--intrinsics fx,fy,cx,cy`."""
    try:
        numbers = [float(part) for part in text.replace(",", " ").split()]
    except ValueError:
        numbers = []
    if len(numbers) != len(names.split(",")):
        raise InputError(f"{option} takes the numbers {names}, got {text!r}.")
    return numbers


def _holder(page: Path, places: list[Path]) -> Path | None:
    return next((place for place in places if page.resolve().is_relative_to(place.resolve())), None)


def _from_system(error: OSError | MemoryError, path: Path) -> InputError:
    if isinstance(error, MemoryError):
        return InputError(f"{path}: needs more memory than this process may use. Raise its limit.", "too-large")
    return InputError(
        f"{error.filename or path}: {error.strerror or error}. Check the path, its permissions and free space.",
        "system-error",
    )


def _print_json(report: Report) -> None:
    from pyspatial.io.json_file import json_bytes

    typer.echo(json_bytes(report.to_dict()), nl=False)


def _print_finding(finding: Finding, err: bool = False) -> None:
    label = typer.style(f"{finding.severity}[{finding.code}]", fg=_COLOURS[finding.severity], bold=True)
    typer.echo(f"{label} {printable(finding.message)}", err=err)


def as_text(value: object) -> str:
    match value:
        case None:
            return "-"
        case float():
            return f"{value:.6g}"
        case dict():
            return ", ".join(f"{key} {as_text(item)}" for key, item in value.items())
        case list() | tuple():
            return f"[{', '.join(map(as_text, value))}]"
    return str(value)


def printable(text: str) -> str:
    """Names come from files, and must not steer the terminal."""
    return "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in text)
