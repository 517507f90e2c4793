"""Faults put into a rendered sequence and into real ones, each found with its cause or with none."""

import json
import shutil
from itertools import islice

import av
import numpy as np
import polars as pl
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation, RotationSpline

import pyspatial
from pyspatial.diagnosis.frame_pass import is_blank
from pyspatial.io.pictures import PictureFile

FRAMES, SIZE = 72, (160, 120)


@pytest.fixture(scope="module")
def sound(synthetic, tmp_path_factory):
    synthetic.write_sequence(root := tmp_path_factory.mktemp("rendered") / "sequence", frames=FRAMES, size=SIZE)
    return root


@pytest.fixture
def root(sound, tmp_path):
    return shutil.copytree(sound, tmp_path / "sequence")


def faults(report):
    return {(each.code, each.severity, each.cause) for each in report.findings if each.severity != "info"}


def verdicts(report):
    return {"-".join(each.streams): each.verdict for each in report.comparisons}


def change_frames(root, change, sides=("right",)):
    for side in sides:
        paths = sorted((root / "source" / side).iterdir())
        for path, pixels in zip(paths, change([np.asarray(Image.open(path)) for path in paths]), strict=True):
            Image.fromarray(pixels).save(path, compress_level=0)


def change_imu(root, change):
    table = pl.read_csv(root / "imu_samples.csv")
    values = pl.DataFrame(change(table[:, 1:].to_numpy()), table.columns[1:], orient="row")
    values.insert_column(0, table[:, 0]).write_csv(root / "imu_samples.csv")


def change_rig(root, change):
    metadata = json.loads((root / "sequence.json").read_text())
    change(metadata["rig"])
    (root / "sequence.json").write_text(json.dumps(metadata))


def turn(root, degrees, cameras):
    def change(rig):
        for name in cameras:
            matrix = np.array(rig["camchain"][name]["T_cam_imu"])
            matrix[:3] = Rotation.from_rotvec(degrees, degrees=True).as_matrix() @ matrix[:3]
            rig["camchain"][name]["T_cam_imu"] = matrix.tolist()

    change_rig(root, change)


def turn_imu(root, degrees):
    """About the left camera's axes, with the stereo extrinsic as it was."""

    def change(rig):
        left, step = np.array(rig["camchain"]["cam0"]["T_cam_imu"]), np.eye(4)
        step[:3, :3] = Rotation.from_rotvec(degrees, degrees=True).as_matrix()
        for name in ("cam0", "cam1"):
            rig["camchain"][name]["T_cam_imu"] = (
                rig["camchain"][name]["T_cam_imu"] @ np.linalg.inv(left) @ step @ left
            ).tolist()

    change_rig(root, change)


def scale_lens(root, factors):
    def change(rig):
        rig["camchain"]["cam0"]["intrinsics"] = np.multiply(rig["camchain"]["cam0"]["intrinsics"], factors).tolist()

    change_rig(root, change)


def scale_baseline(root, factor):
    def change(rig):
        for name in ("cam0", "cam1"):
            for row in rig["camchain"][name]["T_cam_imu"][:3]:
                row[3] *= factor

    change_rig(root, change)


def test_a_sound_sequence_is_verified_with_each_frame_decoded_once(sound, monkeypatch):
    decoded, gray = [], PictureFile.gray
    monkeypatch.setattr(PictureFile, "gray", lambda self, *size: decoded.append(self.path) or gray(self, *size))
    report = pyspatial.check(sound)
    assert report.verified and verdicts(report) == {"cam0-cam1": "agree", "cam0-imu0": "agree"} and not faults(report)
    assert len(decoded) == len(set(decoded)) == 2 * FRAMES
    assert [each.coverage for each in report.comparisons] == pytest.approx([1, 1])
    assert [len(each.frame_errors) for each in report.comparisons] == [FRAMES, FRAMES - 1]


def late(frames, by, start=0):
    """The last bit of one pixel differs, so that no frame repeats."""
    moved = [frames[max(n - by, 0) if n >= start else n].copy() for n in range(len(frames))]
    for number, frame in enumerate(moved):
        frame[0, number] ^= 1
    return moved


def dark_noise(frames):
    return np.random.default_rng(0).integers(0, 6, np.shape(frames), np.uint8)


def other_view(frames):
    return [np.roll(frame[::-1], 80, 1) for frame in frames[::-1]]


