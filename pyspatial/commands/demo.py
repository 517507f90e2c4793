"""`demo`: the three jobs, on small inputs that come with the package."""

import zipfile
from pathlib import Path

from pyspatial.commands.check import check
from pyspatial.commands.normalize import normalize
from pyspatial.controls.build import build_controls
from pyspatial.findings import Report
from pyspatial.output import Origin, whole_folder
from pyspatial.report.page import write_page

INPUTS = Path(__file__).with_name("demo_inputs.zip")


def demo(out: Path, *, overwrite: bool = False) -> Report:
    inputs, origin = out / "inputs", Origin("demo", overwrite=overwrite)
    with zipfile.ZipFile(INPUTS) as archive, whole_folder(inputs, archive.namelist(), origin) as draft:
        archive.extractall(draft)
    controls = build_controls(inputs / "spatialvid", out / "controls", overwrite=overwrite)
    sequence = normalize(inputs / "stereo_raw", out / "sequence", overwrite=overwrite)
    capture = check(inputs / "capture")
    write_page(capture, out / "capture.html", overwrite=overwrite)
    return Report(
        out,
        "demo",
        details={
            "inputs": inputs,
            "controls": out / "controls",
            "normalize": out / "sequence",
            "check": out / "capture.html",
        },
        metrics={
            "cases": controls.metrics["cases"],
            "stereo_pairs": sequence.metrics["stereo_pairs"],
            "consistency": capture.metrics["consistency"],
        },
        findings=[*controls.findings, *sequence.findings, *capture.findings],
    )
