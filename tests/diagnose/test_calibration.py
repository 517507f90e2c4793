"""Faults of calibration, from files to a profile that undoes them; and what `check` says of the same files."""

import json
import shutil

import cv2
import numpy as np
import OpenEXR
import pytest
from scipy.spatial.transform import Rotation
from synthetic import INTRINSICS, SIZE, Scene, pose_rows, reads_as, room, store_plainly

import pyspatial as ps
from benchmarks import random_conventions
from pyspatial.diagnosis import corrections

PROFILE = """
poses = {path = "poses.txt", layout = "position quaternion"}
depth = {path = "depth/*.png", scale = 1000}
intrinsics = {values = [100, 104, 63.5, 47.5]}
"""
HOLOLENS = np.array([495.57, 495.48, 269.5, 169.19])


def as_dataset(scene, folder):
    store_plainly(scene, folder)
    (folder / "profile.toml").write_text(PROFILE)
    return folder


def codes(report):
    return {finding.code: finding for finding in report.findings}


def mount(degrees, position):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_rotvec(degrees, degrees=True).as_matrix(), position
    return matrix


@pytest.mark.parametrize("seed", range(4))
def test_random_mixtures_are_restored(tmp_path, seed):
    assert random_conventions.outcome(seed, tmp_path, None)[0] == "restored"


@pytest.mark.parametrize("seed", [1038, 1278, 1352])
def test_a_gross_fault_that_gains_little_beside_the_noise_is_not_left_in(tmp_path, seed):
    result, is_covered, _ = random_conventions.outcome(seed, tmp_path, None)
    assert result == "restored" and all(is_covered)


def test_a_turned_mount_does_not_hide_a_shifted_centre(real_data, tmp_path):
    result, is_covered, faults = random_conventions.outcome(1165, tmp_path, real_data)
    assert (result, faults) == ("restored", ["mount", "centre", "resolved"]) and all(is_covered)


def test_intrinsics_are_measured_where_none_are_given(tmp_path, cli):
    store_plainly(scene := room(), tmp_path)
    outcome = cli(
        "diagnose", "--poses", tmp_path / "poses.txt", "--depth", tmp_path / "depth", "--write", tmp_path / "p.toml"
    )
    assert "a focal length of" in outcome.stdout
    dataset = ps.open_dataset(tmp_path / "p.toml")
    assert reads_as(dataset, scene)
    assert dataset.intrinsics[0] == pytest.approx(INTRINSICS, rel=0.003)


def test_a_focal_length_that_the_motion_cannot_show_is_left_open(tmp_path):
    scene = room(turn=0)
    scene.world_from_cam = scene.world_from_cam[0] @ np.array([mount([0, 0, 0], [0, 0, 0.02 * i]) for i in range(30)])
    scene.depth = np.array([np.full(SIZE[::-1], 3 - 0.02 * i) for i in range(30)])
    details = ps.diagnose(**store_plainly(scene, tmp_path) | {"intrinsics": None}, write=tmp_path / "p.toml").details
    assert "focal" in details["open"]
    with pytest.raises(ps.InputError, match="intrinsics"):
        ps.open_dataset(tmp_path / "p.toml")
    assert "centre" in details["unseen"]


def test_a_lone_fault_is_fitted_though_its_gain_is_foretold_too_small(tmp_path, monkeypatch):
    predict = corrections._Selection._predict

    def understated(selection, state):
        costs, guesses = predict(selection, state)
        return costs / 1000, guesses

    monkeypatch.setattr(corrections._Selection, "_predict", understated)
    (as_dataset(room(), tmp_path) / "profile.toml").write_text(PROFILE.replace("104", "108"))
    message = codes(ps.check(tmp_path))["wrong-intrinsics"].message
    assert float(message.split("fy ")[1].split()[0]) == pytest.approx(104, abs=0.5)


def test_a_mount_is_saved_on_top_of_a_stated_one_and_check_agrees(tmp_path):
    scene, stated = room(), mount([0, 90, 0], [0.1, 0, 0])
    as_dataset(
        Scene(scene.world_from_cam @ np.linalg.inv(stated @ mount([4, 0, -3], [0, 0.1, 0])), scene.depth), tmp_path
    )
    key = f'"position quaternion", cam_from_body = {pose_rows(np.linalg.inv(stated)[None])[0].tolist()}'
    (tmp_path / "profile.toml").write_text(PROFILE.replace('"position quaternion"', key))
    finding = codes(ps.check(tmp_path))["wrong-mount"]
    assert (finding.severity, finding.cause) == ("error", "mount")
    report = ps.diagnose(tmp_path, write=tmp_path / "p.toml")
    assert report.details["reading"]["words"]["mount"].split("; ")[0] in finding.message
    assert reads_as(ps.open_dataset(tmp_path / "p.toml"), scene)
    assert ps.check(tmp_path / "p.toml").verified
    exec(report.details["numpy"], names := {"np": np, "stored": np.loadtxt(tmp_path / "poses.txt")})
    assert np.allclose(names["world_from_cam"], scene.world_from_cam, atol=2e-3)


