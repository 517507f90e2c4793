"""Colour against poses, with no depth: how far tracked points lie from their epipolar curves."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pyspatial._native import Features, Pyramid
from pyspatial.checks.picture_pairs import Links, Views
from pyspatial.diagnosis.calibration import changes_of
from pyspatial.diagnosis.calibration_findings import calibration_findings
from pyspatial.diagnosis.corrections import (
    FROM_TRACKS,
    LENS,
    PINHOLE,
    explain,
    explained_track_error,
    is_worth_a_fit,
    unseen,
)
from pyspatial.diagnosis.sampling import nearest_views
from pyspatial.diagnosis.solver import State, measure
from pyspatial.diagnosis.tracking import Mask, corners, features, match_points, pyramid
from pyspatial.diagnosis.two_view import epipolar_errors, fit_motion
from pyspatial.findings import Finding, name_some
from pyspatial.geometry.poses import relative
from pyspatial.io.picture import Gray
from pyspatial.schema import Float32s, Floats, Ints
from pyspatial.spans import amid, name_frames, spread
from pyspatial.thresholds import (
    AMPLE_TRACKS,
    BROKEN_TRACK_PX,
    FAR_APART_DEG,
    FINEST_TRACK_PX,
    GROSS_FLOW_SHARE,
    GROSS_TRACK_RATIO,
    LEAST_FLOW_PX,
    LONE_EXCESS,
    LONE_RATIO,
    LOOSE_PAIRS,
    LOOSE_TRACK_RATIO,
    MAX_TURN_RAD,
    MIN_MATCHES,
    MISMATCHED_PX,
    SOUND_TRACK_PX,
)

SIDE_PX = 640
_CORNERS = 200
_KEY_FLOW_PX, _KEY_SPAN = 12, 8
"""Pictures are held against one key picture until its points have moved this far, or for this many; thrice that if they
hardly move."""
_FITTED_PAIRS = 24


class Pair(NamedTuple):
    """Two pictures' shared points. Errors are in pixels."""

    a: int
    b: int
    pixels: Float32s
    """(N, 4): `x y` in each."""
    flow: float
    error: float
    """The median, under the stored poses."""
    static_error: float
    """The lower quartile, which things that move leave alone."""
    free_error: float
    """The median, under the motion that fits best."""
    nearness: float
    """One over the points' distance, if the stored step is right."""

    @property
    def excess(self) -> float:
        """Above 1, the poses are grossly wrong."""
        limit = max(
            GROSS_TRACK_RATIO * self.free_error, SOUND_TRACK_PX, min(GROSS_FLOW_SHARE * self.flow, BROKEN_TRACK_PX)
        )
        return 2 * self.static_error / limit  # As the quartile of errors is about half their median.


@dataclass
class _Picture:
    index: int
    pyramid: Pyramid
    still: Callable[[int], Mask | None]

    @cached_property
    def corners(self) -> Float32s:
        return corners(self.pyramid, _CORNERS, mask=self.still(self.index))

    @cached_property
    def features(self) -> Features:
        return features(self.pyramid, mask=self.still(self.index))


