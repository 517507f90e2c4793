"""A video's packets: their index, the frames that they hold, and a decoder that starts at any key packet.

A packet is known by its place in the file's order, as containers' clocks are no sure guide to it.
"""

from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeAlias

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from pyspatial.errors import reading
from pyspatial.io.picture import Size, plain_file
from pyspatial.io.video_frame import Frame, Orientation
from pyspatial.schema import Bools, Floats, Ints

Packet: TypeAlias = "av.Packet[av.VideoStream]"

# A playlist under a video's name would have FFmpeg open other files and addresses.
_CONTAINERS = {"format_whitelist": "mov,matroska,avi,mpegts", "protocol_whitelist": "file"}
_LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
"""Cameras write tags that are not UTF-8, at which PyAV stopped until version 19."""
_UNKNOWN = -(1 << 63)


@dataclass(frozen=True, eq=False)
class Packets:
    path: Path
    pts: Ints
    dts: Ints
    position: Ints
    """In the file, in bytes."""
    is_key: Bools
    is_shown: Bools
    is_broken: Bools
    is_order_stated: bool
    """Whether `pts` gives the order of showing. AVI stores none, and some muxers copy `dts`."""
    is_described: bool
    """Whether the container says all that a decoder needs, so that opening it need decode nothing."""
    size: Size
    orientation: Orientation

    @contextmanager
    def open(self, threads: int, *, exact: bool = True, careful: bool = False) -> Iterator["Source"]:
        """A `careful` decoder also gives the frames that it had to patch."""
        with reading(self.path, "a video", av.FFmpegError):
            container = _open(self.path, probe=careful or not self.is_described)
        with container:
            codec = container.streams.video[0].codec_context
            codec.thread_type, codec.thread_count = "AUTO", 1 if threads == 1 else min(threads + 1, 16)
            codec.options = {} if exact else {"skip_loop_filter": "all"}
            if codec.name != "h264":  # It marks the frames that it patches. The others tell of damage only if asked.
                codec.options["err_detect"] = "explode"
            if careful:
                codec.options["flags"] = "+output_corrupt"
            with reading(self.path, "a video", av.FFmpegError):
                codec.open()
            yield Source(self, container, exact, careful)

    def frame_numbers(self) -> Ints:
        """Each packet's frame, or -1."""
        shown = np.flatnonzero(self.is_shown)
        if self.is_order_stated:
            # Group by group, as the clock starts again where two recordings were joined.
            order = shown[np.lexsort((self.pts[shown], np.cumsum(self.is_key)[shown]))]
        else:
            with self.open(1, exact=False, careful=True) as source:
                came = dict.fromkeys(packet for packet, frame in source.decode(0, len(self.pts) - 1) if frame)
            order = shown.copy()  # A packet that gave no frame keeps its place.
            order[np.isin(shown, list(came))] = [packet for packet in came if self.is_shown[packet]]
        numbers = np.full(len(self.pts), -1)
        numbers[order] = np.arange(len(order))
        return numbers


def index_packets(path: Path) -> tuple[Packets, float, Floats]:
    """The packets, the frame rate, and each frame's time in seconds."""
    with reading(path, "a video", av.FFmpegError), _open(path) as container:
        stream = container.streams.video[0]
        rate, tick_s, muxer = stream.guessed_rate or stream.average_rate, stream.time_base, container.format.name
        if not (rate and tick_s):
            raise ValueError("it has no frame rate")
        is_reordered = stream.codec_context.has_b_frames
        rows, first = _read_headers(container)
        pts, dts, position, *flags = np.array(rows, np.int64).T
        is_flagged, is_key, is_discarded, is_broken = (flag > 0 for flag in flags)
        is_key[start := is_flagged.argmax()] = True
        is_timed = muxer != "avi" and bool((pts != _UNKNOWN).all())
        ticks, group = pts if is_timed else dts, np.cumsum(is_key)
        # A cut stream begins with packets that rest on what is gone. No player shows them.
        is_shown = ~is_discarded & (group > 0) & ~((group == 1) & (ticks < ticks[start]))
        if not is_shown.any():
            raise ValueError("it has no frames")
    is_order_stated = not is_reordered or (is_timed and bool((np.diff(ticks) < 0).any()))
    is_described, orientation = muxer not in ("avi", "mpegts"), Orientation.of(first)
    size = orientation.turn_size((first.width, first.height))
    packets = Packets(
        path, ticks, dts, position, is_key, is_shown, is_broken, is_order_stated, is_described, size, orientation
    )
    shown_ticks = ticks[is_shown][np.lexsort((ticks[is_shown], group[is_shown]))]
    return packets, float(rate), (shown_ticks - shown_ticks[0]) * float(tick_s)


