"""Whether the poses and the video keep one steady clock."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pyspatial.findings import Finding, Severity, name_some
from pyspatial.model.profile import Profile
from pyspatial.model.trajectory import Trajectory
from pyspatial.schema import NS_PER_S, Ints
from pyspatial.thresholds import GROSS_LAG, MAX_JITTER, TIME_ROUNDING_S

if TYPE_CHECKING:
    from pyspatial.io.video import VideoFile


def clock_findings(profile: Profile, trajectory: Trajectory, video: VideoFile | None) -> Iterator[Finding]:
    severity: Severity = "error" if profile.package else "warning"
    first_camera = trajectory.paths()[0]  # The others of a rig may have the same frames.
    frames, stamps = first_camera.frame, first_camera.timestamp_ns
    ordered = np.sort(frames)
    if repeated := np.unique(ordered[1:][np.diff(ordered) == 0]).tolist():
        message = (
            f"Frames {name_some(repeated)} have more than one pose, of which the first is used. Remove the others."
        )
        yield Finding("duplicate-frame", severity, message, repeated)
    stalls = (
        np.diff(frames) < 0
        if stamps is None
        else (np.diff(frames) < 0) | ((np.diff(stamps) <= 0) & (np.diff(frames) > 0))
    )
    is_numbered_by_name = stamps is None and profile.poses.fields and not profile.package
    if not is_numbered_by_name and (disordered := frames[1:][stalls].tolist()):
        message = (
            f"Frames {name_some(disordered)} do not come after the row before them. Sort the poses, and drop repeats."
        )
        yield Finding("out-of-order", severity, message, disordered)
    if profile.package:
        yield from _missing_rows(ordered)
        if stamps is None:
            yield Finding(
                "clock", "warning", "The rows' times are neither ISO dates nor seconds, so they are not checked."
            )
    if video is None:
        return
    count = len(video)
    if ordered[-1] >= count + max(profile.colour.lag_frames or 0, 0) or (profile.package and ordered[-1] + 1 != count):
        message = (
            f"The video has {count:,} frames, and the poses end at frame {ordered[-1]:,}. Check that both are whole."
        )
        yield Finding("frame-count", "error", message)
    if stamps is not None and profile.one_clock:
        yield from _drift(frames, stamps, video.fps)


def video_rate_findings(path: Path, video: VideoFile, severity: Severity) -> Iterator[Finding]:
    is_uneven = abs(np.diff(video.frame_times_s) - 1 / video.fps) > max(MAX_JITTER / video.fps, TIME_ROUNDING_S)
    if uneven := (np.flatnonzero(is_uneven) + 1).tolist():
        yield Finding(
            "variable-frame-rate",
            severity,
            f"{path}: frames {name_some(uneven)} do not follow the one before at {video.fps:g} fps, so frame numbers "
            "and times drift apart. Re-encode it with `ffmpeg -i IN -fps_mode cfr OUT.mp4`.",
            uneven,
        )


def _missing_rows(ordered: Ints) -> Iterator[Finding]:
    # One wild frame number must not make a list of billions.
    if missing := np.setdiff1d(np.arange(min(ordered[-1], 2 * len(ordered))), ordered).tolist():
        message = f"Frames {name_some(missing)} have no pose row. Have the package delivered again."
        yield Finding("missing-frame", "error", message, missing)


def _drift(frames: Ints, timestamp_ns: Ints, fps: float) -> Iterator[Finding]:
    offsets_s = (timestamp_ns - timestamp_ns[0]) / NS_PER_S - frames / fps
    drift_s = abs(offsets_s - np.median(offsets_s[:9]))
    if off := frames[drift_s > TIME_ROUNDING_S].tolist():
        yield Finding(
            "clock",
            "error" if drift_s.max() * fps > GROSS_LAG["frames"] else "warning",
            f"The time of frames {name_some(off)} is up to {1000 * drift_s.max():.1f} ms off frame / {fps:g} fps. "
            "Pair poses with the video by frame number, and ask the vendor which is right.",
            off,
        )
