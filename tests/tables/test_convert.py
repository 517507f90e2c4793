import shutil
from dataclasses import replace

import numpy as np
import pycolmap
import pytest
from evo.tools import file_interface as evo
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from pyspatial import DataError, InputError, convert
from pyspatial.cameras import Cameras
from pyspatial.formats.trajectories import read_trajectory
from pyspatial.model.pose_table import pose_table
from pyspatial.model.trajectory import Trajectory

# What each format keeps besides poses, and what `convert` must then say is lost.
KEEPS = {
    "tum": {"timestamp_ns", "non_trainable"},
    "euroc": {"timestamp_ns", "non_trainable"},
    "kitti": {"non_trainable"},
    "colmap": {"image", "intrinsics", "size", "distortion", "non_trainable"},
    "nerfstudio": {"image", "intrinsics", "size", "distortion", "non_trainable"},
    "realestate10k": {"timestamp_ns", "intrinsics", "non_trainable"},
    "spatialvid": {"intrinsics"},
    "parquet": {"timestamp_ns", "image", "intrinsics", "size", "distortion", "non_trainable"},
    "controls": {"intrinsics", "size", "non_trainable"},
    "neoverse": set(),
}
WORDS = {
    "timestamp_ns": "timestamps,",
    "image": "image names",
    "intrinsics": "intrinsics",
    "size": "image size",
    "distortion": "distortion",
}


def save(trajectory, path):
    pose_table([trajectory]).write_parquet(path)
    return path


@pytest.mark.parametrize("to", KEEPS)
@settings(max_examples=8)
@given(
    seed=st.integers(0, 2**32),
    count=st.integers(1, 12),
    start_ns=st.integers(-(10**12), 4 * 10**18),
    lens=st.sampled_from([("radtan", 5), ("kannala_brandt", 4)]),
)
def test_round_trip(tmp_path_factory, random_poses, matrices, to, seed, count, start_ns, lens):
    random, frame = np.random.default_rng(seed), np.arange(count)
    before = Trajectory(
        random_poses(count, seed),
        frame,
        start_ns + frame * 33_333_333,
        [f"vues/é{i}.png" for i in frame],
        Cameras(
            random.uniform(200, 400, (count, 4)),
            np.full((count, 2), [640, 480]),
            lens[0],
            random.normal(size=(count, lens[1])),
        ),
        "non_trainable" in KEEPS[to] or None,
    )
    folder = tmp_path_factory.mktemp(to)
    report = convert(save(before, folder / "in.parquet"), folder / "out", to)
    after = read_trajectory(folder / "out", to, size=(640, 480))

    atol = 1e-4 if to == "spatialvid" else 1e-12
    expected = matrices(before.world_from_cam)
    expected = np.linalg.inv(expected[0]) @ expected if to == "neoverse" else expected
    assert_allclose(matrices(after.world_from_cam), expected, atol=atol)
    if to == "realestate10k":
        before = replace(before, timestamp_ns=(before.timestamp_ns + 500) // 1000 * 1000)
    said = " ".join(finding.message for finding in report.findings).replace("timestamps.", "timestamps,")
    for field, word in WORDS.items():
        assert (word in said) != (field in KEEPS[to])
    for field in KEEPS[to]:
        if field == "intrinsics":
            assert_allclose(after.cameras.intrinsics, before.cameras.intrinsics, rtol=0, atol=atol)
        else:
            assert np.array_equal(*((vars(each) | vars(each.cameras))[field] for each in (after, before)))


@pytest.mark.parametrize(
    ("to", "read"),
    [
        ("tum", evo.read_tum_trajectory_file),
        ("kitti", evo.read_kitti_poses_file),
        ("euroc", evo.read_euroc_csv_trajectory),
    ],
)
def test_evo_reads_what_is_written(samples, tmp_path, to, read):
    flagged = tmp_path / "in.txt"
    flagged.write_text("# non_trainable: true\n" + (samples / "tum.txt").read_text())
    convert(flagged, tmp_path / "out.txt", to)
    assert_allclose(
        read(tmp_path / "out.txt").poses_se3, evo.read_kitti_poses_file(samples / "kitti.txt").poses_se3, atol=1e-8
    )


def test_colmap_reads_what_is_written(samples, tmp_path):
    convert(samples / "nerfstudio", tmp_path / "model", "colmap")
    ours, original = pycolmap.Reconstruction(tmp_path / "model"), pycolmap.Reconstruction(samples / "colmap")
    assert ours.num_images() == 12
    for image in original.images.values():
        twin = ours.find_image_with_name(image.name.removeprefix("images/"))
        assert_allclose(twin.cam_from_world().matrix(), image.cam_from_world().matrix(), atol=1e-8)
        assert (twin.camera.model, twin.camera.params.tolist()) == (image.camera.model, image.camera.params.tolist())


def test_intrinsics_are_asked_for_and_never_made_up(cli, samples, tmp_path):
    def run(name, to, *options):
        return cli("convert", samples / name, tmp_path / to, "--to", to, "--json", *options)

    assert "no-intrinsics" in run("tum.txt", "colmap").codes
    assert pycolmap.Reconstruction(tmp_path / "colmap").num_images() == 12
    assert read_trajectory(tmp_path / "colmap").cameras.intrinsics is None
    assert run("tum.txt", "realestate10k").codes == ["missing-intrinsics"]
    for to in ("colmap", "nerfstudio", "controls"):
        assert run("realestate10k.txt", to).codes == ["missing-size"]
    assert run("tum.txt", "colmap", "--intrinsics", "5,6,7,8", "--size", "16x12").status == 0
    assert pycolmap.Reconstruction(tmp_path / "colmap").cameras[1].params.tolist() == [5, 6, 7.5, 8.5]
    assert "option-unused" in run("colmap", "nerfstudio", "--size", "16x12").codes


def test_without_a_clock_the_frame_number_is_the_time(cli, samples, tmp_path):
    assert cli("convert", samples / "kitti.txt", tmp_path / "a.txt", "--to", "tum", "--json").codes == ["no-clock"]
    assert np.loadtxt(tmp_path / "a.txt")[:, 0].tolist() == list(range(12))


def test_a_lost_pose_keeps_its_row_only_where_rows_are_frames(tmp_path):
    (source := tmp_path / "in.txt").write_text("1 0 0 0 0 0 0 1\n2 -inf 0 0 0 0 0 1\n3 1 0 0 0 0 0 1\n")
    for to, rows in [("tum", 2), ("kitti", 3)]:
        findings = {finding.code: finding for finding in convert(source, tmp_path / to, to).findings}
        assert findings["lost-pose"].frames == [1]
        assert len(np.loadtxt(tmp_path / to)) == rows


def test_neither_an_input_nor_a_stranger_s_model_is_replaced(cli, samples, tmp_path):
    shutil.copytree(samples, tmp_path, dirs_exist_ok=True)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    for source, destination, to, code in [
        ("tum.txt", "tum.txt", "kitti", "output-overlaps-input"),
        ("nerfstudio/transforms.json", "nerfstudio", "nerfstudio", "output-overlaps-input"),
        ("colmap/images.txt", "colmap/cameras.txt", "tum", "output-overlaps-input"),
        ("nerfstudio", "colmap", "colmap", "output-in-the-way"),
        ("nerfstudio", "colmap", "spatialvid", "output-in-the-way"),
    ]:
        outcome = cli("convert", tmp_path / source, tmp_path / destination, "--to", to, "--json")
        assert (outcome.status, outcome.codes) == (2, [code])
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}


