import io
import pickle
import struct
from functools import partial

import cv2
import numpy as np
import pytest
from evo.core import metrics, sync
from evo.tools import file_interface
from PIL import Image
from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from scipy.spatial.transform import Rotation

import pyspatial
from pyspatial import DataError, InputError
from pyspatial.formats.trajectories import read_trajectory
from pyspatial.geometry.poses import compose, invert, pose_to_matrix

T0, MS = 1_700_000_000_000_000_000, 1_000_000
PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
import_bag = partial(pyspatial.convert, to="stereo-raw")


def write_messages(path, messages):
    """Each is a topic, a type, a stamp in milliseconds, a frame and fields. They arrive long before their stamps."""
    is_ros1 = path.suffix == ".bag"
    store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_HUMBLE)
    if is_ros1:
        store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", "tf2_msgs/msg/TFMessage"))
    serialize, connections = store.serialize_ros1 if is_ros1 else store.serialize_cdr, {}

    def build(kind, fields):
        """What is not given is zero."""
        values = {}
        for name, (node, detail) in store.fielddefs[kind][1]:
            given = fields.get(name, fields.get(name.lower()))
            if node.name == "NAME":
                values[name] = build(detail, given or {})
            elif node.name == "BASE":
                values[name] = given or ("" if detail[0] == "string" else 0)
            elif detail[0][0].name == "NAME":
                values[name] = [build(detail[0][1], each) for each in given]
            else:
                values[name] = np.zeros(detail[1]) if given is None else np.ravel(given)
        return store.types[kind](**values)

    storage = rosbag2.StoragePlugin.MCAP if "mcap" in path.name else rosbag2.StoragePlugin.SQLITE3
    with rosbag1.Writer(path) if is_ros1 else rosbag2.Writer(path, version=9, storage_plugin=storage) as bag:
        for arrival, (topic, kind, ms, frame, fields) in enumerate(messages):
            kind = kind.replace("/", "/msg/")
            if topic not in connections:
                connections[topic] = bag.add_connection(topic, kind, typestore=store)
            bag.write(connections[topic], arrival // 3 + 1, serialize(build(kind, header(ms, frame) | fields), kind))
    return path


def header(ms, frame):
    seconds, nanoseconds = divmod(T0 + round(ms * MS), 10**9)
    return {"header": {"stamp": {"sec": seconds, "nanosec": nanoseconds}, "frame_id": frame}}


def xyzw(values):
    return dict(zip("xyzw", values, strict=False))


def image(topic, ms, frame, fields):
    return topic, "sensor_msgs/" + ("Image" if "step" in fields else "CompressedImage"), ms, frame, fields


def camera_info(topic, frame, intrinsics, size, baseline=0.0, **fields):
    fx, fy, cx, cy = intrinsics
    k = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1.0]])
    matrices = {"k": k, "r": np.eye(3), "p": np.column_stack([k, [-fx * baseline, 0, 0]]), "d": np.zeros(5)}
    fields = {"width": size[0], "height": size[1], "distortion_model": "plumb_bob"} | matrices | fields
    return topic, "sensor_msgs/CameraInfo", 0, frame, fields


def tf(topic, ms, parent, child, pose):
    link = {"child_frame_id": child, "transform": {"translation": xyzw(pose[:3]), "rotation": xyzw(pose[3:])}}
    return topic, "tf2_msgs/TFMessage", ms, "", {"transforms": [header(ms, parent) | link]}


def write_bag(path, images, *, stamps_ms=(10, 20), imus=None, more=()):
    """`images` maps a topic to a message's fields. `imus` maps one to its stamps and the fields that it leaves zero."""
    messages = list(more)
    for topic, fields in images.items():
        stamps = stamps_ms[topic] if isinstance(stamps_ms, dict) else stamps_ms
        messages += [image(topic, ms, topic.split("/")[1], fields) for ms in stamps]
    for topic, (stamps, absent) in ({"/imu0": ((5, 25, 15), [])} if imus is None else imus).items():
        values = {"angular_velocity": xyzw([0.1, 0.2, 0.3]), "linear_acceleration": xyzw([1, 2, 9.81])}
        messages += [(topic, "sensor_msgs/Imu", ms, "imu", values | dict.fromkeys(absent)) for ms in stamps]
    return write_messages(path, messages)


