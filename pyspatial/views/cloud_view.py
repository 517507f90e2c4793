"""Views of a fused scene, with the camera and its path drawn in."""

import math

import numpy as np
from PIL import Image, ImageDraw

from pyspatial.geometry.poses import compose, matrix_to_pose, pose_to_matrix
from pyspatial.report.drawing import ACCENT, BACKGROUND, INK, PANEL
from pyspatial.schema import Floats, Poses, Rgb
from pyspatial.spans import spread
from pyspatial.views.scene import Scene

_PITCH_RAD = math.radians(34)
_FOCAL_PER_HEIGHT = 1.1
_PATH_STOPS = 400
_STEADYING_MAPS = 30
_WIRE_ORDER = [0, 1, 2, 0, 3, 4, 0, 1, 4, 3, 2]


class CloudView:
    """Looks down on the scene from behind the camera that made it."""

    def __init__(self, scene: Scene, world_from_cam: Poses, size: tuple[int, int]) -> None:
        self._cloud, self._size = scene.cloud, size
        self._cameras = pose_to_matrix(compose(scene.scene_from_world, world_from_cam))
        focal = _FOCAL_PER_HEIGHT * size[1]
        self._intrinsics = [focal, focal, (size[0] - 1) / 2, (size[1] - 1) / 2]
        # Where a camera looks straight down or up, its x axis still tells its heading.
        right = self._cameras[:, :3, 0]
        self._headings_rad = _steadied(np.unwrap(np.arctan2(-right[:, 2], right[:, 0])))
        self._centres = np.column_stack([_steadied(axis) for axis in self._cameras[:, :3, 3].T])

    def following(self, index: int, near: float, reach: float) -> Image.Image:
        """What the maps up to `index` have seen, if their depth lies from `near` to `reach`."""
        right, _, forward = _viewer_axes(self._headings_rad[index]).T
        target = self._centres[index] + (0.1 * reach + 0.8 * near) * np.cross([0, 1, 0], right)
        eye = target - (1.8 * reach - near) * forward
        return self._draw(index, self._headings_rad[index], eye, 3.6 * reach)

    def whole(self, positions: Floats) -> Image.Image:
        """All that was seen, framed around these positions."""
        low, high = positions.min(axis=0), positions.max(axis=0)
        distance = 1.05 * float(np.linalg.norm(high - low)) or 1.0
        eye = (low + high) / 2 - distance * _viewer_axes(self._headings_rad[0])[:, 2]
        return self._draw(len(self._cameras) - 1, self._headings_rad[0], eye, 3 * distance)

    def _draw(self, index: int, heading_rad: float, eye: Floats, far: float) -> Image.Image:
        axes = _viewer_axes(heading_rad)
        rgb = np.empty((*self._size[::-1], 3), np.uint8)
        viewer = matrix_to_pose(np.column_stack([axes, eye])).tolist()
        self._cloud.render(self._intrinsics, viewer, far, index, PANEL, rgb)
        image = Image.fromarray(rgb)

        stops = spread(range(index + 1), _PATH_STOPS)
        corners = np.array([[0, 0, 0], [-1, -0.56, 1], [1, -0.56, 1], [1, 0.56, 1], [-1, 0.56, 1]]) * far / 55
        frustum = corners[_WIRE_ORDER] @ self._cameras[index, :3, :3].T + self._cameras[index, :3, 3]
        for points, colour, width in [(self._cameras[stops, :3, 3], ACCENT, 3), (frustum, INK, 2)]:
            _stroke(image, self._visible_runs((points - eye) @ axes, far), colour, width)
        return image

    def _visible_runs(self, in_viewer: Floats, far: float) -> list[Floats]:
        is_visible = (in_viewer[:, 2] > far / 50) & (in_viewer[:, 2] < far)
        focal, _, *centre = self._intrinsics
        runs = np.split(np.arange(len(in_viewer)), np.flatnonzero(np.diff(is_visible)) + 1)
        return [focal * in_viewer[run, :2] / in_viewer[run, 2:] + centre for run in runs if is_visible[run[0]]]


def overview(scene: Scene, world_from_cam: Poses) -> Rgb:
    view = CloudView(scene, world_from_cam, (928, 620))
    return np.asarray(view.whole(np.percentile(scene.points()[0], [1, 99], axis=0)))


def _stroke(image: Image.Image, runs_px: list[Floats], colour: tuple[int, int, int], width: int) -> None:
    """Lines with a dark rim. Pillow's are jagged, so they are drawn at twice the size."""
    if not runs_px:
        return
    points = np.vstack(runs_px)
    low = (points.min(axis=0) - 2 * width).clip(0, image.size).astype(int)
    size = (points.max(axis=0) + 2 * width).clip(0, image.size).astype(int) - low
    if not size.all():
        return
    for paint, thickness in [(BACKGROUND, 2 * width + 3), (colour, 2 * width)]:
        mask = Image.new("L", tuple((2 * size).tolist()))
        for run in runs_px:
            ImageDraw.Draw(mask).line((2 * (run - low)).ravel().tolist(), 255, thickness)
        image.paste(paint, tuple(low.tolist()), mask.reduce(2))


def _viewer_axes(heading_rad: float) -> Floats:
    """The columns are right, down and forward. At heading 0, right is +X."""
    right = np.array([math.cos(heading_rad), 0, -math.sin(heading_rad)])
    forward = math.cos(_PITCH_RAD) * np.cross([0, 1, 0], right) - [0, math.sin(_PITCH_RAD), 0]
    return np.column_stack([right, np.cross(forward, right), forward])


def _steadied(values: Floats) -> Floats:
    window = np.hanning(4 * _STEADYING_MAPS + 1)
    return np.convolve(np.pad(values, 2 * _STEADYING_MAPS, "edge"), window / window.sum(), "valid")
