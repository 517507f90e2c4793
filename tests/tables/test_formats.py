import json
import shutil

import numpy as np
import polars as pl
import pycolmap
import pytest
from evo.tools import file_interface as evo
from numpy.testing import assert_allclose

from pyspatial import convert
from pyspatial.cameras import Camera, Cameras
from pyspatial.errors import DataError, InputError
from pyspatial.formats.trajectories import read_trajectory
from pyspatial.model.pose_table import pose_table
from pyspatial.model.trajectory import Trajectory

FIRST_NS = 1_700_000_000_123_456_789
SAMPLES = ["tum.txt", "euroc.csv", "kitti.txt", "realestate10k.txt", "colmap", "nerfstudio", "poses_v1.parquet"]


def arc():
    angle = 0.1 * np.arange(12)
    zero = 0 * angle
    position = [2 * np.sin(angle), -angle / 2, 2 * np.cos(angle)]
    return np.column_stack([*position, zero, np.sin(angle / 2), zero, np.cos(angle / 2)])


@pytest.mark.parametrize("in_place", [False, True])
def test_a_column_of_text_may_stand_beside_named_pose_columns(tmp_path, monkeypatch, in_place):
    if in_place:
        monkeypatch.setattr("pyspatial.io.rows._MAPPED_BYTES", 1)
        monkeypatch.setattr("pyspatial.io.rows._MOVED_ROWS", 5)
    poses = dict(zip(["x", "y", "z", "qx", "qy", "qz", "qw"], arc().T, strict=True))
    table = pl.DataFrame({"image": [f"a, {row}.png" for row in range(12)], "time": 0.5 + np.arange(12), **poses})
    table.with_columns(status=pl.lit("ok")).write_csv(path := tmp_path / "poses.csv")
    assert_allclose(read_trajectory(path).world_from_cam, arc())
    for column, cause in ("y", "line 2: column 4 holds text"), ("time", "line 2"):
        table.with_columns(pl.format("{} units", column).alias(column)).write_csv(path)
        with pytest.raises((InputError, DataError), match=cause):
            read_trajectory(path)


@pytest.mark.parametrize("name", SAMPLES)
def test_every_format_is_recognised_and_gives_the_same_cameras(samples, matrices, name):
    trajectory = read_trajectory(samples / name)
    assert_allclose(matrices(trajectory.world_from_cam), matrices(arc()), atol=1e-8)
    assert trajectory.frame.tolist() == list(range(12))


@pytest.mark.parametrize("name", ["tum.txt", "euroc.csv", "poses_v1.parquet"])
def test_nanoseconds_are_exact(samples, name):
    assert read_trajectory(samples / name).timestamp_ns.tolist() == [FIRST_NS + i * 10**8 for i in range(12)]


@pytest.mark.parametrize("name", ["colmap", "colmap/cameras.txt", "nerfstudio/transforms.json"])
def test_cameras_count_from_the_first_pixel_s_centre(samples, name):
    trajectory = read_trajectory(samples / name)
    assert trajectory.image == [f"images/view{i}.jpg" for i in range(12)]
    assert trajectory.cameras.intrinsics[5].tolist() == [500, 510, 319.5, 239.5]
    assert (trajectory.cameras.model, trajectory.cameras.distortion[5].tolist()) == (
        "radtan",
        [0.1, -0.02, 0.003, 0.004, 0],
    )


def test_options_supply_what_a_source_lacks(samples):
    sized = read_trajectory(samples / "realestate10k.txt", size=(640, 480))
    assert_allclose(sized.cameras.intrinsics[0], [500, 510, 319.5, 239.5])
    for options in ({"fps": 10}, {"times": samples / "kitti_times.txt"}):
        assert read_trajectory(samples / "kitti.txt", **options).timestamp_ns[11] == 1_100_000_000


