"""Colour against depth and poses, on a rendered room with one fault at a time."""

import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

import pyspatial
from pyspatial.checks.color import ColorCheck


def test_sound_colour_is_verified_in_every_frame(checked, walk):
    report, comparison, _ = checked(walk)
    assert report.verified and not report.findings
    assert (comparison.streams, comparison.coverage) == (("color", "depth", "poses"), 1)
    assert list(comparison.frame_errors) == list(range(24))
    assert comparison.error < 0.05


def test_exposure_noise_and_a_thing_that_moves_raise_no_alarm(checked, walk, elsewhere):
    rng, pictures = np.random.default_rng(0), []
    for index, picture in enumerate(walk.pictures):
        picture = picture.copy()
        picture[:, 4 * index :][:, :120] = elsewhere.pictures[0][:, :120]
        pictures.append((picture * rng.uniform(0.4, 0.9) + rng.uniform(0, 8, picture.shape)).astype(np.uint8))
    assert checked(replace(walk, pictures=pictures))[0].verified


def test_a_distorted_lens_is_verified(checked, rendered):
    report, comparison, _ = checked(rendered(k1=-0.15, frames=12))
    assert report.verified and comparison.error < 0.1


def test_views_in_no_order_are_verified(checked, walk):
    order = np.random.default_rng(0).permutation(24)
    shuffled = replace(walk, poses=walk.poses[order], depth=[walk.depth[i] for i in order])
    assert checked(replace(shuffled, pictures=[walk.pictures[i] for i in order]))[1].verdict == "agree"
    assert checked(shuffled)[1].verdict == "disagree"


@pytest.mark.parametrize("lag", [1, -3])
def test_a_lag_is_measured_and_its_remedy_works(walk, tmp_path, lag):
    folder = replace(walk, pictures=[walk.pictures[np.clip(i - lag, 0, 23)] for i in range(24)]).store(tmp_path)
    (finding,) = (each for each in pyspatial.check(folder).findings if each.cause)
    assert (finding.code, finding.cause, finding.severity) == ("color-lag", "lag", "error")
    assert f"Add {-lag} to lag_frames" in finding.message
    profile = (folder / "profile.toml").read_text().replace('"color/*.png"', f'"color/*.png", lag_frames = {-lag}')
    (folder / "profile.toml").write_text(profile)
    assert pyspatial.check(folder).verified


@pytest.mark.parametrize(
    ("change", "words", "cause"),
    [
        (lambda pictures: [each[:, ::-1] for each in pictures], "mirrored", "convention"),
        (lambda pictures: [each[::-1] for each in pictures], "bottom row first", "convention"),
        (lambda pictures: pictures[::-1], "reverse order", None),
    ],
)
def test_flipped_pictures_are_named(checked, walk, change, words, cause):
    finding = checked(replace(walk, pictures=change(walk.pictures)))[2]["color-flipped"]
    assert words in finding.message and finding.cause == cause


def test_depth_rows_stored_bottom_first_are_not_called_a_left_handed_world(checked, walk):
    errors = checked(replace(walk, depth=[z[::-1] for z in walk.depth]))[2]
    assert "as: depth rows stored bottom first." in errors["wrong-convention"].message


@pytest.mark.parametrize("is_rest_as_bad", [False, True])
def test_a_lag_in_one_stretch_is_named_only_if_that_agrees_worse_than_the_rest(walk, tmp_path, is_rest_as_bad):
    pictures = [walk.pictures[i - (i >= 12)] for i in range(24)]
    check = ColorCheck(pyspatial.open_dataset(replace(walk, pictures=pictures).store(tmp_path)))
    check.decode()
    method = check.method
    assert method.links.moves.any()
    if is_rest_as_bad:
        method.tested = [each._replace(error=0.5) for each in method.tested]
    assert ("lag" in {each.cause for each in check.judge()[1]}) != is_rest_as_bad


def test_a_video_of_a_like_place_is_not_called_late(repository, tmp_path):
    root = shutil.copytree(repository / "fixtures/capture", tmp_path / "capture")
    shutil.copy(repository / "fixtures/spatialvid/videos/group_0001/hall-walk.mp4", root / "video.mp4")
    codes = {each.code for each in pyspatial.check(root).findings}
    assert "color-mismatch" in codes and "color-lag" not in codes


def test_another_recordings_colour_has_no_cause(checked, walk, elsewhere):
    report, comparison, errors = checked(replace(walk, pictures=elsewhere.pictures))
    assert list(errors) == ["color-mismatch"] and comparison.verdict == "disagree"
    assert not any(finding.cause for finding in report.findings)


def test_a_wrong_picture_at_the_end_of_a_span_does_not_accuse_its_start(real_data, tmp_path):
    source = real_data / "scenes/hololens"
    for index, name in enumerate(sorted(path.name for path in (source / "images").iterdir())[:16]):
        picture = cv2.imread(str(source / "images" / name))
        cv2.imwrite(str(tmp_path / f"{index}.jpg"), picture[:, ::-1] if index == 5 else picture)
        (tmp_path / f"{index}.png").write_bytes((source / "depth" / name).read_bytes())
    (tmp_path / "profile.toml").write_text(
        f'poses = {{path = "{source}/poses.txt", layout = "matrix4x4"}}\nintrinsics = {{path = "{source}/K.txt"}}\n'
        'depth = {path = "*.png", scale = 1000}\ncolour = {path = "*.jpg"}\n'
    )
    assert [each.frames for each in pyspatial.check(tmp_path).findings if each.severity == "error"] == [[5]]


