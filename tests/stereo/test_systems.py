import json
import shlex
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from rosbags.highlevel import AnyReader

import pyspatial
from pyspatial import DataError, InputError
from pyspatial.formats.calibration import read_rig

T0, MS = 1_700_000_000_000_000_000, 1_000_000
SYSTEMS = ["orbslam3", "basalt", "openvins", "vins-fusion"]


@pytest.fixture
def camchain(raw):
    return json.loads((raw / "sequence.json").read_text())["rig"]["camchain"]


@pytest.fixture
def export(raw, tmp_path):
    def run(to, camchain=None, source=raw, **options):
        if camchain:
            (tmp_path / "camchain.yaml").write_text(json.dumps(camchain))
        calibration = camchain and tmp_path / "camchain.yaml"
        return pyspatial.convert(source, tmp_path / to, to, calibration=calibration, **options)

    return run


def codes(report):
    return {finding.code: finding.severity for finding in report.findings}


@pytest.mark.parametrize("to", SYSTEMS)
def test_the_printed_command_names_files_that_are_there(export, to):
    words = [word.rpartition(":=")[2] for word in shlex.split(export(to).details["command"])]
    paths = [Path(word) for word in words if word.startswith("/")]
    assert len(paths) >= 2 and all(path.exists() for path in paths)


@pytest.mark.parametrize(("to", "config"), [("openvins", "estimator_config.yaml"), ("vins-fusion", "config.yaml")])
def test_a_system_that_reads_bags_gets_one(export, raw, camchain, to, config):
    for name in ("cam0", "cam1"):
        camchain[name]["timeshift_cam_imu"] = 0.004
    out = export(to, camchain).path
    with AnyReader([out / "recording.bag"]) as bag:
        messages = [(each.topic, ns, bag.deserialize(data, each.msgtype)) for each, ns, data in bag.messages()]
    assert all(topic in "".join(path.read_text() for path in out.glob("*.yaml")) for topic in {m[0] for m in messages})
    ns, image = [message[1:] for message in messages if message[0] == "/cam1/image_raw"][2]
    assert (ns, image.header.stamp.nanosec, image.encoding) == (T0 + 100 * MS, 100 * MS, "mono8")
    assert (image.data == cv2.imread(str(raw / "source/right/000002.png"), cv2.IMREAD_GRAYSCALE).ravel()).all()
    assert pyspatial.scan_imu(out / "recording.bag").collect().equals(pyspatial.scan_imu(raw).collect())
    assert read_rig(out / config)["cam0"].time_offset_s == 0.004


def test_basalt_ignores_its_time_offset_so_the_frames_carry_it(export, camchain):
    camchain["cam0"]["timeshift_cam_imu"] = 0.004
    out = export("basalt", camchain).path
    assert read_rig(out / "calibration.json")["cam0"].time_offset_s == 0
    assert (out / f"mav0/cam1/data/{T0 + 4 * MS}.png").is_file()


def test_fisheyes_back_to_back_are_no_stereo_pair(export, camchain):
    camchain["cam1"]["T_cam_imu"] = (np.diag([-1, 1, -1, 1]) @ camchain["cam1"]["T_cam_imu"]).tolist()
    report = export("orbslam3", camchain)
    assert codes(report) == {"no-overlap": "info"} and "mono_inertial_euroc" in report.details["command"]
    assert list(read_rig(report.path / "settings.yaml").cameras) == ["cam0"]
    assert "num_of_cam: 1" in (export("vins-fusion", camchain).path / "config.yaml").read_text()
    assert (
        "max_cameras: 2\nuse_stereo: false" in (export("openvins", camchain).path / "estimator_config.yaml").read_text()
    )
    with pytest.raises(InputError, match="Basalt needs two cameras"):
        export("basalt", camchain)


