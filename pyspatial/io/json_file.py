"""JSON documents."""

import codecs
from pathlib import Path
from typing import Any

import orjson

from pyspatial.errors import InputError, reading

MAX_JSON_BYTES = 1 << 30


def read_json(path: Path) -> Any:
    """The document in `path`. The parser refuses nesting deeper than 1,024."""
    with reading(path, "JSON"):
        if (size := path.stat().st_size) > MAX_JSON_BYTES:
            raise InputError(f"{path}: {size:,} bytes is past the 1 GiB limit for JSON. Split it.", "too-large")
        return orjson.loads(path.read_bytes().removeprefix(codecs.BOM_UTF8))


def json_bytes(document: object) -> bytes:
    """Two-space indent and a final newline. numpy values are numbers, paths are text, and NaN is null."""
    options = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY
    return orjson.dumps(document, default=_plain, option=options)


def _plain(value: Any) -> object:
    return str(value) if isinstance(value, Path) else value.tolist()
