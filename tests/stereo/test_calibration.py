import json
import shutil

import cv2
import numpy as np
import pytest

from pyspatial import InputError
from pyspatial.cameras import Camera, Cameras
from pyspatial.formats.calibration import as_camchain, basalt, openvins, orbslam3, read_rig, vins
from pyspatial.formats.calibration.refit import refit
from pyspatial.geometry.poses import IDENTITY, pose_to_matrix, relative, rotation_angle
from pyspatial.model.rig import Rig, Sensor

EUROC = "euroc_mav/kalibr_imucam_chain.yaml"


@pytest.fixture
def calib(real_data):
    return real_data / "vi/calib"


@pytest.fixture
def camchain(repository):
    return json.loads((repository / "fixtures/stereo_raw/sequence.json").read_text())["rig"]["camchain"]


def rig_of(camchain, folder):
    (folder / "camchain.yaml").write_text(json.dumps(camchain))
    return read_rig(folder / "camchain.yaml")


@pytest.mark.parametrize(
    ("files", "model", "gyro_noise"),
    [
        ("basalt/basalt_euroc_ds_calib.json", "double_sphere", 2.82e-4),
        ("basalt/basalt_euroc_eucm_calib.json", "eucm", 2.82e-4),
        ("kimera/RightCameraParams.yaml", "radtan", 1.6968e-4),
        ("okvis/okvis.yaml", "radtan", 12e-4),
        ("orbslam3/orb3_EuRoC.yaml", "radtan", 1.7e-4),
        ("ros/ros_right.yaml ros/ros_left.yaml", "radtan", None),
        ("vins/euroc_stereo_imu_config.yaml", "mei", None),
    ],
)
def test_every_systems_euroc_is_one_rig(calib, files, model, gyro_noise):
    rig, kalibr = read_rig([calib / name for name in files.split()]), read_rig(calib / EUROC)
    assert rig["imu0"].noise.get("gyroscope_noise_density") == gyro_noise
    for other in ["cam1"] if "ros" in files else ["cam1", "imu0"]:
        apart = relative(rig.require(other, "cam0"), kalibr.require(other, "cam0"))
        assert np.degrees(rotation_angle(apart)) < 0.5 and np.linalg.norm(apart[:3]) < 0.01
    for name, camera in kalibr.cameras.items():
        pixels, rays = camera.sample_view(35)
        assert rig.cameras[name].model == model
        assert abs(rig.cameras[name].project(rays) - pixels).max() < 10


@pytest.mark.parametrize("name", ["rs_d455/estimator_config.yaml", "vins/euroc_mono_imu_config.yaml"])
def test_one_camera_with_an_imu(calib, name):
    rig = read_rig(calib / name)
    assert list(rig.cameras) == ["cam0"] and rig.a_from_b("cam0", "imu0") is not None


def test_a_chain_of_any_length_and_model_comes_back(camchain, tmp_path):
    step = (camchain["cam1"]["T_cam_imu"] @ np.linalg.inv(camchain["cam0"]["T_cam_imu"])).tolist()
    lenses = {
        "cam2": ("ds", [-0.2, 0.6, 70, 71, 48, 49], "none", []),
        "cam3": ("eucm", [0.6, 1.1, 70, 71, 48, 49], "none", []),
        "cam4": ("omni", [0.9, 70, 71, 48, 49], "radtan", [-0.2, 0.1, 0.01, 0.02]),
    }
    for name, lens in lenses.items():
        keys = ("camera_model", "intrinsics", "distortion_model", "distortion_coeffs")
        camchain[name] = dict(zip(keys, lens, strict=True)) | {"resolution": [96, 96], "T_cn_cnm1": step}
    rig = rig_of(camchain, tmp_path)
    assert rig.cameras["cam2"] == Camera("double_sphere", (70, 71, 48, 49), (-0.2, 0.6), (96, 96))
    assert rig.cameras["cam4"] == Camera("mei", (70, 71, 48, 49), (0.9, -0.2, 0.1, 0.01, 0.02), (96, 96))
    np.testing.assert_allclose(pose_to_matrix(rig.require("cam4", "cam0")), np.linalg.matrix_power(step, 4), atol=1e-9)
    assert rig_of(as_camchain(rig), tmp_path).cameras == rig.cameras


