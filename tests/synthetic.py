"""A ray-cast room with known poses and depth, and ways to store it. It shares no code with pyspatial."""

import itertools
import json
import struct
import zlib
from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

SIZE = (128, 96)
INTRINSICS = np.array([100.0, 104.0, 63.5, 47.5])
ALL_AXES = [
    np.eye(3)[list(p)] * s for p in itertools.permutations(range(3)) for s in itertools.product((1, -1), repeat=3)
]


@dataclass
class Scene:
    world_from_cam: np.ndarray
    """(N, 4, 4), OpenCV axes."""
    depth: np.ndarray


def pixel_rays():
    u, v = np.meshgrid(np.arange(SIZE[0]), np.arange(SIZE[1]))
    fx, fy, cx, cy = INTRINSICS
    return np.stack([(u - cx) / fx, (v - cy) / fy, np.ones(u.shape)], axis=-1)


def room(seed=0, frames=30, travel=1.0, turn=1.0, rays=None, aside=0.0):
    """A hand-held path among balls in a box. `travel` and `turn` scale its two kinds of motion.

    `rays` are those of another lens, and `aside` moves the camera to its right.
    """
    rng = np.random.default_rng(seed)
    time = np.arange(frames)[:, None, None]

    def wander(amplitude):
        return amplitude * np.sin(time * rng.uniform(0.05, 0.35, (2, 3)) + rng.uniform(0, 7, (2, 3))).sum(axis=1)

    poses = np.tile(np.eye(4), (frames, 1, 1))
    poses[:, :3, 3] = wander(0.25 * travel)
    poses[:, :3, :3] = (Rotation.random(random_state=seed) * Rotation.from_rotvec(wander(0.15 * turn))).as_matrix()
    poses[:, :3, 3] += aside * poses[:, :3, 0]
    lens_rays = pixel_rays() if rays is None else rays
    half_sides = rng.uniform(2.5, 4.0, 3)
    centres = Rotation.random(14, random_state=seed + 1).apply([2.4, 0, 0])
    radii = rng.uniform(0.3, 0.7, len(centres))

    maps = []
    for pose in poses:
        rays, eye = lens_rays @ pose[:3, :3].T, pose[:3, 3]
        z = ((np.sign(rays) * half_sides - eye) / rays).min(axis=-1)
        a, b = (rays**2).sum(axis=-1, keepdims=True), rays @ (centres - eye).T
        discriminant = b**2 - a * (((centres - eye) ** 2).sum(axis=1) - radii**2)
        hits = np.where((discriminant > 0) & (b > 0), (b - np.sqrt(abs(discriminant))) / a, np.inf)
        maps.append(np.minimum(z, hits.min(axis=-1)))
    return Scene(poses, np.array(maps))


def paint(points):
    """A colour for each place in the room, with detail at several sizes."""
    waves = np.random.default_rng(0).normal(size=(3, 3, 6)) * [1, 2, 3, 5, 7, 9]
    return (128 + 20 * np.sin(np.einsum("...i,icw->...cw", points, waves)).sum(axis=-1)).astype(np.uint8)


def pose_rows(world_from_cam, order="xyzw"):
    """tx ty tz and a quaternion."""
    quaternions = Rotation.from_matrix(world_from_cam[:, :3, :3]).as_quat()
    return np.hstack([world_from_cam[:, :3, 3], np.roll(quaternions, int(order == "wxyz"), axis=1)])


def save_png(path, values):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.rint(values).astype(np.uint16)).save(path, compress_level=1)


def store_plainly(scene, folder):
    """Camera-to-world TUM-like rows and millimetre PNGs. Gives the arguments of `diagnose`."""
    folder.mkdir(parents=True, exist_ok=True)
    np.savetxt(folder / "poses.txt", pose_rows(scene.world_from_cam))
    for index, z in enumerate(scene.depth):
        save_png(folder / "depth" / f"{index}.png", 1000 * z)
    return {"poses": folder / "poses.txt", "depth": folder / "depth" / "*.png", "intrinsics": INTRINSICS}


def in_random_convention(world_from_cam, rng):
    """The same cameras with random axes, world frame and directions."""
    axes = ALL_AXES[rng.integers(48)]
    world = Rotation.random(random_state=rng.integers(1 << 30)).as_matrix() * np.linalg.det(axes)
    rotation = world @ world_from_cam[:, :3, :3] @ axes.T
    position = world_from_cam[:, :3, 3] @ world.T + rng.normal(size=3)
    stored = np.tile(np.eye(4), (len(position), 1, 1))
    stored[:, :3, :3] = rotation.transpose(0, 2, 1) if rng.random() < 0.5 else rotation
    stored[:, :3, 3] = -np.einsum("nji,nj->ni", rotation, position) if rng.random() < 0.5 else position
    return stored