def raw_image(pixels, encoding, padding=3):
    rows = np.pad(np.ascontiguousarray(pixels).view(np.uint8).reshape(len(pixels), -1), ((0, 0), (0, padding)))
    return {
        "height": pixels.shape[0],
        "width": pixels.shape[1],
        "encoding": encoding,
        "is_bigendian": 0,
        "step": rows.shape[1],
        "data": rows.ravel(),
    }


def compressed(pixels, format):
    Image.fromarray(pixels).save(file := io.BytesIO(), format)
    return {"format": format, "data": np.frombuffer(file.getvalue(), np.uint8)}


GRAY, DEEP = PIXELS[..., 0], PIXELS[..., 1].astype("<u2") * 200
JPEG = compressed(PIXELS, "jpeg")


@pytest.mark.parametrize(
    ("name", "left", "right", "expected"),
    [
        ("a.bag", raw_image(GRAY, "mono8"), raw_image(PIXELS[..., ::-1], "bgr8"), (GRAY, PIXELS)),
        ("sqlite", raw_image(DEEP, "mono16"), compressed(GRAY, "png"), (DEEP, GRAY)),
        ("mcap", JPEG, raw_image(PIXELS, "rgb8", 0), (Image.open(io.BytesIO(JPEG["data"].tobytes())), PIXELS)),
    ],
)
def test_bags(tmp_path, name, left, right, expected):
    bag = write_bag(tmp_path / name, {"/stereo/right/image": right, "/stereo/left/image": left})
    import_bag(bag / "mcap.mcap" if name == "mcap" else bag, tmp_path / "out")
    pairs, samples = (pyspatial.scan_stereo(tmp_path / "out").collect(), pyspatial.scan_imu(tmp_path / "out").collect())
    assert pairs["timestamp_ns"].to_list() == [T0 + 10 * MS, T0 + 20 * MS]
    assert samples.rows() == [(T0 + ms * MS, 0.1, 0.2, 0.3, 1, 2, 9.81) for ms in (5, 15, 25)]
    for path, pixels in zip(pairs.row(0)[2:], expected, strict=True):
        np.testing.assert_array_equal(Image.open(path), pixels)


def test_a_bag_with_choices_and_faults(tmp_path, contents):
    image = raw_image(GRAY, "mono8")
    images = {"/front": image, "/rear": image, "/odd": raw_image(GRAY, "nv21")}
    bag, out = write_bag(tmp_path / "a.bag", images, stamps_ms=(10, 10, 30)), tmp_path / "out"
    with pytest.raises(InputError, match=r"topics=, from /front, /odd, /rear"):
        import_bag(bag, out)
    with pytest.raises(InputError, match="nv21"):
        import_bag(bag, out, left_topic="/front", right_topic="/odd", trim=True)
    with pytest.raises(DataError, match=r"/front message 2.*trim=True"):
        import_bag(bag, out, left_topic="/front", right_topic="/rear")
    assert list(tmp_path.iterdir()) == [bag]
    import_bag(bag, out, left_topic="/front", right_topic="/rear", trim=True)
    assert sum(name.endswith(".png") for name in contents(out)) == 2
    bag.write_bytes(bag.read_bytes()[:5000])
    with pytest.raises(InputError, match=r"cannot be read as a ROS bag.*rosbag reindex"):
        import_bag(bag, out)


def test_a_bag_with_an_imu_in_two_halves(cli, tmp_path):
    images = dict.fromkeys(("/t265/fisheye1/image_raw", "/t265/fisheye2/image_raw"), raw_image(GRAY, "mono8"))
    imus = {
        "/t265/accel/sample": ((4, 20, 36), ["angular_velocity"]),
        "/t265/gyro/sample": ((2, 7, 12, 22), ["linear_acceleration"]),
    }
    convert = ["convert", write_bag(tmp_path / "a.bag", images, imus=imus), tmp_path / "out", "--to", "stereo-raw"]
    assert cli(*convert, "--imu-topic", "/t265/gyro/sample", "--json").codes == ["imu-constant"]
    for options in ([], ["--imu-topic", "/t265/gyro/sample,/t265/accel/sample"]):
        assert cli(*convert, *options).status == 0
        rows = pyspatial.scan_imu(tmp_path / "out").collect().rows()
        assert rows == [(T0 + ms * MS, 0.1, 0.2, 0.3, 1, 2, 9.81) for ms in (7, 12, 22)]


