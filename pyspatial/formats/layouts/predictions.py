"""A network's cameras, depth and pictures in one npz, which is told by the names of its arrays.

MegaSaM's are from `cvd_opt/cvd_opt.py` of mega-sam/mega-sam, Depth Anything 3's from `utils/export/npz.py` of
ByteDance-Seed/Depth-Anything-3, and Pi3's from the examples of yyfz/Pi3.
"""

from dataclasses import dataclass
from pathlib import Path

from pyspatial.formats.format import Format
from pyspatial.formats.layouts.beside import PICTURES, only, pictures_by_row
from pyspatial.formats.layouts.matrices import stack_spec
from pyspatial.geometry.conventions import Direction
from pyspatial.io.npy import array_names, array_shape
from pyspatial.model.profile import ColourSpec, DepthSpec, IntrinsicsSpec, Profile

_PICTURE_FOLDERS = ("rgb", "images")


@dataclass(frozen=True)
class _Arrays:
    maker: str
    poses: str
    direction: Direction
    intrinsics: str
    depth: str
    pictures: str
    needs_depth: bool = False
    """Where other tools give these names to poses in the other direction."""

    def find(self, path: Path) -> Path | None:
        if not path.is_dir():
            needed = {self.poses, self.intrinsics, *[self.depth] * self.needs_depth}
            return path if needed <= array_names(path) and self._has_matrices(path) else None
        # The whole export has the pictures, which the small one lacks.
        exports = (path / "exports" / kind / "results.npz" for kind in ("npz", "mini_npz"))
        return next(filter(self.find, exports), None) or only(filter(self.find, path.glob("*.npz")))

    def describe(self, path: Path) -> Profile:
        names, rows = array_names(path), array_shape(path, self.poses)[-3]
        beside = [f"{folder}/{PICTURES}" for folder in _PICTURE_FOLDERS]
        inside = ColourSpec(path=path.name, key=self.pictures)
        return Profile(
            path.parent,
            stack_spec(path, self.poses, self.direction),
            self.maker,
            depth=DepthSpec(path.name, channel=self.depth) if self.depth in names else DepthSpec(),
            intrinsics=IntrinsicsSpec(path=path.name, key=self.intrinsics),
            colour=inside if self.pictures in names else pictures_by_row(path.parent, beside, rows),
        )

    def format(self, *signs: list[str]) -> Format:
        return Format(self.maker, signs, (".npz",), self.find, describe=self.describe, is_loose=True)

    def _has_matrices(self, path: Path) -> bool:
        return len(shape := array_shape(path, self.poses)) > 2 and shape[-2:] in ((3, 4), (4, 4))


FORMATS = (
    _Arrays("megasam", "cam_c2w", "world_from_cam", "intrinsic", "depths", "images").format(
        ["*_sgd_cvd_hr.npz"], ["*_droid.npz"]
    ),
    _Arrays("da3", "extrinsics", "cam_from_world", "intrinsics", "depth", "image", needs_depth=True).format(
        ["exports"], ["results.npz"]
    ),
    _Arrays("pi3", "poses", "world_from_cam", "intrinsics", "depths", "images").format(
        *([folder, "*.npz"] for folder in _PICTURE_FOLDERS)
    ),
)
