import shutil
import subprocess
import sys
import time

import numpy as np
import polars as pl
import pytest


@pytest.fixture
def root(tmp_path):
    return tmp_path / "data [é]"


@pytest.fixture
def sequences(repository, root):
    def make(*names):
        for name in names:
            shutil.copytree(repository / "fixtures/stereo_raw", root / name)
        return root

    return make


@pytest.fixture
def clips(repository, root):
    """Copies of one clip with its depth, each of which walks a little further than the one before."""

    def make(count, first=0):
        source, group = repository / "fixtures/spatialvid", "group_0001"
        (root / "depths" / group).mkdir(parents=True, exist_ok=True)
        for index in range(first, first + count):
            clip = root / "annotations" / group / f"clip{index:04d}"
            shutil.copytree(source / "annotations" / group / "hall-walk", clip)
            shutil.copy(source / "depths" / group / "hall-walk.zip", root / "depths" / group / f"{clip.name}.zip")
            poses = np.load(clip / "poses.npy")
            poses[:, :3] *= 1 + index * 1e-5
            np.save(clip / "poses.npy", poses)
        rows = "".join(f"clip{index:04d},49,30.0,96x54\n" for index in range(first + count))
        (root / "SpatialVID_metadata.csv").write_text(f"id,num frames,fps,resolution\n{rows}")
        return root

    return make


@pytest.fixture(scope="session")
def tables():
    return lambda folder: [pl.read_parquet(folder / name, glob=False) for name in ("items.parquet", "findings.parquet")]


@pytest.fixture(scope="session")
def contents():
    return lambda folder: {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def start():
    """Start `python -m MODULE ...`. Whatever still runs is ended with the test."""
    processes = []

    def launch(*arguments, **options):
        command = [sys.executable, "-m", *map(str, arguments)]
        processes.append(subprocess.Popen(command, stdout=subprocess.DEVNULL, **options))
        return processes[-1]

    yield launch
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture(scope="session")
def wait_until():
    def wait(condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.01)

    return wait
