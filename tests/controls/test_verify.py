# ruff: noqa: E501 (the table of damage reads best with one row a line)
import json
import shutil

import numpy as np
import polars as pl
import pytest

from pyspatial import InputError, build_controls
from pyspatial.controls.verify import check_controls
from pyspatial.formats.controls_folder import is_controls

CASE = "camera_controls/hall-walk/pan_left/transforms.json"


def edit(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document, indent=2))


def nudge(document):
    document["frames"][40]["transform_matrix"][1][3] += 1e-8


DAMAGE = {
    "pose": (lambda out: edit(out / CASE, nudge), "changed-case", "hall-walk__pan_left"),
    "lens": (lambda out: edit(out / CASE, lambda d: d.update(fl_x=70)), "changed-case", "hall-walk__pan_left"),
    "size": (lambda out: edit(out / CASE, lambda d: d.update(w=95)), "changed-case", "hall-walk__pan_left"),
    "frame": (lambda out: edit(out / CASE, lambda d: d["frames"][9].update(source_frame=0)), "changed-case", "frames 9"),
    "short": (lambda out: edit(out / CASE, lambda d: d["frames"].pop()), "changed-case", "hall-walk__pan_left"),
    "cut": (lambda out: (out / CASE).write_text("{"), "changed-case", "hall-walk__pan_left"),
    "missing": (lambda out: (out / CASE).unlink(), "missing-case", "hall-walk__pan_left"),
    "extra": (lambda out: shutil.copytree((out / CASE).parent, out / "camera_controls/hall-walk/roll"), "extra-case", "hall-walk__roll"),
    "scene": (lambda out: shutil.copytree((out / CASE).parent, out / "camera_controls/attic/roll"), "extra-case", "attic__roll"),
    "spec": (lambda out: edit(out / "trajectory_specs/push_in.json", lambda d: d.update(zoom_ratio=2)), "changed-spec", "push_in"),
    "more specs": (lambda out: (out / "trajectory_specs/roll.json").touch(), "extra-spec", "roll"),
    "list": (lambda out: edit(out / "manifest.json", lambda d: d["cases"].pop(0)), "changed-manifest", "hall-turn__orbit_left"),
    "counts": (lambda out: edit(out / "manifest.json", lambda d: d["counts"].update(poses=1)), "changed-manifest", "counts"),
}  # fmt: skip


@pytest.fixture
def built(clips, out):
    build_controls(clips, out)
    return out


@pytest.mark.parametrize("name", DAMAGE)
def test_damage_is_named_with_the_source_and_without(cli, clips, built, contents, name):
    damage, code, named = DAMAGE[name]
    damage(built)
    before = contents(built)
    result = cli("controls", "build", clips, "--out", built, "--check", "--json")
    assert (result.status, result.codes) == (1, [code]) and named in result.finding(code)["message"]
    assert [(finding.code, named in finding.message) for finding in check_controls(built).findings] == [(code, True)]
    assert contents(built) == before


def test_other_bytes_with_the_same_meaning_pass(clips, built):
    edit(built / CASE, lambda document: None)
    (built / "manifest.json").write_bytes((built / "manifest.json").read_bytes().replace(b"\n", b"\r\n"))
    (built / "camera_controls/.DS_Store").touch()
    assert is_controls(built) and not is_controls(clips)
    assert build_controls(clips / "annotations", built, check=True).findings == check_controls(built).findings == []


def test_a_changed_added_or_removed_source_fails(clips, built):
    def codes():
        return {finding.code for finding in build_controls(clips, built, check=True).findings}

    walk = clips / "annotations/group_0001/hall-walk"
    np.save(walk / "poses.npy", np.load(walk / "poses.npy") * [2, 2, 2, 1, 1, 1, 1])
    assert codes() == {"changed-case"}
    shutil.rmtree(walk)
    assert codes() == {"extra-case", "changed-manifest"}
    (clips / "annotations/group_0001/hall-turn").rename(walk.with_name("other"))
    assert "missing-case" in {f.code for f in build_controls(clips, built, check=True, size=(9, 9)).findings}


def test_options_come_from_the_manifest_unless_given(clips, out):
    build_controls(clips, out, moves=["pan_left"], angle=5, sample=1)
    assert build_controls(clips, out, check=True).ok
    findings = build_controls(clips, out, check=True, moves=["pan_left"], angle=6).findings
    assert [finding.code for finding in findings] == ["changed-options", "changed-case"]
    assert [finding.code for finding in check_controls(out).findings] == ["poses-not-compared"]


def test_damaged_parquet_names_its_cases(clips, out):
    build_controls(clips, out, format="parquet")
    table, move = pl.read_parquet(path := out / "camera_controls/hall-walk/cases.parquet"), pl.col("move")
    focal = pl.when(move == "push_in").then(1.0).otherwise("fx").alias("fx")
    table.with_columns(pl.col("case_id").str.replace("pan_left", "roll"), focal).write_parquet(path)
    findings = build_controls(clips, out, check=True).findings
    assert {finding.code: finding.message.split(":")[0] for finding in findings} == {
        "missing-case": "hall-walk__pan_left",
        "changed-case": "hall-walk__push_in",
        "extra-case": "hall-walk__roll",
    }
    path.write_bytes(path.read_bytes()[:-20])
    assert len(check_controls(out).findings) == 12


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda document: document["sources"][0].update(scene_id="../../clips"), "no plain name"),
        (lambda document: document.update(format_version=2), "Upgrade"),
        (lambda document: document.pop("specs"), "cannot be read"),
    ],
)
def test_a_manifest_that_cannot_be_trusted_is_refused(built, change, cause):
    edit(built / "manifest.json", change)
    with pytest.raises(InputError, match=cause):
        check_controls(built)


def test_the_page_shows_the_source_and_its_targets(built):
    paths = next(iter(check_controls(built).figures())).world_from_cam
    assert len(paths) == 13
    np.testing.assert_allclose(paths["source"][:, :3], paths["pan_left"][:, :3], atol=1e-12)