@pytest.mark.parametrize("system", [basalt, openvins, orbslam3, vins])
def test_what_is_written_reads_back(camchain, tmp_path, system):
    rig = rig_of(camchain, tmp_path)
    for name, text in system.write(rig, 20.0, 200.0).items():
        (tmp_path / name).write_text(text)
        assert cv2.FileStorage(str(tmp_path / name), cv2.FILE_STORAGE_READ).root().keys()
    back = read_rig(tmp_path / system.FILE)
    assert back.cameras == rig.cameras
    assert back["imu0"].noise == ({} if system is vins else rig["imu0"].noise)
    for other in ("cam1", "imu0"):
        np.testing.assert_allclose(back.require(other, "cam0"), rig.require(other, "cam0"), atol=1e-9)


def leaves(path):
    """What OpenCV's parser, which these systems use, finds in a file."""

    def walk(node, place):
        if node.isMap() or node.isSeq():
            for key in node.keys() if node.isMap() else range(node.size()):
                yield from walk(node.getNode(key) if node.isMap() else node.at(key), (*place, key))
        else:
            yield place, node.string() if node.isString() else node.real()

    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_READ)
    return dict(walk(storage.root(), ()))


@pytest.mark.parametrize(
    ("system", "source", "ours", "published", "unused"),
    [
        (basalt, "basalt/basalt_euroc_ds_calib.json", "calibration.json", None, ("vignette", "mocap", "marker")),
        (vins, "vins/euroc_stereo_imu_config.yaml", "cam1.yaml", "vins/cam1_mei.yaml", ()),
        (vins, "vins/euroc_stereo_imu_config.yaml", "config.yaml", None, ("freq", "pose_graph", "save_image")),
        (openvins, "rs_d455/estimator_config.yaml", "estimator_config.yaml", None, ("filepath_", "save_total")),
        (openvins, "rs_d455/estimator_config.yaml", "kalibr_imucam_chain.yaml", "rs_d455/kalibr_imucam_chain.yaml", ()),
    ],
)
def test_the_keys_are_those_of_the_systems_own_files(calib, tmp_path, system, source, ours, published, unused):
    rig = read_rig([calib / source, calib / "rs_d455/kalibr_imu_chain.yaml"][: 1 + (system is vins)])
    (tmp_path / ours).write_text(system.write(rig, 20.0, 200.0)[ours])
    found, theirs = leaves(tmp_path / ours), leaves(calib / (published or source))
    for place, value in theirs.items():
        if not any(word in str(place) for word in unused):
            is_calibration = any(word in str(place) for word in ("T_", "parameters", "'intrinsics'", "_std'"))
            assert found[place] == pytest.approx(value, abs=1e-6) if is_calibration else place in found, place


def test_orbslam3s_older_and_rectified_settings(tmp_path):
    path, size = tmp_path / "settings.yaml", "%YAML:1.0\nCamera.width:640\nCamera.height: 480\n"
    pinhole = "Camera.fx: 400\nCamera.fy: 400\nCamera.cx: 320\nCamera.cy: 240\n"
    for text in (pinhole + "Camera.bf: 40", pinhole.replace(".", "1.") + 'Camera.type: "Rectified"\nStereo.b: 0.1'):
        path.write_text(size + text)
        np.testing.assert_allclose(read_rig(path).require("cam0", "cam1"), [0.1, 0, 0, 0, 0, 0, 1])
        path.write_text(size + text + "\nDepthMapFactor: 5000")
        assert list(read_rig(path).cameras) == ["cam0"]


@pytest.mark.parametrize(
    ("name", "old", "new", "offset_s"),
    [
        ("okvis/okvis.yaml", "imageDelay: 0.0", "imageDelay: 0.01", -0.01),
        ("kimera/ImuParams.yaml", "imu_time_shift: 0.0", "imu_time_shift: 0.01", 0.01),
        ("vins/euroc_mono_imu_config.yaml", "\ntd: 0.0", "\ntd: 0.01", 0.01),
        ("basalt/basalt_euroc_ds_calib.json", '"cam_time_offset_ns": 0', '"cam_time_offset_ns": 10000000', 0.01),
    ],
)
def test_each_systems_time_offset_has_kalibrs_sign(calib, tmp_path, name, old, new, offset_s):
    assert read_rig(edited(calib, tmp_path, name, old, new))["cam0"].time_offset_s == offset_s


