"""A file, its folder and a profile of it give the same poses, and carry the same flags."""

import json
import shutil
from unittest.mock import Mock

import numpy as np
import pytest
import synthetic
from synthetic import pose_rows

import pyspatial as ps
from pyspatial.formats import flags

POSES = pose_rows(synthetic.room(frames=6).world_from_cam)
SECONDS = 1.3e9 + np.arange(6) / 50
FRONT_MATTER = "---\ntags:\n- non-trainable\n---\n"


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("timestamp tx ty tz qx qy qz qw", [SECONDS, POSES]),
        ("timestamp tx ty tz qw qx qy qz", [SECONDS, POSES[:, [0, 1, 2, 6, 3, 4, 5]]]),
        ("timestamp tx ty tz qx qy qz qw", [SECONDS, POSES * np.repeat([1, 1.015], [3, 4])]),
        ("timestamp tx ty tz qx qy qz qw", [np.rint(1000 * SECONDS), POSES]),
        ("time[ms] tx ty tz qx qy qz qw", [20 * np.arange(6), POSES]),
    ],
    ids=["plain", "w first", "long quaternions", "dates in ms", "named ms"],
)
def test_tum(tmp_path, header, columns):
    np.savetxt(tmp_path / "groundtruth.txt", np.column_stack(columns), "%.9f", header=header)
    (tmp_path / "depth.txt").touch()
    (tmp_path / "p.toml").write_text('poses = {path = "groundtruth.txt", layout = "time position quaternion"}')
    for source in (tmp_path / "groundtruth.txt", tmp_path, tmp_path / "p.toml"):
        table = ps.scan_poses(source).collect()
        np.testing.assert_allclose(*map(ps.pose_to_matrix, (table["world_from_cam"].to_numpy(), POSES)), atol=1e-8)
        np.testing.assert_allclose(np.diff(table["timestamp_ns"]), 20e6, atol=500)


def test_whole_milliseconds_are_asked_about_and_then_read(tmp_path):
    np.savetxt(path := tmp_path / "groundtruth.txt", np.column_stack([20 * np.arange(6), POSES]))
    (tmp_path / "depth.txt").touch()
    for source in (path, tmp_path):
        with pytest.raises(ps.InputError, match="20 apart"):
            ps.scan_poses(source)
        assert set(np.diff(ps.scan_poses(source, time_unit="ms").collect()["timestamp_ns"])) == {20_000_000}
        assert set(np.diff(ps.scan_poses(source, time_unit="s").collect()["timestamp_ns"])) == {20_000_000_000}


def test_a_matrix_of_zeros_is_a_lost_pose(tmp_path):
    rows = ps.pose_to_matrix(POSES)[:, :3].reshape(-1, 12)
    rows[2] = 0
    np.savetxt(tmp_path / "poses.txt", rows)
    (tmp_path / "profile.toml").write_text('poses = {path = "poses.txt", layout = "matrix3x4"}')
    for source in (tmp_path / "poses.txt", tmp_path):
        assert ps.scan_poses(source).collect()["world_from_cam"].is_null().arg_true().to_list() == [2]


def test_a_rate_counts_the_frames_that_a_reconstruction_left_out(real_data):
    table = ps.scan_poses(real_data / "traj/ngp_fox", fps=2).collect()
    assert table.filter(table["image"].str.ends_with("0115.jpg"))["timestamp_ns"].item() == 57 * 10**9


def test_a_clock_that_stands_still_is_no_clock(real_data):
    path = real_data / "traj/cameras/videox_CW.txt"
    assert ps.scan_poses(path).collect()["timestamp_ns"].is_null().all()
    assert ps.scan_poses(path, fps=10).collect()["timestamp_ns"][3] == 300_000_000


FRACTIONS = (0.9, 1.6, 0.5, 0.5)


