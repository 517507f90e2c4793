"""From a path to a dataset."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from pyspatial.errors import InputError, PyspatialError, advising
from pyspatial.extras import late
from pyspatial.forks import require_polars
from pyspatial.formats import survey
from pyspatial.formats.format import BAG, Format
from pyspatial.formats.imu_header import is_imu_file
from pyspatial.formats.locating import BY_CONVERT, locate_file
from pyspatial.formats.profiles.applied import applied, applying, not_an_item
from pyspatial.formats.profiles.intrinsics import with_fitting_color_camera
from pyspatial.formats.profiles.toml_file import read_profile
from pyspatial.formats.table import BY_NAME, applied_to, detect, read_located
from pyspatial.geometry.pinhole import as_intrinsics
from pyspatial.geometry.poses import compose, invert
from pyspatial.model.profile import PROFILE_NAME, IntrinsicsSpec, PoseSpec, Profile
from pyspatial.model.rig import LEFT, RIGHT, Rig
from pyspatial.model.timeline import Timeline
from pyspatial.model.trajectory import Trajectory
from pyspatial.schema import NS_PER_S, CalibrationFiles, StrPath

if TYPE_CHECKING:
    from pyspatial.model.dataset import Dataset

_WRAPPING_FOLDERS = 2
"""An archive often unpacks into a folder of its own name, and people put that into another."""
_bags = partial(late, "formats.bags.recording")


def open_dataset(
    path: StrPath,
    *,
    profile: StrPath | None = None,
    intrinsics: ArrayLike | None = None,
    calibration: CalibrationFiles = None,
    topics: Sequence[str] | None = None,
    inspect_only: bool = False,
) -> Dataset:
    """The frames of a folder in a known layout, a profile, a sequence, a bag or a trajectory, read on demand.

    `profile` is one to read the folder by, whatever its own `root` says. `intrinsics`, `(fx, fy, cx, cy)` in the depth
    maps' pixels, replace a posed dataset's own, and `calibration` a sequence's. `topics` choose among a bag's. Data
    flagged `non_trainable` opens only with `inspect_only=True`.
    """
    from pyspatial.formats.posed.dataset import read_dataset

    path = Path(path)
    if profile is None and is_recording(path, topics, calibration):
        refuse_options(path, "a sequence", intrinsics=intrinsics)
        dataset = read_recording(path, topics)
        dataset = with_ground_truth(replace(dataset, rig=read_own_rig(dataset, calibration) or Rig()))
    else:
        refuse_options(path, "a posed dataset", calibration=calibration)
        with applying(profile):
            dataset = read_dataset(require_profile(path, intrinsics, topics))
    if dataset.profile.name == BAG:
        dataset = with_other_topics(dataset, topics)
        _ = dataset.color_stream  # A pass over the bag, which each of a loader's workers would else repeat.
    if dataset.non_trainable and not inspect_only:
        raise InputError(
            f"{path}: is flagged non_trainable, so it may not be used to train or evaluate a model. "
            "To inspect it, pass inspect_only=True.",
            "non-trainable",
        )
    len(dataset)  # A fault in the list of frames is raised here, and not in a loader's worker.
    return dataset


def refuse_options(path: Path, kind: str, **options: object) -> None:
    if given := [name for name, value in options.items() if value is not None]:
        raise InputError(f"{path}: is {kind}, to which --{given[0]} does not apply. Leave it out.", "bad-option")


def refuse_topics(path: Path, topics: Sequence[str] | None) -> None:
    if topics and path.exists() and not _is_bag(path):
        refuse_options(path, "no bag", topic=topics)


# Posed datasets


def require_profile(path: Path, intrinsics: ArrayLike | None = None, topics: Sequence[str] | None = None) -> Profile:
    """A trajectory file gets a profile of its poses alone."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder. Check the path.", "missing-file")
    refuse_topics(path, topics)
    if (profile := find_profile(path)) is None and _is_bag(path):
        profile = _bags("require_profile")(path, topics or ())
    if profile is None:
        if path.is_dir():
            raise unknown_layout(path)
        with advising(BY_CONVERT):
            format = locate_file(path).format
        profile = Profile(path.parent, PoseSpec(path.name, format=format), format)
    if intrinsics is None:
        return profile
    own = profile.intrinsics
    given = IntrinsicsSpec(as_intrinsics(intrinsics), model=own.model, distortion=own.distortion)
    return with_fitting_color_camera(replace(profile, intrinsics=given))


def unknown_layout(path: Path, other_kinds: str = "") -> InputError:
    return not_an_item(path, profile) if (profile := applied.get()) else survey.unknown_layout(path, other_kinds)


def find_profile(path: Path) -> Profile | None:
    """The profile in a .toml file, of a dataset's folder or file, or of the only dataset just below a folder."""
    if not path.is_dir() and applied.get():
        raise unknown_layout(path)
    if not path.is_dir():
        return read_profile(path) if path.suffix.lower() == ".toml" else recognise(path) if path.exists() else None
    for _ in range(_WRAPPING_FOLDERS):
        if profile := recognise(path):
            return profile
        folders = [entry for entry in path.iterdir() if entry.is_dir() and entry.name[0] not in "._"]
        if len(folders) != 1:
            return None
        path = folders[0]
    return recognise(path)


