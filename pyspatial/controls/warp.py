"""`pyspatial controls warp`."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pyspatial import _native
from pyspatial.controls.cases import derive_cases
from pyspatial.controls.comparing import compare_cases
from pyspatial.controls.media import depth_moments, open_depth, sampled_fps
from pyspatial.controls.recipe import Recipe, require_size
from pyspatial.controls.records import naming_source
from pyspatial.controls.sources import Source, list_sources
from pyspatial.controls.warp_frame import depth_on_raster, warp_frame
from pyspatial.errors import DataError, InputError, PyspatialError
from pyspatial.findings import Finding, Report, name_some
from pyspatial.formats import warps
from pyspatial.formats.controls import Case
from pyspatial.formats.controls_folder import ControlsFolder, Entry
from pyspatial.formats.profiles.applied import applying
from pyspatial.formats.trajectory_specs import require_known
from pyspatial.geometry.pinhole import resize_intrinsics
from pyspatial.geometry.poses import relative
from pyspatial.model.color_on_depth import ColorOnDepth
from pyspatial.model.dataset import Dataset
from pyspatial.model.trajectory import Trajectory
from pyspatial.output import DropDraft, Origin, whole_folder
from pyspatial.progress import track
from pyspatial.schema import Float32s, Floats, Ints, Rgb, StrPath

_CASES_AT_ONCE = 6
"""Cases that share each decoded picture. Each keeps two video encoders in memory."""


class _Request(NamedTuple):
    moves: Sequence[str]
    size: tuple[int, int] | None
    pictures: bool


def warp_controls(
    controls: StrPath,
    source: StrPath,
    out: StrPath,
    *,
    moves: Sequence[str] | None = None,
    scenes: Sequence[str] | None = None,
    size: tuple[int, int] | None = None,
    pictures: bool = False,
    profile: StrPath | None = None,
    overwrite: bool = False,
) -> Report:
    """Move each source frame by its depth into each case's target camera.

    `source` is what `controls` was built from. `moves` and `scenes` pick cases, `size` is the output's
    (width, height), and `pictures` writes PNG files in place of videos. `profile` is the one of the build.
    """
    folder, source, out = ControlsFolder(Path(controls)), Path(source), Path(out)
    recipe, built = Recipe.of(folder), [entry["scene_id"] for entry in folder.entries("sources")]
    known_moves = [spec.name for spec in recipe.specs]
    for move in moves or ():
        require_known(move, known_moves, "move", str(folder.root))
    for scene_id in scenes or ():
        require_known(scene_id, built, "scene", str(folder.root))
    if size is not None:
        require_size(size)
    origin = Origin("controls warp", folder.root, source, overwrite=overwrite)
    request = _Request([move for move in known_moves if not moves or move in moves], size, pictures)
    picked = replace(recipe.settings, ids=list(scenes or built), sample=None)
    cases, findings = list[Entry](), list[Finding]()
    frames = sum(len(spec.poses) for spec in recipe.specs if spec.name in request.moves)
    with (
        applying(profile),
        whole_folder(out, warps.LAYOUT, origin) as draft,
        track("Warping", frames * len(picked.ids or ())) as advance,
    ):
        for item in list_sources([source], picked):
            if item.problem:
                findings.append(item.problem)
                continue
            try:
                cases += _warp_source(item, recipe, folder, request, draft, advance)
            except PyspatialError as error:
                if error.code == "non-trainable":
                    raise
                findings.append(naming_source(item, error))
                shutil.rmtree(draft / item.scene_id, ignore_errors=True)
        if not cases:
            raise DropDraft
        warps.write_index(draft, cases, pictures)
    if blank := [case["case_id"] for case in cases if case["hole_share"] == 1]:
        message = f"No pixel of the source lands in any frame of {name_some(blank)}. Give a smaller move."
        findings.append(Finding("empty-warp", "error", message))
    shares = [case["hole_share"] for case in cases]
    metrics = {"cases": len(cases), "hole_share": float(np.mean(shares)) if shares else None}
    return Report(out, "warp", metrics, findings, {"by_case": cases})


def _warp_source(
    source: Source,
    recipe: Recipe,
    controls: ControlsFolder,
    request: _Request,
    out: Path,
    advance: Callable[[int], None],
) -> list[Entry]:
    derived = derive_cases(source, recipe)
    if faults := compare_cases(controls.scene_folder(source.scene_id), derived.cases, recipe.layout):
        raise DataError(f"its controls are not those of {source.path}. {faults[0].message}", "changed-case")
    dataset, entries = open_depth(source, recipe.settings, "warping"), dict[str, Entry]()
    for specs, _ in recipe.by_length.values():
        moves = [spec.name for spec in specs if spec.name in request.moves]
        for first in range(0, len(moves), _CASES_AT_ONCE):
            cases = {f"{source.scene_id}/{move}": derived.cases[move] for move in moves[first : first + _CASES_AT_ONCE]}
            warped = _warp_cases(dataset, derived.trajectory, cases, request, out, advance)
            entries |= {entry["path"]: entry for entry in warped}
    return [entries[f"{source.scene_id}/{move}"] for move in request.moves]


def _warp_cases(
    dataset: Dataset,
    trajectory: Trajectory,
    cases: dict[str, Case],
    request: _Request,
    out: Path,
    advance: Callable[[int], None],
) -> list[Entry]:
    """Cases of one source and one length, by their folder."""
    first = next(iter(cases.values()))
    if first.size is None or first.intrinsics is None:
        raise InputError("its controls have no intrinsics. Build them with --intrinsics.", "no-intrinsics")
    size, count = request.size or first.size, len(first.source_frame)
    fps = sampled_fps(trajectory, count)
    nearest, gaps = _nearest_with_depth(dataset, trajectory, first.source_frame)
    world_from_target = np.stack([case.world_from_cam for case in cases.values()], axis=1)
    lenses = resize_intrinsics([case.intrinsics for case in cases.values()], np.divide(size, first.size))  # type: ignore[arg-type]
    holes, without_depth = np.zeros(len(cases)), 0.0
    with ExitStack() as stack:
        writers = [
            stack.enter_context(warps.warp_writer(out / path, count, size, fps, request.pictures)) for path in cases
        ]
        pool = stack.enter_context(ThreadPoolExecutor(_native.thread_count()))
        for frame, (index, rgb, depth) in enumerate(_read_frames(dataset, nearest.tolist(), size)):
            colours, depths = warp_frame(
                rgb,
                depth,
                resize_intrinsics(dataset.intrinsics[index], np.divide(size, dataset.size)),
                relative(world_from_target[frame], dataset.world_from_cam[index]),
                lenses[:, frame],
            )
            holes += list(pool.map(lambda write, *view: write(*view), writers, colours, depths))
            without_depth += float(np.isnan(depth).mean())
            advance(len(cases))
    shared = {"frames": count, "source_without_depth": without_depth / count, "max_frame_gap": float(gaps.max())}
    return [
        {"case_id": case.case_id, "path": path, "hole_share": share, **shared}
        for (path, case), share in zip(cases.items(), (holes / count).tolist(), strict=True)
    ]


def _nearest_with_depth(dataset: Dataset, trajectory: Trajectory, frames: Ints) -> tuple[Ints, Floats]:
    """For each frame, the nearest of the dataset that has both depth and colour, and how far off that is."""
    usable = np.flatnonzero(dataset.color_rows >= 0)
    if not len(usable):
        raise InputError(
            f"{dataset.profile.root}: no depth map has a picture. Add its video or pictures.", "no-pictures"
        )
    moments = depth_moments(dataset, trajectory)[usable]
    nearest = np.searchsorted((moments[1:] + moments[:-1]) / 2, frames)
    return usable[nearest], abs(moments[nearest] - frames)


def _read_frames(dataset: Dataset, indices: list[int], size: tuple[int, int]) -> Iterator[tuple[int, Rgb, Float32s]]:
    """What the colour camera missed has no depth, so that it is a hole and not a black surface."""
    colors = ColorOnDepth(dataset)
    for index, rgb in zip(indices, colors.read(np.array(indices), dataset.color_rows[indices], size), strict=True):
        z = dataset.depth(index)
        if not colors.is_registered:
            z = np.where(colors.is_seen(index, size), depth_on_raster(z, rgb.shape[:2]), np.float32("nan"))
        yield index, rgb, z
