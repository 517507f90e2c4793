"""The table of scored cases: its summary, and its file."""

from pathlib import Path
from typing import Any

import orjson
import polars as pl

from pyspatial.findings import Report
from pyspatial.output import Origin, whole_file

FORMAT_VERSION = 1
_SUMS = ("rot_err", "trans_err", "cam_mc")
_MEANS = ("ate_rmse", "rpe_trans_rmse", "rpe_rot_rmse_deg")
_MEDIANS = ("rot_gain", "trans_gain")

DEFINITIONS = {
    "summary": "errors are means and gains are medians, over the cases that define them; rot_err, "
    "trans_err and cam_mc grow with the frames, so they leave out incomplete cases",
    "followed_share": "followed cases, of all that could be judged; missing ones count against it",
}


def summarise(cases: pl.DataFrame) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The figures over all cases, and for each move."""
    status, is_whole = pl.col("status"), pl.col("unpaired_target") == 0
    is_scored = status == "scored"
    figures = [
        pl.len().alias("cases"),
        *((status == name).sum().alias(name) for name in ("scored", "missing", "unusable")),
        (is_scored & ~is_whole).sum().alias("incomplete"),
        pl.col(_SUMS).filter(is_whole).mean(),
        pl.col(_MEANS).mean(),
        pl.col(_MEDIANS).median(),
        (is_scored & pl.col("followed")).mean().alias("followed_share"),
    ]
    return cases.select(figures).row(0, named=True), cases.group_by("move", maintain_order=True).agg(figures).to_dicts()


def write_table(cases: pl.DataFrame, report: Report, path: Path, origin: Origin) -> None:
    """The settings and the definitions go into the file's metadata, so that they travel with the figures."""
    about = {"format_version": FORMAT_VERSION} | {
        key: value for key, value in report.details.items() if key != "by_move"
    }
    with whole_file(path, origin) as draft, draft.open("wb") as file:
        cases.write_parquet(file, metadata={"pyspatial.scores": orjson.dumps(about).decode()})
