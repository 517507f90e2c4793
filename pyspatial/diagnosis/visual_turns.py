"""A camera's turns, from points tracked through its frames."""

from functools import partial

import numpy as np

from pyspatial._native import Pyramid
from pyspatial.cameras import Camera
from pyspatial.diagnosis.frame_pass import Pairing
from pyspatial.diagnosis.imu_motion import Integral, Turns, liveliest
from pyspatial.diagnosis.tracking import track_points
from pyspatial.diagnosis.two_view import fit_motion
from pyspatial.geometry.poses import rotation_vector
from pyspatial.geometry.time import usual_step
from pyspatial.io.picture import Size
from pyspatial.schema import NS_PER_S, Floats, Ints
from pyspatial.thresholds import MIN_MATCHES

_TRACKED_HZ = 30
_SAMPLED_PARTS, _SAMPLED_S = 3, 4.0
_LONGEST_STEP = 3.5
"""In usual steps."""


def tracked_pairs(sensor: str, timestamp_ns: Ints, camera: Camera, sample_by: Integral | None = None) -> Pairing:
    """Neighbouring frames: all of them, or those of the seconds in each third in which a gyro is liveliest."""
    step_ns = usual_step(timestamp_ns) or 1
    stride = max(round(NS_PER_S / step_ns / _TRACKED_HZ), 1)
    rows = np.arange(0, len(timestamp_ns), stride)
    if sample_by and len(rows) > _SAMPLED_PARTS:
        time_s = (timestamp_ns - sample_by.origin_ns) / NS_PER_S
        parts = np.array_split(rows, _SAMPLED_PARTS)
        rows = np.concatenate([part[liveliest(sample_by, time_s[part], _SAMPLED_S)] for part in parts])
    are_near = np.diff(timestamp_ns[rows]) < _LONGEST_STEP * stride * step_ns
    return Pairing((sensor, sensor), np.column_stack([rows[:-1], rows[1:]])[are_near], partial(_turn, camera))


def as_turns(timestamp_ns: Ints, rows: Ints, rotations: Floats) -> Turns:
    """Of the pairs of `rows` whose rotation was found."""
    time_s = (timestamp_ns - timestamp_ns[0]) / NS_PER_S
    start_s, end_s = time_s[rows.T]
    turns = Turns(int(timestamp_ns[0]), float(time_s[-1]), start_s, end_s, rotations, rows[:, 0])
    return turns[np.isfinite(rotations[:, 0])]


def guess_lens(size: Size) -> Camera:
    """A lens of about 90°. Through any other, turns keep their timing and change by a nearly linear map."""
    (width, height), focal = size, max(size) / 1.6
    return Camera("kannala_brandt", (focal, focal, (width - 1) / 2, (height - 1) / 2), (0.0,) * 4, size)


def _turn(camera: Camera, first: Pyramid, second: Pyramid) -> Floats:
    """The rotation vector of `first_from_second`, or NaN."""
    before, after = map(camera.unproject, track_points(first, second))
    if np.isfinite(before + after).all(axis=1).sum() < MIN_MATCHES:
        return np.full(3, np.nan)
    return -rotation_vector(fit_motion(before, after))
