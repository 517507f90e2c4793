"""A decoded frame as upright pixels."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import av
import numpy as np
from av.video.plane import VideoPlane
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter
from numpy.typing import NDArray

from pyspatial import _native
from pyspatial.io.picture import Gray, Size
from pyspatial.schema import Rgb

_THREE_PLANES = ("yuv420p", "yuv422p", "yuv444p", "yuvj420p", "yuvj422p", "yuvj444p")
_LUMA_FIRST = ("gray", "nv12", *_THREE_PLANES)
_LUMA_WEIGHTS = {1: (0.2126, 0.0722), **dict.fromkeys((2, 5, 6), (0.299, 0.114))}
"""Of red and blue, by H.273's number for the matrix: BT.709, and BT.601 where it is stated or nothing is."""


class Orientation(NamedTuple):
    """How a stored frame is turned upright, as every player and frame extractor turns a phone's."""

    transposed: bool = False
    row_step: int = 1
    column_step: int = 1

    @classmethod
    def of(cls, frame: av.VideoFrame) -> "Orientation":
        if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
            return cls()
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        transposed = abs(b) > abs(a)
        down, right = (b, c) if transposed else (d, a)
        return cls(transposed, -1 if down < 0 else 1, -1 if right < 0 else 1)

    def turn_size(self, size: Size) -> Size:
        return size[::-1] if self.transposed else size

    def turn(self, pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
        return (pixels.swapaxes(0, 1) if self.transposed else pixels)[:: self.row_step, :: self.column_step]


@dataclass(frozen=True, slots=True)
class Frame:
    """One decoded frame, to be had in colour and in grey. Use it on the thread that it came on."""

    row: int
    _picture: av.VideoFrame
    _size: Size
    _orientation: Orientation
    _scalers: dict[object, VideoReformatter]

    def rgb(self, size: Size | None = None) -> Rgb:
        size, picture = size or self._size, self._picture
        if size == self._size:
            return self._convert(size, "rgb24", "BILINEAR")
        # Scaled straight to packed RGB, a frame comes out two levels too dark. To planes it does not.
        if size[0] > self._size[0] or size[1] > self._size[1]:
            return self._convert(size, "gbrp", "BILINEAR")
        weights = _LUMA_WEIGHTS.get(picture.colorspace)
        if picture.format.name not in _THREE_PLANES or weights is None or self._luma_plane() is None:
            return self._convert(size, "gbrp", "AREA")
        rgb = np.empty((*self._orientation.turn_size(size)[::-1], 3), np.uint8)
        planes = [(_lines(plane), plane.width) for plane in picture.planes]
        _native.shrink_to_rgb(planes, _rgb_from_yuv(*weights, self._is_full_range), rgb)
        return np.ascontiguousarray(self._orientation.turn(rgb))

    def gray(self, size: Size | None = None) -> Gray:
        """Brightness from 0 to 255, shrunk by area."""
        picture, (width, height) = self._picture, self._orientation.turn_size(size or self._size)
        factor, plane = picture.width // width, self._luma_plane()
        if plane is None or factor > 16 or (picture.width, picture.height) != (factor * width, factor * height):
            return self._convert(size or self._size, "gray", "AREA")
        gray = np.empty((height, width), np.uint8)
        _native.shrink_luma(plane, (0, 255) if self._is_full_range else (16, 235), gray)
        return np.ascontiguousarray(self._orientation.turn(gray))

    def luma(self) -> Gray:
        """Brightness at full size. For 8-bit video it is a view of the decoder's plane, often from 16 to 235."""
        plane = self._luma_plane()
        return self.gray() if plane is None else self._orientation.turn(plane[:, : self._picture.width])

    @property
    def _is_full_range(self) -> bool:
        return self._picture.color_range == ColorRange.JPEG or self._picture.format.name.startswith(("gray", "yuvj"))

    def _luma_plane(self) -> Gray | None:
        """As it is stored, with its lines' padding."""
        picture, plane = self._picture, self._picture.planes[0]
        size = self._orientation.turn_size((picture.width, picture.height))
        if picture.format.name not in _LUMA_FIRST or size != self._size or plane.line_size < 0:
            return None
        return _lines(plane)

    def _convert(self, size: Size, pixel_format: str, interpolation: str) -> NDArray[np.uint8]:
        orientation = self._orientation
        scaler = self._scalers.setdefault((size, pixel_format), VideoReformatter())
        converted = scaler.reformat(
            self._picture,
            *orientation.turn_size(size),
            pixel_format,
            interpolation=interpolation,
            # Grey from any other matrix would be worked out through RGB, and not taken from the luma plane.
            src_colorspace=Colorspace.ITU601 if pixel_format == "gray" else None,
            dst_colorspace=Colorspace.ITU601 if pixel_format == "gray" else None,
            dst_color_range=ColorRange.JPEG,
            threads=1,
        )
        return np.ascontiguousarray(orientation.turn(np.asarray(converted.to_ndarray(), np.uint8)))


def _lines(plane: VideoPlane) -> Gray:
    return np.frombuffer(memoryview(plane), np.uint8).reshape(-1, plane.line_size)


@cache
def _rgb_from_yuv(red: float, blue: float, is_full_range: bool) -> list[list[float]]:
    """3×4, for the stored levels and a 1."""
    luma = np.array([red, 1 - red - blue, blue])
    yuv_from_rgb = np.array([luma, ([0, 0, 1] - luma) / (2 - 2 * blue), ([1, 0, 0] - luma) / (2 - 2 * red)])
    spans, black = ([255, 255, 255], 0) if is_full_range else ([219, 224, 224], 16)
    linear = np.linalg.inv(yuv_from_rgb) * 255 / spans
    return list(np.column_stack([linear, -linear @ [black, 128, 128]]).tolist())
