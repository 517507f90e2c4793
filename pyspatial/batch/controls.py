"""`controls build` as a run that can be stopped, resumed and spread over a cluster.

A new build grows in a draft beside the output, and takes its place when it is complete. Once it is there, a run
with the same sources and options mends it in place: source by source, and the manifest last.
"""

import os
import shutil
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from pyspatial import _native
from pyspatial.batch.alone import refuse_results_inside
from pyspatial.batch.discovery import Item, list_roots
from pyspatial.batch.job import Job
from pyspatial.batch.journal import Journal, Summary
from pyspatial.batch.running import Run, job_key
from pyspatial.batch.stamps import digest, stamp_clip_row, stamp_files, stamp_item
from pyspatial.controls.build import choose_recipe, require_sources
from pyspatial.controls.recipe import Recipe
from pyspatial.controls.sources import Source, list_sources
from pyspatial.controls.verify import draw_sources
from pyspatial.controls.writing import Record, write_index, write_source
from pyspatial.datasets.sources import Sources
from pyspatial.errors import PyspatialError
from pyspatial.findings import Finding, Report
from pyspatial.io.controls_folder import CASES, ControlsFolder
from pyspatial.output import is_litter, refuse_overlap, refuse_strangers
from pyspatial.schema import StrPath

_BUILT = "built"
"""Holds the key of the build that the output is."""


def build_controls_many(
    sources: Sources,
    out: StrPath,
    *,
    results: StrPath | None = None,
    scheduler: str | None = None,
    cores: int | None = None,
    **options: Any,
) -> Report:
    """Write what `build_controls` does, byte for byte, but keep what an earlier call has finished.

    `options` are those of `build_controls`, and the others those of `check_many`.
    """
    run, recipe = Run.of(list_roots(sources), out, results, scheduler, cores), choose_recipe(**options)
    assert run.out
    assert run.state
    for spec in options.get("specs", ()):
        refuse_overlap(Path(spec), run.out)
    if run.results:
        refuse_results_inside(run.out, run.results)
    listed = list_sources(run.roots, recipe.settings)
    key = job_key("controls", recipe.to_dict(), run.roots)
    with run.opened() as journal:
        folder = _folder_to_fill(run.out, run.state, key, recipe)
        files = sorted(recipe.layout.source_files())
        job = Job(
            key, partial(_write, recipe, folder), partial(_stamp_input, recipe), partial(_stamp_output, folder, files)
        )
        reused = run.work_through(job, map(_as_item, listed), journal, "Building")
        report = run.report(journal, "controls build", reused)
        counts = recipe.layout.counts(report.metrics["passed"])
        if counts["sources"]:
            _finish(folder, recipe, journal)
            if folder != run.out:
                (run.state / _BUILT).write_text(key)
                _swap(folder, run.out)
    require_sources(report.path, counts["sources"], report.metrics["failed"], report.findings)
    metrics = {**counts, "skipped": report.metrics["failed"], "reused": reused}
    drawn = partial(draw_sources, run.out) if counts["sources"] else tuple
    return replace(
        report, path=Path(out), kind="controls", metrics=metrics, figures=lambda: chain(report.figures(), drawn())
    )


def _folder_to_fill(out: Path, state: Path, key: str, recipe: Recipe) -> Path:
    draft = state / f"draft-{key}"
    if not draft.exists() and (state / _BUILT).exists() and (state / _BUILT).read_text() == key and _holds(out, recipe):
        folder = out
    else:
        _refuse_strangers(out)
        folder = draft
    for other in {*state.glob("draft-*")} - {draft}:
        shutil.rmtree(other)
    (folder / CASES).mkdir(parents=True, exist_ok=True)
    return folder


def _holds(out: Path, recipe: Recipe) -> bool:
    try:
        return Recipe.of(ControlsFolder(out)).to_dict() == recipe.to_dict()
    except PyspatialError:
        return False


def _finish(folder: Path, recipe: Recipe, journal: Journal) -> None:
    """Write the manifest, and remove the cases of sources that have gone or that now fail."""
    left = {name for name in os.listdir(folder / CASES) if not is_litter(name)}  # noqa: PTH208
    left.difference_update(item.output for item, summary in journal.summaries() if summary["metrics"])
    drafts = {name for name in left if name.startswith(".") and name.endswith(".partial")}
    if stale := left - drafts:
        unknown = stale.difference(item.output for item in journal.all_items())
        for name in sorted(stale):
            files = () if name in unknown else recipe.layout.source_files()
            refuse_strangers(folder / CASES / name, lambda _: files)  # noqa: B023
    write_index(folder, recipe, (_record(item, summary, recipe, folder) for item, summary in journal.summaries()))
    for name in left:
        shutil.rmtree(folder / CASES / name)


def _swap(draft: Path, out: Path) -> None:
    _refuse_strangers(out)  # Files may have arrived during a long run.
    # Under another name, as what is left of the old output must never be taken for a draft.
    ready = draft.rename(draft.with_name("draft-ready"))
    if not (out.exists() and _native.exchange_paths(ready, out)):
        if out.exists():
            out.rename(draft.with_name("draft-replaced"))
        ready.rename(out)
    for old in draft.parent.glob("draft-*"):
        shutil.rmtree(old)


def _refuse_strangers(out: Path) -> None:
    """Counting shows that there are none without holding millions of names."""
    try:
        indexed = sum(os.path.lexists(f"{out}/{name}") for name in ControlsFolder(out).indexed_files())
    except PyspatialError:
        indexed = 0
    if out.exists() and _count_files(out) != indexed:
        refuse_strangers(out, lambda folder: set(ControlsFolder(folder).indexed_files()))


def _count_files(folder: StrPath) -> int:
    with os.scandir(folder) as entries:
        return sum(
            _count_files(entry.path) if entry.is_dir(follow_symlinks=False) else 1
            for entry in entries
            if not is_litter(entry.name)
        )


def _as_item(source: Source) -> Item:
    return Item(str(source.path), source.scene_id, source.problem, source.scene_id, source.place, source.is_clip)


def _as_source(item: Item) -> Source:
    return Source(item.output, Path(item.path), item.place, item.is_clip, item.problem)


def _write(recipe: Recipe, folder: Path, item: Item) -> Report:
    record = write_source(_as_source(item), recipe, folder)
    report = Report(Path(item.path), "controls-source", findings=list(record.findings))
    if record.entry and record.has_cases:
        report.details = {name: record.entry[name] for name in ("scene_id", "source")}
        report.metrics = {"cases": len(recipe.specs), "scale": record.entry["scale"]}
    return report


def _record(item: Item, summary: Summary, recipe: Recipe, folder: Path) -> Record:
    if summary["metrics"]:
        return Record(summary["details"] | {"scale": summary["metrics"]["scale"]})
    # A source with a problem is only described, so one that crashed gets its line like any other.
    return write_source(_as_source(item._replace(problem=Finding(**summary["findings"][0]))), recipe, folder)


def _stamp_input(recipe: Recipe, item: Item) -> str:
    reads_annotations_only = item.is_clip and not recipe.settings.videos and recipe.settings.scale == "fixed"
    if reads_annotations_only and (row := stamp_clip_row(item.path)):
        return stamp_files([item.path], row)
    return stamp_item(item.path)


def _stamp_output(folder: Path, files: list[str], item: Item) -> str:
    scene = f"{folder}/{CASES}/{item.output}"
    try:  # The names are known, which spares a search of a dozen folders.
        statuses = [os.stat(f"{scene}/{name}") for name in files]  # noqa: PTH116
    except OSError:
        return "absent"
    return digest([(status.st_size, status.st_mtime_ns) for status in statuses])
