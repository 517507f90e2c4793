import json
import os
import re
import signal
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from views.known_scene import generator, read_ply, read_points, scores

import pyspatial
from pyspatial import _native
from pyspatial.views import scene
from pyspatial.views.fuse import fuse

WALL = 5.05
STILL = [0.0, 0, 0, 0, 0, 0, 1]


def wall_maps(count):
    store = _native.DepthStore.of_loader(lambda index: np.full((600, 800), WALL, np.float32))
    cameras = np.tile([800.0, 800, 399.5, 299.5], (count, 1))
    return _native.DepthMaps(store, cameras, (800, 600), "z", 1, [], (0, 99))


def wall_with(z):
    """A wall, and before it a square of 20 pixels at `z`."""
    depth = np.full((60, 80), WALL)
    depth[20:40, 30:50] = z
    return depth


def test_the_walker_leaves_no_ghosts_and_the_scene_stays(capture, tmp_path):
    fuse(capture, tmp_path / "kept.ply", color=False)
    fuse(capture, tmp_path / "all.ply", color=False, keep_moving=True)
    found = scores(tmp_path / "kept.ply", tmp_path / "all.ply")
    assert found["ghosts"] > 3000
    assert found["on_surface"] >= 0.99
    assert found["ghosts_gone"] >= 0.95
    assert found["static_kept"] >= 0.97


def test_every_voxel_that_a_pixel_falls_into_gets_one_point(capture, tmp_path):
    expected = []
    for frame in pyspatial.open_dataset(capture):
        v, u = np.nonzero(frame.depth <= 12)
        fx, fy, cx, cy = frame.intrinsics
        in_camera = np.column_stack([(u - cx) / fx, (v - cy) / fy, np.ones(len(u))]) * frame.depth[v, u, None]
        in_world = Rotation.from_quat(frame.world_from_cam[3:]).apply(in_camera) + frame.world_from_cam[:3]
        expected.append(np.unique(np.floor(in_world / 0.25) @ [1, 1e4, 1e8]))
    fuse(capture, tmp_path / "cloud.ply", voxel=0.25, far=12, color=False, keep_moving=True)
    found = np.floor(read_points(tmp_path / "cloud.ply") / 0.25) @ [1, 1e4, 1e8]
    assert len(np.unique(found)) == len(found)
    # Rounding may put a point on a voxel's very edge on the other side.
    assert len(np.setxor1d(found, np.concatenate(expected))) <= len(found) / 2000


def test_colours_are_those_of_the_traced_surfaces(capture, tmp_path):
    fuse(capture, tmp_path / "cloud.ply", far=10)
    traced = 40 + 170 * abs(0.4 * read_points(tmp_path / "cloud.ply") * [1, 1, -1] % 2 - 1)
    assert np.median(abs(read_points(tmp_path / "cloud.ply", ("red", "green", "blue")) - traced)) < 8


def test_the_path_lies_beside_the_cloud_at_eye_height(capture, tmp_path):
    report = fuse(capture, tmp_path / "cloud.ply", color=False)
    path = read_points(report.details["camera_path"])
    assert path[:, 1] - generator().SLOPE * path[:, 0] == pytest.approx(np.full(60, 1.7), abs=0.011)
    assert "element edge 59" in read_ply(tmp_path / "cloud.path.ply")[0]
    assert read_ply(tmp_path / "cloud.ply")[1].dtype.names == ("x", "y", "z")


@pytest.mark.parametrize("present", [[0], [5], [2, 3]])
def test_a_visitor_is_dropped_whenever_it_comes(make_dataset, tmp_path, present):
    root = make_dataset([wall_with(2.05 if index in present else WALL) for index in range(6)])
    assert fuse(root, tmp_path / "cloud.ply").metrics["moving_points"] == 36
    assert read_points(tmp_path / "cloud.ply")[:, 2] == pytest.approx(-WALL, abs=1e-3)


@pytest.mark.parametrize("others", [[np.nan] * 5, [1.0] * 5, [2.05] * 4 + [WALL]])
def test_holes_occluders_and_one_odd_frame_drop_nothing(make_dataset, tmp_path, others):
    fuse(make_dataset([wall_with(z) for z in [2.05, *others]]), tmp_path / "cloud.ply")
    assert (abs(read_points(tmp_path / "cloud.ply")[:, 2] + 2.05) < 0.01).sum() == 36


def test_dropping_much_is_reported(make_dataset, tmp_path):
    report = fuse(make_dataset([4.05, 4.55, WALL, WALL]), tmp_path / "cloud.ply")
    assert [finding.code for finding in report.findings] == ["much-dropped"]


@pytest.mark.parametrize("up", ["+x", "-x", "+y", "-y", "+z", "-z"])
def test_any_world_is_turned_upright_and_not_mirrored(make_dataset, tmp_path, up):
    report = fuse(make_dataset([WALL], [1, 2, 3], up), tmp_path / "cloud.ply")
    turn = np.array(report.details["cloud_from_world"])
    assert np.linalg.det(turn) == pytest.approx(1)
    assert turn[1, "xyz".index(up[1])] == int(f"{up[0]}1")
    assert (read_points(tmp_path / "cloud.ply") @ turn).mean(axis=0) == pytest.approx([1, 2, 3 + WALL], abs=0.1)


def test_the_file_gives_the_way_back_to_a_left_handed_world(repository, tmp_path):
    capture = repository / "fixtures/capture"
    fuse(capture, tmp_path / "cloud.ply", voxel=1, color=False)
    back = json.loads(re.search(rb"comment stored_from_cloud: (.*)", (tmp_path / "cloud.ply").read_bytes())[1])
    stored = [row["camera_position"] for row in json.loads((capture / "action_camera_30fps.json").read_text())]
    assert read_points(tmp_path / "cloud.path.ply") @ np.transpose(back) == pytest.approx(np.array(stored), abs=1e-4)


