"""Figures that evo lacks, against plain versions of their definitions."""

from itertools import combinations

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.spatial.transform import Rotation
from scoring.paths import wander

from pyspatial import compose, pose_to_matrix, score


def turned(degrees, axis="z", shift=(0, 0, 0)):
    return np.hstack([shift, Rotation.from_euler(axis, degrees, degrees=True).as_quat()])


def noisy(poses, sigma):
    poses = poses + np.random.default_rng(7).normal(0, sigma, poses.shape)
    poses[:, 3:] /= np.linalg.norm(poses[:, 3:], axis=1, keepdims=True)
    return poses


def test_accuracies_and_auc_are_those_of_every_relative_pose(tum):
    target = wander(0, 70)
    estimate = compose(turned(70, "x", (1, 2, 3)), noisy(target, 0.02) * [3, 3, 3, 1, 1, 1, 1])
    estimate[5, :3] = estimate[6, :3]  # A baseline without a direction is 90° off.
    errors = []
    for i, j in combinations(range(70), 2):
        a, b = (np.linalg.inv(pose_to_matrix(path[i])) @ pose_to_matrix(path[j]) for path in (target, estimate))
        cosine = a[:3, 3] @ b[:3, 3] / (np.linalg.norm(a[:3, 3]) * np.linalg.norm(b[:3, 3]) + 1e-6 * (i == 5 == j - 1))
        errors.append([np.arccos((np.trace(a[:3, :3].T @ b[:3, :3]) - 1) / 2), np.arccos(abs(cosine))])
    errors = np.degrees(errors)
    expected = {f"{name}_{n}": (errors[:, k] < n).mean() for k, name in enumerate(["rra", "rta"]) for n in (5, 15, 30)}
    for n in (3, 5, 15, 30):
        expected[f"auc_{n}"] = np.histogram(errors.max(axis=1), np.arange(n + 1))[0].cumsum().mean() / len(errors)
    found = score(tum("target", target), tum("estimate", estimate)).metrics
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert 0.05 < found["auc_5"] < found["auc_30"] < 0.95


def test_all_pairs_of_many_cameras_are_asked_for(tum):
    path = tum("path", wander(0, 1001))
    assert "--all-pairs" in score(path, path).details["undefined"]["auc_30"]
    assert score(path, path, all_pairs=True).metrics["auc_3"] == 1
    assert score(fewer := tum("fewer", wander(0, 1000)), fewer).metrics["auc_3"] == 1


def test_drift_is_the_error_per_distance(tum):
    target = np.tile([0.0, 0, 0, 0, 0, 0, 1], (1000, 1))
    target[:, 2] = np.arange(1000) / 4
    estimate = np.array([turned(0.01 * z, shift=(0, 0, 1.02 * z)) for z in target[:, 2]])
    paths = tum("target", target), tum("estimate", estimate)
    found = score(*paths, align="none", distances=[50]).metrics
    # A segment ends at the first pose beyond its length.
    assert [found["drift_trans_percent"], found["drift_rot_deg_per_m"]] == pytest.approx([2.01, 0.01005])
    assert score(*paths, align="none", distances=[300]).metrics["drift_trans_percent"] is None
    estimate[400:700] = np.nan
    across_a_gap = score(paths[0], tum("lost", estimate), align="none", distances=[50]).metrics
    assert across_a_gap["drift_trans_percent"] == pytest.approx(2.01)


def test_orb_slam_drifts_on_kitti_00_as_in_the_devkit(real_data):
    paths = [real_data / "traj" / name for name in ("KITTI_00_gt.txt", "KITTI_00_ORB.txt")]
    rows = [np.loadtxt(path) for path in paths]
    target, estimate = (np.hstack([part, [[0, 0, 0, 1]] * len(part)]).reshape(-1, 4, 4) for part in rows)
    travelled = np.append(0, np.linalg.norm(np.diff(target[:, :3, 3], axis=0), axis=1).cumsum())
    errors = []
    for first in range(0, len(target), 10):
        for length in range(100, 900, 100):
            for last in np.flatnonzero(travelled > travelled[first] + length)[:1]:
                a, b = (np.linalg.inv(path[first]) @ path[last] for path in (estimate, target))
                slip = np.linalg.inv(a) @ b
                angle = np.degrees(np.arccos(min((np.trace(slip) - 2) / 2, 1)))
                errors.append([100 * np.linalg.norm(slip[:3, 3]) / length, angle / length])
    found = score(*paths, align="se3").metrics
    assert [found["drift_trans_percent"], found["drift_rot_deg_per_m"]] == pytest.approx(np.mean(errors, 0), rel=1e-3)


@pytest.mark.parametrize(("tilt", "codes"), [(0.5, []), (30, ["tilted-world"])])
def test_yaw_alignment_fits_no_tilt(tum, tilt, codes):
    target = wander(0)
    estimate = compose(compose(turned(130, shift=(4, 5, 6)), turned(tilt, "x")), noisy(target, 0.005))

    def ate(yaw):
        misses = target[:, :3] - compose(turned(yaw), estimate)[:, :3]
        return np.sqrt(misses.var(axis=0).sum())

    report = score(tum("target", target), tum("estimate", estimate), align="yaw")
    assert report.metrics["ate_rmse"] == pytest.approx(minimize_scalar(ate, bounds=(-180, -90)).fun)
    assert [finding.code for finding in report.findings] == codes


def test_the_figures_that_suit_the_input_lead_and_definitions_go_last(cli, tum, colmap, repository, tmp_path):
    inputs = {
        "ate_rmse": tum("run", wander(0)),
        "auc_30": colmap(tmp_path / "model", wander(0), [f"{i}.png" for i in range(40)]),
        "rot_err": repository / "fixtures/controls/camera_controls/hall-turn/orbit_left/transforms.json",
    }
    for name, path in inputs.items():
        text = cli("score", path, path).stdout
        assert text.splitlines()[1].split()[0] == name
        assert text.index("\nok\n") < text.index("\ndefinitions:\n") and text.encode("cp1252")
