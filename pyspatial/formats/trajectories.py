"""One camera path from a file or a folder, in whichever format it is."""

from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from pyspatial.errors import DataError, InputError
from pyspatial.formats.colmap import read_colmap
from pyspatial.formats.controls import read_controls
from pyspatial.formats.euroc import euroc_poses
from pyspatial.formats.kitti import kitti_poses
from pyspatial.formats.neoverse import read_neoverse
from pyspatial.formats.nerfstudio import read_nerfstudio
from pyspatial.formats.opening import require_profile
from pyspatial.formats.pose_text import require_width
from pyspatial.formats.profile_poses import read_profile_poses
from pyspatial.formats.realestate10k import realestate10k_poses
from pyspatial.formats.spatialvid import read_clip
from pyspatial.formats.trajectory_formats import Located, locate_trajectory
from pyspatial.formats.tum import tum_poses
from pyspatial.geometry.pinhole import as_intrinsics, intrinsics_from_fractions
from pyspatial.io.paths import natural_key
from pyspatial.io.rows import Rows, TimeUnit, read_rows
from pyspatial.schema import NS_PER_S, Ints, StrPath, Trajectory


def read_trajectory(
    path: StrPath | Located,
    format: str | None = None,
    *,
    time_unit: TimeUnit | None = None,
    times: StrPath | None = None,
    fps: float | None = None,
    size: tuple[int, int] | None = None,
    intrinsics: Sequence[float] | None = None,
) -> Trajectory:
    """The poses at `path`. A `format` that cannot be told from the file is asked for.

    `time_unit` is that of a TUM or EuRoC file which departs from its format's, or that of `times`. The other
    options supply what the source lacks: a clock, from a file of `times` or from `fps`; the image's width and
    height; and `fx fy cx cy` in pixels.
    """
    require_rate(fps)
    source = path if isinstance(path, Located) else locate_trajectory(Path(path), format, time_unit)
    trajectory = _read(source, fps, size, intrinsics)
    if times is not None:
        trajectory = replace(trajectory, timestamp_ns=_read_times(Path(times), time_unit or "s", trajectory))
    return completed(trajectory, source.path, fps=fps, size=size, intrinsics=intrinsics)


def trajectory_of_rows(rows: Rows, source: Located) -> Trajectory:
    """For one of the `ROW_FORMATS`."""
    if source.format in ("tum", "euroc"):
        return (tum_poses if source.format == "tum" else euroc_poses)(rows, source.layout)
    return kitti_poses(rows) if source.format == "kitti" else realestate10k_poses(rows)


def completed(
    trajectory: Trajectory,
    path: Path,
    *,
    fps: float | None,
    size: tuple[int, int] | None,
    intrinsics: Sequence[float] | None,
) -> Trajectory:
    """With its cameras checked, and with what it lacks taken from the options."""
    require_rate(fps)
    _require_real_cameras(trajectory, path)
    if fps is not None and trajectory.timestamp_ns is None:
        clock = np.rint(trajectory.frame * (NS_PER_S / fps)).astype(np.int64)
        trajectory = replace(trajectory, timestamp_ns=clock)
    return _with_camera(trajectory, size, intrinsics)


def take_frames(trajectory: Trajectory, rows: Ints) -> Trajectory:
    taken: dict[str, Any] = {
        field.name: value[rows] if isinstance(value, np.ndarray) else [value[row] for row in rows.tolist()]
        for field in fields(trajectory)
        if isinstance(value := getattr(trajectory, field.name), np.ndarray | list)
    }
    return replace(trajectory, **taken)


def _read(
    source: Located, fps: float | None, size: tuple[int, int] | None, intrinsics: Sequence[float] | None
) -> Trajectory:
    path = source.path
    match source.format:
        case "tum" | "euroc" | "kitti" | "realestate10k":
            rows = read_rows(path, time_unit=source.layout.time_unit, time_column=source.layout.time_column)
            return trajectory_of_rows(rows, source)
        case "colmap":
            return _in_name_order(read_colmap(path))
        case "nerfstudio":
            return _in_name_order(read_nerfstudio(path, size))
        case "spatialvid":
            return read_clip(path, fps, size)
        case "parquet":
            from pyspatial.formats.parquet import read_pose_parquet

            return read_pose_parquet(path)
        case "controls":
            return read_controls(path)
        case "neoverse":
            return read_neoverse(path)
        case "dataset":
            return read_profile_poses(require_profile(path, intrinsics))


def require_rate(fps: float | None) -> None:
    if fps is not None and not 1e-3 <= fps <= 1e6:
        raise InputError(f"Expected a positive frame rate, got {fps}.")


def _in_name_order(trajectory: Trajectory) -> Trajectory:
    """Reconstructions list their images in any order, and the names are all that tells a video's."""
    if (names := trajectory.image) is None:
        return trajectory
    order = sorted(range(len(names)), key=lambda row: natural_key(names[row]))
    return replace(take_frames(trajectory, np.array(order)), frame=trajectory.frame)


def _require_real_cameras(trajectory: Trajectory, path: Path) -> None:
    for what, values in (("intrinsics", trajectory.intrinsics), ("image size", trajectory.size)):
        if values is None:
            continue
        real = np.isfinite(values).all(axis=1) & (values[:, :2] > 0).all(axis=1)
        if len(unreal := np.flatnonzero(~real & ~np.isnan(trajectory.world_from_cam[:, 0]))):
            raise DataError(
                f"{path}: frame {trajectory.frame[unreal[0]]} has the {what} {values[unreal[0]].tolist()}. "
                "Make its focal lengths and size positive numbers.",
                "bad-intrinsics",
            )


def _read_times(path: Path, unit: TimeUnit, trajectory: Trajectory) -> Ints | None:
    rows = read_rows(path, time_unit=unit)
    require_width(rows, lambda width: width == 1, "one time a line")
    if len(rows) != len(trajectory):
        raise DataError(
            f"{path}: has {len(rows):,} times for {len(trajectory):,} poses. Give one for each.", "row-count"
        )
    return rows.timestamp_ns


def _with_camera(
    trajectory: Trajectory, size: tuple[int, int] | None, intrinsics: Sequence[float] | None
) -> Trajectory:
    if size is not None and trajectory.size is None:
        if min(size) < 1:
            raise InputError(f"Expected a positive width and height, got {size}.")
        fractions = trajectory.intrinsics
        pixels = None if fractions is None else intrinsics_from_fractions(fractions, size)
        trajectory = replace(trajectory, size=np.full((len(trajectory), 2), size, np.int64), intrinsics=pixels)
    if intrinsics is not None and trajectory.intrinsics is None:
        if trajectory.size is None:
            raise InputError("Intrinsics in pixels need the image's size. Give --size WxH.", "missing-size")
        if min((pixel_values := as_intrinsics(intrinsics))[:2]) < 0:
            raise InputError(f"Expected positive focal lengths, got {pixel_values}.")
        trajectory = replace(trajectory, intrinsics=np.full((len(trajectory), 4), pixel_values))
    return trajectory
