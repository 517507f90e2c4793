"""`diagnose` for an IMU: its clock, axes, unit and bias, against a trajectory or against the frames."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from pyspatial.checks import imu_values, sensor_clocks
from pyspatial.checks.frame_files import inspect_frames, size_mismatch
from pyspatial.diagnosis.gyro_fit import GyroFit, fit_gyro
from pyspatial.diagnosis.imu_conventions import Candidate, describe, still_standing, try_readings
from pyspatial.diagnosis.imu_motion import Integral, integrate, liveliest, turns_along
from pyspatial.diagnosis.imu_verdict import Diagnosis, judge_gyro, judge_rotation, rotation_pose
from pyspatial.diagnosis.visual_turns import track_turns
from pyspatial.errors import DataError, InputError
from pyspatial.figures import Figure, Lines, Table
from pyspatial.findings import Finding, Report
from pyspatial.formats.calibration import CalibrationFiles, read_rig
from pyspatial.formats.format import Located
from pyspatial.formats.imu import ACCEL, GYRO, read_imu
from pyspatial.formats.opening import read_own_rig, read_recording
from pyspatial.formats.recording import require_increasing, stereo_pairs
from pyspatial.formats.stamped_poses import named_layout
from pyspatial.formats.table import BY_NAME
from pyspatial.formats.trajectories import locate_trajectory, read_trajectory
from pyspatial.geometry.conventions import PoseConvention, StoredPoses
from pyspatial.geometry.time import time_unit_of
from pyspatial.io.rows import peek_rows
from pyspatial.io.stamped_csv import Stamped
from pyspatial.model.rig import IMU, LEFT, Rig
from pyspatial.schema import NS_PER_S, Ints, StrPath

TRACKED_S = 12.0
"""How much of a sequence is tracked: its liveliest stretch."""
_TRACKED_HZ = 30
_MIN_POSE_STEP_NS = 25_000_000


def diagnose_imu(imu: StrPath, poses: StrPath, *, calibration: CalibrationFiles = None) -> Report:
    """Find `time_offset_s` (t_imu = t_pose + offset), the rotation, the gyro's unit and bias, and the convention.

    `imu` is a file of samples or a sequence.
    """
    imu, poses, diagnosis = Path(imu), Path(poses), Diagnosis()
    samples, rig = _read_samples(imu, calibration)
    if not (sensors := _integrate(diagnosis, samples)):
        return _report(imu, diagnosis)
    del samples  # An hour of them is most of the memory.
    source, is_declared = _locate(poses)
    timestamp_ns, stored, declared = _read_stored(source)
    gyro, accel = sensors
    candidates = try_readings(gyro, accel, timestamp_ns, stored, declared)
    standing = still_standing(candidates) if candidates else []
    fit = standing[0].gyro if standing else None
    turns = turns_along(timestamp_ns, declared.to_world_from_cam(stored))
    convention = None
    if judge_gyro(diagnosis, fit, gyro, turns):
        convention = _judge_convention(diagnosis, standing, declared if is_declared else None, rig)
    report = _report(imu, diagnosis, fit, candidates)
    report.details |= {"poses": str(poses), "convention": convention and _as_details(convention)}
    return report


def diagnose_sequence(path: StrPath, *, calibration: CalibrationFiles = None) -> Report:
    """As `diagnose_imu`, with the left camera's rotation tracked in its frames. It needs a calibration."""
    root, diagnosis = Path(path), Diagnosis()
    recording = require_increasing(read_recording(root))
    if not (rig := read_own_rig(recording, calibration)):
        raise InputError(
            f"{root}: has no calibration, and pixels give no angles without one. Give --calibration FILE.",
            "missing-calibration",
        )
    for finding in size_mismatch(
        inspect_frames(stereo_pairs(recording).with_row_index("frame").head(1).collect()), rig, "error"
    ):
        diagnosis.contradict(finding.code, finding.message)
    if diagnosis.findings or not (sensors := _integrate(diagnosis, recording.index(IMU))):
        return _report(root, diagnosis)
    gyro, frame_ns = sensors[0], recording.index(LEFT).timestamp_ns
    clock = sensor_clocks.read_clock(frame_ns)
    stretch = liveliest(gyro, (frame_ns - gyro.origin_ns) / NS_PER_S, TRACKED_S)
    rows = slice(stretch.start, stretch.stop, max(round(clock.rate_hz / _TRACKED_HZ), 1) if clock else 1)
    turns = track_turns(frame_ns[rows], recording.index(LEFT).rows["path"][rows].to_list(), rig.cameras[LEFT])
    fit = fit_gyro(gyro, turns)
    if judge_gyro(diagnosis, fit, gyro, turns) and fit:
        judge_rotation(diagnosis, fit, rig, surely_left_camera=True)
    diagnosis.metrics["tracked_s"] = turns.covered_s
    return _report(root, diagnosis, fit)


def _read_samples(path: Path, calibration: CalibrationFiles) -> tuple[Stamped, Rig | None]:
    if not path.is_dir():
        return read_imu(path), read_rig(calibration)
    recording = read_recording(path)
    return recording.index(IMU).require_increasing(), read_own_rig(recording, calibration)


