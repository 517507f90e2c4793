"""A folder of estimates, paired with the cases of a controls folder."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pyspatial.errors import DataError, InputError, PyspatialError
from pyspatial.formats.controls import Case, require_trainable
from pyspatial.formats.controls_folder import CASES, ControlsFolder, Entry, case_id
from pyspatial.formats.format import Located
from pyspatial.formats.trajectories import locate_trajectory, read_trajectory
from pyspatial.geometry.poses import IDENTITY
from pyspatial.geometry.time import TimeUnit
from pyspatial.model.trajectory import Trajectory
from pyspatial.output import is_litter
from pyspatial.schema import Poses
from pyspatial.scoring.inputs import naming_side
from pyspatial.scoring.pairing import Pairs, pair_poses

_MEDIA = (".mp4", ".mov", ".webm", ".gif", ".png", ".jpg", ".ply", ".log")


@dataclass(frozen=True, eq=False)
class Attempt:
    """A case with its estimate. Without pairs the estimate is missing, or `error` says what is wrong."""

    scene_id: str
    move: str
    pairs: Pairs | None = None
    source: Poses | None = None
    """The source's poses at the pairs."""
    error: PyspatialError | None = None


class Estimates:
    """Files or folders named by case ID, or laid out as `<scene_id>/<move>` like the controls themselves."""

    def __init__(self, root: Path, format: str | None, time_unit: TimeUnit | None, by_frame: bool) -> None:
        if not root.is_dir():
            raise InputError(f"{root}: is no folder. Against controls, give a folder of estimates by case ID.")
        self.root, self._format = root / CASES if (root / CASES).is_dir() else root, format
        self.path, self._time_unit = root, time_unit
        self._by_frame, self._names = by_frame, _index(self.root)
        self._last: tuple[bytes, Located] | None = None
        self.unclaimed = set(self._names)

    def attempts(self, controls: ControlsFolder, source: Entry) -> Iterator[Attempt]:
        scene_id = source["scene_id"]
        cases, errors = controls.read_cases(scene_id)
        for error in errors.values():
            raise DataError(f"The controls are damaged: {error}", error.code)
        observed = controls.implied_sources(cases, source["scale"])
        nested = _index(self.root / scene_id) if scene_id in self._names.get(scene_id, ()) else {}
        self.unclaimed.discard(scene_id)
        for move, case in cases.items():
            require_trainable(case, case.case_id)
            name = case_id(scene_id, move)
            self.unclaimed.discard(name)
            found = [*self._names.get(name, ()), *(f"{scene_id}/{file}" for file in nested.get(move, ()))]
            if not found:
                yield Attempt(scene_id, move)
                continue
            try:
                pairs = self._pair(case, found)
            except PyspatialError as error:
                if error.code == "non-trainable":
                    raise
                yield Attempt(scene_id, move, error=error)
                continue
            # A global move owes nothing to the source: all of its motion is the instruction.
            path = observed[move] if move in observed else np.tile(IDENTITY, (len(case.source_frame), 1))
            yield Attempt(scene_id, move, pairs, path[pairs.target_rows])

    def _pair(self, case: Case, names: list[str]) -> Pairs:
        if len(names) > 1:
            raise InputError(f"{self.root}: {' and '.join(sorted(names))} are one case. Keep one of them.")
        with naming_side("estimate"):
            estimate = self._read(path := self.root / names[0])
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

    def _read(self, path: Path) -> Trajectory:
        """Telling a format costs more than reading it, so a text with the last one's header is read as it was."""
        words = None
        with suppress(OSError), path.open("rb", buffering=0) as file:
            words = file.read(4096).translate(None, b"0123456789+-.eE,; \t\r\n")
        if self._last and words == self._last[0]:
            with suppress(PyspatialError):  # Without a header, each of the two refuses the other's rows.
                return read_trajectory(replace(self._last[1], path=path))
        located = locate_trajectory(path, self._format, self._time_unit)
        self._last = (words, located) if words is not None and located.format in ("tum", "kitti") else None
        return read_trajectory(located)


def _index(folder: Path) -> dict[str, list[str]]:
    """The entries of `folder` by name, less a file's suffix. Videos often lie among the estimates."""
    names = defaultdict(list)
    with os.scandir(folder) as entries:
        for entry in entries:
            if not (entry.name.startswith(".") or is_litter(entry.name) or entry.name.lower().endswith(_MEDIA)):
                names[entry.name if entry.is_dir() else entry.name.rsplit(".", 1)[0]].append(entry.name)
    return names
