"""`check` on a robot's recording, of any cameras and an IMU: why a SLAM run on it would diverge."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from pyspatial.checks import imu_values, sensor_clocks
from pyspatial.checks.imu_camera import check_findings, turn_figures
from pyspatial.checks.inspection import Inspection
from pyspatial.checks.rig_streams import Compared, compare_streams
from pyspatial.checks.stereo import stereo_figures
from pyspatial.diagnosis.stereo_pairs import simultaneous
from pyspatial.figures import Figure, Lines
from pyspatial.findings import Finding
from pyspatial.formats import sequence
from pyspatial.formats.imu import ACCEL, GYRO
from pyspatial.formats.recording import sequence_faults
from pyspatial.io.stamped_csv import TIME, Stamped
from pyspatial.model.dataset import Dataset
from pyspatial.model.rig import IMU, LEFT, RIGHT, Rig
from pyspatial.schema import NS_PER_S
from pyspatial.thresholds import MAX_FAULTY_FRAMES, MAX_UNCOVERED_S

_PLOTTED_POINTS = 1_000


def check_sequence(inspection: Inspection) -> list[Finding]:
    """Check the indexes, the clocks, the IMU's values and every frame, and hold the streams against each other."""
    recording, report = inspection.dataset, inspection.report
    indexes = {name: stream.index for name, stream in recording.streams.items() if stream.index}
    camera, partner, imu = map(indexes.get, (LEFT, RIGHT, IMU))
    findings = [*_index_findings(recording, camera, partner, imu), *_summary_findings(recording)]
    first_ns, last_ns = recording.index(LEFT if camera else IMU).rows[TIME].gather([0, -1])
    report.metrics.setdefault("duration_s", (last_ns - first_ns) / NS_PER_S)
    if camera and partner:
        report.metrics["stereo_pairs"] = len(simultaneous(camera.timestamp_ns, partner.timestamp_ns))
    if camera:
        clock = sensor_clocks.read_clock(camera.timestamp_ns)
        findings += sensor_clocks.camera_findings(camera, clock) if clock else []
        report.metrics |= {
            "camera_rate_hz": clock and clock.rate_hz,
            "camera_jitter_ms": clock and clock.jitter_ns / 1e6,
            "dropped_frames": clock and clock.lost,
        }
    with_imu = "imu" not in inspection.skip
    if imu and with_imu:
        clock = sensor_clocks.read_clock(imu.timestamp_ns)
        findings += sensor_clocks.imu_findings(imu, clock, camera.timestamp_ns if camera else None) if clock else []
        findings += imu_values.value_findings(imu)
        report.metrics |= {
            "imu_samples": len(imu),
            "imu_rate_hz": clock and clock.rate_hz,
            "imu_jitter_ms": clock and clock.jitter_ns / 1e6,
            "imu_gaps": clock and len(clock.gaps),
        }

    compared = compare_streams(recording, sampled=inspection.quick, skip=inspection.skip)
    if any(verdict.gyro_unit or verdict.has("gyro-unit") for _, verdict in compared.against_imu):
        findings = [each for each in findings if each.code != "gyro-unit"]  # It was measured, so no guess is needed.
    inspection.comparisons.extend(compared.comparisons)
    report.metrics |= _compared_metrics(compared, has_frames=bool(camera), has_pairs=bool(camera and partner))
    inspection.figures.append(partial(_figures, camera, imu if with_imu else None, first_ns, compared))
    against_imu = (each for comparison, verdict in compared.against_imu for each in check_findings(verdict, comparison))
    return [*findings, *compared.findings, *against_imu]


