"""What a command does with the paths that it is given: one item runs in this process and gives its own report.

Imports are late, as a lone item needs nothing of a run, and a run's parent process little of the work.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import orjson

import pyspatial
from pyspatial.batch.discovery import FINDERS, Finder, Item, find_checkable, find_raw_sequences, list_roots
from pyspatial.errors import InputError, PyspatialError
from pyspatial.findings import Finding, Report
from pyspatial.io.paths import expand_sources
from pyspatial.output import resolved, state_folder

_BUILT_AT_ONCE = 256


def check_paths(paths: list[Path], video: str | None = None, **options: Any) -> Report:
    def check(overwrite: bool, **options: Any) -> Report:
        return pyspatial.check(paths[0], video=video, **options)

    if _is_alone(paths, find_checkable):
        return _run_alone("check", check, paths[0], None, **options)
    if video:
        raise InputError("--video goes with one trajectory, and there are several items. Name one.", "bad-option")
    return pyspatial.batch.check_many(paths, **options)


def convert_paths(
    sources: list[Path], destination: Path, to: str, source_format: str | None = None, **options: Any
) -> Report:
    from pyspatial.export.table import find_target

    find = FINDERS.get(find_target(to, options["media"]).takes) or partial(_find_trajectories, source_format)
    if _is_alone(sources, find):
        convert = partial(pyspatial.convert, sources[0], destination, to, format=source_format)
        return _run_alone("convert", convert, sources[0], destination, **options)
    return pyspatial.batch.convert_many(sources, destination, to, format=source_format, **options)


def normalize_paths(
    raw: list[Path] | None = None, out: Path | None = None, manifest: Path | None = None, **options: Any
) -> Report:
    if manifest and not (raw or out):
        from pyspatial.commands.manifest import normalize_manifest

        return _run_alone("normalize", partial(normalize_manifest, manifest), manifest, None, **options)
    if manifest or not (raw and out):
        raise InputError("Give either RAW and --out DIR, or --manifest FILE.", "usage")
    from pyspatial.formats.sequence import RAW_IMU

    if (len(raw) == 1 and (raw[0] / RAW_IMU).exists()) or _is_alone(raw, find_raw_sequences):
        return _run_alone("normalize", partial(pyspatial.normalize, raw[0], out), raw[0], out, **options)
    return pyspatial.batch.normalize_many(raw, out, **options)


def build_paths(source: Path, out: Path, check: bool, more: Sequence[Path] = (), **options: Any) -> Report:
    sources = [source, *more] if more else expand_sources(source)
    asks_for_a_run = not options.keys().isdisjoint(["results", "scheduler", "cores"])
    if check and asks_for_a_run:
        message = "--check runs on this machine, and writes nothing. Leave out --scheduler, --cores and --results."
        raise InputError(message, "bad-option")
    if check or _builds_at_once(sources, out, options, asks_for_a_run):
        build = partial(pyspatial.build_controls, sources, out, check=check)
        return _run_alone("controls build", build, source, out, **options)
    return pyspatial.batch.build_controls_many(sources, out, **options)


def _is_alone(paths: Sequence[Path], find: Finder) -> bool:
    """Whether the call names one item, or nothing that a search would help with."""
    if len(paths) != 1:
        return False
    if not (path := paths[0]).is_dir():
        return path.exists() or not any(root.exists() for root in list_roots(path))
    found = list(islice((item for item in find(path) if not item.is_passed_over), 2))
    if not found or Path(found[0].path) == path:
        return True
    from pyspatial.formats.opening import find_profile

    return len(found) == 1 and find_profile(path) is not None  # An archive's wrapping folder.


def _find_trajectories(source_format: str | None, root: Path) -> Iterator[Item]:
    from pyspatial.formats.locating import DATASET
    from pyspatial.formats.trajectories import locate_trajectory

    with suppress(PyspatialError):
        if locate_trajectory(root, source_format).format != DATASET:
            return iter([Item(str(root))])
    from pyspatial.batch.convert import find_trajectories

    return find_trajectories(source_format, None, root)


def _builds_at_once(roots: Sequence[Path], out: Path, options: Mapping[str, Any], asks_for_a_run: bool) -> bool:
    """Whether controls have one source, or so few that they are built before a worker would have started."""
    from pyspatial.controls.sources import find_sources

    if state_folder(resolved(out)).exists():
        return False
    most = 1 if asks_for_a_run or options.get("videos") or options.get("scale") == "scene" else _BUILT_AT_ONCE
    if options.get("sample", most + 1) <= most and not asks_for_a_run:
        return True
    found = list(islice(find_sources(roots, options.get("source_format")), most + 1))
    return len(found) <= most and (not asks_for_a_run or [source.path for source in found] == list(roots))


def _run_alone(
    command: str,
    work: Callable[..., Report],
    path: Path,
    destination: Path | None,
    *,
    results: Path | None = None,
    scheduler: str | None = None,
    cores: int | None = None,
    **options: Any,
) -> Report:
    """With `results`, the tables get its one row, also if it cannot be read. It has no use for workers."""
    if results is None:
        return work(**options)
    from pyspatial.batch.job import summarise
    from pyspatial.batch.running import Run
    from pyspatial.batch.tables import written_tables

    run = Run.of(command, list_roots(path), None, results, None, None, options["overwrite"])
    if destination:
        run.refuse_results_inside(destination)

    def keep(report: Report) -> Report:
        item = Item(str(run.roots[0]), run.roots[0].name)
        with written_tables([(item, orjson.loads(summarise(report)))], run.results, run.origin(journal)):
            return report

    with run.opened() as journal:
        try:
            report = work(**options)
        except PyspatialError as error:
            keep(Report(path, "", findings=[Finding.from_error(error)]))
            raise
        return keep(report)
