"""Real posed pictures are verified as they are, and fail with their poses in another order."""

from dataclasses import replace

import numpy as np
import pytest

import pyspatial
from pyspatial.checks.color import ColorCheck
from pyspatial.checks.inspection import Inspection
from pyspatial.checks.table import run_checks
from pyspatial.findings import Report
from pyspatial.geometry.conventions import PoseConvention

SETS = ["pi3_room", "nerf_lego", "mvs", "dtu_monosdf", "colmap_llff_beer", "scannet_no_depth"]
SETS += ["realestate10k/pose_files/0c9b371cc6225682.txt", "blender/views", "blender/sky_dolly", "blender/zoom"]


def verdict(dataset):
    check = ColorCheck(dataset)
    check.decode()
    return check.judge()[0].verdict


@pytest.mark.parametrize("name", SETS)
def test_colour_agrees_until_the_poses_are_spoiled(real_data, name):
    dataset = pyspatial.open_dataset(real_data / "scenes" / name)
    assert verdict(dataset) == "agree"
    poses = dataset.trajectory.world_from_cam.copy()
    posed = dataset.timeline.rows_at(dataset.ticks)
    poses[posed] = poses[np.roll(np.random.default_rng(0).permutation(posed), 1)]
    spoiled = replace(dataset, trajectory=replace(dataset.trajectory, world_from_cam=poses))
    report = run_checks(
        Inspection(Report(dataset.root, "capture"), replace(spoiled, pose_numbers=None, convention=PoseConvention()))
    )
    verdicts = {comparison.verdict for comparison in report.comparisons}
    assert not report.ok and "disagree" in verdicts and "agree" not in verdicts


def test_a_calibration_that_fits_two_wide_pairs_and_harms_others_is_not_advised(real_data, tmp_path):
    room = pyspatial.open_dataset(real_data / "scenes/pi3_room")
    np.savetxt(tmp_path / "poses.txt", room.world_from_cam)
    for index in range(len(room)):
        np.save(tmp_path / f"{index}.npy", room.depth(index)[:, 54:-55])
    (tmp_path / "profile.toml").write_text(
        'poses = {path = "poses.txt"}\ndepth = {path = "*.npy"}\n'
        f"intrinsics = {{values = {list(map(float, room.camera(0).intrinsics))}}}\n"
    )
    report = pyspatial.check(tmp_path)
    assert not report.ok and not any(each.cause for each in report.findings)
    assert pyspatial.diagnose(tmp_path, write=tmp_path / "found.toml").details["profile"] is None
