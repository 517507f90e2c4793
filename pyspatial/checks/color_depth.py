"""Colour against depth and poses: whether a depth map's points look the same in the pictures that follow it."""

from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from pyspatial import _native
from pyspatial.checks.picture_pairs import Links, Views
from pyspatial.checks.reprojection import DepthView, Match, Scene, match
from pyspatial.diagnosis.calibration import Sample
from pyspatial.diagnosis.sampling import nearest_views
from pyspatial.diagnosis.tracking import track_points
from pyspatial.findings import Finding
from pyspatial.io.picture import Gray
from pyspatial.schema import Bools, Float32s, Floats, Ints
from pyspatial.spans import name_frames, spread
from pyspatial.thresholds import (
    BAD_DISSIMILARITY,
    DOUBTFUL_RATIO,
    FAINT_DISSIMILARITY,
    LEAST_FLOW_PX,
    LEAST_TEXTURE,
    UNEXPLAINED_SHARE,
)

NEGLIGIBLE = 0.005
"""Added to both of two errors, so that the ratio of faint ones says nothing."""

SIDE_PX = 256
_SPAN_RAD, SPAN_VIEWS = 0.2, 10
"""One map serves until the view has changed by this much, or for this many pictures; thrice that if it hardly does."""
_LEAST_SPANS = 12
"""In a short sequence the spans overlap, so that there are about this many."""
_KEPT_SPANS, _CORNERS = 16, 100


class Span(NamedTuple):
    """The views that are held against the view `anchor`, by its depth. The last is the furthest."""

    anchor: int
    others: Sequence[int]

    @property
    def ends(self) -> tuple[int, int]:
        return self.anchor, self.others[-1]


class Tested(NamedTuple):
    """A span whose ends differ."""

    span: Span
    error: float
    may_lag: bool
    """The poses do not explain its ends, or a lag of one fits them better."""


