"""The table, plots and pictures of a capture's report."""

from collections.abc import Iterator

import numpy as np

from pyspatial.checks.depth_sweep import Sweep
from pyspatial.figures import Figure, Lines, Paths, Picture, Table
from pyspatial.findings import Report
from pyspatial.model.dataset import Dataset

_PICTURED_PAIRS = 3


def capture_figures(report: Report, dataset: Dataset, sweep: Sweep) -> Iterator[Figure]:
    from pyspatial.checks.depth_pictures import disagreement_picture

    yield _summary(report)
    errors, frames = sweep.errors, dataset.frame
    marks = {finding.code: finding.frames for finding in report.findings if len(finding.frames)}
    if len(paired := np.flatnonzero(sweep.partners >= 0)):
        curve = frames[sweep.maps[paired]], 100 * errors[paired]
        yield Lines("Depth consistency over time", "frame", "median error, %", {"each pair": curve}, dict(marks))
    yield path_figure(dataset)
    shown: list[int] = []
    for row in np.argsort(-errors)[: int((~np.isnan(errors)).sum())].tolist():
        a, b = int(sweep.maps[row]), int(sweep.partners[row])
        # Overlapping pairs show one fault again.
        if len(shown) < _PICTURED_PAIRS and all(abs(a - other) > b - a for other in shown):
            shown.append(a)
            title = f"Where frames {frames[a]} and {frames[b]} disagree"
            yield Picture(title, disagreement_picture(dataset, a, b), f"Median error {errors[row]:.2%}")


def path_figure(dataset: Dataset) -> Paths:
    return Paths("The camera's path, from above", {"camera": dataset.trajectory.world_from_cam}, dataset.up)


def _summary(report: Report) -> Table:
    """The table that a vendor states for a package."""

    def shown(name: str, style: str) -> str | None:
        return None if report.metrics[name] is None else style.format(report.metrics[name])

    jumps = sum(len(finding.frames) for finding in report.findings if finding.code == "micro-jump")
    rows: list[list[object]] = [
        ["Duration", shown("duration_s", "{:.3f} s")],
        ["Video frames", shown("video_frames", "{:,}")],
        ["Depth frames", shown("depth_frames", "{:,}")],
        ["Depth-to-video pairing coverage", shown("pairing_coverage", "{:.3f}")],
        ["Frame-sync watermark mismatches", shown("watermark_mismatches", "{:,}")],
        ["Camera path length", shown("path_length", "{:.2f}")],
        ["Elevation range", shown("elevation_range", "{:.2f}")],
        ["Cross-frame depth consistency, 12 pairs", shown("consistency", "{:.2%}")],
        ["The same over all pairs", shown("consistency_all_pairs", "{:.2%}")],
        ["Frames with a micro-jump", jumps],
    ]
    return Table("Summary", ["property", "measured"], [row for row in rows if row[1] is not None])
