"""What a gyro fit proves, what it leaves open and what it contradicts. `check` and `diagnose` both judge by it."""

from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np

from pyspatial.diagnosis.diagnosis import Diagnosis
from pyspatial.diagnosis.gyro_fit import GyroFit, rate_errors, refine
from pyspatial.diagnosis.imu_motion import Integral, Turns
from pyspatial.findings import Finding
from pyspatial.schema import Floats
from pyspatial.spans import in_runs, name_frames
from pyspatial.thresholds import (
    EXPLAINED_GYRO_MISFIT,
    IMU_STRETCH_S,
    MAX_GYRO_MISFIT,
    MAX_IMU_STRETCHES,
    MAX_LAG_S,
    MAX_OFFSET_SIGMA_S,
    MAX_ROTATION_SIGMA_DEG,
    MIN_OVERLAP_S,
    MOVING_RAD_S,
    PERSISTENT,
    SIGMAS,
    STILL_RAD_S,
)

SAME_RECORDING = "Check that both are of one recording of one rigid rig, in order, with no stabilisation between them."
_METRICS = (
    "time_offset_s", "time_offset_sigma_s", "cam_from_imu_xyzw", "rotation_deg", "rotation_sigma_deg",
    "gyro_bias_rad_s", "gyro_scale", "gyro_misfit", "accel_misfit", "extrinsic_error_deg",
)  # fmt: skip


@dataclass(kw_only=True)
class ImuDiagnosis(Diagnosis):
    partner: str
    """What the IMU is held against, as messages name it."""
    metrics: dict[str, Any] = field(default_factory=lambda: dict.fromkeys(_METRICS))
    gyro_unit: str | None = None
    fit: GyroFit | None = None
    is_timed: bool = False
    """Whether one offset of `fit` holds throughout, so that the calibration can be judged by it."""


def judge_timing(
    diagnosis: ImuDiagnosis, fit: GyroFit | None, gyro: Integral, turns: Turns, *, rigid: bool = True
) -> None:
    """Whether the two saw one motion, at one offset, from start to end."""
    diagnosis.fit = fit
    if fit is None or fit.misfit > MAX_GYRO_MISFIT or _variation(fit.turns.rate) < STILL_RAD_S:
        _explain_no_fit(diagnosis, fit, gyro, turns)
        return
    diagnosis.metrics["gyro_misfit"] = fit.misfit
    if fit.runner_up and fit.runner_up.ties(fit.misfit):
        diagnosis.leave_open(
            "poor-motion",
            f"The motion repeats itself: offsets of {fit.offset_s * 1e3:+.1f} ms and "
            f"{fit.runner_up.offset_s * 1e3:+.1f} ms fit alike. Record a longer, less regular motion.",
        )
        return
    if _drifts(diagnosis, fit, gyro, rigid):
        return
    diagnosis.is_timed = True
    _judge_stretches(diagnosis, fit, gyro, turns)
    if fit.offset_sigma_s > MAX_OFFSET_SIGMA_S:
        diagnosis.leave_open(
            "poor-motion",
            f"The motion is too poor to time: the offset is near {fit.offset_s * 1e3:+.0f} ms, give or take "
            f"{min(2 * fit.offset_sigma_s, 1) * 1e3:.0f} ms. Record quicker turns, back and forth.",
        )
        return
    diagnosis.metrics |= {"time_offset_s": fit.offset_s, "time_offset_sigma_s": fit.offset_sigma_s}


def shows_rotation(fit: GyroFit) -> bool:
    return bool(np.degrees(fit.rotation_sigma_rad) <= MAX_ROTATION_SIGMA_DEG)


def explains_motion(fit: GyroFit) -> bool:
    """Whether little is left, or only noise, on stretches that the fit has not seen. Only then is it a cause."""
    return fit.held_out_misfit <= (EXPLAINED_GYRO_MISFIT if fit.persistence > PERSISTENT else MAX_GYRO_MISFIT)


def _variation(rates: Floats) -> float:
    """A percentile, so that a long rest does not hide a motion, and a few glitches do not make one."""
    return float(np.percentile(np.linalg.norm(rates - np.median(rates, axis=0), axis=1), 95))


def _is_motion(turns: Turns, rates: Floats) -> bool:
    return _variation(rates) > MOVING_RAD_S and turns.persistence(rates) > PERSISTENT


