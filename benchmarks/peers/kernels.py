"""Pose interpolation and back-projection, as a skilled user writes them."""

import numba
import numpy as np
from scipy.spatial.transform import Rotation, Slerp


@numba.njit(parallel=True, fastmath=True, cache=True)
def interpolate_numba(key_ns, poses, at_ns):
    out = np.empty((len(at_ns), 7))
    for i in numba.prange(len(at_ns)):
        k = min(max(np.searchsorted(key_ns, at_ns[i], side="right") - 1, 0), len(key_ns) - 2)
        t, dot = (at_ns[i] - key_ns[k]) / (key_ns[k + 1] - key_ns[k]), 0.0
        for j in range(3, 7):
            dot += poses[k, j] * poses[k + 1, j]
        a, b = 1 - t, t
        if abs(dot) < 1 - 1e-12:
            angle = np.arccos(abs(dot))
            a, b = np.sin(a * angle) / np.sin(angle), np.sin(b * angle) / np.sin(angle)
        for j in range(3):
            out[i, j] = poses[k, j] + t * (poses[k + 1, j] - poses[k, j])
        for j in range(3, 7):
            out[i, j] = a * poses[k, j] + (b if dot >= 0 else -b) * poses[k + 1, j]
    return out


def interpolate_scipy(key_ns, poses, at_ns):
    keys, at = key_ns - key_ns[0], at_ns - key_ns[0]
    positions = [np.interp(at, keys, axis) for axis in poses.T[:3]]
    return np.column_stack([*positions, Slerp(keys, Rotation.from_quat(poses[:, 3:]))(at).as_quat()])


@numba.njit(parallel=True, fastmath=True, cache=True)
def backproject_numba(depth, fx, fy, cx, cy):
    out = np.empty((*depth.shape, 3), np.float32)
    for v in numba.prange(depth.shape[0]):
        for u in range(depth.shape[1]):
            z = depth[v, u]
            out[v, u, 0], out[v, u, 1], out[v, u, 2] = ((np.float32(u) - cx) / fx * z, (np.float32(v) - cy) / fy * z, z)
    return out


def compose_scipy(a, b):
    turn = Rotation.from_quat(a[:, 3:])
    return np.hstack([a[:, :3] + turn.apply(b[:, :3]), (turn * Rotation.from_quat(b[:, 3:])).as_quat()])


def invert_scipy(a):
    turn = Rotation.from_quat(a[:, 3:]).inv()
    return np.hstack([-turn.apply(a[:, :3]), turn.as_quat()])


def to_matrix_scipy(a):
    out = np.zeros((len(a), 4, 4))
    out[:, :3, :3], out[:, :3, 3], out[:, 3, 3] = Rotation.from_quat(a[:, 3:]).as_matrix(), a[:, :3], 1
    return out


def from_matrix_scipy(matrices):
    return np.hstack([matrices[:, :3, 3], Rotation.from_matrix(matrices[:, :3, :3]).as_quat()])
