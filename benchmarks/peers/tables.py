"""Pose tables as people make them without pyspatial."""

import csv
from pathlib import Path

import numpy as np
import polars as pl


def tum_by_evo(path):
    from evo.tools.file_interface import read_tum_trajectory_file

    trajectory = read_tum_trajectory_file(path)
    return np.hstack([trajectory.positions_xyz, np.roll(trajectory.orientations_quat_wxyz, -1, axis=1)])


def tum_by_numpy(path):
    return np.loadtxt(path)[:, 1:]


def text_clips_by_numpy(folder):
    return np.concatenate([tum_by_numpy(path) for path in sorted(Path(folder).glob("*.txt"))])


def tum_by_polars(path):
    """The times pass through a float."""
    return pl.read_csv(path, separator=" ", has_header=False, comment_prefix="#").to_numpy()[:, 1:]


def tum_to_kitti_by_evo(source, destination):
    from evo.tools.file_interface import read_tum_trajectory_file, write_kitti_poses_file

    write_kitti_poses_file(destination, read_tum_trajectory_file(source))


def tum_to_kitti_by_polars(source, destination):
    from scipy.spatial.transform import Rotation

    poses = tum_by_polars(source)
    matrices = np.dstack([Rotation.from_quat(poses[:, 3:]).as_matrix(), poses[:, :3]])
    pl.DataFrame(matrices.reshape(-1, 12)).write_csv(destination, separator=" ", include_header=False)


def clips_by_numpy(root):
    """Each SpatialVID clip's files in a loop, and then one inversion of all the poses."""
    with Path(root, "data/train/SpatialVID_HQ_metadata.csv").open() as file:
        listed = {row["id"]: row for row in csv.DictReader(file)}
    stored, intrinsics, frames = [], [], []
    for clip in sorted(Path(root).glob("annotations/*/*")):
        row = listed[clip.name]
        stored.append(np.load(clip / "poses.npy"))
        intrinsics.append(np.load(clip / "intrinsics.npy") * (2 * [*map(int, row["resolution"].split("x"))]))
        frames.append(np.arange(len(stored[-1])) * int(0.2 * float(row["fps"])))
    t, q = np.hsplit(np.concatenate(stored, dtype=float), [3])
    q = q * [-1, -1, -1, 1] / np.linalg.norm(q, axis=1, keepdims=True)
    twice = 2 * np.cross(q[:, :3], t)
    return np.hstack([-(t + q[:, 3:] * twice + np.cross(q[:, :3], twice)), q])


def fastest_turns_by_scipy(timestamp_ns, poses, clip):
    from scipy.spatial.transform import Rotation

    turns = Rotation.from_quat(poses[:, 3:])
    within = clip[1:] == clip[:-1]
    rates = np.where(within, (turns[:-1].inv() * turns[1:]).magnitude() * 1e9 / np.diff(timestamp_ns), 0)
    return np.maximum.reduceat(rates, np.flatnonzero(np.r_[True, ~within]))


def poses_at_by_scipy(timestamp_ns, poses, at_ns):
    from scipy.spatial.transform import Rotation, Slerp

    keys, at = timestamp_ns - timestamp_ns[0], at_ns - timestamp_ns[0]
    turns = Slerp(keys, Rotation.from_quat(poses[:, 3:]))(at)
    return np.column_stack([*(np.interp(at, keys, axis) for axis in poses[:, :3].T), turns.as_quat()])
