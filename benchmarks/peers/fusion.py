"""Peers of `fuse` and `convert --to tiff`, each a whole process: fuse CAPTURE OUT.ply | tiff CAPTURE OUT."""

import io
import json
import os
import shutil
import sys
import zipfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import OpenEXR

VOXEL, FAR = 0.1, 30.0
MIRROR_Y, MIRROR_Z = np.diag([1.0, -1.0, 1.0]), np.diag([1.0, 1.0, -1.0])


def read_rows(capture):
    return json.loads((capture / "action_camera.json").read_text())


def read_depth(archive, row, invalid):
    exr = OpenEXR.File(io.BytesIO(archive.read(f"depth_{row['frame']}.exr")), separate_channels=True)
    z = exr.channels()["Z"].pixels.astype(np.float32)
    z[~(z > 1.05)] = invalid
    return z


def fuse(capture, out):
    """Open3D's TSDF voxel block grid, its fastest way from posed depth to one cloud."""
    import open3d as o3d

    rows, archive = read_rows(capture), zipfile.ZipFile(capture / "depth.zip")
    fx, fy, cx, cy = (rows[0]["camera_intrinsics"][key] * 2 / 3 for key in ("fx", "fy", "cx", "cy"))
    camera = o3d.core.Tensor([[fx, 0, cx], [0, fy, cy], [0, 0, 1.0]])
    grid = o3d.t.geometry.VoxelBlockGrid(("tsdf", "weight"), (o3d.core.float32,) * 2, (1, 1), VOXEL, 8, 100_000)
    for row in rows:
        stored = o3d.geometry.get_rotation_matrix_from_quaternion(np.roll(row["camera_rotation_quaternion"], 1))
        cam_from_world = np.eye(4)
        cam_from_world[:3, :3] = MIRROR_Y @ stored @ MIRROR_Z
        cam_from_world[:3, 3] = -MIRROR_Y @ stored @ row["camera_position"]
        depth = o3d.t.geometry.Image(o3d.core.Tensor.from_numpy(read_depth(archive, row, 0)))
        view = (camera, o3d.core.Tensor(cam_from_world), 1.0, FAR, 4.0)
        grid.integrate(grid.compute_unique_block_coordinates(depth, *view), depth, *view)
    o3d.t.io.write_point_cloud(str(out), grid.extract_point_cloud())


def write_tiffs(capture, rows, folder):
    import tifffile

    archive = zipfile.ZipFile(capture / "depth.zip")
    for row in rows:
        tifffile.imwrite(folder / f"{row['frame']:06}.tiff", read_depth(archive, row, np.nan))


def tiff(capture, out):
    rows, cores = read_rows(capture), os.cpu_count()
    (out / "depth").mkdir(parents=True)
    shutil.copy(capture / "video.mp4", out)
    with ProcessPoolExecutor(cores) as pool:
        shares = [rows[core::cores] for core in range(cores)]
        list(pool.map(write_tiffs, [capture] * cores, shares, [out / "depth"] * cores))


if __name__ == "__main__":
    {"fuse": fuse, "tiff": tiff}[sys.argv[1]](*map(Path, sys.argv[2:]))
