"""Sets as they are really shipped: resized, of mixed sizes, in other units, or with a hidden frame."""

import json
import re

import av
import numpy as np
import pytest
from layouts import makers
from layouts.makers import COUNT, K, placed, scaled, truth, words
from numpy.testing import assert_allclose
from PIL import Image
from synthetic import INTRINSICS, SIZE, save_png

import pyspatial
from pyspatial.formats.layouts.beside import on_pictures
from pyspatial.formats.profiles.frame_files import name_timestamps_ns


def codes(path):
    return {finding.code for finding in pyspatial.check(path, quick=True, skip=["color"]).findings}


def test_stray_s_first_picture_is_hidden_in_its_video(tmp_path):
    makers.save_video(makers.stray(tmp_path) / "rgb.mp4", fps=60, first=-1)
    dataset = pyspatial.open_dataset(tmp_path)
    assert dataset.color_rows.tolist() == list(range(-1, COUNT - 1))
    assert abs(dataset[3].color - truth().color[3].astype(int)).mean() < 2
    assert not codes(tmp_path)
    makers.save_video(tmp_path / "rgb.mp4", truth().color[:-1], fps=60, first=-1)
    assert "frame-count" in codes(tmp_path)


DEPTH_CAMERA = [577.590698, 578.729797, 318.905426, 242.683609]
COLOR_CAMERA = [1169.621094, 1167.105103, 646.295044, 489.927032]


