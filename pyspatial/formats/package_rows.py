"""The pose rows of a capture package, as a typed table."""

from pathlib import Path

import polars as pl

from pyspatial.errors import DataError
from pyspatial.forks import require_polars
from pyspatial.io.pose_arrays import Record, field_numbers

WORLD_VECTORS = ("camera_position", "camera_follow_offset", "camera_speed", "player_position", "player_speed")
QUATERNIONS = ("camera_rotation_quaternion", "player_rotation_quaternion")
ROW_WIDTHS = {
    "frame": 1,
    "fps": 1,
    **dict.fromkeys(WORLD_VECTORS, 3),
    "camera_rotation_quaternion": 4,
    "camera_intrinsics": 4,
    "player_rotation_quaternion": 4,
    "mouse_dx": 1,
    "mouse_dy": 1,
    "metric_scale": 1,
}


def row_table(path: Path, records: list[Record]) -> pl.DataFrame:
    """Every field as it is stored. One that the format fixes must be in each row; any other may be null."""
    require_polars()
    columns = {}
    for name, width in ROW_WIDTHS.items():
        numbers = field_numbers(path, records, name, width)
        columns[name] = pl.Series(name, numbers[:, 0] if width == 1 else numbers)
    columns["frame"] = columns["frame"].cast(pl.Int64, strict=False)
    for name, kinds in (("time", (str, int, float)), ("keyCode", (list,))):
        if odd := [row for row, record in enumerate(records) if not isinstance(record.get(name), kinds)]:
            raise DataError(
                f"{path}: entry {odd[0]}: expected {name!r} as {'a list' if list in kinds else 'a date'}, "
                f"got {records[odd[0]].get(name)!r:.80}. Correct the entry, or restore the file.",
                "schema",
            )
    for name in dict.fromkeys(name for record in records for name in record if name not in columns):
        values = [record.get(name) for record in records]
        try:
            columns[name] = pl.Series(name, values, strict=False)
        except (TypeError, pl.exceptions.PolarsError):  # Values of no common type stay readable as text.
            columns[name] = pl.Series(name, list(map(str, values)))
    if columns["keyCode"].dtype == pl.List(pl.Null):
        columns["keyCode"] = columns["keyCode"].cast(pl.List(pl.Int64))
    return pl.DataFrame(columns)
