"""`demo`: a spoiled dataset put right, and the three jobs, on small inputs that come with the package."""

import shlex
import zipfile
from collections.abc import Callable
from pathlib import Path

from pyspatial.commands.check import check
from pyspatial.commands.diagnose import diagnose
from pyspatial.commands.normalize import normalize
from pyspatial.controls.build import build_controls
from pyspatial.findings import Report
from pyspatial.output import Origin, whole_folder
from pyspatial.report.page import write_page

INPUTS = Path(__file__).with_name("demo_inputs.zip")


def demo(out: Path, tell: Callable[[str, Report], None], *, overwrite: bool = False) -> Report:
    """`tell` is given each step's command line and report."""
    inputs, origin = out / "inputs", Origin("demo", overwrite=overwrite)
    with zipfile.ZipFile(INPUTS) as archive, whole_folder(inputs, archive.namelist(), origin) as draft:
        archive.extractall(draft)

    def step(report: Report, *arguments: str | Path) -> Report:
        tell(shlex.join(["pyspatial", *map(str, arguments)]), report)
        return report

    def checked(dataset: Path, page: Path) -> Report:
        write_page(report := check(dataset), page, overwrite=overwrite)
        return step(report, "check", dataset, "--report", page)

    spoiled, profile = inputs / "spoiled", out / "corrected.toml"
    checked(spoiled, out / "spoiled.html")
    step(diagnose(spoiled, write=profile, overwrite=overwrite), "diagnose", spoiled, "--write", profile)
    corrected = step(check(profile), "check", profile)

    clips, raw = inputs / "spatialvid", inputs / "stereo_raw"
    results = {"controls": out / "controls", "normalize": out / "sequence", "check": out / "capture.html"}
    controls = build_controls(clips, results["controls"], overwrite=overwrite)
    step(controls, "controls", "build", clips, "--out", results["controls"])
    sequence = normalize(raw, results["normalize"], overwrite=overwrite)
    step(sequence, "normalize", raw, "--out", results["normalize"])
    capture = checked(inputs / "capture", results["check"])
    return Report(
        out,
        "demo",
        details={"inputs": inputs, "spoiled": out / "spoiled.html", "corrected": profile, **results},
        metrics={
            "cases": controls.metrics["cases"],
            "stereo_pairs": sequence.metrics["stereo_pairs"],
            "consistency": capture.metrics["consistency"],
        },
        findings=[*corrected.findings, *controls.findings, *sequence.findings, *capture.findings],
    )
