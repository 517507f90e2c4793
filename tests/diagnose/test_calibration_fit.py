"""The fit on plain arrays. Truths come from the ray-cast room, scipy and OpenCV."""

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from synthetic import INTRINSICS, SIZE, pixel_rays, pose_rows, room

from pyspatial.diagnosis.calibration import Sample, changes_of, slots_of
from pyspatial.diagnosis.calibration_findings import calibration_findings, measured_values
from pyspatial.diagnosis.corrections import FROM_DEPTH, FROM_TRACKS, OWN_CAMERA, explain
from pyspatial.diagnosis.solver import measure

SCENE = room(1, frames=40)
FRAMES = np.array([(a, a + gap) for a in range(3, 33, 3) for gap in (1, 3)])
TICKS = 1000


def make_sample(maps=SCENE.depth, poses=SCENE.world_from_cam, intrinsics=INTRINSICS, kind="z", tracks=None, **more):
    """`tracks` is the factor on the depth that tracked points keep: 0 or 1."""
    rng, points, seen = np.random.default_rng(0), [], []
    for a, b in FRAMES:
        u, v = rng.integers(SIZE, size=(400, 2)).T
        points.append(np.float32([u, v, maps[a][v, u] * (1 if tracks is None else tracks)]).T.copy())
        b_from_a = np.linalg.inv(SCENE.world_from_cam[b]) @ SCENE.world_from_cam[a]
        moved = (pixel_rays() * SCENE.depth[a][..., None])[v, u] @ b_from_a[:3, :3].T + b_from_a[:3, 3]
        pixels = moved[:, :2] / moved[:, 2:] * INTRINSICS[:2] + INTRINSICS[2:] + rng.normal(0, 0.05, (400, 2))
        seen.append(np.float32(maps[b] if tracks is None else pixels))
    cameras, clock = np.tile(intrinsics, (len(FRAMES), 2, 1)), np.arange(len(poses)) * TICKS
    kind = kind if tracks is None else None
    return Sample(points, seen, kind, cameras, SIZE, FRAMES * TICKS, clock, pose_rows(poses), TICKS, **more)


def on_a_body(degrees, position=(0, 0, 0)):
    mount = np.eye(4)
    mount[:3, :3], mount[:3, 3] = Rotation.from_rotvec(degrees, degrees=True).as_matrix(), position
    return SCENE.world_from_cam @ np.linalg.inv(mount)


def found(sample, candidates=FROM_DEPTH):
    return {name: values for name, (values, _) in measured_values(explain(sample, candidates)).items()}


def codes(sample, **options):
    return [(f.code, f.severity, f.cause) for f in calibration_findings(explain(sample, FROM_DEPTH), **options)]


@pytest.mark.parametrize("kind", ["z", "ray", "inverse"])
@pytest.mark.parametrize("name", [*FROM_DEPTH, "relative_scale"])
def test_a_step_undoes_a_small_change_of_each_quantity(kind, name):
    maps = {"z": SCENE.depth, "ray": SCENE.depth * np.linalg.norm(pixel_rays(), axis=-1), "inverse": 1 / SCENE.depth}
    sample, slots = make_sample(maps[kind], kind=kind), slots_of([name])
    states = (measure(sample, changes_of(**{name: sign * sample.units[slots]})) for sign in (1, -1))
    more, less = (np.linalg.solve(*(part.sum(axis=0) for part in state.equations(slots))) for state in states)
    assert (more - less) / 2 == pytest.approx(1.2, abs=0.4)  # Reweighting shortens a step, which 1.4 makes up for.


def test_sound_data_is_left_as_it_is():
    assert codes(make_sample()) == []
    assert found(make_sample(tracks=0), FROM_TRACKS) == {}


def test_a_mixture_of_faults_is_undone():
    sample = make_sample(poses=on_a_body([4, -7, 2], [0.1, 0, -0.1]), intrinsics=INTRINSICS * [1.1, 1, 1.1, 1])
    assert found(sample) == {
        "fx": pytest.approx([100], rel=0.003),
        "cx": pytest.approx([63.5], abs=0.2),
        "mount_rotation": pytest.approx([4, -7, 2], abs=0.1),
        "mount_position": pytest.approx([0.1, 0, -0.1], abs=0.01),
    }
    assert codes(sample) == [("wrong-intrinsics", "error", "intrinsics"), ("wrong-mount", "error", "mount")]


def test_radial_distortion_is_opencvs():
    matrix = np.array([[100, 0, 63.5], [0, 104, 47.5], [0, 0, 1]])
    pixels = np.float32(np.indices(SIZE).T.reshape(-1, 1, 2))
    source = cv2.undistortPoints(pixels, matrix, np.array([0.15, 0, 0, 0]), P=matrix).reshape(*SIZE[::-1], 2)
    maps = [cv2.remap(z, source, None, cv2.INTER_LINEAR, borderValue=np.nan) for z in SCENE.depth]
    assert found(make_sample(maps)) == {"k1": pytest.approx([0.15], abs=0.005)}
    assert found(make_sample(maps, distortion=(0.15, 0, 0, 0, 0))) == {}


def test_tracks_show_the_focal_length_a_lag_and_the_mounts_rotation():
    poses = np.roll(on_a_body([0, 6, 3]), 2, axis=0)
    assert found(make_sample(poses=poses, intrinsics=INTRINSICS * [1.2, 1.2, 1, 1], tracks=0), FROM_TRACKS) == {
        "focal": pytest.approx([100], rel=0.003),
        "lag": pytest.approx([2], abs=0.02),
        "mount_rotation": pytest.approx([0, 6, 3], abs=0.1),
    }


def test_tracks_with_depth_show_a_second_camera():
    sample = make_sample(intrinsics=INTRINSICS * [1.1, 1.1, 1, 1] + [0, 0, 4, 0], tracks=1)
    assert found(sample, OWN_CAMERA) == {"focal": pytest.approx([100], rel=0.003), "cx": pytest.approx([63.5], abs=0.2)}


def test_drift_and_jitter_are_blamed_on_no_calibration():
    drifting, shaken = SCENE.world_from_cam.copy(), SCENE.world_from_cam.copy()
    drifting[:, :3, 3] += 0.02 * np.arange(40)[:, None]
    shaken[:, :3, 3] += np.random.default_rng(0).normal(0, 0.03, (40, 3))
    assert codes(make_sample(poses=drifting)) == [("pose-drift", "error", None)]
    assert codes(make_sample(poses=shaken)) == [("loose-poses", "error", None)]


def test_a_scale_that_flickers_is_named_and_may_be_accepted():
    sample = make_sample(SCENE.depth * np.random.default_rng(0).normal(1, 0.01, (40, 1, 1)))
    assert codes(sample) == [("depth-scale-varies", "warning", "depth-values")]
    assert codes(sample, tolerance=0.03) == [("depth-scale-varies", "info", "depth-values")]
