import json
import zipfile
from fractions import Fraction

import av
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import pyspatial as ps
from pyspatial.io.video_writer import video_writer


def errors(report):
    return {finding.code: finding for finding in report.findings if finding.severity == "error"}


def found(report, code):
    (finding,) = (finding for finding in report.findings if finding.code == code)
    return finding


def test_a_good_package_matches_its_truth(package, cli):
    outcome = cli("check", package.path, "--json", "--watermark", package.truth["watermark"])
    report, truth = outcome.json, package.truth
    assert (outcome.status, report["ok"], report["kind"], report["non_trainable"]) == (0, True, "capture", None)
    assert outcome.codes == ["micro-jump"]
    assert outcome.finding("micro-jump")["frames"] == truth["micro_jump_frames"]
    expected = {
        "duration_s": 8,
        "video_frames": truth["video_frames"],
        "depth_frames": truth["depth_frames"],
        "pairing_coverage": 1,
        "watermark_mismatches": 0,
        "path_length": truth["path_length_m"],
        "elevation_range": truth["elevation_range_m"],
        "pairs": 115,
        "viewmodel_share": 51 * 51 / (320 * 180),
    }
    assert {name: report["metrics"][name] for name in expected} == pytest.approx(expected, rel=1e-4)
    assert report["metrics"]["viewmodel_range"] == pytest.approx([0.21, 0.95], abs=0.011)
    assert report["metrics"]["depth_step"]["16-32"] == pytest.approx(2**-6, rel=0.05)


def pair_error(package, rows, a, b):
    """The vendor's definition, in the package's own conventions."""
    fx, fy, cx, cy = (2 / 3 * value for value in rows[a]["camera_intrinsics"].values())
    z_a, z_b = (np.where(z > 1.05, z, np.nan).astype(float) for z in map(package.depth, (a, b)))
    v, u = np.indices(z_a.shape)
    points = np.stack([(u - cx) / fx * z_a, -(v - cy) / fy * z_a, z_a], axis=-1)[z_a > 0]
    turn_a, turn_b = (Rotation.from_quat(rows[i]["camera_rotation_quaternion"]) for i in (a, b))
    x, y, z = turn_b.apply(turn_a.inv().apply(points) + rows[a]["camera_position"] - rows[b]["camera_position"]).T
    u, v = np.rint([cx + fx * x / z, cy - fy * y / z]).astype(int)
    seen = (z > 0) & (u >= 0) & (u < 320) & (v >= 0) & (v < 180)
    return np.nanmedian(abs(z[seen] / z_b[v[seen], u[seen]] - 1))


def test_consistency_is_the_vendors_figure(package):
    rows = json.loads((package.path / "action_camera_30fps.json").read_text())
    each = np.array([pair_error(package, rows, a, a + 10) for a in range(0, 230, 2)])
    full, quick = ps.check(package.path).metrics, ps.check(package.path, quick=True).metrics
    assert full["consistency_all_pairs"] == pytest.approx(np.median(each), rel=1e-3)
    assert full["consistency"] == pytest.approx(np.median(each[np.rint(np.linspace(0, 114, 12)).astype(int)]), rel=1e-3)
    assert full["worst_pair"]["frames"] == [2 * each.argmax(), 2 * each.argmax() + 10]
    assert (quick["consistency"], quick["consistency_all_pairs"], quick["pairs"]) == (full["consistency"], None, 12)
    assert quick["watermark_mismatches"] is None


def times(field, factors):
    return lambda row: row.update({field: np.multiply(row[field], factors).tolist()})


def mirror(row):
    times("camera_position", [1, 1, -1])(row)
    times("camera_rotation_quaternion", [-1, -1, 1, 1])(row)


def intrinsics_times(factor, keys=("fx", "fy", "cx", "cy")):
    return lambda row: row["camera_intrinsics"].update({key: factor * row["camera_intrinsics"][key] for key in keys})


