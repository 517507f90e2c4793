"""A bag as a dataset: its streams, its rig from `camera_info` and /tf, and its poses."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from pyspatial.cameras import Camera, Cameras
from pyspatial.errors import InputError
from pyspatial.formats.bags.contents import Contents, open_bag
from pyspatial.formats.bags.pose_messages import POINT_TYPE
from pyspatial.formats.bags.stores import BagDepth, BagPictures, Messages
from pyspatial.formats.bags.topics import IMAGE_TYPES, Topics, uncompressed
from pyspatial.formats.calibration import Camchain, ros, understanding
from pyspatial.formats.calibration.kalibr import parse_camera, pinhole_entry
from pyspatial.formats.format import BAG, Located
from pyspatial.formats.profiles.frame_files import common_size
from pyspatial.formats.recording import as_dataset, as_stream
from pyspatial.geometry.poses import IDENTITY, compose, invert, pose_to_matrix
from pyspatial.io.stamped_csv import TIME, Stamped
from pyspatial.model.dataset import Dataset
from pyspatial.model.profile import ColourSpec, DepthSpec, IntrinsicsSpec, PoseSpec, Profile
from pyspatial.model.rig import COLOR, DEPTH, IMU, LEFT, Rig, Sensor
from pyspatial.model.stream import Stream
from pyspatial.model.trajectory import Trajectory
from pyspatial.schema import Poses

_MAX_CAMERAS = 10


def read_bag(root: Path, topics: Sequence[str] = ()) -> Dataset:
    """Its cameras and its IMU, each chosen and read when it is first needed."""
    _opened(root, topics)[0].bag.topics()  # One that cannot be read says so here.
    cameras = {f"cam{number}": partial(_camera, root, topics, number) for number in range(_MAX_CAMERAS)}
    return replace(as_dataset(root, BAG, {}, {"topics": topics}), sources=cameras | {IMU: partial(_imu, root, topics)})


def camchain(root: Path, topics: Sequence[str] = ()) -> Camchain:
    """Of as many cameras, from the first, as have a `camera_info`."""
    contents, chosen = _opened(root, topics)
    entries: Camchain = {}
    previous = None
    for number, topic in enumerate(chosen.cameras):
        if (info := _camera_info(contents, chosen, topic)) is None:
            break
        (entry, cam_from_pair), frame = info, chosen.frame(topic)
        if not previous and (cam_from_imu := contents.tree.fixed(frame, chosen.imu_frame)) is not None:
            entry["T_cam_imu"] = pose_to_matrix(cam_from_imu)
        # A stereo driver gives both images the left camera's frame, and the baseline in the projection matrix.
        if previous and previous[0] != frame and (link := contents.tree.fixed(frame, previous[0])) is not None:
            entry["T_cn_cnm1"] = pose_to_matrix(link)
        elif previous and cam_from_pair[:3].any():
            entry["T_cn_cnm1"] = pose_to_matrix(compose(cam_from_pair, invert(previous[1])))
        entries[f"cam{number}"], previous = entry, (frame, cam_from_pair)
    return entries


def ground_truth(root: Path, topics: Sequence[str] = ()) -> Located | None:
    """Whatever poses it has, which may as well be odometry."""
    return Located(root, BAG, topics=[topic]) if (topic := _pose_topic(*_opened(root, topics))) else None


def read_poses(source: Located) -> Trajectory:
    contents, chosen = _opened(source.path, source.topics)
    if (topic := _pose_topic(contents, chosen)) is None:
        raise InputError(
            f"{source.path}: has no Odometry, PoseStamped or /tf that moves. Give a trajectory.", "no-poses"
        )
    return _trajectory(contents, topic)


def read_positions(root: Path, topic: str | None) -> Trajectory | None:
    """A total station's or a tracker's points, if they are named, or are the only path that the bag has."""
    contents, chosen = _opened(root, ())
    found = contents.bag.topics(POINT_TYPE)
    if topic:
        found = [name for name in found if name.lstrip("/") == topic.lstrip("/")]
    elif found and _pose_topic(contents, chosen):
        return None
    if len(found) > 1:
        raise InputError(f"{root}: choose the positions with --topic, from {', '.join(found)}.", "choose-topics")
    return _trajectory(contents, found[0]) if found else None


def cam_from_body(root: Path, rig: Rig, topics: Sequence[str] = ()) -> Poses | None:
    contents, chosen = _opened(root, topics)
    if not (chosen.cameras and (topic := _pose_topic(contents, chosen))):
        return None
    frame, body = chosen.frame(chosen.cameras[0]), contents.motion(topic).child
    cam_from_imu, imu_from_body = rig.a_from_b(LEFT, IMU), contents.tree.fixed(chosen.imu_frame, body)
    if cam_from_imu is not None and imu_from_body is not None:
        return compose(cam_from_imu, imu_from_body)
    # Beside an IMU, poses that name no frame are as likely to be its as the camera's.
    return None if chosen.imu and not body and not contents.tree.chain(frame) else _mount(contents, frame, body)


def describe(root: Path, topics: Sequence[str] = ()) -> Profile | None:
    """The profile of its poses with its depth and its first camera. None unless /tf or a shared frame joins them."""
    contents, chosen = _opened(root, topics)
    seeing = chosen.depth or next(iter(chosen.cameras), None)
    if not (topic := _pose_topic(contents, chosen)):
        return None
    if not seeing:
        return Profile(root, PoseSpec(".", format=BAG, topic=topic), BAG)
    if (mount := _mount(contents, frame := chosen.frame(seeing), contents.motion(topic).child)) is None:
        return None
    colour, intrinsics = ColourSpec(), _intrinsics(contents, chosen, seeing)
    if chosen.cameras:
        color_frame, own = chosen.frame(chosen.cameras[0]), _intrinsics(contents, chosen, chosen.cameras[0])
        link = contents.tree.fixed(color_frame, frame)  # Without one it is taken as registered, as in any profile.
        intrinsics = intrinsics or (own if color_frame == frame else None)
        own = None if own == intrinsics else own
        colour = ColourSpec(topic=chosen.cameras[0], match="time", color_from_depth=_stated(link), intrinsics=own)
    return Profile(
        root,
        PoseSpec(".", format=BAG, topic=topic, cam_from_body=_stated(mount)),
        BAG,
        unit_m=1,
        depth=DepthSpec(topic=chosen.depth, match="time"),
        intrinsics=intrinsics or IntrinsicsSpec(),
        colour=colour,
    )


def require_profile(root: Path, topics: Sequence[str]) -> Profile:
    if (profile := describe(root, topics)) is None:
        raise InputError(
            f"{root}: has no poses that /tf joins to the frame of its camera. Record /tf_static too, or name other "
            "poses with --topic.",
            "no-poses",
        )
    return profile


def is_posed(root: Path, topics: Sequence[str] = ()) -> bool:
    """Whether it is taken for a posed dataset, and not for a recording."""
    chosen = _opened(root, topics)[1]
    if len(chosen.named_cameras) > 1:
        return False
    return bool(chosen.depth or (not chosen.imu and len(chosen.cameras) < 2)) and describe(root, topics) is not None


def with_imu(posed: Dataset, topics: Sequence[str]) -> Dataset:
    contents, chosen = _opened(posed.root, topics)
    if not ((seeing := posed.profile.depth.topic or posed.profile.colour.topic) and chosen.imu):
        return posed
    imu = Sensor(sensor_from_body=contents.tree.fixed(chosen.imu_frame, chosen.frame(seeing)))
    sources = {**posed.sources, IMU: partial(_imu, posed.root, topics)}
    return replace(posed, sources=sources, rig=Rig({**posed.rig.sensors, IMU: imu}))


def with_depth(recording: Dataset, topics: Sequence[str]) -> Dataset:
    """Depth that no poses place is still there to be read."""
    contents, chosen = _opened(recording.root, topics)
    if recording.trajectory or len(chosen.named_cameras) > 1 or not chosen.depth:
        return recording
    stream = depth_stream(recording.root, chosen.depth)
    camera = _camera_of(contents, chosen, chosen.depth)
    cameras = (Cameras.of(camera) if camera else Cameras(size=np.ones((1, 2), np.int64))).resized(
        common_size(stream.store) or stream.store.store().read(0).shape[::-1]
    )
    sensors = {**recording.rig.sensors, DEPTH: Sensor(cameras)}
    return replace(recording, sources={**recording.sources, DEPTH: stream}, rig=replace(recording.rig, sensors=sensors))


def depth_stream(root: Path, topic: str) -> Stream[BagDepth]:
    messages = _images(root, topic)
    return _stream(DEPTH, "depth", BagDepth.of(messages), messages)


def color_stream(root: Path, topic: str, sensor: str = COLOR) -> Stream[BagPictures]:
    messages = _images(root, topic)
    return _stream(sensor, "color", BagPictures(messages), messages)


def sensor_topics(recording: Dataset) -> dict[str, str]:
    """Under the keys of a raw sequence's `rig`."""
    chosen = _opened(recording.root, recording.metadata["topics"])[1]
    cameras = zip(("left_camera", "right_camera"), chosen.cameras, strict=False)
    return dict(cameras) | dict(zip(("imu", "accelerometer"), chosen.imu, strict=False))


