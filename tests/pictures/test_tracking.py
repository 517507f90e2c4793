"""The tracker against known warps, and against OpenCV on real pictures."""

import cv2
import numpy as np
import pytest

from pyspatial.diagnosis.tracking import match_points, track_points


def texture(width=480, height=360, seed=0):
    rng = np.random.default_rng(seed)
    layers = (
        cv2.resize(rng.normal(size=(height // n, width // n)), (width, height), None, 0, 0, 2) for n in (3, 9, 27)
    )
    return np.clip(128 + 25 * sum(layers), 0, 255).astype(np.uint8)


def warped(gray, degrees=0.0, scale=1.0, shift=(0, 0)):
    """The new picture, and a function that says where points went."""
    matrix = cv2.getRotationMatrix2D((gray.shape[1] / 2, gray.shape[0] / 2), degrees, scale) + np.outer(
        shift, [0, 0, 1]
    )
    return cv2.warpAffine(
        gray, matrix, gray.shape[::-1], flags=cv2.INTER_CUBIC
    ), lambda p: p @ matrix[:, :2].T + matrix[:, 2]


@pytest.mark.parametrize(("degrees", "shift"), [(0, (0.3, -0.6)), (0, (41.5, 22.25)), (3, (-8, 5))])
def test_tracks_follow_a_known_warp_through_a_change_of_exposure(degrees, shift):
    before = texture()
    after, moved = warped(before, degrees, shift=shift)
    start, end = track_points(before, (after * np.linspace(0.3, 0.7, 480) + 40).astype(np.uint8))
    errors = np.linalg.norm(end - moved(start), axis=1)
    assert len(start) > 200
    assert np.median(errors) < (0.15 if degrees else 0.06)
    assert np.quantile(errors, 0.98) < 0.6


def test_unrelated_blank_and_tiny_pictures_give_no_tracks():
    dark = np.random.default_rng(0).integers(0, 4, (2, 360, 480), np.uint8)
    for a, b in [(texture(), dark[0]), dark, (0 * dark[0], texture()), (texture(), 0 * dark[0]), dark[:, :1, :2]]:
        assert track_points(a, b)[0].shape == (0, 2)
    assert len(track_points(texture(), texture(seed=1))[0]) < 10


def test_corners_keep_to_the_mask():
    start, _ = track_points(texture(), texture(), mask=np.indices((360, 480))[1] > 300)
    assert len(start) > 100
    assert start[:, 0].min() > 300


def test_tracks_agree_with_opencv_on_real_pictures(real_data):
    paths = sorted((real_data / "rgbd/7scenes").glob("*.color.png"))
    a, b = (cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in paths[:2])
    start, end = track_points(a, b)
    theirs = cv2.calcOpticalFlowPyrLK(a, b, start.astype(np.float32), None, winSize=(15, 15))[0]
    assert len(start) > 200
    assert np.median(np.linalg.norm(end - theirs, axis=1)) < 0.15


@pytest.mark.parametrize(("degrees", "scale"), [(0, 1), (75, 1.0), (180, 0.6), (-20, 1.9)])
def test_matches_survive_roll_and_zoom(degrees, scale):
    after, moved = warped(texture(), degrees, scale, (30, -10))
    start, end = match_points(texture(), after // 2 + 30)
    errors = np.linalg.norm(end - moved(start), axis=1)
    assert len(start) > 100
    assert np.median(errors) < 0.4
    assert (errors < 2).mean() > 0.9


def test_unrelated_and_blank_pictures_hardly_match():
    assert len(match_points(texture(), texture(seed=1))[0]) < 15
    for blank in (0 * texture(), texture()[:3, :3]):
        assert match_points(texture(), blank)[0].shape == match_points(blank, texture())[0].shape == (0, 2)