def test_a_z_buffer_gives_linear_depth(tmp_path):
    arguments, near, far = store_plainly(scene := room(), tmp_path), 0.1, 20
    np.save(tmp_path / "z.npy", np.float32((1 - near / scene.depth) / (1 - near / far)))
    report = ps.diagnose(**arguments | {"depth": tmp_path / "z.npy"}, write=tmp_path / "p.toml")
    assert "z-buffer" in report.details["reading"]["words"]["encoding"]
    assert np.allclose(ps.open_dataset(tmp_path / "p.toml").depth(5), scene.depth[5], rtol=0.003)
    assert ps.check(tmp_path / "p.toml").verified


def test_the_channel_of_an_exr_is_chosen(tmp_path):
    arguments = store_plainly(scene := room(frames=8), tmp_path) | {"depth": tmp_path / "*.exr"}
    for index, z in enumerate(np.float32(scene.depth)):
        OpenEXR.File({}, {"id": z * 0 + index, "range": z}).write(str(tmp_path / f"{index}.exr"))
    ps.diagnose(**arguments, channel="range", write=tmp_path / "p.toml")
    assert reads_as(ps.open_dataset(tmp_path / "p.toml"), scene)


def test_depth_is_moved_through_a_fisheye(tmp_path):
    scene, matrix, lens = room(), np.array([[100, 0, 63.5], [0, 104, 47.5], [0, 0, 1]]), np.array([0.05, 0, 0, 0])
    pixels = np.float32(np.indices(SIZE).T.reshape(-1, 1, 2))
    source = cv2.fisheye.undistortPoints(pixels, matrix, lens, P=matrix).reshape(*SIZE[::-1], 2)
    maps = [np.nan_to_num(cv2.remap(z, source, None, cv2.INTER_LINEAR, borderValue=np.nan)) for z in scene.depth]
    as_dataset(Scene(scene.world_from_cam, maps), tmp_path)
    stated = PROFILE.replace("47.5]", '47.5], model = "kannala_brandt", distortion = [0.05]').replace("[100,", "[110,")
    (tmp_path / "profile.toml").write_text(stated)
    measured = ps.diagnose(tmp_path).details["reading"]["calibration"]
    assert {name: each["value"] for name, each in measured.items()} == {"fx": pytest.approx([100], rel=0.003)}


@pytest.mark.parametrize("lag", [2, -2])
def test_a_lag_that_begins_part_way_is_found_to_the_frame(tmp_path, lag):
    scene, rows = room(frames=60), np.arange(60)
    as_dataset(Scene(scene.world_from_cam[np.where(rows < 25, rows, rows - lag).clip(max=59)], scene.depth), tmp_path)
    assert codes(ps.check(tmp_path))["depth-lag"].cause == "lag"
    assert ps.diagnose(tmp_path, write=tmp_path / "p.toml").details["verdict"] == "resolved"
    dataset = ps.open_dataset(tmp_path / "p.toml")
    assert len(dataset) >= 58
    assert np.allclose(dataset.world_from_cam[:-2, :3], scene.world_from_cam[dataset.frame[:-2], :3, 3])


def test_a_clock_that_drifts_is_saved(tmp_path):
    scene, rows = room(frames=60), np.arange(60)
    stored = ps.interpolate_poses(rows * 1000, pose_rows(scene.world_from_cam), rows * 960)
    as_dataset(Scene(ps.pose_to_matrix(stored), scene.depth), tmp_path)
    ps.diagnose(tmp_path, write=tmp_path / "p.toml")
    dataset = ps.open_dataset(tmp_path / "p.toml")
    assert np.allclose(dataset.world_from_cam[:, :3], scene.world_from_cam[dataset.frame, :3, 3], atol=0.02)


def test_flickering_depth_under_a_still_camera_is_a_flaw_that_can_be_accepted(tmp_path):
    scene = room(travel=0, turn=0)
    scene.depth *= np.random.default_rng(0).normal(1, 0.015, (30, 1, 1))
    report = ps.check(as_dataset(scene, tmp_path))
    assert report.ok
    assert codes(report)["depth-scale-varies"].severity == "warning"
    assert codes(ps.check(tmp_path, tolerance=0.08))["depth-scale-varies"].severity == "info"


def test_positions_that_are_all_zero_are_an_error_unless_the_camera_only_turns(tmp_path):
    assert ps.check(as_dataset(room(travel=0), tmp_path / "turns")).ok
    scene = room(travel=0.3)
    scene.world_from_cam[:, :3, 3] = 0
    assert codes(ps.check(as_dataset(scene, tmp_path / "zero")))["no-travel"].severity == "error"


