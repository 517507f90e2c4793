"""What is no item, what is several, and what a profile makes one."""

import json
import re
import shlex
import shutil

import numpy as np
import pytest
from layouts import makers
from layouts.makers import COUNT, K, truth
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation
from synthetic import INTRINSICS, SIZE, room, store_plainly

import pyspatial
from pyspatial import DataError, InputError
from pyspatial.batch import check_many
from pyspatial.geometry.poses import pose_to_matrix


def test_an_unknown_folder_s_command_makes_it_open(tmp_path, cli):
    store_plainly(room(frames=12), root := tmp_path / "my scene")
    np.savetxt(root / "K.txt", K)
    (root / "notes.txt").write_text("Taken on a Tuesday.")
    with pytest.raises(InputError, match=r"holds depth/\*.png \(12 files\), K.txt, notes.txt, poses.txt") as error:
        pyspatial.open_dataset(root)
    assert cli(*shlex.split(re.search("`pyspatial (.*)`", str(error.value))[1])).status == 0
    assert len(pyspatial.open_dataset(root)) == 12


def test_a_folder_of_items_names_them(tmp_path):
    for name in ("a", "b"):
        makers.vipe(tmp_path / "out", name)
    with pytest.raises(InputError, match=r"holds pose/a\.npz, pose/b\.npz"):
        pyspatial.open_dataset(tmp_path / "out")
    assert check_many(tmp_path / "out", quick=True, cores=1).metrics["passed"] == 2
    assert pyspatial.build_controls(tmp_path / "out", tmp_path / "controls", moves=["push_in"]).metrics["sources"] == 2


@pytest.mark.parametrize(
    "names",
    [
        ["cameras.npz"],
        ["scene_camera.json"],
        ["cams/0_cam.txt"],
        ["pose/a.npz"],
        ["odometry.csv", "camera_matrix.csv"],
        ["metadata.json", "rgb/0.jpg"],
        ["a.txt", "a.mp4"],
        ["results.npz"],
    ],
)
def test_a_name_alone_is_not_enough(tmp_path, names):
    for name in names:
        makers.placed(tmp_path / name).write_text("something else")
    with pytest.raises(InputError, match="known layout"):
        pyspatial.open_dataset(tmp_path)


def test_no_pickle_is_loaded(tmp_path):
    np.savez(path := tmp_path / "a.npz", cam_c2w=truth().poses, intrinsic=np.array([{}], object))
    with pytest.raises(InputError, match="no pickle is loaded"):
        pyspatial.open_dataset(path)


def test_extrinsics_are_not_guessed(tmp_path):
    np.save(path := tmp_path / "extrinsics.npy", truth().poses)
    with pytest.raises(InputError, match="does not say what its numbers mean"):
        pyspatial.open_dataset(path)


def test_pictures_that_cannot_be_paired_are_refused(tmp_path):
    (makers.llff(tmp_path) / "images_4/image000.png").unlink()
    with pytest.raises(DataError, match="which of the 6 poses each of its 5 pictures"):
        pyspatial.open_dataset(tmp_path)
    assert len(pyspatial.scan_poses(tmp_path).collect()) == COUNT


def test_a_video_that_is_neither_whole_nor_the_clip_is_refused(tmp_path):
    makers.save_video(tmp_path / "clip.mp4", truth().color[:4])
    with pytest.raises(DataError, match="neither the whole video nor that stretch"):
        pyspatial.open_dataset(makers.realestate10k_cameras(tmp_path / "clip.txt", makers.STAMPS_US))


def test_cameras_of_pictures_larger_by_an_unknown_factor_are_not_kept(tmp_path):
    arrays = dict(np.load(path := makers.neus(tmp_path) / "cameras_sphere.npz"))
    np.savez(
        path, **{name: np.diag([1.5, 1.5, 1, 1]) @ each if "world" in name else each for name, each in arrays.items()}
    )
    assert pyspatial.open_dataset(tmp_path)[0].intrinsics is None


def test_a_listed_file_stays_inside(tmp_path):
    makers.save_millimetres(tmp_path, "secret/{}.png")
    path = makers.transforms(tmp_path / "scene/transforms.json", {"depth_file_path": "../secret/{}.png"})
    with pytest.raises(InputError, match="leads outside"):
        pyspatial.open_dataset(path)


def test_applied_transform_is_told_where_it_is_lost(tmp_path):
    path = makers.transforms(tmp_path / "a.json", {"file_path": "{}.png"}, applied_transform=np.eye(4)[[1, 0, 2]])
    findings = pyspatial.convert(path, tmp_path / "model", to="colmap").findings
    assert any("applied_transform, [[0.0, 1.0" in finding.message for finding in findings)


@pytest.mark.parametrize(("writer", "name"), [(makers.llff, "a.rrd"), (makers.realestate10k_whole, "a.mp4")])
def test_a_preview_needs_no_depth(tmp_path, writer, name):
    if name == "a.rrd":
        pytest.importorskip("rerun")
    metrics = pyspatial.preview(writer(tmp_path / "scene"), tmp_path / name).metrics
    assert (metrics["frames"], metrics["points"]) == (COUNT, 0)


