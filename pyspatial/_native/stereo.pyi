from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from pyspatial.schema import Floats

def lens_project(
    numbers: tuple[str, Sequence[float], Sequence[float]], points: Floats, out: Floats
) -> None: ...
def lens_unproject(
    numbers: tuple[str, Sequence[float], Sequence[float]], pixels: Floats, out: Floats
) -> None: ...
def copy_files(
    sources: list[str], targets: list[str], link: bool, advance: Callable[[int], None]
) -> None: ...
def summarise_pngs(
    paths: list[str], advance: Callable[[int], None]
) -> list[tuple[int, int, int, str | None]]: ...
def encode_frame(samples: NDArray[np.uint8]) -> bytes: ...
