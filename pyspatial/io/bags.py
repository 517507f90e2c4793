"""ROS 1 bags, ROS 2 bags and MCAP files, through `rosbags`. Messages are timed by their header stamps."""

import io
import os
import re
from array import array
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pyspatial import _native
from pyspatial.errors import DataError, InputError, reading
from pyspatial.extras import needs_extra
from pyspatial.io.imu import imu_table
from pyspatial.io.recording import SIDES, Recording
from pyspatial.io.stamped_csv import TIME, Stamped
from pyspatial.progress import track
from pyspatial.schema import NS_PER_S

_IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
_IMU_TYPES = ("sensor_msgs/msg/Imu",)
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_ENCODINGS = {
    **dict.fromkeys(("mono8", "8UC1"), ([0], 1)),
    **dict.fromkeys(("mono16", "16UC1"), ([0], 2)),
    **dict.fromkeys(("bgr8", "8UC3"), ([2, 1, 0], 1)),
    "rgb8": ([0, 1, 2], 1),
    "rgba8": ([0, 1, 2, 3], 1),
    "bgra8": ([2, 1, 0, 3], 1),
    "rgb16": ([0, 1, 2], 2),
    "bgr16": ([2, 1, 0], 2),
}
"""Where red, green, blue and alpha lie in a pixel, and the bytes in each."""
_SIDE_WORDS = (("left", "right"), ("l", "r"), ("0", "1"), ("1", "2"))


def is_bag(path: Path) -> bool:
    return path.suffix.lower() in (".bag", ".mcap", ".db3") or (path / "metadata.yaml").is_file()


def unpack_bag(path: Path, folder: Path, named_topics: dict[str, str | None]) -> Recording:
    """Stream the frames into `folder/<side>/<stamp>.png`. `named_topics` has `left`, `right` and `imu`."""
    with _opened(path) as bag:
        topics = _choose_topics(path, bag.topics, named_topics)
        stamps, values = _stream(path, bag, topics, folder)

    def stream(role: str, rows: pl.DataFrame) -> Stamped:
        # A bag keeps messages in the order of arrival.
        return Stamped(path, rows.sort(TIME, maintain_order=True), line_word=f"{topics[role]} message")

    def camera(side: str) -> Stamped:
        rows = pl.DataFrame({TIME: stamps[side]}).with_row_index("line", 1)
        return stream(side, rows.with_columns(path=pl.concat_str(pl.lit(f"{folder / side}/"), TIME, pl.lit(".png"))))

    if len(faulty := np.flatnonzero(~np.isfinite(values).all(axis=1))):
        raise DataError(
            f"{path}: {topics['imu']} message {faulty[0] + 1}: a value is not finite. Filter it out of the bag.",
            "not-finite",
        )
    samples = stream("imu", imu_table(np.arange(len(values)) + 1, stamps["imu"], values))
    rig = {"left_camera": topics["left"], "right_camera": topics["right"], "imu": topics["imu"]}
    return Recording(path, "bag", camera("left"), camera("right"), samples, {"rig": rig})


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with needs_extra("bags", "Reading a ROS bag"):
        from rosbags.highlevel import AnyReader, AnyReaderError
        from rosbags.typesys import Stores, get_typestore

    # A damaged bag can fail in any of the libraries below rosbags, each with exceptions of its own.
    with reading(path, "a ROS bag", Exception):
        try:
            (bag := AnyReader([path])).open()
        except AnyReaderError as error:
            if "no type definitions" not in str(error):
                raise
            (bag := AnyReader([path], default_typestore=get_typestore(Stores.LATEST))).open()
    try:
        yield bag
    finally:
        bag.close()


def _choose_topics(path: Path, found: dict[str, Any], named: dict[str, str | None]) -> dict[str, str]:
    images, imus = (
        [name for name, topic in found.items() if topic.msgtype in types and topic.msgcount]
        for types in (_IMAGE_TYPES, _IMU_TYPES)
    )
    spare = [name for name in images if name not in named.values()]
    if named["left"] or named["right"]:
        obvious = dict.fromkeys(SIDES, spare[0]) if len(spare) == 1 else {}
    else:
        obvious = dict(zip(SIDES, _left_then_right(spare), strict=False))
    obvious |= {"imu": imus[0]} if len(imus) == 1 else {}
    chosen = {role: name or obvious.get(role, "") for role, name in named.items()}
    unclear = [role for role, name in chosen.items() if name not in (imus if role == "imu" else images)]
    if unclear or chosen["left"] == chosen["right"]:
        raise InputError(
            f"{path}: choose its topics with {', '.join(f'--{role}-topic' for role in unclear or SIDES)}. "
            f"Image topics: {', '.join(images) or 'none'}. IMU topics: {', '.join(imus) or 'none'}.",
            "choose-topics",
        )
    return chosen


