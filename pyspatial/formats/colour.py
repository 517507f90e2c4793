"""The colour picture that goes with each depth map. The two are taken to show the same view."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from pyspatial.errors import reading
from pyspatial.formats.frame_files import name_numbers, name_timestamps_ns, read_index
from pyspatial.model.dataset import Dataset
from pyspatial.schema import Rgb

MAX_SKEW_NS = 20_000_000
"""A picture further than this from a depth map, on their own clocks, is not its picture."""


def picture_paths(dataset: Dataset) -> list[Path | None]:
    """Each frame's picture file, or None where it has none."""
    profile, unit = dataset.profile, dataset.profile.depth.time_unit
    by_time = dataset.timeline.unit == "s"
    if profile.colour.index and (index := profile.locate(profile.colour.index)).is_file():
        paths, keys = read_index(index, unit)
    else:
        paths = profile.find(profile.colour.path)
        names = list(map(str, paths))
        if profile.depth.match == "order" and len(paths) == len(dataset.trajectory):
            keys = np.sort(dataset.trajectory.frame)
        elif (found := name_timestamps_ns(names, unit) if by_time else name_numbers(names)) is not None:
            keys = found
        else:
            paths = []
    wanted = dataset.timestamp_ns if by_time else dataset.frame
    if not paths or wanted is None:
        return [None] * len(dataset)
    order = np.argsort(keys)
    halfway = keys[order][:-1] + np.diff(keys[order]) // 2
    nearest = order[np.searchsorted(halfway, wanted)]
    is_close = np.abs(keys[nearest] - wanted) <= (MAX_SKEW_NS if by_time else 0)
    return [paths[i] if close and paths[i].is_file() else None for i, close in zip(nearest, is_close, strict=True)]


def read_colours(dataset: Dataset, indices: Sequence[int], size: tuple[int, int] | None = None) -> Iterator[Rgb | None]:
    """The pictures of these ascending frames of the dataset, scaled to (width, height) if given."""
    if video := dataset.profile.video_path():
        from pyspatial.io.video import read_frames

        return read_frames(video, dataset.frame[list(indices)].tolist(), size)
    paths = picture_paths(dataset)
    return (read_picture(path, size) if (path := paths[index]) else None for index in indices)


def read_picture(path: Path, size: tuple[int, int] | None = None) -> Rgb:
    from PIL import Image

    with reading(path, "a picture", Image.DecompressionBombError, SyntaxError), Image.open(path) as image:
        # Pillow clips 16-bit grey where it should scale it.
        is_deep = image.mode.startswith("I")
        rgb = (Image.fromarray((np.asarray(image) >> 8).astype(np.uint8)) if is_deep else image).convert("RGB")
        return np.asarray(rgb.resize(size, Image.Resampling.BILINEAR) if size else rgb)
