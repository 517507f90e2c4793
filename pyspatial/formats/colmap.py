"""The images and cameras of a COLMAP model, as text or binary. Its poses are world-to-camera."""

import os
import posixpath
import struct
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeVar

import numpy as np

from pyspatial.cameras import Cameras
from pyspatial.errors import InputError, reading
from pyspatial.formats import colmap_cameras
from pyspatial.formats.colmap_cameras import MODELS, ColmapCamera
from pyspatial.formats.format import Format
from pyspatial.formats.pose_text import checked_poses, marked_non_trainable, training_remark, write_text
from pyspatial.formats.reconstruction import IMAGES, SMALLER_IMAGES, in_name_order, paths_from_root
from pyspatial.geometry.poses import invert
from pyspatial.io.rows import format_rows
from pyspatial.io.text_lines import bounded_lines
from pyspatial.model.profile import ColourSpec, DepthSpec, MaskSpec, PoseSpec, Profile, matching
from pyspatial.model.trajectory import Trajectory

FILES = ("cameras.txt", "images.txt", "points3D.txt")
_SIGNATURE = "# Written by pyspatial, without points.\n"
_NAMED_FROM_ROOT = "# The names start at the dataset's root."
_DEPTH = "stereo/depth_maps"
_WORKSPACES = ("dense", "dense/0")
_MAX_NAME_BYTES = 4096
_HEAD_LINES = 100
_Entry = TypeVar("_Entry")
MAX_IMAGES = 1_000_000
"""The file has no limit of size, as its points are passed over."""


class _Image(NamedTuple):
    cam_from_world: list[float]
    """qw qx qy qz tx ty tz."""
    camera_id: int
    name: str


def find_images(path: Path) -> Path | None:
    """The list of images in the model at `path`, which is one of its files, its folder or its project."""
    if path.is_file():
        is_part = path.stem in ("images", "cameras", "points3D") and path.suffix in (".txt", ".bin")
        lists = [path.with_stem("images")] if is_part else []
    else:
        # COLMAP itself takes the binary files where both kinds are present.
        folders = [path, path / "sparse", path / "sparse/0"]
        lists = [folder / name for folder in folders for name in ("images.bin", "images.txt")]
    return next((images for images in lists if images.is_file()), None)


def describe(images: Path) -> Profile:
    root = _project(images)
    poses = PoseSpec(images.relative_to(root).as_posix(), format="colmap")
    colour = ColourSpec(folder=[IMAGES, *SMALLER_IMAGES, f"../{IMAGES}", f"../../{IMAGES}", "."])
    # Its geometric maps are the photometric ones after a second, filtered pass.
    kinds = [kind for kind in ("geometric", "photometric") if matching(root / _DEPTH / f"**/*.{kind}.bin")]
    depth = DepthSpec(folder=_DEPTH, name=f"{{image}}.{kinds[0]}.bin") if kinds else DepthSpec()
    masks = MaskSpec(folder="masks", name="{image}.png", moving="zero")
    return Profile(root, poses, "colmap", depth=depth, colour=colour, masks=masks)


def find_dense(project: Path) -> Path | None:
    """The undistorted model in a project's dense workspace, once that has depth."""
    done = (project / name for name in _WORKSPACES if next((project / name / _DEPTH).rglob("*.bin"), None))
    return next(filter(None, map(find_images, done)), None)


def read_colmap(path: Path) -> Trajectory:
    """In the file's order. Without a list of cameras beside the images, only poses and names are known."""
    images_path = find_images(path) or (path / "images.txt" if path.is_dir() else path)
    cameras_path, binary = images_path.with_stem("cameras"), images_path.suffix == ".bin"
    comments: list[str] = []
    with reading(images_path, "COLMAP's images", struct.error):
        images = _at_most(_binary_images(images_path) if binary else _text_images(images_path, comments))
    if not images:
        raise InputError(f"{images_path}: lists no image. Choose a model with registered images.", "no-poses")
    cameras = Cameras()
    if cameras_path.exists():
        with reading(cameras_path, "COLMAP's cameras", struct.error):
            listed = dict(_at_most(_binary_cameras(cameras_path) if binary else _text_cameras(cameras_path)))
            if stray := next((image for image in images if image.camera_id not in listed), None):
                raise ValueError(f"camera {stray.camera_id}, which took {stray.name}, is not listed")
            cameras = colmap_cameras.per_frame(listed, [image.camera_id for image in images])
    stored = np.array([image.cam_from_world for image in images])[:, [4, 5, 6, 1, 2, 3, 0]]
    from_root = _NAMED_FROM_ROOT in comments or all(image.name.startswith(f"{IMAGES}/") for image in images)
    beside = (_project(images_path) / images[0].name).is_file()
    return Trajectory(
        invert(checked_poses(stored, lambda row: f"{images_path}: image {images[row].name}")),
        np.arange(len(images)),
        image=[image.name for image in images],
        non_trainable=marked_non_trainable(comments),
        cameras=cameras,
        image_folder="" if from_root or beside else IMAGES,
    )


