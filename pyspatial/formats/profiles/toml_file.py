"""Profiles as TOML. The dataclasses in `model/profile.py` are the schema."""

import dataclasses
import difflib
import json
import re
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

import msgspec

from pyspatial.errors import InputError, reading
from pyspatial.io.fingerprints import folder_status
from pyspatial.model.profile import FORMAT_VERSION, Profile
from pyspatial.reads import note_files

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MAX_PROFILE_BYTES = 1 << 20
_UNWRITTEN = ("root", "recognise", "traces")


def read_profile(path: Path) -> Profile:
    with reading(path, "a TOML profile", RecursionError):
        if path.stat().st_size > MAX_PROFILE_BYTES:
            raise ValueError("it is past the 1 MiB limit")
        table = tomllib.loads(path.read_text("utf-8-sig"))
    if (version := table.pop("format_version", FORMAT_VERSION)) not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{path}: has format_version {version!r}, and this pyspatial reads up to {FORMAT_VERSION}. Upgrade it."
        )
    if not isinstance(root := table.pop("root", "."), str):
        raise InputError(f"{path}: root is {root!r}. Make it a folder's path, in quotes.", "bad-profile")
    if isinstance(depth := table.get("depth"), dict) and depth.get("masks") == "spatialvid":  # As version 1 put it.
        del depth["masks"]
        table["masks"] = {"path": "dyn_masks.npz"}
    try:
        profile = msgspec.convert(table | {"root": path.parent / root}, Profile, dec_hook=lambda kind, value: value)
    except msgspec.ValidationError as error:
        fault, _, place = str(error).partition(" - at `$.")
        keys = re.findall(r"[a-z_]+", place)
        raise InputError(
            f"{path}: {'.'.join(keys) or 'top'}: {fault.rstrip('.')}.{_choices(keys)}", "bad-profile"
        ) from None
    _refuse_unknown_keys(table, profile, f"{path}:")
    note_files([profile.root] if root != "." else [], folder_status)
    return profile


@cache
def built_in_profiles() -> dict[str, Profile]:
    return {path.stem: read_profile(path) for path in sorted(Path(__file__).with_name("built_in").glob("*.toml"))}


def profile_text(profile: Profile, heading: str, remarks: Mapping[str, str], root: str = ".") -> str:
    """TOML of all that differs from the defaults or has a remark. A remark's key is `table.key`."""
    import tomlkit

    def fill(table: Any, spec: Any, name: str) -> Any:
        # A key that follows a table's header would belong to that table.
        for field in sorted(dataclasses.fields(spec), key=lambda f: dataclasses.is_dataclass(getattr(spec, f.name))):
            value, remark = getattr(spec, field.name), remarks.get(f"{name}.{field.name}", "")
            default = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
            if field.name in _UNWRITTEN or value is None or (value == default and not remark):
                continue
            for line in remark.splitlines():
                table.add(tomlkit.comment(line))
            inner = f"{name}.{field.name}".lstrip(".")
            table.add(field.name, fill(tomlkit.table(), value, inner) if dataclasses.is_dataclass(value) else value)
        return table

    document = tomlkit.document()
    for line in heading.splitlines():
        document.add(tomlkit.comment(line))
    document.update({"format_version": FORMAT_VERSION} | ({} if root == "." else {"root": root}))
    return tomlkit.dumps(fill(document, profile, ""))


def _choices(keys: list[str]) -> str:
    """For a key that takes one of a few words."""
    hint: Any = Profile
    for key in keys:
        options = get_args(hint := get_type_hints(hint)[key])
        hint = next((each for each in options if dataclasses.is_dataclass(each) or get_origin(each) is Literal), hint)
    return f" Make it {' or '.join(map(json.dumps, get_args(hint)))}." if get_origin(hint) is Literal else ""


def _refuse_unknown_keys(table: dict[str, Any], spec: Any, place: str) -> None:
    known = [field.name for field in dataclasses.fields(spec) if field.name != "root"]
    for key, value in table.items():
        if key not in known:
            close = difflib.get_close_matches(key.lower(), known, 1)
            advice = f"Did you mean {close[0]!r}?" if close else f"The keys are {', '.join(known)}."
            raise InputError(f"{place} unknown key {key!r}. {advice}", "bad-profile")
        if isinstance(value, dict):
            _refuse_unknown_keys(value, getattr(spec, key), f"{place} [{key}]")
