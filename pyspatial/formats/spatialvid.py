"""SpatialVID clips: `annotations/<group>/<id>/`, with `videos/` and `depths/` beside `annotations/`."""

import math
import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from pyspatial.cameras import Cameras
from pyspatial.errors import DataError, InputError
from pyspatial.formats.format import Format
from pyspatial.formats.pose_text import checked_poses
from pyspatial.formats.profiles.toml_file import built_in_profiles
from pyspatial.formats.spatialvid_metadata import ClipFacts, look_up_clip
from pyspatial.geometry.pinhole import require_fractions
from pyspatial.geometry.poses import invert
from pyspatial.geometry.time import frame_times_ns
from pyspatial.io.npy import array_shape, read_npy
from pyspatial.io.rows import read_rows
from pyspatial.io.video import VideoFile
from pyspatial.model.trajectory import Trajectory
from pyspatial.reads import note_files
from pyspatial.schema import Floats, Ints

POSES, INTRINSICS, INDEXES, MASKS = "poses.npy", "intrinsics.npy", "indexes.txt", "dyn_masks.npz"
CLIP_FILES = (POSES, INTRINSICS, INDEXES)
"""What `write_clip` may write."""


def is_clip(folder: Path) -> bool:
    """Other tools write a `poses.npy` too, of matrices. One that cannot be read is taken for a damaged clip's."""
    if not (path := folder / POSES).is_file():
        return False
    if _lies_in_a_group(folder):
        return True
    return len(shape := array_shape(path)) < 3 and shape[-1:] not in ((12,), (16,))


def find_clip(path: Path) -> Path | None:
    folder = path if path.is_dir() else path.parent
    return folder if (folder is path or path.name == POSES) and is_clip(folder) else None


def video_path(clip: Path) -> Path:
    """Where the clip's video belongs. It may be absent."""
    return _beside_annotations(clip, "videos", ".mp4")


def depth_path(clip: Path) -> Path:
    """Where the clip's zip of inverse depth belongs: one EXR a row, in name order. It may be absent."""
    return _beside_annotations(clip, "depths", ".zip")


def frames_per_row(fps: float) -> int:
    """Every so many video frames are annotated."""
    return int(0.2 * fps)


def read_clip(clip_dir: Path, fps: float | None = None, size: tuple[int, int] | None = None) -> Trajectory:
    """A clip's annotated frames. The rate and size come from the CSV, else the video, else the arguments.

    Without a size the intrinsics stay fractions. Without a rate, `indexes.txt` must number the frames.
    """
    if clip_dir.is_file():
        raise InputError(f"{clip_dir}: a SpatialVID clip is a folder with a {POSES}. Name that folder.")
    note_files(clip_dir / name for name in CLIP_FILES)
    stored = _read_rows(clip_dir / POSES, 7, "tx ty tz qx qy qz qw")
    cam_from_world = checked_poses(stored, lambda row: f"{clip_dir / POSES}: row {row}")
    rows = len(cam_from_world)
    facts = look_up_clip(clip_dir) or _probe(video_path(clip_dir)) or ClipFacts("--fps", fps, size, None)
    frame = _read_indexes(clip_dir / INDEXES, rows)
    if frame is None:
        frame = _frames_by_stride(clip_dir, rows, facts)
    intrinsics = _read_fractions(clip_dir / INTRINSICS, rows) if (clip_dir / INTRINSICS).exists() else None
    cameras = Cameras(intrinsics, fractions=intrinsics is not None)
    if facts.size:
        cameras = replace(cameras.resized(facts.size), size=np.full((rows, 2), facts.size, np.int64))
    timestamp_ns = frame_times_ns(frame, facts.fps) if facts.fps else None
    return Trajectory(invert(cam_from_world), frame, timestamp_ns, cameras=cameras)


