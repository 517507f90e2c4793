"""Colour against depth and poses: whether a depth map's points look the same in the pictures that follow it."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple, TypeVar

import numpy as np

from pyspatial import _native
from pyspatial.checks.links import LEAST_FLOW_PX, Links, Views, amid, name_frames, spread
from pyspatial.diagnosis.advice import GROSS_CHANGE, GROSS_LAG, correction_phrases
from pyspatial.diagnosis.calibration import Sample
from pyspatial.diagnosis.corrections import OWN_CAMERA, explain
from pyspatial.diagnosis.tracking import pyramid, track_points
from pyspatial.findings import Finding, Severity
from pyspatial.geometry.poses import relative
from pyspatial.io.picture import Gray
from pyspatial.model.resampling import pinhole, register_depth
from pyspatial.schema import Bools, Float32s, Floats, Ints, Poses

BAD_ERROR = 0.5
"""1 − correlation, in the quarter of the view that agrees best. Sound pairs give up to 0.3."""
UNEXPLAINED, FAINT_ERROR = 0.6, 0.1
"""Poses explain nothing if they leave this share of the error of no motion at all, unless that is fainter than this."""
BETTER_FIT = 0.9
"""Other pictures fit better if they leave less than this share of the error. The right ones leave 0.1 to 0.8."""
MENDED_PX = 1.0
"""A camera that leaves tracked points further off is not the colour's. Sound data leaves 0.2 to 0.5."""

Key = TypeVar("Key")

SIDE_PX = 256
_SPAN_RAD, SPAN_VIEWS = 0.2, 10
"""One map serves until the view has changed by this much, or for this many pictures."""
_LEAST_SPANS = 12
"""In a short sequence the spans overlap, so that there are about this many."""
_CHANGED_DEPTH = 0.05
_LEAST_TEXTURE = 0.02
"""The share of the view that must be seen twice, and have detail."""
_NEAREST_VIEWS = 2
_MAX_LAG = 32
_KEPT_SPANS, _CORNERS = 16, 100
_TRIED_SPANS, _LEAST_RUN = 8, 4
_REVERSED = "in reverse order"
_FLIPS = {"mirrored left to right": (1,), "stored bottom row first": (0,), "turned by 180°": (0, 1)}


class DepthView(NamedTuple):
    """A small pinhole map."""

    z: Float32s
    intrinsics: list[float]
    world_from_cam: Poses


class Span(NamedTuple):
    """The views that are held against the view `anchor`, by its depth. The last is the furthest."""

    anchor: int
    others: Sequence[int]

    @property
    def ends(self) -> tuple[int, int]:
        return self.anchor, self.others[-1]


class Match(NamedTuple):
    """Dissimilarity over tiles: 1 − the correlation of two pictures' detail. NaN if too little could be compared."""

    static: float = np.nan
    """The lower quartile, which things that move leave alone."""
    mean: float = np.nan


