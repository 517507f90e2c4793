"""Posed depth, read on demand."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pyspatial import _native
from pyspatial.errors import InputError, reading
from pyspatial.formats.profile_poses import StoredCamera, common_size, read_stored_camera
from pyspatial.io.depth_maps import DepthFiles
from pyspatial.model.profile import Profile
from pyspatial.model.timeline import make_timeline, place_depth
from pyspatial.schema import NS_PER_S, Bools, Float32s, Floats, Ints, Poses


@dataclass(frozen=True)
class Frame:
    frame: int
    timestamp_ns: int | None
    depth: Float32s
    """(H, W) view-space Z in the poses' unit. Sky, a viewmodel and invalid pixels are NaN."""
    intrinsics: Floats
    """fx fy cx cy, in the depth map's pixels."""
    world_from_cam: Poses
    dynamic_mask: Bools | None = None
    """(H, W), true on what moves, where the dataset says so."""


class Dataset:
    """The frames that have both a depth map and a pose, in order. `open_dataset` makes one.

    It may be pickled or forked, so it is safe in a multi-process data loader. The arrays `frame`,
    `timestamp_ns`, `world_from_cam` and `intrinsics` have a row for each frame; `trajectory` has every pose.
    """

    def __init__(self, profile: Profile, camera: StoredCamera | None = None) -> None:
        self.profile = profile
        self.camera = camera = camera or self.camera
        self.trajectory = camera.trajectory(profile)
        self.timeline = make_timeline(profile, camera.poses)
        self.placed = place_depth(profile, camera.poses)

        poses = self.timeline.poses_at(self.trajectory.world_from_cam, self.placed.ticks)
        is_first = np.diff(self.placed.ticks, prepend=self.placed.ticks[:1] - 1) > 0
        self.is_posed: Bools = ~np.isnan(poses[:, 6])
        kept = np.flatnonzero(self.is_posed & is_first)
        self.files: DepthFiles = self.placed.files.select(kept.tolist())
        self.frame: Ints = self.placed.frame[kept]
        self.ticks: Ints = self.placed.ticks[kept]
        self.world_from_cam: Poses = poses[kept]

        self.size = common_size(self.files) or (0, 0)
        """The maps' width and height."""
        if camera.intrinsics is None and len(self):
            raise InputError(
                f"{profile.root}: this layout holds no intrinsics, and they are never guessed. "
                "Give --intrinsics fx,fy,cx,cy, in the depth maps' pixels.",
                "no-intrinsics",
            )
        rows = self.timeline.rows_at(self.ticks)
        self.intrinsics = camera.intrinsics.for_depth(self.size)[rows] if camera.intrinsics else np.empty((0, 4))

    @property
    def non_trainable(self) -> bool | None:
        return self.trajectory.non_trainable

    @property
    def up(self) -> tuple[float, float, float] | None:
        """The world's up direction, where the profile knows it."""
        if (up := self.profile.up) is None:
            return None
        x, y, z = (float(f"{up[0]}1") if axis == up[1] else 0.0 for axis in "xyz")
        return x, y, z

    @cached_property
    def timestamp_ns(self) -> Ints | None:
        """On the depth's own clock where it has one."""
        if self.timeline.unit == "s":
            return self.ticks - round(self.profile.depth.time_offset_s * NS_PER_S)
        stamps = self.trajectory.timestamp_ns
        return None if stamps is None else stamps[self.timeline.rows_at(self.frame * self.timeline.ticks_per_unit)]

    @cached_property
    def camera(self) -> StoredCamera:
        """The poses and intrinsics as they are stored."""
        return read_stored_camera(self.profile)

    @cached_property
    def store(self) -> _native.DepthStore:
        """The maps as they are stored."""
        return self.files.store()

    @cached_property
    def maps(self) -> _native.DepthMaps:
        """The maps as Z, for passes that stay in Rust."""
        spec = self.profile.depth
        return _native.DepthMaps(
            self.store, self.intrinsics, self.size, spec.kind, spec.scale, spec.invalid, (spec.near, spec.far)
        )

    def depth(self, index: int) -> Float32s:
        index = range(len(self))[index]
        with reading(self.files.place(index), "a depth map"):
            return self.maps.read(index)

    def dynamic_mask(self, index: int) -> Bools | None:
        if self.profile.depth.masks is None:
            return None
        from pyspatial.formats.spatialvid import MASKS, read_dynamic_mask

        if not (self.profile.root / MASKS).exists():
            return None
        mask = read_dynamic_mask(self.profile.root, int(self.timeline.rows_at(self.ticks[[index]])[0]))
        rows, columns = (
            (2 * np.arange(wanted) + 1) * stored // (2 * wanted)
            for stored, wanted in zip(mask.shape, self.size[::-1], strict=True)
        )
        return mask[np.ix_(rows, columns)]

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, index: int) -> Frame:
        return Frame(
            int(self.frame[index]),
            None if self.timestamp_ns is None else int(self.timestamp_ns[index]),
            self.depth(index),
            self.intrinsics[index].copy(),
            self.world_from_cam[index].copy(),
            self.dynamic_mask(index),
        )

    def __iter__(self) -> Iterator[Frame]:
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        return f"<Dataset {self.profile.name} at {self.profile.root}: {len(self):,} frames>"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("camera", "store", "maps")}
