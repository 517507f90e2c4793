"""Every format that `convert` writes. A new one is a function of a source and a destination, and a line here."""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

from pyspatial.errors import InputError
from pyspatial.export.trajectory import WRITERS, convert_trajectory
from pyspatial.extras import late
from pyspatial.findings import Report


class Target(NamedTuple):
    write: Callable[..., Report]
    takes: Literal["trajectory", "posed", "recording", "scene"]
    """What an item is, in a run over many."""
    options: tuple[str, ...]
    suffix: str = ""
    """Of an output that is a file with a name of the user's choosing."""


_OF_TRAJECTORIES = ("format", "time_unit", "times", "fps", "size", "intrinsics", "body", "topics", "overwrite")
_OF_RECORDINGS = ("trim", "pair_within_ms", "calibration", "topics", "overwrite")
_OF_SCENES = ("media", "resize", "every", "png", "check", "intrinsics", "calibration", "topics", "overwrite")
_export_scene = late("export.training", "export_scene")
TARGETS = {
    **{
        name: Target(partial(convert_trajectory, to=name), "trajectory", _OF_TRAJECTORIES, writer.suffix)
        for name, writer in WRITERS.items()
    },
    "stereo-raw": Target(late("export.stereo_raw", "import_recording"), "recording", _OF_RECORDINGS),
    **{
        name: Target(partial(late("export.slam", "export_slam"), to=name), "recording", (*_OF_RECORDINGS, "fps"))
        for name in ("asl", "orbslam3", "basalt", "openvins", "vins-fusion")
    },
    "tiff": Target(late("export.tiff", "export_tiff"), "posed", ("intrinsics", "overwrite")),
    "wai": Target(partial(_export_scene, to="wai"), "scene", (*_OF_SCENES, "covisibility")),
}
WITH_MEDIA = {name: Target(partial(_export_scene, to=name), "scene", _OF_SCENES) for name in ("nerfstudio", "colmap")}
"""What `--media` makes of a trajectory's target."""


def find_target(to: str, media: bool | None) -> Target:
    if (to := to.lower()) not in TARGETS:
        raise InputError(f"{to!r} is not a format that is written. Choose from {', '.join(TARGETS)}.")
    return WITH_MEDIA[to] if media and to in WITH_MEDIA else TARGETS[to]
