"""`--videos` from picture files. Each picture's grey level says where its camera stood."""

import json
import shutil

import av
import numpy as np
import pytest
from PIL import Image

from pyspatial import build_controls, scan_controls, scan_poses, warp_controls
from pyspatial.batch import build_controls_many

GREY_PER_UNIT = 8


def save_picture(path, x, size=(64, 48)):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, (round(GREY_PER_UNIT * x),) * 3).save(path)


def assert_pictures_are_at_their_poses(out, video):
    with av.open(str(video)) as container:
        shown = [frame.to_ndarray(format="rgb24").mean() / GREY_PER_UNIT for frame in container.decode(video=0)]
    posed = scan_controls(out).collect()["world_from_cam"].to_numpy()[:, 0]
    assert np.ptp(posed) > 10
    np.testing.assert_allclose(shown, posed, atol=0.3)


@pytest.fixture
def colmap(tmp_path):
    (model := tmp_path / "scene/sparse/0").mkdir(parents=True)
    (model / "cameras.txt").write_text("1 PINHOLE 128 96 50 50 64 48\n")
    (model / "images.txt").write_text("".join(f"{20 - x} 1 0 0 0 {-x} 0 0 1 f{x}.png\n\n" for x in range(19, -1, -1)))
    for x in range(20):
        save_picture(tmp_path / f"scene/images/f{x}.png", x)
    return tmp_path / "scene"


def test_colmap_pictures_are_cut_in_the_order_of_their_names(colmap, out):
    assert build_controls(colmap, out, moves=["static"], frames=9, videos=True).ok
    assert_pictures_are_at_their_poses(out, out / "camera_controls/scene/source_9.mp4")


def test_a_turned_picture_is_not_squeezed_to_fit(colmap, out):
    save_picture(colmap / "images/f0.png", 0, (48, 64))
    assert [finding.code for finding in build_controls(colmap, out, videos=True).findings] == ["picture-shape"]


def test_nerf_names_its_pictures_without_a_suffix_and_other_json_is_no_source(tmp_path, out):
    frames = []
    for x in range(20):
        save_picture(tmp_path / f"scene/train/r_{x}.png", x)
        frames.append({"file_path": f"./train/r_{x}", "transform_matrix": (np.eye(4) + x * np.eye(4, k=3)).tolist()})
    (tmp_path / "scene/train.json").write_text(json.dumps({"camera_angle_x": 0.7, "frames": frames}))
    (tmp_path / "scene/settings.json").write_text("{}")
    report = build_controls(tmp_path / "scene", out, moves=["static"], frames=9, videos=True, size=(64, 48))
    assert report.ok and [finding.code for finding in report.findings] == ["not-a-source"]
    assert_pictures_are_at_their_poses(out, out / "camera_controls/train/source_9.mp4")


def test_a_camera_with_its_own_clock_is_sampled_at_its_pictures(tmp_path, out):
    (room := tmp_path / "room").mkdir()
    (room / "groundtruth.txt").write_text("".join(f"{100 + t / 100:.2f} {0.3 * t} 0 0 0 0 0 1\n" for t in range(100)))
    times = [f"{100.1037 + frame / 30:.4f}" for frame in range(20)]
    for kind in ("rgb", "depth"):
        (room / kind).mkdir()
        (room / f"{kind}.txt").write_text("".join(f"{time} {kind}/{time}.png\n" for time in times))
    for time in times:
        save_picture(room / f"rgb/{time}.png", 30 * (float(time) - 100))
        Image.fromarray(np.full((48, 64), 10_000, np.uint16)).save(room / f"depth/{time}.png")
    assert build_controls(room, out, moves=["static"], frames=9, videos=True, intrinsics=(50, 50, 32, 24)).ok
    assert_pictures_are_at_their_poses(out, out / "camera_controls/room/source_9.mp4")
    assert build_controls(room, out, check=True).ok
    (case,) = warp_controls(out, room, tmp_path / "warps").details["by_case"]
    assert (case["hole_share"], case["max_frame_gap"]) == (0, 0)
    assert_pictures_are_at_their_poses(out, tmp_path / "warps/room/static/colour.mp4")


@pytest.fixture
def two_cameras(tmp_path):
    """ScanNet's layout, whose colour sees a narrower view than its depth, on a raster of its own."""
    root = tmp_path / "scene"
    for folder in ("pose", "depth", "intrinsic"):
        (root / folder).mkdir(parents=True)
    np.savetxt(root / "intrinsic/intrinsic_depth.txt", [[30, 0, 15.5], [0, 30, 11.5], [0, 0, 1]])
    np.savetxt(root / "intrinsic/intrinsic_color.txt", [[80, 0, 31.5], [0, 80, 23.5], [0, 0, 1]])
    for frame in range(3):
        np.savetxt(root / f"pose/{frame}.txt", np.eye(4) + np.eye(4, k=3) * 6 * frame)
        Image.fromarray(np.full((24, 32), 2000, np.uint16)).save(root / f"depth/{frame}.png")
        save_picture(root / f"color/{frame}.png", 6 * frame)
    return root


def test_a_video_comes_with_the_camera_that_took_it(two_cameras, out, tmp_path):
    assert build_controls(two_cameras, out, moves=["static"], frames=3, videos=True).ok
    assert scan_controls(out).select("fx", "cx", "width").collect().row(0) == (80, 31.5, 64)
    assert_pictures_are_at_their_poses(out, out / "camera_controls/scene/source_3.mp4")
    assert warp_controls(out, two_cameras, tmp_path / "warps").metrics["hole_share"] < 0.05


def test_videos_are_cut_and_warped_by_the_profile_that_is_given(cli, repository, two_cameras, out, tmp_path):
    (two_cameras / "color").rename(two_cameras / "pictures")
    usual = (repository / "pyspatial/formats/profiles/built_in/scannet.toml").read_text()
    (profile := tmp_path / "mine.toml").write_text(usual.replace('"color/', '"pictures/'))
    options = "--moves", "static", "--frames", 3, "--videos", "--profile", profile
    assert cli("controls", "build", two_cameras, "--out", out, *options).status == 0
    assert cli("controls", "warp", out, two_cameras, "--out", tmp_path / "warps", "--profile", profile).status == 0
    assert_pictures_are_at_their_poses(out, out / "camera_controls/scene/source_3.mp4")
    for build in (build_controls, build_controls_many):
        assert build(two_cameras, out, moves=["static"], frames=3, videos=True, profile=profile).ok
    assert warp_controls(out, two_cameras, tmp_path / "warps", profile=profile).ok


def test_without_depth_the_camera_is_the_colours(two_cameras):
    assert scan_poses(two_cameras).select("fx", "width").collect().row(0) == (30, 32)
    shutil.rmtree(two_cameras / "depth")
    assert scan_poses(two_cameras).select("fx", "width").collect().row(0) == (80, 64)
