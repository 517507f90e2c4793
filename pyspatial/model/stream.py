"""One sensor's samples: when each was taken, and where it is stored."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, Literal, Protocol, TypeVar

from pyspatial.schema import Bools, Ints

if TYPE_CHECKING:
    from pyspatial.io.stamped_csv import Stamped

Kind = Literal["color", "depth", "mask", "imu"]
Store = TypeVar("Store", covariant=True)
"""`Pictures` for colour, `DepthFiles` for depth, `Masks`, or an IMU's `Stamped` table."""


class Masks(Protocol):
    def read(self, row: int) -> Bools:
        """(H, W) over the whole view, true on what moves."""


@dataclass(frozen=True, eq=False)
class Stream(Generic[Store]):
    """Sample `i` is row `i` of the store and of each array."""

    sensor: str
    kind: Kind
    store: Store
    frame: Ints
    """The number that each sample goes by."""
    ticks: Ints
    """When each sample's pose holds on the dataset's timeline, with any offset or lag applied."""
    timestamp_ns: Ints | None = None
    """On the sensor's own clock, if it has one."""
    index: Stamped | None = None
    """The table that lists the samples, with the line of each."""
    absent: Sequence[str] = ()
    """Files that are listed, and are not there."""

    def __len__(self) -> int:
        return len(self.ticks)
