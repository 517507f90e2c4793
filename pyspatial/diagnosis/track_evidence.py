"""Evidence from pictures alone: points tracked between posed frames."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from pyspatial.diagnosis.evidence import Evidence, SampledPair
from pyspatial.diagnosis.sampling import MAX_TURN_RAD, spread_by_motion, turn_rad
from pyspatial.diagnosis.tracking import Gray, track_points
from pyspatial.geometry.conventions import PoseConvention, StoredPoses
from pyspatial.model.timeline import TICKS_PER_FRAME, Timeline
from pyspatial.schema import Floats, Ints, Poses

TRACKED_SIDE_PX = 640
_GAPS = (1, 2, 4, 8, 16, 32)
_ENOUGH_FLOW = (0.015, 0.04, 0.08)
"""A near and a far partner: the first whose points have moved this share of the picture's longer side."""
_LEAST_TRACKS = 24
_LEAST_ANCHORS = 4


@dataclass(frozen=True)
class Pictures:
    gray: Callable[[int, tuple[int, int]], Gray]
    """A frame's picture, scaled to a width and height."""
    size: tuple[int, int]
    frames: Ints
    keyframes: Ints
    """The frames that are read without decoding others."""


def track_evidence(pictures: Pictures, stored: StoredPoses, timeline: Timeline, intrinsics: Floats) -> Evidence | None:
    """None if no points could be followed. `intrinsics` has a row for each stored pose."""
    rows = timeline.pose_rows[np.isin(stored.frame[timeline.pose_rows], pictures.frames)]
    rows = rows[~np.isnan(stored.translation[rows, 0])]
    if len(rows) < 2:
        return None
    frames, poses = stored.frame[rows], PoseConvention().to_world_from_cam(stored)[rows]
    anchors = spread_by_motion(poses[:-1])
    starts = np.searchsorted(frames, pictures.keyframes)
    cheap_anchors = np.unique(starts[(np.searchsorted(starts, anchors, "right") - 1).clip(0)])
    anchors = cheap_anchors if len(cheap_anchors) >= _LEAST_ANCHORS else anchors
    # An anchor stops at the next, so that a video is decoded forwards only.
    ends = [*anchors[1:].tolist(), len(rows) - 1]
    pairs = [
        pair for a, end in zip(anchors.tolist(), ends, strict=True) for pair in _follow(pictures, frames, poses, a, end)
    ]
    return (
        Evidence(pairs, stored, timeline, frames * TICKS_PER_FRAME, intrinsics[rows], pictures.size) if pairs else None
    )


def _follow(pictures: Pictures, frames: Ints, poses: Poses, a: int, end: int) -> Iterator[SampledPair]:
    shrink = max(max(pictures.size) / TRACKED_SIDE_PX, 1)
    small = round(pictures.size[0] / shrink), round(pictures.size[1] / shrink)
    first = pictures.gray(int(frames[a]), small)
    wanted, pending = list(_ENOUGH_FLOW), None
    for b in (a + gap for gap in _GAPS):
        if b > end or not wanted or (b > a + 1 and turn_rad(poses[a], poses[b]) > MAX_TURN_RAD):
            break
        tracks = np.hstack(track_points(first, pictures.gray(int(frames[b]), small)))
        if len(tracks) < _LEAST_TRACKS:
            break
        tracks = ((tracks + 0.5) * np.tile(np.divide(pictures.size, small), 2) - 0.5).astype(np.float32)
        flow_px = float(np.median(np.linalg.norm(tracks[:, 2:] - tracks[:, :2], axis=1)))
        pending = SampledPair((a, b), np.pad(tracks[:, :2], [(0, 0), (0, 1)]), tracks[:, 2:].copy(), flow_px)
        if flow_px > wanted[0] * max(pictures.size):
            yield pending
            wanted, pending = wanted[1:], None
    if pending:
        yield pending
