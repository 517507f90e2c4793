"""Real posed pictures are verified as they are, and fail with their poses in another order."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import pyspatial
from pyspatial.checks.color import ColorCheck
from pyspatial.checks.inspection import Inspection
from pyspatial.checks.table import run_checks
from pyspatial.findings import Report
from pyspatial.geometry.conventions import PoseConvention
from pyspatial.model.resampling import fitted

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


def test_a_calibration_that_fits_two_wide_pairs_and_harms_others_is_not_advised(real_data, tmp_path, monkeypatch):
    room = pyspatial.open_dataset(real_data / "scenes/pi3_room")
    np.savetxt(tmp_path / "poses.txt", room.world_from_cam)
    for index in range(len(room)):
        np.save(tmp_path / f"{index}.npy", room.depth(index)[:, 54:-55])
    (tmp_path / "profile.toml").write_text(
        'poses = {path = "poses.txt"}\ndepth = {path = "*.npy"}\n'
        f"intrinsics = {{values = {list(map(float, room.camera(0).intrinsics))}}}\n"
    )
    found = pyspatial.diagnose(tmp_path).details["reading"]["calibration"]
    assert found["cx"]["value"] == pytest.approx([room.camera(0).intrinsics[2] - 54], abs=3)
    monkeypatch.setattr("pyspatial.diagnosis.sampling.MAX_TURN_RAD", np.inf)  # Paired as listed, only two overlap.
    report = pyspatial.check(tmp_path)
    assert not report.ok and not any(each.cause for each in report.findings)
    assert pyspatial.diagnose(tmp_path, write=tmp_path / "found.toml").details["profile"] is None


def stored_anew(source, folder, focal=1.0, change=lambda world_from_cam: world_from_cam):
    dataset = pyspatial.open_dataset(source)
    stream = dataset.color_stream
    size = fitted(stream.store.size, 640)
    for index, picture in enumerate(stream.store.read(list(range(len(stream))), size)):
        Image.fromarray(picture).save(folder / f"{index}.jpg", quality=95)
    np.savetxt(folder / "poses.txt", change(dataset.poses_of(stream)))
    intrinsics = dataset.cameras_of(stream).resized(size).intrinsics[0] * [focal, focal, 1, 1]
    (folder / "profile.toml").write_text(
        f'poses = {{path = "poses.txt"}}\ncolour = {{path = "*.jpg"}}\nintrinsics = {{values = {intrinsics.tolist()}}}'
    )
    return folder


@pytest.mark.parametrize(
    ("name", "focal", "code"),
    [
        ("nerf_lego", 0.8, "wrong-intrinsics"),
        ("nerf_lego", 1.3, "wrong-intrinsics"),
        ("mvs", 1.3, "color-mismatch"),
        ("scannet_no_depth", 1.3, "color-mismatch"),
        ("realestate10k/pose_files/0bf152ef84195293.txt", 0.8, "wrong-intrinsics"),
        ("realestate10k/pose_files/0c9b371cc6225682.txt", 1.3, "wrong-intrinsics"),
    ],
)
def test_a_wrong_focal_length_fails_though_no_pair_is_grossly_off(real_data, tmp_path, name, focal, code):
    report = pyspatial.check(stored_anew(real_data / "scenes" / name, tmp_path, focal))
    assert [each.code for each in report.findings if each.severity == "error"] == [code]


@pytest.mark.parametrize(("name", "focal"), [("dtu_monosdf", 1.3), ("scannet_no_depth", 0.8), ("blender/truck", 1.3)])
def test_a_wrong_focal_length_that_cannot_be_shown_is_said_not_to_be_measured(real_data, tmp_path, name, focal):
    report = pyspatial.check(stored_anew(real_data / "scenes" / name, tmp_path, focal))
    assert "focal" in report.comparisons[0].unseen and "focal length" in report.caveat


def test_a_centre_that_ties_with_a_turned_mount_is_an_error_with_no_cause(real_data, tmp_path):
    folder = stored_anew(real_data / "scenes/blender/free", tmp_path)
    (finding,) = pyspatial.check(
        folder, intrinsics=pyspatial.open_dataset(folder).intrinsics[0] - [0, 0, 0, 18]
    ).findings
    assert (finding.severity, finding.cause) == ("error", None) and "principal point or" in finding.message


@pytest.mark.parametrize(
    ("name", "change", "found"),
    [
        ("colmap_llff_beer", pyspatial.invert, ("cam_from_world", "right down forward")),
        (
            "scannet_no_depth",
            lambda p: pyspatial.compose(p, [0, 0, 0, 1, 0, 0, 0]),
            ("world_from_cam", "right up back"),
        ),
    ],
)
def test_the_convention_of_loose_poses_is_found(real_data, tmp_path, name, change, found):
    details = pyspatial.diagnose(stored_anew(real_data / "scenes" / name, tmp_path, change=change)).details
    assert details["verdict"] == "resolved"
    assert (details["reading"]["rotation"], details["reading"]["camera_axes"]) == found


def test_views_that_turn_far_from_each_to_the_next_are_paired_with_their_nearest(real_data):
    assert pyspatial.diagnose(real_data / "scenes/pi3_room").details["verdict"] == "resolved"
