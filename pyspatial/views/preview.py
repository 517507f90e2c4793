"""`preview`: colour, depth and the growing cloud on one clock."""

import math
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from pyspatial.errors import DataError, InputError, advising
from pyspatial.export.derived import BY_PROFILE, origin_of, unreadable_findings
from pyspatial.findings import Report
from pyspatial.formats.opening import open_dataset
from pyspatial.model.dataset import Dataset
from pyspatial.output import whole_file
from pyspatial.schema import StrPath
from pyspatial.spans import spread
from pyspatial.views.playback import make_playback
from pyspatial.views.scene import empty_scene, fuse_scene

_SAMPLED_MAPS = 12
_VOXELS_IN_REACH = 200
_MOST_GROUND_VOXELS = 2_000_000


def preview(path: StrPath, out: StrPath, *, intrinsics: ArrayLike | None = None, overwrite: bool = False) -> Report:
    """Write a 720p video if `out` ends in .mp4, or a Rerun recording if it ends in .rrd."""
    out = Path(out)
    match out.suffix.lower():
        case ".mp4":
            from pyspatial.views.preview_video import write_preview
        case ".rrd":
            from pyspatial.views.preview_rerun import write_preview
        case _:
            raise InputError(f"{out}: a preview is a video or a Rerun recording. End the name in .mp4 or .rrd.")
    with advising(BY_PROFILE):
        dataset = open_dataset(path, intrinsics=intrinsics, inspect_only=True)
    if 0 in dataset.size or not (dataset.depth_stream or dataset.color_stream) or not len(dataset.trajectory):
        raise DataError(
            f"{path}: has no readable depth map or picture with a pose and a camera. `pyspatial check` says what is "
            "missing.",
            "no-depth",
        )
    extent = float(np.linalg.norm(np.ptp(dataset.world_from_cam[:, :3], axis=0))) or 1
    playback = make_playback(dataset)
    near, reach = _depth_range(dataset, Path(path)) if dataset.depth_stream else (extent / 100, extent)
    # A long drive gets coarser voxels, so that its cloud stays within bounds.
    ground_area = len(np.unique(dataset.world_from_cam[:, :3] // reach, axis=0)) * reach**2
    voxel = max(reach / _VOXELS_IN_REACH, math.sqrt(ground_area / _MOST_GROUND_VOXELS))
    with whole_file(out, origin_of("preview", path, dataset, overwrite)) as draft:
        has_depth = dataset.depth_stream is not None
        scene = fuse_scene(dataset, voxel, reach, keep_moving=False, color=True) if has_depth else empty_scene(dataset)
        write_preview(draft, playback, scene, (near, reach))
    return Report(
        Path(path),
        "preview",
        metrics={
            "frames": len(playback.moments),
            "fps": playback.fps,
            "duration_s": len(playback.moments) / playback.fps,
            "points": len(scene.cloud),
        },
        findings=unreadable_findings(dataset, scene.unreadable),
        details={"preview": str(out), "non_trainable": dataset.non_trainable},
    )


def _depth_range(dataset: Dataset, path: Path) -> tuple[float, float]:
    """From the nearest depth to where little is left, so that a desk and a street each fill the picture."""
    for count in (_SAMPLED_MAPS, len(dataset)):
        samples = []
        for index in spread(range(len(dataset)), count):
            try:
                depth = dataset.depth(index)
            except InputError:  # Fusion reports it.
                continue
            valid = depth[~np.isnan(depth)]
            samples += valid[:: 1 + len(valid) // 5000].tolist()
        if samples:
            near, median, far = np.percentile(samples, [0.5, 50, 98]).tolist()
            return near, max(1.1 * min(far, 5 * median), 1.5 * near)
    raise DataError(f"{path}: every depth map is blank. `pyspatial check` says more.", "no-depth")
