import json
import shutil

import numpy as np
import polars as pl
import pytest
from PIL import Image

import pyspatial
from pyspatial import check, normalize


def found(path, **options):
    return {finding.code: finding for finding in check(path, **options).findings}


def rewrite(path, change):
    change(pl.read_csv(path.read_bytes())).write_csv(path)


def test_the_fixture_is_clean_in_both_layouts(raw, tmp_path):
    normalize(raw, tmp_path / "out")
    for path in (raw, tmp_path / "out"):
        report = check(path)
        assert report.kind == "sequence" and report.findings == []
        assert (report.metrics["camera_rate_hz"], report.metrics["imu_rate_hz"]) == (20, 200)
        assert report.metrics["epipolar_error_px"] < 0.1
    plots = {figure.title: figure for figure in report.figures()}
    assert set(plots["Time between IMU samples"].curves["IMU"][1]) == {5} and "Epipolar error" in plots


GYRO, ACCEL, TIME, ROW = (pl.col("^angular.*$"), pl.col("^linear.*$"), pl.col("timestamp_ns"), pl.int_range(pl.len()))
VALUES = pl.exclude("timestamp_ns")
JITTER = pl.Series(np.random.default_rng(0).integers(-1_200_000, 1_200_000, 1231))
IMU_FAULTS = {
    "g": (lambda t: t.with_columns(ACCEL / 9.81), "accel-unit", "error"),
    "degrees": (lambda t: t.with_columns(GYRO * 57.3), "gyro-unit", "error"),
    "swapped": (
        lambda t: pl.DataFrame(t.select(TIME, ACCEL, GYRO).rows(), t.schema, orient="row"),
        "imu-swapped",
        "error",
    ),
    "long gap": (lambda t: t.filter(~ROW.is_between(50, 80)), "imu-gap", "error"),
    "short gap": (lambda t: t.filter(ROW != 50), "imu-gap", "warning"),
    "bursts": (lambda t: t.with_columns(TIME + (3 - ROW % 4) * 4_990_000), "imu-burst", "warning"),
    "jitter": (lambda t: t.with_columns(TIME + JITTER), "imu-jitter", "warning"),
    "repeats": (lambda t: t.with_columns(VALUES.gather(ROW - (ROW % 100 == 9))), "imu-repeated", "warning"),
    "no gyro": (lambda t: t.with_columns(GYRO * 0), "imu-constant", "error"),
    "dead axis": (lambda t: t.with_columns(angular_velocity_y=0.0), "imu-constant", "warning"),
    "slow": (lambda t: t.gather_every(20), "imu-rate", "error"),
    "clipped": (lambda t: t.with_columns(pl.col("angular_velocity_z").clip(-0.7, 9)), "imu-saturation", "warning"),
}


@pytest.mark.parametrize(("change", "code", "severity"), IMU_FAULTS.values(), ids=IMU_FAULTS)
def test_an_imu_fault_gives_its_finding_alone(raw, change, code, severity):
    rewrite(raw / "imu_samples.csv", change)
    assert {name: finding.severity for name, finding in found(raw).items()} == {code: severity}


