import json
import re
import shutil

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import pyspatial
from pyspatial import DataError, InputError, expr, scan_poses
from pyspatial.formats.clip_batches import read_clip_batch
from pyspatial.io.paths import expand_sources, scan_sources
from pyspatial.model.pose_table import pose_table


def test_one_source_has_the_canonical_columns(samples):
    table = scan_poses(samples / "kitti.txt")
    assert isinstance(table, pl.LazyFrame)
    assert table.collect_schema() == {
        "frame": pl.Int64,
        "timestamp_ns": pl.Int64,
        "world_from_cam": pl.Array(pl.Float64, 7),
    }
    assert table.collect()["timestamp_ns"].null_count() == 12


def test_many_sources_are_named_and_keep_what_each_knows(samples):
    paths = [samples / name for name in ("tum.txt", "poses_v1.parquet", "kitti.txt", "colmap")]
    table = scan_poses(paths).collect()
    assert table["source"].unique(maintain_order=True).to_list() == list(map(str, paths))
    for path in paths:
        alone = scan_poses(path).collect()
        rows = table.filter(source=str(path))
        assert_frame_equal(rows.select(alone.columns), alone)
        assert all(column.null_count() == 12 for column in rows.drop("source", *alone.columns))


def test_a_lost_pose_is_null(tmp_path):
    (path := tmp_path / "a.txt").write_text("1 0 0 0 0 0 0 1\n2 nan 0 0 0 0 0 1\n")
    assert scan_poses(path).collect()["world_from_cam"].is_null().to_list() == [False, True]
    pl.DataFrame({"world_from_cam": np.loadtxt(path)[:, 1:]}).write_parquet(tmp_path / "a.parquet")
    assert scan_poses(tmp_path / "a.parquet").collect()["world_from_cam"].is_null().to_list() == [False, True]


def test_globs_come_in_natural_order_and_brackets_are_names(tmp_path):
    (folder := tmp_path / "run [1]").mkdir()
    for name in ("a10.txt", "a2.txt", "._a2.txt", "b[1].txt", "b1.txt"):
        (folder / name).touch()
    assert [path.name for path in expand_sources(folder / "*a*.txt")] == ["a2.txt", "a10.txt"]
    assert expand_sources(str(folder / "b[1].txt")) == [folder / "b[1].txt"]
    one_match = scan_sources(folder / "a2*", lambda path: pl.LazyFrame({"frame": [0]}))
    assert one_match.collect().rows() == [(str(folder / "a2.txt"), 0)]
    for sources, message in [(folder / "c*", "nothing matches"), (tmp_path / "c", "no such file"), ([], "empty")]:
        with pytest.raises(InputError, match=message):
            expand_sources(sources)


@pytest.fixture
def clips(tmp_path, random_poses):
    lines, clips = ["id,num frames,fps,resolution"], []
    for number, (fps, rows) in enumerate([(30, 5), (59.94, 9), (24, 1)]):
        clips.append(clip := tmp_path / f"annotations/group_0001/clip{number}")
        clip.mkdir(parents=True)
        np.save(clip / "poses.npy", random_poses(rows, number).astype(np.float32))
        np.save(clip / "intrinsics.npy", np.full((rows, 4), [0.7, 1.2, 0.5, 0.5], np.float32))
        lines.append(f"{clip.name},{rows * int(fps / 5)},{fps},{640 + number}x360")
    (tmp_path / "SpatialVID_HQ_metadata.csv").write_text("\n".join(lines))
    (clips[0] / "indexes.txt").write_text("# total 5 indexes\n0 0\n1 6\n2 12\n3 18\n4 24")
    return clips


@pytest.mark.parametrize("oddity", [None, "float64", "indexes", "no intrinsics", "profile"])
def test_a_dataset_reads_as_its_clips_do_one_by_one(tmp_path, clips, oddity):
    if oddity == "float64":
        np.save(clips[1] / "poses.npy", np.load(clips[1] / "poses.npy").astype(float))
    if oddity == "indexes":
        (clips[2] / "indexes.txt").write_text("0 3\n")
    if oddity == "no intrinsics":
        (clips[2] / "intrinsics.npy").unlink()
    if oddity == "profile":
        (clips[1] / "profile.toml").write_text('[poses]\npath = "poses.npy"')
    assert (read_clip_batch(clips) is None) == bool(oddity)
    alone = pl.concat([scan_poses(clip).with_columns(source=pl.lit(str(clip))) for clip in clips], how="diagonal")
    for sources in (tmp_path, [tmp_path], clips, tmp_path / "annotations/*/*"):
        assert_frame_equal(scan_poses(sources), alone, check_column_order=False, check_exact=True)


def test_a_batch_splits_into_its_clips(clips):
    joined, lengths = read_clip_batch(clips)
    for clip, part in zip(clips, joined.split(lengths), strict=True):
        assert_frame_equal(pose_table([part]).lazy(), scan_poses(clip))


