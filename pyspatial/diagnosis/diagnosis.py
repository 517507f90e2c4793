"""The outcome of a diagnosis, whether of depth, pictures or an IMU."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from pyspatial.findings import Cause, Finding

Verdict = Literal["resolved", "ambiguous", "inconsistent"]


@dataclass
class Diagnosis:
    """It is resolved until something is left open or contradicted. A metric that the data leaves open is None."""

    verdict: Verdict = "resolved"
    metrics: dict[str, Any] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    doubts: list[Finding] = field(default_factory=list)
    """What the data cannot tell, and why: the first reason under each code."""

    def leave_open(self, code: str, message: str) -> None:
        self.verdict = "ambiguous" if self.verdict == "resolved" else self.verdict
        if code not in {doubt.code for doubt in self.doubts}:
            self.doubts.append(Finding(code, "warning", message))

    def contradict(self, code: str, message: str, cause: Cause | None = None, frames: Sequence[int] = ()) -> None:
        self.verdict = "inconsistent"
        self.findings.append(Finding(code, "error", message, frames, cause))

    def has(self, code: str) -> bool:
        return any(finding.code == code for finding in self.findings)
