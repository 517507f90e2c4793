import numpy as np
import pytest
from scipy.spatial.transform import Rotation


@pytest.fixture(scope="session")
def colmap():
    """Write a text model, with its images in the order in which SfM happened to place them."""

    def write(folder, world_from_cam, names):
        turns = Rotation.from_quat(world_from_cam[:, 3:].copy()).inv()
        rows = np.hstack([np.roll(turns.as_quat(), 1, axis=1), -turns.apply(world_from_cam[:, :3].copy())])
        lines = [f"{i + 1} {' '.join(map(str, rows[i]))} 1 {name}\n\n" for i, name in enumerate(names)]
        folder.mkdir()
        (folder / "cameras.txt").write_text("1 PINHOLE 64 48 50 50 32 24\n")
        (folder / "images.txt").write_text("".join(np.random.default_rng(0).permutation(lines)))
        return folder

    return write


@pytest.fixture
def tum(tmp_path):
    def write(name, poses, times=None):
        times = 0.5 + np.arange(len(poses)) / 10 if times is None else times
        np.savetxt(path := tmp_path / f"{name}.txt", np.column_stack([times, poses]), "%.12f")
        return path

    return write
