"""The continuous calibration: changes to what is stored, as one vector, and what they do to cameras and poses."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

import numpy as np

from pyspatial.cameras import COEFFICIENTS
from pyspatial.geometry.poses import compose, from_rotation_vector, interpolate_poses, relative, rotation_vector
from pyspatial.model.profile import DepthKind
from pyspatial.schema import Float32s, Floats, Ints, Poses

MAX_LAG_FRAMES = 24
_WIDTHS = {
    "focal": 1,  # The logarithms of factors, on both focal lengths and on each.
    "fx": 1,
    "fy": 1,
    "cx": 1,  # Pixels.
    "cy": 1,
    "k1": 1,
    "mount_position": 3,  # The camera in the frame of the stored poses, and a rotation vector.
    "mount_rotation": 3,
    "lag": 1,  # A frame goes with the pose that is this many frames later, ...
    "lag_drift": 1,  # ... and this many more by the end of the sample.
    "depth_scale": 1,  # The logarithm of a factor on the poses' translations.
    "depth_offset": 1,  # In stored values.
    "position_drift": 3,  # In the world, for each frame.
    "rotation_drift": 3,
    "motion": 6,  # A shift and a turn of a pair's second camera.
    "relative_scale": 1,  # The logarithm of a pair's second map's scale against its first's.
}
SLOTS = {
    name: slice(end - width, end)
    for (name, width), end in zip(_WIDTHS.items(), accumulate(_WIDTHS.values()), strict=True)
}
"""Where each quantity lies in a vector of changes."""
SIZE = sum(_WIDTHS.values())


def slots_of(names: Iterable[str]) -> Ints:
    return np.array([slot for name in names for slot in range(SIZE)[SLOTS[name]]], np.int64)


def changes_of(**values: float | Floats) -> Floats:
    """A vector of changes, with all that is not named left as stored."""
    changes = np.zeros(SIZE)
    for name, value in values.items():
        changes[SLOTS[name]] = value
    return changes


def as_vectors(poses: Poses) -> Floats:
    """(..., 6): the position and the rotation vector."""
    return np.concatenate([poses[..., :3], rotation_vector(poses)], axis=-1)


def body_from_cam(changes: Floats) -> Poses:
    return from_rotation_vector(changes[..., SLOTS["mount_position"]], changes[..., SLOTS["mount_rotation"]])


def changed_intrinsics(intrinsics: Floats, changes: Floats) -> Floats:
    focal = changes[..., SLOTS["focal"]] + changes[..., slots_of(["fx", "fy"])]
    centre = changes[..., slots_of(["cx", "cy"])]
    return np.concatenate([intrinsics[..., :2] * np.exp(focal), intrinsics[..., 2:] + centre], axis=-1)


def changed_distortion(model: str, distortion: Sequence[float], added_k1: float) -> list[float]:
    return [value + added_k1 * (name == "k1") for name, value in zip(COEFFICIENTS[model], distortion, strict=True)]


@dataclass(frozen=True, eq=False)
class Sample:
    """Points in P pairs of frames, in the order of time, with the cameras and poses that are stored for them."""

    points: Sequence[Float32s]
    """(N, 3) in each first frame: u, v and the stored depth. A tracked point's is its Z, or 0 if that is unknown."""
    seen: Sequence[Float32s]
    """Each second frame's stored depth map, or the (N, 2) pixels that the points were tracked to."""
    kind: DepthKind | None
    """None for tracks."""
    intrinsics: Floats
    """(P, 2, 4)."""
    size: tuple[int, int]
    ticks: Ints
    """(P, 2): when each frame was taken, on the clock of `pose_ticks`."""
    pose_ticks: Ints
    world_from_body: Poses
    ticks_per_frame: float
    """The step in which lags are counted."""
    frame_length: tuple[float, str] = (1.0, "frames")
    """That step as users count it: in "frames" or in "s"."""
    translation_factor: float = 1.0
    """Takes the poses' unit to that of the Z which the stored values give."""
    model: str = "radtan"
    distortion: tuple[float, ...] = (0.0,) * 5

    def b_from_a(self, changes: Floats) -> Poses:
        """Each pair's motion under (..., P, SIZE) changes, in the unit of the depth."""
        part = {name: changes[..., slot] for name, slot in SLOTS.items()}
        lag = (part["lag"] + part["lag_drift"] * self.progress) * self.ticks_per_frame
        # A pair that a lag would push past the end of the poses stops there. Lost, it would count against the lag.
        ticks, (first, last) = self.ticks + np.rint(lag).astype(np.int64), self.pose_ticks[[0, -1]]
        ticks += (first - ticks.min(-1, keepdims=True)).clip(0) - (ticks.max(-1, keepdims=True) - last).clip(0)
        bodies = interpolate_poses(self.pose_ticks, self.world_from_body, ticks.ravel()).reshape(*ticks.shape, 7)
        a, b = np.moveaxis(compose(bodies, body_from_cam(changes)[..., None, :]), -2, 0)
        frames = np.diff(self.ticks) / self.ticks_per_frame
        turned = compose(from_rotation_vector(0 * part["position_drift"], part["rotation_drift"] * frames), a)
        turned[..., :3] = a[..., :3] + part["position_drift"] * frames
        motion = relative(b, turned)
        motion[..., :3] *= np.exp(part["depth_scale"])
        motion = compose(from_rotation_vector(part["motion"][..., :3], part["motion"][..., 3:]), motion)
        motion[..., :3] *= self.translation_factor
        return motion

    def thinned(self, count: int) -> "Sample":
        """With the first points of each pair."""
        seen = self.seen if self.kind else [tracks[:count] for tracks in self.seen]
        return replace(self, points=[points[:count] for points in self.points], seen=seen)

    @property
    def is_pinhole(self) -> bool:
        return self.model == "radtan" and not any(self.distortion)

    @cached_property
    def progress(self) -> Floats:
        """(P, 2): from 0 at the sample's first frame to 1 at its last."""
        return (self.ticks - self.ticks.min()) / max(int(np.ptp(self.ticks)), 1)

    @cached_property
    def usual_value(self) -> float:
        return float(np.median(np.concatenate([points[:, 2] for points in self.points])))

    @cached_property
    def distance(self) -> float:
        """Of the scene, in the poses' unit. Where no depth says, it is ten times what a pair travels."""
        if self.usual_value:
            return self.usual_value ** (-1 if self.kind == "inverse" else 1) / self.translation_factor
        steps = np.linalg.norm(self.b_from_a(np.zeros((len(self.points), SIZE)))[:, :3], axis=1)
        return 10 * float(np.median(np.nan_to_num(steps))) or 1.0

    @cached_property
    def limits(self) -> Floats:
        """Past these a change is no calibration: a lens or a clock that is odd enough makes any poses fit."""
        frames, poses = (float(np.ptp(ticks)) / self.ticks_per_frame for ticks in (self.ticks, self.pose_ticks))
        lens = dict.fromkeys(["focal", "fx", "fy", "k1", "relative_scale"], 1.2)
        clock = {"lag": min(MAX_LAG_FRAMES + 1, poses / 3), "lag_drift": min(MAX_LAG_FRAMES + 1, frames / 8)}
        return changes_of(
            **dict.fromkeys(_WIDTHS, 1e9) | lens | clock | {"depth_scale": 12, "mount_position": self.distance}
        )

    @cached_property
    def units(self) -> Floats:
        """For each slot, the least change that is worth making: about what careful calibrations differ by."""
        pixel, frames = max(0.004 * max(self.size), 1.0), np.median(abs(np.diff(self.ticks))) / self.ticks_per_frame
        shift, turn = 0.01 * self.distance, np.radians(0.5)
        return changes_of(
            **dict.fromkeys(["focal", "fx", "fy", "k1", "depth_scale", "relative_scale"], 0.01),
            **dict.fromkeys(["cx", "cy"], pixel),
            **dict.fromkeys(["lag", "lag_drift"], 0.2),
            mount_position=shift,
            mount_rotation=turn,
            depth_offset=0.01 * self.usual_value or 1.0,
            position_drift=0.05 * shift / frames,
            rotation_drift=0.05 * turn / frames,
            motion=np.repeat([shift, turn], 3),
        )
