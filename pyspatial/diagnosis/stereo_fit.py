"""A stereo calibration's error on matched points, and what is left of it when a part of it is fitted afresh."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pyspatial.cameras import Camera
from pyspatial.diagnosis.two_view import epipolar_errors, fit_motion
from pyspatial.geometry.poses import compose
from pyspatial.schema import Floats, Poses

EXTRINSIC, INTRINSICS, EVERYTHING = range(6), range(6, 14), range(14)
"""The numbers that `changed` takes: a shift in baselines, a turn, and each camera's fx fy cx cy in focal lengths."""
BASELINE_NEGATED = np.repeat([-1.0, 1.0], [3, 4])
_STEPS, _NUDGE = 12, 1e-7

Matches = Floats
"""(2, N, 2): the pixels of N points in the left picture, and in the right."""


@dataclass(frozen=True, eq=False)
class StereoCalibration:
    left: Camera
    right: Camera
    right_from_left: Poses

    def errors_px(self, matches: Matches, *, in_front: bool = True) -> Floats:
        """Each right point's distance from where the left one allows it. A pixel with no ray is a radian off."""
        rays = self._rays(matches)
        errors = epipolar_errors(*rays, self.right_from_left)
        if not in_front:
            errors = np.minimum(errors, epipolar_errors(*rays, self.right_from_left * BASELINE_NEGATED))
        return np.nan_to_num(errors, nan=1.0) * self._px_per_rad

    def error_px(self, matches: Matches) -> float:
        return float(np.median(self.errors_px(matches)))

    def noise_px(self, matches: Matches) -> float:
        """The error that the best motion leaves on one pair's matches, which no extrinsic or timing could lessen."""
        if np.isfinite(np.hstack(self._rays(matches))).all(axis=1).mean() < 0.75:
            return np.inf
        return self._with_free_motion(matches).error_px(matches)

    def refitted(self, matches: Matches, free: range) -> "StereoCalibration":
        """Points that lie behind the cameras pull a fit towards infinity, so one start ignores where they lie."""
        starts = [self, self._descend(matches, free, in_front=False)]
        if EXTRINSIC.start in free:
            starts.append(self._with_free_motion(matches))
        fits = (start._descend(matches, free, in_front=True) for start in starts)
        return min(fits, key=lambda fit: fit.error_px(matches))

    def _descend(self, matches: Matches, free: range, *, in_front: bool) -> "StereoCalibration":
        """Levenberg-Marquardt on Cauchy's loss."""
        best, axes, damping = self, np.eye(len(EVERYTHING))[free], 1e-4
        errors = best.errors_px(matches, in_front=in_front)
        for _ in range(_STEPS):
            nudged = np.array([best.changed(_NUDGE * axis).errors_px(matches, in_front=in_front) for axis in axes])
            slopes, width = (nudged - errors) / _NUDGE, 3 * np.median(errors) + 1e-6
            weighted = slopes / (1 + (errors / width) ** 2)
            normal, cost = weighted @ slopes.T, np.log1p((errors / width) ** 2).mean()
            while True:
                damped = normal + (damping * normal.trace() + 1e-9) * np.eye(len(axes))
                step = -np.linalg.solve(damped, weighted @ errors)
                tried = best.changed(step @ axes / max(5 * abs(step).max(), 1))
                errors_after = tried.errors_px(matches, in_front=in_front)
                if np.log1p((errors_after / width) ** 2).mean() < cost and self._is_near(tried):
                    break
                if (damping := damping * 10) > 1:
                    return best
            best, errors, damping = tried, errors_after, damping / 10
        return best

    def changed(self, by: Floats) -> "StereoCalibration":
        def lens(camera: Camera, change: Floats) -> Camera:
            return replace(camera, intrinsics=tuple(camera.intrinsics + change * np.tile(camera.intrinsics[:2], 2)))

        step = np.r_[by[:3] * np.linalg.norm(self.right_from_left[:3]), by[3:6] / 2, 1]
        right_from_left = compose(step, self.right_from_left)
        return StereoCalibration(lens(self.left, by[6:10]), lens(self.right, by[10:]), right_from_left)

    def _is_near(self, other: "StereoCalibration") -> bool:
        """A lens that is free to shrink its view to a point or a line fits any matches."""
        lenses = (self.left, other.left), (self.right, other.right)
        return all(abs(np.subtract(a.intrinsics, b.intrinsics)).max() < min(a.intrinsics[:2]) / 2 for a, b in lenses)

    def _rays(self, matches: Matches) -> tuple[Floats, Floats]:
        return self.left.unproject(matches[0]), self.right.unproject(matches[1])

    def _with_free_motion(self, matches: Matches) -> "StereoCalibration":
        return replace(self, right_from_left=fit_motion(*self._rays(matches), self.right_from_left))

    @cached_property
    def _px_per_rad(self) -> float:
        """At the right picture's centre. In some models that is not the focal length."""
        centre, beside = self.right.project([[0.0, 0.0, 1.0], [0.0, 1e-3, 1.0]])
        return float(np.linalg.norm(beside - centre) / 1e-3)
