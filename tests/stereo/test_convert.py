import json
from functools import partial

import cv2
import numpy as np
import pytest

import pyspatial
from pyspatial import DataError, InputError
from pyspatial.export.stereo_raw import import_recording
from pyspatial.formats.calibration import read_rig

T0, MS = 1_700_000_000_000_000_000, 1_000_000
export_asl, export_orbslam3 = (partial(pyspatial.convert, to=to) for to in ("asl", "orbslam3"))


def metadata(root):
    return json.loads((root / "sequence.json").read_text())


def read_settings(path):
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_READ)
    nodes = {key: storage.getNode(key) for key in storage.root().keys()}  # noqa: SIM118
    return {
        key: n.mat() if n.isMap() else n.string() if n.isString() else int(n.real()) if n.isInt() else n.real()
        for key, n in nodes.items()
    }


def test_asl_round_trip(raw, tmp_path, synthetic):
    export_asl(raw, tmp_path / "asl")
    import_recording(tmp_path / "asl", tmp_path / "back")
    assert (tmp_path / "back/imu_samples.csv").read_bytes() == (raw / "imu_samples.csv").read_bytes()
    assert (tmp_path / f"back/source/right/{T0}.png").read_bytes() == (raw / "source/right/000000.png").read_bytes()
    camchain = metadata(tmp_path / "back")["rig"]["camchain"]
    np.testing.assert_allclose(camchain["cam1"]["T_cn_cnm1"], synthetic.RIGHT_FROM_LEFT, atol=1e-9)
    sensor = cv2.FileStorage(str(tmp_path / "asl/mav0/cam0/sensor.yaml"), cv2.FILE_STORAGE_READ)
    stored = [sensor.getNode("T_BS").getNode("data").at(i).real() for i in range(16)]
    np.testing.assert_allclose(stored, np.linalg.inv(synthetic.LEFT_FROM_IMU).ravel(), atol=1e-9)


def test_only_our_own_output_is_replaced(raw, tmp_path):
    for _ in range(2):
        export_orbslam3(raw, tmp_path / "asl")
        import_recording(tmp_path / "asl", tmp_path / "back")
    with pytest.raises(InputError, match="did not write"):
        import_recording(tmp_path / "asl", raw)
    (tmp_path / "asl/settings.yaml").write_text("edited")
    with pytest.raises(InputError, match="did not write"):
        export_orbslam3(raw, tmp_path / "asl")
    export_orbslam3(raw, tmp_path / "asl", overwrite=True)


def test_trim_and_pair_within_are_asked_for_and_recorded(raw, edit, tmp_path):
    edit(raw / "right_frames.csv", lambda rows: [rows[0], f"{T0 + MS}{rows[1][19:]}", *rows[2:5], *rows[6:]])
    edit(raw / "imu_samples.csv", lambda rows: rows[:125])
    with pytest.raises(DataError, match=r"line 2.*trim=True.*pair_within_ms=.*1 ms"):
        import_recording(raw, tmp_path / "out")
    import_recording(raw, tmp_path / "out", trim=True, pair_within_ms=60)
    history = metadata(tmp_path / "out")["import"]
    assert history["restamped"] == [{"stream": "right", "from_ns": T0 + MS, "to_ns": T0}]
    assert [tuple(entry.values()) for entry in history["dropped"]] == [
        ("left", T0 + 200 * MS, "unpaired"),
        ("left", T0 + 550 * MS, "outside-imu"),
        ("right", T0 + 550 * MS, "outside-imu"),
    ]
    assert pyspatial.normalize(tmp_path / "out", tmp_path / "normalized").metrics["stereo_pairs"] == 10


def test_orbslam3_gets_the_inverses_and_the_shift(raw, tmp_path, synthetic):
    camchain = metadata(raw)["rig"]["camchain"]
    camchain["cam0"]["timeshift_cam_imu"] = -0.12
    (tmp_path / "camchain.yaml").write_text(json.dumps(camchain))
    report = export_orbslam3(raw, tmp_path / "out", calibration=tmp_path / "camchain.yaml")
    stamps = [T0 + (50 * frame - 120) * MS for frame in range(1, 12)]
    assert (tmp_path / "out/times.txt").read_bytes() == "".join(f"{stamp}\n" for stamp in stamps).encode()
    assert [(finding.code, finding.frames) for finding in report.findings] == [("frames-left-out", [0])]
    written = tmp_path / f"out/mav0/cam0/data/{stamps[0]}.png"
    assert written.read_bytes() == (raw / "source/left/000001.png").read_bytes()
    settings = read_settings(tmp_path / "out/settings.yaml")
    np.testing.assert_allclose(settings["Stereo.T_c1_c2"] @ synthetic.RIGHT_FROM_LEFT, np.eye(4), atol=1e-6)
    np.testing.assert_allclose(settings["IMU.T_b_c1"] @ synthetic.LEFT_FROM_IMU, np.eye(4), atol=1e-6)
    assert settings["IMU.GyroWalk"] == 1e-5 and type(settings["Camera.fps"]) is int


