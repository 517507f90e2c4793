"""What an earlier release stored still opens whole."""

import json

import numpy as np
import polars as pl
import pytest

import pyspatial as ps


@pytest.fixture
def fixtures(repository):
    return repository / "fixtures"


@pytest.mark.parametrize("name", ["controls", "controls_parquet"])
def test_controls(fixtures, name):
    assert ps.check(fixtures / name).ok
    counts = json.loads((fixtures / name / "manifest.json").read_text())["counts"]
    assert len(ps.scan_controls(fixtures / name).collect()) == counts["poses"]


def test_a_normalized_sequence(fixtures):
    sequence = fixtures / "stored_v1" / "sequence"
    counts = json.loads((sequence / "sequence.json").read_text())["counts"]
    assert ps.check(sequence).ok
    assert [len(scan(sequence).collect()) for scan in (ps.scan_stereo, ps.scan_imu)] == list(counts.values())


def test_a_profile(fixtures):
    by_profile, built_in = (ps.open_dataset(fixtures / name)[3] for name in ("stored_v1/profile.toml", "capture"))
    assert np.array_equal(by_profile.world_from_cam, built_in.world_from_cam)
    assert np.array_equal(by_profile.depth, built_in.depth, equal_nan=True)


def test_a_profile_with_corrections(fixtures):
    corrected, truth = (ps.open_dataset(fixtures / name)[0] for name in ("stored_v2/profile.toml", "capture"))
    assert np.allclose(*(ps.pose_to_matrix(frame.world_from_cam) for frame in (corrected, truth)), atol=1e-5)
    assert np.allclose(corrected.intrinsics, truth.intrinsics, rtol=0.01)


def test_a_wai_scene(fixtures):
    assert ps.check(fixtures / "wai").verified
    assert ps.open_dataset(fixtures / "wai").views(2)[0]["depth"].shape == (2, 54, 96)


@pytest.mark.parametrize(
    ("version", "items"),
    [("stored_v1", ["capture", "spatialvid"]), ("stored_v2", ["capture", "spatialvid", "spoiled"])],
)
def test_todays_result_tables_extend_the_stored_ones(fixtures, tmp_path, version, items):
    ps.batch.check_many([fixtures / item for item in items], results=tmp_path)
    for table in (fixtures / version / "results").iterdir():
        stored, today = pl.read_parquet(table), pl.read_parquet(tmp_path / table.name)
        assert stored.schema.items() <= today.schema.items()
        assert set(stored["item"]) == set(today["item"])
