"""The pixels of `Image` and `CompressedImage` messages, as image_transport's plugins decode them."""

import io
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyspatial.errors import InputError, reading
from pyspatial.io.pictures import stored_pixels
from pyspatial.schema import Float32s

_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_DEPTH_HEADER_BYTES = 12
_ENCODINGS = {
    **dict.fromkeys(("mono8", "8UC1"), ([0], "u1")),
    **dict.fromkeys(("mono16", "16UC1"), ([0], "u2")),
    **dict.fromkeys(("bgr8", "8UC3"), ([2, 1, 0], "u1")),
    **dict.fromkeys(("bgra8", "8UC4"), ([2, 1, 0, 3], "u1")),
    "rgb8": ([0, 1, 2], "u1"),
    "rgba8": ([0, 1, 2, 3], "u1"),
    "rgb16": ([0, 1, 2], "u2"),
    "bgr16": ([2, 1, 0], "u2"),
    "32FC1": ([0], "f4"),
    **{
        f"bayer_{order}{bits}": ([0], f"u{bits // 8}") for order in ("rggb", "bggr", "gbrg", "grbg") for bits in (8, 16)
    },
    **dict.fromkeys(("yuv422", "uyvy", "yuv422_yuy2", "yuyv"), ([0, 1], "u1")),
}
"""Where red, green, blue and alpha lie in a pixel, and the type of each."""


def encoding(message: Any) -> str:
    """A compressed image's format begins with the encoding that it had, or only names its container."""
    if getattr(message, "format", "") == "png" and message.data[24:26].tolist() == [16, 0]:
        return "16UC1"
    return str(message.encoding if hasattr(message, "encoding") else re.split("[; ]", message.format)[0])


def is_surely_depth(message: Any) -> bool:
    return "compressedDepth" in getattr(message, "format", "") or encoding(message) == "32FC1"


def as_png(message: Any) -> bytes | None:
    """The message's own bytes, if they are a PNG file of its picture."""
    is_file = not hasattr(message, "encoding") and not encoding(message).startswith("bayer")
    return message.data.tobytes() if is_file and message.data[:8].tobytes() == _PNG_SIGNATURE else None


def read_samples(message: Any, place: str) -> NDArray[Any]:
    """(H, W, channels): grey, RGB or RGBA, at the depth that they have."""
    with reading(place, "an image", SyntaxError):
        name, is_raw = encoding(message), hasattr(message, "encoding")
        samples = _unpack(message, place) if is_raw else decompress(message.data, place)
        if not samples.size:
            raise ValueError("it has no pixels")
        if name.startswith("bayer") and samples.shape[2] == 1:
            return _develop(samples, name + "le" * (samples.itemsize == 2))
        if is_raw and samples.shape[2] == 2:
            return _develop(samples, "uyvy422" if name in ("yuv422", "uyvy") else "yuyv422")
        return samples


def read_depth(message: Any, place: str) -> Float32s:
    """In metres. ROS counts whole numbers in millimetres, and 0 is no measurement."""
    if "rvl" in (packing := getattr(message, "format", "")):
        raise InputError(f"{place}: RVL is not supported. Republish the topic as raw or as PNG.", "unsupported")
    if "compressedDepth" in packing:
        stored = decompress(message.data[_DEPTH_HEADER_BYTES:], place)[..., 0]
        if encoding(message) == "32FC1":
            gain, shift = message.data[4:_DEPTH_HEADER_BYTES].view("<f4")
            return np.divide(gain, stored - shift, out=np.zeros(stored.shape, np.float32), where=stored > 0)
    elif (stored := read_samples(message, place)).shape[2] == 1 and stored.itemsize > 1:
        stored = stored[..., 0]
    else:
        raise InputError(f"{place}: {encoding(message)!r} is not depth. Name a 16UC1 or 32FC1 topic.", "unsupported")
    return stored.astype(np.float32, order="C") / np.float32(1 if stored.dtype.kind == "f" else 1000)


def _unpack(image: Any, place: str) -> NDArray[Any]:
    if image.encoding not in _ENCODINGS:
        raise InputError(
            f"{place}: the encoding {image.encoding!r} is not supported. Republish the topic as mono8 or rgb8.",
            "unsupported",
        )
    order, kind = _ENCODINGS[image.encoding]
    dtype = np.dtype(kind).newbyteorder(">" if image.is_bigendian else "<")
    rows = image.data.reshape(image.height, image.step)[:, : image.width * len(order) * dtype.itemsize]
    samples = rows.view(dtype).reshape(image.height, image.width, len(order)).astype(kind, copy=False)
    return samples if order == sorted(order) else samples[:, :, order]


def decompress(data: NDArray[np.uint8], place: str) -> NDArray[Any]:
    from PIL import Image

    with (
        reading(place, "JPEG, PNG or TIFF", Image.DecompressionBombError, SyntaxError),
        Image.open(io.BytesIO(data.data), formats=["JPEG", "PNG", "TIFF"]) as image,
    ):
        return np.atleast_3d(np.asarray(image)) if image.mode == "F" else stored_pixels(image)


def _develop(samples: NDArray[Any], pixel_format: str) -> NDArray[Any]:
    """RGB from a Bayer mosaic or from packed YUV, by FFmpeg."""
    import av

    height, width = samples.shape[:2]
    if width % 2 or height % 2:
        raise ValueError(f"it is {width}×{height}, and {pixel_format} needs even sides")
    frame = av.VideoFrame(width, height, pixel_format)
    rows = np.ascontiguousarray(samples).reshape(height, -1).view(np.uint8)
    frame.planes[0].update(np.pad(rows, ((0, 0), (0, frame.planes[0].line_size - rows.shape[1]))).tobytes())
    return frame.to_ndarray(format="rgb48le" if samples.itemsize == 2 else "rgb24")
