"""However a build comes about, it has the bytes that `build_controls` gives."""

import shutil

import pytest

import pyspatial
from pyspatial.batch import alone, build_controls_many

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
    assert not alone.state_folder(out).exists()
    monkeypatch.setattr(alone, "_BUILT_AT_ONCE", 2)
    assert [cli(*command, "--json").json["metrics"]["reused"] for _ in range(2)] == [0, 3]
