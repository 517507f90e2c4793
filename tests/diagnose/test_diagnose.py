import json
import shutil
from pathlib import Path

import av
import numpy as np
import pytest
import synthetic
from synthetic import INTRINSICS, pose_rows, reads_as, room, store_plainly

import pyspatial as ps
from pyspatial.diagnosis.first_profile import guess_profile


@pytest.mark.parametrize("seed", [*range(11), 1017])
def test_random_conventions_are_found(tmp_path, seed):
    scene = room(seed)
    arguments = synthetic.store_at_random(scene, tmp_path / "data", np.random.default_rng(seed))
    report = ps.diagnose(**arguments, write=tmp_path / "elsewhere" / "found.toml")
    assert report.details["verdict"] == "resolved"
    assert reads_as(ps.open_dataset(tmp_path / "elsewhere" / "found.toml"), scene)
    assert ps.check(tmp_path / "elsewhere" / "found.toml").ok


@pytest.mark.parametrize("form", ["wxyz", "transposed"])
def test_the_printed_numpy_gives_opencv_camera_to_world(tmp_path, form):
    scene, axes = room(1), np.diag([1, -1, 1, 1])[[2, 0, 1, 3]]
    arguments = store_plainly(scene, tmp_path)
    cam_from_world = np.linalg.inv(np.diag([-1, 1, 1, 1]) @ scene.world_from_cam @ axes.T)
    stored = pose_rows(cam_from_world, "wxyz") if form == "wxyz" else cam_from_world.transpose(0, 2, 1).reshape(-1, 16)
    np.savetxt(tmp_path / "poses.txt", stored)
    exec(ps.diagnose(**arguments).details["numpy"], names := {"np": np, "stored": stored})
    found = names["world_from_cam"]
    assert np.allclose(np.linalg.det(found), 1)
    assert np.allclose(np.linalg.inv(found[0]) @ found, np.linalg.inv(scene.world_from_cam[0]) @ scene.world_from_cam)


@pytest.mark.parametrize("seed", range(3))
def test_shuffled_poses_are_inconsistent(tmp_path, cli, seed):
    scene = room(seed)
    np.random.default_rng(seed).shuffle(scene.world_from_cam)
    store_plainly(scene, tmp_path)
    arguments = ["--poses", tmp_path / "poses.txt", "--depth", tmp_path / "depth", "--intrinsics", "100,104,63.5,47.5"]
    outcome = cli("diagnose", *arguments, "--json", "--write", tmp_path / "p.toml")
    assert (outcome.status, outcome.json["verdict"]) == (1, "inconsistent")
    assert not (tmp_path / "p.toml").exists()


def test_pure_rotation_cannot_show_scale(tmp_path):
    report = ps.diagnose(**store_plainly(room(travel=0), tmp_path), write=tmp_path / "p.toml")
    assert report.details["verdict"] == "ambiguous"
    assert "scale" in report.details["open"]
    assert "cannot show scale" in report.findings[0].message
    assert "# OPEN: the data does not settle this" in (tmp_path / "p.toml").read_text()
    assert ps.check(tmp_path / "p.toml").ok


def test_a_still_camera_shows_nothing(tmp_path):
    report = ps.diagnose(**store_plainly(room(travel=0, turn=0), tmp_path), write=tmp_path / "p.toml")
    assert report.details["verdict"] == "ambiguous"
    assert "still" in report.findings[0].message
    assert [finding.code for finding in ps.check(tmp_path / "p.toml").findings] == ["barely-moves"]


def test_conventions_that_differ_by_the_world_frame_alone_are_one(tmp_path):
    # Without turns, every direction of the rotation gives the same cameras.
    scene = room(turn=0)
    scene.world_from_cam = np.linalg.inv(scene.world_from_cam[0]) @ scene.world_from_cam
    report = ps.diagnose(**store_plainly(scene, tmp_path), write=tmp_path / "p.toml")
    assert report.details["verdict"] == "resolved"
    assert reads_as(ps.open_dataset(tmp_path / "p.toml"), scene)


def test_a_lag_in_time_and_a_mark_for_invalid_depth(tmp_path):
    scene = room(2, frames=40)
    stamps_ns = 1_600_000_000_000_000_000 + 40_000_000 * np.arange(40)
    rows = [
        f"{ns - 60_000_000},{','.join(map(str, row))},0,0"
        for ns, row in zip(stamps_ns, pose_rows(scene.world_from_cam), strict=True)
    ]
    (tmp_path / "gt.csv").write_text("\n".join(["Time,x,y,z,qx,qy,qz,qw,a,b", *rows]))
    for ns, z in zip(stamps_ns, scene.depth, strict=True):
        synthetic.save_png(tmp_path / "d" / f"{ns / 1e9:.6f}.png", np.where(np.tri(*z.shape, -70), 60000, 256 * z))
    reading = ps.diagnose(poses=tmp_path / "gt.csv", depth=tmp_path / "d", intrinsics=INTRINSICS).details["reading"]
    assert (reading["depth_scale"], reading["invalid"]) == (256, [60000])
    assert reading["lag_s"] == pytest.approx(-0.06, abs=0.002)


