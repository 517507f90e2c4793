"""The `pyspatial` command. Each command declares its options, and names the library function that takes them.

The library loads only once a command runs, so `--help` needs none of it.
"""

import gc
import os

from pyspatial.cli import check, controls, convert, demo, diagnose, fuse, normalize, preview, score  # noqa: F401
from pyspatial.cli.app import app

__all__ = ["app", "main"]


def main() -> None:
    # No command multiplies large matrices, and idle BLAS threads spin on the cores that ours need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports and parsed rows make many objects and no cycles, so most collections would find nothing.
    gc.set_threshold(200_000)
    try:
        app(prog_name="pyspatial")
    finally:
        gc.freeze()  # Nor need the collections at exit walk all that was imported.
