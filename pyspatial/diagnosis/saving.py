"""What was found, as a profile."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from pyspatial.diagnosis.best_hypothesis import Attempt
from pyspatial.diagnosis.calibration import SLOTS, body_from_cam, changed_intrinsics
from pyspatial.diagnosis.corrections import CAUSES, Explanation
from pyspatial.diagnosis.study import Study
from pyspatial.formats.posed.dataset import read_dataset
from pyspatial.formats.profiles.toml_file import profile_text
from pyspatial.geometry.poses import IDENTITY, invert, relative
from pyspatial.model.dataset import Dataset
from pyspatial.model.profile import ColourSpec, DepthSpec, IntrinsicsSpec, PoseSpec, Profile
from pyspatial.output import Origin, whole_file
from pyspatial.schema import Floats

Clocked = TypeVar("Clocked", DepthSpec, ColourSpec)

HEADING = "Written by pyspatial diagnose."


def found_profile(study: Study) -> Profile:
    """The dataset's profile, changed to the best hypothesis and its calibration."""
    dataset, best = study.dataset, study.best
    profile = replace(dataset.profile, non_trainable=dataset.non_trainable)
    if best is None:
        return profile
    profile = replace(profile, poses=_poses(dataset, best), intrinsics=_intrinsics(dataset, best))
    if _shares_its_camera(dataset) and profile.intrinsics != dataset.profile.intrinsics and best.hypothesis.kind:
        profile = replace(profile, colour=replace(profile.colour, intrinsics=None, calibrated_with=None))
    if best.hypothesis.kind is None:
        return replace(profile, colour=_lagged(profile.colour, dataset, best.explanation))
    assert study.special_values
    sign, offset = np.sign(profile.depth.scale), best.explanation.changes[SLOTS["depth_offset"].start]
    depth = replace(
        _lagged(profile.depth, dataset, best.explanation),
        kind=best.hypothesis.kind,
        scale=float(sign * best.fit.hypothesis.scale),
        offset=float(f"{profile.depth.offset + sign * offset:.8g}"),
    )
    profile = replace(profile, depth=study.special_values.applied_to(depth))
    return replace(profile, colour=_own_camera(profile, dataset, study.color_camera)) if study.color_camera else profile


def found_dataset(study: Study) -> Dataset:
    profile = found_profile(study)
    is_unchanged = replace(profile, non_trainable=study.dataset.profile.non_trainable) == study.dataset.profile
    return study.dataset if is_unchanged else read_dataset(profile)


def found_lag(found: Explanation) -> float:
    """In frames or seconds. One that may be a whole number of frames is."""
    if (estimate := found.corrections.get("lag")) is None:
        return 0.0
    length, unit = found.stored.sample.frame_length
    lag, sigma = float(estimate.value[0] * length), float(estimate.sigma[0] * length)
    is_whole = unit == "frames" and abs(lag - round(lag)) < max(3 * sigma, 0.1)
    return float(round(lag)) if is_whole else round(lag, 4)


def save_profile(profile: Profile, summary: str, remarks: dict[str, str], destination: Path, origin: Origin) -> None:
    # The root's own links stay, as `{name}` and `{parent}` are the names that it was given by.
    root = Path(os.path.relpath(profile.root.absolute(), destination.resolve().parent)).as_posix()
    with whole_file(destination, origin) as draft:
        draft.write_bytes(
            profile_text(profile, f"{HEADING} The verdict is {summary}.", remarks, root).encode(errors="replace")
        )


def _poses(dataset: Dataset, best: Attempt) -> PoseSpec:
    spec, mount = dataset.profile.poses, best.corrected.body_from_cam
    # Readers fold a negative focal length into the axes, so the profile holds them as they are before that.
    signs = np.diag(spec.convention.stored_from_opencv.T @ dataset.convention.stored_from_opencv)
    convention = best.hypothesis.convention.with_flipped_axes(signs)
    is_order_new = convention.quaternion_order != spec.convention.quaternion_order
    return replace(
        spec,
        direction=convention.rotation,
        translation_direction=None if convention.translation == convention.rotation else convention.translation,
        quaternion_order=convention.quaternion_order if is_order_new else spec.quaternion_order,
        camera_axes=convention.camera_axes,
        negated_position=convention.negated_position,
        cam_from_body=None if (mount == IDENTITY).all() else _rounded(invert(mount), 7),
    )


