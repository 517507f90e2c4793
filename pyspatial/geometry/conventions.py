"""The ways in which datasets store a pose, and the way from each to OpenCV camera-to-world."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from pyspatial.errors import InputError
from pyspatial.geometry.poses import compose, invert, matrix_to_pose, pose_to_matrix
from pyspatial.schema import Floats, Ints, Poses

Direction = Literal["world_from_cam", "cam_from_world"]
QuaternionOrder = Literal["xyzw", "wxyz"]
Axis = Literal["x", "y", "z"]
SignedAxis = Literal["+x", "-x", "+y", "-y", "+z", "-z"]

OPENCV_AXES = "right down forward"
AXIS_WORDS = (("right", "left"), ("down", "up"), ("forward", "back"))
"""The two senses of each OpenCV axis."""


@dataclass(frozen=True)
class StoredPoses:
    """Poses as a file holds them, with NaN where tracking was lost."""

    rotation: Floats
    """(N, 4) quaternions or (N, 3, 3) matrices."""
    translation: Floats
    frame: Ints
    timestamp_ns: Ints | None = None
    place: Callable[[int], str] = "pose {}".format
    intrinsics: Floats | None = None
    """Where the poses were split from projections."""

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def has_quaternions(self) -> bool:
        return self.rotation.ndim == 2

    def select(self, rows: Ints) -> "StoredPoses":
        stamps = None if self.timestamp_ns is None else self.timestamp_ns[rows]
        return StoredPoses(
            self.rotation[rows], self.translation[rows], self.frame[rows], stamps, lambda i: self.place(rows[i])
        )

    @property
    def mirrored(self) -> bool:
        """Whether the matrices turn a right hand into a left one. The first decides, and the rest must follow."""
        if self.has_quaternions:
            return False
        first = np.isfinite(self.rotation).all(axis=(1, 2)).argmax()
        return bool(np.linalg.det(np.nan_to_num(self.rotation[first])) < 0)


@dataclass(frozen=True)
class PoseConvention:
    rotation: Direction = "world_from_cam"
    translation: Direction = "world_from_cam"
    """`world_from_cam` is the camera's place in the world, and `cam_from_world` the world's origin as it sees it."""
    quaternion_order: QuaternionOrder = "xyzw"
    camera_axes: str = OPENCV_AXES
    """Where the stored camera's x, y and z point."""
    negated_position: Axis | None = None
    """A coordinate whose sign was flipped in the positions alone: a change of handedness done by halves."""
    cam_from_body: tuple[float, ...] | None = None
    """The camera's mount, where the poses are those of a body. It applies once the axes are OpenCV's."""

    @property
    def stored_from_opencv(self) -> Floats:
        """The signed permutation that takes OpenCV camera coordinates to stored ones."""
        return axes_matrix(self.camera_axes)

    def with_flipped_axes(self, signs: Floats) -> "PoseConvention":
        """The same camera with the OpenCV axes multiplied by `signs`, as a negative focal length asks."""
        return replace(self, camera_axes=axes_words(self.stored_from_opencv * signs))

    def is_left_handed(self, stored: StoredPoses) -> bool:
        """Whether the stored world is left-handed."""
        return bool(np.linalg.det(self.stored_from_opencv) < 0) != stored.mirrored

    def stored_from_world(self, stored: StoredPoses, up: SignedAxis | None = None) -> Floats:
        """The mirroring, (3, 3), that takes a point back to the frame in which the positions are stored."""
        signs = np.array([-1.0 if axis == self.negated_position else 1.0 for axis in "xyz"])
        signs[mirror_axis(up)] *= -1 if self.is_left_handed(stored) else 1
        return np.diag(signs)

    def to_world_from_cam(self, stored: StoredPoses, up: SignedAxis | None = None) -> Poses:
        """OpenCV camera-to-world. A left-handed world is mirrored along an axis that is not `up`."""
        rotation = stored.rotation
        if stored.has_quaternions:
            xyzw = rotation if self.quaternion_order == "xyzw" else rotation[:, [1, 2, 3, 0]]
            rotation = pose_to_matrix(np.hstack([stored.translation, xyzw]))[:, :3, :3]
        if self.rotation == "cam_from_world":
            rotation = rotation.transpose(0, 2, 1)
        position = stored.translation
        if self.translation == "cam_from_world":
            position = -np.einsum("nij,nj->ni", rotation, position)
        matrices = np.concatenate([rotation @ self.stored_from_opencv, position[:, :, None]], axis=2)
        if self.negated_position:
            matrices[:, "xyz".index(self.negated_position), 3] *= -1
        if self.is_left_handed(stored):
            matrices[:, mirror_axis(up)] *= -1
        world_from_body = matrix_to_pose(matrices, place=stored.place)
        return compose(world_from_body, invert(self.cam_from_body)) if self.cam_from_body else world_from_body


def mirror_axis(up: SignedAxis | None) -> int:
    return 1 if up in ("+z", "-z") else 2


def axes_matrix(words: str) -> Floats:
    senses = {
        word: sign * axis
        for pair, axis in zip(AXIS_WORDS, np.eye(3), strict=True)
        for word, sign in zip(pair, (1, -1), strict=True)
    }
    matrix = np.array([senses.get(word, np.zeros(3)) for word in words.split()]) + 0.0
    if matrix.shape != (3, 3) or not np.abs(matrix).sum(axis=0).all():
        raise InputError(
            f"camera_axes is {words!r}. Say where x, y and z point with one each of right or left, down or up, "
            f"and forward or back: OpenCV is {OPENCV_AXES!r}."
        )
    return matrix


def axes_words(matrix: Floats) -> str:
    return " ".join(AXIS_WORDS[int(np.abs(row).argmax())][int(row.sum() < 0)] for row in matrix)