def test_a_clipped_range_is_told_and_a_renderers_background_is_set_aside(tmp_path):
    scene = room()
    edge = round(float(np.quantile(scene.depth, 0.8)), 3)
    report = ps.check(as_dataset(Scene(scene.world_from_cam, np.minimum(scene.depth, edge)), tmp_path))
    assert list(codes(report)) == ["unmarked-background"]
    (tmp_path / "profile.toml").write_text(PROFILE.replace('"depth/*.png", scale = 1000', '"z.npy"'))
    for background, is_sky in ((1e10, True), (51 * edge, True), (30 * np.quantile(scene.depth[0], 0.5), False)):
        np.save(
            tmp_path / "z.npy",
            np.float32(np.where(scene.depth > np.quantile(scene.depth[0], 0.5), background, scene.depth)),
        )
        assert np.isnan(ps.open_dataset(tmp_path).depth(0)).any() == is_sky


@pytest.mark.parametrize(("share", "code"), [(0.6, "changing-view"), (0.95, "bad-stretch")])
def test_the_static_part_of_the_view_decides(tmp_path, share, code):
    scene = room(frames=40)
    for frame in range(18, 22):
        covered = np.random.default_rng(0).random((6, 8)).repeat(16, axis=0).repeat(16, axis=1) < share
        scene.depth[frame][covered] = 1 + 0.2 * (frame % 2)
    assert list(codes(ps.check(as_dataset(scene, tmp_path)))) == [code]


def test_views_in_no_order_are_paired_by_overlap(tmp_path):
    scene, order = room(frames=40, turn=3), np.random.default_rng(0).permutation(40)
    shuffled = Scene(scene.world_from_cam[order], scene.depth[order])
    assert ps.check(as_dataset(shuffled, tmp_path)).verified
    assert ps.diagnose(tmp_path).details["verdict"] == "resolved"
    shuffled.world_from_cam[7, :3, 3] += 0.3
    assert codes(ps.check(as_dataset(shuffled, tmp_path)))["bad-stretch"].frames == [7]


FAULTS = {
    "focal": ([1.1, 1.1, 1, 1], np.eye(4)),
    "fy": ([1, 1.12, 1, 1], np.eye(4)),
    "centre": ([1, 1, 1.1, 1.1], np.eye(4)),
    "mount": ([1, 1, 1, 1], mount([0, 5, 0], [0.05, 0, 0])),
}


def accuracy(folder, world_from_cam, depth, intrinsics, fault):
    """How far the found focal lengths, centre, and mount's rotation and position are from the truth."""
    factors, body_from_cam = FAULTS[fault]
    np.save(folder / "poses.npy", world_from_cam @ np.linalg.inv(body_from_cam))
    ps.diagnose(poses=folder / "poses.npy", depth=depth, intrinsics=intrinsics * factors, write=folder / "p.toml")
    dataset = ps.open_dataset(folder / "p.toml")
    off, found = np.linalg.inv(world_from_cam[0]) @ ps.pose_to_matrix(dataset.world_from_cam[0]), dataset.intrinsics[0]
    degrees = np.degrees(Rotation.from_matrix(off[:3, :3]).magnitude())
    return abs(found / intrinsics - 1)[:2].max(), abs(found - intrinsics)[2:].max(), degrees, np.linalg.norm(off[:3, 3])


@pytest.mark.parametrize("fault", FAULTS)
def test_accuracy_on_a_real_headset(real_data, tmp_path, fault):
    folder = real_data / "scenes" / "hololens"
    poses = np.loadtxt(folder / "poses.txt").reshape(-1, 4, 4)
    assert np.less(accuracy(tmp_path, poses, folder / "depth", HOLOLENS, fault), [0.01, 3, 0.5, 0.02]).all()


@pytest.mark.parametrize("fault", FAULTS)
def test_accuracy_on_rendered_frames(real_data, tmp_path, fault):
    dataset = ps.open_dataset(real_data / "scenes" / "blender" / "free")
    np.save(tmp_path / "z.npy", [frame.depth for frame in dataset])
    poses = ps.pose_to_matrix(dataset.world_from_cam)
    assert np.less(
        accuracy(tmp_path, poses, tmp_path / "z.npy", dataset.intrinsics[0], fault), [0.003, 1, 0.1, 0.01]
    ).all()


@pytest.mark.parametrize("name", ["7scenes", "tum_fr1_rpy", "redwood"])
def test_weak_sound_sets_are_left_as_they_are(real_data, name):
    options = {"intrinsics": (517.3, 516.5, 318.6, 255.3)} if name == "tum_fr1_rpy" else {}
    report = ps.diagnose(real_data / "rgbd" / name, **options)
    assert report.details["reading"]["calibration"] == {}
    assert {*codes(report)} <= {"ambiguous"}
    assert {*codes(ps.check(real_data / "rgbd" / name, skip=["color"], **options))} <= {"missing-depth"}


