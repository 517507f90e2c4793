"""`controls build` as a skilled user would write it, on all cores: `python controls_build.py SOURCE OUT`.

As a script it takes scipy and json. `build(..., fast=True)` takes numpy and orjson alone.
"""

import csv
import json
import os
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np

CORES = len(os.sched_getaffinity(0))


def rotations(q):
    x, y, z, w = (q / np.linalg.norm(q, axis=1, keepdims=True)).T
    return np.stack([
        1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w),
        2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w),
        2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y)], 1).reshape(-1, 3, 3)  # fmt: skip


def moves():
    a, d = np.radians(15), 0.1
    ends = {
        "orbit_left": (1, a, [-np.sin(a), 0, 1 - np.cos(a)]), "orbit_right": (1, -a, [np.sin(a), 0, 1 - np.cos(a)]),
        "tilt_up": (0, a, [0, 0, 0]), "tilt_down": (0, -a, [0, 0, 0]),
        "pan_left": (1, -a, [0, 0, 0]), "pan_right": (1, a, [0, 0, 0]),
        "move_left": (0, 0, [-d, 0, 0]), "move_right": (0, 0, [d, 0, 0]),
        "push_in": (0, 0, [0, 0, d]), "pull_out": (0, 0, [0, 0, -d]),
        "boom_up": (0, 0, [0, -d, 0]), "boom_down": (0, 0, [0, d, 0]),
    }  # fmt: skip
    along, paths = np.linspace(0, 1, 81), {}
    for name, (axis, turn, shift) in ends.items():
        q = np.zeros((81, 4))
        q[:, axis], q[:, 3] = np.sin(along * turn / 2), np.cos(along * turn / 2)
        paths[name] = path = np.tile(np.eye(4), (81, 1, 1))
        path[:, :3, :3], path[:, :3, 3] = rotations(q), along[:, None] * shift
    return paths


def slerp_numpy(q, rows):
    before = np.minimum(rows.astype(int), len(q) - 2)
    start, end, t = q[before], q[before + 1], (rows - before)[:, None]
    cosine = (start * end).sum(axis=1, keepdims=True)
    angle = np.maximum(np.arccos(np.minimum(abs(cosine), 1)), 1e-9)
    return rotations(np.sin((1 - t) * angle) * start + np.sin(t * angle) * np.sign(cosine) * end)


def slerp_scipy(q, rows):
    from scipy.spatial.transform import Rotation, Slerp

    return Slerp(np.arange(len(q)), Rotation.from_quat(q))(rows).as_matrix()


def write_cases(clips, out, fast):
    import orjson

    paths = moves()
    for clip, fps, (width, height) in clips:
        stored, stride = np.load(clip / "poses.npy").astype(float), int(0.2 * fps)
        fx, fy, cx, cy = (np.load(clip / "intrinsics.npy")[0] * [width, height, width, height]).tolist()
        q = stored[:, 3:] * [-1, -1, -1, 1] / np.linalg.norm(stored[:, 3:], axis=1, keepdims=True)
        frames = np.linspace(0, (len(q) - 1) * stride, 81).astype(int)
        positions, rows = -np.einsum("nij,nj->in", rotations(q), stored[:, :3]), frames / stride
        source = np.tile(np.eye(4), (81, 1, 1))
        source[:, :3, :3] = (slerp_numpy if fast else slerp_scipy)(q, rows)
        source[:, :3, 3] = np.stack([np.interp(rows, np.arange(len(q)), axis) for axis in positions], 1)
        for name, path in paths.items():
            file, target = Path(out, clip.name, name, "transforms.json"), source @ path
            pairs = zip(frames.tolist(), target if fast else target.tolist(), strict=True)
            document = {"case_id": f"{clip.name}__{name}", "w": width, "h": height, "fl_x": fx, "fl_y": fy}
            document |= {"cx": cx, "cy": cy, "frames": [{"source_frame": f, "transform_matrix": m} for f, m in pairs]}
            text = orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY) if fast else json.dumps(document).encode()
            file.parent.mkdir(parents=True)
            file.write_bytes(text)
            assert file.read_bytes() == text


def build(source, out, fast=False):
    with Path(source, "data/train/SpatialVID_HQ_metadata.csv").open() as file:
        rows = {
            row["id"]: (float(row["fps"]), [*map(int, row["resolution"].split("x"))]) for row in csv.DictReader(file)
        }
    clips = [(clip, *rows[clip.name]) for clip in sorted(Path(source).glob("annotations/*/*"))]
    with ProcessPoolExecutor(CORES) as pool:
        list(pool.map(write_cases, [clips[i::CORES] for i in range(CORES)], [out] * CORES, [fast] * CORES))


def store_only(clips, out):
    """The floor: as many folders and files of the usual size, written and read back on all cores."""

    def store(clip):
        for move in range(12):
            os.makedirs(folder := f"{out}/{clip}/{move}")  # noqa: PTH103
            file = os.open(f"{folder}/transforms.json", os.O_CREAT | os.O_RDWR)
            os.write(file, text)
            os.pread(file, len(text), 0)
            os.close(file)

    text = bytes(25_000)
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(store, range(clips)))


if __name__ == "__main__":
    build(*sys.argv[1:])