def test_millimetres_fuse_by_default(tmp_path):
    cameras = json.loads((path := makers.bop(tmp_path / "scene") / "scene_camera.json").read_text())
    for camera in cameras.values():
        camera |= {"cam_t_w2c": np.multiply(camera["cam_t_w2c"], 1000), "depth_scale": 1}
    metrics = pyspatial.fuse(makers.save_json(path, cameras), tmp_path / "cloud.ply").metrics
    assert metrics["points"] > 1000


def test_each_video_of_multicamvideo_has_its_own_camera(tmp_path):
    # Unreal's x is forward, y right and z up, and its world is left-handed.
    unreal = np.diag([1.0, -1, 1, 1]) @ truth().poses[:, :, [2, 0, 1, 3]] * [1, 1, -1, 1]
    unreal[:, :3, 3] *= 100
    texts = ["".join(f"[{makers.words(row)}] " for row in pose.T) for pose in unreal]
    scene = tmp_path / "f24_aperture5/scene1"
    frames = {f"frame{row}": {"cam01": texts[0], "cam02": text} for row, text in enumerate(texts)}
    cameras = makers.save_json(scene / "cameras/camera_extrinsics.json", frames)
    for name in ("cam01", "cam02"):
        makers.save_video(scene / f"videos/{name}.mp4")
    dataset = pyspatial.open_dataset(scene / "videos/cam02.mp4")
    assert_allclose(pose_to_matrix(dataset.world_from_cam), truth().poses, atol=1e-9)
    assert dataset.intrinsics[0, 0] == pytest.approx(SIZE[0] * 24 / 23.76)
    assert pyspatial.build_controls(scene, tmp_path / "controls", moves=["push_in"]).metrics["sources"] == 2
    assert not {"duplicate-frame", "out-of-order"} & {each.code for each in pyspatial.check(cameras).findings}
    with pytest.raises(InputError, match=r"has no camera 'cam03'\. Choose from cam01, cam02"):
        pyspatial.convert(cameras, tmp_path / "out.txt", to="tum", topics=["cam03"])


@pytest.mark.parametrize("layout", ["projection3x4", "matrix3x3 position", "position rotation_vector"])
def test_a_profile_s_other_rotations(tmp_path, layout):
    stored = np.linalg.inv(truth().poses)[:, :3]
    parts = {
        "projection3x4": -2 * K @ stored,
        "matrix3x3": stored[:, :, :3],
        "position": stored[:, :, 3],
        "rotation_vector": Rotation.from_matrix(stored[:, :, :3]).as_rotvec(),
    }
    np.savetxt(tmp_path / "rows.txt", np.hstack([parts[part].reshape(COUNT, -1) for part in layout.split()]))
    makers.save_millimetres(tmp_path, "{}.png")
    text = f'[poses]\npath = "rows.txt"\nlayout = "{layout}"\ndirection = "cam_from_world"\n'
    text += '[depth]\npath = "*.png"\nscale = 1000\n'
    text += "" if "projection" in layout else f"[intrinsics]\nvalues = {INTRINSICS.tolist()}"
    (tmp_path / "profile.toml").write_text(text)
    dataset = pyspatial.open_dataset(tmp_path)
    assert_allclose(pose_to_matrix(dataset.world_from_cam), truth().poses, atol=1e-9)
    assert_allclose(dataset.intrinsics[3], INTRINSICS)
    assert pyspatial.diagnose(tmp_path).ok


def test_one_profile_for_every_item(tmp_path, cli):
    store_plainly(room(frames=COUNT), first := tmp_path / "root/a")
    shutil.copytree(first, tmp_path / "root/more/b")
    text = f'[poses]\npath = "poses.txt"\n[intrinsics]\nvalues = {INTRINSICS.tolist()}\n[depth]\npath = "depth/*.png"\n'
    (profile := tmp_path / "all.toml").write_text(text + "scale = 1000")
    check = ["check", first.parent, "--profile", profile, "--results", tmp_path / "results", "--quick", "--json"]
    assert cli(*check).json["metrics"]["passed"] == 2
    assert cli("convert", first.parent, tmp_path / "out", "--to", "tum", "--profile", profile).status == 0
    assert sorted(path.name for path in (tmp_path / "out").rglob("*.txt")) == ["a.txt", "b.txt"]
    assert len(pyspatial.open_dataset(first, profile=profile)) == COUNT
    assert pyspatial.convert(first, tmp_path / "a.txt", "tum", profile=profile).ok
    assert pyspatial.check(first, quick=True, profile=profile).verified
    profile.write_text(text + "scale = 100")  # Results that were got with the earlier one no longer hold.
    assert cli(*check).json["metrics"]["failed"] == 2
    assert "is no folder with poses.txt" in cli("check", first / "depth", "--profile", profile).stderr