def write_clip(trajectory: Trajectory, folder: Path) -> None:
    """Write one clip's annotations. They hold no clock, size, image names or distortion."""
    folder.mkdir(parents=True, exist_ok=True)
    np.save(folder / POSES, invert(trajectory.world_from_cam).astype(np.float32))
    if trajectory.cameras.intrinsics is not None:
        np.save(folder / INTRINSICS, trajectory.cameras.as_fractions().astype(np.float32))
    lines = (f"{row} {frame}\n" for row, frame in enumerate(trajectory.frame.tolist()))
    (folder / INDEXES).write_bytes(f"# row frame\n{''.join(lines)}".encode())


def _lies_in_a_group(folder: Path) -> bool:
    parts = folder.parts
    return parts[-3:-2] == ("annotations",) and parts[-2].startswith("group_")


def _beside_annotations(clip: Path, kind: str, suffix: str) -> Path:
    clip = Path(os.path.abspath(clip))  # noqa: PTH100 (a linked clip belongs to the dataset that links it)
    note_files([path := clip.parent.parent.parent / kind / clip.parent.name / f"{clip.name}{suffix}"])
    return path


def _probe(video: Path) -> ClipFacts | None:
    if not video.exists():
        return None
    opened = VideoFile.open(video)
    return ClipFacts(str(video), opened.fps, opened.size, len(opened))


def _read_rows(path: Path, width: int, names: str) -> Floats:
    array = read_npy(path)
    if array.ndim != 2 or array.shape[1] != width or not len(array):
        raise DataError(
            f"{path}: has shape {array.shape}, where (N, {width}) rows of {names} are expected. "
            "Restore it from the dataset.",
            "bad-shape",
        )
    return array.astype(np.float64)


def _read_fractions(path: Path, rows: int) -> Floats:
    fractions = _read_rows(path, 4, "fx fy cx cy")
    if len(fractions) != rows:
        raise DataError(
            f"{path}: has {len(fractions)} rows, and {POSES} has {rows}. Restore both from the dataset.", "bad-shape"
        )
    require_fractions(fractions, path)
    return fractions


def _read_indexes(path: Path, rows: int) -> Ints | None:
    if not path.exists():
        return None
    listed = read_rows(path)
    if listed.values.shape != (rows, 2):
        raise InputError(
            f"{path}: lists {len(listed)} rows of {listed.values.shape[1]} numbers, and {POSES} has {rows} rows. "
            "Give a row and its frame for each, or restore the file.",
            "unreadable",
        )
    row, frame = listed.values.T
    is_due = (row == np.arange(rows)) & (frame == frame.round()) & (frame > [-1, *frame[:-1]]) & (frame < 1 << 31)
    if not is_due.all():
        wrong = int(is_due.argmin())
        raise InputError(
            f"{listed.place(wrong)}: expected row {wrong} and a later frame. Correct the line.", "unreadable"
        )
    return frame.astype(np.int64)


def _frames_by_stride(clip: Path, rows: int, facts: ClipFacts) -> Ints:
    if facts.fps is None:
        raise InputError(
            f"{clip}: its frame rate is unknown, as no SpatialVID metadata CSV above it lists it and "
            f"{video_path(clip)} is absent. Add one of them, or give --fps and --size.",
            "unknown-frame-rate",
        )
    if not 5 <= facts.fps < 1e6:
        raise InputError(f"{clip}: {facts.origin} gives {facts.fps:g} fps. Expected 5 or more.")
    stride = frames_per_row(facts.fps)
    if facts.frames is not None and (expected := math.ceil(facts.frames / stride)) != rows:
        raise DataError(
            f"{clip}: {POSES} has {rows} rows, but {facts.origin} gives {facts.frames} frames at "
            f"{facts.fps} fps, which makes {expected}. Restore the files, or add an {INDEXES}.",
            "row-count",
        )
    return np.arange(rows, dtype=np.int64) * stride


FORMAT = Format(
    "spatialvid",
    [[POSES]],
    (".npy",),
    find_clip,
    traces=(INTRINSICS, MASKS),
    is_placed=_lies_in_a_group,
    read=lambda source: read_clip(source.path, source.fps, source.size),
    describe=lambda clip: replace(built_in_profiles()["spatialvid"], root=clip),
)