def test_a_captures_bare_files_give_its_three_conventions(repository, tmp_path, cli):
    package = repository / "fixtures" / "capture"
    arguments = [
        "--poses",
        package / "action_camera.json",
        "--depth",
        package / "depth.zip",
        "--intrinsics",
        "174.5653,174.5653,240,135",
    ]
    outcome = cli("diagnose", *arguments, "--json", "--write", tmp_path / "p.toml")
    reading = outcome.json["reading"]
    assert outcome.json["verdict"] == "resolved"
    assert (reading["rotation"], reading["translation"]) == ("cam_from_world", "world_from_cam")
    assert (reading["camera_axes"], reading["left_handed_world"]) == ("right up forward", True)
    assert reading["raster_scale"] == pytest.approx([2 / 3, 2 / 3])
    assert 0.95 < reading["near"] < 1.2
    assert np.allclose(ps.open_dataset(tmp_path / "p.toml").world_from_cam, ps.open_dataset(package).world_from_cam)
    assert "the camera's position in the world" in cli("diagnose", *arguments).stdout


def test_a_dataset_that_departs_from_its_profile_is_told(repository, tmp_path):
    package = shutil.copytree(repository / "fixtures" / "capture", tmp_path / "package")
    assert ps.diagnose(package).findings == []
    rows = json.loads((package / "action_camera_30fps.json").read_text())
    for row in rows:
        row["camera_rotation_quaternion"][3] *= -1
    (package / "action_camera_30fps.json").write_text(json.dumps(rows))
    (package / "systeminfo.json").write_text('{"non_trainable": true}')
    (finding,) = ps.diagnose(package, write=tmp_path / "mended.toml").findings
    assert "camera-to-world" in finding.message
    mended = ps.open_dataset(tmp_path / "mended.toml", inspect_only=True)
    assert (mended.non_trainable, mended.up, mended.profile.pair_gap) == (True, (0, 1, 0), 10)
    assert np.allclose(mended.world_from_cam, ps.open_dataset(repository / "fixtures" / "capture").world_from_cam)


def test_a_profile_of_ones_own_is_not_overwritten(tmp_path):
    arguments = store_plainly(room(frames=4), tmp_path)
    (tmp_path / "mine.toml").write_text("# mine")
    for name in ("mine.toml", "poses.txt"):
        with pytest.raises(ps.InputError, match=name):
            ps.diagnose(**arguments, write=tmp_path / name)


@pytest.mark.parametrize(("seed", "axis"), [(0, 0), (4, 1), (2, 2)])
def test_a_coordinate_negated_in_the_positions_alone_is_found_and_mended(tmp_path, seed, axis):
    arguments = store_plainly(scene := room(seed), tmp_path)
    stored = pose_rows(scene.world_from_cam @ np.diag([1, -1, -1, 1]))
    stored[:, axis] *= -1
    np.savetxt(arguments["poses"], stored)
    details = ps.diagnose(**arguments, write=tmp_path / "p.toml").details
    assert (details["verdict"], details["reading"]["negated_position"]) == ("resolved", "xyz"[axis])
    assert reads_as(ps.open_dataset(tmp_path / "p.toml"), scene)
    exec(details["numpy"], names := {"np": np, "stored": stored})
    assert np.allclose(names["world_from_cam"], scene.world_from_cam)


def test_intrinsics_in_fractions_are_refused(tmp_path):
    with pytest.raises(ps.InputError, match="fractions"):
        ps.diagnose(**store_plainly(room(frames=3), tmp_path) | {"intrinsics": [0.8, 1.1, 0.5, 0.5]})


def test_columns_in_any_order_are_read_by_their_names(tmp_path):
    arguments = store_plainly(scene := room(frames=12), tmp_path)
    rows = np.column_stack([np.arange(12) / 30, pose_rows(scene.world_from_cam)[:, [0, 2, 1, 3, 4, 5, 6]]])
    np.savetxt(arguments["poses"], rows, delimiter=",", header="time,tx,tz,ty,qx,qy,qz,qw", comments="")
    assert ps.diagnose(**arguments, write=tmp_path / "p.toml").details["verdict"] == "resolved"
    assert reads_as(ps.open_dataset(tmp_path / "p.toml"), scene)


