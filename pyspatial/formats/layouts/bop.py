"""A scene of a BOP dataset, as `docs/bop_datasets_format.md` of thodan/bop_toolkit has it. Its unit is the millimetre.

Its masks are objects' outlines, which stand still, and are not read.
"""

from pathlib import Path

import numpy as np

from pyspatial.errors import DataError, InputError
from pyspatial.formats.format import Format
from pyspatial.formats.layouts.beside import head
from pyspatial.io.pose_arrays import field_numbers, field_value, read_json_list
from pyspatial.model.profile import ColourSpec, DepthSpec, IntrinsicsSpec, PoseSpec, Profile

_STEM = "scene_camera"
CAMERAS = f"{_STEM}.json"


def find_cameras(path: Path) -> Path | None:
    file = path / CAMERAS if path.is_dir() else path
    return file if b'"cam_K"' in head(file) else None


def describe(path: Path) -> Profile:
    records = read_json_list(path)
    if field_value(records[0], "cam_R_w2c") is None:
        raise InputError(
            f"{path}: has no `cam_R_w2c`: this BOP scene places its objects, and not its camera. Choose one that does.",
            "no-poses",
        )
    has_depth = field_value(records[0], "depth_scale") is not None
    steps_mm = np.unique(field_numbers(path, records, "depth_scale", 1)) if has_depth else np.ones(1)
    if len(steps_mm) > 1 or steps_mm[0] <= 0:
        raise DataError(f"{path}: expected one positive `depth_scale` for the whole scene. Restore it.", "schema")
    is_scene = path.stem.startswith(_STEM)  # A renamed copy has left its frames behind.
    sensor = path.stem.removeprefix(_STEM)  # Of several, each has its name after those of its file and its folders.
    depth = DepthSpec([f"depth{sensor}/*.{suffix}" for suffix in ("png", "tif")], scale=1 / float(steps_mm[0]))
    colour = ColourSpec(path=[f"{kind}{sensor}/*.{end}" for kind in ("rgb", "gray") for end in ("png", "jpg", "tif")])
    fields = ["$key", "cam_R_w2c", "cam_t_w2c"]
    return Profile(
        path.parent,
        PoseSpec(path.name, "frame matrix3x3 position", fields=fields, direction="cam_from_world"),
        "bop",
        unit_m=0.001,
        depth=depth if is_scene else DepthSpec(),
        intrinsics=IntrinsicsSpec(field="cam_K"),
        colour=colour if is_scene else ColourSpec(),
    )


FORMAT = Format("bop", [[CAMERAS]], (".json",), find_cameras, describe=describe)
