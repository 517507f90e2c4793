"""Whether points matched between the two cameras lie where the calibration allows."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from pyspatial import _native
from pyspatial.cameras import Camera
from pyspatial.diagnosis.tracking import read_gray, track_points
from pyspatial.findings import Finding
from pyspatial.geometry.poses import compose, invert, pose_to_matrix, relative
from pyspatial.model.rig import IMU, LEFT, RIGHT, Rig
from pyspatial.schema import Floats, Poses

MIN_MATCHES = 40
GOOD_PX = 1.0
BAD_PX = 2.5
_CLEARLY_BETTER = 2.0


@dataclass(frozen=True)
class EpipolarFit:
    matches: int = 0
    error_px: float | None = None
    """The median over all matches."""
    by_frame: dict[int, float] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)


def judge_epipolar(pairs: pl.DataFrame, rig: Rig) -> EpipolarFit:
    """Match each pair without the calibration's help, then let the calibration and its usual mistakes compete."""
    if np.linalg.norm(rig.require(RIGHT, LEFT)[:3]) < 1e-6:
        message = "The calibration puts both cameras in one place. Give it the stereo extrinsic."
        return EpipolarFit(findings=[Finding("epipolar-error", "error", message)])
    with ThreadPoolExecutor(_native.thread_count()) as pool:
        matches = list(pool.map(_match, pairs["left_path"], pairs["right_path"]))
    left_px, right_px = np.concatenate([np.empty((2, 0, 2)), *matches], axis=1)
    if len(left_px) < MIN_MATCHES:
        message = (
            f"Only {len(left_px)} points could be matched between the cameras, so the calibration was not tested. "
            "The frames need texture, light and a common view."
        )
        return EpipolarFit(len(left_px), findings=[Finding("epipolar-unmeasured", "warning", message)])
    errors = epipolar_errors_px(left_px, right_px, rig.cameras[LEFT], rig.cameras[RIGHT], rig.require(RIGHT, LEFT))
    given = float(np.median(errors))

    def median_px(first_px: Floats, second_px: Floats, right_from_left: Poses) -> float:
        return float(
            np.median(epipolar_errors_px(first_px, second_px, rig.cameras[LEFT], rig.cameras[RIGHT], right_from_left))
        )

    swapped = median_px(right_px, left_px, rig.require(RIGHT, LEFT))
    inverted = median_px(left_px, right_px, invert(rig.require(RIGHT, LEFT)))
    findings = _findings(given, swapped, inverted)
    if rig.a_from_b(LEFT, IMU) is not None:
        # What the extrinsic would be if each camera's T_cam_imu were in truth its T_imu_cam.
        rival = relative(compose(rig.require(RIGHT, LEFT), rig.require(LEFT, IMU)), rig.require(LEFT, IMU))
        misnamed = median_px(left_px, right_px, rival)
        if given > GOOD_PX and _CLEARLY_BETTER * misnamed < min(given, swapped, inverted, GOOD_PX):
            message = (
                f"Matched points lie {given:.2f} px from where the calibration allows, and {misnamed:.2f} px with "
                "both camera-IMU transforms inverted. Exchange T_cam_imu and T_imu_cam."
            )
            findings = [Finding("extrinsic-inverted", "error", message)]
    each_pair = np.split(errors, np.cumsum([match.shape[1] for match in matches])[:-1])
    by_frame = {
        frame: float(np.median(part)) for frame, part in zip(pairs["frame"], each_pair, strict=True) if len(part)
    }
    return EpipolarFit(len(errors), given, by_frame, findings)


def epipolar_errors_px(
    left_px: Floats, right_px: Floats, left: Camera, right: Camera, right_from_left: Poses
) -> Floats:
    """How far each right point is from the part of its epipolar curve that lies in front of both cameras.

    The whole curve would not do: a rig and its inverse have nearly the same ones.
    """
    at_infinity = left.unproject(left_px) @ pose_to_matrix(right_from_left)[:3, :3].T
    seen, normal = right.unproject(right_px), np.cross(at_infinity, right_from_left[:3])
    normal /= np.linalg.norm(normal, axis=1, keepdims=True)
    off_plane, nearness = (np.sum(seen * axis, axis=1) for axis in (normal, np.cross(normal, at_infinity)))
    # A pixel that no ray reaches is as wrong as can be.
    errors: Floats = np.nan_to_num(np.hypot(off_plane, np.minimum(nearness, 0)), nan=1.0) * right.intrinsics[0]
    return errors


def _match(left_path: str, right_path: str) -> Floats:
    grays = read_gray(left_path), read_gray(right_path)
    height, width = np.minimum(*(gray.shape for gray in grays))
    return np.stack(track_points(*(gray[:height, :width] for gray in grays)))


def _findings(given: float, swapped: float, inverted: float) -> list[Finding]:
    facts = f"Matched points lie {given:.2f} px from where the calibration allows"
    best = min(swapped, inverted)
    # A rival that does not fit well itself may be better by chance.
    if given > GOOD_PX / 2 and given > best * (_CLEARLY_BETTER if best < GOOD_PX / 2 else 8):
        swap = f"{swapped:.2f} px with the left and right cameras swapped"
        inverse = f"{inverted:.2f} px with the stereo extrinsic inverted"
        if inverted > _CLEARLY_BETTER * swapped:
            return [Finding("cameras-swapped", "error", f"{facts}, and {swap}. Exchange the two cameras' frames.")]
        if swapped > _CLEARLY_BETTER * inverted:
            remedy = "T_cn_cnm1 must take the left camera's points to the right camera's."
            return [Finding("stereo-extrinsic-inverted", "error", f"{facts}, and {inverse}. {remedy}")]
        remedy = "The lenses are too alike to tell which: check the frames' sides, then T_cn_cnm1."
        return [Finding("swapped-or-inverted", "error", f"{facts}, {swap}, and {inverse}. {remedy}")]
    if given <= GOOD_PX:
        return []
    message = f"{facts}, where a good rig gives under {GOOD_PX:g} px. Recalibrate, or check that both fire at once."
    return [Finding("epipolar-error", "error" if given > BAD_PX else "warning", message)]
