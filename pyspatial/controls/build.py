"""`pyspatial controls build`."""

import os
import shutil
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from pyspatial.controls.cases import Derived, sample_frames
from pyspatial.controls.comparing import compare_cases
from pyspatial.controls.recipe import Recipe, choose_recipe
from pyspatial.controls.records import FirstFindings, Record, records_in_threads
from pyspatial.controls.sources import Source, list_sources
from pyspatial.controls.verify import check_against_source, draw_sources
from pyspatial.errors import DataError, InputError
from pyspatial.findings import Finding, Report
from pyspatial.forks import require_polars
from pyspatial.formats.controls import PARQUET, write_parquet
from pyspatial.formats.controls_folder import (
    CASES,
    FILES,
    MANIFEST,
    SOURCE_FILES,
    SPEC_FILES,
    SPECS,
    ControlsFolder,
    Entry,
    is_same_manifest,
    list_scenes,
    write_index,
)
from pyspatial.formats.profiles.applied import applying
from pyspatial.io.paths import expand_sources
from pyspatial.output import Origin, hidden_workspace, refuse_overlap, refuse_strangers, replace_parts
from pyspatial.schema import StrPath

COMMAND = "controls build"
_NOT_OF_THE_RECIPE = ("source", "out", "check", "profile", "overwrite")


def build_controls(
    source: StrPath | Sequence[StrPath],
    out: StrPath,
    *,
    check: bool = False,
    specs: Sequence[StrPath] = (),
    moves: Sequence[str] | None = None,
    frames: int | None = None,
    angle: float | None = None,
    distance: float | None = None,
    orbit_radius: float | None = None,
    scale: str | None = None,
    ids: StrPath | Iterable[str] | None = None,
    sample: int | None = None,
    seed: int | None = None,
    videos: bool | None = None,
    format: str | None = None,
    source_format: str | None = None,
    fps: float | None = None,
    size: tuple[int, int] | None = None,
    intrinsics: Sequence[float] | None = None,
    profile: StrPath | None = None,
    overwrite: bool = False,
) -> Report:
    """Lay each move over each source under `source`, write the cases to `out`, and verify them.

    The arguments are the options of `pyspatial controls build`; `ids` is a file or the IDs themselves. With
    `check` nothing is written, and an option that is left out is taken from the manifest.
    """
    options = {name: value for name, value in locals().items() if name not in _NOT_OF_THE_RECIPE}
    roots = expand_sources(source) if isinstance(source, str | os.PathLike) else list(map(Path, source))
    with applying(profile):
        if check:
            folder = ControlsFolder(Path(out))
            return check_against_source(folder, roots, choose_recipe(Recipe.of(folder), **options))
        build, sources = Build.plan(roots, Path(out), options, overwrite)
        refuse_strangers(build.out, FILES)
        with hidden_workspace(build.out.resolve()) as workspace:
            write = partial(write_cases, build.recipe, draft := workspace / "new")
            with records_in_threads(sources, build.recipe, write, "Building") as records:
                return build.finish(draft, (build.seal(draft, record) for record in records))


@dataclass(frozen=True)
class Build:
    """Each source's cases go into a draft, and `finish` puts that in the output's place.

    Threads fill the draft here. In `batch`, worker processes do, and a journal says what it already holds.
    """

    root: Path
    out: Path
    recipe: Recipe
    origin: Origin

    @classmethod
    def plan(
        cls, roots: Sequence[Path], out: Path, options: dict[str, Any], overwrite: bool
    ) -> "tuple[Build, Iterator[Source]]":
        """From the options of `build_controls`, with the sources that they pick."""
        recipe = choose_recipe(**options)
        if recipe.settings.format == "parquet":
            require_polars()  # Here, as it is no fault of any source.
        sources = list_sources(roots, recipe.settings)
        for read in (*options.get("specs", ()), *roots):
            refuse_overlap(Path(read), out)
        return cls(roots[0], out, recipe, Origin(COMMAND, *roots, overwrite=overwrite)), sources

    def seal(self, draft: Path, record: Record) -> Record:
        if record.entry and record.has_cases:  # The names are known, which spares a search of a dozen folders.
            folder = f"{draft}/{CASES}/{record.entry['scene_id']}"
            self.origin.seal_files([f"{folder}/{name}" for name in self.recipe.layout.source_files])
        return record

    def finish(self, draft: Path, records: Iterable[Record]) -> Report:
        """`records` are in the sources' order. If all of them failed, an earlier output stays."""
        findings = FirstFindings()

        def entries() -> Iterator[Entry]:
            for record in records:
                findings.add(record.findings)
                if record.entry:
                    yield record.entry

        counts = write_index(draft, self.recipe.layout, asdict(self.recipe.settings), entries())
        if not counts["sources"]:
            self._require_sources(findings.listed())
            return Report(self.out, "controls", counts, findings.listed())
        for name in (SPECS, MANIFEST):
            self.origin.seal(draft / name)
        replace_parts(self.out, draft, self._changed_parts(draft, counts["sources"]), self.origin, is_same_manifest)
        return Report(self.out, "controls", counts, findings.listed(), figures=partial(draw_sources, self.out))

    def _changed_parts(self, draft: Path, sources: int) -> dict[str, Sequence[str]]:
        """With the files that each may hold. A source that the draft lacks is one that the output already has."""
        if len(changed := list_scenes(draft)) == sources:
            return {"": FILES}
        gone = list_scenes(self.out) - {entry["scene_id"] for entry in ControlsFolder(draft).entries("sources")}
        return {f"{CASES}/{name}": SOURCE_FILES for name in sorted(changed | gone)} | {SPECS: SPEC_FILES, MANIFEST: ()}

    def _require_sources(self, findings: list[Finding]) -> None:
        """Refuse a call that found no source, or only ones that may not be trained on."""
        if not (errors := [finding for finding in findings if finding.severity == "error"]):
            passed_over = f" {findings[0].message}" if findings else ""
            message = f"{self.root}: holds no SpatialVID clip and no trajectory. Name a folder above them.{passed_over}"
            raise InputError(message, "no-sources")
        if errors[0].code == "non-trainable":
            raise InputError(errors[0].message, errors[0].code)


def write_cases(recipe: Recipe, draft: Path, source: Source, derived: Derived) -> tuple[()]:
    """Write and verify one source's folder, whole or not at all."""
    folder = draft / f"{CASES}/{source.scene_id}"
    # On a cluster, the worker of a killed run may still be at the same source.
    attempt = folder.with_name(f".{source.scene_id}.{os.getpid()}.{time.time_ns()}.partial")
    attempt.mkdir(parents=True)
    try:
        for count, name in recipe.layout.video_files.items():
            from pyspatial.controls.media import cut_video

            frames = sample_frames(derived.trajectory, count)
            cut_video(source, recipe.settings, derived.trajectory, frames, attempt / name)
        if recipe.settings.format == "parquet":
            write_parquet(list(derived.cases.values()), attempt / PARQUET)
        if faults := compare_cases(attempt, derived.cases, recipe.layout, write_json=True):
            raise DataError(f"What was just written reads back otherwise: {faults[0].message}", "bad-write")
        shutil.rmtree(folder, ignore_errors=True)
        attempt.rename(folder)
    except BaseException:
        shutil.rmtree(attempt, ignore_errors=True)
        raise
    return ()
