"""What becomes of each source, whether its cases are written or checked."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice, zip_longest
from typing import NamedTuple

from pyspatial.controls.cases import Derived, derive_cases, read_usual_clips
from pyspatial.controls.recipe import Recipe
from pyspatial.controls.sources import Source
from pyspatial.errors import PyspatialError
from pyspatial.findings import Finding
from pyspatial.formats.controls_folder import Entry
from pyspatial.io.paths import path_text
from pyspatial.model.trajectory import Trajectory
from pyspatial.progress import track
from pyspatial.threads import in_threads

_READ_TOGETHER, _SOURCES_AHEAD = 48, 64
_MAX_FINDINGS = 10_000

Use = Callable[[Source, Derived], Iterable[Finding]]


class Record(NamedTuple):
    entry: Entry | None
    """The source's line in the manifest. A file that is no trajectory has none."""
    findings: tuple[Finding, ...] = ()

    @property
    def has_cases(self) -> bool:
        return self.entry is not None and "error" not in self.entry


class FirstFindings:
    """Keeps so many and counts the rest, as there may be millions of sources."""

    def __init__(self, findings: Iterable[Finding] = ()) -> None:
        self._kept, self._dropped = list[Finding](), Counter[str]()
        self.add(findings)

    def add(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            if len(self._kept) < _MAX_FINDINGS:
                self._kept.append(finding)
            else:
                self._dropped[finding.severity] += 1

    def listed(self) -> list[Finding]:
        if not (dropped := self._dropped.total()):
            return self._kept
        message = f"{dropped:,} more findings are not shown, {self._dropped['error']:,} of them errors."
        return [*self._kept, Finding("more-findings", "error" if self._dropped["error"] else "warning", message)]


def record_source(source: Source, recipe: Recipe, use: Use) -> Record:
    """Hand a source's cases to `use`, or record why there are none."""
    return _record(source, _derive(source, recipe), use)


@contextmanager
def records_in_threads(
    sources: Iterable[Source], recipe: Recipe, use: Use, doing: str, total: int | None = None
) -> Iterator[Iterator[Record]]:
    """`record_source` for each. Deriving holds the GIL, so threads do only the rest."""

    def derived() -> Iterator[tuple[Source, Derived | Finding]]:
        remaining = iter(sources)
        while batch := list(islice(remaining, _READ_TOGETHER)):
            for source, trajectory in zip_longest(batch, read_usual_clips(batch) or ()):
                yield source, _derive(source, recipe, trajectory)

    def counted(record: Record) -> Record:
        advance(1)
        return record

    with (
        track(f"{doing} controls", total or recipe.settings.sample) as advance,
        in_threads(lambda each: _record(*each, use), derived(), _SOURCES_AHEAD) as records,
    ):
        yield map(counted, records)


def record_failure(source: Source, finding: Finding) -> Record:
    return Record(_entry(source) | {"error": finding.code} if finding.severity == "error" else None, (finding,))


def naming_source(source: Source, error: PyspatialError) -> Finding:
    return Finding(error.code, "error", str(error) if source.scene_id in str(error) else f"{source.scene_id}: {error}")


def _derive(source: Source, recipe: Recipe, trajectory: Trajectory | None = None) -> Derived | Finding:
    try:
        return source.problem or derive_cases(source, recipe, trajectory)
    except PyspatialError as error:
        return naming_source(source, error)


def _record(source: Source, derived: Derived | Finding, use: Use) -> Record:
    if isinstance(derived, Finding):
        return record_failure(source, derived)
    try:
        findings = list(use(source, derived))
    except PyspatialError as error:
        return record_failure(source, naming_source(source, error))
    if derived.trajectory.cameras.is_distorted:
        message = f"{source.path}: its lens distorts, and a control is a pinhole camera. Undistort its pictures."
        findings.append(Finding("distortion-dropped", "warning", message))
    return Record(_entry(source) | {"scale": derived.scale}, tuple(findings))


def _entry(source: Source) -> Entry:
    return {"scene_id": path_text(source.scene_id), "source": path_text(source.place)}
