import numpy as np
import polars as pl
import pytest
from evo.tools import file_interface
from scipy.spatial.transform import Rotation
from scoring.paths import by_evo, wander

from pyspatial import DataError, InputError, compose, invert, pose_to_matrix, score
from pyspatial.formats.tum import write_tum
from pyspatial.model.trajectory import Trajectory


@pytest.mark.parametrize("align", ["none", "se3", "sim3"])
def test_ate_and_rpe_are_evos(tum, align):
    paths = tum("target", wander(0)), tum("estimate", wander(1, 25), 0.504 + np.arange(25) * 0.15)
    expected = by_evo(*map(file_interface.read_tum_trajectory_file, paths), align)
    assert {name: score(*paths, align=align).metrics[name] for name in expected} == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("align", ["none", "se3", "sim3"])
@pytest.mark.parametrize(
    "names",
    [
        ("freiburg1_xyz-groundtruth.txt", "freiburg1_xyz-rgbdslam.txt"),
        ("freiburg1_xyz-groundtruth.txt", "freiburg1_xyz-ORB_kf_mono.txt"),
        ("V102_groundtruth.csv", "V102.txt"),
        ("KITTI_00_gt.txt", "KITTI_00_ORB.txt"),
    ],
)
def test_real_runs_score_as_in_evo(real_data, names, align):
    def read(path):
        if path.suffix == ".csv":
            return file_interface.read_euroc_csv_trajectory(path)
        return (
            file_interface.read_kitti_poses_file if "KITTI" in path.name else file_interface.read_tum_trajectory_file
        )(path)

    paths = [real_data / "traj" / name for name in names]
    report, expected = score(*paths, align=align), by_evo(*map(read, paths), align)
    assert {name: report.metrics[name] for name in expected} == pytest.approx(expected, abs=1e-6)
    assert report.findings == []


def test_cami2v_scores_follow_their_definition(tum):
    a, b = (np.linalg.inv(path[0]) @ path for path in pose_to_matrix([wander(0), wander(1)]))
    for path in (a, b):
        path[:, :3, 3] /= np.linalg.norm(path[:, :3, 3], axis=1).max() + 1e-9
    expected = {
        "rot_err": Rotation.from_matrix(a[:, :3, :3] @ b[:, :3, :3].swapaxes(1, 2)).magnitude().sum(),
        "trans_err": np.linalg.norm((a - b)[:, :3, 3], axis=1).sum(),
        "cam_mc": np.linalg.norm((a - b)[:, :3], axis=(1, 2)).sum(),
    }
    found = score(tum("target", wander(0)), tum("estimate", wander(1))).metrics
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_what_is_undefined_is_null_with_its_reason(cli, tum):
    pan, straight = wander(0) * [0, 0, 0, 1, 1, 1, 1] + [3, 4, 5, 0, 0, 0, 0], wander(0)
    straight[:, :3] = (np.linspace(0, 1, 40)[:, None] * [0.3, 0.2, 0.7]).round(6)
    result = cli("score", tum("pan", pan), tum("estimate", wander(0)), "--json").json
    assert {name for name, value in result["metrics"].items() if value is None} == set(result["undefined"])
    for name in ("trans_err", "cam_mc", "ate_rmse", "ate_max", "rpe_trans_rmse", "scale", "rta_5", "auc_30"):
        assert result["undefined"][name] == "the target does not translate"
    assert not {"rot_err", "rpe_rot_rmse_deg", "rra_5"} & {*result["undefined"]}
    line = tum("straight", straight)
    assert "straight" in score(line, line).details["undefined"]["ate_rmse"]
    assert {"ate_rmse", "rpe_trans_rmse"} & {*score(line, line, align="se3").details["undefined"]} == {"ate_rmse"}
    assert score(line, line, align="none").metrics["ate_rmse"] == 0


def test_unpaired_and_repeated_poses_are_counted(tum, tmp_path):
    target, estimate = (tum("target", wander(0, 6)), tum("estimate", wander(1, 5), [0.5, 0.509, 0.611, 0.8, 0.8]))
    counts = {"pairs": 4, "unpaired_target": 4, "unpaired_estimate": 1, "repeated_target": 2, "repeated_estimate": 1}
    score(target, estimate, out=tmp_path / "score.parquet")
    assert pl.read_parquet(tmp_path / "score.parquet").select(*counts).to_dicts() == [counts]


