"""One camera path from a file or a folder, in whichever format it is."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from pyspatial.errors import DataError, InputError
from pyspatial.formats import colmap
from pyspatial.formats.flags import flagged
from pyspatial.formats.format import Located
from pyspatial.formats.locating import DATASET, locate_file, require_format
from pyspatial.formats.opening import find_profile, read_ground_truth, recognise, refuse_topics, require_profile
from pyspatial.formats.pose_text import require_width
from pyspatial.formats.profiles.applied import applied
from pyspatial.formats.row_formats import ask_for_format
from pyspatial.formats.table import BY_NAME, detect, read_located
from pyspatial.formats.walk import find_clips
from pyspatial.geometry.pinhole import as_intrinsics, require_pixels
from pyspatial.geometry.time import TimeUnit, frame_times_ns, may_count_frames
from pyspatial.io.paths import name_numbers
from pyspatial.io.rows import read_rows
from pyspatial.model.profile import PROFILE_NAME
from pyspatial.model.rig import Rig
from pyspatial.model.trajectory import Trajectory
from pyspatial.schema import NS_PER_S, Ints, StrPath


def read_trajectory(
    path: StrPath | Located,
    format: str | None = None,
    *,
    time_unit: TimeUnit | None = None,
    times: StrPath | None = None,
    fps: float | None = None,
    size: tuple[int, int] | None = None,
    intrinsics: Sequence[float] | None = None,
    body: bool = False,
    topics: Sequence[str] | None = None,
    in_pixels: bool = False,
) -> Trajectory:
    """The poses at `path`. A `format` that cannot be told from the file is asked for.

    `time_unit` is that of poses which depart from their format's or their layout's, or that of `times`. The next
    options supply what the source lacks: a clock, from a file of `times` or from `fps`; the image's width and
    height; and `fx fy cx cy` in pixels. With `body`, a sequence gives its ground truth as it is stored, and not the
    poses of its first camera. `topics` choose among a bag's, or name one camera of a rig. With `in_pixels`,
    intrinsics that are fractions take their size from any pictures that go with the file.
    """
    require_rate(fps)
    source = path if isinstance(path, Located) else locate_trajectory(Path(path), format, time_unit)
    source = replace(source, topics=topics or source.topics)
    if source.format == DATASET:
        from pyspatial.formats.posed.dataset import read_profile_poses

        layout = require_profile(source.path, intrinsics)
        if time_unit and times is None:
            layout = replace(layout, poses=replace(layout.poses, time_unit=time_unit))
        trajectory = read_profile_poses(layout)
    else:
        is_recording = BY_NAME[source.format].recording
        trajectory = _ground_truth(source, body) if is_recording else read_located(replace(source, fps=fps, size=size))
        trajectory = replace(trajectory, non_trainable=trajectory.non_trainable or next(flagged([source.path])))
    if topics and trajectory.rig_camera:
        trajectory = trajectory.of_camera(", ".join(topics), source.path)
    else:
        refuse_topics(source.path, topics)
    if in_pixels and trajectory.cameras.fractions and not size and source.format in (DATASET, "realestate10k"):
        from pyspatial.formats.posed.dataset import read_dataset

        pictures = (profile := find_profile(source.path)) and read_dataset(profile).color_stream
        size = pictures.store.size if pictures else None
    if times is not None:
        trajectory = replace(trajectory, timestamp_ns=_read_times(Path(times), time_unit or "s", trajectory))
    return completed(trajectory, source.path, fps=fps, size=size, intrinsics=intrinsics)


def locate_trajectory(path: Path, format: str | None = None, time_unit: TimeUnit | None = None) -> Located:
    """A folder that is no trajectory by itself is left to its profile."""
    asked = require_format(format, time_unit)
    if applied.get():
        return Located(path, DATASET)
    if not path.is_dir():
        return locate_file(path, asked, time_unit)
    if asked == DATASET or (asked is None and (path / PROFILE_NAME).is_file()):
        return Located(path, DATASET)
    # A EuRoC tree is a sequence by either name, so that its body's poses are not taken for the camera's.
    names = (asked, "asl") if asked == "euroc" else (asked,)
    found = [(format, place) for format, place in detect(path) if asked is None or format.name in names]
    if recording := next((format for format, _ in found if format.recording), None):
        return Located(path, recording.name)
    if len(found) > 1 and found[0][0] is colmap.DENSE:  # Its cameras are not those of the project's own pictures.
        del found[0]
    if found and not (found[0][0].read or found[0][0].rows):
        return Located(path, DATASET)
    found[1:] = [(format, place) for format, place in found[1:] if not format.is_derived]
    if len(readable := [(format, place) for format, place in found if format.read or format.rows]) > 1:
        ask_for_format(path, f"it holds {' and '.join(format.name for format, _ in readable)}")
    for each, place in readable:
        return locate_file(place, each.name, time_unit) if each.rows else Located(place, each.name)
    if asked:
        raise InputError(
            f"{path}: is a folder, and no {asked} trajectory. Name the file or folder that is.", "no-poses"
        )
    return Located(path, DATASET)


def find_clips_below(path: Path) -> list[Path]:
    """The SpatialVID clips below a folder that is not one trajectory itself."""
    if not path.is_dir() or locate_trajectory(path).format != DATASET or recognise(path):
        return []
    return list(find_clips(path))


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
    clock = trajectory.timestamp_ns
    if clock is not None and len(clock) > 1 and clock[0] == clock[-1] and (clock == clock[0]).all():
        clock = None  # A clock that does not advance is no clock.
    # Times of 0, 1, 2 ... seconds are what a TUM file holds in place of a clock.
    if fps is not None and (clock is None or np.array_equal(clock, np.arange(len(clock)) * NS_PER_S)):
        clock = frame_times_ns(elapsed_frames(trajectory), fps)
    return _with_camera(replace(trajectory, timestamp_ns=clock), path, size, intrinsics)


def elapsed_frames(trajectory: Trajectory) -> Ints:
    """Each pose's frame of the video. A reconstruction leaves frames out, and only the images' names tell which."""
    if trajectory.image is None:
        return trajectory.frame
    numbers = [name_numbers(path.image or []) for path in trajectory.paths()]
    known = [each for each in numbers if each is not None and (np.diff(each) > 0).all() and may_count_frames(each)]
    return np.concatenate(known) - min(map(min, known)) if len(known) == len(numbers) else trajectory.frame


def require_one_camera(trajectory: Trajectory, place: Path | str) -> Trajectory:
    if trajectory.rig_camera is not None:
        names = ", ".join(dict.fromkeys(trajectory.rig_camera))
        raise InputError(
            f"{place}: holds the paths of a rig's cameras ({names}), where one path is needed. Choose one with "
            "--topic in `convert` or `score`, or with `camera` under [poses] in a profile.",
            "many-sources",
        )
    return trajectory


def require_rate(fps: float | None) -> None:
    if fps is not None and not 1e-3 <= fps <= 1e6:
        raise InputError(f"Expected a positive frame rate, got {fps}.")


def _ground_truth(source: Located, of_body: bool) -> Trajectory:
    body, camera = read_ground_truth(BY_NAME[source.format], source.path, Rig() if of_body else None, source.topics)
    if body is None:
        raise InputError(
            f"{source.path}: is a recording without ground truth or other poses. Give a trajectory.", "unknown-format"
        )
    return body if of_body or camera is None else camera


def _require_real_cameras(trajectory: Trajectory, path: Path) -> None:
    cameras = trajectory.cameras
    for what, values in (("intrinsics", cameras.intrinsics), ("image size", cameras.size)):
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
    trajectory: Trajectory, path: Path, size: tuple[int, int] | None, intrinsics: Sequence[float] | None
) -> Trajectory:
    cameras = trajectory.cameras
    if size is not None and cameras.size is None:
        if min(size) < 1:
            raise InputError(f"Expected a positive width and height, got {size}.")
        cameras = replace(cameras.resized(size), size=np.full((len(trajectory), 2), size, np.int64))
    if intrinsics is not None and cameras.intrinsics is None:
        if cameras.size is None:
            raise InputError("Intrinsics in pixels need the image's size. Give --size WxH.", "missing-size")
        if min((pixel_values := as_intrinsics(intrinsics))[:2]) < 0:
            raise InputError(f"Expected positive focal lengths, got {pixel_values}.")
        cameras = replace(cameras, intrinsics=np.full((len(trajectory), 4), pixel_values))
    if not cameras.fractions:
        require_pixels(cameras.intrinsics, None if cameras.size is None else cameras.size[0], path, stored=True)
    return replace(trajectory, cameras=cameras)