@pytest.mark.parametrize("name", ["camchain-imucam-imucalib.yaml", "kalibr_imucam_chain.yaml"])
def test_tum_vi_gives_the_published_settings(real_data, raw, tmp_path, name):
    folder = real_data / "vi/calib/tum_vi"
    report = export_orbslam3(raw, tmp_path / "out", calibration=folder / name)
    assert [finding.code for finding in report.findings] == ["calibration-size"]
    ours, published = read_settings(tmp_path / "out/settings.yaml"), read_settings(folder / "TUM-VI.yaml")
    assert {key: type(value) for key, value in ours.items()} == {k: type(v) for k, v in published.items()}
    for key in published.keys() - {"Camera.RGB"}:
        assert ours[key] == pytest.approx(published[key], abs=1e-7), key


def test_euroc_reads_alike_from_both_formats(real_data):
    ours = read_rig(real_data / "vi/euroc_v101/mav0/cam0/sensor.yaml")
    openvins = read_rig(real_data / "vi/calib/euroc_mav/kalibr_imucam_chain.yaml")
    assert (ours.cameras, ours["imu0"].noise) == (openvins.cameras, openvins["imu0"].noise)
    np.testing.assert_allclose(ours.a_from_b("cam0", "imu0"), openvins.a_from_b("cam0", "imu0"), atol=1e-9)
    assert ours.a_from_b("cam1", "cam0")[0] == pytest.approx(-0.110, abs=1e-3)
    assert (
        read_rig(real_data / "vi/calib/uzhfpv_indoor/kalibr_imucam_chain.yaml")["cam0"].time_offset_s
        == -0.016684572091862235
    )


def test_calibrations_that_lie_beside_a_file_or_a_tree(raw, tmp_path):
    camchain, dso = metadata(raw)["rig"]["camchain"], tmp_path / "asl/dso"
    export_asl(raw, tmp_path / "asl")
    for path in tmp_path.glob("asl/mav0/*/sensor.yaml"):
        path.unlink()
    dso.mkdir()
    (dso / "imu_config.yaml").write_text(json.dumps(noise := camchain.pop("imu0")))
    (dso / "camchain.yaml").write_text(json.dumps(camchain))
    import_recording(tmp_path / "asl", tmp_path / "out")
    assert metadata(tmp_path / "out")["rig"]["camchain"]["imu0"] == noise
    (dso / "run.yaml").write_text("relative_config_imu: imu_config.yaml\nrelative_config_imucam: camchain.yaml")
    assert read_rig(dso / "run.yaml")["imu0"].noise == noise


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"camera_model": "ds"}, "'ds'"),
        ({"distortion_model": "fov"}, "'fov'"),
        ({"intrinsics": [1, 2, 3]}, "fx fy cx cy"),
        ({"T_cam_imu": (2 * np.eye(4)).tolist()}, "not a rotation"),
        ({"resolution": "large"}, "large"),
    ],
)
def test_a_bad_calibration_is_refused_with_its_cause(raw, tmp_path, change, cause):
    camchain = metadata(raw)["rig"]["camchain"]
    camchain["cam1"] |= change
    (tmp_path / "bad.yaml").write_text(json.dumps(camchain))
    with pytest.raises(InputError, match=rf"bad\.yaml.*{cause}"):
        read_rig(tmp_path / "bad.yaml")


