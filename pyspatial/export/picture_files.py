"""Writing pictures and masks. Each call releases the GIL while it encodes."""

import shutil
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from pyspatial import _native
from pyspatial.io.picture import Picture, Size
from pyspatial.io.pictures import PictureFile, opened_picture
from pyspatial.schema import Bools, Rgb

JPEG_QUALITY = 95
_SUFFIXES = {"JPEG": ".jpg", "PNG": ".png"}


def copy_picture(picture: Picture, size: Size, stem: Path) -> Path | None:
    """Copy a picture if it is an RGB JPEG or PNG of this size, and raise if it is damaged.

    Loaders trip over grey, alpha and palettes, and some turn a picture by its EXIF tag, away from its camera.
    """
    if not isinstance(picture, PictureFile):
        return None
    with opened_picture(picture.path) as image:
        if (image.mode, image.size) != ("RGB", size) or image.format not in _SUFFIXES:
            return None
        if "exif" in image.info and image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
            return None
        # A PNG has checksums. A JPEG must be decoded, which is quickest at an eighth of its size.
        if image.draft("L", (1, 1)):
            image.load()
        else:
            image.verify()
    return Path(shutil.copyfile(picture.path, stem.with_suffix(_SUFFIXES[image.format])))


def write_picture(rgb: Rgb, stem: Path, png: bool) -> Path:
    if png:
        _native.write_frame(np.ascontiguousarray(rgb)[..., None], str(path := stem.with_suffix(".png")))
    else:
        Image.fromarray(rgb).save(path := stem.with_suffix(".jpg"), quality=JPEG_QUALITY)
    return path


def write_mask(is_white: Bools, path: Path) -> None:
    _native.write_frame((is_white * np.uint8(255))[..., None, None], str(path))
