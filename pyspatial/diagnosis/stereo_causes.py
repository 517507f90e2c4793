"""Why two cameras disagree. A cause is named only if undoing it brings the error down to a free fit's."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pyspatial.diagnosis.stereo_fit import (
    BASELINE_NEGATED,
    EVERYTHING,
    EXTRINSIC,
    INTRINSICS,
    Matches,
    StereoCalibration,
)
from pyspatial.diagnosis.stereo_pairs import Measurement, StereoPairs, match
from pyspatial.diagnosis.tracking import track_points
from pyspatial.findings import Cause
from pyspatial.geometry.poses import compose, invert, relative
from pyspatial.schema import Poses
from pyspatial.thresholds import EPIPOLAR_SLACK_PX, MIN_MATCHES, SOUND_EPIPOLAR_PX, TIED_EPIPOLAR_ERROR

_MOST_LATE_FRAMES = 6
_FLIPS = {"upside down": (0, 1), "mirrored": (1,), "stored bottom row first": (0,)}


class Explanation(NamedTuple):
    code: str
    words: str
    """The sentences that follow the facts."""
    cause: Cause | None


@dataclass(frozen=True)
class _Correction:
    code: str
    words: str
    remedy: str
    measure: Callable[[int], Measurement | None]
    """Of one pair, once it is corrected. None if that leaves it a frame short."""
    cause: Cause = "rig"


def undo_mistake(pairs: StereoPairs, matches: dict[int, Matches], left_from_imu: Poses | None) -> Explanation | None:
    """Try the mistakes that have no number to fit on the pairs in `matches`."""
    corrections = [*_calibration_mistakes(pairs, matches, left_from_imu), *_picture_mistakes(pairs)]
    errors = {each: error for each in corrections if (error := _error_if_sound(pairs, each, list(matches))) is not None}
    if not errors:
        return None
    best = min(errors, key=errors.__getitem__)
    tied = [each for each in errors if _ties(errors[each], errors[best])]
    if len(tied) == 1 or (best.code != "camera-flipped" and all(each.code == best.code for each in tied)):
        return Explanation(best.code, f"The error is {errors[best]:.2f} px {best.words}. {best.remedy}", best.cause)
    ways = ", or ".join(f"{errors[each]:.2f} px {each.words}" for each in tied)
    words = f"The error is {ways}. The frames cannot tell which: check them, then the calibration."
    return Explanation("swapped-or-inverted", words, "rig" if all(each.cause == "rig" for each in tied) else None)


def refit(pairs: StereoPairs, matches: list[Matches]) -> Explanation | None:
    """Fit the calibration's parts afresh on half of the pairs, and judge them on the other half."""
    matches = [each for each in matches if not np.isnan(pairs.measure(each).error_px)]
    if len(matches) < 2:
        return None
    seen, unseen = np.concatenate(matches[::2], axis=1), matches[1::2]
    fits = [pairs.calibration.refitted(seen, free) for free in (EXTRINSIC, INTRINSICS, EVERYTHING)]
    extrinsic, intrinsics, _ = errors = [fit.error_px(np.concatenate(unseen, axis=1)) for fit in fits]
    if not all(_reaches_free_fit(pairs, pairs.measure(each, fits[np.argmin(errors)])) for each in unseen):
        return None
    least, slack = min(errors), EPIPOLAR_SLACK_PX * pairs.pixel / 4
    if not _ties(min(extrinsic, intrinsics), least, slack):
        return Explanation("epipolar-error", f"A new calibration leaves {least:.2f} px. Recalibrate the rig.", None)
    facts = f"Fitted afresh, the extrinsic leaves {extrinsic:.2f} px and the intrinsics {intrinsics:.2f} px"
    named: list[tuple[float, float, str, Cause]] = [
        (extrinsic, intrinsics, "the extrinsic is wrong", "rig"),
        (intrinsics, extrinsic, "the intrinsics are wrong", "intrinsics"),
    ]
    for error, other, words, cause in named:
        if error <= 1.3 * least + slack and not _ties(other, error, slack):
            return Explanation("epipolar-error", f"{facts}, so {words}. Recalibrate the rig.", cause)
    return Explanation("epipolar-error", f"{facts}, so either may be wrong. Recalibrate the rig.", None)


