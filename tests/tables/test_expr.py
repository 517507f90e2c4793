import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal, assert_series_equal
from scipy.spatial.transform import Rotation, Slerp

from pyspatial import DataError, InputError, expr
from pyspatial.geometry import poses as geometry

POSE = pl.col("world_from_cam")
EXPRESSIONS = {
    "compose": expr.compose(POSE, "other"),
    "compose_fixed": expr.compose([1, 2, 3, 0, 0, 0, 1], POSE),
    "relative_to_first": expr.relative(POSE.first(), POSE),
    "relative_to_previous": expr.relative(POSE.shift(), POSE),
    "invert": expr.invert(),
    "position": expr.position(),
    "rotation_angle": expr.rotation_angle(),
    "pose_to_matrix": expr.pose_to_matrix(),
    "matrix_to_pose": expr.matrix_to_pose(expr.pose_to_matrix()),
    "speed": expr.speed(),
    "angular_rate": expr.angular_rate(),
    "interpolate": expr.interpolate("timestamp_ns", POSE, pl.col("timestamp_ns") - 7),
    "path_length": expr.path_length(),
}
each_expression = pytest.mark.parametrize("expression", EXPRESSIONS.values(), ids=EXPRESSIONS)


@pytest.fixture(scope="module")
def table(random_poses):
    rows = np.arange(60)
    return pl.DataFrame(
        {
            "clip": np.random.default_rng(0).integers(0, 5, 60) * (rows > 0) - (rows == 0),
            "timestamp_ns": 1_700_000_000_000_000_000 + rows**2 * 1000,
            "world_from_cam": random_poses(60, 1),
            "other": random_poses(60, 2),
        }
    )


def test_the_algebra_agrees_with_matrices(table, matrices):
    a, b = matrices(table["world_from_cam"]), matrices(table["other"])

    def value(expression):
        return table.select(expression).to_series().to_numpy()

    assert_allclose(matrices(value(expr.compose(POSE, "other"))), a @ b, atol=1e-12)
    assert_allclose(matrices(value(expr.compose(POSE, table["other"].to_numpy()[0]))), a @ b[0], atol=1e-12)
    assert_allclose(matrices(value(expr.relative(POSE.first(), "other"))), np.linalg.inv(a[0]) @ b, atol=1e-12)
    assert_allclose(matrices(value(expr.invert())), np.linalg.inv(a), atol=1e-12)
    assert_allclose(value(expr.pose_to_matrix()), a, atol=1e-12)
    assert_allclose(value(expr.position()), a[:, :3, 3])
    assert_allclose(value(expr.rotation_angle()), Rotation.from_matrix(a[:, :3, :3]).magnitude())
    for stored in (a, a[:, :3], a.reshape(-1, 16), a.tolist()):
        assert_allclose(matrices(value(expr.matrix_to_pose(pl.lit(pl.Series(stored))))), a, atol=1e-12)


def test_rates_on_a_circle():
    angle = np.array([0, 0.1, 0.3, 0.3])
    poses = np.column_stack([np.cos(angle), np.sin(angle), *[0 * angle] * 3, np.sin(angle / 2), np.cos(angle / 2)])
    table = pl.DataFrame({"timestamp_ns": [0, 500_000_000, 750_000_000, 750_000_000], "world_from_cam": poses})
    chords = 2 * np.sin([0.05, 0.1])
    rates = table.select(expr.speed(), expr.angular_rate(), expr.path_length())
    assert rates["speed"].to_list() == pytest.approx([None, chords[0] / 0.5, chords[1] / 0.25, None])
    assert rates["angular_rate"].to_list() == pytest.approx([None, 0.2, 0.8, None])
    assert rates["path_length"][0] == pytest.approx(chords.sum())


def test_interpolation_agrees_with_scipy(table):
    key_ns, keys = (table["timestamp_ns"].to_numpy() - table["timestamp_ns"][0], table["world_from_cam"].to_numpy())
    found = table.select(EXPRESSIONS["interpolate"]).to_series()
    assert found[0] is None
    turns = Slerp(key_ns, Rotation.from_quat(keys[:, 3:]))(key_ns[1:] - 7)
    assert (turns.inv() * Rotation.from_quat(found[1:].to_numpy(writable=True)[:, 3:])).magnitude().max() < 1e-12
    assert_allclose(found[1:].to_numpy()[:, 0], np.interp(key_ns[1:] - 7, key_ns, keys[:, 0]))


def test_gaps_in_a_pose_column_are_filled_from_its_other_rows():
    at = [[x, 0, 0, 0, 0, 0, 1.0] for x in range(3)]
    table = pl.DataFrame(
        {"t": [0, 1, 2], "pose": [at[0], None, at[2]]}, {"t": pl.Int64, "pose": pl.Array(pl.Float64, 7)}
    )
    key_ns = pl.when(pl.col("pose").is_not_null()).then("t")
    assert table.select(expr.interpolate(key_ns, "pose", "t")).to_series().to_list() == at
    assert table.select(expr.interpolate(key_ns, "pose", "t", max_gap_ns=1)).to_series().to_list() == [
        at[0],
        None,
        at[2],
    ]


