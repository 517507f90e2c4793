"""JSON documents."""

import codecs
import json
import re
from decimal import Decimal
from pathlib import Path
from typing import Any

import orjson

from pyspatial.errors import reading
from pyspatial.io.paths import path_text
from pyspatial.io.text_lines import require_size

MAX_JSON_BYTES = 1 << 30
_STRING_OR_NOT_FINITE = re.compile(rb'("[^"\\]*(?:\\.[^"\\]*)*"?)|NaN|-?Infinity')


def read_json(path: Path) -> Any:
    """The document in `path`. `NaN` and `Infinity`, as Python writes them, are None. Nesting stops at 1,024."""
    with reading(path, "JSON"):
        require_size(path, MAX_JSON_BYTES, "JSON")
        text = path.read_bytes().removeprefix(codecs.BOM_UTF8)
        try:
            return orjson.loads(text)
        except orjson.JSONDecodeError:
            if b"NaN" not in text and b"Infinity" not in text:
                raise
        return orjson.loads(_STRING_OR_NOT_FINITE.sub(lambda found: found[1] or b"null", text))


def read_json_to_copy(path: Path) -> Any:
    """For `json_bytes`: a number with more digits than a float holds keeps them all."""

    def number(text: str) -> object:
        value = orjson.loads(text)
        return value if Decimal(str(value)) == Decimal(text) else orjson.Fragment(text)

    with reading(path, "JSON", RecursionError):
        return json.loads(path.read_bytes(), parse_float=number, parse_int=number)


def json_bytes(document: object) -> bytes:
    """Two-space indent and a final newline. numpy values are numbers, paths are text, and NaN is null."""
    options = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY
    try:
        return orjson.dumps(document, default=_plain, option=options)
    except TypeError:  # It holds a file's name that is not UTF-8.
        return orjson.dumps(_as_unicode(document), default=_plain, option=options)


def _as_unicode(value: Any) -> object:
    if isinstance(value, dict):
        return {_as_unicode(key): _as_unicode(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_as_unicode, value))
    return path_text(value) if isinstance(value, str | Path) else value


def _plain(value: Any) -> object:
    return str(value) if isinstance(value, Path) else value.tolist()
