"""Windows redirects standard output in cp1252."""

import pytest
import typer
from typer.testing import CliRunner

from pyspatial.cli import load_app

app = load_app()


def commands(group):
    for name, command in getattr(group, "commands", {}).items():
        yield [name]
        yield from ([name, *below] for below in commands(command))


@pytest.mark.parametrize("words", [[], *commands(typer.main.get_command(app))], ids=" ".join)
def test_help_fits_cp1252(words):
    assert CliRunner(charset="cp1252").invoke(app, [*words, "--help"], catch_exceptions=False).exit_code == 0


def test_a_report_escapes_what_cp1252_lacks(repository, tmp_path):
    (poses := tmp_path / "Δ.txt").write_bytes((repository / "fixtures/trajectories/tum.txt").read_bytes())
    result = CliRunner(charset="cp1252").invoke(app, ["score", str(poses), str(poses)], catch_exceptions=False)
    assert result.exit_code == 0
    assert "\\u0394.txt" in result.stdout
