"""One small room, stored as each tool's own writer stores a scene. It shares no code with pyspatial.

Each writer gives the path to open. In `WRITERS` it stands with what its layout holds.
"""

import gzip
import io
import json
import zipfile
from dataclasses import dataclass
from functools import cache

import av
import numpy as np
import OpenEXR
from PIL import Image
from scipy.spatial.transform import Rotation
from synthetic import INTRINSICS, SIZE, paint, pixel_rays, room, save_png

COUNT = 6
FX, FY, CX, CY = INTRINSICS
K = np.array([[FX, 0, CX], [0, FY, CY], [0, 0, 1]])
K_FROM_CORNER = K + np.outer([0.5, 0.5, 0], [0, 0, 1])
TO_OPENGL = np.diag([1.0, -1, -1, 1])
MOVING = np.zeros(SIZE[::-1], bool)
MOVING[10:30, 20:50] = True


@dataclass
class Truth:
    poses: np.ndarray
    depth: np.ndarray
    color: np.ndarray


@cache
def truth():
    scene = room(frames=COUNT)
    in_camera = pixel_rays() * scene.depth[..., None]
    points = np.einsum("nij,nhwj->nhwi", scene.world_from_cam[:, :3, :3], in_camera)
    return Truth(scene.world_from_cam, scene.depth, paint(points + scene.world_from_cam[:, None, None, :3, 3]))


def scaled(matrix, factor):
    """The camera matrix of a picture that is `factor` times as large."""
    return np.array([[factor, 0, (factor - 1) / 2], [0, factor, (factor - 1) / 2], [0, 0, 1]]) @ matrix