def edited(calib, tmp_path, name, old, new):
    path = shutil.copytree((calib / name).parent, tmp_path / "copy", copy_function=shutil.copyfile) / name.split("/")[1]
    path.write_text(path.read_text().replace(old, new, 1))
    return path


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("vins/euroc_mono_imu_config.yaml", "image_width: 752", "image_width: 640", "640×480.*cam0_mei.yaml"),
        ("rs_d455/estimator_config.yaml", "max_cameras: 1", "max_cameras: 2", "max_cameras is 2"),
        ("orbslam3/orb3_EuRoC.yaml", "Camera2.fx", "Camera1.fx", "Camera1.fx comes again"),
        ("orbslam3/orb3_EuRoC.yaml", "Camera2.fy", "fy", "ORB-SLAM3.*lacks 'Camera2.fy'"),
        ("basalt/basalt_euroc_ds_calib.json", '"ds"', '"fov"', "'fov' is not supported"),
        ("vins/cam0_mei.yaml", "MEI", "SCARAMUZZA", "'SCARAMUZZA' is not supported"),
        ("okvis/okvis.yaml", "cameras:", "lenses:", "none of the keys"),
    ],
)
def test_a_faulty_file_is_told_its_fault(calib, tmp_path, name, old, new, cause):
    with pytest.raises(InputError, match=cause):
        read_rig(edited(calib, tmp_path, name, old, new))


def test_a_refit_states_the_error_that_opencv_measures():
    lens = Camera("double_sphere", (350, 349, 366, 249), (-0.24, 0.567), (752, 480))
    pixels, rays = lens.sample_view(90)
    for models, project, most_px in (
        ({"radtan": 4}, cv2.projectPoints, 20),
        ({"radtan": 4, "kannala_brandt": 4}, cv2.fisheye.projectPoints, 0.01),
    ):
        fit = refit(lens, models)
        fx, fy, cx, cy = fit.camera.intrinsics
        matrix, zero = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]), np.zeros(3)
        landed = project(rays[:, None], zero, zero, matrix, np.array(fit.camera.distortion[:4]))[0][:, 0]
        assert np.linalg.norm(landed - pixels, axis=1).max() == pytest.approx(fit.max_px, abs=1e-6)
        assert fit.rms_px < fit.max_px < most_px


def test_a_refit_finds_an_exact_twin_and_refuses_what_cannot_be():
    unified = Camera("eucm", (190, 191, 255, 257), (0.6, 1.0), (512, 512))
    twin = refit(unified, {"mei": 1}).camera  # xi = alpha / (1 − alpha), and gamma = f / (1 − alpha).
    np.testing.assert_allclose([*twin.intrinsics, twin.distortion[0]], [475, 477.5, 255, 257, 1.5], rtol=1e-6)
    with pytest.raises(InputError, match="No radtan camera"):
        refit(unified, {"radtan": 5})


@pytest.mark.parametrize(("turn_deg", "shift_m", "count"), [(0.09, 9e-4, 0), (0.11, 0, 1), (0, 11e-4, 1)])
def test_two_ways_to_one_transform_must_agree(camchain, tmp_path, turn_deg, shift_m, count):
    error = np.eye(4)
    error[:3] = np.column_stack([cv2.Rodrigues(np.radians([0.0, turn_deg, 0]))[0], [shift_m, 0, 0]])
    left, right = (np.array(camchain[name]["T_cam_imu"]) for name in ("cam0", "cam1"))
    for key, stated in (
        ("T_cn_cnm1", right @ np.linalg.inv(left) @ error),
        ("T_imu_cam", error @ np.linalg.inv(right)),
    ):
        found = rig_of(camchain | {"cam1": camchain["cam1"] | {key: stated.tolist()}}, tmp_path).contradictions
        assert len(found) == count and all(key in message for message in found)


def test_which_cameras_are_a_stereo_pair(calib):
    assert read_rig(calib / EUROC).overlap("cam0", "cam1")
    assert not read_rig(calib / "insta360/estimator_config.yaml").overlap("cam0", "cam1")
    square = Sensor(Cameras.of(Camera("radtan", (100, 100, 99.5, 99.5), (0,) * 5, (200, 200))), IDENTITY)
    for yaw_deg, is_pair in ((60, True), (80, False)):  # They share about a third, and a seventh.
        turn = np.array([0, 0, 0, 0, np.sin(np.radians(yaw_deg / 2)), 0, np.cos(np.radians(yaw_deg / 2))])
        assert Rig({"a": square, "b": Sensor(square.cameras, turn)}).overlap("a", "b") == is_pair