@pytest.mark.parametrize(
    ("change", "rival"),
    [
        (times("camera_rotation_quaternion", [-1, -1, -1, 1]), "camera-to-world"),
        (mirror, "x right, y up, z back"),
        (times("camera_position", [-1, 1, 1]), "x negated in the positions"),
        (intrinsics_times(1.5), "another raster, to be scaled by 0.6667"),
        (intrinsics_times(2 / 3), "another raster, to be scaled by 1.5"),
        (times("camera_position", 100), "stored depth is 0.01 times"),
        (
            lambda row: row.update(camera_rotation_quaternion=np.roll(row["camera_rotation_quaternion"], 1).tolist()),
            "wxyz",
        ),
    ],
)
@pytest.mark.parametrize("quick", [False, True])
def test_a_wrong_convention_names_the_rival_that_wins(package, change, rival, quick):
    package.edit_rows(change)
    assert rival in errors(ps.check(package.path, quick=quick))["wrong-convention"].message


def test_a_wrong_focal_length_is_measured(package):
    package.edit_rows(intrinsics_times(1.25, ("fx", "fy")))
    finding = errors(ps.check(package.path, quick=True))["wrong-intrinsics"]
    assert finding.cause == "intrinsics"
    assert "a focal length of 116." in finding.message


def test_depth_of_another_order_fits_no_reading(package):
    members = package.members()
    package.write_members(dict(zip(np.random.default_rng(0).permutation(list(members)), members.values(), strict=True)))
    assert "no-reading-fits" in errors(ps.check(package.path))


@pytest.mark.parametrize("frames", [2, -4])
def test_depth_that_leads_or_lags_is_an_error_that_says_by_how_much(package, frames):
    members = package.members()
    package.write_members(
        {f"depth_{n}.exr": members[f"depth_{np.clip(n + frames, 0, 238)}.exr"] for n in range(0, 240, 2)}
    )
    words = f"{'leads' if frames > 0 else 'lags'} its poses by {abs(frames)}.0"
    assert words in errors(ps.check(package.path))["depth-lag"].message


