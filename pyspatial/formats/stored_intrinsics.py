"""A profile's intrinsics: given in it, in a file, or in each pose's record."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pyspatial.errors import DataError, InputError
from pyspatial.formats.stored_poses import pose_files
from pyspatial.geometry.pinhole import intrinsics_from_fractions, resize_intrinsics
from pyspatial.io.json_file import read_json
from pyspatial.io.pose_arrays import Record, as_list, field_numbers, read_numbers
from pyspatial.model.profile import IntrinsicsSpec, Profile
from pyspatial.schema import Floats


@dataclass(frozen=True)
class StoredIntrinsics:
    spec: IntrinsicsSpec
    values: Floats
    """(N, 4), one for each pose, with positive focal lengths."""
    axis_signs: Floats
    """−1 for an axis whose focal length was stored negative."""
    raster: tuple[int, int] | None

    def for_depth(self, size: tuple[int, int]) -> Floats:
        """In the pixels of depth maps of this width and height."""
        return self.for_pictures(size) * self.spec.scale * np.tile([1, self.spec.aspect_scale], 2)

    def for_pictures(self, size: tuple[int, int]) -> Floats:
        if self.spec.fractions:
            return intrinsics_from_fractions(self.values, size)
        return resize_intrinsics(self.values, np.divide(size, self.raster)) if self.raster else self.values


def read_stored_intrinsics(profile: Profile, poses: int, records: list[Record] | None) -> StoredIntrinsics | None:
    spec, source, raster = profile.intrinsics, profile.root, None
    if spec.field and records:
        values = field_numbers(source := pose_files(profile)[0], records, spec.field, 4)
    elif paths := profile.find(spec.path):
        values, raster = _read_file(source := paths[0])
    elif spec.values:
        values = np.array([spec.values], np.float64)
    else:
        return None
    signs = np.sign(values[0, :2])
    if len(values) not in (1, poses) or not (np.isfinite(values).all() and (values[:, :2] * signs > 0).all()):
        raise DataError(
            f"{source}: expected finite intrinsics with focal lengths of one sign, once or for each of the "
            f"{poses:,} poses. Mend them, or give --intrinsics fx,fy,cx,cy.",
            "bad-intrinsics",
        )
    values = np.broadcast_to(values * np.append(signs * spec.focal_scale, [1, 1]), (poses, 4))
    stated = (spec.raster[0], spec.raster[1]) if spec.raster else raster
    return StoredIntrinsics(spec, values, np.append(signs, 1.0), stated)


def _read_file(path: Path) -> tuple[Floats, tuple[int, int] | None]:
    """Rows of `fx fy cx cy`, and the raster if the file names it."""
    if path.suffix.lower() == ".json":
        try:
            return _from_json(read_json(path))
        except (AttributeError, KeyError, TypeError, IndexError):
            values = np.empty(0)
    else:
        values = read_numbers(path).values
    if list(values.shape[-2:]) in ([3, 3], [4, 4]) and (values[..., 1, 0] == 0).all():
        return values[..., [0, 1, 0, 1], [0, 1, 2, 2]].reshape(-1, 4), None
    if values.shape[-1:] == (4,) and values.size:
        return values.reshape(-1, 4), None
    raise InputError(f"{path}: holds neither a camera matrix nor fx, fy, cx and cy. Give --intrinsics fx,fy,cx,cy.")


def _from_json(document: Any) -> tuple[Floats, tuple[int, int] | None]:
    camera = document.get("camera", document)
    # Open3D stores the matrix column by column.
    values = [camera["intrinsic_matrix"][i] for i in (0, 4, 6, 7)] if "intrinsic_matrix" in camera else as_list(camera)
    if len(values) != 4 or not all(isinstance(value, int | float) for value in values):
        raise TypeError
    width, height = camera.get("width", camera.get("w")), camera.get("height", camera.get("h"))
    return np.array([values], np.float64), (round(width), round(height)) if width and height else None
