"""Named sensors, and where each sits on the body that carries them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pyspatial.cameras import Camera, Cameras
from pyspatial.errors import DataError, InputError
from pyspatial.geometry.poses import compose, invert
from pyspatial.schema import Poses
from pyspatial.thresholds import MIN_SHARED_VIEW

DEPTH, COLOR, MASK = "depth", "color", "mask"
"""The sensors of a posed dataset."""
LEFT, RIGHT, IMU = "cam0", "cam1", "imu0"
"""Those of a robot's recording, by Kalibr's names."""


@dataclass(frozen=True, eq=False)
class Sensor:
    cameras: Cameras = field(default_factory=Cameras)
    """One, or one for each pose of the dataset's trajectory."""
    sensor_from_body: Poses | None = None
    """None where it is not known."""
    time_offset_s: float = 0.0
    """t_body = t_sensor + time_offset_s. In a calibration, the body's clock is the IMU's."""
    noise: Mapping[str, float] = field(default_factory=dict)
    """An IMU's, by Kalibr's names."""


@dataclass(frozen=True, eq=False)
class Rig:
    sensors: Mapping[str, Sensor] = field(default_factory=dict)
    contradictions: tuple[str, ...] = ()
    """A message for each thing that its calibration says in two ways that disagree. `check` reports them."""

    def __getitem__(self, name: str) -> Sensor:
        """Of a sensor that is not listed, nothing is known."""
        return self.sensors.get(name, Sensor())

    @property
    def cameras(self) -> dict[str, Camera]:
        """The calibrated cameras by name. Of one that changes over time, its first state."""
        return {name: camera for name, sensor in self.sensors.items() if (camera := sensor.cameras.at(0))}

    def overlap(self, a: str, b: str) -> bool:
        """Whether two cameras are calibrated, placed, and see enough of the same to be a stereo pair."""
        cameras, b_from_a = self.cameras, self.a_from_b(b, a)
        if a not in cameras or b not in cameras or b_from_a is None:
            return False
        shares = cameras[a].shared_view(cameras[b], b_from_a), cameras[b].shared_view(cameras[a], invert(b_from_a))
        return max(shares) >= MIN_SHARED_VIEW

    def require_consistent(self) -> "Rig":
        """For a caller that writes it again, which would hide the choice between the two."""
        if self.contradictions:
            raise DataError(self.contradictions[0], "calibration-contradiction")
        return self

    def require(self, a: str, b: str) -> Poses:
        """`a_from_b`, for a caller that cannot do without it."""
        if (pose := self.a_from_b(a, b)) is None:
            raise InputError(
                f"The calibration has no transform between {a} and {b}. Give --calibration a camchain with "
                f"{'T_cam_imu' if IMU in (a, b) else 'T_cn_cnm1'}.",
                "bad-calibration",
            )
        return pose

    def a_from_b(self, a: str, b: str) -> Poses | None:
        """The transform from sensor `b`'s frame to sensor `a`'s, if both are placed."""
        a_from_body, b_from_body = self[a].sensor_from_body, self[b].sensor_from_body
        return None if a_from_body is None or b_from_body is None else compose(a_from_body, invert(b_from_body))
