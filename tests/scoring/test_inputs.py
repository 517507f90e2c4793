"""What SLAM systems write, and ground truth without rotations or a clock."""

import numpy as np
import pytest
from evo.core.trajectory import PoseTrajectory3D
from scipy.spatial.transform import Rotation
from scoring.paths import by_evo, wander

from pyspatial import InputError, convert, open_dataset, pose_to_matrix, score
from pyspatial.formats.trajectories import read_trajectory

TIMES = 64.3 + np.arange(40) / 10
XYZW, WXYZ = [0, 1, 2, 3, 4, 5, 6], [0, 1, 2, 6, 3, 4, 5]
COVARIANCES = " ".join(f"P{part}{at}" for part in "rt" for at in (11, 12, 13, 22, 23, 33))
WRITERS = {
    "ORB-SLAM3": ("", lambda t: f"{t * 1e9:.6f}", " ", XYZW, ""),
    "VINS": ("", lambda t: f"{t * 1e9:.0f}", ",", WXYZ, ",0.1,0.2,0.3,"),
    "VINS's loop closure": ("", lambda t: f"{t * 1e9:.0f}", ",", WXYZ, ","),
    "Kimera": ("#timestamp,x,y,z,qw,qx,qy,qz,vx,vy,vz\n", lambda t: f"{t * 1e9:.0f}", ",", WXYZ, ",0,0,0"),
    "OpenVINS": (f"# timestamp(s) tx ty tz qx qy qz qw {COVARIANCES}\n", str, " ", XYZW, " 0" * 12),
    "OpenVINS's state": ("# timestamp(s) q p v bg ba cam_imu_dt etc\n", str, " ", [3, 4, 5, 6, 0, 1, 2], " 0" * 11),
}


@pytest.mark.parametrize("system", WRITERS)
def test_a_system_s_output_reads_with_no_option(tmp_path, system):
    header, stamp, mark, order, tail = WRITERS[system]
    rows = (mark.join([stamp(t), *map(str, pose[order])]) + tail for t, pose in zip(TIMES, wander(0), strict=True))
    (path := tmp_path / "run.txt").write_text(header + "\n".join(rows))
    trajectory = read_trajectory(path)
    assert trajectory.world_from_cam == pytest.approx(wander(0))
    assert trajectory.timestamp_ns == pytest.approx(TIMES * 1e9, abs=1)


def vins_run(path, order, tilt_deg, climb=0.0):
    """A lap of a z-up world by an IMU that is pitched on its mount, in the digits of a VINS edited to write TUM."""
    yaw = np.linspace(0.1, 5, 40)
    turns = Rotation.from_euler("ZYX", np.column_stack([yaw, np.radians(tilt_deg) + 0 * yaw, 0.05 * np.sin(9 * yaw)]))
    poses = np.column_stack([np.sin(yaw), -np.cos(yaw), climb * yaw, turns.as_quat()])
    np.savetxt(path, np.column_stack([TIMES, poses[:, order]]), ["%.9f"] + ["%.5f"] * 7)
    return poses


@pytest.mark.parametrize("tilt_deg", [0, -70])
@pytest.mark.parametrize("order", [XYZW, WXYZ])
def test_an_edited_vins_s_order_is_the_one_that_turns_about_z(tmp_path, order, tilt_deg):
    poses = vins_run(path := tmp_path / "run.txt", order, tilt_deg)
    assert read_trajectory(path).world_from_cam == pytest.approx(poses, abs=1e-5)
    assert pose_to_matrix(open_dataset(path).world_from_cam) == pytest.approx(pose_to_matrix(poses), abs=1e-4)
    assert read_trajectory(path, "tum").world_from_cam == pytest.approx(poses[:, order], abs=1e-5)


def test_an_edited_vins_s_order_is_asked_for_where_its_motion_only_hints(tmp_path):
    poses = vins_run(path := tmp_path / "run.txt", XYZW, 0, climb=1)
    assert read_trajectory(path).world_from_cam == pytest.approx(poses, abs=1e-5)
    vins_run(path, WXYZ, 0, climb=1)
    with pytest.raises(InputError, match=r"VINS's 5 decimals, and turns about z only if .* format="):
        read_trajectory(path)
    nods = Rotation.from_euler("x", poses[:, :1] / 2)
    np.savetxt(path, np.column_stack([TIMES, poses[:, :2], np.ones(40), nods.as_quat()]), "%.5f")
    assert read_trajectory(path).world_from_cam[:, 3:] == pytest.approx(nods.as_quat(), abs=1e-5)
    path.write_text("0.5 0 0 0 1 0 0 0\n0.6 0.00012 0 0 1 0 0 0")
    with pytest.raises(InputError, match="starts at the identity only if"):
        read_trajectory(path)


def test_an_order_that_was_only_assumed_yields_to_the_one_that_fits(tum):
    paths = tum("target", wander(0), 1.4e9 + TIMES), tum("estimate", wander(0)[:, WXYZ], 1.4e9 + TIMES)
    report = score(*paths)
    assert report.metrics["rpe_rot_rmse_deg"] < 1e-6 and "VINS" in report.findings[0].message
    assert not score(*paths, estimate_format="euroc").findings
    assert score(*paths, estimate_format="tum").metrics["rpe_rot_rmse_deg"] > 1


