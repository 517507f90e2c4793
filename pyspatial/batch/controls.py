"""`controls build` as a run that can be stopped, resumed and spread over a cluster.

A build grows in a draft beside the output, and takes its place when it is complete. If the output has the same
options, the draft holds only the sources that are new or changed, and those are moved in at the end.
"""

import os
import shutil
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from pyspatial import _native
from pyspatial.batch.discovery import Item, list_roots
from pyspatial.batch.fingerprints import digest, stamp_clip_row, stamp_files, stamp_item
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
from pyspatial.formats.controls_folder import CASES, MANIFEST, SPECS, ControlsFolder, spec_file
from pyspatial.io.paths import Sources
from pyspatial.output import is_litter, refuse_overlap, refuse_strangers
from pyspatial.schema import StrPath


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
    key = job_key("controls", _of_each_source(recipe))
    with run.opened() as journal:
        if not (is_update := _holds(run.out, recipe)):
            _refuse_strangers(run.out)
        draft, files = _open_draft(run.state, key), sorted(recipe.layout.source_files())
        stamp_output = partial(_stamp_output, [draft, run.out] if is_update else [draft], files)
        job = Job(key, partial(_write, recipe, draft), partial(_stamp_input, recipe), stamp_output)
        reused = run.work_through(job, map(_as_item, listed), journal, "Building")
        report = run.report(journal, "controls build", reused)
        counts = recipe.layout.counts(report.metrics["passed"])
        if counts["sources"]:
            _finish(draft, run.out, recipe, journal)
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


def _finish(draft: Path, out: Path, recipe: Recipe, journal: Journal) -> None:
    built = {item.output for item, summary in journal.summaries() if summary["metrics"]}
    for name in _scenes(draft) - built:
        shutil.rmtree(draft / CASES / name)
    write_index(draft, recipe, (_record(item, summary, recipe, draft) for item, summary in journal.summaries()))
    if built == (changed := _scenes(draft)):
        _swap(draft, out)
        return
    gone = _scenes(out) - built
    unknown = gone and gone.difference(item.output for item in journal.all_items())
    unknown = unknown and unknown.difference(entry["scene_id"] for entry in ControlsFolder(out).entries("sources"))
    for name in sorted(gone | changed):
        files = () if name in unknown else recipe.layout.source_files()
        refuse_strangers(out / CASES / name, lambda _: files)  # noqa: B023
    _move_in(draft, out, recipe, changed, gone)
    shutil.rmtree(draft)


def _move_in(draft: Path, out: Path, recipe: Recipe, changed: set[str], gone: set[str]) -> None:
    """Nothing but renames, so that the output is between its two states for a moment only."""
    (draft / "old").mkdir(exist_ok=True)
    for name in gone | changed:
        if (out / CASES / name).exists():
            (out / CASES / name).rename(draft / "old" / f"{name}.{time.time_ns()}")
        if name in changed:
            (draft / CASES / name).rename(out / CASES / name)
    (out / SPECS).mkdir(exist_ok=True)
    for name in (*map(spec_file, recipe.specs), MANIFEST):
        (draft / name).replace(out / name)


def _scenes(folder: Path) -> set[str]:
    return {name for name in os.listdir(folder / CASES) if not is_litter(name)}  # noqa: PTH208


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
    if recipe.settings.videos and not item.is_clip:
        from pyspatial.controls.media import named_pictures

        with suppress(PyspatialError):  # The work itself says what is wrong.
            return stamp_files(named_pictures(_as_source(item), recipe.settings), stamp_item(item.path))
    return stamp_item(item.path)


def _stamp_output(folders: list[Path], files: list[str], item: Item) -> str:
    """Of the first folder that has the source. Moving it from one to the other changes nothing."""
    scenes = (f"{folder}/{CASES}/{item.output}" for folder in folders)
    try:  # The names are known, which spares a search of a dozen folders.
        scene = next(filter(os.path.exists, scenes))
        statuses = [os.stat(f"{scene}/{name}") for name in files]  # noqa: PTH116
    except (OSError, StopIteration):
        return "absent"
    return digest([(status.st_size, status.st_mtime_ns) for status in statuses])
