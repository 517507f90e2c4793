"""One case of a controls folder as `transforms.json`, and a source's cases as one Parquet file."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import orjson

from pyspatial import _native
from pyspatial.cameras import Cameras
from pyspatial.errors import DataError, InputError, reading
from pyspatial.findings import name_some
from pyspatial.forks import require_polars
from pyspatial.formats.format import Format
from pyspatial.geometry.pinhole import CENTRE_TO_CORNER
from pyspatial.geometry.poses import matrix_to_pose
from pyspatial.io.json_file import MAX_JSON_BYTES, read_json
from pyspatial.model.trajectory import Trajectory
from pyspatial.schema import INTRINSICS, Floats, Ints, Poses, pose_dtype

if TYPE_CHECKING:
    import polars as pl

FORMAT_VERSION = 1
CONVENTION = "opencv_c2w"
TRANSFORMS, PARQUET = "transforms.json", "cases.parquet"
_NAMES_CONVENTION = re.compile(rb'"camera_convention"\s*:\s*"opencv_c2w"')
_LENS_KEYS = ("fl_x", "fl_y", "cx", "cy")
_USUAL_BYTES = 1 << 17
_Parts = tuple[dict[str, Any], Ints, Floats, Floats | None]


class Case(NamedTuple):
    """The target cameras of one move over one source."""

    case_id: str
    source_frame: Ints
    world_from_cam: Poses
    intrinsics: Floats | None = None
    size: tuple[int, int] | None = None
    non_trainable: bool | None = None


def is_case_document(document: object) -> bool:
    """nerfstudio's file has the same name and OpenGL axes. The convention key tells the two apart."""
    return isinstance(document, dict) and document.get("camera_convention") == CONVENTION


def find_case(path: Path) -> Path | None:
    file = path / TRANSFORMS if path.is_dir() else path
    with reading(file, "JSON"), file.open("rb") as stream:
        return file if _NAMES_CONVENTION.search(stream.read(min(file.stat().st_size, MAX_JSON_BYTES))) else None


def read_controls(path: Path) -> Trajectory:
    """Its frames are those of the video that a model makes: 0, 1, 2 and so on."""
    frames = len((case := read_case(path)).source_frame)
    cameras = Cameras(case.intrinsics, None if case.size is None else np.full((frames, 2), case.size, np.int64))
    return Trajectory(case.world_from_cam, np.arange(frames), cameras=cameras, non_trainable=case.non_trainable)


def write_controls(trajectory: Trajectory, path: Path) -> None:
    """Write one `transforms.json`. It has no clock, names or distortion, and intrinsics only with a size."""
    if len(lost := np.flatnonzero(~np.isfinite(trajectory.world_from_cam).all(axis=1))):
        raise DataError(
            f"Frames {name_some(trajectory.frame[lost].tolist())} have no pose, and a control "
            "needs one for every frame. Cut the trajectory to a tracked stretch.",
            "lost-pose",
        )
    size = only_size(trajectory, "The trajectory")
    known = trajectory.cameras.from_corner() is not None
    if known and size is None:
        raise InputError("The intrinsics are for an image of unknown size. Give --size WxH.", "missing-size")
    intrinsics = np.array(trajectory.cameras.intrinsics, order="C") if known else None
    frames, poses = trajectory.frame.copy(), trajectory.world_from_cam.copy()
    case = Case("converted", frames, poses, intrinsics, size, trajectory.non_trainable)
    path.write_bytes(_native.transforms_json(_printable(case)))


def require_trainable(data: Trajectory | Case, place: Path | str) -> None:
    if data.non_trainable:
        raise InputError(
            f"{place}: is marked non_trainable, so it may be inspected, but never used to train or evaluate "
            "a model. Use other data.",
            "non-trainable",
        )


def only_size(trajectory: Trajectory, place: Path | str) -> tuple[int, int] | None:
    if (sizes := trajectory.cameras.size) is None:
        return None
    if (sizes != sizes[0]).any():
        raise DataError(
            f"{place}: its images differ in size, and a control is one video. Keep one camera's frames.", "mixed-sizes"
        )
    width, height = sizes[0].tolist()
    return width, height


def read_case(path: Path) -> Case:
    return read_case_and_matrices(path)[0]