def test_microseconds_called_nanoseconds(raw):
    for path in raw.glob("*.csv"):
        rewrite(path, lambda table: table.with_columns(TIME // 1000))
    assert "microseconds (200 Hz)" in found(raw)["time-unit"].message


def test_dropped_and_jittering_frames(raw):
    for path in raw.glob("*_frames.csv"):
        rewrite(path, lambda table: table.with_columns(TIME + ROW % 2 * 8_000_000).filter(ROW != 5))
    findings = found(raw)
    assert findings.keys() == {"dropped-frames", "frame-jitter"} and findings["dropped-frames"].frames == [5]


def test_faulty_pictures_are_named(raw):
    left = raw / "source/left"
    (left / "000001.png").write_bytes((left / "000001.png").read_bytes()[:-200])
    (left / "000002.png").write_text("placeholder")
    Image.new("L", (64, 48)).save(left / "000004.png")
    Image.open(left / "000006.png").save(left / "000007.png", compress_level=1)
    shutil.copy(left / "000009.png", raw / "source/right/000009.png")
    assert {code: finding.frames for code, finding in found(raw).items()} == {
        "broken-frame": [1, 2],
        "frame-size": [4],
        "repeated-frame": [7],
        "identical-cameras": [9],
    }


def test_structural_faults_are_findings(raw, edit, tmp_path):
    normalize(raw, tmp_path / "out")
    edit(tmp_path / "out/stereo/timestamps.csv", lambda lines: lines[:-1])
    assert found(tmp_path / "out").keys() == {"stale-metadata"}
    edit(raw / "right_frames.csv", lambda lines: lines[:-1])
    assert found(raw).keys() == {"stereo-gap"}
    (raw / "source/left/000003.png").unlink()
    assert found(raw).keys() == {"stereo-gap", "missing-frame"}
    edit(raw / "right_frames.csv", lambda lines: [*lines, lines[1]])
    assert found(raw).keys() == {"out-of-order"}


def test_swapped_cameras(raw):
    (raw / "left_frames.csv").rename(raw / "swap")
    (raw / "right_frames.csv").rename(raw / "left_frames.csv")
    (raw / "swap").rename(raw / "right_frames.csv")
    assert found(raw).keys() == {"cameras-swapped"}


def test_wrong_calibrations(raw, tmp_path, synthetic):
    def codes(**changes):
        camchain = json.loads((raw / "sequence.json").read_text())["rig"]["camchain"]
        camchain["cam1"] |= changes
        (tmp_path / "camchain.yaml").write_text(json.dumps(camchain))
        return found(raw, calibration=tmp_path / "camchain.yaml").keys()

    assert codes(T_cn_cnm1=np.linalg.inv(synthetic.RIGHT_FROM_LEFT).tolist()) == {
        "stereo-extrinsic-inverted",
        "calibration-contradiction",
    }
    assert codes(intrinsics=[70.4, 70.4, 65.28, 52]) == {"epipolar-error"}
    assert codes(resolution=[640, 480]) == {"calibration-size"}


def test_blank_frames_are_no_clean_pass(raw):
    for shade, path in enumerate(raw.rglob("*.png")):
        Image.new("L", (128, 96), shade).save(path)
    report = check(raw)
    assert [finding.code for finding in report.findings] == ["blank-frame", "epipolar-unmeasured"]
    assert not report.ok and report.metrics["epipolar_error_px"] is None


def test_real_rigs_fit_their_calibrations(real_data):
    euroc, t265 = (check(real_data / "vi" / name) for name in ("euroc_v101", "openloris_t265"))
    assert euroc.findings == [] and t265.ok and [finding.code for finding in t265.findings] == ["imu-coverage"]
    assert max(euroc.metrics["epipolar_error_px"], t265.metrics["epipolar_error_px"]) < 0.3


def test_t_imu_cam_under_the_other_name(raw, tmp_path):
    camchain = json.loads((raw / "sequence.json").read_text())["rig"]["camchain"]
    (tmp_path / "camchain.yaml").write_text(json.dumps(camchain).replace("T_cam_imu", "T_imu_cam"))
    assert found(raw, calibration=tmp_path / "camchain.yaml").keys() == {"extrinsic-inverted"}


@pytest.mark.parametrize("column", [1, 5])
def test_one_impossible_sample_is_named(raw, edit, column):
    def spike(lines):
        cells = lines[49].split(",")
        return [*lines[:49], ",".join([*cells[:column], "1e6", *cells[column + 1 :]]), *lines[50:]]

    edit(raw / "imu_samples.csv", spike)
    (finding,) = (finding for finding in pyspatial.check(raw).findings if finding.code == "imu-spike")
    assert "line 50" in finding.message