def test_a_foreign_stretch_is_named(checked, walk, elsewhere):
    errors = checked(replace(walk, pictures=[*walk.pictures[:10], *elsewhere.pictures[10:14], *walk.pictures[14:]]))[2]
    assert errors["color-stretch"].frames == [10, 11, 12, 13]


@pytest.mark.parametrize(("zoom", "severity"), [(1.01, None), (1.05, "warning"), (1.12, "error")])
def test_colour_from_another_lens_is_measured(checked, walk, zoom, severity):
    matrix = cv2.getRotationMatrix2D((119.5, 89.5), 0, zoom)
    report = checked(replace(walk, pictures=[cv2.warpAffine(each, matrix, (240, 180)) for each in walk.pictures]))[0]
    assert [(each.severity, each.cause) for each in report.findings] == [(severity, "color-camera")] * bool(severity)
    for finding in report.findings:
        assert float(finding.message.split("focal length of ")[1].split()[0]) == pytest.approx(190 * zoom, abs=2)


def test_a_zoomed_picture_is_found_and_saved_under_forward_motion(real_data, tmp_path):
    dataset = pyspatial.open_dataset(real_data / "scenes/blender/sky_dolly")
    lens = dataset.intrinsics[0]
    np.savetxt(tmp_path / "poses.txt", dataset.world_from_cam)
    for index, frame in enumerate(dataset):
        np.save(tmp_path / f"{index}.npy", frame.depth)
        Image.fromarray(frame.color).save(tmp_path / f"{index}.png")
    (tmp_path / "profile.toml").write_text(
        f'poses = {{path = "poses.txt"}}\ndepth = {{path = "*.npy"}}\nintrinsics = {{values = {lens.tolist()}}}\n'
        f'colour = {{path = "*.png", intrinsics = {{values = {(lens * [0.85, 0.85, 1, 1]).tolist()}}}}}'
    )
    assert [each.cause for each in pyspatial.check(tmp_path).findings] == ["color-camera"]
    pyspatial.diagnose(tmp_path, write=tmp_path / "found.toml")
    assert pyspatial.open_dataset(tmp_path / "found.toml")[0].color_intrinsics == pytest.approx(lens, rel=0.015)
    assert pyspatial.check(tmp_path / "found.toml").verified


def test_a_frozen_video_is_not_blamed_on_its_lens(checked, walk, monkeypatch):
    monkeypatch.setattr(
        "pyspatial.checks.color_causes._is_corrected", lambda before, after, _: after.sum() < before.sum()
    )
    monkeypatch.setattr("pyspatial.checks.color_causes._flip_finding", lambda *_: None)
    report = checked(replace(walk, pictures=walk.pictures[:1] * len(walk.pictures)))[0]
    assert not report.ok and not any(finding.cause for finding in report.findings)


def test_black_frozen_and_broken_pictures_are_named_without_their_depth(walk, tmp_path):
    pictures = list(walk.pictures)
    pictures[3], pictures[11] = 0 * pictures[3] + 8, pictures[10]
    folder = replace(walk, pictures=pictures).store(tmp_path)
    (folder / "color/17.png").write_bytes((folder / "color/17.png").read_bytes()[:9000])
    for index in range(1, 24, 2):
        (folder / f"depth/{index}.png").unlink()
    frames = {each.code: each.frames for each in pyspatial.check(folder).findings}
    assert (frames["black-picture"], frames["repeated-picture"], frames["broken-picture"]) == ([3], [11], [17])


@pytest.mark.parametrize("skip", ["", "depth"])
def test_a_slow_camera_is_verified(checked, rendered, skip):
    assert checked(rendered(frames=15, travel=0.05, turn=0.015), skip=skip)[1].verdict == "agree"


def test_dim_pictures_are_not_black(checked, walk):
    assert checked(replace(walk, pictures=[each // 10 for each in walk.pictures]))[0].verified


def test_what_shows_nothing_is_not_a_pass(checked, walk):
    still = replace(walk, poses=walk.poses[[0] * 8], depth=walk.depth[:1] * 8, pictures=walk.pictures[:1] * 8)
    blank = replace(walk, pictures=[np.full_like(each, 200) for each in walk.pictures])
    for recording, reason in [(still, "barely moves"), (blank, "textured")]:
        report, comparison, _ = checked(recording)
        assert report.ok and not report.verified
        assert comparison.verdict == "not-measured" and reason in comparison.reason


def test_colour_that_repeats_the_depths_camera_follows_its_correction(walk, tmp_path):
    folder = replace(walk, focal=209).store(tmp_path / "set")
    profile, own = folder / "profile.toml", '"color/*.png", intrinsics = {values = [209, 209, 119.5, 89.5]}'
    profile.write_text(profile.read_text().replace('"color/*.png"', own))
    pyspatial.diagnose(folder, write=tmp_path / "found.toml")
    dataset = pyspatial.open_dataset(tmp_path / "found.toml")
    assert dataset.intrinsics[0, 0] == pytest.approx(190, rel=0.01)
    assert dataset.cameras_of(dataset.color_stream).intrinsics[0] == pytest.approx(dataset.intrinsics[0])
