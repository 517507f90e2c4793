"""The root of the command tree."""

from typing import Annotated

import typer

from pyspatial.errors import naming_flags

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


def _print_version(asked: bool) -> None:
    if asked:
        from pyspatial import __version__

        typer.echo(f"pyspatial {__version__}")
        raise typer.Exit


@app.callback()
def root(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Make camera data, bring it into one form, and prove that poses, depth, video and IMU agree.

    Exit status: 0 all is well, 1 the data is faulty, 2 the call is wrong or the input cannot be read.
    """
    context.with_resource(naming_flags())
