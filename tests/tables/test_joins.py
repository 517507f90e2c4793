import math

import numpy as np
import polars as pl
import pytest

from pyspatial import InputError, join_imu, join_poses

EPOCH = 1_700_000_000_000_000_001


def line(times, slope=1.0, **columns):
    """Poses whose x is `slope` times the time."""
    poses = np.tile([0, 0, 0, 0, 0, 0, 1.0], (len(times), 1))
    poses[:, 0] = slope * np.array(times)
    return stamps(times).with_columns(world_from_cam=poses, **{k: pl.lit(v) for k, v in columns.items()})


def stamps(times, **columns):
    return pl.DataFrame({"timestamp_ns": pl.Series(times, dtype=pl.Int64) + EPOCH, **columns})


def x_of(table):
    return [pose and pose[0] for pose in table.lazy().collect(engine="streaming")["world_from_cam"].to_list()]


def test_a_pose_at_each_time_in_the_table_s_order():
    table, poses = stamps([15, None, -1, 0, 40, 41, 30]), line([20, 0, 10, 10, 40])
    assert x_of(join_poses(table, poses.lazy())) == [15, None, None, 0, 40, None, 30]
    assert x_of(join_poses(table.lazy(), poses, max_gap_ns=10)) == [15, None, None, 0, 40, None, None]
    assert x_of(join_poses(table, poses.clear())) == [None] * 7
    assert x_of(join_poses(table.clear(), poses)) == []


def test_trajectories_are_kept_apart():
    poses = pl.concat([line([0, 10], 1, source="a"), line([4, 20], -1, source="b")])
    table = stamps([5, 5, 11, 3, 5], source=["b", "a", "a", "b", "c"])
    assert x_of(join_poses(table, poses, by="source")) == [-5, 5, None, None, None]
    with pytest.raises(InputError, match="2 sources"):
        join_poses(table, poses)


def test_a_dropout_is_not_bridged_unless_asked():
    second = 10**9
    fast, slow = np.array([0, 1, 2, 3, 13, 14]) * second, np.array([0, 10, 20]) * second
    at = np.array([2.5, 3, 8, 13, 13.5]) * second
    table = stamps(at.astype(int))
    assert x_of(join_poses(table, line(fast))) == [at[0], at[1], None, at[3], at[4]]
    assert x_of(join_poses(table, line(fast), max_gap_ns=math.inf)) == pytest.approx(at)
    poses = pl.concat([line(fast, source="fast"), line(slow, source="slow")])
    both = stamps([5 * second] * 2, source=["fast", "slow"])
    assert x_of(join_poses(both, poses, by="source")) == [None, 5 * second]


def test_imu_samples_go_to_the_frame_before_them():
    imu = stamps([9, 10, 15, 12, 20, 40, 41], gyro=[0.0, 1, 3, 2, 4, 5, 6])
    joined = join_imu(stamps([20, 10, 30, 40, None, 10]), imu.lazy())
    assert joined["gyro"].to_list() == [[4], [1, 2, 3], [], [], [], [1, 2, 3]]
    assert joined["imu_timestamp_ns"][0].to_list() == [EPOCH + 20]
    assert join_imu(stamps([1]).lazy(), imu.clear()).collect()["gyro"].to_list() == [[]]


def test_sequences_are_kept_apart():
    frames = stamps([0, 10, 0, 20], source=["a", "a", "b", "b"])
    imu = stamps([5, 15, 5, 15], source=["a", "a", "b", "b"], gyro=[1, 2, 3, 4])
    assert join_imu(frames, imu, by="source")["gyro"].to_list() == [[1], [], [3, 4], []]
    with pytest.raises(InputError, match="2 sources"):
        join_imu(frames, imu)


def test_wrong_tables_are_explained():
    with pytest.raises(InputError, match="integer nanoseconds"):
        join_poses(pl.DataFrame({"timestamp_ns": [1.0]}), line([0, 1]))
    with pytest.raises(InputError, match="no clock"):
        join_poses(stamps([0]), line([0]).with_columns(timestamp_ns=pl.lit(None, pl.Int64)))
    with pytest.raises(InputError, match="`table` to have a column 'run'"):
        join_poses(stamps([0]), line([0], run=1), by="run")
    with pytest.raises(InputError, match="0 or more"):
        join_poses(stamps([0]), line([0]), max_gap_ns=-1)
    with pytest.raises(InputError, match="already"):
        join_poses(line([0]), line([0]))
    with pytest.raises(InputError, match="Both tables have a column 'frame'"):
        join_imu(stamps([0], frame=[0]), stamps([0], frame=[0]))
