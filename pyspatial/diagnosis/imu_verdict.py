"""What a gyro fit proves, what it leaves open and what it contradicts. What is left open stays None."""

from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np

from pyspatial.diagnosis.gyro_fit import MIN_OVERLAP_S, GyroFit, refine
from pyspatial.diagnosis.imu_motion import Integral, Turns
from pyspatial.findings import Finding
from pyspatial.geometry.poses import invert, matrix_to_pose, relative, rotation_angle
from pyspatial.model.rig import IMU, LEFT, Rig
from pyspatial.schema import NS_PER_S, Floats, Poses

MAX_MISFIT = 0.5
MAX_OFFSET_SIGMA_S = 0.0015
MAX_ROTATION_SIGMA_DEG = 0.5
MAX_DRIFT_S = 0.004
MAX_SCALE_ERROR = 0.15
_STILL_RAD_S = 0.01
_GYRO_UNITS = {"rad/s": 1.0, "deg/s": np.pi / 180}
_METRICS = (
    "time_offset_s", "time_offset_sigma_s", "cam_from_imu_xyzw", "rotation_deg", "rotation_sigma_deg",
    "gyro_bias_rad_s", "gyro_scale", "gyro_misfit", "accel_misfit", "extrinsic_error_deg",
)  # fmt: skip


@dataclass
class Diagnosis:
    verdict: str = "resolved"
    metrics: dict[str, Any] = field(default_factory=lambda: dict.fromkeys(_METRICS))
    findings: list[Finding] = field(default_factory=list)
    gyro_unit: str | None = None

    def leave_open(self, code: str, message: str) -> None:
        self.verdict = "ambiguous" if self.verdict == "resolved" else self.verdict
        self.findings.append(Finding(code, "warning", message))

    def contradict(self, code: str, message: str) -> None:
        self.verdict = "inconsistent"
        self.findings.append(Finding(code, "error", message))


def judge_gyro(diagnosis: Diagnosis, fit: GyroFit | None, gyro: Integral, turns: Turns) -> bool:
    """Record the offset, the unit and the bias. True if the fit also fixes the rotation."""
    if fit is None or fit.misfit > MAX_MISFIT or _variation(fit.turns.rate) < _STILL_RAD_S:
        _explain_no_fit(diagnosis, fit, gyro, turns)
        return False
    diagnosis.metrics["gyro_misfit"] = fit.misfit
    if fit.runner_up and fit.runner_up.misfit < 1.5 * fit.misfit + 0.005:
        diagnosis.leave_open(
            "poor-motion",
            f"The motion repeats itself: offsets of {fit.offset_s * 1e3:+.1f} ms and "
            f"{fit.runner_up.offset_s * 1e3:+.1f} ms fit alike. Record a longer, less regular motion.",
        )
        return False
    if _drifts(diagnosis, fit, gyro):
        return False
    if fit.offset_sigma_s > MAX_OFFSET_SIGMA_S:
        diagnosis.leave_open(
            "poor-motion",
            f"The motion is too poor to time: the offset is near {fit.offset_s * 1e3:+.0f} ms, give or take "
            f"{min(2 * fit.offset_sigma_s, 1) * 1e3:.0f} ms. Record quicker turns, back and forth.",
        )
        return False
    diagnosis.metrics |= {"time_offset_s": fit.offset_s, "time_offset_sigma_s": fit.offset_sigma_s}
    sign = "−" if fit.offset_s < 0 else "+"
    message = f"t_imu = t_pose {sign} {abs(fit.offset_s):.5f} s (± {2e3 * fit.offset_sigma_s:.2f} ms)."
    diagnosis.findings.append(Finding("time-offset", "info", message))
    if not _judge_scale(diagnosis, fit):
        return False
    if np.degrees(fit.rotation_sigma_rad) > MAX_ROTATION_SIGMA_DEG:
        diagnosis.leave_open(
            "poor-motion",
            "The motion is too poor to tell the camera-IMU rotation: the rig turns about one axis, or too little "
            "about the others. Record turns about at least two axes.",
        )
        return False
    diagnosis.metrics["gyro_bias_rad_s"] = (fit.bias * _GYRO_UNITS[str(diagnosis.gyro_unit)]).tolist()
    return True


def judge_rotation(diagnosis: Diagnosis, fit: GyroFit, rig: Rig | None, *, surely_left_camera: bool) -> None:
    """Record the rotation, and set it against the calibration's. A trajectory may be that of another frame."""
    measured = rotation_pose(fit)
    angle_deg, sigma_deg = (float(np.degrees(rotation_angle(measured))), float(np.degrees(fit.rotation_sigma_rad)))
    diagnosis.metrics |= {
        "cam_from_imu_xyzw": measured[3:].tolist(),
        "rotation_deg": angle_deg,
        "rotation_sigma_deg": sigma_deg,
    }
    if rig is None or rig.a_from_b(LEFT, IMU) is None:
        return
    given_deg, inverted_deg = (
        float(np.degrees(rotation_angle(relative(measured, pose))))
        for pose in (rig.require(LEFT, IMU), invert(rig.require(LEFT, IMU)))
    )
    diagnosis.metrics["extrinsic_error_deg"] = given_deg
    allowed_deg, facts = (max(2.0, 4 * sigma_deg), f"The calibration's camera-IMU rotation is {given_deg:.2f}° off")
    if inverted_deg < min(allowed_deg, given_deg / 3) and given_deg > allowed_deg / 2:
        message = f"{facts}, and fits better inverted ({inverted_deg:.2f}°). Exchange T_cam_imu and T_imu_cam."
        diagnosis.findings.append(Finding("extrinsic-inverted", "error", message))
    elif given_deg > allowed_deg and surely_left_camera:
        diagnosis.findings.append(Finding("extrinsic-mismatch", "error", f"{facts}. Recalibrate the rig."))
    elif given_deg > allowed_deg and angle_deg < allowed_deg:
        diagnosis.metrics["extrinsic_error_deg"] = None
        message = "The trajectory is in the IMU's own axes, so it cannot test the calibration. Give the camera's."
        diagnosis.findings.append(Finding("body-trajectory", "info", message))
        return
    elif given_deg > allowed_deg:
        message = f"{facts}. Either it is wrong, or the trajectory is not the left camera's in OpenCV axes."
        diagnosis.findings.append(Finding("extrinsic-mismatch", "warning", message))
    if abs(fit.offset_s - rig[LEFT].time_offset_s) > max(0.002, 4 * fit.offset_sigma_s):
        message = (
            f"The calibration's timeshift_cam_imu is {rig[LEFT].time_offset_s:.5f} s, but the data give "
            f"{fit.offset_s:.5f} s. Put that value in."
        )
        diagnosis.findings.append(Finding("time-shift", "warning", message))


