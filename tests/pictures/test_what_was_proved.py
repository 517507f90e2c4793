"""The options that choose what is compared, and how reports say what was."""

from dataclasses import replace

import av
import numpy as np
import polars as pl
import pytest

import pyspatial
from pyspatial.io.video_writer import video_writer

LENS = "190,190,119.5,89.5"


@pytest.fixture(scope="module")
def folder(walk, tmp_path_factory):
    folder = walk.store(tmp_path_factory.mktemp("walk") / "walk")
    np.savetxt(folder / "path.tum", np.c_[1.6e9 + np.arange(24) / 30, walk.poses], "%.6f")
    with video_writer(folder / "video.mp4", (240, 180), 30) as write:
        for picture in walk.pictures:
            write(np.dstack([picture] * 3))
    return folder


def verdicts(outcome):
    return {" ".join(each["streams"]): each["verdict"] for each in outcome.json["comparisons"]}


def test_the_terminal_leads_with_the_comparisons_and_leaves_out_empty_rows(cli, folder):
    lines = cli("check", folder).stdout.splitlines()
    assert lines[2].split()[:4] == ["depth", "+", "poses", "agree"] and lines[-1] == "verified"
    assert not any(line.endswith(" -") or "watermark" in line for line in lines)


def test_a_skipped_stream_is_not_verified(cli, folder):
    outcome = cli("check", folder, "--skip", "color", "--json")
    assert verdicts(outcome) == {"depth poses": "agree", "color poses": "not-measured"}
    assert (outcome.status, outcome.json["verified"]) == (0, False)
    outcome = cli("check", folder, "--skip", "depth", "--json")
    assert verdicts(outcome) == {"depth poses": "not-measured", "color poses": "agree"}
    assert cli("check", folder, "--skip", "sound").status == cli("check", folder, "--tolerance", "2").status == 2


def test_a_slight_fault_with_a_cause_is_verified_only_once_it_is_accepted(cli, folder):
    wrong = "--intrinsics", "190,190,119.5,92.5"
    outcome = cli("check", folder, *wrong)
    assert outcome.status == 0
    assert outcome.stdout.splitlines()[-1] == "no errors, but not verified: wrong-intrinsics is left to correct"
    assert cli("check", folder, *wrong, "--tolerance", "0.02").stdout.splitlines()[-1] == "verified"


def test_drift_in_the_poses_is_not_blamed_on_the_colour(walk, tmp_path):
    poses = walk.poses + np.outer(np.arange(24), [0.012, 0.004, 0.014, 0, 0, 0, 0])
    report = pyspatial.diagnose(replace(walk, poses=poses).store(tmp_path))
    assert "pose-drift" in {each.code for each in report.findings}
    assert not [each for each in report.findings if "colour" in each.message.lower() or "travels" in each.message]


def test_poses_alone_are_never_a_bare_ok(cli, folder, tmp_path):
    outcome = cli("check", folder / "path.tum", "--report", tmp_path / "page.html")
    assert outcome.stdout.splitlines()[-1] == "no errors, but not verified: there are no two streams to compare"
    assert "depth" not in outcome.stdout and "Passed" not in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize("video", ["video.mp4", "color", "color/*.png"])
def test_a_trajectory_takes_a_video_or_pictures(cli, folder, video):
    outcome = cli("check", folder / "path.tum", "--video", folder / video, "--intrinsics", LENS, "--json")
    assert verdicts(outcome) == {"color poses": "agree"} and outcome.json["verified"]


def test_a_video_needs_intrinsics_and_must_exist(cli, folder):
    assert cli("check", folder / "path.tum", "--video", folder / "video.mp4", "--json").codes == ["no-intrinsics"]
    assert cli("check", folder / "path.tum", "--video", folder / "absent.mp4", "--intrinsics", LENS).status == 2


def test_a_damaged_packet_is_named_and_the_rest_of_the_video_is_compared(cli, folder, tmp_path):
    with av.open(folder / "video.mp4") as source:
        last = max(packet.pos for packet in source.demux() if packet.size)
    data = (folder / "video.mp4").read_bytes()
    (tmp_path / "video.mp4").write_bytes(data[:last] + bytes(8) + data[last + 8 :])
    arguments = folder / "path.tum", "--video", tmp_path / "video.mp4", "--intrinsics", LENS, "--json"
    outcome = cli("check", *arguments)
    assert min(outcome.finding("broken-picture")["frames"]) > 18 and outcome.json["comparisons"][0]["coverage"] > 0.8
    assert cli("check", *arguments, "--skip", "color").codes == ["unreadable"]


def test_quick_says_how_little_it_covered(cli, folder):
    arguments = folder / "path.tum", "--video", folder / "video.mp4", "--intrinsics", LENS, "--quick", "--json"
    (comparison,) = cli("check", *arguments).json["comparisons"]
    assert comparison["verdict"] == "agree" and comparison["coverage"] < 0.5


@pytest.mark.parametrize("with_depth", [True, False])
def test_results_and_the_page_show_the_bad_frames(cli, walk, tmp_path, with_depth):
    pictures = [*walk.pictures[:12], np.roll(walk.pictures[12], (12, 12), (0, 1)), *walk.pictures[13:]]
    replace(walk, pictures=pictures, depth=walk.depth if with_depth else None).store(tmp_path / "data/bad")
    replace(walk, depth=None).store(tmp_path / "data/good")
    cli("check", tmp_path / "data", "--results", tmp_path / "results", "--cores", 1)
    items, frames = (pl.read_parquet(tmp_path / f"results/{name}.parquet") for name in ("items", "frames"))
    assert items.select("item", "verified").rows() == [("bad", False), ("good", True)]
    assert frames.filter(ok=False).select("item", "frame").unique().rows() == [("bad", 12)]
    cli("check", tmp_path / "data/bad", "--report", tmp_path / "page.html")
    assert "poses: frames" in (page := (tmp_path / "page.html").read_text()) and "data:image/jpeg" in page
