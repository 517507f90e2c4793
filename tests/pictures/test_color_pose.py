"""Colour against poses alone: a rendered room with one fault at a time, and real clips."""

import shutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

import pyspatial
from pyspatial.checks.color import ColorCheck


@pytest.fixture(scope="module")
def clip(walk):
    return replace(walk, depth=None)


def test_sound_poses_are_verified(checked, clip):
    report, comparison, _ = checked(clip)
    assert report.verified and not report.findings
    assert (comparison.streams, comparison.error_unit, comparison.coverage) == (("color", "poses"), "px", 1)
    assert comparison.error < 0.15 and not comparison.unseen


@pytest.mark.parametrize("kind", [{"travel": 0}, {"turn": 0}, {"k1": -0.15}])
def test_a_pure_turn_a_pure_shift_and_a_distorted_lens_are_verified_and_can_fail(checked, rendered, kind):
    recording = replace(rendered(frames=10, **kind), depth=None)
    assert checked(recording)[0].verified
    assert not checked(replace(recording, poses=recording.poses[::-1]))[0].ok


def test_views_in_no_order_are_matched(checked, clip):
    order = np.random.default_rng(0).permutation(24)
    assert checked(replace(clip, poses=clip.poses[order], pictures=[clip.pictures[i] for i in order]))[0].verified


def test_wrong_poses_fail_with_no_cause(checked, clip, elsewhere):
    for poses in (elsewhere.poses, clip.poses[::-1], np.random.default_rng(0).permutation(clip.poses)):
        report, comparison, errors = checked(replace(clip, poses=poses))
        assert "color-mismatch" in errors and comparison.verdict == "disagree"
        assert not any(finding.cause for finding in report.findings)


def test_a_lag_and_a_focal_length_are_named(checked, clip):
    assert checked(replace(clip, poses=clip.poses[np.arange(-2, 22).clip(0)]))[2]["color-lag"].cause == "lag"
    message = checked(replace(clip, focal=250))[2]["wrong-intrinsics"].message
    assert float(message.split("focal length of ")[1].split()[0]) == pytest.approx(190, abs=3)


def test_one_wrong_focal_length_is_named_and_saved(clip, tmp_path):
    folder, wrong = clip.store(tmp_path / "set"), (190, 225, 119.5, 89.5)
    assert [each.cause for each in pyspatial.check(folder, intrinsics=wrong).findings] == ["intrinsics"]
    pyspatial.diagnose(folder, intrinsics=wrong, write=tmp_path / "found.toml")
    assert pyspatial.open_dataset(tmp_path / "found.toml").intrinsics[0, :2] == pytest.approx([190, 190], rel=0.01)


def test_a_step_to_the_side_does_not_measure_the_focal_length(clip, tmp_path, cli):
    """A wall of even distance slides by, so each row of the picture is its own epipolar line under any lens."""
    poses = np.outer(np.arange(10), [0.05, 0, 0, 0, 0, 0, 0]) + np.eye(7)[6]
    pictures = [np.roll(clip.pictures[0], -3 * step, axis=1) for step in range(10)]
    folder = replace(clip, poses=poses, pictures=pictures).store(tmp_path / "clip")
    assert "focal" in cli("check", folder, "--json", "--results", tmp_path / "results").json["comparisons"][0]["unseen"]
    assert "focal" in pl.read_parquet(tmp_path / "results/items.parquet")["color_poses_unseen"].item()
    lines = cli("check", folder).stdout.splitlines()
    assert "not measured" in lines[2] and "without the focal length" in lines[-1]


def test_masks_set_aside_a_thing_that_fills_the_view(clip, elsewhere, tmp_path):
    moving = np.broadcast_to(np.arange(240) < 195, (180, 240))
    pictures = [np.where(moving, *both) for both in zip(elsewhere.pictures, clip.pictures, strict=True)]
    folder = replace(clip, pictures=pictures).store(tmp_path)
    assert not pyspatial.check(folder).ok
    for index in range(24):
        Image.fromarray(moving[::2, ::2].copy()).save(folder / f"mask{index}.png")
    with (folder / "profile.toml").open("a") as profile:
        profile.write('masks = {path = "mask*.png"}')
    assert pyspatial.check(folder).verified


