"""The numbers of a pose file whose format has no name: text, CSV, npy, npz, JSON or a Redwood log."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from pyspatial.errors import DataError, InputError
from pyspatial.findings import name_some
from pyspatial.geometry.time import TimeUnit
from pyspatial.io.json_file import read_json
from pyspatial.io.npy import read_npy, read_npz
from pyspatial.io.rows import parse_timestamps_ns, read_records, read_rows
from pyspatial.schema import INTRINSICS, Floats, Ints

Record = dict[str, Any]

_NUMBER = re.compile(r"[0-9]+(?:\.[0-9]+)?")
_PUNCTUATION = str.maketrans(dict.fromkeys("[](),;", " "))


@dataclass(frozen=True)
class Numbers:
    values: Floats
    """In the shape that the file gives them."""
    place: Callable[[int], str]
    """Where an entry of the first axis stands."""
    timestamp_ns: Ints | None = None
    """The first column, parsed exactly, where the file is text and a unit was given."""


class _Keyed(dict[str, Any]):
    """A record that stood under a key of its own."""

    def __init__(self, key: str, fields: Record) -> None:
        super().__init__(fields)
        self.key = key


def field_value(record: Any, field: str) -> Any:
    """None if it is absent. The field `$key` is the key that the record stands under."""
    if isinstance(record, _Keyed) and field == "$key":
        return record.key
    return record.get(field) if isinstance(record, dict) else None


def read_numbers(path: Path, key: str | None = None, time_unit: TimeUnit | None = None) -> Numbers:
    """`key` picks an array of an npz, or a list of a JSON object."""
    values: Any
    match path.suffix.lower():
        case ".npy":
            values = read_npy(path)
        case ".npz":
            values = _member(path, read_npz(path, [key] if key else None), key)
        case ".json":
            values = list(map(spelled_out, read_json_list(path, key)))
        case suffix:
            rows = read_records(path, (3, 4, 4, 4, 4)) if suffix == ".log" else read_rows(path, time_unit=time_unit)
            return Numbers(rows.values, rows.place, rows.timestamp_ns)
    try:
        return Numbers(np.asarray(values, np.float64), lambda row: f"{path}: entry {row}")
    except (TypeError, ValueError):
        raise InputError(f"{path}: is not a regular array of numbers. Give every pose the same shape.") from None


def read_json_list(path: Path, key: str | None = None) -> list[Any]:
    """The document if it is a list; else its list under `key`, or its longest."""
    lists = json_lists(path)
    document = _member(path, lists, key or next(iter(lists), None)) if lists else None
    if not document:
        raise DataError(f"{path}: holds no list of poses. Restore it from its source.", "schema")
    return list(document)


def json_lists(path: Path) -> dict[str, list[Any]]:
    """The lists at the top of a document by their keys, longest first. The key of the document itself is empty."""
    document = _in_frame_order(read_json(path))
    members = document.items() if isinstance(document, dict) else [("", document)]
    lists = [(name, items) for name, value in members if isinstance(items := _in_frame_order(value), list)]
    return dict(sorted(lists, key=lambda member: -len(member[1])))


def field_numbers(path: Path, records: Sequence[Record], field: str, width: int) -> Floats:
    """One field of every record, (N, width)."""
    with suppress(LookupError, TypeError):  # Most files spell a field in one way, which is then worked out once.
        values = [record[field] for record in records]
        if isinstance(first := values[0], dict) and set(map(len, values)) == {len(first)}:
            values = list(map(itemgetter(*as_list({name: name for name in first})), values))
        if (numbers := _as_rows(values, width)) is not None:
            return numbers
    values = [spelled_out(field_value(record, field)) for record in records]
    if (numbers := _as_rows(values, width)) is None:
        rows = [row for row, value in enumerate(values) if _as_rows([value], width) is None] or [0]
        raise DataError(
            f"{path}: entry {name_some(rows)}: expected {field!r} as {width} number{'s' * (width > 1)}, "
            f"got {values[rows[0]]!r:.80}. Correct the entry, or restore the file.",
            "schema",
        )
    return numbers


def field_timestamps_ns(path: Path, records: Sequence[Record], field: str, unit: TimeUnit) -> Ints | None:
    """A field of numbers in `unit`, or of ISO dates, which count as UTC. None if it is neither."""
    texts = [str(record.get(field)) for record in records]
    if ":" not in texts[0]:
        return parse_timestamps_ns(texts, unit, place=lambda row: f"{path}: entry {row}")
    if (stamps := _iso_dates_ns(texts)) is None and _iso_dates_ns(texts[:1]) is not None:
        row = next(row for row, text in enumerate(texts) if _iso_dates_ns([text]) is None)
        raise DataError(
            f"{path}: entry {row}: {texts[row]!r:.80} is no date, as the rest are. Write it as one.", "bad-timestamp"
        )
    return stamps


def _iso_dates_ns(texts: list[str]) -> Ints | None:
    iso = [text.removesuffix("Z").removesuffix("+00:00").replace("/", "-") for text in texts]
    try:
        return np.array(iso, "datetime64[ns]").astype(np.int64)
    except ValueError:
        return None


def spelled_out(value: Any) -> Any:
    """A vector or matrix as a list, if it is `{x, y, z, w}` or text such as `[1 0 0 0] [0 1 0 0]`."""
    if isinstance(value, dict):
        return as_list(value)
    if isinstance(value, str) and len(cells := value.translate(_PUNCTUATION).split()) > 1:
        with suppress(ValueError):
            return list(map(float, cells))
    return value


def as_list(vector: Record) -> list[Any]:
    lower = {name.lower(): value for name, value in vector.items()}
    return [lower[name] for name in (INTRINSICS if "fx" in lower else "xyzw") if name in lower]


def _in_frame_order(value: Any) -> Any:
    """An object whose keys differ in their numbers alone, as frames' names do, is a list."""
    if not isinstance(value, dict) or len(shapes := {_NUMBER.sub("0", name) for name in value}) != 1:
        return value
    if len(value) == 1 and not (shapes == {"0"} and all(isinstance(item, dict) for item in value.values())):
        return value
    names = sorted(value, key=lambda name: list(map(float, _NUMBER.findall(name))))
    return [_Keyed(name, value[name]) if isinstance(value[name], dict) else value[name] for name in names]


def _as_rows(values: list[Any], width: int) -> Floats | None:
    try:
        array = np.array(values)
    except ValueError:
        return None
    fits = array.dtype.kind in "fiu" and array.size == len(values) * width
    return array.reshape(-1, width).astype(np.float64) if fits else None


def _member(path: Path, members: dict[str, Any], key: str | None) -> Any:
    if key is None and len(members) == 1:
        (key,) = members
    if key not in members:
        held = name_some(list(members)) or "no array"
        raise InputError(f"{path}: holds {held}. Name the one to read as `key` in the profile.")
    return members[key]
