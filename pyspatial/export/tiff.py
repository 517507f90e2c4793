"""`convert --to tiff`: a dataset as float32 Z, with poses and intrinsics in the canonical conventions."""

import io
import os
import shutil
import sys
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import ArrayLike

from pyspatial.export.derived import open_posed_depth, provenance, refuse_data_overlap, unreadable_findings
from pyspatial.findings import Report
from pyspatial.formats.profiles.toml_file import profile_text
from pyspatial.geometry.poses import compose, relative
from pyspatial.io.paths import refuse_false_pictures
from pyspatial.io.pictures import PictureFiles, VideoFile
from pyspatial.model.dataset import Dataset
from pyspatial.model.profile import PROFILE_NAME, ColourSpec, DepthSpec, IntrinsicsSpec, PoseSpec, Profile
from pyspatial.model.resampling import is_same_place
from pyspatial.model.rig import COLOR, DEPTH
from pyspatial.output import Origin, whole_folder
from pyspatial.progress import track
from pyspatial.schema import Floats
from pyspatial.threads import in_threads

_PROFILE_LABEL = "pyspatial-tiff"
_POSES, _INTRINSICS = "poses.txt", "intrinsics.txt"
_COLOR, _COLOR_INTRINSICS = "color", "color_intrinsics.txt"
_LAYOUT = (PROFILE_NAME, _POSES, _INTRINSICS, _COLOR_INTRINSICS, "depth/*.tiff", f"{_COLOR}/[0-9]*", "video.*")


def export_tiff(
    path: Path, destination: Path, *, intrinsics: ArrayLike | None = None, overwrite: bool = False
) -> Report:
    """Write `depth/<frame>.tiff`, the colour, `poses.txt`, `intrinsics.txt` and a `profile.toml` that reads them."""
    dataset = open_posed_depth(path, intrinsics)
    refuse_data_overlap(dataset, destination)
    with whole_folder(destination, _LAYOUT, Origin("convert", path, overwrite=overwrite)) as draft:
        unreadable = _write_maps(dataset, draft / "depth")
        _write_cameras(dataset, draft)
        (draft / PROFILE_NAME).write_text(_profile_toml(dataset, draft, _write_color(dataset, draft)), "utf-8")
    return Report(
        path,
        "conversion",
        metrics={"depth_frames": len(dataset) - len(unreadable)},
        findings=unreadable_findings(dataset, unreadable),
        details={"destination": str(destination), "to": "tiff", "non_trainable": dataset.non_trainable},
    )


def _write_maps(dataset: Dataset, folder: Path) -> list[tuple[int, str]]:
    maps, (head, tail) = dataset.maps, _around_pixels(dataset)

    def write(index: int) -> str | None:
        try:
            depth = maps.read(index)
        except (OSError, ValueError) as error:
            return str(error)
        with (folder / f"{dataset.frame[index]:06}.tiff").open("wb") as file:
            if sys.platform == "linux":
                with suppress(OSError):  # Space that is reserved in one piece fills twice as fast.
                    os.posix_fallocate(file.fileno(), 0, len(head) + depth.nbytes)
            file.writelines([head, depth.data, tail])
        return None

    folder.mkdir()
    unreadable = []
    with track("Writing TIFFs", len(dataset)) as advance, in_threads(write, range(len(dataset)), ahead=8) as causes:
        for index, cause in enumerate(causes):
            unreadable += [] if cause is None else [(index, cause)]
            advance(1)
    return unreadable


def _around_pixels(dataset: Dataset) -> tuple[bytes, bytes]:
    """What tifffile writes before and after a map's pixels. It is the same for all, as their size is."""
    description = "; ".join(["view-space Z, NaN where invalid", *provenance(dataset)])
    blank, file = np.zeros(dataset.size[::-1], np.float32), io.BytesIO()
    start, count = tifffile.imwrite(file, blank, description=description, metadata=None, returnoffset=True) or (0, 0)
    return file.getvalue()[:start], file.getvalue()[start + count :]


