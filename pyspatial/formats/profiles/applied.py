"""`--profile`: one profile in force for every folder that holds its poses, as if each had a copy of it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path

from pyspatial.errors import InputError
from pyspatial.formats.profiles.toml_file import read_profile
from pyspatial.formats.table import detect
from pyspatial.model.profile import Profile, as_patterns
from pyspatial.schema import StrPath

applied_file = ContextVar[Path | None]("applied_file", default=None)
applied = ContextVar[Profile | None]("applied", default=None)


@contextmanager
def applying(file: StrPath | None) -> Iterator[None]:
    """For the searches and readers in the block. None changes nothing."""
    if file is None:
        yield
        return
    profile = read_profile(Path(file))
    tokens = applied_file.set(Path(file).absolute()), applied.set(profile)
    try:
        yield
    finally:
        applied_file.reset(tokens[0])
        applied.reset(tokens[1])


def applied_to(folder: Path) -> Profile | None:
    """The profile in force, rooted at this folder, if that holds its poses."""
    if (profile := applied.get()) is None:
        return None
    profile = replace(profile, root=folder)
    if profile.poses.path == ".":
        return profile if any(format.name == profile.poses.format for format, _ in detect(folder)) else None
    return profile if profile.find(profile.poses.path) else None


def not_an_item(path: Path, profile: Profile) -> InputError:
    return InputError(
        f"{path}: is no folder with {' or '.join(as_patterns(profile.poses.path))}, which holds the poses of "
        f"{applied_file.get()}. Name such a folder, or leave out --profile.",
        "unknown-layout",
    )
