"""The one reader of video files, on PyAV.

A frame's number is its place in the order of showing, from 0. Frames come upright, by the file's own colour matrix.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pyspatial import _native
from pyspatial.errors import InputError
from pyspatial.io.picture import Gray, Measured, Size, Value
from pyspatial.schema import Floats, Ints, Rgb
from pyspatial.threads import in_threads

if TYPE_CHECKING:
    from pyspatial.io.video_frame import Frame
    from pyspatial.io.video_packets import Packets, Source

_JOB_PACKETS = 32
"""A thread's job has at least this many packets, so that short groups of pictures share the cost of a seek."""
_CURSOR_ROWS = 1024
_JOB_BYTES = 64 << 20
"""The most that one job's results may take while they wait their turn."""


class _Cursor(threading.local):
    """Where a thread's reading of single frames stands. A pickle or a fork starts anew."""

    process = 0
    rows = range(0)
    frames: Iterator[Measured[Frame]]

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _Cursor, ()


@dataclass(frozen=True, eq=False)
class VideoFile:
    """A video's index. It can be forked, shared by threads, or sent to another process."""

    path: Path
    size: Size
    """Width and height, upright."""
    fps: float
    frame_times_s: Floats
    """When each frame that is really in the file is shown, from the first."""
    packets: Packets
    _cursor: _Cursor = field(default_factory=_Cursor)

    @classmethod
    def open(cls, path: Path, *, allow_damage: bool = False) -> VideoFile:
        """Read the packets' headers, and decode one frame for its size and orientation."""
        from pyspatial.io.video_packets import index_packets

        packets, fps, times_s = index_packets(path)
        video = cls(path, packets.size, fps, times_s, packets)
        if not allow_damage and packets.is_broken.any():
            raise video._damage(video.broken_frames[0])
        return video

    def __len__(self) -> int:
        return len(self.frame_times_s)

    def place(self, row: int) -> str:
        return f"{self.path}: frame {row}"

    @property
    def keyframes(self) -> Ints:
        """The frames at which decoding can start. Those soon after one are the cheapest to reach."""
        numbers = self._number_of_packet[self.packets.is_key]
        return np.unique(numbers.clip(0))

    @property
    def broken_frames(self) -> Ints:
        """The frames whose damage shows without decoding."""
        return np.unique(self._number_of_packet[self.packets.is_broken].clip(0))

    def frames(self, rows: Iterable[int]) -> Iterator[Frame]:
        """These frames, decoded exactly. They may repeat, and are quickest ascending. Damage is an `InputError`."""
        wanted = self._checked(rows)
        with self.packets.open(_native.thread_count()) as source:
            yield from map(self._sound, self._decode(source, wanted))

    def read(self, rows: Iterable[int], size: Size | None = None) -> Iterator[Rgb]:
        """`frames` as RGB, scaled to (width, height) if given."""
        return (frame.rgb(size) for frame in self.frames(rows))

    def reader(self, row: int) -> Callable[[], Rgb]:
        return partial(self._read_one, row)

    def gray(self, rows: Iterable[int], size: Size | None = None) -> Iterator[Measured[Gray]]:
        """`measure` of each frame's brightness."""
        width, height = size or self.size
        return self.measure(rows, lambda frame: frame.gray(size), value_bytes=width * height)

    def measure(
        self, rows: Iterable[int], measure: Callable[[Frame], Value], *, value_bytes: int, exact: bool = False
    ) -> Iterator[Measured[Value]]:
        """`measure(frame)` for these frames, in their order, called on all cores. Damage is told, and not raised.

        `value_bytes` is about what one result takes. Unless `exact`, the loop filter is left out, which saves a fifth
        of the time and leaves faint blocks: right for measuring, and wrong for a picture that is written.
        """
        wanted, threads = self._checked(rows), _native.thread_count()
        jobs = self._jobs(wanted)

        def run(source: Source, job: Ints) -> Iterator[Measured[Value]]:
            for decoded in self._decode(source, job):
                value = None if decoded.value is None else measure(decoded.value)
                yield Measured(decoded.row, value, decoded.damaged_at)

        # A decoder's own threads cost a third more than a decoder for each group of pictures, but hold nothing back.
        if threads == 1 or len(jobs) < threads or max(map(len, jobs)) * value_bytes > _JOB_BYTES:
            with self.packets.open(threads, exact=exact) as source:
                yield from run(source, wanted)
            return
        with ExitStack() as stack:
            idle = [stack.enter_context(self.packets.open(1, exact=exact)) for _ in range(threads)]

            def run_on_idle(job: Ints) -> list[Measured[Value]]:
                source = idle.pop()
                try:
                    return list(run(source, job))
                finally:
                    idle.append(source)

            yield from chain.from_iterable(stack.enter_context(in_threads(run_on_idle, jobs)))

    @cached_property
    def _number_of_packet(self) -> Ints:
        """Negative for a packet that is never shown."""
        return self.packets.frame_numbers()

    @cached_property
    def _spans(self) -> Ints:
        """For each frame, the key packet that its decoding starts at, and its own packet."""
        numbers = self._number_of_packet
        own = np.argsort(numbers, kind="stable")[-len(self) :]
        keys = np.flatnonzero(self.packets.is_key)
        group = np.searchsorted(keys, own, "right") - 1
        # In an open group, the frames that are shown before its key frame rest on the group before.
        group -= np.arange(len(self)) < numbers[keys[group]]
        return np.stack([keys[group.clip(0)], own], axis=1)

    def _read_one(self, row: int) -> Rgb:
        """Decodes on from the last frame that was read, where that is shorter than from the key frame."""
        cursor, (key, _) = self._cursor, self._spans[self._checked([row])[0]]
        if not (cursor.process == os.getpid() and row in cursor.rows and key <= self._spans[cursor.rows[0], 1]):
            cursor.process, cursor.rows = os.getpid(), range(row, min(row + _CURSOR_ROWS, len(self)))
            cursor.frames = self._decode_onward(cursor.rows)
        rows, cursor.rows = cursor.rows, range(0)
        decoded = next(islice(cursor.frames, row - rows.start, None))
        cursor.rows = range(row + 1, rows.stop)
        return self._sound(decoded).rgb()

    def _decode_onward(self, rows: range) -> Iterator[Measured[Frame]]:
        # A decoder with threads of its own could not even be closed in a forked child.
        with self.packets.open(1) as source:
            yield from self._decode(source, np.array(rows))

    def _sound(self, decoded: Measured[Frame]) -> Frame:
        if decoded.value is None or decoded.damaged_at is not None:
            raise self._damage(decoded.damaged_at)
        return decoded.value

    def _damage(self, row: int | None) -> InputError:
        return InputError(
            f"{self.path}: its data is damaged near frame {row}. Restore it from its source, or accept patched frames "
            "with `ffmpeg -i IN -fps_mode cfr OUT.mp4`.",
            "unreadable",
        )

    def _checked(self, rows: Iterable[int]) -> Ints:
        wanted = np.fromiter(rows, np.int64)
        if len(absent := wanted[(wanted < 0) | (wanted >= len(self))]):
            raise InputError(
                f"{self.path}: has {len(self)} frames, and ends before frame {absent[0]}. Restore the whole video.",
                "short-video",
            )
        return wanted

    def _jobs(self, wanted: Ints) -> list[Ints]:
        """`wanted`, cut between groups of pictures."""
        jobs, start, work = [], 0, 0
        keys, own = self._spans[wanted].T
        for end in (np.flatnonzero(np.diff(keys)) + 1).tolist():
            if (work := work + own[end - 1] - keys[end - 1] + 1) >= _JOB_PACKETS:
                jobs.append(wanted[start:end])
                start, work = end, 0
        return [*jobs, wanted[start:]]

    def _decode(self, source: Source, wanted: Ints) -> Iterator[Measured[Frame]]:
        """Decode only what is needed. Where that meets trouble, go through that group of pictures with care."""
        keys, own = self._spans[wanted].T
        # Seek where a frame lies behind the decoder, or a key frame ahead of it.
        seeks = np.flatnonzero((np.diff(wanted) < 0) | (keys[1:] > own[:-1] + 4)) + 1
        at = 0
        for end in [*seeks.tolist(), len(wanted)]:
            while at < end:
                for decoded in self._decode_run(source, wanted[at:end]):
                    yield decoded
                    at += 1
                if at < end:
                    group = wanted[at : at + np.searchsorted(keys[at:end], keys[at], "right")]
                    with self.packets.open(1, exact=source.exact, careful=True) as careful:
                        yield from self._decode_run(careful, group)
                    at += len(group)

    def _decode_run(self, source: Source, wanted: Ints) -> Iterator[Measured[Frame]]:
        """These ascending frames, with one seek. Only a careful source goes past a sign of damage."""
        numbers, (keys, own) = self._number_of_packet, self._spans[wanted].T
        needed, start, last = set(own.tolist()), int(keys[0]), int(own.max())
        faults = (start + np.flatnonzero(self.packets.is_broken[start : last + 1])).tolist() if source.careful else []
        # A frame may rest on one that is shown later, so it is held until all that was decoded before it has come.
        held: dict[int, Frame] = {}
        due = np.maximum.accumulate(numbers[start : last + 1])[own - start]
        pending = np.stack([wanted, keys, own, due], axis=1)[::-1].tolist()

        def release(shown: int) -> Iterator[Measured[Frame]]:
            while pending and pending[-1][3] <= shown and (source.careful or pending[-1][2] in held):
                number, key, packet, _ = pending.pop()
                frame = held.get(packet) if pending and pending[-1][0] == number else held.pop(packet, None)
                fault = max((f for f in faults if key <= f <= packet), default=None) if frame else packet
                yield Measured(number, frame, None if fault is None else max(int(numbers[fault]), 0))

        for packet, picture in source.decode(start, last, None if source.careful else needed):
            if picture is None or picture.is_corrupt or self.packets.is_broken[packet]:
                if not source.careful:
                    return
                faults.append(packet)
            if picture is not None:
                if packet in needed:
                    held[packet] = source.upright(picture)
                yield from release(numbers[packet])
                if pending and pending[-1][3] <= numbers[packet]:  # The frame that is due did not come.
                    return
        yield from release(len(self))


