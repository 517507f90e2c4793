"""What one pass over a bag's topics gives. It is kept, as a command opens its dataset more than once."""

from array import array
from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from pyspatial.errors import DataError, InputError, reading
from pyspatial.formats.bags.bag import Bag, frame_id, stamp_ns
from pyspatial.formats.bags.pose_messages import TF_TYPES
from pyspatial.formats.bags.stores import Messages
from pyspatial.formats.bags.topics import TF, is_path
from pyspatial.formats.bags.transforms import Motion, Tree, read_motion
from pyspatial.formats.imu import ACCEL, GYRO, imu_table, merge_clocks
from pyspatial.io.stamped_csv import Stamped
from pyspatial.reads import note_files
from pyspatial.schema import Ints


class Contents:
    def __init__(self, path: Path) -> None:
        self.bag = Bag(path)
        self._images: dict[str, Messages] = {}
        self._motions: dict[str, Motion] = {}

    def images(self, topic: str, together_with: Sequence[str] = ()) -> Messages:
        if topic not in self._images:
            times = {name: array("q") for name in (topic, *together_with) if name not in self._images}
            for name, arrival_ns, message in self.bag.messages(times):
                times[name].extend((stamp_ns(message), arrival_ns))
            for name, numbers in times.items():
                stamps, arrivals = np.asarray(numbers).reshape(-1, 2).T
                order = self._order(name, stamps)
                self._images[name] = Messages(self.bag, name, order + 1, stamps[order], arrivals[order])
        return self._images[topic]

    def imu(self, topics: Sequence[str]) -> Stamped:
        """Of one topic, or of a gyro's and an accelerometer's."""
        stamps, values = {topic: array("q") for topic in topics}, {topic: array("d") for topic in topics}
        for topic, _, message in self.bag.messages(topics):
            gyro, accel = message.angular_velocity, message.linear_acceleration
            stamps[topic].append(stamp_ns(message))
            values[topic].extend((gyro.x, gyro.y, gyro.z, accel.x, accel.y, accel.z))
        tables = []
        for topic in topics:
            numbers, order = np.asarray(values[topic]).reshape(-1, 6), self._order(topic, np.asarray(stamps[topic]))
            if len(faulty := np.flatnonzero(~np.isfinite(numbers).all(axis=1))):
                raise DataError(
                    f"{self.bag.path}: {topic} message {faulty[0] + 1}: a value is not finite. Filter it out.",
                    "not-finite",
                )
            table = imu_table(order + 1, np.asarray(stamps[topic])[order], numbers[order])
            tables.append(Stamped(self.bag.path, table, line_word=f"{topic} message"))
        samples = merge_clocks(*tables) if len(tables) == 2 else tables[0]
        for sensor, columns in (("gyro", GYRO), ("accelerometer", ACCEL)):
            if not samples.rows.select(columns).to_numpy().any():
                raise DataError(
                    f"{self.bag.path}: {topics[0]} gives no {sensor} values, only zeros. Where each sensor has a topic "
                    "of its own, name both: --topic GYRO --topic ACCEL.",
                    "imu-constant",
                )
        return samples

    def motion(self, topic: str) -> Motion:
        if topic not in self._motions:
            motion = self._in_tree(topic) if is_path(topic) else read_motion(self.bag, topic)
            self._order(topic, motion.timestamp_ns)
            self._motions[topic] = motion
        return self._motions[topic]

    @cached_property
    def tree(self) -> Tree:
        """That of /tf, or of the only other such topic."""
        return self._trees.get("/tf") or Tree(self.bag, [])

    def paths_in_tree(self, camera_frame: str = "") -> list[str]:
        """The camera's path from its root, if it has one, or else every path that moves."""
        if not all(link.is_fixed for link in self.tree.chain(camera_frame)):
            return [f"{TF}{self.tree.chain(camera_frame)[-1].parent}.{camera_frame}"]
        return [f"{topic}:{path}" for topic, tree in self._trees.items() for path in tree.paths()]

    @cached_property
    def _trees(self) -> dict[str, Tree]:
        """Robots in their own namespaces use the same names for their frames, so each topic makes a tree."""
        topics = self.bag.topics(*TF_TYPES)
        moving = [topic for topic in topics if not topic.endswith("tf_static")]
        if len(moving) < 2:
            return {"/tf": Tree(self.bag, topics)}
        shared = [topic for topic in topics if topic.removesuffix("_static") not in moving]
        return {"/" + topic.lstrip("/"): Tree(self.bag, [topic, f"{topic}_static", *shared]) for topic in moving}

    def _in_tree(self, name: str) -> Motion:
        topic, _, path = name.partition(":")
        parent, _, child = path.partition(".")
        is_only = len(self._trees) == 1 and topic in self.bag.topics(*TF_TYPES)
        tree = self.tree if is_only else self._trees.get("/" + topic.lstrip("/"))
        if not tree or (motion := tree.motion(frame_id(parent), frame_id(child))) is None:
            raise InputError(
                f"{self.bag.path}: in {topic}, {child!r} does not move in {parent!r}, or no links join the two. "
                f"Those that move are: {', '.join(self.paths_in_tree()) or 'none'}. Give --topic a path along them.",
                "choose-topics",
            )
        return motion

    def _order(self, topic: str, stamps: Ints) -> Ints:
        """A bag keeps messages in the order of arrival."""
        if stamps.min() < 0 or (len(stamps) > 1 and not stamps.any()):
            raise DataError(
                f"{self.bag.path}: {topic} lacks header stamps, or has negative ones. Record it again.", "bad-timestamp"
            )
        return np.argsort(stamps, kind="stable")


def open_bag(path: Path) -> Contents:
    with reading(path, "a ROS bag"):
        files = sorted(path.iterdir()) if path.is_dir() else [path]
        state = tuple((status.st_ino, status.st_size, status.st_mtime_ns) for status in map(Path.stat, files))
    note_files(files)
    return _unchanged(path, state)


@lru_cache(1)
def _unchanged(path: Path, _: object) -> Contents:
    return Contents(path)
