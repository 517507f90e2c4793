"""A dataset's depth as one upright cloud."""

import math
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from pyspatial import _native
from pyspatial.errors import InputError
from pyspatial.geometry.poses import compose, matrix_to_pose
from pyspatial.geometry.upright import upright_from_world
from pyspatial.model.dataset import Dataset
from pyspatial.progress import track
from pyspatial.schema import Float32s, Floats, Poses, Rgb

MAX_VOXELS = 1 << 26
MAX_REACH_VOXELS = 1 << 20
"""From the middle of the camera's path. Further out, a float32 no longer tells places in a voxel apart."""
_PICTURES_A_BATCH = 32
_LEAST_PICTURE_WIDTH = 640
_WITNESS_EVERY = 4
_WITNESS_TURN_RAD = math.radians(15)
_LEAST_WITNESSES = 64


@dataclass(frozen=True)
class Scene:
    """Its frame is the dataset's world, turned so that +Y is up, and then moved by `-origin`."""

    cloud: _native.Cloud
    upright_from_world: Floats
    origin: Floats
    scene_from_world: Poses
    has_colour: bool
    moving_points: int | None
    unreadable: list[tuple[int, str]]

    def points(self) -> tuple[Float32s, Rgb, NDArray[np.uint32]]:
        """The positions, the colours, and the index of the first map that saw each."""
        count = len(self.cloud)
        arrays = np.empty((count, 3), np.float32), np.empty((count, 3), np.uint8), np.empty(count, np.uint32)
        self.cloud.copy_to(*arrays)
        return arrays


def empty_scene(dataset: Dataset) -> Scene:
    """For a path without depth."""
    turn = upright_from_world(dataset.world_from_cam, dataset.up)
    origin = turn @ dataset.world_from_cam[0, :3]
    scene_from_world = matrix_to_pose(np.column_stack([turn, -origin]))
    return Scene(_native.Volume(1, 1, MAX_VOXELS).take_cloud(), turn, origin, scene_from_world, False, None, [])


def fuse_scene(dataset: Dataset, voxel: float, far: float, *, keep_moving: bool, color: bool) -> Scene:
    turn = upright_from_world(dataset.world_from_cam, dataset.up)
    positions = dataset.world_from_cam[:, :3] @ turn.T
    focal, centre = dataset.intrinsics[:, :2], dataset.intrinsics[:, 2:]
    widest_slopes = (np.maximum(centre, dataset.size - centre) / focal).max(axis=0)
    longest_ray = far * math.hypot(1, *widest_slopes)
    if (reach := np.ptp(positions, axis=0).max() / 2 + longest_ray + voxel) > MAX_REACH_VOXELS * voxel:
        raise InputError(
            f"{dataset.profile.root}: the scene reaches {reach:.6g} from the middle of its path, and the limit is "
            f"{MAX_REACH_VOXELS:,} voxels of {voxel:g}. Give a larger --voxel or a smaller --far.",
            "too-large",
        )
    origin = np.round((positions.min(axis=0) + positions.max(axis=0)) / (2 * voxel)) * voxel
    scene_from_world = matrix_to_pose(np.column_stack([turn, -origin]))
    scene_from_cam = compose(scene_from_world, dataset.world_from_cam)
    has_colour = color and bool((dataset.color_rows >= 0).any())
    witnesses = [] if keep_moving else _witnesses(scene_from_cam, far)

    with track("Fusing", len(dataset) + len(witnesses)) as advance:
        volume = _native.Volume(voxel, far, MAX_VOXELS)
        if has_colour:
            with closing(_picture_batches(dataset, far / voxel)) as batches:
                unreadable = _fill(volume, dataset, scene_from_cam, batches, advance)
        else:
            unreadable = _fill(volume, dataset, scene_from_cam, [[None] * len(dataset)], advance)
        cloud = volume.take_cloud()
        all_points = len(cloud)
        cloud.drop_ghosts(dataset.maps, scene_from_cam, witnesses, far, advance)
    moving_points = None if keep_moving else all_points - len(cloud)
    return Scene(cloud, turn, origin, scene_from_world, has_colour, moving_points, unreadable)


def _fill(
    volume: _native.Volume,
    dataset: Dataset,
    scene_from_cam: Poses,
    batches: Iterable[Sequence[Rgb | None]],
    advance: Callable[[int], None],
) -> list[tuple[int, str]]:
    unreadable, first = [], 0
    for pictures in batches:
        try:
            unreadable += volume.add(dataset.maps, scene_from_cam, first, pictures, advance)
        except (ValueError, MemoryError) as error:
            limit = "this process's memory" if isinstance(error, MemoryError) else f"{MAX_VOXELS:,} voxels"
            raise InputError(
                f"{dataset.profile.root}: the scene is past the limit of {limit}. "
                "Give a larger --voxel or a smaller --far.",
                "too-large",
            ) from error
        first += len(pictures)
    return unreadable


def _picture_batches(dataset: Dataset, far_voxels: float) -> Generator[Sequence[Rgb | None], None, None]:
    """Pictures just large enough to give the furthest voxel a pixel. A batch is decoded while the last is fused."""
    width, height = dataset.size
    scale = min(1, max(far_voxels / dataset.intrinsics[:, 0].min(), _LEAST_PICTURE_WIDTH / width))
    pictures = dataset.colors(range(len(dataset)), (math.ceil(scale * width), math.ceil(scale * height)))

    def next_picture() -> Rgb | None:
        return None if (rgb := next(pictures)) is None else np.ascontiguousarray(rgb)

    decoder = ThreadPoolExecutor(1)
    decoding = (decoder.submit(next_picture) for _ in range(len(dataset)))
    try:
        pending = list(islice(decoding, _PICTURES_A_BATCH))
        while batch := [future.result() for future in pending]:
            pending = list(islice(decoding, _PICTURES_A_BATCH))
            yield batch
    finally:
        decoder.shutdown(cancel_futures=True)


def _witnesses(world_from_cam: Poses, far: float) -> list[int]:
    """The maps that are asked what they see through. One that nearly repeats the view before it adds little."""
    every = min(_WITNESS_EVERY, max(1, len(world_from_cam) // _LEAST_WITNESSES))
    poses, chosen = world_from_cam.tolist(), [0]
    for index, pose in enumerate(poses[1:], 1):
        last = poses[chosen[-1]]
        half_turn_cos = abs(sum(a * b for a, b in zip(pose[3:], last[3:], strict=True)))
        has_moved = math.dist(pose[:3], last[:3]) > far / 20 or half_turn_cos < math.cos(_WITNESS_TURN_RAD / 2)
        if has_moved or index - chosen[-1] >= every:
            chosen.append(index)
    return chosen
