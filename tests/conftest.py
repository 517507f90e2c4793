import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings
from typer.testing import CliRunner

from pyspatial.cli import load_app

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public samples that docs/contributing.md describes."""
    if not (folder := os.environ.get("PYSPATIAL_TEST_DATA")):
        pytest.skip("PYSPATIAL_TEST_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def repository():
    return Path(__file__).parents[1]


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def codes(self):
        return [finding["code"] for finding in self.json["findings"]]

    def finding(self, code):
        return self.json["findings"][self.codes.index(code)]


@pytest.fixture(scope="session")
def cli():
    """Run a command in this process. An exception that would be a traceback fails the test."""

    def invoke(*arguments):
        result = CliRunner().invoke(load_app(), [str(argument) for argument in arguments], catch_exceptions=False)
        return Outcome(result.exit_code, result.stdout, result.stderr)

    return invoke