def test_a_bag_leaves_only_the_paired_frames(cli, tmp_path, contents):
    images = {"/left": raw_image(GRAY, "mono8"), "/right": raw_image(~GRAY, "mono8")}
    bag = write_bag(tmp_path / "a.bag", images, stamps_ms={"/left": (10, 15, 20, 30), "/right": (11, 20, 20, 30)})
    assert cli("convert", bag, tmp_path / "out", "--to", "stereo-raw", "--trim", "--pair-within", 2).status == 0
    frames = {name for name in contents(tmp_path / "out") if name.endswith(".png")}
    assert frames == {f"source/{side}/{T0 + ms * MS}.png" for side in ("left", "right") for ms in (10, 20)}
    np.testing.assert_array_equal(Image.open(tmp_path / f"out/source/right/{T0 + 10 * MS}.png"), ~GRAY)


def test_a_bag_of_one_camera_is_told_so(cli, tmp_path):
    bag = write_bag(tmp_path / "a.bag", {"/left": raw_image(GRAY, "mono8")})
    assert cli("convert", bag, tmp_path / "out", "--to", "stereo-raw", "--json").codes == ["no-topics"]


def test_a_topic_that_is_not_read_cannot_fail_the_bag(tmp_path):
    with rosbag1.Writer(tmp_path / "odd.bag") as bag, rosbag1.Reader(write_bag(tmp_path / "a.bag", {})) as good:
        imu = good.connections[0]
        copy = bag.add_connection("/imu0", imu.msgtype, msgdef=imu.msgdef.data, md5sum=imu.digest)
        bag.write(bag.add_connection("/odd", "maker/msg/Odd", msgdef="Missing[] parts", md5sum="0" * 32), 1, b"?")
        for _, arrival, data in good.messages():
            bag.write(copy, arrival, data)
    assert len(pyspatial.scan_imu(tmp_path / "odd.bag").collect()) == 3


@pytest.mark.parametrize(("name", "tool"), [("mcap", "mcap recover"), ("sqlite", r"sqlite3 .*\.clone")])
def test_a_truncated_bag_names_the_tool_that_recovers_it(tmp_path, name, tool):
    [file] = write_bag(tmp_path / name, {}).glob(f"{name}.*")
    file.write_bytes(file.read_bytes()[:700])
    for path in (file, file.parent):
        with pytest.raises(InputError, match=tool):
            pyspatial.scan_imu(path)


def test_a_third_camera_and_an_unknown_lens_do_not_stop_an_import(tmp_path):
    images = dict.fromkeys(("/cam0/image", "/cam1/image", "/cam2/image"), raw_image(GRAY, "mono8"))
    info = camera_info(
        "/cam0/camera_info", "cam0", K, (8, 6), distortion_model="rational_polynomial", d=np.full(14, 0.1)
    )
    report = import_bag(write_bag(tmp_path / "a.bag", images, more=[info]), tmp_path / "out")
    assert [finding.code for finding in report.findings] == ["no-calibration", "cameras-left-out"]


def test_depth_is_no_camera_and_needs_poses_to_be_checked(tmp_path):
    images = {"/left": raw_image(GRAY, "mono8"), "/right": raw_image(DEEP.astype("<f4"), "32FC1")}
    bag = write_bag(tmp_path / "a.bag", images, imus={})
    with pytest.raises(InputError, match="/right holds depth"):
        import_bag(bag, tmp_path / "out", right_topic="/right")
    [depth] = [each for each in pyspatial.check(bag).comparisons if each.streams == ("depth", "poses")]
    assert depth.verdict == "not-measured" and "no poses" in depth.reason


@pytest.mark.parametrize("order", ["rggb", "bggr", "gbrg", "grbg"])
def test_bayer_frames_come_out_in_colour(tmp_path, order):
    colour = {"r": 200, "g": 120, "b": 40}
    mosaic = np.tile(np.array([colour[letter] for letter in order], np.uint8).reshape(2, 2), (4, 4))
    packed = compressed(mosaic, "png") | {"format": f"bayer_{order}8; png compressed "}
    bag = write_bag(
        tmp_path / "a.bag", {"/left": packed, "/right": raw_image(mosaic.astype("<u2") * 257, f"bayer_{order}16")}
    )
    import_bag(bag, tmp_path / "out")
    for side in ("left", "right"):
        assert (np.asarray(Image.open(tmp_path / f"out/source/{side}/{T0 + 10 * MS}.png")) == [200, 120, 40]).all()


