"""`check` on a stereo + IMU sequence: why a SLAM run on it would diverge."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from pyspatial.checks import imu_values, sensor_clocks
from pyspatial.checks.frame_files import inspect_frames, picture_findings, size_mismatch
from pyspatial.checks.inspection import Inspection
from pyspatial.checks.stereo import EpipolarFit, judge_epipolar
from pyspatial.errors import InputError
from pyspatial.figures import Figure, Lines
from pyspatial.findings import Finding
from pyspatial.formats import sequence
from pyspatial.formats.imu import ACCEL, GYRO
from pyspatial.formats.recording import sequence_faults, stereo_pairs
from pyspatial.io.stamped_csv import TIME, Stamped
from pyspatial.model.dataset import Dataset
from pyspatial.model.rig import IMU, LEFT, Rig
from pyspatial.schema import NS_PER_S

SAMPLED_PAIRS = 12
_PLOTTED_POINTS = 1_000


def check_sequence(inspection: Inspection) -> list[Finding]:
    """Check the indexes, both clocks, the IMU's values, every frame and, with a calibration, the rig."""
    recording, quick = inspection.dataset, inspection.quick
    rig = recording.rig if recording.rig.cameras else None
    pairs = stereo_pairs(recording).with_row_index("frame").collect()
    camera, imu = (
        sensor_clocks.read_clock(stream.timestamp_ns) for stream in (recording.index(LEFT), recording.index(IMU))
    )
    frames = inspect_frames(_spread(pairs) if quick else pairs)
    findings = [
        *map(Finding.from_error, sequence_faults(recording)),
        *_summary_findings(recording),
        *(sensor_clocks.camera_findings(recording.index(LEFT), camera) if camera else []),
        *(sensor_clocks.imu_findings(recording.index(IMU), imu, recording.index(LEFT).timestamp_ns) if imu else []),
        *imu_values.unit_findings(recording.index(IMU)),
        *imu_values.constant_findings(recording.index(IMU)),
        *imu_values.repeat_findings(recording.index(IMU)),
        *imu_values.saturation_findings(recording.index(IMU)),
        *picture_findings(frames),
    ]
    epipolar = _test_rig(pairs, frames, rig) if rig else EpipolarFit()
    frame_ns = recording.index(LEFT).rows[TIME]
    metrics = {
        "stereo_pairs": len(pairs),
        "imu_samples": len(recording.index(IMU)),
        "duration_s": (frame_ns[-1] - frame_ns[0]) / NS_PER_S,
        "camera_rate_hz": camera and camera.rate_hz,
        "camera_jitter_ms": camera and camera.jitter_ns / 1e6,
        "dropped_frames": camera and camera.lost,
        "imu_rate_hz": imu and imu.rate_hz,
        "imu_jitter_ms": imu and imu.jitter_ns / 1e6,
        "imu_gaps": imu and len(imu.gaps),
        "decoded_frames": frames["fault"].null_count(),
        "epipolar_error_px": epipolar.error_px,
        "epipolar_matches": epipolar.matches or None,
    }
    inspection.report.metrics |= metrics
    inspection.figures.append(lambda: _figures(recording, epipolar))
    return findings + epipolar.findings


def _spread(pairs: pl.DataFrame) -> pl.DataFrame:
    return pairs[np.linspace(0, len(pairs) - 1, min(SAMPLED_PAIRS, len(pairs))).astype(np.int64)]


def _summary_findings(recording: Dataset) -> Iterator[Finding]:
    for key, found in sequence.summarise(recording).items() if recording.profile.name == "normalized" else ():
        if (stated := recording.metadata.get(key)) != found:
            message = (
                f"{recording.root / sequence.METADATA}: {key} is {stated}, but the files give {found}. "
                "Normalize the sequence again."
            )
            yield Finding("stale-metadata", "error", message)


def _test_rig(pairs: pl.DataFrame, frames: pl.DataFrame, rig: Rig) -> EpipolarFit:
    if mismatch := size_mismatch(frames, rig, "error"):
        return EpipolarFit(findings=mismatch)
    whole = frames.filter(pl.col("fault").is_null().all().over("frame"))
    try:
        return judge_epipolar(_spread(pairs.join(whole, on="frame", how="semi", maintain_order="left")), rig)
    except InputError as error:
        message = f"The calibration was not tested. {error}"
        return EpipolarFit(findings=[Finding("epipolar-unmeasured", "warning", message)])


def _figures(recording: Dataset, epipolar: EpipolarFit) -> Iterator[Figure]:
    start_ns = recording.index(LEFT).rows[TIME][0]

    def plot(title: str, unit: str, stream: Stamped, curves: dict[str, pl.Expr]) -> Lines:
        """Each stretch gives its lowest and highest value, so that no spike is thinned away."""
        drawn, width = {}, -(-len(stream) // _PLOTTED_POINTS)
        for name, value in curves.items():
            y = stream.rows.select(value.fill_null(strategy="backward")).to_series().to_numpy()
            stretches = y[: len(y) // width * width].reshape(-1, width)
            rows = np.unique([stretches.argmin(axis=1), stretches.argmax(axis=1)] + width * np.arange(len(stretches)))
            drawn[name] = ((stream.rows[TIME].gather(rows).to_numpy() - start_ns) / NS_PER_S, y[rows])
        return Lines(title, "time (s)", unit, dict(drawn))

    step_ms = pl.col(TIME).diff() / 1e6
    yield plot("Time between frames", "ms", recording.index(LEFT), {"left camera": step_ms})
    yield plot("Time between IMU samples", "ms", recording.index(IMU), {"IMU": step_ms})
    yield plot("Gyro", "rad/s", recording.index(IMU), {name[-1]: pl.col(name) for name in GYRO})
    yield plot("Accelerometer", "m/s²", recording.index(IMU), {name[-1]: pl.col(name) for name in ACCEL})
    if epipolar.by_frame:
        curve = (list(epipolar.by_frame), list(epipolar.by_frame.values()))
        yield Lines("Epipolar error", "frame", "px", {"median": curve})
