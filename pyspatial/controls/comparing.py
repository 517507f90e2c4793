"""Stored cases against what they should be."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyspatial.errors import PyspatialError
from pyspatial.findings import Finding, name_some
from pyspatial.formats import controls
from pyspatial.formats.controls import Case
from pyspatial.formats.controls_folder import Layout
from pyspatial.geometry.poses import pose_to_matrix
from pyspatial.schema import Bools, Floats

TOLERANCE = 1e-12
"""Of a frame's largest number. Sines differ in their last bit from one system to another."""


def compare_cases(folder: Path, cases: dict[str, Case], layout: Layout, *, write_json: bool = False) -> list[Finding]:
    """A finding for each case that a source's `folder` lacks, or holds otherwise."""
    if layout.format == "parquet":
        return _compare_table(folder / controls.PARQUET, cases)
    findings = []
    for (move, case), same in zip(cases.items(), controls.store_json(folder, cases, write=write_json), strict=True):
        if not same:  # Other bytes may still spell the same numbers.
            findings += _compare_file(folder / layout.case_file(move), case)
    return findings


def unreadable_case(name: str, error: PyspatialError) -> Finding:
    return Finding("missing-case" if error.code == "missing-file" else "changed-case", "error", f"{name}: {error}")


def changed_case(name: str, cause: str, frames: list[int] | None = None) -> Finding:
    where = f" in frames {name_some(frames)}" if frames else ""
    return Finding("changed-case", "error", f"{name}: {cause}{where}. Build it again.", frames or ())


def differing_rows(stored: NDArray[Any], expected: NDArray[Any], tolerance: float = TOLERANCE) -> Bools:
    stored, expected = stored.reshape(len(stored), -1), expected.reshape(len(expected), -1)
    allowed = tolerance * np.maximum(abs(expected).max(axis=1, keepdims=True), 1)
    return np.asarray(~(abs(stored - expected) <= allowed).all(axis=1))


def _compare_file(path: Path, case: Case) -> list[Finding]:
    try:
        stored, matrices = controls.read_case_and_matrices(path)
    except PyspatialError as error:
        return [unreadable_case(case.case_id, error)]
    return _compare(stored, matrices, case)


def _compare_table(path: Path, cases: dict[str, Case]) -> list[Finding]:
    try:
        stored = controls.read_parquet(path)
    except PyspatialError as error:
        return [unreadable_case(case.case_id, error) for case in cases.values()]
    findings = []
    for case in cases.values():
        if found := stored.pop(case.case_id, None):
            findings += _compare(found, pose_to_matrix(found.world_from_cam), case)
        else:
            findings.append(Finding("missing-case", "error", f"{case.case_id}: is not in {path}. Build it again."))
    extras = (f"{name}: is in {path}, but no part of this build. Build it again." for name in stored)
    return findings + [Finding("extra-case", "error", message) for message in extras]


def _compare(stored: Case, matrices: Floats, expected: Case) -> list[Finding]:
    def outline(case: Case) -> dict[str, object]:
        return {
            "ID": case.case_id,
            "number of frames": len(case.source_frame),
            "image size": case.size,
            "having intrinsics": case.intrinsics is not None,
            "non_trainable": bool(case.non_trainable),
        }

    for (what, found), wanted in zip(outline(stored).items(), outline(expected).values(), strict=True):
        if found != wanted:
            return [changed_case(expected.case_id, f"its {what} is {found}, where the source gives {wanted}")]
    for what, values, derived in [
        ("pose", matrices, pose_to_matrix(expected.world_from_cam)),
        ("source_frame", stored.source_frame, expected.source_frame),
        ("focal length or centre", stored.intrinsics, expected.intrinsics),
    ]:
        if values is not None and derived is not None and (rows := differing_rows(values, derived)).any():
            cause = f"its {what} is off the source's by up to {np.abs(values - derived).max():.3g}"
            return [changed_case(expected.case_id, cause, np.flatnonzero(rows).tolist())]
    return []
