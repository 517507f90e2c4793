"""Each layout gives back the room that was stored in it, to every command."""

import pickle
import shutil

import numpy as np
import pytest
from layouts.makers import COUNT, MOVING, WRITERS, inverted_matrices, llff, truth
from numpy.testing import assert_allclose
from synthetic import INTRINSICS, SIZE

import pyspatial
from pyspatial.batch.discovery import find_checkable
from pyspatial.formats.profiles.toml_file import profile_text
from pyspatial.geometry.poses import pose_to_matrix


@pytest.fixture(scope="module", params=WRITERS, ids=lambda writer: writer.__name__)
def writer(request):
    return request.param


@pytest.fixture(scope="module")
def root(writer, tmp_path_factory):
    return tmp_path_factory.mktemp(writer.__name__)


@pytest.fixture(scope="module")
def path(writer, root):
    return writer(root / "scene")


def test_frames_are_the_room_s(writer, path):
    name, *streams = WRITERS[writer].split()
    dataset = pickle.loads(pickle.dumps(pyspatial.open_dataset(path)))
    assert (dataset.profile.name, sorted(dataset.streams), len(dataset)) == (name, streams, COUNT)
    # ARKitScenes rounds its frames' times, and LLFF has one focal length.
    assert_allclose(pose_to_matrix(dataset.world_from_cam), truth().poses, atol=1e-3 if name == "arkitscenes" else 1e-6)
    assert_allclose(dataset.intrinsics, [INTRINSICS[[0, 0, 2, 3]] if writer is llff else INTRINSICS] * COUNT, atol=1e-4)
    for frame, z, color in zip(dataset, truth().depth, truth().color, strict=True):
        if "depth" in streams:
            assert_allclose(frame.depth, z, rtol=1e-3)
        if "color" in streams:
            assert abs(frame.color - color.astype(int)).mean() < 2
        assert np.array_equal(frame.dynamic_mask, MOVING if "mask" in streams else None)


def test_commands_take_it(writer, path, tmp_path):
    report = pyspatial.check(path, quick=True)
    assert report.ok, report.findings
    assert len(pyspatial.scan_poses(path).collect()) == COUNT
    pyspatial.convert(path, tmp_path / "poses.txt", to="kitti")
    assert_allclose(np.loadtxt(tmp_path / "poses.txt").reshape(-1, 3, 4), truth().poses[:, :3], atol=1e-6)
    assert pyspatial.score(path, path).ok
    size = None if "color" in WRITERS[writer] else SIZE
    assert (
        pyspatial.build_controls(path, tmp_path / "out", moves=["push_in"], frames=3, size=size).metrics["cases"] == 1
    )
    if "depth" in WRITERS[writer]:
        assert report.metrics["consistency"] < 0.01
        assert pyspatial.fuse(path, tmp_path / "cloud.ply", voxel=0.1).metrics["points"] > 1000


def test_a_search_finds_it_once(writer, path, root):
    if writer is inverted_matrices:
        pytest.skip("A loose trajectory is no item.")
    found = [item.path for item in find_checkable(root) if not item.is_passed_over]
    assert len(found) == 1
    assert all(len(pyspatial.open_dataset(item)) == COUNT for item in found)


def test_its_profile_can_be_saved(path, tmp_path):
    dataset = pyspatial.open_dataset(path)
    (tmp_path / "saved.toml").write_text(profile_text(dataset.profile, "", {}, str(dataset.root)))
    again = pyspatial.open_dataset(tmp_path / "saved.toml")
    assert_allclose(again.world_from_cam, dataset.world_from_cam)
    assert list(again.streams) == list(dataset.streams)


def test_some_pictures_are_enough(path, root, tmp_path):
    pictures = getattr((stream := pyspatial.open_dataset(path).color_stream) and stream.store, "paths", None)
    if not pictures:
        pytest.skip("It has no picture files.")
    copy = shutil.copytree(root, tmp_path / "copy")
    for row in (1, 4):
        (copy / pictures[row].removeprefix(f"{root}/")).unlink()
    frames = [frame for frame in pyspatial.open_dataset(copy / path.relative_to(root)) if frame.color is not None]
    for frame, row in zip(frames, (0, 2, 3, 5), strict=True):
        assert_allclose(frame.world_from_cam[:3], truth().poses[row, :3, 3], atol=1e-3)
        assert abs(frame.color - truth().color[row].astype(int)).mean() < 2


def test_a_cut_file_is_an_error_of_ours(path, root, tmp_path):
    copy = shutil.copytree(root, tmp_path / "copy")
    files = {(file.parent, file.suffix): file for file in sorted(copy.rglob("*"), reverse=True) if file.is_file()}
    for file in files.values():
        whole = file.read_bytes()
        for content in (whole[: len(whole) // 2], b"", b"[1]", b"{}"):
            file.write_bytes(content)
            try:
                frames = [(frame.depth, frame.color) for frame in pyspatial.open_dataset(copy / path.relative_to(root))]
            except pyspatial.PyspatialError as error:
                frames = [str(copy) in str(error)]
            assert all(frames), (file, content[:9])
        file.write_bytes(whole)
