"""Plücker rays in torch and numba, a z-buffered splat in numba, and scoring through evo."""

import os
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numba
import numpy as np
import orjson


def rays_torch(matrices, intrinsics, width, height):
    """Channels first and in place, which is several times faster than CameraCtrl's own layout."""
    import torch

    pose, (fx, fy, cx, cy) = torch.from_numpy(matrices).float(), intrinsics
    v, u = torch.meshgrid(torch.arange(height), torch.arange(width), indexing="ij")
    rays = torch.stack([(u - cx) / fx, (v - cy) / fy, torch.ones(height, width)]).reshape(3, -1)
    rays /= rays.square().sum(dim=0).sqrt()
    turn = pose[:, :3, :3]
    moment = torch.linalg.cross(pose[:, :3, 3:].expand_as(turn), turn, dim=1)
    return (torch.cat([moment, turn], dim=1).reshape(-1, 3) @ rays).reshape(-1, 6, height, width).numpy()


def rays_numba(matrices, intrinsics, width, height):
    out = np.empty((len(matrices), 6, height, width), np.float32)
    _fill_rays(np.float32(matrices), *np.float32(intrinsics), out)
    return out


@numba.njit(parallel=True, fastmath=True, error_model="numpy")
def _fill_rays(matrices, fx, fy, cx, cy, out):
    for frame in numba.prange(len(out)):
        m, o = matrices[frame], out[frame]
        for v in range(o.shape[1]):
            for u in range(o.shape[2]):
                x, y = (np.float32(u) - cx) / fx, (np.float32(v) - cy) / fy
                unit = np.float32(1) / np.sqrt(x * x + y * y + np.float32(1))
                dx = (m[0, 0] * x + m[0, 1] * y + m[0, 2]) * unit
                dy = (m[1, 0] * x + m[1, 1] * y + m[1, 2]) * unit
                dz = (m[2, 0] * x + m[2, 1] * y + m[2, 2]) * unit
                o[0, v, u], o[3, v, u] = m[1, 3] * dz - m[2, 3] * dy, dx
                o[1, v, u], o[4, v, u] = m[2, 3] * dx - m[0, 3] * dz, dy
                o[2, v, u], o[5, v, u] = m[0, 3] * dy - m[1, 3] * dx, dz


def splat(rgb, depth, intrinsics, matrices):
    """Each point covers the 2×2 pixels around it, the least that closes cracks."""
    out_rgb = np.zeros((len(matrices), *rgb.shape), np.uint8)
    out_depth = np.empty((len(matrices), *depth.shape), np.float32)
    _splat(rgb, depth, *np.float32(intrinsics), np.float32(matrices), out_rgb, out_depth)
    return out_rgb, out_depth


@numba.njit(parallel=True, fastmath={"contract", "arcp", "reassoc"}, error_model="numpy")
def _splat(rgb, depth, fx, fy, cx, cy, matrices, out_rgb, out_depth):
    height, width = depth.shape
    for view in numba.prange(len(matrices)):
        m, colours, nearest = matrices[view], out_rgb[view], out_depth[view]
        nearest[:] = np.inf
        for v in range(height):
            y = (np.float32(v) - cy) / fy
            for u in range(width):
                z, x = depth[v, u], (np.float32(u) - cx) / fx
                ahead = z * (m[2, 0] * x + m[2, 1] * y + m[2, 2]) + m[2, 3]
                if not ahead > 0:
                    continue
                pu = fx * (z * (m[0, 0] * x + m[0, 1] * y + m[0, 2]) + m[0, 3]) / ahead + cx
                pv = fy * (z * (m[1, 0] * x + m[1, 1] * y + m[1, 2]) + m[1, 3]) / ahead + cy
                if not (0 <= pu < width - 1 and 0 <= pv < height - 1):
                    continue
                left, top, r, g, b = np.uint32(pu), np.uint32(pv), rgb[v, u, 0], rgb[v, u, 1], rgb[v, u, 2]
                for down in range(2):
                    for across in range(2):
                        row, column = np.uint32(top + down), np.uint32(left + across)
                        if ahead < nearest[row, column]:
                            nearest[row, column] = ahead
                            colours[row, column, 0], colours[row, column, 1], colours[row, column, 2] = (r, g, b)


def score_evo(controls, estimates):
    """The mean ATE under sim3. RPE and CamI2V's three errors are computed too, as pyspatial does."""
    cases = orjson.loads(Path(controls, "manifest.json").read_bytes())["cases"]
    files = [(Path(controls, case["path"]), Path(estimates, f"{case['case_id']}.txt")) for case in cases]
    import evo.tools.file_interface  # noqa: F401 (imported once, before the fork)

    with ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return float(np.mean([scores[0] for scores in pool.map(_score_case, files, chunksize=12)]))


def _score_case(files):
    from evo.core import metrics
    from evo.core.trajectory import PosePath3D
    from evo.tools import file_interface

    matrices = np.array([frame["transform_matrix"] for frame in orjson.loads(files[0].read_bytes())["frames"]])
    target, estimate = PosePath3D(poses_se3=list(matrices)), file_interface.read_tum_trajectory_file(files[1])
    a, b = (np.linalg.inv(path[0]) @ path for path in (matrices, np.array(estimate.poses_se3)))
    for path in (a, b):
        path[:, :3, 3] /= np.linalg.norm(path[:, :3, 3], axis=1).max() + 1e-9
    angles = np.arccos(np.clip((np.einsum("nij,nij->n", a[:, :3, :3], b[:, :3, :3]) - 1) / 2, -1, 1))
    cami2v = (angles.sum(), np.linalg.norm((a - b)[:, :3, 3], axis=1).sum(), np.linalg.norm(a - b, axis=(1, 2)).sum())
    estimate.align(target, correct_scale=True)
    relation = metrics.PoseRelation
    errors = metrics.APE(), metrics.RPE(relation.translation_part), metrics.RPE(relation.rotation_angle_deg)
    for error in errors:
        error.process_data((target, estimate))
    return *(error.get_statistic(metrics.StatisticsType.rmse) for error in errors), *cami2v


def fill_new_array(shape):
    """The floor of anything that returns this much: the system clears each page, and all cores write it."""
    out = np.empty(shape, np.float32)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(lambda part: part.fill(1), out))
    return out