def _write_cameras(dataset: Dataset, folder: Path) -> None:
    """A row for each map, with the pose and intrinsics that hold at its moment."""
    header = "frame tx ty tz qx qy qz qw"
    poses = [
        [frame, *pose] for frame, pose in zip(dataset.frame.tolist(), dataset.world_from_cam.tolist(), strict=True)
    ]
    if dataset.timestamp_ns is not None:
        header = f"timestamp_ns {header}"
        poses = [[stamp, *row] for stamp, row in zip(dataset.timestamp_ns.tolist(), poses, strict=True)]
    _write_rows(dataset, folder / _POSES, ["Camera-to-world with OpenCV axes", header], poses)
    _write_intrinsics(dataset, folder / _INTRINSICS, dataset.intrinsics)


def _write_intrinsics(dataset: Dataset, path: Path, intrinsics: Floats) -> None:
    rows = intrinsics[: 1 if (intrinsics == intrinsics[0]).all() else None].tolist()
    _write_rows(dataset, path, ["Pixel centres at integers", "fx fy cx cy"], rows)


def _write_rows(dataset: Dataset, path: Path, titles: list[str], rows: list[list[float]]) -> None:
    lines = [*(f"# {line}" for line in [*provenance(dataset), *titles]), *(" ".join(map(str, row)) for row in rows)]
    path.write_text("\n".join(lines) + "\n", "utf-8", newline="\n")


def _write_color(dataset: Dataset, folder: Path) -> ColourSpec:
    """Pictures or a video are copied, with their own camera. Distorted or skewed ones are registered to the depth."""
    stream, rows = dataset.color_stream, dataset.color_rows
    if stream is None or not len(shown := np.flatnonzero(rows >= 0)):
        return ColourSpec()
    cameras, depth_from_color = dataset.cameras_of(stream).take(rows), dataset.rig.require(DEPTH, COLOR)
    skew = relative(compose(dataset.world_from_cam, depth_from_color), dataset.poses_of(stream)[rows])
    is_plain = is_same_place(skew[shown]) and not cameras.is_distorted
    own = ColourSpec()
    if is_plain and cameras.intrinsics is not None:
        _write_intrinsics(dataset, folder / _COLOR_INTRINSICS, cameras.intrinsics)
        lens = IntrinsicsSpec(path=_COLOR_INTRINSICS, raster=list(stream.store.size))
        own = ColourSpec(intrinsics=lens, color_from_depth=dataset.profile.colour.color_from_depth)
    video = stream.store.path if isinstance(stream.store, VideoFile) and not len(stream.store.broken_frames) else None
    if is_plain and video and np.array_equal(rows[shown], dataset.frame[shown]):
        return replace(own, video=Path(shutil.copyfile(video, folder / f"video{video.suffix}")).name)

    (folder / _COLOR).mkdir()
    stems = [folder / _COLOR / f"{frame:06}" for frame in dataset.frame[shown].tolist()]
    if is_plain and isinstance(stream.store, PictureFiles):
        refuse_false_pictures(sources := [Path(stream.store.paths[row]) for row in rows[shown].tolist()])
        for source, stem in zip(sources, stems, strict=True):
            shutil.copyfile(source, stem.with_suffix(source.suffix))
    else:
        from pyspatial.export.picture_files import write_picture

        pictures: Iterable[Any] = (
            stream.store.read(rows[shown].tolist()) if is_plain else dataset.colors(shown.tolist())
        )
        with in_threads(lambda job: write_picture(*job, png=False), zip(pictures, stems, strict=True)) as written:
            deque(written, 0)
    return replace(own, path=f"{_COLOR}/*")


def _profile_toml(dataset: Dataset, root: Path, colour: ColourSpec) -> str:
    if dataset.timestamp_ns is None:
        poses = PoseSpec(_POSES, "frame position quaternion")
    else:
        poses = PoseSpec(_POSES, "time frame position quaternion", time_unit="ns")
    source = dataset.profile
    profile = Profile(
        root,
        poses,
        _PROFILE_LABEL,
        up=source.up,
        unit_m=source.unit_m,
        pair_gap=source.pair_gap,
        one_clock=source.one_clock,
        non_trainable=dataset.non_trainable,
        depth=DepthSpec("depth/*.tiff"),
        intrinsics=IntrinsicsSpec(path=_INTRINSICS),
        colour=colour,
    )
    return profile_text(profile, "\n".join(["Depth is view-space Z, and NaN where invalid.", *provenance(dataset)]), {})
