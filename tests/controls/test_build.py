import json
import shutil
import subprocess
import sys
import tracemalloc

import av
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.spatial.transform import Rotation, Slerp

from pyspatial import InputError, build_controls, scan_controls
from pyspatial.controls import records
from pyspatial.controls.recipe import Recipe, choose_specs
from pyspatial.controls.verify import check_controls
from pyspatial.formats.controls_folder import ControlsFolder, write_index

WALK = "annotations/group_0001/hall-walk"


def manifest(out):
    return json.loads((out / "manifest.json").read_text())


def scene_ids(out):
    return [source["scene_id"] for source in manifest(out)["sources"]]


def copies(clips, root, names):
    for group, name in enumerate(names):
        shutil.copytree(clips / WALK, root / f"annotations/group_{group % 3}/{name}")
    return root


def test_targets_are_the_interpolated_source_times_the_move(clips, out, stored):
    assert build_controls(clips, out).metrics == {"sources": 2, "cases": 24, "poses": 1944, "skipped": 0}
    rows, keys, frames = (np.load(clips / WALK / "poses.npy").astype(float), np.arange(9) * 6, np.arange(81) * 48 // 80)
    turn, source, move = (
        Rotation.from_quat(rows[:, 3:]).inv(),
        np.tile(np.eye(4), (81, 1, 1)),
        np.tile(np.eye(4), (81, 1, 1)),
    )
    source[:, :3, :3] = Slerp(keys, turn)(frames).as_matrix()
    source[:, :3, 3] = np.transpose([np.interp(frames, keys, axis) for axis in -turn.apply(rows[:, :3]).T])
    along, angle = np.linspace(0, 1, 81)[:, None], np.radians(15)
    move[:, :3, :3] = Rotation.from_rotvec(along * [0, angle, 0]).as_matrix()
    move[:, :3, 3] = along * [-np.sin(angle), 0, 1 - np.cos(angle)]
    document, target = stored(out, "hall-walk", "orbit_left")
    np.testing.assert_allclose(target, source @ move, rtol=0, atol=1e-12)
    assert [frame["source_frame"] for frame in document["frames"]] == frames.tolist()
    assert [document[key] for key in ("case_id", "w", "h", "fl_x", "cx")] == ["hall-walk__orbit_left", 96, 54, 72, 48]


def test_200_sources_give_2400_cases(clips, out, tmp_path):
    source = copies(clips, tmp_path / "many", map(str, range(200)))
    assert build_controls(source, out, fps=30, size=(96, 54)).ok
    assert manifest(out)["counts"] == {"sources": 200, "cases": 2400, "poses": 194_400}
    assert {out / case["path"] for case in manifest(out)["cases"]} == set(out.rglob("transforms.json"))


def test_real_clips_build_and_start_exactly_on_their_source(real_data, out, stored):
    moves = [spec.name for spec in choose_specs()]
    assert build_controls(real_data / "spatialvid", out, moves=[*moves, "static"]).metrics["sources"] == 12
    for scene_id in scene_ids(out):
        start = stored(out, scene_id, "static")[1][0]
        assert all((stored(out, scene_id, move)[1][0] == start).all() for move in moves)
    assert build_controls(real_data / "spatialvid", out, check=True).findings == []


@pytest.mark.parametrize("format", ["json", "parquet"])
def test_the_same_input_gives_the_same_bytes_wherever_it_lies(repository, clips, out, tmp_path, contents, format):
    build_controls(repository / "fixtures/spatialvid", tmp_path / "first", format=format)
    build_controls(clips, out, moves=["pan_left"])
    build_controls(clips, out, format=format)
    assert contents(out) == contents(tmp_path / "first")


def test_the_launcher_verifies_the_stored_sample(repository):
    done = subprocess.run(
        [sys.executable, repository / "build_camera_controls.py", "--check", "--json"], capture_output=True
    )
    assert (done.returncode, json.loads(done.stdout)["metrics"]["cases"]) == (0, 24)


def test_parquet_holds_what_json_holds_and_its_stored_sample_opens(repository):
    as_json, as_parquet = (repository / "fixtures" / name for name in ("controls", "controls_parquet"))
    table = scan_controls(as_parquet).collect()
    expected = scan_controls(as_json).filter(pl.col("move").is_in(table["move"].implode())).collect()
    assert table.shape == (2 * 2 * 81, 13)
    assert_frame_equal(table, expected, abs_tol=1e-12)
    assert build_controls(repository / "fixtures/spatialvid", as_parquet, check=True).ok


def test_scans_take_queries_single_cases_and_globs(repository):
    folder = repository / "fixtures/controls"
    assert scan_controls(folder).head(100).select("frame").collect()["frame"].to_list() == [*range(81), *range(19)]
    assert scan_controls(folder).select(pl.len()).collect(engine="streaming").item() == 1944
    pans = scan_controls(f"{folder}/camera_controls/*/pan_left/transforms.json").collect()
    assert (pans["source"].n_unique(), pans["move"].unique().item(), pans["cx"][0]) == (2, "pan_left", 47.5)


@pytest.mark.parametrize("damage", [lambda path: path.write_bytes(b"\x93NUMPY"), lambda path: path.unlink()])
def test_a_bad_clip_is_named_and_the_rest_are_built(cli, clips, out, damage):
    damage(clips / WALK / "poses.npy")
    result = cli("controls", "build", clips, "--out", out, "--json")
    assert result.status == 1 and "hall-walk" in result.json["findings"][0]["message"]
    assert scene_ids(out) == ["hall-turn"] and manifest(out)["skipped"][0]["scene_id"] == "hall-walk"
    assert [path.name for path in (out / "camera_controls").iterdir()] == ["hall-turn"]


def test_a_lost_pose_and_a_repeated_id_are_faults(clips, out):
    shutil.copytree(clips / "annotations/group_0001/hall-turn", clips / "annotations/group_0002/hall-turn")
    np.save(
        clips / WALK / "poses.npy",
        np.load(clips / WALK / "poses.npy") * np.where(np.arange(9) == 4, np.nan, 1)[:, None],
    )
    assert [finding.code for finding in build_controls(clips, out).findings] == ["lost-pose", "bad-scene-id"]


def test_nothing_of_the_users_is_replaced(clips, out, contents):
    build_controls(clips, out)
    before = contents(out)
    assert not build_controls(clips, out, ids=["nobody"]).ok
    assert contents(out) == before
    with pytest.raises(InputError, match="overlaps"):
        build_controls(clips, clips / "controls")
    (out / "camera_controls/hall-walk/pan_left/generated.mp4").touch()
    with pytest.raises(InputError, match=r"generated\.mp4"):
        build_controls(clips, out)


def test_a_sample_depends_on_ids_and_seed_alone(clips, out, tmp_path):
    def drawn(source, **options):
        build_controls(source, out, moves=["static"], overwrite=True, fps=30, size=(9, 9), **options)
        return set(scene_ids(out))

    first, second = copies(clips, tmp_path / "a", "abcdefghij"), copies(clips, tmp_path / "b", "jihgfedcba")
    assert drawn(first, sample=2) < drawn(first, sample=4) == drawn(second, sample=4) != drawn(first, sample=4, seed=1)
    for text in ("\ufeffc\r\n\r\n# later\r\n 'e' \r\n", "Picked\nrow;ID\n0;c\n1;e"):
        (tmp_path / "ids.txt").write_bytes(text.encode())
        assert drawn(first, ids=tmp_path / "ids.txt") == {"c", "e"}


def test_specs_of_any_length_mode_and_zoom_build_together(cli, clips, out, tmp_path, stored):
    keys = [{"0": [{"static": {}}]}, {"4": [{"push_in": {"distance": 2}}]}]
    (spec := tmp_path / "dolly.json").write_text(
        json.dumps({"mode": "global", "num_frames": 5, "zoom_ratio": 2, "keyframes": keys})
    )
    assert (
        cli(
            "controls", "build", clips, "--out", out, "--spec", spec, "--moves", "pan_left,static", "--frames", 9
        ).status
        == 0
    )
    document, matrices = stored(out, "hall-turn", "dolly")
    assert matrices[:, :3, 3].tolist() == [[0, 0, z] for z in (0, 0.5, 1, 1.5, 2)]
    assert [(frame["fl_x"], frame["cx"]) for frame in document["frames"]][::2] == [(72, 48), (108, 48), (144, 48)]
    assert manifest(out)["counts"]["poses"] == 2 * (5 + 9 + 9)
    assert check_controls(out).findings == []


def test_a_global_spec_starts_from_the_sources_first_camera(repository, out, tmp_path, stored):
    keys = [{"0": [{"static": {}}]}, {"4": [{"push_in": {"distance": 2}}]}]
    (spec := tmp_path / "dolly.json").write_text(json.dumps({"mode": "global", "num_frames": 5, "keyframes": keys}))
    build_controls(source := repository / "fixtures/trajectories/kitti.txt", out, specs=[spec], moves=["static"])
    first, targets = np.loadtxt(source)[0].reshape(3, 4), stored(out, "kitti", "dolly")[1]
    assert not np.allclose(first, np.eye(4)[:3], atol=0.01)
    assert targets[:, :3, :3] == pytest.approx(np.tile(first[:, :3], (5, 1, 1)), abs=1e-5)
    assert targets[-1, :3, 3] == pytest.approx(first @ [0, 0, 2, 1], abs=1e-5)
    assert check_controls(out).ok
    assert (manifest(out)["synthetic"], manifest(out)["has_target_video"]) == (True, False)
    assert "not metres" in manifest(out)["translation_unit"]


def test_scene_scale_is_the_median_depth(clips, out, stored):
    build_controls(clips, out, moves=["push_in", "static"], scale="scene")
    scale = manifest(out)["sources"][1]["scale"]
    assert manifest(out)["settings"]["scale"] == "scene" and 6 < scale < 7  # The far wall is 6.2 to 7 away.
    ends = [stored(out, "hall-walk", move)[1][-1, :3, 3] for move in ("push_in", "static")]
    assert np.linalg.norm(ends[0] - ends[1]) == pytest.approx(0.1 * scale)
    assert build_controls(clips, out, check=True).ok and check_controls(out).ok
    (clips / "depths/group_0001/hall-walk.zip").unlink()
    assert [finding.code for finding in build_controls(clips, out, scale="scene").findings] == ["no-depth"]


def test_a_cut_video_holds_the_very_frames_that_the_poses_describe(clips, out):
    def decode(path):
        with av.open(str(path)) as container:
            return np.array([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)], float)

    build_controls(clips, out, moves=["pan_left"], frames=7, videos=True)
    whole, cut = decode(clips / "videos/group_0001/hall-turn.mp4"), out / manifest(out)["cases"][0]["video"]
    assert [abs(whole - frame).mean(axis=(1, 2, 3)).argmin() for frame in decode(cut)] == [0, 7, 14, 22, 29, 36, 44]
    cut.write_bytes(cut.read_bytes()[:900])
    assert [finding.code for finding in build_controls(clips, out, check=True).findings] == ["changed-video"]