@pytest.mark.parametrize(
    "call",
    [
        lambda fixtures: ps.plucker_rays(POSES, FRACTIONS, width=64, height=36),
        lambda fixtures: ps.backproject(np.ones((36, 64)), FRACTIONS),
        lambda fixtures: ps.warp_frame(np.zeros((36, 64, 3), np.uint8), np.ones((36, 64)), FRACTIONS, POSES[0]),
        lambda fixtures: ps.open_dataset(fixtures / "capture", intrinsics=FRACTIONS),
        lambda fixtures: ps.check(fixtures / "capture", intrinsics=FRACTIONS),
        lambda fixtures: ps.scan_poses(fixtures / "trajectories/tum.txt", intrinsics=FRACTIONS, size=(64, 36)),
    ],
)
def test_fractions_are_not_taken_for_pixels(repository, call):
    with pytest.raises(ps.InputError, match="fractions of the picture"):
        call(repository / "fixtures")


def test_pixels_are_not_taken_for_fractions(tmp_path):
    (tmp_path / "clip.txt").write_text("url\n0 500 500 320 180 0 0 1 0 0 0 0 1 0 0 0 0 1 0\n")
    with pytest.raises(ps.DataError, match="divided by the width"):
        ps.scan_poses(tmp_path / "clip.txt", size=(640, 360))


@pytest.mark.parametrize(
    ("fixture", "mark", "named"),
    [
        ("spatialvid", "README.md", "."),
        ("spatialvid", "README.md", "annotations/group_0001/hall-walk"),
        ("spatialvid", "annotations/group_0001/hall-walk/about.json", "."),
        ("trajectories", "README.md", "colmap"),
        ("trajectories", "colmap/about.json", "colmap"),
        ("trajectories", "about.json", "tum.txt"),
        ("trajectories", "README.md", "tum*.txt"),
        ("trajectories", "README.md", "poses_v1.parquet"),
    ],
)
def test_the_flag_reaches_the_poses(repository, tmp_path, fixture, mark, named):
    root = shutil.copytree(repository / "fixtures" / fixture, tmp_path / fixture)
    assert "non_trainable" not in ps.scan_poses(root / named).collect_schema()
    (root / mark).write_text(FRONT_MATTER if mark == "README.md" else '{"non_trainable": true}')
    assert ps.scan_poses(root / named).collect()["non_trainable"].any()


def test_one_trajectorys_flag_is_not_its_neighbours(repository, tmp_path):
    shutil.copy(repository / "fixtures/trajectories/tum.txt", tmp_path)
    (tmp_path / "other.json").write_text('{"non_trainable": true, "frames": []}')
    (tmp_path / "report.json").write_text('{"non_trainable": true, "findings": []}')
    assert "non_trainable" not in ps.scan_poses(tmp_path / "tum.txt").collect_schema()


def test_a_folder_of_trajectories_is_listed_once_until_it_changes(repository, tmp_path, monkeypatch):
    paths = [shutil.copy(repository / "fixtures/trajectories/tum.txt", tmp_path / f"{name}.txt") for name in "abc"]
    monkeypatch.setattr(flags, "_SETTLED_NS", 0)
    monkeypatch.setattr(flags, "_names", listing := Mock(wraps=flags._names))
    assert not any(ps.open_dataset(path).non_trainable for path in paths)
    assert listing.call_count == 1
    (tmp_path / "usage.json").write_text('{"non_trainable": true}')
    assert ps.open_dataset(paths[0], inspect_only=True).non_trainable


@pytest.mark.parametrize("to", ["normalized", "stereo-raw", "asl", "orbslam3"])
def test_the_flag_follows_a_sequence(repository, tmp_path, to):
    raw, out = shutil.copytree(repository / "fixtures/stereo_raw", tmp_path / "set/raw"), tmp_path / "out"
    (tmp_path / "set/README.md").write_text(FRONT_MATTER)
    ps.normalize(raw, out) if to == "normalized" else ps.convert(raw, out, to)
    assert ps.check(out, quick=True).details["non_trainable"]
    with pytest.raises(ps.InputError, match="inspect_only"):
        ps.open_dataset(out)


def test_fractions_in_a_file_that_counts_from_the_corner_are_refused(tmp_path):
    camera = {"fl_x": 0.9, "fl_y": 1.2, "cx": 0.5, "cy": 0.5, "w": 64, "h": 48}
    frames = [{"file_path": "a.png", "transform_matrix": np.eye(4).tolist()}]
    (path := tmp_path / "transforms.json").write_text(json.dumps(camera | {"frames": frames}))
    for read in (ps.scan_poses, ps.open_dataset):
        with pytest.raises(ps.InputError, match="fractions of the picture"):
            read(path)
