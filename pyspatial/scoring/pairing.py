"""Which pose of an estimate answers which pose of its target."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pyspatial.errors import DataError
from pyspatial.formats.frame_files import name_numbers
from pyspatial.schema import NS_PER_S, Ints, Poses, Trajectory

MAX_GAP_NS = 10_000_000
COUNTS = ("pairs", "unpaired_target", "unpaired_estimate", "repeated_target", "repeated_estimate")
_DIVERGED = 1e50
"""A pose this far out is lost, and its square would overflow."""


@dataclass(frozen=True, eq=False)
class Pairs:
    by: str
    target_rows: Ints
    target: Poses
    estimate: Poses
    counts: dict[str, int]


def pair_poses(target: Trajectory, estimate: Trajectory, place: Path, *, by_frame: bool = False) -> Pairs:
    """Each pose of the shorter path takes the nearest of the longer, as in evo. Lost poses stay unpaired."""
    by, keys, tolerance = _keys(target, estimate, place, by_frame)
    is_tracked = abs(target.world_from_cam).max() < _DIVERGED and abs(estimate.world_from_cam).max() < _DIVERGED
    if is_tracked and keys[0].tobytes() == keys[1].tobytes() and (keys[0][1:] > keys[0][:-1]).all():
        counts = dict.fromkeys(COUNTS, 0) | {"pairs": len(target)}  # The usual case, at a tenth of the cost.
        return Pairs(by, np.arange(len(target)), target.world_from_cam, estimate.world_from_cam, counts)
    rows = _nearest_rows([_tracked_in_order(target, keys[0]), _tracked_in_order(estimate, keys[1])], keys, tolerance)
    used = [len(np.unique(side)) for side in rows]
    repeated = [len(key) - len(np.unique(key)) + len(rows[0]) - once for key, once in zip(keys, used, strict=True)]
    unpaired = len(target) - used[0], len(estimate) - used[1]
    counts = dict(zip(COUNTS, (len(rows[0]), *unpaired, *repeated), strict=True))
    return Pairs(by, rows[0], target.world_from_cam[rows[0]], estimate.world_from_cam[rows[1]], counts)


def _keys(target: Trajectory, estimate: Trajectory, place: Path, by_frame: bool) -> tuple[str, list[Ints], int]:
    if not by_frame and target.timestamp_ns is not None and estimate.timestamp_ns is not None:
        return "stamp", [target.timestamp_ns, estimate.timestamp_ns], MAX_GAP_NS
    if not by_frame and target.image and estimate.image and (keys := _image_keys(target.image, estimate.image)):
        return "image", keys, 0
    frames = [_frames(target), _frames(estimate)]
    if len(target) == len(estimate):
        counts_from_one = frames[1][0] == 1 and np.array_equal(frames[1] - 1, frames[0])
        return "frame", [frames[0], frames[0] if counts_from_one else frames[1]], 0
    side, role, shorter = (0, "target", target) if len(target) < len(estimate) else (1, "estimate", estimate)
    are_only_rows = frames[side] is shorter.frame and shorter.frame[-1] == len(shorter) - 1
    if are_only_rows and not by_frame:
        frames[side] = _frames_with_gaps(shorter, int(frames[1 - side][-1]), f"{place}: the {role}")
    return "frame", frames, 0


def _image_keys(*sides: list[str]) -> list[Ints] | None:
    """A number for each name, less its suffix and the folders that are not needed to tell it from the rest."""
    paths = [[re.split(r"[/\\]", re.sub(r"\.[A-Za-z]\w*$", "", name)) for name in side] for side in sides]
    for depth in range(1, max(len(path) for side in paths for path in side) + 1):
        names = [[tuple(path[-depth:]) for path in side] for side in paths]
        if {*names[0]} & {*names[1]} and all(len({*side}) == len(side) for side in names):
            number = {name: row for row, name in enumerate(dict.fromkeys([*names[0], *names[1]]))}
            return [np.array([number[name] for name in side]) for side in names]
    return None


def _frames(trajectory: Trajectory) -> Ints:
    """A TUM file of a source without a clock has the frame number as its time."""
    if trajectory.timestamp_ns is None:
        return trajectory.frame
    seconds, fractions = np.divmod(trajectory.timestamp_ns, NS_PER_S)
    return trajectory.frame if fractions.any() or seconds.max() >= 10**8 else seconds


def _frames_with_gaps(trajectory: Trajectory, last_frame: int, subject: str) -> Ints:
    """SfM and SLAM leave out what they could not place, so rows are no frames. Names or times may tell."""
    if trajectory.image:
        numbers = name_numbers(trajectory.image)
        if numbers is not None and numbers.min() == 0 and numbers.max() <= last_frame:
            return numbers
        if numbers is not None and numbers.min() > 0 and numbers.max() == last_frame + 1:
            return numbers - 1  # FFmpeg counts from 1.
        remedy = "Number its images from 0"
    elif (stamps := trajectory.timestamp_ns) is not None:
        if len(stamps) > 1 and (period := np.median(np.diff(stamps))) > 0:
            frames = np.concatenate([[0], np.rint(np.diff(stamps) / period).astype(np.int64).cumsum()])
            if frames[-1] == last_frame:
                return frames
        remedy = "Write each frame's number as its time"
    else:
        return trajectory.frame
    raise DataError(
        f"{subject} has {len(trajectory):,} poses for frames 0 to {last_frame:,}, and does not say which it lacks. "
        f"{remedy}, or give --by-frame if it lacks only the last ones.",
        "no-pairs",
    )


def _tracked_in_order(trajectory: Trajectory, key: Ints) -> Ints:
    rows = np.flatnonzero((abs(trajectory.world_from_cam) < _DIVERGED).all(axis=1))
    return rows[np.argsort(key[rows], kind="stable")]


def _nearest_rows(rows: list[Ints], keys: list[Ints], tolerance: int) -> list[Ints]:
    short, long = (0, 1) if len(rows[1]) > len(rows[0]) else (1, 0)
    wanted, offered = keys[short][rows[short]], keys[long][rows[long]]
    after = np.minimum(np.searchsorted(offered, wanted, side="right"), len(offered) - 1)
    before = np.maximum(after - 1, 0)
    nearest = np.where(abs(offered[after] - wanted) < abs(offered[before] - wanted), after, before)
    close = abs(offered[nearest] - wanted) <= tolerance
    paired = {short: rows[short][close], long: rows[long][nearest[close]]}
    return [paired[0], paired[1]]
