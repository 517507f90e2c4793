"""Runs a command in a child process under resource limits. A fork server imports this, and so all of pyspatial."""

import importlib
import os
import pkgutil
import sys

import pyspatial
from pyspatial.cli import load_app

for module in pkgutil.walk_packages(pyspatial.__path__, "pyspatial."):
    if not module.name.endswith("__main__"):
        importlib.import_module(module.name)


def run(folder, arguments, limits):
    import resource

    os.chdir(folder)
    sys.stdout = sys.stderr = open(os.devnull, "w")  # noqa: PTH123, SIM115
    for name, limit in limits.items():
        resource.setrlimit(getattr(resource, name), (limit, limit))
    load_app()(arguments)
