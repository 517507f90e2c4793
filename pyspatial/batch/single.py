"""One item that was named alone runs in this process, and gives its own report."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from pyspatial.batch.discovery import KINDS, Finder, Item, list_roots
from pyspatial.errors import PyspatialError
from pyspatial.findings import Finding, Report
from pyspatial.output import state_folder

_BUILT_AT_ONCE = 256


def is_alone(paths: Sequence[Path], find: Finder) -> bool:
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


def converts_alone(paths: Sequence[Path], to: str, source_format: str | None, media: bool) -> bool:
    from pyspatial.export.table import find_target

    if kind := KINDS.get(find_target(to, media).takes):
        return is_alone(paths, kind.find)

    def find(root: Path) -> Iterator[Item]:
        from pyspatial.formats.trajectories import locate_trajectory

        with suppress(PyspatialError):
            if locate_trajectory(root, source_format).format != "dataset":
                return iter([Item(str(root))])
        from pyspatial.batch.convert import find_trajectories

        return find_trajectories(root, source_format, None)

    return is_alone(paths, find)


def builds_at_once(roots: Sequence[Path], out: Path, options: Mapping[str, Any], as_run: bool) -> bool:
    """Whether controls have one source, or so few that they are built before a worker would have started."""
    from pyspatial.controls.recipe import Settings
    from pyspatial.controls.sources import list_sources

    if state_folder(out.resolve()).exists():
        return False
    most = 1 if as_run or options["videos"] or options["scale"] == "scene" else _BUILT_AT_ONCE
    if options["sample"] is not None and options["sample"] <= most and not as_run:
        return True
    source_format = options["source_format"] and options["source_format"].lower()
    found = list(islice(list_sources(roots, Settings(source_format=source_format)), most + 1))
    return len(found) <= most and (not as_run or [source.path for source in found] == list(roots))


def run_alone(
    command: str, work: Callable[[], Report], path: Path, results: Path | None, overwrite: bool, out: Path | None = None
) -> Report:
    """With `results`, the tables get its one row, also if it cannot be read."""
    if results is None:
        return work()
    import orjson

    from pyspatial.batch.job import summarise
    from pyspatial.batch.running import Run
    from pyspatial.batch.tables import written_tables

    run = Run.of(command, list_roots(path), None, results, None, None, overwrite)
    if out:
        run.refuse_results_inside(out)

    def keep(report: Report) -> Report:
        item = Item(str(run.roots[0]), run.roots[0].name)
        with written_tables([(item, orjson.loads(summarise(report)))], run.results, run.origin(journal)):
            return report

    with run.opened() as journal:
        try:
            report = work()
        except PyspatialError as error:
            keep(Report(path, "", findings=[Finding.from_error(error)]))
            raise
        return keep(report)
