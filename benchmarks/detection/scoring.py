"""What `check` must say of each case, and the count."""

import os
import re
import shutil
from collections import Counter

import pyspatial
from benchmarks.detection.edits import WORK
from scripts import make_capture

# A fault must be an error unless it is listed here. These are faint, or the sample cannot show them.
MAY_PASS = (
    r"capture: (depth (offset 0.1|raster moved 4 |clamped|upper half))",
    r"capture: (.*0\.997|yaw drift 0.2|position drift 0.01|.*jitter 0.1)",
    r"(7scenes|tum): ((depth scale|fx|cx|fx fy) \+(2|5|10) |mount turned (5|15) |lever)",
    r"tum: (depth scale \+20|mount|positions all zero)",
    r"hololens: (depth scale|fx|cx|fx fy) \+2 ",
    r"synthetic: (baseline x (1.1|2)$|right camera turned (0.2|.* about y)|left (fx|cx \+2)|accelerometer negated)",
    r"euroc: (baseline x (1.1|2)$|right camera (turned .* about y|late)|left (fx|cx \+2))",
    r"euroc: (frames in|camera-IMU|IMU|gyro (conv|x|z)|accelerometer neg)",
)
MAY_WARN = (
    r"capture: (depth (scale \+2 |offset|raster|sky)|[fc][xy].* \+(2|5) |.*drift|.*jitter)",
    r"capture: (mount turned 1 |position is of a point 0.3|.*0\.99$)",
    r"(7scenes|tum): (depth (late|scale \+(20|100))|fx|cx|mount|colour late)",
    r"(hololens|tartanair): (depth scale|fx|cx|fx fy) \+(2|5) ",
    r"clips: .*(focal|second half)",
    r"(synthetic|euroc): (right camera turned|left [fc][xy]|both cameras mirrored|IMU late by 20 )",
)
# The causes that a finding may name. For a fault that is not listed, such as drift, any cause is false advice.
CAUSES = {
    r"late|clock runs": {"lag"},
    r"\b[fc][xy]\b|focal|raster moved": {"intrinsics", "color-camera"},
    r"depth (scale|offset|along|sky|clamped)|positions in cm": {"depth-values", "convention"},
    r"mount|lever|position is of a point": {"mount"},
    r"inverted|wxyz|negated|upside down|mirrored": {"convention", "color-camera", "rig", "imu-values"},
    r"baseline|camera turned|camera-IMU|swapped": {"rig", "imu-values"},
    r"gyro|accelerometer|IMU x": {"imu-values", "rig"},
    r"^tum": {"lag"},  # These two are true of the samples as they are.
    r"^7scenes": {"color-camera"},
}


def checked(base, fault=None, part=".", keep=None, **options):
    root = WORK / "cases" / (keep or str(os.getpid()))
    shutil.rmtree(root, ignore_errors=True)
    shutil.copytree(base, root, copy_function=shutil.copyfile)
    if isinstance(fault, dict):
        options |= fault
    elif fault:
        fault(root)
    if (root / "sha256.json").exists():
        make_capture.write_digests(root)
    findings = pyspatial.check(root / part, **options).findings
    if not keep:
        shutil.rmtree(root)
    return [finding for finding in findings if finding.severity != "info"]


def cause(finding):
    return getattr(finding, "cause", None)


class Tally:
    """Runs the cases of one base, prints a row for each, and counts."""

    def __init__(self, only="", keep=False):
        self.only, self.keep, self.counts, self.missed = only, keep, Counter(), []

    def __call__(self, group, base, faults=(), **options):
        faults = [(f"{group}: {name}", fault) for name, fault in faults if self.only in f"{group}: {name}"]
        if faults or self.only in group:
            usual = checked(base, **options)
            self.judge(f"{group}: good: unchanged", usual)
        for name, fault in faults:
            found = checked(base, fault, keep=self.keep and re.sub(r"\W+", "_", name), **options)

            def same(f, name=name):
                return (f.code, f.severity, "late" in name and cause(f) == "lag" and f.message)

            self.judge(name, [finding for finding in found if same(finding) not in map(same, usual)])

    def judge(self, name, new):
        new = sorted(new, key=lambda finding: finding.severity != "error")
        outcome = new[0].severity if new else "silent"
        if "good: " in name:
            kind, holds = "good", outcome != "error"
        elif any(re.match(pattern, name) for pattern in MAY_PASS):
            kind, holds = "faint", True
        else:
            kind = "faults"
            holds = outcome == "error" or (outcome == "warning" and any(re.match(p, name) for p in MAY_WARN))
        allowed = set().union({None}, *(causes for pattern, causes in CAUSES.items() if re.search(pattern, name)))
        if false := [finding for finding in new if cause(finding) not in allowed]:
            holds, new = False, false
        self.counts.update([kind, *[f"{kind} right"] * holds, *[f"{kind} silent"] * (not new)])
        self.missed += [name] * (not holds)
        message = f"[{new[0].code}] {new[0].message.replace(str(WORK), '')}" if new else ""
        print(f"{'    ' if holds else 'MISS'} {name:66} {outcome:8} {message}", flush=True)

    def __str__(self):
        n = self.counts
        return (
            f"{n['faults right']} of {n['faults']} faults caught, {n['faults silent']} silent; "
            f"{n['good'] - n['good right']} false alarms on {n['good']} good sets"
        )
