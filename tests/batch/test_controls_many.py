"""However a build comes about, it has the bytes that `build_controls` gives."""

import json
import shutil
from functools import partial

import numpy as np
import pytest
from PIL import Image

import pyspatial
from pyspatial.batch import build_controls_many, dispatch

MOVES = ["pan_left", "push_in"]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def expected(contents, tmp_path):
    def build(source, **options):
        pyspatial.build_controls(source, tmp_path / "alone", **{"moves": MOVES, **options})
        return contents(tmp_path / "alone")

    return build


@pytest.mark.parametrize("options", [{}, {"format": "parquet", "ids": ["clip0001", "clip0002", "absent"]}])
def test_a_run_gives_the_same_bytes(clips, out, expected, contents, tables, tmp_path, options):
    root = clips(9)
    (root / "annotations/group_0001/clip0002/poses.npy").write_bytes(b"junk")
    report = build_controls_many(root, out, moves=MOVES, results=tmp_path / "r", **options)
    assert contents(out) == expected(root, **options)
    failed = tables(tmp_path / "r")[0].filter(ok=False)["item"].to_list()
    assert (report.ok, failed) == (False, ["clip0002", "absent"] if options else ["clip0002"])


def test_a_finished_build_is_mended_in_place(clips, out, expected, contents):
    root = clips(6)
    build_controls_many(root, out, moves=MOVES)
    untouched = (kept := out / "camera_controls/clip0005/pan_left/transforms.json").stat()
    shutil.rmtree(root / "annotations/group_0001/clip0000")
    (root / "annotations/group_0001/clip0001/poses.npy").write_bytes(b"junk")
    shutil.copy(root / "annotations/group_0001/clip0005/poses.npy", root / "annotations/group_0001/clip0002")
    (out / "camera_controls/clip0003/push_in/transforms.json").unlink()
    clips(1, first=6)
    assert build_controls_many(root, out, moves=MOVES).metrics["reused"] == 2
    assert contents(out) == expected(root)
    assert kept.stat().st_mtime_ns == untouched.st_mtime_ns


def test_a_killed_build_leaves_the_old_one_and_goes_on(clips, out, expected, contents, start, wait_until, tmp_path):
    root = clips(600)
    pyspatial.build_controls(root, out, moves=["boom_up"], sample=1)
    old = contents(out)
    run = start("pyspatial", "controls", "build", root, "--out", out, "--moves", ",".join(MOVES))
    log = tmp_path / ".out.run/.journal.sqlite-wal"
    wait_until(lambda: log.exists() and b"clip0130" in log.read_bytes())
    with pytest.raises(pyspatial.InputError, match="another run"):
        build_controls_many(root, out, moves=MOVES)
    run.kill()
    run.wait()
    assert contents(out) == old
    assert 0 < build_controls_many(root, out, moves=MOVES).metrics["reused"] < 600
    assert contents(out) == expected(root)


def test_other_options_replace_the_build_but_never_a_strangers_file(clips, out, expected, contents):
    root = clips(2)
    build_controls_many(root, out, moves=MOVES)
    (mine := out / "camera_controls/mine/notes.txt").parent.mkdir()
    mine.write_text("mine")
    for moves in (MOVES, ["boom_up"]):
        with pytest.raises(pyspatial.InputError, match=r"notes\.txt"):
            build_controls_many(root, out, moves=moves)
    shutil.rmtree(mine.parent)
    assert build_controls_many(root, out, moves=["boom_up"]).metrics["reused"] == 0
    assert contents(out) == expected(root, moves=["boom_up"])


def test_a_build_in_which_all_fails_keeps_the_earlier_one(clips, out, contents):
    root = clips(2)
    build_controls_many(root, out, moves=MOVES)
    before = contents(out)
    (root / "SpatialVID_metadata.csv").unlink()
    assert build_controls_many(root, out, moves=MOVES).metrics["skipped"] == 2
    assert contents(out) == before


def test_many_paths_are_built_and_checked(cli, clips, out, tmp_path):
    paths = [*(clips(3) / "annotations/group_0001").glob("clip000[02]"), tmp_path / "absent"]
    built = cli("controls", "build", *paths, "--out", out, "--json")
    assert (built.status, built.codes, built.json["metrics"]["sources"]) == (1, ["missing-file"], 2)
    assert cli("controls", "build", *paths, "--out", out, "--check", "--json").codes == ["missing-file"]


def test_the_command_keeps_a_journal_only_for_a_long_build(cli, clips, out, monkeypatch):
    command = ("controls", "build", clips(3), "--out", out, "--moves", "pan_left")
    assert cli(*command).status == 0
    assert not out.with_name(".out.run").exists()
    monkeypatch.setattr(dispatch, "_BUILT_AT_ONCE", 2)
    assert [cli(*command, "--json").json["metrics"]["reused"] for _ in range(2)] == [0, 3]


