"""The sources under a path, picked and named."""

import hashlib
import heapq
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from pyspatial.controls.recipe import Settings
from pyspatial.errors import InputError, PyspatialError, advising, option_name, reading
from pyspatial.findings import Finding
from pyspatial.formats.controls_folder import CASES, is_controls
from pyspatial.formats.format import Located
from pyspatial.formats.locating import BY_CONVERT, require_format
from pyspatial.formats.profiles.applied import applied
from pyspatial.formats.spatialvid import INTRINSICS, POSES, is_clip
from pyspatial.formats.trajectory_specs import is_plain_name
from pyspatial.formats.walk import Search, find_clips
from pyspatial.io.json_file import read_json
from pyspatial.model.profile import PROFILE_NAME

_TRAJECTORY_SUFFIXES = (".txt", ".csv", ".tsv", ".tum", ".kitti", ".json", ".parquet", ".pq", ".npz", ".toml")


class Source(NamedTuple):
    scene_id: str
    path: Path
    place: str
    """The path from the folder that was named, which is what the manifest records."""
    is_clip: bool = False
    problem: Finding | None = None
    """Why it cannot be used, where listing already shows that."""
    located: Located | None = None


def list_sources(roots: Sequence[Path], settings: Settings) -> Iterator[Source]:
    """Those of `find_sources` that can name a folder, and that the settings pick."""
    sources, root = _with_unique_names(find_sources(roots, settings.source_format)), _common_folder(roots)
    if settings.ids is not None:
        sources = _with_ids(sources, settings.ids, root)
    return sources if settings.sample is None else _sample(sources, settings.sample, settings.seed, root)


def find_sources(roots: Sequence[Path], source_format: str | None) -> Iterator[Source]:
    """Lazily and in sorted order: the SpatialVID annotations under each root, or else all its trajectories."""
    if not roots:
        raise InputError("The list of sources is empty. Give a folder, or several paths.")
    root, source_format = _common_folder(roots), require_format(source_format)
    if len(roots) == 1:
        with reading(root, "a source"):
            root.stat()
        return _find(root, source_format)
    paths = sorted({Path(os.path.abspath(path)) for path in roots})  # noqa: PTH100 (links stay as they are)
    return (source for path in paths for source in _find_among(path, root, source_format))


def _common_folder(roots: Sequence[Path]) -> Path:
    parents = (Path(os.path.abspath(path)).parent for path in roots)  # noqa: PTH100
    return roots[0] if len(roots) == 1 else Path(os.path.commonpath(list(parents)))


def _find(root: Path, source_format: str | None) -> Iterator[Source]:
    clips = (
        find_clips(root) if root.is_dir() and source_format in (None, "spatialvid") and not applied.get() else iter(())
    )
    first = next(clips, None)
    if first is None or "annotations" not in first.absolute().parts:
        yield from _find_trajectories(root, root, source_format)
        return
    skip, searched = len(root.parts), set[str]()
    for clip in chain([first], clips):
        searched.update(clip.parts[skip : skip + 1])
        yield Source(_own_name(clip), clip, "/".join(clip.parts[skip:]) or ".", is_clip=True)
    if first.parts.count("annotations") > root.parts.count("annotations") and not (root / "annotations").exists():
        for folder in sorted(path for path in root.iterdir() if path.name not in searched and path.is_dir()):
            if any(not source.problem for source in _find_trajectories(folder, root, source_format)):
                message = f"Passed over {folder}: it holds other trajectories than SpatialVID's. Name it as well."
                yield Source(folder.name, folder, folder.name, problem=Finding("not-a-source", "warning", message))


def _find_among(path: Path, common: Path, source_format: str | None) -> Iterator[Source]:
    """One of several paths. If it holds nothing, that is its own fault and not the call's."""
    place, found = path.relative_to(common), 0
    try:
        for source in _find(path, source_format):
            found += 1
            scene_id = source.scene_id if source.is_clip else _name_of(place / source.place, source.path)
            yield source._replace(scene_id=scene_id, place=(place / source.place).as_posix())
        if not found:
            raise InputError(f"{path}: holds no SpatialVID clip and no trajectory. Leave it out.", "no-sources")
    except PyspatialError as error:
        yield Source(path.name, path, place.as_posix(), problem=Finding.from_error(error))