def _compared_metrics(compared: Compared, *, has_frames: bool, has_pairs: bool) -> dict[str, float | None]:
    metrics: dict[str, float | None] = {"decoded_frames": compared.decoded_frames} if has_frames else {}
    if has_pairs:
        errors = [error for comparison, _ in compared.stereo for error in comparison.frame_errors.values()]
        metrics["epipolar_error_px"] = float(np.median(errors)) if errors else None
        metrics["epipolar_matches"] = compared.matches or None
    for _, verdict in compared.against_imu[:1]:
        metrics |= {name: verdict.metrics[name] for name in ("time_offset_s", "gyro_scale", "extrinsic_error_deg")}
    return metrics


def _index_findings(
    recording: Dataset, camera: Stamped | None, partner: Stamped | None, imu: Stamped | None
) -> Iterator[Finding]:
    """The raw and normalized layouts require whole pairs of PNGs among IMU samples. Elsewhere, loose ends are usual."""
    is_strict = recording.profile.name in ("raw", "normalized")
    slight = set() if is_strict else _loose_ends(recording.rig, camera, partner, imu)
    for finding in map(Finding.from_error, sequence_faults(recording)):
        yield replace(finding, severity="warning") if finding.code in slight else finding


def _loose_ends(rig: Rig, camera: Stamped | None, partner: Stamped | None, imu: Stamped | None) -> set[str]:
    """The codes of the faults that would be slight in this recording."""
    slight = {"not-png"}
    if camera and partner:
        unpaired = len(camera) + len(partner) - 2 * len(simultaneous(camera.timestamp_ns, partner.timestamp_ns))
        are_apart = {LEFT, RIGHT} <= rig.cameras.keys() and not rig.overlap(LEFT, RIGHT)
        slight |= {"stereo-gap"} if are_apart or unpaired <= max(MAX_FAULTY_FRAMES * len(camera), 1) else set()
    if camera and imu:
        before_ns, after_ns = camera.timestamp_ns[[0, -1]] - imu.timestamp_ns[[0, -1]]
        slight |= {"imu-coverage"} if max(-before_ns, after_ns) <= MAX_UNCOVERED_S * NS_PER_S else set()
    return slight


def _summary_findings(recording: Dataset) -> Iterator[Finding]:
    for key, found in sequence.summarise(recording).items() if recording.profile.name == "normalized" else ():
        if (stated := recording.metadata.get(key)) != found:
            message = (
                f"{recording.root / sequence.METADATA}: {key} is {stated}, but the files give {found}. "
                "Normalize the sequence again."
            )
            yield Finding("stale-metadata", "error", message)


def _figures(camera: Stamped | None, imu: Stamped | None, start_ns: int, compared: Compared) -> Iterator[Figure]:
    def plot(title: str, unit: str, stream: Stamped, curves: dict[str, pl.Expr]) -> Lines:
        """Each stretch gives its lowest and highest value, so that no spike is thinned away."""
        drawn, width = {}, -(-len(stream) // _PLOTTED_POINTS)
        for name, value in curves.items():
            y = stream.rows.select(value.fill_null(strategy="backward")).to_series().to_numpy()
            stretches = y[: len(y) // width * width].reshape(-1, width)
            rows = np.unique([stretches.argmin(axis=1), stretches.argmax(axis=1)] + width * np.arange(len(stretches)))
            drawn[name] = ((stream.rows[TIME].gather(rows).to_numpy() - start_ns) / NS_PER_S, y[rows])
        return Lines(title, "time (s)", unit, dict(drawn))

    for comparison, pairs in compared.stereo:
        yield from stereo_figures(comparison, pairs)
    for _, verdict in compared.against_imu:
        yield from turn_figures(verdict)
    step_ms = pl.col(TIME).diff() / 1e6
    if camera:
        yield plot("Time between frames", "ms", camera, {"left camera": step_ms})
    if imu:
        yield plot("Time between IMU samples", "ms", imu, {"IMU": step_ms})
        yield plot("Gyro", "rad/s", imu, {name[-1]: pl.col(name) for name in GYRO})
        yield plot("Accelerometer", "m/s²", imu, {name[-1]: pl.col(name) for name in ACCEL})
