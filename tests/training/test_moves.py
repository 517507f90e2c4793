import numpy as np
import polars as pl
import pytest
import synthetic
from scipy.spatial.transform import Rotation

import pyspatial
from pyspatial.geometry.moves import main_moves, smoothness, step_motions

TURN = np.radians(15)
SIDE, AHEAD = np.sin(TURN), 1 - np.cos(TURN)
ENDS = {
    "orbit_left": (-SIDE, 0, AHEAD, 0, TURN, 0),
    "orbit_right": (SIDE, 0, AHEAD, 0, -TURN, 0),
    "tilt_up": (0, 0, 0, TURN, 0, 0),
    "tilt_down": (0, 0, 0, -TURN, 0, 0),
    "pan_left": (0, 0, 0, 0, -TURN, 0),
    "pan_right": (0, 0, 0, 0, TURN, 0),
    "move_left": (-0.1, 0, 0, 0, 0, 0),
    "move_right": (0.1, 0, 0, 0, 0, 0),
    "push_in": (0, 0, 0.1, 0, 0, 0),
    "pull_out": (0, 0, -0.1, 0, 0, 0),
    "boom_up": (0, -0.1, 0, 0, 0, 0),
    "boom_down": (0, 0.1, 0, 0, 0, 0),
    "static": (0, 0, 0, 0, 0, 0),
}


def path(end, frames=81):
    start, along = Rotation.from_rotvec([2, -1, 0.5]), np.linspace(0, 1, frames)[:, None] * end
    return np.hstack([start.apply(along[:, :3]) + 3, (start * Rotation.from_rotvec(along[:, 3:])).as_quat()])


def test_each_move_gets_its_own_name_in_every_step_and_as_a_whole():
    table = pl.DataFrame({"name": np.repeat(list(ENDS), 81), "world_from_cam": np.vstack([*map(path, ENDS.values())])})
    for engine in ("in-memory", "streaming"):
        named = table.lazy().with_columns(pyspatial.expr.move().over("name")).collect(engine=engine)
        assert named["move"].to_list() == [step for name in ENDS for step in [None] + [name] * 80]
    assert [main_moves(step_motions(path(end))) for end in ENDS.values()] == [[name] for name in ENDS]


def test_travel_counts_against_the_scenes_depth():
    table = pl.DataFrame({"world_from_cam": path(ENDS["orbit_left"], 6), "depth": [1.0, 0.32, 0.35, 2.9, 3.1, None]})
    names = table.select(pyspatial.expr.move(scene_depth="depth"))["move"]
    assert names.to_list() == [None, "move_left", "orbit_left", "orbit_left", "pan_right", None]


def test_rolls_lost_poses_and_empty_tables_have_no_name():
    table = pl.DataFrame({"world_from_cam": path((0, 0, 0, 0, 0, 1), 3)})
    lost = pl.DataFrame({"world_from_cam": [None, [0, 0, 0, 0, 0, 0, 1]]}, table.schema)
    assert pl.concat([table, lost]).select(pyspatial.expr.move())["move"].to_list() == [None] * 5
    assert table.clear().select(pyspatial.expr.move()).is_empty()


def test_main_moves_come_largest_first_and_leave_out_small_ones():
    motions = np.array([[0, 0, 0.3, 0, 0, 0], [0, 0, 0, 0, 0.6, 0], [0.1, 0, 0, 0, 0, 0]])
    assert main_moves(motions) == ["pan_right", "push_in"]
    assert main_moves(motions / 99) == ["pan_right", "push_in"]
    assert main_moves(motions / 101) == ["static"]


def test_smoothness_runs_from_steady_to_shaking():
    steady = step_motions(path(ENDS["push_in"]))
    assert smoothness(steady) == pytest.approx(1)
    assert smoothness(steady * (-1.0) ** np.arange(80)[:, None]) == pytest.approx(0, abs=1e-9)
    assert smoothness(np.random.default_rng(0).normal(size=(2000, 6))) == pytest.approx(0.3, abs=0.02)
    assert smoothness(0 * steady) is None


def test_each_built_control_over_a_still_source_gets_its_own_name(tmp_path):
    np.savetxt(tmp_path / "still.txt", np.c_[np.arange(81) / 16, path(ENDS["static"])])
    pyspatial.build_controls(tmp_path / "still.txt", tmp_path / "out")
    cases = sorted(tmp_path.glob("out/camera_controls/*/*/transforms.json"))
    assert len(cases) == 12
    assert [pyspatial.check(case).metrics["main_moves"] for case in cases] == [case.parent.name for case in cases]


def test_items_hold_what_clips_are_chosen_by(rooms, repository, tmp_path):
    pyspatial.batch.check_many([rooms["plain"], repository / "fixtures/spatialvid"], results=tmp_path, cores=1)
    items = pl.read_parquet(tmp_path / "items.parquet")
    room, scene = items.row(by_predicate=pl.col("path") == str(rooms["plain"]), named=True), synthetic.room(frames=16)
    turns = Rotation.from_matrix(scene.world_from_cam[:, :3, :3])
    travel = np.linalg.norm(np.diff(scene.world_from_cam[:, :3, 3], axis=0), axis=1).sum()

    assert room["total_turn_deg"] == pytest.approx(np.degrees((turns[:-1].inv() * turns[1:]).magnitude().sum()))
    assert room["travel_over_depth"] == pytest.approx(travel / np.median(scene.depth), rel=0.05)
    assert (room["smoothness"] > 0.8, room["moving_share"]) == (True, None)
    assert items["main_moves"].null_count() == 0
