from collections.abc import Callable
from typing import TypeAlias

from pyspatial.schema import Float32s, Floats, Ints, Rgb

_CaseArrays: TypeAlias = tuple[bytes, Ints, Floats, Floats | None]

def transforms_json(case: _CaseArrays) -> bytes: ...
def read_printed_transforms(text: bytes) -> tuple[int, Ints, Floats] | None: ...
def store_transforms(files: list[tuple[str, _CaseArrays]], write: bool) -> list[bool]: ...
def plucker_rays(
    world_from_cam: Floats, intrinsics: Floats, out: Float32s, advance: Callable[[int], None]
) -> None: ...
def warp_views(
    rgb: Rgb,
    depth: Float32s,
    intrinsics: list[float],
    target_from_source: Floats,
    target_intrinsics: Floats,
    out_rgb: Rgb,
    out_depth: Float32s,
) -> None: ...
def resample_depth(depth: Float32s, out: Float32s) -> None: ...
def thread_count() -> int: ...
