"""`convert`: the target format decides which job takes the call."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pyspatial.errors import InputError
from pyspatial.export import trajectory
from pyspatial.findings import Report
from pyspatial.io.rows import TimeUnit
from pyspatial.schema import StrPath

_TRAJECTORY_OPTIONS = ("format", "time_unit", "times", "fps", "size", "intrinsics")
TARGETS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(trajectory.TARGETS, _TRAJECTORY_OPTIONS),
    "stereo-raw": ("trim", "pair_within_ms", "calibration", "left_topic", "right_topic", "imu_topic"),
    "asl": ("calibration",),
    "orbslam3": ("calibration",),
    "tiff": ("intrinsics",),
}
"""Each with the options that it takes."""
_FLAGS = {"format": "from", "pair_within_ms": "pair-within"}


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
    trim: bool = False,
    pair_within_ms: float | None = None,
    calibration: StrPath | Iterable[StrPath] | None = None,
    left_topic: str | None = None,
    right_topic: str | None = None,
    imu_topic: str | None = None,
) -> Report:
    """Write `source` again in the format `to`. The report says what that format could not hold.

    The arguments are the options of `pyspatial convert`. `format` is the source's, where it cannot be told. An
    option that does not apply to the target is refused.
    """
    source, destination, to = Path(source), Path(destination), to.lower()
    given = {
        "format": format,
        "time_unit": time_unit,
        "times": times,
        "fps": fps,
        "size": size,
        "intrinsics": intrinsics,
        "trim": trim,
        "pair_within_ms": pair_within_ms,
        "calibration": calibration,
        "left_topic": left_topic,
        "right_topic": right_topic,
        "imu_topic": imu_topic,
    }
    options = options_for(to, given)
    # Each job is imported only once it is chosen, as a small conversion takes less time than the imports do.
    if to == "stereo-raw":
        from pyspatial.export.stereo_raw import import_recording

        return import_recording(source, destination, **options)
    if to in ("asl", "orbslam3"):
        from pyspatial.export.slam import export_asl, export_orbslam3

        return (export_asl if to == "asl" else export_orbslam3)(source, destination, **options)
    if to == "tiff":
        from pyspatial.export.tiff import export_tiff

        return export_tiff(source, destination, **options)
    return trajectory.convert_trajectory(source, destination, to, **options)


def options_for(to: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """The options that the target takes. Any other that is set is refused."""
    if to not in TARGETS:
        raise InputError(f"{to!r} is not a format that is written. Choose from {', '.join(TARGETS)}.")
    for name, value in given.items():
        if value is not None and value is not False and name not in TARGETS[to]:
            flag = _FLAGS.get(name, name.replace("_", "-"))
            raise InputError(f"--{flag} does not apply to --to {to}. Leave it out.", "bad-option")
    return {name: given.get(name) for name in TARGETS[to]}
