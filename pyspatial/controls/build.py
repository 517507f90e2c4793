"""`pyspatial controls build`."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from pyspatial.controls.recipe import Recipe, Settings, choose_specs, read_ids
from pyspatial.controls.sources import list_sources
from pyspatial.controls.streaming import MAX_FINDINGS, NothingMadeError, in_threads
from pyspatial.controls.verify import check_against_source, draw_sources
from pyspatial.controls.writing import Record, prepare_all, write_index, write_prepared
from pyspatial.errors import InputError
from pyspatial.findings import Finding, Report
from pyspatial.io.controls_folder import ControlsFolder
from pyspatial.output import refuse_overlap, whole_folder
from pyspatial.progress import track
from pyspatial.schema import StrPath


def build_controls(
    source: StrPath,
    out: StrPath,
    *,
    check: bool = False,
    specs: Sequence[StrPath] = (),
    moves: Sequence[str] | None = None,
    frames: int | None = None,
    angle: float | None = None,
    distance: float | None = None,
    orbit_radius: float | None = None,
    scale: str | None = None,
    ids: StrPath | Iterable[str] | None = None,
    sample: int | None = None,
    seed: int | None = None,
    videos: bool | None = None,
    format: str | None = None,
    source_format: str | None = None,
    fps: float | None = None,
    size: tuple[int, int] | None = None,
    intrinsics: Sequence[float] | None = None,
) -> Report:
    """Lay each move over each source under `source`, write the cases to `out`, and verify them.

    The arguments are the options of `pyspatial controls build`; `ids` is a file or the IDs themselves. With
    `check` nothing is written, and an option that is left out is taken from the manifest.
    """
    source, out = Path(source), Path(out)
    if isinstance(ids, str | os.PathLike):
        ids = read_ids(Path(ids))
    variations = _given(frames=frames, angle=angle, distance=distance, orbit_radius=orbit_radius)
    chosen = choose_specs(specs, moves, **variations)
    settings = _given(
        format=format,
        scale=scale,
        videos=videos,
        source_format=source_format and source_format.lower(),
        fps=fps,
        size=size and tuple(map(int, size)),
        intrinsics=None if intrinsics is None else list(map(float, intrinsics)),
        sample=sample,
        seed=seed,
        ids=None if ids is None else sorted(set(ids)),
    )
    if not check:
        return _build(source, out, Recipe(chosen, Settings(**settings)), inputs=map(Path, specs))
    folder = ControlsFolder(out)
    stored = Recipe.of(folder)
    asked = chosen if specs or moves is not None or variations else stored.specs
    return check_against_source(folder, source, Recipe(asked, replace(stored.settings, **settings)))


def _build(source: Path, out: Path, recipe: Recipe, inputs: Iterable[Path]) -> Report:
    for path in (source, *inputs):
        refuse_overlap(path, out)
    sources, findings, skipped = list_sources(source, recipe.settings), list[Finding](), 0

    def noted(records: Iterable[Record]) -> Iterator[Record]:
        nonlocal skipped
        with track("Building controls", recipe.settings.sample) as advance:
            for record in records:
                skipped += record.entry is not None and not record.has_cases
                findings.extend(record.findings[: MAX_FINDINGS - len(findings)])
                advance(1)
                yield record

    with (
        suppress(NothingMadeError),
        whole_folder(out, lambda folder: set(ControlsFolder(folder).indexed_files())) as draft,
        in_threads(
            partial(write_prepared, recipe=recipe, out=draft), prepare_all(sources, recipe)
        ) as records,
    ):
        counts = write_index(draft, recipe, noted(records))
        if not counts["sources"]:
            raise NothingMadeError
    if not (counts["sources"] or skipped):
        passed_over = f" {findings[0].message}" if findings else ""
        raise InputError(
            f"{source}: holds no SpatialVID clip and no trajectory. Name a folder above them.{passed_over}",
            "no-sources",
        )
    if not counts["sources"] and findings[0].code == "non-trainable":
        raise InputError(findings[0].message, findings[0].code)
    if len(findings) == MAX_FINDINGS:
        message = f"Further findings are not shown. The manifest lists all {skipped:,} skipped sources."
        findings.append(Finding("more-findings", "error" if skipped else "warning", message))
    figures = partial(draw_sources, out) if counts["sources"] else tuple
    return Report(out, "controls", {**counts, "skipped": skipped}, findings, figures=figures)


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
