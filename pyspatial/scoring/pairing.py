"""Which pose of an estimate answers which pose of its target."""

import math
from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np

from pyspatial.schema import NS_PER_S, Ints, Poses, Trajectory

MAX_GAP_NS = 10_000_000
COUNTS = ("pairs", "unpaired_target", "unpaired_estimate", "repeated_target", "repeated_estimate")


@dataclass(frozen=True, eq=False)
class Pairs:
    by: str
    target_rows: Ints
    target: Poses
    estimate: Poses
    counts: dict[str, int]


def pair_poses(target: Trajectory, estimate: Trajectory, *, by_frame: bool = False) -> Pairs:
    """Each pose of the shorter path takes the nearest of the longer, as in evo. Lost poses stay unpaired."""
    by, keys, tolerance = _keys(target, estimate, by_frame)
    is_tracked = math.isfinite(target.world_from_cam.sum() + estimate.world_from_cam.sum())
    if is_tracked and np.array_equal(keys[0], keys[1]) and (keys[0][1:] > keys[0][:-1]).all():
        counts = dict.fromkeys(COUNTS, 0) | {"pairs": len(target)}  # The usual case, at a tenth of the cost.
        return Pairs(by, np.arange(len(target)), target.world_from_cam, estimate.world_from_cam, counts)
    rows = _nearest_rows([_tracked_in_order(target, keys[0]), _tracked_in_order(estimate, keys[1])], keys, tolerance)
    used = [len(np.unique(side)) for side in rows]
    repeated = [len(key) - len(np.unique(key)) + len(rows[0]) - once for key, once in zip(keys, used, strict=True)]
    unpaired = len(target) - used[0], len(estimate) - used[1]
    counts = dict(zip(COUNTS, (len(rows[0]), *unpaired, *repeated), strict=True))
    return Pairs(by, rows[0], target.world_from_cam[rows[0]], estimate.world_from_cam[rows[1]], counts)


def _keys(target: Trajectory, estimate: Trajectory, by_frame: bool) -> tuple[str, list[Ints], int]:
    if not by_frame and target.timestamp_ns is not None and estimate.timestamp_ns is not None:
        return "stamp", [target.timestamp_ns, estimate.timestamp_ns], MAX_GAP_NS
    if not by_frame and target.image and estimate.image:
        # A reconstruction leaves out the images that it could not place, which shifts its frames.
        names = [[PurePosixPath(name).stem for name in images] for images in (target.image, estimate.image)]
        if {*names[0]} & {*names[1]} and all(len({*side}) == len(side) for side in names):
            number = {name: row for row, name in enumerate(dict.fromkeys([*names[0], *names[1]]))}
            return "image", [np.array([number[name] for name in side]) for side in names], 0
    return "frame", [_frames(target), _frames(estimate)], 0


def _frames(trajectory: Trajectory) -> Ints:
    """A TUM file of a source without a clock has the frame number as its time."""
    stamps = trajectory.timestamp_ns
    if stamps is not None and not (stamps % NS_PER_S).any() and stamps.max(initial=0) < 10**8 * NS_PER_S:
        return stamps // NS_PER_S
    return trajectory.frame


def _tracked_in_order(trajectory: Trajectory, key: Ints) -> Ints:
    rows = np.flatnonzero(np.isfinite(trajectory.world_from_cam).all(axis=1))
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
