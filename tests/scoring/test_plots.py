import numpy as np
import pytest

from pyspatial.figures import Lines, Paths
from pyspatial.formats.trajectories import read_trajectory
from pyspatial.geometry.upright import up_of_path
from pyspatial.report.plots import plot_lines, plot_paths


@pytest.mark.parametrize(
    ("values", "least", "most"), [([33.333333, 33.333334], 0, 1), ([0, 1e-15], 0, 1), ([33.3, 66.7], 200, 240)]
)
def test_rounding_is_drawn_flat_and_a_dropped_frame_is_not(values, least, most):
    y = plot_lines(Lines("", "", "", {"step": ([0, 1], values)})).y
    assert least <= np.ptp(y.to_px(np.array(values))) <= most


def test_a_level_circle_between_take_off_and_landing_is_seen_from_above():
    angles = np.concatenate([np.zeros(300), np.linspace(0, 4 * np.pi, 400), np.zeros(300)])
    poses = np.tile([0.0, 0, 0, 0, 0, 0, 1], (1000, 1))
    poses[:, :3] = np.column_stack(
        [np.cos(angles), np.sin(angles), np.interp(range(1000), [0, 300, 700, 999], [0, 2, 2, 0])]
    )
    plot = plot_paths(Paths("", {"drone": poses}))
    assert (plot.x_label, plot.y_label) == ("x", "y") and "taking z for up" in plot.caption


@pytest.mark.parametrize("step", [(0, 0, 1), (1, 0, 0), (0, -1, 0), (0, -0.5, 1)])
def test_a_camera_that_moves_in_a_line_is_taken_to_be_upright(step):
    poses = np.hstack([np.arange(50)[:, None] * step, [[0, 0, 0, 1]] * 50])
    assert up_of_path(poses).tolist() == [0, -1, 0]


@pytest.mark.parametrize(
    ("name", "up"),
    [
        *((f"traj/slam/{name}.txt", [0, 0, 1]) for name in ("kaistvio_circle", "V1_01_easy", "hilti04_sparse")),
        ("traj/freiburg1_xyz-groundtruth.txt", [0, 0, 1]),
        ("vi/tumvi_room4/groundtruth.txt", [0, 0, 1]),
        ("traj/KITTI_00_gt.txt", [0, -1, 0]),
        ("rgbd/tartanair_v2", [0, 0, -1]),
    ],
)
def test_real_worlds_are_seen_from_above(real_data, name, up):
    assert up_of_path(read_trajectory(real_data / name).world_from_cam).tolist() == up
