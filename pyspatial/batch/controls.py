"""`controls build` as a run that can be stopped, resumed and spread over a cluster.

A build grows in a draft beside the output, and takes its place when it is complete. If the output has the same
options, the draft holds only the sources that are new or changed, and those are moved in at the end.
"""

import os
import shutil
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from pyspatial.batch.discovery import Item, list_roots
from pyspatial.batch.job import Job
from pyspatial.batch.journal import Journal, Summary
from pyspatial.batch.running import Run, job_key
from pyspatial.batch.single import refuse_results_inside
from pyspatial.controls.build import choose_recipe, require_sources
from pyspatial.controls.recipe import Recipe
from pyspatial.controls.sources import Source, list_sources
from pyspatial.controls.verify import draw_sources
from pyspatial.controls.writing import Record, write_index, write_source
from pyspatial.errors import PyspatialError
from pyspatial.findings import Finding, Report
from pyspatial.formats.controls_folder import (
    CASES,
    FILES,
    MANIFEST,
    SOURCE_FILES,
    SPEC_FILES,
    SPECS,
    ControlsFolder,
    is_same_manifest,
)
from pyspatial.io.paths import Sources
from pyspatial.output import Origin, is_litter, refuse_loss, refuse_overlap, refuse_strangers, swap, workspace_of
from pyspatial.reads import digest
from pyspatial.schema import StrPath


def build_controls_many(
    sources: Sources,
    out: StrPath,
    *,
    results: StrPath | None = None,
    scheduler: str | None = None,
    cores: int | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Report:
    """Write what `build_controls` does, byte for byte, but keep what an earlier call has finished.

    `options` are those of `build_controls`, and the others those of `check_many`.
    """
    run = Run.of("controls build", list_roots(sources), out, results, scheduler, cores, overwrite)
    recipe = choose_recipe(**options)
    assert run.out
    assert run.state
    for spec in options.get("specs", ()):
        refuse_overlap(Path(spec), run.out)
    if run.results:
        refuse_results_inside(run.out, run.results)
    listed = list_sources(run.roots, recipe.settings)
    with run.opened() as journal:
        origin = run.origin(journal)
        origin.is_same = is_same_manifest
        key = job_key("controls", _of_each_source(recipe), origin.sources)
        if not (is_update := _holds(run.out, recipe)):
            refuse_strangers(run.out, FILES)
        draft, files = _open_draft(run.state, key), sorted(recipe.layout.source_files())
        stamp_output = partial(_stamp_output, [draft, run.out] if is_update else [draft], files)
        job = Job(key, partial(_write, recipe, draft, origin), stamp_output, draft)
        reused = run.work_through(job, map(_as_item, listed), journal, "Building")
        report = run.report(journal, reused)
        counts = recipe.layout.counts(report.metrics["passed"])
        if counts["sources"]:
            _finish(draft, run.out, recipe, journal, origin)
    require_sources(report.path, counts["sources"], report.metrics["failed"], report.findings)
    metrics = {**counts, "skipped": report.metrics["failed"], "reused": reused}
    drawn = partial(draw_sources, run.out) if counts["sources"] else tuple
    return replace(
        report, path=Path(out), kind="controls", metrics=metrics, figures=lambda: chain(report.figures(), drawn())
    )


def _of_each_source(recipe: Recipe) -> dict[str, Any]:
    """Which sources are picked changes none of their cases."""
    return {name: value for name, value in recipe.to_dict().items() if name not in ("ids", "sample", "seed")}


def _holds(out: Path, recipe: Recipe) -> bool:
    try:
        return _of_each_source(Recipe.of(ControlsFolder(out))) == _of_each_source(recipe)
    except PyspatialError:
        return False


def _open_draft(state: Path, key: str) -> Path:
    draft = state / f"draft-{key}"
    for other in {*state.glob("draft-*")} - {draft}:
        shutil.rmtree(other)
    (draft / CASES).mkdir(parents=True, exist_ok=True)
    return draft


def _finish(draft: Path, out: Path, recipe: Recipe, journal: Journal, origin: Origin) -> None:
    built = {item.output for item, summary in journal.summaries() if summary["metrics"]}
    for name in _scenes(draft) - built:
        shutil.rmtree(draft / CASES / name)
    write_index(draft, recipe, (_record(item, summary, recipe, draft) for item, summary in journal.summaries()))
    for name in (SPECS, MANIFEST):
        origin.seal(draft / name)
    if built == (changed := _scenes(draft)):
        layouts = {"": FILES}
    else:
        layouts = {f"{CASES}/{name}": SOURCE_FILES for name in sorted(changed | (_scenes(out) - built))}
        layouts |= {SPECS: SPEC_FILES, MANIFEST: ()}
    for part, layout in layouts.items():
        if layout:
            refuse_strangers(out / part, layout)
        refuse_loss(out / part, draft / part, origin)
    for part in layouts:
        if (draft / part).exists():
            swap(draft / part, out / part, workspace_of(out))
        else:
            shutil.rmtree(out / part)
    shutil.rmtree(draft, ignore_errors=True)


def _scenes(folder: Path) -> set[str]:
    return {name for name in os.listdir(folder / CASES) if not is_litter(name)}  # noqa: PTH208


def _as_item(source: Source) -> Item:
    return Item(str(source.path), source.scene_id, source.problem, source.scene_id, source.place, source.is_clip)


def _as_source(item: Item) -> Source:
    return Source(item.output, Path(item.path), item.place, item.is_clip, item.problem)


def _write(recipe: Recipe, folder: Path, origin: Origin, item: Item) -> Report:
    record = write_source(_as_source(item), recipe, folder)
    report = Report(Path(item.path), "controls-source", findings=list(record.findings))
    if record.entry and record.has_cases:
        origin.seal(folder / CASES / item.output)
        report.details = {name: record.entry[name] for name in ("scene_id", "source")}
        report.metrics = {"cases": len(recipe.specs), "scale": record.entry["scale"]}
    return report


def _record(item: Item, summary: Summary, recipe: Recipe, folder: Path) -> Record:
    if summary["metrics"]:
        return Record(summary["details"] | {"scale": summary["metrics"]["scale"]})
    # A source with a problem is only described, so one that crashed gets its line like any other.
    return write_source(_as_source(item._replace(problem=Finding(**summary["findings"][0]))), recipe, folder)


def _stamp_output(folders: list[Path], files: list[str], item: Item) -> str:
    """Of the first folder that has the source. Moving it from one to the other changes nothing."""
    scenes = (f"{folder}/{CASES}/{item.output}" for folder in folders)
    try:  # The names are known, which spares a search of a dozen folders.
        scene = next(filter(os.path.exists, scenes))
        statuses = [os.stat(f"{scene}/{name}") for name in files]  # noqa: PTH116
    except (OSError, StopIteration):
        return "absent"
    return digest([(status.st_size, status.st_mtime_ns) for status in statuses])
