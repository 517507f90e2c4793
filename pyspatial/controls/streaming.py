"""Many sources, with memory that does not grow with their number."""

from collections.abc import Iterable

from pyspatial.findings import Finding

MAX_FINDINGS = 10_000
SOURCES_AHEAD = 64


class NothingMadeError(Exception):
    """Raised inside `whole_folder` when every source has failed, so that an earlier output stays."""


def first_findings(findings: Iterable[Finding]) -> list[Finding]:
    """The first `MAX_FINDINGS`, and one that counts the rest."""
    kept: list[Finding] = []
    dropped = errors = 0
    for finding in findings:
        if len(kept) < MAX_FINDINGS:
            kept.append(finding)
        else:
            dropped, errors = dropped + 1, errors + (finding.severity == "error")
    if dropped:
        message = f"{dropped:,} more findings are not shown, {errors:,} of them errors."
        kept.append(Finding("more-findings", "error" if errors else "warning", message))
    return kept
