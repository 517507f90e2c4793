"""What people choose clips by: how far and how the camera moves, and how much of the scene does."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from pyspatial.checks.inspection import Inspection
from pyspatial.errors import PyspatialError
from pyspatial.findings import Finding
from pyspatial.formats.format import BAG
from pyspatial.geometry.moves import main_moves, smoothness, step_motions
from pyspatial.geometry.time import usual_step
from pyspatial.model.rig import DEPTH, MASK
from pyspatial.spans import spread

_STEP_NS = 200_000_000
"""Moves and smoothness are taken over steps this long, so that they do not depend on the frame rate."""
_SAMPLES = 8


def measure_content(inspection: Inspection) -> list[Finding]:
    dataset, metrics = inspection.dataset, inspection.report.metrics
    path = dataset.trajectory.paths()[0]
    path = path.take(np.flatnonzero(~np.isnan(path.world_from_cam[:, 6])))
    depth = None
    if DEPTH not in inspection.skip and inspection.has(DEPTH):
        depths = _sample(len(dataset.files), lambda index: dataset.depth(index)[::4, ::4].ravel())
        valid = np.concatenate([z[z > 0] for z in depths] or [[]])
        depth = float(np.median(valid)) if len(valid) else None
    if inspection.has(MASK) and (masks := dataset.stream(MASK)):
        shares = _sample(len(masks), lambda row: masks.store.read(row).mean())
        metrics["moving_share"] = float(np.mean(shares)) if shares else None
    if len(path) < 2:
        return []
    step_ns = 0 if path.timestamp_ns is None else usual_step(path.timestamp_ns)
    every = int(np.clip(round(_STEP_NS / step_ns), 1, max((len(path) - 1) // 2, 1))) if step_ns > 0 else 1
    motions = step_motions(path.world_from_cam[::every], depth or 1.0)
    # A bag without pictures has the poses of a robot's base, whose axes are not a camera's.
    is_camera = dataset.profile.name != BAG or dataset.profile.depth.topic or dataset.profile.colour.topic
    metrics |= {
        "travel_over_depth": path.length / depth if depth else None,
        "total_turn_deg": float(np.degrees(np.linalg.norm(step_motions(path.world_from_cam)[:, 3:], axis=1).sum())),
        "smoothness": smoothness(motions),
        "main_moves": (" ".join(main_moves(motions)) or None) if is_camera else None,
    }
    return []


def _sample(count: int, read: Callable[[int], Any]) -> list[Any]:
    """Of rows spread evenly. One that cannot be read is another check's finding."""
    values = []
    for row in spread(range(count), _SAMPLES):
        with suppress(PyspatialError):
            values.append(read(row))
    return values
