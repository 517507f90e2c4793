"""Colour against poses with PyAV and OpenCV, on every core: `python color.py decode VIDEO | clips SPATIALVID_ROOT`."""

import csv
import json
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import av
import numpy as np

SIZE = (640, 360)


def decode(video: str) -> None:
    with av.open(video) as source:
        source.streams.video[0].thread_type = "AUTO"
        print(sum(1 for _ in source.decode(video=0)))


def track(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With the round trip that `track_points` makes."""
    import cv2

    start = cv2.goodFeaturesToTrack(a, 300, 0.01, 8)
    end = cv2.calcOpticalFlowPyrLK(a, b, start, None, winSize=(15, 15), maxLevel=4)[0]
    back = cv2.calcOpticalFlowPyrLK(b, a, end, None, winSize=(15, 15), maxLevel=4)[0]
    kept = np.linalg.norm(back - start, axis=2) < 0.5
    return start[kept], end[kept]


def match(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    import cv2

    (at_a, of_a), (at_b, of_b) = (cv2.SIFT_create(1200).detectAndCompute(each, None) for each in (a, b))
    kept = [best for best, second in cv2.BFMatcher().knnMatch(of_a, of_b, 2) if best.distance < 0.8 * second.distance]
    return np.array([at_a[each.queryIdx].pt for each in kept]), np.array([at_b[each.trainIdx].pt for each in kept])


def epipolar_px(a: np.ndarray, b: np.ndarray, k: np.ndarray, b_from_a: np.ndarray) -> float:
    x, y, z = b_from_a[:3, 3]
    unit = np.linalg.inv([[k[0], 0, k[2]], [0, k[1], k[3]], [0, 0, 1]])
    fundamental = unit.T @ np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]]) @ b_from_a[:3, :3] @ unit
    lines = np.c_[a, np.ones(len(a))] @ fundamental.T
    return np.median(abs((lines[:, :2] * b).sum(1) + lines[:, 2]) / np.hypot(lines[:, 0], lines[:, 1]))


def check_clip(clip: Path, video: Path, stride: int) -> float:
    """The median epipolar error of corners that are tracked between all posed frames."""
    import cv2

    cv2.setNumThreads(1)
    stored = np.load(clip / "poses.npy").astype(float)
    k = np.load(clip / "intrinsics.npy")[0] * (2 * SIZE) - [0, 0, 0.5, 0.5]
    cam_from_world = np.tile(np.eye(4), (len(stored), 1, 1))
    for matrix, row in zip(cam_from_world, stored, strict=True):
        sine = np.linalg.norm(row[3:6])
        matrix[:3] = np.c_[cv2.Rodrigues(row[3:6] * 2 * np.arctan2(sine, row[6]) / (sine or 1))[0], row[:3]]
    with av.open(video) as source:
        source.streams.video[0].thread_count = 1
        frames = enumerate(source.decode(video=0))
        gray = [frame.reformat(*SIZE, "gray").to_ndarray() for number, frame in frames if number % stride == 0]
    errors = []
    for row in range(min(len(gray), len(stored)) - 1):
        if (a := cv2.goodFeaturesToTrack(gray[row], 400, 0.01, 8)) is not None:
            b, found, _ = cv2.calcOpticalFlowPyrLK(gray[row], gray[row + 1], a, None, maxLevel=4)
            kept, step = found[:, 0] == 1, cam_from_world[row + 1] @ np.linalg.inv(cam_from_world[row])
            errors.append(epipolar_px(a[kept, 0], b[kept, 0], k, step))
    return float(np.nanmedian(errors))


def clips(root: str) -> None:
    with next(Path(root).rglob("*.csv")).open() as table:
        strides = {row["id"]: int(0.2 * float(row["fps"])) for row in csv.DictReader(table)}
    folders = {path.parent.name: path.parent for path in Path(root).rglob("poses.npy")}
    videos = sorted(Path(root).rglob("*.mp4"))
    with ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        errors = pool.map(check_clip, [folders[v.stem] for v in videos], videos, [strides[v.stem] for v in videos])
        print(json.dumps(list(errors)))


if __name__ == "__main__":
    {"decode": decode, "clips": clips}[sys.argv[1]](sys.argv[2])
