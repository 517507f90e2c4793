"""Whether an IMU's values are what their columns claim: rad/s first, then m/s² with gravity."""

import numpy as np
import polars as pl

from pyspatial.findings import Finding, Severity
from pyspatial.formats.imu import ACCEL, GYRO
from pyspatial.formats.imu_header import GRAVITY
from pyspatial.io.stamped_csv import Stamped
from pyspatial.schema import Floats
from pyspatial.thresholds import (
    CLIPPED_RATIO,
    CONSTANT_SAMPLES,
    GRAVITY_TOLERANCE,
    LEAST_CLIPPED_VALUE,
    MAX_ACCEL_G,
    MAX_GYRO_RAD_S,
    MAX_USUAL_GYRO_RAD_S,
)

_SAMPLED_ROWS = 100_000


def magnitudes(samples: Stamped, columns: list[str]) -> Floats:
    """The lengths of evenly spread vectors."""
    vectors = samples.rows.select(columns).gather_every(-(-len(samples) // _SAMPLED_ROWS)).to_numpy()
    lengths: Floats = np.linalg.norm(vectors, axis=1)
    return lengths


def are_swapped(samples: Stamped) -> bool:
    """Whether gravity, in m/s² or in g, shows in the gyro's columns and not in the accelerometer's."""

    def distances(columns: list[str]) -> list[float]:
        lengths = magnitudes(samples, columns)
        return [float(np.percentile(abs(lengths / unit - 1), 75)) for unit in (GRAVITY, 1.0)]

    from_gyro, from_accel = distances(GYRO), distances(ACCEL)
    return from_accel[0] > GRAVITY_TOLERANCE and min(from_gyro) < min(GRAVITY_TOLERANCE, *from_accel)


def swapped_finding(samples: Stamped) -> Finding:
    message = (
        f"{samples.path}: gyro and accelerometer are swapped: gravity shows in the angular velocity columns. "
        "Put the gyro's three columns first."
    )
    return Finding("imu-swapped", "error", message, cause="imu-values")


def value_findings(samples: Stamped) -> list[Finding]:
    checks = (_unit_findings, _constant_findings, _repeat_findings, _saturation_findings)
    return [finding for check in checks for finding in check(samples)]


def _unit_findings(samples: Stamped) -> list[Finding]:
    if are_swapped(samples):
        return [swapped_finding(samples)]
    findings = []
    # A rig that turns hard may also pull several g, so gravity is read where it turns least.
    rates = magnitudes(samples, GYRO)
    force = float(np.median(magnitudes(samples, ACCEL)[rates <= np.percentile(rates, 25)]))
    if not 1 - GRAVITY_TOLERANCE < force / GRAVITY < 1 + 2 * GRAVITY_TOLERANCE:
        is_in_g = 0.8 < force < 1.3
        advice = f"It is in g: multiply it by {GRAVITY}." if is_in_g else "Give it in m/s², with gravity left in."
        message = f"{samples.path}: the accelerometer reads about {force:.3g}, where gravity gives 9.81. {advice}"
        findings.append(Finding("accel-unit", "error", message, cause="imu-values" if is_in_g else None))
    usual, fast = np.percentile(rates, [50, 99])
    if fast > MAX_GYRO_RAD_S or usual > MAX_USUAL_GYRO_RAD_S:
        severity: Severity = "error" if fast > MAX_GYRO_RAD_S or usual > 2 * MAX_USUAL_GYRO_RAD_S else "warning"
        message = (
            f"{samples.path}: the gyro reads about {usual:.3g} and reaches {fast:.3g}, which looks like deg/s, "
            "not rad/s. If it is, multiply it by π/180."
        )
        findings.append(Finding("gyro-unit", severity, message))
    return findings or _spike_findings(samples)


def _spike_findings(samples: Stamped) -> list[Finding]:
    is_spike = pl.any_horizontal(pl.col(GYRO).abs() > 2 * MAX_GYRO_RAD_S, pl.col(ACCEL).abs() > MAX_ACCEL_G * GRAVITY)
    if not len(rows := samples.rows.select(pl.arg_where(is_spike)).to_series()):
        return []
    message = (
        f"{samples.place(rows[0])}: a value is past the range of any camera's IMU ({len(rows):,} of "
        f"{len(samples):,} samples). Remove those rows, and look for a fault in the driver."
    )
    return [Finding("imu-spike", "error", message)]


def _constant_findings(samples: Stamped) -> list[Finding]:
    """A live sensor has noise, so a column of one value was never measured, or was simulated."""
    names = [name for name in GYRO + ACCEL if samples.rows[name].min() == samples.rows[name].max()]
    if not names or len(samples) < CONSTANT_SAMPLES:
        return []
    message = (
        f"{samples.path}: all {len(samples):,} samples have one and the same {', '.join(names)}. "
        "Check that the driver fills in every axis of both sensors."
    )
    return [Finding("imu-constant", "error" if {*GYRO} <= {*names} or {*ACCEL} <= {*names} else "warning", message)]


def _repeat_findings(samples: Stamped) -> list[Finding]:
    same = np.ones(len(samples) - 1, bool)
    for name in GYRO + ACCEL:
        values = samples.rows[name].to_numpy()
        same &= values[1:] == values[:-1]
    if not same.any():
        return []
    message = (
        f"{samples.place(int(same.argmax()) + 1)}: all six values repeat the sample before ({same.sum():,} of "
        f"{len(samples):,} samples). The driver may be polling faster than the sensor updates, or it froze."
    )
    return [Finding("imu-repeated", "warning", message)]


def _saturation_findings(samples: Stamped) -> list[Finding]:
    """Noise makes a column's extreme rarer than the level next to it. Clipping piles samples up there."""
    findings = []
    for name in GYRO + ACCEL:
        column = samples.rows[name]
        for extreme in (pl.Expr.max, pl.Expr.min):
            limit = samples.rows.select(extreme(pl.col(name))).item()
            clipped = (column == limit).arg_true()
            if len(clipped) <= CLIPPED_RATIO or min(abs(limit), abs(limit - column.mean())) < LEAST_CLIPPED_VALUE:
                continue
            others = pl.col(name).filter(pl.col(name) != limit)
            if len(clipped) > CLIPPED_RATIO * samples.rows.select((others == extreme(others)).sum()).item():
                message = (
                    f"{samples.place(clipped[0])}: {name} saturates at {limit:.6g} in {len(clipped):,} samples. "
                    "Record with a wider range, or move more gently."
                )
                findings.append(Finding("imu-saturation", "warning", message))
    return findings
