"""From a plot's numbers to its pixels."""

import math
from dataclasses import dataclass, replace

import numpy as np

from pyspatial.schema import Floats, Ints

_BUCKETS = 800
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Axis:
    """Puts `low` at `start_px` and `high` at `end_px`."""

    low: float
    high: float
    start_px: float
    end_px: float

    @classmethod
    def around(cls, values: Floats, start_px: float, end_px: float, margin: float) -> "Axis":
        finite = values[np.isfinite(values)]
        low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 1.0)
        if high - low <= 1e-12 * abs(high):
            slack = abs(high) / 10 or 1.0
            return cls(low - slack, high + slack, start_px, end_px)
        if 0 <= low < high / 4:  # An error near zero reads best against zero itself.
            return cls(0.0, high * (1 + margin), start_px, end_px)
        return cls(low - margin * (high - low), high + margin * (high - low), start_px, end_px)

    def without_noise(self) -> "Axis":
        """Widened to a fifth of its values' size, so that a steady value's rounding does not fill the plot."""
        lack = max(max(-self.low, self.high) / 5, _ROUNDING) - (self.high - self.low)
        if lack <= 0:
            return self
        low = self.low - lack / 2 if self.low < 0 else max(self.low - lack / 2, 0.0)
        return replace(self, low=low, high=low + self.high - self.low + lack)

    def to_px(self, values: Floats) -> Floats:
        return self.start_px + (values - self.low) / (self.high - self.low) * (self.end_px - self.start_px)

    def ticks(self, spacing_px: float) -> list[tuple[float, str]]:
        """Round values and their pixels, at least `spacing_px` apart."""
        step = round_step((self.high - self.low) * spacing_px / abs(self.end_px - self.start_px))
        values = step * np.arange(math.ceil(self.low / step), math.floor(self.high / step) + 1.0)
        decimals = max(0, -math.floor(math.log10(step)))
        style = f",.{decimals}f" if decimals <= 6 and step < 1e7 else ".10g"
        pixels = self.to_px(values).round(1).tolist()
        return [
            (px, format(value + 0.0, style).replace("-", "−", value < 0))
            for px, value in zip(pixels, values.tolist(), strict=True)
        ]


def round_step(least: float) -> float:
    """The smallest of 1, 2 or 5 times a power of ten that is `least` or more."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)


def outline(points_px: Floats) -> str:
    """SVG path data through (N, 2) points. One that is not finite leaves a gap, and a lone one is a dot."""
    commands, is_drawing = [], False
    for x, y in points_px[_telling_rows(points_px)].tolist():
        if is_finite := math.isfinite(x + y):
            commands.append(f"L{x:.1f},{y:.1f}" if is_drawing else f"M{x:.1f},{y:.1f}h0")
        is_drawing = is_finite
    return "".join(commands)


def _telling_rows(points: Floats) -> Ints:
    """Of each short run of points, the extremes in x and in y, and a gap if it has one."""
    if len(points) <= 4 * _BUCKETS:
        return np.arange(len(points))
    run = -(-len(points) // _BUCKETS)
    runs = np.pad(points, [(0, -len(points) % run), (0, 0)], "edge").reshape(-1, run, 2)
    is_gap = ~np.isfinite(runs).all(axis=2, keepdims=True)
    picks = [np.where(is_gap, np.inf, sign * runs).argmin(axis=1) for sign in (1, -1)]
    rows = np.hstack([*picks, is_gap.argmax(axis=1)]) + run * np.arange(len(runs))[:, None]
    return np.unique(rows.clip(max=len(points) - 1))