@pytest.mark.parametrize("to", KEEPS)
def test_a_second_run_replaces_the_first(samples, tmp_path, to):
    for _ in range(2):
        assert convert(samples / "colmap", tmp_path / "out", to).metrics["poses"] == 12


@pytest.mark.parametrize(
    ("to", "fields", "said"),
    [
        ("colmap", {"image": ["my view.png"]}, "up to its first space"),
        (
            "realestate10k",
            {"timestamp_ns": np.array([1_001]), "cameras": Cameras(np.ones((1, 4)), fractions=True)},
            "microseconds",
        ),
        ("spatialvid", {"world_from_cam": np.array([[4e6, 0, 0, 0, 0, 0, 1]])}, "float32"),
        ("nerfstudio", {"cameras": Cameras(model="FOV")}, "camera model FOV"),
        ("kitti", {"frame": np.array([5])}, "frame numbers"),
    ],
)
def test_finer_losses_are_said(tmp_path, random_poses, to, fields, said):
    source = save(replace(Trajectory(random_poses(1), np.arange(1)), **fields), tmp_path / "in.parquet")
    findings = convert(source, tmp_path / "out", to).findings
    assert any(said in finding.message for finding in findings if finding.code == "not-held")


def test_no_target_sheds_the_non_trainable_mark(samples, tmp_path):
    (flagged := tmp_path / "in.txt").write_text("# non_trainable: true\n" + (samples / "tum.txt").read_text())
    assert convert(flagged, tmp_path / "kitti.txt", "kitti").details["non_trainable"] is True
    for to in ("spatialvid", "neoverse"):
        with pytest.raises(InputError, match="no place for the mark"):
            convert(flagged, tmp_path / to, to)
        assert not (tmp_path / to).exists()


def test_frame_numbers_that_a_target_cannot_hold_are_named(random_poses, tmp_path):
    def run(frames, to):
        source = save(Trajectory(random_poses(2), np.array(frames)), tmp_path / "in.parquet")
        return convert(source, tmp_path / to, to)

    assert "counted from 5" in run([5, 9], "neoverse").findings[0].message
    with pytest.raises(DataError, match="frame 5 follows frame 9"):
        run([9, 5], "spatialvid")
    with pytest.raises(InputError, match="too large"):
        run([0, 10**10], "euroc")