def test_yuv_is_decoded_as_opencv_does(tmp_path):
    packed = np.tile(np.array([[90, 140], [170, 140]], np.uint8), (6, 4, 1))
    dataset = pyspatial.open_dataset(write_bag(tmp_path / "a.bag", {"/cam": raw_image(packed, "yuv422")}))
    np.testing.assert_allclose(dataset[0].color, cv2.cvtColor(packed, cv2.COLOR_YUV2RGB_UYVY), atol=2)


@pytest.mark.parametrize(
    ("name", "topic", "evo_topic"),
    [
        ("traj/nav2_turtlebot.mcap", "/odom", "/odom"),
        ("traj/nav2_turtlebot.mcap", "amcl_pose", "/amcl_pose"),
        ("vi/bags/husky1.bag", None, "/husky_velocity_controller/odom"),
    ],
)
def test_poses_are_those_that_evo_reads(real_data, name, topic, evo_topic):
    ours = read_trajectory(real_data / name, topics=topic and [topic])
    with (rosbag1 if name.endswith(".bag") else rosbag2).Reader(real_data / name) as bag:
        theirs = file_interface.read_bag_trajectory(bag, evo_topic)
    np.testing.assert_allclose(ours.timestamp_ns / 1e9, theirs.timestamps, rtol=0, atol=1e-6)
    np.testing.assert_allclose(ours.world_from_cam[:, :3], theirs.positions_xyz, atol=1e-12)
    np.testing.assert_allclose(ours.world_from_cam[:, [6, 3, 4, 5]], theirs.orientations_quat_wxyz, atol=1e-9)


def test_tf_gives_what_the_topics_say(real_data):
    bag = real_data / "traj/nav2_turtlebot.mcap"
    with pytest.raises(InputError, match=r"topics=, from /amcl_pose, /odom, .*/tf:odom.base_link"):
        read_trajectory(bag)
    odom, in_tf, amcl, in_map = (
        read_trajectory(bag, topics=[topic])
        for topic in ("/odom", "/tf:odom.base_link", "/amcl_pose", "/tf:map.base_link")
    )
    np.testing.assert_allclose(in_tf.world_from_cam, odom.world_from_cam, atol=1e-9)
    rows = np.searchsorted(in_map.timestamp_ns, amcl.timestamp_ns).clip(max=len(in_map) - 1)
    assert np.median(np.linalg.norm(in_map.world_from_cam[rows, :3] - amcl.world_from_cam[:, :3], axis=1)) < 0.05
    one, two = (read_trajectory(real_data / "traj" / name) for name in ("tf_example.bag", "tf_example"))
    assert len(one) == 517 and (one.world_from_cam == two.world_from_cam).all()


def test_real_compressed_depth_is_the_png_in_millimetres(real_data):
    with AnyReader([real_data / "vi/bags/spot_compressedDepth.bag"]) as bag:
        connection, _, data = next(bag.messages())
        expected = cv2.imdecode(bag.deserialize(data, connection.msgtype).data[12:], cv2.IMREAD_UNCHANGED) / 1000
    for name, topics in (
        ("spot_compressedDepth", None),
        ("spot_compressed", ["/spot/camera/frontleft/image/compressed"]),
    ):
        [frame] = dataset = pyspatial.open_dataset(real_data / f"vi/bags/{name}.bag", topics=topics)
        np.testing.assert_allclose(np.nan_to_num(frame.depth), expected, rtol=1e-6)
    assert dataset.color_stream.store.size == (640, 480)


K, SIZE = (200.0, 200.0, 127.5, 95.5), (256, 192)
BASE_FROM_CAM = np.array([0.1, 0.02, 0.3, -0.5, 0.5, -0.5, 0.5])
WORLD_FROM_CAM = np.array(
    [
        [0.08 * i, 0.2 * np.sin(i / 2), 0.03 * i, *Rotation.from_rotvec([0.01 * i, 0.02 * i, 0.03 * i]).as_quat()]
        for i in range(12)
    ]
)


