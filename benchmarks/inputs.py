"""Inputs that several jobs share. Each is made once, and kept in the scratch folder."""

import json
import shutil
import subprocess
import sys
import zipfile
from datetime import datetime, timedelta
from pathlib import Path

import av

from benchmarks.harness import Size
from scripts import make_capture


def capture(size: Size, scratch: Path) -> Path:
    """A ray-traced package: 8 s at a quarter size, the usual 120 s, or ten times that."""
    package = scratch / f"capture-{size}"
    if not (done := Path(f"{package}.truth.json")).exists():
        shutil.rmtree(package, ignore_errors=True)
        if size == "tenfold":
            walk_to_and_fro(capture("large", scratch), package, 10)
            done.write_text("{}")
        else:
            options = ["--seconds", "8", "--shrink", "4"] if size == "small" else []
            subprocess.run([sys.executable, make_capture.__file__, package, *options], check=True)
    return package


def walk_to_and_fro(source: Path, package: Path, laps: int) -> None:
    """Poses and depth go forth and back, which takes a hundredth of the time of tracing them. The video loops."""
    package.mkdir()
    stored = json.loads((source / "action_camera_30fps.json").read_text())
    turn, start = len(stored) - 2, datetime.fromisoformat(stored[0]["time"])
    shown = [turn - abs(frame % (2 * turn) - turn) for frame in range(laps * len(stored))]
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
    with av.open(source / "video.mp4") as video, av.open(package / "video.mp4", "w") as out:
        stream = out.add_stream_from_template(original := video.streams.video[0])
        for lap in range(laps):
            video.seek(0)
            for packet in video.demux(original):
                if packet.size:
                    packet.pts, packet.dts = (ticks + lap * original.duration for ticks in (packet.pts, packet.dts))
                    packet.stream = stream
                    out.mux(packet)
    make_capture.write_digests(package)