def rotation_pose(fit: GyroFit) -> Poses:
    return matrix_to_pose(np.column_stack([fit.cam_from_imu, np.zeros(3)]))


def _variation(rates: Floats) -> float:
    """A percentile, so that a long rest does not hide a motion, and a few glitches do not make one."""
    return float(np.percentile(np.linalg.norm(rates - np.median(rates, axis=0), axis=1), 95))


def _explain_no_fit(diagnosis: Diagnosis, fit: GyroFit | None, gyro: Integral, turns: Turns) -> None:
    if min(turns.covered_s, gyro.time_s[-1]) < 1.5 * MIN_OVERLAP_S:
        diagnosis.leave_open(
            "too-short",
            f"There are {turns.covered_s:.3g} s of camera motion and {gyro.time_s[-1]:.3g} s of IMU samples, too "
            "little to compare. Give at least five seconds of both, and check the unit of their timestamps.",
        )
        return
    if fit:
        diagnosis.metrics["gyro_misfit"] = fit.misfit
    # Only what was recorded at the same time as the camera's motion can contradict it.
    lag_s = (turns.origin_ns - gyro.origin_ns) / NS_PER_S
    shared = turns[gyro.covers(turns.start_s + lag_s, turns.end_s + lag_s)]
    # What the best fit leaves over must be motion too: noise proves nothing.
    moves = _is_motion(fit.turns, fit.turns.rate - fit.predicted) if fit else _is_motion(turns, turns.rate)
    if len(shared) > 1 and not moves:
        gyro_rate = gyro.between(shared.start_s + lag_s, shared.end_s + lag_s) / shared.length_s[:, None]
        moves = _is_motion(shared, gyro_rate) and _variation(shared.rate) < _STILL_RAD_S
    if moves:
        diagnosis.contradict(
            "no-fit",
            "No time offset, rotation or reading makes the gyro agree with the camera's motion. Check that both "
            "come from one recording of one rigid rig, and the unit of their timestamps.",
        )
    else:
        diagnosis.leave_open(
            "poor-motion",
            "The motion is too poor to tell anything: the rate of turn hardly changes, or is lost in noise. "
            "Record brisk turns about all three axes.",
        )


def _is_motion(turns: Turns, rates: Floats) -> bool:
    return _variation(rates) > 10 * _STILL_RAD_S and turns.persistence(rates) > 0.5


def _drifts(diagnosis: Diagnosis, fit: GyroFit, gyro: Integral) -> bool:
    """Whether the thirds of the recording, each fitted alone, disagree on the offset."""
    thirds = (refine(gyro, fit.turns[rows], fit.lag_s) for rows in np.array_split(np.arange(len(fit.turns)), 3))
    timed = [third for third in thirds if third and third.misfit < MAX_MISFIT]
    for early, late in combinations(timed, 2):
        noise_s = np.hypot(early.offset_sigma_s, late.offset_sigma_s)
        if noise_s < 2 * MAX_OFFSET_SIGMA_S and abs(early.offset_s - late.offset_s) > max(MAX_DRIFT_S, 6 * noise_s):
            diagnosis.contradict(
                "clock-drift",
                f"No single time offset fits: it is {early.offset_s * 1e3:+.1f} ms early in the recording and "
                f"{late.offset_s * 1e3:+.1f} ms later. A clock drifts or jumps. Synchronise them, or split it.",
            )
            return True
    return False


def _judge_scale(diagnosis: Diagnosis, fit: GyroFit) -> bool:
    if fit.scale < 0:
        diagnosis.contradict(
            "gyro-mirrored",
            "The gyro fits only as a mirror image: one axis has the wrong sign, or two are exchanged. "
            "Make its axes right-handed.",
        )
        return False
    unit = min(_GYRO_UNITS, key=lambda name: abs(np.log(fit.scale / _GYRO_UNITS[name])))
    if abs(fit.scale / _GYRO_UNITS[unit] - 1) > MAX_SCALE_ERROR:
        diagnosis.contradict(
            "gyro-unit",
            f"One unit of the gyro is {fit.scale:.4g} rad/s, so it is in neither rad/s nor deg/s. "
            "Multiply it by that, or check the camera's focal length.",
        )
        return False
    diagnosis.gyro_unit, diagnosis.metrics["gyro_scale"] = unit, fit.scale / _GYRO_UNITS[unit]
    if unit != "rad/s":
        diagnosis.findings.append(Finding("gyro-unit", "warning", "The gyro is in deg/s. Multiply it by π/180."))
    return True
