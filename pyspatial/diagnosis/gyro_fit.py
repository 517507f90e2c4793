"""The time offset, rotation, scale and bias under which a gyro gives a camera's turns.

At any one offset the rest has a closed form (Umeyama's). So every offset is tried at once by FFT, and the
few best are refined with robust weights.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from pyspatial.diagnosis.imu_motion import Integral, Turns
from pyspatial.schema import Bools, Floats, Ints
from pyspatial.thresholds import MIN_OVERLAP_S, TIED_IMU_MISFIT

_NEAR_S = 1.0
"""An offset beyond this is believed only if it fits clearly better than every nearer one."""
_MIN_TURNS = 10
_GRID_S, _MAX_GRID = 0.02, 60_000
_PEAKS, _MAX_TURNS = 3, 5_000
_REFINING_STEPS_S = (0.04, 0.02, 0.01, 0.004, 0.002, 0.002)
_PROBE_S = 0.05
_UNKNOWNS, _STRETCHES = 8, 8
_TINY = 1e-18


@dataclass(frozen=True)
class GyroFit:
    """camera rate at t = scale · cam_from_imu @ (gyro at t + offset − bias)."""

    turns: Turns
    lag_s: float
    """The offset between the two streams' own origins."""
    offset_s: float
    cam_from_imu: Floats
    scale: float
    """Radians a second in one of the gyro's units. Negative if the gyro's axes are mirrored."""
    bias: Floats
    gain: Floats
    """The matrix that takes the gyro's rates to the camera's: scale · cam_from_imu, unless the fit is not rigid."""
    predicted: Floats
    misfit: float
    """The residual, as a share of how much the camera's rate varies."""
    held_out_misfit: float
    """The same, with each stretch predicted by a fit to the others."""
    free_misfit: float
    """The same under any linear map, which is the least that any axes, scales and lens could leave."""
    persistence: float
    """Of the residual from one turn to the next: near 1 if it is motion, and not noise."""
    main_axis: Floats
    """The camera's axis about which its rate varies most."""
    offset_sigma_s: float
    rotation_sigma_rad: float
    main_axis_sigma_rad: float
    """How well the rotation is known but for a turn about `main_axis`, which motion about one axis cannot show."""
    scale_sigma: float
    """As a share of the scale."""
    runner_up: "GyroFit | None" = None
    """The best fit at another offset."""

    def ties(self, least_misfit: float) -> bool:
        return self.misfit <= TIED_IMU_MISFIT * least_misfit + 0.005


def fit_gyro(gyro: Integral, turns: Turns, *, rigid: bool = True) -> GyroFit | None:
    """None if the two are too short to compare. Turns seen through a guessed lens are not `rigid`."""
    if len(turns) < _MIN_TURNS or gyro.time_s[-1] < MIN_OVERLAP_S:
        return None
    fits = [fit for lag_s in _promising_lags(gyro, turns) if (fit := refine(gyro, turns, lag_s, rigid=rigid))]
    fits.sort(key=lambda fit: fit.misfit)
    if (near := [fit for fit in fits if abs(fit.offset_s) <= _NEAR_S]) and near[0].ties(fits[0].misfit):
        fits = near
    if not fits:
        return None
    return replace(fits[0], runner_up=next((fit for fit in fits if abs(fit.lag_s - fits[0].lag_s) > _PROBE_S), None))


