"""Pictures, masks and depth from any camera on a pinhole raster, and from one camera in another.

Colour is filtered. Depth and masks take the nearest stored pixel, so nothing is blended across an edge.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from pyspatial import _native
from pyspatial.cameras import Camera, Cameras
from pyspatial.errors import InputError
from pyspatial.geometry.pinhole import CENTRE_TO_CORNER, backproject, resize_intrinsics
from pyspatial.io.picture import Size, scale_picture
from pyspatial.schema import Bools, Float32s, Floats, Poses, Rgb

_OUTSIDE = np.iinfo(np.uint32).max
_ZOOMS = 1.005 ** np.arange(280)
"""Up to four times."""
DISTANT = 1e6
"""Stands in for the depth of sky and holes."""


def pinhole(intrinsics: Floats, size: Size) -> Camera:
    return Camera("radtan", tuple(intrinsics.tolist()), (0.0,) * 5, size)


def is_pinhole(camera: Camera) -> bool:
    return not Cameras.of(camera).is_distorted


def is_same_place(a_from_b: Poses) -> bool:
    """But for rounding."""
    return bool(abs(a_from_b[..., :6]).max() < 1e-8)


def known_camera(cameras: Cameras, row: int, place: object) -> Camera:
    if camera := cameras.at(row):
        return camera
    if cameras.intrinsics is None or cameras.size is None:
        raise InputError(
            f"{place}: holds no intrinsics, and they are never guessed. Give --intrinsics fx,fy,cx,cy.", "no-intrinsics"
        )
    raise InputError(
        f"{place}: its camera model {cameras.model} is not supported. Undistort it with the tool that calibrated it, "
        "such as `colmap image_undistorter`.",
        "unsupported-camera",
    )


def on_raster(camera: Camera, size: Size) -> Camera:
    """The same view, stretched to another raster."""
    if size == camera.size:
        return camera
    intrinsics = resize_intrinsics(camera.intrinsics, np.divide(size, camera.size))
    return replace(camera, intrinsics=tuple(intrinsics.tolist()), size=size)


def fitted(size: Size, long_side: int) -> Size:
    """The same shape, with at most this many pixels on its long side."""
    scale = min(long_side / max(size), 1)
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


@lru_cache(256)
def pinhole_for(camera: Camera, size: Size | None = None) -> Camera:
    """The camera without its distortion, scaled to cover `size` and cut about the centre.

    It keeps its focal length, unless that would leave blank pixels: then it zooms in until there are none.
    """
    intrinsics = np.array(camera.intrinsics)
    if not is_pinhole(camera):
        intrinsics[:2] *= _least_zoom(camera)
    if size is None or size == camera.size:
        return pinhole(intrinsics, camera.size)
    scale = max(np.divide(size, camera.size))
    intrinsics = resize_intrinsics(intrinsics, (scale, scale))
    intrinsics[2:] -= (scale * np.array(camera.size) - size) / 2
    return pinhole(intrinsics, size)


def _least_zoom(camera: Camera) -> float:
    last, along = np.array(camera.size) - 1, np.linspace(0, 1, 65)
    border = np.concatenate(
        [np.stack(np.broadcast_arrays(along, end), -1)[:, ::way] for end in (0, 1) for way in (1, -1)]
    )
    on_plane = (border * last - camera.intrinsics[2:]) / camera.intrinsics[:2]
    for zoom in _ZOOMS:
        pixels = camera.project(np.column_stack([on_plane, np.full(len(on_plane), zoom)]))
        if ((pixels >= -0.5) & (pixels <= last + 0.5)).all():
            return float(zoom)
    raise InputError(
        f"The distortion {camera.distortion} folds back inside the {camera.size[0]}×{camera.size[1]} picture, so no "
        "pinhole camera shows its view. Check the coefficients' order, and the size that the intrinsics are for.",
        "bad-distortion",
    )


@dataclass(frozen=True)
class Resampler:
    """From a camera to a pinhole that stands in its place. `resampler` makes one."""

    source: Camera
    target: Camera

    @cached_property
    def changes_nothing(self) -> bool:
        return self.source.size == self.target.size and self.is_whole_view()

    def is_whole_view(self, within_px: float = 1e-6) -> bool:
        """Whether the target is the source stretched, to within this many of the source's pixels."""
        return self._corners is not None and abs(self._corners - [(0, 0), self.source.size]).max() < within_px

    @cached_property
    def reading_size(self) -> Size:
        """The smallest raster to which a decoder may scale the source's pictures before `color` gets them."""
        if self.is_whole_view():
            return min(self.target.size, self.source.size)
        # A picture that is filtered twice stays sharp if the first raster is the finer one.
        scale = 1.5 * max(np.divide(self.target.intrinsics[:2], self.source.intrinsics[:2]))
        return fitted(self.source.size, math.ceil(scale * max(self.source.size)))

    def color(self, rgb: Rgb) -> Rgb:
        """`rgb` shows the source's whole view, on any raster. What it does not show is black."""
        if self._window is not None:
            return scale_picture(rgb, self.target.size, self._window)
        return _sample(scale_picture(rgb, self.reading_size), self._places)

    def depth(self, z: Float32s) -> Float32s:
        """`z` is on the source's raster. What it does not show is NaN."""
        if self.changes_nothing:
            return z
        _native.pick_pixels(np.ascontiguousarray(z), self.pixels, out := np.empty(self.pixels.shape, np.float32))
        return out

    def mask(self, mask: Bools) -> Bools:
        """`mask` shows the source's whole view, on any raster."""
        stored = resampler(on_raster(self.source, (mask.shape[1], mask.shape[0])), self.target)
        return stored.depth(mask.astype(np.float32)) > 0

    @cached_property
    def pixels(self) -> NDArray[np.uint32]:
        """The flat index of the source's nearest pixel for each of the target's, or one past all of them."""
        # The nudge settles a tie the same way at every pixel, whatever the rounding.
        u, v = (np.floor(at + 0.5 + 1e-6) for at in self._landings(self.source))
        width, height = self.source.size
        u, v = np.where((u >= 0) & (u < width), u, np.inf), np.where((v >= 0) & (v < height), v, np.inf)
        return np.minimum(v * width + u, _OUTSIDE).astype(np.uint32)

    @cached_property
    def _places(self) -> Float32s:
        return np.stack(np.broadcast_arrays(*self._landings(on_raster(self.source, self.reading_size))), -1, dtype="f4")

    def _landings(self, camera: Camera) -> tuple[Floats, Floats]:
        """The column and row in `camera` of each of the target's pixels, as arrays that broadcast."""
        (fx, fy, cx, cy), (width, height) = self.target.intrinsics, self.target.size
        x, y = (np.arange(width) - cx) / fx, (np.arange(height)[:, None] - cy) / fy
        if is_pinhole(camera):
            fx, fy, cx, cy = camera.intrinsics
            return x * fx + cx, y * fy + cy
        places = camera.project(np.stack(np.broadcast_arrays(x, y, 1.0), -1))
        return places[..., 0], places[..., 1]

    @cached_property
    def _corners(self) -> Floats | None:
        """Where the target's first and last corner lie in the source, from its corner, if it does not distort."""
        if not is_pinhole(self.source):
            return None
        source, target = (camera.intrinsics + CENTRE_TO_CORNER for camera in (self.source, self.target))
        return (np.array([(0, 0), self.target.size]) - target[2:]) / target[:2] * source[:2] + source[2:]

    @cached_property
    def _window(self) -> Floats | None:
        """Those corners as fractions, if they are inside the source."""
        window = None if self._corners is None else np.round(self._corners / self.source.size, 9)
        return window if window is not None and ((window >= 0) & (window <= 1)).all() else None


