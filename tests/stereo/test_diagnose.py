import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.spatial.transform import Rotation

import pyspatial
from pyspatial.commands.diagnose_imu import diagnose_imu, diagnose_sequence
from pyspatial.diagnosis.imu_motion import integrate
from pyspatial.formats.calibration import read_rig
from pyspatial.formats.imu import GYRO, imu_table
from pyspatial.io.stamped_csv import Stamped

IMU_NS, POSE_NS = np.arange(0, 4000) * 5_000_000, np.arange(15, 570) * 33_333_333


@pytest.fixture
def diagnose(synthetic, tmp_path):
    """Diagnose a motion, after `samples` and `poses` have changed what each sensor stores of it."""

    def run(motion=None, offset_s=0.0, samples=None, poses=None, pose_ns=POSE_NS, noise_rad=3e-4, **options):
        motion = motion or synthetic.handheld
        values = synthetic.imu_samples(IMU_NS / 1e9 - offset_s, motion)
        attitude, position = synthetic.camera_poses(pose_ns / 1e9, motion)
        attitude *= Rotation.from_rotvec(np.random.default_rng(1).normal(0, noise_rad, position.shape))
        stored = poses(attitude, position) if poses else (position, attitude.as_quat())
        synthetic.write_rows(
            tmp_path / "imu.csv", "#", synthetic.START_NS + IMU_NS, samples(values) if samples else values
        )
        synthetic.write_rows(tmp_path / "poses.txt", "#", 1_700_000_000 + pose_ns / 1e9, np.hstack(stored), " ")
        return diagnose_imu(tmp_path / "imu.csv", tmp_path / "poses.txt", **options)

    return run


def codes(report, severity):
    return [finding.code for finding in report.findings if finding.severity == severity]


def degrees_off(report, expected):
    return np.degrees((Rotation.from_quat(report.metrics["cam_from_imu_xyzw"]) * expected.inv()).magnitude())


@pytest.mark.parametrize("offset_s", [-0.2, 0.0137, 3.0])
def test_offset_rotation_and_bias(diagnose, synthetic, offset_s):
    report = diagnose(offset_s=offset_s)
    assert (report.details["verdict"], report.details["gyro_unit"]) == ("resolved", "rad/s")
    assert report.metrics["time_offset_s"] == pytest.approx(offset_s, abs=3e-4)
    assert degrees_off(report, Rotation.from_matrix(synthetic.LEFT_FROM_IMU[:3, :3])) < 0.1
    np.testing.assert_allclose(report.metrics["gyro_bias_rad_s"], synthetic.GYRO_BIAS, atol=1e-3)
    assert len(list(report.figures())) == 4


@pytest.mark.parametrize("quaternion", ["xyzw", "wxyz"])
@pytest.mark.parametrize(
    ("rotation", "position"),
    [("world_from_cam", "world_from_cam"), ("cam_from_world", "world_from_cam"), ("cam_from_world", "cam_from_world")],
)
def test_every_convention_at_any_scale(diagnose, synthetic, quaternion, rotation, position):
    def store(attitude, place):
        turn = attitude if rotation == "world_from_cam" else attitude.inv()
        place = place if position == "world_from_cam" else -turn.apply(place)
        return 7 * place, turn.as_quat(scalar_first=quaternion == "wxyz")

    report = diagnose(poses=store)
    assert report.details["convention"] == {
        "quaternion_order": quaternion,
        "rotation": rotation,
        "translation": position,
    }
    assert degrees_off(report, Rotation.from_matrix(synthetic.LEFT_FROM_IMU[:3, :3])) < 0.1


def test_degrees_and_swapped_columns(diagnose, synthetic):
    report = diagnose(samples=lambda v: np.hstack([v[:, 3:], np.degrees(v[:, :3])]))
    assert (report.details["gyro_unit"], codes(report, "error")) == ("deg/s", ["imu-swapped", "gyro-unit"])
    np.testing.assert_allclose(report.metrics["gyro_bias_rad_s"], synthetic.GYRO_BIAS, atol=1e-3)


def test_keyframes_and_glitches(diagnose):
    def glitch(attitude, position):
        quaternions = attitude.as_quat()
        quaternions[::40] = Rotation.random(len(quaternions[::40]), rng=0).as_quat()
        return position, quaternions

    keyframes = np.sort(np.random.default_rng(0).choice(POSE_NS, 90, replace=False))
    for report in (diagnose(offset_s=0.05, pose_ns=keyframes), diagnose(offset_s=0.05, poses=glitch)):
        assert report.metrics["time_offset_s"] == pytest.approx(0.05, abs=1e-3)


def turning(synthetic, angles):
    return lambda t: (Rotation.from_rotvec(angles(t)), synthetic.handheld(t)[1])


