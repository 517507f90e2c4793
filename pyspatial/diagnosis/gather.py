"""Gathering evidence on a profile's data, from its depth or else its pictures, and judging it."""

from dataclasses import dataclass, replace

import numpy as np

from pyspatial.diagnosis.depth_evidence import choose_pairs, depth_evidence, scene_test, wider_pairs
from pyspatial.diagnosis.special_values import SpecialValues, find_special_values
from pyspatial.diagnosis.track_evidence import Pictures, track_evidence
from pyspatial.diagnosis.verdict import Judgement, judge
from pyspatial.errors import DataError, InputError
from pyspatial.formats.profiles.dataset import read_dataset
from pyspatial.io.depth_maps import DepthFiles
from pyspatial.io.picture import Gray
from pyspatial.model.dataset import Dataset
from pyspatial.model.profile import DepthSpec, Profile
from pyspatial.model.stream import Stream


@dataclass(frozen=True)
class Examination:
    profile: Profile
    dataset: Dataset
    lag_unit: str
    pairs: int
    judgement: Judgement | None
    """None where there was nothing to measure."""
    special_values: SpecialValues | None = None
    """None where the evidence is pictures."""


def inquire(profile: Profile) -> Examination:
    dataset = read_dataset(profile)
    return _from_depth(dataset, depth) if (depth := dataset.depth_stream) else _from_pictures(profile)


def _from_depth(dataset: Dataset, depth: Stream[DepthFiles]) -> Examination:
    if not len(dataset):
        raise InputError(
            f"{depth.store.place(0)}: none of the {len(depth.store):,} depth maps has a pose. "
            "Their names must hold the poses' frame numbers or times, or there must be one map for each pose.",
            "unpaired-depth",
        )
    if dataset.size == (0, 0):
        dataset.depth(0)  # No map can be read, and this says why.
    inquiry = Examination(dataset.profile, dataset, dataset.timeline.unit, 0, None)
    if not (pairs := choose_pairs(dataset)):
        return inquiry
    if not any((pair.map_b > 0).any() for pair in pairs) and any((pair.map_b < 0).any() for pair in pairs):
        raise DataError(
            f"{dataset.files.place(pairs[0].frames[1])}: its depth is negative, as OpenGL's view-space Z is, and so "
            "is that of the other maps. Save them with the sign turned.",
            "negative-depth",
        )
    special = find_special_values(pairs, dataset.profile.depth.invalid)
    is_scene = scene_test(special.stored_spec())
    if (evidence := depth_evidence(dataset, pairs, is_scene)) is None:
        return inquiry
    judgement = judge(evidence, dataset.stored_poses, has_depth=True)
    if judgement.verdict == "ambiguous" and (wider := wider_pairs(dataset, pairs, judgement.best.reading)):
        # Each anchor's last pair is its widest so far. The nearer ones would only water the new ones down.
        widest = {pair.frames[0]: pair for pair in pairs}
        more = depth_evidence(dataset, [*widest.values(), *wider], is_scene)
        lag = judgement.best.reading.lag if judgement.is_explained else None
        if more and (second := judge(more, dataset.stored_poses, has_depth=True, known_lag=lag)).settles(judgement):
            evidence, judgement = more, second
    return replace(inquiry, pairs=len(evidence.pairs), judgement=judgement, special_values=special)


def _from_pictures(profile: Profile) -> Examination:
    dataset = read_dataset(replace(profile, depth=DepthSpec()))
    if (cameras := dataset.trajectory.cameras).intrinsics is None:
        raise InputError(f"{profile.root}: holds no intrinsics. Give --intrinsics fx,fy,cx,cy.", "no-intrinsics")
    if (stream := dataset.color_stream) is None:
        raise InputError(
            f"{profile.root}: has neither depth nor pictures to hold the poses against. Give --depth or --video.",
            "missing-file",
        )
    store, stored = stream.store, dataset.stored_poses

    def gray(frame: int, size: tuple[int, int]) -> Gray:
        row = int(np.searchsorted(stream.frame, frame))
        if (picture := next(store.gray([row], size)).value) is None:
            raise InputError(f"{store.place(row)}: cannot be decoded. Restore it from its source.", "unreadable")
        return picture

    pictures = Pictures(gray, store.size, stream.frame, stream.frame[store.keyframes])
    evidence = track_evidence(pictures, stored, dataset.timeline, np.asarray(cameras.resized(store.size).intrinsics))
    judgement = judge(evidence, stored, has_depth=False) if evidence else None
    return Examination(profile, dataset, dataset.timeline.unit, len(evidence.pairs) if evidence else 0, judgement)
