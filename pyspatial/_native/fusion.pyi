from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from pyspatial._native import DepthMaps
from pyspatial.schema import Float32s, Poses, Rgb

class Volume:
    def __init__(self, voxel: float, far: float, max_voxels: int) -> None: ...
    def add(
        self,
        maps: DepthMaps,
        world_from_cam: Poses,
        first: int,
        pictures: Sequence[Rgb | None],
        advance: Callable[[int], None],
    ) -> list[tuple[int, str]]: ...
    def take_cloud(self) -> Cloud: ...

class Cloud:
    def __len__(self) -> int: ...
    def drop_ghosts(
        self, maps: DepthMaps, world_from_cam: Poses, witnesses: list[int], far: float, advance: Callable[[int], None]
    ) -> None: ...
    def copy_to(self, positions: Float32s, colours: Rgb, first_map: NDArray[np.uint32]) -> None: ...
    def render(
        self,
        intrinsics: Sequence[float],
        world_from_cam: Sequence[float],
        far: float,
        last_map: int,
        background: tuple[int, int, int],
        out: Rgb,
    ) -> None: ...
