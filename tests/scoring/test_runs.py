"""Clocks, coverage and sensors' frames."""

import numpy as np
import pytest
from evo.tools.file_interface import read_tum_trajectory_file
from scipy.spatial.transform import Rotation
from scoring.paths import by_evo, wander

from pyspatial import DataError, InputError, compose, invert, pose_to_matrix, score

BODY_FROM_CAM = np.hstack([[0.05, -0.02, 0.03], Rotation.from_rotvec([0, 12, 16], degrees=True).as_quat()])


def codes(report):
    return [finding.code for finding in report.findings]


@pytest.fixture
def camchain(tmp_path):
    camera = (
        f"\n  T_cam_imu: {pose_to_matrix(invert(BODY_FROM_CAM)).tolist()}\n  timeshift_cam_imu: 0.2\n"
        "  camera_model: pinhole\n  intrinsics: [50, 50, 32, 24]\n  resolution: [64, 48]\n"
        "  distortion_model: radtan\n  distortion_coeffs: [0, 0, 0, 0]\n"
    )
    (path := tmp_path / "camchain.yaml").write_text(f"cam0:{camera}cam1:{camera}  T_cn_cnm1: {np.eye(4).tolist()}\n")
    return path


@pytest.mark.parametrize("sizes", [(60, 25), (25, 60)])
def test_max_diff_the_offset_and_repeated_stamps_pair_as_in_evo(tum, sizes):
    rng = np.random.default_rng(0)
    times = [np.sort(rng.choice(rng.uniform(1, 5, size), size)) for size in sizes]
    paths = tum("target", wander(0, sizes[0]), times[0]), tum("estimate", wander(1, sizes[1]), times[1] + 7)
    expected = by_evo(*map(read_tum_trajectory_file, paths), "sim3", max_diff=0.06, offset_2=-7)
    found = score(*paths, max_diff=0.06, time_offset=-7).metrics
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-9)


def test_a_wider_max_diff_is_advised_where_it_pairs(tum):
    paths = tum("target", wander(0)), tum("estimate", wander(0), 0.53 + np.arange(40) / 10)
    with pytest.raises(DataError, match=r"0\.05, 40 poses pair"):
        score(*paths)


@pytest.mark.parametrize(
    ("kept", "coverage"),
    [
        (np.r_[:1000:20], 0.98),
        (np.r_[:520], 0.52),
        (np.r_[:480], 0.48),
        (np.r_[:100, 900:1000], 0.25),  # And five mean steps, of 5 poses each, from either side of the gap.
        ([0, 500, 999], 0.2),  # A twentieth of the duration from each, inward.
    ],
)
def test_coverage_counts_keyframes_and_no_gaps(tum, kept, coverage):
    poses, times = wander(0, 1000), 0.5 + np.arange(1000) / 10
    report = score(tum("target", poses), tum("estimate", poses[kept], times[kept]))
    assert report.metrics["coverage"] == pytest.approx(coverage, abs=0.005)
    assert codes(report) == ["low-coverage"] * (coverage < 0.5)
    _, paths, errors, _ = report.figures()
    assert len(paths.world_from_cam["target"]) == 1000
    assert errors.x_label == "time (s)" and errors.curves["estimate"][0][[0, -1]] == pytest.approx([0, 99.9])


@pytest.mark.parametrize(
    ("rows", "times", "by"),
    [
        (np.r_[:400], np.r_[:400], "frame"),
        (np.r_[:30], np.r_[:30], "frame"),
        (np.r_[:400:7], np.r_[:400:7], "frame"),
        (np.r_[:400:10], np.r_[:40], "stamp"),
    ],
)
def test_whole_seconds_are_frames_unless_they_fit_as_times(tum, rows, times, by):
    poses = wander(0, 400)
    report = score(
        tum("target", poses, np.arange(400) / 10), tum("estimate", poses[rows], times), estimate_time_unit="s"
    )
    assert report.details["paired_by"] == by and report.metrics["ate_rmse"] < 1e-9


def test_bare_rows_of_two_lengths_are_not_guessed_at(tum, tmp_path):
    np.savetxt(rows := tmp_path / "rows.txt", pose_to_matrix(wander(0, 80)[::2]).reshape(-1, 16))
    target = tum("target", wander(0, 80), np.arange(80) / 10)
    with pytest.raises(DataError, match="does not say which it lacks"):
        score(target, rows)
    assert score(target, rows, fps=5).metrics["ate_rmse"] < 1e-9


