"""`pyspatial demo`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from pyspatial.cli.printing import print_findings, print_rows, printable
from pyspatial.cli.root import Call, command
from pyspatial.findings import Report


@command()
def demo(
    out: Annotated[Path, typer.Option(help="The folder for the inputs and the results.")] = Path("demo-out"),
    as_json: bool = False,
) -> Call:
    """Find and correct the faults of a small bundled dataset, then build controls, normalize and check."""
    from pyspatial.commands.demo import demo

    return Call(partial(demo, tell=(lambda *_: None) if as_json else _print_step), "demo", out)


def _print_step(command: str, report: Report) -> None:
    typer.secho(f"$ {printable(command)}", bold=True)
    if report.comparisons:
        print_rows(report.comparison_table.rows)
    print_findings(report)
    typer.echo()