def _left_then_right(topics: list[str]) -> list[str]:
    """Two topics in order, if their names differ only as `left` and `right`, or `cam0` and `cam1`, do."""
    for pair in (topics, topics[::-1]) if len(topics) == 2 else ():
        words = (re.findall(r"[a-z]+|\d+", re.sub("/compressed$", "", name.lower())) for name in pair)
        differences = {(a, b) for a, b in zip(*words, strict=False) if a != b}
        if differences and differences <= set(_SIDE_WORDS):
            return pair
    return []


def _stream(
    path: Path, bag: Any, topics: dict[str, str], folder: Path
) -> tuple[dict[str, NDArray[np.int64]], NDArray[np.float64]]:
    stamps, values = {role: array("q") for role in topics}, array("d")
    written: set[tuple[str, int]] = set()
    pending: deque[Future[None]] = deque()
    workers = os.cpu_count() or 1
    for side in SIDES:
        (folder / side).mkdir(parents=True)
    with ThreadPoolExecutor(workers) as pool:
        for role, stamp_ns, message in _messages(path, bag, topics):
            stamps[role].append(stamp_ns)
            if role == "imu":
                gyro, accel = message.angular_velocity, message.linear_acceleration
                values.extend((gyro.x, gyro.y, gyro.z, accel.x, accel.y, accel.z))
            elif (role, stamp_ns) not in written:
                written.add((role, stamp_ns))
                place = f"{path}: {topics[role]} message {len(stamps[role])}"
                pending.append(pool.submit(_save, message, folder / role / f"{stamp_ns}.png", place))
                # Only a few frames are ever in memory.
                if len(pending) > 4 * workers:
                    pending.popleft().result()
        for saving in pending:
            saving.result()
    for role, stamp_ns_list in stamps.items():
        if max(stamp_ns_list, default=0) <= 0:
            raise DataError(f"{path}: {topics[role]} has no header stamps. Record it with them.", "bad-timestamp")
    return {role: np.asarray(column) for role, column in stamps.items()}, np.asarray(values).reshape(-1, 6)


def _messages(path: Path, bag: Any, topics: dict[str, str]) -> Iterator[tuple[str, int, Any]]:
    roles = {topic: role for role, topic in topics.items()}
    connections = [connection for connection in bag.connections if connection.topic in roles]
    total = sum(connection.msgcount for connection in connections)
    with reading(path, "a ROS bag", Exception), track("Reading the bag", total) as advance:
        for connection, _, data in bag.messages(connections):
            message = bag.deserialize(data, connection.msgtype)
            stamp = message.header.stamp
            yield roles[connection.topic], stamp.sec * NS_PER_S + stamp.nanosec, message
            advance(1)


def _save(message: Any, target: Path, place: str) -> None:
    with reading(place, "an image", SyntaxError):
        if hasattr(message, "encoding"):
            png = _native.encode_frame(_raw_samples(message, place))
        elif not (png := message.data.tobytes()).startswith(_PNG_SIGNATURE):
            png = _native.encode_frame(_jpeg_samples(png, place))
    target.write_bytes(png)


def _raw_samples(image: Any, place: str) -> NDArray[np.uint8]:
    """(height, width, channels, bytes), with the channels and the bytes in PNG's order."""
    if image.encoding not in _ENCODINGS:
        raise InputError(
            f"{place}: the encoding {image.encoding!r} is not supported. Convert it to one of {', '.join(_ENCODINGS)}.",
            "unsupported",
        )
    order, depth = _ENCODINGS[image.encoding]
    rows = image.data.reshape(image.height, image.step)[:, : image.width * len(order) * depth]
    samples = rows.reshape(image.height, image.width, len(order), depth)
    samples = samples if order == sorted(order) else samples[:, :, order]
    return np.ascontiguousarray(samples if image.is_bigendian or depth == 1 else samples[..., ::-1])


def _jpeg_samples(data: bytes, place: str) -> NDArray[np.uint8]:
    from PIL import Image

    with (
        reading(place, "JPEG or PNG", Image.DecompressionBombError),
        Image.open(io.BytesIO(data), formats=["JPEG"]) as image,
    ):
        return np.atleast_3d(np.asarray(image if image.mode == "L" else image.convert("RGB")))[..., None]
