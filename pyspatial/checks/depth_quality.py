"""What the depth maps hold, and which of them are missing, broken, blank or repeated."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from pyspatial.checks.depth_sweep import Sweep
from pyspatial.findings import Finding, Severity, name_some
from pyspatial.geometry.poses import relative, rotation_angle
from pyspatial.io.depth_maps import DepthFiles
from pyspatial.model.dataset import Dataset
from pyspatial.model.rig import DEPTH
from pyspatial.model.stream import Stream
from pyspatial.schema import Bools, Floats, Ints
from pyspatial.thresholds import MAX_ASPECT_ERROR, MOVED_RAD, MOVED_SHARE, VIEWMODEL_GAP

if TYPE_CHECKING:
    from pyspatial.io.video import VideoFile

_LEAST_LEVELS = 16

NO_MAPS = "There are no depth maps where the layout or profile expects them."


def quality_metrics(dataset: Dataset, sweep: Sweep) -> dict[str, Any]:
    is_read = ~np.isnan(sweep.scene_pixels)
    pixels = int(is_read.sum()) * dataset.size[0] * dataset.size[1]
    expects_viewmodel = bool(pixels and dataset.profile.depth.near)
    has_viewmodel = bool(np.nansum(sweep.viewmodel_pixels))
    return {
        "valid_share": float(np.nansum(sweep.scene_pixels) / pixels) if pixels else None,
        "viewmodel_share": float(np.nansum(sweep.viewmodel_pixels) / pixels) if expects_viewmodel else None,
        "viewmodel_range": [float(np.nanmin(sweep.viewmodel_nearest)), float(np.nanmax(sweep.viewmodel_farthest))]
        if has_viewmodel
        else None,
        "viewmodel_gap_clean": not _crowds_the_cut(dataset, sweep).any() if expects_viewmodel else None,
        "depth_step": _steps_by_distance(dataset, sweep.maps[sweep.scene_pixels > 0]),
    }


def quality_findings(dataset: Dataset, sweep: Sweep) -> Iterator[Finding]:
    strict: Severity = "error" if dataset.profile.package else "warning"

    def frames(rows: Bools) -> list[int]:
        return dataset.frame[sweep.maps[rows]].tolist()

    if sweep.unreadable:
        causes = [f"{dataset.files.place(index)}: {cause}" for index, cause in sweep.unreadable.items()]
        message = f"Cannot read {name_some(causes, 3)}. Restore each from its source."
        yield Finding("broken-depth", "error", message, dataset.frame[list(sweep.unreadable)].tolist())
    if blank := frames(sweep.scene_pixels == 0):
        # A view of the sky alone still shows the viewmodel.
        severity = strict if (sweep.scene_pixels + sweep.viewmodel_pixels == 0).any() else "warning"
        yield Finding("blank-depth", severity, f"Frames {name_some(blank)} have no valid depth. Leave them out.", blank)
    if repeated := frames(_repeats(dataset, sweep)):
        message = (
            f"Frames {name_some(repeated)} repeat the depth map before them, though the camera moved. Leave them out."
        )
        yield Finding("repeated-depth", strict, message, repeated)
    if crowded := frames(_crowds_the_cut(dataset, sweep)):
        yield Finding(
            "viewmodel-gap",
            "warning",
            f"Frames {name_some(crowded)} have depth at the viewmodel's cut of {dataset.profile.depth.near:g}, "
            "so it drops some of the scene or keeps some of the viewmodel. Mask those frames by other means.",
            crowded,
        )


def pairing_findings(dataset: Dataset, required_frames: Ints | None) -> Iterator[Finding]:
    """Maps without a pose, poses without a map, and frames with two."""
    placed, is_package = _depth_or_nothing(dataset), required_frames is not None
    # A lag that shrinks gives two maps one tick as well.
    is_repeat = np.diff(placed.frame if dataset.profile.depth.lag_changes else placed.ticks) == 0
    if twice := placed.frame[1:][is_repeat].tolist():
        message = (
            f"Frames {name_some(twice)} have more than one depth map, of which the first is used. Remove the others."
        )
        yield Finding("duplicate-depth", "error", message, twice)
    if len(unposed := np.flatnonzero(np.isnan(dataset.poses_of(placed)[:, 6]))):
        names = name_some([placed.store.place(index) for index in unposed[:4].tolist()], 3).partition(" and ")[0]
        message = f"{len(unposed):,} depth maps have no pose, and are left out: {names}."
        spec = dataset.profile.depth
        is_fault = is_package and not (spec.lag_frames or spec.lag_changes)  # A lag leaves the maps at one end without.
        yield Finding("unposed-depth", "error" if is_fault else "warning", message, placed.frame[unposed].tolist())
    if required_frames is not None:
        if missing := np.setdiff1d(required_frames, placed.frame).tolist():
            place = dataset.profile.locate(dataset.profile.depth.archive or "")
            message = f"{place}: has no depth map for frames {name_some(missing)}. Have the package delivered again."
            yield Finding("missing-depth", "error", message, missing)
        frames, package = dataset.frame[: len(dataset.files)], dataset.profile.package
        if package and (extra := frames[frames % package.depth_every != 0].tolist()):
            message = f"Frames {name_some(extra)} have depth between the frames at which it is due. Remove those maps."
            yield Finding("extra-depth", "error", message, extra)
    elif (absent := expected_maps(dataset) - len(placed)) > 0:
        message = f"{absent:,} of {expected_maps(dataset):,} frames have no depth map, so only the rest is checked."
        yield Finding("missing-depth", "warning", message if len(placed) else NO_MAPS)


def video_shape_findings(dataset: Dataset, video: VideoFile | None) -> Iterator[Finding]:
    width, height = dataset.size
    if video and not math.isclose(video.size[0] * height, video.size[1] * width, rel_tol=MAX_ASPECT_ERROR):
        message = (
            f"The video is {video.size[0]}×{video.size[1]} and the depth {width}×{height}, so they cannot show one "
            "view through one lens. Check that neither was cropped or stretched."
        )
        yield Finding("video-shape", "error" if dataset.profile.package else "warning", message)


def expected_maps(dataset: Dataset) -> int:
    """As many as the index lists, or else as there are poses."""
    placed = _depth_or_nothing(dataset)
    listed = len(placed) + len(placed.absent)
    return listed if dataset.timeline.unit == "s" else max(listed, len(dataset.trajectory))


def _depth_or_nothing(dataset: Dataset) -> Stream[DepthFiles]:
    return dataset.depth_stream or Stream(DEPTH, "depth", DepthFiles([]), np.empty(0, np.int64), np.empty(0, np.int64))


def _crowds_the_cut(dataset: Dataset, sweep: Sweep) -> Bools:
    near = dataset.profile.depth.near
    return (sweep.viewmodel_farthest > near * (1 - VIEWMODEL_GAP)) | (sweep.scene_nearest < near * (1 + VIEWMODEL_GAP))


def _repeats(dataset: Dataset, sweep: Sweep) -> Bools:
    poses = dataset.world_from_cam[sweep.maps]
    steps = relative(poses[:-1], poses[1:])
    moved = np.linalg.norm(steps[:, :3], axis=1) > MOVED_SHARE * sweep.scene_nearest[1:]
    moved |= rotation_angle(steps) > MOVED_RAD
    is_same = (np.diff(sweep.fingerprint) == 0) & (np.diff(sweep.scene_pixels) == 0) & (sweep.scene_pixels[1:] > 0)
    return np.append(False, is_same & moved)[: len(poses)]


def _steps_by_distance(dataset: Dataset, readable: Ints) -> dict[str, float] | None:
    """The gap between neighbouring values in each octave of distance, in one map. Sparse surfaces widen most gaps."""
    if not len(readable):
        return None
    depth = dataset.depth(int(readable[len(readable) // 2]))
    levels: Floats = np.unique(depth[depth > 0]).astype(np.float64)
    octaves, gaps = np.floor(np.log2(levels[:-1])), np.diff(levels)
    return {
        f"{2**octave:g}-{2 ** (octave + 1):g}": float(
            f"{np.sort(gaps[octaves == octave])[(octaves == octave).sum() // 10]:.2g}"
        )
        for octave in np.unique(octaves).tolist()
        if (octaves == octave).sum() >= _LEAST_LEVELS
    }