def test_openloris_interpolates_the_accelerometer(tmp_path):
    source = tmp_path / "office"
    source.mkdir()
    for camera in ("fisheye1", "fisheye2"):
        (source / f"{camera}.png").write_text(camera)
        (source / f"{camera}.txt").write_text(f"time,file\r\n1560004885.437324,{camera}.png\r\n")
    (source / "t265_gyroscope.txt").write_text("".join(f"1560004885.4{i} {i} 0 0\n" for i in range(1, 7)))
    (source / "t265_accelerometer.txt").write_text("#Time Ax Ay Az\n1560004885.415 0 0 9\n1560004885.455 4 0 9\n")
    import_recording(source, tmp_path / "out")
    samples = pyspatial.scan_imu(tmp_path / "out").collect()
    assert samples["angular_velocity_x"].to_list() == [2, 3, 4, 5]
    assert samples["linear_acceleration_x"].to_list() == pytest.approx([0.5, 1.5, 2.5, 3.5])
    assert (tmp_path / "out/source/right/1560004885437324000.png").read_text() == "fisheye2"


def test_a_tree_with_notes_and_a_lost_unpaired_frame(cli, raw, edit, tmp_path):
    assert cli("convert", raw, tmp_path / "asl", "--to", "asl").status == 0
    (tmp_path / "asl/metadata.yaml").write_text("place: lab")
    edit(tmp_path / "asl/mav0/cam1/data.csv", lambda rows: [*rows, f"{T0 + 600 * MS},lost.png"])
    convert = ["convert", tmp_path / "asl", tmp_path / "out", "--to", "stereo-raw", "--trim", "--json"]
    assert cli(*convert).codes == ["trimmed"]
    (tmp_path / f"asl/mav0/cam1/data/{T0}.png").unlink()
    assert cli(*convert).codes == ["missing-frame"]


def test_the_calibration_that_is_named_is_the_one_used(cli, raw, tmp_path):
    export_asl(raw, tmp_path / "asl")
    mav0 = tmp_path / "asl/mav0"

    def focal_lengths(*files):
        options = [word for file in files for word in ("--calibration", file)]
        outcome = cli("convert", mav0, tmp_path / "out", "--to", "stereo-raw", *options)
        camchain = metadata(tmp_path / "out")["rig"]["camchain"]
        return outcome.status or [camchain[name]["intrinsics"][0] for name in ("cam0", "cam1")]

    for name, focal in (("cam0", "50"), ("cam1", "60")):
        text = (mav0 / name / "sensor.yaml").read_text().replace("70.4", focal)
        (tmp_path / f"{name}.yaml").write_text(text), (mav0 / name / "new.yaml").write_text(text)
    loose = tmp_path / "cam0.yaml", tmp_path / "cam1.yaml"
    assert focal_lengths(*loose) == [50, 60]
    assert focal_lengths(mav0 / "cam1/new.yaml") == [70.4, 60]
    (tmp_path / "mono.yaml").write_text(json.dumps({"cam0": metadata(raw)["rig"]["camchain"]["cam0"]}))
    assert focal_lengths(tmp_path / "mono.yaml") == focal_lengths(loose[0]) == 2

    (mav0 / "cam0/sensor.yaml").write_text("[")
    assert focal_lengths() == 2 and focal_lengths(*loose) == [50, 60]
    assert len(pyspatial.scan_stereo(mav0).collect()) == 12
    outcome = cli("check", mav0, "--json")
    assert (outcome.status, outcome.codes) == (1, ["unreadable"])


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("kalibr_imucam_chain.yaml", "distortion_model", "remark", "no distortion_model"),
        ("kalibr_imucam_chain.yaml", "0.07395907", "0,07395907", "decimal comma"),
        ("kalibr_imu_chain.yaml", "  rostopic", "\trostopic", "kalibr_imu_chain.yaml: cannot be read"),
    ],
)
def test_a_damaged_calibration_is_not_read_in_part(real_data, raw, tmp_path, name, old, new, cause):
    for path in (real_data / "vi/calib/euroc_mav").glob("kalibr_*"):
        (tmp_path / path.name).write_text(path.read_text().replace(old, new if path.name == name else old))
    with pytest.raises(InputError, match=cause):
        pyspatial.convert(raw, tmp_path / "out", "orbslam3", calibration=tmp_path / "kalibr_imucam_chain.yaml")


def test_an_imu_file_may_have_a_column_of_remarks(tmp_path):
    rows = "".join(f"{10**18 + 5_000_000 * row},0.1,0.2,0.3,0,0,9.8,fine\n" for row in range(3))
    (path := tmp_path / "imu.csv").write_text(f"timestamp,gyro_x,gyro_y,gyro_z,accel_x,accel_y,accel_z,note\n{rows}")
    assert pyspatial.scan_imu(path).collect().row(2) == (10**18 + 10_000_000, 0.1, 0.2, 0.3, 0, 0, 9.8)
