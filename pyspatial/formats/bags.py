"""ROS 1 bags, ROS 2 bags and MCAP files, through `rosbags`. Messages are timed by their header stamps."""

import io
import re
from array import array
from collections import defaultdict, deque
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
from pyspatial.formats.imu import ACCEL, GYRO, imu_table, merge_clocks
from pyspatial.formats.recording import SIDES, as_dataset
from pyspatial.io.stamped_csv import TIME, Stamped
from pyspatial.model.dataset import Dataset
from pyspatial.model.rig import IMU, LEFT, RIGHT
from pyspatial.progress import track
from pyspatial.schema import NS_PER_S

_IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
_SUFFIXES = (".bag", ".mcap", ".db3")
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
    if (path / "metadata.yaml").is_file():
        return any(file.name.removesuffix(".zstd").endswith(_SUFFIXES) for file in path.iterdir())
    return path.suffix.lower() in _SUFFIXES


def unpack_bag(path: Path, folder: Path, named_topics: dict[str, str | None]) -> Dataset:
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

    def inertial(role: str) -> Stamped:
        numbers = np.asarray(values[role]).reshape(-1, 6)
        if len(faulty := np.flatnonzero(~np.isfinite(numbers).all(axis=1))):
            raise DataError(
                f"{path}: {topics[role]} message {faulty[0] + 1}: a value is not finite. Filter it out of the bag.",
                "not-finite",
            )
        return stream(role, imu_table(np.arange(len(numbers)) + 1, stamps[role], numbers))

    samples = merge_clocks(inertial("imu"), inertial("accel")) if "accel" in topics else inertial("imu")
    for sensor, columns in (("gyro", GYRO), ("accelerometer", ACCEL)):
        if not samples.rows.select(columns).to_numpy().any():
            raise DataError(
                f"{path}: {topics['imu']} gives no {sensor} values, only zeros. Where each sensor has a topic of its "
                "own, name both: --imu-topic GYRO,ACCEL.",
                "imu-constant",
            )
    rig = {"left_camera": topics["left"], "right_camera": topics["right"], "imu": topics["imu"]}
    rig |= {"accelerometer": topics["accel"]} if "accel" in topics else {}
    return as_dataset(path, "bag", {LEFT: camera("left"), RIGHT: camera("right"), IMU: samples}, {"rig": rig})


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
    choices = f"Image topics: {', '.join(images) or 'none'}. IMU topics: {', '.join(imus) or 'none'}."
    if len(images) < 2 or not imus:
        raise InputError(f"{path}: lacks two cameras and an IMU. Give a bag that has them. {choices}", "no-topics")
    spare = [name for name in images if name not in named.values()]
    if named["left"] or named["right"]:
        obvious = dict.fromkeys(SIDES, spare[0]) if len(spare) == 1 else {}
    else:
        obvious = dict(zip(SIDES, _left_then_right(spare), strict=False))
    obvious["imu"] = ",".join(imus if len(imus) == 1 else _gyro_then_accel(imus))
    chosen = {role: name or obvious.get(role, "") for role, name in named.items()}
    chosen["imu"], _, accel = chosen["imu"].partition(",")
    unclear = [role for role, name in chosen.items() if name not in (imus if role == "imu" else images)]
    if accel and accel != chosen["imu"]:
        chosen["accel"] = accel
        unclear += [] if accel in imus or "imu" in unclear else ["imu"]
    if unclear or chosen["left"] == chosen["right"]:
        options = ", ".join(f"--{role}-topic" for role in unclear or SIDES)
        raise InputError(f"{path}: choose its topics with {options}. {choices}", "choose-topics")
    return chosen


def _left_then_right(topics: list[str]) -> list[str]:
    """Two topics in order, if their names differ only as `left` and `right`, or `cam0` and `cam1`, do."""
    for pair in (topics, topics[::-1]) if len(topics) == 2 else ():
        words = (re.findall(r"[a-z]+|\d+", re.sub("/compressed$", "", name.lower())) for name in pair)
        differences = {(a, b) for a, b in zip(*words, strict=False) if a != b}
        if differences and differences <= set(_SIDE_WORDS):
            return pair
    return []


def _gyro_then_accel(topics: list[str]) -> list[str]:
    """Two topics in order, if they are one IMU's halves, as a RealSense publishes them."""
    pairs = (topics, topics[::-1]) if len(topics) == 2 else ()
    return next((pair for pair in pairs if pair[0].replace("gyro", "accel") == pair[1]), [])


def _stream(
    path: Path, bag: Any, topics: dict[str, str], folder: Path
) -> tuple[dict[str, NDArray[np.int64]], dict[str, "array[float]"]]:
    stamps = {role: array("q") for role in topics}
    values: dict[str, array[float]] = defaultdict(lambda: array("d"))
    written: set[tuple[str, int]] = set()
    pending: deque[Future[None]] = deque()
    workers = _native.thread_count()
    for side in SIDES:
        (folder / side).mkdir(parents=True)
    with ThreadPoolExecutor(workers) as pool:
        for role, stamp_ns, message in _messages(path, bag, topics):
            stamps[role].append(stamp_ns)
            if role not in SIDES:
                gyro, accel = message.angular_velocity, message.linear_acceleration
                values[role].extend((gyro.x, gyro.y, gyro.z, accel.x, accel.y, accel.z))
            elif (role, stamp_ns) not in written:
                written.add((role, stamp_ns))
                place = f"{path}: {topics[role]} message {len(stamps[role])}"
                pending.append(pool.submit(_save, message, f"{folder}/{role}/{stamp_ns}.png", place))
                # Only a few frames are ever in memory.
                if len(pending) > 4 * workers:
                    pending.popleft().result()
        for saving in pending:
            saving.result()
    for role, stamp_ns_list in stamps.items():
        if max(stamp_ns_list, default=0) <= 0 or min(stamp_ns_list) < 0:
            raise DataError(
                f"{path}: {topics[role]} lacks header stamps, or has negative ones. Record it again.", "bad-timestamp"
            )
    return {role: np.asarray(column) for role, column in stamps.items()}, values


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


def _save(message: Any, target: str, place: str) -> None:
    is_raw = hasattr(message, "encoding")
    if not is_raw and message.data[: len(_PNG_SIGNATURE)].tobytes() == _PNG_SIGNATURE:
        Path(target).write_bytes(message.data)
        return
    with reading(place, "an image", SyntaxError):
        samples = _raw_samples(message, place) if is_raw else _jpeg_samples(message.data.tobytes(), place)
        if not samples.size:
            raise ValueError("it has no pixels")
    # One call, as each return to Python waits for the thread that reads the bag.
    _native.write_frame(samples, target)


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
