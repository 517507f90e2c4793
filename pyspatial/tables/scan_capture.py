"""A capture package's pose rows as a table."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from pyspatial.cameras import Cameras
from pyspatial.errors import InputError
from pyspatial.formats.opening import require_profile
from pyspatial.formats.package_rows import QUATERNIONS, WORLD_VECTORS, row_table
from pyspatial.formats.posed.dataset import read_dataset
from pyspatial.formats.profiles.poses import pose_files, read_pose_records
from pyspatial.geometry.conventions import mirror_axis
from pyspatial.io.paths import Sources, scan_sources
from pyspatial.model.pose_table import pose_table
from pyspatial.model.profile import DepthSpec


def scan_capture(sources: Sources) -> pl.LazyFrame:
    """A row for each video frame: the canonical pose columns, then every field of the stored row.

    Positions, speeds, offsets and both quaternions are mirrored into the right-handed world of `world_from_cam`.
    The quaternions keep their stored direction. `fx fy cx cy` are in the video's pixels.
    """
    return scan_sources(sources, _scan_one)


def _scan_one(path: Path) -> pl.LazyFrame:
    profile = require_profile(path)
    if profile.package is None or (records := read_pose_records(profile)) is None:
        raise InputError(f"{path}: is not a capture package. scan_poses reads any dataset's poses.")
    dataset = read_dataset(replace(profile, depth=DepthSpec()), records)
    poses = pose_table([replace(dataset.trajectory, cameras=Cameras(dataset.trajectory.cameras.intrinsics))])
    rows = row_table(pose_files(profile)[0], records)
    if dataset.convention.is_left_handed(dataset.stored_poses):
        signs = tuple(-1.0 if axis == mirror_axis(profile.up) else 1.0 for axis in range(3))
        # In a mirror, a rotation's axis is reflected and its sense reversed.
        mirror = dict.fromkeys(WORLD_VECTORS, signs) | dict.fromkeys(QUATERNIONS, (*(-sign for sign in signs), 1.0))
        rows = rows.with_columns(rows[name] * pl.Series([by], dtype=rows[name].dtype) for name, by in mirror.items())
    return poses.hstack(rows.drop("camera_intrinsics", *poses.columns, strict=False)).lazy()
