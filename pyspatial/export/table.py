"""Every format that `convert` writes. A new one is a function of a source and a destination, and a line here."""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

from pyspatial.export.trajectory import WRITERS, convert_trajectory
from pyspatial.extras import late
from pyspatial.findings import Report


class Target(NamedTuple):
    write: Callable[..., Report]
    takes: Literal["trajectory", "posed", "recording"]
    """What an item is, in a run over many."""
    options: tuple[str, ...]
    suffix: str = ""
    """Of an output that is a file with a name of the user's choosing."""


_OF_TRAJECTORIES = ("format", "time_unit", "times", "fps", "size", "intrinsics", "body", "topics", "overwrite")
_OF_RECORDINGS = ("trim", "pair_within_ms", "calibration", "topics", "overwrite")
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
}
