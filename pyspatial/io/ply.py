"""Binary PLY files of points, and of the line through them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyspatial.schema import Floats, Rgb

_CHUNK = 1 << 16


def write_ply(
    path: Path,
    offsets: NDArray[np.floating[Any]],
    colours: Rgb | None,
    *,
    origin: Floats,
    resolution: float,
    comments: Sequence[str],
    joined: bool = False,
) -> None:
    """The points `origin + offsets`, as doubles only where floats would be coarser than `resolution`.

    `joined` adds an edge from each point to the next.
    """
    reach = np.abs(origin).max() + max(offsets.max(initial=0), -offsets.min(initial=0))
    number, dtype = ("float", "<f4") if np.spacing(np.float32(reach)) <= resolution else ("double", "<f8")
    header = ["ply", "format binary_little_endian 1.0", *(f"comment {line}" for line in comments)]
    header += [f"element vertex {len(offsets)}", *(f"property {number} {axis}" for axis in "xyz")]
    columns = [(axis, dtype) for axis in "xyz"]
    if colours is not None:
        columns += [(channel, "u1") for channel in ("red", "green", "blue")]
        header += [f"property uchar {channel}" for channel, _ in columns[3:]]
    edges = (np.arange(len(offsets) - 1 if joined else 0)[:, None] + [0, 1]).astype("<i4")
    if joined:
        header += [f"element edge {len(edges)}", "property int vertex1", "property int vertex2"]

    with path.open("wb") as file:
        file.write("\n".join([*header, "end_header", ""]).encode("ascii"))
        for start in range(0, len(offsets), _CHUNK):
            rows = slice(start, start + _CHUNK)
            values = [offsets[rows, axis] + origin[axis : axis + 1] for axis in range(3)]
            file.write(np.rec.fromarrays([*values, *([] if colours is None else colours[rows].T)], columns).data)
        file.write(edges.tobytes())