def write_colmap(trajectory: Trajectory, folder: Path) -> None:
    """A text model without points. Its names start in `images/` if the pictures all lie there."""
    if odd := next((repr(name) for name in trajectory.image or () if not (name.strip() and name.isprintable())), None):
        raise InputError(f"The image name {odd} cannot stand on a line of text. Rename it.", "bad-name")
    names = list(map(posixpath.normpath, paths_from_root(trajectory)))
    in_images = trajectory.image_folder != "" and all(name.startswith(f"{IMAGES}/") for name in names)
    names = [name.removeprefix(f"{IMAGES}/") for name in names] if in_images else names
    cameras, camera_ids = colmap_cameras.distinct(trajectory)
    camera_lines = (
        f"{number} {model} {width} {height} {' '.join(map(repr, params))}\n".encode()
        for number, (model, width, height, params) in enumerate(cameras, 1)
    )
    stored = invert(trajectory.world_from_cam)[:, [6, 3, 4, 5, 0, 1, 2]]
    poses = (line for block in format_rows(stored, np.arange(1, len(names) + 1)) for line in block.splitlines())
    image_lines = (
        b"%b %d %b\n\n" % (pose, camera_id, name.encode())
        for pose, camera_id, name in zip(poses, camera_ids, names, strict=True)
    )
    head = _SIGNATURE + training_remark(trajectory)
    write_text(folder / "cameras.txt", head + "# CAMERA_ID MODEL WIDTH HEIGHT PARAMS[]\n", camera_lines)
    columns = "# IMAGE_ID QW QX QY QZ TX TY TZ CAMERA_ID NAME\n" + ("" if in_images else f"{_NAMED_FROM_ROOT}\n")
    write_text(folder / "images.txt", head + columns, image_lines)
    write_text(folder / "points3D.txt", head, [])


def _project(images: Path) -> Path:
    """The folder that holds `sparse/` and `images/`."""
    return next((folder.parent for folder in images.parents[:2] if folder.name == "sparse"), images.parent)


def _at_most(entries: Iterator[_Entry]) -> list[_Entry]:
    if len(listed := list(islice(entries, MAX_IMAGES + 1))) > MAX_IMAGES:
        raise ValueError(f"it is past the limit of {MAX_IMAGES:,} entries")
    return listed


def _text_lines(path: Path, comments: list[str]) -> Iterator[tuple[int, str]]:
    with path.open(encoding="utf-8-sig") as file:
        for number, line in enumerate(map(str.strip, bounded_lines(file)), 1):
            if line.startswith("#"):
                comments += [line[:_MAX_NAME_BYTES]] if number <= _HEAD_LINES else []
            elif line:
                yield number, line


def _text_images(path: Path, comments: list[str]) -> Iterator[_Image]:
    # Editors drop an image's line of points when it is empty, so that line is told by its content.
    points_may_follow = False
    for number, line in _text_lines(path, comments):
        fields = line.split(maxsplit=9)
        if points_may_follow and _lists_points(fields):
            points_may_follow = False
            continue
        try:
            _, *pose, camera_id, name = fields
            if len(pose) != 7:
                raise ValueError
            yield _Image([float(value) for value in pose], _whole(camera_id), name.strip('"'))
        except ValueError:
            raise ValueError(f"line {number} is not `ID QW QX QY QZ TX TY TZ CAMERA_ID NAME` between spaces") from None
        points_may_follow = True


def _lists_points(fields: list[str]) -> bool:
    """Points come as `X Y POINT3D_ID`, so there are 3, 6, 9, or 12 fields and more; an image has 10."""
    shown = fields[:9] + (fields[9].split(maxsplit=3)[:3] if len(fields) > 9 else [])
    try:
        return len(shown) % 3 == 0 and all(point_id.is_integer() for point_id in list(map(float, shown))[2::3])
    except ValueError:
        return False


def _text_cameras(path: Path) -> Iterator[tuple[int, ColmapCamera]]:
    for number, line in _text_lines(path, []):
        try:
            camera_id, model, width, height, *params = line.split()
            yield (
                _whole(camera_id),
                ColmapCamera(model.upper(), _whole(width), _whole(height), list(map(float, params))),
            )
        except ValueError:
            raise ValueError(f"line {number} is not `ID MODEL WIDTH HEIGHT PARAMS...` between spaces") from None


def _whole(text: str) -> int:
    if not ((number := float(text)).is_integer() and 0 <= number < 2**32):
        raise ValueError(text)
    return int(number)


def _binary_images(path: Path) -> Iterator[_Image]:
    size = path.stat().st_size
    with path.open("rb") as file:
        for _ in range(*_unpack(file, "<Q")):
            _, *pose, camera_id = _unpack(file, "<I7dI")
            name = bytearray()
            while (letter := _unpack(file, "c")[0]) != b"\0":
                if len(name := name + letter) > _MAX_NAME_BYTES:
                    raise ValueError("an image's name has no end")
            points_bytes = 24 * _unpack(file, "<Q")[0]
            if file.tell() + points_bytes > size:
                raise ValueError("it is cut short")
            file.seek(points_bytes, os.SEEK_CUR)
            yield _Image(pose, camera_id, name.decode())


def _binary_cameras(path: Path) -> Iterator[tuple[int, ColmapCamera]]:
    with path.open("rb") as file:
        for _ in range(*_unpack(file, "<Q")):
            camera_id, model_id, width, height = _unpack(file, "<IIQQ")
            if model_id >= len(MODELS) or max(width, height) >= 2**32:
                raise ValueError(f"camera {camera_id} has model {model_id} and size {width}×{height}")
            model, names = list(MODELS.items())[model_id]
            yield camera_id, ColmapCamera(model, width, height, list(_unpack(file, f"<{len(names.split())}d")))


def _unpack(file: BinaryIO, layout: str) -> tuple[Any, ...]:
    if len(data := file.read(size := struct.calcsize(layout))) < size:
        raise ValueError("it is cut short")
    return struct.unpack(layout, data)


FORMAT = Format(
    "colmap",
    [[f"{folder}images.{suffix}"] for folder in ("", "sparse/", "sparse/0/") for suffix in ("bin", "txt")],
    (".txt", ".bin"),
    find_images,
    read=lambda source: in_name_order(read_colmap(source.path)),
    describe=describe,
)
DENSE = Format("colmap_dense", [[f"{name}/{_DEPTH}"] for name in _WORKSPACES], find=find_dense, describe=describe)
