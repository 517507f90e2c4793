"""A controls folder: where its files lie, and its manifest.

The manifest is plain JSON, laid out with one entry a line so that it is written and read as a stream.
"""

import math
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from itertools import dropwhile, islice, takewhile, zip_longest
from pathlib import Path
from typing import Any, Literal

import orjson

from pyspatial.errors import DataError, InputError, PyspatialError, reading
from pyspatial.forks import require_polars
from pyspatial.formats import controls
from pyspatial.formats.controls import FORMAT_VERSION, PARQUET, TRANSFORMS, Case
from pyspatial.formats.trajectory_specs import Spec, is_plain_name, parse_spec, scale_moves
from pyspatial.geometry.poses import compose, invert
from pyspatial.io.json_file import json_bytes, read_json
from pyspatial.output import inside, is_litter
from pyspatial.schema import Poses

MANIFEST, SPECS, CASES = "manifest.json", "trajectory_specs", "camera_controls"
SOURCE_FILES, SPEC_FILES = (f"*/{TRANSFORMS}", PARQUET, "source_*.mp4"), ("*.json",)
FILES = (MANIFEST, *(f"{SPECS}/{name}" for name in SPEC_FILES), *(f"{CASES}/*/{name}" for name in SOURCE_FILES))
"""As patterns, under any options."""
_ABOUT = (
    b' "synthetic":true,"has_target_video":false,'
    b'"translation_unit":"that of each source\'s own reconstruction, not metres",\n'
)

Entry = dict[str, Any]
Section = Literal["sources", "skipped", "cases"]
_SECTIONS: tuple[Section, ...] = ("sources", "skipped", "cases")


@dataclass(frozen=True)
class Layout:
    """The files of each source's folder."""

    specs: tuple[Spec, ...]
    format: str = "json"
    videos: bool = False

    def case_file(self, move: str) -> str:
        return f"{move}/{TRANSFORMS}" if self.format == "json" else PARQUET

    @cached_property
    def video_files(self) -> dict[int, str]:
        """By frame count: specs of one length share one cut of the video."""
        return {len(spec.poses): f"source_{len(spec.poses)}.mp4" for spec in self.specs if self.videos}

    @cached_property
    def source_files(self) -> list[str]:
        return sorted({*(self.case_file(spec.name) for spec in self.specs), *self.video_files.values()})

    def case_entries(self, scene_id: str) -> Iterator[Entry]:
        for spec in self.specs:
            entry = {"case_id": case_id(scene_id, spec.name), "scene_id": scene_id, "move": spec.name}
            entry["path"] = f"{CASES}/{scene_id}/{self.case_file(spec.name)}"
            if self.videos:
                entry["video"] = f"{CASES}/{scene_id}/{self.video_files[len(spec.poses)]}"
            yield entry

    def counts(self, sources: int) -> dict[str, int]:
        poses = sum(len(spec.poses) for spec in self.specs)
        return {"sources": sources, "cases": sources * len(self.specs), "poses": sources * poses}


def case_id(scene_id: str, move: str) -> str:
    return f"{scene_id}__{move}"


def spec_file(spec: Spec) -> str:
    return f"{SPECS}/{spec.name}.json"


def is_controls(folder: Path) -> bool:
    return (folder / CASES).is_dir() or ((folder / SPECS).is_dir() and (folder / MANIFEST).is_file())


def list_scenes(root: Path) -> set[str]:
    """The names where the sources' folders lie, whatever the manifest says."""
    names = os.listdir(root / CASES) if (root / CASES).is_dir() else ()  # noqa: PTH208 (there may be millions)
    return {name for name in names if not is_litter(name)}


def write_index(root: Path, layout: Layout, settings: Entry, entries: Iterable[Entry]) -> dict[str, int]:
    """Write the specs and then the manifest, and give the counts. An entry with an `error` is a skipped source."""
    (root / SPECS).mkdir(parents=True, exist_ok=True)
    for spec in layout.specs:
        (root / spec_file(spec)).write_bytes(json_bytes(spec.document))
    with ExitStack() as stack:
        # The counts come first in the file and last from the stream, so the lists wait on disk.
        lists = {name: stack.enter_context(tempfile.TemporaryFile(dir=root)) for name in _SECTIONS}
        lengths = dict.fromkeys(_SECTIONS, 0)

        def append(section: Section, rows: list[Entry]) -> None:
            lists[section].write(b"," * bool(lengths[section]) + _as_lines(rows))
            lengths[section] += len(rows)

        for entry in entries:
            append("skipped" if "error" in entry else "sources", [entry])
            if "error" not in entry:
                append("cases", list(layout.case_entries(entry["scene_id"])))
        counts = layout.counts(lengths["sources"])
        with (root / MANIFEST).open("wb") as file:
            file.write(b'{"format_version": %d, "counts": %s,\n' % (FORMAT_VERSION, orjson.dumps(counts)))
            file.write(_ABOUT)
            file.write(b' "settings": %s,\n' % orjson.dumps(settings))
            file.write(b' "specs": [%s\n ]' % _as_lines([spec.document for spec in layout.specs]))
            for name, rows in lists.items():
                file.write(b',\n "%s": [' % name.encode())
                rows.seek(0)
                shutil.copyfileobj(rows, file)
                file.write(b"\n ]")
            file.write(b"}\n")
    return counts | {"skipped": lengths["skipped"]}


