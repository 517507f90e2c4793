"""Every comparison among the streams of a robot's recording, from one pass over its frames."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
import polars as pl

from pyspatial.cameras import Camera
from pyspatial.checks import imu_values, sensor_clocks
from pyspatial.checks.imu_camera import compare_camera, compare_poses
from pyspatial.checks.inspection import POSES
from pyspatial.checks.rig_frames import picture_findings, size_findings
from pyspatial.checks.stereo import compare_stereo
from pyspatial.diagnosis.frame_pass import Pairing, pass_over
from pyspatial.diagnosis.imu_calibration import Stated
from pyspatial.diagnosis.imu_motion import Integral, integrate
from pyspatial.diagnosis.imu_verdict import ImuDiagnosis
from pyspatial.diagnosis.stereo_fit import StereoCalibration
from pyspatial.diagnosis.stereo_pairs import StereoPairs, simultaneous
from pyspatial.diagnosis.visual_turns import as_turns, guess_lens, tracked_pairs
from pyspatial.errors import InputError
from pyspatial.findings import Comparison, Finding
from pyspatial.formats.imu import ACCEL, GYRO
from pyspatial.geometry.poses import compose, relative
from pyspatial.io.pictures import Pictures
from pyspatial.io.stamped_csv import Stamped
from pyspatial.model.dataset import Dataset
from pyspatial.model.rig import COLOR, DEPTH, IMU, LEFT, Rig
from pyspatial.model.stream import Stream
from pyspatial.schema import Floats, Ints, Poses
from pyspatial.spans import spread
from pyspatial.thresholds import MAX_IMU_HZ

SAMPLED_PAIRS = 12
_CLEAR_THE_LENS = ("stereo-lag", "stereo-extrinsic-inverted", "baseline-unit", "camera-capped", "epipolar-unmeasured")
"""Findings on a stereo pair that leave each camera fit to be held against the IMU."""

Cameras = Mapping[str, Stream[Pictures]]


@dataclass
class Compared:
    comparisons: list[Comparison] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    """Of the frames and of the stereo pairs."""
    against_imu: list[tuple[Comparison, ImuDiagnosis]] = field(default_factory=list)
    stereo: list[tuple[Comparison, StereoPairs]] = field(default_factory=list)
    decoded_frames: int = 0
    matches: int = 0
    doubted: set[str] = field(default_factory=set)
    """The cameras whose frames or lens may be at fault."""

    def skip(self, streams: tuple[str, str], reason: str) -> None:
        self.comparisons.append(Comparison.unmeasured(streams, reason))

    def add(self, comparison: Comparison, diagnosis: ImuDiagnosis) -> None:
        self.comparisons.append(comparison)
        self.against_imu.append((comparison, diagnosis))


def compare_streams(recording: Dataset, *, sampled: bool, skip: Collection[str] = ()) -> Compared:
    """Each camera is held against those before it that share its view, or else against the IMU."""
    rig, compared, imu = recording.rig, Compared(), recording.stream(IMU)
    # Colour that has poses is held against them, and they against the IMU.
    cameras = {name: stream for name, stream in recording.streams.items() if stream.kind == "color" and name != COLOR}
    if COLOR in skip:
        for streams in combinations([*cameras, *[IMU] * bool(imu)], 2):
            compared.skip(streams, "left out with --skip color")
        cameras = {}
    inertial = integrate_imu(imu.store) if imu and "imu" not in skip else None
    stereo = {
        Pairing((pairs.left.sensor, pairs.right.sensor), pairs.rows, pairs.track): pairs
        for pairs in _stereo_pairs(cameras, rig, compared, sampled)
    }
    leading = [name for name in cameras if name not in {pairing.sensors[1] for pairing in stereo}]
    tracked = {
        name: tracked_pairs(name, cameras[name].ticks, _lens(cameras[name], rig), inertial[0] if sampled else None)
        for name in leading
        if inertial
    }
    rows = {name: _sample(np.arange(len(stream)), sampled) for name, stream in cameras.items()}
    frames, measured = pass_over(cameras, [*stereo, *tracked.values()], rows)
    compared.decoded_frames = frames["digest"].count()
    compared.findings += [Finding("calibration-contradiction", "error", message) for message in rig.contradictions]
    compared.findings += picture_findings(cameras, frames)
    _judge_sizes(rig, frames, compared)
    _judge_stereo([(pairs, measured[pairing]) for pairing, pairs in stereo.items()], frames, rig, compared)

    trajectory = recording.body_trajectory or recording.trajectory
    has_poses = bool(trajectory) and trajectory.timestamp_ns is not None
    if not inertial:
        reason = "left out with --skip imu" if "imu" in skip else "the IMU's timestamps cannot be right"
        for name in [*leading, *[POSES] * has_poses] if imu else ():
            compared.skip((name, IMU), reason)
        return compared
    for name, pairing in tracked.items():
        turns = as_turns(cameras[name].ticks, pairing.rows, measured[pairing])
        stated = Stated(rig[name].time_offset_s, rig.a_from_b(name, IMU), in_frames=True, has_lens=name in rig.cameras)
        compared.add(*compare_camera(name, turns, inertial[0], stated, doubted=name in compared.doubted))
    if has_poses:
        compared.add(*compare_poses(trajectory, *inertial, _body_from_imu(recording)))
    return compared


def integrate_imu(samples: Stamped) -> tuple[Integral, Integral] | None:
    """The gyro and the accelerometer, whichever columns they are in. None if their clock is of no use."""
    if not (clock := sensor_clocks.read_clock(samples.timestamp_ns)) or clock.rate_hz > MAX_IMU_HZ:
        return None
    gyro, accel = (ACCEL, GYRO) if imu_values.are_swapped(samples) else (GYRO, ACCEL)
    return integrate(samples, gyro, clock.rate_hz), integrate(samples, accel, clock.rate_hz)


def _sample(rows: Ints, sampled: bool) -> Ints:
    return rows[spread(range(len(rows)), SAMPLED_PAIRS)] if sampled else rows


def _stereo_pairs(cameras: Cameras, rig: Rig, compared: Compared, sampled: bool) -> Iterator[StereoPairs]:
    """Cameras that share no view, such as two that stand back to back, are no pair."""
    lenses = rig.cameras
    for left, right in combinations(cameras, 2):
        if not {left, right} <= lenses.keys() or (right_from_left := rig.a_from_b(right, left)) is None:
            compared.skip((left, right), "it takes both lenses and the stereo extrinsic: give --calibration FILE")
        elif rig.overlap(left, right):
            if len(rows := simultaneous(cameras[left].ticks, cameras[right].ticks)):
                calibration = StereoCalibration(lenses[left], lenses[right], right_from_left)
                yield StereoPairs(cameras[left], cameras[right], _sample(rows, sampled), calibration)
            else:
                compared.skip((left, right), "the cameras never fire together")


def _lens(camera: Stream[Pictures], rig: Rig) -> Camera:
    with suppress(InputError):
        return rig.cameras.get(camera.sensor) or guess_lens(camera.store.size)
    return guess_lens((1, 1))  # No frame decodes, so none will be tracked.


def _judge_sizes(rig: Rig, frames: pl.DataFrame, compared: Compared) -> None:
    whole = frames.drop_nulls("digest").select("sensor", "width", "height").unique(maintain_order=True)
    for name, camera in rig.cameras.items():
        if findings := size_findings(name, camera, whole.filter(sensor=name).drop("sensor").rows(), "error"):
            compared.findings += findings
            compared.doubted.add(name)


def _judge_stereo(stereo: list[tuple[StereoPairs, Floats]], frames: pl.DataFrame, rig: Rig, compared: Compared) -> None:
    of_another_size = set(compared.doubted)
    for pairs, measured in stereo:
        if of_another_size.intersection(names := (pairs.left.sensor, pairs.right.sensor)):
            compared.skip(names, "the calibration is for frames of another size")
            continue
        blank = (frames.filter("blank", sensor=name)["frame"] for name in names)
        is_blank = np.column_stack(list(map(np.isin, pairs.rows.T, blank)))
        comparison, findings = compare_stereo(pairs, measured, is_blank, rig.a_from_b(names[0], IMU))
        compared.comparisons.append(comparison)
        compared.stereo.append((comparison, pairs))
        compared.findings += findings
        compared.matches += int(np.nansum(measured[:, 0]))
        if any(finding.code not in _CLEAR_THE_LENS for finding in findings):
            compared.doubted.update(names)


def _body_from_imu(recording: Dataset) -> Poses | None:
    body, camera = recording.body_trajectory or recording.trajectory, recording.trajectory
    first = DEPTH if DEPTH in recording.rig.sensors else LEFT
    if (cam_from_imu := recording.rig.a_from_b(first, IMU)) is None or not camera:
        return None
    row = np.isfinite(body.world_from_cam[:, 6]).argmax()
    return compose(relative(body.world_from_cam[row], camera.world_from_cam[row]), cam_from_imu)
