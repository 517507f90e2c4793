"""Written scenes, read with OpenEXR, Pillow and pycolmap alone."""

import json
import runpy
import shutil

import numpy as np
import OpenEXR
import pycolmap
import pytest
import synthetic
from PIL import Image
from scipy.spatial.transform import Rotation

import pyspatial


def read_wai(scene):
    meta = json.loads((scene / "scene_meta.json").read_text())
    for frame in meta["frames"]:
        lens = meta | frame
        rgb = np.asarray(Image.open(scene / frame["image"]))
        z = OpenEXR.File(str(scene / frame["depth"])).channels()["Y"].pixels
        assert (rgb.shape, z.shape, z.dtype) == ((lens["h"], lens["w"], 3), rgb.shape[:2], np.float32)
        [pose] = synthetic.pose_rows(np.array([frame["transform_matrix"]]))
        yield rgb, z, [lens[key] for key in ("fl_x", "fl_y", "cx", "cy")], pose


def names(scene):
    return [int(frame["frame_name"]) for frame in json.loads((scene / "scene_meta.json").read_text())["frames"]]


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("kind", ["plain", "pincushion", "aside", "both"])
@pytest.mark.parametrize("resize", [None, (112, 70)])
def test_pictures_depth_and_cameras_fit_the_room(rooms, color_error, tmp_path, kind, resize):
    report = pyspatial.convert(rooms[kind], tmp_path / "out", "wai", resize=resize, png=True)
    frames = list(read_wai(tmp_path / "out"))

    assert (report.ok, report.verified, len(frames)) == (True, True, 16)
    assert frames[0][1].shape[::-1] == (resize or synthetic.SIZE)
    assert max(color_error(*frame) for frame in frames[::5]) <= 2
    assert np.isfinite(frames[0][1]).all()
    assert pyspatial.check(tmp_path / "out").verified


def test_unchanged_pictures_are_copied_and_others_are_jpeg(cli, rooms, tmp_path):
    assert cli("convert", rooms["plain"], out := tmp_path / "out", "--to", "wai", "--every", 5).status == 0
    assert names(out) == [0, 5, 10, 15]
    assert (out / "images/000005.png").read_bytes() == (rooms["plain"] / "color/5.png").read_bytes()

    assert cli("convert", rooms["plain"], out, "--to", "wai", "--resize", "64x64", "--no-covisibility").status == 0
    assert sorted(path.name for path in out.iterdir()) == ["depth", "images", "scene_meta.json"]
    assert {path.suffix for path in (out / "images").iterdir()} == {".jpg"}
    Image.new("RGB", (8, 8)).save(tmp_path / "95.jpg", quality=95)
    assert Image.open(out / "images/000005.jpg").quantization == Image.open(tmp_path / "95.jpg").quantization


def test_covisibility_is_where_mapanything_maps_it(rooms, tmp_path):
    pyspatial.convert(rooms["plain"], tmp_path / "out", "wai", every=2, check=False)
    path = tmp_path / "out/covisibility/v0/pairwise_covisibility--8x8.npy"
    mapped = np.memmap(path, np.float32, "r", offset=128, shape=(8, 8))
    assert np.array_equal(mapped, pyspatial.covisibility(pyspatial.open_dataset(rooms["plain"]))[::2, ::2])


@pytest.mark.parametrize("options", [[], ["--no-check"], ["--no-check", "--resize", "64x48"]])
def test_broken_frames_are_left_out_and_listed(cli, rooms, tmp_path, options):
    source, out = shutil.copytree(rooms["plain"], tmp_path / "room"), tmp_path / "out"
    (source / "depth/3.png").write_bytes(b"broken")
    (source / "color/9.png").write_bytes((source / "color/9.png").read_bytes()[:500])
    (source / "color/12.png").unlink()
    outcome = cli("convert", source, out, "--to", "wai", "--json", *options)

    assert outcome.status == 0
    assert (outcome.finding("frames-left-out")["frames"], outcome.finding("no-picture")["frames"]) == ([3, 9], [12])
    assert names(out) == sorted({*range(16)} - {3, 9, 12})
    assert len(list(out.glob("images/*"))) == len(list(out.glob("depth/*"))) == 13
    assert np.load(next(out.glob("covisibility/v0/*"))).shape == (13, 13)


