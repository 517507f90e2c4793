"""Which trajectory format a path holds. Where two readings are possible, the caller is asked."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NoReturn, get_args

import numpy as np

from pyspatial.errors import InputError, reading
from pyspatial.formats import colmap, controls, kitti, realestate10k, spatialvid
from pyspatial.formats.opening import PROFILE_NAME, find_profile
from pyspatial.formats.stamped_poses import Layout, hints_at_w_first, named_layout
from pyspatial.io.json_file import read_json
from pyspatial.io.rows import Rows, TimeUnit, peek_rows

Format = Literal[
    "tum", "kitti", "euroc", "realestate10k",
    "colmap", "nerfstudio", "spatialvid", "parquet", "controls", "neoverse", "dataset",
]  # fmt: skip
FORMATS: tuple[Format, ...] = get_args(Format)
ROW_FORMATS: dict[Format, TimeUnit | None] = {"tum": "s", "euroc": "ns", "kitti": None, "realestate10k": "us"}
"""Those that are rows of numbers, each with its usual unit of time."""

_BY_SUFFIX: dict[str, Format] = {".parquet": "parquet", ".pq": "parquet", ".npz": "neoverse", ".toml": "dataset"}
_ASL_POSES = [
    f"{top}{sensor}/data.csv" for top in ("mav0/", "") for sensor in ("state_groundtruth_estimate0", "mocap0")
]
_EPOCH_LIKE_NS = 1e17
_LONG_STEP = 1000
"""Whole numbers this far apart are neither seconds nor frame numbers."""


@dataclass(frozen=True)
class Located:
    path: Path
    """What the format's reader takes, which may lie inside the folder that was named."""
    format: Format
    layout: Layout = field(default_factory=Layout)


def locate_trajectory(path: Path, format: str | None = None, time_unit: TimeUnit | None = None) -> Located:
    asked = next((known for known in FORMATS if format and known == format.lower()), None)
    if format is not None and asked is None:
        raise InputError(f"{format!r} is not a format that is read. Choose from {', '.join(FORMATS)}.")
    if time_unit not in (None, *get_args(TimeUnit)):
        raise InputError(f"{time_unit!r} is not a unit of time. Choose from s, ms, us, ns.")
    if path.is_dir():
        return _in_folder(path, asked, time_unit)
    with reading(path, "a trajectory"):
        path.stat()
    return _in_file(path, asked, time_unit)


def find_clips_below(path: Path) -> list[Path]:
    """The SpatialVID clips below a folder that is not one trajectory itself."""
    if not path.is_dir() or locate_trajectory(path).format != "dataset":
        return []
    profile = find_profile(path)
    holds_clips = profile is None or (profile.root != path and profile.poses.frames_from == "spatialvid")
    return list(spatialvid.find_clips(path)) if holds_clips else []


def _in_folder(folder: Path, asked: Format | None, time_unit: TimeUnit | None) -> Located:
    if asked in (None, "dataset") and (folder / PROFILE_NAME).is_file():
        return Located(folder, "dataset")
    found = []
    if spatialvid.is_clip(folder):
        found.append(Located(folder, "spatialvid"))
    if images := colmap.find_images(folder):
        found.append(Located(images, "colmap"))
    if (folder / controls.TRANSFORMS).is_file():
        found.append(_in_file(folder / controls.TRANSFORMS, None, None))
    if asl := next((folder / name for name in _ASL_POSES if (folder / name).is_file()), None):
        found.append(_in_file(asl, "euroc", time_unit))
    elif (folder / "fisheye1.txt").is_file() and (folder / "groundtruth.txt").is_file():  # OpenLORIS.
        found.append(_in_file(folder / "groundtruth.txt", "tum", time_unit))
    elif not found and (folder / "mav0").is_dir():
        raise InputError(f"{folder}: is a sequence without ground truth. Give a trajectory.", "unknown-format")
    found = [located for located in found if asked in (None, located.format)]
    if len(found) > 1:
        _ask(folder, f"it holds {' and '.join(located.format for located in found)}")
    if found:
        return found[0]
    if asked in (None, "dataset"):
        return Located(folder, "dataset")
    raise InputError(f"{folder}: is a folder, and no {asked} trajectory. Name the file or folder that is.", "no-poses")


