"""A folder of estimates, paired with the cases of a controls folder."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pyspatial.errors import DataError, InputError, PyspatialError
from pyspatial.formats.controls import Case, require_trainable
from pyspatial.formats.controls_folder import CASES, ControlsFolder, Entry
from pyspatial.formats.format import Located
from pyspatial.formats.locating import require_format
from pyspatial.formats.row_formats import has_vins_digits, locate_rows
from pyspatial.formats.text_batches import read_text_batch
from pyspatial.formats.trajectories import locate_trajectory, read_trajectory
from pyspatial.geometry.time import TimeUnit
from pyspatial.io.rows import Rows
from pyspatial.model.trajectory import Trajectory
from pyspatial.output import is_litter
from pyspatial.schema import Poses
from pyspatial.scoring.inputs import naming_side
from pyspatial.scoring.pairing import Pairs, pair_poses

_MEDIA = (".mp4", ".mov", ".webm", ".gif", ".png", ".jpg", ".ply", ".log")
_PLAIN = ("tum", "kitti")


@dataclass(frozen=True, eq=False)
class Attempt:
    """A case with its estimate. Without pairs the estimate is missing, or `error` says what is wrong."""

    scene_id: str
    move: str
    pairs: Pairs | None = None
    source: Poses | None = None
    """The source's poses at the pairs."""
    error: PyspatialError | None = None


class _Found(NamedTuple):
    scene_id: str
    move: str
    case: Case
    source: Poses
    paths: list[Path]
    """Whatever bears the case's name."""


class Estimates:
    """Files or folders named by case ID, or laid out as `<scene_id>/<move>` like the controls themselves."""

    def __init__(self, root: Path, format: str | None, time_unit: TimeUnit | None, by_frame: bool) -> None:
        if not root.is_dir():
            raise InputError(f"{root}: is no folder. Against controls, give a folder of estimates by case ID.")
        self.path, self.root = root, root / CASES if (root / CASES).is_dir() else root
        self._format, self._time_unit, self._by_frame = require_format(format, time_unit), time_unit, by_frame
        self._names = _index(self.root)
        self.unclaimed = set(self._names)

    def attempts(self, controls: ControlsFolder, sources: Iterable[Entry]) -> list[Attempt]:
        """One for each case of these sources."""
        found = [each for source in sources for each in self._find(controls, source)]
        paths = [path for each in found for path in each.paths]
        ready = self._read_together(paths) if paths else {}
        return [self._attempt(each, ready) for each in found]

    def _find(self, controls: ControlsFolder, source: Entry) -> Iterator[_Found]:
        scene_id = source["scene_id"]
        cases, errors = controls.read_cases(scene_id)
        for error in errors.values():
            raise DataError(f"The controls are damaged: {error}", error.code)
        observed = controls.implied_sources(cases, source["scale"])
        nested = _index(self.root / scene_id) if scene_id in self._names and (self.root / scene_id).is_dir() else {}
        self.unclaimed.discard(scene_id)
        for move, case in cases.items():
            require_trainable(case, case.case_id)
            self.unclaimed.discard(case.case_id)
            names = [*self._names.get(case.case_id, ()), *(f"{scene_id}/{file}" for file in nested.get(move, ()))]
            yield _Found(scene_id, move, case, observed[move], [self.root / name for name in names])

    def _read_together(self, paths: list[Path]) -> dict[Path, Trajectory]:
        """Sound TUM or KITTI files of one layout, at a fraction of the cost. Any others are read one by one."""
        seen: dict[object, Located] = {}

        def locate(rows: Rows) -> Located:
            # Telling a format costs more than reading it, and a model gives its files one header and one clock.
            key = (*rows.preamble, rows.values.shape, rows.values[:, :1].tobytes())
            if key not in seen or has_vins_digits(rows):  # Then its own motion tells.
                seen[key] = locate_rows(rows, self._format and first.format, self._time_unit)
            return seen[key]

        with suppress(PyspatialError):
            first = locate_trajectory(paths[0], self._format, self._time_unit)
            if first.format in _PLAIN and (batch := read_text_batch(paths, first, locate)):
                return dict(zip(paths, Trajectory.split(*batch), strict=True))
        return {}

    def _attempt(self, found: _Found, ready: dict[Path, Trajectory]) -> Attempt:
        if not found.paths:
            return Attempt(found.scene_id, found.move)
        try:
            pairs = self._pair(found.case, found.paths, ready)
        except PyspatialError as error:
            if error.code == "non-trainable":
                raise
            return Attempt(found.scene_id, found.move, error=error)
        return Attempt(found.scene_id, found.move, pairs, found.source[pairs.target_rows])

    def _pair(self, case: Case, paths: list[Path], ready: dict[Path, Trajectory]) -> Pairs:
        if len(paths) > 1:
            names = sorted(path.relative_to(self.root).as_posix() for path in paths)
            raise InputError(f"{self.root}: {' and '.join(names)} are one case. Keep one of them.")
        if (estimate := ready.get(path := paths[0])) is None:
            with naming_side("estimate"):
                estimate = read_trajectory(path, self._format, time_unit=self._time_unit)
        require_trainable(estimate, path)
        target = Trajectory(case.world_from_cam, np.arange(len(case.source_frame)))
        if len(estimate) > len(case.source_frame) and not self._by_frame:
            raise DataError(
                f"{path}: has {len(estimate):,} poses, and its case has {len(case.source_frame):,} frames. "
                "Keep one pose for each frame, or give --by-frame if the rest come after them.",
                "no-pairs",
            )
        pairs = pair_poses(target, estimate, path, by_frame=self._by_frame)
        if len(pairs.target) < 2:
            raise DataError(f"{path}: has fewer than two of the case's frames. Number them from 0.", "no-pairs")
        return pairs


def _index(folder: Path) -> dict[str, list[str]]:
    """The entries of `folder` by name, less a file's suffix. Videos often lie among the estimates."""
    names = defaultdict(list)
    with os.scandir(folder) as entries:
        for entry in entries:
            if not (entry.name.startswith(".") or is_litter(entry.name) or entry.name.lower().endswith(_MEDIA)):
                names[entry.name if entry.is_dir() else entry.name.rsplit(".", 1)[0]].append(entry.name)
    return names
