#!/usr/bin/env python3
"""`pyspatial controls build`, on the bundled clips unless paths are given.

python build_camera_controls.py [SOURCE --out DIR] [--check] [other options of that command]
"""

import os
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"


def main() -> None:
    python = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if python.exists() and Path(sys.prefix).resolve() != ENVIRONMENT.resolve():
        os.execv(python, [str(python), __file__, *sys.argv[1:]])
    try:
        import typer

        from pyspatial import _native  # noqa: F401
        from pyspatial.cli.controls import controls
    except ImportError as error:
        sys.exit(f"pyspatial is not built yet ({error}). Run: make demo")
    build = typer.main.get_group(controls).commands["build"]
    given = build.make_context("build", sys.argv[1:], resilient_parsing=True).params
    # A source of the user's own must not replace the fixture's controls, so it needs an --out.
    fixture = {"source": ROOT / "fixtures/spatialvid", "out": ROOT / "fixtures/controls"}
    fixture["overwrite"] = not given.get("out")  # A checkout's files bear no seal of who made them.
    build(prog_name=Path(__file__).name, default_map=None if given.get("source") else fixture)


if __name__ == "__main__":
    main()
