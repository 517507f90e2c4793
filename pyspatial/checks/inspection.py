"""One run of `check` on one dataset: what was asked, and what its checks share."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from threading import Event
from typing import TYPE_CHECKING

from pyspatial.checks.depth_sweep import Sweep, sweep_depth
from pyspatial.errors import PyspatialError
from pyspatial.figures import Figure
from pyspatial.findings import Comparison, Finding, Report
from pyspatial.io.pictures import VideoFile
from pyspatial.io.pose_arrays import Record
from pyspatial.model.dataset import Dataset
from pyspatial.model.rig import IMU, LEFT

if TYPE_CHECKING:
    from pyspatial.checks.color import ColorCheck

POSES, VIDEO, PACKAGE, ROBOT = "poses", "video", "package", "robot"
"""What a check may need, beside a sensor's stream. A robot's recording has a camera or an IMU."""
_FAULTS_OF_THE_CALL = ("no-intrinsics", "bad-option", "choose-topics", "unknown-frame-rate", "forked-process")


@dataclass(eq=False)
class Inspection:
    """A check adds its metrics to `report`, its plots to `figures` and what it proved to `comparisons`.

    It yields its findings.
    """

    report: Report
    dataset: Dataset
    quick: bool = False
    skip: Collection[str] = ()
    """The kinds of stream that are left out."""
    tolerance: float | None = None
    """The relative error between depth maps that the user accepts."""
    watermark: Sequence[float] | None = None
    decode_color: Callable[[ColorCheck], None] | None = None
    """Feeds the check of the colour from a decoding that its caller needs anyway."""
    records: list[Record] | None = None
    """The JSON rows that the poses were read from."""
    figures: list[Callable[[], Iterable[Figure]]] = field(default_factory=list)
    found: list[Finding] = field(default_factory=list)
    """By the checks that have run so far, for one that must not contradict them."""
    cancelled: Event = field(default_factory=Event)
    """Set when the run is over, for the checks that run beside the others."""

    @property
    def comparisons(self) -> list[Comparison]:
        """The report's."""
        self.report.comparisons = self.report.comparisons or []
        return self.report.comparisons

    def has(self, need: str) -> bool:
        """A stream that cannot be opened is not there, and the report says why."""
        dataset = self.dataset
        if need == ROBOT:
            return self.has(LEFT) or self.has(IMU)
        if need in (POSES, VIDEO, PACKAGE):
            return bool(
                {POSES: dataset.trajectory, VIDEO: dataset.profile.video_path(), PACKAGE: dataset.profile.package}[need]
            )
        with as_finding(self.report.findings):
            return dataset.stream(need) is not None
        return False

    @cached_property
    def video(self) -> VideoFile | None:
        """None if there is none that can be read."""
        if path := self.dataset.profile.video_path():
            with as_finding(self.report.findings):
                stream = self.dataset.color_stream
                return stream.store if stream and isinstance(stream.store, VideoFile) else VideoFile.open(path)
        return None

    @cached_property
    def sweep(self) -> Sweep:
        return sweep_depth(self.dataset, self.quick)


@contextmanager
def as_finding(findings: list[Finding]) -> Iterator[None]:
    """A fault in one part of the data is a finding, and the other parts are still checked."""
    try:
        yield
    except PyspatialError as error:
        if error.code in _FAULTS_OF_THE_CALL:
            raise
        findings.append(Finding.from_error(error))
