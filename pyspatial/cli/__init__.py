"""The `pyspatial` command. Each command declares its options, and names the library function that takes them.

The library loads only once a command runs, so `--help` needs none of it.
"""

import gc
import importlib
import os
import sys
from collections.abc import Iterable

import typer

from pyspatial.cli import root

_COMMANDS = ("check", "controls", "convert", "demo", "diagnose", "fuse", "normalize", "preview", "score")
"""Each is a module here."""


def load_app(commands: Iterable[str] = _COMMANDS) -> typer.Typer:
    for name in commands:
        importlib.import_module(f"{__name__}.{name}")
    return root.app


def main() -> None:
    # No command multiplies large matrices, and idle BLAS threads spin on the cores that ours need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports and parsed rows make many objects and no cycles, so most collections would find nothing.
    gc.set_threshold(200_000)
    try:
        # typer prepares every command that it has, so it gets only the one that is named.
        load_app([name for name in sys.argv[1:2] if name in _COMMANDS] or _COMMANDS)(prog_name="pyspatial")
    finally:
        gc.freeze()  # Nor need the collections at exit walk all that was imported.