def room_depth(pose):
    """Of the inside of a box."""
    v, u = np.mgrid[: SIZE[1], : SIZE[0]]
    rays = Rotation.from_quat(pose[3:]).apply(
        np.c_[(u.ravel() - K[2]) / K[0], (v.ravel() - K[3]) / K[1], 0 * u.ravel() + 1]
    )
    return ((np.sign(rays) * [1.6, 1.0, 4.0] - pose[:3]) / rays).min(axis=1).reshape(u.shape)


def depth_message(depth, encoding):
    if encoding == "32FC1":
        return raw_image(depth.astype("<f4"), encoding)
    if encoding == "16UC1":
        return raw_image(np.rint(depth * 1000).astype("<u2"), encoding)
    gain = 100 * 101  # As compressed_depth_image_transport quantises inverse depth.
    png = cv2.imencode(".png", np.rint(gain / depth + 1 - gain / 10).astype(np.uint16))[1].tobytes()
    return {
        "format": "32FC1; compressedDepth png",
        "data": np.frombuffer(struct.pack("<iff", 0, gain, 1 - gain / 10) + png, "u1"),
    }


def test_pictures_of_ten_bits_are_measured_over_the_whole_range(tmp_path):
    dim = np.linspace(0, 1020, 24).astype("<u2").reshape(4, 6)
    bag = write_bag(tmp_path / "a.bag", {"/cam0/image": raw_image(dim, "mono16")})
    (measured,) = pyspatial.open_dataset(bag).color_stream.store.gray([0])
    assert measured.value == pytest.approx(dim / 4, abs=0.5)


def rgbd_bag(path, encoding="16UC1", poses="odometry", base_from_cam=BASE_FROM_CAM):
    messages = [camera_info(f"/camera/{name}/camera_info", "optical", K, SIZE) for name in ("color", "depth")]
    messages += [tf("/tf_static", 0, "base", "optical", base_from_cam)] * (poses != "camera")
    for i, pose in enumerate(WORLD_FROM_CAM):
        ms, base = 100 * i, compose(pose, invert(BASE_FROM_CAM))
        stored = pose if poses == "camera" else base
        fields = {"pose": {"position": xyzw(stored[:3]), "orientation": xyzw(stored[3:])}}
        messages += [
            {
                "odometry": ("/odom", "nav_msgs/Odometry", ms, "odom", {"child_frame_id": "base", "pose": fields}),
                "camera": ("/pose", "geometry_msgs/PoseStamped", ms, "odom", fields),
                "tf": tf("/tf", ms, "/odom", "/base", base),
            }[poses],
            image("/camera/depth/image", ms, "optical", depth_message(room_depth(pose), encoding)),
            image("/camera/color/image", ms, "optical", raw_image(np.full((*SIZE[::-1], 3), i, np.uint8), "rgb8")),
        ]
    return write_messages(path, messages)


@pytest.mark.parametrize(
    ("name", "encoding", "poses"),
    [("a.bag", "16UC1", "tf"), ("mcap", "32FC1", "odometry"), ("sqlite", "png", "camera")],
)
def test_colour_and_depth_are_a_posed_dataset(tmp_path, name, encoding, poses):
    dataset = pickle.loads(pickle.dumps(pyspatial.open_dataset(bag := rgbd_bag(tmp_path / name, encoding, poses))))
    assert len(dataset) == 12 and dataset.timestamp_ns[3] == T0 + 300 * MS
    np.testing.assert_allclose(pose_to_matrix(dataset.world_from_cam), pose_to_matrix(WORLD_FROM_CAM), atol=1e-9)
    np.testing.assert_allclose(
        pose_to_matrix(read_trajectory(bag).world_from_cam), pose_to_matrix(WORLD_FROM_CAM), atol=1e-9
    )
    for row in (7, 2):
        frame = pickle.loads(pickle.dumps(dataset[row]))
        np.testing.assert_allclose(frame.depth, room_depth(WORLD_FROM_CAM[row]), atol=2e-3)
        assert (frame.color == row).all() and tuple(frame.intrinsics) == K
    with pytest.raises(InputError, match="lacks: right"):
        import_bag(bag, tmp_path / "out")
    assert (
        pyspatial.open_dataset(pyspatial.convert(bag, tmp_path / "asl", "asl").path).rig.cameras["cam0"].intrinsics == K
    )


