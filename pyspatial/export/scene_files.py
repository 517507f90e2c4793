"""The pictures, depth and masks of a training scene, each decoded and written on all cores."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pyspatial.cameras import Cameras
from pyspatial.errors import InputError
from pyspatial.export.picture_files import copy_picture, write_mask, write_picture
from pyspatial.geometry.covisibility import covisible_shares
from pyspatial.geometry.pinhole import backproject
from pyspatial.io.picture import Gray, Measured, Picture
from pyspatial.io.pictures import read_picture
from pyspatial.model.covisibility import LONG_SIDE
from pyspatial.model.registered import Registered
from pyspatial.model.resampling import fitted, on_raster, resampler
from pyspatial.model.rig import DEPTH, MASK
from pyspatial.model.trajectory import Trajectory
from pyspatial.progress import track
from pyspatial.schema import Float32s, Rgb
from pyspatial.threads import in_threads

if TYPE_CHECKING:
    from pyspatial.checks.color import ColorCheck

IMAGES = "images"
_SEED_FRAMES, _SEED_POINTS = 50, 100_000


@dataclass(frozen=True)
class Layout:
    """Where a tool wants a scene's files. In a path, `{name}` and `{stem}` are those of the frame's picture."""

    depth: str
    mask: str
    write_depth: Callable[[Float32s, Path], Any]
    write_index: Callable[[SceneFiles], None]
    index_files: tuple[str, ...]

    @property
    def patterns(self) -> list[str]:
        media = (path.format(name="*", stem="*") for path in (self.depth, self.mask))
        return [f"{IMAGES}/*.jpg", f"{IMAGES}/*.png", *media, *self.index_files]


class SceneFiles:
    """Call `write_pictures`, `leave_out` what should not stay, and then `write_maps`."""

    def __init__(
        self, frames: Registered, indices: list[int], folder: Path, layout: Layout, png: bool, name: str
    ) -> None:
        self.frames, self.folder, self.name = frames, folder, name
        self._wanted, self._layout, self._png = indices, layout, png
        self.pictures: dict[int, Path] = {}
        """Of the frames that are in the scene so far, by their index in the dataset."""
        self.unreadable: dict[int, str] = {}
        """The error's message for each frame that was left out for one."""
        self.unmasked: list[int] = []
        """The frames that have no mask, where others do."""
        self.small_maps: Float32s | None = None
        """The depth of those frames, each stretched to one small raster."""
        self.has_pictures = False

    def write_pictures(self, check: ColorCheck | None = None) -> None:
        """`check` is fed from the same decoding."""
        store, checked = self.frames.pictures, set(check.rows.tolist()) if check else set()
        assert store
        (self.folder / IMAGES).mkdir()
        frames_of: dict[int, list[int]] = {}
        for index in self._wanted:
            frames_of.setdefault(int(self.frames.rows[index]), []).append(index)

        def work(picture: Picture) -> tuple[Gray | None, dict[int, Path]]:
            gray = picture.gray(check.size) if check and picture.row in checked else None
            paths = {}
            for index in frames_of.get(picture.row, ()):
                try:
                    paths[index] = self._write_picture(index, picture)
                except InputError as error:
                    self.unreadable[index] = error.args[0]
            return gray, paths

        rows, gray_bytes = sorted({*checked, *frames_of}), check.size[0] * check.size[1] if check else 0
        with track("Writing pictures", len(rows)) as advance:
            for done in store.measure(rows, work, value_bytes=gray_bytes, exact=True):
                gray, paths = done.value or (None, {})
                if check and done.row in checked:
                    check.feed(Measured(done.row, gray, done.damaged_at))
                self.pictures |= paths
                if done.value is None or done.damaged_at is not None:
                    cause = f"{store.place(done.row)}: cannot be decoded. Restore it from its source."
                    self.unreadable.update(dict.fromkeys(frames_of.get(done.row, ()), cause))
                advance(1)
        self.leave_out(list(self.unreadable))
        self.has_pictures = True

    def leave_out(self, indices: list[int]) -> None:
        for index in indices:
            if path := self.pictures.pop(index, None):
                path.unlink()

    def write_maps(self, keep_small: bool) -> None:
        frames, layout = self.frames, self._layout
        for path in [layout.depth] * frames.has_depth + [layout.mask] * frames.has_masks:
            (self.folder / path).parent.mkdir(parents=True)
        indices = list(self.pictures)
        small_size = fitted(frames.camera(self._wanted[0]).size, LONG_SIDE)
        small_maps = np.empty((len(indices) if keep_small and frames.has_depth else 0, *small_size[::-1]), np.float32)

        def work(index: int) -> Float32s | str | None:
            camera = frames.camera(index)
            try:
                z = frames.depth(index) if frames.has_depth else None
                moves = frames.mask(index) if frames.has_masks else None
            except InputError as error:
                return error.args[0]
            if frames.has_masks:
                self.unmasked += [index] * (moves is None)
                is_still = np.ones(camera.size[::-1], bool) if moves is None else ~moves
                write_mask(is_still, self.folder / self._name(layout.mask, index))
            if z is None:
                return None
            layout.write_depth(z, self.folder / self._name(layout.depth, index))
            return resampler(camera, on_raster(camera, small_size)).depth(z) if len(small_maps) else None

        count = 0
        with track("Writing depth", len(indices)) as advance, in_threads(work, indices) as results:
            for index, result in zip(indices, results, strict=True):
                if isinstance(result, str):
                    self.unreadable[index] = result
                    self.leave_out([index])
                elif result is not None:
                    small_maps[count], count = result, count + 1
                advance(1)
        self.small_maps = small_maps[:count] if count else None

    def trajectory(self) -> Trajectory:
        """With the names of each frame's files, from the scene's folder."""
        frames, dataset, indices = self.frames, self.frames.dataset, list(self.pictures)
        kinds = [(DEPTH, self._layout.depth)] * frames.has_depth + [(MASK, self._layout.mask)] * frames.has_masks
        return Trajectory(
            frames.world_from_cam[indices],
            dataset.frame[indices],
            None if dataset.timestamp_ns is None else dataset.timestamp_ns[indices],
            [f"{IMAGES}/{path.name}" for path in self.pictures.values()],
            Cameras(frames.intrinsics(indices), np.array([frames.camera(index).size for index in indices])),
            files={kind: [self._name(path, index) for index in indices] for kind, path in kinds},
        )

    def covisibility(self) -> Float32s | None:
        if self.small_maps is None:
            return None
        trajectory = self.trajectory()
        intrinsics = trajectory.cameras.resized(self.small_maps.shape[:0:-1]).intrinsics
        assert intrinsics is not None
        return covisible_shares(self.small_maps, intrinsics, trajectory.world_from_cam)

    def points(self) -> tuple[Float32s, Rgb] | None:
        """Coloured points from a few frames' depth, for a trainer to start from."""
        if self.small_maps is None:
            return None
        maps, paths, trajectory = self.small_maps, list(self.pictures.values()), self.trajectory()
        size, random, clouds = (maps.shape[2], maps.shape[1]), np.random.default_rng(0), []
        intrinsics = np.asarray(trajectory.cameras.resized(size).intrinsics)
        for row in (rows := range(0, len(maps), -(-len(maps) // _SEED_FRAMES))):
            pixels = random.permutation(np.flatnonzero(maps[row] > 0))[: _SEED_POINTS // len(rows)]
            points = backproject(maps[row], intrinsics[row], trajectory.world_from_cam[row])
            clouds.append([values.reshape(-1, 3)[pixels] for values in (points, read_picture(paths[row], size))])
        points, colours = map(np.concatenate, zip(*clouds, strict=True))
        return points, colours

    def _write_picture(self, index: int, picture: Picture) -> Path:
        self.frames.require_raster(index)
        stem, change = self.folder / IMAGES / f"{self.frames.dataset.frame[index]:06}", self.frames.resampler(index)
        if change.changes_nothing and (copy := copy_picture(picture, change.target.size, stem)):
            return copy
        return write_picture(change.color(picture.rgb(change.reading_size)), stem, self._png)

    def _name(self, path: str, index: int) -> str:
        return path.format(name=self.pictures[index].name, stem=self.pictures[index].stem)
