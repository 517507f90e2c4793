"""Video files, through PyAV."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray

from pyspatial import _native
from pyspatial.errors import InputError, reading
from pyspatial.schema import Bools, Floats, Ints, Rgb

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
    """Size, rate and clock, from the packets alone: nothing is decoded, but each must begin as a frame does."""
    with _video_stream(path) as (container, stream):
        ticks, _ = _packet_ticks(container, stream)
        rate = stream.guessed_rate or stream.average_rate
        if not (rate and stream.time_base):
            raise ValueError("it has no frame rate")
        return VideoInfo(stream.width, stream.height, float(rate), ticks.astype(np.float64) * float(stream.time_base))


def decode_video(path: Path) -> Iterator[av.VideoFrame]:
    """Every frame in order, as the codec left it."""
    with _video_stream(path) as (container, stream):
        _use_threads(stream)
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
                raise InputError(f"{path}: ends before frame {wanted}. Restore the whole video.", "short-video")
            rgb = scaler.reformat(frame, width, height, "rgb24").to_ndarray().astype(np.uint8, copy=False)
        yield rgb


class VideoSampler:
    """Upright grey frames by number, in any order. It seeks where that is quicker than decoding on."""

    def __init__(self, container: av.container.InputContainer, stream: av.VideoStream) -> None:
        self._container, self._stream = container, stream
        self._ticks, is_key = _packet_ticks(container, stream)
        self.keyframes: Ints = np.flatnonzero(is_key)
        self._position = len(self._ticks)
        self._frame: av.VideoFrame
        self._frames: Iterator[av.VideoFrame] = iter(())
        _use_threads(stream)
        # A phone stores its frames sideways, and every player and frame extractor turns them upright.
        self._quarter_turns = round(self._decode(0).rotation / 90)
        self.size = (stream.height, stream.width) if self._quarter_turns % 2 else (stream.width, stream.height)

    def __len__(self) -> int:
        return len(self._ticks)

    def gray(self, number: int, size: tuple[int, int]) -> NDArray[np.uint8]:
        stored_size = size[::-1] if self._quarter_turns % 2 else size
        pixels = self._decode(number).reformat(*stored_size, "gray", interpolation="AREA").to_ndarray()
        return np.ascontiguousarray(np.rot90(pixels, self._quarter_turns), np.uint8)

    def _decode(self, number: int) -> av.VideoFrame:
        if number == self._position:
            return self._frame
        keyframe = int(self.keyframes[self.keyframes <= number].max(initial=0))
        if not keyframe - 1 <= self._position < number:
            self._container.seek(int(self._ticks[keyframe]), stream=self._stream)
            self._frames = self._container.decode(self._stream)
        frame = next((frame for frame in self._frames if frame.pts == self._ticks[number]), None)
        if frame is None:
            raise ValueError(f"frame {number} cannot be decoded")
        self._position, self._frame = number, frame
        return frame


@contextmanager
def sample_video(path: Path) -> Iterator[VideoSampler]:
    with _video_stream(path) as (container, stream):
        yield VideoSampler(container, stream)


@contextmanager
def video_writer(
    path: Path, size: tuple[int, int], fps: float, *, crf: int = 18, preset: str = "veryfast", comment: str = ""
) -> Iterator[Callable[[Rgb], None]]:
    """Give `write(rgb)`, which adds a frame to an H.264 file. `crf` 0 loses nothing but colour resolution."""
    with av.open(str(path.absolute()), "w") as container:
        if comment:
            container.metadata["comment"] = comment
        rate = Fraction(fps).limit_denominator(1001)
        stream = container.add_stream("libx264", rate=rate, options={"crf": str(crf), "preset": preset})
        stream.width, stream.height = size
        stream.pix_fmt = "yuv444p" if size[0] % 2 or size[1] % 2 else "yuv420p"  # 4:2:0 needs even sides.
        _use_threads(stream)
        yield lambda rgb: container.mux(stream.encode(av.VideoFrame.from_ndarray(rgb, format="rgb24")))
        container.mux(stream.encode())


def _use_threads(stream: av.VideoStream) -> None:
    stream.thread_type = "AUTO"
    if _native.thread_count() == 1:  # As in a worker of a many-item run, whose other cores are taken.
        stream.thread_count = 1


def _packet_ticks(container: av.container.InputContainer, stream: av.VideoStream) -> tuple[Ints, Bools]:
    """When each frame is shown, in order, and whether it is a keyframe."""
    packets = (packet for packet in _whole_packets(container, stream) if not packet.is_discard)
    frames = sorted(((packet.dts or 0) if packet.pts is None else packet.pts, packet.is_keyframe) for packet in packets)
    if not frames:
        raise ValueError("it has no frames")
    ticks, is_key = np.array(frames, np.int64).T
    return ticks, is_key > 0


def _whole_packets(
    container: av.container.InputContainer, stream: av.VideoStream
) -> Iterator["av.Packet[av.VideoStream]"]:
    """In MP4 and Matroska, an H.264 or HEVC packet begins with the length of its first unit."""
    header, place = stream.codec_context.extradata or b"", {"h264": 4, "hevc": 21}.get(stream.codec_context.name)
    length_bytes = header[place] % 4 + 1 if place and header[:1] == b"\1" and len(header) > place else 0
    for number, packet in enumerate(packet for packet in container.demux(stream) if packet.size):
        if length_bytes and not 0 < int.from_bytes(memoryview(packet)[:length_bytes], "big") < packet.size:
            raise ValueError(f"its data is damaged near frame {number}")
        yield packet


@contextmanager
def _video_stream(path: Path) -> Iterator[tuple[av.container.InputContainer, av.VideoStream]]:
    with (
        reading(path, "a video", av.FFmpegError),
        av.open(str(path.absolute()), container_options=_CONTAINERS) as container,
    ):
        if not container.streams.video or container.streams.video[0].codec_context is None:
            raise ValueError("it has no video stream in a known codec")
        yield container, container.streams.video[0]
