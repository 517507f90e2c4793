"""`check` on every item of a dataset."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from numpy.typing import ArrayLike

from pyspatial.batch.discovery import CHECKABLE, Item, find_items, list_roots
from pyspatial.batch.fingerprints import stamp_files, stamp_item
from pyspatial.batch.job import Job
from pyspatial.batch.running import Run, job_key, option_files
from pyspatial.commands.check import check
from pyspatial.findings import Report
from pyspatial.geometry.pinhole import as_intrinsics
from pyspatial.io.paths import Sources
from pyspatial.schema import StrPath


def check_many(
    paths: Sources,
    *,
    quick: bool = False,
    intrinsics: ArrayLike | None = None,
    watermark: Sequence[float] | None = None,
    calibration: StrPath | Iterable[StrPath] | None = None,
    results: StrPath | None = None,
    scheduler: str | None = None,
    cores: int | None = None,
) -> Report:
    """`check` every item at or below `paths`, and sum up. An item that cannot be read is a finding.

    `results` is a folder for `items.parquet` and `findings.parquet`, and lets a later call skip what is
    unchanged. `scheduler` is the address of a Dask scheduler. `cores` limits a local run.
    """
    run, rig_files = Run.of(list_roots(paths), None, results, scheduler, cores), option_files(calibration)
    options = {
        "quick": quick,
        "intrinsics": None if intrinsics is None else list(map(float, as_intrinsics(intrinsics))),
        "watermark": None if watermark is None else list(map(float, watermark)),
        "calibration": rig_files or None,
    }
    job = Job(job_key("check", options, stamp_files(rig_files)), partial(_check, options), _stamp)
    with run.opened() as journal:
        reused = run.work_through(job, find_items(run.roots, CHECKABLE.find), journal, "Checking")
        return run.report(journal, "check", reused)


def _check(options: dict[str, Any], item: Item) -> Report:
    return check(item.path, **options)


def _stamp(item: Item) -> str:
    return stamp_item(item.path)
