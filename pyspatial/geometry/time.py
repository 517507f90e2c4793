"""Clocks: the unit of a column of times, and which sample of one clock goes with a time of another."""

from typing import Literal

import numpy as np

from pyspatial.schema import NS_PER_S, Bools, Floats, Ints

TimeUnit = Literal["s", "ms", "us", "ns"]

NS_PER_UNIT: dict[TimeUnit, int] = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
POSE_STEPS_S, IMU_STEPS_S = (0.0009, 2.0), (0.0001, 0.1)
"""The least and the most time from one sample to the next, in any real recording."""
BRIDGED_STEPS, BRIDGED_NS = 3, 100_000_000
"""Poses are interpolated across this many of a trajectory's usual steps, or this long if that is more."""
EPOCH_S = (3e8, 4e9)
"""1979 to 2096."""
_LONGEST_EPOCH_STEP_S = 3600


def time_unit_of(clock: Floats, steps_s: tuple[float, float] = POSE_STEPS_S) -> TimeUnit | None:
    """The unit in which these numbers are dates, or else the only one in which their rate is a sensor's.

    Any other clock with decimals is in seconds. None if several units would do, or none.
    """
    if not len(clock := clock[np.isfinite(clock)]):
        return None
    step, units = usual_step(clock), [(unit, ns / NS_PER_S) for unit, ns in NS_PER_UNIT.items()]
    for unit, seconds in units:
        if is_date(clock[0] * seconds) and step * seconds < _LONGEST_EPOCH_STEP_S:
            return unit
    if not are_whole(clock).all():
        return "s"
    likely = [unit for unit, seconds in units if steps_s[0] <= step * seconds < steps_s[1]]
    return likely[0] if len(likely) == 1 else None


def is_date(seconds: float) -> bool:
    return EPOCH_S[0] < seconds < EPOCH_S[1]


def are_whole(clock: Floats) -> Bools:
    """Allowing for a float's last bits: ORB-SLAM3 writes nanoseconds as seconds times 1e9."""
    with np.errstate(invalid="ignore"):
        return abs(clock - np.rint(clock)) <= 2 * np.spacing(abs(clock))


def may_count_frames(clock: Floats | Ints) -> bool:
    """Whether a column of times could as well be frame numbers."""
    return bool((clock == np.floor(clock)).all() and np.abs(clock).max(initial=0) < 1e6 and usual_step(clock) < 1000)


def usual_step(clock: Floats | Ints) -> float:
    """The median step between distinct times, in any order. 0 if there is only one."""
    steps = np.diff(clock)
    steps = steps if (steps > 0).all() else np.diff(np.unique(clock))
    return float(np.median(steps)) if len(steps) else 0.0


def frame_times_ns(frame: Ints, fps: float | Floats) -> Ints:
    return np.rint(frame * (NS_PER_S / fps)).astype(np.int64)


def bridged_gap_ns(timestamp_ns: Ints) -> int:
    """The longest gap between two poses across which they are interpolated."""
    return max(BRIDGED_STEPS * int(usual_step(timestamp_ns)), BRIDGED_NS)


def nearest(keys: Ints, at: Ints, within: float = np.inf) -> Ints:
    """For each of `at`, the row of the nearest of `keys`, or −1 if none is `within` that of it.

    The keys may come in any order. Of two that are as near the earlier counts, and of equal ones the first.
    """
    if not len(keys):
        return np.full(len(at), -1, np.int64)
    ordered, rows = np.unique(keys, return_index=True)
    found = np.searchsorted(ordered[:-1] + np.diff(ordered) // 2, at)
    return np.where(np.abs(ordered[found] - at) <= within, rows[found], -1)


def mutually_nearest(first: Ints, second: Ints) -> tuple[Ints, Ints]:
    """The rows of two clocks that are each other's nearest, so that no sample is used twice."""
    if not (len(first) and len(second)):
        return np.empty(0, np.int64), np.empty(0, np.int64)
    partners = nearest(second, first)
    rows = np.flatnonzero(nearest(first, second)[partners] == np.arange(len(first)))
    return rows, partners[rows]
