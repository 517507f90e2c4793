import json
import os
import shutil
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import yaml

import pyspatial
from pyspatial.batch import check_many, running
from pyspatial.output import exclusive


def test_bad_items_are_reported_and_the_rest_is_checked(cli, clips, repository, sequences, tables, tmp_path):
    root = clips(9)
    sequences("sequence")
    shutil.copytree(repository / "fixtures/capture", root / "flagged")
    (root / "flagged/README.md").write_text("---\nnon_trainable: true\n---\n")
    (root / "annotations/group_0001/clip0003/poses.npy").write_bytes(b"junk")
    far = root / "annotations/group_0001/clip0005/poses.npy"
    np.save(far, np.load(far) * np.float32([30, 30, 30, 1, 1, 1, 1]))

    page = tmp_path / "page.html"
    outcome = cli("check", root, tmp_path / "absent", "--results", tmp_path / "r", "--report", page, "--json")
    items, findings = tables(tmp_path / "r")
    failed = [name.rpartition("/")[2] for name in items.filter(ok=False)["item"]]
    assert (outcome.status, failed) == (1, ["absent", "clip0003", "clip0005"])
    counts = {"items": 12, "passed": 9, "failed": 3, "non_trainable": 1, "verified": 8, "unverified": 4, "reused": 0}
    assert outcome.json["metrics"] == counts
    assert items.filter("non_trainable")["path"].to_list() == [str(root / "flagged")]
    for row in items.filter("ok").iter_rows(named=True):
        alone = pyspatial.check(row["path"])
        assert row["consistency"] == alone.metrics.get("consistency")
        assert findings.filter(item=row["item"])["code"].to_list() == [finding.code for finding in alone.findings]
    counted = {(row["severity"], row["code"]): row["items"] for row in outcome.json["by_finding"]}
    assert counted[("error", "unreadable")] == counted[("error", "missing-file")] == 1
    assert {row["item"].rpartition("/")[2] for row in outcome.json["outliers"]} == {"clip0005", "flagged"}
    assert "Items that stand out" in page.read_text()
    assert "clip0005" in cli("check", root, "--results", tmp_path / "r").stdout


@pytest.mark.parametrize("looks_here", [1, 100], ids=["seen by workers", "seen here"])
def test_only_what_changed_is_done_again(clips, tmp_path, monkeypatch, looks_here):
    def reused(**options):
        return check_many(root, results=tmp_path / "r", **options).metrics["reused"]

    monkeypatch.setattr(running, "_LOOKS_HERE", looks_here)
    root = clips(5)
    assert (reused(), reused()) == (0, 5)
    poses = root / "annotations/group_0001/clip0000/poses.npy"
    before = poses.stat()
    shutil.copyfile(root / "annotations/group_0001/clip0001/poses.npy", poses)
    os.utime(poses, ns=(before.st_atime_ns, before.st_mtime_ns))  # The same size and date.
    (root / "depths/group_0001/clip0001.zip").unlink()
    clips(1, first=5)
    table = root / "SpatialVID_metadata.csv"
    table.write_text(table.read_text().replace("clip0002,49,30.0", "clip0002,49,30.5"))
    assert reused() == 2
    assert reused(quick=True) == 0
    monkeypatch.setattr(running, "__version__", "99")
    assert reused(quick=True) == 0


def test_frames_outside_a_sequence_count_as_its_files(sequences, tmp_path):
    root = sequences("a", "b")
    (root / "a/source").rename(tmp_path / "frames")
    for index in (root / "a").glob("*_frames.csv"):
        index.write_text(index.read_text().replace(",source/", f",{tmp_path}/frames/"))
    assert check_many(root, results=tmp_path / "r").ok
    next((tmp_path / "frames/left").iterdir()).write_bytes(b"junk")
    metrics = check_many(root, results=tmp_path / "r").metrics
    assert (metrics["reused"], metrics["failed"]) == (1, 1)


