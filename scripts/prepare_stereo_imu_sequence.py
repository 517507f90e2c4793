#!/usr/bin/env python3
"""`pyspatial normalize`, as a script: ./scripts/prepare_stereo_imu_sequence.py --manifest FILE"""

import os
import sys
from pathlib import Path

if __name__ == "__main__":
    # The checkout's own environment, active or not, is the one that `make build` installs into.
    built = Path(__file__).resolve().parents[1] / ".venv" / "bin" / "python"
    python = str(built) if built.exists() else sys.executable
    os.execv(python, [python, "-m", "pyspatial", "normalize", *sys.argv[1:]])
