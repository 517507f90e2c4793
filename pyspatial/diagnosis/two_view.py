"""Pairs of unit rays against the motion between their two cameras."""

import numpy as np

from pyspatial import _native
from pyspatial.schema import Floats, Poses


def epipolar_errors(rays_a: Floats, rays_b: Floats, b_from_a: Poses) -> Floats:
    """The angle from each `b` ray to the part of its epipolar curve that lies in front of both cameras.

    With no baseline that part is a point. A NaN ray gives NaN.
    """
    return _native.epipolar_errors(np.ascontiguousarray(rays_a), np.ascontiguousarray(rays_b), b_from_a.tolist())


def fit_motion(rays_a: Floats, rays_b: Floats, guess: Poses | None = None) -> Poses:
    """The `b_from_a` that fits most rays best, with a translation of length 1. It needs a dozen finite pairs."""
    seen = np.isfinite(rays_a + rays_b).all(axis=1)
    return np.array(_native.fit_motion(rays_a[seen], rays_b[seen], None if guess is None else guess.tolist()))
