"""Each command's JSON still holds every key, figure and finding that 0.1.0 gave on the fixtures.

Where the record has null, only the key is held: words, and the residuals of fits, may improve.
"""

import json
import shutil
from pathlib import Path

import pytest

RELEASED = json.loads((Path(__file__).parents[2] / "fixtures/stored_v1/reports.json").read_text())


def differences(released, today, place=""):
    if isinstance(released, dict) and isinstance(today, dict):
        for key, value in released.items():
            yield from differences(value, today[key], f"{place}.{key}") if key in today else [f"{place}.{key} is gone"]
    elif isinstance(released, list) and isinstance(today, list) and len(released) == len(today):
        for row, pair in enumerate(zip(released, today, strict=True)):
            yield from differences(*pair, f"{place}[{row}]")
    elif released is not None and today != (
        pytest.approx(released, 0.02, 1e-6) if isinstance(released, float) else released
    ):
        yield f"{place} was {released}, and is {today}"


@pytest.mark.parametrize("command", RELEASED)
def test_a_report_holds_what_it_held(cli, repository, tmp_path, monkeypatch, command):
    shutil.copytree(repository / "fixtures", tmp_path / "fixtures")
    monkeypatch.chdir(tmp_path)
    outcome, released = cli(*command.split(), "--json"), RELEASED[command]
    assert list(differences(released["report"], outcome.json)) == []
    assert outcome.status == released["status"]
    assert set(released["codes"]) <= set(outcome.codes)
