import subprocess
import sys
import zipfile

import pytest

import pyspatial
from fixtures.pack_demo import demo_files
from pyspatial.commands.demo import INPUTS


def test_the_demo_runs_the_three_jobs_and_runs_again(cli, tmp_path):
    for _ in range(2):
        outcome = cli("demo", "--out", tmp_path, "--json")
        assert (outcome.status, outcome.json["metrics"]["cases"]) == (0, 24)
    assert cli("check", outcome.json["controls"]).status == cli("check", outcome.json["normalize"]).status == 0
    assert (tmp_path / "capture.html").is_file()


def test_the_demo_shows_a_spoiled_dataset_fail_and_then_pass(cli, tmp_path):
    spoiled, _, corrected, *_ = cli("demo", "--out", tmp_path).stdout.split("\n\n")
    assert "error[wrong-convention]" in spoiled and spoiled.endswith("\nfailed")
    assert "corrected.toml" in corrected and corrected.endswith("\nverified")


def test_the_demos_inputs_are_the_fixtures():
    with zipfile.ZipFile(INPUTS) as archive:
        assert {name: archive.read(name) for name in archive.namelist()} == demo_files()


def test_help_imports_none_of_the_library():
    code = "import sys, pyspatial.cli; print({'numpy', 'polars', 'av', 'rich'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.parametrize("name", sorted(set(pyspatial.__all__) - {"__version__"}))
def test_every_public_name_loads_and_is_in_the_reference(repository, name):
    assert getattr(pyspatial, name).__doc__
    assert f"`{name}" in (repository / "docs" / "api.md").read_text(encoding="utf-8")


def test_a_missing_extra_is_named(repository, cli, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "rerun", None)
    monkeypatch.delitem(sys.modules, "pyspatial.views.preview_rerun", raising=False)
    outcome = cli("preview", repository / "fixtures" / "capture", "--out", tmp_path / "x.rrd")
    assert outcome.status == 2
    assert "pip install '.[rerun]'" in outcome.stderr
