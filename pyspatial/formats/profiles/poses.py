"""A profile's pose files, cut into rotations, translations, frames and times as its layout says."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from pyspatial.errors import DataError, InputError
from pyspatial.findings import name_some
from pyspatial.formats.pose_text import checked_poses, with_lost_matrices
from pyspatial.geometry.conventions import StoredPoses
from pyspatial.geometry.pinhole import split_projections
from pyspatial.geometry.poses import from_rotation_vector
from pyspatial.geometry.time import NS_PER_UNIT
from pyspatial.io.paths import name_numbers
from pyspatial.io.pose_arrays import (
    Numbers,
    Record,
    field_numbers,
    field_timestamps_ns,
    field_value,
    read_json_list,
    read_numbers,
)
from pyspatial.model.profile import LAYOUT_WIDTHS, PoseSpec, Profile, as_patterns
from pyspatial.schema import Floats, Ints


def pose_files(profile: Profile) -> list[Path]:
    paths = profile.find(profile.poses.path)
    if not paths:
        wanted = " or ".join(as_patterns(profile.poses.path))
        raise InputError(f"{profile.root}: has no {wanted}, which holds the poses. Restore it.", "missing-file")
    if len(paths) > 1 and not profile.poses.one_per_file:
        raise InputError(
            f"{profile.root}: {name_some([path.name for path in paths])} could each hold the poses. "
            "Name one in a profile, or set one_per_file there."
        )
    return paths


def read_pose_records(profile: Profile) -> list[Record] | None:
    """The JSON objects that hold the poses, if that is how they are stored."""
    if profile.poses.fields is None:
        return None
    return read_json_list(pose_files(profile)[0], profile.poses.key)


def read_bare_poses(spec: PoseSpec, paths: list[Path], records: list[Record] | None = None) -> StoredPoses:
    if spec.fields is not None:
        return _from_records(spec, paths[0], records or read_json_list(paths[0], spec.key))
    if spec.one_per_file:
        return _from_files(spec, paths)
    unit = spec.time_unit or "s" if spec.layout.startswith("time") else None
    return cut_poses(spec, paths[0], read_numbers(paths[0], spec.key, unit))


def cut_poses(spec: PoseSpec, path: Path, numbers: Numbers) -> StoredPoses:
    """The poses in one file's numbers."""
    values = _as_rows(spec, path, numbers)
    entries_a_pose = len(numbers.values) / len(values)
    return _assemble(
        spec, _split(spec, values), numbers.timestamp_ns, lambda pose: numbers.place(int(pose * entries_a_pose))
    )


def named_frames(records: list[Record], field: str) -> Ints | None:
    """The frame numbers in a field that names each record's picture. None unless each has its own."""
    names = [name for record in records if isinstance(name := field_value(record, field), str)]
    numbers = name_numbers(names) if len(names) == len(records) else None
    return numbers if numbers is not None and len(np.unique(numbers)) == len(numbers) else None


def _from_records(spec: PoseSpec, path: Path, records: list[Record]) -> StoredPoses:
    fields = dict(zip(spec.layout.split(), spec.fields or [], strict=True))
    clock = fields.pop("time", None)
    parts = {}
    if "frame" in fields and (numbers := named_frames(records, fields["frame"])) is not None:
        parts["frame"] = numbers[:, None].astype(np.float64)
        del fields["frame"]
    parts |= {part: field_numbers(path, records, name, LAYOUT_WIDTHS[part]) for part, name in fields.items()}
    stamps = field_timestamps_ns(path, records, clock, spec.time_unit or "s") if clock else None
    return _assemble(spec, parts, stamps, lambda row: f"{path}: entry {row}")


def _from_files(spec: PoseSpec, paths: list[Path]) -> StoredPoses:
    rows = [_as_rows(spec, path, read_numbers(path, spec.key)) for path in paths]
    if crowded := [path for path, values in zip(paths, rows, strict=True) if len(values) != 1]:
        raise InputError(f"{crowded[0]}: holds several poses, where one a file is expected. Name one such file alone.")
    parts = _split(spec, np.concatenate(rows))
    numbers = name_numbers(list(map(str, paths)))
    if "frame" not in parts and numbers is not None and (np.diff(numbers) > 0).all():
        parts["frame"] = numbers[:, None].astype(np.float64)
    return _assemble(spec, parts, None, lambda row: str(paths[row]))


