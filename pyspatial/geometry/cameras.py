"""Cameras with distortion: points to pixels, and pixels to rays."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pyspatial import _native
from pyspatial.errors import InputError
from pyspatial.schema import Floats

COEFFICIENTS = {"radtan": ("k1", "k2", "p1", "p2", "k3"), "kannala_brandt": ("k1", "k2", "k3", "k4")}


@dataclass(frozen=True)
class Camera:
    """A pinhole with radial-tangential distortion (`radtan`), or a fisheye (`kannala_brandt`)."""

    model: str
    intrinsics: tuple[float, ...]
    """fx fy cx cy, in pixels."""
    distortion: tuple[float, ...]
    """k1 k2 p1 p2 k3, or k1 k2 k3 k4."""
    size: tuple[int, int]
    """Width and height."""

    def __post_init__(self) -> None:
        if self.model not in COEFFICIENTS:
            raise InputError(f"The camera model {self.model!r} is not supported. Use radtan or kannala_brandt.")
        names = COEFFICIENTS[self.model]
        if len(self.distortion) != len(names) or not np.isfinite(self.distortion).all():
            raise InputError(f"Expected the {self.model} coefficients {' '.join(names)}, got {self.distortion}.")
        if len(self.intrinsics) != 4 or not np.isfinite(self.intrinsics).all() or min(self.intrinsics[:2]) <= 0:
            raise InputError(f"Expected fx fy cx cy with positive focal lengths, got {self.intrinsics}.")

    def project(self, points_in_cam: ArrayLike) -> Floats:
        """The (..., 2) pixels of (..., 3) points: NaN behind a pinhole, or where the distortion folds back."""
        return self._map(_native.lens_project, points_in_cam, 3, 2)

    def unproject(self, pixels: ArrayLike) -> Floats:
        """The (..., 3) unit rays through (..., 2) pixels: NaN where no ray lands."""
        return self._map(_native.lens_unproject, pixels, 2, 3)

    def _map(self, kernel: Callable[..., None], rows: ArrayLike, width: int, out_width: int) -> Floats:
        rows = np.asarray(rows, np.float64, order="C")
        if rows.shape[-1:] != (width,):
            raise InputError(f"Expected an array of shape (..., {width}), got {rows.shape}.")
        out = np.empty((*rows.shape[:-1], out_width))
        kernel((self.model, self.intrinsics, self.distortion), rows, out)
        return out
