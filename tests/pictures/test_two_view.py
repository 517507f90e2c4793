import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from pyspatial.diagnosis.two_view import epipolar_errors, fit_motion

NOISE_RAD = 3e-4


def views(turn_deg, step, wrong=0):
    rng, turn = np.random.default_rng(0), Rotation.from_rotvec(turn_deg, degrees=True)
    points = rng.uniform([-2, -1.5, 3], [2, 1.5, 7], (200, 3))
    seen = turn.apply(points) + step
    seen[:wrong] += rng.normal(0, 0.3, (wrong, 3))
    rays = [each / np.linalg.norm(each, axis=1, keepdims=True) for each in (points, seen)]
    return rays[0], rays[1] + rng.normal(0, NOISE_RAD, (200, 3)), np.r_[step, turn.as_quat()]


def test_the_error_is_the_angle_off_the_half_of_the_curve_in_front():
    ahead, sideways = np.array([[0.0, 0, 1]] * 3), np.array([1.0, 0, 0, 0, 0, 0, 1])
    seen = Rotation.from_rotvec([[0, 0.02, 0], [0.01, 0.02, 0], [0, -0.02, 0]]).apply(ahead)
    np.testing.assert_allclose(epipolar_errors(ahead, seen, sideways), [0, 0.01, 0.02], atol=1e-5)
    np.testing.assert_allclose(epipolar_errors(ahead, seen, np.eye(7)[6]), [0.02, 0.02236, 0.02], atol=1e-5)


@pytest.mark.parametrize(
    ("turn_deg", "step"),
    [([1, -2, 0], [0, 0, -0.3]), ([0, 3, 1], [0.2, 0, 0]), ([0, 30, 0], [-2.5, 0, 0.7]), ([5, 0, 170], [0.5, 0.5, 0])],
)
def test_a_free_fit_finds_the_motion_among_wrong_matches(turn_deg, step):
    rays_a, rays_b, truth = views(turn_deg, step, wrong=50)
    fitted = fit_motion(rays_a, rays_b)
    assert (Rotation.from_quat(fitted[3:]).inv() * Rotation.from_quat(truth[3:])).magnitude() < np.radians(0.15)
    assert fitted[:3] @ step / np.linalg.norm(step) > 0.999


def test_a_pure_turn_is_found_whatever_the_heading():
    rays_a, rays_b, truth = views([2, 5, -1], [0, 0, 0])
    assert abs(fit_motion(rays_a, rays_b)[3:] @ truth[3:]) > np.cos(np.radians(0.1) / 2)


def test_a_wall_is_fitted():
    wall = np.c_[np.random.default_rng(0).uniform(-2, 2, (200, 2)), np.full(200, 4)]
    rays = [points / np.linalg.norm(points, axis=1, keepdims=True) for points in (wall, wall + np.array([0.2, 0, 0]))]
    assert np.quantile(epipolar_errors(*rays, fit_motion(*rays)), 0.25) < 1e-5