def seven_scenes(real_data, folder, change):
    for path in (real_data / "rgbd" / "7scenes").glob("*.depth.png"):
        cv2.imwrite(str(folder / path.name), change(cv2.imread(str(path), -1)), [cv2.IMWRITE_PNG_COMPRESSION, 1])
    poses = real_data / "rgbd" / "7scenes" / "*.pose.txt"
    return ps.diagnose(poses=poses, depth=folder / "*.png", intrinsics=(585, 585, 320, 240))


def test_a_weak_set_that_was_cut_square_gets_its_centre_and_no_new_scale(real_data, tmp_path):
    best = seven_scenes(real_data, tmp_path, lambda z: z[:, 80:560]).details["reading"]
    assert (best["depth_scale"], best["intrinsics"]) == (1000, pytest.approx([585, 585, 240, 240], abs=10))


def test_a_weak_sets_scale_is_doubted_and_not_changed(real_data, tmp_path):
    report = seven_scenes(real_data, tmp_path, lambda z: np.where(z < 20_000, z * 1.2, 0).astype(np.uint16))
    assert "doubtful-scale" in codes(report)
    assert (report.details["open"], report.details["reading"]["depth_scale"]) == (["scale"], 1000)


def test_a_sideways_track_cannot_tell_opencv_from_opengl(real_data):
    folder = real_data / "scenes" / "blender" / "truck"
    assert "axes" in ps.diagnose(poses=folder / "transforms.json", depth=folder / "depth", channel="R").details["open"]


def test_poses_moved_under_a_wide_sky_are_found_and_called_no_lag(real_data, tmp_path):
    folder = shutil.copytree(
        real_data / "scenes" / "blender" / "sky_dolly", tmp_path / "s", copy_function=shutil.copyfile
    )
    document = json.loads((folder / "transforms.json").read_text())
    for frame in document["frames"][11:14]:
        frame["transform_matrix"][0][3] += 0.3
    (folder / "transforms.json").write_text(json.dumps(document))
    report = ps.check(folder, skip=["color"])
    assert "bad-stretch" in codes(report)
    assert not any(finding.cause for finding in report.findings)


def hololens(real_data, folder, depth=None, color=None):
    source = real_data / "scenes" / "hololens"
    for name, change in (("depth", depth), ("images", color)):
        (folder / name).mkdir()
        for index, path in enumerate(sorted((source / name).iterdir())[:20]):
            out = folder / name / f"{index}.png"
            cv2.imwrite(str(out), change(cv2.imread(str(path), -1))) if change else shutil.copyfile(path, out)
    np.savetxt(folder / "poses.txt", np.loadtxt(source / "poses.txt")[:20])
    files = {"poses": folder / "poses.txt", "depth": folder / "depth", "video": folder / "images"}
    return ps.diagnose(**files, intrinsics=HOLOLENS, write=folder / "p.toml")


def test_colour_tells_rows_stored_bottom_first_from_a_left_handed_world(real_data, tmp_path):
    best = hololens(real_data, tmp_path, depth=lambda z: z[::-1]).details["reading"]
    assert ("rows" in best["words"], best["left_handed_world"], best["calibration"]) == (True, False, {})
    assert ps.check(tmp_path / "p.toml").verified


def test_colours_own_camera_is_saved(real_data, tmp_path):
    zoom = np.array([[1.1, 0, -0.1 * HOLOLENS[2] + 12], [0, 1.1, -0.1 * HOLOLENS[3]]])
    hololens(real_data, tmp_path, color=lambda rgb: cv2.warpAffine(rgb, zoom, rgb.shape[1::-1]))
    dataset = ps.open_dataset(tmp_path / "p.toml")
    found = dataset.cameras_of(dataset.color_stream).intrinsics[0]
    assert found == pytest.approx(HOLOLENS * [1.1, 1.1, 1, 1] + [0, 0, 12, 0], abs=6)
    assert "wrong-color-camera" not in codes(ps.check(tmp_path / "p.toml"))


def test_pictures_alone_give_the_focal_length_and_a_lag(real_data, tmp_path):
    folder = real_data / "scenes" / "hololens"
    np.savetxt(tmp_path / "poses.txt", np.roll(np.loadtxt(folder / "poses.txt"), 1, axis=0))
    ps.diagnose(poses=tmp_path / "poses.txt", video=folder / "images", write=tmp_path / "p.toml")
    dataset = ps.open_dataset(tmp_path / "p.toml")
    assert dataset.profile.colour.lag_frames == 1
    assert dataset.intrinsics[0, 0] == pytest.approx(HOLOLENS[0], rel=0.03)
