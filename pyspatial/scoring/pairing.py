"""Which pose of an estimate answers which pose of its target."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pyspatial.errors import DataError
from pyspatial.geometry.time import nearest
from pyspatial.io.paths import name_numbers
from pyspatial.model.trajectory import Trajectory
from pyspatial.schema import NS_PER_S, Ints, Poses

MAX_DIFF_NS = 10_000_000
"""evo's default."""
COUNTS = ("pairs", "unpaired_target", "unpaired_estimate", "repeated_target", "repeated_estimate")
_DIVERGED = 1e50
"""A pose this far out is lost, and its square would overflow."""
_BRIDGED_STEPS = 10
"""Keyframes come this many of their mean steps apart. What a gap has beyond that is a stretch that was not tracked."""


@dataclass(frozen=True, eq=False)
class Pairs:
    by: str
    target_rows: Ints
    target: Poses
    estimate: Poses
    counts: dict[str, int]
    coverage: float
    """The share of the target's poses that are paired or, on a clock, lie between pairs and close to one."""


def pair_poses(
    target: Trajectory, estimate: Trajectory, place: Path, *, by_frame: bool = False, max_diff_ns: int = MAX_DIFF_NS
) -> Pairs:
    """Each pose of the shorter path takes the nearest of the longer, as in evo. Lost poses stay unpaired."""
    by, keys = _keys(target, estimate, place, by_frame)
    is_tracked = abs(target.world_from_cam).max() < _DIVERGED and abs(estimate.world_from_cam).max() < _DIVERGED
    if is_tracked and keys[0].tobytes() == keys[1].tobytes() and (keys[0][1:] > keys[0][:-1]).all():
        counts = dict.fromkeys(COUNTS, 0) | {"pairs": len(target)}  # The usual case, at a tenth of the cost.
        return Pairs(by, np.arange(len(target)), target.world_from_cam, estimate.world_from_cam, counts, 1.0)
    tracked = [tracked_in_order(target, keys[0]), tracked_in_order(estimate, keys[1])]
    rows = _nearest_rows(tracked, keys, max_diff_ns if by == "stamp" else 0)
    used = [len(np.unique(side)) for side in rows]
    repeated = [len(key) - len(np.unique(key)) + len(rows[0]) - once for key, once in zip(keys, used, strict=True)]
    unpaired = len(target) - used[0], len(estimate) - used[1]
    counts = dict(zip(COUNTS, (len(rows[0]), *unpaired, *repeated), strict=True))
    coverage = used[0] / max(len(tracked[0]), 1)
    if by == "stamp" and used[0] > 1:
        coverage = _share_of_time(keys[0][tracked[0]], keys[1][tracked[1]], keys[0][rows[0]])
    return Pairs(by, rows[0], target.world_from_cam[rows[0]], estimate.world_from_cam[rows[1]], counts, coverage)


def tracked_in_order(trajectory: Trajectory, key: Ints) -> Ints:
    """The rows whose pose was not lost, sorted by `key`."""
    rows = np.flatnonzero((abs(trajectory.world_from_cam) < _DIVERGED).all(axis=1))
    return rows[np.argsort(key[rows], kind="stable")]


def whole_seconds(trajectory: Trajectory) -> Ints | None:
    """Its times, if they may be frame numbers: the TUM format leaves a path without a clock no other choice."""
    if trajectory.timestamp_ns is None:
        return None
    seconds, fractions = np.divmod(trajectory.timestamp_ns, NS_PER_S)
    return None if fractions.any() or seconds.max() >= 10**8 else seconds


def _share_of_time(target_ns: Ints, estimate_ns: Ints, paired_ns: Ints) -> float:
    """All three are sorted. However sparse the estimate, a tenth of the target's duration is a gap."""
    longest_ns = min(_BRIDGED_STEPS * np.diff(estimate_ns).mean(), (target_ns[-1] - target_ns[0]) / 10)
    is_between = (paired_ns[0] <= target_ns) & (target_ns <= paired_ns[-1])
    return float((is_between & (nearest(paired_ns, target_ns, longest_ns / 2) >= 0)).mean())


def _keys(target: Trajectory, estimate: Trajectory, place: Path, by_frame: bool) -> tuple[str, list[Ints]]:
    if not by_frame and target.timestamp_ns is not None and estimate.timestamp_ns is not None:
        return "stamp", [target.timestamp_ns, estimate.timestamp_ns]
    if not by_frame and target.image and estimate.image and (keys := _image_keys(target.image, estimate.image)):
        return "image", keys
    frames = [_frames(target), _frames(estimate)]
    if len(target) == len(estimate):
        counts_from_one = frames[1][0] == 1 and np.array_equal(frames[1] - 1, frames[0])
        return "frame", [frames[0], frames[0] if counts_from_one else frames[1]]
    side, role, shorter = (0, "target", target) if len(target) < len(estimate) else (1, "estimate", estimate)
    are_only_rows = frames[side] is shorter.frame and shorter.frame[-1] == len(shorter) - 1
    if are_only_rows and not by_frame:
        frames[side] = _frames_with_gaps(shorter, int(frames[1 - side][-1]), f"{place}: the {role}")
    return "frame", frames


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
    return trajectory.frame if (seconds := whole_seconds(trajectory)) is None else seconds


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
        remedy = "Save it as TUM with each frame's number or time"
    raise DataError(
        f"{subject} has {len(trajectory):,} poses for frames 0 to {last_frame:,}, and does not say which it lacks. "
        f"{remedy}, or give --by-frame if it lacks only the last ones.",
        "no-pairs",
    )


def _nearest_rows(rows: list[Ints], keys: list[Ints], tolerance: int) -> list[Ints]:
    short, long = (0, 1) if len(rows[1]) > len(rows[0]) else (1, 0)
    wanted, offered = keys[short][rows[short]], keys[long][rows[long]]
    found = nearest(offered, wanted, tolerance)
    close = found >= 0
    found, wanted = _as_evo_breaks_ties(offered, wanted[close], found[close]), wanted[close]
    # Of poses with one stamp, evo takes the last if that stamp has passed.
    found = np.maximum(found, np.searchsorted(offered, np.minimum(offered[found], wanted), "right") - 1)
    paired = {short: rows[short][close], long: rows[long][found]}
    return [paired[0], paired[1]]


def _as_evo_breaks_ties(offered: Ints, wanted: Ints, found: Ints) -> Ints:
    """Of two stamps that are as near, it takes the one that the rounding of its seconds favours."""
    later = np.minimum(np.searchsorted(offered, wanted), len(offered) - 1)
    before, at, after = (ns // NS_PER_S + ns % NS_PER_S * 1e-9 for ns in (offered[found], wanted, offered[later]))
    is_tied = offered[later] - wanted == wanted - offered[found]
    return np.where(is_tied & (after - at < at - before), later, found)
