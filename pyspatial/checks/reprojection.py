"""Pictures laid over one depth map's points, and how alike they then look."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pyspatial import _native
from pyspatial.checks.picture_pairs import Views
from pyspatial.diagnosis.tracking import pyramid
from pyspatial.geometry.poses import relative
from pyspatial.io.picture import Gray
from pyspatial.model.resampling import pinhole, register_depth
from pyspatial.schema import Float32s, Poses
from pyspatial.thresholds import CHANGED_DEPTH, LEAST_TEXTURE


class DepthView(NamedTuple):
    """A small pinhole map."""

    z: Float32s
    intrinsics: list[float]
    world_from_cam: Poses


class Match(NamedTuple):
    """Dissimilarity over tiles: 1 − the correlation of two pictures' detail. NaN if too little could be compared."""

    static: float = np.nan
    """The lower quartile, which things that move leave alone."""
    mean: float = np.nan


@dataclass(frozen=True)
class Scene:
    """One map's points, and the views that see them."""

    depth: DepthView
    views: Views

    def confirmed_by(self, others: Iterable[DepthView | None]) -> Scene:
        """Less those that other maps show to have moved, or to be hidden."""
        z, intrinsics, world_from_cam = self.depth._replace(z=self.depth.z.copy())
        for other in filter(None, others):
            other_from_cam = relative(other.world_from_cam, world_from_cam).tolist()
            _native.drop_changed(z, other.z, [intrinsics, other.intrinsics], other_from_cam, CHANGED_DEPTH)
        return Scene(DepthView(z, intrinsics, world_from_cam), self.views)

    def depth_seen_from(self, index: int) -> Float32s:
        z, intrinsics, world_from_cam = self.depth
        cam_from_depth = relative(self.views.world_from_cam[index], world_from_cam)
        camera = pinhole(np.array(intrinsics), (z.shape[1], z.shape[0]))
        return register_depth(z, camera, cam_from_depth, self.views.camera(index))

    def drape(self, picture: Gray, index: int, zoom: float = 1) -> Float32s:
        """Each point's brightness in a picture, if that was taken with the pose and camera of view `index`."""
        assert self.views.cameras.intrinsics is not None
        cam_from_depth = relative(self.views.world_from_cam[index], self.depth.world_from_cam).tolist()
        intrinsics = self.views.cameras.intrinsics[index] * [zoom, zoom, 1, 1]
        return pyramid(picture).drape(*self.depth[:2], cam_from_depth, intrinsics.tolist())

    def match(self, ends: tuple[int, int], pictures: Mapping[int, Gray], lag: int = 0, zoom: float = 1) -> Match:
        """Of two views, if each one's picture came `lag` views late, at `zoom` times its focal length."""
        if any(end + lag not in pictures for end in ends):
            return Match()
        return match(*(self.drape(pictures[end + lag], end, zoom) for end in ends))


def match(first: Float32s, second: Float32s) -> Match:
    tiles = _native.compare_tiles(first, second)
    errors, say = tiles[np.argsort(tiles[:, 0])].T
    total = np.cumsum(say)
    if total[-1] < LEAST_TEXTURE * len(tiles):
        return Match()
    return Match(float(errors[np.searchsorted(total, total[-1] / 4)]), float(errors @ say / total[-1]))
