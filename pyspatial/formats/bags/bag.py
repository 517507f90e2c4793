"""A ROS 1 bag, a ROS 2 bag or an MCAP file as messages, through `rosbags`."""

import os
import shlex
import weakref
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import RLock
from typing import Any

from pyspatial.errors import InputError, PyspatialError
from pyspatial.extras import needs_extra
from pyspatial.progress import track
from pyspatial.schema import NS_PER_S

_PACKAGES = ("geometry_msgs", "nav_msgs", "sensor_msgs", "tf", "tf2_msgs")
"""Other packages use the same names for types with other fields."""


def stamp_ns(message: Any) -> int:
    """When it was measured. A bag's own clock says when it arrived."""
    return int(message.header.stamp.sec) * NS_PER_S + int(message.header.stamp.nanosec)


def frame_id(name: str) -> str:
    """tf ignores a leading slash."""
    return name.lstrip("/")


class Bag:
    """It opens the file when it is first read, and anew in each process that it is sent to."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._first: dict[str, Any] = {}
        self._opened: dict[int, _Reader] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Bag, (self.path,)

    def topics(self, *types: str) -> list[str]:
        """Those of these types, named without their package, that have a message."""
        with self._reading() as reader:
            kinds = {each.topic: each.msgtype for each in reader.connections if each.msgcount}
        wanted = {f"{package}/msg/{name}" for package in _PACKAGES for name in types}
        return sorted(topic for topic, kind in kinds.items() if not types or kind in wanted)

    def first(self, topic: str) -> Any:
        if topic not in self._first:
            with self._reading() as reader:
                self._first[topic] = next(reader.messages([topic]))[2]
        return self._first[topic]

    def between(self, topic: str, first_ns: int, last_ns: int) -> Iterator[tuple[int, Any]]:
        """The messages that arrived in this span, with their arrival. Other threads wait until it is used up."""
        with self._reading() as reader:
            yield from (row[1:] for row in reader.messages([topic], first_ns, last_ns + 1))

    def messages(self, topics: Collection[str]) -> Iterator[tuple[str, int, Any]]:
        """Each one's topic, arrival and content, in one pass."""
        with self._reading() as reader:
            total = sum(each.msgcount for each in reader.connections if each.topic in topics)
            with track("Reading the bag", total) as advance:
                for row in reader.messages(topics) if total else ():
                    yield row
                    advance(1)

    def feed(self, topics: Collection[str], take: Callable[[str, str, bytes, bool], None]) -> None:
        """Calls `take(topic, type, bytes, is_ros1)` for each message. If that fails, the bag is damaged."""
        with self._reading() as reader:
            connections = [each for each in reader.connections if each.topic in topics]
            with track("Reading the bag", total := sum(each.msgcount for each in connections)) as advance:
                for connection, _, data in reader.stored(connections) if total else ():
                    take(connection.topic, connection.msgtype, data, reader.is_ros1)
                    advance(1)

    @contextmanager
    def _reading(self) -> Iterator["_Reader"]:
        try:
            if os.getpid() not in self._opened:
                self._opened.setdefault(os.getpid(), _Reader(self.path))
            with (reader := self._opened[os.getpid()]).lock:
                yield reader
        except PyspatialError:
            raise
        except Exception as error:  # A damaged bag can fail in any library below rosbags, each in its own way.
            raise InputError(
                f"{self.path}: cannot be read as a ROS bag: {str(error).rstrip('.') or 'it ends too soon'}. If its "
                f"recording was cut short, {_recovery(self.path)}.",
                "unreadable",
            ) from error


class _Reader:
    """Unlike rosbags' `AnyReader`, it parses only the types that are read, so no other topic can fail it."""

    def __init__(self, path: Path) -> None:
        with needs_extra("bags", "Reading a ROS bag"):
            from rosbags import rosbag1, rosbag2

        self.is_ros1 = path.suffix.lower() == ".bag" and not path.is_dir()
        self._reader: Any = rosbag1.Reader(path) if self.is_ros1 else rosbag2.Reader(path)
        self._reader.open()
        weakref.finalize(self, _close, self._reader, os.getpid())
        self.connections, self.lock = list(self._reader.connections), RLock()
        self.stored = self._reader.messages
        self._stores: dict[int, Any] = {}

    def messages(self, topics: Collection[str], *span_ns: int) -> Iterator[tuple[str, int, Any]]:
        connections = [connection for connection in self.connections if connection.topic in topics]
        for connection, arrival_ns, data in self.stored(connections, *span_ns):
            if (store := self._stores.get(connection.id)) is None:
                store = self._stores[connection.id] = _types_of(connection)
            deserialize = store.deserialize_ros1 if self.is_ros1 else store.deserialize_cdr
            yield connection.topic, arrival_ns, deserialize(data, connection.msgtype)


def _recovery(path: Path) -> str:
    """`ros2 bag reindex` only rebuilds metadata.yaml, without which the bag's file is read all the same."""
    file = max([*path.glob("*.mcap"), *path.glob("*.db3")], default=path)
    name = shlex.quote(str(file))
    if file.suffix.lower() == ".mcap":
        return f"run `mcap recover {name} -o recovered.mcap`"
    if file.suffix.lower() == ".db3":
        return f"run `sqlite3 {name} 'PRAGMA writable_schema=ON' '.clone recovered.db3'`"
    return f"run `{'ros2 bag' if path.is_dir() else 'rosbag'} reindex` on a copy"


def _types_of(connection: Any) -> Any:
    """Before ROS 2 Iron a bag holds no definitions. Those read here have not changed since, in any of its forms."""
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    if connection.msgdef.format.name != "MSG":
        return get_typestore(Stores.LATEST)
    store = get_typestore(Stores.EMPTY)
    store.register(get_types_from_msg(connection.msgdef.data, connection.msgtype))
    return store


def _close(reader: Any, opened_by: int) -> None:
    """A forked child must not remove the copy that a compressed bag was unpacked into."""
    if os.getpid() == opened_by:
        reader.close()
