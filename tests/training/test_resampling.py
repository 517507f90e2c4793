import io

import cv2
import numpy as np
import OpenEXR
import pytest
import synthetic
from PIL import Image

from pyspatial import _native
from pyspatial.cameras import Camera
from pyspatial.errors import InputError
from pyspatial.model.resampling import pinhole, pinhole_for, register_color, register_depth, resampler

PLAIN = pinhole(np.array([250.0, 255.0, 161.0, 118.0]), (320, 240))
BARREL = Camera("radtan", PLAIN.intrinsics, (-0.28, 0.07, 1e-3, -2e-3, 0.0), PLAIN.size)
PINCUSHION = Camera("radtan", PLAIN.intrinsics, (0.26, -0.1, 0.0, 0.0, 0.0), PLAIN.size)
FISHEYE = Camera("kannala_brandt", (120.0, 120.0, 159.0, 121.0), (0.03, -0.01, 0.0, 0.0), PLAIN.size)


def rays(camera):
    """x / z and y / z at each pixel, by OpenCV."""
    fx, fy, cx, cy = camera.intrinsics
    k, d = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]), np.array(camera.distortion)
    pixels = np.stack(np.meshgrid(*map(np.arange, camera.size)), -1).astype(float).reshape(-1, 1, 2)
    undistort = cv2.undistortPoints if camera.model == "radtan" else cv2.fisheye.undistortPoints
    return undistort(pixels, k, d).reshape(*camera.size[::-1], 2).transpose(2, 0, 1)


def painted(x, y):
    return np.rint(128 + 100 * np.sin(np.stack([6 * x, 7 * y, 5 * (x + y)], -1))).astype(np.uint8)


@pytest.mark.parametrize("size", [None, (160, 120), (131, 57), (70, 200), (500, 300)])
@pytest.mark.parametrize("camera", [PLAIN, BARREL, PINCUSHION, FISHEYE])
def test_each_pixel_shows_what_its_new_intrinsics_say(camera, size):
    target = pinhole_for(camera, size)
    change, (x, y), (new_x, new_y) = resampler(camera, target), rays(camera), rays(target)

    assert target.size == (size or camera.size)
    assert abs(change.color(painted(x, y)).astype(int) - painted(new_x, new_y)).mean() < 0.6
    z = change.depth(np.where(x > 0.1, 9, 2).astype(np.float32))
    assert np.unique(z).tolist() == [2, 9]
    assert (z == 9)[abs(new_x - 0.1) > 0.01].tolist() == (new_x > 0.1)[abs(new_x - 0.1) > 0.01].tolist()
    assert np.array_equal(change.mask(np.kron(x > 0.1, np.ones((3, 3), bool))), z == 9)


def test_scaling_covers_and_cuts_about_the_centre():
    target = pinhole_for(pinhole(np.array([1000.0, 1000.0, 959.5, 539.5]), (1920, 1080)), (518, 294))
    assert target.intrinsics == pytest.approx((1000 * 294 / 1080, 1000 * 294 / 1080, 258.5, 146.5), abs=1e-9)


def test_fine_detail_is_filtered_as_pillow_filters_it():
    noise = np.random.default_rng(0).integers(64, 192, (240, 320, 3), np.uint8)
    expected = Image.fromarray(noise).resize((80, 40), Image.Resampling.BICUBIC, (0, 40, 320, 200))
    assert abs(resampler(PLAIN, pinhole_for(PLAIN, (80, 40))).color(noise).astype(int) - expected).max() <= 1
    assert resampler(BARREL, pinhole_for(BARREL, (80, 40))).color(noise).std() < noise.std() / 3


def test_a_lens_that_folds_back_is_refused():
    with pytest.raises(InputError, match="folds back"):
        pinhole_for(Camera("radtan", PLAIN.intrinsics, (-30.0, 0.0, 0.0, 0.0, 0.0), PLAIN.size))


def test_depth_and_colour_are_registered_to_each_other():
    scene, camera = synthetic.room(frames=2, travel=0.5, turn=0.5), pinhole(synthetic.INTRINSICS, synthetic.SIZE)
    z, other_z = scene.depth.astype(np.float32)
    [other_from_cam] = synthetic.pose_rows(np.linalg.inv(scene.world_from_cam[1:]) @ scene.world_from_cam[0])
    points = synthetic.pixel_rays() * scene.depth[..., None] @ scene.world_from_cam[:, None, :3, :3].swapaxes(2, 3)
    colours = (128 + 100 * np.sin(3 * (points + scene.world_from_cam[:, None, None, :3, 3]))).astype(np.uint8)

    moved = register_depth(z, camera, other_from_cam, camera)
    assert np.isfinite(moved).mean() > 0.9
    assert np.nanmedian(abs(moved / other_z - 1)) < 0.002 < np.median(abs(z / other_z - 1)) / 3
    taken = register_color(colours[1], camera, other_from_cam, z, camera)
    assert np.median(abs(taken.astype(int) - colours[0])) <= 1 < np.median(abs(colours[1].astype(int) - colours[0])) / 3


@pytest.mark.parametrize("shape", [(1, 1), (16, 7), (50, 301)])
@pytest.mark.parametrize("is_noise", [False, True])
def test_openexr_reads_our_files(shape, is_noise):
    bits = np.random.default_rng(0).integers(0, 0x7F00_0000, shape, np.uint32)
    z = bits.view(np.float32) if is_noise else np.float32(bits >> 29)
    z[0, 0] = np.nan
    [(name, channel)] = OpenEXR.File(io.BytesIO(_native.encode_exr(z))).channels().items()
    assert (name, channel.pixels.dtype) == ("Y", np.float32)
    assert np.array_equal(channel.pixels, np.nan_to_num(z))


def test_depth_keeps_its_detail_in_a_narrower_camera():
    wide, narrow = (
        pinhole(np.array([200, 200, 159.5, 119.5]), (320, 240)),
        pinhole(np.array([200, 200, 19.5, 14.5]), (40, 30)),
    )
    z = np.tile(2 + np.arange(320, dtype=np.float32) / 1000, (240, 1))
    found = register_depth(z, wide, np.array([1e-5, 0, 0, 0, 0, 0, 1]), narrow)
    np.testing.assert_allclose(found, z[105:135, 140:180], atol=2e-4)
