import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from pyspatial import InputError, plucker_rays, pose_to_matrix


def test_rays_are_camera_ctrls():
    rng = np.random.default_rng(0)
    turn, origin, corner_lens = Rotation.random(3, rng), rng.normal(size=(3, 3)), rng.uniform(5, 30, (3, 4))
    poses, (v, u) = np.hstack([origin, turn.as_quat()]), np.mgrid[:19, :37] + 0.5
    rays = plucker_rays(poses, corner_lens - [0, 0, 0.5, 0.5], width=37, height=19)
    for frame, (fx, fy, cx, cy) in enumerate(corner_lens):
        ways = np.dstack([(u - cx) / fx, (v - cy) / fy, np.ones(u.shape)]) @ turn[frame].as_matrix().T
        ways /= np.linalg.norm(ways, axis=2, keepdims=True)
        expected = np.dstack([np.cross(origin[frame], ways), ways]).transpose(2, 0, 1)
        np.testing.assert_allclose(rays[frame], expected, atol=2e-6)


def test_a_callers_array_is_filled_or_refused():
    matrices, out = pose_to_matrix([[1, 0, 0, 0, 0, 0, 1]]), np.empty((1, 6, 1, 1), np.float32)
    assert plucker_rays(matrices, (1, 1, 0, 0), width=1, height=1, out=out) is out
    assert out.ravel().tolist() == [0, -1, 0, 0, 0, 1]
    with pytest.raises(InputError, match="float32"):
        plucker_rays(matrices, (1, 1, 0, 0), width=1, height=1, out=out.astype(float))
