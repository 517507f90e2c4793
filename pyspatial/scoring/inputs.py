"""One side of a score, as it is stored."""

from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from pyspatial.errors import advising
from pyspatial.formats.controls import require_trainable
from pyspatial.formats.flags import flagged
from pyspatial.formats.format import BAG
from pyspatial.formats.locating import read_positions, require_format
from pyspatial.formats.trajectories import locate_trajectory, read_trajectory
from pyspatial.geometry.time import TimeUnit
from pyspatial.scoring.conventions import Side
from pyspatial.scoring.runs import Run


def read_run(
    side: Side, path: Path, frame: str, format: str | None, unit: TimeUnit | None, fps: float | None, topic: str | None
) -> Run:
    require_format(format, unit)
    with naming_side(side):
        run = _read(path, frame, format, unit, fps, topic)
    require_trainable(run.trajectory, path)
    return run


def naming_side(side: Side) -> AbstractContextManager[None]:
    """The readers advise --from, --time-unit and --topic, of which `score` has one for each side."""
    return advising({"--from": f"--{side}-format", "--time-unit": f"--{side}-time-unit", "--topic": f"--{side}-topic"})


def _read(
    path: Path, frame: str, format: str | None, unit: TimeUnit | None, fps: float | None, topic: str | None
) -> Run:
    if format is None and not topic and (positions := read_positions(path, unit)):
        return Run(path, positions, frame, positions_only=True)
    located = locate_trajectory(path, format, unit)
    if located.format == BAG:
        from pyspatial.formats.bags import recording

        if positions := recording.read_positions(located.path, topic):
            return Run(
                path, replace(positions, non_trainable=next(flagged([located.path]))), frame, positions_only=True
            )
    is_assumed = format is None and located.format in ("tum", "euroc") and located.layout.pose_columns is None
    return Run(
        path,
        read_trajectory(located, fps=fps, body=True, topics=[topic] if topic else None),
        frame,
        assumed_format=located.format if is_assumed else None,
    )
