"""`diagnose` for an IMU: its clock, axes, unit and bias, against a trajectory or against the frames."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from pyspatial.checks import imu_values, sensor_clocks
from pyspatial.checks.imu_camera import turn_figures
from pyspatial.checks.rig_streams import compare_streams, integrate_imu
from pyspatial.diagnosis.imu_calibration import Stated, judge_calibration, rotation_pose, stated_for_trajectory
from pyspatial.diagnosis.imu_conventions import Candidate, describe, judge_handedness, still_standing, try_conventions
from pyspatial.diagnosis.imu_motion import thinned, turns_along
from pyspatial.diagnosis.imu_verdict import ImuDiagnosis, judge_timing, shows_rotation
from pyspatial.errors import DataError, InputError
from pyspatial.figures import Figure, Table
from pyspatial.findings import Finding, Report
from pyspatial.formats.calibration import CalibrationFiles, read_rig
from pyspatial.formats.format import Located
from pyspatial.formats.imu import read_imu
from pyspatial.formats.opening import find_recording, read_own_rig, read_recording, with_ground_truth
from pyspatial.formats.recording import require_increasing
from pyspatial.formats.stamped_poses import named_layout
from pyspatial.formats.table import BY_NAME
from pyspatial.formats.trajectories import locate_trajectory, read_trajectory
from pyspatial.geometry.conventions import PoseConvention, StoredPoses
from pyspatial.geometry.time import time_unit_of
from pyspatial.io.rows import peek_rows
from pyspatial.io.stamped_csv import Stamped
from pyspatial.model.rig import IMU, LEFT, Rig
from pyspatial.schema import Ints, StrPath
from pyspatial.thresholds import MAX_IMU_HZ

_ROTATION_METRICS = ("cam_from_imu_xyzw", "rotation_deg", "rotation_sigma_deg")


def diagnose_imu(
    imu: StrPath, poses: StrPath, *, calibration: CalibrationFiles = None, topics: Sequence[str] | None = None
) -> Report:
    """Find `time_offset_s` (t_imu = t_pose + offset), the rotation, the gyro's unit and bias, and the convention.

    `imu` is a file of samples or a sequence.
    """
    imu, poses, diagnosis = Path(imu), Path(poses), ImuDiagnosis(partner="the trajectory")
    samples, rig = _read_samples(imu, calibration, topics)
    _judge_samples(diagnosis, samples)
    if not (inertial := integrate_imu(samples)):
        return _report(imu, diagnosis)
    del samples  # An hour of them is most of the memory.
    source, is_declared = _locate(poses, topics)
    timestamp_ns, stored, declared = _read_stored(source)
    candidates = try_conventions(*inertial, timestamp_ns, stored, declared)
    standing = still_standing(candidates) if candidates else []
    likeliest, fit = (standing[0].convention, standing[0].gyro) if standing else (declared, None)
    turns = turns_along(timestamp_ns, likeliest.to_world_from_cam(stored), stored.frame)
    judge_timing(diagnosis, fit, inertial[0], turns)
    convention, stated = None, Stated()
    if fit and diagnosis.is_timed:
        if fit.scale > 0 and shows_rotation(fit):
            convention = _judge_convention(diagnosis, standing, declared if is_declared else None)
        if convention and rig and (cam_from_imu := rig.a_from_b(LEFT, IMU)) is not None:
            stated = stated_for_trajectory(diagnosis, fit, rig[LEFT].time_offset_s, cam_from_imu)
        judge_calibration(diagnosis, fit, stated)
        diagnosis.metrics |= {} if convention else dict.fromkeys(_ROTATION_METRICS)
    report = _report(imu, diagnosis, candidates)
    report.details |= {"poses": str(poses), "convention": convention and _as_details(convention)}
    return report


def diagnose_sequence(
    path: StrPath, *, calibration: CalibrationFiles = None, topics: Sequence[str] | None = None
) -> Report:
    """As `diagnose_imu`, with the first camera's turns tracked in its frames. It compares what `check --quick` does."""
    root = Path(path)
    recording = require_increasing(read_recording(root, topics))
    recording = with_ground_truth(replace(recording, rig=read_own_rig(recording, calibration) or Rig()))
    compared = compare_streams(recording, sampled=True)
    if not compared.comparisons:
        raise InputError(
            f"{root}: has no two streams to hold against each other. Give an IMU with --imu and a trajectory with "
            "--poses, or run `pyspatial check` on it.",
            "missing-stream",
        )
    diagnosis, *others = [diagnosis for _, diagnosis in compared.against_imu] or [ImuDiagnosis(partner=LEFT)]
    if imu := recording.stream(IMU):
        _judge_samples(diagnosis, imu.store)
    else:
        diagnosis.leave_open("no-imu", "There is no IMU, so only the cameras were compared.")
    diagnosis.findings += [*compared.findings, *(finding for other in others for finding in other.findings)]
    contradicted = [each.severity == "error" for each in compared.findings]
    if any(contradicted) or "inconsistent" in [other.verdict for other in others]:
        diagnosis.verdict = "inconsistent"
    diagnosis.metrics["tracked_s"] = diagnosis.fit and diagnosis.fit.turns.covered_s
    return _report(root, diagnosis)


