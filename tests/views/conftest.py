import shutil

import numpy as np
import pytest

PROFILE = """
up = "{up}"
[poses]
path = "poses.txt"
layout = "position quaternion"
[depth]
path = "depth/*.npy"
[intrinsics]
values = [80.0, 80.0, 39.5, 29.5]
[colour]
path = "colour/*.png"
"""


@pytest.fixture(scope="session")
def capture(repository):
    return repository / "fixtures" / "capture"


@pytest.fixture
def flagged_capture(capture, tmp_path):
    copy = shutil.copytree(capture, tmp_path / "flagged [é]")
    (copy / "systeminfo.json").write_text('{"non_trainable": true}')
    return copy


@pytest.fixture
def make_dataset(tmp_path):
    """Writes 80×60 depth maps, seen from cameras that look along +z."""

    def make(maps, positions=None, up="-y"):
        root = tmp_path / "dataset"
        (root / "depth").mkdir(parents=True)
        for index, depth in enumerate(maps):
            np.save(root / "depth" / f"{index}.npy", np.broadcast_to(depth, (60, 80)).astype(np.float32))
        poses = np.tile([0.0, 0, 0, 0, 0, 0, 1], (len(maps), 1))
        poses[:, :3] = 0 if positions is None else positions
        np.savetxt(root / "poses.txt", poses)
        (root / "profile.toml").write_text(PROFILE.format(up=up))
        return root

    return make
