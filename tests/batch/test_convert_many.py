import shutil
from functools import partial

import numpy as np
import pytest

import pyspatial
from pyspatial.batch import convert_many, normalize_many
from pyspatial.output import Origin, whole_folder


def test_each_sequence_is_normalized_as_it_is_alone(sequences, contents, tmp_path):
    root, out = sequences("day1/a", "day1/b", "day2/a"), tmp_path / "out"
    (root / "day1/b/imu_samples.csv").unlink()
    report = normalize_many(root, out)
    assert [finding.code for finding in report.findings] == ["missing-file"]
    pyspatial.normalize(root / "day1/a", tmp_path / "alone")
    assert contents(out / "day1/a") == contents(out / "day2/a") == contents(tmp_path / "alone")
    assert [path.name for path in (out / "day1").iterdir()] == ["a"]

    shutil.copy(root / "day1/a/imu_samples.csv", root / "day1/b")
    next((out / "day2/a/stereo/left").iterdir()).unlink()
    report = normalize_many(root, out)
    assert (report.ok, report.metrics["reused"]) == (True, 1)
    assert contents(out / "day1/b") == contents(out / "day2/a") == contents(tmp_path / "alone")


def test_the_command_takes_a_root_or_one_sequence(cli, sequences, tables, tmp_path):
    root = sequences("a", "b")
    many = cli("normalize", root, "--out", tmp_path / "all", "--results", tmp_path / "r", "--json")
    assert (many.status, tables(tmp_path / "r")[0]["stereo_pairs"].to_list()) == (0, [12, 12])
    one = cli("normalize", root / "a", "--out", tmp_path / "one", "--json")
    assert (one.json["kind"], (tmp_path / "one/sequence.json").is_file()) == ("normalized-sequence", True)


def test_linking_frames_does_not_outdate_them(sequences, tmp_path):
    root = sequences("a", "b")
    assert [normalize_many(root, tmp_path / "out", link=True).metrics["reused"] for _ in range(2)] == [0, 2]


def test_trajectories_keep_their_places_and_never_share_one(cli, repository, root, tmp_path):
    samples = repository / "fixtures/trajectories"
    shutil.copytree(samples / "colmap", root / "scenes/room.v2")
    for name, sample in {"a.csv": "euroc.csv", "a.txt": "tum.txt", "b.txt": "tum.txt"}.items():
        shutil.copy(samples / sample, root / name)
    (root / "README.txt").write_text("Some notes.\n")
    outcome = cli("convert", root, tmp_path / "out", "--to", "kitti", "--json")
    assert (outcome.status, outcome.json["metrics"]["items"]) == (1, 4)
    assert "a.txt" in outcome.finding("output-collision")["message"]
    assert "README.txt" in outcome.finding("not-a-source")["message"]
    written = sorted(path.relative_to(tmp_path / "out").as_posix() for path in (tmp_path / "out").rglob("*.txt"))
    assert written == ["a.txt", "b.txt", "scenes/room.v2.txt"]
    assert np.allclose(np.loadtxt(tmp_path / "out/b.txt"), np.loadtxt(samples / "kitti.txt"), atol=1e-5)


def test_files_may_be_named_one_by_one(cli, repository, tmp_path):
    samples = repository / "fixtures/trajectories"
    assert cli("convert", samples / "tum.txt", samples / "colmap", tmp_path / "out", "--to", "euroc").status == 0
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["colmap.csv", "tum.csv"]


def test_a_folder_of_notes_alone_is_no_success(cli, root, tmp_path):
    root.mkdir()
    (root / "README.txt").write_text("Some notes.\n")
    assert cli("convert", root, tmp_path / "out", "--to", "tum", "--json").codes == ["unknown-layout"]
    assert not convert_many(root, tmp_path / "out", "tum").ok


def test_clips_are_converted_and_a_new_option_does_them_again(clips, tmp_path):
    root = clips(3)
    reused = [convert_many(root, tmp_path / "out", to).metrics["reused"] for to in ("tum", "tum", "kitti")]
    assert reused == [0, 3, 0]
    assert np.loadtxt(tmp_path / "out/annotations/group_0001/clip0002.txt").shape == (9, 12)


def test_the_output_is_guarded(sequences, tmp_path):
    root = sequences("a", "b")
    with pytest.raises(pyspatial.InputError, match="overlaps"):
        normalize_many(root, root / "out")
    with whole_folder(tmp_path / "out", [], Origin("other")), pytest.raises(pyspatial.InputError, match="another run"):
        normalize_many(root, tmp_path / "out")
    (tmp_path / "out/a").mkdir()
    (tmp_path / "out/a/mine.txt").write_text("mine")
    assert [finding.code for finding in normalize_many(root, tmp_path / "out").findings] == ["output-in-the-way"]
    assert (tmp_path / "out/a/mine.txt").read_text() == "mine"


def test_a_file_that_no_run_wrote_is_never_replaced(repository, tmp_path):
    convert = partial(convert_many, repository / "fixtures/spatialvid/annotations/group_0001", tmp_path / "out", "tum")
    assert convert().ok
    shutil.rmtree(tmp_path / ".out.run")
    (mine := tmp_path / "out/hall-turn.txt").write_text("my notes")
    report = convert()
    assert (report.metrics["passed"], report.metrics["failed"], mine.read_text()) == (1, 1, "my notes")


def test_controls_convert_case_by_case_and_never_joined(repository, tmp_path, cli):
    outcome = cli("convert", repository / "fixtures/controls", tmp_path / "json", "--to", "realestate10k", "--json")
    assert outcome.json["metrics"]["passed"] == len([*(repository / "fixtures/controls").rglob("transforms.json")])
    outcome = cli("convert", repository / "fixtures/controls_parquet", tmp_path / "joined", "--to", "tum", "--json")
    assert set(outcome.codes) == {"many-sources"}
