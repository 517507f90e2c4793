"""Every check, with the streams that it needs. A new one is a function of an `Inspection`, and a line here."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import NamedTuple

from pyspatial.checks import capture, depth_pose
from pyspatial.checks.clip_metrics import measure_content
from pyspatial.checks.inspection import PACKAGE, POSES, ROBOT, VIDEO, Inspection, as_finding
from pyspatial.extras import late
from pyspatial.findings import Comparison, Finding, Report
from pyspatial.model.rig import COLOR, DEPTH


class Check(NamedTuple):
    needs: tuple[str, ...]
    run: Callable[[Inspection], Iterable[Finding]]
    beside: bool = False
    """It runs in a thread of its own, beside the passes that hold no lock on the interpreter."""
    compares: bool = False
    """It holds the streams that it needs against each other, so the report says if it could not."""


CHECKS = (
    Check((), capture.check_flags),
    Check((PACKAGE,), capture.check_package_files, beside=True),
    Check((VIDEO,), capture.check_video, beside=True),
    Check((PACKAGE,), capture.check_package_rows, beside=True),
    Check((DEPTH, POSES), depth_pose.check_depth_against_poses, compares=True),
    Check((COLOR, POSES), capture.check_color, compares=True),
    Check((POSES,), capture.check_pairing),
    Check((POSES,), capture.check_poses),
    Check((POSES,), measure_content),
    Check((ROBOT,), late("checks.sequence", "check_sequence")),
)


def run_checks(inspection: Inspection) -> Report:
    """Run each check whose streams are there. Errors come first in the report."""

    def run(check: Check) -> list[Finding]:
        findings: list[Finding] = []
        if not all(map(inspection.has, check.needs)):  # Asked this late, a video is opened beside the depth's pass.
            return findings
        skipped = [need for need in check.needs if need in inspection.skip]
        with as_finding(findings):
            findings += () if skipped else check.run(inspection)
        if check.compares and not any(each.streams[0] == check.needs[0] for each in inspection.comparisons):
            reason = f"left out with --skip {skipped[0]}" if skipped else "an error stopped the comparison"
            inspection.comparisons.append(Comparison.unmeasured(check.needs, reason))
        inspection.found += [] if check.beside else findings
        return findings

    report = inspection.report
    with ThreadPoolExecutor(2) as threads:
        try:
            started = {check: threads.submit(run, check) for check in CHECKS if check.beside}
            found = {check: run(check) for check in CHECKS if not check.beside}
            found |= {check: future.result() for check, future in started.items()}
        finally:
            inspection.cancelled.set()
    distinct = {(each.code, each.message): each for each in chain(report.findings, *map(found.__getitem__, CHECKS))}
    report.findings = sorted(distinct.values(), key=lambda finding: finding.severity != "error")
    report.comparisons = inspection.comparisons
    report.figures = lambda: chain.from_iterable(make() for make in inspection.figures)
    return report
