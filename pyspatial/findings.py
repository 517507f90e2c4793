"""The result of every command: what was measured, and what was found wrong."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from pyspatial.errors import PyspatialError
from pyspatial.figures import Figure, Table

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
    of_pictures: bool = False
    """`frames` are the colour stream's own numbers, which pairing by time or with a lag sets apart from the depth's."""

    @classmethod
    def from_error(cls, error: PyspatialError) -> "Finding":
        return cls(error.code, "error", error.args[0])

    def to_dict(self) -> dict[str, Any]:
        frames = [int(frame) for frame in self.frames]
        return {name: value for name, value in vars(self).items() if name != "of_pictures"} | {"frames": frames}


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
    unseen: Sequence[str] = ()
    """Where the streams agree: the intrinsics that could be grossly wrong all the same, and so were not measured."""

    @classmethod
    def unmeasured(cls, streams: tuple[str, ...], reason: str) -> "Comparison":
        return cls(streams, "not-measured", coverage=0.0, reason=reason)

    @property
    def name(self) -> str:
        return " + ".join(self.streams)

    @property
    def remark(self) -> str | None:
        return f"{', '.join(self.unseen)} not measured" if self.unseen else self.reason

    def to_dict(self) -> dict[str, Any]:
        lists = {"streams": list(self.streams), "unseen": list(self.unseen)}
        return {name: value for name, value in vars(self).items() if name != "frame_errors"} | lists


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
        """Whether something was compared, every pair of streams agrees, no error was found and no correction is due."""
        if self.comparisons is None:  # Many items' report counts those that are.
            return self.ok and bool(self.metrics.get("verified")) and not self.metrics.get("unverified")
        return self.ok and {each.verdict for each in self.comparisons} == {"agree"} and not self._uncorrected

    @property
    def _uncorrected(self) -> list[str]:
        """The codes of faults that are too slight for an error, but whose correction was shown to help."""
        return list(dict.fromkeys(each.code for each in self.findings if each.cause and each.severity == "warning"))

    @property
    def caveat(self) -> str | None:
        """What a check that found no error has still not proved."""
        if unverified := self.metrics.get("unverified"):
            return f"not verified: {unverified:,} of {self.metrics['items']:,} items"
        if self.comparisons is None:
            return None
        if self.verified:
            hides_focal = any("focal" in each.unseen for each in self.comparisons)
            return "verified without the focal length, which this data cannot show" if hides_focal else None
        unproved = [comparison.name for comparison in self.comparisons if comparison.verdict != "agree"]
        unproved += [f"{code} is left to correct" for code in self._uncorrected]
        return f"not verified: {', '.join(unproved) if unproved else 'there are no two streams to compare'}"

    @property
    def comparison_table(self) -> Table:
        rows: list[list[object]] = [
            [
                each.name,
                f"{each.verdict}: {each.remark}" if each.remark else each.verdict,
                "" if each.error is None else f"{each.error:.2g} {each.error_unit}",
                f"{each.coverage:.0%}" if each.coverage else "",
            ]
            for each in self.comparisons or ()
        ]
        return Table("What was compared", ["streams", "verdict", "error", "frames covered"], rows)

    def shown(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """The metrics or details to print. A check leaves out those that do not apply to its input."""
        return {name: value for name, value in values.items() if value is not None or self.comparisons is None}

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
