"""`--profile`: one profile in force for every folder that holds its poses, as if each had a copy of it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from pyspatial.errors import InputError
from pyspatial.formats.profiles.toml_file import read_profile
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


def not_an_item(path: Path, profile: Profile) -> InputError:
    return InputError(
        f"{path}: is no folder with {' or '.join(as_patterns(profile.poses.path))}, which holds the poses of "
        f"{applied_file.get()}. Name such a folder, or leave out --profile.",
        "unknown-layout",
    )
