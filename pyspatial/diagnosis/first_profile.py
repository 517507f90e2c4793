"""A first profile for bare files: what their shapes and names show, with the meaning of the numbers left open."""

import math
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pyspatial.errors import InputError, PyspatialError
from pyspatial.findings import name_some
from pyspatial.formats.profiles.frame_files import list_depth, name_timestamps_ns
from pyspatial.formats.profiles.poses import cut_poses, named_frames
from pyspatial.formats.stamped_poses import named_layout
from pyspatial.geometry.conventions import StoredPoses
from pyspatial.geometry.time import NS_PER_UNIT, TimeUnit, may_count_frames, time_unit_of, usual_step
from pyspatial.io.depth_maps import NATIVE_SUFFIXES, PYTHON_SUFFIXES, open_archive
from pyspatial.io.npy import read_npz
from pyspatial.io.paths import expand_sources, name_numbers
from pyspatial.io.pose_arrays import Numbers, field_numbers, json_lists, read_numbers, spelled_out
from pyspatial.io.rows import peek_rows
from pyspatial.model.profile import DepthSpec, PoseSpec, Profile
from pyspatial.output import is_litter
from pyspatial.schema import Floats

_BODIES = ("position quaternion", "quaternion position", "matrix3x4", "matrix4x4")
_TRIED_ENTRIES = 1200
"""A multiple of the lines that any matrix takes."""
_NOT_POSES = ("speed", "veloc", "offset", "accel", "intrinsic", "euler", "scale", "size")


def guess_profile(poses: str, stride: int) -> Profile:
    """A profile rooted beside the poses."""
    paths = expand_sources(poses)
    root = Path(os.path.commonpath([path.absolute().parent for path in paths]))
    spec = PoseSpec(
        relative_pattern(poses, root), _BODIES[0], one_per_file=len(paths) > 1, quaternion_order="xyzw", stride=stride
    )
    lists = json_lists(paths[0]) if paths[0].suffix.lower() == ".json" else {}
    records = next(iter(lists.values()), [])
    if len(paths) == 1 and records and isinstance(records[0], dict):
        return Profile(root, _guess_fields(spec, paths[0], records))
    if paths[0].suffix.lower() not in (".json", ".npy", ".npz", ".log"):
        _refuse_scattered_columns(paths[0])
    names = read_npz(paths[0]) if paths[0].suffix.lower() == ".npz" else lists
    keys = [name or None for name in sorted(names, key=_is_not_pose_name)]
    return Profile(root, _guess_columns(spec, paths, keys or [None]))


def guess_depth(profile: Profile, pattern: str, poses: StoredPoses) -> DepthSpec:
    """`pattern` is a glob, a folder, a zip or one .npy or .npz stack."""
    given, suffixes = Path(pattern), NATIVE_SUFFIXES + PYTHON_SUFFIXES
    path = relative_pattern(pattern, profile.root)
    expand_sources(pattern)
    if given.is_file() and given.suffix.lower() == ".zip":
        # As in a folder, the first kind that is there: beside the maps may lie a poses.npz.
        held = {Path(name).suffix.lower() for name in open_archive(given).names() if not is_litter(name)}
        spec = DepthSpec(f"*{next((suffix for suffix in suffixes if suffix in held), suffixes[0])}", archive=path)
    else:
        spec = DepthSpec([f"{path}/*{suffix}" for suffix in suffixes] if given.is_dir() else path)
    if not len(files := list_depth(replace(profile, depth=spec))):
        raise InputError(f"{pattern}: holds no depth maps ({', '.join(suffixes)}). Check the path.", "missing-file")
    if unit := _clock_of_names(files.names, poses):
        return replace(spec, match="time", time_unit=unit)
    numbers = name_numbers(files.names)
    is_named = numbers is not None and len(set(numbers.tolist())) == len(numbers)
    if numbers is not None and is_named and (len(files) != len(poses) or np.isin(numbers, poses.frame).all()):
        return replace(spec, match="number")
    return replace(spec, match="order")


def relative_pattern(pattern: str, root: Path) -> str:
    """Links are followed first, as the system follows them before it goes up a `..`."""
    path = Path(pattern).expanduser()
    return Path(os.path.relpath(Path(os.path.realpath(path.parent), path.name), os.path.realpath(root))).as_posix()


def _refuse_scattered_columns(path: Path) -> None:
    try:
        columns = named_layout(peek_rows(path)).pose_columns
    except PyspatialError:
        return  # Reading the numbers says what is wrong with the file, if anything is.
    if columns and not (list(np.diff(columns)[[0, 1, 3, 4]]) == [1] * 4 and columns[6] - columns[3] in (3, -1)):
        raise InputError(
            f"{path}: its header puts x, y and z out of order, or apart. `pyspatial convert --to tum` reads columns "
            "by their names: diagnose its output.",
            "unknown-layout",
        )