def _ties(error_px: float, least_px: float, slack_px: float = 0.0) -> bool:
    return error_px <= TIED_EPIPOLAR_ERROR * least_px + slack_px


def _reaches_free_fit(pairs: StereoPairs, measured: Measurement) -> bool:
    free_px = 2 * measured.noise_px + EPIPOLAR_SLACK_PX * pairs.pixel
    return measured.error_px <= min(free_px, 2 * SOUND_EPIPOLAR_PX * pairs.pixel)


def _error_if_sound(pairs: StereoPairs, correction: _Correction, probes: list[int]) -> float | None:
    """None as soon as the correction has failed on more than a quarter of the pairs."""
    errors, failures = [], 0
    for measured in filter(None, map(correction.measure, probes)):
        if _reaches_free_fit(pairs, measured):
            errors.append(measured.error_px)
        elif (failures := failures + 1) > len(probes) / 4:
            return None
    return float(np.median(errors)) if len(errors) >= max(3 * failures, min(len(probes), 2)) else None


def _calibration_mistakes(
    pairs: StereoPairs, matches: dict[int, Matches], left_from_imu: Poses | None
) -> Iterator[_Correction]:
    def under(right_from_left: Poses) -> Callable[[int], Measurement]:
        calibration: StereoCalibration = replace(pairs.calibration, right_from_left=right_from_left)
        return lambda pair: pairs.measure(matches[pair], calibration)

    stated = pairs.calibration.right_from_left
    remedy = "T_cn_cnm1 must take the left camera's points to the right camera's."
    yield _Correction("stereo-extrinsic-inverted", "with the stereo extrinsic inverted", remedy, under(invert(stated)))
    negated = under(stated * BASELINE_NEGATED)
    yield _Correction("stereo-extrinsic-inverted", "with the sign of the baseline turned", remedy, negated)
    if left_from_imu is not None:
        misnamed = under(relative(compose(stated, left_from_imu), left_from_imu))
        words = "with both camera-IMU transforms inverted"
        yield _Correction("extrinsic-inverted", words, "Exchange T_cam_imu and T_imu_cam.", misnamed)


def _picture_mistakes(pairs: StereoPairs) -> Iterator[_Correction]:
    def measure(
        pair: int, *, order: int = 1, flips: tuple[tuple[int, ...], ...] = ((), ()), late_by: int = 0
    ) -> Measurement | None:
        grays = [gray for gray in pairs.grays(pair, late_by)[::order] if gray is not None]
        return pairs.measure(match(track_points, *map(np.flip, grays, flips))) if len(grays) == 2 else None

    names = left, right = pairs.left.sensor, pairs.right.sensor
    swapped = partial(measure, order=-1)
    yield _Correction("cameras-swapped", "with the cameras swapped", "Exchange the two cameras' frames.", swapped)
    remedy = "Undo that in the frames, or calibrate with frames like these."
    for words, axes in _FLIPS.items():
        for whose, flips in zip((*names, "both cameras"), ((axes, ()), ((), axes), (axes, axes)), strict=True):
            flipped = partial(measure, flips=flips)
            yield _Correction("camera-flipped", f"if the frames of {whose} are {words}", remedy, flipped)
    for late_by in {*range(-_MOST_LATE_FRAMES, _MOST_LATE_FRAMES + 1)} - {0}:
        words = f"with frame n of {left} against frame n{late_by:+} of {right}"
        remedy = f"One camera is late: give each of those frames of {right} the timestamp of its partner."
        yield _Correction("stereo-lag", words, remedy, partial(measure, late_by=late_by), "lag")


def both_are_sharp(pairs: StereoPairs, pair: int) -> bool:
    """Whether each camera finds plenty of its own points in its next frame, so blur and darkness are no excuse."""
    return all(
        match(track_points, pairs.gray(side, row), pairs.gray(side, row + (1 if row == 0 else -1))).shape[1]
        >= 4 * MIN_MATCHES
        for side, row in enumerate(pairs.rows[pair].tolist())
    )
