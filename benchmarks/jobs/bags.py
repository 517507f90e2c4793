"""Bags: the poses of one topic."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from evo.core.trajectory import PoseTrajectory3D
from evo.tools import file_interface
from rosbags import rosbag1

import pyspatial as ps
from benchmarks.harness import Case, Size

POSES = {"small": 1_000, "large": 100_000, "tenfold": 1_000_000}


def make_bag(path: Path, count: int) -> Path:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        positions = np.random.default_rng(0).normal(0, 0.01, (count, 3)).cumsum(axis=0)
        poses = PoseTrajectory3D(positions, np.tile([1.0, 0, 0, 0], (count, 1)), 1.7e9 + np.arange(count) / 200)
        with rosbag1.Writer(path.with_suffix(".partial")) as bag:
            file_interface.write_bag_trajectory(bag, poses, "/pose", "map")
        path.with_suffix(".partial").rename(path)
    return path


def cases(size: Size, scratch: Path) -> Iterator[Case]:
    bag = make_bag(scratch / f"bags-{size}" / "poses.bag", POSES[size])

    def by_evo() -> np.ndarray:
        with rosbag1.Reader(bag) as reader:
            return file_interface.read_bag_trajectory(reader, "/pose").positions_xyz

    yield Case(
        "scan_poses",
        f"a bag of {POSES[size]:,} PoseStamped",
        lambda: ps.scan_poses(bag).collect()["world_from_cam"].to_numpy()[:, :3],
        {"evo": by_evo},
        np.array_equal,
        reset=bag.touch,  # What was read of an unchanged bag is kept.
    )
