"""What a report can show, as plain data. `pyspatial.report` draws it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from pyspatial.schema import Poses, Rgb


class Lines(NamedTuple):
    """Named (x, y) curves on one pair of axes. NaN leaves a gap. `marks` are named places along x."""

    title: str
    x_label: str
    y_label: str
    curves: dict[str, tuple[ArrayLike, ArrayLike]]
    marks: Mapping[str, ArrayLike] = {}


class Paths(NamedTuple):
    """Named camera paths with their frustums, seen from above. `up` is the world's up direction."""

    title: str
    world_from_cam: dict[str, Poses]
    up: tuple[float, float, float] | None = None


class Picture(NamedTuple):
    title: str
    rgb: Rgb
    caption: str = ""


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[object]]


Figure: TypeAlias = Lines | Paths | Picture | Table
