"""`check` on every item of a dataset."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from numpy.typing import ArrayLike

from pyspatial.batch.discovery import Item, find_checkable, find_items, list_roots
from pyspatial.batch.job import Job
from pyspatial.batch.running import Run, job_key, option_files
from pyspatial.commands.check import check, checked_options
from pyspatial.findings import Report
from pyspatial.formats.profiles.applied import applying
from pyspatial.geometry.pinhole import as_intrinsics
from pyspatial.io.fingerprints import fingerprint
from pyspatial.io.paths import Sources
from pyspatial.schema import StrPath


def check_many(
    paths: Sources,
    *,
    profile: StrPath | None = None,
    quick: bool = False,
    skip: str | Iterable[str] = (),
    tolerance: float | None = None,
    intrinsics: ArrayLike | None = None,
    watermark: Sequence[float] | None = None,
    calibration: StrPath | Iterable[StrPath] | None = None,
    topics: Sequence[str] | None = None,
    results: StrPath | None = None,
    scheduler: str | None = None,
    cores: int | None = None,
    overwrite: bool = False,
) -> Report:
    """`check` every item at or below `paths`, and sum up. An item that cannot be read is a finding.

    `results` is a folder for `items.parquet`, `findings.parquet` and `frames.parquet`, and lets a later call skip
    what is unchanged. `scheduler` is the address of a Dask scheduler. `cores` limits a local run.
    With a `profile`, the items are the folders that hold its poses, and each is read by it.
    """
    run = Run.of("check", list_roots(paths), None, results, scheduler, cores, overwrite)
    rig_files = option_files(calibration)
    options = {
        "quick": quick,
        "skip": checked_options(skip, tolerance),
        "tolerance": tolerance,
        "intrinsics": None if intrinsics is None else list(map(float, as_intrinsics(intrinsics))),
        "watermark": None if watermark is None else list(map(float, watermark)),
        "calibration": rig_files or None,
        "topics": topics,
    }
    with applying(profile), run.opened() as journal:
        job = Job(job_key("check", options, fingerprint(rig_files)), partial(_check, options))
        reused = run.work_through(job, find_items(run.roots, find_checkable), journal, "Checking")
        return run.report(journal, reused)


def _check(options: dict[str, Any], item: Item) -> Report:
    return check(item.path, **options)
