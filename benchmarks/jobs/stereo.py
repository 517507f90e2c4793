"""Stereo + IMU: `normalize`, `check`, importing a bag, the diagnosis and the fisheye model."""

import filecmp
import json
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import polars as pl
from rosbags.rosbag1 import Writer
from rosbags.typesys import Stores, get_typestore

import pyspatial as ps
from benchmarks.harness import PYSPATIAL, Case, Size
from fixtures import make_stereo

PEER = [sys.executable, Path(__file__).parents[1] / "peers/stereo.py"]
PAIRS = {"small": 30, "large": 2_912, "tenfold": 29_120}
WIDTH, HEIGHT = 752, 480


def pictures() -> Iterator[np.ndarray]:
    """A smooth scene with a sensor's noise, rolled so that no two frames are alike."""
    rng = np.random.default_rng(0)
    scene = cv2.resize(rng.uniform(30, 220, (30, 47)), (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)
    picture = np.clip(scene + rng.normal(0, 3, scene.shape), 0, 255).astype(np.uint8)
    for shift in range(picture.size):
        yield np.roll(picture, shift)


def make_sequence(root: Path, pairs: int, imu_rows: int, *, compressed: bool) -> Path:
    """A frame that is not compressed has 360 kB."""
    if (root / "sequence.json").exists():
        return root
    frames, span_ns = pictures(), pairs * 50_000_000
    for side in ("left", "right"):
        (root / "source" / side).mkdir(parents=True, exist_ok=True)
        names = [f"source/{side}/{frame}.png" for frame in range(pairs)]
        for frame, name in enumerate(names):
            if compressed or frame < PAIRS["large"]:
                cv2.imwrite(str(root / name), next(frames), [] if compressed else [cv2.IMWRITE_PNG_COMPRESSION, 0])
            else:  # Which spares 19 GB of disk.
                (root / name).hardlink_to(root / names[frame % PAIRS["large"]])
        index = {"timestamp_ns": make_stereo.START_NS + np.arange(pairs) * 50_000_000, "source_path": names}
        pl.DataFrame(index).write_csv(root / f"{side}_frames.csv")
    write_imu(root / "imu_samples.csv", np.arange(imu_rows) * max(span_ns // imu_rows, 1_000_000))
    rig = {"left_camera": "cam0", "right_camera": "cam1", "imu": "imu0"}
    (root / "sequence.json").write_text(json.dumps({"sequence_id": "bench", "timestamp_unit": "ns", "rig": rig}))
    return root


def write_imu(path: Path, time_ns: np.ndarray) -> None:
    columns = [make_stereo.START_NS + time_ns, *make_stereo.imu_samples(time_ns / 1e9).T]
    pl.DataFrame(dict(zip(make_stereo.IMU_HEADER.split(","), columns, strict=True))).write_csv(path)


def make_bag(path: Path, pairs: int) -> Path:
    if path.exists():
        return path
    store, frames, zeros = get_typestore(Stores.ROS1_NOETIC), pictures(), np.zeros(9)
    image, imu = "sensor_msgs/msg/Image", "sensor_msgs/msg/Imu"
    time, header = store.types["builtin_interfaces/msg/Time"], store.types["std_msgs/msg/Header"]
    level = store.types["geometry_msgs/msg/Quaternion"](0, 0, 0, 1)
    rate, force = (store.types["geometry_msgs/msg/Vector3"](0.1, 0.2, z) for z in (0.3, 9.81))
    with Writer(path.with_suffix(".partial")) as bag:
        cameras = [bag.add_connection(f"/cam{number}/image_raw", image, typestore=store) for number in (0, 1)]
        inertial = bag.add_connection("/imu0", imu, typestore=store)
        for tick in range(10 * pairs):
            stamp = make_stereo.START_NS + tick * 5_000_000
            head = header(tick, time(*divmod(stamp, 10**9)), "")
            message = store.types[imu](head, level, zeros, rate, zeros, force, zeros)
            bag.write(inertial, stamp, store.serialize_ros1(message, imu))
            for camera in cameras if tick % 10 == 0 else ():
                message = store.types[image](head, HEIGHT, WIDTH, "mono8", 0, WIDTH, next(frames).ravel())
                bag.write(camera, stamp, store.serialize_ros1(message, image))
    return path.with_suffix(".partial").rename(path)


def cases(size: Size, scratch: Path) -> Iterator[Case]:
    pairs, folder = PAIRS[size], scratch / f"stereo-{size}"
    ours, theirs = folder / "ours", folder / "theirs"

    def reset() -> None:
        for output in (ours, theirs):
            shutil.rmtree(output, ignore_errors=True)

    for frame_pairs, imu_rows in ((pairs, 10 * pairs), (max(pairs // 100, 2), 620 * pairs)):
        raw = make_sequence(folder / f"raw-{frame_pairs}-{imu_rows}", frame_pairs, imu_rows, compressed=False)
        compared = ["imu/data.csv", f"stereo/left/{make_stereo.START_NS}.png"]
        yield Case(
            "normalize",
            f"{frame_pairs:,} pairs of 360 kB, {imu_rows:,} IMU rows",
            [PYSPATIAL, "normalize", raw, "--out", ours],
            {"csv + shutil": [*PEER, "normalize", raw, theirs]},
            lambda *_, compared=compared: filecmp.cmpfiles(ours, theirs, compared, shallow=False)[0] == compared,
            ("cp -r", ["cp", "-r", raw, theirs]),
            reset,
        )

    imu = raw / "imu_samples.csv"
    yield Case(
        "scan_imu",
        f"{imu_rows:,} rows",
        lambda: ps.scan_imu(imu).collect(),
        {"polars.read_csv": lambda: pl.read_csv(imu)},
        pl.DataFrame.equals,
    )

    pairs = max(pairs // 3, 30)
    raw = make_sequence(folder / "compressed", pairs, 10 * pairs, compressed=True)
    yield Case(
        "check --skip imu (sequence, no calibration)",
        f"{pairs:,} pairs of {WIDTH}×{HEIGHT}",
        [PYSPATIAL, "check", raw, "--skip", "imu", "--json"],
        {"pandas + OpenCV": [*PEER, "check", raw]},
        lambda report, count: json.loads(report)["metrics"]["decoded_frames"] == int(count),
    )

    yield Case(
        "scan_stereo, scan_imu, join_imu",
        f"{pairs:,} pairs",
        lambda: ps.join_imu(ps.scan_stereo(raw), ps.scan_imu(raw)).collect(),
    )
    yield Case(
        "convert --to asl",
        f"{pairs:,} pairs of {WIDTH}×{HEIGHT}",
        [PYSPATIAL, "convert", raw, ours, "--to", "asl"],
        floor=("cp -r", ["cp", "-r", raw, theirs]),
        reset=reset,
    )

    bag = make_bag(folder / "recording.bag", pairs)
    last_frame = f"source/right/{make_stereo.START_NS + (pairs - 1) * 50_000_000}.png"
    yield Case(
        "convert --to stereo-raw",
        f"a bag of {pairs:,} pairs of {WIDTH}×{HEIGHT}",
        [PYSPATIAL, "convert", bag, ours, "--to", "stereo-raw"],
        {"rosbags + OpenCV": [*PEER, "unpack", bag, theirs]},
        lambda *_: np.array_equal(*(cv2.imread(str(out / last_frame)) for out in (ours, theirs))),
        reset=reset,
    )

    seconds, imu, poses = (
        {"small": 10, "large": 120, "tenfold": 1_200}[size],
        folder / "imu.csv",
        folder / "poses.txt",
    )
    if not poses.exists():
        write_imu(imu, np.arange(200 * seconds) * 5_000_000)
        make_stereo.write_groundtruth(poses, np.arange(100 * seconds) * 10_000_000)
    yield Case("diagnose --imu", f"{seconds:,} s", [PYSPATIAL, "diagnose", "--imu", imu, "--poses", poses])

    camera = ps.Camera("kannala_brandt", (191, 191, 255, 257), (3e-3, 7e-4, -2e-3, 2e-4), (512, 512))
    matrix = np.array([[191.0, 0, 255], [0, 191, 257], [0, 0, 1]])
    pixels = np.random.default_rng(0).uniform(80, 430, (350 * PAIRS[size], 1, 2))
    yield Case(
        "Camera.unproject",
        f"{len(pixels):,} fisheye pixels",
        lambda: camera.unproject(pixels),
        {"OpenCV": lambda: cv2.fisheye.undistortPoints(pixels, matrix, np.array(camera.distortion))},
        lambda rays, points: np.allclose(rays[..., :2] / rays[..., 2:], points, atol=1e-6),
    )

    rays = camera.unproject(pixels)
    yield Case(
        "Camera.project",
        f"{len(pixels):,} fisheye points",
        lambda: camera.project(rays),
        {
            "OpenCV": lambda: cv2.fisheye.distortPoints(
                rays[..., :2] / rays[..., 2:], matrix, np.array(camera.distortion)
            )
        },
        np.allclose,
    )

    pinhole = ps.Camera("radtan", (458, 457, 367, 248), (-0.283, 0.074, 2e-4, 2e-5, 0), (WIDTH, HEIGHT))
    pinhole_matrix = np.array([[458.0, 0, 367], [0, 457, 248], [0, 0, 1]])
    yield Case(
        "Camera.unproject",
        f"{len(pixels):,} pinhole pixels",
        lambda: pinhole.unproject(pixels),
        {"OpenCV": lambda: cv2.undistortPoints(pixels, pinhole_matrix, np.array(pinhole.distortion))},
        # OpenCV stops after five steps, wherever they have led.
        lambda rays, points: np.allclose(rays[..., :2] / rays[..., 2:], points, atol=1e-3),
    )
