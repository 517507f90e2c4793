"""A source's cases: `world_from_target[t] = world_from_source[t] @ source_from_target[t]`."""

from typing import NamedTuple

import numpy as np

from pyspatial.controls.recipe import Recipe, Settings
from pyspatial.controls.sources import Source
from pyspatial.errors import DataError, InputError
from pyspatial.findings import name_some
from pyspatial.formats.clip_batches import read_clip_batch
from pyspatial.formats.colmap import find_dense
from pyspatial.formats.controls import Case, only_size, require_trainable
from pyspatial.formats.controls_folder import case_id
from pyspatial.formats.format import Located
from pyspatial.formats.locating import DATASET
from pyspatial.formats.trajectory_specs import scale_moves
from pyspatial.geometry.poses import compose, interpolate_poses
from pyspatial.model.trajectory import Trajectory
from pyspatial.schema import Floats, Ints, Poses


class Derived(NamedTuple):
    trajectory: Trajectory
    scale: float
    """What the distances of relative moves were multiplied by."""
    cases: dict[str, Case]
    """By move."""


def derive_cases(source: Source, recipe: Recipe, trajectory: Trajectory | None = None) -> Derived:
    """`trajectory` is the source's, if it has been read already."""
    trajectory = trajectory or _read_source(source, recipe.settings)
    size, scale = only_size(trajectory, source.path), 1.0
    if recipe.settings.scale == "scene":
        from pyspatial.controls.media import median_depth

        scale = median_depth(source, recipe.settings)
    cases = {}
    for count, (specs, moves) in recipe.by_length.items():
        frames = sample_frames(trajectory, count)
        world_from_source, intrinsics = _cameras_at(trajectory, frames, source)
        moved = compose(world_from_source, scale_moves(moves, scale))
        for spec, poses in zip(specs, moved, strict=True):
            targets = poses if spec.is_relative else compose(world_from_source[0], spec.poses)
            zoomed = intrinsics if intrinsics is None or spec.zoom_ratio == 1 else intrinsics * spec.zooms()
            name = case_id(source.scene_id, spec.name)
            cases[spec.name] = Case(name, frames, targets, zoomed, size)
    return Derived(trajectory, scale, {spec.name: cases[spec.name] for spec in recipe.specs})


def read_usual_clips(sources: list[Source]) -> list[Trajectory] | None:
    """Clips just as SpatialVID publishes them, read together at a fraction of the cost. Otherwise None."""
    usual = all(source.is_clip and not source.problem for source in sources)
    batch = read_clip_batch([source.path for source in sources]) if usual else None
    return batch and Trajectory.split(*batch)


def _read_source(source: Source, settings: Settings) -> Trajectory:
    from pyspatial.formats.trajectories import locate_trajectory, read_trajectory, require_one_camera

    if settings.videos and not source.is_clip:
        from pyspatial.controls.media import at_its_pictures

        if pictured := at_its_pictures(source, settings):
            return pictured
    located = Located(source.path, "spatialvid") if source.is_clip else source.located
    located = located or locate_trajectory(source.path, settings.source_format)
    # A COLMAP project's pictures and depth are its dense workspace's, and so must its cameras be.
    if located.format == "colmap" and find_dense(source.path):
        located = Located(source.path, DATASET)
    trajectory = read_trajectory(
        located, fps=settings.fps, size=settings.size, intrinsics=settings.intrinsics, in_pixels=True
    )
    require_trainable(require_one_camera(trajectory, source.path), source.path)
    if trajectory.body:
        raise InputError(
            f"{source.path}: its poses are those of {trajectory.body}, and no calibration says where the camera is. "
            "Add the calibration to the sequence.",
            "missing-calibration",
        )
    if trajectory.cameras.intrinsics is None and source.is_clip:
        raise InputError(f"{source.path}: has no intrinsics.npy. Restore it, or give --intrinsics.", "missing-file")
    if trajectory.cameras.intrinsics is not None and trajectory.cameras.size is None:
        raise InputError(
            f"{source.path}: its intrinsics are for an image of unknown size. Give --size WxH.", "missing-size"
        )
    return trajectory


def sample_frames(trajectory: Trajectory, count: int) -> Ints:
    """As NeoVerse samples a video, but only up to the last annotated frame."""
    return np.linspace(trajectory.frame[0], trajectory.frame[-1], count).astype(np.int64)


def _cameras_at(trajectory: Trajectory, frames: Ints, source: Source) -> tuple[Poses, Floats | None]:
    """The pose and the intrinsics at video frames within the annotated span."""
    if (stalls := trajectory.frame[1:] <= trajectory.frame[:-1]).any():
        raise DataError(
            f"{source.path}: frame {trajectory.frame[stalls.argmax() + 1]} is repeated or out of order. "
            "Give one camera's poses, in order.",
            "frame-order",
        )
    poses = interpolate_poses(trajectory.frame, trajectory.world_from_cam, frames)
    if not (abs(poses) < 1e30).all():
        lost = np.unique(frames[~(abs(poses) < 1e30).all(axis=1)]).tolist()
        raise DataError(
            f"{source.path}: has no finite pose at frames {name_some(lost)}. Cut it to a tracked stretch.", "lost-pose"
        )
    if (stored := trajectory.cameras.intrinsics) is None:
        return poses, None
    intrinsics = stored[:1].repeat(len(frames), axis=0)
    if (stored != intrinsics[0]).any():
        intrinsics = np.stack([np.interp(frames, trajectory.frame, column) for column in stored.T], 1)
    if not np.isfinite(intrinsics).all():
        raise DataError(f"{source.path}: its intrinsics are not finite. Restore them.", "bad-intrinsics")
    return poses, intrinsics
