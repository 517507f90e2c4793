"""From a path to a profile, and from a profile to a dataset."""

import fnmatch
import os
from dataclasses import replace
from functools import cache
from pathlib import Path

from numpy.typing import ArrayLike

from pyspatial.errors import InputError, reading
from pyspatial.formats.profile_file import read_profile
from pyspatial.geometry.pinhole import as_intrinsics
from pyspatial.model.dataset import Dataset
from pyspatial.model.profile import IntrinsicsSpec, Profile
from pyspatial.schema import StrPath

PROFILE_NAME = "profile.toml"
"""A folder that holds a file of this name is read by it, unless it is a capture package."""


def open_dataset(path: StrPath, *, intrinsics: ArrayLike | None = None, inspect_only: bool = False) -> Dataset:
    """The frames of a folder in a known layout, or of a profile, read on demand.

    `intrinsics`, `(fx, fy, cx, cy)` in the depth maps' pixels, replace the dataset's own. Data flagged
    `non_trainable` opens only with `inspect_only=True`.
    """
    dataset = Dataset(require_profile(Path(path), intrinsics))
    if dataset.non_trainable and not inspect_only:
        raise InputError(
            f"{path}: is flagged non_trainable, so it may not be used to train or evaluate a model. "
            "To inspect it, pass inspect_only=True.",
            "non-trainable",
        )
    return dataset


def require_profile(path: Path, intrinsics: ArrayLike | None = None) -> Profile:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder. Check the path.", "missing-file")
    if (profile := find_profile(path)) is None:
        raise unknown_layout(path)
    if intrinsics is None:
        return profile
    return replace(profile, intrinsics=IntrinsicsSpec(values=as_intrinsics(intrinsics)))


def unknown_layout(path: Path, other_kinds: str = "") -> InputError:
    known = ", ".join(profile.name for profile in built_in_profiles())
    return InputError(
        f"{path}: is not {other_kinds}a profile or one dataset in a known layout ({known}). "
        "`pyspatial diagnose --poses ... --depth ... --write profile.toml` writes a profile for it.",
        "unknown-layout",
    )


def find_profile(path: Path) -> Profile | None:
    """The profile in a .toml file, of a dataset's folder, or of the only dataset just below a folder."""
    if not path.is_dir():
        return read_profile(path) if path.suffix.lower() == ".toml" else None
    if profile := recognise(path):
        return profile
    for _ in range(2):
        folders = [entry for entry in path.iterdir() if entry.is_dir() and entry.name[0] not in "._"]
        if len(folders) != 1:
            break
        if profile := recognise(path := folders[0]):
            return profile
    return None


def recognise(folder: Path) -> Profile | None:
    """The profile of this very folder."""
    with reading(folder, "a folder"):
        names = os.listdir(folder)  # noqa: PTH208 (a Path for each of thousands of frames is slow)
    known = (
        replace(profile, root=folder)
        for profile in built_in_profiles()
        if any(all(fnmatch.filter(names, sign) for sign in signs) for signs in profile.recognise)
    )
    profile = next(known, None)
    # A delivered package is held to its format: a profile that came with it could waive the digests, or lead outside.
    is_package = profile is not None and profile.package is not None
    return read_profile(folder / PROFILE_NAME) if PROFILE_NAME in names and not is_package else profile


@cache
def built_in_profiles() -> list[Profile]:
    return [read_profile(path) for path in sorted(Path(__file__).with_name("profiles").glob("*.toml"))]
