"""The rows between depth frames, which no depth vouches for: they must lie near the rows on either side."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from pyspatial.diagnosis.sampling import turn_rad
from pyspatial.findings import Finding, name_some
from pyspatial.schema import Bools, Floats
from pyspatial.thresholds import SHAKE_DEG, SHAKE_M, SHAKE_ZOOM


def stray_findings(path: Path, rows: pl.DataFrame, depth_every: int) -> Iterator[Finding]:
    rows = rows.unique("frame", keep="first").sort("frame")
    frames, lenses = rows["frame"].to_numpy(), rows["camera_intrinsics"].to_numpy()
    poses = np.hstack([rows["camera_position"].to_numpy(), rows["camera_rotation_quaternion"].to_numpy()])
    anchors, between = (np.flatnonzero((frames % depth_every == 0) == has_depth) for has_depth in (True, False))
    if len(anchors) < 2:
        return
    later = np.searchsorted(anchors, between).clip(1, len(anchors) - 1)
    before, after = anchors[later - 1], anchors[later]

    def strays(values: Floats, distance: Callable[[Floats, Floats], Floats], slack: float) -> Bools:
        nearer = np.minimum(distance(values[between], values[before]), distance(values[between], values[after]))
        return nearer > 1.5 * distance(values[before], values[after]) + slack

    faults = {
        "position": strays(poses, lambda a, b: np.linalg.norm(a[:, :3] - b[:, :3], axis=1), SHAKE_M),
        "rotation": strays(poses, turn_rad, np.radians(SHAKE_DEG)),
        "intrinsics": strays(np.log1p(abs(lenses)), lambda a, b: abs(a - b).max(axis=1), SHAKE_ZOOM),
    }
    for what, is_stray in faults.items():
        if found := frames[between[is_stray]].tolist():
            message = (
                f"{path}: the camera's {what} at frames {name_some(found)} is far from that of the depth frames on "
                "both sides. Have the package delivered again."
            )
            yield Finding("stray-pose", "error", message, found)
