import json

import numpy as np
import polars as pl
import pytest

from pyspatial import build_controls, compose, invert, scan_controls, score

ELSEWHERE = [4, 5, 6, 0.5, 0.5, -0.5, 0.5]


@pytest.fixture
def controls(repository):
    return repository / "fixtures/controls"


@pytest.fixture
def model(repository, tmp_path):
    """Estimates of a model that makes a share of each move, in a world and at a scale of their own."""

    def run(share=1.0, change=lambda poses: poses, scale=3.0, source=repository / "fixtures/spatialvid"):
        build_controls(source, tmp_path / "made", angle=15 * share, distance=0.1 * share)
        (folder := tmp_path / "estimates").mkdir(exist_ok=True)
        for (name,), case in scan_controls(tmp_path / "made").collect().group_by("case_id", maintain_order=True):
            poses = compose(ELSEWHERE, case["world_from_cam"].to_numpy() * ([scale] * 3 + [1] * 4))
            np.savetxt(folder / f"{name}.txt", np.column_stack([case["frame"], change(poses)]), "%.10f")
        return folder

    return run


@pytest.mark.parametrize(("share", "followed"), [(1, 1), (0.7, 1), (0.3, 0), (0, 0), (-1, 0), (2, 0)])
@pytest.mark.parametrize(("align", "scale"), [("sim3", 3.0), ("se3", 1.0)])
def test_the_gain_is_the_share_of_the_move_that_was_made(controls, model, share, followed, align, scale):
    rows = {row["move"]: row for row in score(controls, model(share, scale=scale), align=align).details["by_move"]}
    assert [rows[move]["rot_gain"] for move in ("pan_left", "orbit_right", "push_in")] == pytest.approx(
        [share, share, None], abs=1e-6
    )
    assert [rows[move]["trans_gain"] for move in ("boom_up", "push_in", "tilt_up")] == pytest.approx(
        [share, share, None], abs=1e-6
    )
    assert {row["followed_share"] for row in rows.values()} == {followed}


def test_a_still_or_steady_source_leaves_the_distance_unknown(model, tmp_path):
    (paths := tmp_path / "paths").mkdir()
    for name, speed in (("still", 0), ("steady", 0.05)):
        (paths / f"{name}.txt").write_text("".join(f"{t} 0 0 {speed * t} 0 0 0 1\n" for t in range(81)))
    build_controls(paths, tmp_path / "controls")
    for share in (1, -1):
        score(tmp_path / "controls", model(share, source=paths), out=tmp_path / "cases.parquet")
        cases = pl.read_parquet(tmp_path / "cases.parquet").rows_by_key("case_id", named=True, unique=True)
        assert (cases["still__push_in"]["trans_gain"], cases["still__push_in"]["followed"]) == (None, share == 1)
        assert cases["steady__push_in"]["followed"] is None
        assert "cannot be told apart" in cases["steady__push_in"]["undefined"]
        assert cases["steady__boom_up"]["trans_gain"] == pytest.approx(share)


def test_each_case_scores_as_it_would_alone(controls, model, tmp_path):
    estimates = model(0.5)
    score(controls, estimates, out=tmp_path / "cases.parquet")
    row = pl.read_parquet(tmp_path / "cases.parquet").row(
        by_predicate=pl.col("case_id") == "hall-turn__orbit_left", named=True
    )
    alone = score(
        controls / "camera_controls/hall-turn/orbit_left/transforms.json", estimates / "hall-turn__orbit_left.txt"
    ).metrics
    shared = [name for name in alone if not name.startswith(("drift", "auc", "rra", "rta"))]
    assert [row[name] for name in shared] == pytest.approx([alone[name] for name in shared]) and alone["cam_mc"] > 1
    assert (
        "rot_err" in json.loads(pl.read_parquet_metadata(tmp_path / "cases.parquet")["pyspatial.scores"])["definitions"]
    )


def test_missing_broken_partial_and_extra_estimates_are_counted(cli, controls, model):
    estimates = model()
    (estimates / "hall-walk__pan_left.txt").rename(estimates / "hall-walk__pan_lfet.txt")
    (estimates / "hall-walk__push_in.txt").write_text("lost\n")
    (estimates / "hall-walk__pull_out.mp4").touch()
    partial = estimates / "hall-walk__boom_up.txt"
    partial.write_text("\n".join(partial.read_text().splitlines()[::2]))
    result = cli("score", controls, estimates, "--json")
    assert (result.status, result.codes) == (
        1,
        ["missing-estimates", "unusable-estimate", "extra-estimates", "unpaired-frames"],
    )
    figures = result.json["metrics"]
    assert [figures[name] for name in ("cases", "scored", "missing", "unusable", "incomplete")] == [24, 22, 1, 1, 1]
    assert figures["followed_share"] == 22 / 24 and figures["ate_rmse"] < 1e-8
    assert "pan_left" in cli("score", controls, estimates).stdout


