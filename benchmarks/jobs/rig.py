"""`check` on a calibrated rig: left against right, and the frames against the gyro, in every frame."""

import json
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import PYSPATIAL, Case, Size
from benchmarks.jobs.stereo import HEIGHT, PEER, WIDTH
from fixtures import make_stereo

PAIRS = {"small": 70, "large": 600}


def both_find_it_sound(report: str, figures: str) -> bool:
    error_px, offset_s = map(float, figures.split())
    return json.loads(report)["verified"] and error_px < 0.5 and abs(offset_s) < 0.005


def cases(size: Size, scratch: Path) -> Iterator[Case]:
    if (pairs := PAIRS.get(size)) is None:
        return
    if not ((raw := scratch / f"rig-{size}") / "sequence.json").exists():
        make_stereo.write_sequence(raw, frames=pairs, size=(WIDTH, HEIGHT))
    words = f"{pairs:,} rendered pairs of {WIDTH}×{HEIGHT}"
    peers = {"OpenCV + scipy": [*PEER, "compare", raw]}
    yield Case("check (stereo + IMU)", words, [PYSPATIAL, "check", raw, "--json"], peers, both_find_it_sound)
    yield Case("check --quick (stereo + IMU)", words, [PYSPATIAL, "check", raw, "--quick", "--json"])
