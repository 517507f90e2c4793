"""The rival ways to take a trajectory's numbers, judged by an IMU.

Reading `wxyz` as `xyzw` inverts every rotation and turns both frames by a constant. So the gyro always leaves
two readings tied, and only the accelerometer, set against the positions, parts them.
"""

from dataclasses import dataclass, replace

import numpy as np

from pyspatial.diagnosis.accel_fit import AccelFit, fit_accel
from pyspatial.diagnosis.diagnosis import Diagnosis
from pyspatial.diagnosis.gyro_fit import GyroFit, fit_gyro, refine
from pyspatial.diagnosis.imu_motion import Integral, Turns, liveliest, turns_along
from pyspatial.geometry.conventions import PoseConvention, StoredPoses
from pyspatial.schema import NS_PER_S, Ints

_ACCEL_SPAN_S = 120.0
_TIED = 1.5
_MAX_ACCEL_MISFIT = 0.7


@dataclass(frozen=True)
class Candidate:
    reading: PoseConvention
    gyro: GyroFit
    accel: AccelFit | None


def describe(reading: PoseConvention) -> str:
    direction = "camera-to-world" if reading.rotation == "world_from_cam" else "world-to-camera"
    held = "the camera's position" if reading.translation == "world_from_cam" else "its translation"
    return f"a {direction} {reading.quaternion_order} quaternion with {held}"


def try_readings(
    gyro: Integral, accel: Integral, timestamp_ns: Ints, stored: StoredPoses, declared: PoseConvention
) -> list[Candidate]:
    """Every reading that overlaps the IMU enough to be fitted, beginning with the declared one."""
    reordered = replace(declared, quaternion_order="wxyz" if declared.quaternion_order == "xyzw" else "xyzw")

    def turns_under(reading: PoseConvention) -> Turns:
        return turns_along(timestamp_ns, reading.to_world_from_cam(stored), stored.frame)

    def inverted(reading: PoseConvention) -> PoseConvention:
        return replace(reading, rotation="cam_from_world")

    fits: dict[PoseConvention, GyroFit] = {}
    for reading, twin in ((declared, inverted(reordered)), (inverted(declared), reordered)):
        fit = fit_gyro(gyro, turns_under(reading))
        if fit and (twin_fit := refine(gyro, turns_under(twin), fit.lag_s)):
            fits |= {reading: fit, twin: replace(twin_fit, runner_up=fit.runner_up)}
    # The gyro does not see whether the three numbers beside an inverted rotation were inverted with it.
    fits |= {replace(reading, translation=reading.rotation): fit for reading, fit in fits.items()}
    least = min((fit.misfit for fit in fits.values()), default=0.0)

    def against_accel(reading: PoseConvention, fit: GyroFit) -> AccelFit | None:
        if not _ties(fit, least):
            return None
        stretch = liveliest(gyro, (timestamp_ns - timestamp_ns[0]) / NS_PER_S + fit.lag_s, _ACCEL_SPAN_S)
        rows = np.arange(stretch.start, stretch.stop)
        return fit_accel(accel, fit, timestamp_ns[rows], reading.to_world_from_cam(stored.select(rows)))

    return [Candidate(reading, fit, against_accel(reading, fit)) for reading, fit in fits.items()]


def still_standing(candidates: list[Candidate]) -> list[Candidate]:
    """The readings that neither sensor rules out, in their order."""
    least = min(contender.gyro.misfit for contender in candidates)
    tied = [contender for contender in candidates if _ties(contender.gyro, least)]
    tied = [contender for contender in tied if contender.gyro.scale > 0] or tied
    fits = [contender.accel for contender in tied if contender.accel]
    if len(fits) < len(tied) or (best := min(fits, key=lambda fit: fit.residual)).misfit > _MAX_ACCEL_MISFIT:
        return tied
    tied = [each for each, fit in zip(tied, fits, strict=True) if fit.residual <= _TIED * best.residual]
    return [contender for contender in tied if contender.accel and not contender.accel.mirrored] or tied


def judge_handedness(diagnosis: Diagnosis, only: Candidate) -> bool:
    """Of the one convention that is still standing. True if it is contradicted."""
    if is_mirrored := bool(only.accel and only.accel.mirrored):
        diagnosis.contradict(
            "positions-mirrored",
            f"Taken as {describe(only.reading)}, the positions fit the accelerometer only with their signs turned, "
            "as in a left-handed world. Convert the trajectory to right-handed axes or, if it has them, turn the "
            "accelerometer's signs: at rest it must read +9.81 upward.",
        )
    return is_mirrored


def _ties(fit: GyroFit, least_misfit: float) -> bool:
    return fit.misfit <= _TIED * least_misfit + 0.005
