"""A dataset's frames as models take them: one pinhole each, with picture, depth and mask on its raster."""

from collections.abc import Iterator, Sequence

import numpy as np

from pyspatial import _native
from pyspatial.cameras import Camera
from pyspatial.errors import DataError, InputError
from pyspatial.geometry.poses import relative
from pyspatial.io.picture import Size
from pyspatial.io.pictures import PictureFiles, picture_size
from pyspatial.model.frame_sequence import FrameSequence
from pyspatial.model.resampling import (
    DISTANT,
    Resampler,
    is_same_place,
    known_camera,
    pinhole_for,
    register_depth,
    resampler,
)
from pyspatial.model.rig import MASK
from pyspatial.schema import Bools, Float32s, Floats, Ints, Poses, Rgb

MAX_SIDE = 8192
_ROUNDING_PX = 2
"""Pictures of several sizes that were scaled alike are each rounded, and so is the scale taken from the first."""


class Registered:
    """The pinhole stands where the colour camera does, if there is one. Indices are those of the dataset's frames."""

    def __init__(self, dataset: FrameSequence, size: Size | None = None) -> None:
        if dataset.non_trainable:
            raise InputError(
                f"{dataset.root}: is flagged non_trainable, so it may not be used to train or evaluate a model.",
                "non-trainable",
            )
        self.dataset, self.size = dataset, None if size is None else require_size(size)
        color = dataset.color_stream
        self.pictures = color.store if color else None
        self.has_depth, self.has_masks = dataset.depth_stream is not None, dataset.stream(MASK) is not None
        self.rows: Ints = dataset.color_rows
        self.world_from_cam: Poses = dataset.poses_of(color)[self.rows] if color else dataset.world_from_cam
        self.is_whole: Bools = ~np.isnan(self.world_from_cam[:, 6]) & ((self.rows >= 0) | (color is None))
        """The frames that have a pose, and a picture if any has."""
        if not ((color or self.has_depth) and self.is_whole.any()):
            raise DataError(
                f"{dataset.root}: has no picture or depth map with a pose. `pyspatial check` says what is missing.",
                "no-frames",
            )
        self._stored = dataset.cameras_of(color).take(self.rows) if color else dataset.cameras
        self._cam_from_depth = relative(self.world_from_cam, dataset.world_from_cam)
        self.camera(int(self.is_whole.argmax()))  # An unusable camera is refused here, not in a loader's worker.

    def camera(self, index: int) -> Camera:
        return pinhole_for(self._stored_camera(index), self.size)

    def intrinsics(self, indices: Sequence[int]) -> Floats:
        return np.array([self.camera(index).intrinsics for index in indices])

    def resampler(self, index: int) -> Resampler:
        """From the stored picture."""
        return resampler(self._stored_camera(index), self.camera(index))

    def require_raster(self, index: int) -> None:
        """A picture file that was cut, turned or scaled on its own must not be stretched over its camera's view."""
        if not isinstance(self.pictures, PictureFiles):
            return
        path, (width, height) = self.pictures.paths[self.rows[index]], self._stored_camera(index).size
        if abs(np.subtract(size := picture_size(path), (width, height))).max() > _ROUNDING_PX:
            raise InputError(
                f"{path}: is {size[0]}×{size[1]}, where its camera and the first picture make it {width}×{height}. "
                "Restore the one of the two that was changed.",
                "picture-size",
            )

    def colors(self, indices: Sequence[int]) -> Iterator[Rgb]:
        """Of ascending frames, in one pass over a video."""
        assert self.pictures
        for index in indices:
            self.require_raster(index)
        changes = list(map(self.resampler, indices))
        size = max(change.reading_size for change in changes)
        return map(Resampler.color, changes, self.pictures.read(self.rows[list(indices)].tolist(), size))

    def depths(self, indices: Sequence[int]) -> Float32s:
        """Of frames of one size, stacked."""
        changes = {resampler(self.dataset.camera(index), self.camera(index)) for index in indices}
        if len(changes) == 1 and is_same_place(self._cam_from_depth[list(indices)]):
            out = np.empty((len(indices), *(pixels := changes.pop().pixels).shape), np.float32)
            if not _native.pick_from_maps(self.dataset.maps, list(indices), pixels, out, lambda _: None):
                return out
        return np.stack([self.depth(index) for index in indices])

    def depth(self, index: int) -> Float32s:
        return self._moved(index, self.dataset.depth(index))

    def mask(self, index: int) -> Bools | None:
        """True on what moves."""
        if is_same_place(self._cam_from_depth[index]) or not self.has_depth:
            return self.dataset.dynamic_mask(index, self.camera(index))
        if (moves := self.dataset.dynamic_mask(index)) is None:
            return None
        z = np.where(moves, self.dataset.depth(index), np.float32("nan"))
        # Depth often fails on what moves, and those pixels move all the same.
        z[moves & np.isnan(z)] = np.nanmedian(z) if np.isfinite(z).any() else DISTANT
        return np.isfinite(self._moved(index, z))

    def _moved(self, index: int, z: Float32s) -> Float32s:
        own, cam_from_depth = self.dataset.camera(index), self._cam_from_depth[index]
        if is_same_place(cam_from_depth):
            return resampler(own, self.camera(index)).depth(z)
        return register_depth(z, own, cam_from_depth, self.camera(index))

    def _stored_camera(self, index: int) -> Camera:
        return known_camera(self._stored, index, self.dataset.root)


def require_size(size: Size) -> Size:
    sides = np.asarray(size)
    if sides.shape != (2,) or sides.dtype.kind not in "iu" or sides.min() < 1 or sides.max() > MAX_SIDE:
        raise InputError(f"Expected a width and a height from 1 to {MAX_SIDE:,} pixels, got {size}.", "bad-option")
    return int(sides[0]), int(sides[1])