def test_a_jpeg_is_copied_only_if_every_loader_reads_it_as_stored(rooms, tmp_path):
    source, out, exif = shutil.copytree(rooms["plain"], tmp_path / "room"), tmp_path / "out", Image.Exif()
    exif[0x0112] = 6
    for path in (source / "color").iterdir():
        Image.open(path).copy().save(path, "JPEG", exif=exif if path.stem == "2" else b"")
    (source / "color/9.png").write_bytes((source / "color/9.png").read_bytes()[:-200])
    pyspatial.convert(source, out, "wai", check=False)

    assert names(out) == sorted({*range(16)} - {9})
    assert (out / "images/000001.jpg").read_bytes() == (source / "color/1.png").read_bytes()
    assert not Image.open(out / "images/000002.jpg").getexif()


@pytest.mark.parametrize(("frame", "cut", "written"), [(5, 2, 16), (5, 3, 15), (0, 64, 0)])
def test_a_picture_of_another_size_is_not_stretched(rooms, tmp_path, frame, cut, written):
    source, out = shutil.copytree(rooms["plain"], tmp_path / "room"), tmp_path / "out"
    Image.open(path := source / f"color/{frame}.png").crop((cut, 0, *synthetic.SIZE)).save(path)
    report = pyspatial.convert(source, out, "wai", check=False)

    assert (report.metrics["frames"], report.ok, out.exists()) == (written, written > 0, written > 0)
    if written < 16:
        assert "×96" in report.findings[0].message
        with pytest.raises(pyspatial.InputError, match=r"5\.png: is"):
            pyspatial.open_dataset(source).clips(1)[5]


def test_masks_reach_colours_own_camera_where_depth_has_holes(rooms, tmp_path):
    source = shutil.copytree(rooms["aside"], tmp_path / "room")
    (source / "masks").mkdir()
    moves = np.zeros(synthetic.SIZE[::-1], bool)
    moves[30:60, 40:80] = True
    for frame in range(15):
        Image.fromarray(moves * np.uint8(255)).save(source / f"masks/{frame}.png")
    with (source / "profile.toml").open("a") as profile:
        profile.write('[masks]\npath = "masks/*.png"\n')
    expected = pyspatial.open_dataset(source).clips(2)[3]["dynamic_mask"]
    for frame, hole in [(3, np.s_[30:45]), (4, np.s_[:])]:
        z = np.array(Image.open(path := source / f"depth/{frame}.png"))
        z[hole] = 0
        Image.fromarray(z).save(path)
    report = pyspatial.convert(source, tmp_path / "out", "wai", check=False)

    for frame, whole in zip((3, 4), expected, strict=True):
        found = np.asarray(Image.open(tmp_path / f"out/masks/{frame:06}.png")) == 0
        assert (found & whole).sum() > 0.85 * max(whole.sum(), found.sum())
    assert [(finding.code, finding.frames) for finding in report.findings] == [("no-mask", [15])]


@pytest.mark.parametrize("has_depth", [True, False])
def test_a_broken_mask_costs_only_its_frame(rooms, tmp_path, has_depth):
    source = shutil.copytree(rooms["plain"], tmp_path / "room")
    (source / "masks").mkdir()
    for frame in range(16):
        Image.new("L", synthetic.SIZE).save(source / f"masks/{frame}.png")
    (source / "masks/5.png").write_bytes((source / "masks/5.png").read_bytes()[:50])
    with (source / "profile.toml").open("a") as profile:
        profile.write('[masks]\npath = "masks/*.png"\n')
    if not has_depth:
        shutil.rmtree(source / "depth")

    assert [each.frames for each in pyspatial.check(source).findings if each.severity == "error"] == [[5]]
    assert pyspatial.convert(source, tmp_path / "out", "wai").ok
    assert names(tmp_path / "out") == sorted({*range(16)} - {5})


