"""What a build is asked to make. The manifest records it, so that a check needs no options."""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from pyspatial.errors import InputError, reading
from pyspatial.formats.controls_folder import MANIFEST, ControlsFolder, Layout
from pyspatial.formats.trajectory_specs import PARAMETERS, Spec, parse_spec, read_spec, require_known
from pyspatial.geometry.pinhole import MAX_PIXELS, as_intrinsics
from pyspatial.io.text_lines import read_index_lines
from pyspatial.schema import Poses, StrPath

TWELVE_MOVES = tuple(name for name in PARAMETERS if name != "static")
_VARIATIONS = ("frames", "angle", "distance", "orbit_radius")
_AS_STORED: dict[str, Callable[[Any], object]] = {
    "source_format": str.lower,
    "size": lambda size: tuple(map(int, size)),
    "intrinsics": lambda values: list(map(float, values)),
    "ids": lambda ids: sorted(set(read_ids(Path(ids)) if isinstance(ids, str | os.PathLike) else ids)),
}


@dataclass(frozen=True)
class Settings:
    format: Literal["json", "parquet"] = "json"
    scale: Literal["fixed", "scene"] = "fixed"
    videos: bool = False
    source_format: str | None = None
    fps: float | None = None
    size: tuple[int, int] | None = None
    intrinsics: list[float] | None = None
    sample: int | None = None
    seed: int = 0
    ids: list[str] | None = None

    def __post_init__(self) -> None:
        require_known(self.format, ("json", "parquet"), "format", "--format")
        require_known(self.scale, ("fixed", "scene"), "scale", "--scale")
        if self.fps is not None and not 0 < self.fps < 1e6:
            raise InputError(f"--fps is {self.fps}. Give a positive frame rate.")
        if self.size is not None:
            require_size(self.size)
        if self.intrinsics is not None:
            as_intrinsics(self.intrinsics)
        if self.ids == []:
            raise InputError("--ids names no source. Give one ID a line.")
        if self.sample is not None and self.sample < 1:
            raise InputError(f"--sample is {self.sample}. Give the number of sources to draw.")


@dataclass(frozen=True)
class Recipe:
    specs: tuple[Spec, ...]
    settings: Settings = Settings()

    @classmethod
    def of(cls, folder: ControlsFolder) -> "Recipe":
        with reading(folder.root / MANIFEST, "a controls manifest", TypeError):
            size = folder.settings.get("size")
            stored: dict[str, Any] = folder.settings | {"size": size and tuple(size)}
            return cls(folder.layout.specs, Settings(**stored))

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.specs, self.settings.format, self.settings.videos)

    @cached_property
    def by_length(self) -> dict[int, tuple[list[Spec], Poses]]:
        """The specs of each frame count, which share their source frames, and their poses stacked."""
        groups = defaultdict(list)
        for spec in self.specs:
            groups[len(spec.poses)].append(spec)
        return {count: (specs, np.stack([spec.poses for spec in specs])) for count, specs in groups.items()}

    def to_dict(self) -> dict[str, Any]:
        return {"specs": [spec.document for spec in self.specs], **asdict(self.settings)}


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


def require_size(size: Sequence[int]) -> None:
    if len(size) != 2 or min(size) < 1 or math.prod(size) > MAX_PIXELS:
        raise InputError(f"--size is {size}. Give a positive width and height, {MAX_PIXELS:,} pixels at most.")


def choose_specs(
    spec_files: Iterable[StrPath] = (), moves: Iterable[str] | None = None, **variations: float
) -> tuple[Spec, ...]:
    """The named moves and the given files, or the twelve moves if there are neither."""
    if isinstance(spec_files, str | os.PathLike) or isinstance(moves, str):
        raise InputError("Expected specs and moves as lists. Put a single one in [].")
    files = [read_spec(Path(path)) for path in spec_files]
    if moves is None and files and variations:
        option = f"--{next(iter(variations)).replace('_', '-')}"
        raise InputError(f"{option} varies the built-in moves, not a --spec. Add --moves, or edit the spec.")
    names = moves if moves is not None else () if files else TWELVE_MOVES
    specs = (*(builtin_spec(name, **variations) for name in dict.fromkeys(names)), *files)  # type: ignore[arg-type]
    if not specs:
        raise InputError("--moves is empty. Name one or more moves.")
    seen = set()
    for spec in specs:
        if spec.name.casefold() in seen:
            raise InputError(f'Two moves are called {spec.name!r}. Change the "name" in one spec.', "bad-spec")
        seen.add(spec.name.casefold())
    return specs


def builtin_spec(
    move: str, frames: int = 81, angle: float = 15, distance: float = 0.1, orbit_radius: float = 1.0
) -> Spec:
    require_known(move, PARAMETERS, "move", "--moves")
    if not abs(angle) < 180:
        raise InputError(
            f"--angle is {angle:g}, but a turn between two keyframes takes the short way round. "
            "Give less than 180, or a --spec with more keyframes."
        )
    values = {"angle": angle, "distance": distance, "orbit_radius": orbit_radius}
    parameters = {name: float(values[name]) for name in PARAMETERS[move]}
    document = {
        "name": move,
        "description": ", ".join([move, *(f"{name} {value:g}" for name, value in parameters.items())]),
        "num_frames": frames,
        "use_first_frame": True,
        "keyframes": [{"0": [{"static": {}}]}, {str(frames - 1): [{move: parameters}]}],
    }
    return parse_spec(document, move)


def read_ids(path: Path) -> list[str]:
    """One ID a line, or the column of a CSV that is headed `id` or `scene_id`."""
    commas = str.maketrans(";\t", ",,")
    lines = [line.translate(commas) for line in read_index_lines(path, "a UTF-8 list of IDs")]
    rows = [[cell.strip(" \"'") for cell in line.split(",")] for line in lines if not line.startswith("#")]
    column, first = 0, 0
    for number, row in enumerate(rows[:20]):
        if headed := [place for place, cell in enumerate(row) if cell.lower() in ("id", "scene_id")]:
            column, first = headed[0], number + 1
            break
    else:
        if any(any(row[1:]) for row in rows):
            raise InputError(f"{path}: has several columns, and none is headed id. Give one ID a line.")
    return [row[column] for row in rows[first:] if len(row) > column and row[column]]