def test_one_camera_with_its_ground_truth(export, tmp_path):
    tree = export("asl").path.rename(tmp_path / "mono")
    shutil.rmtree(tree / "mav0/cam1")
    (truth := tree / "mav0/state_groundtruth_estimate0/data.csv").parent.mkdir()
    truth.write_text("#header\n" + "".join(f"{T0 + i * 50 * MS},{i},0,0,1,0,0,0{',0.5' * 9}\n" for i in range(3)))
    report = export("orbslam3", source=tree)
    assert report.metrics["frames"] == 12 and "Monocular-Inertial" in report.details["command"]
    assert (report.path / truth.relative_to(tree)).read_bytes() == truth.read_bytes()
    assert np.loadtxt(export("openvins", source=tree).path / "groundtruth.txt")[2].tolist()[1:] == [2, 0, 0, 0, 0, 0, 1]


@pytest.mark.parametrize(
    ("stored", "to", "expected"),
    [
        (lambda grey: grey.astype(np.uint16) * 257, "orbslam3", lambda grey: grey),
        (lambda grey: grey.astype(np.uint16) * 16, "orbslam3", lambda grey: grey),
        (lambda grey: grey.astype(np.uint16) * 257, "basalt", lambda grey: grey.astype(np.uint16) * 257),
        (lambda grey: np.dstack([grey] * 4), "basalt", lambda grey: grey),
        (lambda grey: np.dstack([grey, ~grey, grey, grey]), "asl", lambda grey: np.dstack([grey, ~grey, grey])),
    ],
)
def test_frames_are_written_as_the_system_loads_them(export, raw, stored, to, expected):
    grey = cv2.imread(str(raw / "source/left/000000.png"), cv2.IMREAD_GRAYSCALE)
    for path in raw.glob("source/left/*.png"):
        cv2.imwrite(str(path), stored(grey))
    report = export(to)
    written = cv2.imread(str(report.path / f"mav0/cam0/data/{T0}.png"), cv2.IMREAD_UNCHANGED)
    np.testing.assert_array_equal(written, expected(grey), strict=True)
    assert ("pixels-converted" in codes(report)) == (written.dtype == np.uint8)


@pytest.mark.parametrize(("tangential", "severity"), [(0.002, "info"), (0.03, "warning")])
def test_a_model_that_a_system_lacks_is_refitted(export, camchain, tangential, severity):
    camchain["cam1"] |= {"distortion_model": "radtan", "distortion_coeffs": [-0.1, 0.02, tangential, 0]}
    report = export("basalt", camchain)
    assert codes(report) == {"refitted": severity}
    ours = read_rig(report.path / "calibration.json").cameras["cam1"]
    pixels, rays = read_rig(report.path.with_name("camchain.yaml")).cameras["cam1"].sample_view(90)
    assert np.linalg.norm(ours.project(rays) - pixels, axis=1).max() == pytest.approx(report.metrics["refit_error_px"])


def test_what_a_system_cannot_run_on_is_refused(export, camchain):
    with pytest.raises(InputError, match="lacks gyroscope_noise_density"):
        export("basalt", source=export("asl").path, camchain=camchain | {"imu0": {"rostopic": "/imu"}})
    alone = {key: value for key, value in camchain["cam0"].items() if key != "T_cam_imu"}
    shutil.rmtree(tree := export("asl").path / "mav0/cam1")
    with pytest.raises(InputError, match="where the IMU is"):
        export("openvins", {"cam0": alone}, tree.parent)
    camchain["cam1"]["T_cn_cnm1"] = np.eye(4).tolist()
    for to in ("stereo-raw", "openvins"):
        with pytest.raises(DataError, match=r"T_cn_cnm1 is .* mm from"):
            export(to, camchain)


def test_a_calibration_is_converted_alone(real_data, export):
    source = real_data / "vi/calib/basalt/basalt_euroc_ds_calib.json"
    with pytest.raises(InputError, match="fps="):
        export("orbslam3", source=source)
    report = export("orbslam3", source=source, fps=20)
    assert report.details["files"] == ["settings.yaml"] and report.metrics["refit_error_px"] < 0.01
    assert "IMU.Frequency: 200.0" in (report.path / "settings.yaml").read_text()