class ColorAgainstPoses:
    """Is fed each view's picture in order. `still(index)` is true where nothing moves, if that is known."""

    streams, unit, why_none = ("color", "poses"), "px", "too few pictures share points with another"

    def __init__(self, views: Views, still: Callable[[int], Mask | None] = lambda _: None) -> None:
        self.views, self.pairs, self._still = views, list[Pair](), still
        self._key: _Picture | None = None
        self._previous: _Picture | None = None
        self._guesses: Float32s | None = None
        self._lost: list[int] = []
        self._alike: list[tuple[int, int]] = []
        self._features: dict[int, Features] = {}

    def feed(self, index: int, gray: Gray) -> None:
        picture, previous = _Picture(index, pyramid(gray), self._still), self._previous
        self._previous = picture
        if not self.views.is_ordered:
            self._features[index] = picture.features
        if not (previous and self._key and self.views.run[previous.index] == self.views.run[index]):
            self._key, self._guesses = picture, None
            return
        pair = self._track(self._key, picture)
        if _is_doubtful(pair) and self._key is not previous:
            self._key, self._guesses = previous, None
            pair = self._track(previous, picture)
        if _is_doubtful(pair) and self.views.is_ordered:
            matched = self._measure(previous.index, index, np.hstack(match_points(previous.features, picture.features)))
            pair = min(filter(None, (pair, matched)), key=lambda each: each.error, default=None)
        if pair:
            was_sound = not self.pairs or self.pairs[-1].excess <= 1
            self.pairs.append(pair)
            if pair.excess > 1 and was_sound:  # This picture alone may be at fault, so it does not become the key.
                self._guesses = None
                return
        elif min(len(previous.corners), len(picture.corners)) >= AMPLE_TRACKS:
            self._lost.append(index)
        span = _KEY_SPAN * (3 if pair and pair.flow < 2 * LEAST_FLOW_PX else 1)
        if not pair or pair.flow > _KEY_FLOW_PX or len(pair.pixels) < AMPLE_TRACKS or index - pair.a >= span:
            self._key, self._guesses = picture, None

    @cached_property
    def links(self) -> Links:
        """Asked for once every picture has been fed."""
        nearest = ((b, a) for b in self._features for a in nearest_views(self.views.world_from_cam, b))
        for a, b in sorted({(min(both), max(both)) for both in nearest if both[1] in self._features}):
            if pair := self._measure(a, b, np.hstack(match_points(self._features[a], self._features[b]))):
                self.pairs.append(pair)
        self._alike = [pair[:2] for pair in self._look_alikes(self.pairs)]
        self.pairs = [pair for pair in self.pairs if pair[:2] not in self._alike]
        first, second, errors, excess, flow = map(self._column, ("a", "b", "error", "excess", "flow"))
        links = Links(first.astype(int), second.astype(int), errors, excess > 1, flow > LEAST_FLOW_PX)
        if links.mostly_bad or not links.is_bad.any():
            return links
        stands_out = (excess > LONE_EXCESS) | (errors > LONE_RATIO * np.median(errors))
        return replace(links, is_bad=links.is_bad & stands_out)

    @property
    def distance(self) -> float:
        """Of the scene, in the poses' unit, or infinite if nothing shows it."""
        nearness = self._column("nearness")[self.links.moves & ~self.links.is_bad]
        return 1 / float(np.median(nearness)) if len(nearness) and np.median(nearness) > 0 else np.inf

    def findings(self, with_causes: bool) -> Iterator[Finding]:
        """A cause is looked for only `with_causes`."""
        views, links, free = self.views, self.links, self._column("free_error")

        def facts(chosen: Ints) -> str:
            return (
                f"tracked points lie {np.median(links.errors[chosen]):.2f} px from their epipolar lines, against "
                f"{np.median(free[chosen]):.2f} px under freely fitted motion"
            )

        yield from self._cuts()
        if self._alike:
            names = name_some([f"{views.frame[a]} and {views.frame[b]}" for a, b in self._alike])
            message = (
                f"Frames {names} look alike, but their poses face over {FAR_APART_DEG:.0f}° apart. Either "
                "the scene is symmetric, or the reconstruction is folded there. Look at those pictures."
            )
            yield Finding("look-alike-views", "warning", message, views.frame[np.unique(self._alike)].tolist())
        causes = list(self._causes()) if with_causes else []
        yield from causes
        if any(cause.severity == "error" for cause in causes):
            return
        if links.mostly_bad:
            message = (
                f"Colour and poses disagree: {facts(np.flatnonzero(links.is_bad))}. Check that they are of one "
                "recording and in one order, or run `pyspatial diagnose` to search for the poses' convention."
            )
            yield Finding("color-mismatch", "error", message, views.frame.tolist())
        elif len(accused := links.accused(views)):
            message = (
                f"Colour and poses disagree at {name_frames(views.frame, accused)}: "
                f"{facts(np.flatnonzero(links.is_bad))}. Leave those frames out, or estimate their poses again."
            )
            yield Finding("color-stretch", "error", message, views.frame[accused].tolist())
        elif not causes and self._is_unexplained():
            message = (
                f"Colour and poses disagree: {facts(np.flatnonzero(links.moves))}. Check the intrinsics, and that the "
                "poses are the camera's own and of these pictures."
            )
            yield Finding("color-mismatch", "error", message, views.frame.tolist())
        elif not causes and len(loose := self._loose_links()):
            ends = np.unique(links.b[loose])
            message = (
                f"The poses follow the pictures only loosely at {name_frames(views.frame, ends)}: {facts(loose)}. "
                "Bundle adjustment would tighten them."
            )
            yield Finding("loose-poses", "warning", message, views.frame[ends].tolist())

    def _loose_links(self) -> Ints:
        """Those in a stretch that a free fit suits far better."""
        excess = self.links.errors / np.maximum(self._column("free_error"), FINEST_TRACK_PX)
        moving = np.flatnonzero(self.links.moves)
        return moving[amid(excess[moving] > LOOSE_TRACK_RATIO, LOOSE_PAIRS)]

    def _is_unexplained(self) -> bool:
        """Loose in most pairs, and by more than `diagnose` accepts, though no one pair may be gross."""
        moves = self.links.moves
        if len(self._loose_links()) <= moves.sum() / 2:
            return False
        limit = explained_track_error(self._column("flow")[moves], self.views.camera(0).size, GROSS_FLOW_SHARE)
        return bool(np.median(self.links.errors[moves]) > limit)

    def evidence(self, link: int) -> tuple[Floats, Floats]:
        """A link's points as rows of `x y` in each picture, and the error of each."""
        a, b, pixels = self.pairs[link][:3]
        rays_a, rays_b = self._rays(a, b, pixels)
        errors = epipolar_errors(rays_a, rays_b, relative(*self.views.world_from_cam[[b, a]]))
        return pixels.astype(np.float64), errors * self.views.camera(b).intrinsics[0]

    def unseen(self) -> list[str]:
        """The intrinsics that these tracks do not vouch for."""
        return unseen(self._stored, LENS) if self._stored else list(LENS)

    @cached_property
    def _stored(self) -> State | None:
        """Pairs from all over the sequence, under the stored calibration."""
        poses, links = self.views.world_from_cam, self.links
        has_baseline = (poses[links.a, :3] != poses[links.b, :3]).any(axis=1)
        moving = [self.pairs[link] for link in np.flatnonzero(links.moves & has_baseline)]
        if not (pairs := sorted(spread(moving, _FITTED_PAIRS), key=lambda pair: pair[:2])):
            return None
        tracks = [np.insert(pair.pixels, 2, 0, axis=1) for pair in pairs]
        return measure(self.views.sample(np.array([pair[:2] for pair in pairs]), tracks), changes_of())

    def _causes(self) -> Iterator[Finding]:
        # Some mixture of corrections fits a few pairs of any poses.
        if not (stored := self._stored) or (self.links.mostly_bad and len(stored.costs) < _FITTED_PAIRS / 2):
            return
        off = np.union1d(self._loose_links(), np.flatnonzero(self.links.is_bad))
        # A wrong lens or mount can leave every pair within what real poses stray by.
        if not (len(off) or is_worth_a_fit(stored, [*PINHOLE, "mount_rotation"])):
            return
        explanation, frame = explain(stored.sample, FROM_TRACKS), self.views.frame
        # From grossly wrong poses, that fit finds neither the truth nor how well free motion does.
        left_px = (explanation.varying or explanation.corrected).error or np.inf
        free_px = max(np.median(self._column("free_error")[self.links.moves]), FINEST_TRACK_PX)
        is_gross = self.links.mostly_bad if explanation.is_miscalibrated else self.links.is_bad.any()
        if is_gross and left_px > LOOSE_TRACK_RATIO * free_px:
            return
        if explanation.varying and len(off):
            frame = np.unique(frame[self.links.b[off]])
        found = calibration_findings(explanation)
        yield from (
            replace(finding, frames=frame.tolist())
            for finding in found
            if finding.cause or explanation.is_miscalibrated
        )

    def _look_alikes(self, pairs: list[Pair]) -> list[Pair]:
        """Photographs from opposite sides of a symmetric thing match too. Each must agree with another picture."""
        cleared = {end for pair in pairs if pair.excess < 1 and pair.flow > LEAST_FLOW_PX for end in pair[:2]}
        suspects = [pair for pair in pairs if self.views.may_be_shuffled and pair.excess > 1 and {*pair[:2]} <= cleared]
        return [pair for pair in suspects if self.views.motion_rad(pair.a, pair.b, np.inf) > np.radians(FAR_APART_DEG)]

    def _cuts(self) -> Iterator[Finding]:
        """A picture that shares nothing with the one before, between pictures that track well."""
        ample = [pair.b for pair in self.pairs if len(pair.pixels) >= AMPLE_TRACKS]
        lost = np.array(self._lost if self.views.is_ordered else [], int)
        cuts = lost[np.isin(lost - 1, ample) & np.isin(lost + 1, ample)]
        before, at, after = (self.views.motion_rad(cuts + step - 1, cuts + step, self.distance) for step in (-1, 0, 1))
        goes_on = at <= 2 * np.maximum(before, after)
        if len(frames := cuts[goes_on & (at < MAX_TURN_RAD)]):  # Across a wider step, true views fail to match too.
            message = (
                f"The pictures cut to another view at {name_frames(self.views.frame, frames)}, while the poses go "
                "smoothly on. Split the sequence there, and estimate each part's poses."
            )
            yield Finding("cut", "error", message, self.views.frame[frames].tolist())
        if len(frames := cuts[~goes_on]):
            message = (
                f"Pictures and poses both jump at {name_frames(self.views.frame, frames)}, so nothing shows that the "
                "two sides share a world. Split the sequence there."
            )
            yield Finding("cut", "warning", message, self.views.frame[frames].tolist())
        if len(alone := np.setdiff1d(lost, np.r_[self.links.a, self.links.b])):
            message = (
                f"No other picture shares enough points with {name_frames(self.views.frame, alone)} to test the poses "
                "there. Look for blur, a flash, or pictures of another recording."
            )
            yield Finding("no-overlap", "warning", message, self.views.frame[alone].tolist())

    def _track(self, key: _Picture, picture: _Picture) -> Pair | None:
        start = key.corners
        end = key.pyramid.follow(picture.pyramid, start, start if self._guesses is None else self._guesses)
        found = ~np.isnan(end[:, :1])
        self._guesses = np.where(found, end, start)
        return self._measure(key.index, picture.index, np.hstack([start, end])[found[:, 0]])

    def _measure(self, a: int, b: int, pixels: Float32s | Floats) -> Pair | None:
        rays = self._rays(a, b, pixels)
        seen = ~np.isnan(rays).any(axis=(0, 2))
        if seen.sum() < MIN_MATCHES:
            return None
        (rays_a, rays_b), pixels, focal = (
            rays[:, seen],
            pixels[seen].astype(np.float32),
            self.views.camera(b).intrinsics[0],
        )
        b_from_a = relative(*self.views.world_from_cam[[b, a]])
        free = fit_motion(rays_a, rays_b, b_from_a)
        # What a motion's turn alone leaves is the parallax.
        errors = np.sort(
            [epipolar_errors(rays_a, rays_b, each) for each in (b_from_a, free, free * np.r_[0, 0, 0, 1, 1, 1, 1])]
        )
        error, free_error, parallax = (focal * errors[:, len(pixels) // 2]).tolist()
        if min(error, free_error) > MISMATCHED_PX:
            return None
        flow = float(np.sort(np.hypot(*(pixels[:, 2:] - pixels[:, :2]).T))[len(pixels) // 2])
        nearness = parallax / focal / (float(np.linalg.norm(b_from_a[:3])) or np.inf)
        return Pair(a, b, pixels, flow, error, focal * errors[0, len(pixels) // 4], min(error, free_error), nearness)

    def _rays(self, a: int, b: int, pixels: Float32s | Floats) -> Floats:
        return np.stack([self.views.camera(a).unproject(pixels[:, :2]), self.views.camera(b).unproject(pixels[:, 2:])])

    def _column(self, name: str) -> Floats:
        return np.array([getattr(pair, name) for pair in self.pairs], float)


def _is_doubtful(pair: Pair | None) -> bool:
    """On a repeated pattern, a few points can all slip alike."""
    return pair is None or (pair.excess > 1 and len(pair.pixels) < _CORNERS / 2)
