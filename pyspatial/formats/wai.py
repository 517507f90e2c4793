"""WAI, the format that MapAnything trains on, as its `mapanything/utils/wai/` reads it.

`scene_meta.json` is a `transforms.json` with OpenCV axes, and with pixel centres at whole coordinates as ours are.
"""

from pathlib import Path
from typing import Any

import numpy as np

from pyspatial.geometry.poses import pose_to_matrix
from pyspatial.io.json_file import json_bytes
from pyspatial.model.rig import DEPTH, MASK
from pyspatial.model.trajectory import Trajectory
from pyspatial.schema import Float32s

SCENE_META = "scene_meta.json"
COVISIBILITY = "covisibility/v0"
_FORMATS = {"image": "image", DEPTH: "depth", MASK: "binary"}
_FRAME_KEYS = {"image": "image", DEPTH: "depth", MASK: "mask_path"}


def write_wai(trajectory: Trajectory, folder: Path, about: dict[str, Any], covisibility: Float32s | None) -> None:
    """The index of pictures, depth and masks that are in `folder` already. The cameras are pinholes."""
    cameras, files = trajectory.cameras, {"image": trajectory.image or [], **trajectory.files}
    assert cameras.intrinsics is not None and cameras.size is not None
    lens = dict(zip(("fl_x", "fl_y", "cx", "cy", "w", "h"), [*cameras.intrinsics.T, *cameras.size.T], strict=True))
    is_shared = all((values == values[0]).all() for values in lens.values())
    columns: dict[str, Any] = {
        "frame_name": [Path(name).stem for name in trajectory.image or ()],
        "file_path": trajectory.image,
        **{_FRAME_KEYS[kind]: names for kind, names in files.items()},
        **({} if trajectory.timestamp_ns is None else {"timestamp_ns": trajectory.timestamp_ns.tolist()}),
        **({} if is_shared else lens),
        "transform_matrix": pose_to_matrix(trajectory.world_from_cam),
    }
    scene_modalities = {}
    if covisibility is not None:
        # MapAnything takes the shape from the name, and maps the numbers from byte 128, where `np.save` puts them.
        name = f"{COVISIBILITY}/pairwise_covisibility--{len(covisibility)}x{len(covisibility)}.npy"
        (folder / COVISIBILITY).mkdir(parents=True)
        np.save(folder / name, covisibility)
        scene_modalities["pairwise_covisibility"] = {"scene_key": name, "format": "mmap"}
    document = {
        **about,
        "version": "0.1",
        "shared_intrinsics": is_shared,
        "camera_model": "PINHOLE",
        "camera_convention": "opencv",
        "scale_type": "none",
        **({key: values[0] for key, values in lens.items()} if is_shared else {}),
        "scene_modalities": scene_modalities,
        "frame_modalities": {kind: {"frame_key": _FRAME_KEYS[kind], "format": _FORMATS[kind]} for kind in files},
        "frames": [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)],
    }
    (folder / SCENE_META).write_bytes(json_bytes(document))
