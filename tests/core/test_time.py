import numpy as np
import pytest

import pyspatial
from pyspatial.geometry.time import IMU_STEPS_S, mutually_nearest, nearest, time_unit_of

PER_S = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


@pytest.mark.parametrize("unit", PER_S)
@pytest.mark.parametrize("start_s", [0, 1700, 1.7e9])
@pytest.mark.parametrize("rate_hz", [1, 10, 50, 200])
def test_a_clock_is_read_in_its_unit(unit, start_s, rate_hz):
    clock = (start_s + np.arange(100) / rate_hz) * PER_S[unit]
    found = time_unit_of(clock if unit == "s" else clock.round())
    # Without a date, a step of 1 or 1,000 is as likely in one unit as in the next.
    assert found == unit or (found is None and rate_hz == 1 and start_s < 1e9)


def test_an_imu_is_faster_than_poses():
    clock = np.arange(100) * 5e5
    assert (time_unit_of(clock), time_unit_of(clock, IMU_STEPS_S)) == ("us", "ns")


def test_nearest_agrees_with_a_search_of_all_pairs():
    rng = np.random.default_rng(0)
    keys, at = rng.permutation(1000)[:50] * 4, rng.integers(-50, 2000, 300) * 2 + 1
    apart = abs(at[:, None] - keys)
    assert nearest(keys, at, 30).tolist() == np.where(apart.min(axis=1) <= 30, apart.argmin(axis=1), -1).tolist()


def test_no_sample_is_paired_twice():
    first, second = mutually_nearest(np.array([0, 10, 12, 30]), np.array([1, 13, 29, 32]))
    assert (first.tolist(), second.tolist()) == ([0, 2, 3], [0, 1, 2])


def test_python_is_told_keywords_and_the_command_line_flags(cli, repository, tmp_path):
    source = repository / "fixtures/trajectories/realestate10k.txt"
    with pytest.raises(pyspatial.InputError, match=r"Give size=\(width, height\)"):
        pyspatial.convert(source, tmp_path / "out", "colmap")
    assert "Give --size WxH" in cli("convert", source, tmp_path / "out", "--to", "colmap").stderr