def _find_trajectories(folder: Path, root: Path, source_format: str | None) -> Iterator[Source]:
    """Controls that lie among the sources are none themselves."""
    search = Search(
        lambda format: source_format in (None, format.name) or (source_format == "dataset" and format.describe),
        profiles=source_format in (None, "dataset"),
        suffixes=_TRAJECTORY_SUFFIXES,
        signs=(CASES,),
    )
    for path, kind, error in search.below(folder):
        if error:
            raise error
        if kind in ("item", "dead link") and not is_controls(path):
            yield _as_source(path, root, source_format)


def _as_source(path: Path, root: Path, source_format: str | None) -> Source:
    place, is_folder = path.relative_to(root), path.is_dir()
    source = Source(_name_of(place, path), path, place.as_posix())
    has_poses, has_intrinsics, has_profile = ((path / file).exists() for file in (POSES, INTRINSICS, PROFILE_NAME))
    if (
        source_format in (None, "spatialvid")
        and (is_clip(path) if has_poses else has_intrinsics)
        and not (has_profile or applied.get())
    ):
        return source._replace(scene_id=_own_name(path), is_clip=True)
    from pyspatial.formats.trajectories import locate_trajectory  # A build of clips needs none of it.

    try:
        with advising(BY_CONVERT | {"--from": option_name("--from", "source_format=")}):
            located = locate_trajectory(path, source_format)
        if located.format == "nerfstudio" and not (is_folder or source_format):
            _require_frames(path)
        return source._replace(located=located)
    except PyspatialError as error:
        if path == root:
            raise
        # Notes and licences lie among trajectories, so a file in no format does not fail the build. An empty one does.
        is_other_file = not is_folder and error.code in ("no-poses", "unknown-format") and path.stat().st_size
        is_fault = source_format or not is_other_file
        finding = Finding("not-a-source", "error" if is_fault else "warning", f"Passed over {error}")
        return source._replace(problem=finding)


def _require_frames(path: Path) -> None:
    """Any JSON is taken for nerfstudio's, but calibrations and settings lie among trajectories too."""
    if not (isinstance(document := read_json(path), dict) and "frames" in document):
        raise InputError(f"{path}: has no list of `frames`. Check that it is a trajectory.", "no-poses")


def _name_of(place: Path, path: Path) -> str:
    name = "_".join(place.parts) or _own_name(path)
    return name if path.is_dir() else Path(name).stem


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
            source = source._replace(problem=Finding("bad-scene-id", "error", f"{source.path}: {cause}. Rename it."))
        elif source.problem is None:
            taken.add(key)
        yield source


def _with_ids(sources: Iterable[Source], ids: list[str], root: Path) -> Iterator[Source]:
    wanted, found = set(ids), set()
    for source in sources:
        if source.scene_id in wanted:
            found.add(source.scene_id)
            yield source._replace(problem=source.problem and replace(source.problem, severity="error"))
    for scene_id in sorted(wanted - found):
        message = f"{root}: has no source called {scene_id!r}. Add it, or take it off the list."
        yield Source(scene_id, root, "", problem=Finding("missing-source", "error", message))


def _sample(sources: Iterable[Source], count: int, seed: int, root: Path) -> Iterator[Source]:
    """A source's lot depends on its ID and the seed alone, so a larger sample holds every smaller one."""
    candidates = (source for source in sources if not source.problem or source.problem.severity == "error")
    drawn = heapq.nsmallest(count, candidates, key=lambda source: _digest(f"{seed}:{source.scene_id}"))
    if len(drawn) < count:
        raise InputError(f"{root}: --sample is {count:,}, but there are {len(drawn):,} sources. Ask for fewer.")
    yield from sorted(drawn, key=lambda source: source.place.split("/"))


def _digest(text: str) -> int:
    return int.from_bytes(hashlib.sha256(os.fsencode(text)).digest()[:8], "big")