def read_printed_cases(paths: list[str]) -> list[Case] | None:
    """Sound cases just as a build prints them, read together at a fraction of the cost. Otherwise None."""
    try:
        if max(map(os.path.getsize, paths)) > _USUAL_BYTES:
            return None
        printed = [
            _parse_printed(text or b"", path) for text, path in zip(_native.read_files(paths), paths, strict=True)
        ]
        parts = [part for part in printed if part]
        if len(parts) < len(paths):
            return None
        poses, cases, end = matrix_to_pose(np.concatenate([matrices for _, _, matrices, _ in parts])), [], 0
        for head, source_frame, _, _ in parts:
            start, end = end, end + len(source_frame)
            cases.append(_as_case(head, source_frame, poses[start:end], None))
    except (OSError, ValueError, TypeError, KeyError, OverflowError):
        return None
    return cases


def read_case_and_matrices(path: Path) -> tuple[Case, Floats]:
    """Also the matrices as they stand in the file, before any rounding is taken out."""
    with reading(path, "a control case", TypeError, AttributeError, OverflowError):
        try:
            head, source_frame, matrices, lenses = _read_as_printed(path) or _read_as_json(path)
            poses = matrix_to_pose(matrices, place=lambda frame: f"{path}, frame {frame}")
            return _as_case(head, source_frame, poses, lenses), matrices
        except KeyError as error:
            raise ValueError(f"the key {error} is missing") from None


def require_version(version: object, path: Path | str) -> None:
    if version != FORMAT_VERSION:
        raise InputError(
            f"{path}: has format version {version!r}, and this pyspatial reads {FORMAT_VERSION}. Upgrade it.",
            "unknown-version",
        )


def store_json(folder: Path, cases: dict[str, Case], *, write: bool) -> list[bool]:
    """Whether each `<folder>/<move>/transforms.json` is its case byte for byte, once written if asked."""
    files = [(f"{folder}/{move}/{TRANSFORMS}", _printable(case)) for move, case in cases.items()]
    return _native.store_transforms(files, write)


def table_schema() -> pl.Schema:
    import polars as pl

    return pl.Schema(
        {
            **dict.fromkeys(("case_id", "scene_id", "move"), pl.String()),
            **dict.fromkeys(("frame", "source_frame", "timestamp_ns"), pl.Int64()),
            "world_from_cam": pose_dtype(),
            **dict.fromkeys(INTRINSICS, pl.Float64()),
            **dict.fromkeys(("width", "height"), pl.Int64()),
        }
    )


def case_table(cases: Sequence[Case]) -> pl.DataFrame:
    """One row a frame: what `cases.parquet` holds, and what `scan_controls` gives."""
    import polars as pl

    require_polars()
    lengths = [len(case.source_frame) for case in cases]
    names = [case.case_id.rpartition("__") for case in cases]
    sizes = [case.size or (None, None) for case in cases]
    each_case: dict[str, list[Any]] = {
        "case_id": [case.case_id for case in cases],
        "scene_id": [scene_id or None for scene_id, _, _ in names],
        "move": [move if scene_id else None for scene_id, _, move in names],
        "timestamp_ns": [None] * len(cases),
        "width": [width for width, _ in sizes],
        "height": [height for _, height in sizes],
    }
    lenses = np.concatenate(
        [
            np.full((frames, 4), np.nan) if case.intrinsics is None else case.intrinsics
            for case, frames in zip(cases, lengths, strict=True)
        ]
    )
    each_frame = {
        "frame": np.concatenate([np.arange(frames) for frames in lengths]),
        "source_frame": np.concatenate([case.source_frame for case in cases]),
        "world_from_cam": np.concatenate([case.world_from_cam for case in cases]),
        **dict(zip(INTRINSICS, lenses.T, strict=True)),
    }
    owner, schema = pl.Series(np.repeat(np.arange(len(cases)), lengths)), table_schema()
    return pl.DataFrame(
        [
            pl.Series(name, each_case[name], dtype).gather(owner)
            if name in each_case
            else pl.Series(name, each_frame[name], nan_to_null=name in INTRINSICS)
            for name, dtype in schema.items()
        ]
    )


