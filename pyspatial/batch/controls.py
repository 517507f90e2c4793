"""`controls build` as a run that can be stopped, resumed and spread over a cluster.

The draft lies beside the journal, and so outlasts the run. If the output has the same options, the draft holds only
the sources that are new or changed.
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
from pyspatial.batch.journal import Summary
from pyspatial.batch.running import Run, job_key
from pyspatial.controls.build import COMMAND, Build, write_cases
from pyspatial.controls.recipe import Recipe
from pyspatial.controls.records import Record, record_failure, record_source
from pyspatial.controls.sources import Source
from pyspatial.errors import PyspatialError
from pyspatial.findings import Finding, Report
from pyspatial.formats.controls_folder import CASES, FILES, ControlsFolder, list_scenes
from pyspatial.formats.profiles.applied import applying
from pyspatial.io.paths import Sources
from pyspatial.output import refuse_strangers, state_folder
from pyspatial.reads import digest
from pyspatial.schema import StrPath


def build_controls_many(
    sources: Sources,
    out: StrPath,
    *,
    profile: StrPath | None = None,
    results: StrPath | None = None,
    scheduler: str | None = None,
    cores: int | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Report:
    """Write what `build_controls` does, byte for byte, but keep what an earlier call has finished.

    `options` are those of `build_controls`, and the others those of `check_many`.
    """
    run = Run.of(COMMAND, list_roots(sources), out, results, scheduler, cores, overwrite)
    run.refuse_results_inside(place := Path(out).resolve())
    with applying(profile):
        build, listed = Build.plan(run.roots, Path(out), options, overwrite)
    with applying(profile), run.opened() as journal:
        build = replace(build, origin=run.origin(journal))
        key = job_key("controls", _of_each_source(build.recipe), build.origin.sources)
        if not (is_update := _holds(place, build.recipe)):
            refuse_strangers(place, FILES)
        draft = _open_draft(state_folder(place), key)
        stamp_output = partial(_stamp_output, build.recipe, [draft, place] if is_update else [draft])
        job = Job(key, partial(_write, build, draft), stamp_output, draft)
        summary = run.report(journal, run.work_through(job, map(_as_item, listed), journal, "Building"))
        for name in list_scenes(draft) - {item.output for item, outcome in journal.summaries() if outcome["metrics"]}:
            shutil.rmtree(draft / CASES / name)  # Of a source that has gone or failed since, or cut off by a kill.
        report = build.finish(draft, (_as_record(*each) for each in journal.summaries()))
        shutil.rmtree(draft, ignore_errors=True)
    return replace(
        summary,
        path=report.path,
        kind=report.kind,
        metrics=report.metrics | {"reused": summary.metrics["reused"]},
        figures=lambda: chain(summary.figures(), report.figures()),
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


def _as_item(source: Source) -> Item:
    return Item(str(source.path), source.scene_id, source.problem, source.scene_id, source.place, source.is_clip)


def _as_source(item: Item) -> Source:
    return Source(item.output, Path(item.path), item.place, item.is_clip, item.problem)


def _write(build: Build, draft: Path, item: Item) -> Report:
    record = record_source(_as_source(item), build.recipe, partial(write_cases, build.recipe, draft))
    report = Report(Path(item.path), "controls-source", findings=list(build.seal(draft, record).findings))
    if record.entry and record.has_cases:
        report.details = {name: record.entry[name] for name in ("scene_id", "source")}
        report.metrics = {"cases": len(build.recipe.specs), "scale": record.entry["scale"]}
    return report


def _as_record(item: Item, summary: Summary) -> Record:
    if summary["metrics"]:
        return Record(summary["details"] | {"scale": summary["metrics"]["scale"]})
    return record_failure(_as_source(item), Finding(**summary["findings"][0]))


def _stamp_output(recipe: Recipe, folders: list[Path], item: Item) -> str:
    """Of the first folder that has the source. Moving it from one to the other changes nothing."""
    scenes = (f"{folder}/{CASES}/{item.output}" for folder in folders)
    try:
        scene = next(filter(os.path.exists, scenes))
        statuses = [os.stat(f"{scene}/{name}") for name in recipe.layout.source_files]  # noqa: PTH116
    except (OSError, StopIteration):
        return "absent"
    return digest([(status.st_size, status.st_mtime_ns) for status in statuses])
