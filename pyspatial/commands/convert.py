"""`convert`: the target format decides which job takes the call."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pyspatial.errors import InputError
from pyspatial.export.table import TARGETS
from pyspatial.findings import Report
from pyspatial.io.rows import TimeUnit
from pyspatial.schema import StrPath

_FLAGS = {"format": "from", "pair_within_ms": "pair-within", "topics": "topic"}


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
    body: bool = False,
    trim: bool = False,
    pair_within_ms: float | None = None,
    calibration: StrPath | Iterable[StrPath] | None = None,
    topics: Sequence[str] | None = None,
    left_topic: str | None = None,
    right_topic: str | None = None,
    imu_topic: str | None = None,
    overwrite: bool = False,
) -> Report:
    """Write `source` again in the format `to`. The report says what that format could not hold.

    The arguments are the options of `pyspatial convert`. `format` is the source's, where it cannot be told. An
    option that does not apply to the target is refused.
    """
    given = {name: value for name, value in locals().items() if name not in ("source", "destination", "to")}
    options = options_for(to.lower(), given)
    return TARGETS[to.lower()].write(Path(source), Path(destination), **options)


def options_for(to: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """The options that the target takes. Any other that is set is refused."""
    given = dict(given)
    sides = [f"{side}={topic}" for side in ("left", "right") if (topic := given.pop(f"{side}_topic", None))]
    imu = filter(None, (given.pop("imu_topic", None) or "").split(","))
    topics = given.get("topics") or ()
    given["topics"] = [*([topics] if isinstance(topics, str) else topics), *sides, *imu] or None
    if to not in TARGETS:
        raise InputError(f"{to!r} is not a format that is written. Choose from {', '.join(TARGETS)}.")
    for name, value in given.items():
        if value is not None and value is not False and name not in TARGETS[to].options:
            flag = _FLAGS.get(name, name.replace("_", "-"))
            raise InputError(f"--{flag} does not apply to `--to {to}`. Leave it out.", "bad-option")
    return {name: given.get(name) for name in TARGETS[to].options}
