"""Two cameras' simultaneous frames, and how far their matched points are from what the calibration allows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pyspatial._native import Pyramid
from pyspatial.diagnosis.stereo_fit import Matches, StereoCalibration
from pyspatial.diagnosis.tracking import match_points, track_points
from pyspatial.geometry.time import mutually_nearest
from pyspatial.io.picture import Gray
from pyspatial.io.pictures import Pictures
from pyspatial.model.stream import Stream
from pyspatial.schema import NS_PER_S, Bools, Floats, Ints
from pyspatial.thresholds import BROKEN_EPIPOLAR_PX, MAX_LAG_S, MIN_MATCHES, SOUND_EPIPOLAR_PX

Matcher = Callable[[Gray | Pyramid, Gray | Pyramid], tuple[Floats, Floats]]

_USUAL_SIDE_PX = 720


class Measurement(NamedTuple):
    matches: float
    error_px: float = np.nan
    """The median. NaN if there are too few matches, or no motion at all would fit them."""
    noise_px: float = np.nan
    """What the best motion leaves."""


@dataclass(frozen=True, eq=False)
class StereoPairs:
    left: Stream[Pictures]
    right: Stream[Pictures]
    rows: Ints
    """(N, 2): each pair's row in the two streams."""
    calibration: StereoCalibration
    _decoded: dict[tuple[int, int], Gray | None] = field(default_factory=dict)

    @property
    def pixel(self) -> float:
        """What the limits in pixels are multiplied by, as a finer sensor does not make a lens worse."""
        return max(min(self.calibration.right.size) / _USUAL_SIDE_PX, 1)

    def measure(self, matches: Matches, calibration: StereoCalibration | None = None) -> Measurement:
        calibration = calibration or self.calibration
        if (count := matches.shape[1]) < MIN_MATCHES:
            return Measurement(count)
        if (error_px := calibration.error_px(matches)) < SOUND_EPIPOLAR_PX * self.pixel / 2:
            return Measurement(count, error_px, error_px)
        noise_px = calibration.noise_px(matches)
        return (
            Measurement(count, error_px, noise_px) if noise_px < BROKEN_EPIPOLAR_PX * self.pixel else Measurement(count)
        )

    def track(self, left: Gray | Pyramid, right: Gray | Pyramid) -> Floats:
        """The `Measurement` of a pair, matched without the calibration's help."""
        return np.array(self.measure(np.stack(track_points(left, right))))

    def gray(self, side: int, row: int) -> Gray | None:
        """A frame decoded again, to look into a fault. None past the ends, or if it is broken."""
        stream = (self.left, self.right)[side]
        if (side, row) not in self._decoded and 0 <= row < len(stream):
            self._decoded[side, row] = next(stream.store.gray([row])).value
        return self._decoded.get((side, row))

    def grays(self, pair: int, late_by: int = 0) -> tuple[Gray | None, Gray | None]:
        return self.gray(0, int(self.rows[pair, 0])), self.gray(1, int(self.rows[pair, 1]) + late_by)

    def matches(self, pair: int) -> Matches:
        """By features where tracking fails, as it does between cameras that are rolled, zoomed or far apart."""
        tracked = match(track_points, *self.grays(pair))
        if (error_px := self.measure(tracked).error_px) <= BROKEN_EPIPOLAR_PX * self.pixel:
            return tracked
        matched = match(match_points, *self.grays(pair))
        return matched if np.isnan(error_px) or self.is_sound(np.array(self.measure(matched))) else tracked

    def is_sound(self, measured: Floats) -> Bools:
        """Of (..., 3) measurements: the error is small, or little more than a free fit leaves."""
        allowed_px = np.clip(2 * measured[..., 2], SOUND_EPIPOLAR_PX * self.pixel, BROKEN_EPIPOLAR_PX * self.pixel)
        sound: Bools = measured[..., 1] <= allowed_px
        return sound


def simultaneous(left_ns: Ints, right_ns: Ints) -> Ints:
    """The (N, 2) rows of the frames that two cameras took together. A driver may stamp each on its own."""
    rows = np.column_stack(mutually_nearest(left_ns, right_ns))
    together: Ints = rows[abs(left_ns[rows[:, 0]] - right_ns[rows[:, 1]]) <= MAX_LAG_S * NS_PER_S]
    return together


def match(matcher: Matcher, first: Gray | None, second: Gray | None) -> Matches:
    return np.empty((2, 0, 2)) if first is None or second is None else np.stack(matcher(first, second))