BOTH = ("left", "right")
STEREO_FAULTS = {
    "late": (lambda r: change_frames(r, lambda f: late(f, 2)), ("stereo-lag", "error", "lag")),
    "upturned": (lambda r: change_frames(r, lambda f: np.flip(f, (1, 2))), ("camera-flipped", "error", "rig")),
    "both mirrored": (lambda r: change_frames(r, lambda f: np.flip(f, 2), BOTH), ("camera-flipped", "error", "rig")),
    "another recording": (lambda r: change_frames(r, other_view), ("no-common-view", "error", None)),
    "centimetres": (lambda r: scale_baseline(r, 100), ("baseline-unit", "error", "rig")),
    "kilometres": (lambda r: scale_baseline(r, 1e-3), ("baseline-unit", "error", "rig")),
    "no baseline": (lambda r: scale_baseline(r, 0), ("epipolar-error", "error", None)),
    "baseline negated": (lambda r: scale_baseline(r, -1), ("stereo-extrinsic-inverted", "error", "rig")),
    "turned": (lambda r: turn(r, [0, 0, 20], ["cam1"]), ("epipolar-error", "error", "rig")),
    "turned a little": (lambda r: turn(r, [0.7, 0, 0], ["cam1"]), ("epipolar-error", "warning", None)),
    "cy": (lambda r: scale_lens(r, [1, 1, 1, 1.15]), ("epipolar-error", "error", "intrinsics")),
}


@pytest.mark.parametrize(("spoil", "expected"), STEREO_FAULTS.values(), ids=STEREO_FAULTS)
def test_a_stereo_fault_gives_its_finding_alone(root, spoil, expected):
    spoil(root)
    report = pyspatial.check(root)
    assert faults(report) == {expected} and verdicts(report)["cam0-cam1"] == "disagree"


@pytest.mark.parametrize(
    ("change", "code"),
    [(lambda frames: late(frames, 3, 60), "stereo-lag"), (lambda f: [*f[:66], *dark_noise(f[66:])], "camera-capped")],
)
def test_a_short_stretch_is_found_and_placed(root, change, code):
    change_frames(root, change)
    (finding,) = (each for each in pyspatial.check(root).findings if each.severity == "error")
    assert finding.code == code and {*range(66, 72)} <= {*finding.frames} <= {*range(60, 72)}


def test_a_camera_that_is_mounted_upside_down_and_calibrated_so_agrees(root):
    def recentre(rig):
        rig["camchain"]["cam1"]["intrinsics"][2:] = (
            np.subtract(SIZE, 1) - rig["camchain"]["cam1"]["intrinsics"][2:]
        ).tolist()

    change_frames(root, lambda frames: np.flip(frames, (1, 2)))
    turn(root, [0, 0, 180], ["cam1"])
    change_rig(root, recentre)
    report = pyspatial.check(root)
    assert report.verified and not faults(report)


def freeze_gyro(values):
    return np.vstack([values[:480], values[480:] * [0.01, 0.01, 0.01, 1, 1, 1]])


IMU_FAULTS = {
    "20 ms": (lambda v: np.roll(v, 4, 0), ("time-shift", "error", "lag")),
    "5 ms": (lambda v: np.roll(v, 1, 0), ("time-shift", "warning", "lag")),
    "range": (lambda v: v * [2, 2, 2, 1, 1, 1], ("gyro-unit", "error", "imu-values")),
    "15 %": (lambda v: v * [1.15, 1.15, 1.15, 1, 1, 1], ("gyro-unit", "error", "imu-values")),
    "degrees": (lambda v: v * np.repeat([57.3, 1], 3), ("gyro-unit", "error", "imu-values")),
    "one axis's range": (lambda v: v * [1, 2, 1, 1, 1, 1], ("gyro-axes", "error", None)),
    "mirrored": (lambda v: v[:, [1, 0, 2, 4, 3, 5]], ("gyro-mirrored", "error", "imu-values")),
    "reversed": (lambda v: v[::-1], ("no-fit", "error", None)),
    "dies": (freeze_gyro, ("imu-stretch", "error", None)),
}


@pytest.mark.parametrize(("change", "expected"), IMU_FAULTS.values(), ids=IMU_FAULTS)
def test_check_and_diagnose_find_the_same_imu_fault(root, change, expected):
    change_imu(root, change)
    report = pyspatial.check(root)
    assert faults(report) == {expected} and not report.verified
    assert {each for each in faults(pyspatial.diagnose(root)) if each[0] != "poor-motion"} == {expected}


@pytest.mark.parametrize(
    ("degrees", "expected"),
    [
        ([0, 0, 1], set()),
        ([0, 0, 5], {("extrinsic-mismatch", "error", "rig")}),
        ([0, 5, 0], {("extrinsic-mismatch", "error", None)}),
        ([0, 90, 0], {("extrinsic-mismatch", "error", "rig")}),
    ],
    ids=["slight", "roll", "a tilt that a principal point would give", "a quarter turn"],
)
def test_a_wrong_camera_imu_rotation(root, degrees, expected):
    turn_imu(root, degrees)
    assert faults(pyspatial.check(root)) == expected


def test_slight_flaws_pass(root):
    change_imu(root, lambda values: values * np.repeat([1.05, 1], 3))
    scale_baseline(root, 20)
    turn(root, [0.3, 0, 0], ["cam1"])
    assert not faults(pyspatial.check(root))


