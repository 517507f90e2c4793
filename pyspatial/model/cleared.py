"""The frames that a check leaves fit to train on."""

import numpy as np

from pyspatial.findings import Finding, Report
from pyspatial.schema import Bools, Ints

MOST_FAULTY = 0.5
"""Where errors name more of the frames, nothing says that the rest are the sound ones."""


def cleared_frames(frame: Ints, report: Report) -> Bools:
    """Those that no error names. An error that names no frame holds for all."""
    errors = errors_of(report)
    is_faulty = np.isin(frame, [number for error in errors for number in error.frames])
    if is_faulty.mean() > MOST_FAULTY or not all(len(error.frames) for error in errors):
        return np.zeros(len(frame), bool)
    return ~is_faulty


def errors_of(report: Report) -> list[Finding]:
    return [finding for finding in report.findings if finding.severity == "error"]
