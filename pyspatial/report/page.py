"""Any report as one HTML file, which needs no network and runs no script."""

import base64
import io
import math
from collections.abc import Mapping
from numbers import Integral, Real
from pathlib import Path

import jinja2
import numpy as np

from pyspatial import __version__
from pyspatial.figures import Figure, Lines, Paths, Picture, Table
from pyspatial.findings import Report, name_some
from pyspatial.output import Origin, whole_file
from pyspatial.report.plots import Plot, plot_lines, plot_paths
from pyspatial.schema import Rgb, StrPath

MAX_ROWS = 500
"""Findings, or rows of a table, past this many are counted and not shown."""
_SEVERITIES = ("error", "warning", "info")


def write_page(report: Report, path: StrPath, *, overwrite: bool = False) -> None:
    """Write a report, with its plots and pictures, as one HTML page that needs no network."""
    store_page(report, Path(path), Origin(f"write_page {report.kind}", report.path, overwrite=overwrite))


def store_page(report: Report, path: Path, origin: Origin) -> None:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(text=_as_text, data_uri=_data_uri, name_some=name_some)
    environment.tests["numeric"] = lambda value: value is None or isinstance(value, Real)
    page = environment.get_template("page.html").render(
        report=report,
        name=report.path.absolute().name or report.path,
        findings=sorted(report.findings, key=lambda finding: _SEVERITIES.index(finding.severity)),
        figures=[(type(drawn).__name__, drawn) for drawn in map(_laid_out, report.figures())],
        max_rows=MAX_ROWS,
        version=__version__,
    )
    with whole_file(path, origin) as draft:
        draft.write_bytes(page.encode(errors="backslashreplace"))  # A file's name need not be valid Unicode.


def _laid_out(figure: Figure) -> Plot | Picture | Table:
    match figure:
        case Lines():
            return plot_lines(figure)
        case Paths():
            return plot_paths(figure)
    return figure


def _as_text(value: object) -> str:
    match value:
        case None:
            return "—"
        case bool() | np.bool_():
            return "yes" if value else "no"
        case Integral():
            return f"{int(value):,}"
        case Real():
            number = float(value)
            return "—" if math.isnan(number) else format(number, ",.1f" if abs(number) >= 1e4 else ".5g")
        case Mapping():
            return "\n".join(f"{key}: {_as_text(item)}" for key, item in value.items())
        case np.ndarray():
            return _as_text(value.tolist())
        case list() | tuple():
            shown: list[object] = [*map(_as_text, value[:100]), *value[100:]]
            return f"[{name_some(shown, 100)}]"
    return str(value)


def _data_uri(rgb: Rgb) -> str:
    from PIL import Image

    Image.fromarray(rgb).save(encoded := io.BytesIO(), "JPEG", quality=90, subsampling="4:4:4")
    return "data:image/jpeg;base64," + base64.b64encode(encoded.getvalue()).decode()
