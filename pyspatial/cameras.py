"""Cameras with distortion: points to pixels, and pixels to rays."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyspatial import _native
from pyspatial.errors import InputError
from pyspatial.geometry.pinhole import CENTRE_TO_CORNER, intrinsics_from_fractions, resize_intrinsics
from pyspatial.geometry.poses import pose_to_matrix
from pyspatial.schema import Floats, Ints, Poses

COEFFICIENTS = {
    "radtan": ("k1", "k2", "p1", "p2", "k3"),
    "rational": ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6"),
    "kannala_brandt": ("k1", "k2", "k3", "k4"),
    "double_sphere": ("xi", "alpha"),
    "eucm": ("alpha", "beta"),
    "mei": ("xi", "k1", "k2", "p1", "p2"),
}
_GRID_SIDE = 48


@dataclass(frozen=True)
class Camera:
    """A pinhole with radial-tangential distortion (`radtan`, `rational`), or one of four models of a fisheye."""

    model: str
    intrinsics: tuple[float, ...]
    """fx fy cx cy, in pixels. `mei` calls the first two gamma."""
    distortion: tuple[float, ...]
    """In the order of `COEFFICIENTS`."""
    size: tuple[int, int]
    """Width and height."""

    def __post_init__(self) -> None:
        if self.model not in COEFFICIENTS:
            raise InputError(f"The camera model {self.model!r} is not supported. Use {', '.join(COEFFICIENTS)}.")
        names = COEFFICIENTS[self.model]
        if len(self.distortion) != len(names) or not np.isfinite(self.distortion).all():
            raise InputError(f"Expected the {self.model} coefficients {' '.join(names)}, got {self.distortion}.")
        if len(self.intrinsics) != 4 or not np.isfinite(self.intrinsics).all() or min(self.intrinsics[:2]) <= 0:
            raise InputError(f"Expected fx fy cx cy with positive focal lengths, got {self.intrinsics}.")
        named = dict(zip(names, self.distortion, strict=True))
        if named.get("xi", 0) <= -1 or not 0 <= named.get("alpha", 0) <= 1 or named.get("beta", 1) <= 0:
            raise InputError(f"Expected xi above -1, alpha from 0 to 1 and a positive beta, got {named}.")

    def project(self, points_in_cam: ArrayLike) -> Floats:
        """The (..., 2) pixels of (..., 3) points: NaN behind a pinhole, or where the distortion folds back."""
        return self._map(_native.lens_project, points_in_cam, 3, 2)

    def unproject(self, pixels: ArrayLike) -> Floats:
        """The (..., 3) unit rays through (..., 2) pixels: NaN where no ray lands."""
        return self._map(_native.lens_unproject, pixels, 2, 3)

    def sample_view(self, within_deg: float) -> tuple[Floats, Floats]:
        """A grid of pixels over the picture and their rays, of those at most `within_deg` off the axis."""
        columns, rows = (np.linspace(0, side - 1, _GRID_SIDE) for side in self.size)
        pixels = np.stack(np.meshgrid(columns, rows), axis=-1).reshape(-1, 2)
        rays = self.unproject(pixels)
        seen = rays[:, 2] >= np.cos(np.radians(within_deg))
        return pixels[seen], rays[seen]

    def shared_view(self, other: "Camera", other_from_self: Poses) -> float:
        """The share of this picture that `other` sees too, of a far scene.

        Only what lies in front of both counts: fisheyes that stand back to back meet at their rims, to no use.
        """
        rays = self.sample_view(90)[1] @ pose_to_matrix(other_from_self)[:3, :3].T
        pixels = other.project(rays) + 0.5
        shared = (rays[:, 2] > 0) & ((pixels >= 0) & (pixels <= other.size)).all(axis=1)
        return float(shared.sum() / max(len(shared), 1))

    def _map(self, kernel: Callable[..., None], rows: ArrayLike, width: int, out_width: int) -> Floats:
        rows = np.asarray(rows, np.float64, order="C")
        if rows.shape[-1:] != (width,):
            raise InputError(f"Expected an array of shape (..., {width}), got {rows.shape}.")
        out = np.empty((*rows.shape[:-1], out_width))
        kernel((self.model, self.intrinsics, self.distortion), rows, out)
        return out


@dataclass(frozen=True, eq=False)
class Cameras:
    """A camera for each sample of a stream or pose of a trajectory. What is not known is None."""

    intrinsics: Floats | None = None
    """(N, 4): fx fy cx cy in pixels, unless they are `fractions`."""
    size: Ints | None = None
    """(N, 2): the width and height of the raster that the intrinsics are for."""
    model: str | None = None
    """Of the distortion. One that is not in `COEFFICIENTS` keeps its maker's name, and has no coefficients."""
    distortion: Floats | None = None
    fractions: bool = False
    """The intrinsics are divided by a width and height that are not known, and count from the corner."""

    @classmethod
    def of(cls, camera: Camera) -> "Cameras":
        return cls(np.array([camera.intrinsics]), np.array([camera.size]), camera.model, np.array([camera.distortion]))

    @property
    def is_distorted(self) -> bool:
        if self.distortion is None:
            return self.model is not None
        return self.model != "radtan" or bool(self.distortion.any())

    def at(self, row: int) -> Camera | None:
        """None unless all of it is known."""
        if self.intrinsics is None or self.size is None or (self.model and self.distortion is None):
            return None
        distortion = (0.0,) * 5 if self.distortion is None else tuple(self.distortion[row].tolist())
        width, height = self.size[row].tolist()
        return Camera(self.model or "radtan", tuple(self.intrinsics[row].tolist()), distortion, (width, height))

    def take(self, rows: Ints | slice) -> "Cameras":
        arrays: dict[str, Any] = {name: part[rows] for name, part in vars(self).items() if isinstance(part, np.ndarray)}
        return replace(self, **arrays)

    def resized(self, size: ArrayLike) -> "Cameras":
        """For the same view on a raster of this width and height. Pixels of an unknown raster are taken as its."""
        known = self.size if self.intrinsics is None else self.intrinsics
        if known is None:
            return self
        intrinsics, sizes = self.intrinsics, np.broadcast_to(np.asarray(size, np.int64), (len(known), 2)).copy()
        if intrinsics is not None and self.fractions:
            intrinsics = intrinsics_from_fractions(intrinsics, sizes)
        elif intrinsics is not None and self.size is not None and (sizes != self.size).any():
            intrinsics = resize_intrinsics(intrinsics, sizes / self.size)
        return replace(self, intrinsics=intrinsics, size=sizes, fractions=False)

    def from_corner(self) -> Floats | None:
        """`fx fy cx cy` in pixels from the raster's corner, as COLMAP and nerfstudio count."""
        if self.fractions:
            raise _unknown_size("pixels", "fractions")
        return None if self.intrinsics is None else self.intrinsics + CENTRE_TO_CORNER

    def as_fractions(self) -> Floats:
        if self.intrinsics is None:
            raise InputError(
                "This format needs intrinsics, and the source has none. Give --intrinsics and --size WxH.",
                "missing-intrinsics",
            )
        if self.fractions:
            return self.intrinsics
        if self.size is None:
            raise _unknown_size("fractions", "pixels")
        return (self.intrinsics + CENTRE_TO_CORNER) / np.tile(self.size, 2)


def _unknown_size(wanted: str, given: str) -> InputError:
    return InputError(
        f"This format holds intrinsics in {wanted}, and the source gives {given} of an image of unknown size. "
        "Give --size WxH.",
        "missing-size",
    )