def _guess_columns(spec: PoseSpec, paths: list[Path], keys: list[str | None]) -> PoseSpec:
    """The layout under which the quaternions have length 1, or the matrices are rigid."""
    path, shapes = paths[0], []
    for key in keys:
        try:
            entries = [read_numbers(each, key).values for each in paths[:: -(-len(paths) // 16)]]
        except PyspatialError:
            if len(keys) == 1:
                raise
            continue  # A list of names, say, beside the poses.
        values = entries[0] if len(paths) == 1 else np.stack([e for e in entries if e.shape == entries[0].shape])
        shapes.append(str(entries[0].shape))
        # With a rotation near the identity, a small position passes for part of a quaternion, but less closely.
        flaws = [(_flaw(layout, path, values), layout) for layout in _candidates(replace(spec, key=key), values)]
        if (least := min(flaw for flaw, _ in flaws)) < math.inf:
            return next(layout for flaw, layout in flaws if flaw <= 3 * least + 1e-6)
    raise InputError(
        f"{path}: no poses were found in numbers of shape {name_some(shapes)}. Expected rows of 7, 8, 12 or 16 "
        "numbers, or 3×4 or 4×4 matrices, with quaternions of length 1 or rotations that are rigid.",
        "unknown-layout",
    )


def _candidates(spec: PoseSpec, values: Floats) -> Iterator[PoseSpec]:
    first = values.reshape(-1, values.shape[-1])[:, 0] if values.size and values.ndim else np.empty(0)
    lead, unit = _guess_lead(first) if not spec.one_per_file else ("skip", spec.time_unit)
    # Redwood logs have three numbers before the pose, and RealEstate10K has seven.
    for tail in ("", " ..."):
        for head in ("", f"{lead} ", f"{lead} skip ", "skip skip skip ", f"{lead} {'skip ' * 6}"):
            for body in _BODIES:
                for column_major in (False, True) if "matrix" in body else (False,):
                    time_unit = unit if head.startswith("time") else spec.time_unit
                    yield replace(spec, layout=head + body + tail, column_major=column_major, time_unit=time_unit)


def _guess_lead(column: Floats) -> tuple[str, TimeUnit]:
    """Whether a first column counts frames or time."""
    clock = column[np.isfinite(column)][: 1 << 16]
    # An epoch time that does not advance was rounded, and is to be refused as such.
    if not (usual_step(clock) > 0 or np.abs(clock).max(initial=0) > 1e9):
        return "skip", "s"
    return ("frame", "s") if may_count_frames(clock) else ("time", time_unit_of(clock) or "s")


def _flaw(spec: PoseSpec, path: Path, values: Floats) -> float:
    """How far the quaternions are from length 1. Infinite if the numbers are no poses under this layout."""
    try:
        stored = cut_poses(spec, path, Numbers(values[:_TRIED_ENTRIES] if values.ndim > 1 else values, str))
        if np.isnan(spec.convention.to_world_from_cam(stored)).all():
            return math.inf
    except PyspatialError:
        return math.inf
    return float(np.nanmean(abs(np.linalg.norm(stored.rotation, axis=1) - 1))) if stored.has_quaternions else 0.0


def _guess_fields(spec: PoseSpec, path: Path, records: list[dict[str, Any]]) -> PoseSpec:
    sizes = {name: len(_numbers_of(value)) for name, value in records[0].items()}
    names = sorted(
        (name for name in sizes if not any(word in name.lower() for word in _NOT_POSES)), key=_is_not_pose_name
    )

    def named(size: int, *words: str) -> list[str]:
        return [name for name in names if sizes[name] == size and (not words or any(w in name.lower() for w in words))]

    lead = {"time": next((name for name in sizes if name.lower() in ("time", "timestamp", "timestamp_ns", "t")), None)}
    counters = [name for name in named(1) if name.lower() in ("frame", "frame_id", "frame_index")]
    pictures = (name for name in named(0, "file", "image", "img", "name") if named_frames(records, name) is not None)
    lead["frame"] = counters[0] if counters else next(pictures, None)
    parts = {part: name for part, name in lead.items() if name}
    if "time" in parts and sizes[parts["time"]] == 1:
        times = np.concatenate(
            [_numbers_of(record.get(parts["time"])) for record in records if isinstance(record, dict)]
        )
        spec = replace(spec, time_unit=_guess_lead(times)[1])

    options = [{f"matrix{size // 4}x4": name} for size in (16, 12) for name in named(size)]
    options += [{"position": position, "quaternion": name} for name in named(4) for position in named(3)]
    for option in options:
        values = np.hstack([field_numbers(path, records[:8], name, sizes[name]) for name in option.values()])
        for column_major in (False, True):
            candidate = replace(spec, layout=" ".join(option), column_major=column_major)
            if _flaw(candidate, path, values) < math.inf:
                return replace(candidate, layout=" ".join(parts | option), fields=[*(parts | option).values()])
    raise InputError(
        f"{path}: no pose was found among the fields {name_some(list(sizes), 12)}. Expected a rigid matrix, "
        "or a position and a quaternion of length 1.",
        "unknown-layout",
    )


def _numbers_of(value: Any) -> Floats:
    try:
        return np.asarray(spelled_out(value), np.float64).ravel()
    except (TypeError, ValueError):
        return np.empty(0)


def _is_not_pose_name(name: str) -> tuple[bool, bool]:
    """A sort key that puts the camera before the player, and a pose before anything else."""
    lower = name.lower()
    return "cam" not in lower, not any(word in lower for word in ("pos", "trans", "rot", "quat", "extr", "2w", "2c"))


def _clock_of_names(names: list[str], poses: StoredPoses) -> TimeUnit | None:
    """The unit in which the files' names are times within the poses' span, if they are not just frame numbers."""
    if poses.timestamp_ns is None:
        return None
    for unit in NS_PER_UNIT:
        try:
            stamps = name_timestamps_ns(names, unit)
        except PyspatialError:
            continue
        is_counting = not (stamps % NS_PER_UNIT[unit]).any() and stamps.max() // NS_PER_UNIT[unit] < 1e7
        within = (stamps >= poses.timestamp_ns.min()) & (stamps <= poses.timestamp_ns.max())
        if not is_counting and within.mean() >= 0.5:
            return unit
    return None
