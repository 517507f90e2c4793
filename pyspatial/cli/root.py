"""The root of the command tree, and the contract that every command keeps: one report, and an exit status."""

import io
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, NamedTuple, NoReturn

import typer

from pyspatial.cli.options import JSON, OVERWRITE, PARSERS
from pyspatial.cli.printing import print_finding, print_json, print_report
from pyspatial.errors import InputError, PyspatialError, naming_flags, system_error
from pyspatial.findings import Finding, Report
from pyspatial.progress import drawing_bars

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


def _print_version(asked: bool) -> None:
    if asked:
        from pyspatial import __version__

        typer.echo(f"pyspatial {__version__}")
        raise typer.Exit


@app.callback()
def root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Make camera data, bring it into one form, and prove that poses, depth, video and IMU agree.

    Exit status: 0 all is well, 1 the data is faulty, 2 the call is wrong or the input cannot be read.
    """


class Call(NamedTuple):
    function: Callable[..., Report]
    """It gets each argument and option that is given, as the keyword of that name."""
    kind: str
    path: Path
    """These two head the report of a call that gave up."""
    apart: Sequence[Path | None] = ()
    """The other inputs and outputs, in which `--report` may not lie either."""
    show: Callable[[Report], None] = print_report


def command(*shared: Parameter, under: typer.Typer = app) -> Callable[[Callable[..., Call]], None]:
    """Register a function that declares a command's own options and names its `Call`. The `shared` ones follow."""

    def register(declaration: Callable[..., Call]) -> None:
        own = signature(declaration).parameters
        every = {**own, **{option.name: option for option in (*shared, OVERWRITE, JSON)}}

        def invoke(**given: Any) -> None:
            _run(declaration(**{name: given[name] for name in own}), **given)

        options = [option.replace(kind=Parameter.KEYWORD_ONLY) for option in every.values()]
        invoke.__signature__ = Signature(options)  # type: ignore[attr-defined]
        under.command(declaration.__name__, help=declaration.__doc__)(invoke)

    return register


@naming_flags()
def _run(call: Call, *, as_json: bool, page: Path | None = None, profile: Path | None = None, **given: Any) -> NoReturn:
    if isinstance(sys.stdout, io.TextIOWrapper):  # Windows redirects in cp1252, which has no Greek letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    places = [call.path, *filter(None, call.apart)]
    try:
        if page:
            _require_place_for(page, places)
        options = {name: value for name, value in given.items() if value is not None}
        options |= {name: parse(options[name]) for name, parse in PARSERS.items() if name in options}
        with drawing_bars(), ExitStack() as stack:
            if profile:
                from pyspatial.formats.profiles.applied import applying

                stack.enter_context(applying(profile))
            report = call.function(**options)
        if page:
            from pyspatial.output import Origin
            from pyspatial.report.page import store_page

            store_page(report, page, Origin(f"{call.kind} --report", *places, overwrite=given["overwrite"]))
    except (PyspatialError, OSError, MemoryError) as error:
        failure = error if isinstance(error, PyspatialError) else system_error(error, call.path)
        if as_json:
            print_json(Report(call.path, call.kind, findings=[Finding.from_error(failure)]))
        print_finding(Finding.from_error(failure), err=True)
        raise typer.Exit(failure.exit_status) from None
    (print_json if as_json else call.show)(report)
    raise typer.Exit(0 if report.ok else 1)


def _require_place_for(page: Path, places: list[Path]) -> None:
    from pyspatial.output import resolved

    if page.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{page}: the report is a web page. Give a name that ends in .html.")
    for place in places:
        if resolved(page).is_relative_to(resolved(place)):
            raise InputError(
                f"{page}: lies in {place}, which holds nothing but its own files. Put the report beside it.",
                "output-overlaps-input",
            )
