"""The frames that a check leaves fit to train on."""

import numpy as np

from pyspatial.findings import Finding, Report
from pyspatial.model.frame_sequence import FrameSequence
from pyspatial.schema import Bools

MOST_FAULTY = 0.5
"""Where errors name more of the frames, nothing says that the rest are the sound ones."""


def cleared_frames(dataset: FrameSequence, report: Report) -> Bools:
    """Those that no error names. An error that names no frame holds for all."""
    errors, is_faulty = errors_of(report), np.zeros(len(dataset), bool)
    for error in errors:
        if error.of_pictures and (color := dataset.color_stream):
            is_faulty |= np.isin(dataset.color_rows, np.flatnonzero(np.isin(color.frame, error.frames)))
        else:
            is_faulty |= np.isin(dataset.frame, error.frames)
    if is_faulty.mean() > MOST_FAULTY or not all(len(error.frames) for error in errors):
        return np.zeros(len(dataset), bool)
    return ~is_faulty


def errors_of(report: Report) -> list[Finding]:
    return [finding for finding in report.findings if finding.severity == "error"]