def by_name(matrices):
    return dict(sorted((f"frame_{index}.png", matrix) for index, matrix in enumerate(matrices)))


def beside_other_lists(matrices):
    count = len(matrices)
    return {"names": ["a"] * count, "K": [np.eye(3).tolist()] * count, "extrinsics": matrices}


def in_any_order(matrices):
    return {"frames": [{"file_path": name, "transform_matrix": matrix} for name, matrix in by_name(matrices).items()]}


@pytest.mark.parametrize("form", [by_name, beside_other_lists, in_any_order])
def test_poses_as_people_put_them_in_json(tmp_path, form):
    arguments = store_plainly(scene := room(frames=12), tmp_path) | {"poses": tmp_path / "poses.json"}
    arguments["poses"].write_text(json.dumps(form(scene.world_from_cam.tolist())))
    assert ps.diagnose(**arguments, write=tmp_path / "p.toml").details["verdict"] == "resolved"
    assert reads_as(ps.open_dataset(tmp_path / "p.toml"), scene)


def test_a_small_position_is_not_taken_for_part_of_a_quaternion(tmp_path):
    path = room(frames=12, travel=0.1, turn=0.2).world_from_cam
    np.savetxt(tmp_path / "poses.txt", np.roll(pose_rows(np.linalg.inv(path[0]) @ path), 4, axis=1))
    assert guess_profile(str(tmp_path / "poses.txt"), 1).poses.layout == "quaternion position"


def test_times_that_a_spreadsheet_rounded_are_refused_as_such(tmp_path):
    arguments = store_plainly(room(frames=3), tmp_path)
    arguments["poses"].write_text("1.40372E+18,1,2,3,0,0,0,1\n" * 3)
    with pytest.raises(ps.DataError, match="kept as text"):
        ps.diagnose(**arguments)


def test_a_record_that_lacks_its_pose_is_named(tmp_path):
    (tmp_path / "p.json").write_text(json.dumps([{"pose": np.eye(4).tolist()}, {}]))
    with pytest.raises(ps.DataError, match="entry 1"):
        ps.diagnose(poses=tmp_path / "p.json", depth=tmp_path, intrinsics=INTRINSICS)


@pytest.mark.parametrize("option", [{"stride": 5}, {"calibration": "rig.yaml"}])
def test_an_option_that_does_not_apply_is_refused(repository, option):
    with pytest.raises(ps.InputError, match=f"{next(iter(option))}="):
        ps.diagnose(repository / "fixtures" / "capture", **option)


def test_numbers_that_are_no_poses_are_refused(tmp_path):
    arguments = store_plainly(room(frames=4), tmp_path)
    np.savetxt(tmp_path / "poses.txt", np.arange(28).reshape(4, 7))
    with pytest.raises(ps.InputError, match=r"no poses were found in numbers of shape \(4, 7\)"):
        ps.diagnose(**arguments)


OPENCV, C2W, W2C = "right down forward", "world_from_cam", "cam_from_world"
REAL_SETS = {
    "7scenes": ("*.pose.txt", "*.depth.png", (585, 585, 320, 240), (C2W, OPENCV, "z", 1000)),
    "tartanair_v2": ("pose_*.txt", "depth_*/*", (320, 320, 320, 320), (C2W, "forward right down", "z", 1)),
    "replica": ("*/traj.txt", "*/results/depth*", (600, 600, 599.5, 339.5), (C2W, OPENCV, "z", 6553.5)),
    "kornia": ("camera_pose_*", "depth_*", (277.128, 289.706, 160, 120), (W2C, OPENCV, "ray", 1)),
    "tum_fr1_rpy": ("groundtruth.txt", "depth/*", (517.3, 516.5, 318.6, 255.3), (C2W, OPENCV, "z", 5000)),
    "redwood": ("*/trajectory.log", "*/depth/*", (525, 525, 319.5, 239.5), (C2W, OPENCV, "z", 1000)),
    "icl_nuim": ("pose.txt", "depth/*", (481.2, -480, 319.5, 239.5), (C2W, "right up forward", "z", 5000)),
    "gradslam": ("poses.npy", "depths.npy", (120.3, -120, 79.875, 59.875), (C2W, "right up forward", "z", 1)),
}
WEAK = ("tum_fr1_rpy", "redwood", "icl_nuim", "gradslam")


@pytest.mark.parametrize("name", REAL_SETS)
def test_real_sets_get_their_true_reading_or_an_honest_tie(real_data, name):
    poses, depth, intrinsics, (direction, axes, kind, scale) = REAL_SETS[name]
    folder = real_data / "rgbd" / name
    details = ps.diagnose(poses=folder / poses, depth=folder / depth, intrinsics=intrinsics).details
    assert details["verdict"] in (("resolved", "ambiguous") if name in WEAK else ("resolved",))
    readings = [
        (r["rotation"], r["translation"], r["camera_axes"], r["depth_kind"])
        for r in (details["reading"], *details["ties"])
    ]
    assert (direction, direction, axes, kind) in readings
    assert "scale" in details["open"] or details["reading"]["depth_scale"] == scale


