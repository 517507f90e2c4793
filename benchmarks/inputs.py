"""Inputs that several jobs share. Each is made once, and kept in the scratch folder."""

import json
import shutil
import subprocess
import sys
import zipfile
from datetime import datetime, timedelta
from itertools import groupby
from pathlib import Path

import av

from benchmarks.harness import Size
from pyspatial.io.video import VideoFile
from scripts import make_capture


def capture(size: Size, scratch: Path) -> Path:
    """A ray-traced package: 8 s at a quarter size, the usual 120 s, or ten times that."""
    package = scratch / f"capture-{size}"
    if not (done := Path(f"{package}.truth.json")).exists():
        shutil.rmtree(package, ignore_errors=True)
        if size == "tenfold":
            walk_to_and_fro(capture("large", scratch), package, 5)
            done.write_text("{}")
        else:
            options = ["--seconds", "8", "--shrink", "4"] if size == "small" else []
            subprocess.run([sys.executable, make_capture.__file__, package, *options], check=True)
    return package


def walk_to_and_fro(source: Path, package: Path, laps: int) -> None:
    """Every stream goes forth and back in each lap, which takes far less time than tracing it would."""
    package.mkdir()
    stored = json.loads((source / "action_camera_30fps.json").read_text())
    turn, start = len(stored) - 2, datetime.fromisoformat(stored[0]["time"])
    shown = [turn - abs(frame % (2 * turn) - turn) for frame in range(laps * 2 * turn)]
    rows = [
        stored[old] | {"frame": new, "time": (start + timedelta(seconds=new / 30)).isoformat(" ", "milliseconds")}
        for new, old in enumerate(shown)
    ]
    (package / "action_camera_30fps.json").write_text(json.dumps(rows, indent=1))
    (package / "action_camera.json").write_text(json.dumps(rows[::2], indent=1))
    shutil.copy(source / "systeminfo.json", package)
    with zipfile.ZipFile(source / "depth.zip") as maps, zipfile.ZipFile(package / "depth.zip", "w") as out:
        for frame in range(0, len(shown), 2):
            out.writestr(f"depth_{frame}.exr", maps.read(f"depth_{shown[frame]}.exr"))
    write_lap(source / "video.mp4", lap := package / "lap.mp4", shown[: 2 * turn])
    with av.open(lap) as video, av.open(package / "video.mp4", "w") as out:
        stream = out.add_stream_from_template(original := video.streams.video[0])
        for number in range(laps):
            video.seek(0)
            for packet in video.demux(original):
                if packet.size:
                    packet.pts, packet.dts = (ticks + number * original.duration for ticks in (packet.pts, packet.dts))
                    packet.stream = stream
                    out.mux(packet)
    lap.unlink()
    make_capture.write_digests(package)


def write_lap(source: Path, path: Path, shown: list[int]) -> None:
    """Encoded as the source is. It is decoded a group of pictures at a time, as half of it runs backwards."""
    video = VideoFile.open(source)
    with av.open(path, "w") as out:
        stream = out.add_stream("libx264", rate=30, options={"preset": "superfast", "g": "60"})
        (stream.width, stream.height), stream.thread_type = video.size, "FRAME"
        for _, group in groupby(shown, lambda row: row // 60):
            wanted = sorted(rows := list(group))
            pictures = dict(zip(wanted, video.read(wanted), strict=True))
            for row in rows:
                out.mux(stream.encode(av.VideoFrame.from_numpy_buffer(pictures[row], "rgb24")))
        out.mux(stream.encode())
