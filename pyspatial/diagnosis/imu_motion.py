"""The two accounts of one motion that a diagnosis compares: the IMU's integrals, and a camera's turns."""

from dataclasses import dataclass

import numpy as np

from pyspatial.geometry.poses import relative, rotation_vector
from pyspatial.geometry.time import usual_step
from pyspatial.io.stamped_csv import TIME, Stamped
from pyspatial.schema import NS_PER_S, Bools, Floats, Ints, Poses

TURN_S = 0.1
"""Long enough to rise above a tracker's noise, and short enough to follow a shaking hand."""
_MIN_POSE_STEP_NS = 25_000_000
_MAX_KNOT_HZ, _KNOTS_A_BLOCK = 200, 20_000
_MIN_GAP_S, _MIN_GAP_PERIODS = 0.03, 3.5


@dataclass(frozen=True)
class Integral:
    """A three-axis sensor summed over time, so that its mean over any interval is two look-ups."""

    origin_ns: int
    time_s: Floats
    total: Floats
    """(3, N)."""
    gaps_before: Floats

    def between(self, start_s: Floats, end_s: Floats) -> Floats:
        return np.column_stack(
            [np.interp(end_s, self.time_s, x) - np.interp(start_s, self.time_s, x) for x in self.total]
        )

    def lag_s(self, turns: "Turns", offset_s: float) -> float:
        """What to add to the times of `turns` to look them up here, if t_imu = t_cam + offset."""
        return offset_s + (turns.origin_ns - self.origin_ns) / NS_PER_S

    def covers(self, start_s: Floats, end_s: Floats) -> Bools:
        start, end = (np.interp(s, self.time_s, self.gaps_before, np.nan, np.nan) for s in (start_s, end_s))
        covered: Bools = start == end
        return covered


@dataclass(frozen=True)
class Turns:
    """How a camera turned over short intervals, which may overlap: rotation vectors in its own frame."""

    origin_ns: int
    whole_s: float
    """How long the frames or poses last."""
    start_s: Floats
    end_s: Floats
    rotation: Floats
    first_row: Ints
    """The frame or pose at which each begins."""

    def __len__(self) -> int:
        return len(self.start_s)

    def __getitem__(self, rows: Bools | Ints | slice) -> "Turns":
        parts = self.start_s[rows], self.end_s[rows], self.rotation[rows], self.first_row[rows]
        return Turns(self.origin_ns, self.whole_s, *parts)

    @property
    def length_s(self) -> Floats:
        return self.end_s - self.start_s

    @property
    def middle_s(self) -> Floats:
        return (self.start_s + self.end_s) / 2

    @property
    def rate(self) -> Floats:
        return self.rotation / self.length_s[:, None]

    @property
    def covered_s(self) -> float:
        return float(np.minimum(self.length_s, np.diff(self.start_s, append=np.inf)).sum())

    def persistence(self, values: Floats) -> float:
        """The correlation of each turn's (N, 3) values with the next turn's: near 1 for motion, not for noise."""
        following = np.searchsorted(self.start_s, self.end_s - 1e-9)
        rows, centred = np.flatnonzero(following < len(self)), values - values.mean(axis=0)
        now, then = centred[rows], centred[following[rows]]
        return float(np.sum(now * then) / (np.sqrt(np.sum(now**2) * np.sum(then**2)) or 1))


def integrate(samples: Stamped, columns: list[str], rate_hz: float) -> Integral:
    """By the trapezoid rule over every sample, though a fast sensor's totals are kept at fewer times."""
    origin_ns, stride = samples.rows[TIME][0], max(int(rate_hz // _MAX_KNOT_HZ), 1)
    knots = np.zeros((5, (len(samples) - 1) // stride + 1))
    for first in range(0, knots.shape[1] - 1, _KNOTS_A_BLOCK):
        block = samples.rows.slice(first * stride, _KNOTS_A_BLOCK * stride + 1)
        steps_s, values = np.diff(block[TIME].to_numpy()) / NS_PER_S, block.select(columns).to_numpy().T
        is_gap = steps_s > max(_MIN_GAP_S, _MIN_GAP_PERIODS / rate_hz)
        sums = np.cumsum([steps_s, *((values[:, 1:] + values[:, :-1]) / 2 * steps_s), is_gap], axis=1)
        knots[:, first + 1 : first + 1 + _KNOTS_A_BLOCK] = knots[:, [first]] + sums[:, stride - 1 :: stride]
    return Integral(origin_ns, knots[0], knots[1:4], knots[4])


def thinned(timestamp_ns: Ints, world_from_cam: Poses) -> Ints:
    """The rows of the poses that were not lost, in order of time, and no more of them than turns need."""
    found = np.flatnonzero(np.isfinite(world_from_cam).all(axis=1))
    times_ns, first = np.unique(timestamp_ns[found], return_index=True)
    return found[first[:: max(int(_MIN_POSE_STEP_NS // (usual_step(times_ns) or np.inf)), 1)]]


def turns_along(timestamp_ns: Ints, world_from_cam: Poses, rows: Ints) -> Turns:
    """The turns of a trajectory, none of them across a gap in it. `rows` number its poses."""
    time_s = (timestamp_ns - timestamp_ns[0]) / NS_PER_S
    end = np.searchsorted(time_s, time_s + 0.95 * TURN_S)
    start, end = np.flatnonzero(end < len(time_s)), end[end < len(time_s)]
    steps = relative(world_from_cam[start], world_from_cam[end])
    turns = Turns(
        int(timestamp_ns[0]), float(time_s[-1]), time_s[start], time_s[end], rotation_vector(steps), rows[start]
    )
    return turns[turns.length_s <= 2 * np.median(turns.length_s)] if len(turns) else turns


def liveliest(gyro: Integral, time_s: Floats, span_s: float) -> slice:
    """The rows of `time_s`, on the gyro's clock, within the `span_s` over which its rate changes most."""
    change = gyro.between(time_s, time_s + 2 * TURN_S) - gyro.between(time_s - 2 * TURN_S, time_s)
    total = np.r_[0, np.cumsum(np.linalg.norm(change, axis=1))]
    end = np.searchsorted(time_s, time_s + span_s, "right")
    start = int(np.argmax(total[end] - total[:-1]))
    return slice(start, int(end[start]))
