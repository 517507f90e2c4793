"""The two steps that write a build: one for each source, and one for the index of them all."""

import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass
from itertools import islice, zip_longest
from pathlib import Path
from typing import NamedTuple

from pyspatial.controls.cases import Derived, derive_cases, read_usual_clips, sample_frames
from pyspatial.controls.comparing import compare_cases
from pyspatial.controls.recipe import Recipe
from pyspatial.controls.sources import Source
from pyspatial.errors import DataError, PyspatialError
from pyspatial.findings import Finding
from pyspatial.formats import controls
from pyspatial.formats.controls_folder import CASES, SPECS, Entry, spec_file, write_manifest
from pyspatial.io.json_file import json_bytes
from pyspatial.io.paths import path_text
from pyspatial.model.trajectory import Trajectory

_READ_TOGETHER = 48


@dataclass(frozen=True)
class Record:
    """What became of one source."""

    entry: Entry | None
    """Its line in the manifest. A file that is no trajectory has none."""
    findings: tuple[Finding, ...] = ()

    @property
    def has_cases(self) -> bool:
        return self.entry is not None and "error" not in self.entry


class Prepared(NamedTuple):
    source: Source
    outcome: Derived | Finding


def write_source(source: Source, recipe: Recipe, out: Path) -> Record:
    """Write and verify one source's cases under `out`, whole or not at all. Bad input gives a record too."""
    return write_prepared(_prepare(source, recipe), recipe, out)


def write_prepared(prepared: Prepared, recipe: Recipe, out: Path) -> Record:
    return record_of(prepared, lambda derived: _write_cases(prepared.source, derived, recipe, out))


def write_index(out: Path, recipe: Recipe, records: Iterable[Record]) -> dict[str, int]:
    """Write the specs and then the manifest, from records in the sources' order, and give the counts."""
    (out / SPECS).mkdir(parents=True, exist_ok=True)
    for spec in recipe.specs:
        (out / spec_file(spec)).write_bytes(json_bytes(spec.document))
    entries = (record.entry for record in records if record.entry)
    return write_manifest(out, recipe.layout, asdict(recipe.settings), entries)


def prepare_all(sources: Iterable[Source], recipe: Recipe) -> Iterator[Prepared]:
    """The half of the work that holds the GIL, over which threads would only get in each other's way."""
    remaining = iter(sources)
    while batch := list(islice(remaining, _READ_TOGETHER)):
        for source, trajectory in zip_longest(batch, read_usual_clips(batch) or ()):
            yield _prepare(source, recipe, trajectory)


def _prepare(source: Source, recipe: Recipe, trajectory: Trajectory | None = None) -> Prepared:
    try:
        return Prepared(source, source.problem or derive_cases(source, recipe, trajectory))
    except PyspatialError as error:
        return Prepared(source, _naming(source, error))


def record_of(prepared: Prepared, use: Callable[[Derived], Iterable[Finding]]) -> Record:
    """Hand a source's cases to `use`, or record why there are none."""
    source, outcome = prepared
    entry: Entry = {"scene_id": path_text(source.scene_id), "source": path_text(source.place)}
    if isinstance(outcome, Derived):
        try:
            return Record(entry | {"scale": outcome.scale}, (*use(outcome), *_caveats(source, outcome)))
        except PyspatialError as error:
            outcome = _naming(source, error)
    return Record(entry | {"error": outcome.code} if outcome.severity == "error" else None, (outcome,))


def _naming(source: Source, error: PyspatialError) -> Finding:
    return Finding(error.code, "error", str(error) if source.scene_id in str(error) else f"{source.scene_id}: {error}")


def _write_cases(source: Source, derived: Derived, recipe: Recipe, out: Path) -> list[Finding]:
    # `out` is itself a draft, so nothing in it needs guarding. The name keeps two attempts at a source apart.
    folder = out / f"{CASES}/{source.scene_id}"
    draft = folder.with_name(f".{source.scene_id}.{os.getpid()}.{time.time_ns()}.partial")
    draft.mkdir(parents=True)
    try:
        for count, name in recipe.layout.video_files().items():
            from pyspatial.controls.media import cut_video

            frames = sample_frames(derived.trajectory, count)
            cut_video(source, recipe.settings, derived.trajectory, frames, draft / name)
        if recipe.settings.format == "parquet":
            controls.write_parquet(list(derived.cases.values()), draft / controls.PARQUET)
        if faults := compare_cases(draft, derived.cases, recipe.layout, write_json=True):
            raise DataError(f"What was just written reads back otherwise: {faults[0].message}", "bad-write")
        shutil.rmtree(folder, ignore_errors=True)
        draft.rename(folder)
    except BaseException:
        shutil.rmtree(draft, ignore_errors=True)
        raise
    return []


def _caveats(source: Source, derived: Derived) -> list[Finding]:
    if derived.trajectory.cameras.is_distorted:
        message = f"{source.path}: its lens distorts, and a control is a pinhole camera. Undistort its pictures."
        return [Finding("distortion-dropped", "warning", message)]
    return []
