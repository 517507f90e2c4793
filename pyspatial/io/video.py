"""The one reader of video files, on PyAV.

A frame's number is its place in the order of showing, from 0. Frames come upright, by the file's own colour matrix.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import TYPE_CHECKING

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
_CURSOR_ROWS, _CURSORS = 1024, 2
_WAITING_BYTES = 256 << 20
"""The most that the results of all jobs may take while they wait their turn."""
_FRAME_THREADS_GAIN = (1, 1.5, 2.2, 3)
"""An estimate of what a decoder's own threads gain on 1 to 4 cores or more: they cost a third more processor time."""


class _Cursors(threading.local):
    """Where a thread stands in the last videos that it read single frames of: the rows to come, and their frames."""

    def __init__(self) -> None:
        self.open: dict[tuple[int, VideoFile], tuple[range, Iterator[Measured[Frame]]]] = {}


_cursors = _Cursors()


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
        width, height = size or self.size
        pictures = self.measure(rows, lambda frame: frame.rgb(size), value_bytes=3 * width * height, exact=True)
        return map(self._sound, pictures)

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
        jobs, packets = self._jobs(wanted)
        workers = min(threads, len(jobs))

        def measured(decoded: Measured[Frame]) -> Measured[Value]:
            return Measured(decoded.row, None if decoded.value is None else measure(decoded.value), decoded.damaged_at)

        def run(source: Source, job: Ints) -> Iterator[Measured[Value]]:
            return map(measured, self._decode(source, job))

        if len(wanted) == 1:
            yield measured(self._decode_one(int(wanted[0])))
            return
        is_quicker = workers > 1 and sum(packets) / max(packets) >= _FRAME_THREADS_GAIN[:threads][-1]
        if not is_quicker or max(map(len, jobs)) * value_bytes * (workers + 2) > _WAITING_BYTES:
            with self.packets.open(threads, exact=exact) as source:
                yield from run(source, wanted)
            return
        with ExitStack() as stack:
            idle = [stack.enter_context(self.packets.open(1, exact=exact)) for _ in range(workers)]
            ended = threading.Event()

            def run_on_idle(job: Ints) -> list[Measured[Value]]:
                source = idle.pop()
                try:
                    return list(takewhile(lambda _: not ended.is_set(), run(source, job)))
                finally:
                    idle.append(source)

            results = stack.enter_context(in_threads(run_on_idle, jobs, ahead=1))
            stack.callback(ended.set)
            yield from chain.from_iterable(results)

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
        (rgb,) = self.read([row])
        return rgb

    def _decode_one(self, row: int) -> Measured[Frame]:
        """Decodes on from the last frame that was read, where that is shorter than from the key frame."""
        name = os.getpid(), self  # A forked child shares its parent's place in the file, so it opens its own.
        rows, frames = _cursors.open.pop(name, (range(0), iter(())))
        if not (row in rows and self._spans[row, 0] <= self._spans[rows.start, 1]):
            rows = range(row, min(row + _CURSOR_ROWS, len(self)))
            frames = self._decode_onward(rows)
        decoded = next(islice(frames, row - rows.start, None))
        _cursors.open = dict([*_cursors.open.items(), (name, (range(row + 1, rows.stop), frames))][-_CURSORS:])
        return decoded

    def _decode_onward(self, rows: range) -> Iterator[Measured[Frame]]:
        # A decoder with threads of its own could not even be closed in a forked child.
        with self.packets.open(1) as source:
            yield from self._decode(source, np.array(rows))

    def _sound(self, decoded: Measured[Value]) -> Value:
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

    def _jobs(self, wanted: Ints) -> tuple[list[Ints], list[int]]:
        """`wanted`, cut between groups of pictures, and the packets that each part decodes."""
        keys, own = self._spans[wanted].T
        jobs, packets, start, work = [], [], 0, 0
        for end in (np.flatnonzero(np.diff(keys, append=-1)) + 1).tolist():
            if (work := work + int(own[end - 1] - keys[end - 1]) + 1) >= _JOB_PACKETS or end == len(wanted):
                jobs.append(wanted[start:end])
                packets.append(work)
                start, work = end, 0
        return jobs, packets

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
                    held[packet] = source.upright(int(numbers[packet]), picture)
                yield from release(numbers[packet])
                if pending and pending[-1][3] <= numbers[packet]:  # The frame that is due did not come.
                    return
        yield from release(len(self))
