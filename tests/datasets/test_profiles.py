import json
import multiprocessing
import shutil
import zipfile
from functools import partial

import cv2
import loader
import numpy as np
import OpenEXR
import pytest
import synthetic
import tifffile
from scipy.spatial.transform import Rotation
from synthetic import INTRINSICS, pose_rows, reads_as, save_png

import pyspatial as ps
from pyspatial.io.pictures import read_picture

FX, FY, CX, CY = INTRINSICS
K = np.array([[FX, 0, CX], [0, FY, CY], [0, 0, 1]])
NED_FROM_OPENCV = np.eye(4)[[2, 0, 1, 3]]


@pytest.fixture(scope="module")
def scene():
    return synthetic.room(frames=12)


def seven_scenes(scene, root):
    for i, (pose, z) in enumerate(zip(scene.world_from_cam, scene.depth, strict=True)):
        save_png(root / f"frame-{i:06}.depth.png", np.where(np.eye(*z.shape), 65535, 1000 * z))
        np.savetxt(root / f"frame-{i:06}.pose.txt", pose)
    np.savetxt(root.parent / "camera-intrinsics.txt", K)


def scannet(scene, root):
    for folder in ("pose", "intrinsic"):
        (root / folder).mkdir()
    for i, (pose, z) in enumerate(zip(scene.world_from_cam, scene.depth, strict=True)):
        save_png(root / "depth" / f"{i}.png", 1000 * z)
        np.savetxt(root / "pose" / f"{i}.txt", np.full((4, 4), -np.inf) if i == 2 else pose)
    np.savetxt(root / "intrinsic" / "intrinsic_depth.txt", np.pad(K, (0, 1)) + np.diag([0, 0, 0, 1]))


def replica(scene, root):
    np.savetxt(root / "traj.txt", scene.world_from_cam.reshape(-1, 16))
    for i, z in enumerate(scene.depth[:8]):
        save_png(root / "results" / f"depth{i:06}.png", 6553.5 * z)
    # Calibrated for a raster of twice the size.
    camera = {"w": 256, "h": 192, "fx": 2 * FX, "fy": 2 * FY, "cx": 2 * CX + 0.5, "cy": 2 * CY + 0.5}
    (root.parent / "cam_params.json").write_text(json.dumps({"camera": camera}))


def redwood(scene, root):
    lines = [[(i, i, i + 1), *pose] for i, pose in enumerate(scene.world_from_cam)]
    (root / "trajectory.log").write_text("".join(" ".join(map(str, row)) + "\n" for rows in lines for row in rows))
    (root / "odometry.log").write_text("not this one")
    for i, z in enumerate(scene.depth):
        save_png(root / "depth" / f"{i + 1:05}.png", 1000 * z)
    (root / "camera_primesense.json").write_text(json.dumps({"intrinsic_matrix": K.T.ravel().tolist()}))


def tartanair(scene, root, camera):
    np.savetxt(root / f"pose_{camera}.txt", pose_rows(scene.world_from_cam @ NED_FROM_OPENCV.T))
    (root / f"depth_{camera}").mkdir()
    for i, z in enumerate(scene.depth.astype(np.float32)):
        name = root / f"depth_{camera}" / f"{i:06}_{camera}_depth"
        np.save(name, z) if camera == "left" else cv2.imwrite(f"{name}.png", z.view(np.uint8).reshape(*z.shape, 4))


def tum(scene, root, late_s=0.0):
    times = 1.3e9 + np.arange(len(scene.depth)) / 32
    np.savetxt(root / "groundtruth.txt", np.column_stack([times + late_s, pose_rows(scene.world_from_cam)]), "%.9f")
    for time, z in zip(times, scene.depth, strict=True):
        save_png(root / "depth" / f"{time:.6f}.png", 5000 * z)
    (root / "depth.txt").write_text("# maps\n" + "".join(f"{t:.6f} depth/{t:.6f}.png\n" for t in [*times, 1.4e9]))


