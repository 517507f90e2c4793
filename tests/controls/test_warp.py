import json
import runpy

import av
import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from pyspatial import build_controls, matrix_to_pose, open_dataset, relative, warp_controls
from pyspatial.controls.warp_frame import warp_frame

LENS = (60.0, 60.0, 39.5, 29.5)
RGB = np.random.default_rng(0).integers(1, 256, (60, 80, 3), np.uint8)


def shifted(x=0.0, y=0.0, z=0.0):
    return [x, y, z, 0, 0, 0, 1]


def test_an_unmoved_camera_sees_the_source_itself():
    depth = np.random.default_rng(1).uniform(1, 9, (60, 80)).astype(np.float32)
    depth[5, :4] = np.nan, 0, -1, np.inf
    valid = np.isfinite(depth) & (depth > 0)
    rgb, seen = warp_frame(RGB, depth, LENS, shifted())
    np.testing.assert_array_equal(rgb, RGB * valid[..., None])
    np.testing.assert_allclose(seen, np.where(valid, depth, np.nan), rtol=1e-6)


@pytest.mark.parametrize("shrink", [1, 2])
@pytest.mark.parametrize("roll", [0, 0.7])
def test_a_steep_plane_has_no_cracks_when_magnified(roll, shrink):
    rows = (np.arange(60 // shrink) + 0.5) * shrink
    depth = np.tile(1 / (0.05 + rows / 200)[:, None], 80 // shrink)  # Up to 18 % from one row to the next.
    pose = [0, 0.3, -1, *Rotation.from_rotvec([0, 0, roll]).as_quat()]
    assert not np.isnan(warp_frame(RGB, depth, LENS, pose, (330, 330, 39.5, 29.5))[1]).any()


@pytest.mark.parametrize("shrink", [1, 2])
def test_a_near_card_hides_the_wall_and_leaves_a_clean_hole(shrink):
    depth = np.full((60, 80), 6, np.float32)
    depth[20:40, 30:50] = 2
    rgb, seen = warp_frame(RGB, depth[::shrink, ::shrink], LENS, shifted(x=0.3))  # 9 and 3 pixels.
    expected = [np.nan] * 3 + [6] * 30 + [np.nan] * 6 + [2] * 20 + [6] * 21
    np.testing.assert_allclose(seen[20:40], [expected] * 20, rtol=1e-6)
    np.testing.assert_array_equal(rgb[20:40, 39:59], RGB[20:40, 30:50])


def test_what_is_behind_the_camera_is_not_drawn():
    assert np.isnan(warp_frame(RGB, np.ones((60, 80)), LENS, [shifted(z=-2), shifted(z=-1), [np.nan] * 7])[1]).all()


def test_a_warp_shows_what_the_ray_tracer_sees_from_the_target(repository):
    tracer = runpy.run_path(repository / "scripts/make_capture.py")
    boxes, flip = tracer["scatter_boxes"](np.random.default_rng(0)), np.diag([1.0, -1.0, 1.0])
    views = []
    for camera in (tracer["camera_at"](3.0, 0.0), tracer["camera_at"](3.3, 0.0)):
        depth = tracer["trace"](boxes, camera.world_from_cam, camera.position, 640, 360)
        pose = matrix_to_pose(np.column_stack([flip @ camera.world_from_cam @ flip, flip @ camera.position]))
        views.append(
            (tracer["shade"](depth, camera.world_from_cam, camera.position), np.where(depth < 400, depth, np.nan), pose)
        )
    (rgb, depth, source), (true_rgb, true_depth, target) = views
    lens = (tracer["FOCAL_PER_WIDTH"] * 640,) * 2 + (320, 180)
    warped, seen = warp_frame(rgb, depth, lens, relative(target, source))
    both = np.isfinite(seen + true_depth)
    errors = abs(seen / true_depth - 1)[both]
    assert both.sum() > 0.9 * np.isfinite(true_depth).sum()
    assert np.median(errors) < 0.003 and (errors < 0.05).mean() > 0.95
    assert np.median(abs(warped - true_rgb.astype(int))[both]) <= 1


def test_a_real_frame_warps_onto_a_later_one(real_data):
    dataset = open_dataset(folder := real_data / "rgbd/7scenes")
    first, later = dataset[0], dataset[9]
    rgb, true_rgb = (np.asarray(Image.open(folder / f"frame-{frame.frame:06d}.color.png")) for frame in (first, later))
    warped, seen = warp_frame(rgb, first.depth, first.intrinsics, relative(later.world_from_cam, first.world_from_cam))
    both = np.isfinite(seen + later.depth)
    misses = [abs(picture - true_rgb.astype(int))[both].mean() for picture in (warped, rgb)]
    assert np.median(abs(seen / later.depth - 1)[both]) < 0.01 and misses[0] < 0.6 * misses[1]


def test_cases_warp_from_the_nearest_depth_into_their_own_cameras(repository, clips, out, tmp_path, stored):
    room = runpy.run_path(repository / "fixtures/make_controls.py")
    build_controls(clips, controls := tmp_path / "controls", moves=["orbit_left", "static"], frames=6)
    report = warp_controls(controls, clips, out, scenes=["hall-turn"], pictures=True)
    orbit, still = report.details["by_case"]
    assert orbit["hole_share"] > still["hole_share"] > 0 and orbit["max_frame_gap"] == 5
    depths = np.load(out / "hall-turn/orbit_left/depth.npy")
    assert np.isnan(depths).mean() == pytest.approx(orbit["hole_share"])
    for frame, matrix in enumerate(stored(controls, "hall-turn", "orbit_left")[1]):
        true_rgb, true_depth = room["view"](Rotation.from_matrix(matrix[:3, :3]), matrix[:3, 3])
        rgb, holes = (
            np.asarray(Image.open(out / f"hall-turn/orbit_left/{kind}/{frame:05d}.png")) for kind in ("colour", "holes")
        )
        np.testing.assert_array_equal(holes == 255, np.isnan(depths[frame]))
        assert np.nanmedian(abs(depths[frame] / true_depth - 1)) < 0.005
        assert abs(rgb - true_rgb.astype(int))[holes == 0].mean() < 6


def test_videos_replace_an_earlier_warp_and_a_bad_source_is_named(cli, clips, out, tmp_path):
    build_controls(clips, controls := tmp_path / "controls", moves=["pan_left"], frames=4)
    warp_controls(controls, clips, out, pictures=True)
    walk = clips / "annotations/group_0001/hall-walk/poses.npy"
    np.save(walk, np.load(walk)[::-1])
    result = cli("controls", "warp", controls, clips, "--out", out, "--size", "48x28", "--json")
    assert (result.status, result.codes) == (1, ["changed-case"])
    assert [case["case_id"] for case in json.loads((out / "warps.json").read_text())["cases"]] == [
        "hall-turn__pan_left"
    ]
    with av.open(str(out / "hall-turn/pan_left/holes.mp4")) as container:
        holes = np.array([frame.to_ndarray(format="rgb24")[..., 0] for frame in container.decode(video=0)])
    np.testing.assert_array_equal(holes, 255 * np.isnan(np.load(out / "hall-turn/pan_left/depth.npy")))
    assert holes.shape == (4, 28, 48) and holes[-1, :, :5].all() and not holes[-1, 10:18, 20:].any()


def test_a_warp_that_shows_nothing_is_no_success(clips, out, tmp_path):
    away = {"num_frames": 2, "keyframes": [{"0": [{"pan_left": {"angle": 170}}]}, {"1": [{"static": {}}]}]}
    (spec := tmp_path / "away.json").write_text(json.dumps(away))
    build_controls(clips, controls := tmp_path / "controls", specs=[spec])
    report = warp_controls(controls, clips, out)
    assert (report.ok, report.metrics["hole_share"], report.findings[0].code) == (False, 1, "empty-warp")
