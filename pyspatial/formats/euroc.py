"""EuRoC pose CSVs: `ns,tx,ty,tz,qw,qx,qy,qz`, sensor-to-world. Further columns are not read."""

from pathlib import Path

from pyspatial.errors import InputError
from pyspatial.formats.format import Format
from pyspatial.formats.pose_text import training_remark, write_text
from pyspatial.formats.stamped_poses import Layout, clock_remark, stamped_poses
from pyspatial.io.rows import Rows, format_rows
from pyspatial.model.trajectory import Trajectory
from pyspatial.schema import NS_PER_S

HEADER = "#timestamp [ns],p_RS_R_x [m],p_RS_R_y [m],p_RS_R_z [m],q_RS_w [],q_RS_x [],q_RS_y [],q_RS_z []\n"


GROUND_TRUTH = [
    f"{top}{sensor}/data.csv" for top in ("mav0/", "") for sensor in ("state_groundtruth_estimate0", "mocap0")
]


def find_ground_truth(folder: Path) -> Path | None:
    """That of a EuRoC or TUM-VI tree."""
    return next((folder / name for name in GROUND_TRUTH if (folder / name).is_file()), None)


def euroc_poses(rows: Rows, layout: Layout) -> Trajectory:
    return stamped_poses(rows, layout, [1, 2, 3, 5, 6, 7, 4], may_be_wider=True)


def write_euroc(trajectory: Trajectory, path: Path) -> None:
    """Without a clock, frames are a second apart, as in the TUM file."""
    if trajectory.timestamp_ns is None and abs(trajectory.frame).max() >= 2**63 // NS_PER_S:
        raise InputError("The frame numbers are too large to stand in for seconds. Give --times.", "no-clock")
    clock = trajectory.frame * NS_PER_S if trajectory.timestamp_ns is None else trajectory.timestamp_ns
    w_first = trajectory.world_from_cam.take([0, 1, 2, 6, 3, 4, 5], axis=1)
    write_text(
        path,
        HEADER + training_remark(trajectory) + clock_remark(trajectory),
        format_rows(w_first, clock, separator=","),
    )


FORMAT = Format("euroc", [[name] for name in GROUND_TRUTH], find=find_ground_truth, rows=euroc_poses)
