"""Whether frames and IMU samples arrive at a steady, believable rate."""

from dataclasses import dataclass

import numpy as np

from pyspatial.findings import Finding, Severity, name_some
from pyspatial.io.stamped_csv import Stamped
from pyspatial.schema import NS_PER_S, Ints
from pyspatial.thresholds import LONG_STEP, MAX_CAMERA_HZ, MAX_IMU_GAP_S, MAX_IMU_HZ, MAX_JITTER, MIN_IMU_HZ, SHORT_STEP

_SAMPLED_STEPS = 100_000


@dataclass(frozen=True)
class Clock:
    """A stream's steps. Step `i` leads from row `i` to row `i + 1`."""

    period_ns: float
    jitter_ns: float
    gaps: Ints
    """The steps in which samples were lost."""
    lost: int
    bunched: Ints
    """The steps far shorter than a period."""

    @property
    def rate_hz(self) -> float:
        return NS_PER_S / self.period_ns


def read_clock(timestamp_ns: Ints) -> Clock | None:
    """None for a single row."""
    if not len(steps := np.diff(timestamp_ns)):
        return None
    period, reach = float(np.median(steps)), max(min(len(steps) // 4, 100), 1)
    # Where samples come in bursts, the usual step says nothing of the rate.
    if period < (sustained := float(np.median(np.diff(timestamp_ns[::reach]))) / reach) / 2:
        period = sustained
    is_long, is_short = steps > LONG_STEP * period, steps < SHORT_STEP * period
    long, bunched = np.flatnonzero(is_long), np.flatnonzero(is_short)
    # A wait that a burst beside it makes up for has lost nothing.
    run, rank = bunched - np.arange(len(bunched)), np.searchsorted(bunched, long)
    burst_before, burst_after = rank - run.searchsorted(long - rank), run.searchsorted(long - rank + 2) - rank
    lost = np.rint(steps[long] / period).astype(np.int64) - 1 - np.maximum(burst_before, burst_after)
    regular = ~(is_long | is_short)
    spread = steps[regular][:: len(steps) // _SAMPLED_STEPS + 1]
    jitter = float(spread.std()) if len(spread) else 0.0
    return Clock(period, jitter, long[lost > 0], int(lost[lost > 0].sum()), bunched)


def time_unit_findings(stream: Stamped, clock: Clock, most_hz: float) -> list[Finding]:
    if clock.rate_hz <= most_hz:
        return []
    units = (("microseconds", 1e3), ("milliseconds", 1e6), ("seconds", 1e9))
    unit, factor = next(pair for pair in units if clock.rate_hz / pair[1] <= most_hz)
    message = (
        f"{stream.path}: read as nanoseconds, the timestamps give {clock.rate_hz:,.0f} Hz. They look like "
        f"{unit} ({clock.rate_hz / factor:.4g} Hz). Multiply them by {factor:,.0f}."
    )
    return [Finding("time-unit", "error", message)]


def camera_findings(camera: Stamped, clock: Clock) -> list[Finding]:
    findings = time_unit_findings(camera, clock, MAX_CAMERA_HZ) + _jitter(camera, clock, "frame")
    if len(after := clock.gaps + 1):
        message = (
            f"{camera.place(after[0])}: {clock.lost:,} frames were dropped at {clock.rate_hz:.4g} Hz, before "
            f"frames {name_some(after.tolist())}. Tracking may be lost there."
        )
        findings.append(Finding("dropped-frames", "warning", message, after.tolist()))
    return findings


def imu_findings(samples: Stamped, clock: Clock, frame_ns: Ints | None) -> list[Finding]:
    """A gap counts as an error only among the frames, if there are any."""
    findings = time_unit_findings(samples, clock, MAX_IMU_HZ) + _jitter(samples, clock, "imu")
    if clock.rate_hz < MIN_IMU_HZ:
        message = (
            f"{samples.path}: the IMU runs at {clock.rate_hz:.3g} Hz, too slowly to follow the motion between "
            "frames. Record it at 100 Hz or more, and check that its timestamps are nanoseconds."
        )
        findings.append(Finding("imu-rate", "error" if clock.rate_hz < MIN_IMU_HZ / 2 else "warning", message))
    if len(clock.gaps):
        start_ns, end_ns = (samples.rows["timestamp_ns"].gather(clock.gaps + k).to_numpy() for k in (0, 1))
        length_s, in_view, frames = (end_ns - start_ns) / NS_PER_S, np.ones(len(start_ns), bool), []
        if frame_ns is not None:
            in_view = (end_ns > frame_ns[0]) & (start_ns < frame_ns[-1])
            frames = np.unique(np.searchsorted(frame_ns, start_ns[in_view], "right")).tolist()
        fatal = in_view & (length_s > MAX_IMU_GAP_S)
        worst = int(np.argmax(length_s * fatal if fatal.any() else length_s))
        message = (
            f"{samples.place(clock.gaps[worst] + 1)}: no IMU sample for {length_s[worst] * 1e3:,.1f} ms "
            f"({clock.lost:,} samples lost in {len(clock.gaps):,} gaps). Motion in a gap is unknown: "
            "split the sequence at a long one."
        )
        severity: Severity = "error" if fatal.any() else "warning"
        findings.append(Finding("imu-gap", severity, message, frames))
    if len(clock.bunched):
        message = (
            f"{samples.place(clock.bunched[0] + 1)}: {len(clock.bunched):,} IMU samples come in bursts, under a "
            f"quarter of the {clock.period_ns / 1e6:.3g} ms period apart. They were probably stamped on arrival: "
            "use the sensor's own clock."
        )
        findings.append(Finding("imu-burst", "warning", message))
    return findings


def _jitter(stream: Stamped, clock: Clock, name: str) -> list[Finding]:
    if clock.jitter_ns <= MAX_JITTER * clock.period_ns:
        return []
    message = (
        f"{stream.path}: the {clock.period_ns / 1e6:.3g} ms period jitters by {clock.jitter_ns / 1e6:.3g} ms. "
        "Use the sensor's own clock, not the time of arrival."
    )
    return [Finding(f"{name}-jitter", "warning", message)]
