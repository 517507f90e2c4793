"""From a path to a dataset."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from pyspatial.errors import InputError
from pyspatial.formats.format import Format
from pyspatial.formats.locating import locate_file
from pyspatial.formats.profiles.dataset import read_dataset
from pyspatial.formats.profiles.intrinsics import with_fitting_color_camera
from pyspatial.formats.profiles.toml_file import read_profile
from pyspatial.formats.table import BY_NAME, all_formats, detect, read_located
from pyspatial.geometry.pinhole import as_intrinsics
from pyspatial.geometry.poses import compose, invert
from pyspatial.model.dataset import Dataset
from pyspatial.model.profile import PROFILE_NAME, IntrinsicsSpec, PoseSpec, Profile
from pyspatial.model.rig import LEFT, RIGHT, Rig
from pyspatial.model.timeline import Timeline
from pyspatial.model.trajectory import Trajectory
from pyspatial.schema import NS_PER_S, CalibrationFiles, StrPath

_WRAPPING_FOLDERS = 2
"""An archive often unpacks into a folder of its own name, and people put that into another."""


def open_dataset(
    path: StrPath,
    *,
    intrinsics: ArrayLike | None = None,
    calibration: CalibrationFiles = None,
    inspect_only: bool = False,
) -> Dataset:
    """The frames of a folder in a known layout, a profile, a sequence or a trajectory file, read on demand.

    `intrinsics`, `(fx, fy, cx, cy)` in the depth maps' pixels, replace a posed dataset's own, and `calibration` a
    sequence's. Data flagged `non_trainable` opens only with `inspect_only=True`.
    """
    path = Path(path)
    if find_profile(path) is None and find_recording(path):
        refuse_options(path, "a sequence", intrinsics=intrinsics)
        dataset = read_recording(path)
        dataset = with_ground_truth(replace(dataset, rig=read_own_rig(dataset, calibration) or Rig()))
    else:
        refuse_options(path, "a posed dataset", calibration=calibration)
        dataset = read_dataset(require_profile(path, intrinsics))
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


# Posed datasets


def require_profile(path: Path, intrinsics: ArrayLike | None = None) -> Profile:
    """A trajectory file gets a profile of its poses alone."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder. Check the path.", "missing-file")
    if (profile := find_profile(path)) is None:
        if path.is_dir():
            raise unknown_layout(path)
        format = locate_file(path).format
        profile = Profile(path.parent, PoseSpec(path.name, format=format), format)
    if intrinsics is None:
        return profile
    own = profile.intrinsics
    given = IntrinsicsSpec(as_intrinsics(intrinsics), model=own.model, distortion=own.distortion)
    return with_fitting_color_camera(replace(profile, intrinsics=given))


def unknown_layout(path: Path, other_kinds: str = "") -> InputError:
    known = ", ".join(format.name for format in all_formats() if format.describe or format.recording)
    return InputError(
        f"{path}: is not {other_kinds}a profile or one dataset in a known layout ({known}). "
        "`pyspatial diagnose --poses ... --depth ... --write profile.toml` writes a profile for it.",
        "unknown-layout",
    )


def find_profile(path: Path) -> Profile | None:
    """The profile in a .toml file, of a dataset's folder or file, or of the only dataset just below a folder."""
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
    profile = next((format.describe(found) for format, found in detect(path, names) if format.describe), None)
    # A delivered package is held to its format: a profile that came with it could waive the digests, or lead outside.
    is_package = profile is not None and profile.package is not None
    has_own = PROFILE_NAME in names if names is not None else (path / PROFILE_NAME).is_file()
    return read_profile(path / PROFILE_NAME) if has_own and not is_package else profile


# Recordings


def find_recording(path: Path, names: Collection[str] | None = None) -> Format | None:
    return next((format for format, _ in detect(path, names) if format.recording), None) if path.exists() else None


def read_recording(root: Path) -> Dataset:
    """Its streams alone, without the rig and the ground truth."""
    if (format := find_recording(root)) and format.recording:
        return format.recording.streams(root)
    if not root.exists():
        raise InputError(f"{root}: no such folder. Check the path.", "missing-file")
    raise InputError(
        f"{root}: not a stereo + IMU sequence. Give a folder in the raw, normalized, EuRoC / TUM-VI or OpenLORIS "
        "layout. `pyspatial convert --to stereo-raw` makes one from a bag.",
        "unknown-layout",
    )


def read_own_rig(recording: Dataset, calibration: CalibrationFiles = None) -> Rig | None:
    """The rig that `calibration` describes, or else the recording's own."""
    rig = _read_rig(BY_NAME.get(recording.profile.name), recording.root, calibration)
    if rig and rig.cameras and RIGHT not in rig.cameras and recording.stream(RIGHT):
        raise InputError(
            f"{recording.root}: has two cameras, and the calibration has one. Give --calibration a file for both, or "
            "one for each.",
            "bad-calibration",
        )
    return rig


def with_ground_truth(recording: Dataset) -> Dataset:
    """With the first camera's poses, if the recording has ground truth and its rig places the camera."""
    body, camera = read_ground_truth(BY_NAME[recording.profile.name], recording.root, recording.rig)
    if camera is None or camera.timestamp_ns is None:
        return replace(recording, body_trajectory=body)
    return replace(recording, body_trajectory=body, trajectory=camera, timeline=Timeline.of_times(camera.timestamp_ns))


def read_ground_truth(
    format: Format, root: Path, rig: Rig | None = None
) -> tuple[Trajectory | None, Trajectory | None]:
    """The body's poses as they are stored, and the first camera's on its own clock. `rig` is the recording's own."""
    assert format.recording
    if (located := format.recording.ground_truth(root)) is None:
        return None, None
    body, rig = read_located(located), _read_rig(format, root, None) or Rig() if rig is None else rig
    if (cam_from_body := format.recording.cam_from_body(root, rig)) is None or body.timestamp_ns is None:
        return replace(body, body="the IMU or the robot's base"), None
    camera = replace(
        body,
        world_from_cam=compose(body.world_from_cam, invert(cam_from_body)),
        timestamp_ns=body.timestamp_ns - round(rig[LEFT].time_offset_s * NS_PER_S),
        cameras=rig[LEFT].cameras.take(np.zeros(len(body), np.int64)),
    )
    return replace(body, body="the IMU or the robot's base"), camera


def _read_rig(format: Format | None, root: Path, calibration: CalibrationFiles) -> Rig | None:
    from pyspatial.formats.calibration import read_rig

    own = partial(format.recording.camchain, root) if format and format.recording else dict
    return read_rig(calibration, own, root)
