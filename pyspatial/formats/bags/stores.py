"""An image topic as a store of pictures or of depth maps, which stay in the bag until they are read."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

from numpy.typing import NDArray

from pyspatial import _native
from pyspatial.formats.bags import images
from pyspatial.formats.bags.bag import Bag, stamp_ns
from pyspatial.io.depth_maps import DepthFiles
from pyspatial.io.picture import Size, Value
from pyspatial.io.stills import ArrayPicture, Stills
from pyspatial.schema import Ints, Rgb
from pyspatial.threads import in_threads

_RUN = 8
"""Messages this near each other are fetched together, as each seek reads a whole chunk of the bag."""


@dataclass(frozen=True, eq=False)
class Messages:
    """Those of one topic, in the order of their stamps."""

    bag: Bag
    topic: str
    number: Ints
    """Each one's place in the order of arrival, from 1."""
    timestamp_ns: Ints
    arrival_ns: Ints

    def __len__(self) -> int:
        return len(self.number)

    def place(self, row: int) -> str:
        return f"{self.bag.path}: {self.topic} message {self.number[row]}"

    def fetch(self, rows: Sequence[int]) -> Iterator[tuple[int, Any]]:
        """Each row with its message."""
        start = 0
        while start < len(rows):
            run = list(rows[start : start + _RUN])
            run = run[: next((i for i, row in enumerate(run) if abs(row - run[0]) >= 2 * _RUN), _RUN)]
            keys = list(zip(self.arrival_ns[run].tolist(), self.timestamp_ns[run].tolist(), strict=True))
            found: dict[tuple[int, int], Any] = dict.fromkeys(keys)
            for arrival_ns, message in self.bag.between(self.topic, min(keys)[0], max(keys)[0]):
                if found.get(key := (arrival_ns, stamp_ns(message)), message) is None:
                    found[key] = message
            yield from zip(map(int, run), map(found.get, keys), strict=True)
            start += len(run)

    def one(self, row: int) -> Any:
        return next(self.fetch([row]))[1]


@dataclass(frozen=True)
class BagPicture(ArrayPicture):
    messages: Messages
    row: int
    message: Any

    @cached_property
    def samples(self) -> NDArray[Any]:
        return images.read_samples(self.message, self.messages.place(self.row))


@dataclass(frozen=True, eq=False)
class BagPictures(Stills):
    messages: Messages

    def __len__(self) -> int:
        return len(self.messages)

    @cached_property
    def size(self) -> Size:
        height, width, _ = BagPicture(self.messages, 0, self.messages.one(0)).samples.shape
        return width, height

    def place(self, row: int) -> str:
        return self.messages.place(row)

    def each(self, rows: Sequence[int], work: Callable[[int, BagPicture], Value]) -> Iterator[Value]:
        """`work(row, picture)` on all cores, while this thread reads the bag."""
        with in_threads(lambda row: work(row[0], BagPicture(self.messages, *row)), self.messages.fetch(rows)) as done:
            yield from done

    def reader(self, row: int) -> Callable[[], Rgb]:
        one = {name: getattr(self.messages, name)[[row]] for name in ("number", "timestamp_ns", "arrival_ns")}
        return partial(_read_only_picture, replace(self.messages, **one))


@dataclass(frozen=True)
class BagDepth(DepthFiles):
    """Maps in metres. `members` are rows of `messages`."""

    messages: Messages = field(kw_only=True)

    @classmethod
    def of(cls, messages: Messages) -> "BagDepth":
        names = [f"{messages.topic}/{stamp}" for stamp in messages.timestamp_ns.tolist()]
        return cls(names, messages.bag.path, list(range(len(messages))), messages=messages)

    def store(self) -> _native.DepthStore:
        rows = self.members or []
        return _native.DepthStore.of_loader(
            lambda index: images.read_depth(self.messages.one(rows[index]), "its image")
        )


def _read_only_picture(messages: Messages) -> Rgb:
    return BagPicture(messages, 0, messages.one(0)).rgb()
