"""A data loader forks its workers from a process that has already used polars."""

import multiprocessing
import sys
import tempfile

import pytest

import pyspatial as ps

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks its workers"),
    pytest.mark.filterwarnings("ignore:.*fork"),
]
CALLS = {
    "check sequence": lambda fixtures: ps.check(fixtures / "stereo_raw", quick=True).ok,
    "check capture": lambda fixtures: ps.check(fixtures / "capture", quick=True).ok,
    "diagnose": lambda fixtures: (
        ps.diagnose(poses=fixtures / "stereo_groundtruth.txt", imu=fixtures / "stereo_raw/imu_samples.csv").ok
    ),
    "check controls": lambda fixtures: ps.check(fixtures / "controls_parquet").ok,
    "scan_poses": lambda fixtures: len(ps.scan_poses(fixtures / "trajectories/tum.txt").sort("frame").collect()),
    "scan_controls": lambda fixtures: len(ps.scan_controls(fixtures / "controls").collect()),
    "scan_imu": lambda fixtures: len(ps.scan_imu(fixtures / "stereo_raw").collect()),
    "frames": lambda fixtures: len(ps.open_dataset(fixtures / "capture").frames().collect()),
}


def build_parquet(fixtures):
    with tempfile.TemporaryDirectory() as folder:
        return ps.build_controls(fixtures / "spatialvid", f"{folder}/x", frames=3, format="parquet").ok


CALLS["build parquet"] = build_parquet


def call(name, fixtures):
    try:
        return CALLS[name](fixtures)
    except ps.InputError as error:
        return "spawn" in str(error)


@pytest.mark.parametrize("name", CALLS)
def test_a_forked_worker_works_or_names_the_remedy(repository, name):
    assert call(name, repository / "fixtures")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(call, (name, repository / "fixtures")).get(timeout=30)