def _read_headers(container: InputContainer) -> tuple[list[tuple[int, ...]], av.VideoFrame]:
    """A row for each packet, and the first key frame that decodes."""
    codec = container.streams.video[0].codec_context
    codec.thread_count, codec.options = 1, {"skip_loop_filter": "all", "flags2": "+showall"}
    rows: list[tuple[int, ...]] = []
    first, length_bytes = None, _length_bytes(codec)
    flags_joins = container.format.name == "mpegts"  # It also calls a whole packet corrupt where its counter jumps.
    for packet in _packets(container):
        pts, dts = _UNKNOWN if packet.pts is None else packet.pts, _UNKNOWN if packet.dts is None else packet.dts
        is_flagged, is_broken = packet.is_keyframe, packet.is_corrupt and not flags_joins
        if length_bytes:
            is_broken |= not 0 < int.from_bytes(memoryview(packet)[:length_bytes], "big") < packet.size
        is_key = is_flagged and not (codec.name == "h264" and _is_predicted(bytes(packet), length_bytes))
        if first is None and (is_flagged or not rows):
            first = _decode_alone(codec, packet)
        rows.append((pts, dts, packet.pos or 0, is_flagged, is_key, packet.is_discard, is_broken))
    if first is None:
        raise ValueError("none of its key frames can be decoded" if rows else "it has no frames")
    return rows, first


@dataclass
class Source:
    """An open file with its decoder and scalers, for one thread."""

    _packets: Packets
    _container: InputContainer
    exact: bool
    careful: bool
    _scalers: dict[object, VideoReformatter] = field(default_factory=dict)
    _is_at_start: bool = True

    def decode(
        self, first: int, last: int, only: Container[int] | None = None
    ) -> Iterator[tuple[int, av.VideoFrame | None]]:
        """The frames of the packets from `first` to `last`, as they are shown, each after its packet's place.

        A packet that the decoder refuses comes with None. Those not in `only` are left out if nothing refers to them.
        """
        codec = self._container.streams.video[0].codec_context
        with reading(self._packets.path, "a video", av.FFmpegError):
            codec.flush_buffers()
            for place, packet in enumerate(chain(islice(self._read_from(first), last + 1 - first), [None]), first):
                if packet is not None:
                    packet.pts = packet.dts = place
                    codec.skip_frame = "DEFAULT" if only is None or place in only else "NONREF"
                try:
                    frames = codec.decode(packet)
                except av.FFmpegError:
                    yield min(place, last), None
                else:
                    yield from ((frame.pts, frame) for frame in frames if frame.pts is not None)

    def upright(self, row: int, picture: av.VideoFrame) -> Frame:
        return Frame(row, picture, self._packets.size, self._packets.orientation, self._scalers)

    def _read_from(self, first: int) -> Iterator[Packet]:
        packets, container = self._packets, self._container
        was_at_start, self._is_at_start = self._is_at_start, False
        if was_at_start and first == 0:
            yield from _packets(container)
            return
        # MP4 and Matroska seek by pts, and MPEG-TS by dts. Only the packet that is found shows which it was.
        position = packets.position[first]
        is_distinct = position > 0 and (first == 0 or packets.position[first - 1] < position)
        for tick in (packets.pts[first], packets.dts[first]) if is_distinct else ():
            try:
                container.seek(int(tick), stream=container.streams.video[0])
            except av.FFmpegError:
                continue
            onward = _packets(container)
            if (found := next((p for p in onward if (p.pos or 0) >= position), None)) and found.pos == position:
                yield from chain([found], onward)
                return
        with _open(self._packets.path) as fresh:
            yield from islice(_packets(fresh), first, None)


def _open(path: Path, probe: bool = True) -> InputContainer:
    # With no decoder allowed, FFmpeg does not decode the first frames to learn about the streams.
    options = None if probe else {"codec_whitelist": "none"}
    container = av.open(
        str(plain_file(path).absolute()), options=options, container_options=_CONTAINERS, **_LENIENT_TAGS
    )
    if not container.streams.video or container.streams.video[0].codec_context is None:
        container.close()
        raise ValueError("it has no video stream in a known codec")
    return container


def _packets(container: InputContainer) -> Iterator[Packet]:
    return (packet for packet in container.demux(container.streams.video[0]) if packet.size)


def _decode_alone(codec: av.VideoCodecContext, packet: Packet) -> av.VideoFrame | None:
    frames = []
    with suppress(av.FFmpegError):
        # A copy, as a packet that an edit list hides would give no frame.
        frames = codec.decode(av.Packet(bytes(packet))) + codec.decode(None)
    codec.flush_buffers()
    return frames[0] if frames else None


def _length_bytes(codec: av.VideoCodecContext) -> int:
    """In MP4 and Matroska, an H.264 or HEVC packet begins with the length of its first unit, in this many bytes."""
    header, place = codec.extradata or b"", {"h264": 4, "hevc": 21}.get(codec.name)
    return header[place] % 4 + 1 if place and header[:1] == b"\1" and len(header) > place else 0


def _is_predicted(h264: bytes, length_bytes: int) -> bool:
    """Whether its first slice is no I slice. With intra refresh such frames are flagged as key, and heal inexactly."""
    at = 0
    while (unit := at + length_bytes if length_bytes else h264.find(b"\0\0\1", at) + 3) > at and unit + 1 < len(h264):
        if (kind := h264[unit] & 31) in (1, 5):
            # The slice starts at macroblock 0, and its type is 2 or 7, all in Exp-Golomb codes.
            return kind == 1 and not (h264[unit + 1] >> 4 == 0b1011 or h264[unit + 1] == 0b10001000)
        at = unit + (int.from_bytes(h264[at:unit], "big") if length_bytes else 0)
    return False