@pytest.mark.parametrize(
    ("header", "row", "timestamp_ns"),
    [
        ("Time,X,Y,Z,QW,QX,QY,QZ", "1.5,1,2,3,0.8,0.6,0,0", 1_500_000_000),
        (",qx,qy,qz,qw,x,y,z,t", "7,0.6,0,0,0.8,1,2,3,1.5", 1_500_000_000),
        ("index frame time[ms] x y z qx qy qz qw", "7 8 15 1 2 3 0.6 0 0 0.8", 15_000_000),
        ("stamp_us;qx;qy;qz;qw;px;py;pz;vx", "15;0.6;0;0;0.8;1;2;3;9", 15_000),
        ("# timestamp tx ty tz qx qy qz qw", f"{FIRST_NS} 1 2 3 0.6 0 0 0.8", FIRST_NS),
        ("#timestamp,p_RS_R_x,p_RS_R_y,p_RS_R_z,q_RS_w,q_RS_x,q_RS_y,q_RS_z", "15,1,2,3,0.8,0.6,0,0", 15),
        ("idx,time,x,y,z,qx,qy,qz,qw", "7,1.5,1,2,3,0.6,0,0,0.8", 1_500_000_000),
        ("time,vx,vy,vz,px,py,pz,qx,qy,qz,qw", "1.5,9,9,9,1,2,3,0.6,0,0,0.8", 1_500_000_000),
        ("time,east,north,up,qw,qx,qy,qz", "1.5,1,2,3,0.8,0.6,0,0", 1_500_000_000),
        ("time,px,py,pz,w,x,y,z", "1.5,1,2,3,0.8,0.6,0,0", 1_500_000_000),
        ("id,clock,arm_z,arm_y,arm_x,arm_qw,arm_qx,arm_qy,arm_qz", "7,1.5,3,2,1,0.8,0.6,0,0", 1_500_000_000),
        ("", f"{FIRST_NS},1,2,3,0.8,0.6,0,0" + ",0" * 9, FIRST_NS),
    ],
)
def test_a_header_gives_the_order_and_the_unit(tmp_path, header, row, timestamp_ns):
    (path := tmp_path / "poses.csv").write_text(f"{header}\n{row}\n")
    trajectory = read_trajectory(path)
    assert trajectory.world_from_cam.tolist() == [[1, 2, 3, 0.6, 0, 0, 0.8]]
    assert trajectory.timestamp_ns.tolist() == [timestamp_ns]