def test_check_holds_a_bags_depth_against_its_poses_and_its_tf(tmp_path):
    turned = compose(BASE_FROM_CAM, [0, 0, 0, *Rotation.from_euler("y", 40, degrees=True).as_quat()])
    for name, base_from_cam, verdict in (("right.bag", BASE_FROM_CAM, "agree"), ("wrong.bag", turned, "disagree")):
        report = pyspatial.check(rgbd_bag(tmp_path / name, base_from_cam=base_from_cam), skip="color")
        assert [each.verdict for each in report.comparisons if each.streams[0] == "depth"] == [verdict]


def test_the_rig_comes_from_camera_info_and_tf(tmp_path):
    imu_from_left = np.array([0.1, 0.2, 0.3, 0, 0, 0.6, 0.8])
    left_from_right = np.array([0.11, 0, 0, 0, 0, 0, 1.0])
    images = dict.fromkeys(("/left/image_raw", "/right/image_raw"), raw_image(GRAY, "mono8"))
    fisheye = {"distortion_model": "equidistant", "d": np.array([0.1, 0.02, 0, 0])}
    common = [
        tf("/tf_static", 0, "imu", "left", imu_from_left),
        camera_info("/left/camera_info", "left", K, (8, 6), **fisheye),
    ]
    by_tf = [
        tf("/tf_static", 0, "left", "right", left_from_right),
        camera_info("/right/camera_info", "right", K, (8, 6)),
    ]
    by_projection = [camera_info("/right/camera_info", "right", K, (8, 6), baseline=0.11)]
    for name, more in (("tf.bag", by_tf), ("projection", by_projection)):
        rig = pyspatial.open_dataset(write_bag(tmp_path / name, images, more=common + more)).rig
        assert (rig.cameras["cam0"].model, rig.cameras["cam0"].distortion) == ("kannala_brandt", (0.1, 0.02, 0, 0))
        np.testing.assert_allclose(rig.require("cam0", "cam1"), left_from_right, atol=1e-12)
        np.testing.assert_allclose(rig.require("imu0", "cam0"), imu_from_left, atol=1e-12)


@pytest.mark.parametrize(
    ("encodings", "topics", "expected"),
    [
        (
            {"/cam2": "mono8", "/cam0": "mono8", "/cam1": "mono8"},
            None,
            {"cam0": "/cam0", "cam1": "/cam1", "cam2": "/cam2"},
        ),
        ({"/left": "16UC1", "/right": "16UC1"}, None, {"cam0": "/left", "cam1": "/right"}),
        ({"/image0": "mono8", "/image1": "16UC1"}, None, {"cam0": "/image0", "depth": "/image1"}),
        ({"/a": "mono8", "/b": "mono8"}, ["/b"], {"cam0": "/b"}),
        ({"/a": "mono8", "/b": "mono8"}, ["/b", "/a"], {"cam0": "/b", "cam1": "/a"}),
        ({"/a": "mono8", "/b": "mono8"}, ["right=/a"], {"cam0": "/b", "cam1": "/a"}),
        ({"/a": "16UC1"}, ["left=/a"], {"cam0": "/a"}),
    ],
)
def test_which_topic_is_which_sensor(tmp_path, encodings, topics, expected):
    images = {topic: raw_image(GRAY if kind == "mono8" else DEEP, kind) for topic, kind in encodings.items()}
    streams = pyspatial.open_dataset(write_bag(tmp_path / "a.bag", images), topics=topics).streams
    assert {name: stream.index.line_word.split()[0] for name, stream in streams.items()} == expected | {"imu0": "/imu0"}


