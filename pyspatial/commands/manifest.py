"""`normalize --manifest`: a run described by a JSON file, and its Markdown report."""

import re
from pathlib import Path
from typing import Any

from pyspatial.commands.normalize import normalize
from pyspatial.errors import InputError
from pyspatial.findings import Report
from pyspatial.io.json_file import json_bytes, read_json
from pyspatial.output import Origin, refuse_overlap, whole_file
from pyspatial.schema import StrPath


def normalize_manifest(path: StrPath, *, link: bool = False, overwrite: bool = False) -> Report:
    """Normalize what the manifest names, and write its report. Relative paths start where it is run."""
    path = Path(path)
    manifest = read_json(path)
    name = _text(path, manifest, "sequence", "name")
    raw = _path(path, manifest, "sequence", "raw_root")
    out = _path(path, manifest, "outputs", "normalized_root")
    report_path = _path(path, manifest, "outputs", "report_path")
    for kept in (path, raw):
        refuse_overlap(kept, report_path)
    if report_path.suffix.lower() != ".md" or report_path.resolve().is_relative_to(out.resolve()):
        raise InputError(
            f"{path}: outputs.report_path is {report_path}. Give a .md file outside outputs.normalized_root.",
            "bad-manifest",
        )
    report = normalize(raw, out, link=link, overwrite=overwrite)
    report.details["report_path"] = str(report_path)
    with whole_file(report_path, Origin("normalize --manifest", raw, overwrite=overwrite)) as draft:
        draft.write_bytes(_markdown(name, manifest, report).encode(errors="backslashreplace"))
    return report


def _path(path: Path, manifest: Any, section: str, key: str) -> Path:
    return Path(_text(path, manifest, section, key).replace("\\", "/"))


def _text(path: Path, manifest: Any, section: str, key: str) -> str:
    part = manifest.get(section) if isinstance(manifest, dict) else None
    value = part.get(key) if isinstance(part, dict) else None
    if not isinstance(value, str) or not value or "\0" in value:
        raise InputError(f"{path}: lacks {section}.{key}. Add it, as text.", "bad-manifest")
    return value


def _markdown(name: str, manifest: dict[str, Any], report: Report) -> str:
    frames, samples = report.details["timestamp_range_ns"], report.details["imu_coverage_ns"]
    lines = [
        f"# Stereo + IMU normalization: {_code(name)}",
        "",
        f"- Sequence ID: {_code(report.details['sequence_id'])}",
        f"- Raw root: {_code(report.details['source'])}",
        f"- Normalized root: {_code(report.path)}",
        f"- Stereo pairs: {report.metrics['stereo_pairs']}",
        f"- IMU samples: {report.metrics['imu_samples']}",
        f"- Stereo interval: {frames['first']} to {frames['last']} ns ({report.metrics['duration_s']:.3f} s)",
        f"- IMU coverage: {samples['first']} to {samples['last']} ns",
    ]
    for key in ("launch", "notes"):
        if (value := manifest.get(key)) is not None:
            text = value if isinstance(value, str) else json_bytes(value).decode()
            # An indented block shows any text as it is.
            lines += ["", f"## {key.title()}", "", *(f"    {line}" for line in text.splitlines())]
    return "\n".join(lines) + "\n"


def _code(value: object) -> str:
    """A code span that nothing in `value` can end."""
    text = " ".join(str(value).splitlines())
    longest = max(map(len, re.findall("`+", text)), default=0)
    fence, pad = "`" * (longest + 1), " " if longest else ""
    return f"{fence}{pad}{text}{pad}{fence}"