def test_estimates_may_be_laid_out_as_controls_and_parquet_scores_alike(repository, controls):
    report = score(repository / "fixtures/controls_parquet", controls)
    assert report.metrics["scored"] == 4 and report.metrics["cam_mc"] < 1e-9
    assert {*[*report.figures()][1].world_from_cam} == {"source", "target", "estimate"}


def test_inverted_estimates_get_one_finding(controls, model):
    (finding,) = score(controls, model(change=invert)).findings
    assert finding.code == "estimate-misread" and "better inverted (world-to-camera)." in finding.message


def test_noise_is_not_taken_for_disobedience_on_a_nearly_steady_walk(model, tmp_path):
    rng = np.random.default_rng(0)
    (paths := tmp_path / "paths").mkdir()
    for walk in range(8):
        positions = rng.normal([0, 0, 0.04], 0.02, (81, 3)).cumsum(axis=0)
        np.savetxt(paths / f"{walk}.txt", np.column_stack([np.arange(81), positions, [[0, 0, 0, 1]] * 81]))
    build_controls(paths, tmp_path / "controls")
    estimates = model(source=paths, change=lambda poses: poses + rng.normal(0, 0.002, poses.shape))
    rows = {row["move"]: row for row in score(tmp_path / "controls", estimates).details["by_move"]}
    assert rows["push_in"]["followed_share"] in (None, 1) and rows["move_left"]["followed_share"] == 1


@pytest.mark.parametrize(
    ("form", "number", "lost", "status"),
    [
        ("images", lambda frame: frame, [3, 20, 21, 80], "scored"),
        ("images", lambda frame: frame + 1, [0, 20, 21], "scored"),
        ("images", lambda frame: frame + 1, [20, 80], "unusable"),  # Or from 0, without the first.
        ("times", lambda frame: 7.5 + frame / 16, [3, 20, 21], "scored"),
        ("times", lambda frame: frame / 16, slice(1, None, 2), "unusable"),
        ("times", lambda frame: frame / 16, [0, 20], "unusable"),
        ("times", lambda frame: frame + 1, [], "scored"),
    ],
)
def test_an_estimate_that_lacks_frames_is_never_shifted(controls, colmap, tmp_path, form, number, lost, status):
    name, frames = "hall-walk__orbit_left", np.delete(np.arange(81), lost)
    poses = scan_controls(controls).filter(case_id=name).collect()["world_from_cam"].to_numpy()[frames]
    (estimates := tmp_path / "estimates").mkdir()
    if form == "images":
        colmap(estimates / name, poses, [f"{number(frame):04}.png" for frame in frames])
    else:
        np.savetxt(estimates / f"{name}.txt", np.column_stack([number(frames), poses]))
    found = score(controls, estimates).metrics
    assert found[status] == 1
    assert found["ate_rmse"] == (pytest.approx(0, abs=1e-9) if status == "scored" else None)


def test_an_estimate_with_more_frames_than_its_case_is_not_scored_on_its_start(controls, model):
    path = model() / "hall-walk__pan_left.txt"
    np.savetxt(path, np.column_stack([np.arange(162), np.loadtxt(path)[:, 1:].repeat(2, axis=0)]))
    assert "has 162 poses" in score(controls, path.parent).findings[0].message
    assert score(controls, path.parent, by_frame=True).metrics["scored"] == 24


def test_a_timid_orbit_is_not_taken_for_other_axes(repository, tmp_path):
    for name, angle in (("full", 15), ("timid", 5)):
        build_controls(
            repository / "fixtures/spatialvid", tmp_path / name, moves=["orbit_left"], scale="scene", angle=angle
        )
    assert score(tmp_path / "full", tmp_path / "timid").findings == []


def test_files_that_are_read_together_score_as_they_do_alone(controls, model):
    together = score(controls, folder := model(0.7))
    (folder / "hall-walk").write_text("A note, where a folder of this source's estimates could lie.")
    (folder / "hall-walk__pan_left.txt").rename(folder / "hall-walk__pan_left.tum")
    assert score(controls, folder).metrics == together.metrics


def test_a_file_with_w_first_is_not_read_as_its_neighbours_are(controls, model):
    path = (folder := model()) / "hall-walk__pan_left.txt"
    rows = np.loadtxt(path)
    rows[0, 1:] = [0, 0, 0, 0, 0, 0, 1]
    np.savetxt(path, rows[:, [0, 1, 2, 3, 7, 4, 5, 6]], "%.5f")
    assert [finding for finding in score(controls, folder).findings if "VINS" in finding.message]