def _as_rows(spec: PoseSpec, path: Path, numbers: Numbers) -> Floats:
    """One row a pose. A matrix may fill several lines of text, or two axes of an array."""
    parts, values = spec.layout.split(), numbers.values
    width = sum(LAYOUT_WIDTHS[part] for part in parts)
    if values.size and values.ndim:
        last = values.shape[-1]
        if last == width or (last > width and "..." in parts):
            return values.reshape(-1, last)[:, :width]
        lines_a_matrix = {12: 3 if last == 4 else 4, 16: 4}.get(width) if len(parts) == 1 else None
        if lines_a_matrix and lines_a_matrix * last == width and values.size % width == 0:
            return values.reshape(-1, width)
    raise DataError(
        f"{path}: holds numbers of shape {values.shape}, where each pose is {width}: {spec.layout}. "
        "Restore the file, or correct the layout in a profile.",
        "bad-shape",
    )


def _split(spec: PoseSpec, values: Floats) -> dict[str, Floats]:
    parts = spec.layout.split()
    ends = np.cumsum([LAYOUT_WIDTHS[part] for part in parts])
    return dict(zip(parts, np.split(values, ends[:-1], axis=1), strict=True))


def _matrices(spec: PoseSpec, parts: dict[str, Floats]) -> Floats:
    """(N, 3 or 4, 4). A part's name ends in its rows and columns."""
    name = next(part for part in parts if part.endswith(("x3", "x4")))
    rows, columns = int(name[-3]), int(name[-1])
    matrices = (
        parts[name].reshape(-1, columns, rows).swapaxes(1, 2)
        if spec.column_major
        else parts[name].reshape(-1, rows, columns)
    )
    return with_lost_matrices(np.dstack([matrices, parts["position"]]) if "position" in parts else matrices)


def _assemble(
    spec: PoseSpec, parts: dict[str, Floats], stamps: Ints | None, place: Callable[[int], str]
) -> StoredPoses:
    def refuse(faulty: Ints, fault: str, code: str) -> None:
        if len(faulty):
            count = f"{len(faulty):,} of {len(rotation):,} poses"
            raise DataError(f"{place(faulty[0])}: {fault} ({count}). Correct it, or the profile's layout.", code)

    intrinsics = None
    if "quaternion" in parts:
        poses = checked_poses(np.hstack([parts["position"], parts["quaternion"]]), place)
        rotation, translation = poses[:, 3:], poses[:, :3]
    elif "rotation_vector" in parts:
        poses = from_rotation_vector(parts["position"], parts["rotation_vector"])
        rotation, translation = poses[:, 3:], poses[:, :3]
    else:
        matrices = _matrices(spec, parts)
        if "projection3x4" in parts:
            intrinsics, matrices = split_projections(matrices)
        rotation, translation = matrices[:, :3, :3], matrices[:, :3, 3]
        off_row = np.abs(matrices[:, 3:] - [0, 0, 0, 1]).max(axis=(1, 2), initial=0)
        refuse(np.flatnonzero((off_row > 1e-3) & np.isfinite(off_row)), "the last row is not 0 0 0 1", "not-rigid")
    lost = ~np.isfinite(np.hstack([rotation.reshape(len(rotation), -1), translation])).all(axis=1)
    rotation, translation = rotation.copy(), translation.copy()
    rotation[lost] = translation[lost] = np.nan

    frame = parts["frame"][:, 0] if "frame" in parts else np.arange(len(rotation))
    whole = (frame == np.floor(frame)) & (abs(frame) < 1 << 40)
    refuse(np.flatnonzero(~whole), "the frame number is not an integer below 2^40", "schema")
    if stamps is None and "time" in parts:
        time_ns = parts["time"][:, 0] * NS_PER_UNIT[unit := spec.time_unit or "s"]
        refuse(np.flatnonzero(~(abs(time_ns) < 9e18)), f"the time is not in {unit}", "bad-timestamp")
        stamps = np.rint(time_ns).astype(np.int64)
    return StoredPoses(rotation, translation, frame.astype(np.int64) * spec.stride, stamps, place, intrinsics)
