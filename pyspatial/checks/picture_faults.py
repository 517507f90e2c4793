"""What a picture shows of itself: that it is damaged, black, or the one before it again."""

from collections.abc import Iterator

import numpy as np

from pyspatial.checks.picture_pairs import Views
from pyspatial.findings import Finding
from pyspatial.io.picture import Gray, Measured
from pyspatial.io.pictures import Pictures
from pyspatial.schema import Ints
from pyspatial.spans import name_frames
from pyspatial.thresholds import BLACK_LEVEL, REPEAT_MOTION, REPEAT_SHIFT_PX


class PictureFaults:
    """Is fed a stream's small pictures in order. `frame` has the number of each of the store's rows."""

    def __init__(self, store: Pictures, frame: Ints) -> None:
        self._store, self._frame = store, frame
        self._damaged: set[int] = set()
        self._black: list[int] = []
        self._repeats: dict[int, int] = {}
        """For each row that looks as an earlier one does, that row."""
        self._last: tuple[int, np.ndarray, float] | None = None

    def feed(self, picture: Measured[Gray]) -> bool:
        """Whether it is fit to be compared."""
        row, gray = picture.row, picture.value
        if gray is None or picture.damaged_at is not None:
            self._damaged |= {row, row if picture.damaged_at is None else picture.damaged_at}
            return False
        lines = gray[:: max(len(gray) // 48, 1)].astype(np.int16)
        if lines.max() <= BLACK_LEVEL and gray.max() <= BLACK_LEVEL:
            self._black.append(row)
            return False
        # The change over the slope along a line is about how far the picture has shifted.
        if self._last and abs(lines - self._last[1]).sum() < REPEAT_SHIFT_PX * self._last[2]:
            self._repeats[row] = self._last[0]
        else:
            self._last = row, lines, float(abs(np.diff(lines)).sum())
        return True

    def findings(self) -> Iterator[Finding]:
        if len(rows := np.array(sorted(self._damaged), int)):
            message = (
                f"{self._store.place(rows[0])} cannot be decoded whole, which spoils {name_frames(self._frame, rows)}. "
                "Restore the pictures from their source, or leave those frames out."
            )
            yield Finding("broken-picture", "error", message, self._frame[rows].tolist())
        if len(rows := np.array(self._black, int)):
            message = f"The picture is black at {name_frames(self._frame, rows)}. Leave those frames out."
            yield Finding("black-picture", "error", message, self._frame[rows].tolist())

    def repeats(self, views: Views, rows: Ints, measured: Ints, distance: float) -> Iterator[Finding]:
        """Pictures that stay while the camera moves. `rows` are the views', of which `measured` show some scene."""
        view_of = {row: index for index, row in enumerate(rows.tolist())}
        pairs = [(view_of.get(first, -1), view_of.get(row, -1)) for row, first in self._repeats.items()]
        firsts, again = np.array([pair for pair in pairs if min(pair) >= 0], int).reshape(-1, 2).T
        camera = views.camera(0)
        moved = views.motion_rad(firsts, again, distance) * camera.intrinsics[0] > REPEAT_MOTION * max(camera.size)
        if len(stale := again[np.isin(firsts, firsts[moved & np.isin(again, measured)])]):
            message = (
                f"The picture stays as it was at {name_frames(views.frame, stale)}, though by its "
                "poses the camera moves. The video is frozen or its frames are doubled: leave those frames out."
            )
            yield Finding("repeated-picture", "error", message, views.frame[stale].tolist())
