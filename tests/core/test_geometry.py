import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation, Slerp

import pyspatial as ps

seeds = st.integers(0, 2**31)


def random_poses(seed, count):
    rng = np.random.default_rng(seed)
    return np.hstack([rng.normal(size=(count, 3)), Rotation.random(count, random_state=rng).as_quat()])


def matrices(poses):
    out = np.tile(np.eye(4), (len(poses), 1, 1))
    out[:, :3, :3], out[:, :3, 3] = Rotation.from_quat(poses[:, 3:]).as_matrix(), poses[:, :3]
    return out


@given(seeds)
def test_the_algebra_is_that_of_matrices(seed):
    a, b = random_poses(seed, 5), random_poses(seed + 1, 5)
    assert np.allclose(ps.pose_to_matrix(a), matrices(a))
    assert np.allclose(matrices(ps.compose(a, b)), matrices(a) @ matrices(b))
    assert np.allclose(matrices(ps.invert(a)), np.linalg.inv(matrices(a)))
    assert np.allclose(matrices(ps.relative(a[0], b)), np.linalg.inv(matrices(a))[0] @ matrices(b))
    assert np.allclose(matrices(ps.matrix_to_pose(matrices(a)[:, :3])), matrices(a))
    assert np.allclose(ps.rotation_angle(a), Rotation.from_quat(a[:, 3:]).magnitude())


def test_poses_broadcast_in_any_memory_order():
    a, b = random_poses(0, 3), random_poses(1, 40_000)
    expected = matrices(a)[:, None] @ matrices(b)
    assert np.allclose(ps.pose_to_matrix(ps.compose(a[:, None], np.asfortranarray(b))), expected)
    assert ps.compose(np.empty((0, 7)), a[0]).shape == (0, 7)


@pytest.mark.parametrize("change", [np.diag([1, 1, -1, 1]), np.diag([1.01, 1, 1, 1]), np.diag([1, 1, 1, 2])])
def test_a_matrix_that_is_not_rigid_is_named(change):
    stack = matrices(random_poses(0, 4))
    stack[2] = stack[2] @ change
    with pytest.raises(ps.DataError, match="matrix 2: not a rotation"):
        ps.matrix_to_pose(stack)


@given(seeds, st.sampled_from([1e-7, 0.01, 2.0]))
def test_interpolation_matches_scipy(seed, step_rad):
    rng = np.random.default_rng(seed)
    keys = np.cumsum(rng.integers(1, 1000, 300))
    turns = Rotation.from_rotvec(np.cumsum(rng.normal(size=(300, 3)) * step_rad, axis=0))
    # Keys come rounded, and with either sign.
    poses = np.hstack([rng.normal(size=(300, 3)), turns.as_quat() * rng.choice([-1.001, 1], (300, 1))])
    at, epoch = rng.integers(keys[0], keys[-1], 500, endpoint=True), 1_700_000_000_000_000_001
    found = ps.interpolate_poses(keys + epoch, poses, at + epoch)
    assert np.allclose(found[:, :3], np.transpose([np.interp(at, keys, axis) for axis in poses.T[:3]]), 0, 1e-12)
    assert (Rotation.from_quat(found[:, 3:]).inv() * Slerp(keys, turns)(at)).magnitude().max() < 1e-12
    assert np.allclose(np.linalg.norm(found[:, 3:], axis=1), 1, 0, 1e-14)


def test_interpolation_never_extrapolates_and_is_exact_on_keys():
    poses = random_poses(0, 3)
    found = ps.interpolate_poses([10, 20, 90], poses, [9, 10, 20, 50, 90, 91], max_gap_ns=10)
    assert np.isnan(found[[0, 3, 5]]).all()
    assert np.array_equal(found[[1, 2, 4]], poses)
    assert np.isnan(ps.interpolate_poses([], np.empty((0, 7)), [1])).all()
    assert np.array_equal(ps.interpolate_poses([5], poses[:1], [5]), poses[:1])


def test_a_long_query_gives_the_bits_of_its_parts():
    keys, poses = np.arange(1000) * 100, random_poses(0, 1000)
    at = np.random.default_rng(0).integers(0, keys[-1], 100_000)
    assert np.array_equal(
        ps.interpolate_poses(keys, poses, at)[70_001:70_040], ps.interpolate_poses(keys, poses, at[70_001:70_040])
    )


@pytest.mark.parametrize(
    ("keys", "at", "cause"),
    [([0, 0], [0], "increase strictly"), ([0, 1], [0.5], "integer"), ([0], [0], "one for each")],
)
def test_bad_times_are_refused(keys, at, cause):
    with pytest.raises(ps.InputError, match=cause):
        ps.interpolate_poses(keys, random_poses(0, 2), at)


@pytest.mark.parametrize("shape", [(1, 1), (37, 53), (481, 643)])
def test_backprojection_matches_the_formula(shape):
    depth = np.random.default_rng(0).uniform(1, 9, shape[::-1]).T
    v, u = np.indices(shape)
    in_camera = np.stack([(u - 20.5) / 500 * depth, (v - 11) / 400 * depth, depth], axis=-1)
    pose = random_poses(3, 1)
    points = ps.backproject(depth, (500, 400, 20.5, 11), pose[0])
    assert points.dtype == np.float32
    assert np.allclose(points, in_camera @ matrices(pose)[0, :3, :3].T + pose[0, :3], atol=1e-5)
    assert np.allclose(ps.backproject(depth, (500, 400, 20.5, 11), matrices(pose)[0]), points, atol=1e-5)
    assert np.allclose(ps.backproject(depth, (500, 400, 20.5, 11)), in_camera, atol=1e-5)


def test_invalid_depth_gives_no_point():
    assert np.isnan(ps.backproject([[np.nan, 0, -1, np.inf]], (1, 1, 0, 0))).all()


def test_path_length_steps_over_lost_poses():
    poses = np.tile([0.0, 0, 0, 0, 0, 0, 1], (4, 1))
    poses[1], poses[2:, 0], poses[3, 1] = np.nan, 3, 4
    assert ps.path_length(poses) == 7
