import numpy as np
import pytest
from scipy.spatial.transform import Rotation


@pytest.fixture(scope="session")
def samples(repository):
    return repository / "fixtures/trajectories"


@pytest.fixture(scope="session")
def matrices():
    """4×4 matrices of poses, by scipy."""

    def convert(poses):
        poses = np.array(poses)
        out = np.tile(np.eye(4), (len(poses), 1, 1))
        out[:, :3, :3], out[:, :3, 3] = Rotation.from_quat(poses[:, 3:]).as_matrix(), poses[:, :3]
        return out

    return convert


@pytest.fixture(scope="session")
def random_poses():
    def draw(count, seed=0):
        values = np.random.default_rng(seed).normal(size=(count, 7))
        values[:, 3:] /= np.linalg.norm(values[:, 3:], axis=1, keepdims=True)
        return values

    return draw