def scannet(root, picture, depth=None, **cameras):
    np.savetxt(placed(root / "pose/0.txt"), np.eye(4))
    Image.new("RGB", picture).save(placed(root / "color/0.jpg"))
    if depth:
        save_png(root / "depth/0.png", np.full(depth[::-1], 1000.0))
    for name, (fx, fy, cx, cy) in cameras.items():
        np.savetxt(placed(root / f"intrinsic/{name}.txt"), [[fx, 0, cx, 0], [0, fy, cy, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    return pyspatial.open_dataset(root)


def test_scannet_s_pictures_without_a_camera_of_their_own(tmp_path):
    dataset = scannet(tmp_path, (1296, 968), intrinsic_depth=DEPTH_CAMERA)
    assert_allclose(dataset.intrinsics[0], COLOR_CAMERA, atol=0.6)


def test_scannet_resized_with_its_calibration_left_alone(tmp_path):
    dataset = scannet(tmp_path, (640, 480), (320, 240), intrinsic_depth=DEPTH_CAMERA, intrinsic_color=COLOR_CAMERA)
    assert_allclose(dataset.intrinsics[0], np.divide(DEPTH_CAMERA, 2), atol=0.3)
    assert_allclose(dataset.cameras_of(dataset.color_stream).intrinsics[0], DEPTH_CAMERA, atol=0.3)


def test_another_camera_in_scannet_s_layout_is_kept(tmp_path):
    own = [1000, 1000, 640, 480]
    assert_allclose(scannet(tmp_path, (1280, 960), intrinsic_color=own).intrinsics[0], own)


@pytest.mark.parametrize("factor", [2, 1 / 4])
def test_mvsnet_s_cameras_of_another_raster(tmp_path, factor):
    for path in makers.blendedmvs(tmp_path).glob("cams/*"):
        lines = path.read_text().splitlines()
        lines[7:10] = map(words, np.diag([factor, factor, 1]) @ makers.K_FROM_CORNER)
        path.write_text("\n".join(lines))
    assert_allclose(pyspatial.open_dataset(tmp_path).intrinsics[0], INTRINSICS)


@pytest.mark.parametrize(
    ("centre", "is_kept"), [((58, 58), True), ((62, 62), False), ((62, 70), True), ((50, 88), True), ((50, 92), False)]
)
def test_a_cut_picture_keeps_its_camera_and_a_scaled_one_does_not(centre, is_kept):
    assert (on_pictures(np.array([[90.0, 90, *centre]]), (100, 100)).intrinsics is not None) == is_kept


def test_dtu_s_whole_pictures_at_any_size(tmp_path):
    camera = np.array([[2892.0, 0, 823], [0, 2883, 619], [0, 0, 1]])
    np.savez(tmp_path / "cameras.npz", world_mat_0=camera @ np.eye(3, 4))
    Image.new("RGB", (512, 384)).save(tmp_path / "000000_rgb.png")
    assert_allclose(pyspatial.open_dataset(tmp_path).intrinsics[0], scaled(camera, 0.32)[[0, 1, 0, 1], [0, 1, 2, 2]])


@pytest.mark.parametrize(
    ("stored", "world", "meant"),
    [(1, 1, 1), (1000, 1, 1), (1000, 1000, 1000), (1, 0, 1), (1000, 0, 1)],
    ids=["metres", "millimetres", "all in millimetres", "metres on a tripod", "millimetres on a tripod"],
)
def test_nerfstudio_s_arrays_of_depth(tmp_path, stored, world, meant):
    path = makers.transforms(tmp_path / "transforms.json", {"file_path": "{}.png", "depth_file_path": "depth/{}.npy"})
    document = json.loads(path.read_text())
    for row, frame in enumerate(document["frames"]):
        frame["transform_matrix"] = np.array(frame["transform_matrix"]) * np.vstack([[[1, 1, 1, world]] * 3, [1] * 4])
        np.save(placed(tmp_path / f"depth/{row}.npy"), np.float32(stored * truth().depth[row]))
    makers.save_json(path, document)
    assert_allclose(pyspatial.open_dataset(tmp_path)[2].depth, meant * truth().depth[2], rtol=1e-5)


def test_colmap_s_undistorted_pictures_each_have_a_size(tmp_path):
    model = makers.colmap_dense(tmp_path) / "sparse"
    width, height = SIZE[0] - 6, SIZE[1] - 4
    with (model / "cameras.txt").open("a") as file:
        file.write(f"2 PINHOLE {width} {height} {words(np.add(INTRINSICS, [0, 0, 0.5, 0.5]))}\n")
    (model / "images.txt").write_text((model / "images.txt").read_text().replace(" 1 1.png", " 2 1.png"))
    z = truth().depth[1, :height, :width].astype("<f4")
    (tmp_path / "stereo/depth_maps/1.png.geometric.bin").write_bytes(b"%d&%d&1&" % (width, height) + z.tobytes())
    Image.fromarray(truth().color[1, :height, :width]).save(tmp_path / "images/1.png")
    frame = pyspatial.open_dataset(tmp_path)[1]
    points = pyspatial.backproject(frame.depth, frame.intrinsics).reshape(-1, 3)
    x, y = np.rint((points / points[:, 2:]) @ K[:2].T).astype(int).T
    assert_allclose(points[:, 2], z[y, x], rtol=0.01)
    report = pyspatial.check(tmp_path, skip=["color"])
    assert (report.findings, report.metrics["consistency"] < 0.01) == ([], True)


def test_a_project_s_sparse_model_is_still_reached(tmp_path):
    dataset = pyspatial.open_dataset(makers.colmap_project(root := tmp_path / "scene") / "sparse/0")
    assert (dataset.depth_stream, dataset.size) == (None, (2 * SIZE[0], 2 * SIZE[1]))
    pyspatial.convert(root, tmp_path / "out.json", to="nerfstudio")
    assert json.loads((tmp_path / "out.json").read_text())["w"] == 2 * SIZE[0]


def test_a_dense_project_s_controls_have_the_cameras_of_its_depth(tmp_path):
    pyspatial.build_controls(makers.colmap_project(tmp_path / "scene"), tmp_path / "out", moves=["push_in"], frames=3)
    assert json.loads(next((tmp_path / "out").rglob("transforms.json")).read_text())["w"] == SIZE[0]


@pytest.mark.parametrize(
    ("row", "call", "remedy"),
    [
        ("{}.5 0 0 0 0 0 0 1 7", pyspatial.open_dataset, "format= in `convert`"),
        ("{}00 0 0 0 0 0 0 1", pyspatial.open_dataset, "time_unit= to `convert`"),
        ("{}.5 0 0 0 0 0 0 1 7", lambda path: pyspatial.build_controls(path, path.parent / "o"), "with source_format="),
        ("{}00 0 0 0 0 0 0 1", lambda path: pyspatial.build_controls(path, path.parent / "o"), "to `convert`"),
    ],
)
def test_a_remedy_names_an_option_that_exists(tmp_path, row, call, remedy):
    (path := tmp_path / "poses.txt").write_text("\n".join(row.format(n) for n in range(1, 9)))
    with pytest.raises(pyspatial.InputError, match=remedy):
        call(path)


def test_extrinsics_alone_do_not_say_their_direction(tmp_path):
    np.savez(path := tmp_path / "cameras.npz", extrinsics=truth().poses, intrinsics=K)
    with pytest.raises(pyspatial.InputError, match="does not say what its numbers mean"):
        pyspatial.open_dataset(path)


@pytest.mark.parametrize(("name", "is_inverted"), [("Tcw", True), ("all_T_cw", True), ("Twc", False), ("gtcwd", False)])
def test_a_stack_s_name_gives_its_direction(tmp_path, name, is_inverted):
    np.save(path := tmp_path / f"{name}.npy", np.linalg.inv(truth().poses) if is_inverted else truth().poses)
    assert_allclose(pyspatial.open_dataset(path).world_from_cam[:, :3], truth().poses[:, :3, 3], atol=1e-9)


def test_a_sens_header_places_the_colour_camera(tmp_path):
    with (makers.sens(tmp_path) / "_info.txt").open("a") as file:
        file.write("\nm_calibrationDepthExtrinsic = 1 0 0 0.04 0 1 0 0 0 0 1 0 0 0 0 1\n")
    dataset = pyspatial.open_dataset(tmp_path)
    assert_allclose(dataset.poses_of(dataset.color_stream)[:, :3], truth().poses[:, :3] @ [-0.04, 0, 0, 1], atol=1e-6)


def test_a_lone_frame_s_time_is_not_its_video_s_number():
    assert name_timestamps_ns(["41069021_305.377.png"], "s").tolist() == [305_377_000_000]


@pytest.mark.parametrize(("moved", "frames"), [(slice(12, None), []), (slice(12, 13), [[12]])])
def test_photographs_may_go_on_anywhere_but_one_may_not_stray(tmp_path, moved, frames):
    poses = np.tile(np.eye(4), (24, 1, 1))
    poses[:, 0, 3] = np.arange(24)
    poses[moved, 1, 3] = 50
    listed = [{"file_path": f"{row}.png", "transform_matrix": pose} for row, pose in enumerate(poses)]
    report = pyspatial.check(makers.save_json(tmp_path / "transforms.json", {"frames": listed}))
    assert [finding.frames for finding in report.findings if finding.code == "teleport"] == frames


def test_llff_s_rows_go_by_the_alphabet(tmp_path):
    for path, name in zip(sorted(makers.llff(tmp_path).glob("images_4/*")), [1, 10, 11, 2, 3, 4], strict=True):
        path.rename(path.with_stem(str(name)))
    assert np.array_equal([frame.color for frame in pyspatial.open_dataset(tmp_path)], truth().color)
    np.save(tmp_path / "poses_bounds.npy", np.tile(np.load(tmp_path / "poses_bounds.npy"), (2, 1)))
    (tmp_path / "images_4/1.png").rename(tmp_path / "images_4/0.png")
    with pytest.raises(pyspatial.DataError, match="10 before 2"):
        pyspatial.open_dataset(tmp_path)


@pytest.mark.parametrize(
    ("writer", "old", "new", "opened"),
    [
        (makers.arkitscenes, "lowres_wide", "vga_wide", ""),
        (makers.bop, "rgb|depth|scene_camera", r"\g<0>_photoneo", "scene_camera_photoneo.json"),
        (makers.instant_ngp, "^rgb$", "images_4", ""),
        (makers.blendedmvs, r"(\d)\.jpg", r"\1.unused", ""),
    ],
)
def test_other_names_that_the_makers_use(tmp_path, writer, old, new, opened):
    writer(tmp_path)
    for path in sorted(tmp_path.rglob("*"), reverse=True):
        if path.is_dir() or path.suffix in (".json", ".jpg"):
            path.rename(path.with_name(re.sub(old, new, path.name)))
    frame = pyspatial.open_dataset(tmp_path / opened)[2]
    assert abs(frame.color - truth().color[2].astype(int)).mean() < 2
    assert_allclose(frame.intrinsics, INTRINSICS)


def test_a_rig_s_cameras_get_names_of_their_own(tmp_path):
    identity = "[1 0 0 0] [0 1 0 0] [0 0 1 0] [0 0 0 1] "
    path = makers.save_json(
        tmp_path / "rig.json", {f"frame{n}": {"cam01": identity, "cam02": identity} for n in (0, 1)}
    )
    pyspatial.convert(path, tmp_path / "out.json", to="nerfstudio")
    frames = json.loads((tmp_path / "out.json").read_text())["frames"]
    assert [frame["file_path"] for frame in frames[::2]] == ["images/cam01/000000.png", "images/cam02/000000.png"]


def test_realestate10k_s_zero_stamps_are_no_clock(tmp_path):
    assert not codes(makers.realestate10k_cameras(tmp_path / "pan.txt", [0] * COUNT))


def test_stray_s_controls_start_at_its_first_picture(tmp_path):
    makers.save_video(makers.stray(root := tmp_path / "scene") / "rgb.mp4", fps=60, first=-1)
    assert pyspatial.build_controls(root, tmp_path / "out", moves=["push_in"], frames=2, videos=True).ok
    with av.open(str(next((tmp_path / "out").rglob("source*.mp4")))) as video:
        first = next(video.decode(video=0)).to_ndarray(width=SIZE[0], height=SIZE[1], format="rgb24")
    assert abs(first - truth().color.astype(int)).mean(axis=(1, 2, 3)).argmin() == 1
