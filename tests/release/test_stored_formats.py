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


@pytest.mark.parametrize("table", ["items.parquet", "findings.parquet"])
def test_todays_result_tables_extend_the_stored_ones(fixtures, tmp_path, table):
    ps.batch.check_many([fixtures / "capture", fixtures / "spatialvid"], results=tmp_path)
    stored, today = (pl.read_parquet(folder / table) for folder in (fixtures / "stored_v1" / "results", tmp_path))
    assert stored.schema.items() <= today.schema.items()
    assert stored["item"].to_list() == today["item"].to_list()