def test_a_faulty_picture_costs_the_frame_that_it_is_paired_with(rooms, tmp_path):
    source = shutil.copytree(rooms["plain"], tmp_path / "room")
    Image.new("RGB", synthetic.SIZE).save(source / "color/5.png")
    for frame in range(15, -1, -1):
        (source / f"color/{frame}.png").rename(source / f"color/{frame + 2}.png")
    with (source / "profile.toml").open("a") as profile:
        profile.write("lag_frames = -2\n")
    clips = pyspatial.open_dataset(source).clips(1, cleared_by=pyspatial.check(source))

    assert pyspatial.convert(source, tmp_path / "out", "wai").verified
    assert names(tmp_path / "out") == [clip["frame"][0] for clip in clips] == sorted({*range(16)} - {5})


def test_a_frame_with_a_wrong_pose_is_left_out(rooms, tmp_path):
    poses = np.loadtxt(path := shutil.copytree(rooms["plain"], tmp_path / "room") / "poses.txt")
    poses[7, :3] += 0.6
    np.savetxt(path, poses)
    assert pyspatial.convert(path.parent, tmp_path / "out", "wai").verified
    assert 7 not in names(tmp_path / "out")
    assert len(names(tmp_path / "out")) >= 13


def test_a_jump_is_not_mended_by_leaving_out_its_frames(rooms, tmp_path):
    poses = np.loadtxt(path := shutil.copytree(rooms["plain"], tmp_path / "room") / "poses.txt")
    poses[8:, :3] += 0.6
    np.savetxt(path, poses)
    report = pyspatial.convert(path.parent, tmp_path / "out", "wai")
    assert (report.ok, (tmp_path / "out").exists()) == (False, False)
    assert "even without" in report.findings[-1].message


def test_a_recordings_first_camera_is_undistorted_and_checked(repository, tmp_path):
    generator = runpy.run_path(str(repository / "fixtures/make_stereo.py"))
    generator["write_sequence"](tmp_path / "raw", frames=16, size=(256, 192))
    pyspatial.convert(tmp_path / "raw", tmp_path / "asl", "asl")
    (truth := tmp_path / "asl/mav0/state_groundtruth_estimate0").mkdir()
    time_ns = np.arange(-20, 400) * 5_000_000
    attitude, position = generator["camera_poses"](time_ns / 1e9, cam_from_imu=np.eye(4))
    poses = np.hstack([position, np.roll(attitude.as_quat(), 1, axis=1)])
    generator["write_rows"](truth / "data.csv", "#timestamp,x,y,z,qw,qx,qy,qz", generator["START_NS"] + time_ns, poses)

    assert pyspatial.convert(tmp_path / "asl", tmp_path / "out", "wai").verified
    assert pyspatial.check(tmp_path / "out").verified
    assert not pyspatial.open_dataset(tmp_path / "out").cameras.is_distorted


def test_a_scene_whose_streams_disagree_is_not_written(cli, rooms, tmp_path):
    source, out = shutil.copytree(rooms["plain"], tmp_path / "room"), tmp_path / "out"
    cli("convert", source, out, "--to", "wai")
    before = contents(out)
    for path in (source / "color").iterdir():
        Image.open(path).transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(path)

    outcome = cli("convert", source, out, "--to", "wai", "--json")
    assert (outcome.status, outcome.json["written"], outcome.codes[-1]) == (1, False, "not-written")
    assert contents(out) == before
    assert cli("convert", source, out, "--to", "wai", "--no-check").status == 0


