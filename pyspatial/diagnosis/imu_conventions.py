"""The ways to take a trajectory's numbers, judged by an IMU.

Reading `wxyz` as `xyzw` inverts every rotation and turns both frames by a constant. So the gyro always leaves
two conventions tied, and only the accelerometer, set against the positions, parts them.
"""

from dataclasses import dataclass, replace

import numpy as np

from pyspatial.diagnosis.accel_fit import AccelFit, fit_accel
from pyspatial.diagnosis.diagnosis import Diagnosis
from pyspatial.diagnosis.gyro_fit import GyroFit, fit_gyro, refine
from pyspatial.diagnosis.imu_motion import Integral, Turns, liveliest, turns_along
from pyspatial.geometry.conventions import PoseConvention, StoredPoses
from pyspatial.schema import NS_PER_S, Ints
from pyspatial.thresholds import MAX_ACCEL_MISFIT, TIED_IMU_MISFIT

_ACCEL_SPAN_S = 120.0


@dataclass(frozen=True)
class Candidate:
    convention: PoseConvention
    gyro: GyroFit
    accel: AccelFit | None


def describe(convention: PoseConvention) -> str:
    direction = "camera-to-world" if convention.rotation == "world_from_cam" else "world-to-camera"
    held = "the camera's position" if convention.translation == "world_from_cam" else "its translation"
    return f"a {direction} {convention.quaternion_order} quaternion with {held}"


def try_conventions(
    gyro: Integral, accel: Integral, timestamp_ns: Ints, stored: StoredPoses, declared: PoseConvention
) -> list[Candidate]:
    """Every convention that overlaps the IMU enough to be fitted, beginning with the declared one."""
    reordered = replace(declared, quaternion_order="wxyz" if declared.quaternion_order == "xyzw" else "xyzw")

    def turns_under(convention: PoseConvention) -> Turns:
        return turns_along(timestamp_ns, convention.to_world_from_cam(stored), stored.frame)

    def inverted(convention: PoseConvention) -> PoseConvention:
        return replace(convention, rotation="cam_from_world")

    fits: dict[PoseConvention, GyroFit] = {}
    for convention, twin in ((declared, inverted(reordered)), (inverted(declared), reordered)):
        fit = fit_gyro(gyro, turns_under(convention))
        if fit and (twin_fit := refine(gyro, turns_under(twin), fit.lag_s)):
            fits |= {convention: fit, twin: replace(twin_fit, runner_up=fit.runner_up)}
    # The gyro does not see whether the three numbers beside an inverted rotation were inverted with it.
    fits |= {replace(convention, translation=convention.rotation): fit for convention, fit in fits.items()}
    least = min((fit.misfit for fit in fits.values()), default=0.0)

    def against_accel(convention: PoseConvention, fit: GyroFit) -> AccelFit | None:
        if not fit.ties(least):
            return None
        stretch = liveliest(gyro, (timestamp_ns - timestamp_ns[0]) / NS_PER_S + fit.lag_s, _ACCEL_SPAN_S)
        rows = np.arange(stretch.start, stretch.stop)
        return fit_accel(accel, fit, timestamp_ns[rows], convention.to_world_from_cam(stored.select(rows)))

    return [Candidate(convention, fit, against_accel(convention, fit)) for convention, fit in fits.items()]


def still_standing(candidates: list[Candidate]) -> list[Candidate]:
    """The conventions that neither sensor rules out, in their order."""
    least = min(each.gyro.misfit for each in candidates)
    tied = [each for each in candidates if each.gyro.ties(least)]
    tied = [each for each in tied if each.gyro.scale > 0] or tied
    fits = [each.accel for each in tied if each.accel]
    if len(fits) < len(tied) or (best := min(fits, key=lambda fit: fit.residual)).misfit > MAX_ACCEL_MISFIT:
        return tied
    tied = [each for each, fit in zip(tied, fits, strict=True) if fit.residual <= TIED_IMU_MISFIT * best.residual]
    return [each for each in tied if each.accel and not each.accel.mirrored] or tied


def judge_handedness(diagnosis: Diagnosis, only: Candidate) -> bool:
    """Of the one convention that is still standing. True if it is contradicted."""
    if is_mirrored := bool(only.accel and only.accel.mirrored):
        diagnosis.contradict(
            "positions-mirrored",
            f"Taken as {describe(only.convention)}, the positions fit the accelerometer only with their signs turned, "
            "as in a left-handed world. Convert the trajectory to right-handed axes or, if it has them, turn the "
            "accelerometer's signs: at rest it must read +9.81 upward.",
        )
    return is_mirrored
