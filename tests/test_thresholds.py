"""Each judging threshold from both sides: a judgement, a value at which it is false, and one at which it is true."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from types import SimpleNamespace as Fake
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
from scipy.spatial.transform import Rotation

from pyspatial import _native, thresholds
from pyspatial.cameras import Camera, Cameras
from pyspatial.checks import (
    clocks,
    color_causes,
    color_depth,
    color_pose,
    depth_quality,
    depth_slips,
    depth_stretches,
    imu_values,
    package_rows,
    reprojection,
    second_look,
    sensor_clocks,
    sequence,
    static_part,
    stereo,
)
from pyspatial.checks.color_pose import ColorAgainstPoses, Pair
from pyspatial.checks.depth_sweep import Sweep
from pyspatial.checks.motion import motion_findings
from pyspatial.checks.picture_faults import PictureFaults
from pyspatial.checks.picture_pairs import Links, Views
from pyspatial.checks.stray_poses import stray_findings
from pyspatial.diagnosis import (
    best_hypothesis,
    calibration_findings,
    corrections,
    imu_verdict,
    special_values,
    stereo_causes,
    verdict,
)
from pyspatial.diagnosis.accel_fit import AccelFit
from pyspatial.diagnosis.calibration import SIZE
from pyspatial.diagnosis.corrections import Estimate, Explanation
from pyspatial.diagnosis.depth_evidence import MapPair
from pyspatial.diagnosis.evidence import Evidence, Fit
from pyspatial.diagnosis.frame_pass import is_blank
from pyspatial.diagnosis.gyro_fit import fit_gyro
from pyspatial.diagnosis.hypothesis import Hypothesis
from pyspatial.diagnosis.imu_calibration import Stated, judge_calibration
from pyspatial.diagnosis.imu_conventions import Candidate, still_standing
from pyspatial.diagnosis.imu_motion import Integral, Turns
from pyspatial.diagnosis.imu_verdict import ImuDiagnosis, explains_motion, judge_timing, shows_rotation
from pyspatial.diagnosis.sampling import is_unordered
from pyspatial.diagnosis.solver import State
from pyspatial.diagnosis.stereo_fit import StereoCalibration
from pyspatial.diagnosis.stereo_pairs import Measurement, StereoPairs
from pyspatial.formats.imu import ACCEL, GYRO
from pyspatial.geometry.conventions import PoseConvention
from pyspatial.io.picture import Measured
from pyspatial.io.stamped_csv import Stamped
from pyspatial.model.profile import DepthSpec
from pyspatial.model.rig import Rig, Sensor
from pyspatial.model.trajectory import Trajectory
from pyspatial.scoring import conventions, instruction, metrics, score_runs
from pyspatial.scoring.runs import Run, Runs

CAMERA = Camera("radtan", (100, 100, 49.5, 49.5), (0,) * 5, (100, 100))
NOISE = np.random.default_rng(0).normal(0, 0.001, (1000, 6))


def poses(x=0.0, turn_deg=0.0, axis="y"):
    x, turn_deg = np.broadcast_arrays(np.atleast_1d(x), turn_deg)
    return np.c_[x, 0 * x, 0 * x, Rotation.from_euler(axis, turn_deg[:, None], degrees=True).as_quat()]


def among(usual, odd, count=1, length=30):
    """A list of `usual` values, with `count` odd ones from the tenth on."""
    return [usual] * 10 + [odd] * count + [usual] * (length - 10 - count)


def has(findings, code, severity=None):
    return any(each.code == code and severity in (None, each.severity) for each in findings)


def stamped(times_s, **columns):
    rows = {"line": np.arange(len(times_s)), "timestamp_ns": np.rint(np.multiply(times_s, 1e9)).astype(np.int64)}
    return Stamped(Path("data.csv"), pl.DataFrame(rows | columns))


def drift(off_ms):
    return clocks._drift(np.arange(30), (np.arange(30) * 40e6 + among(0, off_ms * 1e6)).astype(np.int64), 25)


def clocked(steps_s, is_camera=False):
    stream = stamped(np.cumsum([0, *steps_s]))
    clock = sensor_clocks.read_clock(stream.timestamp_ns)
    return (
        sensor_clocks.camera_findings(stream, clock) if is_camera else sensor_clocks.imu_findings(stream, clock, None)
    )


def loose_ends(unpaired=0, imu_late_s=0.0):
    left, right, imu = stamped(np.arange(100)), stamped(np.arange(100 - unpaired)), stamped([imu_late_s, 100])
    return sequence._loose_ends(Rig(), left, right, imu)


def moved(*steps):
    x = np.cumsum([0, 1, 1, 1, 1, 1, *steps, 1, 1, 1, 1, 1])
    return motion_findings(Trajectory(poses(x), np.arange(len(x))))


def strays(x=0.0, turn_deg=0.0, zoom=0.0):
    path, lenses = poses([0, x, 0], [0, turn_deg, 0]), np.outer(np.exp([0, zoom, 0]), [900] * 4)
    columns = {"camera_position": path[:, :3], "camera_rotation_quaternion": path[:, 3:], "camera_intrinsics": lenses}
    return list(stray_findings(Path(), pl.DataFrame({"frame": range(3)} | columns), 2))


def is_not_100_fps(fps):
    return len(package_rows.other_rates(pl.LazyFrame({"frame": 0, "fps": fps}), 100).collect())


def speeds_are_off(speed, error, rows=10):
    stored, position = (np.outer(x, [1.0, 0, 0]) for x in (among(speed, speed + error, rows), speed * np.arange(30)))
    table = pl.LazyFrame({"frame": range(30), "camera_speed": stored, "camera_position": position})
    return len(package_rows.speed_mismatches(table, "camera", 1).collect())


def imu(column, value, count=1000, length=1000, noise=1):
    """The findings on an IMU at rest, whose first `count` values in one column are `value`."""
    values = NOISE[:length] + np.array([0, 0, 0, 0, 0, 9.81])
    values[:count, column] = value + noise * NOISE[:length][:count, column]
    return imu_values.value_findings(stamped(np.arange(length) / 200, **dict(zip(GYRO + ACCEL, values.T, strict=True))))


def views(turns_deg, shuffled=False):
    rows = np.arange(len(turns_deg))
    path, cameras = (
        poses(0, turns_deg),
        Cameras(np.tile([100, 100, 49.5, 49.5], (len(rows), 1)), np.full((len(rows), 2), 100)),
    )
    return Views(rows, path, cameras, rows, (rows, path), 0 * rows, shuffled)


def repeats(brighter=0, turn_rad=0.1):
    faults, ramp = PictureFaults(None, np.arange(2)), np.tile(20 * np.arange(12, dtype=np.uint8), (12, 1))
    for row in range(2):
        faults.feed(Measured(row, ramp + row * brighter))
    return list(faults.repeats(views([0, np.degrees(turn_rad)]), np.arange(2), np.arange(2), np.inf))


def stripes(contrast, shared=1.0):
    """Columns that nearby rows share, and rows that they do not."""
    rows = contrast * np.sqrt((1 - shared) / (1 + shared)) * np.resize([1, 1, -1, -1], (66, 1))
    return 128 + contrast * np.resize([1, -1], 64) + rows


def depth_set(x=0.0, turn_rad=0.0):
    profile = Fake(package=None, depth=Fake(near=1))
    return Fake(size=(100, 100), profile=profile, world_from_cam=poses([0, x], [0, np.degrees(turn_rad)]))


def sweep(**columns):
    """Of two maps that are the same."""
    figures = dict.fromkeys(list(Sweep.__annotations__)[4:], 0) | {"scene_pixels": 100, "scene_nearest": 2} | columns
    return Sweep(np.arange(2), np.array([1, -1]), None, {}, **{name: np.full(2, x) for name, x in figures.items()})


def depth_goes_on(change):
    class Maps(list):
        size, store = (4, 4), Fake(read_many=lambda rows: [np.full((4, 4), (1 - change) ** row) for row in rows])

    return depth_stretches._depth_goes_on(Maps(range(4)), 1)


def beats(gain, kind):
    leader, other = (Fit(Hypothesis(PoseConvention(), k), None, np.full(9, g)) for k, g in [(kind, gain), ("z", 0.0)])
    margin = verdict._margin(leader.hypothesis, other.hypothesis)
    return Evidence.beats(Fake(_patch_of_point=np.arange(9)), leader, other, margin)


def attempt(kind="z", gain=2.0, pairs=100, error=0.0, unmoved=1.0):
    """One under which so many of 100 pairs have this gain."""
    hypothesis, sample = Hypothesis(PoseConvention(), kind), Fake(size=(1000, 1000))
    evidence = Fake(sample=sample, unmoved_errors=unmoved, pair_of_point=np.arange(100), fit_still=id)
    evidence.beats = lambda *_, by: False
    found = best_hypothesis.Attempt(hypothesis, None, evidence)
    vars(found).update(corrected=evidence, fit=Fit(hypothesis, np.full(100, error), gain * (np.arange(100) < pairs)))
    return found


def unshown(shown_factor=1.0, focal_sigma=0.0):
    """Where a scale fits clearly worse once it is off by `shown_factor`."""
    evidence = Fake(fit=lambda other: other.scale, beats=lambda _, scale: max(scale, 1 / scale) > shown_factor)
    found = Fake(suspects=[], unknown=["focal"], corrections={"focal": Fake(sigma=[focal_sigma])})
    return verdict._unshown(Fake(corrected=evidence, fit=attempt().fit, explanation=found), False)


def state(costs, kind=None, error=1.0):
    sample = Fake(kind=kind, size=(640, 480), intrinsics=np.ones((1, 2, 4)), world_from_body=poses([0, 1]))
    return Fake(sample=sample, costs=np.array(costs), cost=np.mean(costs), error=error, changes=np.zeros((1, SIZE)))


def uncorrected(excess, kind=None, error=1.0):
    return Explanation(state(excess, kind, error), state(excess, kind, error), state(0))


def is_tight(excess, kind):
    return best_hypothesis._is_tight(Fake(is_settled=True, explanation=uncorrected(excess, kind)))


def is_unseen(gain, change=10):
    """A focal length that would cost this much if it were so many least changes off."""
    curved = Fake(equations=lambda _: (np.full((1, 1, 1), np.expm1(2 * gain) / change**2), np.zeros((1, 1))))
    return Explanation(None, curved, None).unseen(["focal"])


def reaches_floor(costs):
    return corrections._reaches_floor(state([3] * 30, "z"), state(costs), state(0), changes=1)


def is_gross(name, value, unit="frames"):
    return calibration_findings._is_gross(name, Estimate(np.array([value]), None, 0.01), Fake(frame_length=(1, unit)))


def loose_poses(ratio, error_px=1.0):
    return calibration_findings.calibration_findings(uncorrected(np.log(ratio), error=error_px))


def shuffled(step_deg, usual_deg):
    """Turns to and fro between two ends, in steps of their own."""
    return is_unordered(poses(0, np.resize([0, step_deg], 400) + np.repeat(np.arange(4) * usual_deg, 100)))


def marks(count=1, factor=1.001):
    return special_values._marks(np.r_[np.linspace(1, 2, 100_000), [2 * factor] * count])


def special(near=1.0, far=2.0):
    """A scene from 1 to 2 that changes, with a tenth of the view at each of two depths that do not."""
    a, b = (np.float32([[near] * 100 + [far] * 100 + [*np.linspace(1, 2, 800)[::way]]]) for way in (1, -1))
    a[0, :200] = b[0, :200] = a[0, :200] * np.tile(np.linspace(0.999, 1.001, 100), 2)
    return special_values.find_special_values([MapPair((0, 1), 1, a, b)], []).applied_to(DepthSpec())


def overlaps(share):
    errors = np.where(np.arange(1000) < 1000 * share, 0, np.nan)
    return State(None, None, [errors], None).overlaps[0]


def explains(overlapping_pairs):
    found = attempt()
    found.fit.errors[overlapping_pairs:] = np.nan
    return found.is_explained


def is_held_still(gain):
    """Frames that hardly change, where no motion at all gains this over the poses."""
    found = attempt(unmoved=0.0)
    found.corrected.beats = lambda *_, by: gain > by
    return found.is_still


def corrections_tie(gain):
    """One of two like changes gains this much more than the other."""
    selection = corrections._Selection(Fake(cost=1.0), ["cx", "cy"], [])
    selection.fitted |= {1: Fake(cost=0.0), 2: Fake(cost=gain), 3: Fake(cost=0.0)}
    selection._predict = lambda _: (np.zeros(4), np.zeros(4))
    return selection.run(None, 1)[2]


def drapes_match(share):
    """Of a row of 200 tiles, of which this share is seen."""
    noise = np.random.default_rng(0).uniform(0, 255, (_native.TILE, 200 * _native.TILE)).astype("f4")
    noise[:, round(200 * share) * _native.TILE :] = np.nan
    return not np.isnan(reprojection.match(noise, noise).mean)


def has_changed(share):
    first, other = (reprojection.DepthView(np.full((9, 9), z, "f4"), [9, 9, 4, 4], poses()[0]) for z in (1, 1 + share))
    return np.isnan(reprojection.Scene(first, None).confirmed_by([other]).depth.z).any()


def is_grossly_unregistered(zoom):
    sample = Fake(size=(1, 1), intrinsics=np.ones((1, 2, 4)), kind=None, frame_length=(1, "frames"))
    fitted = Fake(sample=sample, error=0.1, changes=np.zeros((1, SIZE)))
    focal = Estimate(np.array([zoom]), np.array([0.001]), 0.01)
    method = Fake(sample=lambda: sample, links=links([0.1]), views=views([0]))
    with patch.object(color_causes, "explain", lambda *_: Explanation(fitted, fitted, fitted, (), {"focal": focal})):
        return color_causes._camera_finding(method, None).severity == "error"


def is_mismatched(px):
    """Points that are off their lines by this much, up and down in turn."""
    start = np.random.default_rng(0).uniform(10, 90, (1000, 2))
    end = start + np.c_[np.random.default_rng(1).uniform(-20, -5, 1000), np.resize([px, -px], 1000)]
    with patch.object(color_pose, "fit_motion", lambda *rays_and_guess: rays_and_guess[2]):
        method = ColorAgainstPoses(replace(views([0, 0]), world_from_cam=poses([0, 1])))
        return method._measure(0, 1, np.c_[start, end]) is None


def is_cut(points=99, turn_rad=0.1):
    method = ColorAgainstPoses(views(np.degrees(turn_rad) * np.arange(5)))
    method.pairs, method._lost = [pair(a)._replace(pixels=np.zeros((points, 4))) for a in (0, 2)], [2]
    return has(method._cuts(), "cut")


def links(errors):
    rows = np.arange(len(errors))
    return Links(rows, rows + 1, np.array(errors), rows < 0, rows >= 0)


def agrees(linked_of_100):
    return links([0.1] * (linked_of_100 - 1)).comparison((), "", views([0] * 100), [], "").verdict == "agree"


def pair(a=0, error=0.1, gross_px=0.1, free=0.1, flow=5.0):
    return Pair(a, a + 1, None, flow, error, gross_px / 2, free, 0.0)


def tracked(count=1, **odd):
    method = ColorAgainstPoses(views(np.arange(31)))
    method.pairs = [pair(a, **each) for a, each in enumerate(among({}, odd, count))]
    return method


def look_alikes(deg):
    return ColorAgainstPoses(views([0, 0, deg, deg], True))._look_alikes([pair(0), pair(1, gross_px=9), pair(2)])


@cache
def gyro_and_fit():
    time_s = np.arange(0, 21, 0.01)
    gyro = Integral(0, time_s, 0.2 * np.sin(np.outer([1.3, 2.1, 3.7], time_s)), 0 * time_s)
    start_s = np.arange(200) / 10 + 0.5
    turns = Turns(0, 20, start_s, start_s + 0.1, gyro.between(start_s, start_s + 0.1), np.arange(200))
    sure = dict.fromkeys(["offset_sigma_s", "rotation_sigma_rad", "main_axis_sigma_rad", "scale_sigma"], 1e-6)
    return gyro, replace(fit_gyro(gyro, turns), offset_s=0.0, scale=1.0, cam_from_imu=np.eye(3), **sure)


def fit(**changes):
    return replace(gyro_and_fit()[1], **changes)


def timed(**changes):
    diagnosis, found = ImuDiagnosis(partner="cam0"), fit(**changes)
    judge_timing(diagnosis, found, gyro_and_fit()[0], found.turns)
    return diagnosis


def is_too_short(seconds):
    diagnosis = ImuDiagnosis(partner="cam0")
    judge_timing(diagnosis, None, gyro_and_fit()[0], fit().turns[: round(10 * seconds)])
    return has(diagnosis.doubts, "too-short")


def is_motion(rad_s):
    return imu_verdict._is_motion(fit().turns, np.repeat([[rad_s, 0, 0], [-rad_s, 0, 0]], 100, axis=0))


def shaken(rad_s):
    return replace(fit().turns, rotation=np.resize([rad_s / 10, 0, 0, -rad_s / 10, 0, 0], (200, 3)))


def spoiled(turns):
    return replace(fit().turns, rotation=fit().turns.rotation + np.c_[among(0, 0.1, turns, 200)])


def calibrated(off_deg=0.0, in_frames=False, has_lens=True, **changes):
    diagnosis = ImuDiagnosis(partner="cam0")
    judge_calibration(diagnosis, fit(**changes), Stated(0.0, poses(0, off_deg)[0], in_frames, has_lens))
    return diagnosis.findings


def conventions_tie(accel_misfit):
    return len(still_standing([Candidate(None, fit(), AccelFit(each, accel_misfit, False)) for each in (1, 10)])) > 1


def overlap(share):
    cameras = Cameras.of(Camera("radtan", (1e4, 1e4, 499.5, 499.5), (0,) * 5, (1000, 1000)))
    mounts = poses(0, [0, np.degrees(0.1 * (1 - share))])
    return Rig({name: Sensor(cameras, mount) for name, mount in zip("ab", mounts, strict=True)}).overlap("a", "b")


def rig(baseline=0.1):
    left, right = Fake(sensor="cam0"), Fake(sensor="cam1")
    return StereoPairs(left, right, np.c_[:30, :30], StereoCalibration(CAMERA, CAMERA, poses(-baseline)[0]))


def is_measured(count):
    left = 50 + 1e4 * NOISE[:count, :2]
    return not np.isnan(rig().measure(np.stack([left, left - [5, 0]])).error_px)


def followed(gain=1.0, off_deg=0.0):
    source, target, estimate = poses([0, 0]), poses([0, 1]), poses([0, gain])
    estimate[1, 1], scores = gain * np.tan(np.radians(off_deg)), metrics.Scores()
    instruction.add_instruction(scores, source[None], target[None], estimate[None], free_scale=False)
    return scores.values["followed"][0]


def entangled(sine, noise):
    along = np.sqrt(1 - sine**2)
    return instruction._are_entangled(
        *np.array([[along, sine, 0], [1, 0, 0], [0, sine, 0], [along, sine, noise]])[:, None, None]
    )


def tilted(ratio):
    target, estimate = (
        np.c_[NOISE[rows, :3] * 1e3, poses(np.zeros(9))[:, 3:]][None] for rows in (np.s_[:9], np.s_[9:18])
    )
    metrics.add_ate_and_rpe(scores := metrics.Scores(), target, estimate, "se3")
    scores.values["ate_rmse"] *= ratio
    return list(score_runs._tilt(Fake(estimate=Fake(path="")), target, estimate, scores))


def lacks_rotations(turn_deg):
    target, estimate = (Trajectory(poses([0, 1], [0, deg]), np.arange(2), np.arange(2)) for deg in (0, turn_deg))
    return Runs(Run(Path(), target), Run(Path(), estimate)).without_rotations


# fmt: off
CASES = [
    ("LEAST_COVERAGE", agrees, 49, 51),
    ("SIGMAS", lambda n: has(calibrated(offset_s=0.02, offset_sigma_s=0.02 / n), "time-shift"), 3.9, 4.1),
    ("MAX_TURN_RAD", lambda deg: is_cut(turn_rad=np.radians(deg)), 36, 34),
    ("ORDERED_STEPS", lambda deg: shuffled(deg, 20), 13, 15),
    ("LEAST_JUMP_RAD", lambda deg: shuffled(deg, 0), 6.9, 7.1),

    ("TIME_ROUNDING_S", lambda ms: has(drift(ms), "clock"), 1.4, 1.6),
    ("MAX_RATE_ERROR", is_not_100_fps, 100.19, 100.21),
    ("MAX_JITTER", lambda ms: has(clocked([0.01 - ms / 1e3, 0.01 + ms / 1e3] * 20), "imu-jitter"), 0.9, 1.1),
    ("LONG_STEP", lambda s: has(clocked(among(0.01, s)), "imu-gap"), 0.016, 0.018),
    ("SHORT_STEP", lambda s: has(clocked(among(0.01, s)), "imu-burst"), 0.0026, 0.0024),
    ("MIN_IMU_HZ", lambda hz: has(clocked([1 / hz] * 9), "imu-rate"), 46, 44),
    ("MAX_IMU_HZ", lambda hz: has(clocked([1 / hz] * 9), "time-unit"), 19_000, 21_000),
    ("MAX_CAMERA_HZ", lambda hz: has(clocked([1 / hz] * 9, is_camera=True), "time-unit"), 1_900, 2_100),
    ("MAX_IMU_GAP_S", lambda s: has(clocked(among(0.01, s)), "imu-gap", "error"), 0.09, 0.11),
    ("MAX_UNCOVERED_S", lambda s: "imu-coverage" not in loose_ends(imu_late_s=s), 0.49, 0.51),

    ("STEADY_STEPS", lambda d: has(moved(1 + d, 1 - d, 2, 0, 1 + d, 1 - d), "micro-jump"), 0.36, 0.34),
    ("PAUSED_STEP", lambda step: has(moved(2, step), "micro-jump"), 0.11, 0.09),
    ("FROZEN_STEPS", lambda n: has(moved(*[0] * n, 4), "frozen-pose"), 1, 2),
    ("CATCH_UP_RATIO", lambda step: has(moved(0, 0, step), "frozen-pose"), 2.1, 2.3),
    ("TELEPORT_RATIO", lambda step: has(moved(step), "teleport"), 9.5, 10.5),
    ("SHAKE_M", lambda m: strays(x=m), 0.24, 0.26),
    ("SHAKE_DEG", lambda deg: strays(turn_deg=deg), 9.5, 10.5),
    ("SHAKE_ZOOM", lambda share: strays(zoom=share), 0.09, 0.11),
    ("SPEED_SHARE", lambda error: speeds_are_off(100, error), 29, 31),
    ("SPEED_FLOOR_M_S", lambda error: speeds_are_off(0, error), 0.24, 0.26),
    ("SPEED_ROWS", lambda n: speeds_are_off(1, 9, n), 4, 5),

    ("MAX_GYRO_RAD_S", lambda rate: has(imu(0, rate, 50), "gyro-unit"), 34, 36),
    ("MAX_ACCEL_G", lambda g: has(imu(3, 9.81 * g, 1), "imu-spike"), 63, 65),
    ("MAX_USUAL_GYRO_RAD_S", lambda rate: has(imu(0, rate), "gyro-unit"), 3.1, 3.2),
    ("GRAVITY_TOLERANCE", lambda g: has(imu(5, 9.81 * g), "accel-unit"), 0.71, 0.69),
    ("CLIPPED_RATIO", lambda n: has(imu(0, 2, n, noise=0), "imu-saturation"), 3, 4),
    ("LEAST_CLIPPED_VALUE", lambda rate: has(imu(0, rate, 9, noise=0), "imu-saturation"), 0.29, 0.31),
    ("CONSTANT_SAMPLES", lambda n: has(imu(0, 0, length=n, noise=0), "imu-constant"), 99, 100),

    ("BLACK_LEVEL", lambda level: PictureFaults(None, None).feed(Measured(0, np.full((9, 9), level))), 12, 13),
    ("LEAST_CONTRAST", lambda levels: is_blank(stripes(levels)), 1.6, 1.4),
    ("LEAST_SCENE_VARIANCE", lambda share: is_blank(stripes(30, share)), 0.21, 0.19),
    ("REPEAT_SHIFT_PX", lambda levels: repeats(brighter=levels), 2, 1),
    ("REPEAT_MOTION", lambda rad: repeats(turn_rad=rad), 0.0024, 0.0026),
    ("MAX_FAULTY_FRAMES", lambda n: "stereo-gap" not in loose_ends(unpaired=n), 9, 11),

    ("VIEWMODEL_GAP", lambda z: depth_quality._crowds_the_cut(depth_set(), sweep(scene_nearest=z)).any(), 1.04, 1.02),
    ("MAX_ASPECT_ERROR", lambda x: list(depth_quality.video_shape_findings(depth_set(), Fake(size=(x, 100)))), 98, 96),
    ("MOVED_SHARE", lambda m: depth_quality._repeats(depth_set(x=m), sweep()).any(), 0.009, 0.011),
    ("MOVED_RAD", lambda rad: depth_quality._repeats(depth_set(turn_rad=rad), sweep()).any(), 0.0019, 0.0021),
    ("LEAST_DEPTH_OVERLAP", lambda pixels: np.isnan(sweep(compared_pixels=pixels).errors).all(), 2.1, 1.9),
    ("STANDS_OUT", lambda error: error > depth_stretches._limit(0.01, None), 0.049, 0.051),
    ("LEAST_BAD_DEPTH_ERROR", lambda error: error > depth_stretches._limit(0, None), 0.0049, 0.0051),
    ("SLIP_RAISES", lambda error: depth_slips.is_raised(error, 0.001), 0.00135, 0.00145),
    ("SLIP_PAIRS", lambda pairs: depth_slips.is_long_enough(range(pairs)), 2, 3),
    ("SLIP_LEFT", lambda error: depth_slips.is_removed(np.array([5.0]), np.array([error]), 1), 2.1, 1.9),
    ("SAME_VIEW_CHANGE", depth_goes_on, 0.13, 0.11),
    ("LEAST_MARKED_SHARE", marks, 190, 210),
    ("MARK_GAP", lambda factor: marks(10, factor), 2.9, 3.1),
    ("VIEWMODEL_RATIO", lambda factor: special(near=1 / factor).near, 1.11, 1.13),
    ("SKY_RATIO", lambda factor: special(far=2 * factor).far < np.inf, 7.9, 8.1),
    ("LEAST_STATIC_SHARE", lambda x: static_part._fixes_the_motion(np.array([x]), np.zeros((1, 1))), 0.09, 0.11),

    ("CLEAR_GAIN", lambda gain: beats(gain, "z"), 0.09, 0.11),
    ("ODD_MARGIN", lambda gain: beats(gain, "inverse"), 0.24, 0.26),
    ("DECISIVE_GAIN", is_held_still, 0.51, 0.49),
    ("LEAST_OVERLAP", overlaps, 0.049, 0.052),
    ("OVERLAPPING_PAIRS", explains, 33, 34),
    ("EXPLAINED_GAIN", lambda ratio: attempt(gain=np.log(ratio)).is_explained, 2.9, 3.1),
    ("EXPLAINED_PAIRS", lambda n: attempt(pairs=n).is_explained, 59, 61),
    ("EXPLAINED_FLOW_SHARE", lambda px: attempt(None, error=px, unmoved=30).is_explained, 3.1, 2.9),
    ("EXPLAINED_TRACK_ERRORS", lambda px: attempt(None, error=px).is_explained, 2.1, 1.9),
    ("EXPLAINED_TRACK_ERRORS", lambda px: attempt(None, error=px, unmoved=500).is_explained, 5.1, 4.9),
    ("STILL_DEPTH_CHANGE", lambda change: attempt(unmoved=change).is_still, 0.016, 0.014),
    ("STILL_FLOW_PX", lambda px: attempt(None, unmoved=px).is_still, 1.6, 1.4),
    ("SCALE_RESOLUTION", lambda factor: "depth_scale" in unshown(shown_factor=factor), 1.25, 1.35),
    ("VAGUE_FOCAL", lambda sigma: "focal" in unshown(focal_sigma=sigma), 0.029, 0.031),
    ("CORRECTION_GAIN", is_unseen, 0.13, 0.11),
    ("LEAST_GAIN", lambda gain: corrections._reaches_floor(state([gain], "z"), state([0]), state(0), 1), 0.049, 0.051),
    ("TIED_GAIN", corrections_tie, 0.036, 0.034),
    ("UNSEEN_CHANGE", lambda change: is_unseen(0.12, change), 9.9, 10.1),
    ("SOUND_EXCESS", lambda excess: is_tight(excess, "z"), 0.18, 0.16),
    ("SOUND_TRACK_EXCESS", lambda excess: is_tight(excess, None), 0.28, 0.26),
    ("LEFT_OVER", lambda left: reaches_floor([left] * 30), 1.15, 1.1),
    ("HARMED_RATIO", lambda error: second_look._is_harmed(np.ones(1), np.array([error])), 1.9, 2.1),
    ("REFUTING_SHARE", lambda count: second_look._is_harmed(np.ones(20), np.array(among(1, 3, count, 20))), 5, 6),
    ("MAX_HARMED_PAIRS", lambda of_30: reaches_floor(among(0, 4, of_30)), 4, 3),
    ("GROSS_CHANGE", lambda share: is_gross("focal", share), 0.034, 0.036),
    ("GROSS_LAG", lambda frames: is_gross("lag", frames), 0.49, 0.51),
    ("GROSS_LAG", lambda s: is_gross("lag", s, "s"), 0.09, 0.11),
    ("LOOSE_EXCESS", lambda ratio: has(loose_poses(ratio), "loose-poses"), 1.9, 2.1),
    ("GROSS_EXCESS", lambda ratio: has(loose_poses(ratio), "loose-poses", "error"), 2.4, 2.6),
    ("HARMLESS_RESOLUTIONS", lambda px: has(loose_poses(9, px), "loose-poses"), 0.29, 0.31),

    ("BAD_DISSIMILARITY", lambda error: color_depth._judged(links(among(0.1, error))).is_bad.any(), 0.49, 0.51),
    ("UNEXPLAINED_SHARE", lambda error: color_depth._is_unexplained(error, 1), 0.59, 0.61),
    ("FAINT_DISSIMILARITY", lambda error: color_depth._is_unexplained(error, 0), 0.09, 0.11),
    ("DOUBTFUL_RATIO", lambda error: color_depth._judged(links([error, 0.9] + [0.045] * 9)).is_bad[0], 0.19, 0.21),
    ("BETTER_FIT", lambda after: color_causes._is_corrected(1, after, 0), 0.91, 0.89),
    ("CORRECTED_DISSIMILARITY", lambda left: color_causes._is_corrected(1, 0.5, left), 0.21, 0.19),
    ("GROSS_COLOR_CHANGE", is_grossly_unregistered, 0.069, 0.071),
    ("LEAST_TEXTURE", drapes_match, 0.015, 0.025),
    ("CHANGED_DEPTH", has_changed, 0.045, 0.055),

    ("LEAST_FLOW_PX", lambda px: tracked(flow=px).links.moves.all(), 1.9, 2.1),
    ("SOUND_TRACK_PX", lambda px: pair(gross_px=px).excess > 1, 0.9, 1.1),
    ("BROKEN_TRACK_PX", lambda px: pair(gross_px=px, flow=500).excess > 1, 9.9, 10.1),
    ("FINEST_TRACK_PX", lambda px: len(tracked(12, error=px, free=0)._loose_links()), 0.12, 0.13),
    ("MISMATCHED_PX", is_mismatched, 1.45, 1.7),
    ("AMPLE_TRACKS", is_cut, 49, 50),
    ("GROSS_TRACK_RATIO", lambda px: pair(gross_px=px, free=1).excess > 1, 3.9, 4.1),
    ("GROSS_FLOW_SHARE", lambda px: pair(gross_px=px, flow=20).excess > 1, 2.9, 3.1),
    ("LONE_EXCESS", lambda px: tracked(gross_px=px).links.is_bad.any(), 2.9, 3.1),
    ("LONE_RATIO", lambda px: tracked(gross_px=1.1, error=px).links.is_bad.any(), 0.95, 1.05),
    ("LOOSE_TRACK_RATIO", lambda px: len(tracked(12, error=px)._loose_links()), 0.24, 0.26),
    ("LOOSE_PAIRS", lambda n: len(tracked(n, error=0.5)._loose_links()), 7, 8),
    ("FAR_APART_DEG", look_alikes, 59, 61),

    ("STILL_RAD_S", lambda rate: timed(turns=shaken(rate), predicted=0).is_timed, 0.009, 0.011),
    ("MOVING_RAD_S", is_motion, 0.09, 0.11),
    ("PERSISTENT", lambda share: explains_motion(fit(held_out_misfit=0.3, persistence=share)), 0.51, 0.49),
    ("MIN_OVERLAP_S", is_too_short, 3.1, 2.9),
    ("MAX_GYRO_MISFIT", lambda misfit: timed(misfit=misfit, runner_up=None).is_timed, 0.51, 0.49),
    ("EXPLAINED_GYRO_MISFIT", lambda left: explains_motion(fit(held_out_misfit=left, persistence=0.9)), 0.21, 0.19),
    ("TIED_IMU_MISFIT", lambda other: timed(misfit=0.2, runner_up=fit(misfit=other)).is_timed, 0.29, 0.32),
    ("MAX_ACCEL_MISFIT", conventions_tie, 0.69, 0.71),
    ("MAX_OFFSET_SIGMA_S", lambda s: timed(offset_sigma_s=s).verdict == "ambiguous", 0.0014, 0.0016),
    ("MAX_ROTATION_SIGMA_DEG", lambda deg: shows_rotation(fit(rotation_sigma_rad=np.radians(deg))), 0.51, 0.49),
    ("MAX_LAG_S", lambda s: has(calibrated(offset_s=s), "time-shift"), 0.0019, 0.0021),
    ("BREAKING_LAG_S", lambda s: has(calibrated(offset_s=s), "time-shift", "error"), 0.009, 0.011),
    ("MAX_GYRO_SCALE_ERROR", lambda scale: has(calibrated(scale=scale), "gyro-unit"), 1.09, 1.12),
    ("MAX_WHEEL_SLIP", lambda x: has(calibrated(scale=x, rotation_sigma_rad=1), "turn-scale", "error"), 1.9, 2.1),
    ("GUESSED_LENS_ERRORS", lambda scale: has(calibrated(0, True, False, scale=scale), "gyro-unit"), 0.35, 0.32),
    ("GUESSED_LENS_ERRORS", lambda scale: has(calibrated(0, True, False, scale=scale), "gyro-unit"), 7.9, 8.1),
    ("MAX_IMU_ROTATION_ERROR_DEG", lambda deg: has(calibrated(deg), "extrinsic-mismatch"), 1.9, 2.1),
    ("MAX_DECENTRING_DEG", lambda deg: calibrated(deg, in_frames=True)[0].cause == "rig", 14, 16),
    ("IMU_STRETCH_S", lambda turns: timed(turns=spoiled(turns)).has("imu-stretch"), 7, 8),
    ("MAX_IMU_STRETCHES", lambda turns: has(timed(turns=spoiled(turns)).findings, "imu-stretch", "error"), 39, 41),

    ("MIN_SHARED_VIEW", overlap, 0.17, 0.23),
    ("MIN_MATCHES", is_measured, 19, 20),
    ("SOUND_EPIPOLAR_PX", lambda px: rig().is_sound(np.array([99, px, 0])), 0.71, 0.69),
    ("BROKEN_EPIPOLAR_PX", lambda px: rig().is_sound(np.array([99, px, px])), 2.6, 2.4),
    ("EPIPOLAR_SLACK_PX", lambda px: stereo_causes._reaches_free_fit(rig(), Measurement(99, px, 0)), 0.21, 0.19),
    ("TIED_EPIPOLAR_ERROR", lambda px: stereo_causes._ties(px, 1), 2.1, 1.9),
    ("STEREO_FAULT_FRAMES", lambda n: stereo._capped_findings(rig(), np.array(among([0, 0], [1, 0], n), bool)), 3, 4),
    ("BASELINES_M", lambda m: stereo._baseline_findings(rig(m)), 0.0021, 0.0019),
    ("BASELINES_M", lambda m: stereo._baseline_findings(rig(m)), 3.9, 4.1),

    ("FOLLOWED_GAINS", followed, 0.49, 0.51),
    ("FOLLOWED_GAINS", followed, 1.51, 1.49),
    ("FOLLOWED_COSINE", lambda deg: followed(off_deg=deg), 61, 59),
    ("SAME_MOTION", lambda sine: entangled(sine, 0), 0.021, 0.019),
    ("ALIKE_MOTION", lambda sine: entangled(sine, 0.15), 0.31, 0.29),
    ("ASTRAY_SHARE", lambda noise: entangled(0.1, noise), 0.21, 0.19),
    ("FAR_BETTER", lambda stored: conventions._is_far_better(1, stored), 8.9, 9.1),
    ("AS_GOOD", lambda misfit: conventions._is_as_good(np.array([[misfit, 1]])).all(), 2.1, 1.9),
    ("NEGLIGIBLE_MISFIT", lambda rms: conventions._is_far_better(0, rms**2), 0.029, 0.031),
    ("TILTED_RATIO", tilted, 2.9, 3.1),
    ("WIDE_TURN_DEG", lacks_rotations, 44, 46),
]
# fmt: on


@pytest.mark.parametrize(("judge", "false_at", "true_at"), [pytest.param(*case, id=name) for name, *case in CASES])
def test_the_judgement_turns_at_the_threshold(judge, false_at, true_at):
    assert not judge(false_at)
    assert judge(true_at)


def test_every_threshold_has_a_case():
    assert {name for name, *_ in CASES} == set(filter(str.isupper, vars(thresholds)))