def spatialvid(scene, root):
    clip = root / "annotations" / "group_0001" / "a"
    clip.mkdir(parents=True)
    np.save(clip / "poses.npy", pose_rows(np.linalg.inv(scene.world_from_cam)).astype(np.float32))
    np.save(clip / "intrinsics.npy", np.tile([FX / 128, FY / 96, 0.5, 0.5], (len(scene.depth), 1)))
    (clip / "indexes.txt").write_text("".join(f"{i} {i}\n" for i in range(len(scene.depth))))
    masks = {
        f"f_{i}_{part}": values
        for i in range(12)
        for part, values in [("data", [1]), ("indices", [1]), ("indptr", [0, 1, 1])]
    }
    np.savez(clip / "dyn_masks.npz", shape=[2, 2], **masks)
    (root / "depths" / "group_0001").mkdir(parents=True)
    with zipfile.ZipFile(root / "depths" / "group_0001" / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for i, z in enumerate(scene.depth):
            OpenEXR.File({}, {"Z": (1 / z).astype(np.float16)}).write(str(root / "z.exr"))
            archive.write(root / "z.exr", f"{i:05}.exr")
        archive.writestr("__MACOSX/._00000.exr", "litter")
    return clip


LAYOUTS = {
    "7scenes": seven_scenes,
    "scannet": scannet,
    "replica": replica,
    "redwood": redwood,
    "tartanair_v1": partial(tartanair, camera="left"),
    "tartanair_v2": partial(tartanair, camera="lcam_front"),
    "tum": tum,
    "spatialvid": spatialvid,
}


@pytest.fixture
def root(tmp_path):
    (folder := tmp_path / "données [1]").mkdir()
    return folder


@pytest.mark.parametrize("name", LAYOUTS)
def test_each_layout_is_recognised_read_and_checked(scene, root, name):
    path = LAYOUTS[name](scene, root) or root
    intrinsics = INTRINSICS if name.startswith(("tum", "tartan")) else None
    dataset = ps.open_dataset(path, intrinsics=intrinsics)
    assert dataset.profile.name == name
    assert reads_as(dataset, scene)
    report = ps.check(path, intrinsics=intrinsics)
    assert report.ok, report.findings
    assert report.metrics["consistency"] < 0.003
    assert (report.metrics["elevation_range"] is None) == (name in ("7scenes", "redwood", "spatialvid"))


def test_invalid_values_lost_poses_and_masks(scene, tmp_path):
    roots = {name: tmp_path / name for name in ("7scenes", "scannet", "spatialvid")}
    for name, root in roots.items():
        root.mkdir()
        roots[name] = LAYOUTS[name](scene, root) or root
    assert np.array_equal(np.isnan(ps.open_dataset(roots["7scenes"])[0].depth), np.eye(96, 128))
    assert 2 not in ps.open_dataset(roots["scannet"]).frame
    assert [f.frames for f in ps.check(roots["scannet"]).findings if f.code == "lost-pose"] == [[2]]
    mask = ps.open_dataset(roots["spatialvid"])[-1].dynamic_mask
    assert mask[:48, 64:].all()
    assert mask.sum() == 48 * 64


def test_a_clip_kept_without_its_depth_is_a_warning(scene, root):
    clip = spatialvid(scene, root)
    shutil.rmtree(root / "depths")
    report = ps.check(clip)
    assert report.ok
    assert "not-measured" in [finding.code for finding in report.findings]
    assert report.metrics["consistency"] is None


def test_the_raster_is_taken_from_the_maps_that_an_index_lists(scene, root):
    tum(scene, root)
    ps.convert(root, out := root.parent / "transforms.json", to="nerfstudio", intrinsics=INTRINSICS)
    written = json.loads(out.read_text())
    assert (written["w"], written["h"]) == (128, 96)


def test_poses_are_read_though_their_depth_cannot_be_paired(scene, root):
    redwood(scene, root)
    for path in sorted((root / "depth").iterdir())[:3]:
        path.unlink()
    with pytest.raises(ps.DataError, match="cannot tell which"):
        ps.open_dataset(root)
    assert len(ps.scan_poses(root).collect()) == 12


def test_sixteen_bit_grey_pictures_keep_their_shades(tmp_path):
    cv2.imwrite(str(tmp_path / "grey.png"), np.uint16([[0, 0x4000, 0xFFFF]]))
    assert read_picture(tmp_path / "grey.png").tolist() == [[[0] * 3, [64] * 3, [255] * 3]]


def test_intrinsics_are_never_guessed(scene, root, cli):
    tum(scene, root)
    outcome = cli("check", root)
    assert outcome.status == 2
    assert "--intrinsics fx,fy,cx,cy" in outcome.stderr


def test_depth_on_its_own_clock_gets_no_pose_across_a_gap(scene, root):
    tum(scene, root)
    lines = (root / "groundtruth.txt").read_text().splitlines(keepends=True)
    (root / "groundtruth.txt").write_text("".join(lines[:2] + lines[3:5] + lines[9:]))
    dataset = ps.open_dataset(root, intrinsics=INTRINSICS)
    assert dataset.frame.tolist() == [0, 1, 2, 3, 4, 9, 10, 11]
    assert np.allclose(dataset[2].world_from_cam[:3], scene.world_from_cam[[1, 3], :3, 3].mean(axis=0))
    assert dataset[2].timestamp_ns == 1_300_000_000_062_500_000


def test_a_late_clock_is_a_warning_that_says_how_late(root):
    tum(synthetic.room(frames=40), root, late_s=0.04)
    report = ps.check(root, intrinsics=INTRINSICS)
    (lag,) = (finding for finding in report.findings if finding.code == "depth-lag")
    assert lag.severity == "warning"
    assert any(f"leads its poses by {ms}." in lag.message for ms in (39, 40, 41))


PROFILE = """
[poses]
path = "poses.txt"
layout = "position quaternion"
[depth]
archive = "depth.zip"
path = "*.tif"
[intrinsics]
values = [100, -104, 63.5, 47.5]
"""


def test_a_profile_of_ones_own_with_a_negative_focal_length(scene, root):
    flip = np.diag([1, -1, 1, 1])
    np.savetxt(root / "poses.txt", pose_rows(flip @ scene.world_from_cam @ flip))
    with zipfile.ZipFile(root / "depth.zip", "w") as archive:
        for i, z in enumerate(scene.depth):
            tifffile.imwrite(root / "z.tif", z)
            archive.write(root / "z.tif", f"maps\\{i}_v2.tif")
    (root / "mine.toml").write_text("\ufeff" + PROFILE)
    assert reads_as(ps.open_dataset(root / "mine.toml"), scene)
    assert ps.check(root / "mine.toml").ok


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("archive", "archve", "unknown key 'archve'. Did you mean 'archive'"),
        ('"*.tif"', "3", r"depth.path: Expected `str . array"),
        ("position quaternion", "position", "layout is 'position'"),
        ("[depth]", 'camera_axes = "up up up"\n[depth]', "one each of"),
        ("[depth]", '[depth]\nkind = "far"', '"z" or "ray" or "inverse"'),
        ("[poses]", "format_version = 3\n[poses]", "Upgrade"),
        ('path = "poses.txt"', "", "poses: .*missing required field `path`"),
        ("[poses]", "[poses", "line 2"),
    ],
)
def test_a_faulty_profile_names_the_key_and_the_remedy(root, old, new, cause):
    (root / "p.toml").write_text(PROFILE.replace(old, new))
    with pytest.raises(ps.InputError, match=rf"p\.toml.*{cause}"):
        ps.open_dataset(root / "p.toml")


