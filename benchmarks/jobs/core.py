"""The numpy functions: pose algebra, interpolation, back-projection and depth decoding."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import kornia_rs
import numpy as np
import open3d
import OpenEXR
from scipy.spatial.transform import Rotation

import pyspatial as ps
from benchmarks.harness import Case, Size
from benchmarks.peers import kernels

POSES = {"small": 1, "large": 1_000_000, "tenfold": 10_000_000}
QUERIES = {"small": 1_000, "large": 1_000_000, "tenfold": 10_000_000}
RASTERS = {"small": (173, 131), "large": (1280, 720), "tenfold": (4093, 2251)}


def wandering_poses(count: int, seed: int = 0) -> np.ndarray:
    steps = np.random.default_rng(seed).normal(0, 0.01, (count, 6)).cumsum(axis=0)
    return np.hstack([steps[:, :3], Rotation.from_rotvec(steps[:, 3:]).as_quat()])


def same_poses(a: np.ndarray, b: np.ndarray) -> bool:
    return np.allclose(a[:, :3], b[:, :3]) and np.allclose(abs(np.einsum("ij,ij->i", a[:, 3:], b[:, 3:])), 1)


def rough_depth(width: int, height: int) -> np.ndarray:
    """Smooth surfaces with a sensor's noise."""
    rng = np.random.default_rng(0)
    smooth = cv2.resize(rng.uniform(1, 9, (9, 16)), (width, height), interpolation=cv2.INTER_LINEAR)
    return (smooth * rng.normal(1, 0.002, smooth.shape)).astype(np.float32)


def fill(shape: tuple[int, ...], dtype: type) -> tuple[str, partial]:
    return "filling the result", partial(np.full, shape, 1, dtype)


def cases(size: Size, scratch: Path) -> Iterator[Case]:
    yield from interpolation(QUERIES[size])
    yield from algebra(POSES[size])
    yield from backprojection(*RASTERS[size])
    yield from decoding(*RASTERS[size], scratch)


def interpolation(queries: int) -> Iterator[Case]:
    rng = np.random.default_rng(1)
    key_ns = 1_700_000_000 * 10**9 + rng.integers(4_000_000, 6_000_000, queries // 10).cumsum()
    poses, unsorted = wandering_poses(len(key_ns)), rng.integers(key_ns[0], key_ns[-1], queries)
    for order, at_ns in (("sorted", np.sort(unsorted)), ("unsorted", unsorted)):
        ours, numba, scipy = (
            partial(function, key_ns, poses, at_ns)
            for function in (ps.interpolate_poses, kernels.interpolate_numba, kernels.interpolate_scipy)
        )
        label, peers = f"{queries:,} {order} of {len(key_ns):,}", {"numba": numba, "scipy": scipy}
        yield Case("interpolate_poses", label, ours, peers, same_poses, fill((queries, 7), np.float64))


def algebra(count: int) -> Iterator[Case]:
    a, b = wandering_poses(count), wandering_poses(count, 1)
    matrices, label, floor = ps.pose_to_matrix(a), f"{count:,} pose{'s' * (count > 1)}", fill(a.shape, np.float64)
    jobs = [
        (ps.compose, (a, b), lambda: kernels.compose_scipy(a, b), same_poses),
        (ps.relative, (a, b), lambda: kernels.compose_scipy(kernels.invert_scipy(a), b), same_poses),
        (ps.invert, (a,), lambda: kernels.invert_scipy(a), same_poses),
        (ps.rotation_angle, (a,), lambda: Rotation.from_quat(a[:, 3:]).magnitude(), np.allclose),
        (ps.pose_to_matrix, (a,), lambda: kernels.to_matrix_scipy(a), np.allclose),
        (ps.matrix_to_pose, (matrices,), lambda: kernels.from_matrix_scipy(matrices), same_poses),
    ]
    for function, arguments, peer, agree in jobs:
        yield Case(function.__name__, label, partial(function, *arguments), {"scipy": peer}, agree)
    narrow = np.asfortranarray(a, np.float32)
    peers = {"scipy": partial(kernels.invert_scipy, narrow)}
    close = partial(np.allclose, atol=1e-4)
    yield Case("invert", f"{label}, float32, strided", partial(ps.invert, narrow), peers, close, floor)
    peers = {"numpy": lambda: np.linalg.norm(np.diff(a[:, :3], axis=0), axis=1).sum()}
    yield Case("path_length", label, partial(ps.path_length, a), peers, np.allclose)


def backprojection(width: int, height: int) -> Iterator[Case]:
    depth, intrinsics = (rough_depth(width, height), np.float32([0.7 * width, 0.7 * width, width / 2, height / 2]))
    fx, fy, cx, cy = intrinsics
    k = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], np.float64)
    image = open3d.t.geometry.Image(open3d.core.Tensor.from_numpy(depth))
    peers = {
        "OpenCV": lambda: cv2.depthTo3d(depth, k.astype(np.float32))[..., :3],
        "Open3D": lambda: image.create_vertex_map(open3d.core.Tensor(k)).as_tensor().numpy(),
        "numba": partial(kernels.backproject_numba, depth, fx, fy, cx, cy),
    }
    ours, close = partial(ps.backproject, depth, intrinsics), partial(np.allclose, atol=1e-4)
    yield Case("backproject", f"{width}×{height}", ours, peers, close, fill((height, width, 3), np.float32))


def decoding(width: int, height: int, scratch: Path) -> Iterator[Case]:
    depth = rough_depth(width, height)
    for name, dtype in (("ZIP", np.float16), ("ZIP", np.float32), ("PIZ", np.float16)):
        path = str(scratch / "depth.exr")
        OpenEXR.File({"compression": getattr(OpenEXR, f"{name}_COMPRESSION")}, {"Z": depth.astype(dtype)}).write(path)
        peers = {"OpenEXR": lambda path=path: np.asarray(OpenEXR.File(path).channels()["Z"].pixels, np.float32)}
        label = f"{width}×{height} {name} EXR, {np.dtype(dtype)}"
        yield Case("read_depth", label, partial(ps.read_depth, path), peers, np.array_equal)
    path = str(scratch / "depth.png")
    peers = {
        "OpenCV": lambda: cv2.imread(path, cv2.IMREAD_ANYDEPTH).astype(np.float32),
        "kornia-rs": lambda: np.asarray(kornia_rs.io.read_image_png_u16(path, "mono"))[..., 0].astype(np.float32),
    }
    # At its default level OpenCV uses one filter, and otherwise libpng's choice, as most datasets' files have it.
    for writer, options in (("OpenCV", []), ("libpng", [cv2.IMWRITE_PNG_COMPRESSION, 6])):
        cv2.imwrite(path, (1000 * depth).astype(np.uint16), options)
        label = f"{width}×{height} noisy PNG, {writer}'s filters"
        yield Case("read_depth", label, partial(ps.read_depth, path), peers, np.array_equal)
