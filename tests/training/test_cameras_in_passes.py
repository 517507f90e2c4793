"""Depth comes as a pinhole's, and colour on its pixels, whatever cameras the profile states."""

import shutil

import numpy as np
import pytest
import synthetic
from PIL import Image

import pyspatial
from pyspatial.views.scene import fuse_scene

KINDS = ["plain", "barrel", "pincushion", "aside", "both"]


@pytest.mark.parametrize("kind", KINDS)
def test_depth_and_colours_are_the_rooms(rooms, color_error, kind):
    dataset = pyspatial.open_dataset(rooms[kind])
    frame, [rgb] = dataset[5], dataset.colors([5])
    fx, fy, cx, cy = frame.intrinsics
    v, u = np.indices(frame.depth.shape)
    truth = synthetic.room(frames=16, rays=np.dstack([(u - cx) / fx, (v - cy) / fy, np.ones(u.shape)])).depth[5]

    assert np.percentile(abs(frame.depth / truth - 1), 90) < 0.006
    assert not any(frame.camera.distortion)
    assert color_error(rgb, frame.depth, frame.intrinsics, frame.world_from_cam) <= 2
    if kind != "plain":
        assert color_error(frame.color, frame.depth, frame.intrinsics, frame.world_from_cam) > 3


def test_a_stated_distortion_is_allowed_for_in_the_check(rooms, tmp_path):
    def error(kind, key="distortion"):
        profile = shutil.copytree(rooms[kind], tmp_path / kind / key) / "profile.toml"
        profile.write_text("pair_gap = 5\n" + profile.read_text().replace("distortion", key))
        return pyspatial.check(profile).metrics["consistency"]

    assert error("barrel") < 2 * error("plain") < error("barrel", "#")


def colour_of_voxels(path):
    scene = fuse_scene(pyspatial.open_dataset(path), 0.1, 30, keep_moving=True, color=True)
    return scene.points()[1].astype(int)


def test_fuse_takes_colours_through_their_own_camera(rooms):
    assert np.percentile(abs(colour_of_voxels(rooms["aside"]) - colour_of_voxels(rooms["plain"])), 90) <= 4


def test_what_a_narrow_colour_camera_misses_darkens_no_voxel(rooms, tmp_path):
    for path in shutil.copytree(rooms["aside"], tmp_path / "room").glob("color/*"):
        Image.open(path).crop((0, 0, 80, 96)).save(path)
    found, expected = colour_of_voxels(tmp_path / "room"), colour_of_voxels(rooms["plain"])
    is_seen = found.sum(axis=1) > 0
    assert 0.3 < is_seen.mean() < 0.9
    assert np.percentile(abs(found - expected)[is_seen], 90) <= 6


@pytest.mark.parametrize("kind", ["aside", "both"])
def test_a_warp_has_holes_where_the_colour_camera_saw_nothing(rooms, tmp_path, kind):
    source, controls, out = shutil.copytree(rooms[kind], tmp_path / "room"), tmp_path / "controls", tmp_path / "out"
    for path in source.glob("color/*"):
        Image.open(path).crop((0, 0, 80, 96)).save(path)
    pyspatial.build_controls(source, controls, moves=["pan_right"], frames=4, fps=10)
    pyspatial.warp_controls(controls, source, out, pictures=True)

    [case] = out.glob("*/pan_right")
    (first, last), (first_holes, last_holes) = (
        [np.asarray(Image.open(case / name / f"{frame:05}.png")) for frame in (0, 3)] for name in ("colour", "holes")
    )
    assert np.median(abs(first - np.asarray(Image.open(rooms["plain"] / "color/0.png"), int))[first_holes == 0]) <= 2
    assert first_holes.mean() < last_holes.mean() < 0.6 * 255
    assert last[last_holes == 0].sum(axis=-1).min() > 0


def test_covisibility_says_what_it_lacks(rooms, repository, tmp_path):
    (shutil.copytree(rooms["plain"], tmp_path / "room") / "depth/3.png").write_bytes(b"broken")
    with pytest.raises(pyspatial.InputError, match=r"3\.png"):
        pyspatial.covisibility(pyspatial.open_dataset(tmp_path / "room"))
    with pytest.raises(pyspatial.DataError, match="no depth map"):
        pyspatial.covisibility(pyspatial.open_dataset(repository / "fixtures/trajectories/tum.txt"))


def test_covisibility_is_that_of_the_undistorted_views(rooms):
    plain, barrel = (pyspatial.covisibility(pyspatial.open_dataset(rooms[kind])) for kind in ("plain", "barrel"))
    small = pyspatial.covisibility(pyspatial.open_dataset(rooms["plain"]), size=48)
    assert plain.shape == (16, 16)
    assert plain.min() < 0.5
    assert abs(plain - barrel).mean() < 0.005
    assert abs(plain - small).mean() < 0.02


@pytest.mark.parametrize("kind", ["plain", "aside", "both"])
def test_tiff_keeps_colour(rooms, color_error, tmp_path, kind):
    pyspatial.convert(rooms[kind], tmp_path / "out", "tiff")
    dataset = pyspatial.open_dataset(tmp_path / "out")
    frame, [rgb] = dataset[5], dataset.colors([5])
    assert color_error(rgb, frame.depth, frame.intrinsics, frame.world_from_cam) <= 3
    if kind != "both":
        assert (tmp_path / "out/color/000005.png").read_bytes() == (rooms[kind] / "color/5.png").read_bytes()


def test_tiff_keeps_a_video_as_it_is(repository, tmp_path):
    pyspatial.convert(source := repository / "fixtures/capture", tmp_path / "out", "tiff")
    before, after = (pyspatial.open_dataset(path, inspect_only=True)[3] for path in (source, tmp_path / "out"))
    assert np.array_equal(after.color, before.color)
    assert after.color_camera == before.color_camera
