"""A hypothesis and its calibration in plain words, and as numpy."""

import itertools

import numpy as np

from pyspatial.diagnosis.best_hypothesis import Attempt
from pyspatial.diagnosis.calibration_findings import POINTS, correction_phrases
from pyspatial.diagnosis.corrections import CAUSES
from pyspatial.diagnosis.hypothesis import NAMED_AXES, Hypothesis
from pyspatial.geometry.conventions import OPENCV_AXES, PoseConvention, StoredPoses, mirror_axis
from pyspatial.geometry.poses import invert, pose_to_matrix
from pyspatial.model.dataset import Dataset
from pyspatial.model.profile import LAYOUT_WIDTHS, PoseSpec, Profile

_DIRECTIONS = {
    ("world_from_cam", "world_from_cam"): "camera-to-world",
    ("cam_from_world", "cam_from_world"): "world-to-camera",
    ("cam_from_world", "world_from_cam"): "a world-to-camera rotation with the camera's position in the world",
    ("world_from_cam", "cam_from_world"): "a camera-to-world rotation with a world-to-camera translation",
}
_KINDS = {"z": "view-space Z", "ray": "distance along the ray", "inverse": "inverse depth"}


def describe(hypothesis: Hypothesis, dataset: Dataset) -> dict[str, str]:
    """A phrase for each point of a hypothesis, by the point's name."""
    convention, stored = hypothesis.convention, dataset.stored_poses
    if format := dataset.profile.poses.format:
        phrases = _against_format(convention, format)
    else:
        phrases = {"direction": _DIRECTIONS[convention.rotation, convention.translation]}
        phrases |= {"quaternion": f"quaternion order {convention.quaternion_order}"} if stored.has_quaternions else {}
        phrases["axes"] = _axes_phrase(convention, stored)
    if convention.negated_position:
        phrases["position"] = f"{convention.negated_position} negated in the positions alone (a wrong handedness)"
    if hypothesis.kind:
        phrases["depth"] = _KINDS[hypothesis.kind]
        phrases["scale"] = f"stored depth is {hypothesis.scale:g} times its value in the poses' unit"
    if hypothesis.is_rescaled:
        factors = " and ".join(f"{factor:.4g}" for factor in dict.fromkeys(hypothesis.raster_scale))
        phrases["raster"] = f"intrinsics for another raster, to be scaled by {factors}"
    return phrases


def describe_calibration(attempt: Attempt, dataset: Dataset) -> dict[str, str]:
    """The same for what was corrected. The scale's phrase is that of the hypothesis, with the sigma."""
    phrases: dict[str, list[str]] = {}
    for name, phrase in correction_phrases(attempt.explanation).items():
        if name == "depth_scale":
            sigma = attempt.explanation.corrections[name].sigma[0]
            phrase = f"{describe(attempt.fit.hypothesis, dataset)['scale']}, ± {100 * sigma:.1g} %"
        if CAUSES[name]:
            phrases.setdefault(POINTS[name], []).append(phrase)
    return {point: "; ".join(each) for point, each in phrases.items()}


def contrast(hypothesis: Hypothesis, other: Hypothesis, dataset: Dataset) -> dict[str, str]:
    """The phrases of `hypothesis` that are not true of `other`."""
    ours, theirs = describe(hypothesis, dataset), describe(other, dataset)
    differing = {point: phrase for point, phrase in ours.items() if theirs.get(point) != phrase}
    return differing | {point: f"no {point} correction" for point in theirs if point not in ours}