@pytest.mark.parametrize(
    ("times", "advice"),
    [(1.4e18 + np.arange(40) * 2**26, "--estimate-format"), (np.arange(40) * 50, "--estimate-time-unit")],
)
def test_advice_names_an_option_that_score_has(cli, tum, tmp_path, times, advice):
    np.savetxt(path := tmp_path / "run.txt", np.column_stack([times, wander(0)]), ["%d"] + ["%f"] * 7)
    assert advice in cli("score", tum("target", wander(0)), path, "--json").json["findings"][0]["message"]


@pytest.mark.parametrize(("header", "order"), [("", [0, 1, 2, 3]), ("x,y,z,time,accuracy", [1, 2, 3, 0, 1])])
def test_a_target_of_positions_alone_gives_an_ate(tum, tmp_path, header, order):
    rows = np.column_stack([TIMES, wander(1)[:, :3]])[:, order]
    np.savetxt(path := tmp_path / "survey.csv", rows, "%.12f", ",", header=header)
    found, whole = (score(target, tum("estimate", wander(0), TIMES)) for target in (path, tum("all", wander(1), TIMES)))
    assert found.metrics["ate_rmse"] == whole.metrics["ate_rmse"] and found.metrics["rot_err"] is None


def test_stacked_matrices_are_no_positions(tum, tmp_path):
    np.savetxt(path := tmp_path / "matrices.txt", pose_to_matrix(wander(0)).reshape(-1, 4))
    with pytest.raises(InputError, match="4 numbers"):
        score(path, tum("estimate", wander(0)))


@pytest.mark.parametrize("to", ["tum", "euroc"])
def test_frame_numbers_are_not_read_back_as_times(tmp_path, to):
    np.savetxt(rows := tmp_path / "rows.txt", pose_to_matrix(wander(0)).reshape(-1, 16))
    convert(rows, path := tmp_path / "converted.txt", to=to)
    trajectory = read_trajectory(path)
    assert trajectory.timestamp_ns is None and trajectory.frame.tolist() == [*range(40)]
    assert read_trajectory(path, fps=10).timestamp_ns[39] == 3_900_000_000


def test_a_rate_replaces_times_that_only_count(tum):
    assert read_trajectory(tum("counting", wander(0), np.arange(40)), fps=10).timestamp_ns[1] == 10**8
    assert read_trajectory(tum("timed", wander(0), np.arange(40) / 2), fps=10).timestamp_ns[1] == 5 * 10**8


def test_a_clock_that_stands_still_pairs_by_row(tum):
    moving = tum("moving", wander(0), np.zeros(40))
    assert score(moving, moving).metrics["rot_err"] < 1e-9
    assert score(moving, tum("frozen", wander(0)[[0] * 40], np.zeros(40))).metrics["rot_err"] > 1


def test_another_run_s_table_is_kept(tum, tmp_path):
    first, second, out = tum("first", wander(0)), tum("second", wander(1)), tmp_path / "scores.parquet"
    for align in ("sim3", "se3"):
        score(first, second, align=align, out=out)
    with pytest.raises(InputError, match="overwrite"):
        score(first, first, out=out)
    score(first, first, out=out, overwrite=True)


def as_evo(path):
    """The files' columns and units are those that their systems document."""
    rows = np.loadtxt(path, delimiter="," if path.name.startswith("kimera") else None, usecols=range(8))
    w_first = rows[:, 4:] if path.suffix == ".csv" else rows[:, [7, 4, 5, 6]]
    return PoseTrajectory3D(rows[:, 1:4], w_first, rows[:, 0] / (1e9 if rows[0, 0] > 1e10 else 1))


@pytest.mark.parametrize(
    ("target", "estimate", "codes"),
    [
        ("MH_01_easy.txt", "orb3_MH01_stereo.txt", ["constant-turn"]),
        ("MH_01_easy.txt", "openvins_estimate.txt", []),
        ("MH_04_difficult.txt", "vins_MH04_loop.csv", []),
        ("V1_01_easy.txt", "kimera_traj_vio.csv", ["low-coverage"]),
        ("orb3_oakd.txt", "orb3_oakd_kf.txt", []),
    ],
)
def test_real_systems_score_as_in_evo(real_data, target, estimate, codes):
    paths = [real_data / "traj/slam" / name for name in (target, estimate)]
    report, expected = score(*paths), by_evo(*map(as_evo, paths), "sim3")
    assert {name: report.metrics[name] for name in expected} == pytest.approx(expected, abs=1e-6)
    assert [finding.code for finding in report.findings] == codes


def test_real_ground_truth_of_another_sensor_or_without_rotations(real_data):
    slam, camchain = real_data / "traj/slam", real_data / "vi/calib/euroc_mav/kalibr_imucam_chain.yaml"
    mounted = score(slam / "MH_01_easy.txt", slam / "orb3_MH01_stereo.txt", calibration=camchain)
    assert round(mounted.metrics["rpe_rot_rmse_deg"], 3) == 0.063 and not mounted.findings
    assert score(slam / "MH01_leftcam.txt", slam / "orb3_MH01_stereo.txt").findings[0].code == "target-misread"
    paths = slam / "hilti04_sparse.txt", slam / "hilti04_dense.txt"
    surveyed, expected = score(*paths, align="se3", max_diff=0.1), by_evo(*map(as_evo, paths), "se3", max_diff=0.1)
    assert surveyed.metrics["ate_rmse"] == pytest.approx(expected["ate_rmse"]) == pytest.approx(0.0595, abs=5e-5)
    assert [finding.code for finding in score(*paths).findings] == ["low-coverage"]