def turned(poses, rows, degrees):
    poses = poses.copy()
    poses[rows, 3:] = (Rotation.from_quat(poses[rows, 3:]) * Rotation.from_rotvec(degrees, degrees=True)).as_quat()
    return poses


def test_one_stray_pose_is_named_if_it_is_gross(checked, clip):
    assert checked(replace(clip, poses=turned(clip.poses, [12], [0, 0, 5])))[2]["color-stretch"].frames == [12]
    assert checked(replace(clip, poses=turned(clip.poses, [12], [0, 0, 0.5])))[0].verified


def test_other_camera_axes_are_named_as_diagnose_names_them(checked, clip):
    errors = checked(replace(clip, poses=turned(clip.poses, slice(None), [180, 0, 0])))[2]
    assert list(errors) == ["wrong-convention"] and "OpenGL" in errors["wrong-convention"].message
    errors = checked(replace(clip, poses=pyspatial.invert(clip.poses)))[2]
    assert list(errors) == ["wrong-convention"] and "world-to-camera" in errors["wrong-convention"].message


def test_photographs_too_far_apart_to_match_are_no_cut(real_data):
    dataset = pyspatial.open_dataset(real_data / "scenes/dtu_monosdf")
    check = ColorCheck(dataset)
    check.decode()
    # Frame 4 matches no earlier one, and its neighbours have only just too few points to make that a cut.
    check.method.pairs = [pair._replace(pixels=np.tile(pair.pixels, (3, 1))) for pair in check.method.pairs]
    assert not check.judge()[1]


def test_jitter_is_a_warning(checked, clip):
    jitter = np.random.default_rng(0).normal(0, 0.08, (24, 3))
    report = checked(replace(clip, poses=turned(clip.poses, slice(None), jitter)))[0]
    assert [(each.code, each.severity) for each in report.findings] == [("loose-poses", "warning")]


def test_a_cut_is_an_error_unless_the_poses_jump_with_it(checked, clip, elsewhere):
    cut = replace(clip, pictures=clip.pictures[:16] + elsewhere.pictures[16:])
    assert checked(cut)[2]["cut"].frames == [16]
    report = checked(replace(cut, poses=np.r_[clip.poses[:16], elsewhere.poses[16:]]))[0]
    assert report.ok and [each.frames for each in report.findings if each.code == "cut"] == [[16]]


def test_a_picture_that_nothing_ties_to_the_rest_is_warned_of(checked, clip, elsewhere):
    report = checked(replace(clip, pictures=[*clip.pictures[:9], elsewhere.pictures[0], *clip.pictures[10:]]))[0]
    assert [(each.code, each.frames) for each in report.findings] == [("no-overlap", [9])]


def test_sparse_depth_is_not_used(checked, walk):
    kept = np.random.default_rng(0).random((180, 240)) < 0.05
    comparison = checked(replace(walk, depth=[z * kept for z in walk.depth]))[1]
    assert (comparison.streams, comparison.verdict) == (("color", "poses"), "agree")


def test_a_model_that_is_folded_between_like_views_is_warned_of(checked, clip):
    poses = np.r_[clip.poses[:12], pyspatial.compose([0, 0, 0, 0.6, 0.8, 0, 0], clip.poses[12:])]
    assert "look-alike-views" in [each.code for each in checked(replace(clip, poses=poses))[0].findings]


def test_a_still_camera_proves_nothing_and_still_poses_fail_a_moving_one(checked, clip):
    still = replace(clip, poses=clip.poses[[0] * 24])
    assert not checked(still)[0].ok
    report, comparison, _ = checked(replace(still, pictures=clip.pictures[:1] * 24))
    assert report.ok and comparison.verdict == "not-measured"


def test_a_real_clip_is_verified_and_fails_with_late_poses(real_data, tmp_path):
    root = shutil.copytree(real_data / "spatialvid", tmp_path / "spatialvid", copy_function=shutil.copyfile)
    folder = next(root.rglob(min(root.rglob("*.mp4")).stem))
    report = pyspatial.check(folder, quick=True)
    assert report.verified and report.comparisons[0].error < 0.3
    np.save(folder / "poses.npy", np.roll(np.load(folder / "poses.npy"), 2, axis=0))
    assert not pyspatial.check(folder, quick=True).ok
