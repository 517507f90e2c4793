"""Masks of what moves, or is otherwise to be left out."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pyspatial.errors import reading
from pyspatial.geometry.pinhole import MAX_PIXELS
from pyspatial.io import npy
from pyspatial.io.depth_maps import DepthFiles, open_archive
from pyspatial.schema import Bools


@dataclass(frozen=True)
class MaskPictures:
    files: DepthFiles
    zero_moves: bool
    still: Sequence[int]
    """Values other than zero that mark nothing that moves."""

    def read(self, row: int) -> Bools:
        from PIL import Image

        files = self.files
        with reading(files.place(row), "a mask", Image.DecompressionBombError, SyntaxError):
            zipped = files.archive and files.members and open_archive(files.archive).read(files.members[row])
            with Image.open(io.BytesIO(zipped) if zipped else files.names[row]) as image:
                pixels = np.asarray(image.convert("L") if image.mode == "LA" else image)
                values = np.atleast_3d(pixels)[..., :3].max(axis=2)
                if image.format == "JPEG":  # Its ringing would mark a band around each edge.
                    values = values > 127
        marked: Bools = values == 0 if self.zero_moves else ~np.isin(values, [0, *self.still])
        return marked


@dataclass(frozen=True)
class SparseMasks:
    """An npz with `shape`, and the compressed sparse rows `f_N_data`, `f_N_indices` and `f_N_indptr` of each mask."""

    path: Path

    def read(self, row: int) -> Bools:
        names = [f"{name}.npy" for name in ("shape", f"f_{row}_data", f"f_{row}_indices", f"f_{row}_indptr")]
        listed = (archive := open_archive(self.path)).names()  # Python's zipfile takes far longer to list it.
        with reading(self.path, "sparse masks", IndexError, *npy.FAILURES):
            if absent := [name for name in names if name not in listed]:
                raise ValueError(f"it has no array {absent[0].removesuffix('.npy')!r}")
            shape, data, columns, starts = (npy.read_array(io.BytesIO(archive.read(listed.index(n)))) for n in names)
            height, width = map(int, shape)
            counts = np.diff(starts)
            if height * width > MAX_PIXELS or counts.sum() != len(columns):
                raise ValueError(f"mask {row} does not fit its shape of {height}×{width}")
            mask = np.zeros((height, width), np.bool_)
            mask[np.repeat(np.arange(height), counts), columns] = data != 0
        return mask
