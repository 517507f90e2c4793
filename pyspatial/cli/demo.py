"""`pyspatial demo`."""

from pathlib import Path
from typing import Annotated

import typer

from pyspatial.cli.app import app
from pyspatial.cli.reporting import JsonOption, OverwriteOption, print_findings, print_rows, printable, run
from pyspatial.findings import Report


@app.command()
def demo(
    out: Annotated[Path, typer.Option(help="The folder for the inputs and the results.")] = Path("demo-out"),
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Find and correct the faults of a small bundled dataset, then build controls, normalize and check."""

    def job() -> Report:
        from pyspatial.commands.demo import demo

        return demo(out, (lambda *_: None) if as_json else _print_step, overwrite=overwrite)

    run(job, path=out, kind="demo", as_json=as_json)


def _print_step(command: str, report: Report) -> None:
    typer.secho(f"$ {printable(command)}", bold=True)
    if report.comparisons:
        print_rows(report.comparison_table.rows)
    print_findings(report)
    typer.echo()