def is_same_manifest(old: Path, new: Path) -> bool:
    """Whether both describe one build. A manifest of this version need not say what all builds have in common."""
    if not (old.name == MANIFEST and old.is_file() and new.is_file()):
        return False
    with old.open("rb") as first, new.open("rb") as second:
        return all(one == other for one, other in zip_longest(first, filter(_ABOUT.__ne__, second)))


class ControlsFolder:
    """A folder opened by its manifest's head. Sources and cases are read as they are asked for."""

    def __init__(self, root: Path) -> None:
        self.root, self._manifest = root, root / MANIFEST
        with reading(self._manifest, "a controls manifest", KeyError, TypeError):
            self._document = self._read_head()
            controls.require_version(self._document["format_version"], self._manifest)
            self.counts: dict[str, int] = {key: int(self._document["counts"][key]) for key in Layout(()).counts(0)}
            self.settings: Entry = dict(self._document["settings"])
            specs = tuple(parse_spec(spec, str(self._manifest)) for spec in self._document["specs"])
            if not specs or self.settings["format"] not in ("json", "parquet"):
                raise ValueError("it has no specs, or an unknown format")
            self.layout = Layout(specs, self.settings["format"], bool(self.settings["videos"]))

    def entries(self, section: Section) -> Iterator[Entry]:
        with reading(self._manifest, "a controls manifest", KeyError, TypeError):
            for entry in self._document[section] if "sources" in self._document else self._stream(section):
                if section == "sources" and not (
                    is_plain_name(str(entry["scene_id"])) and 0 < entry["scale"] < float("inf")
                ):
                    raise ValueError(f"the source {entry['scene_id']!r} has no plain name, or no scale")
                yield dict(entry)

    def scene_folder(self, scene_id: str) -> Path:
        return inside(self.root, f"{CASES}/{scene_id}")

    def read_cases(self, scene_id: str) -> tuple[dict[str, Case], dict[str, PyspatialError]]:
        """A source's sound cases by move, and by case ID why each of the others cannot be used."""
        folder, table, cases, errors = self.scene_folder(scene_id), None, {}, {}
        paths = [f"{folder}/{self.layout.case_file(spec.name)}" for spec in self.layout.specs]
        if self.layout.format == "parquet":
            require_polars()  # Here, as it is no fault of any case.
        printed = controls.read_printed_cases(paths) if self.layout.format == "json" else None
        for index, (spec, path) in enumerate(zip(self.layout.specs, paths, strict=True)):
            name = case_id(scene_id, spec.name)
            try:
                if self.layout.format == "json":
                    case = printed[index] if printed else controls.read_case(Path(path))
                elif name in (table := table or controls.read_parquet(Path(path))):
                    case = table[name]
                else:
                    raise InputError(f"{path}: lacks {name}. Build it again.", "missing-file")
                tracked = math.isfinite(case.world_from_cam.sum())
                if (case.case_id, len(case.source_frame), tracked) != (name, len(spec.poses), True):
                    raise DataError(
                        f"{path}: does not hold {len(spec.poses)} finite poses of {name}. Build it again.",
                        "changed-case",
                    )
                cases[spec.name] = case
            except PyspatialError as error:
                errors[name] = error
        return cases, errors

    def implied_sources(self, cases: dict[str, Case], scale: float) -> dict[str, Poses]:
        """By move, `world_from_source` as its case has it: the target with the move undone.

        A global move starts from the source's first camera, so that is all it shows, in every row.
        """
        return {
            spec.name: compose(cases[spec.name].world_from_cam, scale_moves(undone, scale if spec.is_relative else 1))
            for spec, undone in zip(self.layout.specs, self._undone_moves, strict=True)
            if spec.name in cases
        }

    @cached_property
    def _undone_moves(self) -> list[Poses]:
        return [invert(spec.poses) for spec in self.layout.specs]

    def _read_head(self) -> Any:
        with self._manifest.open("rb") as file:
            first = file.readline(1024).rstrip()
            if not (first.startswith(b'{"format_version": ') and first.endswith(b"},") and len(first) < 999):
                return read_json(self._manifest)  # Another tool has laid it out anew.
            rest = takewhile(lambda line: line.strip() != b'"sources": [', file)
            return orjson.loads(b"".join([first, *rest]).rstrip(b",\r\n") + b"}")

    def _stream(self, section: Section) -> Iterator[Any]:
        opening = b'"%s": [' % section.encode()
        with self._manifest.open("rb") as file:
            lines = dropwhile(lambda line: line != opening, filter(None, map(bytes.strip, file)))
            for line in islice(lines, 1, None):
                if line.startswith(b"]"):
                    return
                yield orjson.loads(line.removesuffix(b","))
        raise ValueError(f"it ends before the last of its {section}")


def _as_lines(rows: list[Entry]) -> bytes:
    return b",".join([b"\n  " + orjson.dumps(row) for row in rows])