def recognise(path: Path, names: Collection[str] | None = None) -> Profile | None:
    """The profile of this very folder or file."""
    if applied.get():
        return applied_to(path)
    described = (format.describe(found) for format, found in detect(path, names) if format.describe)
    if not (PROFILE_NAME in names if names is not None else (path / PROFILE_NAME).is_file()):
        return next(described, None)
    # A delivered package is held to its format: a profile that came with it could waive the digests, or lead outside.
    with suppress(PyspatialError):  # The folder's own profile may be there because its layout does not open.
        if (profile := next(described, None)) and profile.package:
            return profile
    return read_profile(path / PROFILE_NAME)


# Recordings


def find_recording(path: Path, names: Collection[str] | None = None) -> Format | None:
    found = next((format for format, _ in detect(path, names) if format.recording), None) if path.exists() else None
    return BY_NAME["imu"] if found is None and names is None and is_imu_file(path) else found


def is_recording(path: Path, topics: Sequence[str] | None = None, calibration: CalibrationFiles = None) -> bool:
    """And not a posed dataset, as a bag may be."""
    if find_profile(path) or not (format := find_recording(path)):
        return False
    return format.name != BAG or bool(calibration) or not _bags("is_posed")(path, topics or ())


def read_recording(root: Path, topics: Sequence[str] | None = None) -> Dataset:
    """Its streams alone, without the rig and the ground truth."""
    require_polars()
    refuse_topics(root, topics)
    if (format := find_recording(root)) and format.recording:
        return format.recording.of_topics(topics).streams(root)
    if not root.exists():
        raise InputError(f"{root}: no such folder. Check the path.", "missing-file")
    raise InputError(
        f"{root}: is no recording. Give a bag, or a folder in the raw, normalized, EuRoC / TUM-VI or OpenLORIS layout.",
        "unknown-layout",
    )


def read_own_rig(recording: Dataset, calibration: CalibrationFiles = None) -> Rig | None:
    """The rig that `calibration` describes, or else the recording's own."""
    rig = _read_rig(BY_NAME.get(recording.profile.name), recording.root, calibration, _topics(recording))
    if rig and rig.cameras and RIGHT not in rig.cameras and recording.stream(RIGHT):
        raise InputError(
            f"{recording.root}: has two cameras, and the calibration has one. Give --calibration a file for both, or "
            "one for each.",
            "bad-calibration",
        )
    return rig


def with_ground_truth(recording: Dataset) -> Dataset:
    """With the first camera's poses, if the recording has ground truth and its rig places the camera."""
    body, camera = read_ground_truth(BY_NAME[recording.profile.name], recording.root, recording.rig, _topics(recording))
    if camera is None or camera.timestamp_ns is None:
        return replace(recording, body_trajectory=body)
    return replace(recording, body_trajectory=body, trajectory=camera, timeline=Timeline.of_times(camera.timestamp_ns))


def with_other_topics(dataset: Dataset, topics: Sequence[str] | None) -> Dataset:
    """Of a bag: with the IMU if it was read as a posed dataset, and with the depth if as a recording."""
    if dataset.profile.name != BAG:
        return dataset
    return _bags("with_depth" if "topics" in dataset.metadata else "with_imu")(dataset, topics or ())


def read_ground_truth(
    format: Format, root: Path, rig: Rig | None = None, topics: Sequence[str] = ()
) -> tuple[Trajectory | None, Trajectory | None]:
    """The body's poses as they are stored, and the first camera's on its own clock. `rig` is the recording's own."""
    assert format.recording
    reader = format.recording.of_topics(topics)
    if (located := reader.ground_truth(root)) is None:
        return None, None
    body = replace(read_located(located), body="the IMU or the robot's base")
    if rig is None:
        rig = _read_rig(format, root, None, topics) or Rig()
    if (cam_from_body := reader.cam_from_body(root, rig)) is None or body.timestamp_ns is None:
        return body, None
    camera = replace(
        body,
        body=None,
        world_from_cam=compose(body.world_from_cam, invert(cam_from_body)),
        timestamp_ns=body.timestamp_ns - round(rig[LEFT].time_offset_s * NS_PER_S),
        cameras=rig[LEFT].cameras.take(np.zeros(len(body), np.int64)),
    )
    return body, camera


def _read_rig(format: Format | None, root: Path, calibration: CalibrationFiles, topics: Sequence[str]) -> Rig | None:
    from pyspatial.formats.calibration import read_rig

    own = partial(format.recording.of_topics(topics).camchain, root) if format and format.recording else dict
    return read_rig(calibration, own, root)


def _topics(recording: Dataset) -> Sequence[str]:
    return recording.metadata["topics"] if recording.profile.name == BAG else ()


def _is_bag(path: Path) -> bool:
    return path.exists() and any(format.name == BAG for format, _ in detect(path))
