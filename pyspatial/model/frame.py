"""One moment of a dataset."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pyspatial.cameras import Camera
from pyspatial.schema import Bools, Float32s, Floats, Poses, Rgb


class ColorView(NamedTuple):
    """A frame's picture, not yet decoded."""

    read: Callable[[], Rgb]
    camera: Camera | None
    world_from_color: Poses | None


@dataclass(frozen=True)
class Frame:
    """What the dataset does not have is None. The picture is read when it is first asked for."""

    frame: int
    timestamp_ns: int | None
    depth: Float32s | None
    """(H, W) view-space Z in the poses' unit. Sky, a viewmodel and invalid pixels are NaN."""
    intrinsics: Floats | None
    """fx fy cx cy, in the pixels of the depth map or, without one, of the picture."""
    world_from_cam: Poses | None
    dynamic_mask: Bools | None = None
    """(H, W), true on what moves."""
    camera: Camera | None = None
    """The intrinsics with their distortion and size."""
    find_picture: Callable[[], ColorView | None] | None = field(default=None, repr=False, compare=False)

    @cached_property
    def color(self) -> Rgb | None:
        """(H, W, 3) uint8 RGB, at its own size."""
        # Pillow's arrays are read-only, which torch warns of and an augmentation in place fails on.
        return self._picture and np.require(self._picture.read(), requirements="W")

    @property
    def color_camera(self) -> Camera | None:
        return self._picture and self._picture.camera

    @property
    def color_intrinsics(self) -> Floats | None:
        """fx fy cx cy, in the pixels of `color`."""
        return np.array(self.color_camera.intrinsics) if self.color_camera else None

    @property
    def world_from_color(self) -> Poses | None:
        """It differs from `world_from_cam` where colour has a camera or a clock of its own."""
        return self._picture and self._picture.world_from_color

    @cached_property
    def _picture(self) -> ColorView | None:
        return self.find_picture() if self.find_picture else None

    def __getstate__(self) -> dict[str, Any]:
        """Without the dataset, which a loader's worker would otherwise send along with every frame."""
        return {"_picture": self._picture, **vars(self), "find_picture": None}