def test_two_topics_are_scored_as_evo_scores_them(real_data):
    bag = real_data / "traj/nav2_turtlebot.mcap"
    with pytest.raises(InputError, match="target_topic="):
        pyspatial.score(bag, bag)
    with rosbag2.Reader(bag) as reader:
        paths = [file_interface.read_bag_trajectory(reader, topic) for topic in ("/amcl_pose", "/odom")]
    target, estimate = sync.associate_trajectories(*paths, max_diff=0.01)
    estimate.align(target)
    ape = metrics.APE(metrics.PoseRelation.translation_part)
    ape.process_data((target, estimate))
    ours = pyspatial.score(bag, bag, target_topic="/amcl_pose", estimate_topic="/odom", align="se3", max_diff=0.01)
    assert ours.metrics["ate_rmse"] == pytest.approx(ape.get_statistic(metrics.StatisticsType.rmse), rel=1e-6)


def test_a_tree_keeps_a_bags_poses_only_if_they_are_named(tmp_path):
    imu_in_base = np.array([0.1, 0, 0, 0, 0, 0, 1.0])
    fields = {
        "child_frame_id": "base",
        "pose": {"pose": {"position": xyzw([1, 2, 3]), "orientation": xyzw([0, 0, 1, 0])}},
    }
    more = [("/odom", "nav_msgs/Odometry", ms, "odom", fields) for ms in (5, 25)]
    more += [tf("/tf_static", 0, "base", "imu", imu_in_base), tf("/tf_static", 0, "base", "left", BASE_FROM_CAM)]
    more += [camera_info("/left/camera_info", "left", K, (8, 6))]
    bag = write_bag(tmp_path / "a.bag", {"/left/image": raw_image(GRAY, "mono8")}, more=more)
    assert not (pyspatial.convert(bag, tmp_path / "out", "asl").path / "mav0/mocap0").exists()
    truth = pyspatial.convert(bag, tmp_path / "out", "asl", topics="/odom").path / "mav0/mocap0/data.csv"
    np.testing.assert_allclose(np.loadtxt(truth, delimiter=",")[:, 1:4], [[0.9, 2, 3]] * 2, atol=1e-9)


def test_a_bag_of_two_cameras_that_are_not_placed_says_what_is_lost(tmp_path):
    images = dict.fromkeys(("/left/image", "/right/image"), raw_image(GRAY, "mono8"))
    more = [camera_info(f"/{side}/camera_info", side, K, (8, 6)) for side in ("left", "right")]
    report = pyspatial.convert(write_bag(tmp_path / "a.bag", images, imus={}, more=more), tmp_path / "out", "asl")
    assert [finding.code for finding in report.findings] == ["no-stereo-extrinsic"]


def test_a_rational_lens_is_read_and_exported(tmp_path):
    lens = (0.5, -2.7, 6e-4, -3e-4, 1.6, 0.38, -2.5, 1.5)
    info = camera_info("/cam0/camera_info", "cam0", K, (8, 6), distortion_model="rational_polynomial", d=np.array(lens))
    bag = write_bag(tmp_path / "a.bag", {"/cam0/image": raw_image(GRAY, "mono8")}, more=[info])
    assert pyspatial.open_dataset(bag).rig.cameras["cam0"].distortion == lens
    assert pyspatial.convert(bag, tmp_path / "out", to="orbslam3").metrics["refit_error_px"] < 0.1


@pytest.mark.parametrize("name", ["a.bag", "mcap"])
def test_names_of_any_length_leave_the_poses_in_place(tmp_path, name):
    poses = [[step, 2, 3, 0, 0.6, 0, 0.8] for step in range(2)]
    frames = [("p" * parent, "c" * parent + "x" * child) for parent in range(1, 9) for child in range(8)]
    messages = [
        (
            "/tf",
            "tf2_msgs/TFMessage",
            ms,
            "",
            {"transforms": [tf("", ms, *two, pose)[4]["transforms"][0] for two in frames]},
        )
        for ms, pose in enumerate(poses)
    ]
    bag = write_messages(tmp_path / name, messages)
    for two in frames:
        found = read_trajectory(bag, topics=["/tf:" + ".".join(two)])
        assert (found.world_from_cam.tolist(), found.timestamp_ns.tolist()) == (poses, [T0, T0 + MS])


def test_robots_that_name_their_frames_alike_are_not_mixed(tmp_path):
    messages = [
        tf(f"/robot{y}/tf", ms + y / 4, "odom", "base", [ms, y, 0, 0, 0, 0, 1]) for ms in range(3) for y in (1, 2)
    ]
    bag = write_messages(tmp_path / "a.bag", messages)
    with pytest.raises(InputError, match=r"/robot1/tf:odom\.base, /robot2/tf:odom\.base"):
        read_trajectory(bag)
    assert read_trajectory(bag, topics=["/robot2/tf:odom.base"]).world_from_cam[:, 1].tolist() == [2, 2, 2]


