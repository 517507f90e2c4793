"""What survives between COLMAP and nerfstudio, as those tools read it."""

import json

import numpy as np
import pytest

import pyspatial


def colmap_model(folder, cameras, names):
    folder.mkdir(parents=True)
    (folder / "cameras.txt").write_text("".join(f"{i + 1} {camera}\n" for i, camera in enumerate(cameras)))
    lines = [f"{i + 1} 1 0 0 0 {i} 0 0 {i % len(cameras) + 1} {name}\n\n" for i, name in enumerate(names)]
    (folder / "images.txt").write_text("".join(lines))
    return folder


def transforms(path, names, each=None, **top):
    frames = [{"file_path": name, "transform_matrix": np.eye(4).tolist()} | (each or {}) for name in names]
    path.write_text(json.dumps({"w": 64, "h": 48, "fl_x": 50} | top | {"frames": frames}))
    return path


def converted(source, folder, *steps):
    for to in steps:
        target = folder / {"colmap": "model", "nerfstudio": "out.json", "parquet": "out.parquet"}[to]
        pyspatial.convert(source, target, to=to)
        source = target
    return source


def colmap_names(folder):
    return [line.split()[-1] for line in (folder / "images.txt").read_text().splitlines() if line[:1].isdigit()]


def test_coefficients_and_pinhole_keys_stand_together(tmp_path):
    cameras = ["SIMPLE_RADIAL 64 48 50 32 24 0.1", "SIMPLE_RADIAL 64 48 50 30 24 0.2"]
    model = colmap_model(tmp_path / "in", cameras, ["a.png", "b.png"])
    document = json.loads(converted(model, tmp_path, "nerfstudio").read_text())
    assert set(document) == {"camera_model", "frames"}
    assert [(frame["k1"], frame["cx"], frame["w"]) for frame in document["frames"]] == [(0.1, 32, 64), (0.2, 30, 64)]


@pytest.mark.parametrize("place", ["top", "frames"])
def test_is_fisheye_is_read_and_written(tmp_path, place):
    lens = {"is_fisheye": True, "k1": 0.1, "k4": 0.01}
    source = transforms(tmp_path / "in.json", ["a.png"], **(lens if place == "top" else {"each": lens}))
    assert pyspatial.scan_poses(source).collect()["distortion_model"].to_list() == ["kannala_brandt"]
    document = json.loads(converted(source, tmp_path, "colmap", "nerfstudio").read_text())
    assert (document["is_fisheye"], document["camera_model"], document["k4"]) == (True, "OPENCV_FISHEYE", 0.01)


@pytest.mark.parametrize("via", [[], ["parquet"]])
@pytest.mark.parametrize(
    ("name", "path"), [("a.png", "images/a.png"), ("left/a.png", "images/left/a.png"), ("images/a.png", "images/a.png")]
)
def test_colmap_s_names_become_paths_from_the_root(tmp_path, via, name, path):
    model = colmap_model(tmp_path / "in", ["PINHOLE 64 48 50 50 32 24"], [name])
    assert json.loads(converted(model, tmp_path, *via, "nerfstudio").read_text())["frames"][0]["file_path"] == path


@pytest.mark.parametrize("via", [[], ["parquet"]])
@pytest.mark.parametrize(
    ("path", "name"),
    [("images/a.png", "a.png"), ("./images/a.png", "a.png"), ("rgb/a.png", "rgb/a.png"), ("a.png",) * 2],
)
def test_paths_become_colmap_s_names_and_come_back(tmp_path, via, path, name):
    model = converted(transforms(tmp_path / "in.json", [path]), tmp_path, *via, "colmap")
    assert colmap_names(model) == [name]
    back = json.loads(converted(model, tmp_path, "nerfstudio").read_text())
    assert back["frames"][0]["file_path"] == path.removeprefix("./")


def test_applied_transform_is_kept(tmp_path):
    applied = [[1, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0]]
    source = transforms(tmp_path / "in.json", ["a.png"], applied_transform=applied)
    assert json.loads(converted(source, tmp_path, "nerfstudio").read_text())["applied_transform"] == applied


def test_a_pose_of_nan_is_lost(tmp_path):
    frames = [
        {"file_path": f"{i}.png", "transform_matrix": (np.eye(4) * x).tolist()} for i, x in enumerate([1, np.nan])
    ]
    (path := tmp_path / "transforms.json").write_text(json.dumps({"frames": frames}))
    assert pyspatial.scan_poses(path).collect()["world_from_cam"].is_null().to_list() == [False, True]
