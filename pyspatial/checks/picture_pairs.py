"""What the comparisons of colour share: posed pictures, links between two of them, and which a bad link accuses."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pyspatial.cameras import Camera, Cameras
from pyspatial.diagnosis.calibration import Sample
from pyspatial.diagnosis.sampling import is_unordered, view_change_rad
from pyspatial.findings import Comparison, Finding
from pyspatial.geometry.time import usual_step
from pyspatial.schema import Bools, Float32s, Floats, Ints, Poses
from pyspatial.thresholds import LEAST_COVERAGE


@dataclass(frozen=True, eq=False)
class Views:
    """Pictures in the order in which they come, each with a pose and a camera."""

    frame: Ints
    world_from_cam: Poses
    cameras: Cameras
    ticks: Ints
    path: tuple[Ints, Poses]
    """The ticks of all stored poses, and this camera's pose at each."""
    run: Ints
    """Pictures with one number follow each other. A sample has gaps between its runs."""
    may_be_shuffled: bool = False
    """They are files, and not a video."""
    step: tuple[float, str] = (1.0, "frames")
    """From one to the next, in "frames" or in "s"."""

    def __len__(self) -> int:
        return len(self.frame)

    def camera(self, index: int) -> Camera:
        camera = self.cameras.at(index)
        assert camera
        return camera

    def motion_rad(self, a: Ints | int, b: Ints | int, distance: float) -> Floats:
        return view_change_rad(self.world_from_cam[a], self.world_from_cam[b], distance)

    def sample(self, pairs: Ints, tracks: Sequence[Float32s]) -> Sample:
        """For a fit of the calibration. Each pair's `tracks` are rows of `x y depth` in its first view, and `x y`."""
        camera, intrinsics = self.camera(pairs[0, 0]), self.cameras.intrinsics
        assert intrinsics is not None
        shuffled = [np.random.default_rng(0).permutation(rows) for rows in tracks]
        points, seen = ([rows[:, part].copy() for rows in shuffled] for part in (slice(3), slice(3, 5)))
        return Sample(
            *(points, seen, None, intrinsics[pairs], camera.size, self.ticks[pairs], *self.path),
            ticks_per_frame=usual_step(self.ticks),
            frame_length=self.step,
            model=camera.model,
            distortion=camera.distortion,
        )

    @cached_property
    def is_ordered(self) -> bool:
        return not (self.may_be_shuffled and is_unordered(self.world_from_cam))


@dataclass(frozen=True, eq=False)
class Links:
    """Pairs of views that were measured."""

    a: Ints
    b: Ints
    errors: Floats
    is_bad: Bools
    moves: Bools
    """The two views differ enough for wrong data to show."""

    @property
    def mostly_bad(self) -> bool:
        return bool(self.is_bad.sum() > (self.is_bad | self.moves).sum() / 2)

    def accused(self, views: Views) -> Ints:
        """The views that are in a bad link and in no good one, and in a sequence those that follow a jump."""
        is_good = self.moves & ~self.is_bad
        if is_good.any() and self.is_bad.any():  # Two wrong pictures that are close can half agree, and clear nothing.
            is_good &= self.errors <= max(2 * np.median(self.errors[is_good]), np.median(self.errors[self.is_bad]) / 5)
        state = np.zeros(len(views), np.int8)
        state[self.a[self.is_bad]] = state[self.b[self.is_bad]] = -1
        state[self.a[is_good]] = state[self.b[is_good]] = 1
        if views.is_ordered:
            state[self.b[self.is_bad & (state[self.a] > 0) & (state[self.b] > 0)]] = -1
            # A view that moved too little to tell goes with those around it.
            decided = np.flatnonzero(state)
            if len(decided):
                state = np.where(np.interp(np.arange(len(views)), decided, state[decided]) == -1, -1, state)
        return np.flatnonzero(state < 0)

    def comparison(
        self, streams: tuple[str, ...], unit: str, views: Views, findings: Iterable[Finding], why_none: str
    ) -> Comparison:
        """`why_none` says why views could not be linked."""
        coverage = len(np.union1d(self.a, self.b)) / max(len(views), 1)
        telling = self.errors[self.moves | self.is_bad]
        error = float(np.median(telling)) if len(telling) else None
        # Each view keeps the least error of the links that end in it, or else of those that start there.
        worst_first = np.argsort(-self.errors)
        ends = views.frame[np.r_[self.a[worst_first], self.b[worst_first]]].tolist()
        by_frame = dict(sorted(dict(zip(ends, np.tile(self.errors[worst_first], 2).tolist(), strict=True)).items()))
        if any(finding.severity == "error" for finding in findings):
            return Comparison(streams, "disagree", error, unit, coverage, None, by_frame)
        if coverage >= LEAST_COVERAGE and error is not None:
            return Comparison(streams, "agree", error, unit, coverage, None, by_frame)
        reason = why_none if coverage < LEAST_COVERAGE else "the camera barely moves, so almost any poses would fit"
        return Comparison(streams, "not-measured", None, None, coverage, reason, by_frame)
