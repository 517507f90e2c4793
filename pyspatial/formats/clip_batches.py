"""Thousands of SpatialVID clips at once, where the cost of numpy calls for each would outweigh the reading.

This takes clips only as the dataset publishes them. Any other is left to `spatialvid.read_clip`.
"""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from pyspatial import _native
from pyspatial.cameras import Cameras
from pyspatial.formats.flags import flagged
from pyspatial.formats.spatialvid import CLIP_FILES, INDEXES, frames_per_row
from pyspatial.formats.spatialvid_metadata import look_up_clips
from pyspatial.geometry.pinhole import are_fractions, intrinsics_from_fractions
from pyspatial.geometry.poses import invert
from pyspatial.geometry.time import frame_times_ns
from pyspatial.io.npy import stack_float32_rows
from pyspatial.io.rows import parse_rows
from pyspatial.model.profile import PROFILE_NAME
from pyspatial.model.trajectory import Trajectory
from pyspatial.schema import Ints

_FILES = (*CLIP_FILES, PROFILE_NAME)


def read_clip_batch(clips: list[Path]) -> tuple[Trajectory, Ints] | None:
    """The clips' rows one after the other, and how many each has. None if some clip is unusual."""
    try:
        return _read(clips)
    except (OSError, ValueError):
        return None


def _read(clips: list[Path]) -> tuple[Trajectory, Ints]:
    with ThreadPoolExecutor(1) as background:
        loading = background.submit(_native.read_files, [f"{clip}/{name}" for name in _FILES for clip in clips])
        listed = look_up_clips(clips)
        facts = np.array([(row.fps, row.frames, *row.size) for row in listed if row and row.size])
        _require(not any(flagged(clips)))
        files, count = loading.result(), len(clips)
    poses, intrinsics, index_texts, profiles = (files[start : start + count] for start in range(0, len(files), count))
    _require(not any(profiles))
    cam_from_world, lengths = stack_float32_rows(poses, 7)
    fractions, fraction_counts = stack_float32_rows(intrinsics, 4)
    _require(len(facts) == count and np.array_equal(lengths, fraction_counts) and facts[:, 0].min() >= 5)
    _require(are_fractions(fractions) and fractions.min() > 0)
    _require(abs(np.einsum("ij,ij->i", cam_from_world[:, 3:], cam_from_world[:, 3:]) - 1).max() < 1e-3)

    fps, video_frames, size = (facts[:, 0], facts[:, 1], np.repeat(facts[:, 2:].astype(np.int64), lengths, axis=0))
    row = np.arange(len(size)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    stride = np.array([*map(frames_per_row, fps.tolist())])
    frame = row * np.repeat(stride, lengths)
    _require(np.array_equal(np.ceil(video_frames / stride), lengths))
    if indexes := [text for text in index_texts if text is not None]:
        indexed = np.repeat([text is not None for text in index_texts], lengths)
        pairs = parse_rows(b"\n".join(indexes), Path(INDEXES)).values
        _require(np.array_equal(pairs, np.column_stack([row, frame])[indexed]))

    cameras = Cameras(intrinsics_from_fractions(fractions, size), size)
    timestamp_ns = frame_times_ns(frame, np.repeat(fps, lengths))
    return Trajectory(invert(cam_from_world), frame, timestamp_ns, cameras=cameras), lengths


def _require(holds: object) -> None:
    if not holds:
        raise ValueError("not as published")