def test_a_frame_with_two_parents_has_two_paths(tmp_path):
    parents = {"odom": 1, "mocap": 2}
    messages = [tf("/tf", ms, name, "base", [ms, y, 0, 0, 0, 0, 1]) for ms in range(3) for name, y in parents.items()]
    bag = write_messages(tmp_path / "a.bag", messages)
    with pytest.raises(InputError, match=r"/tf:mocap\.base, /tf:odom\.base"):
        read_trajectory(bag)
    for name, y in parents.items():
        assert read_trajectory(bag, topics=[f"/tf:{name}.base"]).world_from_cam[:, 1].tolist() == [y] * 3


@pytest.mark.parametrize("name", ["a.bag", "mcap"])
def test_a_total_station_is_a_target(tmp_path, name):
    points = np.random.default_rng(0).normal(size=(9, 3))
    messages = [
        ("/leica/position", "geometry_msgs/PointStamped", 100 * row, "w", {"point": xyzw(point)})
        for row, point in enumerate(points)
    ]
    moved = [
        tf("/tf", 100 * row, "w", "b", [*point + np.array([0, 0.3, 0.4]), 0, 0, 0, 1])
        for row, point in enumerate(points)
    ]
    alone, both = write_messages(tmp_path / name, messages), write_messages(tmp_path / "b.bag", messages + moved)
    for target, topic in ((alone, None), (both, "/leica/position")):
        figures = pyspatial.score(target, both, target_topic=topic, align="none").metrics
        assert (figures["ate_rmse"], figures["rpe_rot_rmse_deg"]) == (pytest.approx(0.5), None)


def test_stamps_midway_between_two_pair_as_in_evo(real_data):
    bag, topics = real_data / "traj/nav2_turtlebot.mcap", ("/odom", "/amcl_pose")
    with rosbag2.Reader(bag) as reader:
        paths = [file_interface.read_bag_trajectory(reader, topic) for topic in topics]
    (ape := metrics.APE()).process_data(sync.associate_trajectories(*paths, max_diff=0.02))
    report = pyspatial.score(bag, bag, target_topic=topics[0], estimate_topic=topics[1], max_diff=0.02, align="none")
    assert report.metrics["ate_rmse"] == pytest.approx(ape.get_statistic(metrics.StatisticsType.rmse), abs=1e-9)


def test_a_body_is_not_said_to_move_as_a_camera_would(tmp_path):
    ahead = [tf("/tf", 100 * step, "odom", "base", [step / 10, 0, 0, 0, 0, 0, 1]) for step in range(20)]
    nameless = [tf("/tf", step, "", "", [step, 0, 0, 0, 0, 0, 1]) for step in range(2)]
    figures = pyspatial.check(write_messages(tmp_path / "a.bag", ahead + nameless)).metrics
    assert (figures["path_length"], figures.get("main_moves")) == (pytest.approx(1.9), None)


def test_named_poses_that_cannot_be_joined_to_the_imu_are_not_dropped_in_silence(cli, repository, tmp_path):
    robot = repository / "fixtures" / "robot"
    options = "--to", "asl", "--calibration", robot / "camchain.yaml", "--json"
    assert "not-held" in cli("convert", robot / "run.bag", tmp_path / "named", *options, "--topic", "/mocap").codes
    assert "not-held" not in cli("convert", robot / "run.bag", tmp_path / "unnamed", *options).codes


@pytest.mark.parametrize(("command", "out"), [("fuse", "cloud.ply"), ("preview", "view.mp4")])
def test_a_choice_of_topics_is_sent_to_a_command_that_takes_them(cli, tmp_path, command, out):
    depths = dict.fromkeys(["/front/depth", "/back/depth"], raw_image(DEEP.astype("<f4"), "32FC1"))
    outcome = cli(command, write_bag(tmp_path / "a.bag", depths, imus={}), "--out", tmp_path / out, "--json")
    assert "`pyspatial diagnose --topic TOPIC --write FILE.toml`" in outcome.finding("choose-topics")["message"]
