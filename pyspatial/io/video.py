"""Video files, through PyAV."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from pyspatial.errors import InputError, reading
from pyspatial.schema import Floats, Rgb

# A playlist under a video's name would have FFmpeg open other files and addresses.
_CONTAINERS = {"format_whitelist": "mov,matroska,avi,mpegts", "protocol_whitelist": "file"}


@dataclass(frozen=True)
class VideoInfo:
    width: int
    height: int
    fps: float
    frame_times_s: Floats
    """When each frame that is really in the file is shown, in order."""


def probe_video(path: Path) -> VideoInfo:
    """Size, rate and clock, from the packets alone: nothing is decoded."""
    with _video_stream(path) as (container, stream):
        packets = (packet for packet in container.demux(stream) if packet.size and not packet.is_discard)
        ticks = [packet.dts if packet.pts is None else packet.pts for packet in packets]
        rate = stream.guessed_rate or stream.average_rate
        if not (rate and ticks and stream.time_base):
            raise ValueError("it has no frames or no frame rate")
        times_s = np.sort(np.array(ticks, np.float64)) * float(stream.time_base)
        return VideoInfo(stream.width, stream.height, float(rate), times_s)


def decode_video(path: Path) -> Iterator[av.VideoFrame]:
    """Every frame in order, as the codec left it."""
    with _video_stream(path) as (container, stream):
        stream.thread_type = "AUTO"
        yield from container.decode(stream)


def read_frames(path: Path, frames: Iterable[int], size: tuple[int, int] | None = None) -> Iterator[Rgb]:
    """The frames with these ascending numbers, which may repeat, scaled to (width, height) if given."""
    decoded, position, rgb = enumerate(decode_video(path)), -1, np.empty((0, 0, 3), np.uint8)
    width, height = size or (None, None)
    scaler = av.video.reformatter.VideoReformatter()
    for wanted in frames:
        if wanted != position:
            position, frame = next((item for item in decoded if item[0] == wanted), (-1, None))
            if frame is None:
                raise InputError(
                    f"{path}: ends before frame {wanted}. Restore the whole video.", "short-video"
                )
            rgb = scaler.reformat(frame, width, height, "rgb24").to_ndarray().astype(np.uint8, copy=False)
        yield rgb


@contextmanager
def video_writer(
    path: Path,
    size: tuple[int, int],
    fps: float,
    *,
    crf: int = 18,
    preset: str = "veryfast",
    comment: str = "",
) -> Iterator[Callable[[Rgb], None]]:
    """Give `write(rgb)`, which adds a frame to an H.264 file. `crf` 0 loses nothing but colour resolution."""
    with av.open(str(path.absolute()), "w") as container:
        if comment:
            container.metadata["comment"] = comment
        rate = Fraction(fps).limit_denominator(1001)
        stream = container.add_stream("libx264", rate=rate, options={"crf": str(crf), "preset": preset})
        stream.width, stream.height = size
        stream.pix_fmt = "yuv444p" if size[0] % 2 or size[1] % 2 else "yuv420p"  # 4:2:0 needs even sides.
        stream.thread_type = "AUTO"
        yield lambda rgb: container.mux(stream.encode(av.VideoFrame.from_ndarray(rgb, format="rgb24")))
        container.mux(stream.encode())


@contextmanager
def _video_stream(path: Path) -> Iterator[tuple[av.container.InputContainer, av.VideoStream]]:
    with (
        reading(path, "a video", av.FFmpegError),
        av.open(str(path.absolute()), container_options=_CONTAINERS) as container,
    ):
        if not container.streams.video or container.streams.video[0].codec_context is None:
            raise ValueError("it has no video stream in a known codec")
        yield container, container.streams.video[0]