@dataclass(frozen=True)
class _Scene:
    """An anchor's points."""

    depth: DepthView
    views: Views

    def confirmed_by(self, others: Iterable[DepthView | None]) -> "_Scene":
        """Less those that other maps show to have moved, or to be hidden."""
        z, intrinsics, world_from_cam = self.depth._replace(z=self.depth.z.copy())
        for other in filter(None, others):
            other_from_cam = relative(other.world_from_cam, world_from_cam).tolist()
            _native.drop_changed(z, other.z, [intrinsics, other.intrinsics], other_from_cam, _CHANGED_DEPTH)
        return _Scene(DepthView(z, intrinsics, world_from_cam), self.views)

    def depth_seen_from(self, index: int) -> Float32s:
        z, intrinsics, world_from_cam = self.depth
        cam_from_depth = relative(self.views.world_from_cam[index], world_from_cam)
        camera = pinhole(np.array(intrinsics), (z.shape[1], z.shape[0]))
        return register_depth(z, camera, cam_from_depth, self.views.camera(index))

    def drape(self, picture: Gray, index: int) -> Float32s:
        """Each point's brightness in a picture, if that was taken with the pose and camera of view `index`."""
        assert self.views.cameras.intrinsics is not None
        cam_from_depth = relative(self.views.world_from_cam[index], self.depth.world_from_cam).tolist()
        return pyramid(picture).drape(*self.depth[:2], cam_from_depth, self.views.cameras.intrinsics[index].tolist())

    def match(self, ends: tuple[int, int], pictures: Mapping[int, Gray], lag: int = 0) -> Match:
        """Of two views, if each one's picture came `lag` views late."""
        if any(end + lag not in pictures for end in ends):
            return Match()
        return _match(*(self.drape(pictures[end + lag], end) for end in ends))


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
        self.views, self._with_depth, self._depth_of, self._read = views, with_depth, lru_cache(4)(depth_of), read
        self._has_depth = set(with_depth.tolist())
        self._pictures: dict[int, Gray] = {}
        self._rows: list[tuple[int, int, float, bool]] = []
        self._tested: list[tuple[Span, bool, float]] = []
        """Each span whose ends differ: whether they disagree, and the share of their error that a lag of one leaves."""
        spans = list(self._spans())
        self._due = deque(sorted(((max(self._needs(span)), span) for span in spans), key=lambda due: due[0]))
        self._uses = Counter(index for span in spans for index in self._needs(span))
        self._kept = spread(spans, _KEPT_SPANS)
        self._uses.update(end for span in self._kept for end in span.ends)

    def feed(self, index: int, gray: Gray) -> None:
        if self._uses[index]:
            self._pictures[index] = gray
        self._measure_due(index)

    @cached_property
    def distance(self) -> float:
        """Of the scene, in the poses' unit."""
        sample = self._with_depth[np.unique(np.linspace(0, len(self._with_depth) - 1, 3).astype(int))]
        maps = [depth.z[depth.z > 0] for depth in map(self._depth_of, sample.tolist()) if depth]
        return float(np.median(np.concatenate(maps))) if sum(map(len, maps)) else np.inf

    @cached_property
    def links(self) -> Links:
        """Asked for once every picture has been fed."""
        self._measure_due(len(self.views))
        rows = np.array(self._rows).reshape(-1, 4)
        a, b = rows[:, :2].T.astype(int)
        is_gross = rows[:, 2] > BAD_ERROR
        links = Links(a, b, rows[:, 2], is_gross | (rows[:, 3] > 0), self._moves(a, b))
        # A bare floor, or a bus that fills the view, leaves a few spans unexplained in sound data.
        return links if links.mostly_bad else replace(links, is_bad=is_gross)

    def findings(self, with_causes: bool, fit_camera: bool) -> Iterator[Finding]:
        """A cause is looked for only `with_causes`, and the colour's own camera only with `fit_camera` too."""
        views, links = self.views, self.links
        accused = np.arange(len(views)) if links.mostly_bad else links.accused(views)
        if with_causes and (explained := self._flip() or self._lag() or (self._own_camera() if fit_camera else None)):
            yield explained
            accused = accused[~np.isin(views.frame[accused], explained.frames) | (explained.severity != "error")]
        if not len(accused):
            return
        place = "" if links.mostly_bad else f" at {name_frames(views.frame, accused)}"
        remedy = "Leave those frames out." if place else "Check that they are of one recording and in one order."
        message = (
            f"Colour disagrees with depth and poses{place}: these do not bring the pictures onto each other "
            f"(their dissimilarity is {np.median(links.errors[links.is_bad]):.2f}). {remedy}"
        )
        yield Finding("color-stretch" if place else "color-mismatch", "error", message, views.frame[accused].tolist())

    def sample(self) -> Sample | None:
        """Points with their depth, tracked across some spans, for a fit of the colour's own camera."""
        pairs, tracks = [], []
        for a, b in (span.ends for span in self._kept if self._moves(*span.ends)):
            if {a, b} <= self._pictures.keys() and (scene := self._scene((a, b))):
                z = scene.depth_seen_from(a)
                start, end = track_points(self._pictures[a], self._pictures[b], mask=z > 0, count=_CORNERS)
                points = np.column_stack([start, z[tuple(start[:, ::-1].T.astype(int))], end]).astype(np.float32)
                if len(points) >= _CORNERS / 5:
                    pairs.append((a, b))
                    tracks.append(points)
        return self.views.sample(np.array(pairs), tracks) if pairs else None

    def evidence(self, a: int, b: int, pictures: Mapping[int, Gray]) -> tuple[Float32s, Floats]:
        """Of a link: picture `a` on its depth, and each tile's error."""
        scene = self._scene((a, b))
        assert scene
        first, second = (scene.drape(pictures[index], index) for index in (a, b))
        errors, say = _native.compare_tiles(first, second).T
        tiles = np.where(say > _LEAST_TEXTURE, errors, np.nan).reshape(-1, -(-first.shape[1] // _native.TILE))
        return np.nan_to_num(first), tiles

    def _spans(self) -> Iterator[Span]:
        views = self.views
        if not views.is_ordered:
            yield from (
                Span(a, [b]) for a in self._with_depth.tolist() for b in views.nearest(a, _NEAREST_VIEWS).tolist()
            )
            return
        longest = int(np.clip(len(views) // 3, 1, SPAN_VIEWS))
        for run in np.split(np.arange(len(views)), np.flatnonzero(np.diff(views.run)) + 1):
            anchors, at = np.intersect1d(run, self._with_depth), 0
            while at < len(anchors) and (anchor := int(anchors[at])) < run[-1]:
                ahead = np.arange(anchor + 1, min(anchor + longest, run[-1]) + 1)
                is_near = np.maximum.accumulate(views.motion_rad(anchor, ahead, self.distance)) <= _SPAN_RAD
                reach = anchor + is_near.sum()
                # A span ends on the next anchor, so that no jump lies between two of them.
                last = max(int(np.searchsorted(anchors, reach, "right")) - 1, at + 1)
                end = min(anchors[last], anchor + 3 * SPAN_VIEWS) if last < len(anchors) else ahead[-1]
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
                    self._pictures.pop(used, None)

    def _measure(self, span: Span) -> None:
        pictures, (anchor, last) = self._pictures, span.ends
        if anchor not in pictures or not (scene := self._scene(span.ends)):
            return
        first = scene.drape(pictures[anchor], anchor)
        matches = {b: _match(first, scene.drape(pictures[b], b)) for b in span.others if b in pictures}
        for b in [b for b in matches if matches[b].static > BAD_ERROR and b != last]:
            # Something may have passed in front, and be gone by the span's end.
            around = [self._depth_of(near) for near in (b - 1, b, b + 1) if near in self._has_depth]
            matches[b] = scene.confirmed_by(around).match((anchor, b), pictures)
        is_unexplained, stored = False, matches.get(last, Match())
        if not np.isnan(stored.mean) and self._moves(anchor, last):
            # Walls and floors look alike in any recording. The poses must do better than no motion at all.
            unmoved = _match(first, scene.drape(pictures[last], anchor))
            is_unexplained = stored.static > max(UNEXPLAINED * unmoved.static, FAINT_ERROR)
            lagged = [scene.match(span.ends, pictures, lag).mean for lag in (-1, 1) if self.views.is_ordered]
            self._tested.append((span, is_unexplained, np.fmin.reduce([np.inf, *lagged]) / (stored.mean + 1e-6)))
        for b, (error, _) in matches.items():
            if not np.isnan(error):
                self._rows.append((anchor, b, error, is_unexplained))
        if stored.static > BAD_ERROR and last in self._has_depth:
            # The anchor's own picture may be the one at fault.
            for b in matches.keys() - {last}:
                if (error := scene.match((last, b), pictures).static) <= BAD_ERROR < matches[b].static:
                    self._rows.append((last, b, error, is_unexplained))

    def _scene(self, ends: tuple[int, int]) -> _Scene | None:
        depth, last = (self._depth_of(end) if end in self._has_depth else None for end in ends)
        return _Scene(depth, self.views).confirmed_by([last]) if depth else None

    def _moves(self, a: Ints | int, b: Ints | int) -> Bools:
        return self.views.motion_rad(a, b, self.distance) * self.views.camera(0).intrinsics[0] > LEAST_FLOW_PX

    def _flip(self) -> Finding | None:
        kept = spread([span for span in self._kept if self._moves(*span.ends)], _TRIED_SPANS)
        last = len(self.views) - 1
        rivals = {
            name: ({index: np.flip(gray, axes) for index, gray in self._pictures.items()}, 0)
            for name, axes in _FLIPS.items()
        }
        if not (self._best_rival(kept, self._pictures, rivals) or self.links.mostly_bad):
            return None
        # Under steady motion, a picture that is turned round moves as one of a reversed video does.
        backwards = self._read(sorted(last - index for index in self._pictures))
        rivals[_REVERSED] = {last - index: gray for index, gray in backwards.items()}, 0
        if not (found := self._best_rival(kept, self._pictures, rivals)):
            return None
        name, facts = found
        message = f"The pictures are {name}, against depth and poses: {facts}. Write them again the right way round."
        return Finding(
            "color-flipped", "error", message, self.views.frame.tolist(), None if name == _REVERSED else "convention"
        )

    def _lag(self) -> Finding | None:
        """Searched for where the pictures as stored fit no better than their neighbours."""
        if not (self.views.is_ordered and self._tested):
            return None
        is_suspect = np.array([is_unexplained or share < 1 for _, is_unexplained, share in self._tested])
        suspects = [self._tested[index][0] for index in amid(is_suspect, _LEAST_RUN)]
        lags, tried = range(-_MAX_LAG, _MAX_LAG + 1), spread(suspects, _TRIED_SPANS)
        wanted = {end + lag for span in tried for end in span.ends for lag in lags}
        pictures = self._read(sorted(index for index in wanted if 0 <= index < len(self.views))) if tried else {}
        if not (found := self._best_rival(tried, pictures, {lag: (pictures, lag) for lag in lags if lag})):
            return None
        (lag, facts), frame = found, self.views.frame
        late = np.unique([index for span in suspects for index in (span.anchor, *span.others)])
        is_whole = len(suspects) > 0.75 * len(self._tested)
        length, unit = abs(lag) * self.views.step[0], self.views.step[1]
        place = "" if is_whole else f" at {name_frames(frame, late)}"
        key = "lag_frames" if unit == "frames" else "time_offset_s"
        remedy = f"Add {-np.sign(lag) * length:.3g} to {key} under [colour] in a profile."
        amount = "1 frame" if (length, unit) == (1, "frames") else f"{length:.3g} {unit}"
        message = (
            f"Colour is {amount} {'late' if lag > 0 else 'early'} "
            f"against depth and poses{place}: {facts}. {remedy if is_whole else 'Leave those frames out.'}"
        )
        severity: Severity = "error" if length >= GROSS_LAG[unit] else "warning"
        return Finding("color-lag", severity, message, (frame if is_whole else frame[late]).tolist(), "lag")

    def _own_camera(self) -> Finding | None:
        if not (sample := self.sample()):
            return None
        fit = explain(sample, OWN_CAMERA)
        names = [name for name, change in fit.corrections.items() if name != "lag" and change.size >= GROSS_CHANGE]
        if not names or (fit.corrected.error or np.inf) > MENDED_PX:
            return None
        phrases = correction_phrases(fit, "colour")
        is_gross = self.links.is_bad.any() or max(fit.corrections[name].size for name in names) >= 2 * GROSS_CHANGE
        message = (
            f"Colour is not registered to the depth. At {'×'.join(map(str, sample.size))} pixels it shows "
            f"{', and '.join(phrases[name] for name in names)}: the error of tracked points falls from "
            f"{fit.stored.error:.2f} to {fit.corrected.error:.2f} px. "
            "Save its camera with `pyspatial diagnose --write`."
        )
        frames = self.views.frame.tolist()
        return Finding("wrong-color-camera", "error" if is_gross else "warning", message, frames, "color-camera")

    def _best_rival(
        self, spans: list[Span], stored: Mapping[int, Gray], rivals: Mapping[Key, tuple[Mapping[int, Gray], int]]
    ) -> tuple[Key, str] | None:
        """Of other pictures and their lag, those that fit half of the spans best, if they make the rest sound too."""
        scenes = [(scene, span.ends) for span in spans if (scene := self._scene(span.ends))]
        if len(scenes) < 2:
            return None

        def errors(part: slice, pictures: Mapping[int, Gray], lag: int = 0) -> Floats:
            return np.array([scene.match(ends, pictures, lag) for scene, ends in scenes[part]])

        found_on, held_out = slice(0, None, 2), slice(1, None, 2)
        usual = errors(found_on, stored)[:, 1] + 1e-6
        best = min(rivals, key=lambda key: np.nan_to_num(errors(found_on, *rivals[key])[:, 1] / usual, nan=1).mean())
        both = np.hstack([errors(held_out, stored), errors(held_out, *rivals[best])])
        if not len(both := both[~np.isnan(both).any(axis=1)]):
            return None
        _, before, static, after = both.T
        if np.median(after / (before + 1e-6)) > BETTER_FIT or np.median(static) > 2 * FAINT_ERROR:
            return None
        return best, f"their dissimilarity falls from {before.mean():.2f} to {after.mean():.2f} with that undone"


def _match(first: Float32s, second: Float32s) -> Match:
    tiles = _native.compare_tiles(first, second)
    errors, say = tiles[np.argsort(tiles[:, 0])].T
    total = np.cumsum(say)
    if total[-1] < _LEAST_TEXTURE * len(tiles):
        return Match()
    return Match(float(errors[np.searchsorted(total, total[-1] / 4)]), float(errors @ say / total[-1]))
