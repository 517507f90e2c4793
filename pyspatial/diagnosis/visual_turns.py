"""A camera's turns, from points tracked through its frames."""

from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np

from pyspatial import _native
from pyspatial.cameras import Camera
from pyspatial.diagnosis.imu_motion import Turns, rotation_vector
from pyspatial.diagnosis.tracking import read_gray, track_points
from pyspatial.geometry.poses import compose, pose_to_matrix, relative, rotation_angle
from pyspatial.progress import track
from pyspatial.schema import NS_PER_S, Floats, Ints, Poses

_MIN_POINTS = 20
_FRAMES_A_TASK = 16
_TIED, _SAME_TURN_RAD = 1.3, np.radians(0.2)


def track_turns(timestamp_ns: Ints, paths: list[str], camera: Camera) -> Turns:
    """One turn for each two neighbouring frames that share enough points."""

    def follow(start: int) -> list[Floats]:
        grays = map(read_gray, paths[start : start + _FRAMES_A_TASK + 1])
        return [
            turn_between(*map(camera.unproject, track_points(a, b))) if a.shape == b.shape else np.full(3, np.nan)
            for a, b in pairwise(grays)
        ]

    rotations: list[Floats] = []
    with ThreadPoolExecutor(_native.thread_count()) as pool, track("Tracking frames", len(paths) - 1) as advance:
        for part in pool.map(follow, range(0, len(paths) - 1, _FRAMES_A_TASK)):
            rotations += part
            advance(len(part))
    time_s = (timestamp_ns - timestamp_ns[0]) / NS_PER_S
    turns = Turns(int(timestamp_ns[0]), time_s[:-1], time_s[1:], np.reshape(rotations, (-1, 3)))
    return turns[np.isfinite(turns.rotation[:, 0])]


def turn_between(rays_a: Floats, rays_b: Floats) -> Floats:
    """The rotation vector of `a_from_b`, or NaN.

    A step sideways looks much like a turn, so the direction of travel is solved too: each point's two rays
    must lie in one plane with it. That has local minima, so all directions are tried first.
    """
    seen = np.isfinite(rays_a + rays_b).all(axis=1)
    if seen.sum() < _MIN_POINTS:
        return np.full(3, np.nan)
    rays_a, rays_b = rays_a[seen], rays_b[seen]
    a_from_b, weights = _turn(np.zeros(3)), np.ones(len(rays_a))
    for _ in range(3):
        turned = _rotate(a_from_b, rays_b)
        normal = weights.sum() * np.eye(3) - (turned.T * weights) @ turned
        a_from_b = compose(_turn(np.linalg.solve(normal, weights @ np.cross(turned, rays_a))), a_from_b)
        weights = _robust_weights(np.linalg.norm(rays_a - _rotate(a_from_b, rays_b), axis=1))

    headings = _hemisphere(100)
    best, heading, error = _fit_heading(rays_a, rays_b, a_from_b, weights, headings)
    rival, _, rival_error = _fit_heading(rays_a, rays_b, a_from_b, weights, headings[abs(headings @ heading) < 0.7])
    if rival_error < error:
        best, error, rival, rival_error = rival, rival_error, best, error
    # The points of one wall fit two motions alike.
    if rival_error < _TIED * error and rotation_angle(relative(best, rival)) > _SAME_TURN_RAD:
        return np.full(3, np.nan)
    return rotation_vector(best)


def _fit_heading(
    rays_a: Floats, rays_b: Floats, a_from_b: Poses, weights: Floats, headings: Floats
) -> tuple[Poses, Floats, float]:
    """The turn, the direction of travel and the median error, refined from the best of `headings`."""
    for spacing in 0.25 / 2 ** np.arange(5):
        turned = _rotate(a_from_b, rays_b)
        # Each heading and point make a plane. The turned ray's distance from it is linear in a small turn.
        normals = np.cross(headings[:, None], rays_a)
        normals /= np.linalg.norm(normals, axis=2, keepdims=True) + 1e-3
        distances, slopes = np.sum(normals * turned, axis=2), np.cross(turned, normals)
        weighted = slopes.transpose(0, 2, 1) * weights
        steps = -np.linalg.solve(weighted @ slopes + 1e-12 * np.eye(3), weighted @ distances[..., None])
        errors = distances + (slopes @ steps)[..., 0]
        best = int(np.argmin(errors**2 @ weights))
        a_from_b, weights = compose(_turn(steps[best, :, 0]), a_from_b), _robust_weights(abs(errors[best]))
        heading = headings[best] / np.linalg.norm(headings[best])
        headings = heading + spacing * np.r_[[np.zeros(3)], _hemisphere(6), -_hemisphere(6)]
    return a_from_b, heading, float(np.median(abs(errors[best])))


def _hemisphere(count: int) -> Floats:
    """Evenly spread directions, on a Fibonacci spiral."""
    z, azimuth = (np.arange(count) + 0.5) / count, np.arange(count) * np.pi * (3 - np.sqrt(5))
    return np.column_stack([np.sqrt(1 - z**2) * np.cos(azimuth), np.sqrt(1 - z**2) * np.sin(azimuth), z])


def _turn(small_rotation: Floats) -> Poses:
    quaternion = np.append(small_rotation / 2, 1)
    return np.append(np.zeros(3), quaternion / np.linalg.norm(quaternion))


def _rotate(pose: Poses, rays: Floats) -> Floats:
    return rays @ pose_to_matrix(pose)[:3, :3].T


def _robust_weights(errors: Floats) -> Floats:
    weights: Floats = 1 / (1 + (errors / (3 * np.median(errors) + 1e-9)) ** 2) ** 2
    return weights