def write_parquet(cases: Sequence[Case], path: Path) -> None:
    with path.open("wb") as file:
        case_table(cases).write_parquet(file, metadata={"pyspatial.controls": str(FORMAT_VERSION)})


def read_parquet(path: Path) -> dict[str, Case]:
    """The cases in one `cases.parquet`, by ID."""
    import polars as pl

    require_polars()
    with reading(path, "a table of cases", pl.exceptions.PolarsError, pl.exceptions.PanicException):
        table = pl.read_parquet(path.read_bytes())
        if table.schema != table_schema():
            raise ValueError(f"its columns are not {', '.join(table_schema())}, with their types")
        poses, frame, source_frame = (table[name].to_numpy() for name in ("world_from_cam", "frame", "source_frame"))
        lenses = np.stack([table[name].to_numpy() for name in INTRINSICS], axis=1)
        cases, start = {}, 0
        for run in table["case_id"].rle():
            rows, start = slice(start, start + run["len"]), start + run["len"]
            if run["value"] in cases or not np.array_equal(frame[rows], np.arange(run["len"])):
                raise ValueError(f"the rows of {run['value']} are not its frames in order")
            width, height = table["width"][rows.start], table["height"][rows.start]
            intrinsics = None if np.isnan(lenses[rows]).all() else lenses[rows]
            size = None if width is None else (width, height)
            cases[run["value"]] = Case(run["value"], source_frame[rows], poses[rows], intrinsics, size)
    return cases


def _printable(case: Case) -> tuple[bytes, Ints, Poses, Floats | None]:
    width, height = case.size or ("null", "null")
    flag = '\n  "non_trainable": true,' if case.non_trainable else ""
    head = (
        f'{{\n  "format_version": {FORMAT_VERSION},'
        f'\n  "case_id": {orjson.dumps(case.case_id).decode()},{flag}'
        f'\n  "camera_convention": "{CONVENTION}",\n  "w": {width},\n  "h": {height},'
    )
    return head.encode(), case.source_frame, case.world_from_cam, case.intrinsics


def _as_case(head: dict[str, Any], source_frame: Ints, poses: Poses, lenses: Floats | None) -> Case:
    if lenses is None and "fl_x" in head:
        lenses = np.array([[head[key] for key in _LENS_KEYS]], np.float64).repeat(len(poses), axis=0)
    size = None if head.get("w") is None else (int(head["w"]), int(head["h"]))
    intrinsics = None if lenses is None else lenses - CENTRE_TO_CORNER
    return Case(str(head.get("case_id", "")), source_frame, poses, intrinsics, size, head.get("non_trainable"))


def _read_as_printed(path: Path) -> _Parts | None:
    with path.open("rb") as file:
        return _parse_printed(file.read(_USUAL_BYTES), path)


def _parse_printed(text: bytes, path: Path | str) -> _Parts | None:
    """Our own layout, read several times faster than by way of Python's lists."""
    if not text.startswith(b"{") or not (printed := _native.read_printed_transforms(text)):
        return None
    head_bytes, source_frame, entries = printed
    head = orjson.loads(text[:head_bytes] + b'"frames": []}')
    return _checked_head(head, path), source_frame, entries.reshape(-1, 4, 4), None


def _read_as_json(path: Path) -> _Parts:
    document = _checked_head(read_json(path), path)
    frames, lenses = document["frames"], None
    matrices = np.array([frame["transform_matrix"] for frame in frames], np.float64)
    if matrices.shape[1:] != (4, 4):
        raise ValueError("expected one or more frames, each with a 4×4 transform_matrix")
    if any("fl_x" in frame for frame in frames):
        lenses = np.array([[(document | frame)[key] for key in _LENS_KEYS] for frame in frames], np.float64)
    source_frame = np.array([frame.get("source_frame", row) for row, frame in enumerate(frames)], np.int64)
    return document, source_frame, matrices, lenses


def _checked_head(document: Any, path: Path | str) -> dict[str, Any]:
    if not is_case_document(document):
        raise InputError(f'{path}: lacks "camera_convention": "{CONVENTION}". Restore it.', "unreadable")
    require_version(document.get("format_version", FORMAT_VERSION), path)
    return dict(document)


FORMAT = Format("controls", [[TRANSFORMS]], (".json",), find_case, read=lambda source: read_controls(source.path))
