"""The `pyspatial` command. Each command parses, calls one library function and prints.

Commands import the library inside their bodies, so that `--help` loads none of it.
"""

import importlib
import pkgutil

from pyspatial.cli.app import app

for module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{module.name}")


def main() -> None:
    app(prog_name="pyspatial")