def test_the_stated_time_shift_is_allowed_for(root, synthetic):
    change_imu(root, lambda values: np.roll(values, 6, 0))
    report = pyspatial.diagnose(root)
    assert report.metrics["time_offset_s"] == pytest.approx(0.03, abs=1e-3)
    truth = Rotation.from_matrix(synthetic.LEFT_FROM_IMU[:3, :3])
    assert np.degrees((Rotation.from_quat(report.metrics["cam_from_imu_xyzw"]) * truth.inv()).magnitude()) < 0.5
    change_rig(root, lambda rig: [rig["camchain"][name].update(timeshift_cam_imu=0.03) for name in ("cam0", "cam1")])
    assert pyspatial.check(root).verified


def test_a_lag_is_an_error_without_a_calibration(root):
    change_rig(root, lambda rig: rig.pop("camchain"))
    report = pyspatial.check(root)
    assert not faults(report) and verdicts(report)["cam0-cam1"] == "not-measured" and not report.verified
    change_imu(root, lambda values: np.roll(values, 10, 0))
    assert faults(pyspatial.check(root)) == {("time-shift", "error", "lag")}


def test_cameras_back_to_back_are_each_held_against_the_imu(synthetic, tmp_path, monkeypatch):
    monkeypatch.setattr(synthetic, "RIGHT_FROM_LEFT", synthetic.transform([0, 180, 0], [0, 0, -0.04]))
    synthetic.write_sequence(tmp_path / "s", frames=FRAMES, size=SIZE)
    report = pyspatial.check(tmp_path / "s")
    assert verdicts(report) == {"cam0-imu0": "agree", "cam1-imu0": "agree"} and not faults(report)
    change_frames(tmp_path / "s", lambda frames: late(frames, 1))
    assert verdicts(pyspatial.check(tmp_path / "s")) == {"cam0-imu0": "agree", "cam1-imu0": "disagree"}


def test_quick_samples_and_still_finds_a_lag(root):
    change_imu(root, lambda values: np.roll(values, 10, 0))
    report = pyspatial.check(root, quick=True)
    assert faults(report) == {("time-shift", "error", "lag")} and report.comparisons[0].coverage == 12 / FRAMES


