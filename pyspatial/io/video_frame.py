"""A decoded frame as upright pixels."""

from dataclasses import dataclass
from typing import NamedTuple

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter
from numpy.typing import NDArray

from pyspatial import _native
from pyspatial.io.picture import Gray, Size
from pyspatial.schema import Rgb

_LUMA_FIRST = ("gray", "nv12", "yuv420p", "yuv422p", "yuv444p", "yuvj420p", "yuvj422p", "yuvj444p")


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
        size = size or self._size
        # Shrinking by area takes two thirds of the time, but would enlarge in blocks.
        return self._convert(size, "rgb24", "AREA" if 2 * size[0] <= self._size[0] else "BILINEAR")

    def gray(self, size: Size | None = None) -> Gray:
        """Brightness from 0 to 255, shrunk by area."""
        picture, (width, height) = self._picture, self._orientation.turn_size(size or self._size)
        factor, plane = picture.width // width, self._luma_plane()
        if plane is None or factor > 16 or (picture.width, picture.height) != (factor * width, factor * height):
            return self._convert(size or self._size, "gray", "AREA")
        is_full = picture.color_range == ColorRange.JPEG or picture.format.name.startswith(("gray", "yuvj"))
        _native.shrink_luma(plane, (0, 255) if is_full else (16, 235), gray := np.empty((height, width), np.uint8))
        return np.ascontiguousarray(self._orientation.turn(gray))

    def luma(self) -> Gray:
        """Brightness at full size. For 8-bit video it is a view of the decoder's plane, often from 16 to 235."""
        plane = self._luma_plane()
        return self.gray() if plane is None else self._orientation.turn(plane[:, : self._picture.width])

    def _luma_plane(self) -> Gray | None:
        """As it is stored, with its lines' padding."""
        picture, plane = self._picture, self._picture.planes[0]
        size = self._orientation.turn_size((picture.width, picture.height))
        if picture.format.name not in _LUMA_FIRST or size != self._size or plane.line_size < 0:
            return None
        return np.frombuffer(memoryview(plane), np.uint8).reshape(-1, plane.line_size)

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