def names_poses(recording: Dataset) -> bool:
    return _opened(recording.root, recording.metadata["topics"])[1].named_poses is not None


def _opened(root: Path, topics: Sequence[str]) -> tuple[Contents, Topics]:
    contents = open_bag(root)
    return contents, Topics(contents.bag, topics)


def _trajectory(contents: Contents, topic: str) -> Trajectory:
    motion = contents.motion(topic)
    return Trajectory(motion.parent_from_child, np.arange(len(motion.timestamp_ns)), motion.timestamp_ns)


def _images(root: Path, topic: str) -> Messages:
    if topic not in (found := open_bag(root).bag.topics(*IMAGE_TYPES)):
        raise InputError(f"{root}: has no images on {topic}. Name one of {', '.join(found)}.", "choose-topics")
    return open_bag(root).images(topic)


def _camera(root: Path, topics: Sequence[str], number: int) -> Stream[Any] | None:
    contents, chosen = _opened(root, topics)
    if number >= len(chosen.cameras):
        return None
    contents.images(chosen.cameras[number], together_with=chosen.cameras)
    return color_stream(root, chosen.cameras[number], f"cam{number}")


def _imu(root: Path, topics: Sequence[str]) -> Stream[Any] | None:
    contents, chosen = _opened(root, topics)
    return as_stream(IMU, contents.imu(chosen.imu)) if chosen.imu else None


