"""Stamped poses straight from their bytes, which spares building seven objects for each."""

from array import array
from collections import defaultdict
from collections.abc import Collection
from struct import Struct

from pyspatial.formats.bags.bag import Bag, frame_id
from pyspatial.schema import NS_PER_S

POSE_TYPES = ("Odometry", "PoseStamped", "PoseWithCovarianceStamped", "TransformStamped")
POINT_TYPE = "PointStamped"
TF_TYPES = ("TFMessage", "tfMessage")

_WITH_CHILD = ("Odometry", "TransformStamped", *TF_TYPES)
_LITTLE, _BIG = ([Struct(order + fields) for fields in ("I", "iII", "3d", "7d")] for order in "<>")
_CDR_ORDERS = {b"\0\0": _BIG, b"\0\1": _LITTLE}


class Samples:
    def __init__(self) -> None:
        self.stamps, self.numbers = array("q"), array("d")


def read_samples(bag: Bag, topics: Collection[str]) -> dict[tuple[str, str], Samples]:
    """By parent and child frame. The child is empty where the message does not say, and a point has no rotation."""
    links: dict[tuple[str, str], Samples] = defaultdict(Samples)
    names: dict[tuple[bytes, bytes], tuple[str, str]] = {}

    def take(topic: str, kind: str, data: bytes, is_ros1: bool) -> None:
        # ROS 1 packs its fields. CDR starts with four bytes, and aligns each field from there to its own size.
        length, header, point, pose = _LITTLE if is_ros1 else _CDR_ORDERS[bytes(data[:2])]
        at, count = 0 if is_ros1 else 4, 1
        if kind.endswith(TF_TYPES):
            at, count = at + 4, length.unpack_from(data, at)[0]
        for _ in range(count):
            seconds, nanoseconds, size = header.unpack_from(data, at := at + 4 * is_ros1)
            parent, child, at = bytes(data[at + 12 : at + 12 + size]), b"", at + 12 + size
            if kind.endswith(_WITH_CHILD):
                (size,) = length.unpack_from(data, at := at if is_ros1 else at + -at % 4)
                child, at = bytes(data[at + 4 : at + 4 + size]), at + 4 + size
            at += 0 if is_ros1 else (4 - at) % 8
            if (frames := names.get((parent, child))) is None:
                frames = names[parent, child] = _name(parent), _name(child)
            if topic.endswith("tf_static"):  # It holds for all time, and a later one corrects an earlier.
                links.pop(frames, None)
            (samples := links[frames]).stamps.append(seconds * NS_PER_S + nanoseconds)
            is_point = kind.endswith(POINT_TYPE)
            samples.numbers.extend(
                (*point.unpack_from(data, at), 0, 0, 0, 1) if is_point else pose.unpack_from(data, at)
            )
            at += pose.size

    bag.feed(topics, take)
    return links


def _name(stored: bytes) -> str:
    return frame_id(stored.rstrip(b"\0").decode())
