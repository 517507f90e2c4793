"""Many items' report in the terminal."""

from dataclasses import replace

import typer

from pyspatial.cli.reporting import print_findings, print_report, print_rows, printable
from pyspatial.findings import Report

_TITLES = {"by_finding": "Findings", "worst": "The worst items", "outliers": "Items that stand out"}


def print_summary(report: Report) -> None:
    """Counts, the three lists, and the first message of each code. A single item's report is printed whole."""
    if not _TITLES.keys() <= report.details.keys():
        return print_report(report)
    typer.echo(f"{report.details['command']}: {printable(str(report.path))}")
    rows = {name: value for name, value in report.details.items() if name not in (*_TITLES, "command")}
    print_rows((rows | report.metrics).items())
    for name, title in _TITLES.items():
        if table := report.details[name]:
            typer.secho(f"\n{title}", bold=True)
            print_rows([list(table[0]), *(list(row.values()) for row in table)])
    typer.echo()
    first_of_code = {(finding.severity, finding.code): finding for finding in reversed(report.findings)}
    shown = [finding for finding in report.findings if finding is first_of_code[finding.severity, finding.code]]
    return print_findings(replace(report, findings=shown))