def test_survey_coordinates_keep_their_precision(make_dataset, tmp_path):
    fuse(make_dataset([WALL], [4e5, 0, 5e6]), tmp_path / "cloud.ply")
    assert read_points(tmp_path / "cloud.ply")[:, 2] + 5e6 == pytest.approx(-WALL, abs=1e-3)


def test_frames_without_a_picture_do_not_darken_the_rest(make_dataset, tmp_path):
    root = make_dataset([WALL] * 3)
    (root / "colour").mkdir()
    Image.new("RGB", (160, 120), (200, 100, 50)).save(root / "colour" / "1.png")
    fuse(root, tmp_path / "cloud.ply")
    assert (read_points(tmp_path / "cloud.ply", ("red", "green", "blue")) == [200, 100, 50]).all()


def test_a_picture_of_another_size_colours_the_same_view():
    maps = wall_maps(1)
    picture = np.array([[[1, 0, 0], [2, 0, 0]], [[3, 0, 0], [4, 0, 0]]], np.uint8)
    (volume := _native.Volume(0.1, 30, 1 << 20)).add(maps, np.array([STILL]), 0, [picture], int)
    count = len(cloud := volume.take_cloud())
    positions, colours = np.empty((count, 3), np.float32), np.empty((count, 3), np.uint8)
    cloud.copy_to(positions, colours, np.empty(count, np.uint32))
    np.testing.assert_array_equal(colours[:, 0], 1 + (positions[:, :2] > 0) @ [1, 2])


def test_any_number_of_threads_writes_the_same_bytes(capture, tmp_path):
    for threads in "15":
        command = [sys.executable, "-m", "pyspatial", "fuse", capture, "--out", tmp_path / f"{threads}.ply"]
        subprocess.run(command, env=os.environ | {"RAYON_NUM_THREADS": threads}, check=True, capture_output=True)
    assert (tmp_path / "1.ply").read_bytes() == (tmp_path / "5.ply").read_bytes()


def test_an_interrupt_ends_a_long_pass(request):
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job ignores it.
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, earlier))
    count, steps = 200_000, []
    maps, poses = wall_maps(count), np.tile(STILL, (count, 1))

    def interrupt(done):
        if not steps:
            signal.raise_signal(signal.SIGINT)
        steps.append(done)

    with pytest.raises(KeyboardInterrupt):
        _native.Volume(0.1, 30, 1 << 20).add(maps, poses, 0, [None] * count, interrupt)
    assert sum(steps) < count / 2


def test_an_unreadable_map_is_named_and_the_rest_fused(make_dataset, tmp_path, cli):
    root = make_dataset([WALL] * 4)
    (root / "depth" / "2.npy").write_bytes(b"damaged")
    outcome = cli("fuse", root, "--out", tmp_path / "cloud.ply", "--json")
    assert (outcome.status, outcome.finding("unreadable")["frames"]) == (1, [2])
    assert "2.npy" in outcome.finding("unreadable")["message"]
    assert len(read_points(tmp_path / "cloud.ply")) == outcome.json["metrics"]["points"] > 1000


@pytest.mark.parametrize(
    ("options", "code"),
    [
        (["--voxel", "0"], "bad-input"),
        (["--far", "nan"], "bad-input"),
        (["--voxel", "1e-9"], "too-large"),
        (["--voxel", "1e-320"], "too-large"),
        (["--voxel", "0.01"], "too-large"),
        (["--far", "1"], "empty-cloud"),
        (["--intrinsics", "1,2"], "bad-input"),
    ],
)
def test_a_refusal_leaves_the_old_cloud(make_dataset, tmp_path, cli, monkeypatch, options, code):
    monkeypatch.setattr(scene, "MAX_VOXELS", 10_000)
    (tmp_path / "cloud.ply").write_text("old")
    assert cli("fuse", make_dataset([WALL]), "--out", tmp_path / "cloud.ply", "--json", *options).codes == [code]
    assert (tmp_path / "cloud.ply").read_text() == "old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cloud.ply", "dataset"]


def test_only_an_earlier_output_is_replaced_in_the_dataset(make_dataset, cli):
    root = make_dataset([WALL])
    (root / "mesh.ply").write_text("ground truth")
    assert cli("fuse", root, "--out", root / "mesh.ply", "--json").codes == ["output-overlaps-input"]
    assert (root / "mesh.ply").read_text() == "ground truth"
    assert [cli("fuse", root, "--out", root / "cloud.ply").status for _ in range(2)] == [0, 0]


def test_the_flag_travels(flagged_capture, tmp_path, cli):
    outcome = cli("fuse", flagged_capture, "--out", tmp_path / "a.ply", "--report", tmp_path / "a.html", "--json")
    assert outcome.json["non_trainable"] is True
    assert all("comment non_trainable: true" in read_ply(tmp_path / name)[0] for name in ("a.ply", "a.path.ply"))
    assert '<meta name="non_trainable" content="true">' in (tmp_path / "a.html").read_text()


def test_a_real_kitchen_keeps_its_surfaces(real_data, tmp_path):
    kitchen = real_data / "rgbd" / "7scenes"
    report = fuse(kitchen, tmp_path / "kept.ply", voxel=0.02)
    fuse(kitchen, tmp_path / "all.ply", voxel=0.02, keep_moving=True, color=False)
    distances, _ = KDTree(read_points(tmp_path / "kept.ply")).query(read_points(tmp_path / "all.ply"))
    assert (distances <= 0.02).mean() >= 0.97
    assert report.details["cloud_from_world"][1] == [0, -1, 0]
