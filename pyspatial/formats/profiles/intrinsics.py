"""A profile's cameras: given in it, in a file, in each pose's record, or by the poses' own format."""

import math
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pyspatial.cameras import COEFFICIENTS, Cameras
from pyspatial.errors import DataError, InputError, PyspatialError
from pyspatial.formats.profiles.poses import pose_files
from pyspatial.geometry.pinhole import is_centred, matrix_intrinsics, require_fractions
from pyspatial.io.json_file import read_json
from pyspatial.io.pictures import PictureFiles, Size
from pyspatial.io.pose_arrays import Record, as_list, field_numbers, field_value, read_numbers, spelled_out
from pyspatial.model.profile import IntrinsicsSpec, Profile
from pyspatial.schema import Floats

_CUT_TO_MULTIPLE = 8


def read_cameras(
    profile: Profile, spec: IntrinsicsSpec, poses: int, records: list[Record] | None, own: Cameras
) -> tuple[Cameras, Floats]:
    """A camera for each pose, and −1 for each axis whose focal length was stored negative.

    What `spec` says takes the place of what the poses' format says in `own`.
    """
    source, raster = profile.root, None
    if spec.field and records:
        is_matrix = np.array(spelled_out(field_value(records[0], spec.field)), object).size == 9
        values = field_numbers(source := pose_files(profile)[0], records, spec.field, 9 if is_matrix else 4)
        values = matrix_intrinsics(values.reshape(-1, 3, 3)) if is_matrix else values
    elif paths := profile.find(spec.path):
        values, raster = read_intrinsics(source := paths[0], spec.key)
    elif spec.values:
        values = np.array([spec.values], np.float64)
    elif own.intrinsics is None:
        return own, np.ones(3)
    else:
        return _corrected(own, spec, np.ones(2)), np.ones(3)
    signs = np.sign(values[0, :2])
    if len(values) not in (1, poses) or not (np.isfinite(values).all() and (values[:, :2] * signs > 0).all()):
        raise DataError(
            f"{source}: expected finite intrinsics with focal lengths of one sign, once or for each of the "
            f"{poses:,} poses. Correct them, or give --intrinsics fx,fy,cx,cy.",
            "bad-intrinsics",
        )
    stated = spec.raster or raster or _usual_raster(profile, spec, values)
    sizes = np.full((poses, 2), stated, np.int64) if stated else None
    cameras = replace(own, intrinsics=np.broadcast_to(values, (poses, 4)), size=sizes, fractions=spec.fractions)
    if spec.fractions:
        require_fractions(values, source)
        cameras = cameras if own.size is None else cameras.resized(own.size)
    return _corrected(cameras, spec, signs), np.append(signs, 1.0)


def _usual_raster(profile: Profile, spec: IntrinsicsSpec, values: Floats) -> list[int] | None:
    """Frames are often resized and their calibration left as it was, and then its principal point shows it."""
    if spec.usual_raster is None or not is_centred(values, spec.usual_raster):
        return None
    paths = (spec is profile.intrinsics and profile.find(profile.depth.path)) or profile.find(profile.colour.path)
    with suppress(PyspatialError):  # Whoever reads the frames says what is wrong with them.
        if paths and not is_centred(values, PictureFiles(list(map(str, paths))).size):
            return spec.usual_raster
    return None


def depth_cameras(cameras: Cameras, profile: Profile, size: Size, picture_size: Size | None) -> Cameras:
    """On the raster of depth maps of this size."""
    spec, resized = profile.intrinsics, cameras.resized(_whole_view(profile, size, picture_size))
    if resized.intrinsics is None:
        return resized
    intrinsics = resized.intrinsics * spec.scale * np.tile([1, spec.aspect_scale], 2)
    return replace(resized, intrinsics=intrinsics, size=np.full((len(intrinsics), 2), size, np.int64))


def calibrated_size(profile: Profile, depth_size: Size, picture_size: Size | None) -> Size:
    """The raster that intrinsics are for, where only the depth maps show it."""
    spec, (width, height) = profile.intrinsics, _whole_view(profile, depth_size, picture_size)
    return round(width / spec.scale), round(height / spec.scale / spec.aspect_scale)


def _whole_view(profile: Profile, depth_size: Size, picture_size: Size | None) -> Size:
    """The depth's raster before its right and bottom edges were cut off, if they were."""
    if profile.depth.resized_area is None or picture_size is None:
        return depth_size
    factor = math.sqrt(profile.depth.resized_area / math.prod(picture_size))
    width, height = (int(side * factor) for side in picture_size)
    is_cut = depth_size == (width - width % _CUT_TO_MULTIPLE, height - height % _CUT_TO_MULTIPLE)
    return (width, height) if is_cut else depth_size


def _corrected(cameras: Cameras, spec: IntrinsicsSpec, signs: Floats) -> Cameras:
    assert cameras.intrinsics is not None
    factors = np.append(signs * spec.focal_scale * [1, spec.fy_scale], [1, 1])
    cameras = replace(cameras, intrinsics=cameras.intrinsics * factors + [0, 0, *(spec.centre_shift or (0, 0))])
    if spec.distortion is None:
        return cameras
    coefficients = np.zeros((len(np.asarray(cameras.intrinsics)), len(COEFFICIENTS[spec.model])))
    coefficients[:, : len(spec.distortion)] = spec.distortion
    return replace(cameras, model=spec.model, distortion=coefficients)


def read_intrinsics(path: Path, key: str | None = None) -> tuple[Floats, tuple[int, int] | None]:
    """Rows of `fx fy cx cy`, and the raster if the file names it."""
    if path.suffix.lower() == ".json" and key is None:
        try:
            return _from_json(read_json(path))
        except (AttributeError, KeyError, TypeError, IndexError):
            values = np.empty(0)
    else:
        values = read_numbers(path, key).values
    if list(values.shape[-2:]) in ([3, 3], [4, 4]) and values.size and (values[..., 1, 0] == 0).all():
        return matrix_intrinsics(values).reshape(-1, 4), None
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


def with_fitting_color_camera(profile: Profile) -> Profile:
    """Without the colour's calibration, if the depth's intrinsics show that it is another device's."""
    color, values = profile.colour, profile.intrinsics.values
    if color.calibrated_with is None:
        return profile
    with suppress(PyspatialError):  # Reading the dataset says what is wrong with the file.
        values = next((read_intrinsics(path)[0][0].tolist() for path in profile.find(profile.intrinsics.path)), values)
    if values is None:
        return profile
    if not np.allclose(values, color.calibrated_with):
        color = replace(color, intrinsics=None, color_from_depth=None)
    return replace(profile, colour=replace(color, calibrated_with=None))