def store_at_random(scene, folder, rng):
    """Store a scene under random conventions, with sensor noise. Gives the arguments of `diagnose`."""
    (folder / "depth").mkdir(parents=True)
    poses = _write_poses(in_random_convention(scene.world_from_cam, rng), folder, rng)

    kind, scale = rng.choice(["z", "ray", "inverse"]), rng.choice([1, 256, 1000, 5000, 6553.5])
    scale = 5000 if (kind, scale) == ("inverse", 256) else scale  # Else a hundred levels would be left.
    lag = rng.integers(-3, 4) if rng.random() < 0.2 else 0
    for index, z in enumerate(scene.depth):
        z = z * (1 + 0.002 * rng.standard_normal(z.shape))
        values = scale * {"z": z, "ray": z * np.linalg.norm(pixel_rays(), axis=-1), "inverse": 1 / z}[kind]
        values[rng.random(z.shape) < 0.02] = 0
        if 0 <= index - lag < len(scene.depth):
            name = folder / "depth" / f"d_{index - lag}"
            np.save(name, values) if scale == 1 else save_png(name.with_suffix(".png"), values)
    fault = rng.choice([0, 1, 2], p=[0.7, 0.2, 0.1])
    intrinsics = [INTRINSICS, (INTRINSICS + np.array([0, 0, 0.5, 0.5])) * 1.5, INTRINSICS * [1.25, 1.25, 1, 1]][fault]
    return {"poses": poses, "depth": folder / "depth" / "d_*", "intrinsics": intrinsics}


def _write_poses(stored, folder, rng):
    count = len(stored)
    quaternion_rows = pose_rows(stored, rng.choice(["xyzw", "wxyz"]))
    matrices = stored.transpose(0, 2, 1) if rng.random() < 0.3 else stored
    match rng.integers(8):
        case 0:
            np.savetxt(path := folder / "poses.txt", quaternion_rows, header="poses")
        case 1:
            rows = np.column_stack([1.6e9 + np.arange(count) / 30, np.roll(quaternion_rows, 4, axis=1)])
            np.savetxt(path := folder / "poses.csv", rows, "%.9f", ",")
        case 2:
            np.savetxt(path := folder / "poses.txt", stored[:, :3].reshape(count, 12))
        case 3:
            np.save(path := folder / "poses.npy", matrices.astype(np.float32))
        case 4:
            np.savez(path := folder / "poses.npz", ids=np.arange(count), extrinsics=stored[:, :3])
        case 5:
            frames = [{"file_path": "x.png", "transform_matrix": matrix} for matrix in matrices.tolist()]
            (path := folder / "poses.json").write_text(json.dumps({"w": 1, "frames": frames}))
        case 6:
            records = [{"rotation": row[3:], "position": row[:3]} for row in quaternion_rows.tolist()]
            (path := folder / "poses.json").write_text(json.dumps(records))
        case _:
            for index, matrix in enumerate(matrices):
                np.savetxt(folder / f"pose_{index}.txt", matrix)
            path = folder / "pose_*.txt"
    return path


def reads_as(dataset, scene):
    """Whether an opened dataset holds the scene, up to a choice of world frame."""
    middle = dataset[len(dataset) // 2]
    with np.errstate(invalid="ignore"):
        errors = [np.nanmedian(abs(middle.depth / z - 1)) for z in scene.depth]
    truth = scene.world_from_cam[dataset.frame + int(np.argmin(errors)) - middle.frame]
    found = np.tile(np.eye(4), (len(dataset), 1, 1))
    found[:, :3, :3] = Rotation.from_quat(dataset.world_from_cam[:, 3:]).as_matrix()
    found[:, :3, 3] = dataset.world_from_cam[:, :3]
    same_poses = np.allclose(np.linalg.inv(found[0]) @ found, np.linalg.inv(truth[0]) @ truth, atol=1e-3)
    return bool(same_poses and min(errors) < 0.02 and np.allclose(middle.intrinsics, INTRINSICS, rtol=0.03))


def png_bytes(width, height, bits_and_kind, lines, interlaced=False):
    header = struct.pack(">IIBBBBB", width, height, *bits_and_kind, 0, 0, interlaced)
    data = zlib.compress(lines)
    chunks = (b"IHDR" + header, b"IDAT" + data[:9], b"IDAT" + data[9:], b"IEND")
    return b"\x89PNG\r\n\x1a\n" + b"".join(struct.pack(f">I{len(c)}sI", len(c) - 4, c, zlib.crc32(c)) for c in chunks)
