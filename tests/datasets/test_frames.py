"""One dataset for every layout: pictures, frames without depth, sequences, and what a profile can state."""

import json
import pickle
import shutil
import subprocess
import sys

import av
import numpy as np
import pytest
import synthetic
from PIL import Image
from scipy.spatial.transform import Rotation
from synthetic import INTRINSICS, pose_rows

import pyspatial as ps

PROFILE = f"""
[poses]
path = "poses.txt"
{{poses}}
[depth]
path = "depth/*.png"
scale = 1000
[intrinsics]
values = {INTRINSICS.tolist()}
{{intrinsics}}
[colour]
path = "rgb/*.png"
{{colour}}
"""
MOUNT = np.r_[0.1, -0.2, 0.05, Rotation.from_rotvec([0.3, -0.1, 0.5]).as_quat()]


@pytest.fixture(scope="module")
def scene():
    return synthetic.room(frames=6)


@pytest.fixture
def described(scene, tmp_path):
    """The room, with picture i in grey level i at twice the depth's size, under a profile with further lines."""
    synthetic.store_plainly(scene, tmp_path)
    (tmp_path / "rgb").mkdir()
    for index in range(len(scene.depth)):
        Image.new("RGB", (256, 192), (index,) * 3).save(tmp_path / f"rgb/{index}.png")

    def describe(poses="", intrinsics="", colour=""):
        (tmp_path / "profile.toml").write_text(PROFILE.format(poses=poses, intrinsics=intrinsics, colour=colour))
        return tmp_path

    return describe


def as_matrix(pose):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_quat(pose[3:]).as_matrix(), pose[:3]
    return matrix


def test_a_picture_has_intrinsics_for_its_own_raster(described):
    frame = ps.open_dataset(described())[4]
    assert (frame.color.shape, frame.color.dtype, frame.color[0, 0, 0]) == ((192, 256, 3), np.uint8, 4)
    assert frame.color_intrinsics.tolist() == [200, 208, 127.5, 95.5]
    assert np.array_equal(frame.world_from_color, frame.world_from_cam)


def test_listed_pictures_go_by_their_numbers_where_the_depth_does(described):
    root = described(colour='index = "rgb.txt"')
    (root / "rgb.txt").write_text("".join(f"{1.4e9 + index / 30:.3f} rgb/{index}.png\n" for index in (1, 3, 4)))
    assert [None if frame.color is None else frame.color[0, 0, 0] for frame in ps.open_dataset(root)][2:5] == [
        None,
        3,
        4,
    ]


def test_a_picture_is_read_only_when_it_is_asked_for(described):
    root = described()
    (root / "rgb/2.png").write_bytes(b"")
    (root / "rgb/3.png").unlink()
    dataset = ps.open_dataset(root)
    broken, absent = pickle.loads(pickle.dumps((dataset[2], dataset[3])))
    assert broken.depth.shape == (96, 128) and absent.color is None and absent.color_intrinsics is None
    with pytest.raises(ps.InputError, match=r"2\.png: cannot be read"):
        _ = broken.color


def test_a_captures_picture_is_its_video_frame(repository):
    frame = ps.open_dataset(repository / "fixtures/capture")[7]
    with av.open(repository / "fixtures/capture/video.mp4") as video:
        pictures = [each.to_ndarray(format="rgb24").astype(int) for each in video.decode(video=0)]
    assert np.argmin([abs(picture - frame.color).mean() for picture in pictures]) == frame.frame == 14
    stored = json.loads((repository / "fixtures/capture/action_camera_30fps.json").read_text())[14]
    np.testing.assert_allclose(frame.color_intrinsics, list(stored["camera_intrinsics"].values()))


def test_colour_may_have_a_camera_and_a_clock_of_its_own(described, scene):
    own = f"lag_frames = 2\ncolor_from_depth = {MOUNT.tolist()}\nintrinsics = {{values = [180, 180, 120, 90]}}"
    dataset = ps.open_dataset(described(colour=own))
    assert [None if frame.color is None else frame.color[0, 0, 0] for frame in dataset] == [None, None, 0, 1, 2, 3]
    assert dataset[3].color_intrinsics.tolist() == [180, 180, 120, 90]
    expected = scene.world_from_cam[3] @ np.linalg.inv(as_matrix(MOUNT))
    np.testing.assert_allclose(as_matrix(dataset[3].world_from_color), expected, atol=1e-12)