@dataclass(frozen=True)
class VideoInfo:
    width: int
    height: int
    fps: float
    frame_times_s: Floats


def probe_video(path: Path) -> VideoInfo:
    video = VideoFile.open(path)
    return VideoInfo(*video.size, video.fps, video.frame_times_s)


def decode_video(path: Path) -> Iterator[Any]:
    video = VideoFile.open(path)
    return (frame._picture for frame in video.frames(range(len(video))))


def read_frames(path: Path, frames: Iterable[int], size: Size | None = None) -> Iterator[Rgb]:
    yield from VideoFile.open(path).read(frames, size)


class VideoSampler:
    def __init__(self, video: VideoFile) -> None:
        self._video, self.size, self.keyframes = video, video.size, video.keyframes
        self._position, self._frames = len(video), iter(list["Frame"]())
        self._frame: Frame

    def __len__(self) -> int:
        return len(self._video)

    def gray(self, number: int, size: Size) -> Gray:
        if number != self._position:
            if not self.keyframes[self.keyframes <= number].max(initial=0) - 1 <= self._position < number:
                self._position, self._frames = number - 1, self._video.frames(range(number, len(self)))
            self._frame = next(islice(self._frames, number - self._position - 1, None))
            self._position = number
        return self._frame.gray(size)


@contextmanager
def sample_video(path: Path) -> Iterator[VideoSampler]:
    yield VideoSampler(VideoFile.open(path))


def video_writer(*args: Any, **options: Any) -> Any:
    from pyspatial.io.video_writer import video_writer

    return video_writer(*args, **options)
