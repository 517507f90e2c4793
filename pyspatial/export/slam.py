"""`convert --to asl` and `--to orbslam3`: a sequence as SLAM systems read it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from pyspatial.checks.frame_files import inspect_frames, size_mismatch
from pyspatial.checks.sensor_clocks import read_clock
from pyspatial.errors import DataError, InputError
from pyspatial.export.frame_copies import copy_frames, protect_input
from pyspatial.findings import Finding, Report, name_some
from pyspatial.formats import asl, orbslam3
from pyspatial.formats.calibration import NOISE, CalibrationFiles
from pyspatial.formats.opening import read_own_rig, read_recording
from pyspatial.formats.recording import require_increasing, sequence_faults, stereo_pairs
from pyspatial.io.json_file import json_bytes, read_json
from pyspatial.io.stamped_csv import TIME
from pyspatial.model.dataset import Dataset
from pyspatial.model.rig import IMU, LEFT, Rig
from pyspatial.output import whole_folder
from pyspatial.schema import NS_PER_S, StrPath

TIMES, SETTINGS, RECORD = "times.txt", "settings.yaml", "export.json"


@dataclass(frozen=True)
class _Source:
    recording: Dataset
    pairs: pl.DataFrame
    rig: Rig | None
    camera_hz: float
    imu_hz: float


def export_asl(source: StrPath, destination: StrPath, *, calibration: CalibrationFiles = None) -> Report:
    """Write EuRoC's tree, which Basalt, OpenVINS and Kimera read. Every timestamp stays as it is."""
    read = _open(Path(source), Path(destination), calibration)
    findings = _rig_findings(read)
    if read.rig and read.rig[LEFT].time_offset_s:
        message = (
            f"The stamps are unchanged. Tell your system that t_imu = t_cam + {read.rig[LEFT].time_offset_s:.6g} s, "
            "or use --to orbslam3, whose tree has that shift applied."
        )
        findings.append(Finding("time-shift", "warning", message))
    with _tree(read, Path(destination), {"format": "asl"}):
        return _report(read, Path(destination), "asl", findings)


def export_orbslam3(source: StrPath, destination: StrPath, *, calibration: CalibrationFiles = None) -> Report:
    """Write the ASL tree with `times.txt` and `settings.yaml`.

    ORB-SLAM3 has no setting for a time offset, so the frames are restamped onto the IMU's clock.
    """
    read = _open(Path(source), Path(destination), calibration)
    if read.rig is None:
        raise InputError(
            f"{source}: has no calibration, and ORB-SLAM3's settings need one. Give --calibration FILE.",
            "missing-calibration",
        )
    settings, findings = orbslam3.settings_text(read.rig, read.camera_hz, read.imu_hz), _rig_findings(read)
    if missing := [name for name in NOISE if name not in read.rig[IMU].noise]:
        message = (
            f"The calibration lacks {', '.join(missing)}, so the settings serve stereo but not stereo-inertial "
            "runs. Give the IMU's YAML file as a further --calibration."
        )
        findings.append(Finding("no-imu-noise", "warning", message))
    shift_ns, imu_ns = round(read.rig[LEFT].time_offset_s * NS_PER_S), read.recording.index(IMU).rows[TIME]
    # ORB-SLAM3 reads past the end of its samples unless one comes strictly after the last frame.
    usable = (pl.col(TIME) + shift_ns).is_between(imu_ns[0], imu_ns[-1], closed="left")
    kept, left_out = read.pairs.filter(usable), read.pairs.filter(~usable)
    if kept.is_empty():
        raise DataError(f"{source}: no frame has IMU samples on both sides. Check the time shift.", "imu-coverage")
    if frames := left_out["frame"].to_list():
        message = f"Left out frames {name_some(frames)}: ORB-SLAM3 needs IMU samples on both sides of each."
        findings.append(Finding("frames-left-out", "warning", message, frames))
    shifted = Rig({name: replace(sensor, time_offset_s=0.0) for name, sensor in read.rig.sensors.items()})
    read = replace(read, pairs=kept.with_columns(pl.col(TIME) + shift_ns), rig=shifted)
    record = {"format": "orbslam3", "frame_shift_ns": shift_ns, "left_out_ns": left_out[TIME].to_list()}
    with _tree(read, Path(destination), record) as draft:
        read.pairs.select(TIME).write_csv(draft / TIMES, include_header=False)
        (draft / SETTINGS).write_bytes(settings.encode())
    report = _report(read, Path(destination), "orbslam3", findings)
    report.metrics["frame_shift_s"] = shift_ns / NS_PER_S
    report.details |= {"settings": str(report.path / SETTINGS), "times": str(report.path / TIMES)}
    return report


def _open(source: Path, destination: Path, calibration: CalibrationFiles) -> _Source:
    recording = require_increasing(read_recording(source))
    if faults := sequence_faults(recording):
        raise faults[0]
    protect_input(recording, destination)
    camera, imu = (read_clock(stream.timestamp_ns) for stream in (recording.index(LEFT), recording.index(IMU)))
    rates = (round(clock.rate_hz, 1) if clock else 0.0 for clock in (camera, imu))
    rig = read_own_rig(recording, calibration)
    return _Source(recording, stereo_pairs(recording).with_row_index("frame").collect(), rig, *rates)


def _rig_findings(read: _Source) -> list[Finding]:
    if read.rig is None:
        return []
    findings = size_mismatch(inspect_frames(read.pairs.head(1)), read.rig, "warning")
    if read.rig.a_from_b(LEFT, IMU) is None:
        message = (
            "The calibration does not place the cameras relative to the IMU, so no inertial run can use it and no "
            "sensor.yaml is written. Give --calibration a camchain with T_cam_imu."
        )
        findings.append(Finding("no-imu-extrinsic", "warning", message))
    return findings


@contextmanager
def _tree(read: _Source, destination: Path, record: dict[str, Any]) -> Iterator[Path]:
    with whole_folder(destination, _exported_files) as draft:
        mav0 = draft / "mav0"
        copy_frames(read.pairs, [mav0 / name / "data" for name in asl.CAMERAS], link=False)
        asl.write_asl_tables(mav0, read.pairs[TIME], read.recording.index(IMU))
        if read.rig and read.rig.a_from_b(LEFT, IMU) is not None:
            asl.write_sensor_files(mav0, read.rig, read.camera_hz, read.imu_hz)
        yield draft
        flag = {"non_trainable": True} if read.recording.non_trainable else {}
        (draft / RECORD).write_bytes(json_bytes({"format_version": 1, **record, **flag}))


def _exported_files(root: Path) -> list[str]:
    """Without our record, the tree is somebody's dataset, and none of it may be replaced."""
    record = read_json(root / RECORD)
    is_orbslam3 = isinstance(record, dict) and record.get("format") == "orbslam3"
    return [RECORD, *([TIMES, SETTINGS] if is_orbslam3 else []), *asl.asl_files(root)]


def _report(read: _Source, destination: Path, kind: str, findings: list[Finding]) -> Report:
    metrics = {"stereo_pairs": len(read.pairs), "imu_samples": len(read.recording.index(IMU))}
    details = {"source": str(read.recording.root), "calibrated": read.rig is not None}
    return Report(destination, kind, metrics, findings, details)
