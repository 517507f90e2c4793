"""The raw and the normalized layout of a stereo + IMU sequence."""

from pathlib import Path
from typing import Any

import polars as pl

from pyspatial.errors import DataError, InputError
from pyspatial.formats import imu
from pyspatial.formats.recording import SIDES, as_dataset, locate_frames
from pyspatial.io.json_file import json_bytes, read_json, read_json_to_copy
from pyspatial.io.stamped_csv import TIME, Schema, Stamped, read_stamped, write_stamped
from pyspatial.model.dataset import Dataset
from pyspatial.model.rig import IMU, LEFT, RIGHT

METADATA = "sequence.json"
RAW_INDEX = {"left": "left_frames.csv", "right": "right_frames.csv"}
RAW_IMU = "imu_samples.csv"
RAW_FILES = (METADATA, *RAW_INDEX.values(), RAW_IMU)
NORMALIZED_INDEX = "stereo/timestamps.csv"
NORMALIZED_IMU = "imu/data.csv"
NORMALIZED_FILES = (METADATA, NORMALIZED_INDEX, NORMALIZED_IMU)

_RAW_SCHEMA: Schema = {TIME: pl.Int64, "source_path": pl.String}
_NORMALIZED_SCHEMA: Schema = {TIME: pl.Int64, "left_path": pl.String, "right_path": pl.String}


def read_raw(root: Path) -> Dataset:
    _require_files(root, RAW_FILES, "raw")
    metadata = _read_metadata(root)
    # The layout allows absolute paths, so frames may lie anywhere.
    indexes = (read_stamped(root / name, _RAW_SCHEMA, exact_header=True) for name in RAW_INDEX.values())
    left, right = (locate_frames(index, "source_path", root, within=None) for index in indexes)
    samples = read_stamped(root / RAW_IMU, imu.SCHEMA, exact_header=True)
    return as_dataset(root, "raw", {LEFT: left, RIGHT: right, IMU: samples}, metadata)


def read_normalized(root: Path) -> Dataset:
    _require_files(root, NORMALIZED_FILES, "normalized")
    metadata, index = _read_metadata(root), read_stamped(root / NORMALIZED_INDEX, _NORMALIZED_SCHEMA, exact_header=True)
    left, right = (locate_frames(index, f"{side}_path", root / "stereo", within=root) for side in SIDES)
    samples = read_stamped(root / NORMALIZED_IMU, imu.SCHEMA, exact_header=True)
    return as_dataset(root, "normalized", {LEFT: left, RIGHT: right, IMU: samples}, metadata)


def write_raw_tables(root: Path, timestamp_ns: pl.Series, samples: Stamped, metadata: dict[str, Any]) -> None:
    """Everything but the frames, which belong at `source/<side>/<timestamp_ns>.png`."""
    for side, name in RAW_INDEX.items():
        index = timestamp_ns.to_frame(TIME).with_columns(source_path=frame_name(f"source/{side}/"))
        (root / name).write_bytes(index.write_csv().encode())
    write_stamped(samples, root / RAW_IMU, imu.HEADER)
    (root / METADATA).write_bytes(json_bytes(metadata))


def write_normalized_tables(root: Path, recording: Dataset) -> None:
    """Everything but the frames, which belong at `stereo/<side>/<timestamp_ns>.png`."""
    for name in NORMALIZED_FILES:
        (root / name).parent.mkdir(exist_ok=True)
    index = recording.index(LEFT).rows.select(TIME, left_path=frame_name("left/"), right_path=frame_name("right/"))
    (root / NORMALIZED_INDEX).write_bytes(index.write_csv().encode())
    write_stamped(recording.index(IMU), root / NORMALIZED_IMU, imu.HEADER)
    layouts = {
        "raw_layout": {
            "left_index_path": RAW_INDEX["left"],
            "right_index_path": RAW_INDEX["right"],
            "imu_samples_path": RAW_IMU,
        },
        "normalized_layout": {
            "left_image_dir": "stereo/left",
            "right_image_dir": "stereo/right",
            "stereo_timestamps_path": NORMALIZED_INDEX,
            "imu_path": NORMALIZED_IMU,
        },
    }
    metadata = read_json_to_copy(recording.root / METADATA)
    metadata |= {"non_trainable": True} if recording.non_trainable else {}
    (root / METADATA).write_bytes(json_bytes(metadata | layouts | summarise(recording)))


def summarise(recording: Dataset) -> dict[str, dict[str, int]]:
    """What a normalized `sequence.json` says of its streams."""
    frame_ns, imu_ns = recording.index(LEFT).rows[TIME], recording.index(IMU).rows[TIME]
    return {
        "counts": {"stereo_pairs": len(frame_ns), "imu_samples": len(imu_ns)},
        "timestamp_range_ns": {"first": frame_ns[0], "last": frame_ns[-1]},
        "imu_coverage_ns": {"first": imu_ns[0], "last": imu_ns[-1]},
    }


def frame_name(prefix: str) -> pl.Expr:
    return pl.concat_str(pl.lit(prefix), pl.col(TIME), pl.lit(".png"))


def _require_files(root: Path, names: tuple[str, ...], layout: str) -> None:
    if not root.is_dir():
        raise InputError(f"{root}: no such folder. Give the folder that holds {METADATA}.", "missing-file")
    if missing := [name for name in names if not (root / name).is_file()]:
        raise InputError(
            f"{root}: missing {', '.join(missing)}. Add what is missing to the {layout} sequence, or make one "
            "from a recording with `pyspatial convert --to stereo-raw`.",
            "missing-file",
        )


def _read_metadata(root: Path) -> dict[str, Any]:
    path = root / METADATA
    if not isinstance(metadata := read_json(path), dict):
        raise DataError(f"{path}: is not a JSON object. Put its keys between braces.", "bad-metadata")
    rig = metadata["rig"] if isinstance(metadata.get("rig"), dict) else {}
    required = {key: metadata.get(key) for key in ("sequence_id", "timestamp_unit")}
    required |= {f"rig.{key}": rig.get(key) for key in ("left_camera", "right_camera", "imu")}
    if missing := [key for key, value in required.items() if value in (None, "")]:
        raise DataError(f"{path}: lacks {', '.join(missing)}. Add each, with a value.", "bad-metadata")
    if (unit := metadata["timestamp_unit"]) != "ns":
        raise DataError(
            f"{path}: timestamp_unit is {unit!r}, and must be 'ns'. Convert the timestamps to nanoseconds.",
            "bad-metadata",
        )
    return metadata


def camchain(root: Path) -> dict[str, Any]:
    stated = _read_metadata(root)["rig"].get("camchain")
    return stated if isinstance(stated, dict) else {}
