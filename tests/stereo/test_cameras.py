import cv2
import numpy as np
import pytest

from pyspatial import InputError
from pyspatial.cameras import Camera

K = np.array([[300.0, 0, 420], [0, 305, 400], [0, 0, 1]])
PINHOLE = Camera("radtan", (300, 305, 420, 400), (-0.28, 0.07, 2e-3, -1e-3, 0.004), (848, 800))
FISHEYE = Camera("kannala_brandt", (300, 305, 420, 400), (3e-3, 7e-4, -1e-3, 1e-4), (848, 800))
RATIONAL = Camera("rational", (300, 305, 420, 400), (0.5, -2.7, 6e-4, -3e-4, 1.6, 0.38, -2.5, 1.5), (848, 800))


def rays_within(angle_deg):
    angle, azimuth = np.random.default_rng(0).uniform(0, [np.radians(angle_deg), 2 * np.pi], (500, 2)).T
    return np.column_stack([np.sin(angle) * np.cos(azimuth), np.sin(angle) * np.sin(azimuth), np.cos(angle)])


@pytest.mark.parametrize(
    ("camera", "project", "angle_deg"),
    [(PINHOLE, cv2.projectPoints, 55), (RATIONAL, cv2.projectPoints, 55), (FISHEYE, cv2.fisheye.projectPoints, 89)],
)
def test_agrees_with_opencv(camera, project, angle_deg):
    rays = rays_within(angle_deg)
    pixels = project(rays[:, None], np.zeros(3), np.zeros(3), K, np.array(camera.distortion))[0][:, 0]
    np.testing.assert_allclose(camera.project(3 * rays), pixels, atol=1e-9)
    np.testing.assert_allclose(camera.unproject(pixels), rays, atol=1e-10)


def test_a_fisheye_sees_behind_itself():
    angle = np.radians(110)
    radius = angle * np.polyval([*FISHEYE.distortion[::-1], 1], angle**2)
    np.testing.assert_allclose(FISHEYE.project([np.sin(angle), 0, np.cos(angle)]), [420 + 300 * radius, 400])
    np.testing.assert_allclose(FISHEYE.unproject(FISHEYE.project(rays_within(130))), rays_within(130), atol=1e-10)


def test_what_cannot_be_seen_is_nan():
    assert np.isnan(PINHOLE.project([[0, 0, -1], [np.nan, 0, 1]])).all()
    assert np.isnan(FISHEYE.unproject([[1e6, 0], [np.nan, 0]])).all()
    np.testing.assert_array_equal(FISHEYE.unproject([420, 400]), [0, 0, 1])


def test_another_model_is_refused_by_name():
    with pytest.raises(InputError, match="scaramuzza"):
        Camera("scaramuzza", (1, 1, 0, 0), (0, 0), (2, 2))
    with pytest.raises(InputError, match="alpha from 0 to 1"):
        Camera("eucm", (1, 1, 0, 0), (1.1, 0.6), (2, 2))


def double_sphere(x, y, z, xi, alpha):
    """Usenko, Demmel and Cremers 2018, equations 40 to 42."""
    d1 = np.sqrt(x * x + y * y + z * z)
    d2 = np.sqrt(x * x + y * y + (xi * d1 + z) ** 2)
    return np.array([x, y]) / (alpha * d2 + (1 - alpha) * (xi * d1 + z))


def eucm(x, y, z, alpha, beta):
    """Khomutenko, Garcia and Martinet 2016."""
    return np.array([x, y]) / (alpha * np.sqrt(beta * (x * x + y * y) + z * z) + (1 - alpha) * z)


def mei(x, y, z, xi, *distortion):
    """Mei and Rives 2007: OpenCV's pinhole, from xi behind the centre of the unit sphere."""
    moved = np.column_stack([x, y, z + xi * np.sqrt(x * x + y * y + z * z)])
    return cv2.projectPoints(moved, np.zeros(3), np.zeros(3), np.eye(3), np.array(distortion))[0][:, 0].T


@pytest.mark.parametrize(
    ("formula", "distortion", "angle_deg"),
    [
        (double_sphere, (-0.18, 0.59), 115),
        (double_sphere, (0.4, 0.3), 115),
        (eucm, (0.63, 1.04), 115),
        (eucm, (0.3, 0.8), 100),
        (mei, (0.81, -0.34, 0.17, -7e-4, 7e-4), 100),
        (mei, (3.6, 1.18, 15.5, -8e-4, 7e-4), 100),
    ],
)
def test_the_sphere_models_follow_their_makers_formulas(formula, distortion, angle_deg):
    camera, rays = Camera(formula.__name__, (300, 305, 420, 400), distortion, (848, 800)), rays_within(angle_deg)
    pixels = formula(*rays.T, *distortion).T * (300, 305) + (420, 400)
    np.testing.assert_allclose(camera.project(3 * rays), pixels, atol=1e-9)
    np.testing.assert_allclose(camera.unproject(pixels), rays, atol=1e-9)
    # No ray past the fold may share a pixel with one before it.
    around = rays_within(180)
    seen = (abs(landed := camera.project(around)) < 1e4).all(axis=1)
    assert np.isnan(landed).any()
    np.testing.assert_allclose(camera.unproject(landed[seen]), around[seen], atol=1e-6)


def test_the_view_that_two_cameras_share():
    square = Camera("radtan", (100, 100, 99.5, 99.5), (0,) * 5, (200, 200))

    def turned(degrees):
        return np.array([0.1, 0, 0, 0, np.sin(np.radians(degrees / 2)), 0, np.cos(np.radians(degrees / 2))])

    assert square.shared_view(square, turned(0)) == 1
    # Half of the picture, less the corners above and below the other's edges: ∫ min(1, (1 + x) / √2) dx / 2.
    assert square.shared_view(square, turned(45)) == pytest.approx(0.47, abs=0.02)
    assert square.shared_view(square, turned(91)) == FISHEYE.shared_view(FISHEYE, turned(180)) == 0


@pytest.mark.parametrize(
    "camera", [PINHOLE, FISHEYE, Camera("kannala_brandt", (282, 281, 416, 397), (0, 0.054, -0.052, 0.011), (848, 800))]
)
def test_every_pixel_comes_back_however_far_out(camera):
    pixels = np.random.default_rng(0).uniform(-100, 900, (10_000, 2))
    rays = camera.unproject(pixels)
    seen = np.isfinite(rays).all(axis=1)
    assert seen.mean() > 0.9 and np.isnan(rays[~seen]).all()
    np.testing.assert_allclose(np.linalg.norm(rays[seen], axis=1), 1, atol=1e-14)
    np.testing.assert_allclose(camera.project(rays[seen]), pixels[seen], atol=1e-8)


def test_a_rational_lens_sees_nothing_past_its_pole():
    camera = Camera("rational", (1, 1, 0, 0), (0, 0, 0, 0, 0, -1, 0, 0), (2, 2))
    assert np.isnan(camera.project([[0.9, 0, 1], [1.1, 0, 1]])[:, 0]).tolist() == [False, True]