def turn_in_stretch(row):
    if 100 <= row["frame"] < 130:
        turn = Rotation.from_euler("x", 3 * (-1) ** (row["frame"] // 10), degrees=True)
        row["camera_rotation_quaternion"] = (
            (turn * Rotation.from_quat(row["camera_rotation_quaternion"])).as_quat().tolist()
        )


def test_one_bad_stretch_is_named(package):
    package.edit_rows(turn_in_stretch)
    report = ps.check(package.path)
    assert list(errors(report)) == ["bad-stretch", "color-stretch"]
    assert found(report, "bad-stretch").frames == list(range(100, 130, 2))
    assert report.metrics["consistency"] < 0.004


@pytest.mark.parametrize(("also_crowded", "tolerance"), [([], None), ([104], 0.05)])
def test_one_pair_that_agrees_by_way_of_other_maps_is_no_jump(package, monkeypatch, also_crowded, tolerance):
    monkeypatch.setattr("pyspatial.checks.depth_stretches.static_part_agrees", lambda *_: False)
    bands = np.indices(package.depth(100).shape)[0] % 7 // 2  # Movers fill 2/7 of each view, and so most of this pair.
    package.edit_depth([100], lambda z: np.where(bands == 0, 2 * z, z))
    package.edit_depth([110], lambda z: np.where(bands == 1, 3 * z, z))
    package.edit_depth(also_crowded, lambda z: np.where(bands == 2, 4 * z, z))
    report = ps.check(package.path, skip=["color"], tolerance=tolerance)
    assert report.ok and found(report, "changing-view").frames == [100]


def test_a_short_slip_of_one_frame_is_found(package):
    rows = json.loads((package.path / "action_camera_30fps.json").read_text())
    pose = ("camera_position", "camera_rotation_quaternion")
    earlier = {frame: {name: rows[frame - 1][name] for name in pose} for frame in range(100, 130)}
    package.edit_rows(lambda row: row.update(earlier.get(row["frame"], {})))
    slip = errors(ps.check(package.path, skip=["color"]))["bad-stretch"]
    assert slip.cause == "lag" and "1 frame later" in slip.message
    assert set(range(104, 126, 2)) <= set(slip.frames) <= set(range(94, 136))


@pytest.mark.parametrize("step", [0.05, 0.1])
def test_rounded_positions_are_called_no_slip(package, step):
    package.edit_rows(lambda row: row.update(camera_position=[round(x / step) * step for x in row["camera_position"]]))
    report = ps.check(package.path, skip=["color"])
    assert found(report, "loose-poses") and "lag" not in [finding.cause for finding in report.findings]


def turn(row, degrees):
    turned = Rotation.from_euler("y", degrees, degrees=True) * Rotation.from_quat(row["camera_rotation_quaternion"])
    row["camera_rotation_quaternion"] = turned.as_quat().tolist()


def shift(row, by):
    row["camera_position"] = np.add(row["camera_position"], by).tolist()


@pytest.mark.parametrize(
    ("change", "end"),
    [
        (lambda row: turn(row, 180), 108),
        (lambda row: shift(row, [0, 500, 0]), 108),
        (lambda row: shift(row, [0, 500, 0]), 140),
        (lambda row: shift(row, [0, 0.3, 0]), 140),
    ],
)
def test_a_stretch_that_shares_no_view_or_is_moved_as_one_piece_is_named(package, change, end):
    package.edit_rows(lambda row: change(row) if 100 <= row["frame"] < end else None)
    assert errors(ps.check(package.path))["bad-stretch"].frames == list(range(100, end, 2))


def test_a_jump_in_the_poses_is_pinned_between_two_maps(package):
    package.edit_rows(lambda row: shift(row, [0, 0.3, 0]) if row["frame"] >= 100 else None)
    assert "98 to 100 (a jump in the poses or the depth)" in errors(ps.check(package.path))["bad-stretch"].message


def test_a_long_lag_is_measured(package):
    rows = json.loads((package.path / "action_camera_30fps.json").read_text())
    pose = ("camera_position", "camera_rotation_quaternion")
    package.edit_rows(lambda row: row.update({name: rows[min(row["frame"] + 15, 239)][name] for name in pose}))
    assert "lags its poses by 15.0" in errors(ps.check(package.path, quick=True))["depth-lag"].message
    assert ps.diagnose(package.path).details["reading"]["lag_frames"] == -15


def test_one_time_that_is_no_date_is_named(package):
    package.edit_rows(lambda row: row.update(time="12:noon") if row["frame"] == 7 else None)
    assert "entry 7" in errors(ps.check(package.path))["bad-timestamp"].message


def test_a_package_cannot_waive_its_checks_with_a_profile(package):
    (package.path / "profile.toml").write_text('root = ".."\n[poses]\npath = "x"\nlayout = "matrix4x4"')
    (package.path / "systeminfo.json").write_text("{}")
    assert list(errors(ps.check(package.path))) == ["bad-digest"]


def test_one_bad_map_is_named(package):
    package.edit_depth([80], lambda z: np.where(z > 1.05, z * 1.05, z))
    assert errors(ps.check(package.path))["bad-stretch"].frames == [80]


def test_a_changed_file_fails_its_digest_unless_quick(package, cli):
    (package.path / "systeminfo.json").write_text("{}")
    outcome = cli("check", package.path, "--json")
    assert outcome.status == 1
    assert "systeminfo.json" in outcome.finding("bad-digest")["message"]
    assert ps.check(package.path, quick=True).ok


def test_missing_broken_blank_repeated_and_odd_maps(package):
    package.edit_depth([30], lambda z: np.full_like(z, np.nan))
    package.edit_depth([0], lambda z: z[:90].copy())
    package.edit_depth([50], lambda z: np.where(np.eye(*z.shape), np.float16(1.06), z))
    members = package.members()
    del members["depth_10.exr"]
    members |= {"depth_20.exr": members["depth_20.exr"][:900], "depth_42.exr": members["depth_40.exr"]}
    members |= {"depth_7.exr": members["depth_6.exr"], "depth_060.exr": members["depth_60.exr"], "depth_999.exr": b""}
    package.write_members(members)
    report = ps.check(package.path)
    expected = {
        "missing-depth": [10],
        "broken-depth": [0, 20],
        "blank-depth": [30],
        "repeated-depth": [7, 42],
        "viewmodel-gap": [50],
        "extra-depth": [7],
        "duplicate-depth": [60],
        "unposed-depth": [999],
    }
    assert {code: found(report, code).frames for code in expected} == expected
    assert "depth_20.exr" in found(report, "broken-depth").message
    assert (report.metrics["pairing_coverage"], report.metrics["viewmodel_gap_clean"]) == (117 / 120, False)


def test_nothing_measured_is_no_pass(package):
    package.write_members({"depth_0.exr": package.members()["depth_0.exr"]})
    report = ps.check(package.path)
    assert "not-measured" in errors(report)
    assert report.metrics["consistency"] is None


@pytest.mark.parametrize(
    "name",
    ["video.mp4", "depth.zip", "systeminfo.json", "sha256.json", "action_camera.json", "action_camera_30fps.json"],
)
@pytest.mark.parametrize("damage", ["cut", "absent"])
def test_a_cut_or_absent_file_is_a_finding_that_names_it(package, cli, name, damage):
    path = package.path / name
    path.unlink() if damage == "absent" else path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    outcome = cli("check", package.path, "--json")
    assert outcome.status == 1
    assert any(name in f["message"] for f in outcome.json["findings"] if f["code"] in ("missing-file", "unreadable"))


def test_the_forms_that_a_vendor_may_use_read_alike(package):
    clean = ps.check(package.path).metrics
    members = {f"depth\\depth_{int(name[6:-4]):06}.exr": data for name, data in package.members().items()}
    package.write_members(members | {"__MACOSX/depth/._depth_000000.exr": b"x"}, zipfile.ZIP_DEFLATED)
    package.edit_rows(
        lambda row: row.update(camera_position=dict(zip("xyz", row["camera_position"], strict=True)), more="x")
    )
    (package.path / "action_camera.json").rename(package.path / "action_camera_15fps.json")
    package.seal()
    (package.path / ".DS_Store").touch()
    report = ps.check(package.path)
    assert (report.metrics, [finding.code for finding in report.findings]) == (clean, ["micro-jump"])


def at(frames, change):
    return lambda row: change(row) if row["frame"] in frames else None


@pytest.mark.parametrize(
    ("change", "code", "frames"),
    [
        (at([51], lambda row: False), "missing-frame", [51]),
        (at([51], lambda row: row.update(frame=49)), "duplicate-frame", [49]),
        (at([51], lambda row: row.update(frame=49)), "out-of-order", [49]),
        (at([239], lambda row: False), "frame-count", ()),
        (at([61], lambda row: row.update(time="2026-08-06 12:00:02.058")), "clock", [61]),
        (at([9], lambda row: row.update(metric_scale=0.01)), "metric-scale", [9]),
        (at([9], lambda row: row.update(fps=60)), "frame-rate", [9]),
        (at(range(110, 120), times("camera_speed", -1)), "speed-mismatch", list(range(110, 120))),
    ],
)
def test_faults_in_the_rows(package, change, code, frames):
    package.edit_rows(change)
    assert found(ps.check(package.path, quick=True), code).frames == frames


@pytest.mark.parametrize("field", ["camera_position", "camera_intrinsics", "mouse_dx", "keyCode", "time", "fps"])
@pytest.mark.parametrize("value", [None, {"a": 1}])
def test_a_row_that_breaks_the_schema_is_named(package, field, value):
    package.edit_rows(at([0, 7], lambda row: row.update({field: value})), ["action_camera_30fps.json"])
    message = errors(ps.check(package.path, quick=True))["schema"].message
    assert "entry 0" in message
    assert field in message


@pytest.mark.parametrize(
    "change", [times("camera_position", 1.001), lambda row: False, lambda row: row.update(frame=41)]
)
def test_the_two_pose_files_must_agree(package, change):
    package.edit_rows(at([40], change), ["action_camera.json"])
    assert [40] in [f.frames for f in ps.check(package.path, quick=True).findings if f.code == "pose-files-differ"]


def rewrite_video(package, frames, ticks):
    with av.open(package.path / "video.mp4") as source:
        pictures = [frame.to_ndarray(format="yuv420p") for frame in source.decode(video=0)]
    with av.open(package.path / "video.mp4", "w") as out:
        stream = out.add_stream("libx264", rate=30, options={"preset": "ultrafast"})
        stream.width, stream.height = 480, 270
        for index, tick in zip(frames, ticks, strict=True):
            frame = av.VideoFrame.from_ndarray(pictures[index], "yuv420p")
            frame.pts, frame.time_base = tick, Fraction(1, 30)
            out.mux(stream.encode(frame))
        out.mux(stream.encode())
    package.seal()


def test_dropped_and_repeated_video_frames_are_named(package):
    rewrite_video(package, [*range(50), *range(51, 54), *range(53, 240)], range(240))
    report = ps.check(package.path, quick=True, watermark=(0, 0, 6, 16))
    assert report.metrics["watermark_mismatches"] == 3
    assert (found(report, "dropped-video-frame").frames, found(report, "repeated-video-frame").frames) == ([50], [53])


def test_a_video_that_is_not_constant_rate(package):
    rewrite_video(package, range(240), [*range(100), *range(102, 242)])
    assert errors(ps.check(package.path, quick=True))["variable-frame-rate"].frames == [100]


def test_nothing_outside_the_package_is_read(package):
    (package.path.parent / "secret").write_text("x")
    (package.path / "sha256.json").write_text(json.dumps({"../secret": "0" * 64}))
    assert set(errors(ps.check(package.path))) == {"unsafe-path", "no-digest"}
    (package.path / "video.mp4").unlink()
    (package.path / "video.mp4").symlink_to(package.path.parent / "secret")
    assert "unreadable" in errors(ps.check(package.path))
    (package.path / "more").symlink_to(package.path.parent)
    assert [finding.code for finding in ps.check(package.path).findings] == ["unsafe-path"]


@pytest.mark.parametrize("arguments", [["--watermark", "1,2"], ["--watermark", "0,0,99,16"], ["--calibration", "x"]])
def test_a_wrong_call_exits_with_2_and_one_json_document(package, cli, arguments):
    outcome = cli("check", package.path, "--json", *arguments)
    assert (outcome.status, outcome.json["ok"]) == (2, False)
    assert arguments[0] in outcome.stderr


def test_the_page_shows_the_table_the_plots_and_the_worst_pairs(package, cli, tmp_path):
    package.edit_rows(turn_in_stretch)
    assert cli("check", package.path, "--report", tmp_path / "r.html").status == 1
    page = (tmp_path / "r.html").read_text()
    assert all(text in page for text in ("Elevation range", "consistency over time", "from above", "Where frames 1"))


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("camera_position", [0, 0, 0]),
        ("camera_rotation_quaternion", [1, 0, 0, 0]),
        ("camera_intrinsics", {"fx": 900, "fy": 900, "cx": 240, "cy": 135}),
    ],
)
def test_rows_without_depth_are_held_against_their_neighbours(package, field, value):
    package.edit_rows(lambda row: row.update({field: value} if row["frame"] % 2 else {}))
    assert errors(ps.check(package.path))["stray-pose"].frames == list(range(1, 240, 2))


def test_a_tilted_mount_is_no_pass(package):
    def tilt(row):
        turn = Rotation.from_euler("x", 5, degrees=True) * Rotation.from_quat(row["camera_rotation_quaternion"])
        row["camera_rotation_quaternion"] = turn.as_quat().tolist()

    package.edit_rows(tilt)
    assert list(errors(ps.check(package.path))) == ["wrong-mount"]


def test_a_video_with_a_hole_is_named(package):
    data = bytearray((video := package.path / "video.mp4").read_bytes())
    data[len(data) // 3 : len(data) // 2] = bytes(len(data) // 2 - len(data) // 3)
    video.write_bytes(data)
    package.seal()
    assert "video.mp4" in errors(ps.check(package.path))["unreadable"].message


def test_a_video_of_another_shape_than_the_depth(package):
    with video_writer(package.path / "video.mp4", (64, 64), 30) as write:
        for _ in range(240):
            write(np.zeros((64, 64, 3), np.uint8))
    package.seal()
    assert list(errors(ps.check(package.path))) == ["video-shape", "black-picture"]
