"""A folder of warped cases: colour, the mask of holes and depth for each, and an index."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyspatial.io.json_file import json_bytes
from pyspatial.io.video_writer import video_writer
from pyspatial.schema import Float32s, Rgb

FORMAT_VERSION = 1
INDEX, DEPTH, COLOUR, HOLES = "warps.json", "depth.npy", "colour", "holes"
LAYOUT = (INDEX, f"*/{DEPTH}", *(f"*/{kind}{end}" for kind in (COLOUR, HOLES) for end in (".mp4", "/*.png")))
_PICTURE = "{:05d}.png"


@contextmanager
def warp_writer(
    folder: Path, frames: int, size: tuple[int, int], fps: float, pictures: bool
) -> Iterator[Callable[[Rgb, Float32s], float]]:
    """Give `write(rgb, depth)`, which adds a frame and returns its share of holes."""
    folder.mkdir(parents=True)
    with ExitStack() as stack:
        if pictures:
            add_colour, add_holes = _picture_writer(folder / COLOUR), _picture_writer(folder / HOLES)
        else:
            add_colour = stack.enter_context(video_writer(folder / f"{COLOUR}.mp4", size, fps, crf=14))
            add_holes = stack.enter_context(video_writer(folder / f"{HOLES}.mp4", size, fps, crf=0, preset="ultrafast"))
        depths = stack.enter_context((folder / DEPTH).open("wb"))
        header = {"descr": "<f2", "fortran_order": False, "shape": (frames, size[1], size[0])}
        np.lib.format.write_array_header_1_0(depths, header)

        def write(rgb: Rgb, depth: Float32s) -> float:
            holes = np.isnan(depth).view(np.uint8) * np.uint8(255)
            add_colour(rgb)
            add_holes(holes)
            depths.write(np.minimum(depth, np.finfo(np.float16).max).astype("<f2").data)
            return int(np.count_nonzero(holes)) / holes.size

        yield write


def write_index(root: Path, cases: list[dict[str, Any]], pictures: bool) -> None:
    (root / INDEX).write_bytes(json_bytes({"format_version": FORMAT_VERSION, "pictures": pictures, "cases": cases}))


def _picture_writer(folder: Path) -> Callable[[NDArray[np.uint8]], None]:
    from PIL import Image

    folder.mkdir()
    frames = count()
    return lambda pixels: Image.fromarray(pixels).save(folder / _PICTURE.format(next(frames)), compress_level=1)