def refine(gyro: Integral, turns: Turns, lag_s: float, *, rigid: bool = True) -> GyroFit | None:
    """The best fit near `lag_s`. Mirrored axes are believed only if they fit clearly better."""
    margin_s = 2 * _PROBE_S
    turns = turns[gyro.covers(turns.start_s + lag_s - margin_s, turns.end_s + lag_s + margin_s)]
    if len(turns) < _MIN_TURNS or turns.covered_s < MIN_OVERLAP_S / 2:
        return None
    turns = turns[:: -(-len(turns) // _MAX_TURNS)]
    rate, length_s = turns.rate, turns.length_s[:, None]
    speed = np.linalg.norm(rate, axis=1)
    weights = np.where(speed <= 3 * np.percentile(speed, 90), 1.0, 0.0)
    scale, bias = 0.0, np.zeros(3)

    def gyro_rate(at_s: float) -> Floats:
        first = gyro.between(turns.start_s + at_s, turns.middle_s + at_s)
        second = gyro.between(turns.middle_s + at_s, turns.end_s + at_s)
        # Rotations about a moving axis do not simply add: this is the two-sample coning correction.
        coning = 2 / 3 * scale * np.cross(first - bias * length_s / 2, second - bias * length_s / 2)
        rates: Floats = (first + second + coning) / length_s
        return rates

    def solve(at_s: float) -> _Alignment:
        return _align(gyro_rate(at_s), rate, weights, rigid=rigid)

    for step_s in _REFINING_STEPS_S:
        before, here, after = (solve(lag_s + side * step_s) for side in (-1, 0, 1))
        curvature = max(before.cost + after.cost - 2 * here.cost, _TINY)
        lag_s += step_s * float(np.clip((before.cost - after.cost) / (2 * curvature), -1.5, 1.5))
        scale, bias, errors = here.scale, here.bias, np.linalg.norm(rate - here.predicted, axis=1)
        tolerance = 3 * np.median(errors) + 0.05 * np.linalg.norm(here.predicted, axis=1) + 1e-9
        weights = 1 / (1 + (errors / tolerance) ** 2) ** 2

    before, here, after = (solve(lag_s + side * _PROBE_S) for side in (-1, 0, 1))
    # Overlapping turns, and errors that persist from one to the next, count as fewer measurements.
    persistence = np.clip(turns.persistence((rate - here.predicted) * weights[:, None]), 0, 0.95)
    independent = turns.covered_s / np.median(length_s) * (1 - persistence) / (1 + persistence)
    variance = (here.cost + 1e-8) / max(3 * independent - _UNKNOWNS, 0.1)
    # Noise adds to the cost at every offset alike, so the rise over a wide probe is the motion's alone.
    rise = max((before.cost + after.cost) / 2 - here.cost, _TINY)
    by_noise = np.sqrt(variance / max(here.off_axis - 3 * np.sqrt(variance * here.cost), _TINY))
    # A tracker errs in spells, so the sigmas also come from how far the fit moves as each stretch is left out.
    held_out, rotations, scales = _leave_stretches_out(gyro_rate(lag_s), rate, weights, rigid)
    slopes = weights * np.sum((rate - before.predicted) ** 2 - (rate - after.predicted) ** 2, axis=1) / weights.sum()
    shifts = np.array([part.sum() for part in np.array_split(slopes, _STRETCHES)]) / (4 * rise * (1 - 1 / _STRETCHES))
    axes = rotations @ (here.main_axis @ here.rotation)

    def misfit(cost: float) -> float:
        return float(np.sqrt((cost + _TINY) / (here.spread + _TINY)))

    return GyroFit(
        turns=turns,
        lag_s=lag_s,
        offset_s=lag_s - gyro.lag_s(turns, 0),
        cam_from_imu=here.rotation,
        scale=here.scale,
        bias=here.bias,
        gain=here.gain,
        predicted=here.predicted,
        misfit=misfit(here.cost),
        held_out_misfit=misfit(held_out),
        free_misfit=misfit(_align(gyro_rate(lag_s), rate, weights, rigid=False).cost),
        persistence=float(persistence),
        main_axis=here.main_axis,
        offset_sigma_s=float(max(_PROBE_S * np.sqrt(variance / rise), _jackknife(_PROBE_S * shifts))),
        # Two rotations a small angle apart differ by √2 times that angle.
        rotation_sigma_rad=float(max(by_noise, _jackknife(rotations) / np.sqrt(2))),
        main_axis_sigma_rad=_jackknife(axes),
        scale_sigma=_jackknife(np.log(abs(scales))),
    )


def rate_errors(gyro: Integral, turns: Turns, lag_s: float, gain: Floats) -> Floats:
    """How far each turn's rate is from the gyro's, less a constant bias, in rad/s. NaN where there are no samples."""
    start_s, end_s = turns.start_s + lag_s, turns.end_s + lag_s
    if not (covered := gyro.covers(start_s, end_s)).any():
        return np.full(len(turns), np.nan)
    errors = turns.rate - gyro.between(start_s, end_s) / turns.length_s[:, None] @ gain.T
    return np.where(covered, np.linalg.norm(errors - np.median(errors[covered], axis=0), axis=1), np.nan)


def _leave_stretches_out(
    gyro_rate: Floats, camera_rate: Floats, weights: Floats, rigid: bool
) -> tuple[float, Floats, Floats]:
    """The cost over all stretches when each is left out of the fit, and those fits' rotations and scales."""
    cost, fits = 0.0, []
    for rows in np.array_split(np.arange(len(weights)), _STRETCHES):
        others = weights + _TINY
        others[rows] = 0
        fits.append(fit := _align(gyro_rate, camera_rate, others, rigid=rigid))
        cost += float(np.sum(weights[rows] @ (camera_rate - fit.predicted)[rows] ** 2))
    return cost / weights.sum(), np.array([fit.rotation for fit in fits]), np.array([fit.scale for fit in fits])


def _jackknife(estimates: Floats) -> float:
    return float(np.sqrt((len(estimates) - 1) * np.var(estimates, axis=0).sum()))


@dataclass(frozen=True)
class _Alignment:
    rotation: Floats
    scale: float
    bias: Floats
    gain: Floats
    predicted: Floats
    cost: float
    spread: float
    main_axis: Floats
    off_axis: float
    """The variance that both share about other axes than the main one. Only it fixes the turn about that."""


def _align(gyro_rate: Floats, camera_rate: Floats, weights: Floats, *, rigid: bool) -> _Alignment:
    weights = weights / weights.sum()
    gyro_mean, camera_mean = weights @ gyro_rate, weights @ camera_rate
    source, target = gyro_rate - gyro_mean, camera_rate - camera_mean
    source_spread, spread = (float(np.sum(weights @ x**2)) for x in (source, target))
    left, strengths, right = np.linalg.svd(covariance := (target.T * weights) @ source)
    flip, sign = np.array([1.0, 1.0, 1.0]), 1.0
    if np.linalg.det(left @ right) < 0:
        mirrored, proper = (spread - (strengths @ [1, 1, s]) ** 2 / (source_spread + _TINY) for s in (1, -1))
        flip[2], sign = (1.0, -1.0) if proper > 4 * mirrored + 1e-4 * spread else (-1.0, 1.0)
    rotation = sign * (left * flip) @ right
    scale = sign * max(float(strengths @ flip) / (source_spread + _TINY), _TINY)
    gain = scale * rotation if rigid else covariance @ np.linalg.pinv((source.T * weights) @ source)
    predicted = source @ gain.T + camera_mean
    cost = float(np.sum(weights @ (camera_rate - predicted) ** 2))
    bias = gyro_mean - camera_mean @ rotation / scale
    off_axis = abs(scale) * float(strengths[1:] @ flip[1:])
    return _Alignment(rotation, scale, bias, gain, predicted, cost, spread, left[:, 0], off_axis)


def _promising_lags(gyro: Integral, turns: Turns) -> list[float]:
    step_s = max(_GRID_S, max(gyro.time_s[-1], turns.end_s[-1]) / _MAX_GRID)
    camera_s, gyro_s = np.arange(0, turns.end_s[-1], step_s), np.arange(0, gyro.time_s[-1], step_s)
    half_s = float(np.median(turns.length_s)) / 2
    camera_rate = np.column_stack([np.interp(camera_s, turns.middle_s, axis) for axis in turns.rate.T])
    latest = np.searchsorted(turns.start_s, camera_s, "right") - 1
    lags, correlation, overlap = _correlate(
        (camera_rate, (latest >= 0) & (camera_s <= turns.end_s[latest])),
        (gyro.between(gyro_s - half_s, gyro_s + half_s), gyro.covers(gyro_s - half_s, gyro_s + half_s)),
    )
    lags_s = lags * step_s
    is_near = abs(lags_s - gyro.lag_s(turns, 0)) <= _NEAR_S
    is_peak = np.r_[False, (correlation[1:-1] >= correlation[:-2]) & (correlation[1:-1] >= correlation[2:]), False]
    is_peak &= overlap * step_s >= MIN_OVERLAP_S
    chosen: list[float] = []
    for allowed in (is_near, ~is_near & (overlap >= overlap.max() / 2)):
        peaks = np.flatnonzero(is_peak & allowed)
        peaks = peaks[np.argsort(-correlation[peaks], kind="stable")[:_PEAKS]]
        chosen += [
            float(lags_s[peak])
            for peak in peaks
            if correlation[peak] >= 0.7 * correlation[is_peak & is_near].max(initial=0)
        ]
    return chosen


def _correlate(camera: tuple[Floats, Bools], gyro: tuple[Floats, Bools]) -> tuple[Ints, Floats, Floats]:
    """Each lag in grid steps, the correlation of two masked signals under their best rotation, and their overlap."""
    lags = np.arange(1 - len(camera[0]), len(gyro[0]))
    size = 1 << len(lags).bit_length()

    def spectra(values: Floats, valid: Bools) -> NDArray[np.complex128]:
        # A tracker's glitch must not outweigh the motion.
        length = np.linalg.norm(values, axis=1) + _TINY
        values = values * (valid * np.minimum(1, np.percentile(length, 98) / length))[:, None]
        return np.fft.rfft([*values.T, valid, np.sum(values**2, axis=1)], size)

    first, second = np.conj(spectra(*camera)), spectra(*gyro)

    def sums(i: int, j: int) -> Floats:
        return np.fft.irfft(first[i] * second[j], size)[lags]

    count = np.maximum(np.rint(sums(3, 3)), 1)
    first_sum, second_sum = np.array([sums(i, 3) for i in range(3)]), np.array([sums(3, j) for j in range(3)])
    covariance = np.empty((len(lags), 3, 3))
    for i, j in np.ndindex(3, 3):
        covariance[:, i, j] = sums(i, j) - first_sum[i] * second_sum[j] / count
    spreads = (sums(4, 3) - np.sum(first_sum**2, 0) / count) * (sums(3, 4) - np.sum(second_sum**2, 0) / count)
    strength = np.linalg.svd(covariance, compute_uv=False).sum(axis=1)
    return lags, strength / np.sqrt(np.maximum(spreads, _TINY)), count
