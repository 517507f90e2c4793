"""What `check` says of the colour under a found profile, and the camera of its own that corrects that."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pyspatial.checks.color import ColorCheck
from pyspatial.checks.color_causes import zoomed_camera
from pyspatial.checks.color_depth import ColorAgainstDepth
from pyspatial.diagnosis.corrections import OWN_CAMERA, Explanation, explain
from pyspatial.diagnosis.saving import found_dataset
from pyspatial.diagnosis.study import Study
from pyspatial.errors import PyspatialError
from pyspatial.findings import Finding

_SAMPLED_BEYOND = 300
"""Of more pictures than this, only a few runs are decoded."""


def against_color(study: Study) -> tuple[list[Finding], ColorAgainstDepth | None]:
    """What `check` says of the colour under the found profile, and the comparison to fit its camera by."""
    try:
        if (stream := (dataset := found_dataset(study)).color_stream) is None:
            return [], None
        check = ColorCheck(dataset, quick=len(stream) > _SAMPLED_BEYOND)
        check.decode()
        findings = check.judge()[1]
    except PyspatialError as error:
        return [Finding.from_error(error)], None
    # Its sample is of undistorted pictures, so the changes would not be those of a stated lens.
    method = None if dataset.cameras_of(stream).is_distorted else check.method
    return findings, method if isinstance(method, ColorAgainstDepth) else None


def registered(study: Study, findings: list[Finding], method: ColorAgainstDepth | None) -> Study:
    """With the first camera for the colour that lessens these findings, if any does."""
    for other in _with_color_cameras(study, method) if method and any(gravity(findings)) else ():
        if gravity(theirs := against_color(other)[0]) < gravity(findings):
            return replace(other, color_findings=theirs)
    return replace(study, color_findings=findings)


def _with_color_cameras(study: Study, method: ColorAgainstDepth) -> Iterator[Study]:
    """Cameras for the colour, to be tried in turn."""
    if not (sample := method.sample()):
        return
    # A shifted centre and a small turn register colour equally well, so a tie between them must not stop both.
    for candidates in (OWN_CAMERA, ("focal", "cx", "cy")):
        if (first := explain(sample, candidates)).corrections:
            yield replace(study, color_camera=first if "lag" in first.corrections else _refitted(study, first))
    if zoomed := zoomed_camera(method, sample):
        yield replace(study, color_camera=zoomed)


def _refitted(study: Study, first: Explanation) -> Explanation:
    """Through the wrong camera, corners were given the depth of other points. So they are taken again."""
    method, sample = against_color(replace(study, color_camera=first))[1], first.stored.sample
    if not (method and (again := method.sample())):
        return first
    stored = np.broadcast_to(sample.intrinsics[0, 0], again.intrinsics.shape)
    again = replace(again, intrinsics=stored, world_from_body=sample.world_from_body, distortion=sample.distortion)
    return explain(again, (), unknown=list(first.corrections))


def gravity(findings: list[Finding]) -> tuple[int, int]:
    """The frames in error, and then the findings that name a cause."""
    frames = {frame for finding in findings if finding.severity == "error" for frame in finding.frames}
    return len(frames), sum(finding.cause is not None for finding in findings)