def _intrinsics(dataset: Dataset, best: Attempt) -> IntrinsicsSpec:
    spec, (scale_x, scale_y) = dataset.profile.intrinsics, best.hypothesis.raster_scale
    spec = replace(spec, scale=spec.scale * scale_x, aspect_scale=spec.aspect_scale * scale_y / scale_x)
    sample, changes = best.explanation.stored.sample, best.explanation.changes
    if changes[SLOTS["k1"].start]:
        spec = replace(spec, model=sample.model, distortion=_rounded(np.array(best.corrected.sample.distortion), 5))
    before = sample.intrinsics[0, 0]
    after = changed_intrinsics(before, changes)
    # The stored numbers may be fractions, or meant for another raster.
    stored = np.asarray(dataset.trajectory.cameras.intrinsics)[dataset.timeline.rows_at(sample.ticks[0, :1])[0]]
    factors, shift = after[:2] / before[:2], (after[2:] - before[2:]) * stored[:2] / before[:2]
    if (after == before).all():
        return spec
    if spec.values and not (spec.path or spec.field or spec.fractions):
        return replace(spec, values=_rounded(np.array(spec.values) * np.append(factors, [1, 1]) + [0, 0, *shift], 3))
    return replace(
        spec,
        focal_scale=round(float(spec.focal_scale * factors[0]), 5),
        fy_scale=round(float(spec.fy_scale * factors[1] / factors[0]), 5),
        centre_shift=_rounded(shift + (spec.centre_shift or 0), 5) if shift.any() else spec.centre_shift,
    )


def _shares_its_camera(dataset: Dataset) -> bool:
    """Whether the colour's own intrinsics only repeat the depth's, so that it must follow their correction."""
    spec = dataset.profile.colour
    if not (spec.intrinsics and dataset.color_stream and len(dataset)) or spec.color_from_depth:
        return False
    color = dataset.cameras_of(dataset.color_stream).take(slice(1)).resized(dataset.size).intrinsics
    return color is not None and np.allclose(color, np.asarray(dataset.cameras.intrinsics)[0], atol=1)


def _own_camera(profile: Profile, dataset: Dataset, found: Explanation) -> ColourSpec:
    spec, sample, changes = profile.colour, found.stored.sample, found.changes
    causes = {CAUSES[name] for name in found.corrections}
    if "intrinsics" in causes:
        values = _rounded(changed_intrinsics(sample.intrinsics[0, 0], changes), 3)
        k1 = _rounded(changes[SLOTS["k1"]], 5) if "k1" in found.corrections else None
        spec = replace(spec, intrinsics=IntrinsicsSpec(values, raster=list(sample.size), distortion=k1))
    if "mount" in causes:
        color_from_depth = relative(body_from_cam(changes), spec.color_from_depth or IDENTITY)
        spec = replace(spec, color_from_depth=_rounded(color_from_depth, 7))
    if "lag" in causes and (spec.time_offset_s, spec.lag_frames, spec.lag_changes) == (None,) * 3:
        depth = profile.depth  # Until now it has kept that clock.
        spec = replace(
            spec, time_offset_s=depth.time_offset_s, lag_frames=depth.lag_frames, lag_changes=depth.lag_changes
        )
    return _lagged(replace(spec, calibrated_with=None), dataset, found)


def _lagged(spec: Clocked, dataset: Dataset, found: Explanation) -> Clocked:
    key = "time_offset_s" if dataset.timeline.unit == "s" else "lag_frames"
    changed: dict[str, Any] = {}
    if lag := found_lag(found):
        changed[key] = round((getattr(spec, key) or 0) + lag, 6)
    if drift := found.corrections.get("lag_drift"):
        sample, timeline = found.stored.sample, dataset.timeline
        first, last = timeline.moments(np.array([sample.ticks.min(), sample.ticks.max()]))
        own = np.transpose(spec.lag_changes or [[first, 0]])
        moments = np.union1d(timeline.moments(timeline.pose_ticks[[0, -1]]), own[0] if spec.lag_changes else [])
        lags = np.interp(moments, *own) + drift.value * sample.frame_length[0] * (moments - first) / (last - first)
        changed["lag_changes"] = _rounded(np.column_stack([moments, lags]), 4)
    return replace(spec, **changed)


def _rounded(values: Floats, digits: int) -> list[Any]:
    return (values.round(digits) + 0.0).tolist()
