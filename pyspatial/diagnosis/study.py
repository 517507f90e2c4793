"""Gathering evidence on a dataset, from its depth or else its pictures, and finding what explains it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pyspatial.diagnosis.best_hypothesis import Attempt, best_attempt
from pyspatial.diagnosis.calibration import SLOTS, changes_of
from pyspatial.diagnosis.corrections import Explanation, free_fit
from pyspatial.diagnosis.depth_evidence import (
    MapPair,
    choose_pairs,
    depth_evidence,
    read_values,
    scene_test,
    wider_pairs,
)
from pyspatial.diagnosis.evidence import Evidence
from pyspatial.diagnosis.hypothesis import Hypothesis
from pyspatial.diagnosis.search import best_scale
from pyspatial.diagnosis.solver import measure, solve
from pyspatial.diagnosis.special_values import SpecialValues, find_special_values
from pyspatial.diagnosis.verdict import Judgement, judge
from pyspatial.errors import InputError
from pyspatial.findings import Finding
from pyspatial.formats.posed.dataset import read_dataset
from pyspatial.model.dataset import Dataset
from pyspatial.model.profile import DepthSpec, IntrinsicsSpec, Profile
from pyspatial.thresholds import CLEAR_GAIN, DECISIVE_GAIN

_Z_BUFFER_TOPS = (1.0, 2.0**16 - 1, 2.0**24 - 1)
_GUESSED_FOCAL = 0.8
"""Where the search for a focal length starts, as a share of the longer side: a view 64° wide."""


@dataclass(frozen=True, eq=False)
class Study:
    """What a sample of a dataset has shown."""

    dataset: Dataset
    """With the sign and offset that its depth was found to have."""
    declared: Profile
    best: Attempt | None = None
    """None where there was nothing to measure."""
    special_values: SpecialValues | None = None
    pairs: Sequence[MapPair] = ()
    color_camera: Explanation | None = None
    """Where colour has another camera or clock than the depth's."""
    color_findings: Sequence[Finding] = ()
    is_camera_guessed: bool = False
    """The dataset's intrinsics are only where the search began."""

    @property
    def has_camera(self) -> bool:
        """Whether the intrinsics were given, or else measured."""
        judgement = self.judgement
        is_measured = judgement is not None and judgement.best.is_explained and "focal" not in judgement.unshown
        return is_measured or not self.is_camera_guessed

    @cached_property
    def judgement(self) -> Judgement | None:
        return judge(self.best, self.dataset.stored_poses, bool(self.doubted_scale)) if self.best else None

    @cached_property
    def wider(self) -> Attempt | None:
        """The best attempt, on the longest baselines that still overlap."""
        if not (self.best and self.special_values):
            return None
        dataset, best, sample = self.dataset, self.best, self.best.explanation.stored.sample
        # With its lag, so that no partner lies past the end of the poses, where it would count against that lag.
        ticks = dataset.ticks + round(best.explanation.changes[SLOTS["lag"].start] * sample.ticks_per_frame)
        poses = dataset.timeline.poses_at(best.hypothesis.convention.to_world_from_cam(dataset.stored_poses), ticks)
        wider = wider_pairs(dataset, list(self.pairs), poses, sample.distance)
        # The nearer pairs would only water these down.
        widest = {pair.frames[0]: pair for pair in (*self.pairs, *wider)}
        evidence = _evidence(dataset, list(widest.values()), self.special_values) if wider else None
        return replace(best, evidence=evidence) if evidence else None

    @cached_property
    def doubted_scale(self) -> float | None:
        """Where near pairs hardly show the scale: the depth's distances over the poses' in wide pairs, if not 1.

        Estimated poses stray over a wide pair, so that is no ground to change either.
        """
        best = self.best
        if not (best and best.is_explained and best.explanation.unseen(["depth_scale"]) and self.wider):
            return None
        stored = measure(self.wider.corrected.under(self.wider.fit.hypothesis), changes_of())
        scaled = solve(stored, ["depth_scale"])
        gain = stored.cost - scaled.cost
        is_clear = gain > max(CLEAR_GAIN, (scaled.cost - free_fit(scaled).cost) / 2)
        return float(np.exp(scaled.changes[0, SLOTS["depth_scale"].start])) if is_clear else None


def declared_hypothesis(dataset: Dataset, spec: DepthSpec | None = None) -> Hypothesis:
    spec, convention = spec or dataset.profile.depth, replace(dataset.convention, cam_from_body=None)
    return Hypothesis(convention, spec.kind, abs(spec.scale)) if dataset.depth_stream else Hypothesis(convention)


def study_profile(profile: Profile, is_declared: bool) -> Study:
    """`is_declared` says that the profile's conventions were meant, and are no mere defaults."""
    dataset, unknown = _with_some_intrinsics(profile)
    return replace(_study(dataset, is_declared, unknown), is_camera_guessed=bool(unknown), declared=profile)