@pytest.mark.parametrize(
    ("angles", "timed"),
    [
        (lambda t: np.outer(t, [0, 0, 0]), False),
        (lambda t: np.outer(t, [0.1, 0.2, 0.5]), False),
        (lambda t: np.outer(np.sin(9 * t), [0, 0, 0.2]), False),
        (lambda t: np.outer(np.sin(t) + np.sin(2.7 * t), [0, 0, 0.3]), True),
    ],
    ids=["still", "steady", "periodic", "one axis"],
)
@pytest.mark.parametrize("noise_rad", [0, 1e-3])
def test_poor_motion_is_ambiguous(diagnose, synthetic, angles, timed, noise_rad):
    report = diagnose(turning(synthetic, angles), offset_s=0.02, noise_rad=noise_rad)
    assert (report.details["verdict"], codes(report, "warning")) == ("ambiguous", ["poor-motion"])
    assert report.ok and report.metrics["cam_from_imu_xyzw"] is None
    assert report.metrics["time_offset_s"] == (pytest.approx(0.02, abs=1e-3) if timed else None)


def test_rotations_alone_cannot_tell_the_convention(diagnose):
    report = diagnose(poses=lambda attitude, position: (0 * position, attitude.as_quat()))
    assert (report.details["verdict"], report.details["convention"]) == ("ambiguous", None)
    assert report.metrics["time_offset_s"] == pytest.approx(0, abs=1e-3)


def test_contradictions(diagnose, synthetic):
    other = turning(synthetic, lambda t: synthetic.waves(t, [0.3, 0.3, 0.3], [0.11, 0.67, 0.31]))
    cases = {
        "no-fit": {"samples": lambda _: synthetic.imu_samples(IMU_NS / 1e9, other)},
        "gyro-mirrored": {"samples": lambda values: values * [1, -1, 1, 1, 1, 1]},
        "gyro-unit": {"samples": lambda values: values * [2, 2, 2, 1, 1, 1]},
        "clock-drift": {"samples": lambda _: synthetic.imu_samples(IMU_NS / 1e9 * 1.002)},
        "positions-mirrored": {"poses": lambda turn, place: (place * [1, 1, -1], turn.as_quat() * [-1, -1, 1, 1])},
    }
    for code, change in cases.items():
        report = diagnose(**change)
        assert (report.details["verdict"], codes(report, "error")) == ("inconsistent", [code])


def test_a_fast_imu_integrates_across_blocks():
    time_s = np.arange(250_003) / 1e3
    rows = imu_table(np.arange(len(time_s)), np.arange(len(time_s)) * 10**6, np.outer(np.cos(time_s), np.ones(6)))
    gyro = integrate(Stamped(Path(), rows), GYRO, 1000)
    np.testing.assert_allclose(gyro.total[0], np.sin(np.arange(50_001) / 200), atol=1e-6)


def test_an_inverted_extrinsic(diagnose, raw, tmp_path):
    camchain = json.dumps(json.loads((raw / "sequence.json").read_text())["rig"]["camchain"])
    for key, errors in (("T_cam_imu", []), ("T_imu_cam", ["extrinsic-inverted"])):
        (tmp_path / "camchain.yaml").write_text(camchain.replace("T_cam_imu", key))
        assert codes(diagnose(calibration=tmp_path / "camchain.yaml"), "error") == errors


def test_a_short_sequence_is_left_open(raw):
    assert codes(diagnose_sequence(raw), "warning") == ["too-short"]


def planar(synthetic, factor):
    return turning(synthetic, lambda t: np.outer(np.sin(t) + np.sin(2.7 * t), [0, 0, 0.3 * factor]))


@pytest.mark.parametrize(("factor", "verdict", "ok"), [(1.28, "ambiguous", True), (3, "inconsistent", False)])
def test_turns_about_one_axis_do_not_blame_the_gyro(diagnose, synthetic, factor, verdict, ok):
    report = diagnose(
        planar(synthetic, factor), samples=lambda _: synthetic.imu_samples(IMU_NS / 1e9, planar(synthetic, 1))
    )
    (finding,) = (finding for finding in report.findings if finding.severity != "info")
    assert (finding.code, finding.cause, report.details["verdict"], report.ok) == ("turn-scale", None, verdict, ok)


def test_a_real_gyro_against_slipping_wheels(real_data):
    pytest.importorskip("rosbags")
    report = diagnose_imu(bag := real_data / "vi/bags/husky1.bag", bag)
    assert report.ok and report.details["verdict"] == "ambiguous" and "turn-scale" in codes(report, "warning")
    assert not any(finding.cause for finding in report.findings)


