"""A sequence of CO3D, as `co3d/dataset/data_types.py` of facebookresearch/co3d has it.

Its cameras are PyTorch3D's, in the category's `frame_annotations.jgz`. Its masks mark the object, and are not read.
"""

import gzip
import zlib
from collections import defaultdict
from functools import lru_cache
from pathlib import Path

import msgspec
import numpy as np

from pyspatial.cameras import Cameras
from pyspatial.errors import DataError, InputError, reading
from pyspatial.formats.format import Format
from pyspatial.geometry.conventions import PoseConvention, StoredPoses
from pyspatial.geometry.pinhole import CENTRE_TO_CORNER
from pyspatial.io.depth_maps import HALF_BITS
from pyspatial.io.json_file import MAX_JSON_BYTES
from pyspatial.model.profile import ColourSpec, DepthSpec, PoseSpec, Profile
from pyspatial.model.rig import DEPTH
from pyspatial.model.trajectory import Trajectory
from pyspatial.reads import file_status
from pyspatial.schema import NS_PER_S

_ANNOTATIONS = "frame_annotations.jgz"
_PYTORCH3D = PoseConvention("cam_from_world", "cam_from_world", camera_axes="left up forward")
_Vector = tuple[float, float, float]


class _File(msgspec.Struct):
    path: str
    size: tuple[int, int] = (0, 0)
    """Height and width."""
    scale_adjustment: float = 1.0

    @property
    def name(self) -> str:
        """Without the category and the sequence."""
        return self.path.split("/", 2)[-1]


class _Viewpoint(msgspec.Struct):
    R: tuple[_Vector, _Vector, _Vector]
    T: _Vector
    focal_length: tuple[float, float]
    principal_point: tuple[float, float]
    intrinsics_format: str = "ndc_norm_image_bounds"


class _Frame(msgspec.Struct):
    sequence_name: str
    frame_number: int
    frame_timestamp: float
    image: _File
    depth: _File | None = None
    viewpoint: _Viewpoint | None = None


def find_sequence(folder: Path) -> Path | None:
    return folder if (folder.absolute().parent / _ANNOTATIONS).is_file() else None


def read_co3d(folder: Path) -> Trajectory:
    frames = _frames(folder)
    views = [frame.viewpoint for frame in frames if frame.viewpoint]
    size = np.array([frame.image.size[::-1] for frame in frames])
    # The shorter side spans −1 to 1, or in the older form each side does. x points left, and y up.
    is_isotropic = np.array([view.intrinsics_format == "ndc_isotropic" for view in views])[:, None]
    unit_px = np.where(is_isotropic, size.min(axis=1, keepdims=True), size) / 2
    focal, centre = np.array([[view.focal_length, view.principal_point] for view in views]).swapaxes(0, 1) * unit_px
    stored = StoredPoses(
        np.array([view.R for view in views]).transpose(0, 2, 1),
        np.array([view.T for view in views]),
        np.array([frame.frame_number for frame in frames]),
        place=lambda row: f"{folder}: frame {frames[row].frame_number}",
    )
    times_s = np.array([frame.frame_timestamp for frame in frames])
    return Trajectory(
        _PYTORCH3D.to_world_from_cam(stored),
        stored.frame,
        np.rint(times_s * NS_PER_S).astype(np.int64) if (np.diff(times_s) > 0).all() else None,
        [frame.image.name for frame in frames],
        Cameras(np.hstack([focal, size / 2 - centre]) - CENTRE_TO_CORNER, size),
        files={DEPTH: [frame.depth.name if frame.depth else None for frame in frames]},
    )


def describe(folder: Path) -> Profile:
    factors = {frame.depth.scale_adjustment for frame in _frames(folder) if frame.depth and frame.depth.path} or {1.0}
    if len(factors) > 1 or min(factors) <= 0:
        raise DataError(f"{folder}: expected one positive `scale_adjustment` for all its depth. Restore it.", "schema")
    depth = DepthSpec(folder=".", channel=HALF_BITS, scale=1 / min(factors))
    return Profile(folder, PoseSpec(".", format="co3d"), "co3d", depth=depth, colour=ColourSpec(folder="."))


def _frames(folder: Path) -> list[_Frame]:
    path = folder.absolute().parent / _ANNOTATIONS
    if not (frames := _by_sequence(path, file_status(path)).get(folder.absolute().name)):
        raise InputError(f"{path}: has no camera of the sequence {folder.name}. Restore it.", "no-poses")
    return frames


@lru_cache(1)
def _by_sequence(path: Path, status: object) -> dict[str, list[_Frame]]:
    """A category has hundreds of sequences, and a run reads them one after the other."""
    sequences = defaultdict[str, list[_Frame]](list)
    with reading(path, "CO3D's annotations", msgspec.MsgspecError, zlib.error), gzip.open(path) as file:
        if len(text := file.read(MAX_JSON_BYTES + 1)) > MAX_JSON_BYTES:
            raise ValueError("it is past the 1 GiB limit for JSON")
        for frame in sorted(msgspec.json.decode(text, type=list[_Frame]), key=lambda frame: frame.frame_number):
            sequences[frame.sequence_name] += [frame] if frame.viewpoint else []
    return sequences


FORMAT = Format(
    "co3d",
    [["images"]],
    find=find_sequence,
    is_derived=True,
    read=lambda source: read_co3d(source.path),
    describe=describe,
)
