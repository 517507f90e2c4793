"""Public samples, against what their makers' code makes of them."""

import json
import re

import numpy as np
import pycolmap
import pytest
import scipy.linalg
from numpy.testing import assert_allclose
from PIL import Image

import pyspatial
from pyspatial.geometry.poses import pose_to_matrix


def matrices(dataset):
    return pose_to_matrix(dataset.world_from_cam)


def test_beer_is_the_same_as_colmap_and_as_llff(real_data):
    root = real_data / "scenes/colmap_llff_beer"
    images = sorted(pycolmap.Reconstruction(root / "sparse/0").images.values(), key=lambda image: image.name)
    for path in (root, root / "poses_bounds.npy"):
        dataset = pyspatial.open_dataset(path)
        assert_allclose(
            matrices(dataset)[:, :3], [each.cam_from_world().inverse().matrix() for each in images], atol=1e-9
        )
        assert_allclose(dataset.intrinsics[0], images[0].camera.params[[0, 0, 1, 2]] - [0, 0, 0.5, 0.5])
        assert np.array_equal(dataset[9].color, Image.open(root / "images" / images[9].name))
    assert pyspatial.scan_poses(root).collect()["distortion_model"][0] == "radtan"


def test_monosdf_s_cameras_are_those_of_the_cut_pictures(real_data):
    dataset = pyspatial.open_dataset(root := real_data / "scenes/dtu_monosdf")
    arrays = np.load(root / "cameras.npz")
    assert (len(dataset), len(dataset.trajectory)) == (8, 49)
    for row, frame in enumerate(dataset):
        projection = (arrays[f"world_mat_{row}"].astype(float) @ arrays[f"scale_mat_{row}"])[:3]
        upper, rotation = scipy.linalg.rq(projection[:, :3])
        signs = np.sign(np.diag(upper))
        camera, centre = upper * signs / abs(upper[2, 2]), -np.linalg.solve(projection[:, :3], projection[:, 3])
        assert_allclose(pose_to_matrix(frame.world_from_cam)[:3], np.c_[rotation.T * signs, centre], atol=1e-6)
        # MonoSDF scales about the first pixel's centre, which is a third of a pixel off.
        expected = (camera[[0, 1, 0, 1], [0, 1, 2, 2]] - [0, 0, 200, 0]) * 384 / 1200
        assert_allclose(frame.intrinsics, expected, atol=0.35)


def test_lego_has_the_pictures_that_are_there(real_data):
    dataset = pyspatial.open_dataset(root := real_data / "scenes/nerf_lego")
    document = json.loads((root / "transforms_train.json").read_text())
    frames = {frame["file_path"]: frame["transform_matrix"] for frame in document["frames"]}
    names = [dataset.trajectory.image[frame] for frame in dataset.frame]
    assert [root / f"{name}.png" for name in names] == list(map(type(root), dataset.color_stream.store.paths))
    assert_allclose(matrices(dataset) * [1, -1, -1, 1], [frames[name] for name in names], atol=1e-5)
    assert (len(dataset), dataset.intrinsics[0, 0]) == (50, pytest.approx(100 / np.tan(document["camera_angle_x"] / 2)))


def test_mvsnet(real_data):
    dataset = pyspatial.open_dataset(root := real_data / "scenes/mvs")
    extrinsic = np.loadtxt(root / "cams/00000002_cam.txt", skiprows=1, max_rows=4)
    assert_allclose(matrices(dataset)[2] @ extrinsic, np.eye(4), atol=1e-9)
    assert dataset[2].color.shape == (1591, 2400, 3)


@pytest.mark.parametrize("name", ["pi3_room", "blender/free", "blender/zoom", "blender/sky_dolly"])
def test_depth_agrees_with_the_poses(real_data, name):
    report = pyspatial.check(real_data / "scenes" / name, quick=True, skip=["color"])
    assert report.ok
    assert report.metrics["consistency"] < 0.005


def test_realestate10k_s_rows_are_its_videos_frames(real_data):
    for path in sorted((real_data / "scenes/realestate10k/pose_files").iterdir()):
        dataset = pyspatial.open_dataset(path)
        assert (dataset.color_rows.tolist(), dataset.size) == (list(range(16)), (384, 256))


def test_recammaster_s_relative_poses(real_data, tmp_path):
    document = json.loads((path := real_data / "traj/cameras/recammaster.json").read_text())
    stored = np.array([re.findall(r"[^][ ]+", document[f"frame{n}"]["cam07"]) for n in range(81)], float)
    theirs = stored.reshape(-1, 4, 4).transpose(0, 2, 1)[:, :, [1, 2, 0, 3]] * [1, -1, 1, 1]
    theirs[:, :3, 3] /= 100
    pyspatial.convert(path, tmp_path / "poses.txt", to="tum", topics=["cam07"])
    ours = matrices(pyspatial.open_dataset(tmp_path / "poses.txt"))
    assert_allclose(np.linalg.inv(ours[0]) @ ours, np.linalg.inv(theirs[0]) @ theirs, atol=1e-5)


def test_bop(real_data):
    dataset = pyspatial.open_dataset(path := real_data / "traj/cameras/bop_scene_camera.json")
    camera = json.loads(path.read_text())["10"]
    cam_from_world = np.c_[np.reshape(camera["cam_R_w2c"], (3, 3)), camera["cam_t_w2c"]]
    assert_allclose(cam_from_world @ matrices(dataset)[10], np.eye(3, 4), atol=1e-3)
    assert_allclose(dataset.intrinsics[10], np.take(camera["cam_K"], [0, 4, 2, 5]))


def test_bare_stacks(real_data):
    dataset = pyspatial.open_dataset(root := real_data / "traj/cameras/lingbot")
    assert_allclose(matrices(dataset), np.load(root / "poses.npy"), atol=1e-3)
    assert_allclose(dataset.intrinsics, np.load(root / "intrinsics.npy"))
    assert pyspatial.score(root.parent / "fast3r_gt_poses.npy", root.parent / "fast3r_poses.npy").metrics["pairs"] == 5
