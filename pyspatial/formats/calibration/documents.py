"""YAML as calibration tools and OpenCV's `FileStorage` write and read it."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from pyspatial.errors import InputError, PyspatialError, reading
from pyspatial.geometry.poses import matrix_to_pose, pose_to_matrix
from pyspatial.schema import Floats, Poses

Document = dict[str, Any]
Camchain = dict[str, Any]
"""`cam0`, `cam1` and so on, and `imu0`, each with Kalibr's keys."""

MAX_YAML_BYTES = 1 << 20
_OPENCV_DIRECTIVE = "%YAML:1.0"


def read_yaml(path: Path) -> Document:
    """A YAML or JSON mapping. Every value is text: YAML 1.1 would take `1e-5` for that anyway."""
    import yaml

    class Loader(yaml.BaseLoader):
        def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
            mapping = super().construct_mapping(node, deep)
            for key, value in node.value:
                if self.construct_object(value) != mapping[key.value]:
                    raise InputError(
                        f"{path}: line {key.start_mark.line + 1}: {key.value} comes again further down, with another "
                        "value. Delete one of the two.",
                        "bad-calibration",
                    )
            return mapping

    if path.is_dir():
        raise InputError(f"{path}: is a folder. Give the calibration's file.", "bad-calibration")
    with reading(path, "YAML", yaml.YAMLError, RecursionError):
        if path.stat().st_size > MAX_YAML_BYTES:
            raise ValueError("it is past the 1 MiB limit for a calibration")
        text = path.read_text("utf-8-sig")
        if _OPENCV_DIRECTIVE in text:  # OpenCV needs no space after a key's colon.
            text = re.sub(r"(?m)^( *[\w.]+):(?=\S)", r"\1: ", text)
        text = re.sub(r"(?m)^%YAML[: ].*", "", text)
        if sum(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)) > 16:
            raise ValueError("it is past the limit of 16 aliases")
        if not isinstance(document := yaml.load(text, Loader), dict):
            raise ValueError("it holds no keys")
    return document


@contextmanager
def understanding(place: object, what: str = "a calibration") -> Iterator[None]:
    """Name the file at `place` in whatever its content makes go wrong."""
    try:
        yield
    except PyspatialError as error:
        if str(error).startswith(str(place)):
            raise
        raise InputError(f"{place}: {error}", "bad-calibration") from error
    except KeyError as error:
        raise InputError(f"{place}: is read as {what}, and lacks {error}. Add that key.", "bad-calibration") from error
    except (IndexError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(
            f"{place}: is read as {what}, and a value does not fit: {error}. Compare it with that tool's examples.",
            "bad-calibration",
        ) from error


def as_numbers(value: Any) -> Floats:
    """A list, a list of rows or an OpenCV matrix, flat."""
    numbers = np.asarray(value["data"] if isinstance(value, dict) else value, np.float64).ravel()
    if not np.isfinite(numbers).all():
        raise ValueError("a number is not finite")
    return numbers


def as_number(value: Any) -> float:
    return float(as_numbers(value).item())


def numbers_at(document: Mapping[str, Any], keys: str, prefix: str = "") -> tuple[float, ...]:
    """The values of some keys, which are separated by spaces."""
    return tuple(as_number(document[prefix + key]) for key in keys.split())


def as_size(width_and_height: Any) -> tuple[int, int]:
    width, height = map(int, as_numbers(width_and_height))
    if min(width, height) <= 0:
        raise ValueError(f"the picture is {width}×{height}")
    return width, height


def as_pose(matrix: Any) -> Poses:
    return matrix_to_pose(as_numbers(matrix).reshape(-1, 4), place=lambda _: "a transform")


def opencv_matrix(pose: Poses, **dt: str) -> Document:
    """With `dt`, "f" or "d", OpenCV loads it as a `cv::Mat` of that type."""
    return {"rows": 4, "cols": 4, **dt, "data": pose_to_matrix(pose).ravel().tolist()}


def opencv_yaml(document: Document) -> str:
    """OpenCV reads less than PyYAML writes: it needs indented lists, and tells 1 from 1.0."""
    return "\n".join([_OPENCV_DIRECTIVE, *_lines(document, ""), ""])


def _lines(document: Document, indent: str) -> Iterator[str]:
    for key, value in document.items():
        if isinstance(value, dict):
            yield f"{indent}{key}:{' !!opencv-matrix' * ('dt' in value)}"
            yield from _lines(value, indent + "  ")
        elif np.ndim(value) == 2:
            yield f"{indent}{key}:"
            yield from (f"{indent}  - {_inline(row)}" for row in value)
        else:
            yield f"{indent}{key}: {_inline(value)}"


def _inline(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_inline, value))}]"
    return np.format_float_positional(value, trim="0") if isinstance(value, float) else json.dumps(value)