def _locate(path: Path) -> tuple[Located, bool]:
    """Also whether the file declares its convention. Where it does not, finding it is this command's job."""
    try:
        source = locate_trajectory(path)
        if reader := source.format in BY_NAME and BY_NAME[source.format].recording:
            source = reader.ground_truth(source.path) or source
    except InputError as error:
        if (
            error.code != "unknown-format"
            or not path.is_file()
            or not 8 <= (rows := peek_rows(path)).values.shape[1] < 17
        ):
            raise
        layout = named_layout(rows)
        layout = layout._replace(time_unit=layout.time_unit or time_unit_of(rows.values[:, layout.time_column]) or "ms")
        usual = layout._replace(pose_columns=layout.pose_columns or range(1, 8))
        return Located(path, "tum", usual), layout.pose_columns is not None
    return source, True


def _read_stored(source: Located) -> tuple[Ints, StoredPoses, PoseConvention]:
    """The poses that were not lost, with the quaternion's numbers in the file's order, and what that claims to be."""
    path, trajectory = source.path, read_trajectory(source)
    if trajectory.timestamp_ns is None:
        raise InputError(f"{path}: has no timestamps. Convert it to TUM's format with its times.", "no-clock")
    found = np.isfinite(trajectory.world_from_cam).all(axis=1)
    timestamp_ns, first = np.unique(trajectory.timestamp_ns[found], return_index=True)
    if len(timestamp_ns) < 2:
        raise DataError(f"{path}: has fewer than two poses. Give a longer trajectory.", "no-poses")
    kept = slice(None, None, max(int(_MIN_POSE_STEP_NS // np.median(np.diff(timestamp_ns))), 1))
    rows = np.flatnonzero(found)[first[kept]]
    poses = trajectory.world_from_cam[rows]
    named = source.layout.pose_columns
    w_first = named[6] < named[3] if named else source.format == "euroc"
    stored = StoredPoses(np.roll(poses[:, 3:], int(w_first), axis=1), poses[:, :3], rows)
    return timestamp_ns[kept], stored, PoseConvention(quaternion_order="wxyz" if w_first else "xyzw")


def _as_details(convention: PoseConvention) -> dict[str, str]:
    return {name: getattr(convention, name) for name in ("rotation", "translation", "quaternion_order")}


def _integrate(diagnosis: Diagnosis, samples: Stamped) -> tuple[Integral, Integral] | None:
    """The gyro and the accelerometer, whichever columns they are in. None if their clock is of no use."""
    if not (clock := sensor_clocks.read_clock(samples.timestamp_ns)):
        raise DataError(f"{samples.path}: has a single sample. Give at least five seconds of them.", "no-rows")
    for finding in sensor_clocks.time_unit_findings(samples, clock, sensor_clocks.MAX_IMU_HZ):
        diagnosis.contradict(finding.code, finding.message)
        return None
    gyro, accel = GYRO, ACCEL
    if imu_values.are_swapped(samples):
        diagnosis.findings.append(imu_values.swapped_finding(samples))
        gyro, accel = accel, gyro
    return integrate(samples, gyro, clock.rate_hz), integrate(samples, accel, clock.rate_hz)


def _judge_convention(
    diagnosis: Diagnosis, standing: list[Candidate], declared: PoseConvention | None, rig: Rig | None
) -> PoseConvention | None:
    best = standing[0]
    diagnosis.metrics["accel_misfit"] = best.accel and best.accel.misfit
    if len(standing) > 1:
        quaternion = ", ".join(f"{x:.4f}" for x in rotation_pose(best.gyro)[3:])
        diagnosis.leave_open(
            "convention-ambiguous",
            f"The trajectory may hold {'; or '.join(describe(each.reading) for each in standing)}. The gyro ties on "
            "these, and the positions do not match the accelerometer well enough to part them. Under the first, "
            f"cam_from_imu_xyzw is {quaternion}. Record a motion that also speeds up and slows down.",
        )
        return None
    if best.accel and best.accel.mirrored:
        diagnosis.contradict(
            "positions-mirrored",
            f"Read as {describe(best.reading)}, the positions fit the accelerometer only with their signs turned, "
            "as in a left-handed world. Convert the trajectory to right-handed axes or, if it has them, turn the "
            "accelerometer's signs: at rest it must read +9.81 upward.",
        )
        return None
    if declared is None or best.reading == declared:
        message = f"The trajectory holds {describe(best.reading)}{', as declared' if declared else ''}."
        diagnosis.findings.append(Finding("convention", "info", message))
    else:
        message = (
            f"The trajectory holds {describe(best.reading)}, though its format declares {describe(declared)}. "
            "Save that as a profile with --write, and convert the profile."
        )
        diagnosis.findings.append(Finding("convention", "warning", message))
    judge_rotation(diagnosis, best.gyro, rig, surely_left_camera=False)
    return best.reading


def _report(
    path: Path, diagnosis: Diagnosis, fit: GyroFit | None = None, candidates: Sequence[Candidate] = ()
) -> Report:
    def figures() -> Iterator[Figure]:
        if fit is None:
            return
        for axis, name in enumerate("xyz"):
            time_s = fit.turns.middle_s
            curves = {"camera": (time_s, fit.turns.rate[:, axis]), "gyro, aligned": (time_s, fit.predicted[:, axis])}
            yield Lines(f"Rate of turn about the camera's {name} axis", "time (s)", "rad/s", dict(curves))
        if candidates:
            rows: list[list[object]] = [
                [describe(each.reading), each.gyro.misfit, each.accel and each.accel.residual] for each in candidates
            ]
            yield Table("Readings of the trajectory", ["reading", "gyro misfit", "accelerometer residual"], rows)

    details = {"verdict": diagnosis.verdict, "gyro_unit": diagnosis.gyro_unit}
    return Report(path, "imu-diagnosis", diagnosis.metrics, diagnosis.findings, details, figures)