def numpy_lines(profile: Profile, convention: PoseConvention, stored: StoredPoses) -> list[str]:
    """Code that takes `stored`, a row of numbers for each pose, to OpenCV camera-to-world matrices."""
    spec = profile.poses
    if spec.format:  # Its reader gives a position and a quaternion.
        spec = PoseSpec(spec.path)
    if {"matrix3x3", "rotation_vector", "projection3x4"} & {*(parts := spec.layout.split())}:
        return []
    names = dict(zip(parts, spec.fields or parts, strict=True))
    parts = [part for part in parts if LAYOUT_WIDTHS[part] > 1] if spec.fields else parts
    ends = itertools.accumulate(LAYOUT_WIDTHS[part] for part in parts)
    column = {part: f"stored[:, {end - LAYOUT_WIDTHS[part]}:{end}]" for part, end in zip(parts, ends, strict=True)}
    lines = [f"# stored: a row for each pose, with {', '.join(names[part] for part in parts)!r}"]
    if profile.poses.format:
        lines = [f"# stored: the world_from_cam column of pyspatial.scan_poses({spec.path!r}), as an array"]
    if stored.has_quaternions:
        lines += [
            f"t, q = {column['position']}, {column['quaternion']}",
            f"{', '.join(convention.quaternion_order)} = q.T / np.linalg.norm(q, axis=1)",
            "S = np.stack([0 * w, -z, y, z, 0 * w, -x, -y, x, 0 * w], axis=1).reshape(-1, 3, 3)",
            "R = np.eye(3) + 2 * (w[:, None, None] * S + S @ S)",
        ]
    else:
        rows, matrix = (4, column["matrix4x4"]) if "matrix4x4" in column else (3, column["matrix3x4"])
        shape = f"(-1, 4, {rows}).transpose(0, 2, 1)" if spec.column_major else f"(-1, {rows}, 4)"
        lines += [f"M = {matrix}.reshape{shape}", "R, t = M[:, :3, :3], M[:, :3, 3]"]
    if convention.rotation == "cam_from_world":
        lines.append("R = R.transpose(0, 2, 1)")
    if convention.translation == "cam_from_world":
        lines.append('t = -np.einsum("nij,nj->ni", R, t)')
    if convention.negated_position:
        lines.append(f"t = t * {[-1 if axis == convention.negated_position else 1 for axis in 'xyz']}")
    if convention.camera_axes != OPENCV_AXES:
        lines.append(f"R = R @ np.array({convention.stored_from_opencv.astype(np.int64).tolist()})")
    lines += [
        "world_from_cam = np.tile(np.eye(4), (len(t), 1, 1))",
        "world_from_cam[:, :3, :3], world_from_cam[:, :3, 3] = R, t",
    ]
    if convention.is_left_handed(stored):
        lines.append(f"world_from_cam[:, {mirror_axis(profile.up)}] *= -1  # The stored world is left-handed.")
    if convention.cam_from_body:
        body_from_cam = pose_to_matrix(invert(convention.cam_from_body)).round(6).tolist()
        lines.append(f"world_from_cam = world_from_cam @ np.array({body_from_cam})  # The camera's mount.")
    return lines


def _against_format(convention: PoseConvention, format: str) -> dict[str, str]:
    """A format's reader has already converted the poses, so these say how the file departs from that format."""
    parts = [part for part in ("rotation", "translation") if getattr(convention, part) == "cam_from_world"]
    hint = " (OpenCV's axes for OpenGL's, or the reverse)" * (NAMED_AXES.get(convention.camera_axes) == "OpenGL")
    axes = f"what {format} takes for right, down, forward points {', '.join(convention.camera_axes.split())}{hint}"
    phrases = {
        "direction": f"{' and '.join(parts)} the other way than {format} has" if parts else f"direction as in {format}",
        "axes": f"camera axes as in {format}" if convention.camera_axes == OPENCV_AXES else axes,
    }
    return phrases | (
        {"quaternion": "quaternions with w at the other end"} if convention.quaternion_order != "xyzw" else {}
    )


def _axes_phrase(convention: PoseConvention, stored: StoredPoses) -> str:
    axes = ", ".join(f"{axis} {word}" for axis, word in zip("xyz", convention.camera_axes.split(), strict=True))
    handedness = "left" if convention.is_left_handed(stored) else "right"
    name = NAMED_AXES.get(convention.camera_axes)
    return f"camera axes {axes} ({f'{name}, ' if name else ''}in a {handedness}-handed world)"
