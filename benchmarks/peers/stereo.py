"""The scripts that a SLAM engineer would write: `python stereo.py JOB ARGUMENT...`."""

import csv
import math
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SIDES = ("left", "right")


def normalize(raw, out):
    """csv + shutil, copying on all cores."""
    left, right, imu = (
        list(csv.reader((raw / f"{name}.csv").read_text().splitlines()))
        for name in ("left_frames", "right_frames", "imu_samples")
    )
    stamps, imu_stamps = [int(row[0]) for row in left[1:]], [int(row[0]) for row in imu[1:]]
    assert stamps == [int(row[0]) for row in right[1:]] == sorted(set(stamps))
    assert imu_stamps == sorted(set(imu_stamps)) and imu_stamps[0] <= stamps[0] <= stamps[-1] <= imu_stamps[-1]
    assert all(math.isfinite(float(value)) for row in imu[1:] for value in row[1:])

    def copy(side, rows):
        (out / "stereo" / side).mkdir(parents=True)
        for stamp, path in rows[1:]:
            shutil.copyfile(f"{raw}/{path}", f"{out}/stereo/{side}/{stamp}.png")

    with ThreadPoolExecutor() as pool:
        list(pool.map(copy, SIDES, (left, right)))
    (out / "imu").mkdir()
    with (out / "imu/data.csv").open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(imu)


def check(raw):
    """pandas + OpenCV, decoding on all cores. It prints how many frames are whole and distinct."""
    import zlib

    import cv2
    import numpy as np
    import pandas as pd

    left, right = (pd.read_csv(raw / f"{side}_frames.csv") for side in SIDES)
    imu = pd.read_csv(raw / "imu_samples.csv", engine="pyarrow")
    assert left.timestamp_ns.equals(right.timestamp_ns) and np.isfinite(imu.to_numpy()).all()
    for steps in (left.timestamp_ns.diff(), imu.timestamp_ns.diff()):
        assert steps.min() > 0 and steps.max() < 1.7 * steps.median() and steps.std() < 0.1 * steps.median()
    assert 7 < np.median(np.linalg.norm(imu.iloc[:, 4:], axis=1)) < 13 and imu.iloc[:, 1:4].abs().max().max() < 35
    assert not imu.iloc[:, 1:].diff().eq(0).all(axis=1).any()

    def summarise(path):
        pixels = cv2.imread(f"{raw}/{path}", cv2.IMREAD_UNCHANGED)
        return pixels.shape, zlib.crc32(pixels), int(pixels[0, :8].view(np.uint64)[0])

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        print(len(set(pool.map(summarise, [*left.source_path, *right.source_path]))))


def compare(raw):
    """OpenCV + scipy, on all cores. It prints the median epipolar error in pixels and the IMU's offset in seconds."""
    import json

    import cv2
    import numpy as np
    import pandas as pd
    from scipy.optimize import minimize_scalar

    chain = json.loads((raw / "sequence.json").read_text())["rig"]["camchain"]
    left, right = (pd.read_csv(raw / f"{side}_frames.csv") for side in SIDES)
    imu = pd.read_csv(raw / "imu_samples.csv").to_numpy()
    cam_from_imu = np.array(chain["cam0"]["T_cam_imu"])
    right_from_left = np.array(chain["cam1"]["T_cam_imu"]) @ np.linalg.inv(cam_from_imu)
    essential = np.cross(right_from_left[:3, 3], right_from_left[:3, :3].T).T
    focal = chain["cam1"]["intrinsics"][0]

    def undistort(points, camera):
        fx, fy, cx, cy = chain[camera]["intrinsics"]
        matrix = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
        return cv2.fisheye.undistortPoints(points, matrix, np.array(chain[camera]["distortion_coeffs"]))[:, 0]

    def follow(first, second, corners, camera):
        there, found, _ = cv2.calcOpticalFlowPyrLK(first, second, corners, None, winSize=(15, 15), maxLevel=4)
        back = cv2.calcOpticalFlowPyrLK(second, first, there, None, winSize=(15, 15), maxLevel=4)[0]
        kept = (found[:, 0] > 0) & (np.linalg.norm(back - corners, axis=2)[:, 0] < 0.5)
        return undistort(corners[kept], "cam0"), undistort(there[kept], camera)

    def measure(frame):
        corners = cv2.goodFeaturesToTrack(lefts[frame], 300, 0.01, 10)
        a, b = follow(lefts[frame], cv2.imread(f"{raw}/{right.source_path[frame]}", 0), corners, "cam1")
        lines = np.c_[a, np.ones(len(a))] @ essential.T
        error = np.median(abs(np.sum(lines[:, :2] * b, axis=1) + lines[:, 2]) / np.hypot(*lines[:, :2].T)) * focal
        a, b = follow(lefts[frame], lefts[frame + 1], corners, "cam0")
        motion = cv2.findEssentialMat(a, b, np.eye(3), cv2.USAC_ACCURATE, threshold=0.3 / focal)[0]
        turns = (-cv2.Rodrigues(each)[0][:, 0] for each in cv2.decomposeEssentialMat(motion[:3])[:2])
        return error, *min(turns, key=np.linalg.norm)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        lefts = list(pool.map(lambda path: cv2.imread(f"{raw}/{path}", 0), left.source_path))
        measured = np.array(list(pool.map(measure, range(len(left) - 1))))
    frame_s, imu_s = ((ns - imu[0, 0]) / 1e9 for ns in (left.timestamp_ns.to_numpy(), imu[:, 0]))
    rates, gyro = measured[:, 1:] / np.diff(frame_s)[:, None], cam_from_imu[:3, :3] @ imu[:, 1:4].T

    def misfit(offset_s):
        errors = rates.T - [np.interp((frame_s[1:] + frame_s[:-1]) / 2 + offset_s, imu_s, axis) for axis in gyro]
        return abs(errors - np.median(errors, axis=1, keepdims=True)).mean()

    print(np.median(measured[:, 0]), minimize_scalar(misfit, bounds=(-0.1, 0.1)).x)


def unpack(bag, out):
    """rosbags + OpenCV, encoding on all cores."""
    import cv2
    from rosbags.highlevel import AnyReader

    sides, indexes, samples = {"/cam0/image_raw": "left", "/cam1/image_raw": "right"}, {}, []
    for side in SIDES:
        (out / "source" / side).mkdir(parents=True)
    with AnyReader([bag]) as reader, ThreadPoolExecutor(os.cpu_count()) as pool:
        for connection, _, data in reader.messages():
            message = reader.deserialize(data, connection.msgtype)
            stamp = message.header.stamp.sec * 10**9 + message.header.stamp.nanosec
            if side := sides.get(connection.topic):
                name = f"source/{side}/{stamp}.png"
                pool.submit(cv2.imwrite, f"{out}/{name}", message.data.reshape(message.height, message.width))
                indexes.setdefault(f"{side}_frames", []).append((stamp, name))
            else:
                gyro, accel = message.angular_velocity, message.linear_acceleration
                samples.append((stamp, gyro.x, gyro.y, gyro.z, accel.x, accel.y, accel.z))
    for name, rows in (indexes | {"imu_samples": samples}).items():
        with (out / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows)


if __name__ == "__main__":
    {"normalize": normalize, "check": check, "compare": compare, "unpack": unpack}[sys.argv[1]](
        *map(Path, sys.argv[2:])
    )