def test_any_trajectory_is_a_source(tmp_path, out, stored):
    (folder := tmp_path / "paths").mkdir()
    rows = [f"{t} 0.5 1 0.5 0.5 0 0 1 0 0 {-t} 0 1 0 0 0 0 1 0\n" for t in range(3)]
    (folder / "estate.txt").write_text("https://example.org/video\n" + "".join(rows))
    (folder / "slam.txt").write_text("0.5 0 0 0 0 0 0 1\n1.5 0 0 1 0 0 0 1\n")
    (folder / "notes.txt").write_text("Shot on Monday.\n")
    assert [finding.code for finding in build_controls(folder, out).findings] == ["missing-size", "not-a-source"]
    assert build_controls(folder, out, size=(64, 32)).ok and scene_ids(out) == ["estate", "slam"]
    document, matrices = stored(out, "estate", "push_in")
    np.testing.assert_allclose([document["fl_x"], *matrices[-1, :3, 3]], [32, 2, 0, 0.1])


def test_non_trainable_data_is_refused(cli, repository, tmp_path, out):
    capture = shutil.copytree(repository / "fixtures/capture", tmp_path / "capture")
    (capture / "flags.json").write_text('{"non_trainable": true}')
    result = cli("controls", "build", capture, "--out", out, "--json")
    assert (result.status, result.codes, out.exists()) == (2, ["non-trainable"], False)


def test_findings_past_the_limit_are_counted(clips, out, monkeypatch):
    monkeypatch.setattr(records, "_MAX_FINDINGS", 2)
    report = build_controls(clips, out, ids=["hall-walk", *"abcde"])
    assert [finding.code for finding in report.findings] == ["missing-source", "missing-source", "more-findings"]
    assert (report.metrics["skipped"], report.findings[-1].message[:6]) == (5, "3 more")


def test_the_manifest_is_written_and_read_as_a_stream(out):
    entries = ({"scene_id": f"clip{index}", "source": "", "scale": 1.0} for index in range(3000))
    recipe = Recipe(choose_specs())
    tracemalloc.start()
    write_index(out, recipe.layout, {"format": "json", "videos": False}, entries)
    cases = sum(1 for _ in ControlsFolder(out).entries("cases"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert cases == 36_000 and peak < (out / "manifest.json").stat().st_size / 5