@pytest.mark.parametrize(
    ("text", "format", "error", "message"),
    [
        (f"{FIRST_NS} 1 2 3 0 0 0 1", None, InputError, "end in w, as ORB-SLAM3.* VINS.* format="),
        ("1403638130.145,1,2,3,1,0,0,0,", None, InputError, "start with it, as VINS's do"),
        ("0 1 2 3 0 0 0 1\n20 1 2 3 0 0 0 1", None, InputError, "more than one unit"),
        ("1 2 3 0 0 0 1", None, InputError, "7 numbers .* profile"),
        ("sec nsec x y z qx qy qz qw\n1 2 0 0 0 0 0 0 1", None, InputError, "times sec, nsec"),
        ("1 0.5 -0.9 0.5 0.5 0 0 1 0 0 0 0 1 0 0 0 0 1 0", None, DataError, "frame 0 has the intrinsics"),
        ("time x y z q0 q1 q2 q3\n1.5 1 2 3 1 0 0 0", None, InputError, "may start with w"),
        ("# Format: time x y z qw qx qy qz\n1.5 1 2 3 1 0 0 0", None, InputError, "may start with w"),
        ("t ax ay az r s u qx qy qz qw\n1 0 0 0 0 0 0 0 0 0 1", None, InputError, "names no position"),
        ("t gt_x gt_y gt_z est_x est_y est_z qx qy qz qw\n1 0 0 0 0 0 0 0 0 0 1", None, InputError, "gt_x, est_x"),
        ("x y z qx qy qz qw score\n1 2 3 0 0 0 1 1", None, InputError, "names no time"),
        ("frame x y z qx qy qz qw\n0.5 1 2 3 0 0 0 1", None, InputError, "frame is not a whole"),
        (f"{FIRST_NS} 1 0 0 .1 0 1 0 .2 0 0 1 .3 0 0 0 1", None, InputError, "4×4 matrix"),
        ("# nothing", None, InputError, "no row"),
        ("1 2 3 0 0 0 1", "tum", InputError, "has 7 numbers"),
        ("1.5 1 2 3 0 0 0 1", "euroc", InputError, "time_unit="),
        (f"{FIRST_NS // 100_000} 1 2 3 0 0 0 1", "tum", DataError, "too large for its unit"),
        ("1 1 2 3 0 0 0 1\n2 0 0 0 1 1 2 3", None, DataError, "line 2: the quaternion has length"),
        ("1 0 0 0 0 1 0 0 0 0 1 0\n1 0 0 0 0 1.01 0 0 0 0 1 0", None, DataError, "line 2, frame 1: not a rot"),
        ("1 1 2 3 0 0 0 1", "bvh", InputError, "Choose from tum"),
        ("1 1 2 3 0 0 0 1", "parquet", InputError, "as Parquet"),
        ('{"frames": [{"transform_matrix": [1]}]}', "nerfstudio", InputError, "frame 0 has no 4×4"),
        ('{"camera_convention": "opencv_c2w"}', "nerfstudio", InputError, "is not nerfstudio"),
        ("1 1 0 0 0 0 0 0 1 a.png\n\n2 1 0 0 0 0 0 1 b.png", "colmap", InputError, "line 3 is not"),
    ],
)
def test_what_is_ambiguous_or_faulty_is_refused(tmp_path, text, format, error, message):
    (path := tmp_path / "poses.txt").write_text(text)
    with pytest.raises(error, match=message):
        read_trajectory(path, format)


@pytest.mark.parametrize(
    ("pattern", "read"),
    [
        ("traj/freiburg*.txt", evo.read_tum_trajectory_file),
        ("traj/V102.txt", evo.read_tum_trajectory_file),
        ("traj/KITTI_00_[Og]*[Bt].txt", evo.read_kitti_poses_file),
        ("traj/V102_groundtruth.csv", evo.read_euroc_csv_trajectory),
        ("vi/euroc_v102/left_cam_gt.txt", evo.read_euroc_csv_trajectory),
    ],
)
def test_real_files_read_as_evo_reads_them(real_data, matrices, pattern, read):
    paths = list(real_data.glob(pattern))
    assert paths
    for path in paths:
        ours, theirs = read_trajectory(path), read(path)
        assert_allclose(matrices(ours.world_from_cam), theirs.poses_se3, atol=1e-6)
        if hasattr(theirs, "timestamps"):
            assert_allclose(ours.timestamp_ns / 1e9, theirs.timestamps, rtol=0, atol=1e-6)


def test_real_cameras_match_their_files(real_data, matrices):
    fox = json.loads((real_data / "traj/ngp_fox/transforms.json").read_text())
    ours = read_trajectory(real_data / "traj/ngp_fox")
    looks_along = -np.array(fox["frames"][0]["transform_matrix"])[:3, 2]
    assert_allclose(matrices(ours.world_from_cam)[0, :3, 2], looks_along, atol=1e-6)
    for path in (real_data / "traj/realestate10k").iterdir():
        stored = np.loadtxt(path, skiprows=1)[:, 7:].reshape(-1, 3, 4)
        assert_allclose(np.linalg.inv(matrices(read_trajectory(path).world_from_cam))[:, :3], stored, atol=1e-5)


