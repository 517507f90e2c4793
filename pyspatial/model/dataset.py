"""What `open_dataset` gives: frames, and their forms for a query, a viewer and a data loader."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from pyspatial.findings import Report
from pyspatial.io.picture import Size
from pyspatial.model.color_on_depth import ColorOnDepth
from pyspatial.model.frame_sequence import FrameSequence
from pyspatial.model.trajectory import Trajectory
from pyspatial.schema import Rgb

if TYPE_CHECKING:
    import polars as pl

    from pyspatial.model.loaders import Clips, Views


class Dataset(FrameSequence):
    """A sequence of `Frame`s, read on demand. `open_dataset` makes one.

    Its frames are the depth maps that have a pose; without depth, the pictures that have one; and without pictures,
    the poses. The arrays `frame`, `timestamp_ns`, `world_from_cam` and `intrinsics` have a row for each, with NaN
    for what is not known. It may be pickled or forked, and indexing it runs no polars query.
    """

    def frames(self) -> pl.LazyFrame:
        """A row for each frame: the pose table's columns, and `<sensor>_row` for its sample in each stream."""
        import polars as pl

        from pyspatial.model.pose_table import pose_table

        poses = Trajectory(self.world_from_cam, self.frame, self.timestamp_ns, None, self.cameras, self.non_trainable)
        rows = [pl.Series(f"{sensor}_row", self.rows_of(stream)) for sensor, stream in self.streams.items()]
        return pose_table([poses]).lazy().with_columns(row.replace(-1, None) for row in rows)

    def colors(
        self, indices: Sequence[int], size: Size | None = None, rows: Sequence[int] | None = None
    ) -> Iterator[Rgb | None]:
        """The colour of each pixel of these ascending frames' depth, on a raster of `size`, in one pass over a video.

        `rows` are pictures to take in place of the frames' own. Without depth, the pictures are only scaled.
        """
        wanted = self.color_rows[list(indices)] if rows is None else np.array(rows, np.int64)
        if not (stream := self.color_stream):
            return (None for _ in wanted)
        is_shown = wanted >= 0
        if self.depth_stream:
            pictures = ColorOnDepth(self).read(np.array(indices, np.int64)[is_shown], wanted[is_shown], size)
        else:
            pictures = stream.store.read(wanted[is_shown].tolist(), size)
        return (next(pictures) if shown else None for shown in is_shown)

    def clips(
        self, length: int, stride: int = 1, size: Size | None = None, *, cleared_by: Report | None = None
    ) -> Clips:
        """Every run of `length` frames, `stride` apart, for a data loader. None spans a lost pose.

        `size` scales to cover and cuts about the centre. `cleared_by`, a `check` of this dataset, leaves out
        the frames that its errors name.
        """
        from pyspatial.model.loaders import Clips

        return Clips(self, length, stride, size, cleared_by)

    def views(
        self,
        count: int,
        min_covisibility: float = 0.25,
        size: Size | None = None,
        seed: int = 0,
        *,
        cleared_by: Report | None = None,
        covisibility: ArrayLike | None = None,
    ) -> Views:
        """For each frame, `count` views from a random walk over frames that see each other, for a data loader.

        `covisibility` is the dataset's matrix, if it is at hand. `size` and `cleared_by` are as in `clips`.
        """
        from pyspatial.model.loaders import Views

        return Views(self, count, min_covisibility, size, seed, cleared_by, covisibility)