resampler = lru_cache(8)(Resampler)
"""Frames mostly share their cameras, and so the tables."""


def register_depth(z: Float32s, camera: Camera, target_from_cam: Poses, target: Camera) -> Float32s:
    """A pinhole's depth as another pinhole sees it: the nearest surface wins, and what was hidden is NaN."""
    # The warp has one raster for both. It holds the target's, and keeps the detail that a narrower target shows.
    needed = np.multiply(camera.size, np.minimum(np.divide(target.intrinsics[:2], camera.intrinsics[:2]), 1))
    width, height = np.maximum(np.rint(needed), target.size).astype(int).tolist()
    stretched = on_raster(camera, (width, height))
    z = resampler(camera, stretched).depth(z)
    unused, out = np.zeros((*z.shape, 3), np.uint8), np.empty((1, *z.shape), np.float32)
    pose, intrinsics = np.array([target_from_cam]), np.array([target.intrinsics])
    _native.warp_views(unused, z, list(stretched.intrinsics), pose, intrinsics, np.empty_like(unused[None]), out)
    return out[0, : target.size[1], : target.size[0]]


def register_color(rgb: Rgb, camera: Camera, color_from_depth: Poses, z: Float32s, target: Camera) -> Rgb:
    """The colour of each pixel of `z`, the depth of the pinhole `target`. `rgb` is `camera`'s view, on any raster."""
    rgb = scale_picture(rgb, size := Resampler(camera, target).reading_size)
    points = backproject(np.where(z > 0, z, np.float32(DISTANT)), target.intrinsics, color_from_depth)
    return _sample(rgb, on_raster(camera, size).project(points).astype(np.float32))


def _sample(rgb: Rgb, places: Float32s) -> Rgb:
    _native.sample_picture(np.ascontiguousarray(rgb), places, out := np.empty((*places.shape[:2], 3), np.uint8))
    return out