def test_a_mount_turns_a_bodys_poses_into_the_cameras(described, scene):
    root = described(poses=f"cam_from_body = {MOUNT.tolist()}", intrinsics="distortion = [-0.1, 0.02]")
    np.savetxt(root / "poses.txt", pose_rows(scene.world_from_cam @ as_matrix(MOUNT)))
    dataset = ps.open_dataset(root)
    np.testing.assert_allclose(ps.pose_to_matrix(dataset.world_from_cam), scene.world_from_cam, atol=1e-12)
    assert dataset.cameras.at(0).distortion == dataset[0].color_camera.distortion == (-0.1, 0.02, 0, 0, 0)


def test_without_depth_the_pictures_are_the_frames(described):
    shutil.rmtree((root := described()) / "depth")
    (root / "rgb/0.png").unlink()
    dataset = ps.open_dataset(root)
    assert [(frame.frame, frame.depth, frame.color[0, 0, 0]) for frame in dataset] == [
        (i, None, i) for i in range(1, 6)
    ]
    # Its intrinsics, which no depth map gives a raster to, reach what is made from it.
    ps.convert(root, (out := root.with_name(f"{root.name}-out")) / "transforms.json", "nerfstudio")
    assert [json.loads((out / "transforms.json").read_text())[key] for key in ("fl_x", "w")] == [100, 256]


def test_a_clip_without_depth_has_a_frame_for_each_pose(real_data):
    video = next((real_data / "spatialvid").rglob("*.mp4"))
    clip = next((real_data / "spatialvid").rglob(video.stem))
    dataset, fractions = ps.open_dataset(clip), np.load(clip / "intrinsics.npy")
    assert len(dataset) == len(fractions)
    frame = dataset[1]
    assert (frame.depth, frame.color.shape, frame.dynamic_mask.shape) == (None, (720, 1280, 3), (720, 1280))
    np.testing.assert_allclose(frame.color_intrinsics, fractions[1] * [1280, 720, 1280, 720] - [0, 0, 0.5, 0.5], 1e-6)


def test_spatialvids_depth_is_a_cut_of_the_frame(real_data, tmp_path):
    import zipfile

    import OpenEXR

    source = next((real_data / "spatialvid").rglob("dyn_masks.npz")).parent
    clip = shutil.copytree(source, tmp_path / "annotations/group_0001" / source.name)
    shutil.copy(next((real_data / "spatialvid").rglob("*metadata.csv")), tmp_path)
    OpenEXR.File({}, {"Z": np.ones((328, 584), np.float16)}).write(str(tmp_path / "z.exr"))
    (tmp_path / "depths/group_0001").mkdir(parents=True)
    with zipfile.ZipFile(tmp_path / f"depths/group_0001/{clip.name}.zip", "w") as archive:
        archive.write(tmp_path / "z.exr", "00000.exr")
    frame, fractions = ps.open_dataset(clip)[0], np.load(clip / "intrinsics.npy")[0]
    np.testing.assert_allclose(frame.intrinsics, fractions * [591, 332, 591, 332] - [0, 0, 0.5, 0.5], 1e-6)
    assert frame.dynamic_mask.shape == frame.depth.shape


def test_7_scenes_colour_has_its_own_camera_and_3dmatchs_other_sets_do_not(real_data, tmp_path):
    assert ps.open_dataset(real_data / "rgbd/7scenes")[0].color_intrinsics.tolist() == [525, 525, 320, 240]
    for path in (real_data / "rgbd/7scenes").glob("frame-000150.*"):
        shutil.copy(path, tmp_path)
    np.savetxt(tmp_path / "camera-intrinsics.txt", [[570.3, 0, 320], [0, 570.3, 240], [0, 0, 1]])
    assert ps.open_dataset(tmp_path)[0].color_intrinsics.tolist() == [570.3, 570.3, 320, 240]


def test_the_table_of_frames_joins_the_streams(described):
    (root := described()).joinpath("rgb/1.png").unlink()
    dataset = ps.open_dataset(root)
    table = dataset.frames().collect()
    assert table.select("frame", "depth_row", "color_row").rows()[:3] == [(0, 0, 0), (1, 1, None), (2, 2, 1)]
    assert np.array_equal(table["world_from_cam"].to_numpy(), dataset.world_from_cam)
    assert table.select("fx", "width").row(0) == (100, 128)


