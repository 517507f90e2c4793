"""`convert`: the target format decides which job takes the call."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pyspatial.errors import InputError, option_name
from pyspatial.export.table import WITH_MEDIA, find_target
from pyspatial.findings import Report
from pyspatial.formats.profiles.applied import applying
from pyspatial.io.rows import TimeUnit
from pyspatial.schema import StrPath

_FLAGS = {
    "format": "from",
    "pair_within_ms": "pair-within",
    "topics": "topic",
    "check": "no-check",
    "covisibility": "no-covisibility",
}
_DEFAULTS = {"every": 1, "check": True, "covisibility": True}
"""Any other option is not set if it is None or False."""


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
    media: bool = False,
    resize: tuple[int, int] | None = None,
    every: int = 1,
    png: bool = False,
    check: bool = True,
    covisibility: bool = True,
    profile: StrPath | None = None,
    overwrite: bool = False,
) -> Report:
    """Write `source` again in the format `to`. The report says what that format could not hold.

    The arguments are the options of `pyspatial convert`. `format` is the source's, where it cannot be told. An
    option that does not apply to the target is refused.
    """
    given = {name: value for name, value in locals().items() if name not in ("source", "destination", "to", "profile")}
    options = options_for(to.lower(), given)
    with applying(profile):
        return find_target(to, media).write(Path(source), Path(destination), **options)


def options_for(to: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """The options that the target takes. Any other that is set is refused."""
    given = {**_DEFAULTS, **given}
    sides = [f"{side}={topic}" for side in ("left", "right") if (topic := given.pop(f"{side}_topic", None))]
    imu = filter(None, (given.pop("imu_topic", None) or "").split(","))
    topics = given.get("topics") or ()
    given["topics"] = [*([topics] if isinstance(topics, str) else topics), *sides, *imu] or None
    taken = find_target(to, given.get("media")).options
    for name, value in given.items():
        is_set = value != _DEFAULTS[name] if name in _DEFAULTS else value is not None and value is not False
        if is_set and name not in taken:
            flag = _FLAGS.get(name, name.replace("_", "-"))
            remedy = "Add --media, or leave" if to in WITH_MEDIA and name in WITH_MEDIA[to].options else "Leave"
            target = option_name(f"`--to {to}`", f"to={to!r}")
            raise InputError(f"--{flag} does not apply to {target}. {remedy} it out.", "bad-option")
    return {name: given.get(name) for name in taken}
