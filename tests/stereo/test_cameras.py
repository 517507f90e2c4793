import cv2
import numpy as np
import pytest

from pyspatial import InputError
from pyspatial.cameras import Camera

K = np.array([[300.0, 0, 420], [0, 305, 400], [0, 0, 1]])
PINHOLE = Camera("radtan", (300, 305, 420, 400), (-0.28, 0.07, 2e-3, -1e-3, 0.004), (848, 800))
FISHEYE = Camera("kannala_brandt", (300, 305, 420, 400), (3e-3, 7e-4, -1e-3, 1e-4), (848, 800))


def rays_within(angle_deg):
    angle, azimuth = np.random.default_rng(0).uniform(0, [np.radians(angle_deg), 2 * np.pi], (500, 2)).T
    return np.column_stack([np.sin(angle) * np.cos(azimuth), np.sin(angle) * np.sin(azimuth), np.cos(angle)])


@pytest.mark.parametrize(
    ("camera", "project", "angle_deg"), [(PINHOLE, cv2.projectPoints, 55), (FISHEYE, cv2.fisheye.projectPoints, 89)]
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
    with pytest.raises(InputError, match="double_sphere"):
        Camera("double_sphere", (1, 1, 0, 0), (0, 0), (2, 2))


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
