"""An IMU against a camera's turns or a trajectory's, as a comparison."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pyspatial.checks.inspection import POSES
from pyspatial.diagnosis.gyro_fit import fit_gyro, rate_errors
from pyspatial.diagnosis.imu_calibration import Stated, judge_calibration
from pyspatial.diagnosis.imu_conventions import judge_handedness, still_standing, try_conventions
from pyspatial.diagnosis.imu_motion import Integral, Turns, thinned, turns_along
from pyspatial.diagnosis.imu_verdict import ImuDiagnosis, explains_motion, judge_timing, shows_rotation
from pyspatial.figures import Lines
from pyspatial.findings import Comparison, Finding
from pyspatial.geometry.conventions import PoseConvention, StoredPoses
from pyspatial.geometry.poses import pose_to_matrix
from pyspatial.model.rig import IMU
from pyspatial.model.trajectory import Trajectory
from pyspatial.schema import Poses
from pyspatial.thresholds import BREAKING_LAG_S


def compare_camera(
    sensor: str, turns: Turns, gyro: Integral, stated: Stated, *, doubted: bool = False
) -> tuple[Comparison, ImuDiagnosis]:
    """A camera is `doubted` if another has shown a fault that may be in its frames or its lens."""
    diagnosis, stated = ImuDiagnosis(partner=sensor), replace(stated, has_lens=False) if doubted else stated
    judge_timing(diagnosis, fit_gyro(gyro, turns, rigid=stated.has_lens), gyro, turns, rigid=stated.has_lens)
    if diagnosis.fit and diagnosis.is_timed:
        judge_calibration(diagnosis, diagnosis.fit, stated)
    if doubted:
        diagnosis.findings = [finding for finding in diagnosis.findings if finding.code != "gyro-mirrored"]
        diagnosis.is_timed = False
        diagnosis.leave_open("calibration-untested", f"Only the timing of {sensor} is tested while it has a fault.")
    elif diagnosis.is_timed and not stated.has_lens:
        message = f"Only the timing of {sensor} was tested. Give --calibration FILE to test its rotation and the gyro."
        diagnosis.leave_open("calibration-untested", message)
    return _as_comparison(sensor, diagnosis, turns, gyro, stated), diagnosis


def compare_poses(
    trajectory: Trajectory, gyro: Integral, accel: Integral, body_from_imu: Poses | None
) -> tuple[Comparison, ImuDiagnosis]:
    """A recording's own trajectory, which is on the IMU's clock."""
    diagnosis, stated = ImuDiagnosis(partner="the trajectory"), Stated(0.0, body_from_imu)
    assert trajectory.timestamp_ns is not None
    rows = thinned(trajectory.timestamp_ns, trajectory.world_from_cam)
    timestamp_ns, poses = trajectory.timestamp_ns[rows], trajectory.world_from_cam[rows]
    if len(rows) < 2:
        return Comparison.unmeasured((POSES, IMU), "there are fewer than two poses"), diagnosis
    turns = turns_along(timestamp_ns, poses, rows)
    stored, declared = StoredPoses(poses[:, 3:], poses[:, :3], rows), PoseConvention()
    candidates = try_conventions(gyro, accel, timestamp_ns, stored, declared)
    standing = still_standing(candidates) if candidates else []
    if standing and declared not in [each.convention for each in standing] and explains_motion(standing[0].gyro):
        message = (
            "The trajectory does not hold what its format declares: it fits the IMU only under another convention. "
            "`pyspatial diagnose --imu SEQUENCE --poses SEQUENCE --write found.toml` says how, and saves that."
        )
        diagnosis.contradict("convention", message, "convention")
    else:
        judge_timing(
            diagnosis, next((each.gyro for each in candidates if each.convention == declared), None), gyro, turns
        )
    if diagnosis.fit and diagnosis.is_timed:
        if len(standing) == 1 and shows_rotation(diagnosis.fit):
            judge_handedness(diagnosis, standing[0])
        judge_calibration(diagnosis, diagnosis.fit, stated)
    return _as_comparison(POSES, diagnosis, turns, gyro, stated), diagnosis


def check_findings(diagnosis: ImuDiagnosis, comparison: Comparison) -> list[Finding]:
    """Where two streams agree, what that agreement does not cover is told too."""
    doubts = diagnosis.doubts if comparison.verdict == "agree" else []
    return [*diagnosis.findings, *(replace(doubt, severity="info") for doubt in doubts)]


def turn_figures(diagnosis: ImuDiagnosis) -> Iterator[Lines]:
    for axis, name in enumerate("xyz"):
        if fit := diagnosis.fit:
            rates = {diagnosis.partner: fit.turns.rate, "gyro, aligned": fit.predicted}
            title = f"Rate of turn about the {name} axis of {diagnosis.partner}"
            yield Lines(title, "time (s)", "rad/s", {key: (fit.turns.middle_s, x[:, axis]) for key, x in rates.items()})


def _as_comparison(name: str, diagnosis: ImuDiagnosis, turns: Turns, gyro: Integral, stated: Stated) -> Comparison:
    """Its error is what is left under the stated offset and rotation. What is not stated is fitted."""
    fit, streams = diagnosis.fit, (name, IMU)
    # A lag too small to break a run is worth a warning, and leaves the streams in agreement.
    disagree = any(each.severity == "error" or each.code != "time-shift" for each in diagnosis.findings)
    # To agree, the offset must be sure enough to rule out a lag that would.
    if not (disagree or (fit and diagnosis.is_timed and 3 * fit.offset_sigma_s <= BREAKING_LAG_S)):
        fact = diagnosis.doubts[0].message.split(". ")[0].rstrip(".")
        return Comparison.unmeasured(streams, fact[0].lower() + fact[1:])
    gain = None if fit is None else fit.cam_from_imu if stated.has_lens else fit.gain
    if stated.has_lens and stated.cam_from_imu is not None:
        gain = pose_to_matrix(stated.cam_from_imu)[:3, :3]
    if gain is None:
        return Comparison(streams, "disagree")
    errors = np.degrees(rate_errors(gyro, turns, gyro.lag_s(turns, stated.offset_s or 0), gain))
    turns, errors = turns[~np.isnan(errors)], errors[~np.isnan(errors)]
    is_off = np.isin(turns.first_row, [frame for finding in diagnosis.findings for frame in finding.frames])
    return Comparison(
        streams,
        "disagree" if disagree else "agree",
        float(np.median(errors[is_off] if is_off.any() else errors)) if len(errors) else None,
        "°/s",
        min(turns.covered_s / turns.whole_s, 1.0),
        frame_errors=dict(zip(turns.first_row.tolist(), errors.tolist(), strict=True)),
    )
