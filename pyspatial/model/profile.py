"""A profile: where a dataset's files are, and what their numbers mean. docs/profiles.md lists every key."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Literal, NamedTuple

from pyspatial.cameras import COEFFICIENTS
from pyspatial.errors import InputError
from pyspatial.geometry.conventions import (
    OPENCV_AXES,
    Axis,
    Direction,
    PoseConvention,
    QuaternionOrder,
    SignedAxis,
    axes_matrix,
)
from pyspatial.geometry.pinhole import as_intrinsics
from pyspatial.geometry.time import TimeUnit
from pyspatial.io.paths import expand_sources
from pyspatial.reads import note_files, recorded

FORMAT_VERSION = 2
PROFILE_NAME = "profile.toml"
"""A folder that holds a file of this name is read by it, unless it is a capture package."""
LAYOUT_WIDTHS = {
    "time": 1,
    "frame": 1,
    "skip": 1,
    "position": 3,
    "quaternion": 4,
    "rotation_vector": 3,
    "matrix3x3": 9,
    "matrix3x4": 12,
    "matrix4x4": 16,
    "projection3x4": 12,
    "...": 0,
}
_WHOLE_POSES = [
    *({"position", rotation} for rotation in ("quaternion", "rotation_vector", "matrix3x3")),
    *({matrix} for matrix in ("matrix3x4", "matrix4x4", "projection3x4")),
]

DepthKind = Literal["z", "ray", "inverse"]
Patterns = str | list[str]
"""A path or a glob, or several of which the first that matches is taken."""


class Flags(NamedTuple):
    """What a dataset says about its own use, or None."""

    non_trainable: bool | None = None
    production_certified: bool | None = None


@dataclass(frozen=True)
class PoseSpec:
    """`[poses]`: the files of poses, their columns and their conventions."""

    path: Patterns
    layout: str = "position quaternion"
    format: str | None = None
    topic: str | None = None
    camera: str | None = None
    one_per_file: bool = False
    key: str | None = None
    fields: list[str] | None = None
    column_major: bool = False
    quaternion_order: QuaternionOrder | None = None
    direction: Direction = "world_from_cam"
    translation_direction: Direction | None = None
    camera_axes: str = OPENCV_AXES
    negated_position: Axis | None = None
    cam_from_body: list[float] | None = None
    time_unit: TimeUnit | None = None
    """Unless it is stated, seconds; or what a named format or header says."""
    stride: int = 1
    frames_from: Literal["spatialvid"] | None = None

    def __post_init__(self) -> None:
        axes_matrix(self.camera_axes)
        parts = self.layout.split()
        pose_parts = sorted(part for part in parts if LAYOUT_WIDTHS.get(part, 2) > 1)
        _require(
            pose_parts in map(sorted, _WHOLE_POSES) and "time" not in parts[1:],
            f"layout is {self.layout!r}. List a row's parts in order, from {', '.join(LAYOUT_WIDTHS)}: "
            "a whole matrix or a position and a rotation, and any time first.",
        )
        _require(self.fields is None or len(self.fields) == len(parts), "fields needs a name for each part of layout.")
        is_projection = "projection3x4" in parts
        _require(not is_projection or self.direction == "cam_from_world", "a projection's direction is cam_from_world.")
        _require(self.stride >= 1, "stride must be 1 or more.")
        _require_pose(self.cam_from_body, "cam_from_body")

    @property
    def convention(self) -> PoseConvention:
        translation = self.translation_direction or self.direction
        order, mount = self.quaternion_order or "xyzw", tuple(self.cam_from_body) if self.cam_from_body else None
        return PoseConvention(self.direction, translation, order, self.camera_axes, self.negated_position, mount)


@dataclass(frozen=True)
class DepthSpec:
    """`[depth]`: the maps, which pose each goes with, and what their numbers mean."""

    path: Patterns | None = None
    archive: str | None = None
    topic: str | None = None
    index: str | None = None
    folder: Patterns | None = None
    name: str | None = None
    channel: str | None = None
    match: Literal["number", "order", "time"] = "number"
    time_unit: TimeUnit = "s"
    time_offset_s: float = 0.0
    max_gap_s: float | None = None
    lag_frames: float = 0.0
    lag_changes: list[list[float]] | None = None
    bottom_first: bool = False
    kind: DepthKind = "z"
    scale: float = 1.0
    offset: float = 0.0
    invalid: list[float] = field(default_factory=list)
    near: float = 0.0
    far: float = math.inf
    resized_area: int | None = None

    def __post_init__(self) -> None:
        _require(0 < abs(self.scale) < math.inf, "scale must be a number other than 0.")
        _require(math.isfinite(self.offset), "offset must be a finite number.")
        _require_knots(self.lag_changes)
        _require(0 <= self.near < self.far, "near must be 0 or more, and below far.")
        _require(abs(self.time_offset_s) + abs(self.lag_frames) < 4e9, "has an offset or lag past 4e9.")
        _require(self.max_gap_s is None or 0 <= self.max_gap_s < 4e9, "max_gap_s must be from 0 to 4e9.")


@dataclass(frozen=True)
class IntrinsicsSpec:
    """`[intrinsics]`: where a camera is stated, and the corrections to it."""

    values: list[float] | None = None
    path: Patterns | None = None
    key: str | None = None
    field: str | None = None
    fractions: bool = False
    raster: list[int] | None = None
    usual_raster: list[int] | None = None
    scale: float = 1.0
    aspect_scale: float = 1.0
    focal_scale: float = 1.0
    fy_scale: float = 1.0
    centre_shift: list[float] | None = None
    model: str = "radtan"
    distortion: list[float] | None = None

    def __post_init__(self) -> None:
        _require(self.model in COEFFICIENTS, f"model is {self.model!r}. Choose from {', '.join(COEFFICIENTS)}.")
        names, given = COEFFICIENTS[self.model], self.distortion or []
        _require(len(given) <= len(names) and all(map(math.isfinite, given)), f"distortion is {' '.join(names)}.")
        _require(self.model == "radtan" or self.distortion is not None, f"distortion is missing: {' '.join(names)}.")
        if self.values is not None:
            as_intrinsics(self.values)
        for raster in (self.raster, self.usual_raster):
            _require(raster is None or (len(raster) == 2 and min(raster) > 0), "a raster is [width, height].")
        _require(
            all(0 < scale < math.inf for scale in (self.scale, self.aspect_scale, self.focal_scale, self.fy_scale)),
            "scales must be positive numbers.",
        )
        shift = [0, 0] if self.centre_shift is None else self.centre_shift
        _require(len(shift) == 2 and all(map(math.isfinite, shift)), "centre_shift is [x, y].")


@dataclass(frozen=True)
class ColourSpec:
    """`[colour]`: the pictures, with any camera, mount and clock of their own."""

    video: str | None = None
    topic: str | None = None
    path: Patterns | None = None
    index: str | None = None
    folder: Patterns | None = None
    key: str | None = None
    match: Literal["number", "order", "time"] | None = None
    time_offset_s: float | None = None
    lag_frames: float | None = None
    lag_changes: list[list[float]] | None = None
    color_from_depth: list[float] | None = None
    calibrated_with: list[float] | None = None
    intrinsics: IntrinsicsSpec | None = None

    def __post_init__(self) -> None:
        _require(abs(self.time_offset_s or 0) + abs(self.lag_frames or 0) < 4e9, "has an offset or lag past 4e9.")
        _require(self.calibrated_with is None or len(self.calibrated_with) == 4, "calibrated_with is [fx, fy, cx, cy].")
        _require_knots(self.lag_changes)
        _require_pose(self.color_from_depth, "color_from_depth")


@dataclass(frozen=True)
class MaskSpec:
    """`[masks]`: the files that mark what moves."""

    path: Patterns | None = None
    archive: str | None = None
    folder: Patterns | None = None
    name: str | None = None
    moving: Literal["nonzero", "zero"] = "nonzero"
    still: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class PackageSpec:
    """What a delivered package must hold beyond its geometry."""

    required: list[str]
    digests: str
    depth_rows: Patterns
    """The pose rows of the frames that must have depth."""
    depth_every: int


@dataclass(frozen=True)
class Profile:
    """The top of a profile's file, with its tables."""

    root: Path
    """The folder that the paths start from."""
    poses: PoseSpec
    name: str = "custom"
    recognise: list[list[str]] = field(default_factory=list)
    traces: list[str] = field(default_factory=list)
    up: SignedAxis | None = None
    unit_m: float | None = None
    pair_gap: int | None = None
    one_clock: bool = False
    non_trainable: bool | None = None
    depth: DepthSpec = field(default_factory=DepthSpec)
    intrinsics: IntrinsicsSpec = field(default_factory=IntrinsicsSpec)
    colour: ColourSpec = field(default_factory=ColourSpec)
    masks: MaskSpec = field(default_factory=MaskSpec)
    package: PackageSpec | None = None

    def __post_init__(self) -> None:
        _require(self.unit_m is None or 0 < self.unit_m < math.inf, "unit_m must be a positive number.")
        _require(self.pair_gap is None or 1 <= self.pair_gap <= 1000, "pair_gap must be from 1 to 1,000.")

    @property
    def is_bare(self) -> bool:
        """Whether it is that of a trajectory file, with nothing to say of the files beside that."""
        return (self.depth, self.colour) == (DepthSpec(), ColourSpec())

    def locate(self, name: str) -> Path:
        """`{name}` and `{parent}` stand for the names of the root and of the folder above it."""
        root = Path(os.path.abspath(self.root))  # noqa: PTH100 (it drops "..", and follows no link)
        path = self.root / name.replace("\\", "/").replace("{name}", root.name).replace("{parent}", root.parent.name)
        note_files([path])
        return path

    def video_path(self) -> Path | None:
        return path if self.colour.video and (path := self.locate(self.colour.video)).is_file() else None

    def find(self, patterns: Patterns | None) -> list[Path]:
        """What the first pattern that matches anything matches, in natural order."""
        return next(filter(None, (matching(self.locate(pattern)) for pattern in as_patterns(patterns))), [])


def matching(pattern: Path) -> list[Path]:
    """In natural order, and noted as read."""
    note_files(paths := _matches(pattern))
    return paths


@recorded
def _matches(pattern: Path) -> list[Path]:
    try:
        return expand_sources(pattern)
    except InputError:
        return []


def as_patterns(patterns: Patterns | None) -> list[str]:
    return [patterns] if isinstance(patterns, str) else patterns or []


def _require_pose(pose: list[float] | None, key: str) -> None:
    is_pose = pose is None or (len(pose) == 7 and math.isfinite(sum(pose)) and abs(math.hypot(*pose[3:]) - 1) < 0.01)
    _require(is_pose, f"{key} is [tx, ty, tz, qx, qy, qz, qw], with a quaternion of length 1.")


def _require_knots(knots: list[list[float]] | None) -> None:
    is_table = all(len(knot) == 2 and abs(knot[0]) + abs(knot[1]) < 4e9 for knot in knots or ())
    _require(
        is_table and all(a[0] < b[0] for a, b in pairwise(knots or ())),
        "lag_changes is a list of [when, further lag], in the order of time.",
    )


def _require(holds: bool, message: str) -> None:
    if not holds:
        raise InputError(message)