@pytest.mark.parametrize(
    ("turn_deg", "offset_s", "expected"),
    [(0.4, 0.0, ["body-trajectory"]), (90, 0.0, []), (90, 0.006, []), (90, -0.03, ["time-shift"])],
    ids=["a VIO's body", "a camera on the IMU's clock", "a camera", "a late camera"],
)
def test_a_time_shift_is_not_judged_by_a_trajectory_on_the_imus_clock(
    synthetic, tmp_path, turn_deg, offset_s, expected
):
    cam_from_imu = synthetic.transform([0, 0, turn_deg], [0.02, 0, 0])
    camera = {"camera_model": "pinhole", "intrinsics": [400, 400, 320, 240], "resolution": [640, 480]}
    camera |= {"distortion_model": "radtan", "distortion_coeffs": [0] * 4}
    camera |= {"T_cam_imu": cam_from_imu.tolist(), "timeshift_cam_imu": 0.006}
    (tmp_path / "camchain.yaml").write_text(json.dumps({"cam0": camera, "cam1": camera}))
    attitude, position = synthetic.camera_poses(POSE_NS / 1e9, cam_from_imu=cam_from_imu if turn_deg > 1 else np.eye(4))
    poses = np.hstack([position, attitude.as_quat()])
    synthetic.write_rows(tmp_path / "poses.txt", "#", 1_700_000_000 + POSE_NS / 1e9, poses, " ")
    samples = synthetic.imu_samples(IMU_NS / 1e9 - offset_s)
    synthetic.write_rows(tmp_path / "imu.csv", "#", synthetic.START_NS + IMU_NS, samples)
    report = diagnose_imu(tmp_path / "imu.csv", tmp_path / "poses.txt", calibration=tmp_path / "camchain.yaml")
    assert [finding.code for finding in report.findings] == ["time-offset", "convention", *expected]


@pytest.mark.parametrize(("name", "offset_ms"), [("euroc_v102", -200), ("euroc_v102", 37), ("tumvi_room4", 200)])
def test_real_offsets_and_rotations_come_back(real_data, tmp_path, name, offset_ms):
    rows, turn = pl.read_csv(real_data / "vi" / name / "imu.csv"), Rotation.from_rotvec([0.3, -1.1, 2.0])
    turned = np.hstack([turn.apply(rows[:, 1:4].to_numpy()), turn.apply(rows[:, 4:].to_numpy())])
    pl.DataFrame(turned).insert_column(0, rows[:, 0] + offset_ms * 10**6).write_csv(tmp_path / "imu.csv")
    report = diagnose_imu(tmp_path / "imu.csv", real_data / "vi" / name / "groundtruth.txt")
    assert report.details["verdict"] == "resolved"
    assert report.metrics["time_offset_s"] == pytest.approx(offset_ms / 1e3, abs=1e-3)
    assert degrees_off(report, turn.inv()) < 0.5


def test_real_camera_truth_holds_a_world_to_camera_quaternion(real_data):
    folder, calibration = (real_data / "vi/euroc_v102", real_data / "vi/calib/euroc_mav/kalibr_imucam_chain.yaml")
    report = diagnose_imu(folder / "imu.csv", folder / "left_cam_gt.txt")
    assert report.details["convention"] == {
        "quaternion_order": "wxyz",
        "rotation": "cam_from_world",
        "translation": "world_from_cam",
    }
    assert degrees_off(report, Rotation.from_quat(read_rig(calibration).a_from_b("cam0", "imu0")[3:])) < 0.5


@pytest.mark.parametrize("ticks_ns", [1, 1_000, 1_000_000])
def test_poses_timed_in_any_unit(repository, tmp_path, ticks_ns):
    rows = (repository / "fixtures/stereo_groundtruth.txt").read_text().splitlines()[1:]
    (tmp_path / "poses.txt").write_text(
        "\n".join(f"{int(row[:20].replace('.', '')) // ticks_ns}{row[20:]}" for row in rows)
    )
    report = diagnose_imu(repository / "fixtures/stereo_raw", tmp_path / "poses.txt")
    assert codes(report, "info") == ["time-offset", "convention"] and abs(report.metrics["time_offset_s"]) < 1e-3
    assert report.details["convention"]["quaternion_order"] == "xyzw"


def test_the_convention_that_the_imu_shows_is_saved_as_a_profile(repository, tmp_path):
    truth = repository / "fixtures/stereo_groundtruth.txt"
    rows = np.loadtxt(truth)
    np.savetxt(tmp_path / "poses.txt", rows[:, [0, 1, 2, 3, 7, 4, 5, 6]] * [1, 1, 1, 1, 1, -1, -1, -1], "%.9f")
    pyspatial.diagnose(imu=repository / "fixtures/stereo_raw", poses=tmp_path / "poses.txt", write=tmp_path / "p.toml")
    found = pyspatial.scan_poses(tmp_path / "p.toml").collect()["world_from_cam"].to_numpy()
    assert np.allclose(found[:, :3], rows[:, 1:4])
    assert (Rotation.from_quat(found[:, 3:]).inv() * Rotation.from_quat(rows[:, 4:])).magnitude().max() < 1e-6