def test_blankness_is_told_from_a_dim_scene(sound):
    scene, rng = np.asarray(Image.open(sound / "source/left/000000.png")), np.random.default_rng(0)
    assert not is_blank((scene / 12 + rng.normal(8, 2, scene.shape)).astype(np.uint8))
    assert is_blank(scene // 100) and is_blank(rng.integers(0, 256, scene.shape, np.uint8))


def test_a_real_principal_point_is_not_taken_for_swapped_cameras(real_data, tmp_path):
    pyspatial.convert(real_data / "vi/euroc_v101", tmp_path / "s", to="stereo-raw", trim=True)
    scale_lens(tmp_path / "s", [1, 1, 1, 1.1])
    assert faults(pyspatial.check(tmp_path / "s")) == {("epipolar-error", "error", "intrinsics")}


@pytest.mark.parametrize(
    ("name", "change", "expected"),
    [
        ("euroc_v102", lambda rows: rows, set()),
        ("tumvi_room4", lambda rows: rows, set()),
        ("euroc_v102", lambda rows: rows * [1, -1, -1, -1, 1, 1, 1, 1], {("positions-mirrored", "error", None)}),
        ("euroc_v102", lambda rows: rows + np.eye(8)[0] * 0.05, {("time-shift", "error", "lag")}),
        ("euroc_v102", lambda rows: rows[:, [0, 1, 2, 3, 5, 6, 7, 4]], {("convention", "error", "convention")}),
    ],
)
def test_real_ground_truth_against_its_imu(real_data, tmp_path, name, change, expected):
    mav0 = shutil.copytree(real_data / "vi/euroc_v101/mav0", tmp_path / "mav0", copy_function=shutil.copyfile)
    shutil.copyfile(real_data / "vi" / name / "imu.csv", mav0 / "imu0/data.csv")
    rows = change(np.loadtxt(real_data / "vi" / name / "groundtruth.txt")[:, [0, 1, 2, 3, 7, 4, 5, 6]])
    (folder := mav0 / "state_groundtruth_estimate0").chmod(0o700)
    header = "#timestamp,p_RS_R_x,p_RS_R_y,p_RS_R_z,q_RS_w,q_RS_x,q_RS_y,q_RS_z"
    np.savetxt(folder / "data.csv", rows * [1e9, *[1] * 7], ["%d", *["%.7f"] * 7], ",", header=header, comments="")
    report = pyspatial.check(tmp_path)
    assert {each for each in faults(report) if each[2] or each[0] == "positions-mirrored"} == expected
    assert verdicts(report)["poses-imu0"] == ("disagree" if expected else "agree")


def test_the_page_shows_the_worst_pair(root):
    change_frames(root, lambda frames: late(frames, 3, 60))
    figures = {figure.title: figure for figure in pyspatial.check(root).figures()}
    worst = figures["The worst pair of cam0 and cam1"]
    red, green = ((worst.rgb == shade).all(axis=2).sum() for shade in ((224, 49, 49), (47, 158, 68)))
    assert worst.caption.startswith("Frame 71") and red > 5 * green


def test_real_video_against_a_gyro_derived_from_its_poses(real_data, synthetic, tmp_path):
    """A spline through the clip's five poses a second gives the gyro."""
    video = next((real_data / "spatialvid").rglob("28058510*.mp4"))
    clip = next((real_data / "spatialvid").rglob(video.stem))
    poses, focal = np.load(clip / "poses.npy"), float(np.load(clip / "intrinsics.npy")[0, 0]) * 480
    attitude = RotationSpline(np.arange(len(poses)) * 11 * 1.001 / 60, Rotation.from_quat(poses[:, 3:]).inv())
    (mav0 := tmp_path / "mav0").joinpath("cam0/data").mkdir(parents=True)
    (mav0 / "imu0").mkdir()
    stamps = synthetic.START_NS + np.arange(440) * 1_001_000_000 // 30
    with av.open(str(video)) as source:
        for stamp, frame in zip(stamps, islice(source.decode(video=0), 0, None, 2), strict=False):
            gray = frame.to_ndarray(format="gray", width=480, height=270)
            Image.fromarray(gray).save(mav0 / f"cam0/data/{stamp}.png", compress_level=0)
    (mav0 / "cam0/data.csv").write_text("".join(f"{stamp},{stamp}.png\n" for stamp in stamps))
    camera = {"camera_model": "pinhole", "intrinsics": [focal, focal, 239.5, 134.5], "resolution": [480, 270]}
    camera |= {"distortion_model": "radtan", "distortion_coeffs": [0] * 4, "T_cam_imu": np.eye(4).tolist()}
    (tmp_path / "camchain.yaml").write_text(json.dumps({"cam0": camera}))
    imu_ns = np.arange(-20, 2960) * 5_000_000
    for late_s, expected in ((0, set()), (0.04, {("time-shift", "error", "lag")})):
        time_s, noise = imu_ns / 1e9 - late_s, np.random.default_rng(0).normal(0, 0.002, (len(imu_ns), 6))
        samples = np.hstack([attitude(time_s, 1), attitude(time_s).inv().apply([0, -9.81, 0])]) + noise
        synthetic.write_rows(mav0 / "imu0/data.csv", "#", synthetic.START_NS + imu_ns, samples)
        report = pyspatial.check(tmp_path, calibration=tmp_path / "camchain.yaml")
        assert faults(report) == expected and report.verified == (not expected)


@pytest.mark.parametrize(
    ("skip", "decoded", "expected"),
    [("imu", 2 * FRAMES, ["agree", "not-measured"]), ("color", 0, ["not-measured"] * 3)],
)
def test_a_skipped_stream_is_not_measured(root, skip, decoded, expected):
    change_imu(root, lambda values: np.roll(values, 10, 0))
    report = pyspatial.check(root, skip=skip)
    assert report.ok and not report.verified and report.metrics["decoded_frames"] == decoded
    assert list(verdicts(report).values()) == expected


def test_an_imu_alone_has_its_health_checked(root):
    report = pyspatial.check(root / "imu_samples.csv")
    assert report.ok and not report.verified and report.metrics["imu_rate_hz"] == 200
    change_imu(root, lambda values: values / np.repeat([1, 9.81], 3))
    assert faults(pyspatial.check(root / "imu_samples.csv")) == {("accel-unit", "error", "imu-values")}


@pytest.mark.parametrize(("lost", "severity"), [(2, "warning"), (16, "error")])
def test_loose_ends_warn_outside_the_raw_layout(sound, tmp_path, edit, lost, severity):
    pyspatial.convert(sound, tmp_path / "asl", to="asl")
    edit(tmp_path / "asl/mav0/cam1/data.csv", lambda lines: lines[:-lost])
    edit(tmp_path / "asl/mav0/imu0/data.csv", lambda lines: lines[: -21 - 10 * lost])
    assert faults(pyspatial.check(tmp_path / "asl")) == {
        (code, severity, None) for code in ("stereo-gap", "imu-coverage")
    }


def test_slipping_wheels_in_a_real_bag_are_no_error(real_data):
    pytest.importorskip("rosbags")
    report = pyspatial.check(real_data / "vi/bags/husky1.bag")
    assert report.ok and ("turn-scale", "warning", None) in faults(report) and not any(f.cause for f in report.findings)