def test_non_trainable_data_is_refused(cli, rooms, tmp_path):
    (shutil.copytree(rooms["plain"], tmp_path / "room") / "flags.json").write_text('{"non_trainable": true}')
    outcome = cli("convert", tmp_path / "room", tmp_path / "out", "--to", "wai", "--no-check", "--json")
    assert (outcome.status, outcome.codes, (tmp_path / "out").exists()) == (2, ["non-trainable"], False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--to", "wai", "--resize", "0x9"], "from 1 to"),
        (["--to", "wai", "--resize", "big"], "--resize takes"),
        (["--to", "colmap", "--resize", "9x9"], "Add --media"),
        (["--to", "tum", "--no-check"], "--no-check does not apply"),
        (["--to", "tum", "--media"], "--media does not apply"),
    ],
)
def test_wrong_options_are_refused(cli, rooms, tmp_path, options, message):
    outcome = cli("convert", rooms["plain"], tmp_path / "out", *options)
    assert (outcome.status, message in outcome.stderr) == (2, True)


def test_a_video_is_decoded_once_for_the_check_and_the_scene(repository, tmp_path, monkeypatch):
    from pyspatial.io.video import VideoFile

    passes, measure = [], VideoFile.measure
    monkeypatch.setattr(VideoFile, "measure", lambda *given, **options: passes.append(1) or measure(*given, **options))
    report = pyspatial.convert(repository / "fixtures/capture", tmp_path / "out", "wai", resize=(160, 100))
    assert (report.verified, len(passes)) == (True, 1)
    assert names(tmp_path / "out")[:3] == [0, 2, 4]


def test_a_root_of_datasets_resumes(rooms, tmp_path):
    for name in ("a", "b"):
        shutil.copytree(rooms["plain"], tmp_path / "root" / name)

    def reused():
        report = pyspatial.batch.convert_many(tmp_path / "root", tmp_path / "out", "wai", every=4, check=False, cores=1)
        return report.metrics["reused"]

    assert [reused(), reused()] == [0, 2]
    shutil.copy(tmp_path / "root/b/color/1.png", tmp_path / "root/b/color/4.png")
    assert reused() == 1
    assert names(tmp_path / "out/a") == [0, 4, 8, 12]


@pytest.fixture
def clip(repository, tmp_path):
    """A SpatialVID clip, in which the top right quarter moves."""
    root = shutil.copytree(repository / "fixtures/spatialvid", tmp_path / "root")
    clip = root / "annotations/group_0001/hall-walk"
    parts = {"data": [1], "indices": [1], "indptr": [0, 1, 1]}
    masks = {f"f_{row}_{name}": parts[name] for row in range(len(np.load(clip / "poses.npy"))) for name in parts}
    np.savez(clip / "dyn_masks.npz", shape=[2, 2], **masks)
    return clip


@pytest.mark.parametrize("to", ["wai", "nerfstudio", "colmap"])
def test_a_scene_reads_back_as_the_loader_gives_it(clip, tmp_path, to):
    pyspatial.convert(clip, tmp_path / "out", to, media=True, resize=(48, 48), png=True, check=False)
    source, written = pyspatial.open_dataset(clip), pyspatial.open_dataset(tmp_path / "out")
    before, after = source.clips(len(source), size=(48, 48))[0], written.clips(len(source))[0]

    assert (after["dynamic_mask"] == np.kron([[0, 1], [0, 0]], np.ones((24, 24)))).all()
    assert np.asarray(Image.open(next((tmp_path / "out/masks").iterdir())))[0, [0, -1]].tolist() == [255, 0]
    for name in before if to == "wai" else ("color", "depth", "intrinsics", "dynamic_mask"):
        if name != "world_from_cam":
            np.testing.assert_allclose(after[name], before[name], rtol=1e-6)
    np.testing.assert_allclose(*(pyspatial.pose_to_matrix(one["world_from_cam"]) for one in (before, after)), atol=1e-9)


def test_the_share_of_moving_pixels_is_measured(clip):
    assert pyspatial.check(clip, skip="color").metrics["moving_share"] == 0.25