def test_a_killed_run_goes_on_and_ends_with_the_same_tables(clips, start, wait_until, contents, tmp_path):
    root, log = clips(32), tmp_path / "killed/.journal.sqlite-wal"
    run = start("pyspatial", "check", root, "--results", tmp_path / "killed")
    wait_until(lambda: log.exists() and b"consistency" in log.read_bytes()[:-8192])
    run.kill()
    run.wait()
    assert 0 < check_many(root, results=tmp_path / "killed").metrics["reused"] < 32
    check_many(root, results=tmp_path / "whole")
    for name in ("items.parquet", "findings.parquet"):
        assert (tmp_path / "killed" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()


@pytest.mark.parametrize("name", ["capture", "stereo_raw", "controls", "trajectories/colmap", "absent"])
def test_an_item_alone_prints_its_own_report(cli, repository, tables, tmp_path, name):
    path = repository / "fixtures" / name
    plain, kept = cli("check", path, "--json"), cli("check", path, "--json", "--results", tmp_path)
    assert plain == kept
    assert plain.json["kind"] != "batch"
    assert tables(tmp_path)[0].select("item", "ok").rows() == [(path.name, plain.status == 0)]


def test_an_item_alone_loads_nothing_that_a_run_needs(repository):
    command = [sys.executable, "-X", "importtime", "-m", "pyspatial", "check"]
    clip = repository / "fixtures/spatialvid/annotations/group_0001/hall-walk"
    imports = subprocess.run([*command, clip], capture_output=True, text=True, check=True).stderr
    assert not [name for name in ("polars", "sqlite3", "distributed", "batch.running") if name in imports]


def test_a_name_that_is_not_utf8_is_no_obstacle(sequences, tables, tmp_path):
    root = sequences("a")
    os.mkdir(os.fsencode(root) + b"/\xff")  # noqa: PTH102
    assert check_many(root, results=tmp_path / "r").metrics["passed"] == 1
    assert tables(tmp_path / "r")[0]["item"].to_list() == ["a", "\\udcff"]


def test_results_never_take_the_place_of_anything(cli, sequences, tmp_path):
    root = sequences("a", "b")
    assert cli("check", root, "--results", root / "r", "--json").codes == ["output-overlaps-input"]
    pl.DataFrame({"mine": [1]}).write_parquet(tmp_path / "items.parquet")
    (tmp_path / "r").mkdir()
    (tmp_path / "items.parquet").rename(tmp_path / "r/items.parquet")
    assert cli("check", root, "--results", tmp_path / "r", "--json").codes == ["output-in-the-way"]
    with exclusive(tmp_path / "r/.lock", tmp_path):
        assert cli("check", root, "--results", tmp_path / "r", "--json").codes == ["output-busy"]
    assert pl.read_parquet(tmp_path / "r/items.parquet").columns == ["mine"]


def test_a_damaged_journal_is_named(cli, sequences, tmp_path):
    (tmp_path / "r").mkdir()
    (tmp_path / "r/.journal.sqlite").write_bytes(b"junk" * 100)
    outcome = cli("check", sequences("a", "b"), "--results", tmp_path / "r")
    assert (outcome.status, ".journal.sqlite" in outcome.stderr) == (2, True)


def test_a_calibration_that_another_one_names_counts_as_read(sequences, tmp_path):
    root, rig = sequences("a", "b"), tmp_path / "rig"
    camchain = json.loads((root / "a/sequence.json").read_text())["rig"]["camchain"]
    rig.mkdir()
    (rig / "config.yaml").write_text("relative_config_imucam: chain.yaml\n")

    def reused():
        return check_many(root, results=tmp_path / "r", calibration=rig / "config.yaml", quick=True).metrics["reused"]

    (rig / "chain.yaml").write_text(yaml.safe_dump(camchain))
    assert (reused(), reused()) == (0, 2)
    camchain["cam0"]["intrinsics"][0] += 1
    (rig / "chain.yaml").write_text(yaml.safe_dump(camchain))
    assert reused() == 0


def test_a_file_that_was_looked_for_counts_once_it_appears(clips, tmp_path):
    def run():
        metrics = check_many(root, results=tmp_path / "r", quick=True).metrics
        return metrics["reused"], metrics["non_trainable"]

    root = clips(2)
    (depth := root / "depths/group_0001/clip0001.zip").rename(tmp_path / "late.zip")
    assert (run(), run()) == ((0, 0), (2, 0))
    (tmp_path / "late.zip").rename(depth)
    assert run() == (1, 0)
    (root / "README.md").write_text("---\ntags: [non_trainable]\n---\n")
    assert run() == (0, 2)


def test_results_follow_a_growing_list_of_paths_but_not_another(cli, sequences, tmp_path):
    root = sequences("a", "b", "c")

    def run(names, *more):
        return cli("check", *(root / name for name in names), "--quick", "--results", tmp_path / "r", *more).status

    assert [run("a"), run("ab"), run("bc"), run("bc", "--overwrite"), run("abc")] == [0, 0, 2, 0, 0]
