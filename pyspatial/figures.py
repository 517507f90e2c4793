"""What a report can show, as plain data. `pyspatial.report` draws it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from pyspatial.schema import Poses, Rgb


@dataclass(frozen=True)
class Lines:
    """Named (x, y) curves on one pair of axes. NaN leaves a gap. `marks` are named places along x."""

    title: str
    x_label: str
    y_label: str
    curves: dict[str, tuple[ArrayLike, ArrayLike]]
    marks: dict[str, ArrayLike] = field(default_factory=dict)


@dataclass(frozen=True)
class Paths:
    """Named camera paths with their frustums, seen from above. `up` is the world's up direction."""

    title: str
    world_from_cam: dict[str, Poses]
    up: tuple[float, float, float] | None = None


@dataclass(frozen=True)
class Picture:
    title: str
    rgb: Rgb
    caption: str = ""


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[object]]


Figure: TypeAlias = Lines | Paths | Picture | Table