def placed(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def save_json(path, document):
    placed(path).write_text(json.dumps(document, default=np.ndarray.tolist))
    return path


def save_pictures(root, pattern, names=range(COUNT)):
    for name, color in zip(names, truth().color, strict=True):
        Image.fromarray(color).save(placed(root / pattern.format(name)), quality=98, subsampling=0)


def save_millimetres(root, pattern, names=range(COUNT)):
    for name, z in zip(names, truth().depth, strict=True):
        save_png(root / pattern.format(name), 1000 * z)


def save_usable(root, pattern):
    for row in range(COUNT):
        Image.fromarray(np.uint8(~MOVING) * 255).save(placed(root / pattern.format(row)))


def save_exr(path, channels):
    OpenEXR.File({}, {name: np.ascontiguousarray(z) for name, z in channels.items()}).write(str(placed(path)))
    return path


def save_video(path, frames=None, fps=30, first=0):
    with av.open(str(placed(path)), "w") as file:
        stream = file.add_stream("libx264", fps, {"crf": "4"}, width=SIZE[0], height=SIZE[1], pix_fmt="yuv444p")
        for number, color in enumerate(truth().color if frames is None else frames, first):
            frame = av.VideoFrame.from_ndarray(color, "rgb24")
            frame.pts = number
            file.mux(stream.encode(frame))
        file.mux(stream.encode())


def quaternion(pose):
    return Rotation.from_matrix(pose[:3, :3]).as_quat()


def words(numbers, between=" "):
    return between.join(map(repr, np.ravel(numbers).tolist()))


def colmap_model(folder, names, factor=1):
    fx, fy, cx, cy = scaled(K, factor)[[0, 1, 0, 1], [0, 1, 2, 2]] + [0, 0, 0.5, 0.5]
    placed(folder / "cameras.txt").write_text(f"1 PINHOLE {SIZE[0] * factor} {SIZE[1] * factor} {fx} {fy} {cx} {cy}\n")
    lines = [
        f"{row + 1} {words(np.roll(quaternion(pose), 1))} {words(pose[:3, 3])} 1 {names.format(row)}\n\n"
        for row, pose in enumerate(np.linalg.inv(truth().poses))
    ]
    (folder / "images.txt").write_text("".join(reversed(lines)))


def colmap_dense(root):
    colmap_model(root / "sparse", "{}.png")
    save_pictures(root, "images/{}.png")
    save_usable(root, "masks/{}.png.png")
    for row, z in enumerate(truth().depth):
        for kind, values in (("geometric", z), ("photometric", 2 * z)):
            content = b"%d&%d&1&" % SIZE + values.astype("<f4").tobytes()
            placed(root / f"stereo/depth_maps/{row}.png.{kind}.bin").write_bytes(content)
    return root


def colmap_project(root):
    colmap_model(root / "sparse/0", "{}.png", factor=2)
    colmap_dense(root / "dense/0")
    return root


def colmap_quarter(root):
    colmap_model(root / "sparse/0", "{}.JPG", factor=4)
    save_pictures(root, "images_4/{}.png")
    return root


def transforms(path, each, factor=1, **top):
    fx, fy, cx, cy = scaled(K, factor)[[0, 1, 0, 1], [0, 1, 2, 2]] + [0, 0, 0.5, 0.5]
    camera = {"fl_x": fx, "fl_y": fy, "cx": cx, "cy": cy, "w": SIZE[0] * factor, "h": SIZE[1] * factor}
    frames = [
        {key: name.format(row) for key, name in each.items()} | {"transform_matrix": pose @ TO_OPENGL}
        for row, pose in enumerate(truth().poses)
    ]
    return save_json(path, camera | top | {"frames": frames[::-1]})


def nerfstudio(root):
    each = {"file_path": "./images/{}.png", "depth_file_path": "depth/{}.png", "mask_path": "masks/{}.png"}
    save_pictures(root, each["file_path"])
    save_millimetres(root, each["depth_file_path"])
    save_usable(root, each["mask_path"])
    return transforms(root / "transforms.json", each).parent


def instant_ngp(root):
    save_pictures(root, "rgb/{}.png")
    for row, z in enumerate(truth().depth):
        save_png(root / f"rgb/{row}.depth.png", 5000 * z)
    each = {"file_path": "rgb/{}", "depth_path": "rgb/{}.depth.png"}
    return transforms(root / "transforms_train.json", each, integer_depth_scale=1 / 5000).parent


def blender(root):
    save_pictures(root, "rgb/{}.png")
    for row, z in enumerate(truth().depth.astype(np.float32)):
        save_exr(root / f"depth/{row}.exr", {"R": z, "G": z, "B": z, "A": np.ones_like(z)})
    return transforms(root / "transforms.json", {"file_path": "rgb/{}.png", "depth_file_path": "depth/{}.exr"}).parent


def dl3dv(root):
    save_pictures(root, "images_4/frame_{:05d}.png")
    return transforms(root / "transforms.json", {"file_path": "images/frame_{:05d}.png"}, factor=4).parent


def llff(root):
    columns = [
        np.c_[p[:3, 1], p[:3, 0], -p[:3, 2], p[:3, 3], [4 * SIZE[1], 4 * SIZE[0], 4 * FX]] for p in truth().poses
    ]
    np.save(placed(root / "poses_bounds.npy"), [[*matrix.ravel(), 1, 9] for matrix in columns])
    save_pictures(root, "images_4/image{:03d}.png")
    return root


def blendedmvs(root):
    save_pictures(root, "blended_images/{:08d}.jpg")
    save_pictures(root, "blended_images/{:08d}_masked.jpg")
    for row, (pose, z) in enumerate(zip(np.linalg.inv(truth().poses), truth().depth, strict=True)):
        text = "extrinsic\n{}\n\nintrinsic\n{}\n\n1 0.01 128 9\n".format(
            *("\n".join(map(words, matrix)) for matrix in (pose, K_FROM_CORNER))
        )
        placed(root / f"cams/{row:08d}_cam.txt").write_text(text)
        content = b"Pf\n%d %d\n-1.000000\n" % SIZE + z[::-1].astype("<f4").tobytes()
        placed(root / f"rendered_depth_maps/{row:08d}.pfm").write_bytes(content)
    return root


def neus(root):
    unit_to_world, arrays = np.array([[7.0, 0, 0, 1], [0, 7, 0, 2], [0, 0, 7, 3], [0, 0, 0, 1]]), {}
    for row, pose in enumerate(np.linalg.inv(truth().poses)):
        projection = np.vstack([-3 * K @ pose[:3], [0, 0, 0, 1]])
        arrays |= {f"world_mat_{row}": projection @ np.linalg.inv(unit_to_world), f"scale_mat_{row}": unit_to_world}
        arrays[f"world_mat_inv_{row}"] = np.linalg.inv(arrays[f"world_mat_{row}"])
    np.savez(placed(root / "cameras_sphere.npz"), **arrays)
    save_pictures(root, "image/{:03d}.png")
    save_usable(root, "mask/{:03d}.png")
    return root


def bop(root):
    numbers = range(3, 3 + 10 * COUNT, 10)
    cameras = {
        str(number): {"cam_K": K.ravel(), "cam_R_w2c": p[:3, :3].ravel(), "cam_t_w2c": p[:3, 3], "depth_scale": 0.001}
        for number, p in zip(numbers, np.linalg.inv(truth().poses), strict=True)
    }
    save_pictures(root, "rgb/{:06d}.png", numbers)
    save_millimetres(root, "depth/{:06d}.png", numbers)
    return save_json(root / "scene_camera.json", cameras).parent


def vipe(root, name="walk"):
    rows = np.arange(COUNT)
    np.savez(placed(root / f"pose/{name}.npz"), data=truth().poses.astype(np.float32), inds=rows)
    np.savez(placed(root / f"intrinsics/{name}.npz"), data=np.tile(INTRINSICS, (COUNT, 1)), inds=rows)
    (root / f"intrinsics/{name}_camera.txt").write_text("".join(f"{row}: PINHOLE\n" for row in rows))
    placed(root / f"mask/{name}.txt").write_text("0: background\n1: person\n2: sky\n")
    save_video(root / f"rgb/{name}.mp4")
    instances = np.uint8(MOVING)
    instances[:5] = 2
    with (
        zipfile.ZipFile(placed(root / f"depth/{name}.zip"), "w") as depth,
        zipfile.ZipFile(root / f"mask/{name}.zip", "w") as masks,
    ):
        for row, z in enumerate(truth().depth):
            depth.write(scratch := save_exr(root / "z.exr", {"Z": z.astype(np.float16)}), f"{row:05d}.exr")
            Image.fromarray(instances).save(png := io.BytesIO(), "png")
            masks.writestr(f"{row:05d}.png", png.getvalue())
    scratch.unlink()
    return root


def megasam(root):
    path, scene = placed(root / "walk_sgd_cvd_hr.npz"), truth()
    np.savez(path, images=scene.color, depths=scene.depth.astype(np.float16), intrinsic=K, cam_c2w=scene.poses)
    return path


def depth_anything_3(root):
    scene, path = truth(), placed(root / "exports/npz/results.npz")
    cameras = {"extrinsics": np.linalg.inv(scene.poses)[:, :3], "intrinsics": np.tile(K, (COUNT, 1, 1))}
    np.savez_compressed(path, image=scene.color, depth=scene.depth, conf=scene.depth, **cameras)
    return root


def pi3(root):
    save_pictures(root, "rgb/{}.png")
    np.savez(root / "condition.npz", poses=truth().poses, depths=truth().depth, intrinsics=np.tile(K, (COUNT, 1, 1)))
    return root


def matrices(root):
    np.save(placed(root / "poses.npy"), truth().poses)
    np.save(root / "intrinsics.npy", np.tile(INTRINSICS, (COUNT, 1)))
    return root


def inverted_matrices(root):
    np.save(placed(root / "intrinsics.npy"), K)
    np.save(path := root / "w2c.npy", np.linalg.inv(truth().poses)[:, :3])
    return path


def realestate10k_cameras(path, stamps_us):
    fractions = K_FROM_CORNER[[0, 1, 0, 1], [0, 1, 2, 2]] / np.tile(SIZE, 2)
    rows = zip(stamps_us, np.linalg.inv(truth().poses), strict=True)
    lines = [f"{stamp} {words(fractions)} 0 0 {words(pose[:3])}\n" for stamp, pose in rows]
    placed(path).write_text("https://www.youtube.com/watch?v=Ab-c_1\n" + "".join(lines))
    return path


def _with_gaps(before, after):
    """Each picture, and then two grey ones."""
    grey = np.full_like(truth().color[0], 128)
    return [grey] * before + [each for color in truth().color for each in (color, grey, grey)][:-2] + [grey] * after


STAMPS_US = 500_000 + 100_000 * np.arange(COUNT)


def realestate10k_by_row(root):
    save_video(root / "videos/test/clip.mp4")
    return realestate10k_cameras(root / "test/clip.txt", STAMPS_US)


def realestate10k_cut(root):
    save_video(root / "clip.mp4", _with_gaps(0, 0))
    return realestate10k_cameras(root / "clip.txt", STAMPS_US).parent


def realestate10k_whole(root):
    save_video(root / "videos/Ab-c_1.mp4", _with_gaps(15, 9))
    return realestate10k_cameras(root / "cameras/clip.txt", STAMPS_US)


def realestate10k_frames(root):
    save_pictures(root, "frames/clip/{}.png", STAMPS_US)
    return realestate10k_cameras(root / "clip.txt", STAMPS_US)


def stray(root, later=False):
    np.savetxt(placed(root / "camera_matrix.csv"), scaled(K, 15) * (1.1 if later else 1), delimiter=", ")
    header = (
        "timestamp, frame, x, y, z, qx, qy, qz, qw"
        + later * ", fx, fy, cx, cy, distortion_center_x, distortion_center_y"
    )
    lens = later * f", {words(scaled(K, 15)[[0, 1, 0, 1], [0, 1, 2, 2]], ', ')}, , "
    lines = [
        f"{9000.5 + row / 60}, {row:06d}, {words([*pose[:3, 3], *quaternion(pose)], ', ')}{lens}"
        for row, pose in enumerate(truth().poses)
    ]
    (root / "odometry.csv").write_text("\n".join([header, *lines, ""]))
    save_millimetres(root, "depth/{:06d}.png")
    save_video(root / "rgb.mp4", fps=60)
    return root


def record3d(root):
    save_pictures(root, "rgb/{}.jpg")
    for row, z in enumerate(truth().depth.astype(np.float16)):
        save_exr(root / f"depth/{row}.exr", {"R": z, "G": 0 * z, "B": 0 * z})
    poses = [[*quaternion(pose), *pose[:3, 3]] for pose in truth().poses @ TO_OPENGL]
    camera = {"w": 2 * SIZE[0], "h": 2 * SIZE[1], "K": scaled(K, 2).T.ravel(), "frameTimestamps": np.arange(COUNT) / 60}
    return save_json(root / "metadata.json", camera | {"poses": poses}).parent


def polycam(root):
    stamps = 98_765_432_100 + 400_000 * np.arange(COUNT)
    save_pictures(root, "keyframes/corrected_images/{}.jpg", stamps)
    save_millimetres(root, "keyframes/depth/{}.png", stamps)
    camera = {"fx": FX, "fy": FY, "cx": CX, "cy": CY, "width": SIZE[0], "height": SIZE[1], "blur_score": 99}
    for stamp, pose in zip(stamps, truth().poses @ TO_OPENGL, strict=True):
        for folder, matrix in (("corrected_cameras", pose), ("cameras", np.eye(4))):
            entries = {f"t_{row}{column}": matrix[row, column] for row in range(3) for column in range(4)}
            save_json(root / f"keyframes/{folder}/{stamp}.json", camera | entries)
    return root


def arkitscenes(root):
    times, frames = 305.37741 + 0.09991 * np.arange(COUNT), root / "41069021_frames"
    names = [f"41069021_{time:.3f}" for time in times]
    save_pictures(frames, "lowres_wide/{}.png", names)
    save_millimetres(frames, "lowres_depth/{}.png", names)
    for name in names:
        placed(frames / f"lowres_wide_intrinsics/{name}.pincam").write_text(f"{words(SIZE)} {words(INTRINSICS)}")
    rows = zip(times, np.linalg.inv(truth().poses), strict=True)
    lines = [f"{t:.8f} {words(Rotation.from_matrix(p[:3, :3]).as_rotvec())} {words(p[:3, 3])}\n" for t, p in rows]
    (frames / "lowres_wide.traj").write_text("".join(lines))
    return root


def co3d(root, intrinsics_format="ndc_isotropic"):
    unit = np.array(SIZE) / 2 if intrinsics_format != "ndc_isotropic" else min(SIZE) / 2
    frames, name = [], "apple/110_13051_23361"
    save_pictures(root / name, "images/frame{:06d}.jpg")
    for row, pose in enumerate(np.diag([-1.0, -1, 1, 1]) @ np.linalg.inv(truth().poses)):
        depth = f"{name}/depths/frame{row:06d}.jpg.geometric.png"
        save_png(root / depth, (truth().depth[row] / 1.25).astype(np.float16).view(np.uint16).astype(float))
        viewpoint = {
            "R": pose[:3, :3].T,
            "T": pose[:3, 3],
            "focal_length": INTRINSICS[:2] / unit,
            "principal_point": (np.array(SIZE) / 2 - K_FROM_CORNER[:2, 2]) / unit,
            "intrinsics_format": intrinsics_format,
        }
        image = {"path": f"{name}/images/frame{row:06d}.jpg", "size": SIZE[::-1]}
        frame = {"sequence_name": "110_13051_23361", "frame_number": row, "frame_timestamp": row / 5, "image": image}
        frames.append(frame | {"depth": {"path": depth, "scale_adjustment": 1.25}, "viewpoint": viewpoint})
    text = json.dumps([*frames, frames[0] | {"sequence_name": "other"}], default=np.ndarray.tolist)
    (root / "apple/frame_annotations.jgz").write_bytes(gzip.compress(text.encode()))
    return root / name


def scannetpp_dslr(root):
    colmap_model(root / "colmap", "DSC{:05d}.JPG")
    save_pictures(root, "resized_images/DSC{:05d}.JPG")
    save_millimetres(root, "render_depth/DSC{:05d}.png")
    save_usable(root, "resized_anon_masks/DSC{:05d}.png")
    return root


def scannetpp_undistorted(root):
    each = {"file_path": "DSC{:05d}.JPG", "mask_path": "DSC{:05d}.png"}
    document = json.loads((path := transforms(root / "nerfstudio/transforms_undistorted.json", each)).read_text())
    save_json(path, document | {"frames": document["frames"][2:], "test_frames": document["frames"][:2]})
    save_pictures(root, "resized_undistorted_images/DSC{:05d}.JPG")
    save_usable(root, "resized_undistorted_masks/DSC{:05d}.png")
    return root


def scannetpp_iphone(root):
    frames = {
        f"frame_{row:06d}": {
            "timestamp": 77 + row / 60,
            "pose": np.eye(4),
            "intrinsic": scaled(K, 15),
            "aligned_pose": p,
        }
        for row, p in enumerate(truth().poses)
    }
    save_millimetres(root, "depth/frame_{:06d}.png")
    save_usable(root, "rgb_masks/frame_{:06d}.png")
    save_video(root / "rgb.mkv", fps=60)
    return save_json(root / "pose_intrinsic_imu.json", frames).parent


def sens(root):
    save_pictures(root, "frame-{:06d}.color.jpg")
    padded = np.eye(4)
    padded[:3, :3] = K
    lines = [
        f"m_{kind}{side} = {n}"
        for kind in ("color", "depth")
        for side, n in zip(("Width", "Height"), SIZE, strict=True)
    ]
    lines += [f"m_calibration{kind}Intrinsic = {words(padded)} " for kind in ("Color", "Depth")]
    (root / "_info.txt").write_text("\n".join(["m_sensorName = StructureSensor", "m_depthShift = 2000", *lines]))
    for row, (pose, z) in enumerate(zip(truth().poses, truth().depth, strict=True)):
        np.savetxt(root / f"frame-{row:06d}.pose.txt", pose)
        header = b"P5\n# data values are 16-bit each; depth shift is 2000\n%d %d\n65535\n" % SIZE
        (root / f"frame-{row:06d}.depth.pgm").write_bytes(header + np.rint(2000 * z).astype(">u2").tobytes())
    return root


def later_stray(root):
    return stray(root, later=True)


def older_co3d(root):
    return co3d(root, "ndc_norm_image_bounds")


WRITERS = {
    colmap_dense: "colmap color depth mask",
    colmap_project: "colmap color depth mask",
    colmap_quarter: "colmap color",
    nerfstudio: "nerfstudio color depth mask",
    instant_ngp: "nerfstudio color depth",
    blender: "nerfstudio color depth",
    dl3dv: "nerfstudio color",
    llff: "llff color",
    blendedmvs: "mvsnet color depth",
    neus: "idr color",
    bop: "bop color depth",
    vipe: "vipe color depth mask",
    megasam: "megasam color depth",
    depth_anything_3: "da3 color depth",
    pi3: "pi3 color depth",
    matrices: "matrices",
    inverted_matrices: "matrices",
    realestate10k_by_row: "realestate10k color",
    realestate10k_cut: "realestate10k color",
    realestate10k_whole: "realestate10k color",
    realestate10k_frames: "realestate10k color",
    stray: "stray color depth",
    later_stray: "stray color depth",
    record3d: "record3d color depth",
    polycam: "polycam color depth",
    arkitscenes: "arkitscenes color depth",
    co3d: "co3d color depth",
    older_co3d: "co3d color depth",
    scannetpp_dslr: "scannetpp_dslr color depth mask",
    scannetpp_undistorted: "scannetpp_undistorted color mask",
    scannetpp_iphone: "scannetpp_iphone color depth mask",
    sens: "sens color depth",
}
