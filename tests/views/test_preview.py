import json
import sys
from collections import defaultdict
from types import SimpleNamespace

import av
import numpy as np
import pytest
from rerun.chunk import RrdReader

from pyspatial.report.drawing import ACCENT, PANEL
from pyspatial.views import preview_video as layout
from pyspatial.views.preview import preview


def frames_of(path):
    with av.open(str(path)) as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


def panel(frame, at, size=layout.PANEL_SIZE):
    return frame[at[1] : at[1] + size[1], at[0] : at[0] + size[0]].astype(int)


@pytest.fixture(scope="module")
def frames(capture, tmp_path_factory):
    preview(capture, out := tmp_path_factory.mktemp("preview") / "preview.mp4")
    return frames_of(out)


def test_each_frame_shows_the_video_frame_of_its_number(frames):
    cell_px = layout.PANEL_SIZE[0] / 80
    cells = (cell_px * (np.arange(16) + 0.5)).astype(int)
    marks = [panel(frame, layout.COLOUR_AT)[2, cells].mean(axis=1) > 128 for frame in frames]
    assert (marks @ 2 ** np.arange(15, -1, -1)).tolist() == list(range(60))
    assert frames[0].shape == (720, 1280, 3)


def test_a_key_lights_up_on_the_frame_that_presses_it(frames):
    x, y = np.add(layout.KEYS_AT, layout.KEYS["W"][:2]) + np.array([4, 5])
    assert [np.abs(frame[y, x] - np.array(ACCENT)).max() < 50 for frame in frames] == [False] * 30 + [True] * 30


def test_the_cloud_grows(frames):
    first, last = (abs(panel(frames[i], layout.CLOUD_AT, layout.CLOUD_SIZE) - PANEL).max(axis=2) > 30 for i in (0, -1))
    assert 0.03 < first.mean() < 0.8 * last.mean()


def test_depth_is_shown_in_its_colour_on_the_scale(make_dataset, tmp_path):
    preview(make_dataset([np.repeat([1.0, 2.0, 4.0, np.nan], 20)]), tmp_path / "preview.mp4")
    (frame,) = frames_of(tmp_path / "preview.mp4")
    bar = frame[layout.DEPTH_AT[1] + layout.PANEL_SIZE[1] + 10, layout.DEPTH_AT[0] :].astype(int)
    row = panel(frame, layout.DEPTH_AT)[150]
    # The scale runs from 1 m to a tenth past 4 m.
    assert abs(row[225] - bar[round(554 * np.log(2) / np.log(4.4))]).max() < 12
    assert abs(row[430] - PANEL).max() < 8


def test_a_damaged_map_is_reported_and_the_video_goes_on(make_dataset, tmp_path, cli):
    root = make_dataset([5.0] * 4)
    (root / "depth" / "1.npy").write_bytes(b"")
    assert cli("preview", root, "--out", tmp_path / "preview.mp4", "--json").finding("unreadable")["frames"] == [1]
    assert len(frames_of(tmp_path / "preview.mp4")) == 4


def test_the_flag_travels_into_the_video(make_dataset, tmp_path):
    root = make_dataset([5.0])
    (root / "flags.json").write_text(json.dumps({"non_trainable": True}))
    assert preview(root, tmp_path / "preview.mp4").details["non_trainable"] is True
    with av.open(str(tmp_path / "preview.mp4")) as container:
        assert "non_trainable: true" in container.metadata["comment"]


@pytest.mark.parametrize("platform", ["linux", "win32"])
def test_a_recording_holds_every_part(flagged_capture, tmp_path, monkeypatch, platform):
    monkeypatch.setattr("pyspatial.views.preview_rerun.sys", SimpleNamespace(platform=platform))
    report = preview(flagged_capture, tmp_path / "preview.rrd")
    batches = defaultdict(list)
    for chunk in RrdReader(tmp_path / "preview.rrd").stream():
        batches[chunk.entity_path].extend(chunk.to_record_batch().to_pylist())
    assert [len(batches[f"/world/camera/{name}"]) for name in ("colour", "depth")] == [60, 30]
    clouds = [row["Points3D:positions"] for name, rows in batches.items() if "/cloud/" in name for row in rows]
    assert (len(clouds), sum(map(len, clouds))) == (30, report.metrics["points"])
    assert [(row["frame"], row["TextLog:text"]) for row in batches["/input/keys"]] == [(0, [""]), (30, ["W"])]
    assert "non_trainable: true" in batches["/about"][0]["TextDocument:text"][0]


def test_a_recording_names_its_extra(capture, tmp_path, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "rerun", None)
    monkeypatch.delitem(sys.modules, "pyspatial.views.preview_rerun", raising=False)
    assert cli("preview", capture, "--out", tmp_path / "a.rrd", "--json").codes == ["missing-extra"]


def test_the_dataset_s_video_is_never_replaced(flagged_capture, capture, cli):
    outcome = cli("preview", flagged_capture, "--out", flagged_capture / "video.mp4", "--json")
    assert outcome.codes == ["output-overlaps-input"]
    assert (flagged_capture / "video.mp4").read_bytes() == (capture / "video.mp4").read_bytes()


def test_blank_depth_and_unknown_formats_are_refused(make_dataset, tmp_path, cli):
    root = make_dataset([np.nan] * 2)
    assert cli("preview", root, "--out", tmp_path / "a.mp4", "--json").codes == ["no-depth"]
    assert ".mp4 or .rrd" in cli("preview", root, "--out", tmp_path / "a.gif").stderr