def test_a_calibration_gives_the_mount_and_the_time_shift(tum, camchain):
    body = tum("body", wander(0))
    camera = tum("camera", compose(wander(0), BODY_FROM_CAM) * [2, 2, 2, 1, 1, 1, 1], 0.3 + np.arange(40) / 10)
    report = score(body, camera, calibration=camchain)
    assert report.metrics["cam_mc"] < 1e-6 and report.details["time_offset_s"] == 0.2 and not report.findings
    swapped = score(
        tum("metric", compose(wander(0), BODY_FROM_CAM), 0.3 + np.arange(40) / 10),
        body,
        calibration=camchain,
        target_frame="cam0",
        estimate_frame="body",
    )
    assert swapped.metrics["cam_mc"] < 1e-6
    assert "--estimate-frame body" in score(body, body, calibration=camchain, time_offset=0).findings[0].message
    with pytest.raises(InputError, match="from body, cam0"):
        score(body, camera, calibration=camchain, estimate_frame="cam2")


@pytest.mark.parametrize(("degrees", "is_named"), [(20, True), (5, True), (1, False)])
def test_a_constant_turn_is_measured(tum, degrees, is_named):
    mount = np.hstack([[0, 0, 0], Rotation.from_rotvec([0, 0.6 * degrees, 0.8 * degrees], degrees=True).as_quat()])
    paths = tum("target", wander(0)), tum("estimate", compose(wander(0), mount))
    report = score(*paths)
    assert [(finding.code, finding.cause) for finding in report.findings] == [("constant-turn", "mount")] * is_named
    if is_named:
        assert report.details["constant_turn_deg"] == pytest.approx(degrees, abs=0.05)
        assert score(*paths, correct=True).metrics["rpe_rot_rmse_deg"] < 0.01


def test_a_fault_is_looked_for_on_either_side(tum):
    estimate = tum("estimate", compose(wander(5)[-1], wander(0)))
    paths = tum("target", wander(0) * [1, 1, 1, -1, -1, -1, 1]), estimate
    (finding,) = score(*paths).findings
    assert finding.code == "target-misread" and "rotations inverted" in finding.message
    assert "either's" not in finding.message and score(*paths, correct=True).metrics["cam_mc"] < 1e-6
    assert "either's" in score(paths[0], tum("same_world", wander(0))).findings[0].message


@pytest.mark.parametrize("frames", [2, 5, 6, 12, 100])
def test_no_cause_is_named_for_unrelated_paths(tum, frames):
    for seed in range(0, 30, 2):
        rng = np.random.default_rng(seed)
        paths = [np.hstack([rng.normal(size=(frames, 3)), Rotation.random(frames, rng).as_quat()]) for _ in "ab"]
        assert not score(tum("target", paths[0]), tum("estimate", paths[1])).findings


def test_a_path_of_positions_has_no_figures_of_rotation(tum):
    turning = wander(0, 80)
    bare = tum("bare", turning * [1, 1, 1, 0, 0, 0, 0] + [0, 0, 0, 0, 0, 0, 1])
    for paths in ((bare, tum("turning", turning)), (tum("turning", turning), bare)):
        report = score(*paths)
        assert report.metrics["ate_rmse"] < 1e-9 and not report.findings
        assert all("positions alone" in report.details["undefined"][name] for name in ("rot_err", "rpe_trans_rmse"))
    dolly = wander(0, 10) * [1, 1, 1, 0, 0, 0, 0] + [0, 0, 0, 0, 0, 0, 1]
    assert score(tum("dolly", dolly), tum("shaky", wander(0, 10))).metrics["rot_err"] > 0


@pytest.mark.parametrize(
    "options",
    [
        ["--max-diff", "-1"],
        ["--time-offset", "nan"],
        ["--distances", "0"],
        ["--distances", "far"],
        ["--target-frame", "cam0"],
        ["--by-frame", "--max-diff", "1"],
    ],
)
def test_options_that_cannot_act_are_refused(cli, tum, options):
    result = cli("score", path := tum("path", wander(0)), path, *options, "--json")
    assert result.status == 2 and options[-2] in result.json["findings"][0]["message"]
