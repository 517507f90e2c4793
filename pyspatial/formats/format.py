"""What a format is to the rest of pyspatial: how it is recognised, and how it is read."""

import fnmatch
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from pyspatial.formats.stamped_poses import Layout
from pyspatial.io.rows import Rows
from pyspatial.model.profile import Profile
from pyspatial.model.rig import Rig
from pyspatial.model.trajectory import Trajectory
from pyspatial.schema import Poses

if TYPE_CHECKING:
    from pyspatial.model.dataset import Dataset

BAG = "bag"


@dataclass(frozen=True)
class Located:
    """Data whose format is known."""

    path: Path
    """What the format's reader takes, which may lie inside the folder that was named."""
    format: str
    layout: Layout = field(default_factory=Layout)
    fps: float | None = None
    size: tuple[int, int] | None = None
    """The user's, for a format that needs them and may lack them."""
    topics: Sequence[str] = ()
    """Those that the user chose in a bag."""


class RecordingReader(NamedTuple):
    """Of a robot's recording. Its parts are read apart, so that a faulty one stops only those who need it."""

    streams: Callable[[Path], "Dataset"]
    camchain: Callable[[Path], dict[str, Any]]
    """What it says of its own rig."""
    ground_truth: Callable[[Path], Located | None] = lambda root: None
    cam_from_body: Callable[[Path, Rig], Poses | None] = lambda root, rig: None
    """From the frame of the ground truth to the first camera's."""

    def of_topics(self, topics: Sequence[str] | None) -> "RecordingReader":
        """A bag's functions also take the topics that the user chose."""
        parts: tuple[Callable[..., Any], ...] = self
        return RecordingReader(*(partial(part, topics=topics) for part in parts)) if topics else self


@dataclass(frozen=True)
class Format:
    name: str
    signs: Sequence[Sequence[str]] = ()
    """Sets of names or globs. A folder that holds all of one set may be in this format."""
    suffixes: tuple[str, ...] = ()
    """Of files that may be."""
    find: Callable[[Path], Path | None] = lambda path: path
    """Given such a folder or file, what the reader takes; or None if its content is of another format."""
    traces: Collection[str] = ()
    """Names that betray a broken item."""
    is_placed: Callable[[Path], bool] | None = None
    """Whether a folder lies where only an item in this format can, whatever is left in it."""
    is_loose: bool = False
    """Whether a search takes each file in this format for an item, as several share a folder."""
    is_derived: bool = False
    """Whether it is made from a reconstruction, which is taken instead where a folder has both."""
    read: Callable[[Located], Trajectory] | None = None
    rows: Callable[[Rows, Layout], Trajectory] | None = None
    """In place of `read`, for a format that is rows of numbers."""
    describe: Callable[[Path], Profile] | None = None
    """For a layout with pictures or depth: its profile, given what `find` found."""
    recording: RecordingReader | None = None

    def find_in(self, path: Path, names: Collection[str] | None) -> Path | None:
        """`names` are those in a folder, and None for a file."""
        may_be = path.suffix.lower() in self.suffixes if names is None else self.has_signs(path, names)
        return self.find(path) if may_be else None

    def has_signs(self, folder: Path, names: Collection[str]) -> bool:
        return any(all(_holds(folder, names, sign) for sign in signs) for signs in self.signs)


def _holds(folder: Path, names: Collection[str], sign: str) -> bool:
    first, _, below = sign.partition("/")
    if not (fnmatch.filter(names, first) if "*" in first else first in names):
        return False
    return not below or next(folder.glob(sign), None) is not None
