"""A path of poses, which is what every reader gives and every writer takes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise, starmap
from typing import Any

import numpy as np

from pyspatial.cameras import Cameras
from pyspatial.errors import InputError
from pyspatial.geometry.conventions import StoredPoses
from pyspatial.geometry.poses import path_length
from pyspatial.schema import Ints, Poses


@dataclass(frozen=True)
class Trajectory:
    """A pose table as arrays. What is not known is None, and a lost pose is NaN."""

    world_from_cam: Poses
    frame: Ints
    timestamp_ns: Ints | None = None
    image: list[str] | None = None
    cameras: Cameras = field(default_factory=Cameras)
    non_trainable: bool | None = None
    body: str | None = None
    """What the poses are of, where that is known not to be a camera."""
    rig_camera: list[str] | None = None
    """Which camera of a rig each pose is of. Each camera's poses are a path of their own, and stand together."""
    files: Mapping[str, list[str | None]] = field(default_factory=dict)
    """The names of each pose's further files, by their stream."""
    image_folder: str | None = None
    """Where the names in `image` start, from the dataset's root, if they are not simply paths: COLMAP's `images`."""
    applied_transform: tuple[float, ...] | None = None
    """nerfstudio's: the 3×4 matrix, row by row, that took the reconstruction's own world to that of these poses."""

    @classmethod
    def empty(cls) -> "Trajectory":
        return cls(np.empty((0, 7)), np.empty(0, np.int64))

    def __len__(self) -> int:
        return len(self.frame)

    def take(self, rows: Ints | slice) -> "Trajectory":
        def pick(values: Any) -> Any:
            is_list = isinstance(values, list) and not isinstance(rows, slice)
            return [values[row] for row in np.asarray(rows).tolist()] if is_list else values[rows]

        taken = {name: pick(values) for name, values in vars(self).items() if isinstance(values, np.ndarray | list)}
        files = {stream: pick(names) for stream, names in self.files.items()}
        return replace(self, **taken, cameras=self.cameras.take(rows), files=files)

    def split(self, lengths: Ints) -> list["Trajectory"]:
        """The paths that a batch reader laid end to end. It is several times as quick as `take` for each."""
        spans = list(starmap(slice, pairwise([0, *lengths.cumsum().tolist()])))

        def cut(fields: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
            columns = {name: values for name, values in fields.items() if isinstance(values, np.ndarray | list)}
            return ({**fields, **{name: values[span] for name, values in columns.items()}} for span in spans)

        parts = list(cut(vars(self)))
        for part, cameras, files in zip(parts, cut(vars(self.cameras)), cut(self.files), strict=True):
            part.update(cameras=Cameras(**cameras), files=files)
        return [Trajectory(**part) for part in parts]

    def as_stored(self) -> StoredPoses:
        return StoredPoses(self.world_from_cam[:, 3:], self.world_from_cam[:, :3], self.frame, self.timestamp_ns)

    def paths(self) -> list["Trajectory"]:
        """One for each camera of a rig, or else this one."""
        if self.rig_camera is None:
            return [self]
        names = np.array(self.rig_camera)
        return [self.take(np.flatnonzero(names == name)) for name in dict.fromkeys(self.rig_camera)]

    def of_camera(self, name: str, place: object) -> "Trajectory":
        """The path of one camera of a rig."""
        if not (rows := [row for row, camera in enumerate(self.rig_camera or ()) if camera == name]):
            names = ", ".join(dict.fromkeys(self.rig_camera or ()))
            remedy = f"Choose from {names}" if names else "It holds a single camera, so leave the name out"
            raise InputError(f"{place}: has no camera {name!r}. {remedy}.", "no-poses")
        return replace(self.take(np.array(rows)), rig_camera=None)

    @property
    def length(self) -> float:
        """The distance travelled, by the first camera of a rig."""
        return path_length(self.paths()[0].world_from_cam)