def test_a_killed_update_leaves_the_old_build(clips, out, expected, contents, start, wait_until, tmp_path):
    build_controls_many(root := clips(2), out, moves=MOVES)
    old = contents(out)
    clips(600, first=2)
    run = start("pyspatial", "controls", "build", root, "--out", out, "--moves", ",".join(MOVES))
    wait_until(lambda: any(tmp_path.glob(".out.run/draft-*/camera_controls/clip0030")))
    run.kill()
    run.wait()
    assert contents(out) == old
    assert build_controls_many(root, out, moves=MOVES).metrics["reused"] >= 2
    assert contents(out) == expected(root)


def test_a_longer_list_of_ids_builds_only_the_new_ones(clips, out, expected, contents):
    root, ids = clips(3), ["clip0000", "clip0002"]
    build_controls_many(root, out, moves=MOVES, ids=ids[:1])
    assert build_controls_many(root, out, moves=MOVES, ids=ids).metrics["reused"] == 1
    assert contents(out) == expected(root, ids=ids)


def test_a_group_whose_disk_is_away_is_named(clips, out):
    ((root := clips(1)) / "annotations/group_0002").symlink_to(out.parent / "away")
    report = pyspatial.build_controls(root, out, moves=MOVES)
    assert not report.ok
    assert "group_0002" in report.findings[0].message


def test_trajectories_beside_the_clips_are_not_passed_over_in_silence(repository, out, tmp_path):
    for name in ("spatialvid", "trajectories"):
        shutil.copytree(repository / "fixtures" / name, tmp_path / "mixed" / name)
    (finding,) = pyspatial.build_controls(tmp_path / "mixed", out, moves=MOVES).findings
    assert (finding.code, "trajectories" in finding.message) == ("not-a-source", True)


def test_sources_are_named_from_their_common_folder_and_an_empty_one_fails(repository, out, tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        shutil.copy(repository / "fixtures/stereo_groundtruth.txt", tmp_path / name / "poses.txt")
    (tmp_path / "b/cut.txt").touch()
    report = pyspatial.build_controls([tmp_path / "a", tmp_path / "b"], out, moves=MOVES)
    assert sorted(path.name for path in (out / "camera_controls").iterdir()) == ["a_poses", "b_poses"]
    assert not report.ok


def test_a_changed_picture_cuts_the_video_again(out, tmp_path):
    def paint(shade):
        for frame in frames:
            Image.new("RGB", (32, 32), (shade,) * 3).save(tmp_path / "in" / frame["file_path"])

    (tmp_path / "in").mkdir()
    frames = [{"file_path": f"{i}.png", "transform_matrix": np.eye(4).tolist()} for i in range(2)]
    camera = {"w": 32, "h": 32, "fl_x": 30, "fl_y": 30, "cx": 16, "cy": 16}
    (tmp_path / "in/walk.json").write_text(json.dumps(camera | {"frames": frames}))
    build = partial(build_controls_many, tmp_path / "in", out, moves=MOVES, frames=2, videos=True)
    paint(0)
    assert [build().metrics["reused"] for _ in range(2)] == [0, 1]
    paint(200)
    assert build().metrics["reused"] == 0


def test_a_check_gives_the_build_s_own_cause_for_a_skipped_source(repository, out, tmp_path):
    root = shutil.copytree(repository / "fixtures/spatialvid", tmp_path / "in")
    next(root.rglob("hall-turn.mp4")).unlink()
    built = pyspatial.build_controls(root, out, moves=MOVES, videos=True)
    checked = pyspatial.build_controls(root, out, check=True)
    assert [finding.code for finding in checked.findings] == [finding.code for finding in built.findings] != []


def test_an_edited_case_and_another_sources_build_stay(clips, repository, out, expected, contents):
    build_controls_many(root := clips(3), out, moves=MOVES)
    (case := out / "camera_controls/clip0001/push_in/transforms.json").write_text("{}")
    before = contents(out)
    for source in (root, repository / "fixtures/spatialvid"):
        with pytest.raises(pyspatial.InputError, match="overwrite"):
            build_controls_many(source, out, moves=MOVES)
    assert contents(out) == before
    build_controls_many(root, out, moves=MOVES, overwrite=True)
    assert case.read_text() != "{}"
    assert contents(out) == expected(root)


def test_a_refused_build_leaves_no_journal_and_keeps_an_earlier_one(clips, out, tmp_path):
    (empty := tmp_path / "empty").mkdir()
    (empty / "notes.txt").write_text("no poses")
    with pytest.raises(pyspatial.InputError, match="holds no SpatialVID clip"):
        build_controls_many(empty, out)
    assert list(tmp_path.iterdir()) == [empty]
    root = clips(2)
    with pytest.raises(pyspatial.InputError, match="did not write"):
        build_controls_many(root, empty)
    assert not list(tmp_path.glob(".*"))
    build_controls_many(root, out, moves=MOVES)
    with pytest.raises(pyspatial.InputError, match="holds no SpatialVID clip"):
        build_controls_many(empty, out)
    assert build_controls_many(root, out, moves=MOVES).metrics["reused"] == 2