@each_expression
def test_groups_are_apart(table, expression):
    table = table.with_columns(pl.when(pl.int_range(pl.len()) % 9 != 4).then(POSE))
    alone = [part.with_columns(value=expression) for part in table.partition_by("clip")]
    expected = pl.concat(alone).sort("timestamp_ns")
    for engine in ("in-memory", "streaming"):
        assert_frame_equal(table.lazy().with_columns(value=expression.over("clip")).collect(engine=engine), expected)
        grouped = table.lazy().group_by("clip", maintain_order=True).agg(value=expression).collect(engine=engine)
        flat = grouped["value"].explode() if grouped["value"].dtype == pl.List else grouped["value"]
        assert_series_equal(flat, pl.concat([part.select(value=expression) for part in alone]).to_series())


@each_expression
def test_chunks_and_streaming_change_nothing(table, expression):
    chunked = pl.concat(table.iter_slices(7), rechunk=False)
    assert_frame_equal(chunked.select(expression), table.select(expression))
    streamed = pl.concat([part.lazy() for part in table.iter_slices(7)]).select(expression)
    assert_frame_equal(streamed.collect(engine="streaming"), table.select(expression))


@each_expression
def test_empty_and_null_input(table, expression):
    empty, nulls = table.clear().select(expression).to_series(), table.clear(3).select(expression).to_series()
    assert empty.dtype == nulls.dtype == table.select(expression).dtypes[0]
    summed = empty.name == "path_length"
    assert (empty.to_list(), nulls.to_list()) == (([0], [0]) if summed else ([], [None] * 3))
    assert table.clear().group_by("clip").agg(expression).is_empty()


def test_a_lost_pose_never_counts_as_fast(table):
    poses = table["world_from_cam"].to_numpy().copy()
    poses[5] = np.nan
    rates = table.with_columns(world_from_cam=poses).select(expr.speed(), expr.angular_rate(), expr.path_length())
    assert rates.null_count().row(0) == (3, 3, 0)
    assert rates["path_length"][0] == pytest.approx(geometry.path_length(np.delete(poses, 5, axis=0)))


def test_wrong_input_is_explained(table):
    with pytest.raises(InputError, match="column of poses"):
        table.select(expr.invert("clip"))
    with pytest.raises(InputError, match="increase strictly"):
        table.reverse().select(EXPRESSIONS["interpolate"])
    with pytest.raises(InputError, match="increase strictly"):
        table.reverse().select(EXPRESSIONS["interpolate"].over("clip"))
    with pytest.raises(InputError, match="integer nanoseconds"):
        table.cast({"timestamp_ns": pl.Float64}).select(EXPRESSIONS["interpolate"])
    with pytest.raises(DataError, match="not a rotation"):
        pl.DataFrame({"m": 2 * np.eye(4)[None]}).select(expr.matrix_to_pose("m"))


def test_a_group_without_queries_gets_no_poses(table):
    at_ns = pl.col("timestamp_ns").filter(pl.col("clip") != 2)
    found = table.group_by("clip").agg(expr.interpolate("timestamp_ns", POSE, at_ns).count(), at_ns.count())
    assert found["interpolate"].to_list() == found["timestamp_ns"].to_list()
    assert found.filter(clip=2)["interpolate"].item() == 0


@pytest.mark.parametrize("name", ["relative_to_first", "angular_rate", "interpolate", "path_length"])
def test_many_groups_cost_a_few_calls(table, monkeypatch, name):
    calls, to_numpy = [], pl.Series.to_numpy
    monkeypatch.setattr(pl.Series, "to_numpy", lambda series: calls.append(1) or to_numpy(series))
    many = pl.concat([table] * 50, rechunk=True).with_columns(clip=pl.int_range(pl.len()) // 3)
    many.select(EXPRESSIONS[name].over("clip"))
    assert 0 < len(calls) < 100


@pytest.fixture
def two_tracks():
    """Each moves along x at 2 a second, and the second lies 10 further on."""
    poses = [[x, 0, 0, 0, 0, 0, 1.0] for x in (0, 2, 10, 12)]
    return pl.DataFrame({"track": [0, 0, 1, 1], "timestamp_ns": [0, 10**9] * 2, "world_from_cam": np.array(poses)})


@pytest.mark.parametrize("dtype", [pl.Float64, pl.Datetime("us")])
def test_a_rate_refuses_a_clock_in_another_unit(two_tracks, dtype):
    with pytest.raises(InputError, match="integer nanoseconds"):
        two_tracks.cast({"timestamp_ns": dtype}).select(expr.speed())


def test_float32_poses_are_taken(two_tracks):
    narrow = two_tracks.cast({"world_from_cam": pl.Array(pl.Float32, 7)})
    assert narrow.select(expr.speed().over("track"))["speed"].to_list() == [None, 2, None, 2]


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_every_group_is_interpolated_at_one_literal_time(two_tracks, engine):
    halfway = expr.interpolate("timestamp_ns", POSE, pl.lit(10**9 // 2)).first().arr.first()
    found = two_tracks.lazy().group_by("track").agg(halfway).sort("track").collect(engine=engine)
    assert found["interpolate"].to_list() == [1, 11]


def test_a_matrix_that_is_not_finite_is_a_lost_pose():
    table = pl.DataFrame({"matrix": np.stack([np.eye(4), np.full((4, 4), -np.inf)])})
    assert table.select(expr.matrix_to_pose("matrix")).to_series().is_null().to_list() == [False, True]
