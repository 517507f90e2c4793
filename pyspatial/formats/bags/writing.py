"""A ROS 1 bag of grey frames and IMU samples, for the systems that read nothing else."""

import heapq
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pyspatial.extras import needs_extra
from pyspatial.formats.imu import ACCEL, GYRO
from pyspatial.io.picture import Gray
from pyspatial.io.stamped_csv import TIME, Stamped
from pyspatial.model.rig import IMU
from pyspatial.schema import NS_PER_S

_IMAGE, _IMU = "sensor_msgs/msg/Image", "sensor_msgs/msg/Imu"


def write_bag(path: Path, cameras: Mapping[str, Iterable[tuple[int, Gray]]], imu: Stamped) -> None:
    """The topics are `/<camera>/image_raw` and `/imu0`, as in EuRoC's bags. A message arrives at its stamp."""
    with needs_extra("bags", "Writing a ROS bag"):
        from rosbags.rosbag1 import Writer
        from rosbags.typesys import Stores, get_typestore

    store = get_typestore(Stores.ROS1_NOETIC)
    types = {name.rpartition("/")[2]: kind for name, kind in store.types.items()}
    unknown, absent = np.zeros(9), np.array([-1.0] + [0.0] * 8)

    def header(number: int, stamp_ns: int, sensor: str) -> Any:
        return types["Header"](number, store.types["builtin_interfaces/msg/Time"](*divmod(stamp_ns, NS_PER_S)), sensor)

    def frames(sensor: str) -> Iterator[tuple[int, str, Any]]:
        for number, (stamp_ns, gray) in enumerate(cameras[sensor]):
            fields = *gray.shape, "mono8", 0, gray.shape[1], gray.ravel()
            yield stamp_ns, sensor, types["Image"](header(number, stamp_ns, sensor), *fields)

    def samples() -> Iterator[tuple[int, str, Any]]:
        for number, (stamp_ns, *values) in enumerate(imu.rows.select(TIME, *GYRO, *ACCEL).iter_rows()):
            gyro, accel = types["Vector3"](*values[:3]), types["Vector3"](*values[3:])
            fields = types["Quaternion"](0, 0, 0, 1), absent, gyro, unknown, accel, unknown
            yield stamp_ns, IMU, types["Imu"](header(number, stamp_ns, IMU), *fields)

    with Writer(path) as bag:
        connections = {name: bag.add_connection(f"/{name}/image_raw", _IMAGE, typestore=store) for name in cameras}
        connections[IMU] = bag.add_connection(f"/{IMU}", _IMU, typestore=store)
        for stamp_ns, sensor, message in heapq.merge(samples(), *map(frames, cameras), key=lambda each: each[0]):
            bag.write(connections[sensor], stamp_ns, store.serialize_ros1(message, connections[sensor].msgtype))
