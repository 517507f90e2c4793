"""What the evidence proves. It rests on margins between hypotheses, as no error threshold parts right from wrong."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pyspatial.diagnosis.best_hypothesis import Attempt
from pyspatial.diagnosis.diagnosis import Verdict
from pyspatial.diagnosis.evidence import Fit
from pyspatial.diagnosis.hypothesis import USUAL_SCALES, Hypothesis
from pyspatial.geometry.conventions import StoredPoses
from pyspatial.geometry.poses import pose_to_matrix, relative
from pyspatial.thresholds import CLEAR_GAIN, ODD_MARGIN, SCALE_RESOLUTION, VAGUE_FOCAL


@dataclass(frozen=True)
class Judgement:
    best: Attempt
    ties: list[Fit]
    """Other hypotheses that fit as well."""
    runners_up: list[Fit]
    """The nearest that clearly fit worse."""
    unshown: Sequence[str]
    """The continuous quantities that the motion leaves in doubt."""

    @property
    def verdict(self) -> Verdict:
        if not (self.best.is_explained or self.best.is_still):
            return "inconsistent"
        return "resolved" if self.best.is_explained and not (self.ties or self.unshown) else "ambiguous"

    def settles(self, earlier: "Judgement") -> bool:
        """Whether this, from more evidence, narrows an earlier judgement without contradicting it."""
        hypothesis = self.best.hypothesis
        tied = [(fit.hypothesis.convention, fit.hypothesis.kind) for fit in (earlier.best.fit, *earlier.ties)]
        is_narrower = len(self.ties) <= len(earlier.ties) and (hypothesis.convention, hypothesis.kind) in tied
        return self.best.is_explained and (is_narrower or not earlier.best.is_explained)


def judge(best: Attempt, stored: StoredPoses, doubts_scale: bool = False) -> Judgement:
    """Hold an attempt against all other conventions, under its calibration."""
    evidence, fit, hypothesis = best.corrected, best.fit, best.fit.hypothesis
    ties, runners_up = list[Fit](), list[Fit]()
    for other in sorted(best.rivals, key=lambda other: other.hypothesis.strangeness):
        if evidence.beats(fit, other, _margin(hypothesis, other.hypothesis)):
            runners_up.append(other)
        elif not any(_is_same(stored, other.hypothesis, known.hypothesis) for known in (fit, *ties)):
            ties.append(other)
    return Judgement(best, ties, sorted(runners_up, key=lambda other: -other.gain)[:3], _unshown(best, doubts_scale))


def gives_same_cameras(stored: StoredPoses, first: Hypothesis, second: Hypothesis) -> bool:
    """But for the choice of a world frame."""
    tracked = np.flatnonzero(~np.isnan(stored.translation[:, 0]))
    sample = stored.select(tracked[:: -(-len(tracked) // 256)])
    poses = [hypothesis.convention.to_world_from_cam(sample) for hypothesis in (first, second)]
    a, b = (pose_to_matrix(relative(path[0], path)) for path in poses)
    extent = np.abs(a[:, :3, 3]).max() + np.abs(sample.translation).max() * 1e-6
    return np.allclose(a[:, :3, :3], b[:, :3, :3], 0, 1e-5) and np.allclose(a[:, :3, 3], b[:, :3, 3], 0, 1e-5 * extent)


def _unshown(best: Attempt, doubts_scale: bool) -> list[str]:
    evidence, fit, hypothesis = best.corrected, best.fit, best.fit.hypothesis
    unshown = list(best.explanation.suspects)
    scales = (replace(hypothesis, scale=hypothesis.scale * SCALE_RESOLUTION**power) for power in (-1, 1))
    if doubts_scale or (hypothesis.kind and not all(evidence.beats(fit, evidence.fit(other)) for other in scales)):
        unshown.append("depth_scale")
    if "focal" in best.explanation.unknown and best.explanation.corrections["focal"].sigma[0] > VAGUE_FOCAL:
        unshown.append("focal")
    return unshown


def _is_same(stored: StoredPoses, first: Hypothesis, second: Hypothesis) -> bool:
    """OpenCV's and OpenGL's axes can give the same cameras, in worlds of which one is upside down. That is a tie."""
    has_other_axes = first.is_usual and first.family == second.family
    return first.kind == second.kind and not has_other_axes and gives_same_cameras(stored, first, second)


def _margin(leader: Hypothesis, other: Hypothesis) -> float:
    def oddities(hypothesis: Hypothesis) -> int:
        return hypothesis.strangeness[0] + (hypothesis.scale not in USUAL_SCALES)

    return ODD_MARGIN if oddities(leader) > oddities(other) else CLEAR_GAIN