def test_a_file_in_a_clip_s_folder_is_not_taken_for_the_clip(clips):
    (other := clips[1] / "estimate.txt").write_text("1.5 1 2 3 0 0 0 1")
    table = scan_poses([clips[0] / "poses.npy", other]).filter(source=str(other)).collect()
    assert table["world_from_cam"].to_list() == [[1, 2, 3, 0, 0, 0, 1]]


def test_a_faulty_clip_among_many_is_named(tmp_path, clips):
    shutil.copy(clips[0] / "poses.npy", clips[1])
    with pytest.raises(DataError, match="clip1"):
        scan_poses(tmp_path)


def test_real_clips_travel_as_far_as_their_metadata_says(real_data):
    lengths = scan_poses(real_data / "spatialvid").group_by("source").agg(expr.path_length()).collect()
    listed = pl.read_csv(next(real_data.glob("spatialvid/data/train/*.csv")))
    both = lengths.with_columns(id=pl.col("source").str.slice(-36)).join(listed, on="id")
    assert len(both) == len(lengths) > 3
    np.testing.assert_allclose(both["path_length"], both["moveDist"], rtol=0.03)


def test_a_profile_is_a_source_and_its_files_are_inputs(cli, tmp_path):
    (tmp_path / "poses.txt").write_text("1 0 0 0 1 2 3\n")
    (profile := tmp_path / "profile.toml").write_text(
        'non_trainable = true\n[poses]\npath = "poses.txt"\nlayout = "quaternion position"\n'
        'quaternion_order = "wxyz"\ndirection = "cam_from_world"\n'
    )
    for source in (tmp_path, profile):
        table = scan_poses(source).collect()
        assert table.select("world_from_cam", "non_trainable").rows() == [([-1, -2, -3, 0, 0, 0, 1], True)]
    overwriting = cli("convert", profile, tmp_path / "poses.txt", "--to", "tum", "--json")
    assert overwriting.codes == ["output-overlaps-input"]


@pytest.mark.parametrize(
    ("name", "change"),
    [
        *[(name, str) for name in ("tum.txt", "euroc.csv", "kitti.txt", "realestate10k.txt")],
        ("tum.txt", "# non_trainable: true\n{}".format),
        ("tum.txt", "\ufeff{}".format),
        ("tum.txt", lambda text: text.replace("\n", "\r")),
        ("tum.txt", lambda text: "time x y z qw qx qy qz\n1.5 1 2 3 1 0 0 0"),
        ("tum.txt", lambda text: "# timestamp tx ty tz qx qy qz qw\n0 1 2 3 0 0 0 1\n1 1 2 3 0 0 0 1"),
        ("tum.txt", lambda text: "1 0 0 0 0 1 0 0 0 0 1 0"),
    ],
)
def test_many_text_files_read_as_they_do_one_by_one(samples, tmp_path, name, change):
    text, options = (samples / name).read_text(), {"fps": 10, "size": (640, 480)}
    paths = [tmp_path / f"{number}{name}" for number in range(3)]
    for path, content in zip(paths, [text, change(text), text.rstrip().rpartition("\n")[0]], strict=True):
        path.write_bytes(content.encode())
    alone = [scan_poses(path, **options).with_columns(source=pl.lit(str(path))) for path in paths]
    expected = pl.concat(alone, how="diagonal")
    assert_frame_equal(scan_poses(paths, **options), expected, check_column_order=False, check_exact=True)


def test_a_faulty_text_file_among_many_is_named(tmp_path):
    for name, w in [("a", 1), ("b", 3)]:
        (tmp_path / f"{name}.txt").write_text(f"1.5 0 0 0 0 0 0 {w}\n")
    with pytest.raises(DataError, match=r"b\.txt: line 1: the quaternion"):
        scan_poses(tmp_path / "*.txt")


def test_a_huge_file_among_many_is_refused_unread(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.txt").write_text("1.5 0 0 0 0 0 0 1\n")
    with (tmp_path / "b.txt").open("ab") as sparse:
        sparse.truncate(5 << 30)
    with pytest.raises(InputError, match=r"b\.txt.*limit"):
        scan_poses(tmp_path / "*.txt")


def test_the_manual_s_query_finds_a_player_who_is_stuck(repository, tmp_path, monkeypatch):
    package = shutil.copytree(repository / "fixtures/capture", tmp_path / "fixtures/capture")
    rows = json.loads((path := package / "action_camera_30fps.json").read_text())
    for frame, keys in [(3, "W"), (4, "AW"), (5, "S")]:
        rows[frame] |= {"keyCode": list(map(ord, keys)), "player_speed": [0.01, 0, 0]}
    path.write_text(json.dumps(rows))
    monkeypatch.chdir(tmp_path)
    query = re.search(r"^holds_w = .*?^stuck = .*?$", (repository / "docs/tables.md").read_text("utf-8"), re.M | re.S)
    exec(query[0], names := {"pl": pl, "ps": pyspatial})
    assert names["stuck"]["frame"].to_list() == [3, 4]
