"""The one clock of a preview: for each of its frames, the depth map, picture and input that go with it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pyspatial.errors import DataError
from pyspatial.geometry.time import usual_step
from pyspatial.io.video import VideoFile
from pyspatial.model.dataset import Dataset
from pyspatial.schema import NS_PER_S, Ints, Rgb

_FPS_WITHOUT_CLOCK = 15.0
_KEY_NAMES = {9: "Tab", 13: "Enter", 16: "Shift", 17: "Ctrl", 18: "Alt", 27: "Esc", 32: "Space"}
_KEY_NAMES |= {1: "LMB", 2: "RMB", 4: "MMB", 37: "Left", 38: "Up", 39: "Right", 40: "Down"}
_KEY_NAMES |= {160: "Shift", 161: "Shift", 162: "Ctrl", 163: "Ctrl", 164: "Alt", 165: "Alt"}
_KEY_NAMES |= {code: chr(code) for code in b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"}
"""Windows virtual-key codes."""


@dataclass(frozen=True)
class PlayerInput:
    keys: tuple[str, ...]
    mouse: tuple[float, float]


@dataclass(frozen=True)
class Moment:
    frame: int
    time_s: float | None
    """From the start, where the dataset has a clock."""
    map_index: int | None
    """The latest depth map, once there is one."""
    player: PlayerInput | None


@dataclass(frozen=True)
class Playback:
    dataset: Dataset
    fps: float
    moments: list[Moment]

    def pictures(self, size: tuple[int, int]) -> Iterator[Rgb | None]:
        """As the latest depth map sees them."""
        rows = [moment.frame for moment in self.moments] if _video(self.dataset) else None
        return self.dataset.colors([moment.map_index or 0 for moment in self.moments], size, rows)


def make_playback(dataset: Dataset) -> Playback:
    """A moment for each video frame in the span of the poses, or without a video for each depth map."""
    times_s: list[float] | list[None]
    if video := _video(dataset):
        posed = dataset.trajectory.frame
        frames = np.arange(max(posed.min(), 0), min(posed.max() + 1, len(video)))
        if not len(frames):
            raise DataError(f"{video.path}: has none of the frames that have poses. Restore it.", "short-video")
        fps, times_s = video.fps, (video.frame_times_s[frames] - video.frame_times_s[0]).tolist()
        latest = np.searchsorted(dataset.frame, frames, "right") - 1
    else:
        frames, latest, stamps = dataset.frame, np.arange(len(dataset)), dataset.timestamp_ns
        fps = _FPS_WITHOUT_CLOCK if stamps is None else _rate(stamps)
        times_s = [None] * len(frames) if stamps is None else ((stamps - stamps[0]) / NS_PER_S).tolist()
    inputs = _player_inputs(dataset)
    moments = [
        Moment(frame, time_s, index if index >= 0 else None, inputs.get(frame))
        for frame, time_s, index in zip(frames.tolist(), times_s, latest.tolist(), strict=True)
    ]
    return Playback(dataset, fps, moments)


def _video(dataset: Dataset) -> VideoFile | None:
    """One whose frames the poses are numbered by."""
    stream = None if dataset.profile.colour.match == "time" else dataset.color_stream
    return stream.store if stream and isinstance(stream.store, VideoFile) else None


def _rate(timestamp_ns: Ints) -> float:
    step_ns = usual_step(timestamp_ns)
    return min(max(round(NS_PER_S / step_ns), 1), 240) if step_ns > 0 else _FPS_WITHOUT_CLOCK


def _player_inputs(dataset: Dataset) -> dict[int, PlayerInput]:
    if dataset.profile.package is None:
        return {}
    from pyspatial.tables.scan_capture import scan_capture

    rows = scan_capture(dataset.profile.root).select("frame", "keyCode", "mouse_dx", "mouse_dy").collect()
    return {
        frame: PlayerInput(tuple(_KEY_NAMES.get(code, f"#{code}") for code in codes or ()), (dx or 0, dy or 0))
        for frame, codes, dx, dy in rows.iter_rows()
    }
