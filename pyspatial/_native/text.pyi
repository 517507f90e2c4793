import numpy as np
from numpy.typing import NDArray

from pyspatial.schema import Floats, Ints

def parse_rows(
    text: NDArray[np.uint8], widths: list[int], unit_digits: int | None
) -> tuple[int, Floats, Ints, Ints]: ...
def parse_timestamps(texts: list[str], unit_digits: int) -> Ints: ...
def format_rows(values: Floats, timestamp_ns: Ints, unit_digits: int, separator: int) -> list[bytes]: ...
