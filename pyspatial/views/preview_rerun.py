"""The preview as a Rerun recording."""

import io
import os
import shutil
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image

from pyspatial.errors import InputError
from pyspatial.export.derived import provenance
from pyspatial.extras import needs_extra
from pyspatial.geometry.pinhole import resize_intrinsics
from pyspatial.geometry.poses import compose
from pyspatial.model.dataset import Dataset
from pyspatial.model.resampling import fitted
from pyspatial.progress import track
from pyspatial.report.drawing import ACCENT
from pyspatial.schema import Poses
from pyspatial.views.playback import Playback
from pyspatial.views.scene import Scene

with needs_extra("rerun", "A .rrd recording"):
    import rerun as rr

_LONG_SIDE_PX = 480
_MOST_INSTALMENTS = 240
"""The cloud grows in this many entities at most, as a viewer slows with each."""


def write_preview(path: Path, playback: Playback, scene: Scene, depth_range: tuple[float, float]) -> None:
    dataset = playback.dataset
    size = fitted(dataset.size, _LONG_SIDE_PX)
    scene_from_cam = compose(scene.scene_from_world, dataset.world_from_cam)
    positions, colours, first_map = scene.points()
    order = np.argsort(first_map, kind="stable")
    points_seen = np.cumsum(np.bincount(first_map, minlength=len(dataset)))
    maps_an_instalment, last_map = -(-len(dataset) // _MOST_INSTALMENTS), playback.moments[-1].map_index
    shown_map, grown_to, points_logged, keys = None, None, 0, None

    with _recording(path) as recording, track("Recording", len(playback.moments)) as advance:
        recording.log("about", rr.TextDocument("\n".join(provenance(dataset))), static=True)
        recording.log("world", rr.ViewCoordinates.RIGHT_HAND_Y_UP, static=True)
        for moment, picture in zip(playback.moments, playback.pictures(size), strict=True):
            recording.set_time("frame", sequence=moment.frame)
            if moment.time_s is not None:
                recording.set_time("time", duration=moment.time_s)
            if picture is not None:
                Image.fromarray(picture).save(jpeg := io.BytesIO(), "JPEG", quality=85)
                recording.log("world/camera/colour", rr.EncodedImage(contents=jpeg.getvalue(), media_type="image/jpeg"))
            if moment.player:
                recording.log("input/mouse", rr.Scalars(moment.player.mouse))
                if moment.player.keys != keys:
                    recording.log("input/keys", rr.TextLog(" ".join(keys := moment.player.keys)))
            if (index := moment.map_index) is not None and index != shown_map:
                _log_camera(recording, dataset, scene_from_cam, shown_map := index, size, depth_range)
                if grown_to is None or index - grown_to >= maps_an_instalment or index == last_map:
                    rows = order[points_logged : points_seen[index]]
                    recording.log(f"world/cloud/{index:06}", rr.Points3D(positions[rows], colors=colours[rows]))
                    stretch = scene_from_cam[grown_to or 0 : index + 1, :3]
                    recording.log(f"world/path/{index:06}", rr.LineStrips3D([stretch], colors=[ACCENT]))
                    grown_to, points_logged = index, points_seen[index]
            advance(1)


@contextmanager
def _recording(path: Path) -> Iterator[rr.RecordingStream]:
    """We write the file ourselves: on a full disk Rerun's own writer hangs, or drops the error."""
    if sys.platform == "win32":  # A pipe has no path there, so the recording waits in memory.
        with rr.RecordingStream("pyspatial") as recording:
            stream = recording.binary_stream()
            yield recording
            path.write_bytes(stream.read() or b"")
        return
    with _pipe_into(path) as sink, rr.RecordingStream("pyspatial") as recording:
        recording.save(sink)
        try:
            yield recording
            recording.flush()
        finally:
            recording.disconnect()


@contextmanager
def _pipe_into(path: Path) -> Iterator[Path]:
    def copy() -> None:
        with os.fdopen(outlet, "rb") as pipe:
            try:
                with path.open("wb") as file:
                    shutil.copyfileobj(pipe, file)
            finally:
                while pipe.read(1 << 16):  # Rerun must be able to finish.
                    pass

    outlet, inlet = os.pipe()
    with ThreadPoolExecutor(1) as beside, os.fdopen(inlet, "wb"):
        copied = beside.submit(copy)
        yield Path(f"/dev/fd/{inlet}")
    copied.result()


def _log_camera(
    recording: rr.RecordingStream,
    dataset: Dataset,
    scene_from_cam: Poses,
    index: int,
    size: tuple[int, int],
    depth_range: tuple[float, float],
) -> None:
    fx, fy, cx, cy = resize_intrinsics(dataset.intrinsics[index], np.divide(size, dataset.size))
    recording.log(
        "world/camera",
        rr.Transform3D(translation=scene_from_cam[index, :3], quaternion=scene_from_cam[index, 3:]),
        # Rerun counts pixels from the corner.
        rr.Pinhole(focal_length=[fx, fy], principal_point=[cx + 0.5, cy + 0.5], resolution=size),
    )
    try:
        depth = np.asarray(Image.fromarray(dataset.depth(index)).resize(size, Image.Resampling.NEAREST))
    except InputError:
        recording.log("world/camera/depth", rr.Clear(recursive=False))
    else:
        halves = np.nan_to_num(depth).clip(max=np.finfo(np.float16).max).astype(np.float16)
        recording.log("world/camera/depth", rr.DepthImage(halves, meter=1.0, depth_range=depth_range))
