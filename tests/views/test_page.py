import re
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import pyspatial
from pyspatial.checks.depth_pictures import disagreement_picture, pixel_errors
from pyspatial.figures import Lines, Paths, Picture, Table
from pyspatial.findings import Finding, Report
from pyspatial.report.page import write_page

MARKUP = """<script>a("b")</script><img src='x'> & {{ 7 * 7 }}"""
STILL = [0.0, 0, 0, 0, 0, 0, 1]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.elements, self.texts = [], []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.elements.append({"tag": tag, **dict(attributes)})

    def handle_data(self, data):
        self.texts.append(data.strip())

    def outline(self, name):
        """The strokes of the first SVG path of a class, each as (N, 2) pixels."""
        data = next(item["d"] for item in self.elements if "d" in item and name in item["class"].split())
        return [np.array(re.findall(r"(-?[\d.]+),(-?[\d.]+)", part), float) for part in data.split("M")[1:]]


@pytest.fixture
def page_of(tmp_path):
    def write(*figures, path="data", **parts):
        write_page(Report(Path(path), "capture", figures=lambda: figures, **parts), tmp_path / "page.html")
        return Page(tmp_path / "page.html")

    return write


@pytest.mark.parametrize(
    ("severities", "verdict"),
    [(["info"], "Done"), (["warning"], "Done, with 1 warning"), (["error"] * 2, "Failed: 2 errors")],
)
def test_the_verdict_follows_the_findings(page_of, severities, verdict):
    assert verdict in page_of(findings=[Finding("code", severity, "Words.") for severity in severities]).texts


def test_names_and_metadata_stay_text(page_of):
    page = page_of(
        Lines(MARKUP, MARKUP, MARKUP, {MARKUP: ([0, 1], [0, 1])}, {MARKUP: [0.5]}),
        Paths(MARKUP, {MARKUP: np.array([STILL])}),
        Picture(MARKUP, np.zeros((2, 2, 3), np.uint8), MARKUP),
        Table(MARKUP, [MARKUP], [[MARKUP]]),
        path="\udcff" + MARKUP,
        metrics={MARKUP: [MARKUP]},
        details={MARKUP: {MARKUP: MARKUP}},
        findings=[Finding(MARKUP, "error", MARKUP, np.arange(3))],
    )
    assert page.texts.count(MARKUP) == 19
    assert "script" not in [element["tag"] for element in page.elements]
    assert [element["src"][:11] for element in page.elements if "src" in element] == ["data:image/"]


def test_a_long_curve_keeps_its_peaks_and_gaps(page_of, tmp_path):
    y = np.full(1_000_000, 5.0)
    y[[250_001, 750_001]], y[500_000] = [9, 3], np.nan
    before, after = page_of(Lines("", "", "", {"error": (np.arange(len(y)), y)})).outline("curve")
    level = before[0, 1]
    assert (level - before[:, 1].min()) / (after[:, 1].max() - level) == pytest.approx(2, abs=0.01)
    assert (tmp_path / "page.html").stat().st_size < 100_000


@pytest.mark.parametrize("up", [(0, -1, 0), None])
def test_a_right_turn_is_drawn_as_one_and_to_scale(page_of, up):
    poses = np.tile(STILL, (3, 1))
    poses[:, :3] = [[0, 0, 0], [0, 0, 2], [1, 0, 2]]
    page = page_of(Paths("", {"camera": poses}, up))
    ahead, right = np.diff(page.outline("curve")[0], axis=0)
    assert [*ahead, *right] == pytest.approx([0, -360, 180, 0], abs=0.2)
    apex, *corners = page.outline("frustums")[0][:3]
    assert all(corner[1] < apex[1] for corner in corners)


@pytest.mark.parametrize("values", [[], [np.nan], [0.0], [7.0, 7.0], [np.inf, 1.0], [1.4e18, 1.4e18 + 512], [1e-30, 0]])
def test_degenerate_figures_are_drawn(page_of, values):
    poses = np.tile(STILL, (len(values), 1))
    poses[:, 0] = values
    page = page_of(
        Lines("", "", "", {"a": (values, values)}, {"b": values}), Paths("", {"a": poses}), Table("", [], [])
    )
    assert [element["tag"] for element in page.elements].count("svg") == 2
    assert not any(re.search("nan|inf", element.get("d", "")) for element in page.elements)


def test_what_was_not_measured_is_a_dash(page_of):
    texts = page_of(metrics={"a": None, "b": float("nan"), "c": np.int64(3600), "d": 0.0}).texts
    assert (texts.count("—"), "3,600" in texts, "0" in texts) == (2, True, True)


def test_the_picture_is_red_where_maps_disagree(make_dataset):
    moved = np.full((60, 80), 5.0)
    moved[:, 40:] = 4.0
    dataset = pyspatial.open_dataset(make_dataset([5.0, moved]))
    np.testing.assert_allclose(pixel_errors(dataset, 0, 1), (5 - moved) / moved)
    agreeing, disagreeing = disagreement_picture(dataset, 0, 1)[150, [560, 820]]
    assert (agreeing.argmax(), disagreeing.argmax()) == (2, 0)


def test_chromium_draws_a_capture_s_page(capture, tmp_path, cli):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    assert cli("check", capture, "--report", tmp_path / "page.html").status == 0
    options = [
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
        "--window-size=1100,3600",
    ]
    places = [f"--user-data-dir={tmp_path / 'browser'}", f"--screenshot={tmp_path / 'page.png'}"]
    subprocess.run(
        [chromium, *options, *places, (tmp_path / "page.html").as_uri()], check=True, capture_output=True, timeout=120
    )
    shot = np.asarray(Image.open(tmp_path / "page.png").convert("RGB")).astype(int)

    def pixels_of(colour):
        return (abs(shot - colour).max(axis=2) < 12).sum()

    assert pixels_of([0x2F, 0x7D, 0xE1]) > 300, "the curves"
    assert pixels_of([11, 14, 19]) > 30_000, "the pictures"
