"""The result of every command: what was measured, and what was found wrong."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from pyspatial.errors import PyspatialError
from pyspatial.figures import Figure

Severity = Literal["error", "warning", "info"]
Cause = Literal["convention", "intrinsics", "color-camera", "mount", "depth-values", "lag", "rig", "imu-values"]
Agreement = Literal["agree", "disagree", "not-measured"]


@dataclass(frozen=True)
class Finding:
    """One thing found. `code` is stable, and `frames` are the frames that it concerns."""

    code: str
    severity: Severity
    message: str
    frames: Sequence[int] = ()
    cause: Cause | None = None
    """Named only where correcting it was shown to remove the error."""

    @classmethod
    def from_error(cls, error: PyspatialError) -> "Finding":
        return cls(error.code, "error", error.args[0])

    def to_dict(self) -> dict[str, Any]:
        frames = [int(frame) for frame in self.frames]
        return {**vars(self), "frames": frames}


@dataclass(frozen=True)
class Comparison:
    """What holding some of a dataset's streams against each other has shown."""

    streams: tuple[str, ...]
    verdict: Agreement
    error: float | None = None
    error_unit: str | None = None
    coverage: float | None = None
    """The share of frames that were measured."""
    reason: str | None = None
    """Why nothing was measured."""
    frame_errors: Mapping[int, float] = field(default_factory=dict, repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "frame_errors"} | {
            "streams": list(self.streams)
        }


@dataclass
class Report:
    """`metrics` holds None for what was not measured. `details` become further top-level keys in JSON."""

    path: Path
    kind: str
    metrics: dict[str, Any] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)
    figures: Callable[[], Iterable[Figure]] = field(default=tuple, repr=False, compare=False)
    """Makes the plots and pictures. It is called only when a page is asked for."""
    comparisons: list[Comparison] | None = None
    """A check's: one for each pair of streams that is there."""

    @property
    def ok(self) -> bool:
        return all(finding.severity != "error" for finding in self.findings)

    @property
    def verified(self) -> bool:
        """Whether something was compared, and every pair of streams that is there agrees."""
        return {comparison.verdict for comparison in self.comparisons or ()} == {"agree"}

    def to_dict(self) -> dict[str, Any]:
        compared = {"verified": self.verified, "comparisons": [each.to_dict() for each in self.comparisons or ()]}
        return {
            "path": str(self.path),
            "kind": self.kind,
            "ok": self.ok,
            **(compared if self.comparisons is not None else {}),
            **self.details,
            "metrics": self.metrics,
            "findings": [finding.to_dict() for finding in self.findings],
        }


def name_some(items: Sequence[object], limit: int = 5) -> str:
    """List the first few items for a message: "1, 2, 3, 4, 5 and 31 more"."""
    named = ", ".join(str(item) for item in items[:limit])
    return f"{named} and {len(items) - limit:,} more" if len(items) > limit else named
