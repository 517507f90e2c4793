import numpy as np
import pytest
import synthetic

from pyspatial import covisibility, open_dataset, pose_to_matrix
from pyspatial.errors import InputError
from pyspatial.geometry.covisibility import covisible_shares


def plain_shares(maps, intrinsics, world_from_cam, rtol, atol):
    shares = np.zeros((len(maps), len(maps)))
    for i, (fx, fy, cx, cy) in enumerate(intrinsics):
        v, u = np.nonzero(maps[i] > 0)
        z = maps[i][v, u]
        points = np.stack([(u - cx) / fx * z, (v - cy) / fy * z, z, np.ones(len(z))])
        for j, k in enumerate(intrinsics):
            x, y, z, _ = np.linalg.inv(world_from_cam[j]) @ world_from_cam[i] @ points
            u, v = np.rint(k[0] * x / z + k[2]), np.rint(k[1] * y / z + k[3])
            inside = (z > 0) & (u >= 0) & (u < maps.shape[2]) & (v >= 0) & (v < maps.shape[1])
            there, z = maps[j][v[inside].astype(int), u[inside].astype(int)], z[inside]
            shares[i, j] = ((there > 0) & (abs(there - z) <= atol + rtol * z)).sum() / max(points.shape[1], 1)
    return shares


@pytest.mark.parametrize(("rtol", "atol"), [(0.05, 0), (0.005, 0.169), (1.5, 0)])
@pytest.mark.parametrize("crop", [np.s_[:, :, :], np.s_[:, :91, :37], np.s_[:, :3, :125]])
def test_culling_changes_no_count(crop, rtol, atol):
    scene = synthetic.room(frames=13, travel=3, turn=8)
    maps = scene.depth[crop].astype(np.float32)
    maps[np.random.default_rng(0).random(maps.shape) < 0.1] = np.nan
    maps[1, :, :20], maps[2] = 0, np.nan
    intrinsics = synthetic.INTRINSICS * np.linspace(1, 1.01, len(maps))[:, None]

    shares = covisible_shares(maps, intrinsics, synthetic.pose_rows(scene.world_from_cam), rtol, atol)

    expected = plain_shares(maps, intrinsics, scene.world_from_cam, rtol, atol)
    assert shares.dtype == np.float32
    assert np.diag(shares).tolist() == [1, 1, 0] + [1] * 10
    assert abs(shares - expected).max() <= 2.5 / maps[0].size


def test_a_wall_seen_from_a_quarter_of_its_width_aside():
    poses = [[0, 0, 0, 0, 0, 0, 1], [0.5, 0, 0, 0, 0, 0, 1], [0, 0, 0, 0, 1, 0, 0]]
    shares = covisible_shares(np.full((3, 32, 64), 2.0), np.tile([64, 64, 31.5, 15.5], (3, 1)), poses)
    assert shares.tolist() == [[1, 0.75, 0], [0.75, 1, 0], [0, 0, 1]]


def test_too_many_views_are_refused_before_any_work():
    with pytest.raises(InputError, match="--every 2"):
        covisible_shares(np.ones((30_001, 1, 1)), None, None)


@pytest.mark.parametrize(("corners", "first"), [(False, 1), (True, 0)])
def test_maps_are_shrunk_by_their_pixels_centres_or_corners(rooms, corners, first):
    dataset = open_dataset(rooms["plain"])
    maps = np.array([frame.depth[first::2, first::2] for frame in dataset])
    intrinsics = (dataset.intrinsics - [0, 0, first / 2, first / 2]) / 2

    expected = plain_shares(maps, intrinsics, pose_to_matrix(dataset.world_from_cam), 0.005, 0)
    assert abs(covisibility(dataset, size=64, rtol=0.005, corners=corners) - expected).max() <= 2.5 / maps[0].size