def test_opening_and_indexing_need_no_polars(repository):
    script = "import sys, pyspatial; pyspatial.open_dataset(sys.argv[1])[0].color; sys.exit('polars' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script, repository / "fixtures/capture"]).returncode == 0


@pytest.fixture
def euroc(repository, tmp_path):
    """An ASL tree whose IMU stands still at the origin."""
    ps.convert(repository / "fixtures/stereo_raw", tmp_path / "tree", "asl")
    stamps = ps.scan_imu(tmp_path / "tree").collect()["timestamp_ns"]
    (truth := tmp_path / "tree/mav0/state_groundtruth_estimate0").mkdir()
    (truth / "data.csv").write_text("".join(f"{stamp},0,0,0,1,0,0,0\n" for stamp in stamps))
    chain = json.loads((repository / "fixtures/stereo_raw/sequence.json").read_text())["rig"]["camchain"]
    return tmp_path / "tree", np.linalg.inv(chain["cam0"]["T_cam_imu"])


def test_a_sequence_gives_its_first_cameras_poses(euroc, tmp_path):
    tree, imu_from_cam = euroc
    dataset, pairs = ps.open_dataset(tree), ps.scan_stereo(tree).collect()
    assert list(dataset.streams) == ["cam0", "cam1", "imu0"]
    assert dataset.timestamp_ns.tolist() == pairs["timestamp_ns"].to_list()
    assert np.array_equal(dataset[2].color[..., 0], np.asarray(Image.open(pairs["left_path"][2]).convert("L")))
    camera, body = (ps.scan_poses(tree, body=body).collect()["world_from_cam"][0].to_numpy() for body in (False, True))
    for pose, expected in ((dataset[2].world_from_cam, imu_from_cam), (camera, imu_from_cam), (body, np.eye(4))):
        np.testing.assert_allclose(as_matrix(pose), expected, atol=1e-6)

    assert ps.scan_poses(tree, "euroc").collect().equals(ps.scan_poses(tree).collect())

    ps.build_controls(tree, tmp_path / "cases", moves=["boom_up"])
    poses = ps.scan_controls(tmp_path / "cases").collect()["world_from_cam"].to_numpy()
    np.testing.assert_allclose(poses[-1, :3] - poses[0, :3], imu_from_cam[:3, :3] @ [0, -0.1, 0], atol=1e-6)


def test_a_sequence_gives_controls_with_videos(euroc, tmp_path):
    assert ps.build_controls(euroc[0], tmp_path / "x", moves=["static"], frames=2, videos=True).ok
    targets = ps.scan_controls(tmp_path / "x").collect()["world_from_cam"].to_numpy()
    expected = ps.open_dataset(euroc[0]).world_from_cam[[0, -1]]
    np.testing.assert_allclose(ps.pose_to_matrix(targets), ps.pose_to_matrix(expected), atol=1e-12)


def test_a_bodys_poses_are_never_taken_for_the_cameras(euroc, tmp_path):
    for path in euroc[0].rglob("sensor.yaml"):
        path.unlink()
    dataset = ps.open_dataset(euroc[0])
    assert len(dataset) and dataset[0].world_from_cam is None and len(dataset.body_trajectory)
    assert [finding.code for finding in ps.build_controls(euroc[0], tmp_path / "x").findings] == ["missing-calibration"]


def test_a_rigs_cameras_are_not_one_path(tmp_path):
    rows = [(camera, frame) for frame in range(3) for camera in range(2)]
    lines = (
        f"{i + 1} 1 0 0 0 {9 * camera} 0 {frame} 1 cam{camera}/{frame}.png\n\n"
        for i, (camera, frame) in enumerate(rows)
    )
    (model := tmp_path / "model").mkdir()
    (model / "images.txt").write_text("".join(lines))
    lengths = ps.scan_poses(model).group_by("rig_camera").agg(length=ps.expr.path_length()).sort("rig_camera")
    assert lengths.collect().rows() == [("cam0", 2), ("cam1", 2)]
    assert ps.convert(model, tmp_path / "all.parquet", "parquet").metrics["path_length"] == 2
    with pytest.raises(ps.InputError, match="cam0, cam1"):
        ps.convert(model, tmp_path / "one.txt", "tum")


@pytest.mark.parametrize("name", ["wai", "stereo_raw", "capture"])
def test_a_frames_picture_can_be_changed_in_place(repository, name):
    dataset = ps.open_dataset(repository / "fixtures" / name)
    dataset[0].color[:] = 0
    assert dataset[0].color.any()