def _study(dataset: Dataset, is_declared: bool, unknown: Sequence[str]) -> Study:
    if (depth := dataset.depth_stream) is None:
        return study_pictures(dataset, is_declared, unknown)
    if not len(dataset):
        raise InputError(
            f"{depth.store.place(0)}: none of the {len(depth.store):,} depth maps has a pose. "
            "Their names must hold the poses' frame numbers or times, or there must be one map for each pose.",
            "unpaired-depth",
        )
    if dataset.size == (0, 0):
        dataset.depth(0)  # No map can be read, and this says why.
    study = study_depth(dataset, is_declared, unknown)
    if study.judgement and study.judgement.verdict == "ambiguous":
        wider = _study_wider_pairs(study, is_declared, unknown)
        return wider if wider.judgement and wider.judgement.settles(study.judgement) else study
    return study


def study_depth(dataset: Dataset, is_declared: bool = True, unknown: Sequence[str] = ()) -> Study:
    """Under the profile's sign and offset; and if that explains nothing, under those that the values suggest."""
    study = _study_pairs(dataset, choose_pairs(dataset), is_declared, unknown)
    for spec in () if study.best and study.best.is_explained and study.best.is_settled else _encodings(dataset):
        other = replace(dataset, profile=replace(dataset.profile, depth=spec))
        found = _study_pairs(other, choose_pairs(other), False, [*unknown, *["depth_offset"] * bool(spec.offset)])
        if found.best and (found.best.is_explained or not study.best):
            return replace(found, declared=dataset.profile)
    return study


def _study_pairs(dataset: Dataset, pairs: list[MapPair], is_declared: bool, unknown: Sequence[str]) -> Study:
    special = find_special_values(pairs, dataset.profile.depth.invalid) if pairs else None
    if special is None or (evidence := _evidence(dataset, pairs, special)) is None:
        return Study(dataset, dataset.profile)
    best = best_attempt(evidence, declared_hypothesis(dataset) if is_declared else None, unknown)
    return Study(dataset, dataset.profile, best, special, pairs)


def _evidence(dataset: Dataset, pairs: list[MapPair], special: SpecialValues) -> Evidence | None:
    spec = dataset.profile.depth
    # Limits that leave nothing were meant for another unit.
    has_scene = any(scene_test(spec)(pair.coarse_a).any() for pair in pairs)
    is_scene = scene_test(special.stored_spec(), spec if has_scene else replace(spec, near=0.0, far=np.inf))
    return depth_evidence(dataset, pairs, is_scene)


def _study_wider_pairs(study: Study, is_declared: bool, unknown: Sequence[str]) -> Study:
    """Poses drift over a wide pair, so they are fitted anew only if they clearly speak against the near ones."""
    if (again := study.wider) is None:
        return study
    rescaled = again.corrected.fit(best_scale(again.corrected, again.fit.hypothesis, widely=True))
    if again.is_outdone or not again.is_explained or again.corrected.beats(rescaled, again.fit, DECISIVE_GAIN):
        again = best_attempt(again.evidence, declared_hypothesis(study.dataset) if is_declared else None, unknown)
    return replace(study, best=again)


def _encodings(dataset: Dataset) -> Iterator[DepthSpec]:
    """Negative Z, or a z-buffer, whose values crowd just under the largest that it can hold."""
    spec, maps = dataset.profile.depth, read_values(dataset, range(0, len(dataset.files), len(dataset.files) // 3 + 1))
    values = np.concatenate([[], *(z[::8, ::8].ravel() for z in maps.values())])
    if spec.scale < 0 or spec.offset or not len(values := values[np.isfinite(values) & (values != 0)]):
        return
    if values.max() < 0:
        yield replace(spec, scale=-spec.scale)
    for top in _Z_BUFFER_TOPS:
        if top / 2 < np.median(values) and values.max() <= top:
            yield replace(spec, kind="inverse", scale=-1.0, offset=top, invalid=[top], near=0.0, far=np.inf)


def study_pictures(dataset: Dataset, is_declared: bool = True, unknown: Sequence[str] = ()) -> Study:
    from pyspatial.diagnosis.track_evidence import track_evidence

    if dataset.color_stream is None:
        raise InputError(
            f"{dataset.root}: has neither depth nor pictures to hold the poses against. Give --depth or --video.",
            "missing-file",
        )
    if (evidence := track_evidence(dataset)) is None:
        return Study(dataset, dataset.profile)
    return Study(
        dataset, dataset.profile, best_attempt(evidence, declared_hypothesis(dataset) if is_declared else None, unknown)
    )


def _with_some_intrinsics(profile: Profile) -> tuple[Dataset, list[str]]:
    """Where none are stored: a guess that has the principal point in the middle, and what must then be measured."""
    try:
        if (dataset := read_dataset(profile)).trajectory.cameras.intrinsics is not None:
            return dataset, []
    except InputError as error:
        if error.code != "no-intrinsics":
            raise
    width, height = read_dataset(replace(profile, intrinsics=IntrinsicsSpec([1, 1, 0.5, 0.5], fractions=True))).size
    focal = _GUESSED_FOCAL * max(width, height, 1)
    guess = replace(profile.intrinsics, values=[focal, focal, (width - 1) / 2, (height - 1) / 2], fractions=False)
    return read_dataset(replace(profile, intrinsics=guess)), ["focal"]