class ColorAgainstDepth:
    """Is fed each view's picture in order. The views' cameras are pinholes.

    `depth_of(index)` gives the map of a view among `with_depth`, or None if it is broken. `read(indices)` gives
    pictures again, and is used only to explain a fault.
    """

    streams, unit = ("color", "depth", "poses"), "dissimilarity"
    why_none = "too few pictures show textured scene that a depth map near them shows too"

    def __init__(
        self,
        views: Views,
        with_depth: Ints,
        depth_of: Callable[[int], DepthView | None],
        read: Callable[[Sequence[int]], Mapping[int, Gray]],
    ) -> None:
        self.views, self._with_depth, self._depth_of, self.read = views, with_depth, lru_cache(4)(depth_of), read
        self._has_depth = set(with_depth.tolist())
        self.pictures: dict[int, Gray] = {}
        self._rows: list[tuple[int, int, float, bool]] = []
        self.tested: list[Tested] = []
        spans = list(self._spans())
        self._due = deque(sorted(((max(self._needs(span)), span) for span in spans), key=lambda due: due[0]))
        self._uses = Counter(index for span in spans for index in self._needs(span))
        self.kept = spread(spans, _KEPT_SPANS)
        """The spans whose first and last pictures are never let go."""
        self._uses.update(end for span in self.kept for end in span.ends)

    def feed(self, index: int, gray: Gray) -> None:
        if self._uses[index]:
            self.pictures[index] = gray
        self._measure_due(index)

    @cached_property
    def distance(self) -> float:
        """Of the scene, in the poses' unit."""
        sample = spread(self._with_depth.tolist(), 3)
        maps = [depth.z[depth.z > 0] for depth in map(self._depth_of, sample) if depth]
        return float(np.median(np.concatenate(maps))) if sum(map(len, maps)) else np.inf

    @cached_property
    def links(self) -> Links:
        """Asked for once every picture has been fed."""
        self._measure_due(len(self.views))
        rows = np.array(self._rows).reshape(-1, 4)
        a, b = rows[:, :2].T.astype(int)
        return _judged(Links(a, b, rows[:, 2], rows[:, 3] > 0, self.moves(a, b)))

    def findings(self, explained: Finding | None, is_depth_sound: bool) -> Iterator[Finding]:
        """A finding that names a cause, and then the frames that it does not account for."""
        views, links = self.views, self.links
        accused = np.arange(len(views)) if links.mostly_bad else links.accused(views)
        if explained:
            yield explained
            accused = accused[~np.isin(views.frame[accused], explained.frames) | (explained.severity != "error")]
        if not len(accused):
            return
        place = "" if links.mostly_bad else f" at {name_frames(views.frame, accused)}"
        remedy = "Leave those frames out." if place else "Check that they are of one recording and in one order."
        remedy = remedy if is_depth_sound else "Depth and poses disagree with each other, so correct that first."
        message = (
            f"Colour disagrees with depth and poses{place}: these do not bring the pictures onto each other "
            f"(their dissimilarity is {np.median(links.errors[links.is_bad]):.2f}). {remedy}"
        )
        yield Finding("color-stretch" if place else "color-mismatch", "error", message, views.frame[accused].tolist())

    def sample(self) -> Sample | None:
        """Points with their depth, tracked across some spans, for a fit of the colour's own camera."""
        pairs, tracks = [], []
        for a, b in (span.ends for span in self.kept if self.moves(*span.ends)):
            if {a, b} <= self.pictures.keys() and (scene := self.scene((a, b))):
                z = scene.depth_seen_from(a)
                start, end = track_points(self.pictures[a], self.pictures[b], mask=z > 0, count=_CORNERS)
                points = np.column_stack([start, z[tuple(start[:, ::-1].T.astype(int))], end]).astype(np.float32)
                if len(points) >= _CORNERS / 5:
                    pairs.append((a, b))
                    tracks.append(points)
        return self.views.sample(np.array(pairs), tracks) if pairs else None

    def evidence(self, a: int, b: int, pictures: Mapping[int, Gray]) -> tuple[Float32s, Floats]:
        """Of a link: picture `a` on its depth, and each tile's error."""
        scene = self.scene((a, b))
        assert scene
        first, second = (scene.drape(pictures[index], index) for index in (a, b))
        errors, say = _native.compare_tiles(first, second).T
        tiles = np.where(say > LEAST_TEXTURE, errors, np.nan).reshape(-1, -(-first.shape[1] // _native.TILE))
        return np.nan_to_num(first), tiles

    def _spans(self) -> Iterator[Span]:
        views = self.views
        if not views.is_ordered:
            for a in self._with_depth.tolist():
                yield from (Span(a, [b]) for b in nearest_views(views.world_from_cam, a, distance=self.distance))
            return
        longest = int(np.clip(len(views) // 3, 1, SPAN_VIEWS))
        for run in np.split(np.arange(len(views)), np.flatnonzero(np.diff(views.run)) + 1):
            anchors, at = np.intersect1d(run, self._with_depth), 0
            while at < len(anchors) and (anchor := int(anchors[at])) < run[-1]:
                ahead = np.arange(anchor + 1, min(anchor + 3 * longest, run[-1]) + 1)
                motion = np.maximum.accumulate(views.motion_rad(anchor, ahead, self.distance))
                reach = anchor + max(min((motion <= _SPAN_RAD).sum(), longest), (motion < _SPAN_RAD / 10).sum())
                # A span ends on the next anchor, so that no jump lies between two of them.
                last = max(int(np.searchsorted(anchors, reach, "right")) - 1, at + 1)
                end = min(anchors[last], anchor + 3 * SPAN_VIEWS) if last < len(anchors) else max(reach, anchor + 1)
                yield Span(anchor, range(anchor + 1, end + 1))
                at = min(last, at + max(len(self._with_depth) // _LEAST_SPANS, 1))

    def _needs(self, span: Span) -> set[int]:
        ends = {index + lag for index in span.ends for lag in (-1, 0, 1) if self.views.is_ordered}
        return {span.anchor, *span.others, *(index for index in ends if 0 <= index < len(self.views))}

    def _measure_due(self, index: int) -> None:
        while self._due and self._due[0][0] <= index:
            self._measure(span := self._due.popleft()[1])
            for used in self._needs(span):
                self._uses[used] -= 1
                if not self._uses[used]:
                    self.pictures.pop(used, None)

    def _measure(self, span: Span) -> None:
        pictures, (anchor, last) = self.pictures, span.ends
        if anchor not in pictures or not (scene := self.scene(span.ends)):
            return
        first = scene.drape(pictures[anchor], anchor)
        matches = {b: match(first, scene.drape(pictures[b], b)) for b in span.others if b in pictures}
        for b in [b for b in matches if matches[b].static > BAD_DISSIMILARITY and b != last]:
            # Something may have passed in front, and be gone by the span's end.
            around = [self._depth_of(near) for near in (b - 1, b, b + 1) if near in self._has_depth]
            matches[b] = scene.confirmed_by(around).match((anchor, b), pictures)

        # From close by, a map has detail that a picture from afar lacks. The other way round, none is missed.
        is_doubtful = not self.views.is_ordered and matches.get(last, Match()).static > BAD_DISSIMILARITY
        if is_doubtful and (reverse := self.scene((last, anchor))):
            matches[last] = min(matches[last], reverse.match((last, anchor), pictures))

        def is_unexplained_at(b: int) -> bool:
            return _is_unexplained(matches[b].static, match(first, scene.drape(pictures[b], anchor)).static)

        is_unexplained, stored = False, matches.get(last, Match())
        if not np.isnan(stored.mean) and self.moves(anchor, last):
            is_unexplained = is_unexplained_at(last)
            lagged = [scene.match(span.ends, pictures, lag).mean for lag in (-1, 1) if self.views.is_ordered]
            self.tested.append(Tested(span, stored.mean, is_unexplained or any(each < stored.mean for each in lagged)))
        # The last picture alone may be at fault, so the furthest that fits speaks for those before it.
        furthest = max((b for b in matches if matches[b].static <= BAD_DISSIMILARITY), default=last)
        is_anchor_cleared = furthest != last and self.moves(anchor, furthest) and not is_unexplained_at(furthest)
        for b, (error, _) in matches.items():
            if not np.isnan(error):
                self._rows.append((anchor, b, error, is_unexplained and not is_anchor_cleared))
        if stored.static > BAD_DISSIMILARITY and last in self._has_depth:
            # The anchor's own picture may be the one at fault.
            for b in matches.keys() - {last}:
                if (error := scene.match((last, b), pictures).static) <= BAD_DISSIMILARITY < matches[b].static:
                    self._rows.append((last, b, error, is_unexplained))

    def scene(self, ends: tuple[int, int]) -> Scene | None:
        depth, last = (self._depth_of(end) if end in self._has_depth else None for end in ends)
        return Scene(depth, self.views).confirmed_by([last]) if depth else None

    def moves(self, a: Ints | int, b: Ints | int) -> Bools:
        return self.views.motion_rad(a, b, self.distance) * self.views.camera(0).intrinsics[0] > LEAST_FLOW_PX


def _is_unexplained(error: float, unmoved_error: float) -> bool:
    """Walls and floors look alike in any recording. The poses must do better than no motion at all."""
    return error > max(UNEXPLAINED_SHARE * unmoved_error, FAINT_DISSIMILARITY)


def _judged(links: Links) -> Links:
    """Of links that are marked bad where the poses do not explain them, those that count."""
    is_gross = links.errors > BAD_DISSIMILARITY
    links = replace(links, is_bad=links.is_bad | is_gross)
    if links.mostly_bad or not len(is_gross):
        return links
    # A bare floor, or a bus that fills the view, leaves sound links doubtful. They count only beside a gross one.
    usual = np.median(links.errors) + NEGLIGIBLE
    is_doubtful = is_gross | (links.errors > np.where(links.is_bad, 1, DOUBTFUL_RATIO) * usual)
    stretch = np.cumsum(~(is_doubtful | links.is_bad))
    return replace(links, is_bad=is_doubtful & np.isin(stretch, stretch[is_gross]))
