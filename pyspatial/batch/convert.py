"""`convert` and `normalize` on every item of a dataset. The output mirrors the input's folders."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from pyspatial.batch.discovery import FINDERS, Finder, Item, find_items, find_raw_sequences, list_roots
from pyspatial.batch.job import Job
from pyspatial.batch.running import Run, job_key, option_files
from pyspatial.errors import InputError, PyspatialError
from pyspatial.export.table import find_target
from pyspatial.findings import Finding, Report
from pyspatial.formats.controls_folder import CASES, is_controls
from pyspatial.formats.locating import require_format
from pyspatial.formats.profiles.applied import applying
from pyspatial.geometry.time import TimeUnit
from pyspatial.io.fingerprints import fingerprint
from pyspatial.io.paths import Sources
from pyspatial.schema import StrPath

Write = Callable[[Path, Path], Report]


def convert_many(
    sources: Sources,
    destination: StrPath,
    to: str,
    *,
    profile: StrPath | None = None,
    results: StrPath | None = None,
    scheduler: str | None = None,
    cores: int | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Report:
    """`convert` every item at or below `sources` to its own place under `destination`, and sum up.

    `options` are those of `convert`, and the others those of `check_many`. What is unchanged since an earlier
    call is skipped.
    """
    from pyspatial.commands.convert import convert, options_for
    from pyspatial.formats.trajectories import require_rate

    options = options_for(to := to.lower(), options)
    if options.get("times") is not None:
        raise InputError("--times holds the clock of one trajectory. Convert that one alone.", "bad-option")
    require_rate(options.get("fps"))
    require_format(options.get("format"), options.get("time_unit"))
    if rig_files := option_files(options.get("calibration")):
        options["calibration"] = rig_files
    target = find_target(to, options.get("media"))
    find = FINDERS.get(target.takes) or partial(find_trajectories, options["format"], options["time_unit"])
    run = Run.of("convert", list_roots(sources), destination, results, scheduler, cores, overwrite)
    key = job_key("convert", to, options, fingerprint(rig_files))
    options["overwrite"] = overwrite  # No part of the key: it changes no result.
    with applying(profile):
        return _write_all(run, key, find, partial(convert, to=to, **options), target.suffix)


def normalize_many(
    raw: Sources,
    out: StrPath,
    *,
    link: bool = False,
    results: StrPath | None = None,
    scheduler: str | None = None,
    cores: int | None = None,
    overwrite: bool = False,
) -> Report:
    """`normalize` every raw sequence at or below `raw` to its own place under `out`, as `convert_many` does."""
    from pyspatial.commands.normalize import normalize

    run = Run.of("normalize", list_roots(raw), out, results, scheduler, cores, overwrite)
    write = partial(normalize, link=link, overwrite=overwrite)
    return _write_all(run, job_key("normalize", link), find_raw_sequences, write, "", links=link)


def _write_all(run: Run, key: str, find: Finder, write: Write, suffix: str, links: bool = False) -> Report:
    assert run.out
    job = Job(key, partial(_write, write, run.out), partial(_stamp_output, run.out), run.out, links)
    with run.opened() as journal:
        reused = run.work_through(job, _with_outputs(find_items(run.roots, find), suffix), journal, "Writing")
        return run.report(journal, reused)


def _with_outputs(items: Iterable[Item], suffix: str) -> Iterator[Item]:
    """Give each item its place in the output. None may take another's, or lie in it."""
    taken, above_taken = set[int](), set[int]()  # Of hashes, as there may be millions.
    for item in items:
        name = PurePosixPath(item.name)
        output = f"{name.with_suffix('') if name.suffix and Path(item.path).is_file() else name}{suffix}"
        parts = output.casefold().split("/")
        *parents, own = (hash(tuple(parts[: depth + 1])) for depth in range(len(parts)))
        if item.problem:
            yield item
        elif own in taken or own in above_taken or not taken.isdisjoint(parents):
            message = f"{item.path}: its output {output} would collide with an earlier item's. Rename one of them."
            yield item._replace(problem=Finding("output-collision", "error", message))
        else:
            taken.add(own)
            above_taken.update(parents)
            yield item._replace(output=output)


def find_trajectories(source_format: str | None, time_unit: TimeUnit | None, root: Path) -> Iterator[Item]:
    from pyspatial.controls.sources import find_sources
    from pyspatial.formats.trajectories import locate_trajectory

    root = root / CASES if is_controls(root) else root
    for source in find_sources([root], source_format) if root.is_dir() else ():
        problem = source.problem
        if problem and time_unit:
            with suppress(PyspatialError):  # The unit may be all that was in doubt.
                locate_trajectory(source.path, source_format, time_unit)
                problem = None
        yield Item(str(source.path), problem=problem)


def _write(write: Write, out: Path, item: Item) -> Report:
    return write(Path(item.path), out / item.output)


def _stamp_output(out: Path, item: Item) -> str:
    return fingerprint([out / item.output], status_time=False)
