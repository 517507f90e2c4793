"""A dataset's pictures on the pixels of its depth, whatever camera took them. `Registered` goes the other way."""

from collections.abc import Iterator

import numpy as np

from pyspatial.cameras import Camera
from pyspatial.errors import InputError
from pyspatial.geometry.poses import relative
from pyspatial.io.picture import Size
from pyspatial.model.frame_sequence import FrameSequence
from pyspatial.model.resampling import is_same_place, known_camera, on_raster, register_color, resampler
from pyspatial.model.rig import COLOR, DEPTH
from pyspatial.schema import Bools, Ints, Rgb


class ColorOnDepth:
    """For a dataset that has both streams. Indices are those of its frames."""

    def __init__(self, dataset: FrameSequence) -> None:
        stream, rows = dataset.color_stream, dataset.color_rows
        assert stream
        self._dataset, self._pictures, self._cameras = dataset, stream.store, dataset.cameras_of(stream)
        self._color_from_depth = poses = relative(dataset.poses_of(stream)[rows], dataset.world_from_cam)
        poses[np.isnan(poses[:, 6]) | (rows < 0)] = dataset.rig.require(COLOR, DEPTH)
        self.is_registered = self._is_registered()
        """Whether each picture shows what its depth map does, to half a pixel."""

    def read(self, indices: Ints, rows: Ints, size: Size | None) -> Iterator[Rgb]:
        """The pictures at these rows, each on its frame's depth. What the colour camera misses is black."""
        if self.is_registered:
            return self._pictures.read(rows.tolist(), size)
        pictures = zip(self._pictures.read(rows.tolist()), indices.tolist(), strict=True)
        return (self._moved(rgb, index, size) for rgb, index in pictures)

    def is_seen(self, index: int, size: Size) -> Bools:
        """The pixels of a frame that lie in the colour camera's view."""
        return self._moved(np.full((1, 1, 3), 255, np.uint8), index, size)[..., 0] > 0

    def _is_registered(self) -> bool:
        dataset = self._dataset
        if not len(shown := np.flatnonzero(dataset.color_rows >= 0)):
            return True
        views = (resampler(dataset.camera(index), self._camera(index)) for index in shown[[0, -1]].tolist())
        is_straight = not (dataset.cameras.is_distorted or self._cameras.is_distorted)
        return is_straight and is_same_place(self._color_from_depth) and all(v.is_whole_view(0.5) for v in views)

    def _camera(self, index: int) -> Camera:
        return known_camera(self._cameras, int(self._dataset.color_rows[index]), self._dataset.root)

    def _moved(self, rgb: Rgb, index: int, size: Size | None) -> Rgb:
        own, color_from_depth = self._dataset.camera(index), self._color_from_depth[index]
        target = on_raster(own, size or own.size)
        if is_same_place(color_from_depth):
            return resampler(self._camera(index), target).color(rgb)
        try:
            z = resampler(own, target).depth(self._dataset.depth(index))
        except InputError:  # Whoever uses the map says so.
            z = np.zeros(target.size[::-1], np.float32)
        return register_color(rgb, self._camera(index), color_from_depth, z, target)
