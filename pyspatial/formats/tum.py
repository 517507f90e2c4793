"""TUM RGB-D trajectories: `seconds tx ty tz qx qy qz qw`, camera-to-world."""

from pathlib import Path

from pyspatial.formats.format import Format
from pyspatial.formats.pose_text import training_remark, write_text
from pyspatial.formats.stamped_poses import Layout, clock_remark, stamped_poses
from pyspatial.io.rows import Rows, format_rows
from pyspatial.model.trajectory import Trajectory


def tum_poses(rows: Rows, layout: Layout) -> Trajectory:
    return stamped_poses(rows, layout, range(1, 8), may_be_wider=False)


def write_tum(trajectory: Trajectory, path: Path) -> None:
    """Without a clock, the frame number is the time."""
    poses, clock = trajectory.world_from_cam, trajectory.timestamp_ns
    rows = format_rows(poses, trajectory.frame) if clock is None else format_rows(poses, clock, time_unit="s")
    write_text(
        path, training_remark(trajectory) + clock_remark(trajectory) + "# timestamp tx ty tz qx qy qz qw\n", rows
    )


FORMAT = Format("tum", rows=tum_poses)