@pytest.mark.parametrize("clip", range(3))
def test_real_video_alone_shows_direction_order_and_axes(real_data, tmp_path, clip):
    video = sorted(real_data.glob("spatialvid/**/*.mp4"))[clip]
    (annotations,) = real_data.glob(f"spatialvid/**/{video.stem}")
    intrinsics = np.load(annotations / "intrinsics.npy")[0] * [1280, 720, 1280, 720]
    with av.open(video) as container:
        stride = int(0.2 * container.streams.video[0].average_rate)
    details = ps.diagnose(poses=annotations / "poses.npy", video=video, intrinsics=intrinsics, stride=stride).details
    reading = details["reading"]
    assert details["verdict"] == "resolved"
    assert (reading["rotation"], reading["translation"], reading["quaternion_order"], reading["camera_axes"]) == (
        W2C,
        W2C,
        "xyzw",
        OPENCV,
    )


def test_real_video_with_its_poses_reversed_is_inconsistent(real_data, tmp_path):
    video = min((real_data / "spatialvid").rglob("*.mp4"))
    clip = Path(str(video.with_suffix("")).replace("videos", "annotations"))
    np.save(tmp_path / "poses.npy", np.load(clip / "poses.npy")[::-1])
    stride = ps.scan_poses(clip).collect()["frame"][1]
    intrinsics = np.load(clip / "intrinsics.npy")[0] * [1280, 720, 1280, 720]
    report = ps.diagnose(poses=tmp_path / "poses.npy", video=video, intrinsics=intrinsics, stride=stride)
    assert report.details["verdict"] == "inconsistent"


def test_real_pictures_as_a_glob(real_data):
    folder = real_data / "rgbd" / "tartanair_v2"
    report = ps.diagnose(poses=folder / "pose_lcam_front.txt", video=folder / "image_*" / "*.png", intrinsics=[320] * 4)
    assert (report.details["verdict"], report.details["reading"]["camera_axes"]) == ("resolved", "forward right down")


def seven_scenes_subset(real_data, folder, frames, lag=0):
    source = real_data / "rgbd" / "7scenes"
    shutil.copy(source / "camera-intrinsics.txt", folder)
    for frame in frames:
        shutil.copy(source / f"frame-{frame:06}.depth.png", folder)
        shutil.copy(source / f"frame-{frame + lag:06}.pose.txt", folder / f"frame-{frame:06}.pose.txt")
    return ps.diagnose(folder).details["reading"]


def test_poses_that_fall_short_over_a_few_frames_are_no_new_unit(real_data, tmp_path):
    assert seven_scenes_subset(real_data, tmp_path, range(175, 190))["depth_scale"] == 1000


@pytest.mark.parametrize("lag", [-5, 2, 4])
def test_a_lag_in_real_data_is_not_taken_for_a_scale(real_data, tmp_path, lag):
    reading = seven_scenes_subset(real_data, tmp_path, range(150 + max(-lag, 0), 200 - max(lag, 0)), lag)
    assert (reading["depth_scale"], reading["lag_frames"]) == pytest.approx((1000, -lag), abs=0.5)


def test_zero_matrices_are_lost_poses(tmp_path):
    arguments = store_plainly(scene := room(), tmp_path)
    scene.world_from_cam[[3, 17]] = 0
    np.savetxt(tmp_path / "poses.txt", scene.world_from_cam.reshape(-1, 16))
    assert ps.diagnose(**arguments).details["verdict"] == "resolved"


def test_negative_depth_is_turned(tmp_path):
    arguments = store_plainly(scene := room(), tmp_path)
    np.save(tmp_path / "negative.npy", -scene.depth)
    report = ps.diagnose(**arguments | {"depth": tmp_path / "negative.npy"}, write=tmp_path / "p.toml")
    assert report.details["reading"]["depth_scale"] == -1
    assert reads_as(ps.open_dataset(tmp_path / "p.toml"), scene)


def test_the_flag_above_bare_poses_travels_into_their_profile(tmp_path):
    arguments = store_plainly(room(), tmp_path / "data")
    (poses := Path(arguments["poses"])).write_text("# non_trainable: true\n" + poses.read_text())
    ps.diagnose(**arguments, write=tmp_path / "p.toml")
    assert ps.open_dataset(tmp_path / "p.toml", inspect_only=True).non_trainable
