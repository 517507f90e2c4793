"""Gathering evidence on a profile's data, from its depth or else its pictures, and judging it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pyspatial.diagnosis.depth_evidence import choose_pairs, depth_evidence, scene_test, wider_pairs
from pyspatial.diagnosis.special_values import SpecialValues, find_special_values
from pyspatial.diagnosis.track_evidence import Pictures, track_evidence
from pyspatial.diagnosis.verdict import Judgement, judge
from pyspatial.errors import DataError, InputError
from pyspatial.formats.frame_files import name_numbers
from pyspatial.formats.profile_poses import StoredCamera, read_stored_camera
from pyspatial.model.dataset import Dataset
from pyspatial.model.profile import DepthSpec, Profile
from pyspatial.model.timeline import TICKS_PER_FRAME, Timeline, make_timeline


@dataclass(frozen=True)
class Examination:
    profile: Profile
    camera: StoredCamera
    lag_unit: str
    pairs: int
    judgement: Judgement | None
    """None where there was nothing to measure."""
    special_values: SpecialValues | None = None
    """None where the evidence is pictures."""


def inquire(profile: Profile, camera: StoredCamera | None = None) -> Examination:
    dataset = Dataset(profile, camera or read_stored_camera(profile))
    return _from_depth(dataset) if len(dataset.placed.files) else _from_pictures(profile, dataset.camera)


def _from_depth(dataset: Dataset) -> Examination:
    if not len(dataset):
        raise InputError(
            f"{dataset.placed.files.place(0)}: none of the {len(dataset.placed.files):,} depth maps has a pose. "
            "Their names must hold the poses' frame numbers or times, or there must be one map for each pose.",
            "unpaired-depth",
        )
    if dataset.size == (0, 0):
        dataset.depth(0)  # No map can be read, and this says why.
    inquiry = Examination(dataset.profile, dataset.camera, dataset.timeline.unit, 0, None)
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
    judgement = judge(evidence, dataset.camera.poses, has_depth=True)
    if judgement.verdict == "ambiguous" and (wider := wider_pairs(dataset, pairs, judgement.best.reading)):
        # Each anchor's last pair is its widest so far. The nearer ones would only water the new ones down.
        widest = {pair.frames[0]: pair for pair in pairs}
        more = depth_evidence(dataset, [*widest.values(), *wider], is_scene)
        lag = judgement.best.reading.lag if judgement.is_explained else None
        if more and (second := judge(more, dataset.camera.poses, has_depth=True, known_lag=lag)).settles(judgement):
            evidence, judgement = more, second
    return replace(inquiry, pairs=len(evidence.pairs), judgement=judgement, special_values=special)


def _from_pictures(profile: Profile, camera: StoredCamera) -> Examination:
    if camera.intrinsics is None:
        raise InputError(f"{profile.root}: holds no intrinsics. Give --intrinsics fx,fy,cx,cy.", "no-intrinsics")
    timeline = make_timeline(replace(profile, depth=DepthSpec()), camera.poses)
    with _open_pictures(profile, timeline) as pictures:
        intrinsics = camera.intrinsics.for_pictures(pictures.size)
        evidence = track_evidence(pictures, camera.poses, timeline, intrinsics)
    judgement = judge(evidence, camera.poses, has_depth=False) if evidence else None
    return Examination(profile, camera, timeline.unit, len(evidence.pairs) if evidence else 0, judgement)


@contextmanager
def _open_pictures(profile: Profile, timeline: Timeline) -> Iterator[Pictures]:
    if video := profile.video_path():
        from pyspatial.io.video import sample_video

        with sample_video(video) as sampler:
            yield Pictures(sampler.gray, sampler.size, np.arange(len(sampler)), sampler.keyframes)
    elif paths := profile.find(profile.colour.path):
        yield _picture_files(paths, timeline.pose_ticks // TICKS_PER_FRAME)
    else:
        raise InputError(
            f"{profile.root}: has neither depth nor pictures to hold the poses against. Give --depth or --video.",
            "missing-file",
        )


def _picture_files(paths: list[Path], posed_frames: np.ndarray) -> Pictures:
    from PIL import Image

    from pyspatial.diagnosis.tracking import read_gray

    numbers = name_numbers(list(map(str, paths)))
    if len(paths) == len(posed_frames):
        numbers = posed_frames
    elif numbers is None or len(paths) > posed_frames.max() or not (np.diff(numbers) > 0).all():
        numbers = np.arange(len(paths))
    path_of = dict(zip(numbers.tolist(), paths, strict=True))
    height, width = read_gray(paths[0]).shape

    def gray(frame: int, size: tuple[int, int]) -> np.ndarray:
        return np.asarray(Image.fromarray(read_gray(path_of[frame])).resize(size, Image.Resampling.BOX))

    return Pictures(gray, (width, height), numbers, numbers)
