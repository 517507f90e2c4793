"""Input past a stated limit is refused, by a process that has little memory and little time."""

import json
import shutil
import struct
import subprocess
import sys
import zipfile
import zlib

import numpy as np
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")

MEMORY_BYTES = 900 << 20
CPU_SECONDS = 20
CAPPED = f"""
import resource
from pyspatial.cli import main
resource.setrlimit(resource.RLIMIT_DATA, ({MEMORY_BYTES}, {MEMORY_BYTES}))
resource.setrlimit(resource.RLIMIT_CPU, ({CPU_SECONDS}, {CPU_SECONDS}))
main()
"""


def sparse(path, size):
    with path.open("ab") as file:
        file.truncate(size)


def huge_frame(package):
    header = b"IHDR" + struct.pack(">IIBBBBB", 100_000, 100_000, 16, 0, 0, 0, 0)
    chunks = (header, b"IDAT" + zlib.compress(b""), b"IEND")
    png = b"".join(struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    with zipfile.ZipFile(package / "depth.zip", "w") as archive:
        archive.writestr("depth_0.exr", b"\x89PNG\r\n\x1a\n" + png)
    return "check capture", "100000×100000, and the limit"


def huge_member(package):
    with zipfile.ZipFile(package / "depth.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("depth_0.exr", bytes(1000))
        archive.getinfo("depth_0.exr").file_size = 3 << 30
    return "check capture", "past the 1 GiB limit"


def huge_json(package):
    sparse(package / "action_camera_30fps.json", 2 << 30)
    return "check capture --quick", "past the 1 GiB limit"


def deep_json(package):
    (package / "action_camera_30fps.json").write_text("[" * 1_000_000 + "]" * 1_000_000)
    return "check capture --quick", "action_camera_30fps.json: cannot be read as JSON"


def huge_text(package):
    (package / "poses.txt").write_text("0 0 0 0 0 0 0 1\n" * 10_000)
    sparse(package / "poses.txt", 5 << 30)
    return "convert capture/poses.txt x.txt --to kitti", "past the 4 GiB limit"


def huge_colmap(package):
    (package / "images.txt").write_text("1 1 0 0 0 0 0 0 1 a.png\n\n" * 10_000)
    sparse(package / "images.txt", 5 << 30)
    return "convert capture/images.txt x.txt --to kitti", "past the 64 MiB limit"


def huge_index(package):
    (folder := package.parent / "tum").mkdir()
    (folder / "groundtruth.txt").write_text("1.5 0 0 0 0 0 0 1\n2.5 0 0 0 0 0 0 1\n")
    (folder / "depth.txt").write_text("1.5 depth/1.5.png\n" * 10_000)
    sparse(folder / "depth.txt", 5 << 30)
    return "check tum --intrinsics 99,99,160,90", "past the 64 MiB limit"


def huge_metadata(package):
    (clip := package.parent / "vid/annotations/group_0001/a").mkdir(parents=True)
    np.save(clip / "poses.npy", np.float32([[0, 0, 0, 0, 0, 0, 1]] * 3))
    np.save(clip / "intrinsics.npy", np.full((3, 4), 0.5, np.float32))
    (table := package.parent / "vid/SpatialVID_HQ_metadata.csv").write_text(",id,num frames,fps,resolution\n")
    sparse(table, 5 << 30)
    return "convert vid/annotations/group_0001/a x.txt --to kitti", "past the 4 GiB limit"


def huge_array(package):
    with (package / "poses.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": (50_000_000, 7)})
    sparse(package / "poses.npy", 3 << 30)
    return (
        "diagnose --poses capture/poses.npy --depth capture/depth.zip --intrinsics 99,99,160,90",
        "past the 1 GiB limit for an array",
    )


def long_spec(package):
    keyframes = [{"0": [{"static": {}}]}, {str(10**9 - 1): [{"push_in": {}}]}]
    (package.parent / "spec.json").write_text(json.dumps({"num_frames": 10**9, "keyframes": keyframes}))
    return "controls build capture --out out --spec spec.json", "100,000"


def tiny_voxels(package):
    return "fuse capture --out x.ply --voxel 1e-7", "--voxel"


def more_voxels_than_memory(package):
    return "fuse capture --out x.ply --no-color --voxel 1e-3 --far 200", "memory"


@pytest.mark.parametrize(
    "make",
    [
        huge_frame,
        huge_member,
        huge_json,
        deep_json,
        huge_text,
        huge_colmap,
        huge_index,
        huge_metadata,
        huge_array,
        long_spec,
        tiny_voxels,
        more_voxels_than_memory,
    ],
)
def test_input_past_a_limit_is_refused_cheaply(repository, tmp_path, make):
    line, cause = make(shutil.copytree(repository / "fixtures" / "capture", tmp_path / "capture"))
    # Each thread's stack counts as data, so the cap holds for a fixed number of them.
    threads = "import os; os.environ.update(RAYON_NUM_THREADS='2', POLARS_MAX_THREADS='2')"
    done = subprocess.run(
        [sys.executable, "-c", threads + CAPPED, *line.split()], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode in (1, 2)
    assert cause in done.stdout + done.stderr
    assert "Traceback" not in done.stderr