def _explain_no_fit(diagnosis: ImuDiagnosis, fit: GyroFit | None, gyro: Integral, turns: Turns) -> None:
    if min(turns.covered_s, gyro.time_s[-1]) < 1.5 * MIN_OVERLAP_S:
        diagnosis.leave_open(
            "too-short",
            f"The turns of {diagnosis.partner} are known for {turns.covered_s:.3g} s and the IMU's for "
            f"{gyro.time_s[-1]:.3g} s, too little to compare. It takes five seconds of both.",
        )
        return
    if fit:
        diagnosis.metrics["gyro_misfit"] = fit.misfit
    # Only what was recorded at the same time as the camera's motion can contradict it.
    lag_s = gyro.lag_s(turns, 0)
    shared = turns[gyro.covers(turns.start_s + lag_s, turns.end_s + lag_s)]
    # What the best fit leaves over must be motion too: noise proves nothing.
    moves = _is_motion(fit.turns, fit.turns.rate - fit.predicted) if fit else _is_motion(turns, turns.rate)
    if len(shared) > 1 and not moves:
        gyro_rate = gyro.between(shared.start_s + lag_s, shared.end_s + lag_s) / shared.length_s[:, None]
        moves = _is_motion(shared, gyro_rate) and _variation(shared.rate) < _variation(gyro_rate) / 3
    if moves:
        diagnosis.contradict(
            "no-fit",
            f"No time offset, rotation or scale makes the gyro agree with {diagnosis.partner}. {SAME_RECORDING}",
        )
    else:
        diagnosis.leave_open(
            "poor-motion",
            "The motion is too poor to tell anything: the rate of turn hardly changes, or is lost in noise. "
            "Record brisk turns about all three axes.",
        )


def _drifts(diagnosis: ImuDiagnosis, fit: GyroFit, gyro: Integral, rigid: bool) -> bool:
    """Whether the thirds of the recording, each fitted alone, disagree on the offset."""
    parts = np.array_split(np.arange(len(fit.turns)), 3)
    thirds = (refine(gyro, fit.turns[rows], fit.lag_s, rigid=rigid) for rows in parts)
    for early, late in combinations([third for third in thirds if third and explains_motion(third)], 2):
        noise_s = np.hypot(early.offset_sigma_s, late.offset_sigma_s)
        change_s = abs(early.offset_s - late.offset_s)
        # Of two offsets that are over twice a harmless lag apart, no one value serves both.
        if noise_s < 2 * MAX_OFFSET_SIGMA_S and change_s > max(2 * MAX_LAG_S, 1.5 * SIGMAS * noise_s):
            diagnosis.contradict(
                "clock-drift",
                f"No one offset fits {diagnosis.partner} to the IMU: it is {early.offset_s * 1e3:+.1f} ms early "
                f"in the recording and {late.offset_s * 1e3:+.1f} ms later. A clock drifts or jumps. Synchronise "
                "them, or split the recording.",
                "lag",
            )
            return True
    return False


def _judge_stretches(diagnosis: ImuDiagnosis, fit: GyroFit, gyro: Integral, turns: Turns) -> None:
    """The fit sets outliers aside, so a stretch that it cannot explain has to be looked for."""
    errors = rate_errors(gyro, turns, fit.lag_s, fit.gain)
    turns, errors = turns[~np.isnan(errors)], errors[~np.isnan(errors)]
    usual = float(np.percentile(errors, 30))
    is_off = errors > np.maximum(max(3 * STILL_RAD_S, 8 * usual), 0.3 * np.linalg.norm(turns.rate, axis=1))
    if not (is_off := in_runs(is_off, round(IMU_STRETCH_S * len(turns) / turns.covered_s))).any():
        return
    frames = name_frames(turns.first_row, np.flatnonzero(is_off), bridged=2)
    message = (
        f"The gyro and {diagnosis.partner} disagree at {frames}: by "
        f"{np.degrees(np.median(errors[is_off])):.3g}°/s, against {np.degrees(usual):.2g}°/s elsewhere. "
        "One of the two is wrong there: look at both before you rely on that stretch."
    )
    # A thing that crosses the view, or a wheel that slips, does the same for a moment.
    if is_off.mean() > MAX_IMU_STRETCHES:
        diagnosis.contradict("imu-stretch", message, frames=turns.first_row[is_off].tolist())
    elif explains_motion(fit):
        diagnosis.findings.append(Finding("imu-stretch", "warning", message, turns.first_row[is_off].tolist()))