def _in_file(path: Path, asked: Format | None, time_unit: TimeUnit | None) -> Located:
    suffix = path.suffix.lower()
    if suffix in (".bag", ".mcap", ".db3"):
        raise InputError(f"{path}: poses are not read from bags. Export them as text, such as TUM.", "unknown-format")
    if suffix == ".npy" and asked is None and path.name != spatialvid.POSES:
        raise InputError(
            f"{path}: an array does not say what its numbers mean. Describe it in a profile, which "
            "`pyspatial diagnose --write` can find, and give that; or save it in a named format such as TUM.",
            "unknown-format",
        )
    if asked in ("nerfstudio", "controls") or (asked is None and suffix == ".json"):
        # The file says which axes it has, and reading it with the others would turn every camera round.
        ours = controls.is_case_document(read_json(path))
        if asked and (asked == "controls") != ours:
            says = "says" if ours else "does not say"
            raise InputError(
                f'{path}: {says} "camera_convention": "opencv_c2w", so it is not {asked}. Leave out --from.',
                "wrong-format",
            )
        return Located(path, "controls" if ours else "nerfstudio")
    if asked == "spatialvid" or (asked is None and path.name == spatialvid.POSES):
        if path.name != spatialvid.POSES:
            raise InputError(f"{path}: a SpatialVID clip is a folder with a {spatialvid.POSES}. Name that folder.")
        return Located(path.parent, "spatialvid")
    if asked in ROW_FORMATS:
        return locate_rows(peek_rows(path), asked, time_unit)
    if asked:
        return Located(path, asked)
    if suffix in _BY_SUFFIX:
        return Located(path, _BY_SUFFIX[suffix])
    if images := colmap.find_images(path):
        return Located(images, "colmap")
    return locate_rows(peek_rows(path), None, time_unit)


def locate_rows(rows: Rows, asked: Format | None, time_unit: TimeUnit | None) -> Located:
    """The format of a file that has these rows, and where its columns are."""
    layout = Layout() if asked in ("kitti", "realestate10k") else named_layout(rows)
    format, time_unit = (asked, time_unit) if asked else _by_rows(rows, layout, time_unit)
    if format not in ("tum", "euroc"):
        return Located(rows.path, format, Layout(time_unit=ROW_FORMATS[format]))
    unit = time_unit or layout.time_unit or ("ns" if _is_epoch_ns(rows, layout) else ROW_FORMATS[format])
    return Located(rows.path, format, Layout(layout.time_column, unit, layout.pose_columns, layout.frame_column))


def _by_rows(rows: Rows, layout: Layout, time_unit: TimeUnit | None) -> tuple[Format, TimeUnit | None]:
    path, width = rows.path, rows.values.shape[1]
    if not len(rows):
        raise InputError(f"{path}: holds no row of numbers. Check that it is a trajectory.", "no-poses")
    if width < 8:
        raise InputError(
            f"{rows.place(0)}: a row of {width} numbers is in none of the formats. "
            "Restore its missing columns, or describe it in a profile.",
            "unknown-format",
        )
    clock, named = rows.values[:, layout.time_column], layout.pose_columns is not None
    if not named and width in kitti.WIDTHS and not abs(clock[0]) > 1e6:
        return "kitti", None
    if not named and width == realestate10k.WIDTH:
        return "realestate10k", None
    unit = time_unit or layout.time_unit or ("ns" if _is_epoch_ns(rows, layout) else None)
    if unit is None and clock[-1].is_integer() and (clock == np.floor(clock)).all():
        if "p_rs_r_x" in "".join(rows.header or ()):  # EuRoC's own names.
            unit = "ns"
        elif len(rows) > 1 and np.median(np.diff(clock)) >= _LONG_STEP:
            _ask(path, "its times are whole numbers far apart, which may be in any unit (see also --time-unit)")
    if not named and (width, unit or "s") not in ((8, "s"), (17, "ns")):
        _ask(
            path, f"no header names its {width} columns, so its quaternions may end in w (tum) or start with it (euroc)"
        )
    if not named and width == 8 and hints_at_w_first(rows):
        _ask(path, "by the text above its rows, its quaternions may start with w (euroc) or end in it (tum)")
    if not named and width == 17 and (rows.values[:, -4:] == [0, 0, 0, 1]).all():
        _ask(path, "its rows look like a time and a 4×4 matrix, which only a profile can describe")
    return "euroc" if unit == "ns" else "tum", unit


def _is_epoch_ns(rows: Rows, layout: Layout) -> bool:
    return bool(len(rows) and rows.values[0, layout.time_column] >= _EPOCH_LIKE_NS)


def _ask(path: Path, cause: str) -> NoReturn:
    raise InputError(
        f"{path}: its format cannot be told: {cause}. Name it with --from (in `score`, --target-format or "
        "--estimate-format), or `format=` in Python.",
        "unknown-format",
    )
