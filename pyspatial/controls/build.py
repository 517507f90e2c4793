"""`pyspatial controls build`."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from pyspatial.controls.recipe import Recipe, Settings, choose_specs, read_ids
from pyspatial.controls.sources import list_sources
from pyspatial.controls.streaming import MAX_FINDINGS, SOURCES_AHEAD, NothingMadeError
from pyspatial.controls.verify import check_against_source, draw_sources
from pyspatial.controls.writing import Record, prepare_all, write_index, write_prepared
from pyspatial.errors import InputError
from pyspatial.findings import Finding, Report
from pyspatial.forks import require_polars
from pyspatial.formats.controls_folder import FILES, ControlsFolder, is_same_manifest
from pyspatial.io.paths import expand_sources
from pyspatial.output import Origin, refuse_overlap, whole_folder
from pyspatial.progress import track
from pyspatial.schema import StrPath
from pyspatial.threads import in_threads

_VARIATIONS = ("frames", "angle", "distance", "orbit_radius")
_AS_STORED: dict[str, Callable[[Any], object]] = {
    "source_format": str.lower,
    "size": lambda size: tuple(map(int, size)),
    "intrinsics": lambda values: list(map(float, values)),
    "ids": lambda ids: sorted(set(read_ids(Path(ids)) if isinstance(ids, str | os.PathLike) else ids)),
}


def build_controls(
    source: StrPath | Sequence[StrPath],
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
    overwrite: bool = False,
) -> Report:
    """Lay each move over each source under `source`, write the cases to `out`, and verify them.

    The arguments are the options of `pyspatial controls build`; `ids` is a file or the IDs themselves. With
    `check` nothing is written, and an option that is left out is taken from the manifest.
    """
    roots = expand_sources(source) if isinstance(source, str | os.PathLike) else list(map(Path, source))
    out = Path(out)
    variations = {"frames": frames, "angle": angle, "distance": distance, "orbit_radius": orbit_radius}
    options: dict[str, Any] = {
        "specs": specs,
        "moves": moves,
        **variations,
        "scale": scale,
        "videos": videos,
        "format": format,
        "ids": ids,
        "sample": sample,
        "seed": seed,
        "source_format": source_format,
        "fps": fps,
        "size": size,
        "intrinsics": intrinsics,
    }
    if not check:
        return _build(roots, out, choose_recipe(**options), map(Path, specs), overwrite)
    folder = ControlsFolder(out)
    return check_against_source(folder, roots, choose_recipe(Recipe.of(folder), **options))


def choose_recipe(
    stored: Recipe | None = None, *, specs: Sequence[StrPath] = (), moves: Sequence[str] | None = None, **options: Any
) -> Recipe:
    """From the options of `build_controls`. One that is left out has its default, or is as in `stored`."""
    settings = {name: value for name, value in options.items() if value is not None}
    variations = {name: settings.pop(name) for name in _VARIATIONS if name in settings}
    settings = {name: _AS_STORED[name](value) if name in _AS_STORED else value for name, value in settings.items()}
    chosen = choose_specs(specs, moves, **variations)
    if stored is None:
        return Recipe(chosen, Settings(**settings))
    asked = chosen if specs or moves is not None or variations else stored.specs
    return Recipe(asked, replace(stored.settings, **settings))


def require_sources(root: Path, built: int, skipped: int, findings: Sequence[Finding]) -> None:
    """Refuse a call that found no source, or only ones that may not be trained on."""
    if not (built or skipped):
        passed_over = f" {findings[0].message}" if findings else ""
        raise InputError(
            f"{root}: holds no SpatialVID clip and no trajectory. Name a folder above them.{passed_over}", "no-sources"
        )
    if not built and findings[0].code == "non-trainable":
        raise InputError(findings[0].message, findings[0].code)


def _build(roots: list[Path], out: Path, recipe: Recipe, specs: Iterable[Path], overwrite: bool) -> Report:
    if recipe.settings.format == "parquet":
        require_polars()  # Here, as it is no fault of any source.
    for path in specs:
        refuse_overlap(path, out)
    sources, findings, skipped = list_sources(roots, recipe.settings), list[Finding](), 0

    def noted(records: Iterable[Record]) -> Iterator[Record]:
        nonlocal skipped
        with track("Building controls", recipe.settings.sample) as advance:
            for record in records:
                skipped += record.entry is not None and not record.has_cases
                findings.extend(record.findings[: MAX_FINDINGS - len(findings)])
                advance(1)
                yield record

    origin = Origin("controls build", *roots, overwrite=overwrite, is_same=is_same_manifest)
    with (
        suppress(NothingMadeError),
        whole_folder(out, FILES, origin) as draft,
        in_threads(
            partial(write_prepared, recipe=recipe, out=draft), prepare_all(sources, recipe), SOURCES_AHEAD
        ) as records,
    ):
        counts = write_index(draft, recipe, noted(records))
        if not counts["sources"]:
            raise NothingMadeError
    require_sources(roots[0], counts["sources"], skipped, findings)
    if len(findings) == MAX_FINDINGS:
        message = f"Further findings are not shown. The manifest lists all {skipped:,} skipped sources."
        findings.append(Finding("more-findings", "error" if skipped else "warning", message))
    figures = partial(draw_sources, out) if counts["sources"] else tuple
    return Report(out, "controls", {**counts, "skipped": skipped}, findings, figures=figures)
