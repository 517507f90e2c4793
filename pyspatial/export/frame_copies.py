"""Frames carried from one layout into another."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from pyspatial import _native
from pyspatial.errors import InputError
from pyspatial.formats.recording import SIDES, camera_names, places_of
from pyspatial.io.paths import refuse_false_pictures, text_paths
from pyspatial.io.stamped_csv import TIME
from pyspatial.model.dataset import Dataset
from pyspatial.output import refuse_overlap
from pyspatial.progress import track


def protect_input(recording: Dataset, destination: Path) -> None:
    """Refuse a destination that overlaps the recording, or holds frames that its indexes point to."""
    refuse_overlap(recording.root, destination)
    written = destination.resolve()
    for camera in map(recording.index, camera_names(recording) if written.exists() else ()):
        for place in map(Path, places_of(camera.rows["path"]) if "path" in camera.rows else ()):
            if place.resolve().is_relative_to(written):
                refuse_overlap(place, destination)


def copy_frames(pairs: pl.DataFrame, folders: Sequence[Path], *, link: bool) -> None:
    """Put each pair's `left_path` and `right_path` into the two folders, as `<timestamp_ns>.png`."""
    sources, targets = [], []
    for side, folder in zip(SIDES, folders, strict=True):
        folder.mkdir(parents=True, exist_ok=True)
        sources += text_paths(pairs[f"{side}_path"])
        targets += [f"{folder}/{stamp}.png" for stamp in pairs[TIME].to_list()]
    copy_files(sources, targets, link=link)


def copy_files(sources: list[str], targets: list[str], *, link: bool) -> None:
    refuse_false_pictures(sources)
    with track("Linking frames" if link else "Copying frames", len(sources)) as advance:
        try:
            _native.copy_files(sources, targets, link, advance)
        except OSError as error:
            remedy = "Hard links need one file system: leave out --link" if link else "Check permissions and free space"
            raise InputError(f"Cannot {'link' if link else 'copy'} {error}. {remedy}.", "system-error") from error
