"""The manual holds: its examples run, its links lead somewhere, and its lists are those of the code."""

import ast
import dataclasses
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from pyspatial.export.table import TARGETS
from pyspatial.model import profile

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
EXAMPLE = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMPOSED_CODES = {"depth-lag", "frame-jitter", "imu-jitter", "target-misread"}
"""Put together at run time from a stream's name."""


def text_of(page):
    return page.read_text(encoding="utf-8")


def run_session(session, cli):
    """Each command ends as the page shows, and prints the codes and last line that it shows."""
    for step in re.split(r"^\$ ", session, flags=re.MULTILINE)[1:]:
        command = step.splitlines()[0]
        program, *arguments = shlex.split(command)
        if program != "pyspatial":
            subprocess.run(command, shell=True, check=True)
            continue
        outcome = cli(*arguments)
        printed = outcome.stdout + outcome.stderr
        labels = re.findall(r"^(?:error|warning)\[.*?\]|^(?:failed|verified|resolved)\b", step, flags=re.MULTILINE)
        assert bool(outcome.status) == any(label.startswith(("error", "failed")) for label in labels), printed
        assert all(f"\n{label}" in f"\n{printed}" for label in labels), printed


@pytest.mark.parametrize("page", [page for page in PAGES if EXAMPLE.search(text_of(page))], ids=lambda page: page.name)
def test_the_examples_run_from_top_to_bottom(page, cli, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "fixtures", tmp_path / "fixtures")
    monkeypatch.chdir(tmp_path)
    text, names = text_of(page), {"__name__": "__main__"}
    for example in EXAMPLE.finditer(text):
        if example[1] == "console":
            run_session(example[2], cli)
        else:  # Moved down to its own lines, so that a traceback points into the page.
            exec(compile("\n" * text.count("\n", 0, example.start(2)) + example[2], str(page), "exec"), names)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_each_link_leads_to_a_file_and_a_heading(page):
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", EXAMPLE.sub("", text_of(page))):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(target), flags=re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], name


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if page.relative_to(ROOT).as_posix() not in text_of(PAGES[0])] == []


def first_column(text):
    return set(re.findall(r"`([^`]+)`", " ".join(re.findall(r"^\|([^|]*)\|", text, flags=re.MULTILINE))))


def strings_in(node):
    return {each.value for each in ast.walk(node) if isinstance(each, ast.Constant) and isinstance(each.value, str)}


def literals(node):
    if isinstance(node, ast.IfExp):
        return literals(node.body) + literals(node.orelse)
    return [node.value] if isinstance(node, ast.Constant) else []


def given_codes(tree):
    """Each code that is spelt out where a finding or an error is made, with the severities that are."""
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call) and len(node.args) > 1):
        called, (first, second) = ast.unparse(call.func), map(literals, call.args[:2])
        if called in ("InputError", "DataError"):
            yield from ((code, []) for code in second)
        elif re.search(r"([fF]inding|\.contradict|\.leave_open|_Correction)$", called):
            yield from ((code, second if called == "Finding" else []) for code in first)


def test_the_table_of_codes_is_that_of_the_source():
    trees = [ast.parse(text_of(path)) for path in ROOT.glob("pyspatial/**/*.py")]
    rows = re.findall(r"^(\| `.*?\|) (.*?) \|", text_of(ROOT / "docs" / "codes.md"), flags=re.MULTILINE)
    levels = {code: level.replace("package", "E/W") for codes, level in rows for code in first_column(codes)}
    given = [each for tree in trees for each in given_codes(tree)]
    assert {code for code, _ in given} - levels.keys() == set()
    assert levels.keys() - {text for tree in trees for text in strings_in(tree)} == COMPOSED_CODES
    grave = {(code, each[0].upper()) for code, severities in given for each in severities if each != "info"}
    assert {(code, level) for code, level in grave if level not in levels[code]} == set()


def test_the_profiles_keys_are_those_of_its_tables():
    sections = dict(
        re.findall(r"^\| (at the top|`\[\w+\]`) \|.*\n((?:\|.*\n)+)", text_of(ROOT / "docs/profiles.md"), re.M)
    )
    specs = {
        "at the top": profile.Profile,
        "`[poses]`": profile.PoseSpec,
        "`[depth]`": profile.DepthSpec,
        "`[intrinsics]`": profile.IntrinsicsSpec,
        "`[colour]`": profile.ColourSpec,
        "`[masks]`": profile.MaskSpec,
        "`[package]`": profile.PackageSpec,
    }
    for title, spec in specs.items():
        keys = {field.name for field in dataclasses.fields(spec)}
        if spec is profile.Profile:
            keys = {key for key in keys if f"`[{key}]`" not in specs} | {"format_version"}
        assert first_column(sections[title]) == keys, title


def test_the_formats_page_has_every_target():
    assert [name for name in TARGETS if f"`{name}`" not in text_of(ROOT / "docs" / "formats.md")] == []


def test_the_help_has_every_target(cli):
    words = re.findall(r"[\w-]+", re.sub(r"-\n +", "-", cli("convert", "--help").stdout))
    assert [name for name in TARGETS if name not in words] == []
