"""Pose algebra on numpy arrays. A pose is `tx ty tz qx qy qz qw`; NaN in gives NaN out."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from pyspatial import _native
from pyspatial.errors import DataError, InputError
from pyspatial.schema import Floats, Ints, Poses

IDENTITY: Poses = np.array([0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0])
IDENTITY.flags.writeable = False
RIGID_TOLERANCE = 1e-3
"""Real files are rounded: 7-Scenes is off by 1.5e-4."""


def compose(a_from_b: ArrayLike, b_from_c: ArrayLike) -> Poses:
    """`a_from_c`. The two arrays broadcast, as in numpy."""
    return _combine(_native.compose, a_from_b, b_from_c)


def relative(world_from_a: ArrayLike, world_from_b: ArrayLike) -> Poses:
    """`a_from_b`: where b stands, as a sees it."""
    return _combine(_native.relative, world_from_a, world_from_b)


def invert(a_from_b: ArrayLike) -> Poses:
    """`b_from_a`."""
    poses = as_poses(a_from_b)
    _native.invert(poses, out := np.empty(poses.shape))
    return out


def rotation_angle(poses: ArrayLike) -> Floats:
    """The angle of each pose's rotation in radians, from 0 to π."""
    poses = as_poses(poses)
    _native.rotation_angle(poses, out := np.empty(poses.shape[:-1]))
    return out


def path_length(world_from_cam: ArrayLike) -> float:
    """The distance travelled along (N, 7) poses. Lost (NaN) poses are stepped over."""
    poses = as_poses(world_from_cam)
    return float(path_lengths(poses, np.array([0, poses.size // 7]))[0])


def path_lengths(world_from_cam: Poses, bounds: Ints) -> Floats:
    """Of paths laid end to end, each of which runs from one of the rows `bounds` up to the next."""
    _native.path_lengths(world_from_cam, bounds, out := np.empty(len(bounds) - 1))
    return out


def from_rotation_vector(position: Floats, vector: Floats) -> Poses:
    """The vector is the axis times the angle in radians."""
    half_angle = np.linalg.norm(vector, axis=-1, keepdims=True) / 2
    return np.concatenate([position, vector * np.sinc(half_angle / np.pi) / 2, np.cos(half_angle)], axis=-1)


def rotation_vector(poses: Poses) -> Floats:
    """(..., 3): the axis of each pose's rotation, times its angle from 0 to π."""
    sine, cosine = np.linalg.norm(poses[..., 3:6], axis=-1, keepdims=True), poses[..., 6:]
    return poses[..., 3:6] * np.copysign(2 * np.arctan2(sine, abs(cosine)) / np.maximum(sine, 1e-300), cosine)


def pose_to_matrix(poses: ArrayLike) -> Floats:
    """(..., 7) poses as (..., 4, 4) matrices."""
    poses = as_poses(poses)
    _native.pose_to_matrix(poses, out := np.empty((*poses.shape[:-1], 4, 4)))
    return out


def matrix_to_pose(matrices: ArrayLike, *, place: Callable[[int], str] = "matrix {}".format) -> Poses:
    """(..., 4, 4) or (..., 3, 4) matrices as poses. One with an entry that is not finite gives NaN.

    A matrix that is not rigid within 1e-3 is refused; `place(index)` names it in the error.
    """
    matrices = np.asarray(matrices, np.float64, order="C")
    if matrices.shape[-2:] == (3, 4):
        last_row = np.broadcast_to([0.0, 0.0, 0.0, 1.0], (*matrices.shape[:-2], 1, 4))
        matrices = np.ascontiguousarray(np.concatenate([matrices, last_row], axis=-2))
    if matrices.shape[-2:] != (4, 4):
        raise InputError(f"Expected matrices of shape (..., 4, 4) or (..., 3, 4), got {matrices.shape}.")
    _native.rigidity_error(matrices, error := np.empty(matrices.shape[:-2]))
    if len(bent := np.flatnonzero(error > RIGID_TOLERANCE)):
        raise DataError(
            f"{place(int(bent[0]))}: not a rotation and a translation: off by {error.flat[bent[0]]:.2g}, where "
            f"rounding explains {RIGID_TOLERANCE} ({len(bent):,} of {error.size:,} matrices). "
            "Remove its scale, shear or mirror, or check that it is not transposed.",
            "not-rigid",
        )
    _native.matrix_to_pose(matrices, out := np.empty((*matrices.shape[:-2], 7)))
    out[np.isnan(error)] = np.nan
    return out


def interpolate_poses(
    timestamp_ns: ArrayLike, poses: ArrayLike, at_ns: ArrayLike, *, max_gap_ns: int | None = None
) -> Poses:
    """The (M, 7) poses at `at_ns`, by slerp and a straight line between the (N, 7) keys.

    `timestamp_ns` increases strictly, and `at_ns` may come in any order. A row is NaN outside the keys'
    span, and between keys more than `max_gap_ns` apart.
    """
    key_ns, keys, query_ns = _as_ns(timestamp_ns, "timestamp_ns"), as_poses(poses), _as_ns(at_ns, "at_ns")
    if keys.shape != (len(key_ns), 7):
        raise InputError(f"Expected ({len(key_ns)}, 7) poses, one for each timestamp, got {keys.shape}.")
    if (stalls := key_ns[1:] <= key_ns[:-1]).any():
        row = int(stalls.argmax()) + 1
        raise InputError(
            f"timestamp_ns must increase strictly, but row {row} has {key_ns[row]} after {key_ns[row - 1]}. "
            "Sort the keys and drop the repeats."
        )
    out = np.empty((len(query_ns), 7))
    _native.interpolate_poses(key_ns, keys, query_ns, 2**64 - 1 if max_gap_ns is None else max_gap_ns, out)
    return out


def as_poses(poses: ArrayLike) -> Poses:
    array = np.asarray(poses, np.float64, order="C")
    if array.shape[-1:] != (7,):
        raise InputError(
            f"Expected poses of shape (..., 7), tx ty tz qx qy qz qw, got {array.shape}. "
            "matrix_to_pose converts matrices."
        )
    return array


def _as_ns(times: ArrayLike, name: str) -> Ints:
    array = np.atleast_1d(times)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise InputError(
            f"Expected {name} as a list of integer nanoseconds, got {array.dtype} of shape {array.shape}. "
            "A float holds an epoch time to about 240 ns only."
        )
    return np.ascontiguousarray(array, np.int64)


def _combine(kernel: Callable[[Poses, Poses, Poses], None], left: ArrayLike, right: ArrayLike) -> Poses:
    left, right = as_poses(left), as_poses(right)
    try:
        shape = left.shape if left.shape == right.shape else np.broadcast_shapes(left.shape, right.shape)
    except ValueError:
        raise InputError(f"Poses of shapes {left.shape} and {right.shape} do not broadcast.") from None

    def spread(poses: Poses) -> Poses:
        return poses if poses.shape == shape or poses.size == 7 else np.broadcast_to(poses, shape).copy()

    kernel(spread(left), spread(right), out := np.empty(shape))
    return out
