"""A profile's poses: by the format or the header that it names, or else by its layout."""

from dataclasses import replace
from pathlib import Path

from pyspatial.cameras import Cameras
from pyspatial.errors import InputError, advising
from pyspatial.formats.format import Located
from pyspatial.formats.locating import locate_file
from pyspatial.formats.profiles.poses import pose_files, read_bare_poses
from pyspatial.formats.stamped_poses import named_layout
from pyspatial.formats.table import POSE_FORMATS, read_located
from pyspatial.geometry.conventions import StoredPoses
from pyspatial.geometry.time import TimeUnit
from pyspatial.io.pose_arrays import Record
from pyspatial.io.rows import peek_rows
from pyspatial.model.profile import PoseSpec, Profile
from pyspatial.model.trajectory import Trajectory


def read_stored_poses(profile: Profile, records: list[Record] | None = None) -> tuple[StoredPoses, Trajectory]:
    """Also what a named format says beside the poses: their cameras, their pictures' names and so on."""
    spec, paths, named = profile.poses, pose_files(profile), Trajectory.empty()
    if spec.format or _names_its_columns(spec, paths[0]):
        named = _from_format(paths[0], spec.format or "tum", spec.time_unit, spec.topic)
        named = named.of_camera(spec.camera, paths[0]) if spec.camera else named
        stored = replace(named.as_stored(), frame=named.frame * spec.stride)
    else:
        stored = read_bare_poses(spec, paths, records)
    if stored.intrinsics is not None:
        named = replace(named, cameras=Cameras(stored.intrinsics))
    if spec.frames_from:
        named = _from_format(profile.root, spec.frames_from)
        stored = replace(stored, frame=named.frame, timestamp_ns=named.timestamp_ns)
    return stored, named


def _from_format(path: Path, format: str, time_unit: TimeUnit | None = None, topic: str | None = None) -> Trajectory:
    if format not in POSE_FORMATS:
        raise InputError(f"{path}: the profile's format is {format!r}. Choose from {', '.join(POSE_FORMATS)}.")
    with advising({"--time-unit": "`time_unit` under [poses]", "--from": "`format` under [poses]"}):
        source = locate_file(path, format, time_unit) if path.is_file() else Located(path, format)
    return read_located(replace(source, topics=[topic] if topic else ()))


def _names_its_columns(spec: PoseSpec, path: Path) -> bool:
    """A header is believed, as it is when the file is read alone, unless the profile states the quaternion's order."""
    is_text = path.suffix.lower() not in (".npy", ".npz", ".json", ".log")
    if spec.quaternion_order or spec.one_per_file or spec.layout != "time position quaternion" or not is_text:
        return False
    return named_layout(peek_rows(path)).pose_columns is not None
