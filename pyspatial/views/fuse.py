"""`fuse`: one cloud from a dataset's depth, and its camera's path beside it."""

import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from pyspatial.errors import DataError, InputError, advising
from pyspatial.export.derived import BY_PROFILE, open_posed_depth, origin_of, provenance, unreadable_findings
from pyspatial.figures import Figure, Paths, Picture
from pyspatial.findings import Finding, Report
from pyspatial.geometry.poses import compose, path_length
from pyspatial.io.ply import write_ply
from pyspatial.model.dataset import Dataset
from pyspatial.output import whole_files
from pyspatial.schema import StrPath
from pyspatial.views.scene import Scene, fuse_scene

_PATH_COLOUR = np.array([255, 64, 32], np.uint8)
_SUSPECT_DROPPED_SHARE = 0.25


def fuse(
    path: StrPath,
    out: StrPath,
    *,
    voxel: float | None = None,
    far: float | None = None,
    keep_moving: bool = False,
    color: bool = True,
    intrinsics: ArrayLike | None = None,
    overwrite: bool = False,
) -> Report:
    """Write a point for each voxel that depth up to `far` falls into, to `out`, a .ply file.

    They are in the poses' unit, and by default 0.1 and 30 m, or units where its length is not known.
    Points that other frames see through are dropped, unless `keep_moving`. The camera's path goes to
    `<name>.path.ply`. Both are in the dataset's world, given a quarter or half turn if +Y is not up in it.
    """
    out = Path(out)
    if out.suffix.lower() != ".ply":
        raise InputError(f"{out}: the cloud is a PLY file. Give a name that ends in .ply.")
    with advising(BY_PROFILE):
        dataset, path_out = open_posed_depth(path, intrinsics), out.with_suffix(".path.ply")
    unit_m = dataset.profile.unit_m or 1
    voxel, far = 0.1 / unit_m if voxel is None else voxel, 30 / unit_m if far is None else far
    if not (0 < voxel < math.inf and 0 < far < math.inf):
        raise InputError(f"--voxel and --far must be positive, finite numbers, got {voxel:g} and {far:g}.")
    with whole_files([out, path_out], origin_of("fuse", path, dataset, overwrite)) as (cloud_draft, path_draft):
        scene = fuse_scene(dataset, voxel, far, keep_moving=keep_moving, color=color)
        if not len(scene.cloud):
            raise DataError(
                f"{path}: no depth lies within {far:g} of the camera. Raise --far, or check the depth's scale.",
                "empty-cloud",
            )
        turn = scene.upright_from_world.astype(int)
        mirror = dataset.convention.stored_from_world(dataset.stored_poses, dataset.profile.up).astype(int)
        frames = {"cloud_from_world": turn.tolist(), "stored_from_cloud": (mirror @ turn.T).tolist()}
        comments = [*provenance(dataset), f"voxel: {voxel:g}", *(f"{name}: {rows}" for name, rows in frames.items())]
        comments.append("stored_from_cloud @ point lies in the frame of the source's own pose file")
        write = partial(write_ply, origin=scene.origin, resolution=voxel / 100, comments=comments)
        positions, colours, _ = scene.points()
        write(cloud_draft, positions, colours if scene.has_colour else None)
        stops = compose(scene.scene_from_world, dataset.trajectory.world_from_cam)[:, :3]
        stops = stops[np.isfinite(stops).all(axis=1)]
        write(path_draft, stops, np.tile(_PATH_COLOUR, (len(stops), 1)), joined=True)

    return Report(
        Path(path),
        "fusion",
        metrics={
            "depth_frames": len(dataset) - len(scene.unreadable),
            "points": len(scene.cloud),
            "moving_points": scene.moving_points,
            "path_length": path_length(dataset.trajectory.world_from_cam),
        },
        findings=[*unreadable_findings(dataset, scene.unreadable), *_much_dropped(scene)],
        details={
            "cloud": str(out),
            "camera_path": str(path_out),
            "voxel": voxel,
            "far": far,
            "color": scene.has_colour,
            **frames,
            "non_trainable": dataset.non_trainable,
        },
        figures=partial(_figures, dataset, scene),
    )


def _much_dropped(scene: Scene) -> Iterator[Finding]:
    dropped = scene.moving_points or 0
    if (share := dropped / (dropped + len(scene.cloud))) > _SUSPECT_DROPPED_SHARE:
        message = (
            f"Other frames see through {100 * share:.0f} % of the points, which were dropped. Either much of the "
            "scene moves, or depth and poses disagree: `pyspatial check` tells which."
        )
        yield Finding("much-dropped", "warning", message)


def _figures(dataset: Dataset, scene: Scene) -> Iterator[Figure]:
    from pyspatial.views.cloud_view import overview

    yield Picture("The cloud", overview(scene, dataset.world_from_cam), "With the camera's path.")
    yield Paths("Camera path", {"camera": dataset.trajectory.world_from_cam}, dataset.up)
