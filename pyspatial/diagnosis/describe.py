"""A reading in plain words, and as numpy."""

import itertools

import numpy as np

from pyspatial.diagnosis.evidence import MAX_LAG, Fit
from pyspatial.diagnosis.hypothesis import NAMED_AXES, Hypothesis
from pyspatial.geometry.conventions import OPENCV_AXES, PoseConvention, StoredPoses, mirror_axis
from pyspatial.model.profile import LAYOUT_WIDTHS, Profile

_DIRECTIONS = {
    ("world_from_cam", "world_from_cam"): "camera-to-world",
    ("cam_from_world", "cam_from_world"): "world-to-camera",
    ("cam_from_world", "world_from_cam"): "a world-to-camera rotation with the camera's position in the world",
    ("world_from_cam", "cam_from_world"): "a camera-to-world rotation with a world-to-camera translation",
}
_KINDS = {"z": "view-space Z", "ray": "distance along the ray", "inverse": "inverse depth"}


def describe(reading: Hypothesis, stored: StoredPoses, lag_unit: str) -> dict[str, str]:
    """A phrase for each point of a reading, by the point's name."""
    convention = reading.convention
    phrases = {"direction": _DIRECTIONS[convention.rotation, convention.translation]}
    if stored.has_quaternions:
        phrases["quaternion"] = f"quaternion order {convention.quaternion_order}"
    phrases["axes"] = _axes_phrase(convention, stored)
    if convention.negated_position:
        phrases["position"] = f"{convention.negated_position} negated in the positions alone (a wrong handedness)"
    if reading.kind:
        phrases["depth"] = _KINDS[reading.kind]
        phrases["scale"] = f"stored depth is {reading.scale:g} times its value in the poses' unit"
    if reading.raster_scale != (1, 1):
        factors = " and ".join(f"{factor:.4g}" for factor in dict.fromkeys(reading.raster_scale))
        phrases["raster"] = f"intrinsics for another raster, to be scaled by {factors}"
    if reading.focal_scale != 1:
        phrases["focal"] = f"a focal length {reading.focal_scale:g} times the one given"
    if reading.lag:
        phrases["lag"] = lag_phrase(reading.lag, lag_unit)
    return phrases


def contrast(reading: Hypothesis, other: Hypothesis, stored: StoredPoses, lag_unit: str) -> dict[str, str]:
    """The phrases of `reading` that are not true of `other`."""
    theirs = describe(other, stored, lag_unit)
    ours = describe(reading, stored, lag_unit)
    differing = {point: phrase for point, phrase in ours.items() if theirs.get(point) != phrase}
    return differing | {point: f"no {point} correction" for point in theirs if point not in ours}


def lag_phrase(lag: float, unit: str) -> str:
    amount = f"{abs(lag) * 1000:.0f} ms" if unit == "s" else f"{abs(lag):.3g} frame{'s' * (abs(lag) != 1)}"
    return (
        f"depth that {'leads' if lag > 0 else 'lags'} its poses by {amount}{' or more' * (abs(lag) >= MAX_LAG[unit])}"
    )


def error_phrase(fit: Fit) -> str:
    if fit.error is None:
        return "no overlap"
    amount, unit = (100 * fit.error, "%") if fit.reading.kind else (fit.error, "px")
    return f"{float(f'{amount:.2g}'):g} {unit}"


def numpy_lines(profile: Profile, convention: PoseConvention, stored: StoredPoses) -> list[str]:
    """Code that takes `stored`, a row of numbers for each pose, to OpenCV camera-to-world matrices."""
    spec = profile.poses
    parts = spec.layout.split()
    names = dict(zip(parts, spec.fields or parts, strict=True))
    parts = [part for part in parts if LAYOUT_WIDTHS[part] > 1] if spec.fields else parts
    ends = itertools.accumulate(LAYOUT_WIDTHS[part] for part in parts)
    column = {part: f"stored[:, {end - LAYOUT_WIDTHS[part]}:{end}]" for part, end in zip(parts, ends, strict=True)}
    lines = [f"# stored: a row for each pose, with {', '.join(names[part] for part in parts)!r}"]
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
    return lines


def _axes_phrase(convention: PoseConvention, stored: StoredPoses) -> str:
    axes = ", ".join(f"{axis} {word}" for axis, word in zip("xyz", convention.camera_axes.split(), strict=True))
    handedness = "left" if convention.is_left_handed(stored) else "right"
    name = NAMED_AXES.get(convention.camera_axes)
    return f"camera axes {axes} ({f'{name}, ' if name else ''}in a {handedness}-handed world)"