def synthetic_model(model):
    options = pycolmap.SyntheticDatasetOptions(num_rigs=2, num_frames_per_rig=3, num_points3D=5)
    options.camera_model_id = pycolmap.CameraModelId(model)
    count = len(pycolmap.Camera.create_from_model_id(1, options.camera_model_id, 1.0, 2, 2).params)
    options.camera_params = [900, 910, 500, 400, 0.01, 0.02, 0.003, 0.004, 0.005, 0.006, 0, 0][:count]
    if model == "SIMPLE_RADIAL":
        options.camera_params = [900, 500, 400, 0.01]
    return pycolmap.synthesize_dataset(options)


@pytest.mark.parametrize("writer", ["write_text", "write_binary"])
@pytest.mark.parametrize(
    ("model", "ours", "distortion"),
    [
        ("PINHOLE", None, None),
        ("SIMPLE_RADIAL", "radtan", [0.01, 0, 0, 0, 0]),
        ("OPENCV_FISHEYE", "kannala_brandt", [0.01, 0.02, 0.003, 0.004]),
        ("FULL_OPENCV", "rational", [0.01, 0.02, 0.003, 0.004, 0.005, 0.006, 0, 0]),
    ],
)
def test_models_that_colmap_wrote_are_read(tmp_path, matrices, writer, model, ours, distortion):
    reconstruction = synthetic_model(model)
    (folder := tmp_path / "sparse/0").mkdir(parents=True)
    getattr(reconstruction, writer)(folder)
    trajectory = read_trajectory(tmp_path)
    theirs = {image.name: image.cam_from_world().inverse().matrix() for image in reconstruction.images.values()}
    assert_allclose(matrices(trajectory.world_from_cam)[:, :3], [theirs[name] for name in sorted(theirs)], atol=1e-12)
    assert trajectory.cameras.intrinsics[0, [0, 2, 3]].tolist() == [900, 499.5, 399.5]
    assert trajectory.cameras.model == ours
    assert distortion == (None if trajectory.cameras.distortion is None else trajectory.cameras.distortion[0].tolist())


def test_a_binary_model_cut_anywhere_is_refused(tmp_path):
    synthetic_model("PINHOLE").write_binary(tmp_path)
    for path in (tmp_path / "cameras.bin", tmp_path / "images.bin"):
        whole = path.read_bytes()
        for end in range(0, len(whole), 29):
            path.write_bytes(whole[:end])
            with pytest.raises(InputError, match=f"{path.name}.*cut short"):
                read_trajectory(tmp_path)
        path.write_bytes(whole)


def test_colmap_text_survives_an_editor(samples, tmp_path):
    shutil.copytree(samples / "colmap", tmp_path, dirs_exist_ok=True)
    lines = (tmp_path / "images.txt").read_text().replace("view", "my view").splitlines()
    (tmp_path / "images.txt").write_bytes(("\ufeff" + "\r\n".join(filter(None, lines))).encode())
    assert read_trajectory(tmp_path).image == [f"images/my view{i}.jpg" for i in range(12)]


def test_a_folder_with_two_trajectories_is_asked_about(samples, tmp_path):
    for name in ("colmap", "nerfstudio"):
        shutil.copytree(samples / name, tmp_path, dirs_exist_ok=True)
    with pytest.raises(InputError, match="colmap and nerfstudio"):
        read_trajectory(tmp_path)
    assert len(read_trajectory(tmp_path, "colmap")) == 12


def test_a_field_of_view_becomes_a_focal_length(tmp_path):
    frame = {"file_path": ".\\train\\r_0", "transform_matrix": np.eye(4).tolist()}
    (tmp_path / "transforms.json").write_text(json.dumps({"camera_angle_x": np.pi / 2, "frames": [frame]}))
    assert read_trajectory(tmp_path).image == ["./train/r_0"]
    assert_allclose(read_trajectory(tmp_path, size=(800, 600)).cameras.intrinsics, [[400, 400, 399.5, 299.5]])


