"""`convert --to tiff`: a dataset as float32 Z, with poses and intrinsics in the canonical conventions."""

import io
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import tifffile
from numpy.typing import ArrayLike

from pyspatial import _native
from pyspatial.export.derived import open_posed_depth, provenance, unreadable_findings
from pyspatial.findings import Report
from pyspatial.formats.profiles.toml_file import profile_text
from pyspatial.model.dataset import Dataset
from pyspatial.model.profile import PROFILE_NAME, DepthSpec, IntrinsicsSpec, PoseSpec, Profile
from pyspatial.output import Origin, refuse_overlap, whole_folder
from pyspatial.progress import track
from pyspatial.schema import StrPath

_PROFILE_LABEL = "pyspatial-tiff"
_POSES, _INTRINSICS = "poses.txt", "intrinsics.txt"
_LAYOUT = (PROFILE_NAME, _POSES, _INTRINSICS, "depth/*.tiff")


def export_tiff(
    path: StrPath, destination: StrPath, *, intrinsics: ArrayLike | None = None, overwrite: bool = False
) -> Report:
    """Write `depth/<frame>.tiff`, `poses.txt`, `intrinsics.txt` and a `profile.toml` that reads them."""
    dataset, destination = open_posed_depth(path, intrinsics), Path(destination)
    # A profile may point to files outside its own folder.
    for source in (dataset.profile.root, dataset.files.archive or Path(dataset.files.names[0])):
        refuse_overlap(source, destination)
    with whole_folder(destination, _LAYOUT, Origin("convert", path, overwrite=overwrite)) as draft:
        unreadable = _write_maps(dataset, draft / "depth")
        _write_cameras(dataset, draft)
        (draft / PROFILE_NAME).write_text(_profile_toml(dataset, draft), "utf-8")
    return Report(
        Path(path),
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
    with ThreadPoolExecutor(_native.thread_count()) as pool, track("Writing TIFFs", len(dataset)) as advance:
        try:
            for index, cause in enumerate(pool.map(write, range(len(dataset)))):
                unreadable += [] if cause is None else [(index, cause)]
                advance(1)
        finally:
            pool.shutdown(cancel_futures=True)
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
    is_constant = (np.ptp(dataset.intrinsics, axis=0) == 0).all()
    cameras = dataset.intrinsics[: 1 if is_constant else None].tolist()
    for name, titles, rows in [
        (_POSES, ["Camera-to-world with OpenCV axes", header], poses),
        (_INTRINSICS, ["Pixel centres at integers", "fx fy cx cy"], cameras),
    ]:
        lines = [*(f"# {line}" for line in [*provenance(dataset), *titles]), *(" ".join(map(str, row)) for row in rows)]
        (folder / name).write_text("\n".join(lines) + "\n", "utf-8", newline="\n")


def _profile_toml(dataset: Dataset, root: Path) -> str:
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
        pair_gap=source.pair_gap,
        one_clock=source.one_clock,
        non_trainable=dataset.non_trainable,
        depth=DepthSpec("depth/*.tiff"),
        intrinsics=IntrinsicsSpec(path=_INTRINSICS),
    )
    return profile_text(profile, "\n".join(["Depth is view-space Z, and NaN where invalid.", *provenance(dataset)]), {})
