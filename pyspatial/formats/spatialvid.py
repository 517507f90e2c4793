"""SpatialVID clips: `annotations/<group>/<id>/`, with `videos/` and `depths/` beside `annotations/`."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pyspatial.errors import DataError, InputError, reading
from pyspatial.findings import name_some
from pyspatial.formats.intrinsics import fractional_intrinsics
from pyspatial.formats.spatialvid_metadata import ClipFacts, look_up_clip
from pyspatial.geometry.pinhole import MAX_PIXELS, intrinsics_from_fractions
from pyspatial.geometry.poses import invert
from pyspatial.io.npy import read_npy, read_npz
from pyspatial.io.rows import read_rows
from pyspatial.output import is_litter
from pyspatial.schema import NS_PER_S, Bools, Floats, Ints, Trajectory

POSES, INTRINSICS, INDEXES, MASKS = "poses.npy", "intrinsics.npy", "indexes.txt", "dyn_masks.npz"
CLIP_FILES = (POSES, INTRINSICS, INDEXES)
"""What `write_clip` may write."""


def is_clip(folder: Path) -> bool:
    return (folder / POSES).is_file()


def find_clips(root: Path) -> Iterator[Path]:
    """The clips at or below `root`, in sorted order. One that has lost its poses is among them."""
    return _find_clips(root, frozenset())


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
    cam_from_world = _read_rows(clip_dir / POSES, 7, "tx ty tz qx qy qz qw")
    lengths = np.einsum("ij,ij->i", cam_from_world[:, 3:], cam_from_world[:, 3:])
    if len(bent := np.flatnonzero(abs(lengths - 1) > 0.02)):
        raise DataError(
            f"{clip_dir / POSES}: the quaternion in rows {name_some(bent.tolist())} is not of length 1. "
            "Store tx ty tz qx qy qz qw, or restore the file.",
            "not-rigid",
        )
    rows = len(cam_from_world)
    facts = look_up_clip(clip_dir) or _probe(video_path(clip_dir)) or ClipFacts("--fps", fps, size, None)
    frame = _read_indexes(clip_dir / INDEXES, rows)
    if frame is None:
        frame = _frames_by_stride(clip_dir, rows, facts)
    intrinsics = _read_fractions(clip_dir / INTRINSICS, rows) if (clip_dir / INTRINSICS).exists() else None
    return Trajectory(
        invert(cam_from_world),
        frame,
        timestamp_ns=np.rint(frame * (NS_PER_S / facts.fps)).astype(np.int64) if facts.fps else None,
        intrinsics=intrinsics_from_fractions(intrinsics, facts.size)
        if facts.size and intrinsics is not None
        else intrinsics,
        size=np.full((rows, 2), facts.size, np.int64) if facts.size else None,
    )


def are_fractions(intrinsics: Floats) -> bool:
    return bool(intrinsics.min() > 0 and intrinsics.max() < math.inf and intrinsics[:, 2:].max() < 2)


def read_dynamic_mask(clip_dir: Path, row: int) -> Bools:
    """(H, W), true on what moves in the frame of this row of `poses.npy`."""
    path = clip_dir / MASKS
    shape, data, columns, starts = read_npz(
        path, ["shape", f"f_{row}_data", f"f_{row}_indices", f"f_{row}_indptr"]
    ).values()
    with reading(path, "sparse masks", IndexError, TypeError):
        height, width = map(int, shape)
        counts = np.diff(starts)
        if height * width > MAX_PIXELS or counts.sum() != len(columns):
            raise ValueError(f"mask {row} does not fit its shape of {height}×{width}")
        mask = np.zeros((height, width), np.bool_)
        mask[np.repeat(np.arange(height), counts), columns] = data != 0
    return mask


def write_clip(trajectory: Trajectory, folder: Path) -> None:
    """Write one clip's annotations. They hold no clock, size, image names or distortion."""
    folder.mkdir(parents=True, exist_ok=True)
    np.save(folder / POSES, invert(trajectory.world_from_cam).astype(np.float32))
    if trajectory.intrinsics is not None:
        np.save(folder / INTRINSICS, fractional_intrinsics(trajectory).astype(np.float32))
    lines = (f"{row} {frame}\n" for row, frame in enumerate(trajectory.frame.tolist()))
    (folder / INDEXES).write_bytes(f"# row frame\n{''.join(lines)}".encode())


def _find_clips(folder: Path, above: frozenset[str]) -> Iterator[Path]:
    if os.path.isfile(f"{folder}/{POSES}"):  # noqa: PTH113 (pathlib would raise at a folder that is locked)
        yield folder
        return
    if (real := os.path.realpath(folder)) in above:  # Datasets are often made of links, which may loop.
        return
    if _is_group(folder.parent) or (above and not folder.exists()):
        yield folder
        return
    holds_clips = _is_group(folder) or folder.name == "annotations"  # There, a link that leads nowhere is a loss.
    with reading(folder, "a folder"), os.scandir(folder) as entries:
        names = sorted(entry.name for entry in entries if entry.is_dir() or (holds_clips and _is_lost(entry)))
    names = [name for name in names if not (name.startswith(".") or is_litter(name) or name == "lost+found")]
    if not names and (folder / INTRINSICS).exists():
        yield folder
    for name in names:
        yield from _find_clips(folder / name, above | {real})


def _is_lost(entry: os.DirEntry[str]) -> bool:
    return entry.is_symlink() and not entry.is_file()


def _is_group(folder: Path) -> bool:
    return folder.parent.name == "annotations" and folder.name.startswith("group_")


def _beside_annotations(clip: Path, kind: str, suffix: str) -> Path:
    clip = Path(os.path.abspath(clip))  # noqa: PTH100 (a linked clip belongs to the dataset that links it)
    return clip.parent.parent.parent / kind / clip.parent.name / f"{clip.name}{suffix}"


def _probe(video: Path) -> ClipFacts | None:
    if not video.exists():
        return None
    from pyspatial.io.video import probe_video

    info = probe_video(video)
    return ClipFacts(str(video), info.fps, (info.width, info.height), len(info.frame_times_s))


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
    if not are_fractions(fractions):
        raise DataError(
            f"{path}: expected positive fx fy cx cy divided by the width or height, but its values run from "
            f"{fractions.min():g} to {fractions.max():g}. Divide them, or restore the file.",
            "bad-intrinsics",
        )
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
        raise InputError(f"{listed.place(wrong)}: expected row {wrong} and a later frame. Mend it.", "unreadable")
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
