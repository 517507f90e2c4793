"""Inputs that several jobs share. Each is made once, and kept in the scratch folder."""

import subprocess
import sys
from pathlib import Path

from benchmarks.harness import Size

GENERATOR = Path(__file__).parents[1] / "scripts" / "make_capture.py"
CAPTURE_OPTIONS = {
    "small": ["--seconds", "8", "--shrink", "4"],
    "large": [],
    "tenfold": ["--seconds", "1200", "--seed", "1"],
}


def capture(size: Size, scratch: Path) -> Path:
    """A ray-traced package: 8 s at a quarter size, the usual 120 s, or ten times that."""
    package = scratch / f"capture-{size}"
    if not Path(f"{package}.truth.json").exists():
        subprocess.run([sys.executable, GENERATOR, package, *CAPTURE_OPTIONS[size]], check=True)
    return package