def test_other_clocks_pair_only_by_frame(tum):
    paths = tum("target", wander(0)), tum("estimate", wander(0), 100.25 + np.arange(40))
    with pytest.raises(DataError, match=r"time.offset.*-99.75.*by.frame"):
        score(*paths)
    assert score(*paths, by_frame=True).metrics["ate_rmse"] < 1e-9


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (invert, "better inverted (world-to-camera)"),
        (lambda poses: compose(poses, [0, 0, 0, 1, 0, 0, 0]), "better in OpenGL camera axes (x right, y up, z back)"),
        (lambda poses: compose(poses, [0, 0, 0, 0.5, -0.5, 0.5, 0.5]), "ROS camera axes (x forward, y left, z up)"),
        (lambda poses: invert(compose(poses, [0, 0, 0, 1, 0, 0, 0])), "(world-to-camera) and in OpenGL"),
        (lambda poses: poses * [1, 1, 1, -1, -1, -1, 1], "rotations inverted"),
        (lambda poses: poses[:, [0, 1, 2, 6, 3, 4, 5]], "as wxyz, not xyzw"),
    ],
)
def test_a_misread_estimate_is_told_how(tum, change, named):
    estimate = compose(wander(5)[-1], wander(0) + np.random.default_rng(2).normal(0, 0.003, (40, 7)))
    target = tum("target", wander(0))
    assert score(target, tum("right", estimate)).findings == score(target, tum("poor", wander(3))).findings == []
    assert named in score(target, tum("misread", change(estimate))).findings[0].message


def test_non_trainable_data_is_not_scored(tum):
    write_tum(Trajectory(wander(0), np.arange(40), non_trainable=True), flagged := tum("flagged", wander(0)))
    with pytest.raises(InputError, match="non_trainable"):
        score(flagged, tum("estimate", wander(0)))


@pytest.mark.parametrize(
    ("target_name", "estimate_name"),
    [
        (lambda i: f"images/f{i}.png", lambda i: f"undistorted\\f{i}.jpg"),
        (lambda i: f"rig/cam{i // 20}/{i % 20}.png", lambda i: f"cam{i // 20}/{i % 20}.png"),
        (lambda i: f"./train/1305.{i:03}", lambda i: f"1305.{i:03}.png"),
    ],
)
def test_reconstructions_pair_by_image_name(colmap, tmp_path, target_name, estimate_name):
    kept = np.delete(np.arange(40), [0, 7, 8])
    target = colmap(tmp_path / "target", wander(0), map(target_name, range(40)))
    report = score(target, colmap(tmp_path / "estimate", wander(0)[kept], map(estimate_name, kept)))
    assert (report.details["paired_by"], report.metrics["unpaired_target"]) == ("image", 3)
    assert report.metrics["cam_mc"] < 1e-6
    with pytest.raises(InputError, match="pair by their images"):
        score(target, tmp_path / "estimate", fps=30)


def test_a_turn_on_the_spot_in_float32_does_not_translate(tum, tmp_path):
    (clip := tmp_path / "clip").mkdir()
    np.save(clip / "poses.npy", np.float32(invert(wander(0) * [0, 0, 0, 1, 1, 1, 1] + [30, 4, -20, 0, 0, 0, 0])))
    (clip / "indexes.txt").write_text("".join(f"{row} {row}\n" for row in range(40)))
    assert score(clip, tum("estimate", wander(0))).details["undefined"]["trans_err"] == "the target does not translate"


def test_a_diverged_pose_is_a_lost_one(tum):
    diverged = wander(0)
    diverged[30:, :3] *= 1e200
    found = score(tum("target", wander(0)), tum("estimate", diverged)).metrics
    assert found["pairs"] == 30 and found["ate_rmse"] < 1e-9


def test_a_path_that_pauses_is_perfect_against_itself(tum):
    path = tum("paused", np.repeat(wander(0), 3, axis=0))
    assert score(path, path).metrics["auc_3"] == 1


def test_keyframes_cover_the_span_that_they_were_picked_from(tum):
    poses, rows = wander(0, 400), np.cumsum([0, *[1, 1, 1, 30] * 12])
    report = score(tum("target", poses, np.arange(400) / 30), tum("keyframes", poses[rows], rows / 30))
    assert report.metrics["coverage"] == pytest.approx(397 / 400)
