"""Reports in the terminal."""

from collections.abc import Iterable
from dataclasses import replace

import typer

from pyspatial.findings import Finding, Report

_COLOURS = {"error": "red", "warning": "yellow", "info": "blue"}
_TITLES = {"by_finding": "Findings", "worst": "The worst items", "outliers": "Items that stand out"}


def print_report(report: Report) -> None:
    if _TITLES.keys() <= report.details.keys():
        return _print_summary(report)
    typer.echo(f"{report.kind}: {printable(str(report.path))}")
    if report.comparisons:
        table = report.comparison_table
        print_rows([table.header, *table.rows])
        typer.echo()
    print_rows(report.shown(report.details | report.metrics).items())
    return print_findings(report)


def _print_summary(report: Report) -> None:
    """Of many items: counts, the three lists, and the first message of each code."""
    typer.echo(f"{report.details['command']}: {printable(str(report.path))}")
    rows = {name: value for name, value in report.details.items() if name not in (*_TITLES, "command")}
    print_rows((rows | report.metrics).items())
    for name, title in _TITLES.items():
        if table := report.details[name]:
            typer.secho(f"\n{title}", bold=True)
            print_rows([list(table[0]), *(list(row.values()) for row in table)])
    typer.echo()
    first_of_code: dict[tuple[str, str], Finding] = {}
    for finding in report.findings:
        first_of_code.setdefault((finding.severity, finding.code), finding)
    print_findings(replace(report, findings=list(first_of_code.values())))


def print_rows(rows: Iterable[Iterable[object]]) -> None:
    cells = [[printable(_as_text(value)) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        typer.echo("".join(f"  {cell:<{width}}" for cell, width in zip(row, widths, strict=True)).rstrip())


def print_findings(report: Report) -> None:
    for finding in report.findings:
        print_finding(finding)
    if not report.ok:
        typer.secho("failed", fg="red", bold=True)
    elif report.caveat:
        typer.secho(f"no errors, but {report.caveat}", fg="yellow", bold=True)
    else:
        typer.secho("verified" if report.verified else "ok", fg="green", bold=True)


def print_json(report: Report) -> None:
    from pyspatial.io.json_file import json_bytes

    typer.echo(json_bytes(report.to_dict()), nl=False)


def print_finding(finding: Finding, err: bool = False) -> None:
    label = typer.style(f"{finding.severity}[{finding.code}]", fg=_COLOURS[finding.severity], bold=True)
    typer.echo(f"{label} {printable(finding.message)}", err=err)


def _as_text(value: object) -> str:
    match value:
        case None:
            return "-"
        case float():
            return f"{value:.6g}"
        case dict():
            return ", ".join(f"{key} {_as_text(item)}" for key, item in value.items())
        case list() | tuple():
            return f"[{', '.join(map(_as_text, value))}]"
    return str(value)


def printable(text: str) -> str:
    """Names come from files, and must not steer the terminal."""
    return "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in text)
