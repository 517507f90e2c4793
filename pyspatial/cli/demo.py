"""`pyspatial demo`."""

from pathlib import Path
from typing import Annotated

import typer

from pyspatial.cli.app import app
from pyspatial.cli.reporting import JsonOption, OverwriteOption, run
from pyspatial.findings import Report


@app.command()
def demo(
    out: Annotated[Path, typer.Option(help="The folder for the inputs and the results.")] = Path("demo-out"),
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Run the three jobs on small bundled inputs."""

    def job() -> Report:
        from pyspatial.commands.demo import demo

        return demo(out, overwrite=overwrite)

    run(job, path=out, kind="demo", as_json=as_json)