def _read_samples(
    path: Path, calibration: CalibrationFiles, topics: Sequence[str] | None
) -> tuple[Stamped, Rig | None]:
    if not (path.is_dir() or find_recording(path)):
        return read_imu(path), read_rig(calibration)
    recording = read_recording(path, topics)
    return recording.index(IMU).require_increasing(), read_own_rig(recording, calibration)


def _locate(path: Path, topics: Sequence[str] | None) -> tuple[Located, bool]:
    """Also whether the file declares its convention. Where it does not, finding it is this command's job."""
    try:
        source = locate_trajectory(path)
        if reader := source.format in BY_NAME and BY_NAME[source.format].recording:
            source = reader.of_topics(topics).ground_truth(source.path) or source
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
    if len(rows := thinned(trajectory.timestamp_ns, trajectory.world_from_cam)) < 2:
        raise DataError(f"{path}: has fewer than two poses. Give a longer trajectory.", "no-poses")
    poses = trajectory.world_from_cam[rows]
    named = source.layout.pose_columns
    w_first = named[6] < named[3] if named else source.format == "euroc"
    stored = StoredPoses(np.roll(poses[:, 3:], int(w_first), axis=1), poses[:, :3], rows)
    return trajectory.timestamp_ns[rows], stored, PoseConvention(quaternion_order="wxyz" if w_first else "xyzw")


def _as_details(convention: PoseConvention) -> dict[str, str]:
    return {name: getattr(convention, name) for name in ("rotation", "translation", "quaternion_order")}


def _judge_samples(diagnosis: ImuDiagnosis, samples: Stamped) -> None:
    if not (clock := sensor_clocks.read_clock(samples.timestamp_ns)):
        raise DataError(f"{samples.path}: has a single sample. Give at least five seconds of them.", "no-rows")
    for finding in sensor_clocks.time_unit_findings(samples, clock, MAX_IMU_HZ):
        diagnosis.contradict(finding.code, finding.message)
    if imu_values.are_swapped(samples):
        diagnosis.findings.append(imu_values.swapped_finding(samples))


def _judge_convention(
    diagnosis: ImuDiagnosis, standing: list[Candidate], declared: PoseConvention | None
) -> PoseConvention | None:
    best = standing[0]
    diagnosis.metrics["accel_misfit"] = best.accel and best.accel.misfit
    if len(standing) > 1:
        quaternion = ", ".join(f"{x:.4f}" for x in rotation_pose(best.gyro)[3:])
        diagnosis.leave_open(
            "convention-ambiguous",
            f"The trajectory may hold {'; or '.join(describe(each.convention) for each in standing)}. The gyro ties on "
            "these, and the positions do not match the accelerometer well enough to part them. Under the first, "
            f"cam_from_imu_xyzw is {quaternion}. Record a motion that also speeds up and slows down.",
        )
        return None
    if judge_handedness(diagnosis, best):
        return None
    if declared is None or best.convention == declared:
        message = f"The trajectory holds {describe(best.convention)}{', as declared' if declared else ''}."
        diagnosis.findings.append(Finding("convention", "info", message))
    else:
        message = (
            f"The trajectory holds {describe(best.convention)}, though its format declares {describe(declared)}. "
            "Save that as a profile with --write, and convert the profile."
        )
        diagnosis.findings.append(Finding("convention", "warning", message, cause="convention"))
    return best.convention


def _report(path: Path, diagnosis: ImuDiagnosis, candidates: Sequence[Candidate] = ()) -> Report:
    def figures() -> Iterator[Figure]:
        yield from turn_figures(diagnosis)
        if candidates:
            rows: list[list[object]] = [
                [describe(each.convention), each.gyro.misfit, each.accel and each.accel.residual] for each in candidates
            ]
            yield Table("Conventions of the trajectory", ["convention", "gyro misfit", "accelerometer residual"], rows)

    findings = diagnosis.findings + diagnosis.doubts
    if (offset_s := diagnosis.metrics["time_offset_s"]) is not None:
        sign, sigma_s = "−" if offset_s < 0 else "+", diagnosis.metrics["time_offset_sigma_s"]
        message = f"t_imu = t_pose {sign} {abs(offset_s):.5f} s (± {2e3 * sigma_s:.2f} ms)."
        findings.insert(0, Finding("time-offset", "info", message))
    details = {"verdict": diagnosis.verdict, "gyro_unit": diagnosis.gyro_unit}
    return Report(path, "imu-diagnosis", diagnosis.metrics, findings, details, figures)
