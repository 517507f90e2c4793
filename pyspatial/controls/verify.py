"""Checking a controls folder: on its own, or against the source that it was built from."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice, zip_longest
from pathlib import Path

import numpy as np

from pyspatial.controls.cases import Derived
from pyspatial.controls.comparing import changed_case, compare_cases, differing_rows, unreadable_case
from pyspatial.controls.recipe import Recipe
from pyspatial.controls.records import FirstFindings, records_in_threads
from pyspatial.controls.sources import Source, list_sources
from pyspatial.errors import DataError, PyspatialError
from pyspatial.figures import Figure, Paths
from pyspatial.findings import Finding, Report, name_some
from pyspatial.formats.controls_folder import (
    CASES,
    MANIFEST,
    SPECS,
    ControlsFolder,
    Entry,
    Layout,
    case_id,
    list_scenes,
    spec_file,
)
from pyspatial.geometry.poses import pose_to_matrix
from pyspatial.io.json_file import read_json
from pyspatial.io.video import VideoFile
from pyspatial.output import list_files
from pyspatial.progress import track
from pyspatial.schema import StrPath

_SOURCES_DRAWN = 4
_AGREEMENT = 1e-10
"""Between the source paths that two cases imply, each of which has been through a few products."""


def check_controls(folder: StrPath) -> Report:
    """Check that every case is there, and that the cases of each source imply one and the same source path.

    Nothing outside the folder is read. `build_controls(..., check=True)` compares with the source itself.
    """
    controls = ControlsFolder(Path(folder))

    def findings() -> Iterator[Finding]:
        with track("Checking controls", controls.counts["sources"]) as advance:
            for source in controls.entries("sources"):
                yield from _check_alone(controls, source)
                advance(1)
        yield from _check_index(controls, {source["scene_id"] for source in controls.entries("sources")})
        for entry in controls.entries("skipped"):
            message = f"{entry.get('scene_id')}: the build could not use this source ({entry.get('error')})."
            yield Finding("skipped-source", "warning", message)
        if sum(spec.is_relative for spec in controls.layout.specs) == 1:
            message = "A lone move has none to be compared with. Verify it with controls build --check."
            yield Finding("poses-not-compared", "warning", message)

    return _report(controls, findings(), "itself")


def check_against_source(controls: ControlsFolder, roots: list[Path], recipe: Recipe) -> Report:
    """Derive every pose again, and name each case that is changed, missing or extra."""
    against, stored = name_some(roots), Recipe.of(controls).to_dict()
    changed = [name for name, value in recipe.to_dict().items() if value != stored[name]]

    skipped = {entry.get("scene_id"): str(entry.get("error")) for entry in controls.entries("skipped")}
    skipped = {name: code for name, code in skipped.items() if code != "bad-scene-id"}  # Its namesake was built.

    def compare(source: Source, derived: Derived) -> Iterator[Finding]:
        if code := skipped.get(source.scene_id):
            raise DataError(f"the build skipped this source ({code}), which can now be read. Build it again.", code)
        yield from compare_cases(controls.scene_folder(source.scene_id), derived.cases, recipe.layout)
        yield from _check_files(controls, source.scene_id, recipe.layout)

    def findings() -> Iterator[Finding]:
        if changed:
            message = f"{controls.root / MANIFEST}: was built with other {', '.join(changed)}. Build it again."
            yield Finding("changed-options", "error", message)
        scales = {entry["scene_id"]: entry["scale"] for entry in controls.entries("sources")}
        sources, scene_ids, unlisted = list_sources(roots, recipe.settings), set(), []
        with records_in_threads(sources, recipe, compare, "Checking", controls.counts["sources"]) as records:
            for record in records:
                yield from record.findings
                if record.entry:
                    scene_ids.add(scene_id := record.entry["scene_id"])
                    if record.has_cases and scales.get(scene_id) != record.entry["scale"]:
                        unlisted.append(scene_id)
        if wrong := [*unlisted, *sorted(scales.keys() - scene_ids)]:
            yield _changed_manifest(controls, f"disagrees with {against} on {name_some(wrong)}")
        yield from _check_index(controls, scene_ids)

    return _report(controls, findings(), against)


def draw_sources(folder: Path) -> Iterator[Figure]:
    """The first few sources, each with its targets."""
    controls = ControlsFolder(folder)
    for source in islice(controls.entries("sources"), _SOURCES_DRAWN):
        cases = controls.read_cases(source["scene_id"])[0]
        implied = controls.implied_sources(cases, source["scale"])
        observed = [implied[spec.name] for spec in controls.layout.specs if spec.is_relative and spec.name in implied]
        paths = {"source": observed[0]} if observed else {}
        if paths := paths | {move: case.world_from_cam for move, case in cases.items()}:
            yield Paths(source["scene_id"], paths)


def _report(controls: ControlsFolder, findings: Iterable[Finding], against: str) -> Report:
    figures = partial(draw_sources, controls.root)
    metrics = {**controls.counts, "skipped": sum(1 for _ in controls.entries("skipped"))}
    listed = FirstFindings(findings).listed()
    return Report(controls.root, "controls", metrics, listed, {"checked_against": against}, figures)


def _check_alone(controls: ControlsFolder, source: Entry) -> Iterator[Finding]:
    cases, unreadable = controls.read_cases(source["scene_id"])
    yield from (unreadable_case(name, error) for name, error in unreadable.items())
    implied = controls.implied_sources(cases, source["scale"])
    rows = {}
    for spec in controls.layout.specs:
        if case := cases.get(spec.name):
            lenses = np.zeros((len(spec.poses), 4)) if case.intrinsics is None else case.intrinsics / spec.zooms()
            poses = pose_to_matrix(implied[spec.name]).reshape(-1, 16)
            size = np.full((len(poses), 2), case.size or (0, 0))
            rows[spec] = (poses, np.column_stack([case.source_frame, lenses, size]))
    votes = {}
    for count in {len(spec.poses) for spec in rows}:
        alike = {spec: parts for spec, parts in rows.items() if len(spec.poses) == count}
        relative = [poses for spec, (poses, _) in alike.items() if spec.is_relative]
        cameras = [camera for _, camera in alike.values()]
        votes[count] = np.median(relative or [np.zeros((count, 16))], axis=0), np.median(cameras, axis=0)
    starts = [poses[0] for spec, (poses, _) in rows.items() if spec.is_relative]
    for spec, (poses, camera) in rows.items():
        source_poses, source_camera = votes[len(spec.poses)]
        expected = source_poses if spec.is_relative else np.tile(np.median(starts or poses, axis=0), (len(poses), 1))
        off = differing_rows(poses, expected, _AGREEMENT) | differing_rows(camera, source_camera, _AGREEMENT)
        if off.any():
            cause = "disagrees with its spec and the source's other cases"
            yield changed_case(cases[spec.name].case_id, cause, np.flatnonzero(off).tolist())
    yield from _check_files(controls, source["scene_id"], controls.layout)


def _check_files(controls: ControlsFolder, scene_id: str, layout: Layout) -> Iterator[Finding]:
    folder = controls.scene_folder(scene_id)
    if folder.is_dir():
        yield from _extras(folder, set(list_files(folder)).difference(layout.source_files))
    for frames, name in layout.video_files.items():
        try:
            if (found := len(VideoFile.open(folder / name))) != frames:
                message = f"{folder / name}: has {found} frames, and its cases have {frames}. Build it again."
                yield Finding("changed-video", "error", message)
        except PyspatialError as error:
            yield Finding("changed-video", "error", str(error))


def _extras(folder: Path, names: Iterable[str]) -> Iterator[Finding]:
    for name in sorted(names):
        move, nested, _ = name.partition("/")
        label = case_id(folder.name, move) if nested else folder.name
        yield Finding("extra-case", "error", f"{label}: {folder / name} is no part of this build. Move it away.")


def _check_index(controls: ControlsFolder, scene_ids: set[str]) -> Iterator[Finding]:
    """The specs, the manifest's own lists, and folders of sources that should not be there."""
    root, layout = controls.root, controls.layout
    for spec in layout.specs:
        try:
            if read_json(path := root / spec_file(spec)) != spec.document:
                yield Finding("changed-spec", "error", f"{path}: is not the spec in the manifest. Build it again.")
        except PyspatialError as error:
            yield Finding("changed-spec", "error", str(error))
    present = {f"{SPECS}/{name}" for name in list_files(root / SPECS)} if (root / SPECS).is_dir() else set()
    for name in sorted(present - set(map(spec_file, layout.specs))):
        yield Finding("extra-spec", "error", f"{root / name}: is no part of this build. Move it away.")
    for name in sorted(list_scenes(root) - scene_ids):
        path = root / CASES / name
        yield from _extras(path, list_files(path)) if path.is_dir() else _extras(path.parent, [name])
    if controls.counts != layout.counts(sum(1 for _ in controls.entries("sources"))):
        yield _changed_manifest(controls, "has counts that are not those of its sources")
    due = chain.from_iterable(layout.case_entries(source["scene_id"]) for source in controls.entries("sources"))
    for listed, expected in zip_longest(controls.entries("cases"), due, fillvalue={"case_id": "nothing"}):
        if listed != expected:
            yield _changed_manifest(controls, f"lists {listed} where {expected['case_id']} is due")
            break


def _changed_manifest(controls: ControlsFolder, cause: str) -> Finding:
    return Finding("changed-manifest", "error", f"{controls.root / MANIFEST}: {cause}. Build it again.")
