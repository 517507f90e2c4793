"""`convert`: the target format decides which job takes the call."""

from collections.abc import Sequence
from pathlib import Path

from pyspatial.errors import InputError
from pyspatial.findings import Report
from pyspatial.io.rows import TimeUnit
from pyspatial.schema import StrPath
from pyspatial.verbs import convert_trajectory

TARGETS = (*convert_trajectory.TARGETS,)


def convert(
    source: StrPath,
    destination: StrPath,
    to: str,
    *,
    format: str | None = None,
    time_unit: TimeUnit | None = None,
    times: StrPath | None = None,
    fps: float | None = None,
    size: tuple[int, int] | None = None,
    intrinsics: Sequence[float] | None = None,
) -> Report:
    """Write `source` again in the format `to`. The report says what that format could not hold.

    `format` is the source's, where it cannot be told. The other options are those of `read_trajectory`.
    """
    source, destination, to = Path(source), Path(destination), to.lower()
    if to in convert_trajectory.TARGETS:
        return convert_trajectory.convert_trajectory(
            source, destination, to, format,
            time_unit=time_unit, times=times, fps=fps, size=size, intrinsics=intrinsics,
        )  # fmt: skip
    raise InputError(f"{to!r} is not a format that is written. Choose from {', '.join(TARGETS)}.")
