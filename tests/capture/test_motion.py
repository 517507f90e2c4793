import numpy as np
import pytest
import synthetic

from pyspatial.checks.motion import motion_findings
from pyspatial.formats.trajectories import read_trajectory
from pyspatial.model.trajectory import Trajectory


def walk(times, travel=1.0):
    angle = np.asarray(times) / 40
    zero = 0 * angle
    position = travel * np.array([np.cos(angle), zero, np.sin(angle)])
    return np.column_stack([*position, zero, np.sin(angle / 2), zero, np.cos(angle / 2)])


def findings(poses):
    return {finding.code: finding.frames for finding in motion_findings(Trajectory(poses, np.arange(len(poses))))}


@pytest.mark.parametrize("travel", [1.0, 0.0])
def test_a_frame_with_its_neighbours_pose_is_a_micro_jump(travel):
    times = np.arange(100)
    times[[20, 50, 99]] += [1, -1, 1]
    assert findings(walk(times, travel)) == {"micro-jump": [20, 50, 99]}


def test_a_teleport():
    poses = walk(range(100))
    poses[60:, 0] += 5
    assert findings(poses) == {"teleport": [60]}


def test_a_frozen_pose_is_told_from_a_rest():
    assert findings(walk([*range(40), *[39] * 20, *range(60, 100)])) == {"frozen-pose": list(range(40, 60))}
    assert findings(walk([*range(40), *[39] * 20, *range(40, 80)])) == {}


@pytest.mark.parametrize("seed", range(3))
def test_smooth_motion_has_no_findings(seed):
    assert findings(synthetic.pose_rows(synthetic.room(seed, frames=40).world_from_cam)) == {}


def test_real_trajectories_have_no_micro_jumps(real_data):
    folder = real_data / "traj"
    paths = [
        *folder.glob("KITTI_00_[gO]*[tB].txt"),
        *folder.glob("[fV]*"),
        *folder.glob("real*/*"),
        *folder.glob("ngp*/*"),
    ]
    assert len(paths) == 11
    codes = {path.name: [finding.code for finding in motion_findings(read_trajectory(path))] for path in paths}
    assert not {name: found for name, found in codes.items() if {"micro-jump", "frozen-pose"} & set(found)}
