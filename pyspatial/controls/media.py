"""What a source has besides its cameras: pictures and depth."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pyspatial.controls.recipe import Settings
from pyspatial.controls.sources import Source
from pyspatial.errors import DataError, InputError, reading
from pyspatial.findings import name_some
from pyspatial.formats import spatialvid
from pyspatial.formats.colour import picture_paths, read_picture
from pyspatial.formats.opening import find_profile, open_dataset
from pyspatial.io.video import read_frames, video_writer
from pyspatial.model.dataset import Dataset
from pyspatial.output import inside
from pyspatial.schema import NS_PER_S, Floats, Ints, Rgb, Trajectory

_MAPS_MEASURED = 128
_PIXELS_MEASURED = 1 << 14
_USUAL_FPS = 16.0


def open_depth(source: Source, settings: Settings, purpose: str) -> Dataset:
    if source.is_clip and not (archive := spatialvid.depth_path(source.path)).exists():
        raise InputError(f"{archive}: no such file, and {purpose} needs depth. Add it.", "no-depth")
    dataset = find_profile(source.path) and open_dataset(source.path, intrinsics=settings.intrinsics)
    if not dataset:
        raise InputError(f"{source.path}: has no depth, which {purpose} needs. Give a dataset that has.", "no-depth")
    return dataset


def median_depth(source: Source, settings: Settings) -> float:
    """The median of valid depth, over an even grid of pixels in evenly spread maps."""
    dataset = open_depth(source, settings, "--scale scene")
    step = max(1, int(np.sqrt(np.prod(dataset.size) / _PIXELS_MEASURED)))
    maps = np.linspace(0, len(dataset) - 1, min(len(dataset), _MAPS_MEASURED)).astype(int).tolist()
    depths = np.concatenate([dataset.depth(index)[step // 2 :: step, step // 2 :: step].flatten() for index in maps])
    if not len(valid := depths[np.isfinite(depths)]):
        raise DataError(f"{source.path}: its depth maps have no valid pixel. Restore them.", "no-depth")
    return float(np.median(valid))


def at_its_pictures(source: Source, settings: Settings) -> Trajectory | None:
    """A pose for each picture, where a dataset's camera has a clock of its own: no stored pose then has a picture."""
    profile = find_profile(source.path)
    if profile is None or profile.depth.match != "time" or profile.colour.video:
        return None
    dataset = open_dataset(source.path, intrinsics=settings.intrinsics)
    if not len(rows := np.flatnonzero([*map(bool, picture_paths(dataset))])):
        return None
    return Trajectory(
        dataset.world_from_cam[rows],
        np.arange(len(rows)),
        dataset.ticks[rows],
        intrinsics=dataset.intrinsics[rows],
        size=np.full((len(rows), 2), dataset.size),
        distortion=dataset.trajectory.distortion,
        non_trainable=dataset.non_trainable,
    )


def depth_moments(dataset: Dataset, trajectory: Trajectory) -> Floats:
    """Where each depth map lies among the trajectory's frames: between two, if depth has its own clock."""
    if dataset.timeline.unit == "frames" or trajectory.timestamp_ns is None:
        return dataset.frame.astype(np.float64)
    clock, rows = np.unique(trajectory.timestamp_ns, return_index=True)
    return np.asarray(np.interp(dataset.ticks - clock[0], clock - clock[0], trajectory.frame[rows]))


def sampled_fps(trajectory: Trajectory, frames: int) -> float:
    """The rate at which the sampled frames last as long as the source does."""
    clock = trajectory.timestamp_ns
    if clock is None or clock[-1] <= clock[0]:
        return _USUAL_FPS
    return float(np.clip((frames - 1) * NS_PER_S / (clock[-1] - clock[0]), 0.1, 240))


def cut_video(source: Source, settings: Settings, trajectory: Trajectory, frames: Ints, path: Path) -> None:
    """Write exactly these frames of the source, at the size that its intrinsics are for."""
    if trajectory.size is None:
        raise InputError(f"{source.path}: has no pictures of a known size, which --videos needs.", "no-pictures")
    width, height = trajectory.size[0].tolist()
    pictures = _read_pictures(source, settings, trajectory, frames.tolist(), (width, height))
    with video_writer(path, (width, height), sampled_fps(trajectory, len(frames)), crf=14) as write:
        for rgb in pictures:
            write(rgb)


def _read_pictures(
    source: Source, settings: Settings, trajectory: Trajectory, frames: list[int], size: tuple[int, int]
) -> Iterator[Rgb]:
    if source.is_clip:
        return read_frames(spatialvid.video_path(source.path), frames, size)
    paths: dict[float, Path | None] = {}
    if trajectory.image is not None:
        names = dict(zip(trajectory.frame.tolist(), trajectory.image, strict=True))
        paths = {frame: _find_image(source.path, names[frame]) for frame in frames if frame in names}
        for picture in filter(None, paths.values()):
            _require_same_shape(picture, size)
    elif find_profile(source.path):
        dataset = open_dataset(source.path, intrinsics=settings.intrinsics)
        if video := dataset.profile.video_path():
            return read_frames(video, frames, size)
        moments = depth_moments(dataset, trajectory).tolist()
        paths = {moment: path for moment, path in zip(moments, picture_paths(dataset), strict=True) if path}
    if absent := sorted({frame for frame in frames if not paths.get(frame)}):
        raise InputError(
            f"{source.path}: has no picture for frames {name_some(absent)}. Add them, or leave out --videos.",
            "no-pictures",
        )
    return (read_picture(path, size) for frame in frames if (path := paths[frame]))


def named_pictures(source: Source, trajectory: Trajectory) -> list[Path]:
    """The pictures that a reconstruction names, which may lie outside it."""
    return [path for name in trajectory.image or () if (path := _find_image(source.path, name))]


def _find_image(reconstruction: Path, name: str) -> Path | None:
    """nerfstudio names an image from its own folder, COLMAP from its project's `images`, and NeRF without `.png`."""
    folder = (reconstruction if reconstruction.is_dir() else reconstruction.parent).resolve()
    bases = (folder, *(project / "images" for project in (folder, *folder.parents[:2])))
    candidates = (inside(base, name + suffix) for base in bases for suffix in ("", ".png"))
    return next(filter(Path.is_file, candidates), None)


def _require_same_shape(picture: Path, size: tuple[int, int]) -> None:
    """A smaller copy shows the same view. A cropped or turned one does not."""
    from PIL import Image

    with reading(picture, "a picture", Image.DecompressionBombError, SyntaxError), Image.open(picture) as image:
        width, height = image.size
    if not math.isclose(width / height, size[0] / size[1], rel_tol=0.02):
        raise DataError(
            f"{picture}: is {width}×{height}, and its camera is {size[0]}×{size[1]}. "
            "Give the pictures that the poses were made from.",
            "picture-shape",
        )
