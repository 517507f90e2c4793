"""`convert --to asl`, `orbslam3`, `basalt`, `openvins` and `vins-fusion`: a recording as SLAM systems read it."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from pyspatial.checks.rig_frames import size_findings
from pyspatial.checks.sensor_clocks import read_clock
from pyspatial.errors import DataError, InputError, PyspatialError
from pyspatial.export.frame_copies import protect_input
from pyspatial.export.frame_pixels import GREY8, GREY16, RGB8, Frames
from pyspatial.export.stereo_pairs import Pairing, pair_frames
from pyspatial.export.systems import BAG_FILE, SYSTEMS, TIMES, command, suit
from pyspatial.findings import Finding, Report, name_some
from pyspatial.formats import asl
from pyspatial.formats.bags.recording import names_poses
from pyspatial.formats.bags.writing import write_bag
from pyspatial.formats.calibration import CalibrationFiles, euroc, read_rig
from pyspatial.formats.calibration.documents import read_yaml
from pyspatial.formats.calibration.loading import as_paths, stated_rates
from pyspatial.formats.euroc import find_ground_truth, write_euroc
from pyspatial.formats.format import BAG
from pyspatial.formats.opening import read_own_rig, read_recording, with_ground_truth
from pyspatial.formats.recording import camera_names, pictures_of
from pyspatial.formats.trajectories import read_trajectory
from pyspatial.formats.tum import write_tum
from pyspatial.geometry.poses import compose
from pyspatial.io.json_file import json_bytes
from pyspatial.io.stamped_csv import TIME
from pyspatial.model.dataset import Dataset
from pyspatial.model.rig import IMU, LEFT, Rig
from pyspatial.model.trajectory import Trajectory
from pyspatial.output import Origin, whole_folder
from pyspatial.schema import NS_PER_S

RECORD, GROUND_TRUTH = "export.json", "groundtruth.txt"
_CALIBRATIONS = ("settings.yaml", "calibration.json", "*config.yaml", "kalibr_*_chain.yaml", "cam?.yaml")
_LAYOUT = (RECORD, TIMES, BAG_FILE, GROUND_TRUTH, "mav0/*/data.csv", "mav0/*/sensor.yaml", "mav0/cam?/data/*.png")


def export_slam(
    source: Path,
    destination: Path,
    to: str,
    *,
    calibration: CalibrationFiles = None,
    topics: Sequence[str] | None = None,
    trim: bool = False,
    pair_within_ms: float | None = None,
    fps: float | None = None,
    overwrite: bool = False,
) -> Report:
    """Write what the system `to` needs to run on a recording, or only its calibration if `source` is one.

    `asl` is EuRoC's tree for any system, in which every timestamp stays as it is.
    """
    report = Report(destination, to, details={"source": str(source)})
    origin = Origin("convert", source, overwrite=overwrite)
    if to in SYSTEMS and source.suffix.lower() in (".yaml", ".yml", ".json"):
        return _export_calibration([source, *as_paths(calibration)], fps, report, origin)
    if fps is not None:
        raise InputError(
            "--fps is for a calibration alone, and a recording has its own rate. Leave it out.", "bad-option"
        )
    recording = read_recording(source, topics)
    rig, system = _own_rig(recording, calibration, report), SYSTEMS.get(to)
    protect_input(recording, report.path)
    pairing = pair_frames(recording, trim=trim, within_ms=pair_within_ms)
    report.findings += pairing.findings(RECORD)
    record = {"format_version": 1, "format": to} | ({"dropped": pairing.dropped} if pairing.dropped else {})
    record |= {"restamped": pairing.restamped} if pairing.restamped else {}
    streams = recording.stream(LEFT), recording.stream(IMU)
    clocks = (read_clock(np.unique(stream.ticks)) if stream else None for stream in streams)
    camera_hz, imu_hz = (round(clock.rate_hz, 1) if clock else 0.0 for clock in clocks)
    files = {}
    if system and rig:
        if not system.reads_bags:
            pairing, rig = _on_the_imu_clock(pairing, rig, report, record)
        suited, report.metrics["refit_error_px"] = suit(rig, to, report.findings)
        files = system.write(suited, camera_hz, imu_hz)
        report.details["command"] = command(to, suited, report.path, pairing.imu is not None)
    loads = system.loads if system else (GREY8, GREY16, RGB8)
    frames = {name: Frames(pictures_of(recording, name), rows, loads) for name, rows in pairing.rows.items()}
    with whole_folder(report.path, (*_LAYOUT, *_CALIBRATIONS), origin) as draft:
        if system and system.reads_bags and pairing.imu:
            stamps, used = pairing.pairs[TIME].to_list(), [name for name in frames if name in suited.cameras]
            grays = {name: zip(stamps, (gray[..., 0] for gray in frames[name].read()), strict=True) for name in used}
            write_bag(draft / BAG_FILE, grays, pairing.imu)
            if truth := _ground_truth(recording, rig):
                write_tum(truth, draft / GROUND_TRUTH)
        else:
            _write_tree(draft / "mav0", recording, pairing, frames, rig)
            sensors = euroc.write(rig, camera_hz, imu_hz if pairing.imu else None) if rig else {}
            files |= {f"mav0/{name}": text for name, text in sensors.items()}
        if to == "orbslam3":
            files[TIMES] = pairing.pairs.select(TIME).write_csv(include_header=False)
            report.details |= {"settings": str(report.path / "settings.yaml"), "times": str(report.path / TIMES)}
        _write_texts(draft, files)
        (draft / RECORD).write_bytes(json_bytes(record | ({"non_trainable": True} if recording.non_trainable else {})))
    if changes := sorted({change for camera in frames.values() for change in camera.changes}):
        report.findings.append(Finding("pixels-converted", "info", f"Converted frames from {' and '.join(changes)}."))
    if recording.profile.name == BAG and names_poses(recording) and not _ground_truth(recording, rig):
        message = (
            "The poses were left out, as nothing in /tf or the calibration joins their frame to the IMU. "
            "`pyspatial score` takes the bag itself as its target."
        )
        report.findings.append(Finding("not-held", "warning", message))
    counts = {
        "stereo_pairs" if len(frames) > 1 else "frames": len(pairing.pairs),
        "imu_samples": len(pairing.imu or ()),
    }
    report.metrics = counts | report.metrics
    report.details["calibrated"] = rig is not None
    return report


def _export_calibration(paths: list[Path], fps: float | None, report: Report, origin: Origin) -> Report:
    rig, system = read_rig(paths), SYSTEMS[report.kind]
    if not (rig and rig.cameras):
        raise InputError(f"{paths[0]}: describes no camera. Give the cameras' file.", "missing-calibration")
    suited, report.metrics["refit_error_px"] = suit(rig.require_consistent(), report.kind, report.findings)
    camera_hz, imu_hz = stated_rates(paths)
    if not (camera_hz := fps or camera_hz) > 0 and report.kind in ("orbslam3", "openvins"):
        raise InputError(f"{paths[0]}: {system.title} needs the camera's rate. Give --fps.", "unknown-frame-rate")
    if not imu_hz > 0 and suited[IMU].noise:
        raise InputError(
            f"{paths[0]}: {system.title} needs the IMU's rate. Add update_rate to the IMU's file, or convert a "
            "recording with this as its --calibration.",
            "missing-calibration",
        )
    with whole_folder(report.path, _CALIBRATIONS, origin) as draft:
        _write_texts(draft, files := system.write(suited, float(camera_hz), imu_hz))
    report.details["files"] = sorted(files)
    return report


def _own_rig(recording: Dataset, calibration: CalibrationFiles, report: Report) -> Rig | None:
    """Refuses a recording that the system cannot run on, and warns of what it will miss."""
    rig, system, cameras = read_own_rig(recording, calibration), SYSTEMS.get(report.kind), camera_names(recording)

    def warn(code: str, message: str) -> None:
        report.findings.append(Finding(code, "warning", message))

    if not cameras or (system and report.kind != "orbslam3" and not recording.stream(IMU)):
        lacking = "an IMU" if cameras else "a camera"
        raise InputError(f"{recording.root}: lacks {lacking}. Give a recording that has one.", "missing-stream")
    if not (rig and rig.cameras):
        if system:
            message = f"{recording.root}: has no calibration, and {system.title} needs one. Give --calibration FILE."
            raise InputError(message, "missing-calibration")
        return None
    for name in cameras[:2]:
        with suppress(InputError):  # `check` reports frames that cannot be read.
            sizes = [pictures_of(recording, name).size]
            if mismatch := size_findings(name, rig.cameras[name], sizes, "warning"):
                report.findings += mismatch
                break
    if not system and cameras[1:] and rig.a_from_b(LEFT, cameras[1]) is None:
        warn("no-stereo-extrinsic", "The calibration does not place the second camera, so no sensor.yaml is written.")
    if recording.stream(IMU) and rig.a_from_b(LEFT, IMU) is None:
        message = (
            "The calibration does not place the cameras relative to the IMU, so no inertial run can use it and no "
            "sensor.yaml is written. Give --calibration a camchain with T_cam_imu."
        )
        warn("no-imu-extrinsic", message)
    if not system and (offset_s := rig[LEFT].time_offset_s):
        advice = "or use --to orbslam3 or basalt, whose tree has that shift applied"
        warn(
            "time-shift", f"The stamps are unchanged. Tell your system that t_imu = t_cam + {offset_s:.6g} s, {advice}."
        )
    return Rig({name: rig.require_consistent()[name] for name in (*cameras[:2], IMU)})


def _on_the_imu_clock(pairing: Pairing, rig: Rig, report: Report, record: dict[str, Any]) -> tuple[Pairing, Rig]:
    """ORB-SLAM3 has no setting for a time offset, and Basalt ignores its own."""
    if pairing.imu is None:
        return pairing, rig
    shift_ns, imu_ns = round(rig[LEFT].time_offset_s * NS_PER_S), pairing.imu.rows[TIME]
    # ORB-SLAM3 reads past the end of its samples unless one comes strictly after the last frame.
    usable = (pl.col(TIME) + shift_ns).is_between(imu_ns[0], imu_ns[-1], closed="left")
    kept, left_out = pairing.pairs.filter(usable), pairing.pairs.filter(~usable)
    if kept.is_empty():
        raise DataError(
            f"{pairing.imu.path}: no frame has IMU samples on both sides. Check the time shift.", "imu-coverage"
        )
    if frames := left_out[LEFT].to_list():
        message = f"Left out frames {name_some(frames)}: each needs IMU samples on both sides."
        report.findings.append(Finding("frames-left-out", "warning", message, frames))
    report.metrics["frame_shift_s"] = shift_ns / NS_PER_S
    record |= {"frame_shift_ns": shift_ns, "left_out_ns": left_out[TIME].to_list()}
    shifted = Rig({name: replace(sensor, time_offset_s=0.0) for name, sensor in rig.sensors.items()})
    return replace(pairing, pairs=kept.with_columns(pl.col(TIME) + shift_ns)), shifted


def _ground_truth(recording: Dataset, rig: Rig | None) -> Trajectory | None:
    """The IMU's poses on its own clock, as EuRoC has them. A bag's poses may be odometry, so they must be named."""
    if recording.profile.name == BAG and not names_poses(recording):
        return None
    posed = with_ground_truth(replace(recording, rig=rig or Rig()))
    if recording.profile.name == "asl":
        return posed.body_trajectory
    if not (posed.trajectory and posed.body_trajectory) or (cam_from_imu := posed.rig.a_from_b(LEFT, IMU)) is None:
        return None
    return replace(posed.body_trajectory, world_from_cam=compose(posed.trajectory.world_from_cam, cam_from_imu))


def _write_tree(mav0: Path, recording: Dataset, pairing: Pairing, frames: dict[str, Frames], rig: Rig | None) -> None:
    for name, camera in frames.items():
        camera.write(mav0 / name / "data", pairing.pairs[TIME])
    asl.write_asl_tables(mav0, list(frames), pairing.pairs[TIME], pairing.imu)
    if recording.profile.name == "asl" and (own := find_ground_truth(recording.root)):
        # Kimera also reads its velocities and biases, and the sensor.yaml beside it.
        (folder := mav0 / own.parent.name).mkdir()
        for path in filter(Path.is_file, (own, own.with_name(euroc.SENSOR))):
            if path.is_symlink():
                _refuse_false_link(path)
            shutil.copyfile(path, folder / path.name)
    elif truth := _ground_truth(recording, rig):
        (mav0 / "mocap0").mkdir()
        write_euroc(truth, mav0 / "mocap0" / "data.csv")


def _refuse_false_link(path: Path) -> None:
    """A link may lead anywhere, so it is copied only if it reads as the ground truth or as its sensor."""
    with suppress(PyspatialError):
        if "T_BS" in read_yaml(path) if path.name == euroc.SENSOR else len(read_trajectory(path, "euroc")):
            return
    raise InputError(
        f"{path}: is a link to {path.resolve()}, which is no EuRoC {path.name}. Put the file in its place.",
        "unsafe-path",
    )


def _write_texts(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(text.encode())
