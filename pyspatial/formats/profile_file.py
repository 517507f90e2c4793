"""Profiles as TOML. The dataclasses in `profile.py` are the schema."""

import dataclasses
import difflib
import json
import sys
import types
import typing
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from pyspatial.errors import InputError, reading
from pyspatial.model.profile import FORMAT_VERSION, Profile

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MAX_PROFILE_BYTES = 1 << 20
_field_types = cache(typing.get_type_hints)


def read_profile(path: Path) -> Profile:
    with reading(path, "a TOML profile", RecursionError):
        if path.stat().st_size > MAX_PROFILE_BYTES:
            raise ValueError("it is past the 1 MiB limit")
        table = tomllib.loads(path.read_text("utf-8-sig"))
    if (version := table.pop("format_version", FORMAT_VERSION)) != FORMAT_VERSION:
        raise InputError(
            f"{path}: has format_version {version!r}, and this pyspatial reads {FORMAT_VERSION}. Upgrade it."
        )
    if not isinstance(root := table.pop("root", "."), str):
        raise InputError(f"{path}: root is {root!r}. Make it a folder's path, in quotes.", "bad-profile")
    profile: Profile = _build(Profile, table, f"{path}:", root=path.parent / root)
    return profile


def profile_text(profile: Profile, heading: str, remarks: Mapping[str, str], root: str = ".") -> str:
    """TOML of all that differs from the defaults or has a remark. A remark's key is `table.key`."""
    lines = [*_comment(heading), f"format_version = {FORMAT_VERSION}"]
    lines += [] if root == "." else [f"root = {json.dumps(root, ensure_ascii=False)}"]
    return "\n".join([*lines, *_lines(profile, "", remarks), ""])


def _build(kind: Any, table: dict[str, Any], place: str, **given: object) -> Any:
    expected = {name: hint for name, hint in _field_types(kind).items() if name not in given}
    values = dict(given)
    for key, value in table.items():
        if key not in expected:
            close = difflib.get_close_matches(key.lower(), expected, 1)
            advice = f"Did you mean {close[0]!r}?" if close else f"The keys are {', '.join(expected)}."
            raise InputError(f"{place} unknown key {key!r}. {advice}", "bad-profile")
        inner = next((option for option in _options(expected[key]) if dataclasses.is_dataclass(option)), None)
        if inner and isinstance(value, dict):
            value = _build(inner, value, f"{place} [{key}]")
        elif not _fits(value, expected[key]):
            raise InputError(f"{place} {key} is {value!r}. Make it {_describe(expected[key])}.", "bad-profile")
        values[key] = value
    for field in dataclasses.fields(kind):
        if field.name not in values and _default(field) is dataclasses.MISSING:
            raise InputError(f"{place} {field.name} is missing. Add it.", "bad-profile")
    try:
        return kind(**values)
    except InputError as error:
        raise InputError(f"{place} {error}", "bad-profile") from None


def _options(hint: Any) -> list[Any]:
    is_union = typing.get_origin(hint) in (typing.Union, types.UnionType)
    return [option for option in typing.get_args(hint) if option is not type(None)] if is_union else [hint]


def _fits(value: object, hint: Any) -> bool:
    if len(options := _options(hint)) > 1 or options[0] is not hint:
        return any(_fits(value, option) for option in options)
    if typing.get_origin(hint) is typing.Literal:
        return value in typing.get_args(hint)
    if typing.get_origin(hint) is list:
        return isinstance(value, list) and all(_fits(item, typing.get_args(hint)[0]) for item in value)
    return type(value) is hint or (hint is float and type(value) is int)


def _describe(hint: Any) -> str:
    def one(option: Any) -> str:
        if typing.get_origin(option) is typing.Literal:
            return " or ".join(map(json.dumps, typing.get_args(option)))
        if typing.get_origin(option) is list:
            return f"a list, each item {one(typing.get_args(option)[0])}"
        return {str: "text", float: "a number", int: "an integer", bool: "true or false"}.get(option, "a table")

    return " or ".join(map(one, _options(hint)))


def _default(field: dataclasses.Field[Any]) -> object:
    return field.default if field.default_factory is dataclasses.MISSING else field.default_factory()


def _lines(spec: Any, table: str, remarks: Mapping[str, str]) -> Iterator[str]:
    # A key that follows a table's header would belong to that table.
    for field in sorted(dataclasses.fields(spec), key=lambda f: dataclasses.is_dataclass(getattr(spec, f.name))):
        value, remark = getattr(spec, field.name), remarks.get(f"{table}.{field.name}", "")
        if field.name in ("root", "recognise") or value is None or (value == _default(field) and not remark):
            continue
        if dataclasses.is_dataclass(value):
            yield from ["", f"[{field.name}]", *_lines(value, field.name, remarks)]
        else:
            yield from _comment(remark)
            # JSON's strings, numbers and lists are TOML's too.
            yield f"{field.name} = {json.dumps(value, ensure_ascii=False)}"


def _comment(text: str) -> list[str]:
    return [f"# {line}".rstrip() for line in text.splitlines()]
