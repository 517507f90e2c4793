"""A gyro fit set against what a recording states: the gyro's unit and axes, the rotation and the time shift."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pyspatial.diagnosis.gyro_fit import GyroFit
from pyspatial.diagnosis.imu_verdict import SAME_RECORDING, ImuDiagnosis, explains_motion, shows_rotation
from pyspatial.findings import Finding, Severity
from pyspatial.geometry.poses import (
    IDENTITY,
    compose,
    invert,
    matrix_to_pose,
    pose_to_matrix,
    rotation_angle,
    rotation_vector,
)
from pyspatial.schema import Floats, Poses
from pyspatial.thresholds import (
    BREAKING_LAG_S,
    EXPLAINED_GYRO_MISFIT,
    GUESSED_LENS_ERRORS,
    MAX_DECENTRING_DEG,
    MAX_GYRO_SCALE_ERROR,
    MAX_IMU_ROTATION_ERROR_DEG,
    MAX_LAG_S,
    MAX_WHEEL_SLIP,
    SIGMAS,
)

_GYRO_UNITS = {"rad/s": 1.0, "deg/s": np.pi / 180}


@dataclass(frozen=True)
class Stated:
    """What a recording says of the sensor whose turns were fitted. None where it says nothing."""

    offset_s: float | None = None
    cam_from_imu: Poses | None = None
    in_frames: bool = False
    """The turns were tracked in a camera's frames, and are not a trajectory's."""
    has_lens: bool = True
    """Without one, frames give the time of each turn and not its angle."""


def judge_calibration(diagnosis: ImuDiagnosis, fit: GyroFit, stated: Stated) -> None:
    faults = list(_scale_faults(diagnosis, fit, stated))
    if diagnosis.gyro_unit and stated.has_lens:
        _record_rotation(diagnosis, fit, _GYRO_UNITS[diagnosis.gyro_unit])
        if stated.cam_from_imu is not None:
            faults += _rotation_faults(diagnosis, fit, stated.cam_from_imu, stated.in_frames)
    # A trajectory that may be slipping odometry is no standard for the clock either.
    if not (faults and faults[0].code == "turn-scale"):
        faults += _lag_faults(diagnosis, fit, stated)
        faults = [_unexplained(diagnosis, fit, stated, faults)] if faults and not explains_motion(fit) else faults
    diagnosis.findings += faults
    # Where the gyro's unit is known and the fit explains the motion, a fault is a value that has been measured.
    if faults and (faults[0].code == "no-fit" or not diagnosis.gyro_unit):
        is_error = faults[0].severity == "error" or diagnosis.verdict == "inconsistent"
        diagnosis.verdict = "inconsistent" if is_error else "ambiguous"


def stated_for_trajectory(diagnosis: ImuDiagnosis, fit: GyroFit, offset_s: float, cam_from_imu: Poses) -> Stated:
    """What a camera's calibration says of a trajectory, which may instead be in the IMU's axes or on its clock."""
    if rotation_angle(_rotation_error(fit, IDENTITY)) <= _allowed_rad(fit.rotation_sigma_rad):
        message = "The trajectory fits the IMU's own axes, as a VIO's output does, so it cannot test the calibration."
        diagnosis.findings.append(
            Finding("body-trajectory", "info", f"{message} `pyspatial check` does, by the frames.")
        )
        return Stated()
    is_on_imu_clock = abs(fit.offset_s) <= max(MAX_LAG_S, SIGMAS * fit.offset_sigma_s)
    return Stated(None if is_on_imu_clock else offset_s, cam_from_imu)


def rotation_pose(fit: GyroFit) -> Poses:
    return matrix_to_pose(np.column_stack([fit.cam_from_imu, np.zeros(3)]))


def _scale_faults(diagnosis: ImuDiagnosis, fit: GyroFit, stated: Stated) -> Iterator[Finding]:
    if fit.scale < 0:
        other = ", unless the frames are mirrored" if stated.in_frames else ""
        message = (
            f"The gyro fits {diagnosis.partner} only as a mirror image: one axis has the wrong sign, or two are "
            f"exchanged{other}. Make its axes right-handed."
        )
        yield Finding("gyro-mirrored", "error", message, cause="imu-values")
        return
    if fit.misfit > np.hypot(2 * fit.free_misfit, MAX_GYRO_SCALE_ERROR / 2):
        other = ", and the camera's focal length" if stated.in_frames else ""
        message = (
            f"No rotation and single scale fit the gyro to {diagnosis.partner}: {fit.misfit:.0%} of the motion stays, "
            f"and {fit.free_misfit:.0%} with each axis free. Check the range of each gyro axis{other}."
        )
        yield Finding("gyro-axes", "error", message)
        return
    unit = min(_GYRO_UNITS, key=lambda name: abs(np.log(fit.scale / _GYRO_UNITS[name])))
    ratio = fit.scale / _GYRO_UNITS[unit]
    # Vibration that a gyro feels and an exposure smooths away lowers the scale, by up to the misfit's square.
    allowed = max(MAX_GYRO_SCALE_ERROR, min(SIGMAS * fit.scale_sigma, fit.misfit)) + (ratio < 1) * fit.misfit**2
    least, most = np.exp([-allowed, allowed]) if stated.has_lens else GUESSED_LENS_ERRORS
    if not least <= ratio <= (most if unit == "rad/s" else 1 / least):
        yield _wrong_scale(diagnosis, fit, stated, ratio)
        return
    diagnosis.gyro_unit, diagnosis.metrics["gyro_scale"] = unit, ratio if stated.has_lens else None
    if unit != "rad/s":
        yield Finding("gyro-unit", "error", "The gyro is in deg/s. Multiply it by π/180.", cause="imu-values")


def _wrong_scale(diagnosis: ImuDiagnosis, fit: GyroFit, stated: Stated, ratio: float) -> Finding:
    """The gyro is blamed only where the motion clears the other side."""
    facts = f"In the time that the gyro counts one radian, {diagnosis.partner} turns by {fit.scale:.4g}"
    if stated.has_lens and (_roll_agrees(fit) if stated.in_frames else shows_rotation(fit)):
        message = (
            f"{facts} (± {2 * fit.scale_sigma + fit.misfit**2:.1%}), about every axis. The gyro is in neither rad/s "
            "nor deg/s. Multiply it by about that: its range setting or its unit gives the exact factor."
        )
        return Finding("gyro-unit", "error", message, cause="imu-values")
    if stated.in_frames:
        message = f"{facts}. The gyro's scale or the focal length is wrong. Record a roll about the lens to tell which."
        return Finding("gyro-unit", "error", message)
    message = (
        f"{facts}. Turns about one axis cannot tell which of them is wrong, and wheel odometry miscounts turns when "
        "the wheels slip. Compare with a camera, or with a trajectory that also tilts."
    )
    is_slip = abs(np.log(ratio)) < np.log(MAX_WHEEL_SLIP)
    return Finding("turn-scale", "warning" if is_slip else "error", message)


def _roll_agrees(fit: GyroFit) -> bool:
    """Whether the scale also holds about the optical axis, where no focal length changes an angle."""

    def left_by(predicted: Floats) -> float:
        errors = fit.turns.rate[:, 2] - predicted[:, 2]
        return float(np.median(abs(errors - np.median(errors))))

    return 2 * left_by(fit.predicted) < min(left_by(fit.predicted * unit / fit.scale) for unit in _GYRO_UNITS.values())


def _record_rotation(diagnosis: ImuDiagnosis, fit: GyroFit, rad_s_per_unit: float) -> None:
    if not shows_rotation(fit):
        diagnosis.leave_open(
            "poor-motion",
            "The motion is too poor to tell the camera-IMU rotation: the rig turns about one axis, or too little "
            "about the others. Record turns about at least two axes.",
        )
        return
    diagnosis.metrics |= {
        "cam_from_imu_xyzw": rotation_pose(fit)[3:].tolist(),
        "rotation_deg": float(np.degrees(rotation_angle(rotation_pose(fit)))),
        "rotation_sigma_deg": float(np.degrees(fit.rotation_sigma_rad)),
        "gyro_bias_rad_s": (fit.bias * rad_s_per_unit).tolist(),
    }


def _rotation_error(fit: GyroFit, cam_from_imu: Poses) -> Poses:
    return compose(cam_from_imu, invert(rotation_pose(fit)))


def _allowed_rad(sigma_rad: float) -> float:
    return max(float(np.radians(MAX_IMU_ROTATION_ERROR_DEG)), SIGMAS * sigma_rad)


def _shown_error(fit: GyroFit, cam_from_imu: Poses) -> Floats | None:
    """The rotation vector by which a stated rotation is off, as far as the motion shows. None if it is not off."""
    error = _rotation_error(fit, cam_from_imu)
    if rotation_angle(error) > _allowed_rad(fit.rotation_sigma_rad):
        return rotation_vector(error)
    moved = pose_to_matrix(error)[:3, :3] @ fit.main_axis
    axis, angle = np.cross(fit.main_axis, moved), np.arccos(np.clip(moved @ fit.main_axis, -1, 1))
    axis = axis if np.linalg.norm(axis) > 1e-6 else rotation_vector(error)
    return axis / np.linalg.norm(axis) * angle if angle > _allowed_rad(fit.main_axis_sigma_rad) else None


def _rotation_faults(diagnosis: ImuDiagnosis, fit: GyroFit, cam_from_imu: Poses, in_frames: bool) -> Iterator[Finding]:
    if shows_rotation(fit):
        diagnosis.metrics["extrinsic_error_deg"] = float(np.degrees(rotation_angle(_rotation_error(fit, cam_from_imu))))
    if (error := _shown_error(fit, cam_from_imu)) is None:
        return
    error_deg = np.degrees(np.linalg.norm(error))
    facts = f"The calibration's rotation between {diagnosis.partner} and the IMU is {error_deg:.2f}° off"
    inverted_deg = np.degrees(rotation_angle(_rotation_error(fit, invert(cam_from_imu))))
    if inverted_deg < error_deg / 3 and shows_rotation(fit) and _shown_error(fit, invert(cam_from_imu)) is None:
        message = f"{facts}, and {inverted_deg:.2f}° when inverted. Exchange T_cam_imu and T_imu_cam."
        yield Finding("extrinsic-inverted", "error", message, cause="rig")
    elif not in_frames:
        message = f"{facts}. Either it is wrong, or the trajectory is that of another sensor, or in other axes."
        yield Finding("extrinsic-mismatch", "warning", message)
    elif error_deg < MAX_DECENTRING_DEG and abs(error[2]) <= _allowed_rad(fit.rotation_sigma_rad):
        message = f"{facts}, or else the principal point is, which moves the picture alike. Recalibrate the rig."
        yield Finding("extrinsic-mismatch", "error", message)
    else:
        measured = ", ".join(f"{x:.4f}" for x in rotation_pose(fit)[3:])
        remedy = f"The data give cam_from_imu_xyzw = {measured}. " * shows_rotation(fit)
        message = f"{facts}. {remedy}Check the IMU's axes, then recalibrate the rig."
        yield Finding("extrinsic-mismatch", "error", message, cause="rig")


def _lag_faults(diagnosis: ImuDiagnosis, fit: GyroFit, stated: Stated) -> Iterator[Finding]:
    if stated.offset_s is None:
        return
    if (lag_s := abs(fit.offset_s - stated.offset_s)) <= max(MAX_LAG_S, SIGMAS * fit.offset_sigma_s):
        return
    remedy = f"Add {fit.offset_s - stated.offset_s:.5f} s to the timestamps of {diagnosis.partner}"
    if stated.in_frames or stated.offset_s:
        remedy += f", or set timeshift_cam_imu to {fit.offset_s:.5f} in the calibration"
    message = (
        f"The IMU's clock is {fit.offset_s * 1e3:+.1f} ms (± {2e3 * fit.offset_sigma_s:.1f}) from that of "
        f"{diagnosis.partner}, where the recording states {stated.offset_s * 1e3:+.1f} ms. {remedy}."
    )
    yield Finding("time-shift", "error" if lag_s > BREAKING_LAG_S else "warning", message, cause="lag")


def _unexplained(diagnosis: ImuDiagnosis, fit: GyroFit, stated: Stated, faults: list[Finding]) -> Finding:
    """In place of faults whose correction would still leave much of the motion."""
    if faults[0].code == "gyro-axes" and fit.free_misfit <= EXPLAINED_GYRO_MISFIT:
        return faults[0]
    # A trajectory may be a rough one, such as odometry.
    is_gross = any(f.severity == "error" and (stated.in_frames or f.code != "time-shift") for f in faults)
    severity: Severity = "error" if is_gross else "warning"
    message = (
        f"The gyro does not agree with {diagnosis.partner} as they are stored. The best fit, at an offset of "
        f"{fit.offset_s * 1e3:+.0f} ms and a scale of {fit.scale:.3g}, still leaves {fit.held_out_misfit:.0%} of the "
        f"motion, so it is no remedy. {SAME_RECORDING}"
    )
    return Finding("no-fit", severity, message)
