"""`check` with today's best libraries, on every core: `python check.py capture|png|floor FOLDER`."""

import hashlib
import io
import json
import os
import sys
import zipfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

CORES = os.cpu_count()
FLIP = np.diag([1.0, -1.0, 1.0])


def rotations(q):
    x, y, z, w = (q / np.linalg.norm(q, axis=1, keepdims=True)).T.astype(float)
    return np.stack(
        [
            1 - 2 * (y * y + z * z),
            2 * (x * y - z * w),
            2 * (x * z + y * w),
            2 * (x * y + z * w),
            1 - 2 * (x * x + z * z),
            2 * (y * z - x * w),
            2 * (x * z - y * w),
            2 * (y * z + x * w),
            1 - 2 * (x * x + y * y),
        ],
        1,
    ).reshape(-1, 3, 3)


class Capture:
    """A Diogenes package, with poses as OpenCV camera-to-world in a right-handed world."""

    def __init__(self, root):
        rows = json.loads((Path(root) / "action_camera.json").read_text())
        self.frames = [row["frame"] for row in rows]
        q = np.array([row["camera_rotation_quaternion"] for row in rows])
        self.poses = np.tile(np.eye(4), (len(rows), 1, 1))
        self.poses[:, :3, :3] = FLIP @ rotations(q).transpose(0, 2, 1) @ FLIP
        self.poses[:, :3, 3] = np.array([row["camera_position"] for row in rows]) @ FLIP
        self.k = [rows[0]["camera_intrinsics"][key] * 2 / 3 for key in ("fx", "fy", "cx", "cy")]
        self.zip = zipfile.ZipFile(Path(root) / "depth.zip")

    def depth(self, index):
        import OpenEXR

        data = io.BytesIO(self.zip.read(f"depth_{self.frames[index]}.exr"))
        z = OpenEXR.File(data, separate_channels=True).channels()["Z"].pixels.astype(np.float32)
        z[~(z > 1.05)] = 0
        return z


def pair_errors(a, b, m, fx, fy, cx, cy, out):
    count, (height, width) = 0, a.shape
    for v in range(height):
        y = (np.float32(v) - cy) / fy
        for u in range(width):
            z, x = a[v, u], (np.float32(u) - cx) / fx
            if z == 0:
                continue
            pz = z * (m[2, 0] * x + m[2, 1] * y + m[2, 2]) + m[2, 3]
            if pz <= 0:
                continue
            pu = fx * (z * (m[0, 0] * x + m[0, 1] * y + m[0, 2]) + m[0, 3]) / pz + cx + np.float32(0.5)
            pv = fy * (z * (m[1, 0] * x + m[1, 1] * y + m[1, 2]) + m[1, 3]) / pz + cy + np.float32(0.5)
            if 0 <= pu < width and 0 <= pv < height and b[int(pv), int(pu)] > 0:
                out[count] = abs(pz - b[int(pv), int(pu)]) / b[int(pv), int(pu)]
                count += 1
    return count


def check_span(root, start, stop):
    import numba

    kernel = numba.njit(fastmath=True, cache=True)(pair_errors)
    capture, window, medians = Capture(root), {}, []
    for index in range(start, min(stop + 5, len(capture.frames))):
        window[index] = b = capture.depth(index)
        if (a := window.pop(index - 5, None)) is not None:
            m = (np.linalg.inv(capture.poses[index]) @ capture.poses[index - 5]).astype(np.float32)
            out = np.empty(a.size, np.float32)
            count = kernel(a, b, m, *np.float32(capture.k), out)
            out[:count].partition(count // 2)
            medians.append(float(out[count // 2]))
    return medians


def verify_digests(root):
    for name, digest in json.loads((Path(root) / "sha256.json").read_text()).items():
        with (Path(root) / name).open("rb") as file:
            assert hashlib.file_digest(file, "sha256").hexdigest() == digest


def check_capture(root):
    """Digests, then the consistency of every pair ten frames apart: OpenEXR + numba."""
    verify_digests(root)
    cuts = np.linspace(0, len(Capture(root).frames), CORES + 1).astype(int)
    with ProcessPoolExecutor(CORES) as pool:
        medians = np.concatenate(list(pool.map(check_span, [root] * CORES, cuts[:-1], cuts[1:])))
    print(json.dumps({"consistency": float(np.median(medians)), "pairs": len(medians)}))


def check_png_span(root, start, stop):
    import cv2
    import numba

    kernel, k = (numba.njit(fastmath=True, cache=True)(pair_errors), np.loadtxt(Path(root) / "camera-intrinsics.txt"))
    earlier, medians = None, []
    for path in sorted(Path(root).glob("*.depth.png"))[start : stop + 1]:
        b = cv2.imread(str(path), cv2.IMREAD_ANYDEPTH) * np.float32(0.001)
        pose = np.loadtxt(str(path).replace("depth.png", "pose.txt"))
        if earlier:
            m, out = (np.linalg.inv(pose) @ earlier[1]).astype(np.float32), np.empty(b.size, np.float32)
            count = kernel(earlier[0], b, m, *np.float32([k[0, 0], k[1, 1], k[0, 2], k[1, 2]]), out)
            out[:count].partition(count // 2)
            medians.append(float(out[count // 2]))
        earlier = b, pose
    return medians


def check_png(root):
    """The consistency of every neighbouring pair in the 7-Scenes layout: OpenCV + numba."""
    cuts = np.linspace(0, len(list(Path(root).glob("*.depth.png"))), CORES + 1).astype(int)
    with ProcessPoolExecutor(CORES) as pool:
        medians = np.concatenate(list(pool.map(check_png_span, [root] * CORES, cuts[:-1], cuts[1:])))
    print(json.dumps({"consistency": float(np.median(medians)), "pairs": len(medians)}))


def inflate_share(root, share):
    import deflate

    with zipfile.ZipFile(Path(root) / "depth.zip") as archive:
        for data in map(archive.read, archive.namelist()[share::CORES]):
            at = 8
            while data[at]:  # An attribute of the header is a name, a type, a size and a value.
                at = data.index(0, data.index(0, at) + 1) + 1
                at += 4 + int.from_bytes(data[at : at + 4], "little")
            at = int.from_bytes(data[at + 1 : at + 9], "little")
            while at < len(data):  # A block is its first line, a size and a zlib stream.
                end = at + 8 + int.from_bytes(data[at + 4 : at + 8], "little")
                deflate.zlib_decompress(data[at + 8 : end], 16 * 1280 * 2)
                at = end


def hash_and_inflate(root):
    """The floor of a full-size check: the digests, and libdeflate on every block. No pixel is looked at."""
    with ProcessPoolExecutor(CORES + 1) as pool:
        jobs = [pool.submit(verify_digests, root), *(pool.submit(inflate_share, root, i) for i in range(CORES))]
        for job in jobs:
            job.result()


if __name__ == "__main__":
    {"capture": check_capture, "png": check_png, "floor": hash_and_inflate}[sys.argv[1]](sys.argv[2])
