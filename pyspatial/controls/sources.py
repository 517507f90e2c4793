"""The sources under a path, picked and named."""

import hashlib
import heapq
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from pyspatial.controls.recipe import Settings
from pyspatial.errors import InputError, PyspatialError, reading
from pyspatial.findings import Finding
from pyspatial.io.spatialvid import find_clips
from pyspatial.io.trajectory_specs import is_plain_name
from pyspatial.output import is_litter

_TRAJECTORY_SUFFIXES = (".txt", ".csv", ".tsv", ".tum", ".kitti", ".json", ".parquet", ".npz", ".toml")


@dataclass(frozen=True)
class Source:
    scene_id: str
    path: Path
    place: str
    """The path from the folder that was named, which is what the manifest records."""
    is_clip: bool = False
    problem: Finding | None = None
    """Why it cannot be used, where listing already shows that."""


def list_sources(root: Path, settings: Settings) -> Iterator[Source]:
    """Lazily and in sorted order: the SpatialVID clips under `root` or, if it has none, its trajectories."""
    with reading(root, "a source"):
        root.stat()
    sources = _with_unique_names(_find(root, settings.source_format))
    if settings.ids is not None:
        sources = _with_ids(sources, settings.ids, root)
    return sources if settings.sample is None else _sample(sources, settings.sample, settings.seed, root)


def _find(root: Path, source_format: str | None) -> Iterator[Source]:
    clip, skip = None, len(root.parts)
    if root.is_dir() and source_format in (None, "spatialvid"):
        for clip in find_clips(root):
            yield Source(_own_name(clip), clip, "/".join(clip.parts[skip:]) or ".", is_clip=True)
    if clip is None:
        yield from _find_trajectories(root, root, source_format, frozenset())


def _find_trajectories(
    path: Path, root: Path, source_format: str | None, above: frozenset[Path]
) -> Iterator[Source]:
    from pyspatial.datasets.trajectory_formats import locate_trajectory

    place = path.relative_to(root)
    name = "_".join(place.parts) or _own_name(path)
    source = Source(Path(name).stem if path.is_file() else name, path, place.as_posix())
    try:
        located = locate_trajectory(path, source_format)
        if path.is_file() or located.format != "dataset" or _is_dataset(path):
            yield replace(source, is_clip=located.format == "spatialvid" and path.is_dir())
            return
    except PyspatialError as error:
        if path == root and (path.is_file() or error.code != "no-poses"):
            raise
        if path.is_file() or error.code != "no-poses":
            # Among trajectories lie notes and licences, so a file that is neither does not fail the build.
            severity = "warning" if path.is_file() and source_format is None else "error"
            yield replace(source, problem=Finding("not-a-source", severity, f"Passed over {error}"))  # type: ignore[arg-type]
            return
    if (real := path.resolve()) in above:
        return
    for child in sorted(path.iterdir()):
        hidden = child.name.startswith(".") or is_litter(child.name)
        if not hidden and (child.suffix.lower() in _TRAJECTORY_SUFFIXES or child.is_dir()):
            yield from _find_trajectories(child, root, source_format, above | {real})


def _is_dataset(path: Path) -> bool:
    return False


def _own_name(path: Path) -> str:
    return path.name if path.name not in ("", "..") else path.resolve().name


def _with_unique_names(sources: Iterable[Source]) -> Iterator[Source]:
    taken = set()  # Of digests, which are small, as there may be millions.
    for source in sources:
        key, cause = _digest(source.scene_id.casefold()), None
        if not is_plain_name(source.scene_id):
            cause = f"{source.scene_id!r} cannot name a folder on every system"
        elif key in taken:
            cause = f"an earlier source is also called {source.scene_id!r}"
        if source.problem is None and cause:
            source = replace(
                source, problem=Finding("bad-scene-id", "error", f"{source.path}: {cause}. Rename it.")
            )
        elif source.problem is None:
            taken.add(key)
        yield source


def _with_ids(sources: Iterable[Source], ids: list[str], root: Path) -> Iterator[Source]:
    wanted, found = set(ids), set()
    for source in sources:
        if source.scene_id in wanted:
            found.add(source.scene_id)
            yield replace(source, problem=source.problem and replace(source.problem, severity="error"))
    for scene_id in sorted(wanted - found):
        message = f"{root}: has no source called {scene_id!r}. Add it, or take it off the list."
        yield Source(scene_id, root, "", problem=Finding("missing-source", "error", message))


def _sample(sources: Iterable[Source], count: int, seed: int, root: Path) -> Iterator[Source]:
    """A source's lot depends on its ID and the seed alone, so a larger sample holds every smaller one."""
    candidates = (source for source in sources if not source.problem or source.problem.severity == "error")
    drawn = heapq.nsmallest(count, candidates, key=lambda source: _digest(f"{seed}:{source.scene_id}"))
    if len(drawn) < count:
        raise InputError(
            f"{root}: --sample is {count:,}, but there are {len(drawn):,} sources. Ask for fewer."
        )
    yield from sorted(drawn, key=lambda source: source.place.split("/"))


def _digest(text: str) -> int:
    return int.from_bytes(hashlib.sha256(os.fsencode(text)).digest()[:8], "big")
