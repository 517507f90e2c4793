"""A hypothesis: one set of conventions under which to take a dataset's stored numbers."""

import itertools
from dataclasses import astuple, dataclass, replace

import numpy as np

from pyspatial.geometry.conventions import OPENCV_AXES, Direction, PoseConvention, QuaternionOrder, axes_words
from pyspatial.model.profile import DepthKind

KINDS: tuple[DepthKind, ...] = ("z", "ray", "inverse")
USUAL_SCALES = (1.0, 1000.0, 5000.0, 256.0, 6553.5, 100.0, 10000.0, 0.01, 0.001)
NAMED_AXES = {
    OPENCV_AXES: "OpenCV",
    "right up back": "OpenGL",
    "forward right down": "north-east-down",
    "right up forward": "Unity",
    "forward left up": "ROS body",
    "forward right up": "Unreal",
    "left up forward": "PyTorch3D",
}
_SIGNED_PERMUTATIONS = [
    np.eye(3)[list(order)] * signs
    for order in itertools.permutations(range(3))
    for signs in itertools.product((1, -1), repeat=3)
]
ALL_AXES = list(dict.fromkeys([*NAMED_AXES, *map(axes_words, _SIGNED_PERMUTATIONS)]))
"""All 48 arrangements, the usual ones first."""
DIRECTIONS: tuple[tuple[Direction, Direction], ...] = (
    ("world_from_cam", "world_from_cam"),
    ("cam_from_world", "cam_from_world"),
    ("cam_from_world", "world_from_cam"),
    ("world_from_cam", "cam_from_world"),
)
"""Of the rotation and of the translation."""


@dataclass(frozen=True)
class Hypothesis:
    convention: PoseConvention
    kind: DepthKind | None = None
    """None where there is no depth."""
    scale: float = 1.0
    """A stored depth value is this times its meaning in the poses' unit."""
    raster_scale: tuple[float, float] = (1.0, 1.0)
    """Takes intrinsics that are meant for another raster to the depth's."""

    @property
    def translation_factor(self) -> float:
        """Takes translations into the unit of the Z that the stored values give."""
        return 1 / self.scale if self.kind == "inverse" else self.scale

    @property
    def is_rescaled(self) -> bool:
        return self.raster_scale != (1, 1)

    @property
    def strangeness(self) -> tuple[int, int, int]:
        """Orders hypotheses that fit equally: the one that people use most comes first."""
        convention = self.convention
        direction = DIRECTIONS.index((convention.rotation, convention.translation))
        axes = ALL_AXES.index(convention.camera_axes)
        oddities = (direction > 1) + (axes >= len(NAMED_AXES)) + (self.kind not in ("z", None)) + self.is_rescaled
        oddities += convention.negated_position is not None
        return oddities, axes, 2 * direction + (convention.quaternion_order != "xyzw")

    @property
    def is_usual(self) -> bool:
        return self.strangeness[0] == self.is_rescaled

    @property
    def family(self) -> tuple[object, ...]:
        """What no continuous calibration changes. A mount turns axes into any others of the same hand."""
        is_mirrored = np.linalg.det(self.convention.stored_from_opencv) < 0
        return replace(self.convention, camera_axes=OPENCV_AXES), is_mirrored, self.kind, self.raster_scale

    def differences(self, other: "Hypothesis") -> int:
        """In how many points."""

        def points(each: Hypothesis) -> tuple[object, ...]:
            rotation, translation, *others = astuple(each.convention)
            return (rotation, translation), *others, each.kind, each.scale, each.raster_scale

        return sum(ours != theirs for ours, theirs in zip(points(self), points(other), strict=True))

    def with_pose(self, **changes: str | None) -> "Hypothesis":
        return replace(self, convention=replace(self.convention, **changes))  # type: ignore[arg-type]


def all_conventions(has_quaternions: bool) -> list[PoseConvention]:
    orders: tuple[QuaternionOrder, ...] = ("xyzw", "wxyz") if has_quaternions else ("xyzw",)
    return [
        PoseConvention(rotation, translation, order, axes)
        for rotation, translation in DIRECTIONS
        for order in orders
        for axes in ALL_AXES
    ]
