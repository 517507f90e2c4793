"""The result of every command: what was measured, and what was found wrong."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from pyspatial.errors import PyspatialError
from pyspatial.figures import Figure

Severity = Literal["error", "warning", "info"]


@dataclass(frozen=True)
class Finding:
    """One thing found. `code` is stable, and `frames` are the frames that it concerns."""

    code: str
    severity: Severity
    message: str
    frames: Sequence[int] = ()

    @classmethod
    def from_error(cls, error: PyspatialError) -> "Finding":
        return cls(error.code, "error", str(error))

    def to_dict(self) -> dict[str, Any]:
        frames = [int(frame) for frame in self.frames]
        return {"code": self.code, "severity": self.severity, "message": self.message, "frames": frames}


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

    @property
    def ok(self) -> bool:
        return all(finding.severity != "error" for finding in self.findings)

    def to_dict(self) -> dict[str, Any]:
        return {
            "path": str(self.path),
            "kind": self.kind,
            "ok": self.ok,
            **self.details,
            "metrics": self.metrics,
            "findings": [finding.to_dict() for finding in self.findings],
        }


def name_some(items: Sequence[object], limit: int = 5) -> str:
    """List the first few items for a message: "1, 2, 3, 4, 5 and 31 more"."""
    named = ", ".join(str(item) for item in items[:limit])
    return f"{named} and {len(items) - limit:,} more" if len(items) > limit else named
