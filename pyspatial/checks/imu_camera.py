"""An IMU against a camera's turns or a trajectory's, as a comparison."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pyspatial.checks.inspection import POSES
from pyspatial.diagnosis.gyro_fit import fit_gyro, rate_errors
from pyspatial.diagnosis.imu_calibration import Stated, judge_calibration
from pyspatial.diagnosis.imu_conventions import still_standing, try_readings
from pyspatial.diagnosis.imu_motion import Integral, Turns, thinned, turns_along
from pyspatial.diagnosis.imu_verdict import ImuVerdict, explains_motion, judge_timing
from pyspatial.diagnosis.rig_limits import BREAKING_LAG_S
from pyspatial.figures import Lines
from pyspatial.findings import Comparison, Finding
from pyspatial.geometry.conventions import PoseConvention, StoredPoses
from pyspatial.geometry.poses import pose_to_matrix
from pyspatial.model.rig import IMU
from pyspatial.model.trajectory import Trajectory
from pyspatial.schema import Poses


def compare_camera(
    sensor: str, turns: Turns, gyro: Integral, stated: Stated, *, doubted: bool = False
) -> tuple[Comparison, ImuVerdict]:
    """A camera is `doubted` if another has shown a fault that may be in its frames or its lens."""
    verdict, stated = ImuVerdict(sensor), replace(stated, has_lens=False) if doubted else stated
    judge_timing(verdict, fit_gyro(gyro, turns, rigid=stated.has_lens), gyro, turns, rigid=stated.has_lens)
    if verdict.fit and verdict.is_timed:
        judge_calibration(verdict, verdict.fit, stated)
    if doubted:
        verdict.findings = [finding for finding in verdict.findings if finding.cause != "imu-values"]
        verdict.is_timed = False
        verdict.leave_open("calibration-untested", f"Only the timing of {sensor} is tested while it has a fault.")
    elif verdict.is_timed and not stated.has_lens:
        message = f"Only the timing of {sensor} was tested. Give --calibration FILE to test its rotation and the gyro."
        verdict.leave_open("calibration-untested", message)
    return _as_comparison(sensor, verdict, turns, gyro, stated), verdict


def compare_poses(
    trajectory: Trajectory, gyro: Integral, accel: Integral, body_from_imu: Poses | None
) -> tuple[Comparison, ImuVerdict]:
    """A recording's own trajectory, which is on the IMU's clock."""
    verdict, stated = ImuVerdict("the trajectory"), Stated(0.0, body_from_imu)
    assert trajectory.timestamp_ns is not None
    rows = thinned(trajectory.timestamp_ns, trajectory.world_from_cam)
    timestamp_ns, poses = trajectory.timestamp_ns[rows], trajectory.world_from_cam[rows]
    if len(rows) < 2:
        return Comparison((POSES, IMU), "not-measured", coverage=0.0, reason="there are fewer than two poses"), verdict
    turns = turns_along(timestamp_ns, poses, rows)
    stored, declared = StoredPoses(poses[:, 3:], poses[:, :3], rows), PoseConvention()
    candidates = try_readings(gyro, accel, timestamp_ns, stored, declared)
    standing = still_standing(candidates) if candidates else []
    if standing and declared not in [each.reading for each in standing] and explains_motion(standing[0].gyro):
        message = (
            "The trajectory does not hold what its format declares: it fits the IMU only when taken otherwise. "
            "`pyspatial diagnose --imu SEQUENCE --poses SEQUENCE --write found.toml` says how, and saves that."
        )
        verdict.contradict("convention", message, "convention")
    else:
        judge_timing(verdict, next((each.gyro for each in candidates if each.reading == declared), None), gyro, turns)
    if verdict.fit and verdict.is_timed:
        judge_calibration(verdict, verdict.fit, stated)
    return _as_comparison(POSES, verdict, turns, gyro, stated), verdict


def check_findings(verdict: ImuVerdict, comparison: Comparison) -> list[Finding]:
    """Where two streams agree, what that agreement does not cover is told too."""
    doubts = verdict.doubts if comparison.verdict == "agree" else []
    return [*verdict.findings, *(replace(doubt, severity="info") for doubt in doubts)]


def turn_figures(verdict: ImuVerdict) -> Iterator[Lines]:
    for axis, name in enumerate("xyz"):
        if fit := verdict.fit:
            rates = {verdict.partner: fit.turns.rate, "gyro, aligned": fit.predicted}
            title = f"Rate of turn about the {name} axis of {verdict.partner}"
            yield Lines(title, "time (s)", "rad/s", {key: (fit.turns.middle_s, x[:, axis]) for key, x in rates.items()})


def _as_comparison(name: str, verdict: ImuVerdict, turns: Turns, gyro: Integral, stated: Stated) -> Comparison:
    """Its error is what is left under the stated offset and rotation. What is not stated is fitted."""
    fit, streams = verdict.fit, (name, IMU)
    # A lag too small to break a run is worth a warning, and leaves the streams in agreement.
    disagree = any(each.severity == "error" or each.code != "time-shift" for each in verdict.findings)
    # To agree, the offset must be sure enough to rule out a lag that would.
    if not (disagree or (fit and verdict.is_timed and 3 * fit.offset_sigma_s <= BREAKING_LAG_S)):
        return Comparison(streams, "not-measured", coverage=0.0, reason=verdict.doubts[0].message)
    gain = None if fit is None else fit.cam_from_imu if stated.has_lens else fit.gain
    if stated.has_lens and stated.cam_from_imu is not None:
        gain = pose_to_matrix(stated.cam_from_imu)[:3, :3]
    if gain is None:
        return Comparison(streams, "disagree")
    errors = np.degrees(rate_errors(gyro, turns, gyro.lag_s(turns, stated.offset_s or 0), gain))
    turns, errors = turns[~np.isnan(errors)], errors[~np.isnan(errors)]
    is_off = np.isin(turns.first_row, [frame for finding in verdict.findings for frame in finding.frames])
    return Comparison(
        streams,
        "disagree" if disagree else "agree",
        float(np.median(errors[is_off] if is_off.any() else errors)) if len(errors) else None,
        "°/s",
        turns.covered_s / turns.whole_s,
        frame_errors=dict(zip(turns.first_row.tolist(), errors.tolist(), strict=True)),
    )