def test_parquet_that_is_no_single_trajectory_is_refused(samples, tmp_path):
    table, path = pl.read_parquet(samples / "poses_v1.parquet"), tmp_path / "poses.parquet"
    for changed, message in [
        (table.with_columns(source=pl.col("frame") % 2), "holds 2 trajectories"),
        (table.cast({"timestamp_ns": pl.Float64}), "Store it as Int64"),
        (table.drop("world_from_cam"), "no column"),
        (table.with_columns(world_from_cam=np.zeros((12, 4, 4))), "seven numbers a row"),
    ]:
        changed.write_parquet(path)
        with pytest.raises(InputError, match=message):
            read_trajectory(path)
    table.write_parquet(path, metadata={"pyspatial_format_version": "2"})
    with pytest.raises(InputError, match="version 2"):
        read_trajectory(path)


def test_a_column_of_frames_is_no_clock(tmp_path):
    (path := tmp_path / "poses.csv").write_text("frame,x,y,z,qx,qy,qz,qw\n10,1,2,3,0,0,0,1\n20,1,2,3,0,0,0,1\n")
    assert (read_trajectory(path).frame.tolist(), read_trajectory(path).timestamp_ns) == ([10, 20], None)
    assert read_trajectory(path, fps=10).timestamp_ns.tolist() == [10**9, 2 * 10**9]


def test_nerfstudio_s_other_spellings_of_a_lens(tmp_path):
    def lens(top, own):
        frames = [{"transform_matrix": np.eye(4).tolist(), **own}]
        (tmp_path / "transforms.json").write_text(json.dumps({"w": 8, "h": 6, "fl_x": 5, "frames": frames, **top}))
        trajectory = read_trajectory(tmp_path)
        return trajectory.cameras.model, trajectory.cameras.distortion[0].tolist()

    assert lens({"distortion_params": [1, 2, 3, 0, 5, 6]}, {}) == ("radtan", [1, 2, 5, 6, 3])
    assert lens({}, {"camera_model": "OPENCV_FISHEYE", "k1": 1}) == ("kannala_brandt", [1, 0, 0, 0])


def test_a_line_of_units_belongs_to_the_names_above_it(tmp_path):
    (path := tmp_path / "poses.txt").write_text("time x y z qw qx qy qz\nms m m m - - - -\n1050 1 2 3 1 0 0 0\n")
    trajectory = read_trajectory(path)
    assert (trajectory.timestamp_ns[0], *trajectory.world_from_cam[0]) == (1_050_000_000, 1, 2, 3, 0, 0, 0, 1)


def test_tum_rows_whose_times_can_only_be_nanoseconds(tmp_path):
    (path := tmp_path / "f_dataset.txt").write_text(f"{FIRST_NS}.000000 1 2 3 0 0 0 1")
    assert read_trajectory(path, "tum").timestamp_ns.tolist() == [FIRST_NS]


@pytest.mark.parametrize("to", ["parquet", "colmap", "nerfstudio"])
@pytest.mark.parametrize(
    ("model", "distortion"),
    [("rational", (0.5, -2.7, 0, 0, 1.6, 0.38, -2.5, 1.5)), ("eucm", (0.6, 1.1)), ("mei", (0.9, -0.1, 0.01, 0, 0))],
)
def test_a_lens_still_sees_the_same_after_a_conversion(tmp_path, to, model, distortion):
    camera = Camera(model, (900, 905, 320, 240), distortion, (640, 480))
    cameras = Cameras.of(camera).take(np.zeros(2, int))
    table = pose_table([Trajectory(np.tile([0.0, 0, 0, 0, 0, 0, 1], (2, 1)), np.arange(2), cameras=cameras)])
    table.write_parquet(tmp_path / "in.parquet")
    report = convert(tmp_path / "in.parquet", out := tmp_path / f"out.{to}", to=to)
    found, (pixels, rays) = read_trajectory(out).cameras.at(1), camera.sample_view(90)
    assert_allclose(found.project(rays), pixels, atol=0.2)
    is_held = to == "parquet" or (to, model) == ("colmap", "rational")
    assert (found == camera) == is_held != ("refitted" in [finding.code for finding in report.findings])
