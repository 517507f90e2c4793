"""H.264 files that are the same bytes on every run, and the same colours in every reader."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from pyspatial.io.picture import Size
from pyspatial.schema import Rgb


@contextmanager
def video_writer(
    path: Path, size: Size, fps: float, *, crf: int = 18, preset: str = "veryfast", comment: str = ""
) -> Iterator[Callable[[Rgb], None]]:
    """Give `write(pixels)`, which adds an RGB or grey frame. `crf` 0 loses nothing but colour resolution."""
    # x264's bytes depend on its thread count, and without `cpu-independent` differ from run to run.
    options = {"crf": str(crf), "preset": preset, "x264-params": "cpu-independent=1:threads=4:sliced-threads=0"}
    # Readers that ignore tags, as OpenCV and decord do, take BT.601's matrix: with it, every reader is right.
    options |= {"colorspace": "smpte170m", "color_range": "tv", "color_primaries": "bt709", "color_trc": "bt709"}
    pixel_format = "yuv444p" if size[0] % 2 or size[1] % 2 else "yuv420p"  # 4:2:0 needs even sides.
    scaler = VideoReformatter()
    with av.open(str(path.absolute()), "w") as container:
        if comment:
            container.metadata["comment"] = comment.encode(errors="replace").decode()  # A path need not be UTF-8.
        stream = container.add_stream("libx264", rate=Fraction(fps).limit_denominator(1001), options=options)
        (stream.width, stream.height), stream.pix_fmt = size, pixel_format

        def write(pixels: Rgb) -> None:
            layout = "rgb24" if pixels.ndim == 3 else "gray"
            frame = av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(pixels), layout)
            frame.color_range = ColorRange.JPEG
            converted = scaler.reformat(
                frame, format=pixel_format, dst_colorspace=Colorspace.ITU601, dst_color_range=ColorRange.MPEG, threads=1
            )
            container.mux(stream.encode(converted))

        yield write
        container.mux(stream.encode())