def _stream(sensor: str, kind: Any, store: Any, messages: Messages) -> Stream[Any]:
    stamps, word = messages.timestamp_ns, f"{messages.topic} message"
    index = Stamped(messages.bag.path, pl.DataFrame({"line": messages.number, TIME: stamps}), line_word=word)
    return Stream(sensor, kind, store, np.arange(len(stamps)), stamps, stamps, index)


def _pose_topic(contents: Contents, chosen: Topics) -> str | None:
    def in_tree() -> list[str]:
        with suppress(InputError):  # Poses can be chosen before a camera is.
            for seeing in [chosen.depth] if chosen.depth else chosen.cameras[:1]:
                return contents.paths_in_tree(chosen.frame(seeing))
        return contents.paths_in_tree()

    return chosen.poses(in_tree)


def _mount(contents: Contents, frame: str, body: str) -> Poses | None:
    """Poses that name no frame are of the base that the sensor is fixed to, which without /tf is the sensor."""
    if not body:
        fixed = [*takewhile(lambda link: link.is_fixed, contents.tree.chain(frame))]
        body = fixed[-1].parent if fixed else frame
    return IDENTITY if body == frame else contents.tree.fixed(frame, body)


def _camera_info(contents: Contents, chosen: Topics, topic: str) -> tuple[dict[str, Any], Poses] | None:
    """As a camchain's entry, and from the frame of a stereo pair. A driver that is not calibrated publishes zeros."""
    if (name := chosen.camera_info(topic)) is None:
        return None
    info = contents.bag.first(name)
    k, d, r, p = (getattr(info, letter if hasattr(info, "k") else letter.upper()) for letter in "kdrp")
    if not k[0]:
        return None
    with understanding(f"{contents.bag.path}: {name}", "a camera_info"):
        size, p = (info.width, info.height), p if p[0] else np.column_stack([k.reshape(3, 3), np.zeros(3)])
        if "rect" in uncompressed(topic).rpartition("/")[2]:
            return pinhole_entry(ros.intrinsics_of(p), "none", [], size), ros.cam_from_pair(np.eye(3), p)
        model = (info.distortion_model or "plumb_bob") if len(d) else "none"
        return pinhole_entry(ros.intrinsics_of(k), model, d, size), ros.cam_from_pair(r if r.any() else np.eye(3), p)


def _camera_of(contents: Contents, chosen: Topics, topic: str) -> Camera | None:
    with understanding(contents.bag.path):
        return parse_camera(topic, info[0]) if (info := _camera_info(contents, chosen, topic)) else None


def _intrinsics(contents: Contents, chosen: Topics, topic: str) -> IntrinsicsSpec | None:
    if (camera := _camera_of(contents, chosen, topic)) is None:
        return None
    distortion = list(camera.distortion) if Cameras.of(camera).is_distorted else None
    return IntrinsicsSpec(list(camera.intrinsics), raster=list(camera.size), model=camera.model, distortion=distortion)


def _stated(pose: Poses | None) -> list[float] | None:
    return None if pose is None or (pose == IDENTITY).all() else pose.tolist()
