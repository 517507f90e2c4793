"""Evidence from pictures alone: points found again between posed frames."""

from collections.abc import Callable, Iterator
from functools import lru_cache

import numpy as np

from pyspatial._native import Pyramid
from pyspatial.diagnosis.evidence import Evidence, SampledPair
from pyspatial.diagnosis.sampling import is_unordered, nearest_views, spread_by_motion, turn_rad
from pyspatial.diagnosis.tracking import match_points, pyramid, track_points
from pyspatial.errors import InputError
from pyspatial.model.dataset import Dataset
from pyspatial.model.resampling import fitted
from pyspatial.schema import Floats, Poses
from pyspatial.thresholds import MAX_TURN_RAD

TRACKED_SIDE_PX = 640
_GAPS = (1, 2, 4, 8, 16, 32)
_ENOUGH_FLOW = (0.015, 0.04, 0.08)
"""A near and a far partner: the first whose points have moved this share of the picture's longer side."""
_LEAST_TRACKS, _AMPLE_TRACKS = 24, 80
_LEAST_ANCHORS = 4


def track_evidence(dataset: Dataset) -> Evidence | None:
    """None if no points could be followed."""
    stream, frames = dataset.color_stream, np.flatnonzero(dataset.color_rows >= 0)
    if stream is None or len(frames) < 2:
        return None
    store, rows, poses = stream.store, dataset.color_rows[frames], dataset.world_from_cam[frames]
    small = fitted(store.size, TRACKED_SIDE_PX)

    @lru_cache(8)
    def picture(view: int) -> Pyramid:
        if (gray := next(store.gray([int(rows[view])], small)).value) is None:
            raise InputError(f"{store.place(rows[view])}: cannot be decoded. Restore it from its source.", "unreadable")
        return pyramid(gray)

    def link(a: int, b: int, may_match: bool) -> SampledPair | None:
        ends = track_points(picture(a), picture(b))
        if may_match and len(ends[0]) < _AMPLE_TRACKS:
            ends = max(ends, match_points(picture(a), picture(b)), key=lambda found: len(found[0]))
        return _pair(a, b, (np.hstack(ends) + 0.5) * np.tile(np.divide(store.size, small), 2) - 0.5)

    anchors = spread_by_motion(poses[:-1])
    if dataset.profile.video_path() is None and is_unordered(poses):
        found = (link(a, b, True) for a in anchors.tolist() for b in nearest_views(poses, a))
        pairs = list(filter(None, found))
    else:
        starts = np.searchsorted(rows, store.keyframes)
        cheap_anchors = np.unique(starts[(np.searchsorted(starts, anchors, "right") - 1).clip(0)])
        anchors = cheap_anchors if len(cheap_anchors) >= _LEAST_ANCHORS else anchors
        # An anchor stops at the next, so that a video is decoded forwards only.
        spans = zip(anchors.tolist(), [*anchors[1:].tolist(), len(rows) - 1], strict=True)
        pairs = [pair for a, end in spans for pair in _follow(link, poses, a, end, max(store.size))]
    return Evidence.of(pairs, dataset, stream.ticks[rows], dataset.cameras_of(stream).take(rows)) if pairs else None


def _follow(
    link: Callable[[int, int, bool], SampledPair | None], poses: Poses, a: int, end: int, side_px: int
) -> Iterator[SampledPair]:
    wanted, pending = list(_ENOUGH_FLOW), None
    for b in (a + gap for gap in _GAPS):
        if b > end or not wanted or (b > a + 1 and turn_rad(poses[a], poses[b]) > MAX_TURN_RAD):
            break
        if (pair := link(a, b, b == a + 1)) is None:
            break
        pending = pair
        if pair.unmoved_error > wanted[0] * side_px:
            yield pair
            wanted, pending = wanted[1:], None
    if pending:
        yield pending


def _pair(a: int, b: int, tracks: Floats) -> SampledPair | None:
    if len(tracks) < _LEAST_TRACKS:
        return None
    shuffled = np.random.default_rng(0).permutation(tracks).astype(np.float32)
    flow_px = float(np.median(np.linalg.norm(tracks[:, 2:] - tracks[:, :2], axis=1)))
    return SampledPair((a, b), np.pad(shuffled[:, :2], [(0, 0), (0, 1)]), shuffled[:, 2:].copy(), flow_px)