def test_an_index_cannot_lead_outside(scene, root):
    tum(scene, root)
    (root / "depth.txt").write_text("1300000000.0 ../x.png\n")
    with pytest.raises(ps.InputError, match="line 1"):
        ps.open_dataset(root, intrinsics=INTRINSICS)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods()[:2])
def test_a_dataset_works_in_worker_processes(repository, method):
    dataset = ps.open_dataset(repository / "fixtures" / "capture")
    expected = [loader.mean_depth(dataset, index) for index in range(4)]
    with multiprocessing.get_context(method).Pool(2) as pool:
        assert pool.map_async(partial(loader.mean_depth, dataset), range(4)).get(60) == expected


def test_scan_capture_is_in_one_right_handed_world(repository):
    package = repository / "fixtures" / "capture"
    rows = json.loads((package / "action_camera_30fps.json").read_text())
    table = ps.scan_capture([package]).collect()
    assert set(rows[0]) - set(table.columns) == {"camera_intrinsics"}
    assert np.allclose(table["player_speed"].to_numpy(), [np.multiply(row["player_speed"], [1, 1, -1]) for row in rows])
    assert np.allclose(table["world_from_cam"].to_numpy()[:, :3], table["camera_position"].to_numpy())
    mirror, stored = np.diag([1, 1, -1]), Rotation.from_quat([row["player_rotation_quaternion"] for row in rows])
    mirrored = Rotation.from_quat(table["player_rotation_quaternion"].to_numpy(writable=True))
    assert np.allclose(mirrored.as_matrix(), mirror @ stored.as_matrix() @ mirror)
    assert table["keyCode"].to_list() == [row["keyCode"] for row in rows]
    assert table["source"].unique().to_list() == [str(package)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("README.md", "---\nlicense: other\ntags:\n- depth\n- non-trainable\n---\n# Card"),
        ("README.md", "\ufeff---\r\ntags: [depth, 'non-trainable']\r\n---\r\n"),
        ("data/p/QC/manifest.json", '{"flags": {"non_trainable": true}}'),
        ("data/p/QC/manifest.json", '{"flags": ["sample", "non_trainable"]}'),
        ("data/p/systeminfo.json", '{"non_trainable": true}'),
        ("data/p/QC/manifest.json", "\0".join('{"non_trainable": 1}')),
        ("README.md", "---\ntags: depth non-trainable\n---\n"),
        ("README.md", "---\ntags:\n  [depth,\n   non-trainable]\n---\n"),
    ],
)
def test_non_trainable_data_opens_only_for_inspection(repository, tmp_path, name, text):
    package = shutil.copytree(repository / "fixtures" / "capture", tmp_path / "data" / "p")
    assert ps.open_dataset(package).non_trainable is None
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text(text)
    with pytest.raises(ps.InputError, match="inspect_only=True"):
        ps.open_dataset(package)
    assert ps.open_dataset(package, inspect_only=True).non_trainable
    assert ps.check(package, quick=True).to_dict()["non_trainable"] is True


@pytest.mark.parametrize(
    ("name", "error"),
    [("7scenes", 0.0030), ("tum_fr1_rpy", 0.0039), ("tartanair_v2", 0.0005), ("replica", 0.0003), ("redwood", 0.0029)],
)
def test_real_sets_pass_near_their_known_error(real_data, name, error):
    report = ps.check(real_data / "rgbd" / name, intrinsics=(517.3, 516.5, 318.6, 255.3) if "tum" in name else None)
    assert report.ok
    assert report.metrics["consistency"] == pytest.approx(error, rel=0.2, abs=3e-4)