def test_a_scene_from_mapanythings_own_scripts(tmp_path):
    """Its keys as their README has them: any names, a lens for each frame, and depth under another key."""
    OpenEXR.File({}, {"Y": np.full((4, 6), 2, np.float16)}).write(str(tmp_path / "z.exr"))
    Image.new("RGB", (6, 4), (9, 8, 7)).save(tmp_path / "a.png")
    frame = {"image": "a.png", "render": "z.exr", "transform_matrix": np.eye(4).tolist(), "fl_x": 5, "fl_y": 5}
    meta = {"camera_model": "PINHOLE", "camera_convention": "opencv", "cx": 3, "cy": 2, "w": 6, "h": 4}
    meta["frame_modalities"] = {"rendered_depth": {"frame_key": "render", "format": "depth"}}
    meta["frames"] = [frame | {"frame_name": "DSC_9"}, frame | {"frame_name": "DSC_1", "fl_x": 7}]
    (tmp_path / "scene_meta.json").write_text(json.dumps(meta))

    frame = pyspatial.open_dataset(tmp_path)[1]
    assert (frame.frame, frame.intrinsics.tolist(), frame.depth.mean(), frame.color[0, 0, 0]) == (1, [7, 5, 3, 2], 2, 9)
    for key, change in [("camera_convention", "opengl"), ("frames", [meta["frames"][0] | {"timestamp_ns": 1.5}])]:
        (tmp_path / "scene_meta.json").write_text(json.dumps(meta | {key: change}))
        with pytest.raises(pyspatial.InputError, match=r"is 'opengl'|not a whole number"):
            pyspatial.open_dataset(tmp_path)


def test_the_stored_sample_still_opens(repository):
    assert pyspatial.check(repository / "fixtures/wai").verified
    assert len(pyspatial.open_dataset(repository / "fixtures/wai")) == len(names(repository / "fixtures/wai"))


def test_nerfstudio_gets_pictures_depth_and_points(rooms, color_error, tmp_path):
    pyspatial.convert(rooms["both"], out := tmp_path / "out", "nerfstudio", media=True, png=True, check=False)
    meta = json.loads((out / "transforms.json").read_text())
    frame = meta["frames"][4]
    [pose] = synthetic.pose_rows(np.array([frame["transform_matrix"]]) * [1, -1, -1, 1])
    intrinsics = meta["fl_x"], meta["fl_y"], meta["cx"] - 0.5, meta["cy"] - 0.5
    rgb, z = np.asarray(Image.open(out / frame["file_path"])), 1e-3 * np.load(out / frame["depth_file_path"])
    assert color_error(rgb, z, intrinsics, pose) <= 2
    assert b"element vertex 100000" in (out / meta["ply_file_path"]).read_bytes()[:100]


def test_colmap_gets_pictures_depth_and_points(rooms, color_error, tmp_path):
    pyspatial.convert(rooms["both"], out := tmp_path / "out", "colmap", media=True, png=True, every=8, check=False)
    model = pycolmap.Reconstruction(out / "sparse/0")
    image = model.images[2]
    world_from_cam = image.cam_from_world().inverse()
    pose = np.r_[world_from_cam.translation, Rotation.from_matrix(world_from_cam.rotation.matrix()).as_quat()]
    width, height, _, pixels = (out / f"stereo/depth_maps/{image.name}.geometric.bin").read_bytes().split(b"&", 3)
    z = np.frombuffer(pixels, "<f4").reshape(int(height), int(width))
    rgb = np.asarray(Image.open(out / "images" / image.name))
    assert color_error(rgb, z, image.camera.params - [0, 0, 0.5, 0.5], pose) <= 2
    points = list(model.points3D.values())[::50]
    assert (
        np.median(abs(synthetic.paint(np.array([p.xyz for p in points])).astype(int) - [p.color for p in points])) <= 2
    )
