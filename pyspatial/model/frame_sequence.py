"""Sensors on a rig, a stream of samples from each and a trajectory, joined in time into frames."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pyspatial import _native
from pyspatial.cameras import Camera, Cameras
from pyspatial.errors import InputError, reading
from pyspatial.geometry.conventions import PoseConvention, StoredPoses
from pyspatial.geometry.poses import IDENTITY, compose
from pyspatial.geometry.time import nearest, usual_step
from pyspatial.io.depth_maps import DepthFiles
from pyspatial.io.pictures import Pictures, Size
from pyspatial.model.frame import ColorView, Frame
from pyspatial.model.profile import Flags, Profile
from pyspatial.model.resampling import is_pinhole, known_camera, on_raster, pinhole_for, resampler
from pyspatial.model.rig import COLOR, DEPTH, LEFT, MASK, Rig
from pyspatial.model.stream import Masks, Stream
from pyspatial.model.timeline import Timeline
from pyspatial.model.trajectory import Trajectory
from pyspatial.schema import Bools, Float32s, Floats, Ints, Poses

if TYPE_CHECKING:
    from pyspatial.io.stamped_csv import Stamped

LazyStream = Callable[[], Stream[Any] | None]


@dataclass(eq=False, repr=False)
class FrameSequence:
    """A `Dataset` as the code behind its colours and its loaders sees it."""

    profile: Profile
    sources: Mapping[str, Stream[Any] | LazyStream]
    """By sensor. A function is called when its stream is first needed, so a broken video stops only its users."""
    timeline: Timeline = field(default_factory=lambda: Timeline.of_times(np.empty(0, np.int64)))
    trajectory: Trajectory = field(default_factory=Trajectory.empty)
    """Every pose of the first camera."""
    rig: Rig = field(default_factory=Rig)
    flags: Flags = field(default_factory=Flags)
    body_trajectory: Trajectory | None = None
    """The poses as they are stored, where they are those of a body that carries the camera."""
    pose_numbers: StoredPoses | None = None
    convention: PoseConvention = field(default_factory=PoseConvention)
    """The numbers that the trajectory came from, where a profile says how they are read."""
    metadata: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._loaded: dict[str, Stream[Any] | None] = {}

    @property
    def root(self) -> Path:
        return self.profile.root

    @property
    def non_trainable(self) -> bool | None:
        return self.flags.non_trainable

    @property
    def up(self) -> tuple[float, float, float] | None:
        """The world's up direction, where the profile knows it."""
        if (up := self.profile.up) is None:
            return None
        x, y, z = (float(f"{up[0]}1") if axis == up[1] else 0.0 for axis in "xyz")
        return x, y, z

    @property
    def stored_poses(self) -> StoredPoses:
        """The poses before `convention` is applied."""
        return self.pose_numbers or self.trajectory.as_stored()

    # Streams

    def stream(self, sensor: str) -> Stream[Any] | None:
        """None if the sensor has no samples."""
        if sensor not in self._loaded:
            source = self.sources.get(sensor)
            self._loaded[sensor] = (source() if callable(source) else source) or None
        return self._loaded[sensor]

    @property
    def streams(self) -> dict[str, Stream[Any]]:
        return {sensor: stream for sensor in self.sources if (stream := self.stream(sensor))}

    @property
    def depth_stream(self) -> Stream[DepthFiles] | None:
        return self.stream(DEPTH)

    @property
    def color_stream(self) -> Stream[Pictures] | None:
        """The first camera's pictures."""
        return self.stream(COLOR) or self.stream(LEFT)

    def index(self, sensor: str) -> Stamped:
        """The table that lists a sensor's samples."""
        if (stream := self.stream(sensor)) is None or stream.index is None:
            raise InputError(
                f"{self.root}: has no samples of {sensor}. Give a recording with that sensor.", "missing-stream"
            )
        return stream.index

    def poses_of(self, stream: Stream[Any]) -> Poses:
        """`world_from_sensor` for each sample, NaN where there is none."""
        world_from_cam = self.timeline.poses_at(self.trajectory.world_from_cam, stream.ticks)
        if (first := DEPTH if DEPTH in self.rig.sensors else LEFT) == stream.sensor:
            return world_from_cam
        cam_from_sensor = self.rig.a_from_b(first, stream.sensor)
        return compose(world_from_cam, IDENTITY * np.nan if cam_from_sensor is None else cam_from_sensor)

    def cameras_of(self, stream: Stream[Any]) -> Cameras:
        """The camera of each sample, on its own raster."""
        cameras = self._cameras_at(stream.sensor, stream.ticks)
        if stream.kind != "color" or cameras.intrinsics is None:
            return cameras
        size = stream.store.size
        # Pictures of several sizes were all scaled as the first was.
        return cameras.resized(size if cameras.size is None else np.rint(cameras.size * size / cameras.size[0]))

    def rows_of(self, stream: Stream[Any]) -> Ints:
        """Each frame's sample in a stream, or −1 where it has none."""
        if stream is self._reference:
            return self._kept
        return nearest(stream.ticks, self.ticks, self.timeline.max_skew)

    # Frames

    @cached_property
    def frame(self) -> Ints:
        stream = self._reference
        return (stream.frame if stream else self.trajectory.frame[self.timeline.pose_rows])[self._kept]

    @cached_property
    def ticks(self) -> Ints:
        return self._sample_ticks[self._kept]

    @cached_property
    def timestamp_ns(self) -> Ints | None:
        """On the clock of the frames' own stream, where it has one."""
        if (stream := self._reference) and stream.timestamp_ns is not None:
            return stream.timestamp_ns[self._kept]
        if (stamps := self.trajectory.timestamp_ns) is None:
            return None
        by_number = self.timeline.unit == "frames"
        return stamps[self.timeline.rows_at(self.frame * self.timeline.ticks_per_unit if by_number else self.ticks)]

    @cached_property
    def world_from_cam(self) -> Poses:
        return self._sample_poses[self._kept]

    @cached_property
    def cameras(self) -> Cameras:
        """As they are stored: those of the depth or, without depth, of the pictures."""
        if stream := self._reference:
            return self.cameras_of(stream).take(self._kept)
        cameras = self._cameras_at(COLOR, self.ticks)
        return cameras.resized(video.store.size) if (video := self.color_stream) else cameras

    @cached_property
    def intrinsics(self) -> Floats:
        """Those of `maps`, from which any distortion is removed. Without depth, those of `cameras`."""
        if self._undistorts:
            return np.array([self.camera(index).intrinsics for index in range(len(self))])
        known = None if self.cameras.fractions else self.cameras.intrinsics
        return np.full((len(self), 4), np.nan) if known is None else known

    def camera(self, index: int) -> Camera:
        """Of a frame's depth, which is a pinhole; or, without depth, of its picture."""
        stored = known_camera(self.cameras, index, self.root)
        return pinhole_for(stored) if self._undistorts else stored

    @cached_property
    def size(self) -> Size:
        """The width and height that the first frame's intrinsics are for, or zeros."""
        width, height = (0, 0) if self.cameras.size is None or not len(self) else self.cameras.size[0].tolist()
        return width, height

    @cached_property
    def files(self) -> DepthFiles:
        """The frames' depth maps."""
        return stream.store.select(self._kept.tolist()) if (stream := self.depth_stream) else DepthFiles([])

    @cached_property
    def store(self) -> _native.DepthStore:
        """The maps as they are stored."""
        return self.files.store()

    @cached_property
    def maps(self) -> _native.DepthMaps:
        """The maps as a pinhole's Z, for passes that stay in Rust."""
        spec, store = self.profile.depth, self.store
        sizes = self.trajectory.cameras.size
        any_size = sizes is not None and bool((sizes != sizes[:1]).any()) and all(self.size)
        if resamples := self._undistorts or any_size:
            loader = partial(_as_pinhole, store, self.cameras, spec.bottom_first, any_size)
            store = _native.DepthStore.of_loader(loader)
        meaning = spec.kind, spec.scale, spec.invalid, (spec.near, spec.far), spec.offset
        return _native.DepthMaps(store, self.intrinsics, self.size, *meaning, spec.bottom_first and not resamples)

    def depth(self, index: int) -> Float32s:
        if not self.depth_stream:
            raise InputError(f"{self.root}: has no depth. Give a dataset with depth maps.", "no-depth")
        index = range(len(self.files))[index]
        with reading(self.files.place(index), "a depth map"):
            return self.maps.read(index)

    @cached_property
    def color_rows(self) -> Ints:
        """Each frame's picture in `color_stream`, or −1."""
        return self.rows_of(stream) if (stream := self.color_stream) else np.full(len(self), -1)

    def dynamic_mask(self, index: int, camera: Camera | None = None) -> Bools | None:
        """On the frame's raster, or on that of a pinhole in its place."""
        stream: Stream[Masks] | None = self.stream(MASK)
        if stream is None or (row := int(self._mask_rows[index])) < 0:
            return None
        mask = stream.store.read(row)
        whole = self._cameras_at(MASK, stream.ticks[[row]]).resized(mask.shape[::-1]).at(0)
        if whole is None or self.cameras.at(index) is None:
            return mask
        target = camera or self.camera(index)
        if not is_pinhole(target):  # A distorted picture shows the whole view, as the mask does.
            whole, target = on_raster(pinhole_for(target), whole.size), pinhole_for(target)
        return resampler(whole, target).mask(mask)

    def __len__(self) -> int:
        return len(self._kept)

    def __getitem__(self, index: int) -> Frame:
        index = range(len(self))[operator.index(index)]
        return Frame(
            int(self.frame[index]),
            None if self.timestamp_ns is None else int(self.timestamp_ns[index]),
            self.depth(index) if self.depth_stream else None,
            _if_known(self.intrinsics[index]),
            _if_known(self.world_from_cam[index]),
            self.dynamic_mask(index),
            self.cameras.at(index) and self.camera(index),
            partial(self._picture, index),
        )

    def __iter__(self) -> Iterator[Frame]:
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        return f"<Dataset {self.profile.name} at {self.root}: {len(self):,} frames>"

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name not in ("store", "maps")}
        return state | {"pose_numbers": None, "convention": PoseConvention()}

    @cached_property
    def _reference(self) -> Stream[Any] | None:
        """The stream whose samples are the frames. A video that has more frames than poses follows them."""
        if self.depth_stream or not self.profile.video_path():
            return self.depth_stream or self.color_stream
        video = None if self.timeline.unit == "frames" else self.color_stream
        return video if video and usual_step(self.timeline.pose_ticks) < 1.5 * usual_step(video.ticks) else None

    @property
    def _sample_ticks(self) -> Ints:
        return self._reference.ticks if self._reference else self.timeline.pose_ticks

    @cached_property
    def _sample_poses(self) -> Poses:
        stream = self._reference
        return self.poses_of(stream) if stream else self.trajectory.world_from_cam[self.timeline.pose_rows]

    @cached_property
    def _kept(self) -> Ints:
        """The samples that are frames: in order, one for each tick, and with a pose if the dataset has any."""
        rows = np.unique(self._sample_ticks, return_index=True)[1]
        return rows[~np.isnan(self._sample_poses[rows, 6])] if len(self.trajectory) else rows

    @cached_property
    def _mask_rows(self) -> Ints:
        return self.rows_of(stream) if (stream := self.stream(MASK)) else np.full(len(self), -1)

    @cached_property
    def _color_views(self) -> tuple[Cameras, Poses]:
        assert self.color_stream
        return self.cameras_of(self.color_stream), self.poses_of(self.color_stream)

    @cached_property
    def _undistorts(self) -> bool:
        return bool(self.depth_stream) and self.cameras.is_distorted and all(self.size)

    def _picture(self, index: int) -> ColorView | None:
        if (stream := self.color_stream) is None or (row := int(self.color_rows[index])) < 0:
            return None
        cameras, world_from_color = self._color_views
        return ColorView(stream.store.reader(row), cameras.at(row), _if_known(world_from_color[row]))

    def _cameras_at(self, sensor: str, ticks: Ints) -> Cameras:
        cameras = self.rig[sensor].cameras
        count = max((len(part) for part in (cameras.intrinsics, cameras.size) if part is not None), default=0)
        return cameras.take(self.timeline.rows_at(ticks) if count > 1 else np.zeros(len(ticks), np.int64))


def _as_pinhole(
    store: _native.DepthStore, cameras: Cameras, bottom_first: bool, any_size: bool, index: int
) -> Float32s:
    """Stored numbers, of any kind of depth. A map of the wrong size is left for `DepthMaps` to refuse.

    Where each picture has a size of its own, as after COLMAP's undistortion, so has each map.
    """
    values, camera = store.read(index)[:: -1 if bottom_first else 1], known_camera(cameras, index, "depth")
    if any_size or values.shape[::-1] == camera.size:
        values = resampler(on_raster(camera, (values.shape[1], len(values))), pinhole_for(camera)).depth(values)
    return np.ascontiguousarray(values)


def _if_known(values: Floats) -> Floats | None:
    return None if np.isnan(values[0]) else values.copy()
