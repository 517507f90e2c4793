"""How well a trajectory's positions explain the accelerometer.

Both sides pass through one filter: the positions are differenced twice, and so is the accelerometer's double
integral. What is left is linear in the trajectory's scale, gravity, the lever arm and the bias.
"""

from dataclasses import dataclass

import numpy as np

from pyspatial.diagnosis.gyro_fit import GyroFit
from pyspatial.diagnosis.imu_motion import Integral
from pyspatial.geometry.poses import interpolate_poses, pose_to_matrix
from pyspatial.schema import NS_PER_S, Floats, Ints, Poses

_REACH_S = 0.25
_MIN_TRIPLES, _MAX_TRIPLES = 10, 1_500


@dataclass(frozen=True)
class AccelFit:
    residual: float
    """In the accelerometer's unit."""
    misfit: float
    """That residual, as a share of the one left when the positions are ignored."""
    mirrored: bool
    """Whether the positions fit only with their signs turned, as those of a left-handed world do."""


def fit_accel(accel: Integral, gyro_fit: GyroFit, timestamp_ns: Ints, world_from_cam: Poses) -> AccelFit | None:
    """None if too little of the trajectory has IMU samples and no gap."""
    pose_ns = timestamp_ns - gyro_fit.turns.origin_ns + round(gyro_fit.lag_s * NS_PER_S)
    pose_s = pose_ns / NS_PER_S
    middle = np.arange(0, len(pose_s), -(-len(pose_s) // _MAX_TRIPLES))
    first = np.searchsorted(pose_s, pose_s[middle] - _REACH_S, "right") - 1
    triples = np.stack([first, middle, np.searchsorted(pose_s, pose_s[middle] + _REACH_S)])
    triples = triples[:, (triples[0] >= 0) & (triples[2] < len(pose_s))]
    gaps_before = np.r_[0, np.cumsum(np.diff(pose_s) > max(3 * np.median(np.diff(pose_s)), 0.1))]
    whole = gaps_before[triples[0]] == gaps_before[triples[2]]
    triples = triples[:, whole & accel.covers(pose_s[triples[0]], pose_s[triples[2]])]
    if triples.shape[1] < _MIN_TRIPLES:
        return None

    def acceleration(at_poses: Floats) -> Floats:
        values, steps_s = at_poses[triples], np.diff(pose_s[triples], axis=0)[..., None, None]
        slopes = np.diff(values, axis=0) / steps_s
        result: Floats = 2 * (slopes[1] - slopes[0]) / steps_s.sum(axis=0)
        return result

    inertial = acceleration(_double_integrals(accel, gyro_fit.cam_from_imu, pose_ns, world_from_cam))
    by_position = acceleration(pose_to_matrix(world_from_cam)[:, :3])
    gravity = np.broadcast_to(np.eye(3), (len(inertial), 3, 3))
    # The columns: bias, gravity, lever arm, and last the positions.
    design, measured = np.concatenate([inertial[..., :3], gravity, by_position], axis=2), inertial[..., 3]
    residual, solution = _robust_solve(design, measured)
    without_positions, _ = _robust_solve(design[..., :-1], measured)
    return AccelFit(residual, (residual + 1e-6) / (without_positions + 1e-6), bool(solution[-1] < 0))


def _double_integrals(accel: Integral, cam_from_imu: Floats, pose_ns: Ints, world_from_cam: Poses) -> Floats:
    """(N, 3, 4) at each pose: of the IMU's attitude, which carries its bias, and of its reading in the world."""
    pose_s = pose_ns / NS_PER_S
    inner = accel.time_s[(accel.time_s > pose_s[0]) & (accel.time_s < pose_s[-1])]
    knots_s = np.r_[pose_s[0], inner, pose_s[-1]]
    steps_s, middle_ns = np.diff(knots_s)[:, None, None], (knots_s[1:] + knots_s[:-1]) / 2 * NS_PER_S
    attitude = interpolate_poses(pose_ns, world_from_cam, np.rint(middle_ns).astype(np.int64))
    world_from_imu = pose_to_matrix(attitude)[:, :3, :3] @ cam_from_imu
    kicks = world_from_imu @ accel.between(knots_s[:-1], knots_s[1:])[..., None]
    kicks = np.concatenate([world_from_imu * steps_s, kicks], axis=2)
    places = np.cumsum((np.cumsum(kicks, axis=0) - kicks / 2) * steps_s, axis=0).reshape(-1, 12)
    return np.stack([np.interp(pose_s, knots_s, np.r_[0, column]) for column in places.T], axis=1).reshape(-1, 3, 4)


def _robust_solve(design: Floats, measured: Floats) -> tuple[float, Floats]:
    """The root mean square of all but the worst tenth of the errors, and the solution."""
    kept = np.ones(len(design), bool)
    for _ in range(3):
        solution = np.linalg.lstsq(design[kept].reshape(-1, design.shape[2]), measured[kept].ravel(), rcond=1e-10)[0]
        errors = np.linalg.norm(design @ solution - measured, axis=1)
        kept = errors <= np.percentile(errors, 90)
    return float(np.sqrt(np.mean(errors[kept] ** 2))), solution.astype(np.float64)
